"""Budgets, deadlines, priorities and learning, where they depend on the real control plane."""

import os
import signal
import unittest
import xml.etree.ElementTree as ElementTree

from harness import SandboxTest, condition, template
from local_cluster import PROGRAMS, ROOT, run, wait_for


class GoalTest(SandboxTest):
    def test_a_budget_suspends_the_job_and_raising_it_resumes(self):
        self.add_pool("metered", nodeHourlyUSD=3600)
        self.add_job("thrifty", goal={"budgetUSD": 75})
        self.assertIn("raise it", self.explained("thrifty", "Placed", "BudgetReached"))
        status = self.sandbox.get("tj", "thrifty")["status"]
        self.assertEqual((status["phase"], status["attempts"][0]["end"]), ("Suspended", "Suspended"))
        self.assertLessEqual(status["cost"]["spentUSD"], 75)
        self.assertGreater(int(self.checkpoint("thrifty").read_text()), 0)
        self.patch("tj", "thrifty", goal={"budgetUSD": 10000})
        self.running("thrifty", attempt=2)

    def test_kubernetes_enforces_the_budget_while_the_operator_is_dead(self):
        def limit():
            return self.sandbox.items("jobs", "--selector=trimtab.dev/job=unwatched")[0]["spec"].get(
                "activeDeadlineSeconds"
            )

        self.add_pool("unmetered", nodeHourlyUSD=3600)
        self.add_job("unwatched", goal={"budgetUSD": 1000})
        self.running("unwatched")
        wait_for("a limit", lambda: limit() == 970)
        self.patch("tj", "unwatched", goal={"budgetUSD": 60})
        wait_for("a lower limit", lambda: limit() == 30)
        os.kill(int((self.sandbox.folder / "operator.pid").read_text()), signal.SIGKILL)
        self.addCleanup(self.sandbox.command, "start", "operator")
        wait_for("the trainer to save", self.checkpoint("unwatched").exists)

    def test_a_later_run_starts_from_what_a_deleted_one_measured(self):
        spec = {"model": {"name": "remembered", "parameters": "1B"}, "work": {"steps": 100_000, "tokensPerStep": 1000}}
        self.add_pool("school")
        self.add_job("teacher", goal={"deadline": "1h"}, **spec)
        self.explained("teacher", "Profiled", "Measured")
        self.assertIn("and the fastest placement", self.explained("teacher", "DeadlineAtRisk", "NothingFastEnough"))
        progress = self.sandbox.get("tj", "teacher")["status"]["progress"]
        self.assertAlmostEqual(progress["tokensPerSecond"], progress["stepsPerSecond"] * 1000)
        self.assertAlmostEqual(progress["mfu"], progress["tokensPerSecond"] * 6e9 / 121e12)
        wait_for(
            "the lessons", lambda: self.sandbox.items("configmaps", "-n", "trimtab-system", "-l", "trimtab.dev/lessons")
        )
        self.sandbox.kubectl("delete", "tj", "teacher")
        self.sandbox.command("stop", "operator")
        self.sandbox.command("start", "operator")

        self.sandbox.kubectl("create", "namespace", "elsewhere")
        for namespace, inherits in (("default", True), ("elsewhere", False)):
            self.add_job("pupil", namespace, suspend=True, **spec)
            status = self.job_until("pupil", lambda status: status["phase"] == "Suspended", namespace)
            self.assertEqual("measurements" in status, inherits)

    def test_out_of_memory_leads_to_a_chip_with_more(self):
        self.add_pool("small")
        self.add_pool("large", machineType="a2-ultragpu-1g", nodeHourlyUSD=50)
        script = '[ "$TRIMTAB_ATTEMPT" != 1 ] || { echo "torch.OutOfMemoryError: CUDA out of memory." >&2; exit 1; }'
        self.add_job("hungry", template=template("sh", "-c", script), retries=0)
        status = self.job_until("hungry", lambda status: status["phase"] in ("Succeeded", "Failed"))
        self.assertEqual(
            [(each["placement"]["pools"][0], each["end"]) for each in status["attempts"]],
            [("small", "OutOfMemory"), ("large", "Finished")],
        )

    def test_a_freed_node_goes_to_the_higher_priority(self):
        self.sandbox.kubectl("create", "priorityclass", "urgent", "--value=100")
        self.add_pool("single", scaling="Fixed", maxNodes=1)
        # Otherwise the urgent job would displace it, and never wait for the node.
        self.add_job("holder", rightsizing="Disabled")
        self.running("holder")
        for name, pod_spec in (("earlier", {}), ("urgent", {"priorityClassName": "urgent"})):
            self.add_job(name, template=template("sleep", "infinity", **pod_spec))
            self.explained(name, "Placed", "WaitingForCapacity")
        self.finish("holder")
        self.running("urgent")
        self.assertEqual(
            condition(self.sandbox.get("tj", "earlier")["status"], "Placed")["reason"], "WaitingForCapacity"
        )

    def test_every_example_scenario_finishes_and_can_be_drawn(self):
        picture = self.sandbox.folder / "timeline.svg"
        for scenario in (ROOT / "examples" / "scenarios").iterdir():
            self.assertRegex(
                run(PROGRAMS / "trimtab", "simulate", scenario, "--svg", picture), r"finished after(?!.*PAST)"
            )
            self.assertGreater(len(ElementTree.parse(picture).findall("{*}rect/{*}title")), 1)


if __name__ == "__main__":
    unittest.main()
