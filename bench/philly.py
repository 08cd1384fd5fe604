"""Reads the Philly trace (msr-fiddle/philly-traces, CC-BY-4.0)."""

import csv
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path


@dataclass
class TracedJob:
    submitted: datetime
    seconds: float
    gpus: int


def read_trace(folder: Path) -> list[TracedJob]:
    with (folder / "philly_jobs.csv").open() as file:
        jobs = [
            TracedJob(datetime.fromisoformat(row["submitted"]), float(row["duration_s"]), int(row["gpus"]))
            for row in csv.DictReader(file)
        ]
    return sorted(jobs, key=lambda job: job.submitted)
