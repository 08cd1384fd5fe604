"""Counts steps into its checkpoint, and leaves a mark if it ever finds another writer there."""

import fcntl
import os
import signal
import socket
import sys
import threading
import time
from pathlib import Path

STEP_SECONDS, SAVE_EVERY, SAVE_SECONDS = 0.2, 10, 1.0
folder = Path(os.environ["TRIMTAB_CHECKPOINT_PATH"])
attempt, rank = os.environ["TRIMTAB_ATTEMPT"], os.environ["TRIMTAB_NODE_RANK"]
own_lock = folder / f"{attempt}_{rank}_{os.getpid()}.lock"
step = 0


def check_for_second_writer() -> None:
    """Every process locks a file of its own, which the kernel frees only when the process is gone."""
    for lock in folder.glob("*.lock"):
        its_attempt, its_rank, _ = lock.name.split("_")
        if lock == own_lock or (its_attempt == attempt and its_rank != rank):
            continue
        with lock.open() as probe:
            try:
                fcntl.flock(probe, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                (folder / "second-writer").write_text(f"{own_lock.name} met {lock.name}")
                sys.exit("there is a second writer")


def save() -> None:
    if rank == "0":
        (folder / "draft").write_text(str(step))
        (folder / "draft").replace(folder / "step")


def serve_gauge(listener: socket.socket) -> None:
    while True:
        with listener.accept()[0] as link:
            link.recv(65536)
            link.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\ntraining_step %d\n" % step)


stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())
folder.mkdir(parents=True, exist_ok=True)
with own_lock.open("w") as held:
    fcntl.flock(held, fcntl.LOCK_EX)
    check_for_second_writer()
    step = int((folder / "step").read_text()) if (folder / "step").exists() else 0
    if device := os.environ.get("SANDBOX_ACCELERATOR"):
        Path(device).write_text("0.45 0.5")
        threading.Thread(target=serve_gauge, args=(socket.create_server(("", 9464)),), daemon=True).start()
    print("training", flush=True)
    while step < int(sys.argv[1]) and not stopping.wait(STEP_SECONDS):
        step += 1
        if step % SAVE_EVERY == 0:
            check_for_second_writer()
            save()
    time.sleep(SAVE_SECONDS)
    save()
