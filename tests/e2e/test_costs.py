"""Budgets, the ledger and trimtab costs, across the API server and a change of leader."""

import json
import time
import unittest

from harness import SandboxTest, condition, manifest
from local_cluster import PROGRAMS, ROOT, CommandError, run, wait_for

from dashboards import shown

# A second costs a dollar.
DEAR = {"nodeHourlyUSD": 3600}


class CostsTest(SandboxTest):
    def costs(self, *flags):
        return json.loads(self.sandbox.trimtab("costs", "--since=2d", "-o", "json", *flags))

    def cost_of(self, key, value):
        return sum(row["costUSD"] for row in self.costs(f"--by={key}")["rows"] if row["group"][key] == value)

    def add_budget(self, name, namespace="default", **spec):
        self.apply(manifest("TrainingBudget", name, spec, namespace=namespace))
        self.addCleanup(self.sandbox.kubectl, "delete", "tb", name, "-n", namespace, "--ignore-not-found")

    def test_a_budget_outlives_its_job_and_the_report_agrees_with_the_ledger_once_the_node_has_gone(self):
        self.add_pool("spot", capacity="Spot", **DEAR)
        self.add_pool("other-price", nodeHourlyUSD=9999, paused=True)
        self.add_budget("vision", jobSelector={"matchLabels": {"team": "vision"}}, limitUSD=100, period="Total")
        self.add_job("first", labels={"team": "vision"})
        self.assertIn("default/vision", self.explained("first", "Placed", "BudgetReached"))
        spent = self.sandbox.get("tj", "first")["status"]["cost"]["spentUSD"]
        self.assertTrue(50 < spent <= 100, spent)
        self.assertGreater(int(self.checkpoint("first").read_text()), 0)
        self.sandbox.kubectl("delete", "tj", "first")
        self.wait_until_empty("spot")
        wait_for("the ledger", lambda: abs(self.cost_of("team", "vision") - spent) < 1e-3)
        bill = json.loads(self.sandbox.command("bill"))["spot"]["usd"]
        wait_for("the pool's bill", lambda: abs(self.cost_of("pool", "spot") / bill - 1) < 0.02)
        wait_for("the dashboard", lambda: abs(shown(self.sandbox, "fleet: Spend", team="vision")[0][1] - spent) < 1.5)
        wait_for(
            "Prometheus to scrape the last entry",
            lambda: abs(sum(self.sandbox.query("trimtab_ledger_spend_usd")) - self.costs()["totalUSD"]) < 1e-3,
        )

        report = json.loads(self.sandbox.trimtab("report", "--since=30d", "--by=team,teem", "-o", "json"))
        self.assertEqual(sum(note.startswith("--by") for note in report["notes"]), 1, report["notes"])
        (workload,) = (each for each in report["workloads"] if each["name"] == "first")
        self.assertEqual((workload["capacity"], workload["priceAssumed"]), ("Spot", False))
        by_team = {each["group"]: each["costUSD"] for each in report["totals"]["team"]}
        self.assertAlmostEqual(by_team["vision"] / spent, 1, delta=0.05)
        self.assertAlmostEqual(report["costUSD"] / self.costs()["totalUSD"], 1, delta=0.02)

        self.sandbox.command("stop", "operator")
        self.sandbox.command("start", "operator")
        self.add_job("second", labels={"team": "vision"})
        self.explained("second", "Placed", "BudgetReached")
        self.assertEqual(condition(self.sandbox.get("tb", "vision")["status"], "Reached")["reason"], "LimitReached")
        self.patch("tb", "vision", limitUSD=100000)
        self.running("second")
        self.add_budget("stop", "trimtab-system", limitUSD=0)
        self.assertIn("limitUSD 0", self.explained("second", "Placed", "BudgetReached"))

    def test_a_ledger_that_cannot_be_written_holds_up_no_job(self):
        policy = {
            "matchConstraints": {
                "resourceRules": [
                    {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["configmaps"]}
                ]
            },
            "validations": [{"expression": "request.name != 'ledger'"}],
        }
        for kind, spec in (
            ("Policy", policy),
            ("PolicyBinding", {"policyName": "frozen", "validationActions": ["Deny"]}),
        ):
            resource = manifest(f"ValidatingAdmission{kind}", "frozen", spec)
            self.apply({**resource, "apiVersion": "admissionregistration.k8s.io/v1"})
        self.add_pool("frozen", **DEAR)
        self.add_job("unhindered", labels={"team": "speech"})
        wait_for("the failures", lambda: any(self.sandbox.query("trimtab_ledger_write_failures > 0")))
        self.running("unhindered")
        spent = self.finish("unhindered")["cost"]["spentUSD"]
        self.assertLess(self.cost_of("team", "speech"), spent)
        self.sandbox.kubectl("delete", "validatingadmissionpolicybinding", "frozen")
        wait_for("the ledger", lambda: abs(self.cost_of("team", "speech") - spent) < 1e-3)

    def test_a_series_that_is_never_marked_as_ended_counts_only_while_its_pod_has_the_chip(self):
        """Backfilled series have no staleness markers, as in Managed Prometheus."""
        start = (int(time.time()) - 3 * 86400) // 3600 * 3600
        lines = [
            f'{series},namespace="old",pod="{pod}-{chip}"}} 90 {start + second}'
            for chip, series in (
                ("gpu", 'DCGM_FI_DEV_GPU_UTIL{UUID="a",modelName="NVIDIA L4"'),
                ("tpu", 'tensorcore_utilization{accelerator_id="7-0",make="cloud-tpu",model="tpu-v6e-slice"'),
            )
            for pod, first, end in (("early", 0, 600), ("late", 600, 3600))
            for second in range(first, end, 30)
        ]
        text = self.sandbox.folder / "history.txt"
        text.write_text("\n".join([*lines, "# EOF\n"]))
        self.sandbox.command("stop", "prometheus")
        promtool = PROGRAMS.parent / "tools/bin/promtool"
        run(promtool, "tsdb", "create-blocks-from", "openmetrics", text, self.sandbox.folder / "prometheus/data")
        self.sandbox.command("start", "prometheus")
        report = json.loads(self.sandbox.trimtab("report", "--since=30d", "--until=1d", "-o", "json"))
        minutes = {each["name"]: each["chipHours"] * 60 for each in report["workloads"]}
        for chip in ("gpu", "tpu"):
            self.assertAlmostEqual(minutes[f"early-{chip}"], 10, delta=0.1)
            self.assertAlmostEqual(minutes[f"late-{chip}"], 50, delta=2.1)

    def test_a_total_counts_from_zero_though_its_first_scrape_comes_late(self):
        self.sandbox.command("stop", "prometheus")
        self.add_pool("late", **DEAR)
        self.add_job("unscraped", labels={"team": "late"})
        self.running("unscraped")
        spent = self.finish("unscraped")["cost"]["spentUSD"]
        wait_for("the ledger", lambda: abs(self.cost_of("team", "late") - spent) < 1e-3)
        self.sandbox.command("start", "prometheus")
        wait_for("a scrape", lambda: self.sandbox.query('trimtab_ledger_spend_usd{team="late"}'))
        self.assertAlmostEqual(shown(self.sandbox, "fleet: Spend", team="late")[0][1], spent, delta=1e-3)

    def test_bad_budgets_are_refused_by_name_and_a_researcher_may_edit_only_their_own(self):
        for spec, field in (
            ({"limitUSD": 1, "period": "Year"}, "spec.period"),
            ({"limitUSD": -1}, "spec.limitUSD"),
            ({}, "give limitUSD"),
            ({"limitUSD": 1, "jobSelector": {"matchLabels": {"a b": "c"}}}, "spec.jobSelector.matchLabels"),
            ({"limitUSD": 1, "jobSelector": {"matchLabels": {"a": "b c"}}}, "spec.jobSelector.matchLabels"),
            (
                {"limitUSD": 1, "namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}},
                "give values",
            ),
        ):
            with self.assertRaisesRegex(CommandError, field):
                self.apply(manifest("TrainingBudget", "bad", spec))
        for example in ("teams", "sweep"):
            self.sandbox.kubectl("apply", "--dry-run=server", "--filename", ROOT / f"examples/budgets/{example}.yaml")
        self.sandbox.kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user=researcher")

        def may(*what):
            try:
                return self.sandbox.kubectl("auth", "can-i", "update", "trainingbudgets", "--as=researcher", *what)
            except CommandError:
                return None

        wait_for("the role", may)
        self.assertIsNone(may("-n", "trimtab-system"))
        self.assertIsNone(may("--subresource=status"))


if __name__ == "__main__":
    unittest.main()
