"""The operator as a process: its rights, its neighbours' outages, its death and its successor."""

import json
import os
import signal
import subprocess
import unittest
import urllib.error

from api_proxy import operator_command
from harness import SandboxTest, condition
from local_cluster import CommandError, wait_for


class OperatorTest(SandboxTest):
    def setUp(self):
        super().setUp()
        for component in ("prometheus", "operator"):
            self.sandbox.command("start", component)

    def test_it_runs_as_the_charts_service_account_and_no_more(self):
        def as_operator(*arguments):
            return self.sandbox.kubectl(f"--kubeconfig={self.sandbox.folder / 'operator.kubeconfig'}", *arguments)

        self.assertIn("system:serviceaccount:trimtab-system:trimtab-operator", as_operator("auth", "whoami"))
        self.assertIn("deployed", self.sandbox.kubectl("get", "secrets", "-n", "trimtab-system", "--show-labels"))
        for forbidden in (
            ("get", "secrets"),
            ("delete", "nodes"),
            ("update", "trainingjobs"),
            ("patch", "trainingjobs"),
        ):
            self.assertRaises(CommandError, as_operator, "auth", "can-i", *forbidden)

    def test_a_running_job_is_left_alone_while_prometheus_or_gke_is_down(self):
        self.add_pool("dear")
        self.add_job("calm")
        self.explained("calm", "Rightsized", "Staying")

        # Each cheaper pool would be moved to at once, if all were well.
        self.sandbox.command("stop", "prometheus")
        self.assertIn("cannot query Prometheus", self.explained("calm", "Profiled", "MetricsUnavailable"))
        self.add_pool("cheap", capacity="Spot", scaling="Fixed")
        self.pool_until("cheap", lambda status: status["nodes"] == 1)
        self.assert_stays_put("calm")

        self.sandbox.command("outage", "on")
        self.addCleanup(self.sandbox.command, "outage", "off")
        self.pool_until("dear", lambda status: condition(status, "Ready")["reason"] == "CloudUnreachable")
        self.sandbox.command("start", "prometheus")
        self.explained("calm", "Profiled", "Measured")
        self.assert_stays_put("calm")

        self.sandbox.command("outage", "off")
        self.running("calm", attempt=2, pool="cheap")

    def assert_stays_put(self, job):
        for _ in range(3):
            before = self.sandbox.get("tj", job)["status"]["cost"]["spentUSD"]
            status = self.job_until(job, lambda status, before=before: status["cost"]["spentUSD"] > before)
            self.assertEqual((status["phase"], len(status["attempts"]), status.get("target")), ("Running", 1, None))

    def test_a_job_that_ends_while_the_operator_is_dead_is_accounted_for(self):
        self.add_pool("orphanage")
        self.add_job("orphan")
        spent = self.training("orphan")["cost"]["spentUSD"]
        os.kill(int((self.sandbox.folder / "operator.pid").read_text()), signal.SIGKILL)
        self.checkpoint("orphan").with_suffix(".finish").touch()
        wait_for("the pod to end", lambda: self.pods("orphan")[0]["status"]["phase"] == "Succeeded")
        self.sandbox.command("start", "operator")
        status = self.job_until("orphan", lambda status: status["phase"] == "Succeeded")
        self.assertEqual(len(status["attempts"]), 1)
        self.assertGreaterEqual(status["cost"]["spentUSD"], spent)
        self.wait_until_empty("orphanage")

    def test_a_standby_takes_over_and_sigterm_ends_it_cleanly(self):
        def holder():
            return self.sandbox.get("lease", "trimtab-operator", "-n", "trimtab-system")["spec"].get("holderIdentity")

        self.add_pool("handed-over")
        first = wait_for("a leader", holder)
        standby, log = self.start_second_operator()
        wait_for("the standby to wait", lambda: "waiting for the lease" in log.read_text())
        self.assertEqual(holder(), first)

        self.sandbox.command("stop", "operator")
        self.add_job("inherited")
        self.running("inherited")
        self.assertNotIn(holder(), (first, None))
        standby.terminate()
        self.assertEqual(standby.wait(30), 0)
        self.assertIsNone(holder())
        lines = [json.loads(line) for line in log.read_text().splitlines()]
        self.assertEqual((lines[-1]["severity"], lines[-1]["message"]), ("info", "stopped"))

    def test_it_is_not_ready_and_then_gives_up_its_lead_without_the_api_server(self):
        def answer(path):
            try:
                return self.sandbox.fetch("operator", path)
            except urllib.error.HTTPError as error:
                return error.code

        log = self.sandbox.folder / "logs" / "operator.log"
        self.add_pool("witness")
        self.assertEqual((answer("/healthz"), answer("/readyz")), ("ok\n", "ok\n"))
        self.sandbox.command("stop", "apiserver")
        self.addCleanup(self.sandbox.command, "start", "apiserver")
        wait_for("unreadiness", lambda: answer("/readyz") == 503)
        wait_for("the operator to stand down", lambda: "lost the lease" in log.read_text())

    def start_second_operator(self):
        log = self.sandbox.folder / "logs" / "standby.log"
        with log.open("w") as output:
            process = subprocess.Popen(operator_command(self.sandbox, log_format="json"), stderr=output)
        self.addCleanup(process.kill)
        return process, log


if __name__ == "__main__":
    unittest.main()
