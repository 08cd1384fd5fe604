#!/usr/bin/env python3
"""Measures how soon a freed GPU goes to the next job while thousands wait, each with a template of its own."""

import argparse
import json
import statistics
import time

from large_cluster import JOBS, PODS, POOLS, LargeCluster, large_cluster, pod_status, training_job
from local_cluster import Object, wait_for
from programs import pool_manifest
from workload import Workload

DEFAULT_TIMINGS = ("--profile-interval=60s", "--status-interval=60s")
GPUS = 200
FREED = 20
PAUSE_SECONDS = 1


def distinct_job(number: int) -> Object:
    """No two share an image, a request for memory or a length, so nothing about one can be reused for another."""
    job = training_job(f"waiting-{number:05}", work={"steps": 10**6, "expectedRuntime": f"{3600 + number}s"})
    trainer = job["spec"]["template"]["spec"]["containers"][0]
    trainer["image"] += f"-{number}"
    trainer["resources"]["requests"]["memory"] = f"{8 * 2**20 + number}Ki"
    return job


def fill_pools(cluster: LargeCluster, pools: int) -> Workload:
    cluster.call("DELETE", POOLS)
    spec = {"machineType": "g2-standard-12", "capacity": "Spot", "scaling": "Fixed", "maxNodes": GPUS}
    names = [f"pool-{number}" for number in range(pools)]
    cluster.each(lambda name: cluster.call("POST", POOLS, pool_manifest(name, spec)), names)
    for name in names:
        cluster.add_nodes(GPUS // pools, name, gpus=1)
    workload = Workload(cluster)
    running = [f"running-{number}" for number in range(GPUS)]
    workload.admit(running)
    cluster.each(workload.run, running)
    return workload


def fill_queue(cluster: LargeCluster, count: int) -> None:
    cluster.each(lambda number: cluster.call("POST", JOBS.format("default"), distinct_job(number)), range(count))
    cluster.settle("trimtab_job_waiting", count)


def free_gpu(workload: Workload, name: str, by_deletion: bool) -> float:
    """Returns the milliseconds from the kubelet's word that the job's pod has ended, to the next job's batch Job."""
    cluster, before = workload.cluster, len(workload.launched)
    pod = workload.running.pop(name)[1]
    if by_deletion:
        cluster.call("DELETE", f"{JOBS.format('default')}/{name}")
    began = time.monotonic()
    cluster.call("PATCH", f"{PODS.format('default')}/{pod}/status", pod_status("Succeeded", 0))
    wait_for("the next job to start", lambda: len(workload.launched) > before)
    successor, (launched, _) = list(workload.launched.items())[-1]
    workload.run(successor)
    time.sleep(PAUSE_SECONDS)
    return 1000 * (launched - began)


def measure(pools: int, waiting: int) -> Object:
    with large_cluster(*DEFAULT_TIMINGS) as cluster:
        workload = fill_pools(cluster, pools)
        fill_queue(cluster, waiting)
        before = cluster.usage()["cpuSeconds"]
        waits = [free_gpu(workload, f"running-{number}", by_deletion=number % 2 == 1) for number in range(FREED)]
        usage = cluster.usage()
    figures = {
        "pools": pools,
        "waiting": waiting,
        "medianMs": statistics.median(waits),
        "worstMs": max(waits),
        "cpuMsPerFreedGpu": 1000 * (usage["cpuSeconds"] - before) / FREED,
        "peakMiB": usage["peakMiB"],
    }
    return {key: round(value, 1) for key, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pools", type=int, nargs="+", default=[4, 200], help=f"each must divide {GPUS}")
    parser.add_argument("--waiting", type=int, default=3000)
    sizes = parser.parse_args()
    for pools in sizes.pools:
        print(json.dumps(measure(pools, sizes.waiting)), flush=True)


if __name__ == "__main__":
    main()
