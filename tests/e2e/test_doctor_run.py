"""doctor --run, in a namespace that enforces the restricted Pod Security standard."""

import json
import os
import signal
import subprocess
import unittest
from contextlib import contextmanager

from harness import SandboxTest
from local_cluster import PROGRAMS, wait_for

STEPS = {"scale-up", "metrics", "stop", "resume", "scale-down"}


def having(verdict, report):
    return {each["id"] for each in report["steps"] + report["assumptions"] if each["verdict"] == verdict}


class DoctorRunTest(SandboxTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.sandbox.kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")

    @contextmanager
    def doctor(self, pool, *flags, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE):
        kubeconfig = f"--kubeconfig={self.sandbox.folder / 'kubeconfig'}"
        command = [PROGRAMS / "trimtab", "doctor", kubeconfig, f"--run={pool}", *flags]
        with subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, text=True) as running:
            try:
                yield running
            finally:
                running.terminate()

    def output(self, running, code):
        output, said = running.communicate()
        self.assertEqual(running.returncode, code, f"{said}\n{output}")
        return output, said

    def report(self, running, code):
        return json.loads(self.output(running, code)[0])

    def tearDown(self):
        self.assertEqual(self.sandbox.items("tj"), [])

    def test_each_kind_of_pool_passes(self):
        self.add_pool("resized", machineType="a2-highgpu-4g", capacity="Spot", idleTimeout="5s")
        self.add_pool("slice", machineType="ct5lp-hightpu-4t", topology="2x4", scaling="Autoscaler")
        self.add_pool("cpus", machineType="n2-standard-8", scaling="Autoscaler")
        flags = ("--yes", "--timeout=3m", "-o", "json")
        with self.doctor("resized", *flags) as a, self.doctor("slice", *flags) as b, self.doctor("cpus", *flags) as c:
            for running, held in (
                (a, {"roles", "metadata-token", "group-resize"}),
                (b, {"event-source", "tpu-variables", "tpu-labels"}),
                (c, {"event-source"}),
            ):
                report = self.report(running, 0)
                self.assertEqual(having("held", report), STEPS | held | {"node-name"})
                self.assertEqual((report["left"], self.nodes(report["pool"])), ([], []))

    def test_a_broken_assumption_is_named(self):
        self.add_pool("tokenless")
        self.addCleanup(self.sandbox.upgrade)
        self.sandbox.upgrade(f"google.endpoints.metadata={self.sandbox.url('prometheus')}")
        self.pool_until("tokenless", lambda status: "Workload Identity" in str(status["conditions"]))
        with self.doctor("tokenless", "--yes", "-o", "json") as running:
            report = self.report(running, 1)
        self.assertEqual((having("broken", report), having("held", report)), ({"scale-up", "metadata-token"}, set()))

    def test_a_signal_deletes_the_job_and_says_what_is_left(self):
        self.add_pool("slow", idleTimeout="1h")
        self.sandbox.command("drivers", "slow", "off")
        for number in (signal.SIGINT, signal.SIGTERM):
            with self.doctor("slow", "--yes") as running:
                wait_for("the job and its node", lambda: self.sandbox.items("tj") and self.nodes("slow"))
                running.send_signal(number)
                output, _ = self.output(running, 128 + number)
            self.assertRegex(output, "The job was deleted.*\n(The pool still has 1 node|A node .* may still arrive)")
            self.assertNotRegex(output, "(?m)^(held|broken)")

    def test_nothing_is_created_without_consent(self):
        self.add_pool("asked")
        for pool, words in (("asked", r"(?s)budget stops it at \$.*give --yes"), ("a/b?", "no AcceleratorPool")):
            with self.doctor(pool) as running:
                self.assertRegex(self.output(running, 1)[1], words)

        keyboard, terminal = os.openpty()
        for end in (keyboard, terminal):
            self.addCleanup(os.close, end)
        for answer, code, created in ((b"\n", 1, False), (b"y\n", 2, True)):
            os.write(keyboard, answer)
            with self.doctor("asked", "--timeout=1s", stdin=terminal, stderr=terminal) as running:
                self.assertEqual("The job was deleted" in self.output(running, code)[0], created)


if __name__ == "__main__":
    unittest.main()
