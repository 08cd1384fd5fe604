#!/usr/bin/env python3
"""Scores each scenario set, in the kind world and in one with slow refusals and late readings.

Usage: scenario_sets.py DATA_FOLDER, which holds scenarios/*.jsonl. A score is the mean of the bill over the case's
on-demand cost.
"""

import json
import statistics
import sys
import time
from pathlib import Path

from programs import Object, simulate


def play(case: Object, world: Object) -> tuple[float, int]:
    """The score, and the deadlines missed."""
    ledger = simulate({**case["scenario"], **world})
    return ledger["costUSD"] / case["reference"]["onDemand"]["costUSD"], sum(
        not job["deadlineMet"] for job in ledger["jobs"]
    )


def main() -> None:
    for path in sorted(Path(sys.argv[1], "scenarios").glob("*.jsonl")):
        cases = [json.loads(line) for line in path.read_text().splitlines()]
        for world in ({}, {"refusalSeconds": 600, "metricLagSeconds": 180}):
            began = time.monotonic()
            scores, missed = zip(*(play(case, world) for case in cases), strict=True)
            beaten = {
                policy: sum(
                    score > case["reference"][policy]["costUSD"] / case["reference"]["onDemand"]["costUSD"] + 0.005
                    for score, case in zip(scores, cases, strict=True)
                )
                for policy in cases[0]["reference"]
            }
            print(
                f"{path.name} {world}: {statistics.mean(scores):.3f}, "
                f"{sum(missed)} missed, {time.monotonic() - began:.0f} s; of {len(cases)} cases, dearer than {beaten}"
            )


if __name__ == "__main__":
    main()
