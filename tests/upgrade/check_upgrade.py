"""Leaves jobs in every phase under a released operator, and upgrades to this one as docs/platform/install.md says.

`make upgrade-test` runs it, with TRIMTAB_RELEASED naming a built copy of the release. If TRIMTAB_RECORD names a
file, what the release stored is written there, for tests/reconciler/released_test.cpp to read.
"""

import json
import os
import subprocess
import unittest
from datetime import datetime, timezone
from pathlib import Path

from harness import TRAINER, SandboxTest, condition, template
from local_cluster import CHART, wait_for

RELEASED = Path(os.environ["TRIMTAB_RELEASED"])
OWN = "--namespace=trimtab-system"

# Its save lasts until the test lets it end, which holds a move half-way.
SLOW_SAVER = TRAINER.replace(
    "def save(*_):\n", 'def save(*_):\n    while not saved.with_suffix(".saved").exists(): time.sleep(0.1)\n'
)

PHASES = {
    "queued": "Pending",
    "reserving": "Provisioning",
    "running": "Running",
    "moving": "Running",
    "stopping": "Migrating",
    "suspended": "Suspended",
    "succeeded": "Succeeded",
    "failed": "Failed",
}
TRAINING = ("running", "moving", "stopping")


def seconds(timestamp):
    return datetime.fromisoformat(timestamp.replace("Z", "+00:00")).timestamp()


class UpgradeTest(SandboxTest):
    def install_release(self):
        sandbox, chart = self.sandbox, RELEASED / "charts" / "trimtab"
        sandbox.command("stop", "operator")
        sandbox.kubectl("delete", "crd", "--all")
        sandbox.kubectl("create", "--filename=-", stdin=sandbox.helm("show", "crds", chart))
        sandbox.kubectl("wait", "--for=condition=Established", "crd", "--all")
        # The sandbox also shortens timings that the release does not have.
        values = json.loads((sandbox.folder / "run" / "values.json").read_text())
        timings = json.loads((chart / "values.schema.json").read_text())["properties"]["tuning"]["properties"]
        values["tuning"] = {name: value for name, value in values["tuning"].items() if name in timings}
        released_values = sandbox.folder / "run" / "released-values.json"
        released_values.write_text(json.dumps(values))
        sandbox.helm("upgrade", "trimtab", chart, f"--values={released_values}")

        (deployment,) = sandbox.items("deployments", OWN)
        arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
        command = [
            RELEASED / "build" / "bin" / "trimtab-operator",
            f"--kubeconfig={sandbox.folder / 'operator.kubeconfig'}",
            f"--listen={sandbox.url('operator').removeprefix('http://')}",
            *(each for each in arguments if not each.startswith("--listen=")),
        ]
        with (sandbox.folder / "logs" / "operator.log").open("a") as log:
            operator = subprocess.Popen(command, stderr=log)
        self.addCleanup(operator.wait)
        self.addCleanup(operator.terminate)
        return operator

    def add_paused_pool(self, name, **spec):
        """Its nodes get no chips until the test turns its drivers on."""
        self.add_pool(name, paused=True, **spec)
        self.sandbox.command("drivers", name, "off")
        self.patch("acceleratorpool", name, paused=False)

    def leave_a_job_in_every_phase(self):
        # Each group of jobs sees only its own pools.
        self.group = "ends"
        self.add_pool("ends", scaling="Fixed", maxNodes=3)
        self.add_job("succeeded", template=template("true"))
        self.add_job("failed", template=template("false"), retries=0)
        self.add_job("suspended")

        self.group = "single"
        self.add_pool("single", scaling="Fixed", maxNodes=1)
        self.add_job("running", model={"name": "learned"}, goal={"budgetUSD": 1000, "deadline": "1h"})
        self.running("running")
        self.add_job("queued")

        self.group = "booting"
        self.add_paused_pool("booting")
        self.add_job("reserving")

        self.group = "moving"
        self.add_pool("moving-from")
        self.add_job("moving")
        self.running("moving")
        self.add_paused_pool("moving-to", capacity="Spot")

        self.group = "stopping"
        self.add_pool("stopping-from")
        checkpoint = {"path": str(self.checkpoint("stopping")), "saveTime": "5m"}
        self.add_job("stopping", template=template("python3", "-c", SLOW_SAVER), checkpoint=checkpoint)
        self.running("stopping")
        self.add_pool("stopping-to", capacity="Spot")

        self.training("suspended")
        self.patch("tj", "suspended", suspend=True)
        self.explained("running", "Profiled", "Measured")
        self.job_until("queued", lambda status: "queued" in status)
        self.job_until("moving", lambda status: status.get("target", {}).get("checked"))
        for name, phase in PHASES.items():
            self.job_until(name, lambda status, phase=phase: status["phase"] == phase)
        wait_for("the learned speed", self.profile_histories)

    def profile_histories(self):
        return self.sandbox.items("configmaps", OWN, "--selector=trimtab.dev/lessons")

    def statuses(self, kind):
        return {each["metadata"]["name"]: each["status"] for each in self.sandbox.items(kind)}

    def trainers(self):
        return {
            pod["metadata"]["uid"]: pod["status"]["containerStatuses"][0]["state"]["running"]["startedAt"]
            for name in TRAINING
            for pod in self.pods(name)
        }

    def record(self, path):
        stored = {kind: self.sandbox.items(kind) for kind in ("trainingjobs", "acceleratorpools", "pods", "nodes")}
        stored["configmaps"] = self.profile_histories()
        for each in (each for objects in stored.values() for each in objects):
            each["metadata"].pop("managedFields", None)
            each["metadata"].get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
        lines = [f'"time": "{datetime.now(timezone.utc).isoformat()}"']
        for kind, objects in stored.items():
            lines.append(f'"{kind}": [\n' + ",\n".join(map(json.dumps, objects)) + "\n]")
        path.write_text("{\n" + ",\n".join(lines).replace(str(self.sandbox.folder), "/sandbox") + "\n}\n")

    def upgrade(self, released_operator):
        crds = self.sandbox.helm("show", "crds", CHART)
        self.sandbox.kubectl("apply", "--server-side", "--force-conflicts", "--filename=-", stdin=crds)
        self.sandbox.helm("upgrade", "trimtab", CHART, "--reset-then-reuse-values")
        # The sandbox runs no pod for the Deployment, so its rollout is done by hand.
        released_operator.terminate()
        released_operator.wait()
        stored = self.statuses("tj"), self.statuses("acceleratorpools")
        self.sandbox.command("start", "operator")
        return stored

    def check_nothing_lost(self, before, after):
        self.assertEqual(after["phase"], before["phase"])
        self.assertEqual(after.get("target", {}).get("since"), before.get("target", {}).get("since"))
        self.assertEqual(after.get("queued", {}).get("since"), before.get("queued", {}).get("since"))
        ends = [[(each["number"], each.get("end")) for each in side.get("attempts", [])] for side in (before, after)]
        self.assertEqual(*ends)

        # The meter must also have run on while no operator did.
        old, new = before["cost"]["meter"], after["cost"]["meter"]
        hours = (seconds(new["since"]) - seconds(old["since"])) / 3600
        self.assertAlmostEqual(new["settledMicroUSD"], old["settledMicroUSD"] + old["hourlyMicroUSD"] * hours, delta=50)

        self.assertEqual(len(after.get("measurements", [])), len(before.get("measurements", [])))
        for was, now in zip(before.get("measurements", []), after.get("measurements", []), strict=True):
            self.assertGreaterEqual(now["samples"], was["samples"])
            self.assertIn("stepsPerSecond", now)

    def test_jobs_in_every_phase_go_on(self):
        released_operator = self.install_release()
        self.leave_a_job_in_every_phase()
        if record := os.environ.get("TRIMTAB_RECORD"):
            self.record(Path(record))
        trainers = self.trainers()
        self.assertEqual(len(trainers), len(TRAINING))

        jobs, pools = self.upgrade(released_operator)
        for name in TRAINING:
            self.job_until(name, lambda status, name=name: status["cost"] != jobs[name]["cost"])
        samples = jobs["running"]["measurements"][0]["samples"]
        status = self.job_until("running", lambda status: status["measurements"][0]["samples"] > samples)
        self.assertEqual(condition(status, "DeadlineAtRisk")["status"], "True")

        self.assertEqual(self.trainers(), trainers)
        for name, after in self.statuses("tj").items():
            with self.subTest(name):
                self.check_nothing_lost(jobs[name], after)
        for name, after in self.statuses("acceleratorpools").items():
            self.assertGreaterEqual(after["idleMeter"]["settledMicroUSD"], pools[name]["idleMeter"]["settledMicroUSD"])

        self.add_job("heir", model={"name": "learned"}, suspend=True)
        self.assertIn(
            "stepsPerSecond", self.job_until("heir", lambda status: "measurements" in status)["measurements"][0]
        )

        # Whatever the release began, this operator finishes.
        self.checkpoint("stopping").with_suffix(".saved").touch()
        for pool in ("booting", "moving-to"):
            self.sandbox.command("drivers", pool, "on")
        self.patch("tj", "suspended", suspend=False)
        for name in ("moving", "stopping"):
            first, second = self.training(name, attempt=2, pool=f"{name}-to")["attempts"]
            self.assertEqual(first["end"], "Moved")
            self.assertGreaterEqual(second["firstStep"], first["endStep"])
            self.wait_until_empty(f"{name}-from")
        for name in ("running", "queued", "reserving", "moving", "stopping", "suspended"):
            status = self.finish(name)
            self.assertEqual((status["failures"], status["preemptions"]), (0, 0), name)


if __name__ == "__main__":
    unittest.main()
