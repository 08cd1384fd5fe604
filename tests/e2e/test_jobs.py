"""Jobs that cannot run, fail, or are interfered with."""

import unittest

from harness import SandboxTest, template
from local_cluster import ROOT, wait_for


class JobTest(SandboxTest):
    def test_the_tutorials_first_job_runs_and_its_log_can_be_read(self):
        hello = ROOT / "examples" / "hello.yaml"
        self.assertIn(hello.read_text(), (ROOT / "docs" / "tutorial.md").read_text())
        self.sandbox.kubectl("apply", "--filename", hello)
        self.running("hello", pool="l4-spot")
        wait_for(
            "its log", lambda: self.sandbox.kubectl("logs", "--selector=trimtab.dev/job=hello") == "training on 1 GPU\n"
        )

    def test_jobs_that_cannot_run_say_why_and_disturb_no_other(self):
        self.add_pool("priced")
        self.add_pool("unpriced", machineType="a4-highgpu-8g")
        self.sandbox.kubectl("create", "namespace", "strict")
        self.sandbox.kubectl("label", "namespace", "strict", "pod-security.kubernetes.io/enforce=restricted")

        self.add_job("too-big", model={"parameters": "70B"})
        self.add_job("no-price", gpu={"types": ["nvidia-b200"]})
        self.add_job("misspelt", template=template("true", nodeSelecter={}))
        self.add_job("misshapen", template=template("true", tolerations="all"))
        self.add_job("insecure", namespace="strict")
        self.assertIn("raise spec.gpu.chips", self.explained("too-big", "Admitted", "NothingFits"))
        self.assertIn(
            "set spec.nodeHourlyUSD on AcceleratorPool unpriced", self.explained("no-price", "Admitted", "NoPrice")
        )
        self.assertIn('unknown field "spec.nodeSelecter"', self.explained("misspelt", "Admitted", "PodRefused"))
        self.assertIn("must be lists", self.explained("misshapen", "Admitted", "PodRefused"))
        self.assertIn("violates PodSecurity", self.explained("insecure", "Admitted", "PodRefused", "strict"))
        self.assertNotIn("AddingNodes", [event["reason"] for event in self.sandbox.events("priced")])

        self.add_job("8b.good-" + "x" * 245)
        self.running("8b.good-" + "x" * 245)
        self.patch("acceleratorpool", "unpriced", nodeHourlyUSD=50)
        self.running("no-price", pool="unpriced")
        self.sandbox.kubectl("label", "namespace", "strict", "pod-security.kubernetes.io/enforce-")
        self.running("insecure", namespace="strict")

    def test_a_failing_rank_uses_the_retries_and_keeps_its_log(self):
        self.add_pool("failing", idleTimeout="1h")
        script = 'if [ "$TRIMTAB_NODE_RANK" = 1 ]; then echo bad batch; exit 3; fi; exec sleep infinity'
        self.add_job("crash", template=template("sh", "-c", script), gpu={"chips": 2}, retries=1)
        self.assertIn("exited with code 3: bad batch", self.explained("crash", "Failed", "RetriesUsed"))
        status = self.sandbox.get("tj", "crash")["status"]
        self.assertEqual((status["phase"], status["failures"], status["preemptions"]), ("Failed", 2, 0))
        failure = status["attempts"][-1]["failure"]
        self.assertEqual((failure["rank"], failure["exitCode"], failure["lastWords"]), (1, 3, "bad batch"))
        self.assertIn("bad batch", self.sandbox.kubectl("logs", "--selector=trimtab.dev/job=crash"))

    def test_a_deleted_pod_that_exits_0_is_neither_success_nor_failure(self):
        self.add_pool("evicting", idleTimeout="1h")
        self.add_job("evicted", gpu={"chips": 2}, retries=0)
        self.training("evicted")
        self.sandbox.kubectl("delete", "pod", self.pods("evicted")[1]["metadata"]["name"])
        self.running("evicted", attempt=2)
        status = self.finish("evicted")
        self.assertEqual([each["end"] for each in status["attempts"]], ["Preempted", "Finished"])

    def test_a_sidecar_does_not_keep_a_finished_job_running(self):
        self.add_pool("sidecars")
        pod = template("true")
        pod["spec"]["containers"].insert(0, {"name": "proxy", "image": "none", "command": ["sleep", "infinity"]})
        self.add_job("proxied", template=pod, trainerContainer="trainer")
        self.job_until("proxied", lambda status: status["phase"] == "Succeeded")
        self.wait_until_empty("sidecars")

    def test_suspending_saves_and_deleting_leaves_nothing(self):
        self.add_pool("pausing")
        self.add_job("paused", gpu={"chips": 2})
        step = self.training("paused")["progress"]["step"]
        self.patch("tj", "paused", suspend=True)
        self.job_until("paused", lambda status: status["phase"] == "Suspended")
        self.assertGreaterEqual(int(self.checkpoint("paused").read_text()), step)
        self.wait_until_empty("pausing")

        self.patch("tj", "paused", suspend=False)
        self.running("paused", attempt=2)
        self.sandbox.kubectl("delete", "tj", "paused")
        wait_for(
            "its objects to go",
            lambda: not self.sandbox.items("pods,jobs,services", "--selector=trimtab.dev/job=paused"),
        )
        self.wait_until_empty("pausing")
        self.assertNotIn('training_job="paused"', self.sandbox.fetch("operator", "/metrics"))


if __name__ == "__main__":
    unittest.main()
