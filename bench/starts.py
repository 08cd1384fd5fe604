#!/usr/bin/env python3
"""Measures how quickly, and at what cost, one-GPU jobs become runnable, beside a bare client's floor."""

import argparse
import json
import queue
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from large_cluster import BATCH_JOBS, CLIENTS, JOBS, NAME_LABEL, LargeCluster, large_cluster, training_job
from local_cluster import Object, wait_for

DEFAULT_TIMINGS = ("--profile-interval=60s", "--status-interval=60s")


class Stopwatch:
    """From a job's submission until a watch shows its batch Job."""

    def __init__(self, cluster: LargeCluster, space: str, submit: Callable[[str], object]) -> None:
        self.cluster, self.submit = cluster, submit
        self.arrivals: queue.Queue[tuple[str, float]] = queue.Queue()
        cluster.follow(
            BATCH_JOBS.format(space),
            lambda job: self.arrivals.put((job["metadata"]["labels"][NAME_LABEL], time.monotonic())),
        )

    def timed(self, name: str) -> tuple[str, float]:
        began = time.monotonic()
        self.submit(name)
        return name, began

    def trickle(self, count: int, rate: float = 5) -> Object:
        first = time.monotonic()
        with ThreadPoolExecutor(CLIENTS) as workers:
            submissions = []
            for number in range(count):
                time.sleep(max(0, first + number / rate - time.monotonic()))
                submissions.append(workers.submit(self.timed, f"trickle-{number}"))
        began = dict(each.result() for each in submissions)
        waits = [1000 * (at - began[name]) for name, at in (self.arrivals.get(timeout=60) for _ in began)]
        return {"medianMs": statistics.median(waits), "p99Ms": statistics.quantiles(waits, n=100)[-1]}

    def burst(self, numbers: range) -> float:
        began = time.monotonic()
        self.cluster.each(self.submit, (f"burst-{number}" for number in numbers))
        return max(self.arrivals.get(timeout=120)[1] for _ in numbers) - began


def bare_client(cluster: LargeCluster, status: Object, batch_job: Object) -> Callable[[str], object]:
    """The submission, the record of the attempt, and the Job, with the bodies that the operator sends."""
    spec = {key: value for key, value in batch_job["spec"].items() if key != "selector"}
    labels = spec["template"]["metadata"]["labels"]
    spec["template"]["metadata"]["labels"] = {key: labels[key] for key in labels if key.startswith("trimtab")}

    def start(name: str) -> None:
        job = cluster.call("POST", JOBS.format("floor"), training_job(name))
        identity = {key: job["metadata"][key] for key in ("name", "uid", "resourceVersion")}
        record = {"apiVersion": job["apiVersion"], "kind": job["kind"], "metadata": identity, "status": status}
        cluster.call("PUT", f"{JOBS.format('floor')}/{name}/status", record)
        metadata = {"name": name, "labels": {NAME_LABEL: name}}
        cluster.call("POST", BATCH_JOBS.format("floor"), {"metadata": metadata, "spec": spec})

    return start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trickle", type=int, default=300, help="jobs at 5 per second")
    parser.add_argument("--burst", type=int, default=1000)
    sizes = parser.parse_args()
    with large_cluster(*DEFAULT_TIMINGS) as cluster:
        idle = cluster.usage()["MiB"]
        cluster.add_nodes((sizes.trickle + sizes.burst) // 8 + 10)

        def submit(name: str) -> Object:
            return cluster.call("POST", JOBS.format("default"), training_job(name))

        submit("sample")
        batch_job = wait_for("a Job", lambda: cluster.call("GET", BATCH_JOBS.format("default"))["items"])[0]
        status = cluster.call("GET", JOBS.format("default") + "/sample")["status"]
        cluster.sandbox.command("stop", "operator")
        bare = Stopwatch(cluster, "floor", bare_client(cluster, status, batch_job))
        floor = {**bare.trickle(sizes.trickle), "burstSeconds": bare.burst(range(sizes.burst))}

        cluster.start_operator()
        watch = Stopwatch(cluster, "default", submit)
        ours = watch.trickle(sizes.trickle)
        before = cluster.usage()["cpuSeconds"]
        ours["burstSeconds"] = watch.burst(range(sizes.burst))
        time.sleep(2)  # the last Events count too
        cpu = 1000 * (cluster.usage()["cpuSeconds"] - before) / sizes.burst

    figures = {
        key: {"trimtab": round(ours[key], 1), "floor": round(least, 1), "ratio": round(ours[key] / least, 2)}
        for key, least in floor.items()
    }
    print(json.dumps({"idleMiB": idle, "cpuMsPerJob": round(cpu, 2), **figures}))


if __name__ == "__main__":
    main()
