#!/usr/bin/env python3
"""Measures how long spot nodes and stockouts last, and how a gang's risk grows with its nodes.

Usage: spells.py DATA_FOLDER, which holds spot-traces/. It prints the figures behind core/planner/spells.h.
"""

import itertools
import json
import statistics
import sys
from pathlib import Path


def spells_of(path: Path, nodes: int, in_stock: bool) -> list[float]:
    """Returns the hours of each spell in which this many nodes could be had, or could not."""
    trace = json.loads(path.read_text())
    groups = itertools.groupby(trace["data"], lambda available: available >= nodes)
    return [len(list(ticks)) * trace["metadata"]["gap_seconds"] / 3600 for had, ticks in groups if had == in_stock]


def main() -> None:
    for folder in sorted(Path(sys.argv[1], "spot-traces").iterdir()):
        paths = sorted(folder.glob("*.json"))
        for name, in_stock in (("lives", True), ("stockouts", False)):
            hours = [each for path in paths for each in spells_of(path, 1, in_stock)]
            median, mean = statistics.median(hours), statistics.mean(hours)
            print(f"{folder.name}: {name} have a median of {median:.2f} h, {median / mean:.2f} of their mean")
        largest = max(max(json.loads(path.read_text())["data"]) for path in paths)
        if largest > 1:
            one, gang = (
                statistics.mean(each for path in paths for each in spells_of(path, n, True)) for n in (1, largest)
            )
            print(f"{folder.name}: {largest} nodes are preempted {one / gang:.2f} times as often as one")


if __name__ == "__main__":
    main()
