#!/usr/bin/env python3
"""Times `trimtab report` over a synthetic week, backfilled into a real Prometheus."""

import argparse
import json
import random
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from local_cluster import PROGRAMS, Sandbox, run, temporary_sandbox
from programs import pool_manifest

DAY, SCRAPE = 86400, 60
# GPU_UTIL, tensor activity, MiB used and MiB free.
HABITS = {
    "train": (98, 0.45, 70000, 10000),
    "starved": (35, 0.1, 60000, 20000),
    "lab": (0, 0, 9000, 71000),
    "wide": (95, 0.2, 20000, 60000),
}
METRICS = ("DEV_GPU_UTIL", "PROF_PIPE_TENSOR_ACTIVE", "DEV_FB_USED", "DEV_FB_FREE")


@dataclass
class Workload:
    namespace: str
    name: str
    habit: str
    chips: int
    start: int
    end: int


def week_of(count: int, mean_hours: float, now: int) -> list[Workload]:
    draw = random.Random(1)
    workloads = []
    for number in range(count):
        habit = draw.choice(["train", *HABITS])
        start = now - draw.randrange(3600, 7 * DAY)
        end = min(now, start + 600 + int(draw.expovariate(1 / (mean_hours * 3600))))
        chips = 1 if habit == "lab" else draw.choice([1, 2, 4, 8])
        workloads.append(
            Workload(draw.choice(["language", "speech", "vision"]), f"{habit}-{number}", habit, chips, start, end)
        )
    return workloads


def exposition(workloads: list[Workload], first: int, end: int) -> Iterator[str]:
    for index, metric in enumerate(METRICS):
        for each in workloads:
            times = list(map(str, range(max(first, each.start // SCRAPE * SCRAPE), min(end, each.end), SCRAPE)))
            for gpu in range(each.chips if times else 0):
                labels = f'gpu="{gpu}",modelName="NVIDIA H100",namespace="{each.namespace}",pod="{each.name}-x7k2p"'
                lead = f"DCGM_FI_{metric}{{{labels}}} {HABITS[each.habit][index]} "
                yield lead + f"\n{lead}".join(times) + "\n"
    yield "# EOF\n"


def backfill(sandbox: Sandbox, workloads: list[Workload], now: int) -> None:
    sandbox.command("stop", "prometheus")
    data, text = sandbox.folder / "prometheus" / "data", sandbox.folder / "history.txt"
    run("rm", "-r", data)
    block = 18 * 3600
    for first in range((now - 7 * DAY) // block * block, now, block):
        with text.open("w") as file:
            file.writelines(exposition(workloads, first, first + block))
        promtool = PROGRAMS.parent / "tools" / "bin" / "promtool"
        run(promtool, "tsdb", "create-blocks-from", "--max-block-duration=18h", "openmetrics", text, data)
    sandbox.command("start", "prometheus")


def create_job(sandbox: Sandbox, workload: Workload) -> None:
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}
    job = {"metadata": {"name": workload.name}, "spec": {"suspend": True, "template": {"spec": pod}}}
    sandbox.api("POST", f"/apis/batch/v1/namespaces/{workload.namespace}/jobs", job)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=int, default=2000)
    parser.add_argument("--hours", type=float, default=6, help="the mean length of one")
    parser.add_argument("--html", type=Path, help="also write the page here")
    options = parser.parse_args()
    now = int(time.time())
    workloads = week_of(options.workloads, options.hours, now)
    with temporary_sandbox() as sandbox:
        sandbox.command("stop", "controller-manager")
        for namespace in {each.namespace for each in workloads}:
            sandbox.kubectl("create", "namespace", namespace)
        for each in workloads:
            create_job(sandbox, each)
        backfill(sandbox, workloads, now)
        # The series name no node, so one pool gives their price.
        pools = sandbox.folder / "pools.json"
        pools.write_text(json.dumps(pool_manifest("h100", {"machineType": "a3-highgpu-8g"})))
        seconds = []
        for _ in range(3):
            began = time.monotonic()
            report = json.loads(sandbox.trimtab("report", "--since=7d", f"--pools={pools}", "-o", "json"))
            seconds.append(round(time.monotonic() - began, 2))
        if options.html:
            options.html.write_text(sandbox.trimtab("report", f"--pools={pools}", "--by=namespace", "-o", "html"))
    chip_hours = sum(each.chips * (each.end - each.start) for each in workloads) / 3600
    figures = {
        "workloads": len(report["workloads"]),
        "samples": round(chip_hours * 3600 / SCRAPE * len(METRICS)),
        "chipHoursError": round(sum(each["chipHours"] for each in report["workloads"]) / chip_hours - 1, 4),
        "medianSeconds": statistics.median(seconds),
        "seconds": seconds,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
