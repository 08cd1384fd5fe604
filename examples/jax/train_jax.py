"""Data-parallel JAX training with Orbax checkpoints: one process on each node, on GPUs, TPUs or CPUs."""

import argparse
import os
import threading
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from prometheus_client import Gauge, start_http_server

INPUTS, HIDDEN = 8, 64
OPTIMIZER = optax.adamw(1e-3)


class CheckpointManager(ocp.CheckpointManager):
    """Lets only the training loop tell JAX which step it has reached.

    After SIGTERM, JAX stops at the step after the last one that it was asked about. Orbax also asks from the thread
    that finishes a save, about that save's older step. JAX would then wait for a step that has already passed.
    """

    def reached_preemption(self, step: int) -> bool:
        return threading.current_thread() is threading.main_thread() and bool(super().reached_preemption(step))


def global_batch(step: int, size: int, sharding: NamedSharding) -> Any:
    """Depends only on the step, so a run sees the same data however it is resumed or resized."""
    x = np.random.default_rng(step).uniform(-1, 1, (size, INPUTS)).astype(np.float32)
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2]
    return [jax.make_array_from_callback(each.shape, sharding, each.__getitem__) for each in (x, y)]


def initial_state() -> Any:
    first, second = jax.random.split(jax.random.key(0))
    params = {
        "hidden": jax.random.normal(first, (INPUTS, HIDDEN)) / INPUTS**0.5,
        "bias": jnp.zeros(HIDDEN),
        "output": jax.random.normal(second, (HIDDEN,)) / HIDDEN**0.5,
    }
    return {"params": params, "optimizer": OPTIMIZER.init(params)}


def loss_of(params: Any, x: Any, y: Any) -> Any:
    return jnp.mean((jnp.tanh(x @ params["hidden"] + params["bias"]) @ params["output"] - y) ** 2)


@jax.jit
def train_step(state: Any, x: Any, y: Any) -> Any:
    loss, gradients = jax.value_and_grad(loss_of)(state["params"], x, y)
    updates, optimizer = OPTIMIZER.update(gradients, state["optimizer"], state["params"])
    return {"params": optax.apply_updates(state["params"], updates), "optimizer": optimizer}, loss


def refuse_to_waste_chips() -> None:
    """JAX falls back to the CPU if it finds no driver. Only the sandbox's chips are meant to be missing."""
    cure = {
        "gpu": "JAX finds no GPU. Use an image with jax[cuda], with /usr/local/nvidia/lib64 in LD_LIBRARY_PATH.",
        "tpu": "JAX finds no TPU. Use an image with jax[tpu].",
    }.get(os.environ.get("TRIMTAB_ACCELERATOR", ""))
    if cure and jax.default_backend() == "cpu" and "SANDBOX_ACCELERATOR" not in os.environ:
        raise SystemExit(cure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--batch-size", type=int, default=64, help="over all devices")
    parser.add_argument("--checkpoint-dir", required=True)
    parser.add_argument("--save-every", type=int, default=100, help="steps between checkpoints")
    options = parser.parse_args()

    # Needed for one process too: this is what catches SIGTERM. JAX reads JAX_COORDINATOR_ADDRESS itself.
    jax.distributed.initialize(
        num_processes=int(os.environ["JAX_NUM_PROCESSES"]),
        process_id=int(os.environ["JAX_PROCESS_ID"]),
        cluster_detection_method="deactivate",
    )
    refuse_to_waste_chips()
    mesh = Mesh(jax.devices(), ("data",))
    replicated, by_row = NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("data"))
    state = jax.jit(initial_state, out_shardings=replicated)()

    policy = ocp.CheckpointManagerOptions(
        save_interval_steps=options.save_every, max_to_keep=2, cleanup_tmp_directories=True
    )
    with CheckpointManager(options.checkpoint_dir, options=policy) as checkpoints:
        step = checkpoints.latest_step() or 0
        if step:
            # Restoring into `state` lays the arrays out for these devices, whichever ones saved them.
            state = checkpoints.restore(step, args=ocp.args.StandardRestore(state))
        print(f"starting at step {step} on {jax.process_count()} processes", flush=True)
        gauge = Gauge("training_step", "Steps completed")
        gauge.set(step)
        start_http_server(9464)

        while step < options.steps:
            state, loss = train_step(state, *global_batch(step, options.batch_size, by_row))
            step += 1
            gauge.set(step)
            if step % 10 == 0 or step == options.steps:
                print(f"step {step} loss {float(loss):.8f}", flush=True)
            # Call this on every step. After SIGTERM to any process, all agree on a step and it saves there.
            checkpoints.save(step, args=ocp.args.StandardSave(state), force=step == options.steps)
            if checkpoints.reached_preemption(step):
                break
    print(f"saved and stopped at step {step}", flush=True)


if __name__ == "__main__":
    main()
