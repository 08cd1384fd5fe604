#!/usr/bin/env python3
"""Compares Trimtab with Uniform Progress, the policy of "Can't Be Late" (NSDI 2024), on cases cut from spot traces.

Usage: spot_traces.py DATA_FOLDER, which holds spot-traces/. Trimtab's constants are chosen on the traces of 2022, so
those of 2023 must be used only to report. A score is the mean of the bill over the cost on on-demand.
"""

import json
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import LATE_WORLD, Object, job_manifest, pool_manifest, simulate

# The paper's problem: one V100, with times in seconds and prices in dollars per hour.
WORK, DEADLINE, CHANGEOVER = 48 * 3600, 60 * 3600, 720
PRICES = {"spot": 0.9731, "on-demand": 3.06}
ON_DEMAND_COST = (WORK + CHANGEOVER) * PRICES["on-demand"] / 3600
CASES_PER_TRACE = 12


def windows(path: Path, count: int) -> list[Object]:
    """Returns the availability of one node in evenly spaced stretches of the trace."""
    trace = json.loads(path.read_text())
    step, nodes = trace["metadata"]["gap_seconds"], [min(1, each) for each in trace["data"]]
    length = (DEADLINE + 6 * 3600) // step
    starts = [(len(nodes) - length) * index // (count - 1) for index in range(count)]
    return [{"stepSeconds": step, "nodes": nodes[start : start + length]} for start in starts]


def scenario_of(availability: Object) -> Object:
    def pool(name: str, capacity: str) -> Object:
        spec = {"accelerator": "nvidia-tesla-v100", "chipsPerNode": 1, "maxNodes": 1, "capacity": capacity}
        return pool_manifest(name, spec | {"nodeHourlyUSD": PRICES[name], "scaling": "Operator", "idleTimeout": "0s"})

    job = {
        "gpu": {"chips": 1},
        "work": {"steps": WORK, "expectedRuntime": f"{WORK}s"},
        "goal": {"deadline": f"{DEADLINE}s"},
        "checkpoint": {"path": "/ckpt", "interval": "1s", "saveTime": "0s"},
    }
    speed = {"accelerator": "nvidia-tesla-v100", "chips": 1, "stepsPerSecond": 1, "utilization": 0.5}
    return {
        "pools": [
            {"manifest": pool("spot", "Spot"), "availability": availability},
            {"manifest": pool("on-demand", "OnDemand")},
        ],
        "jobs": [{"manifest": job_manifest("job", job), "startupSeconds": CHANGEOVER, "speeds": [speed]}],
    }


def uniform_progress(availability: Object) -> float:
    """Returns the policy's score. It sees availability without asking, and keeps to a straight line."""
    place, starting, done, cost, now, tick = "", 0, 0, 0.0, 0, availability["stepSeconds"]
    while done < WORK:
        has_spot = availability["nodes"][min(now // tick, len(availability["nodes"]) - 1)] > 0
        urgent = DEADLINE - now - (WORK - done) < 2 * CHANGEOVER
        if place == "spot" and has_spot:
            wanted = "spot"
        elif place == "on-demand":
            ahead = done >= (now + 2 * CHANGEOVER) * WORK / DEADLINE
            wanted = "spot" if has_spot and ahead and not urgent else "on-demand"
        elif has_spot and not urgent:
            wanted = "spot"
        else:
            wanted = "on-demand" if urgent or done < now * WORK / DEADLINE else ""
        if wanted != place:
            place, starting = wanted, CHANGEOVER
        if place:
            waited = min(tick, starting)
            trained = min(tick - waited, WORK - done)
            starting, done, cost = starting - waited, done + trained, cost + PRICES[place] * (waited + trained) / 3600
        now += tick
    return cost / ON_DEMAND_COST


def main() -> None:
    for year in ("2022", "2023"):
        paths = sorted(Path(sys.argv[1], "spot-traces").glob(f"aws-{year}-*/*.json"))
        cases = [each for path in paths for each in windows(path, CASES_PER_TRACE)]
        print(f"{year}, {len(cases)} cases: the paper's policy {statistics.mean(map(uniform_progress, cases)):.3f}")
        for world in ({}, LATE_WORLD):
            with ThreadPoolExecutor(2) as workers:
                ledgers = list(workers.map(simulate, [scenario_of(each) | world for each in cases]))
            score = statistics.mean(each["costUSD"] for each in ledgers) / ON_DEMAND_COST
            print(
                f"  Trimtab {world}: {score:.3f}, {sum(not each['jobs'][0]['deadlineMet'] for each in ledgers)} missed"
            )


if __name__ == "__main__":
    main()
