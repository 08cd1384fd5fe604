#!/usr/bin/env python3
"""One job's whole life on a local cluster. It only applies the job and disturbs the cloud; all else is read back."""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from local_cluster import ROOT, CommandError, Object, Sandbox, temporary_sandbox, wait_for

JOB, SLICE = "tiny", "v5e-16-spot"
EXAMPLE = ROOT / "examples" / "tiny"
WIDTH = 120

# These Events only prepare or follow a decision that has its own line.
UNTOLD = {"MovePlanned", "SplitOverPods", "Started"}
SHORT_NAMES = {"nvidia-tesla-a100": "A100", "tpu-v5-lite-podslice": "TPU v5e"}
# The ends of Events that would not fit on a line: the cloud's own words, a repeated reading, and a pod's name.
DETAIL = re.compile(r"(?<=EXHAUSTED): .*| \(\d+% tensor activity\).*|: pod .*")


@dataclass
class Ending:
    status: Object
    report: Object  # the last trainer's closing line
    undisturbed: Object
    step_at_preemption: int
    idle_usd: float


class Story:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.began = time.monotonic()
        self.seen: dict[str, str] = {}  # each Event's reason, by its name

    def say(self, label: str, text: str) -> None:
        lead = f"{time.monotonic() - self.began:4.0f}s  {label:<14} "
        print(lead + textwrap.shorten(text, WIDTH - len(lead), placeholder="..."), flush=True)

    def chapter(self, title: str) -> None:
        print(f"\n{title}", flush=True)

    def disturb(self, *arguments: str) -> None:
        self.sandbox.command(*arguments)
        self.say("(the demo)", "trimtab-sandbox " + " ".join(arguments))

    def until(self, what: str, holds: Callable[[Object], object]) -> Object:
        """Narrates the job's decisions, from its Events, until its status satisfies `holds`."""

        def look() -> Object | None:
            status: Object = self.sandbox.get("tj", JOB).get("status", {})
            for event in self.sandbox.events(JOB):
                name, reason = event["metadata"]["name"], event["reason"]
                if name not in self.seen and reason not in UNTOLD:
                    self.say(reason, shortened(DETAIL.sub("", event["message"])))
                self.seen[name] = reason
            if status.get("phase") == "Failed":
                raise CommandError(status["display"]["message"])
            return status if status.get("attempts") and holds(status) else None

        return wait_for(what, look)

    def until_running(self, what: str, holds: Callable[[Object], object]) -> Object:
        return self.until(what, lambda s: s["phase"] == "Running" and "end" not in s["attempts"][-1] and holds(s))

    def closing_line(self, attempt: Object) -> Object:
        pods = self.sandbox.items("pods", f"--selector=trimtab.dev/job={JOB},trimtab.dev/attempt={attempt['number']}")
        report: Object = json.loads(pods[0]["status"]["containerStatuses"][0]["state"]["terminated"]["message"])
        return report

    def play(self) -> Ending:
        sandbox = self.sandbox
        self.chapter("1. A job that can use A100s or a TPU slice is applied while the slice is out of stock.")
        self.disturb("stockout", SLICE, "on")
        sandbox.kubectl("apply", "-k", EXAMPLE)
        self.say("(the demo)", "kubectl apply -k examples/tiny")
        asked = self.until_running("the first start", lambda s: True)["placement"]["chips"]

        self.chapter("2. Prometheus shows that the job under-uses its GPUs, so Trimtab shrinks it.")
        activity = f'avg(DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{{exported_pod=~"{JOB}-.*"}} > 0)'
        self.say("(Prometheus)", f"{activity} = {wait_for('a reading', lambda: sandbox.query(activity))[0]:.2f}")
        self.until_running(
            "a smaller size to be measured",
            lambda s: s["placement"]["chips"] < asked and list(self.seen.values()).count("Profiled") > 1,
        )

        self.chapter("3. The slice comes back into stock, and Trimtab moves the job to it.")
        self.disturb("stockout", SLICE, "off")
        status = self.until_running(
            "training on the slice",
            lambda s: s["placement"]["pools"] == [SLICE] and "trainingTime" in s["attempts"][-1],
        )

        self.chapter("4. The slice is preempted, and the job resumes from its checkpoint.")
        step_at_preemption = status["progress"]["step"]
        self.disturb("preempt", status["attempts"][-1]["nodeNames"][0])
        self.until_running("the job to resume", lambda s: s["preemptions"] > 0)

        self.chapter("5. The job trains for another minute and finishes, and Trimtab removes the idle nodes.")
        status = self.until("the end", lambda s: s["phase"] == "Succeeded")
        report = self.closing_line(status["attempts"][-1])
        undisturbed = undisturbed_run(sandbox.get("tj", JOB)["spec"]["work"]["steps"])
        self.say("(the trainer)", f"Resumed from step {report['firstStep']}, and ended with loss {report['loss']!r}")
        self.say("(the demo)", f"The same training in one undisturbed process ended with loss {undisturbed['loss']!r}")
        self.until(
            "every node to go", lambda s: not any(p["status"]["nodes"] for p in sandbox.items("acceleratorpools"))
        )
        self.say("(the pools)", "No pool has a node left")

        idle_usd = sum(pool["status"]["idleUSD"] for pool in sandbox.items("acceleratorpools"))
        ending = Ending(status, report, undisturbed, step_at_preemption, idle_usd)
        self.chapter("6. This is what it cost, at list prices. The chips and their speeds are simulated.")
        print(textwrap.indent(receipt(ending), " " * 7))
        return ending


def shortened(text: str) -> str:
    for name, short in SHORT_NAMES.items():
        text = text.replace(name, short)
    return text


def undisturbed_run(steps: int) -> Object:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TRIMTAB_")}
    output = subprocess.check_output(
        [sys.executable, EXAMPLE / "train.py", f"--steps={steps}"], env=environment, text=True
    )
    report: Object = json.loads(output.splitlines()[-1])
    return report


def seconds_between(start: str, end: str) -> float:
    first, last = (datetime.fromisoformat(each.replace("Z", "+00:00")) for each in (start, end))
    return (last - first).total_seconds()


def receipt(ending: Ending) -> str:
    lines = [f"{'#':<3}{'POOL':<16}{'CHIPS':<14}{'PRICE':>9}{'TIME':>7}{'TO STEP':>9}  {'END':<11}{'COST':>8}"]
    for attempt in ending.status["attempts"]:
        placement = attempt["placement"]
        chips = shortened(f"{placement['chips']} × {placement['accelerator']}")
        price, cost = f"${placement['hourlyUSD']:.2f}/h", f"${attempt['costUSD']:.4f}"
        lines.append(
            f"{attempt['number']:<3}{placement['pools'][0]:<16}{chips:<14}{price:>9}"
            f"{seconds_between(attempt['startTime'], attempt['endTime']):>6.0f}s{attempt.get('endStep', '-'):>9}"
            f"  {attempt['end']:<11}{cost:>8}"
        )
    spent, baseline = ending.status["cost"]["spentUSD"], ending.status["cost"]["baselineUSD"]
    totals = {
        "The job": spent,
        "Nodes booting and idle": ending.idle_usd,
        "The whole bill": spent + ending.idle_usd,
        "As first asked, on on-demand (measured speed, training time only)": baseline,
    }
    lines += [f"{label:>69}{f'${usd:.4f}':>8}" for label, usd in totals.items()]
    return "\n".join([*lines, f"{'Saved':>69}{1 - (spent + ending.idle_usd) / baseline:>8.0%}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", type=Path, metavar="FILE", help="save what demo_picture.py draws, as JSON")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    began = time.monotonic()
    print(
        "Starting a real Kubernetes control plane and Prometheus, with stand-ins for GKE and its nodes...", flush=True
    )
    print("Trimtab's decisions are read from the job's Events, and shortened to one line each.", flush=True)
    with temporary_sandbox() as sandbox:
        try:
            ending = Story(sandbox).play()
        except (CommandError, TimeoutError) as error:
            sys.exit(f"The demo failed: {error}\nThe logs are in {sandbox.folder / 'logs'}")
    if ending.report["loss"] != ending.undisturbed["loss"]:
        sys.exit("The demo failed: the two losses differ")
    if options.record:
        options.record.write_text(json.dumps({"status": ending.status, "idleUSD": ending.idle_usd}))
    print(f"\nDone in {time.monotonic() - began:.0f} s. To take these steps yourself, follow docs/tutorial.md.")


if __name__ == "__main__":
    main()
