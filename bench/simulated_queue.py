#!/usr/bin/env python3
"""Times `trimtab simulate` on jobs that are all submitted at once to pools with room for a few dozen of them."""

import argparse
import json
import random
import resource

from programs import Object, job_manifest, pool_manifest, simulate

POOLS = {"l4-spot": ("g2-standard-96", "Spot"), "l4": ("g2-standard-96", "OnDemand")}
NODES_PER_POOL = 4


def job(number: int, mixed: bool, draw: random.Random) -> Object:
    """A mixed queue also has gangs, which gather chips, and deadlines, which reorder it."""
    chips = draw.choice([1, 1, 1, 2, 4, 8]) if mixed else 1
    seconds = draw.randrange(1800, 5400)
    trainer = {
        "name": "trainer",
        "image": f"example/train:{number}",
        "resources": {"requests": {"memory": f"{8 * 2**20 + number}Ki"}},
    }
    spec = {
        "template": {"spec": {"containers": [trainer]}},
        "gpu": {"chips": chips},
        "work": {"steps": seconds, "expectedRuntime": f"{seconds}s"},
        "checkpoint": {"path": f"gs://checkpoints/{number}"},
    }
    if mixed and number % 4 == 0:
        spec["goal"] = {"deadline": f"{draw.randrange(4, 400)}h"}
    speeds = [{"accelerator": "nvidia-l4", "chips": chips, "stepsPerSecond": 1, "utilization": 0.5}]
    return {"manifest": job_manifest(f"job-{number}", spec), "startupSeconds": 60, "speeds": speeds}


def scenario(jobs: int, mixed: bool) -> Object:
    draw = random.Random(1)
    common = {"scaling": "Operator", "maxNodes": NODES_PER_POOL}
    pools = [
        {"manifest": pool_manifest(name, {"machineType": machine, "capacity": capacity, **common}), "bootSeconds": 120}
        for name, (machine, capacity) in POOLS.items()
    ]
    return {"pools": pools, "jobs": [job(number, mixed, draw) for number in range(jobs)]}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--queues", nargs="+", choices=["alike", "mixed"], default=["alike", "mixed"])
    sizes = parser.parse_args()
    for kind in sizes.queues:
        for jobs in sizes.jobs:
            before = cpu_seconds()
            result = simulate(scenario(jobs, kind == "mixed"))
            seconds = round(cpu_seconds() - before, 2)
            finished = sum(each["attempts"][-1]["end"] == "Finished" for each in result["jobs"] if each["attempts"])
            print(json.dumps({"queue": kind, "jobs": jobs, "finished": finished, "cpuSeconds": seconds}), flush=True)


if __name__ == "__main__":
    main()
