"""Nothing is bought for a job that cannot start, and nothing that is bought is left running."""

import time
import unittest

from harness import SandboxTest, condition, template
from local_cluster import CommandError, wait_for


class LeftoverTest(SandboxTest):
    def test_a_missing_configmap_or_key_is_named_before_any_node_is_bought(self):
        self.add_pool("unbought")
        pod = template(
            "true", volumes=[{"name": "v", "configMap": {"name": "flags", "items": [{"key": "a", "path": "a"}]}}]
        )
        pod["spec"]["containers"][0]["volumeMounts"] = [{"name": "v", "mountPath": "/flags"}]
        self.add_job("early", template=pod)
        self.assertIn("ConfigMap flags does not exist", self.explained("early", "Admitted", "CannotStart"))
        self.sandbox.kubectl("create", "configmap", "flags")
        self.job_until("early", lambda status: "has no key a" in status["display"].get("message", ""))
        self.assertEqual(self.sandbox.events("unbought"), [])

        self.sandbox.kubectl("patch", "configmap", "flags", "--patch", '{"data": {"a": "1"}}')
        self.assertEqual(len(self.job_until("early", lambda status: status["phase"] == "Succeeded")["attempts"]), 1)

    def test_the_scheduler_accepts_what_is_packed_around_sidecars_and_host_ports(self):
        self.add_pool("packed", machineType="a2-highgpu-4g")
        crowded = template("sleep", "infinity")
        evaluator = {"name": "evaluator", "image": "none", "resources": {"limits": {"nvidia.com/gpu": 3}}}
        crowded["spec"]["containers"].append({**evaluator, "command": ["sleep", "infinity"]})
        self.add_job("crowded", template=crowded)
        for job in ("left", "right"):
            self.add_job(job, template=template("sleep", "infinity", hostNetwork=True))
        nodes = {self.running(job, attempt=1)["attempts"][0]["nodeNames"][0] for job in ("crowded", "left", "right")}
        self.assertEqual(len(nodes), 3)

    def test_a_dead_vm_is_deleted_and_its_job_goes_on(self):
        self.add_pool("mortal", provisionTimeout="10s")
        self.add_job("survivor", retries=0)
        node = self.running("survivor")["attempts"][0]["nodeNames"][0]
        self.sandbox.command("partition", node, "on")
        # The node controller would say this after its grace period.
        silent = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
        self.sandbox.api("PATCH", f"/api/v1/nodes/{node}/status", silent)

        wait_for("the VM to go", lambda: node not in [each["metadata"]["name"] for each in self.nodes("mortal")])
        self.assertIn("RemovingDeadNode", [event["reason"] for event in self.sandbox.events("mortal")])
        first = self.job_until("survivor", lambda status: "end" in status["attempts"][0])["attempts"][0]
        self.assertEqual((first["cause"], first["fault"]), ("NodeLost", "Node"))

    def test_a_pool_in_use_refuses_an_edit_and_is_emptied_before_it_is_deleted(self):
        self.add_pool("retired", minNodes=1, idleTimeout="1h")
        self.add_job("tenant")
        self.running("tenant")
        with self.assertRaisesRegex(CommandError, "cannot be edited while the pool runs jobs"):
            self.patch("acceleratorpool", "retired", machineType="a2-highgpu-1g")

        self.sandbox.kubectl("delete", "acceleratorpool", "retired", "--timeout=60s")
        self.assertEqual(self.nodes("retired"), [])
        status = self.job_until("tenant", lambda status: condition(status, "Admitted")["status"] == "False")
        self.assertEqual((status["attempts"][0]["end"], status["cost"]["meter"]["hourlyMicroUSD"]), ("Paused", 0))

    def test_a_job_that_is_deleted_without_its_dependents_is_stopped_all_the_same(self):
        self.add_pool("orphanage")
        self.add_job("parent")
        self.running("parent")
        self.sandbox.kubectl("delete", "tj", "parent", "--cascade=orphan")
        self.wait_until_empty("orphanage")
        self.assertEqual(self.pods("parent"), [])

    def test_a_pod_that_is_deleted_after_it_succeeded_unseen_is_not_run_again(self):
        self.add_pool("unwatched")
        self.add_job("done")
        self.running("done")
        self.sandbox.command("stop", "operator")
        self.addCleanup(self.sandbox.command, "start", "operator")
        self.checkpoint("done").with_suffix(".finish").touch()
        (pod,) = wait_for(
            "its end", lambda: [each for each in self.pods("done") if each["status"]["phase"] == "Succeeded"]
        )
        # Kubernetes cuts both the exit's time and the deletion's to the second.
        exited = pod["status"]["containerStatuses"][0]["state"]["terminated"]["finishedAt"]
        wait_for("the next second", lambda: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()) > exited)
        self.sandbox.kubectl("delete", "pod", pod["metadata"]["name"], "--wait=false")
        self.sandbox.command("start", "operator")
        self.assertEqual(len(self.job_until("done", lambda status: status["phase"] == "Succeeded")["attempts"]), 1)


if __name__ == "__main__":
    unittest.main()
