#!/usr/bin/env python3
"""Runs jobs in a sandbox while its operator, API server, Prometheus and nodes keep failing, then checks the books.

Some of the jobs are in a queue of Kueue's, and urgent jobs displace both those and the others. Some are deleted
while they run, with and without an operator to see it.
"""

import argparse
import json
import os
import random
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

import kueue
from local_cluster import CommandError, Object, Sandbox, temporary_sandbox, wait_for

TRAINER = Path(__file__).with_name("chaos_trainer.py")
MOST_ERROR = 0.01
URGENT_STEPS = 25
POOLS: dict[str, Object] = {
    "spot": {"capacity": "Spot", "nodeHourlyUSD": 8, "maxNodes": 12},
    "autoscaled": {"capacity": "Spot", "nodeHourlyUSD": 10, "maxNodes": 12, "scaling": "Autoscaler"},
    "steady": {"nodeHourlyUSD": 20, "maxNodes": 12},
    "slice": {"machineType": "ct5lp-hightpu-4t", "topology": "2x4", "capacity": "Spot", "nodeHourlyUSD": 5},
    "single": {"nodeHourlyUSD": 21, "maxNodes": 1},
    "queued": {"nodeHourlyUSD": 22, "maxNodes": 2},
}
# Each of these two pools has room or quota for one job. A long job there is displaced by a short, urgent one.
CONTENDED = {"displacement": "single", "eviction": "queued"}


def manifest(kind: str, name: str, spec: Object) -> Object:
    metadata = {"name": name, "labels": {"chaos": "true"}}
    return {"apiVersion": "trimtab.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}


def kill(sandbox: Sandbox, component: str, meanwhile: Callable[[], object] = lambda: None) -> None:
    with suppress(ProcessLookupError):
        os.kill(int((sandbox.folder / f"{component}.pid").read_text()), signal.SIGKILL)
    sandbox.command("stop", component)
    try:
        meanwhile()
    finally:
        sandbox.command("start", component)


class Chaos:
    def __init__(self, sandbox: Sandbox, jobs: int, steps: int, seed: int) -> None:
        self.sandbox, self.steps = sandbox, steps
        self.names = [f"job-{number}" for number in range(jobs)]
        self.urgent: set[str] = set()
        self.deleted: set[str] = set()
        self.draw = random.Random(seed)
        self.faults: Counter[str] = Counter()
        self.checkpoints = sandbox.folder / "volumes" / "chaos"

    def apply(self, resources: list[Object]) -> None:
        self.sandbox.kubectl("apply", "--filename=-", stdin="\n".join(map(json.dumps, resources)))

    def job(self, name: str) -> Object:
        trainer = {"name": "trainer", "image": "none", "command": [sys.executable, str(TRAINER), str(self.steps)]}
        # Half of the jobs keep to the autoscaled pool, which the others use only when spot is full.
        anywhere = [pool for pool in POOLS if pool not in CONTENDED.values()]
        return manifest(
            "TrainingJob",
            name,
            {
                **({"tpu": {}} if name.endswith("-3") else {"gpu": {"chips": self.draw.choice([1, 1, 1, 2, 4])}}),
                "template": {"spec": {"containers": [trainer]}},
                "work": {"steps": self.steps, "expectedRuntime": f"{self.steps // 5}s"},
                "checkpoint": {"path": str(self.checkpoints / name), "interval": "2s", "saveTime": "1s"},
                "poolSelector": {"matchLabels": {"chaos": "true"}},
                "pools": ["autoscaled"] if name.endswith(("1", "2", "4", "6", "9")) else anywhere,
                "model": {"name": name},
                "retries": 0,
            },
        )

    def contender(self, pool: str, urgent: bool) -> Object:
        name = f"{pool}-{len(self.names)}x"
        self.names.append(name)
        job = self.job(name)
        job["spec"].update(gpu={"chips": 2}, pools=[pool])
        if urgent:
            job["spec"]["template"]["spec"]["priorityClassName"] = "urgent"
            job["spec"]["template"]["spec"]["containers"][0]["command"][-1] = str(URGENT_STEPS)
            job["spec"]["work"] = {"steps": URGENT_STEPS}
            self.urgent.add(name)
        if pool == "queued":
            job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "chaos"
        return job

    def displace(self, pool: str) -> None:
        def busy() -> bool:
            jobs = (job for job in self.look("tj") if job["spec"]["pools"] == [pool])
            return any(phase_of(job) == "Running" and job["metadata"]["name"] not in self.urgent for job in jobs)

        if not busy():
            self.apply([self.contender(pool, urgent=False)])
        wait_for(f"a job in {pool}", busy, 300)
        self.apply([self.contender(pool, urgent=True)])

    def add_queue(self, stack: ExitStack) -> None:
        kueue.install(self.sandbox, stack)
        flavor = kueue.resource(
            "ResourceFlavor", "queued", spec={"nodeLabels": {"cloud.google.com/gke-nodepool": "queued"}}
        )
        self.apply([flavor, *kueue.queue("chaos", {"queued": 2})])
        self.sandbox.kubectl("create", "priorityclass", "urgent", "--value=100")
        # A running operator would take some seconds to find Kueue.
        kill(self.sandbox, "operator")

    def delete_a_job(self, unseen: bool) -> None:
        name = f"doomed-{len(self.deleted)}{'1' if unseen else '0'}"
        job = self.job(name)
        job["spec"]["template"]["spec"]["containers"][0]["command"][-1] = "1000000"
        job["spec"]["work"]["steps"] = 1000000
        self.apply([job])
        self.deleted.add(name)
        wait_for(name, lambda: phase_of(self.look("tj", f"--field-selector=metadata.name={name}")[0]) == "Running", 300)
        time.sleep(self.draw.uniform(1, 5))
        if unseen:
            kill(self.sandbox, "operator", lambda: self.sandbox.kubectl("delete", "tj", name))
        else:
            self.sandbox.kubectl("delete", "tj", name)

    def preempt(self, *flags: str) -> None:
        spot = {node["metadata"]["name"] for node in self.sandbox.items("nodes", "-l", "cloud.google.com/gke-spot")}
        busy = {
            pod["spec"].get("nodeName") for pod in self.sandbox.items("pods", "--field-selector=status.phase=Running")
        }
        if not spot & busy:
            raise CommandError("no spot node is in use")
        self.sandbox.command("preempt", self.draw.choice(sorted(spot & busy)), *flags)

    def strike(self, fault: str) -> None:
        # A node may be gone by the time it is named; such a try is not counted.
        with suppress(CommandError):
            if fault in CONTENDED:
                self.displace(CONTENDED[fault])
            elif fault.endswith("preemption"):
                self.preempt(*(["--abrupt"] if fault.startswith("abrupt") else []))
            elif fault.endswith("deletion"):
                self.delete_a_job(unseen=fault.startswith("unseen"))
            else:
                kill(self.sandbox, fault)
            self.faults[fault] += 1

    def look(self, *arguments: str) -> list[Object]:
        """Also restarts an operator that has stood down, as its Deployment would."""
        self.sandbox.command("start", "operator")
        return self.sandbox.items(*arguments)

    def run(self, rounds: int) -> Object:
        with ExitStack() as stack:
            self.add_queue(stack)
            return self.play(rounds)

    def play(self, rounds: int) -> Object:
        names = list(self.names)
        usual = {"machineType": "g2-standard-24", "scaling": "Operator", "idleTimeout": "5s", "provisionTimeout": "1m"}
        self.apply([manifest("AcceleratorPool", name, {**usual, **spec}) for name, spec in POOLS.items()])
        began = time.monotonic()
        for wave in range(rounds):
            self.apply([self.job(name) for name in names[wave::rounds]])
            faults = ["operator", "apiserver", "prometheus", "abrupt preemption", *["preemption"] * 3, *CONTENDED]
            faults += ["deletion", "unseen deletion"]
            self.draw.shuffle(faults)
            for fault in faults:
                wait_for(
                    "a running job",
                    lambda: any(phase_of(job) == "Running" for job in self.look("tj")) or self.finished(),
                )
                time.sleep(self.draw.uniform(1, 5))
                self.strike(fault)
        wait_for("every job to end", self.finished, 900)
        with suppress(TimeoutError):
            wait_for("the cluster to empty", lambda: not self.leaks(), 180)
        # A new leader writes the ledger once, which shows that it is complete.
        emptied = datetime.now(UTC)
        kill(self.sandbox, "operator")
        wait_for("the ledger", lambda: datetime.fromisoformat(self.costs()["ledgerEnd"]) > emptied)
        return self.report(time.monotonic() - began)

    def costs(self, by: str = "pool") -> Object:
        found: Object = json.loads(self.sandbox.trimtab("costs", "--since=2d", f"--by={by}", "-o", "json"))
        return found

    def ledger_errors(self, bills: dict[str, float]) -> dict[str, float]:
        """Returns the ledger's error as a share of the bill, for each way of scaling."""
        entered = {row["group"]["pool"]: row["costUSD"] for row in self.costs()["rows"]}
        errors = {}
        for scaling in ("Operator", "Autoscaler"):
            pools = [name for name, spec in POOLS.items() if spec.get("scaling", "Operator") == scaling]
            errors[scaling] = round(
                sum(entered.get(each, 0) for each in pools) / sum(bills[each] for each in pools) - 1, 4
            )
        return errors

    def finished(self) -> bool:
        return all(phase_of(job) in ("Succeeded", "Failed") for job in self.look("tj"))

    def leaks(self) -> list[str]:
        """A finished job keeps its last pods, ended, for their logs."""
        pods = [
            pod
            for pod in self.look("pods", "--all-namespaces")
            if pod["status"]["phase"] not in ("Succeeded", "Failed") or pod["metadata"].get("finalizers")
        ]
        billing = [pool for pool in self.look("acceleratorpools") if pool["status"]["idleMeter"]["hourlyMicroUSD"]]
        return [
            each["metadata"]["name"]
            for each in pods + self.look("nodes") + billing + self.sandbox.api("GET", f"{kueue.API}/workloads")["items"]
        ]

    def report(self, seconds: float) -> Object:
        jobs = self.look("tj")
        statuses = [job["status"] for job in jobs]
        bills = {name: pool.get("usd", 0) for name, pool in json.loads(self.sandbox.command("bill")).items()}
        costs = self.costs("model")
        entered = {row["group"]["model"]: row["costUSD"] for row in costs["rows"]}
        spent = {job["metadata"]["name"]: job["status"]["cost"]["spentUSD"] for job in jobs}
        saved = {path.parent.name: int(path.read_text()) for path in self.checkpoints.glob("*/step")}
        complete = {
            name for name, step in saved.items() if step == (URGENT_STEPS if name in self.urgent else self.steps)
        }
        displaced = [each for status in statuses for each in status["attempts"] if each.get("end") == "Displaced"]
        return {
            "jobs": len(self.names),
            "finished": sum(phase_of(job) == "Succeeded" and job["metadata"]["name"] in complete for job in jobs),
            "seconds": round(seconds),
            "faults": dict(self.faults),
            **{count: sum(status[count] for status in statuses) for count in ("preemptions", "migrations", "failures")},
            "displacedByJobs": sum("displacedBy" in each for each in displaced),
            "evictedByKueue": sum("workload" in each for each in displaced),
            "secondWriters": [path.read_text() for path in self.checkpoints.glob("*/second-writer")],
            "leaks": self.leaks(),
            "ledgerUSD": round(costs["totalUSD"], 4),
            "idleUSD": round(costs["idleUSD"], 4),
            "billUSD": round(sum(bills.values()), 4),
            "errors": {
                **self.ledger_errors(bills),
                "jobs": round(
                    sum(abs(entered.get(name, 0) - usd) for name, usd in spent.items()) / sum(spent.values()), 4
                ),
            },
            "deletedAndUncharged": sorted(self.deleted - set(entered)),
        }


def phase_of(job: Object) -> str:
    return str(job.get("status", {}).get("phase"))


def passed(report: Object) -> bool:
    clean = not report["secondWriters"] and not report["leaks"] and not report["deletedAndUncharged"]
    accurate = all(abs(error) <= MOST_ERROR for error in report["errors"].values())
    return bool(clean and accurate and report["finished"] == report["jobs"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=5, help="each submits some jobs, and has every kind of fault")
    parser.add_argument("--steps", type=int, default=400, help="five to the second")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with temporary_sandbox() as sandbox:
        report = Chaos(sandbox, options.jobs, options.steps, options.seed).run(options.rounds)
        print(json.dumps(report, indent=2))
        if not passed(report):
            sys.exit(f"The run failed. The logs are in {sandbox.folder / 'logs'}")


if __name__ == "__main__":
    main()
