"""Getting nodes from a cloud that is short, slow, busy or spread over zones."""

import unittest

from harness import SandboxTest, condition
from local_cluster import wait_for

KINDS = ("Operator", "Autoscaler")
ZONES = ["us-central1-a", "us-central1-b"]
SLICE = {"machineType": "ct5lp-hightpu-4t", "topology": "2x4"}


class SupplyTest(SandboxTest):
    def for_each_kind(self, name, **spec):
        """A pool of each kind, for a job that has the pool's name."""
        for scaling in KINDS:
            self.group = f"{name}-{scaling.lower()}"
            self.add_pool(self.group, scaling=scaling, **spec)
            yield self.group

    def resizes(self, pool):
        log = (self.sandbox.folder / "logs" / "stand-ins.log").read_text().splitlines()
        return [line.split(": ")[-1] for line in log if f"node pool {pool} " in line]

    def switch(self, *order):
        self.sandbox.command(*order, "on")
        self.addCleanup(self.sandbox.command, *order, "off")

    def test_half_a_gang_is_released_and_the_next_try_is_elsewhere(self):
        pools = []
        for pool in self.for_each_kind("half", capacity="Spot"):
            self.add_pool(f"{pool}-steady")
            self.sandbox.command("stockout", pool, "on", "--after=2")
            self.add_job(pool, gpu={"chips": 4}, rightsizing="Disabled")
            pools.append(pool)
        for pool in pools:
            self.assertEqual(len(self.running(pool, pool=f"{pool}-steady")["attempts"]), 1)
            self.assertIn("BackingOff", [event["reason"] for event in self.sandbox.events(pool)])
            self.pool_until(pool, lambda status: status["idleUSD"] > 0 and status["nodes"] == 0)

    def test_a_gang_gathers_in_the_one_zone_that_has_stock(self):
        pools = []
        for pool in self.for_each_kind("zoned", zones=ZONES):
            self.sandbox.command("stockout", pool, "on", f"--zone={ZONES[0]}")
            self.add_job(pool, gpu={"chips": 3})
            pools.append(pool)
        for pool in pools:
            self.running(pool)
            zones = [node["metadata"]["labels"]["topology.kubernetes.io/zone"] for node in self.nodes(pool)]
            self.assertEqual(zones, [ZONES[1]] * 3)

    def test_a_quota_error_is_named(self):
        for pool in self.for_each_kind("quota"):
            self.switch("quota", pool)
            self.add_job(pool)
            self.assertIn("quota", self.pool_until(pool, lambda status: "backoff" in status)["backoff"]["message"])

    def test_nodes_that_are_ready_before_their_gpus_are_not_asked_for_again(self):
        for pool in self.for_each_kind("driverless"):
            self.sandbox.command("drivers", pool, "off")
            self.add_job(pool)
            since = self.pool_until(pool, lambda status: status["nodes"] == 1)["idleUSD"]
            four_seconds = 4 * 0.85 / 3600
            self.pool_until(pool, lambda status, since=since, more=four_seconds: status["idleUSD"] > since + more)
            self.sandbox.command("drivers", pool, "on")
            self.running(pool)
            self.assertEqual(self.resizes(pool), ["0 -> 1 nodes"])

    def test_our_own_timeout_ends_a_wait_of_which_the_autoscaler_says_nothing(self):
        self.add_pool("silent", scaling="Autoscaler", capacity="Spot", provisionTimeout="4s")
        self.add_pool("willing")
        self.sandbox.command("drivers", "silent", "off")
        self.add_job("impatient", rightsizing="Disabled")
        self.assertIn("within provisionTimeout", self.running("impatient", pool="willing")["attempts"][0]["reason"])

    def test_a_slice_comes_whole_outlasts_a_slow_start_and_goes_whole(self):
        pools = []
        for pool in self.for_each_kind("slice", **SLICE):
            slow = {"initContainers": [{"name": "pull", "image": "none", "command": ["sleep", "6"]}]}
            self.add_job(
                pool, gpu=None, tpu={"chips": 8}, overrides=[{"accelerators": ["tpu"], "template": {"spec": slow}}]
            )
            pools.append(pool)
        for pool in pools:
            self.running(pool, attempt=1)
            self.finish(pool)
            self.wait_until_empty(pool)
        self.assertEqual([self.resizes(pool) for pool in pools], [["0 -> 2 nodes", "2 -> 0 nodes"], ["0 -> 2 nodes"]])

    def test_a_resize_waits_out_an_upgrade_and_outlives_a_restart_and_its_failure_is_read(self):
        def asked():
            return sum(event["reason"] == "AddingNodes" for event in self.sandbox.events("sluggish"))

        self.add_pool("sluggish", **SLICE)
        for order in (("upgrade",), ("slow",), ("quota", "sluggish")):
            self.switch(*order)
        self.add_job("patient", gpu=None, tpu={"chips": 8})
        wait_for("a second try", lambda: asked() > 1)
        self.assertNotIn("backoff", self.sandbox.get("acceleratorpool", "sluggish")["status"])
        self.sandbox.command("upgrade", "off")
        operations = "/v1/projects/sandbox/locations/us-central1/operations"
        wait_for("the operation", lambda: '"PENDING"' in self.google("GET", operations)[1])

        self.sandbox.command("stop", "operator")
        self.sandbox.command("start", "operator")
        self.sandbox.command("slow", "off")
        self.assertIn("quota", self.pool_until("sluggish", lambda status: "backoff" in status)["backoff"]["message"])
        self.assertEqual(self.resizes("sluggish")[:1], ["0 -> 2 nodes"])
        self.sandbox.command("quota", "sluggish", "off")
        self.running("patient")

    def test_a_fallback_keeps_to_the_hourly_cap_and_never_takes_a_pool_with_no_price(self):
        for pool in self.for_each_kind("capped", capacity="Spot"):
            self.add_pool(f"{pool}-dear", nodeHourlyUSD=9)
            self.add_pool(f"{pool}-free", region="nowhere")
            self.switch("stockout", pool)
            self.add_job(pool, goal={"maxHourlyUSD": 2})
            message = self.explained(pool, "Placed", "WaitingForCapacity")
            self.assertIn("maxHourlyUSD", message)
            self.assertEqual(
                condition(self.sandbox.get("acceleratorpool", f"{pool}-free")["status"], "Ready")["reason"], "NoPrice"
            )
            self.assertEqual(self.resizes(f"{pool}-dear") + self.resizes(f"{pool}-free"), [])


if __name__ == "__main__":
    unittest.main()
