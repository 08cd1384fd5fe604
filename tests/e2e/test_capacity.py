"""Flex-start, ComputeClasses, Karpenter and Autopilot, under the published CRDs if they are at hand."""

import json
import unittest

from harness import PUBLISHED, SandboxTest, condition, manifest, template
from local_cluster import CommandError, wait_for

H100 = {"machineType": "a3-highgpu-8g", "scaling": "Autoscaler"}
FLEX = {**H100, "capacity": "FlexStart"}
ZONES = ["us-central1-a", "us-central1-b"]


class CapacityTest(SandboxTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        for name in ("autoscaling.x-k8s.io_provisioningrequests.yaml", "cloud.google.com_computeclasses.yaml"):
            if (PUBLISHED / name).exists():
                cls.sandbox.kubectl("apply", "--server-side", "--force-conflicts", "--filename", PUBLISHED / name)

    def add_class(self, name, *rules):
        spec = {"priorities": rules, "nodePoolAutoCreation": {"enabled": True}}
        self.apply(
            {"apiVersion": "cloud.google.com/v1", "kind": "ComputeClass", "metadata": {"name": name}, "spec": spec}
        )

    def ready(self, pool, reason):
        status = self.pool_until(pool, lambda status: condition(status, "Ready").get("reason") == reason)
        return condition(status, "Ready")["message"]

    def requests(self, job):
        return self.sandbox.items("provisioningrequests,podtemplates", f"--selector=trimtab.dev/job={job}")

    def log(self, name):
        return (self.sandbox.folder / "logs" / f"{name}.log").read_text()


class StandardTest(CapacityTest):
    def test_a_job_moves_to_queued_flex_start_and_survives_the_run_limit(self):
        self.add_pool("h100", **H100)
        self.add_pool("h100-queued", **FLEX, queuedProvisioning=True, maxRunDuration="110s")
        self.sandbox.command("stockout", "h100-queued", "on")
        self.add_job("long", gpu={"chips": 16}, retries=0)
        self.training("long", pool="h100")
        request = wait_for("the request", lambda: [each for each in self.requests("long") if "status" in each])[0]
        self.assertEqual(request["spec"]["podSets"][0]["count"], 2)
        self.assertIn("In Google's queue", self.sandbox.trimtab("explain", "long"))

        self.sandbox.command("stockout", "h100-queued", "off")
        self.training("long", attempt=2, pool="h100-queued")
        pod = next(each for each in self.pods("long") if each["metadata"]["labels"]["trimtab.dev/attempt"] == "2")
        consumed = pod["metadata"]["annotations"]["autoscaling.x-k8s.io/consume-provisioning-request"]
        self.assertEqual(consumed, request["metadata"]["name"])
        self.assertEqual(
            pod["spec"]["nodeSelector"]["autoscaling.gke.io/provisioning-request"],
            request["status"]["provisioningClassDetails"]["ResizeRequestName"],
        )

        self.job_until("long", lambda status: len(status["attempts"]) > 2 and "trainingTime" in status["attempts"][-1])
        attempts = self.finish("long")["attempts"]
        self.assertEqual([each["end"] for each in attempts[:2]], ["Moved", "Moved"])
        self.assertIn("the end of its run", attempts[1]["message"])
        self.assertGreaterEqual(attempts[2]["endStep"], attempts[1]["endStep"])
        for pool in ("h100", "h100-queued"):
            self.wait_until_empty(pool)
        wait_for("the requests to go", lambda: not self.requests("long"))

    def test_a_request_is_cancelled_with_its_job_or_its_pool_and_a_quota_is_named(self):
        self.add_pool("scarce", **FLEX, queuedProvisioning=True)
        self.sandbox.command("stockout", "scarce", "on")
        for job in ("deleted", "orphaned"):
            self.add_job(job, gpu={"chips": 8})
            wait_for("the request", lambda job=job: len(self.requests(job)) == 2)
        self.sandbox.kubectl("delete", "tj", "deleted")
        wait_for("the request to go", lambda: not self.requests("deleted"))
        self.sandbox.command("quota", "scarce", "on")
        self.assertIn("raise the project's quota", self.ready("scarce", "BackingOff"))
        self.sandbox.command("quota", "scarce", "off")
        wait_for("a new request", lambda: len(self.requests("orphaned")) == 2)
        self.sandbox.kubectl("delete", "acceleratorpool", "scarce")
        wait_for("the request to go", lambda: not self.requests("orphaned"))

    def test_discovery_prices_flex_start_and_a_job_with_no_checkpoint_waits_for_it(self):
        pool = manifest("AcceleratorPool", "found-flex", {**FLEX, "zones": ZONES, "maxNodesPerZone": 1})
        path = self.sandbox.folder / "found.json"
        path.write_text(json.dumps(pool))
        self.sandbox.command("node-pools", path)
        self.sandbox.command("stockout", "found-flex", "on")
        self.add_class("found-class", {"machineType": "a2-highgpu-1g", "spot": True})
        self.sandbox.upgrade("discovery.nodePools={found-*}", "discovery.computeClasses={found-*}")
        self.addCleanup(self.sandbox.upgrade)
        for found in ("found-flex", "found-class"):
            self.sandbox.kubectl("wait", "--for=create", f"acceleratorpool/{found}", "--timeout=120s")
        self.assertAlmostEqual(self.pool_until("found-flex", bool)["nodeHourlyUSD"], 38.32, places=2)
        self.assertAlmostEqual(self.pool_until("found-class", bool)["nodeHourlyUSD"], 1.93, places=2)

        self.patch("acceleratorpool", "found-flex", provisionTimeout="2s")
        jobs = ("brief-a", "brief-b")
        for job in jobs:
            brief = {"checkpoint": None, "work": {"expectedRuntime": "1m"}, "template": template("sleep", "600")}
            self.add_job(job, gpu={"chips": 8}, poolSelector=None, pools=["found-flex"], **brief)
            self.assertIn("Google's queue", self.explained(job, "Placed", "WaitingForCapacity"))
        self.sandbox.command("stockout", "found-flex", "off")
        for job in jobs:
            self.running(job, attempt=1)
        zones = [node["metadata"]["labels"]["topology.kubernetes.io/zone"] for node in self.nodes("found-flex")]
        self.assertCountEqual(zones, ZONES)
        self.assertNotIn("BackingOff", [event["reason"] for event in self.sandbox.events("found-flex")])

    def test_a_slice_that_google_queues_is_waited_for(self):
        self.add_pool(
            "queued-slice", machineType="ct5lp-hightpu-4t", topology="2x4", scaling="Autoscaler", provisionTimeout="6s"
        )
        self.sandbox.command("stockout", "queued-slice", "on")
        self.add_job("patient", gpu=None, tpu={"chips": 8})
        self.pool_until("queued-slice", lambda status: condition(status, "RequestOutstanding"))
        self.job_until("patient", lambda status: "capacityRequest" in status)
        self.sandbox.command("stockout", "queued-slice", "off")
        self.running("patient", attempt=1)

    def test_a_job_with_a_persistent_disk_keeps_off_a_machine_that_cannot_attach_it(self):
        self.add_pool("v6e", machineType="ct6e-standard-4t", nodeHourlyUSD=1)
        self.add_pool("v5e", machineType="ct5lp-hightpu-4t", nodeHourlyUSD=9)
        disks = {"provisioner": "pd.csi.storage.gke.io", "parameters": {"type": "pd-balanced"}}
        self.apply({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "disks"}, **disks})
        claim = {
            "storageClassName": "disks",
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
        }
        self.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "disk"}, "spec": claim})
        mounted = template("sleep", "600", volumes=[{"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}}])
        self.add_job("attached", gpu=None, tpu={"chips": 4}, template=mounted)
        self.running("attached", attempt=1, pool="v5e")

    def test_karpenter_brings_a_node_and_takes_it_back(self):
        karpenter = {"accelerator": "nvidia-l4", "chipsPerNode": 1, "machineType": "g6.xlarge", "nodeHourlyUSD": 0.8}
        self.add_pool("eks", scaling="Autoscaler", nodeSelector={"karpenter.sh/nodepool": "gpu"}, **karpenter)
        self.assertIn("NodePool gpu", self.ready("eks", "SourceNotFound"))
        self.apply({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "gpu"}, "spec": {}})
        self.add_job("on-eks")
        self.running("on-eks", attempt=1)
        self.finish("on-eks")
        self.pool_until("eks", lambda status: status["nodes"] == 0)
        self.assertEqual(self.log("stand-ins").count("node pool eks "), 1)

    def test_the_api_server_refuses_contradictory_pools(self):
        for spec, field in (
            ({"queuedProvisioning": True}, "spec.queuedProvisioning"),
            ({"capacity": "FlexStart", "scaling": "Operator"}, "spec.scaling"),
            ({"reservation": {"name": "r"}}, "spec.reservation"),
            ({"computeClass": "c", "nodeSelector": {"karpenter.sh/nodepool": "p"}}, "spec.computeClass"),
        ):
            with self.assertRaisesRegex(CommandError, field):
                self.apply(manifest("AcceleratorPool", "bad", {**H100, **spec}))


class AutopilotTest(CapacityTest):
    up_arguments = ("--autopilot",)

    def add_class_pool(self, name, *rules):
        self.add_class(name, *rules)
        self.apply(manifest("AcceleratorPool", name, {"computeClass": name}, labels={"test": self.group}))

    def test_a_gang_starts_moves_and_finishes_with_no_node_named_or_edited(self):
        self.add_class_pool("a100", {"machineType": "a2-highgpu-1g", "location": {"zones": ZONES}})
        self.add_job("gang", gpu={"chips": 2}, retries=0)
        self.training("gang", attempt=1, pool="a100")
        for pod in self.pods("gang"):
            self.assertEqual(pod["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"], "false")
        self.add_class_pool("a100-cheap", {"machineType": "a2-highgpu-1g", "spot": True})
        self.training("gang", attempt=2, pool="a100-cheap")
        self.assertEqual([each["end"] for each in self.finish("gang")["attempts"]], ["Moved", "Finished"])
        for pool in ("a100", "a100-cheap"):
            self.wait_until_empty(f"nap-{pool}")
            self.assertEqual(self.log("stand-ins").count(f"node pool nap-{pool} "), 2)
        self.assertEqual(self.sandbox.items("pods", "--namespace=trimtab-system"), [])
        self.assertNotIn("autogke-no-node-updates", self.log("operator"))

    def test_a_slice_and_a_cpu_job_run(self):
        self.add_class_pool("tpu", {"tpu": {"type": "tpu-v5-lite-podslice", "count": 4, "topology": "2x4"}})
        self.add_class_pool("cpus", {"machineType": "n2-standard-8"})
        self.add_job("on-tpus", gpu=None, tpu={"chips": 8})
        self.add_job("on-cpus", gpu=None, cpu={})
        for job in ("on-tpus", "on-cpus"):
            self.running(job, attempt=1)

    def test_a_node_pool_several_rules_and_a_missing_crd_are_conditions(self):
        self.add_pool("by-name", scaling="Autoscaler")
        self.assertRegex(self.ready("by-name", "PodRefused"), "set spec.computeClass.*autogke-node-affinity")
        self.add_class_pool("ladder", {"machineType": "g2-standard-8", "spot": True}, {"machineType": "g2-standard-8"})
        self.assertIn("2 rules", self.ready("ladder", "SourceUnusable"))
        self.sandbox.kubectl("delete", "crd", "provisioningrequests.autoscaling.x-k8s.io")
        self.add_pool("unqueued", **FLEX, queuedProvisioning=True)
        self.assertIn("ProvisioningRequests", self.ready("unqueued", "MissingCRD"))


if __name__ == "__main__":
    unittest.main()
