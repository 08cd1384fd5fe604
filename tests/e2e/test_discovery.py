"""Pools that are found, that overlap, and that are not on GKE at all."""

import json
import unittest

from harness import SandboxTest, condition, manifest
from local_cluster import ROOT, wait_for


class DiscoveryTest(SandboxTest):
    def create_node_pool(self, name, **spec):
        file = self.sandbox.folder / "node-pool.json"
        file.write_text(json.dumps(manifest("AcceleratorPool", name, {"machineType": "g2-standard-8", **spec})))
        self.sandbox.command("node-pools", file)

    def discover(self, pattern, *values):
        self.addCleanup(self.sandbox.upgrade)
        self.sandbox.upgrade(f"discovery.nodePools={{{pattern}}}", "tuning.cloud-interval=100ms", *values)

    def discovered(self, name):
        wait_for(name, lambda: self.sandbox.items("acceleratorpools", f"--field-selector=metadata.name={name}"))
        self.pool_until(name, lambda status: condition(status, "Ready")["status"] == "True")
        return self.sandbox.get("acceleratorpool", name)

    def test_empty_node_pools_are_found_through_the_api_and_an_edit_stands(self):
        self.create_node_pool("unlisted")
        self.create_node_pool(
            "api-l4",
            capacity="Spot",
            maxNodes=6,
            zones=["us-central1-a", "us-central1-b"],
            tolerations=[{"key": "team", "value": "a"}],
        )
        self.create_node_pool("api-tpu", machineType="ct6e-standard-4t", topology="4x4", scaling="Operator")
        self.discover("api-*")

        spec = self.discovered("api-l4")["spec"]
        self.assertEqual(
            [spec[key] for key in ("scaling", "capacity", "maxNodes", "region")],
            ["Autoscaler", "Spot", 6, "us-central1"],
        )
        self.assertEqual([self.discovered("api-tpu")["spec"][key] for key in ("scaling", "topology")], ["Fixed", "4x4"])
        self.patch("acceleratorpool", "api-l4", maxNodes=2)
        self.add_job("found", gpu={"chips": 2}, poolSelector={"matchLabels": {"trimtab.dev/discovered": "true"}})
        self.running("found", pool="api-l4")
        self.assertEqual(self.discovered("api-l4")["spec"]["maxNodes"], 2)
        self.assertNotIn("unlisted", self.sandbox.kubectl("get", "acceleratorpools"))

        token = (self.sandbox.folder / "pki" / "google.token").read_text().strip()
        self.assertNotIn(token, (self.sandbox.folder / "logs" / "operator.log").read_text())

    def test_capacity_advice_is_read_for_spot_gpus_only_when_asked_for(self):
        self.create_node_pool("advised-spot", capacity="Spot")
        self.create_node_pool("advised-steady")
        self.addCleanup(self.sandbox.kubectl, "delete", "acceleratorpools", "advised-spot", "advised-steady")
        self.discover("advised-*")
        self.assertNotIn("advice", self.discovered("advised-spot")["status"].get("history", {}))
        self.discover("advised-*", "google.capacityAdvice=true")
        status = self.pool_until("advised-spot", lambda status: "advice" in status.get("history", {}))
        self.assertEqual(status["history"]["advice"], {"obtainability": 0.7, "uptimeSeconds": 600})
        self.assertNotIn("advice", self.discovered("advised-steady")["status"].get("history", {}))

    def test_node_labels_alone_will_do_and_the_older_spot_label_gets_the_spot_price(self):
        selector = {"cloud.google.com/gke-preemptible": "true"}
        self.create_node_pool("labelled", capacity="Spot", scaling="Fixed", nodeSelector=selector)
        self.discover("labelled", "google.cluster=", "google.workloadIdentity=false")
        status = self.discovered("labelled")["status"]
        self.assertEqual((round(status["nodeHourlyUSD"], 2), status["priceDate"]), (0.48, "2026-07-30"))
        self.add_job("legacy", poolSelector={"matchLabels": {"trimtab.dev/discovered": "true"}}, capacity="SpotOnly")
        self.running("legacy")

    def test_of_two_overlapping_pools_both_are_flagged_and_the_newer_removes_nothing(self):
        self.add_pool("original", scaling="Fixed")
        self.pool_until("original", lambda status: status["nodes"] == 1)
        self.add_pool("second", nodeSelector={"cloud.google.com/gke-nodepool": "original"})
        for pool, other in (("original", "second"), ("second", "original")):
            self.assertIn(
                other,
                condition(self.pool_until(pool, lambda status: condition(status, "Overlapping")), "Overlapping")[
                    "message"
                ],
            )
        self.add_job("torn")
        self.training("torn", pool="original")
        self.sandbox.kubectl("delete", "acceleratorpool", "second")
        self.pool_until("original", lambda status: not condition(status, "Overlapping"))

    def test_eks_and_bare_metal_need_no_gke_label(self):
        self.sandbox.kubectl("apply", "--filename", ROOT / "examples" / "other-clouds")
        for pool, chip, chips in (("p5-spot", "nvidia-h100-80gb", 16), ("rack-7", "nvidia-a100-80gb", 8)):
            self.sandbox.kubectl("label", "acceleratorpool", pool, f"test={self.group}")
            self.add_job(pool, gpu={"chips": chips, "types": [chip]})
            for name in self.running(pool, pool=pool)["attempts"][-1]["nodeNames"]:
                node = self.sandbox.get("node", name)
                self.assertNotIn("google", json.dumps([node["metadata"]["labels"], node["spec"]["taints"]]))
            self.assertGreater(self.finish(pool)["cost"]["spentUSD"], 0)


if __name__ == "__main__":
    unittest.main()
