#!/usr/bin/env python3
"""Measures the operator with 500 and then 5,000 running jobs, on 1,000 nodes beside 20,000 unrelated pods."""

import argparse
import json
import re
import statistics
import time
from contextlib import closing
from datetime import datetime

from large_cluster import PODS, POOLS, LargeCluster, large_cluster, unrelated_pod
from local_cluster import Object, wait_for
from workload import Workload

# Each is shorter than its default, which makes more work and lets the jobs settle sooner.
TIMINGS = ("--profile-interval=15s", "--status-interval=10s", "--profile-window=15s")
QUIET_SECONDS = 30


def total(series: dict[str, float], *words: str) -> float:
    return sum(value for name, value in series.items() if all(re.search(word, name) for word in words))


def api_writes(cluster: LargeCluster) -> float:
    with closing(cluster.sandbox.connect()) as connection:
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
    counts = re.findall(r'^apiserver_request_total{.*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*} (\S+)$', text, re.M)
    return sum(map(float, counts))


def next_cycle(cluster: LargeCluster) -> float:
    """Waits for the operator's next reading to be over, and returns how many queries Prometheus has had."""

    def queries() -> float:
        return total(cluster.series("prometheus"), "^prometheus_http_requests_total", '"/api/v1/query"')

    before = queries()
    wait_for("a reading", lambda: queries() > before)
    time.sleep(4)
    return queries()


def replan_ms(cluster: LargeCluster) -> float:
    """Any edit of a pool has every job ranked again. It is made between two readings, which cause passes too."""
    next_cycle(cluster)
    before = cluster.series()["trimtab_pass_duration_seconds_sum"]
    cluster.call("PATCH", f"{POOLS}/fixed", {"metadata": {"labels": {"edited": str(time.time_ns())}}})
    time.sleep(1.5)
    return 1000 * (cluster.series()["trimtab_pass_duration_seconds_sum"] - before)


def scrape_ms(cluster: LargeCluster) -> float:
    began = time.monotonic()
    cluster.sandbox.fetch("operator", "/metrics")
    return 1000 * (time.monotonic() - began)


def restart_seconds(cluster: LargeCluster) -> float:
    cluster.start_operator()
    log = (cluster.sandbox.folder / "logs" / "operator.log").read_text()
    times = [datetime.fromisoformat(at) for at in re.findall(r"(\S+) info +(?:waiting for the lease|leading)", log)]
    return (times[-1] - times[0]).total_seconds()


def measure(cluster: LargeCluster, workload: Workload, jobs: int) -> Object:
    names = [f"job-{number}" for number in range(len(workload.running), jobs)]
    before = cluster.usage()
    workload.admit(names)
    admitted = cluster.usage()
    cluster.each(workload.run, names)
    cluster.settle("trimtab_job_steps_per_second", jobs)

    replans = [replan_ms(cluster) for _ in range(5)]
    first = next_cycle(cluster)
    queries = next_cycle(cluster) - first
    began, writes = time.monotonic(), api_writes(cluster)
    time.sleep(QUIET_SECONDS)
    figures = {
        "jobs": jobs,
        "cpuMsPerJob": 1000 * (admitted["cpuSeconds"] - before["cpuSeconds"]) / len(names),
        "admittedMiB": admitted["MiB"],
        "runningMiB": cluster.usage()["MiB"],
        "replanMs": statistics.median(replans),
        "longestReplanMs": max(replans),
        "queriesPerCycle": queries,
        "quietWritesPerSecond": (api_writes(cluster) - writes) / (time.monotonic() - began),
        "scrapeMs": statistics.median(scrape_ms(cluster) for _ in range(5)),
        "preemptionMs": statistics.median(workload.preempt(name) for name in names[:7]),
        "peakMiB": cluster.usage()["peakMiB"],
        "restartSeconds": restart_seconds(cluster),
    }
    next_cycle(cluster)
    figures["peakAfterRestartMiB"] = cluster.usage()["peakMiB"]
    return {key: round(value, 1) for key, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--pods", type=int, default=20000)
    sizes = parser.parse_args()
    with large_cluster(*TIMINGS) as cluster:
        cluster.add_nodes(sizes.nodes)
        before = cluster.usage()["MiB"]

        def add_pod(number: int) -> int:
            pod = unrelated_pod(number, cluster.nodes[number % sizes.nodes])
            return len(json.dumps(cluster.call("POST", PODS.format("services"), pod), separators=(",", ":")))

        size = statistics.mean(cluster.each(add_pod, range(sizes.pods)))
        kept = (cluster.usage()["MiB"] - before) * 2**20 / sizes.pods
        print(
            json.dumps({"nodesOnlyMiB": before, "podJsonBytes": round(size), "podKeptBytes": round(kept)}), flush=True
        )
        workload = Workload(cluster)
        for jobs in sizes.jobs:
            print(json.dumps(measure(cluster, workload, jobs)), flush=True)


if __name__ == "__main__":
    main()
