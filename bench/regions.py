#!/usr/bin/env python3
"""Measures what a second and a third region save, net of egress, on the nine-zone spot traces of February 2023.

Usage: regions.py DATA_FOLDER, which holds spot-traces/. Each region is a cluster with a spot pool for each of its zones
and an on-demand pool. Prices are the same everywhere, so a saving comes from stock alone. Each region is the home
in turn, and has the checkpoint's bucket. A score is the mean of the bill, with egress, over the cost on on-demand.
"""

import itertools
import json
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import Object, job_manifest, pool_manifest, simulate
from spot_traces import CHANGEOVER, DEADLINE, ON_DEMAND_COST, PRICES, WORK

WINDOWS = 12
CHECKPOINT_GIB = (1, 5, 20)


def availability_by_zone(folder: Path) -> list[dict[str, Object]]:
    """Returns evenly spaced stretches, each of which covers the same hours in every zone."""
    traces = {path.name.split("_")[0]: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}
    (step,) = {trace["metadata"]["gap_seconds"] for trace in traces.values()}
    length = (DEADLINE + 6 * 3600) // step
    last = min(len(trace["data"]) for trace in traces.values()) - length
    return [
        {
            zone: {"stepSeconds": step, "nodes": [min(1, each) for each in trace["data"][start : start + length]]}
            for zone, trace in traces.items()
        }
        for start in (last * index // (WINDOWS - 1) for index in range(WINDOWS))
    ]


def scenario_of(zones: dict[str, Object], regions: tuple[str, ...], size: float) -> Object:
    """The first region is the home."""

    def pool(name: str, region: str, capacity: str, price: float) -> Object:
        spec = {"accelerator": "nvidia-tesla-v100", "chipsPerNode": 1, "maxNodes": 1, "scaling": "Operator"}
        place = {"region": region, "cluster": "local" if region == regions[0] else region}
        return pool_manifest(name, spec | place | {"capacity": capacity, "nodeHourlyUSD": price, "idleTimeout": "0s"})

    pools = [{"manifest": pool(region, region, "OnDemand", PRICES["on-demand"])} for region in regions]
    for zone, availability in zones.items():
        if zone[:-1] in regions:
            pools.append({"manifest": pool(zone, zone[:-1], "Spot", PRICES["spot"]), "availability": availability})
    job = {
        "gpu": {"chips": 1},
        "clusters": ["*"],
        "work": {"steps": WORK, "expectedRuntime": f"{WORK}s"},
        "goal": {"deadline": f"{DEADLINE}s"},
        "checkpoint": {"path": "s3://bucket/run", "interval": "10m", "sizeGiB": size, "region": regions[0]},
    }
    speed = {"accelerator": "nvidia-tesla-v100", "chips": 1, "stepsPerSecond": 1, "utilization": 0.5}
    return {
        "pools": pools,
        "jobs": [{"manifest": job_manifest("job", job), "startupSeconds": CHANGEOVER, "speeds": [speed]}],
    }


def main() -> None:
    windows = availability_by_zone(Path(sys.argv[1], "spot-traces", "aws-2023-02-15-availability-1node"))
    regions = sorted({zone[:-1] for zone in windows[0]})
    print("Checkpoint  Regions  Cases  Score  Egress  Saving  Missed  Score by home region")
    for size in CHECKPOINT_GIB:
        scores = []
        for count in range(1, len(regions) + 1):
            choices = [
                (home, *others)
                for home in regions
                for others in itertools.combinations([each for each in regions if each != home], count - 1)
            ]
            cases = list(itertools.product(windows, choices))
            with ThreadPoolExecutor(2) as workers:
                ledgers = list(workers.map(simulate, [scenario_of(*each, size) for each in cases]))
            costs = [each["costUSD"] / ON_DEMAND_COST for each in ledgers]
            scores.append(statistics.mean(costs))
            egress = statistics.mean(each["egressUSD"] for each in ledgers) / ON_DEMAND_COST
            missed = sum(not each["jobs"][0]["deadlineMet"] for each in ledgers)
            by_home = {
                home: round(
                    statistics.mean(cost for cost, case in zip(costs, cases, strict=True) if case[1][0] == home), 3
                )
                for home in regions
            }
            saving = 1 - scores[-1] / scores[0]
            figures = f"{scores[-1]:.3f}  {egress:6.3f}  {saving:6.1%}  {missed:6}"
            print(f"{size:6} GiB  {count:7}  {len(cases):5}  {figures}  {by_home}")


if __name__ == "__main__":
    main()
