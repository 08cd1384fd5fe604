#!/usr/bin/env python3
"""Moves jobs back and forth between two sandboxes, and cuts the link between them in the middle of the moves.

The trainers of both clusters write to one bucket, and each leaves a mark if it finds another writer there.
"""

import argparse
import json
import random
import sys
import time
from collections import Counter
from collections.abc import Callable

from chaos import TRAINER, kill, manifest, phase_of
from local_cluster import Object, Sandbox, temporary_sandbox, wait_for

MEMBER = "west"
ENDLESS = 1_000_000
# A cut waits for a job that is at this point of its move.
MOMENTS: dict[str, Callable[[Object], bool]] = {
    "securing": lambda status: "target" in status,
    "stopping": lambda status: "end" in status["attempts"][-1],
    "starting": lambda status: "runningTime" not in status["attempts"][-1],
}


def cluster_of(job: Object) -> str | None:
    """Returns the cluster in which the job is training."""
    last = job.get("status", {}).get("attempts", [{}])[-1]
    return str(last["placement"]["cluster"]) if "runningTime" in last and "end" not in last else None


class ClusterChaos:
    def __init__(self, home: Sandbox, member: Sandbox, jobs: int, seed: int) -> None:
        self.home, self.member = home, member
        self.names = [f"roamer-{number}" for number in range(jobs)]
        self.draw = random.Random(seed)
        self.cuts: Counter[str] = Counter()
        self.blocked = 0
        self.bucket = home.folder / "buckets" / "chaos"

    def job(self, name: str) -> Object:
        trainer = {"name": "trainer", "image": "none", "command": [sys.executable, str(TRAINER), str(ENDLESS)]}
        volume = {"driver": "gcsfuse.csi.storage.gke.io", "volumeAttributes": {"bucketName": "chaos"}}
        pod = {
            "containers": [trainer | {"volumeMounts": [{"name": "bucket", "mountPath": "/bucket"}]}],
            "volumes": [{"name": "bucket", "csi": volume}],
        }
        spec = {
            "gpu": {"chips": self.draw.choice([2, 4])},
            "template": {"spec": pod},
            "work": {"steps": ENDLESS, "expectedRuntime": "1d"},
            "checkpoint": {"path": f"/bucket/{name}", "interval": "2s", "saveTime": "2s", "sizeGiB": 0.001},
            "poolSelector": {"matchLabels": {"chaos": "true"}},
            "retries": 0,
        }
        return manifest("TrainingJob", name, spec)

    def jobs(self) -> list[Object]:
        return self.home.items("tj", "--selector=chaos=true")

    def send(self, name: str, cluster: str) -> None:
        path = f"/apis/trimtab.dev/v1alpha1/namespaces/default/trainingjobs/{name}"
        self.home.api("PATCH", path, {"spec": {"clusters": [cluster]}})

    def await_moment(self, moment: str, attempts: dict[str, int]) -> bool:
        """Returns False if every job has moved on without being seen at that moment."""
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            jobs = self.jobs()
            if any(MOMENTS[moment](job["status"]) for job in jobs):
                return True
            if all(job["status"]["attempts"][-1]["number"] > attempts[job["metadata"]["name"]] for job in jobs):
                break
            time.sleep(0.02)
        return False

    def move_and_cut(self, moment: str, kills_operator: bool) -> None:
        """Sends each job to the cluster that it is not in, so that some enter the member as others leave it."""
        before = {job["metadata"]["name"]: job for job in self.jobs()}
        goals = {name: "local" if cluster_of(job) == MEMBER else MEMBER for name, job in before.items()}
        for name, cluster in goals.items():
            self.send(name, cluster)
        seen = self.await_moment(
            moment, {name: job["status"]["attempts"][-1]["number"] for name, job in before.items()}
        )
        self.member.command("cut", "on")
        self.cuts[moment if seen else "afterwards"] += 1
        if kills_operator:
            kill(self.home, "operator")
        wait_for(
            "the outage to be noticed",
            lambda: 'reason="ClusterUnreachable"} 0' in self.home.fetch("operator", "/metrics"),
        )
        # An operator that took silence for an end would start the next attempts in this time.
        time.sleep(self.draw.uniform(8, 14))
        conditions = (each for job in self.jobs() for each in job["status"]["conditions"])
        self.blocked += sum(each["type"] == "Blocked" and each["reason"] == "ClusterUnreachable" for each in conditions)
        self.member.command("cut", "off")
        self.await_training(goals)

    def await_training(self, goals: dict[str, str]) -> None:
        def arrived(job: Object) -> bool:
            if phase_of(job) == "Failed":
                raise RuntimeError(job["status"]["display"]["message"])
            return cluster_of(job) == goals[job["metadata"]["name"]]

        wait_for("the moves to end", lambda: all(map(arrived, self.jobs())), 300)

    def leaks(self) -> list[str]:
        found = self.jobs()
        for sandbox in (self.home, self.member):
            found += sandbox.items("nodes", "--selector=cloud.google.com/gke-nodepool in (chaos-local,chaos-west)")
            for kind in ("pods", "jobs", "services"):
                found += sandbox.items(
                    kind, "--all-namespaces", f"--selector=trimtab.dev/job in ({','.join(self.names)})"
                )
        return [each["metadata"]["name"] for each in found]

    def run(self, rounds: int) -> Object:
        began = time.monotonic()
        usual = {"machineType": "g2-standard-24", "scaling": "Operator", "idleTimeout": "1s", "maxNodes": 32}
        pools = [manifest("AcceleratorPool", f"chaos-{each}", usual | {"cluster": each}) for each in ("local", MEMBER)]
        goals = {name: ("local", MEMBER)[number % 2] for number, name in enumerate(self.names)}
        jobs = [self.job(name) for name in self.names]
        for job in jobs:
            job["spec"]["clusters"] = [goals[job["metadata"]["name"]]]
        self.home.kubectl("apply", "--filename=-", stdin="\n".join(map(json.dumps, pools + jobs)))
        self.await_training(goals)
        for number in range(rounds):
            self.move_and_cut(list(MOMENTS)[number % len(MOMENTS)], kills_operator=number % 2 == 1)
        attempts = [each for job in self.jobs() for each in job["status"]["attempts"]]
        failures = sum(job["status"]["failures"] for job in self.jobs())

        # The jobs are deleted in one last outage.
        self.member.command("cut", "on")
        self.home.kubectl("delete", "tj", "--selector=chaos=true", "--wait=false")
        self.member.command("cut", "off")
        try:
            wait_for("both clusters to empty", lambda: not self.leaks())
        except TimeoutError:
            print("The clusters did not empty.", file=sys.stderr)
        return {
            "jobs": len(self.names),
            "seconds": round(time.monotonic() - began),
            "moves": rounds * len(self.names),
            "attemptsLost": sum(each.get("end") in ("Preempted", "Failed") for each in attempts) + failures,
            "cuts": dict(self.cuts),
            "blocked": self.blocked,
            "trained": sum(int(path.read_text()) > 0 for path in self.bucket.glob("*/step")),
            "secondWriters": [path.read_text() for path in self.bucket.glob("*/second-writer")],
            "leaks": self.leaks(),
        }


def passed(report: Object) -> bool:
    clean = not report["secondWriters"] and not report["leaks"] and not report["attemptsLost"]
    return bool(clean and report["blocked"] > 0 and report["trained"] == report["jobs"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=9, help="each moves every job, and cuts the link once")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with temporary_sandbox() as home, temporary_sandbox("--join", home.folder, "--name", MEMBER) as member:
        report = ClusterChaos(home, member, options.jobs, options.seed).run(options.rounds)
        print(json.dumps(report, indent=2))
        if not passed(report):
            sys.exit(f"The run failed. The logs are in {home.folder / 'logs'}")


if __name__ == "__main__":
    main()
