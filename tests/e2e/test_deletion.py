"""Jobs that are deleted, by their owner or by their TTL."""

import unittest

from harness import TRAINER, SandboxTest, condition, template
from local_cluster import wait_for

# Saves only when the test lets it.
SLOW_SAVER = TRAINER.replace(
    "def save(*_):", 'def save(*_):\n    while not saved.with_suffix(".go").exists(): time.sleep(0.1)'
)


class DeletionTest(SandboxTest):
    def add_slow_saver(self, name, **spec):
        checkpoint = {"path": str(self.checkpoint(name)), "saveTime": "10m"}
        self.add_job(name, template=template("python3", "-c", SLOW_SAVER), checkpoint=checkpoint, **spec)

    def test_every_phase_can_be_deleted_with_prometheus_and_gke_down(self):
        self.add_pool("doomed")
        self.add_pool("barren", machineType="a2-highgpu-1g", scaling="Autoscaler")
        self.sandbox.command("stockout", "barren", "on")
        on_l4 = {"gpu": {"types": ["nvidia-l4"]}}
        self.add_job("pending", model={"parameters": "70B"})
        self.add_job("provisioning", gpu={"types": ["nvidia-tesla-a100"]})
        self.add_job("running", gpu={"types": ["nvidia-l4"], "chips": 2}, rightsizing="Disabled")
        self.add_slow_saver("migrating", **on_l4)
        self.add_job("suspended", suspend=True)
        self.add_job("succeeded", template=template("true"), **on_l4)
        self.add_job("failed", template=template("false"), retries=0, **on_l4)
        self.running("migrating")
        self.running("running")
        self.add_pool("lure", capacity="Spot")
        jobs = ("pending", "provisioning", "running", "migrating", "suspended", "succeeded", "failed")
        for job in jobs:
            self.job_until(job, lambda status, job=job: status["phase"].lower() == job)

        self.sandbox.command("stop", "prometheus")
        self.addCleanup(self.sandbox.command, "start", "prometheus")
        self.sandbox.command("outage", "on")
        self.addCleanup(self.sandbox.command, "outage", "off")
        self.sandbox.kubectl("delete", "tj", *jobs, "--timeout=60s")
        self.checkpoint("migrating").with_suffix(".go").touch()
        wait_for("their objects to go", lambda: not self.sandbox.items("pods,jobs,services", "-l", "trimtab.dev/job"))
        wait_for("the placeholder to go", lambda: not self.sandbox.items("pods", "--namespace=trimtab-system"))

        self.sandbox.command("outage", "off")
        for pool in ("doomed", "lure"):
            self.wait_until_empty(pool)

    def test_a_job_applied_again_waits_for_the_old_pods_and_inherits_only_the_checkpoint(self):
        self.add_pool("reborn", nodeHourlyUSD=3600)
        self.add_slow_saver("twice")
        step = self.training("twice")["progress"]["step"]
        self.sandbox.kubectl("delete", "tj", "twice")
        self.add_slow_saver("twice")

        self.explained("twice", "Blocked", "EarlierJobRunning")
        status = self.sandbox.get("tj", "twice")["status"]
        self.assertEqual((status.get("attempts"), status["cost"]["spentUSD"]), (None, 0))
        self.checkpoint("twice").with_suffix(".go").touch()
        status = self.training("twice", attempt=1)
        self.assertGreaterEqual(status["attempts"][0]["firstStep"], step)
        self.assertEqual((status["preemptions"], status["failures"], condition(status, "Blocked")), (0, 0, {}))

    def test_a_ttl_deletes_only_a_finished_job_and_can_be_edited(self):
        def names():
            return {job["metadata"]["name"] for job in self.sandbox.items("tj")}

        self.add_pool("brief")
        self.add_job("unfinished", ttlSecondsAfterFinished=0)
        self.add_job("kept", template=template("false"), retries=0, ttlSecondsAfterFinished=86400)
        self.job_until("kept", lambda status: status["phase"] == "Failed")
        self.running("unfinished")
        self.assertEqual(names(), {"kept", "unfinished"})

        self.checkpoint("unfinished").with_suffix(".finish").touch()
        wait_for("the first to expire", lambda: names() == {"kept"})
        self.patch("tj", "kept", ttlSecondsAfterFinished=1)
        wait_for("the second to expire", lambda: not names() and not self.sandbox.items("pods,jobs"))

    def test_long_names_with_one_prefix_do_not_collide(self):
        self.add_pool("names")
        jobs = ["9" + "n" * 62, "9" + "n" * 251 + "a", "9" + "n" * 251 + "b"]
        for index, job in enumerate(jobs):
            self.add_job(job, template=template("true"), gpu={"chips": 2}, checkpoint={"path": f"gs://bucket/{index}"})
        for job in jobs:
            self.assertEqual(len(self.job_until(job, lambda status: status["phase"] == "Succeeded")["attempts"]), 1)


if __name__ == "__main__":
    unittest.main()
