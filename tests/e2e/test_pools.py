"""Spot, and each kind of pool."""

import unittest

from harness import TRAINER, SandboxTest, condition, template
from local_cluster import wait_for

SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
# Its save lasts until the test lets it end.
SLOW_SAVER = TRAINER.replace(
    "def save(*_):\n", 'def save(*_):\n    while not saved.with_suffix(".go").exists(): time.sleep(0.1)\n'
)


class PoolTest(SandboxTest):
    def test_a_preempted_job_falls_back_and_returns_to_spot(self):
        for scaling in ("Operator", "Autoscaler"):
            with self.subTest(scaling):
                self.group = scaling
                self.fall_back_and_return(
                    *(f"{name}-{scaling.lower()}" for name in ("hopper", "spot", "steady")), scaling
                )

    def fall_back_and_return(self, job, spot, steady, scaling):
        self.add_pool(spot, capacity="Spot", scaling=scaling)
        self.add_pool(steady, scaling=scaling)
        self.add_job(job, retries=0)
        node = self.running(job, pool=spot)["attempts"][0]["nodeNames"][0]
        self.sandbox.command("stockout", spot, "on")
        self.sandbox.command("preempt", node)
        self.running(job, pool=steady)
        self.sandbox.command("stockout", spot, "off")
        self.running(job, pool=spot)
        status = self.finish(job)
        self.assertEqual([each["end"] for each in status["attempts"]], ["Preempted", "Moved", "Finished"])
        self.wait_until_empty(spot)
        self.wait_until_empty(steady)

    def test_the_autoscaler_leaves_a_moves_empty_node_while_the_job_saves(self):
        self.add_pool("origin")
        checkpoint = {"path": str(self.checkpoint("saver")), "saveTime": "2m"}
        self.add_job("saver", template=template("python3", "-c", SLOW_SAVER), checkpoint=checkpoint)
        self.training("saver")
        self.add_pool("goal", scaling="Autoscaler", capacity="Spot")
        held = self.job_until("saver", lambda status: "end" in status["attempts"][0])["target"]["nodeNames"]

        # A node that fell empty later has been removed, so the autoscaler has had time to remove ours.
        self.group = "witness"
        self.add_pool("witness", scaling="Autoscaler")
        self.add_job("witness")
        self.running("witness")
        self.finish("witness")
        self.wait_until_empty("witness")

        self.checkpoint("saver").with_suffix(".go").touch()
        self.assertEqual(self.running("saver", attempt=2)["attempts"][1]["nodeNames"], held)
        wait_for("the hold to end", lambda: SCALE_DOWN_DISABLED not in self.nodes("goal")[0]["metadata"]["annotations"])

    def test_an_autoscaled_pool_is_steered_by_pods_alone(self):
        self.add_pool("auto-spot", scaling="Autoscaler", capacity="Spot")
        self.add_pool("auto", scaling="Autoscaler")
        self.sandbox.command("stockout", "auto-spot", "on")
        self.add_job("scaled", gpu={"chips": 2}, rightsizing="Disabled")
        self.assertIn("GCE out of resources", self.running("scaled", pool="auto")["attempts"][0]["reason"])
        self.assertEqual(len(self.nodes("auto")), 2)
        wait_for("the placeholders to go", lambda: not self.sandbox.items("pods", "--namespace=trimtab-system"))
        self.finish("scaled")
        self.wait_until_empty("auto")
        self.assertEqual(self.sandbox.events("auto"), [])

    def test_jobs_share_a_fixed_pool_and_queue_for_it(self):
        self.add_pool("fixed", machineType="g2-standard-24", scaling="Fixed", maxNodes=1)
        for name in ("first", "second"):
            self.add_job(name)
            self.running(name)
        self.add_job("third")
        self.assertIn("the pool is full", self.explained("third", "Placed", "WaitingForCapacity"))
        self.finish("first")
        self.running("third")
        self.pool_until(
            "fixed", lambda status: (status["nodes"], status["busyChips"], status["idleChips"]) == (1, 2, 0)
        )

    def test_a_node_with_someone_elses_pod_is_kept(self):
        self.add_pool("shared")
        self.add_job("guest", gpu={"chips": 2})
        kept = self.running("guest")["attempts"][0]["nodeNames"][0]
        self.sandbox.kubectl("run", "notebook", "--image=none", f'--overrides={{"spec": {{"nodeName": "{kept}"}}}}')
        self.finish("guest")
        self.pool_until("shared", lambda status: status["nodes"] == 1 and "idleNodes" not in status)
        self.assertEqual(
            [(node["metadata"]["name"], node["spec"].get("unschedulable")) for node in self.nodes("shared")],
            [(kept, None)],
        )
        self.sandbox.kubectl("delete", "pod", "notebook")
        self.wait_until_empty("shared")

    def test_a_pool_with_autoscaling_on_is_never_resized(self):
        self.add_pool("contested", scaling="Autoscaler")
        self.patch("acceleratorpool", "contested", scaling="Operator", minNodes=1)
        self.pool_until("contested", lambda status: condition(status, "Ready")["reason"] == "AutoscalingOn")
        self.add_job("stuck")
        self.assertIn("autoscaling on", self.explained("stuck", "Placed", "WaitingForCapacity"))
        self.assertEqual(self.nodes("contested"), [])

    def test_a_pool_serves_only_the_namespaces_it_selects(self):
        self.add_pool("private", namespaceSelector={"matchLabels": {"team": "research"}})
        self.add_job("outsider")
        self.assertIn("namespaceSelector", self.explained("outsider", "Admitted", "NothingFits"))
        self.sandbox.kubectl("label", "namespace", "default", "team=research")
        self.running("outsider")


if __name__ == "__main__":
    unittest.main()
