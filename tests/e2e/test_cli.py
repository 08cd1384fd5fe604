"""convert, explain, wait and doctor, against a cluster."""

import json
import re
import subprocess
import unittest
from urllib.request import urlopen

from harness import SandboxTest, template
from local_cluster import PROGRAMS, ROOT, CommandError, wait_for


class CommandTest(SandboxTest):
    def failure_of(self, *arguments):
        with self.assertRaises(CommandError) as caught:
            self.sandbox.trimtab(*arguments)
        return caught.exception

    def test_a_converted_job_runs_whether_from_a_file_or_from_the_cluster(self):
        source = ROOT / "examples" / "convert" / "job.yaml"
        live = self.sandbox.kubectl("create", "--filename", source, "--dry-run=server", "--output=yaml")
        self.sandbox.kubectl("apply", "--filename=-", "--dry-run=server", stdin=self.sandbox.trimtab("convert", source))
        self.sandbox.kubectl("apply", "--filename=-", stdin=self.sandbox.trimtab("convert", "-", stdin=live))
        status = json.loads(self.sandbox.trimtab("wait", "tj/legacy", "--timeout=2m", "-o", "json"))
        self.assertEqual([status["placement"][key] for key in ("accelerator", "chips")], ["nvidia-l4", 2])

    def test_wait_tells_failure_deletion_and_timeout_apart(self):
        self.add_pool("waited")
        self.add_job(
            "doomed", template=template("sh", "-c", "echo bad batch; exit 3"), retries=0, ttlSecondsAfterFinished=0
        )
        failure = self.failure_of("wait", "doomed")
        self.assertEqual(failure.code, 1)
        self.assertIn("bad batch", str(failure))

        self.add_job("endless")
        self.assertEqual(self.failure_of("wait", "endless", "--timeout=1s").code, 2)
        command = [PROGRAMS / "trimtab", "wait", "endless", f"--kubeconfig={self.sandbox.folder / 'kubeconfig'}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as waiting:
            waiting.stderr.readline()
            self.sandbox.kubectl("delete", "tj", "endless")
            self.assertIn("was deleted", waiting.stderr.read())
        self.assertEqual(waiting.returncode, 1)
        self.assertIn("kubectl get tj -A", str(self.failure_of("wait", "endless", "-n", "elsewhere")))

    def test_explain_gives_the_wait_the_choice_the_alternatives_and_the_receipt(self):
        self.add_pool("only", paused=True)
        self.add_job("curious", rightsizing="Recommend")
        self.explained("curious", "Placed", "WaitingForCapacity")
        self.assertRegex(
            self.sandbox.trimtab("explain", "curious"),
            r"^default/curious is Pending\. Reason: only: the pool is paused\n",
        )

        self.patch("acceleratorpool", "only", paused=False)
        self.explained("curious", "Profiled", "Measured")
        self.add_pool("other", machineType="a2-highgpu-1g")
        wait_for("the new pool", lambda: "in other" in self.sandbox.trimtab("explain", "curious"))
        text = self.sandbox.trimtab("explain", "curious")
        for line in (
            r"^default/curious is Running on 1 × nvidia-l4 in only",
            r"\n1 × nvidia-l4 in only .*Measured +current",
            r"\n1 × nvidia-tesla-a100 in other .*Estimated",
            r"the job has no spec.tpu",
            r"\n1 .*in only.*\$",
        ):
            self.assertRegex(text, line)
        self.assertEqual(json.loads(self.sandbox.trimtab("explain", "curious", "-o", "json"))["waitsFor"], "")

    def test_doctor_passes_a_sound_cluster_and_gives_a_cure_for_each_fault(self):
        def failures(*flags):
            try:
                output = self.sandbox.trimtab("doctor", "-o", "json", *flags)
            except CommandError as error:
                output = error.output
            checks = [each for each in json.loads(output)["checks"] if each["verdict"] == "fail"]
            self.assertTrue(all(each["cure"] for each in checks))
            return {each["subject"] for each in checks}

        self.add_pool("sound", minNodes=1)
        self.pool_until("sound", lambda status: status["nodes"] == 1)
        wait_for("a clean bill", lambda: not failures())
        self.assertIn("ok    GPU metrics: from the DCGM exporter", self.sandbox.trimtab("doctor"))
        self.assertIn("GPU metrics", failures("--prometheus-cluster=another"))

        self.addCleanup(self.sandbox.upgrade)
        self.sandbox.upgrade("mode=Observe")
        self.assertIn("Observe mode", failures())
        scrape = f"{self.sandbox.url('operator')}/metrics"
        wait_for(
            "the gauge", lambda: re.search(rb'unmanaged_objects{kind="AcceleratorPool"} [1-9]', urlopen(scrape).read())
        )
        self.sandbox.upgrade()
        self.addCleanup(self.sandbox.kubectl, "delete", "acceleratorpool", "unpriced")
        self.add_pool("unpriced", region="nowhere")
        self.sandbox.kubectl("delete", "clusterrolebinding", "trimtab-jobs")
        for breaks, mends in ((("outage", "on"), ("outage", "off")), (("stop", "prometheus"), ("start", "prometheus"))):
            self.sandbox.command(*breaks)
            self.addCleanup(self.sandbox.command, *mends)
        wait_for(
            "the faults", lambda: failures() >= {"RBAC", "Price of unpriced", "Cloud access to sound", "Prometheus"}
        )
        self.sandbox.command("stop", "operator")
        self.assertIn("Operator", failures())


if __name__ == "__main__":
    unittest.main()
