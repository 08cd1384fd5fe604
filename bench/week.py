#!/usr/bin/env python3
"""A contended week of Philly jobs, under Trimtab and under first-come spot with fallback. Usage: week.py DATA_FOLDER

Submission times, sizes and lengths are the trace's, and spot availability follows real AWS traces. The rest is
drawn: each job's deadline, the error of its expectedRuntime, and how much faster it runs on an H100.
"""

import json
import math
import random
import statistics
import sys
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from philly import read_trace
from programs import Object, job_manifest, pool_manifest, simulate

WEEK, JOBS = datetime(2017, 10, 9), 500
A100, H100 = "nvidia-a100-80gb", "nvidia-h100-80gb"
BOOT, STARTUP, SAVE, INTERVAL, TICK, CHIPS_A_NODE = 240, 400, 60, 600, 60, 8


@dataclass
class Pool:
    name: str
    accelerator: str
    usd: float  # a node-hour
    nodes: int
    trace: list[int] | None = None
    step: int = 1
    free: dict[int, int] = field(default_factory=dict)  # the baseline's nodes, and their free chips

    def capacity(self, time: float) -> int:
        return self.trace[min(int(time // self.step), len(self.trace) - 1)] if self.trace else self.nodes


@dataclass
class Job:
    name: str
    submit: float
    gpus: int
    steps: int  # seconds on A100s
    guess: float
    deadline: float  # after submission
    speedup: float


@dataclass
class Result:
    finish: float = math.inf
    moves: int = 0
    usd: float = 0  # for the chips it held


def make_pools(folder: Path) -> list[Pool]:
    def spot(name: str, accelerator: str, usd: float, nodes: int, zone: str) -> Pool:
        trace = json.loads(
            (folder / "spot-traces" / "aws-2023-08-27-availability-16node" / f"{zone}_v100_1.json").read_text()
        )
        return Pool(
            name,
            accelerator,
            usd,
            nodes,
            [count * nodes // 16 for count in trace["data"]] + [0],
            trace["metadata"]["gap_seconds"],
        )

    return [
        spot("a100-spot", A100, 22.08, 2, "us-west-2c"),
        spot("h100-spot", H100, 50.61, 1, "us-west-2a"),
        Pool("a100", A100, 40.55, 3),
        Pool("h100", H100, 88.49, 1),
    ]


def make_jobs(folder: Path, seed: int) -> list[Job]:
    draw = random.Random(seed)
    week = [
        job
        for job in read_trace(folder)
        if WEEK <= job.submitted < WEEK + timedelta(days=7)
        and 3600 <= job.seconds <= 172800
        and job.gpus in (1, 2, 4, 8, 16)
    ]
    return [
        Job(
            f"job-{number}",
            (job.submitted - WEEK).total_seconds(),
            job.gpus,
            int(job.seconds),
            job.seconds * draw.lognormvariate(0, 0.2),
            3600 + job.seconds * draw.uniform(1.3, 3),
            draw.uniform(1.5, 3),
        )
        for number, job in enumerate(sorted(draw.sample(week, JOBS), key=lambda job: job.submitted))
    ]


def under_trimtab(pools: list[Pool], jobs: list[Job]) -> tuple[float, list[Result]]:
    scenario: Object = {"noise": 0.03, "pools": [], "jobs": []}
    for pool in pools:
        spec: Object = {
            "accelerator": pool.accelerator,
            "chipsPerNode": CHIPS_A_NODE,
            "nodeHourlyUSD": pool.usd,
            "maxNodes": pool.nodes,
        }
        spec |= {"capacity": "Spot" if pool.trace else "OnDemand", "scaling": "Operator", "idleTimeout": "0s"}
        availability = {"availability": {"stepSeconds": pool.step, "nodes": pool.trace}} if pool.trace else {}
        scenario["pools"].append({"manifest": pool_manifest(pool.name, spec), "bootSeconds": BOOT, **availability})
    for job in jobs:
        spec = {
            "gpu": {"chips": job.gpus, "types": [A100, H100]},
            "work": {"steps": job.steps, "expectedRuntime": f"{job.guess:.0f}s"},
            "checkpoint": {"path": "/c", "interval": f"{INTERVAL}s", "saveTime": f"{SAVE}s"},
            "goal": {"deadline": f"{job.deadline:.0f}s"},
        }
        speeds = [
            {"accelerator": name, "chips": job.gpus, "stepsPerSecond": speed}
            for name, speed in ((A100, 1), (H100, job.speedup))
        ]
        scenario["jobs"].append(
            {
                "manifest": job_manifest(job.name, spec),
                "submitSeconds": job.submit,
                "startupSeconds": STARTUP,
                "speeds": speeds,
            }
        )
    ledger = simulate(scenario)
    return ledger["costUSD"], [
        Result(
            job["attempts"][-1]["endSeconds"]
            if job["attempts"] and job["attempts"][-1]["end"] == "Finished"
            else math.inf,
            sum(attempt["end"] == "Stopped" for attempt in job["attempts"]),
            job["costUSD"],
        )
        for job in ledger["jobs"]
    ]


@dataclass
class Run:
    pool: Pool
    nodes: list[int]
    trains_from: float


class Baseline:
    """Oldest first, each job takes the cheapest pool with room, and returns to spot unless it is nearly done."""

    def __init__(self, pools: list[Pool], jobs: list[Job]) -> None:
        self.pools = sorted(pools, key=lambda pool: (pool.trace is None, pool.usd))
        self.jobs = jobs
        self.results = {job.name: Result() for job in jobs}
        self.saved = dict.fromkeys(self.results, 0.0)
        self.runs: dict[str, Run] = {}
        self.now, self.bill, self.nodes_made = 0.0, 0.0, 0

    def take(self, job: Job, pool: Pool, delay: float = 0) -> Run | None:
        each, count = min(job.gpus, CHIPS_A_NODE), math.ceil(job.gpus / CHIPS_A_NODE)
        nodes = sorted((node for node, free in pool.free.items() if free >= each), key=pool.free.__getitem__)[:count]
        new = count - len(nodes)
        if len(pool.free) + new > pool.capacity(self.now):
            return None
        nodes += range(self.nodes_made, self.nodes_made + new)
        self.nodes_made += new
        for node in nodes:
            pool.free[node] = pool.free.get(node, CHIPS_A_NODE) - each
        return Run(pool, nodes, self.now + delay + (BOOT if new else 0) + STARTUP)

    def steps_done(self, job: Job, whole_intervals: bool = False) -> float:
        run = self.runs[job.name]
        trained = max(0, self.now - run.trains_from)
        return self.saved[job.name] + (job.speedup if run.pool.accelerator == H100 else 1) * (
            trained // INTERVAL * INTERVAL if whole_intervals else trained
        )

    def leave(self, job: Job, preempted: bool = False) -> None:
        self.saved[job.name] = self.steps_done(job, preempted)
        run = self.runs.pop(job.name)
        for node in set(run.nodes) & set(run.pool.free):
            run.pool.free[node] += min(job.gpus, CHIPS_A_NODE)

    def advance(self, job: Job) -> None:
        run, result = self.runs.get(job.name), self.results[job.name]
        if run and self.steps_done(job) >= job.steps:
            result.finish = self.now
            return self.leave(job)
        if run and not set(run.nodes) <= set(run.pool.free):
            self.leave(job, preempted=True)
            run = None
        if run:
            result.usd += run.pool.usd * job.gpus / CHIPS_A_NODE * TICK / 3600
        returning = (
            run and not run.pool.trace and self.now > run.trains_from and job.steps - self.steps_done(job) > 3600
        )
        for pool in self.pools if not run or returning else []:
            if (not run or pool.trace) and (taken := self.take(job, pool, SAVE if run else 0)):
                if run:
                    result.moves += 1
                    self.leave(job)
                self.runs[job.name] = taken
                break

    def play(self) -> tuple[float, list[Result]]:
        while unfinished := [job for job in self.jobs if self.results[job.name].finish == math.inf]:
            for pool in self.pools:
                pool.free = dict(list(pool.free.items())[: pool.capacity(self.now)])
            for job in unfinished:
                if job.submit <= self.now:
                    self.advance(job)
            for pool in self.pools:
                pool.free = {node: free for node, free in pool.free.items() if free < CHIPS_A_NODE}
                self.bill += len(pool.free) * pool.usd * TICK / 3600
            self.now += TICK
        return self.bill, list(self.results.values())


def compare(folder: Path, seed: int) -> None:
    print(f"draw {seed}")
    jobs = make_jobs(folder, seed)
    outcomes = {
        "first come": Baseline(make_pools(folder), jobs).play(),
        "Trimtab": under_trimtab(make_pools(folder), jobs),
    }
    met = {
        name: [r.finish <= job.submit + job.deadline for job, r in zip(jobs, results, strict=True)]
        for name, (_, results) in outcomes.items()
    }
    for name, (bill, results) in outcomes.items():
        hours = [(result.finish - job.submit) / 3600 for job, result in zip(jobs, results, strict=True)]
        print(
            f"{name}: bill ${bill:,.0f}, {sum(met[name])} of {len(jobs)} deadlines met, completion mean "
            f"{statistics.mean(hours):.1f} h "
            f"and median {statistics.median(hours):.1f} h, {sum(result.moves for result in results)} moves and pauses"
        )
    pairs = list(zip(outcomes["Trimtab"][1], outcomes["first come"][1], strict=True))
    print(
        f"Trimtab loses: {sum(ours.usd > theirs.usd * 1.05 for ours, theirs in pairs)} jobs cost over 5% more, "
        f"{sum(ours.finish > theirs.finish + 600 for ours, theirs in pairs)} finish over 10 minutes later, and "
        f"{sum(theirs and not ours for ours, theirs in zip(met['Trimtab'], met['first come'], strict=True))} miss a "
        "deadline that first come meets"
    )


if __name__ == "__main__":
    for each_seed in (1, 2, 3):
        compare(Path(sys.argv[1]), each_seed)
