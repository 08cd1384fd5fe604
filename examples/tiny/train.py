#!/usr/bin/env python3
"""A small data-parallel trainer that keeps Trimtab's trainer contract, using only the standard library.

It fits a two-layer network to a fixed function. Each rank computes gradients for its share of the batch,
and rank 0 sums them. The sums are integers, so the result is the same for any number of ranks.
There is no accelerator here: --input-seconds and --chip-seconds say how long a real one would take.
"""

import argparse
import json
import math
import os
import random
import signal
import socket
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, TextIO

INPUTS, HIDDEN, BATCH = 4, 8, 32
LEARNING_RATE = 0.05
FIXED_POINT = 2**40
BUSY_TENSOR_ACTIVITY = 0.45  # what a chip that never waits reports


@dataclass
class State:
    step: int
    loss: float
    weights: list[float]  # HIDDEN rows of INPUTS weights, a bias and an output weight


def initial_state() -> State:
    draw = random.Random(0)
    return State(0, math.inf, [draw.uniform(-0.5, 0.5) for _ in range(HIDDEN * (INPUTS + 2))])


def gradient_sums(state: State, samples: range) -> list[int]:
    """The gradient and then the loss, summed over these samples of the current step's batch."""
    sums = [0] * (len(state.weights) + 1)
    rows = [state.weights[start : start + INPUTS + 2] for start in range(0, len(state.weights), INPUTS + 2)]
    for sample in samples:
        draw = random.Random(state.step * BATCH + sample)
        x = [draw.uniform(-1, 1) for _ in range(INPUTS)] + [1.0]
        hidden = [math.tanh(sum(w * v for w, v in zip(row, x, strict=False))) for row in rows]
        error = sum(row[-1] * h for row, h in zip(rows, hidden, strict=True)) - (math.sin(2 * x[0]) + x[1] * x[2])
        terms: list[float] = []
        for row, h in zip(rows, hidden, strict=True):
            terms += [2 * error * row[-1] * (1 - h * h) * v for v in x] + [2 * error * h]
        sums = [total + round(term * FIXED_POINT) for total, term in zip(sums, [*terms, error * error], strict=True)]
    return sums


def apply_update(state: State, sums: list[int]) -> None:
    *gradient, state.loss = (total / FIXED_POINT / BATCH for total in sums)
    state.weights = [w - LEARNING_RATE * g for w, g in zip(state.weights, gradient, strict=True)]
    state.step += 1


class Gang:
    """Sums lists of integers over all ranks, through rank 0."""

    def __init__(self, rank: int, size: int, coordinator: str, stopping: threading.Event) -> None:
        self.rank = rank
        self.peers: list[TextIO] = []
        if size == 1:
            return
        host, port = coordinator.rsplit(":", 1)
        listener = socket.create_server(("", int(port))) if rank == 0 else None
        while len(self.peers) < (size - 1 if listener else 1):
            try:
                if listener:
                    listener.settimeout(0.2)
                link = listener.accept()[0] if listener else socket.create_connection((host, int(port)))
            except OSError:
                if stopping.wait(0.1):
                    sys.exit(0)
                continue
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.peers.append(link.makefile("rw"))

    def sum(self, values: list[int]) -> list[int]:
        if self.rank != 0:
            self._send(values)
            return self._receive(self.peers[0])
        totals = [sum(column) for column in zip(values, *map(self._receive, self.peers), strict=True)]
        self._send(totals)
        return totals

    def _send(self, values: list[int]) -> None:
        for peer in self.peers:
            print(*values, file=peer, flush=True)

    @staticmethod
    def _receive(peer: TextIO) -> list[int]:
        line = peer.readline()
        if not line:
            sys.exit("another rank has gone")
        return [int(word) for word in line.split()]


def save(state: State, checkpoint: Path) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    draft = checkpoint.with_suffix(".draft")
    draft.write_text(json.dumps(vars(state)))
    draft.replace(checkpoint)


def serve_step_gauge(state: State, port: int) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(f"# TYPE training_step gauge\ntraining_step {state.step}\n".encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    class Server(HTTPServer):
        def server_bind(self) -> None:  # the base class would look the host's name up
            self.socket.bind(self.server_address)

    threading.Thread(target=Server(("", port), Handler).serve_forever, daemon=True).start()


def emulate_accelerator(input_seconds: float, chip_seconds: float) -> float:
    """Tells the sandbox's exporters how busy the chips are, and returns the length of a step."""
    chips = int(os.environ.get("TRIMTAB_CHIPS", "1"))
    step_seconds = max(input_seconds, chip_seconds / chips)
    if step_seconds and (device := os.environ.get("SANDBOX_ACCELERATOR")):
        Path(device).write_text(f"{BUSY_TENSOR_ACTIVITY * chip_seconds / chips / step_seconds} 0.3\n")
    return step_seconds


def train(options: argparse.Namespace) -> str:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    rank, size = int(os.environ.get("TRIMTAB_NODE_RANK", "0")), int(os.environ.get("TRIMTAB_NODES", "1"))
    folder = os.environ.get("TRIMTAB_CHECKPOINT_PATH")
    checkpoint = Path(folder, "state.json") if folder else None
    state = State(**json.loads(checkpoint.read_text())) if checkpoint and checkpoint.exists() else initial_state()
    first_step = state.step
    print(f"rank {rank} of {size} starts at step {first_step}", flush=True)
    if options.metrics_port:
        serve_step_gauge(state, options.metrics_port)
    gang = Gang(rank, size, os.environ.get("TRIMTAB_COORDINATOR", ""), stopping)
    step_seconds = emulate_accelerator(options.input_seconds, options.chip_seconds)

    due = time.monotonic()
    stop_votes = 0
    while state.step < options.steps and not stop_votes:
        # The ranks vote with their gradients, so that all stop after the same step.
        *sums, stop_votes = gang.sum([*gradient_sums(state, range(rank, BATCH, size)), int(stopping.is_set())])
        apply_update(state, sums)
        if (
            checkpoint
            and rank == 0
            and (stop_votes or state.step % options.save_every == 0 or state.step == options.steps)
        ):
            save(state, checkpoint)
        due += step_seconds
        time.sleep(max(0.0, due - time.monotonic()))
    return json.dumps({"firstStep": first_step, "step": state.step, "loss": state.loss})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--save-every", type=int, default=50, help="steps between checkpoints")
    parser.add_argument("--input-seconds", type=float, default=0, help="what the input pipeline takes for a step")
    parser.add_argument("--chip-seconds", type=float, default=0, help="what one chip would take for a step")
    parser.add_argument("--metrics-port", type=int, help="serve the step gauge here")
    parser.add_argument("--report", type=Path, help="also write the closing line here")
    options = parser.parse_args()
    summary = train(options)
    print(summary)
    if options.report:
        options.report.write_text(summary)


if __name__ == "__main__":
    main()
