"""Data-parallel PyTorch training with torch.distributed.checkpoint. Launch it with torchrun, on GPUs or CPUs."""

import argparse
import os
import shutil
import signal
import threading
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from prometheus_client import Gauge, start_http_server
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

INPUTS, HIDDEN = 8, 64


def local_batch(step: int, size: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """This rank's share of a batch that depends only on the step, however the run is resumed or resized."""
    everything = torch.rand(size, INPUTS, generator=torch.Generator().manual_seed(step)) * 2 - 1
    x = everything.view(dist.get_world_size(), -1, INPUTS)[dist.get_rank()].to(device)
    return x, torch.sin(2 * x[:, :1]) + x[:, 1:2] * x[:, 2:3]


def saved_steps(folder: Path) -> list[int]:
    """A save writes .metadata last, so one that was cut short is left out."""
    return sorted(int(each.parent.name) for each in folder.glob("*/.metadata"))


def save(folder: Path, step: int, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    weights, moments = get_state_dict(model, optimizer)
    dcp.save({"model": weights, "optimizer": moments}, checkpoint_id=folder / str(step))
    if dist.get_rank() == 0:
        for old in saved_steps(folder)[:-2]:
            shutil.rmtree(folder / str(old))


def restore(folder: Path, step: int, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    weights, moments = get_state_dict(model, optimizer)
    state = {"model": weights, "optimizer": moments}
    dcp.load(state, checkpoint_id=folder / str(step))
    set_state_dict(model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])


def refuse_to_waste_gpus() -> None:
    """PyTorch falls back to the CPU if it finds no driver. Only the sandbox's GPUs are meant to be missing."""
    if os.environ.get("TRIMTAB_ACCELERATOR") == "gpu" and "SANDBOX_ACCELERATOR" not in os.environ:
        raise SystemExit("PyTorch finds no GPU. Use a CUDA image, with /usr/local/nvidia/lib64 in LD_LIBRARY_PATH.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--batch-size", type=int, default=64, help="over all ranks")
    parser.add_argument("--checkpoint-dir", type=Path, required=True)
    parser.add_argument("--save-every", type=int, default=500, help="steps between checkpoints")
    options = parser.parse_args()

    local_rank = int(os.environ["LOCAL_RANK"])
    device = torch.device("cuda", local_rank) if torch.cuda.is_available() else torch.device("cpu")
    if device.type == "cuda":
        torch.cuda.set_device(device)
    else:
        refuse_to_waste_gpus()
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(INPUTS, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, 1))
    model = nn.parallel.DistributedDataParallel(network.to(device))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)

    step = max(saved_steps(options.checkpoint_dir), default=0)
    if step:
        restore(options.checkpoint_dir, step, model, optimizer)
    terminated = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    gauge = Gauge("training_step", "Steps completed")
    gauge.set(step)
    if local_rank == 0:
        start_http_server(9464)
        print(f"starting at step {step} on {dist.get_world_size()} processes", flush=True)

    stopping = False
    while step < options.steps and not stopping:
        x, y = local_batch(step, options.batch_size, device)
        loss = nn.functional.mse_loss(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        step += 1
        gauge.set(step)

        # A preemption signals one node, but saving takes every rank, so they vote.
        totals = torch.tensor([loss.item(), terminated.is_set()], device=device)
        dist.all_reduce(totals)
        stopping = bool(totals[1]) or step == options.steps
        if local_rank == 0 and (stopping or step % 10 == 0):
            print(f"step {step} loss {totals[0] / dist.get_world_size():.8f}", flush=True)
        if stopping or step % options.save_every == 0:
            save(options.checkpoint_dir, step, model, optimizer)

    if local_rank == 0:
        print(f"saved and stopped at step {step}", flush=True)
    # If the model outlives the process group, freeing it can deadlock with Gloo's threads, and the pod never exits.
    del model
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
