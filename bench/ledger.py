#!/usr/bin/env python3
"""Stores the ledger of a year of 100,000 jobs in a real API server, and times `trimtab costs` on it.

Each job has a model of its own and runs in two pools, so no two jobs share a row.
"""

import json
import random
import statistics
import sys
import time
from datetime import UTC, date, datetime, timedelta

from local_cluster import Object, Sandbox, temporary_sandbox

JOBS, DAYS, TEAMS, POOLS, RING = 100_000, 365, 40, 20, 430


def day_of(number: int, draw: random.Random) -> tuple[Object, int]:
    """Returns a day's names and rows, as docs/platform/costs.md has them, and its cost in millionths of a dollar."""
    names: dict[str, int] = {}
    rows = []

    def add(use: str, pool: int, job: int | None) -> int:
        team = f"team-{draw.randrange(TEAMS)}"
        own = ["", ""] if job is None else [f"{team}-research", f"experiment-{job:06}-llama"]
        key = [
            use,
            *own,
            f"pool-{pool}",
            "nvidia-h100-80gb",
            "Spot",
            "us-central1",
            *(["team", team] if own[0] else []),
        ]
        cost = draw.randrange(10**9)
        rows.append([[names.setdefault(each, len(names)) for each in key], cost, 2 * cost, cost // 2])
        return cost

    jobs = range(number * JOBS // DAYS, (number + 1) * JOBS // DAYS)
    total = sum(add("job", pool, job) for job in jobs for pool in draw.sample(range(POOLS), 2))
    total += sum(add("idle", pool, None) for pool in range(POOLS))
    return {"format": 1, "names": list(names), "rows": rows}, total


def store(sandbox: Sandbox, day: date, body: Object) -> int:
    text = json.dumps(body | {"date": day.isoformat()}, separators=(",", ":"))
    name = f"ledger-{(day - date(1970, 1, 1)).days % RING:03}"
    metadata = {"name": name, "labels": {"trimtab.dev/ledger": day.isoformat()[:7]}}
    sandbox.api(
        "POST", "/api/v1/namespaces/trimtab-system/configmaps", {"metadata": metadata, "data": {"ledger.json": text}}
    )
    return len(text)


def main() -> None:
    draw, today = random.Random(1), datetime.now(UTC).date()
    with temporary_sandbox() as sandbox:
        days = [day_of(number, draw) for number in range(DAYS)]
        sizes = [store(sandbox, today - timedelta(DAYS - number), body) for number, (body, _) in enumerate(days)]
        seconds = []
        for _ in range(5):
            began = time.monotonic()
            costs = json.loads(sandbox.trimtab("costs", "--since=366d", "--by=team,month", "-o", "json"))
            seconds.append(round(time.monotonic() - began, 2))
    figures = {
        "jobs": JOBS,
        "MiB": round(sum(sizes) / 2**20, 1),
        "largestDayKiB": round(max(sizes) / 1024),
        "errorUSD": round(costs["totalUSD"] - sum(total for _, total in days) / 1e6, 2),
        "medianSeconds": statistics.median(seconds),
        "seconds": seconds,
    }
    print(json.dumps(figures))
    if figures["errorUSD"] or max(sizes) > 96 * 1024 or statistics.median(seconds) > 2:
        sys.exit("The total is wrong, a day is too large to keep its models, or reading took over 2 seconds.")


if __name__ == "__main__":
    main()
