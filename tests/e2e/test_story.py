"""The demo's story, with each of its claims checked against the cluster."""

import io
import json
import re
import unittest
from contextlib import redirect_stdout
from xml.etree import ElementTree

from demo import JOB, SLICE, Story
from demo_picture import draw
from harness import SandboxTest, manifest
from local_cluster import PROGRAMS, ROOT, run, wait_for

from dashboards import annotations, panels, results, shown


class StoryTest(SandboxTest):
    def test_whole_loop(self):
        self.apply(manifest("TrainingBudget", "all", {"limitUSD": 1000}, namespace="trimtab-system"))
        narration = io.StringIO()
        try:
            with redirect_stdout(narration):
                ending = Story(self.sandbox).play()
        finally:
            print(narration.getvalue())
        status, attempts = ending.status, ending.status["attempts"]

        self.assertEqual(
            [
                (each["placement"]["pools"], each["placement"]["chips"], each["placement"]["nodes"], each["end"])
                for each in attempts
            ],
            [
                (["a100-spot"], 16, 4, "Moved"),
                (["a100-spot"], 8, 2, "Moved"),
                ([SLICE], 16, 4, "Preempted"),
                ([SLICE], 16, 4, "Finished"),
            ],
        )
        ledger = json.loads(run(PROGRAMS / "trimtab", "simulate", ROOT / "examples/scenarios/demo.yaml", "-o", "json"))
        self.assertEqual(
            [(each["pool"], each["chips"]) for each in ledger["jobs"][0]["attempts"]],
            [(each["placement"]["pools"][0], each["placement"]["chips"]) for each in attempts],
        )
        self.assertIn("ZONE_RESOURCE_POOL_EXHAUSTED", attempts[0]["reason"])
        self.assertIn("under-used (18% tensor activity)", attempts[1]["reason"])
        self.assertEqual((status["migrations"], status["preemptions"], status["failures"]), (2, 1, 0))
        for earlier, later in zip(attempts, attempts[1:], strict=False):
            self.assertLessEqual(earlier["endTime"][:19], later["startTime"][:19])

        # What the trainer's own settings imply, through both exporters and a real Prometheus.
        for measurement, compute in zip(status["measurements"], (0.18, 0.36, 0.28), strict=True):
            self.assertAlmostEqual(measurement["compute"], compute, delta=0.01)
            self.assertGreater(measurement["stepsPerSecond"], 0)

        self.assertGreaterEqual(ending.report["firstStep"], ending.step_at_preemption)
        self.assertEqual(ending.report["step"], 1000)
        self.assertEqual(ending.report["loss"], ending.undisturbed["loss"])
        self.assertLess(ending.report["loss"], 0.1)
        self.assertEqual(self.sandbox.items("nodes"), [])
        self.assertFalse(
            [pod for pod in self.pods(JOB) if "trimtab.dev/outcome" in pod["metadata"].get("finalizers", [])]
        )

        spent = status["cost"]["spentUSD"]
        self.assertAlmostEqual(sum(each["costUSD"] for each in attempts), spent, places=5)
        self.assertLess(spent + ending.idle_usd, status["cost"]["baselineUSD"] / 2)

        events = self.sandbox.events(JOB)
        self.assertLessEqual(
            {"Placed", "Profiled", "MovePlanned", "Migrating", "Preempted", "Succeeded"}, {e["reason"] for e in events}
        )
        for event in events:
            self.assertLess(len(event["message"]), 200, event["message"])
            self.assertNotIn(". ", event["message"])
            if event["type"] == "Normal":
                self.assertIn("$", event["message"])

        self.check_narration(narration.getvalue().splitlines(), events)
        self.check_picture(ending)

        header, row = (line.split() for line in self.sandbox.kubectl("get", "tj").splitlines())
        self.assertEqual(
            header, ["NAME", "PHASE", "ACCELERATOR", "CHIPS", "CAPACITY", "PROGRESS", "SPEND", "AGE", "CLUSTER"]
        )
        self.assertEqual(row[:7], [JOB, "Succeeded", "tpu-v5-lite-podslice", "16", "Spot", "100%", f"${spent:.3f}"])
        self.assertEqual(row[-1], "local")

        for query, expected in {
            "trimtab_job_spend_usd_total": spent,
            "trimtab_job_migrations_total": 2,
            "trimtab_job_preemptions_total": 1,
            "max_over_time(trimtab_job_compute_utilization_ratio[1h])": 0.36,
            "max_over_time(trimtab_job_memory_utilization_ratio[1h])": 0.3,
            "sum(trimtab_pool_nodes)": 0,
            "trimtab_leader": 1,
            'trimtab_errors_total{source="prometheus"}': 0,
        }.items():
            wait_for(
                query, lambda q=query, e=expected: [round(v, 4) for v in self.sandbox.query(q)] == [round(e, 4)], 30
            )
        self.assertEqual(self.sandbox.query('trimtab_api_requests_total{code="403"}'), [])
        self.check_dashboards(spent)
        self.check_books(status)

    def check_narration(self, lines, events):
        self.assertLessEqual(len(lines), 50)
        for line in lines:
            self.assertLessEqual(len(line), 120, line)
        told = [found.groups() for line in lines if (found := re.fullmatch(r" *\d+s  (\w+) +(.*)", line))]
        decisions = [each for each in events if each["reason"] not in ("MovePlanned", "SplitOverPods", "Started")]
        self.assertCountEqual([reason for reason, _ in told], [each["reason"] for each in decisions])
        for reason, text in told:
            said = (
                text.removesuffix("...").replace("A100", "nvidia-tesla-a100").replace("TPU v5e", "tpu-v5-lite-podslice")
            )
            self.assertTrue(any(e["reason"] == reason and e["message"].startswith(said) for e in decisions), text)

    def check_picture(self, ending):
        words = " ".join(ElementTree.fromstring(draw(ending.status, ending.idle_usd)).itertext())
        cost = ending.status["cost"]
        for expected in (
            "simulated",
            f"${cost['baselineUSD']:.2f}",
            f"${cost['spentUSD'] + ending.idle_usd:.2f}",
            *(f"${each['costUSD']:.3f}" for each in ending.status["attempts"]),
        ):
            self.assertIn(expected, words)

    def check_dashboards(self, spent):
        def costs():
            return json.loads(self.sandbox.trimtab("costs", "--since=2d", "--by=use", "-o", "json"))

        def stored():
            return json.loads(self.sandbox.get("configmap", "ledger", "-n", "trimtab-system")["data"]["ledger.json"])

        prices = {
            each["metadata"]["name"]: each["status"]["nodeHourlyUSD"] for each in self.sandbox.items("acceleratorpools")
        }
        billed = json.loads(self.sandbox.command("bill"))
        bill = sum(prices[name] * pool["nodeSeconds"] / 3600 for name, pool in billed.items())
        # The ledger is written a second or so after each change, and its totals grow until it has no VM left.
        wait_for("the ledger's last entry", lambda: not any(pool["vms"] for pool in stored()["pools"].values()), 30)
        ledger = costs()
        wait_for("the panel", lambda: abs(shown(self.sandbox, "fleet: Spend")[0][1] - ledger["totalUSD"]) < 5e-5, 30)
        self.assertAlmostEqual(next(row["costUSD"] for row in ledger["rows"] if row["group"]["use"] == "job"), spent, 4)
        self.assertAlmostEqual(shown(self.sandbox, "fleet: Saved")[0][1], ledger["savingsUSD"], 4)
        self.assertAlmostEqual(
            self.sandbox.get("tb", "all", "-n", "trimtab-system")["status"]["spentUSD"], spent, delta=0.006
        )
        self.assertAlmostEqual(ledger["totalUSD"] / bill, 1, delta=0.02)
        for since in ("20m", "30d"):
            report = json.loads(self.sandbox.trimtab("report", f"--since={since}", "-o", "json"))
            self.assertAlmostEqual(report["costUSD"] / ledger["totalUSD"], 1, delta=0.02, msg=report)
            self.assertEqual([(each["kind"], each["name"]) for each in report["workloads"]], [("TrainingJob", JOB)])
        for annotation in annotations("job") + annotations("fleet"):
            self.assertTrue(results(self.sandbox, annotation, JOB), annotation["name"])
        uses = {labels["use"]: usd for labels, usd in shown(self.sandbox, "fleet: Spend by use")}
        self.assertAlmostEqual(sum(uses.values()), ledger["totalUSD"], places=3)
        self.assertEqual(
            {use for use, usd in uses.items() if usd > 0}, {"useful", "startup", "lost", "overlap", "idle"}
        )
        for title, panel in panels():
            self.assertTrue(panel["description"] and panel["fieldConfig"]["defaults"]["unit"], title)
            for target in panel["targets"]:
                self.assertTrue(results(self.sandbox, target, JOB), title)

    def check_books(self, status):
        def counters():
            lines = self.sandbox.fetch("operator", "/metrics").splitlines()
            return sorted(line for line in lines if "_usd_total{" in line)

        run(
            PROGRAMS.parent / "tools/bin/promtool", "check", "metrics", stdin=self.sandbox.fetch("operator", "/metrics")
        )
        before = counters()
        self.sandbox.command("stop", "operator")
        self.sandbox.command("start", "operator")
        wait_for("the same counters from the next leader", lambda: counters() == before)

        log = (self.sandbox.folder / "logs" / "operator.log").read_text().splitlines()
        receipts = [json.loads(line.split(" attempt ")[1]) for line in log if " attempt {" in line]
        self.assertEqual([each["end"] for each in receipts], [each["end"] for each in status["attempts"]])
        self.assertAlmostEqual(sum(each["costUSD"] for each in receipts), status["cost"]["spentUSD"], places=4)


if __name__ == "__main__":
    unittest.main()
