"""Jobs in Kueue's queues. TRIMTAB_KUEUE names a real Kueue program to run them against; see bench/kueue.py."""

import json
import unittest
from contextlib import ExitStack

import kueue
from harness import SandboxTest, condition
from local_cluster import CommandError, wait_for

POOL = "cloud.google.com/gke-nodepool"


class KueueTest(SandboxTest):
    @classmethod
    def setUpClass(cls):
        """Kueue comes after the operator has started."""
        super().setUpClass()
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        kueue.install(cls.sandbox, stack)
        cls.sandbox.kubectl(
            "apply", "--filename=-", stdin=json.dumps(kueue.resource("WorkloadPriorityClass", "high", value=100))
        )
        probe = cls("setUp")
        probe.group = "probe"
        probe.add_job("probe", labels={"kueue.x-k8s.io/queue-name": "absent"})
        probe.explained("probe", "Admitted", "QueueUnusable")
        probe.doCleanups()

    def add_queue(self, quotas, labels=None, namespace="default", flavor=None, **options):
        """By default each flavor is the pool of its name."""
        for name in quotas:
            self.apply(
                kueue.resource(
                    "ResourceFlavor",
                    name,
                    spec={"nodeLabels": (labels or {}).get(name, {POOL: name}), **(flavor or {})},
                )
            )
        cluster_queue, local = kueue.queue(self.group, quotas, **options)
        self.apply(cluster_queue)
        self.apply(local, f"--namespace={namespace}")
        self.addCleanup(self.sandbox.kubectl, "delete", "localqueue", local["metadata"]["name"], "-n", namespace)
        wait_for(
            "the queue",
            lambda: kueue.holds(self.sandbox.api("GET", f"{kueue.API}/clusterqueues/{self.group}"), "Active"),
        )

    def submit(self, name, high=False, **spec):
        labels = {
            "kueue.x-k8s.io/queue-name": self.group,
            **({"kueue.x-k8s.io/priority-class": "high"} if high else {}),
        }
        self.add_job(name, labels=labels, retries=0, **spec)

    def workloads(self, job):
        return self.sandbox.api("GET", f"{kueue.API}/workloads?labelSelector=trimtab.dev/job={job}")["items"]

    def refused(self, job):
        self.job_until(job, lambda status: "insufficient" in condition(status, "Placed").get("message", ""))

    def test_quota_comes_before_nodes_and_goes_to_the_cheapest_flavor(self):
        self.add_pool("firm")
        self.add_pool("cheap", capacity="Spot")
        # A spot pod's own selector contradicts no label of the first flavor.
        labels = {
            "firm": {"cloud.google.com/gke-provisioning": "standard"},
            "cheap": {"cloud.google.com/gke-spot": "true"},
        }
        self.add_queue({"firm": 1, "cheap": 1}, labels)
        self.submit("one")
        self.running("one", pool="cheap")
        self.submit("two", rightsizing="Disabled")
        self.running("two", pool="firm")
        self.submit("three")
        self.refused("three")
        self.assertEqual((len(self.nodes("firm")), len(self.nodes("cheap"))), (1, 1))
        self.assertIn("waits for quota", self.sandbox.trimtab("explain", "three"))
        self.finish("two")
        self.running("three", attempt=1, pool="firm")
        wait_for("the finished job's quota", lambda: not self.workloads("two"))

        self.finish("one")
        moved = self.running("three", attempt=2, pool="cheap")
        self.assertEqual(moved["attempts"][0]["end"], "Moved")
        wait_for("one Workload", lambda: len(self.workloads("three")) == 1)

    def test_an_eviction_is_a_clean_stop_and_leaves_nothing_behind(self):
        self.add_pool("single", maxNodes=1)
        self.add_queue({"single": 1})
        self.submit("low")
        self.training("low")
        self.submit("urgent", high=True)
        self.running("urgent", attempt=1)
        self.refused("low")
        wait_for("the evicted Job to go", lambda: not self.sandbox.items("jobs", "--selector=trimtab.dev/job=low"))
        self.assertGreater(int(self.checkpoint("low").read_text()), 0)
        self.finish("urgent")
        status = self.running("low", attempt=2)
        self.assertEqual((status["attempts"][0]["end"], status["failures"], status["preemptions"]), ("Displaced", 0, 0))
        self.assertNotIn("avoid", status)

    def test_a_workload_that_is_deactivated_before_its_job_exists_frees_its_quota(self):
        self.add_pool("driverless", provisionTimeout="10m")
        self.pool_until("driverless", lambda status: status.get("zones"))
        self.sandbox.command("drivers", "driverless", "off")
        self.add_queue({"driverless": 1})
        self.submit("halted")
        (workload,) = wait_for(
            "quota", lambda: [each for each in self.workloads("halted") if kueue.holds(each, "Admitted")]
        )
        name = workload["metadata"]["name"]
        self.sandbox.kubectl("patch", "workload", name, "--type=merge", '--patch={"spec": {"active": false}}')
        self.explained("halted", "Placed", "WorkloadDeactivated")
        wait_for("the quota to be freed", lambda: "admission" not in self.workloads("halted")[0]["status"])
        self.sandbox.command("drivers", "driverless", "on")
        self.sandbox.kubectl("patch", "workload", name, "--type=merge", '--patch={"spec": {"active": true}}')
        self.running("halted", attempt=1)

    def test_a_job_that_kueue_resumes_while_no_operator_runs_leaves_no_pod_behind(self):
        self.add_pool("resumed")
        self.add_queue({"resumed": 1})
        self.submit("twice")
        self.training("twice")
        name = self.workloads("twice")[0]["metadata"]["name"]

        def pods():
            return self.sandbox.items("pods", f"--selector=job-name={first}")

        first = self.pods("twice")[0]["metadata"]["labels"]["job-name"]
        self.sandbox.command("stop", "operator")
        self.addCleanup(self.sandbox.command, "start", "operator")
        self.sandbox.kubectl("patch", "workload", name, "--type=merge", '--patch={"spec": {"active": false}}')
        wait_for("the eviction", lambda: "admission" not in self.workloads("twice")[0]["status"])
        self.sandbox.kubectl("patch", "workload", name, "--type=merge", '--patch={"spec": {"active": true}}')
        wait_for("a second pod", lambda: len(pods()) == 2)
        self.sandbox.command("start", "operator")
        self.running("twice", attempt=2)
        wait_for("the first attempt's pods to go", lambda: not pods())

    def test_a_default_queue_takes_a_job_with_no_label_but_no_placeholder(self):
        self.add_pool("scaled", scaling="Autoscaler")
        for namespace in ("default", "trimtab-system"):
            self.add_queue({"scaled": 1}, namespace=namespace, local="default")
        self.add_job("plain")
        self.assertEqual(self.running("plain", attempt=1)["attempts"][0]["workload"]["queue"], "default")

    def test_each_slice_has_a_workload(self):
        for name in ("left", "right"):
            self.add_pool(name, machineType="ct5lp-hightpu-4t", topology="2x4")
        self.add_queue(
            {"v5e": 16},
            {"v5e": {"cloud.google.com/gke-tpu-accelerator": "tpu-v5-lite-podslice"}},
            chips="google.com/tpu",
        )
        self.submit("slices", gpu=None, tpu={"chips": 16, "slices": 2})
        self.running("slices", attempt=1)
        self.assertEqual([kueue.holds(each, "Admitted") for each in self.workloads("slices")], [True, True])

    def test_a_topology_aware_flavor_leaves_the_nodes_to_kueue(self):
        self.apply(kueue.resource("Topology", "hosts", spec={"levels": [{"nodeLabel": "kubernetes.io/hostname"}]}))
        self.add_pool("racked", minNodes=3, maxNodes=3)
        self.pool_until("racked", lambda status: status["nodes"] == 3)
        self.add_queue({"racked": 2}, flavor={"topologyName": "hosts"})
        self.submit("aware", gpu={"chips": 2})
        attempt = self.running("aware", attempt=1)["attempts"][0]
        pods = [pod["spec"] for pod in self.pods("aware")]
        self.assertCountEqual(attempt["nodeNames"], [pod["nodeName"] for pod in pods])
        self.assertNotIn("affinity", pods[0])

    def test_pods_that_are_never_ready_are_evicted_and_count_as_a_setback(self):
        self.add_pool("unready", provisionTimeout="10m")
        self.add_queue({"unready": 1})
        waiter = {"name": "wait", "image": "none", "command": ["sleep", "600"]}
        self.submit("stuck", template={"spec": {"initContainers": [waiter], "containers": [{**waiter, "name": "t"}]}})
        status = self.job_until("stuck", lambda status: "endTime" in status.get("attempts", [{}])[0])
        self.assertIn("Kueue evicted it", status["attempts"][0]["message"])
        self.assertEqual((status["setbacks"]["fruitless"], status["failures"]), (1, 0))

    def test_doctor_names_a_flavor_and_a_pool_that_match_nothing(self):
        self.add_pool("matched")
        self.add_pool("unmatched", machineType="ct5p-hightpu-4t")
        self.add_queue({"matched": 1, "orphan": 1}, {"orphan": {"team": "vision"}})
        try:
            output = self.sandbox.trimtab("doctor")
        except CommandError as error:
            output = error.output
        self.assertIn("flavor matched has nvidia.com/gpu for matched", output)
        self.assertIn("no quota for cpu or memory on the nodes of matched", output)
        self.assertIn("no pool is known to have the nodeLabels of flavor orphan", output)
        self.assertRegex(output, "Pool unmatched: no flavor has quota")


if __name__ == "__main__":
    unittest.main()
