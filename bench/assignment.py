#!/usr/bin/env python3
"""Compares how Trimtab shares scarce pools among 30 jobs with the exact optimum. Needs CBC ("cbc") on PATH.

Usage: assignment.py DATA_FOLDER. Sizes and lengths are drawn from the Philly trace. Each job's cost on each pool is
what "trimtab plan" gives; "trimtab simulate" shows where each starts when all arrive at once.
"""

import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from philly import read_trace
from programs import Object, job_manifest, plan, pool_manifest, simulate

JOBS, ROUNDS = 30, 20
# Name, machine type, chips a node, capacity, and the most nodes that a round may give it.
SCARCE = [
    ("h100-spot", "a3-highgpu-8g", 8, "Spot", 10),
    ("a100-80-spot", "a2-ultragpu-8g", 8, "Spot", 10),
    ("a100-spot", "a2-highgpu-8g", 8, "Spot", 10),
    ("h100-reserved", "a3-highgpu-8g", 8, "Reserved", 5),
]
GPUS = ["nvidia-h100-80gb", "nvidia-a100-80gb", "nvidia-tesla-a100"]
Costs = dict[tuple[str, str], float]  # by job and pool


def optimum(costs: Costs, chips: dict[str, int], room: dict[str, int]) -> float:
    names = {key: f"x{number}" for number, key in enumerate(costs)}
    lines = ["Minimize", " + ".join(f"{cost:.6f} {names[key]}" for key, cost in costs.items()), "Subject To"]
    lines += [" + ".join(name for (job, _), name in names.items() if job == each) + " = 1" for each in chips]
    for each, limit in room.items():
        if terms := [f"{chips[job]} {name}" for (job, pool), name in names.items() if pool == each]:
            lines.append(f"{' + '.join(terms)} <= {limit}")
    with tempfile.TemporaryDirectory() as folder:
        model, solution = Path(folder, "model.lp"), Path(folder, "solution")
        model.write_text("\n".join([*lines, "Binary", *names.values(), "End", ""]))
        subprocess.run(["cbc", model, "solve", "solution", solution], check=True, capture_output=True)
        verdict = solution.read_text().splitlines()[0]
    if not verdict.startswith("Optimal"):
        sys.exit(f"cbc: {verdict}")
    return float(verdict.split()[-1])


def first_come(costs: Costs, chips: dict[str, int], room: dict[str, int]) -> float:
    left, total = dict(room), 0.0
    for job, size in chips.items():
        cost, pool = min(
            (cost, pool) for (each, pool), cost in costs.items() if each == job and left.get(pool, size) >= size
        )
        left[pool] = left.get(pool, 10**9) - size
        total += cost
    return total


def play_round(draw: random.Random, shapes: list[tuple[int, float]]) -> tuple[float, float]:
    """The excess over the optimum of Trimtab, and of first come, first served."""
    nodes = {name: draw.randint(2, most) for name, *_, most in SCARCE}
    pools = [
        pool_manifest(
            name, {"machineType": machine, "capacity": capacity, "maxNodes": nodes[name], "scaling": "Operator"}
        )
        for name, machine, _, capacity, _ in SCARCE
    ] + [pool_manifest("h100", {"machineType": "a3-highgpu-8g", "scaling": "Operator"})]
    jobs: list[Object] = []
    for number, (gpus, seconds) in enumerate(draw.sample(shapes, JOBS)):
        spec = {
            "gpu": {"chips": gpus, "types": GPUS[: draw.randint(1, 3)]},
            "work": {"steps": 100, "expectedRuntime": f"{seconds:.0f}s"},
            "checkpoint": {"path": "/c"},
            "rightsizing": "Disabled",
        }
        jobs.append(job_manifest(f"job-{number}", spec))

    chips = {job["metadata"]["name"]: job["spec"]["gpu"]["chips"] for job in jobs}
    costs = {
        (job["metadata"]["name"], candidate["pools"][0]): candidate["costUSD"]
        for job in jobs
        for candidate in plan(job, pools)["candidates"]
        if "rejected" not in candidate
    }
    entries = [
        {
            "manifest": job,
            "speeds": [{"accelerator": gpu, "chips": job["spec"]["gpu"]["chips"], "stepsPerSecond": 1} for gpu in GPUS],
        }
        for job in jobs
    ]
    ledger = simulate({"pools": [{"manifest": pool, "bootSeconds": 240} for pool in pools], "jobs": entries})
    chosen = sum(costs[job["name"], job["attempts"][0]["pool"]] for job in ledger["jobs"])
    room = {name: nodes[name] * per_node for name, _, per_node, _, _ in SCARCE}
    best = optimum(costs, chips, room)
    return chosen / best - 1, first_come(costs, chips, room) / best - 1


def main() -> None:
    shapes = [
        (job.gpus, job.seconds)
        for job in read_trace(Path(sys.argv[1]))
        if job.gpus in (8, 16, 32) and 3600 <= job.seconds <= 172800
    ]
    rounds = [play_round(random.Random(seed), shapes) for seed in range(ROUNDS)]
    for label, excess in zip(("Trimtab", "first come"), zip(*rounds, strict=True), strict=True):
        print(
            f"{label}: {statistics.mean(excess):.2%} above the optimum on average, {max(excess):.2%} at worst, in "
            f"{ROUNDS} rounds"
        )


if __name__ == "__main__":
    main()
