#!/usr/bin/env python3
"""Scores each scenario set, in the kind world and in one with slow refusals and late readings.

Usage: scenario_sets.py DATA_FOLDER, which holds scenarios/*.jsonl. A score is the mean of the bill over the case's
on-demand cost. It also reports how well the probability of meeting a deadline is calibrated.
"""

import copy
import json
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import LATE_WORLD, Object, simulate

# These are the upper ends of the bands into which the stated probabilities are sorted.
BANDS = (0.5, 0.8, 0.9, 0.95, 1.0)
# Few deadlines are missed as the sets stand, so the calibration plays them with this share of the time.
TIGHTER = 0.4


def play(cases: list[Object], world: Object) -> list[Object]:
    with ThreadPoolExecutor(2) as workers:
        return list(workers.map(simulate, [case["scenario"] | world for case in cases]))


def report_scores(label: str, cases: list[Object], ledgers: list[Object]) -> None:
    def score(case: Object, outcome: Object) -> float:
        return float(outcome["costUSD"] / case["reference"]["onDemand"]["costUSD"])

    pairs = list(zip(cases, ledgers, strict=True))
    beaten = {
        policy: sum(score(case, ledger) > score(case, case["reference"][policy]) + 0.005 for case, ledger in pairs)
        for policy in cases[0]["reference"]
    }
    missed = sum(not job["deadlineMet"] for ledger in ledgers for job in ledger["jobs"])
    mean = statistics.mean(score(case, ledger) for case, ledger in pairs)
    print(f"{label}: {mean:.3f}, {missed} missed; of {len(cases)} cases, dearer than {beaten}")


def with_less_time(case: Object, share: float) -> Object:
    tighter = copy.deepcopy(case)
    goal = tighter["scenario"]["jobs"][0]["manifest"]["spec"]["goal"]
    goal["deadline"] = f"{round(float(goal['deadline'].removesuffix('h')) * 60 * share)}m"
    return tighter


def report_calibration(jobs: list[Object]) -> None:
    """Compares the status's probabilities with what happened. Each job's hourly figures together count as one."""
    samples = []
    for job in jobs:
        stated = [each["probability"] for each in job["deadlineProbabilities"]]
        samples += [(each, job["deadlineMet"], 1 / len(stated)) for each in stated]
    for band in BANDS:
        within = [each for each in samples if min(top for top in BANDS if each[0] <= top) == band]
        if weight := sum(w for _, _, w in within):
            stated_mean, met = (sum(each[column] * each[2] for each in within) / weight for column in (0, 1))
            print(f"  up to {band:.2f}: {weight:5.1f} jobs, stated {stated_mean:.2f}, met {met:.2f}")
    rate = statistics.mean(job["deadlineMet"] for job in jobs)
    brier = sum(w * (p - met) ** 2 for p, met, w in samples) / sum(w for _, _, w in samples)
    print(f"  Brier score {brier:.3f}; always stating {rate:.2f} would score {rate * (1 - rate):.3f}")


def main() -> None:
    jobs: list[Object] = []
    for path in sorted(Path(sys.argv[1], "scenarios").glob("*.jsonl")):
        cases = [json.loads(line) for line in path.read_text().splitlines()]
        report_scores(path.name, cases, play(cases, {}))
        report_scores(f"{path.name} {LATE_WORLD}", cases, play(cases, LATE_WORLD))
        if path.stem in ("mixed", "scarce"):
            ledgers = play([with_less_time(case, TIGHTER) for case in cases], {})
            jobs += [ledger["jobs"][0] for ledger in ledgers]
    print(f"The probability of meeting the deadline, in {len(jobs)} runs of the mixed and scarce sets:")
    report_calibration(jobs)


if __name__ == "__main__":
    main()
