"""One operator and two real control planes. The JAX example crosses between them in test_frameworks.py."""

import base64
import json
import subprocess
import unittest
from contextlib import ExitStack

import kueue
from api_proxy import operator_command
from harness import TRAINER, SandboxTest, condition, in_bucket, template
from local_cluster import CHART, ROOT, CommandError, wait_for

OWN = "--namespace=trimtab-system"


class ClustersTest(SandboxTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.member = cls.join("west")

    def checkpoint(self, job):
        return self.sandbox.folder / "buckets" / "runs" / job

    def roam(self, name, pod=None, **spec):
        usual = {
            "clusters": ["*"],
            "template": in_bucket(template("python3", "-c", TRAINER, **(pod or {}))),
            "checkpoint": {"path": f"/bucket/{name}", "saveTime": "5s", "sizeGiB": 0.1},
        }
        self.add_job(name, **(usual | spec))

    def cut(self):
        self.member.command("cut", "on")
        self.addCleanup(self.member.command, "cut", "off")

    def left_of(self, job):
        kinds = ("pods", "jobs", "services")
        return [each for kind in kinds for each in self.member.items(kind, "-A", f"--selector=trimtab.dev/job={job}")]

    def member_nodes(self, pool):
        return self.member.items("nodes", f"--selector=cloud.google.com/gke-nodepool={pool}")

    def doctor(self):
        try:
            output = self.sandbox.trimtab("doctor", "-o", "json")
        except CommandError as failed:
            output = failed.output
        return next(each for each in json.loads(output)["checks"] if each["subject"] == "Cluster west")

    def test_a_job_moves_to_cheaper_capacity_and_is_seen_from_home(self):
        self.add_pool("dear", nodeHourlyUSD=400)
        self.roam("mover", gpu={"chips": 2})
        self.training("mover")
        self.add_pool("cheap", nodeHourlyUSD=100, cluster="west", scaling="Autoscaler")
        first, second = self.training("mover", attempt=2, pool="cheap")["attempts"]
        self.assertEqual(first["end"], "Moved")
        self.assertGreaterEqual(second["firstStep"], first["endStep"])
        self.explained("mover", "Profiled", "Measured")
        self.wait_until_empty("dear")
        self.assertEqual((len(self.member_nodes("cheap")), self.nodes("cheap")), (2, []))

        self.assertRegex(self.sandbox.kubectl("get", "tj", "mover"), r"CLUSTER\n.* west\n")
        self.assertIn("in cheap of cluster west", self.sandbox.trimtab("explain", "mover"))
        wait_for(
            "the log's copy",
            lambda: (
                "resumed from"
                in self.sandbox.kubectl(
                    "get", "configmaps", "-l", "trimtab.dev/job=mover,trimtab.dev/attempt=2", "-o", "json"
                )
            ),
        )
        self.assertRegex(self.sandbox.trimtab("logs", "mover"), r"^resumed from [1-9]")
        self.assertEqual(self.doctor()["verdict"], "ok")
        wait_for("the series", lambda: self.sandbox.query('trimtab_job_info{training_job="mover",cluster_name="west"}'))

        def costs():
            rows = json.loads(self.sandbox.trimtab("costs", "--by=cluster,pool,use", "-o", "json"))["rows"]
            return {tuple(row["group"][key] for key in ("cluster", "pool", "use")) for row in rows}

        wait_for(
            "the ledger",
            lambda: {("local", "dear", "job"), ("west", "cheap", "job"), ("west", "cheap", "idle")} <= costs(),
        )
        self.finish("mover")
        self.assertIn("resumed from", self.sandbox.trimtab("logs", "mover", "-f"))
        wait_for("the member to empty", lambda: not self.member_nodes("cheap"))
        self.assertTrue(self.left_of("mover"))
        self.sandbox.kubectl("delete", "tj", "mover")
        wait_for("the clean-up", lambda: not self.left_of("mover"))

    def test_an_outage_blocks_its_own_jobs_until_the_cloud_or_the_owner_speaks(self):
        for pool in ("vanishing", "lasting"):
            self.add_pool(pool, cluster="west", nodeHourlyUSD=1)
        self.add_pool("refuge", nodeHourlyUSD=9)
        self.roam("vanished", pools=["vanishing", "refuge"])
        self.roam("vouched", pools=["lasting", "refuge"])
        self.roam("deleted", pools=["lasting", "refuge"])
        for name in ("vanished", "vouched", "deleted"):
            self.assertEqual(self.training(name)["placement"]["cluster"], "west")
        (doomed,) = self.member_nodes("vanishing")

        self.cut()
        self.sandbox.kubectl("delete", "tj", "deleted", "--wait=false")
        self.roam("newcomer", clusters=["local"])
        self.running("newcomer")
        message = self.explained("vouched", "Blocked", "ClusterUnreachable")
        self.explained("deleted", "Blocked", "ClusterUnreachable")
        self.pool_until("lasting", lambda status: condition(status, "Ready")["reason"] == "ClusterUnreachable")
        self.assertEqual(self.doctor()["verdict"], "fail")
        wait_for("the alert's series", lambda: self.sandbox.query("trimtab_member_up") == [0])

        zone = "/compute/v1/projects/sandbox/zones/us-central1-a"
        pool = json.loads(
            self.google(
                "GET",
                "/v1/projects/sandbox/locations/us-central1/clusters/sandbox/nodePools/vanishing",
                sandbox=self.member,
            )[1]
        )
        group = pool["instanceGroupUrls"][0].rsplit("/", 1)[1]
        instances = {"instances": [f"zones/us-central1-a/instances/{doomed['metadata']['name']}"]}
        self.assertEqual(
            self.google("POST", f"{zone}/instanceGroupManagers/{group}/deleteInstances", instances, self.member)[0], 200
        )
        self.assertIn("the VMs are gone", self.running("vanished", pool="refuge")["attempts"][0]["message"])

        self.assertEqual(len(self.sandbox.get("tj", "vouched")["status"]["attempts"]), 1)
        self.member.kubectl("delete", "jobs", "--selector=trimtab.dev/job=vouched")
        wait_for("its pod to end", lambda: self.left_of("vouched")[0]["status"]["phase"] != "Running")
        self.sandbox.kubectl(*message.split("run: kubectl ")[1].split())
        self.running("vouched", pool="refuge")

        self.assertTrue(self.left_of("deleted"))
        self.member.command("cut", "off")
        self.sandbox.kubectl("wait", "--for=delete", "tj/deleted", "--timeout=2m")
        wait_for("the clean-up", lambda: not self.left_of("deleted"))

    def test_bad_access_is_a_condition_that_names_the_cluster_and_the_cure(self):
        def ready(reason):
            status = self.pool_until("guarded", lambda status: condition(status, "Ready")["reason"] == reason)
            return condition(status, "Ready")["message"]

        self.add_pool("guarded", cluster="west")
        self.sandbox.kubectl("create", "serviceaccount", "trainer")
        self.roam("guarded", pod={"serviceAccountName": "trainer"})
        self.assertRegex(self.explained("guarded", "Admitted", "PodRefused"), "in cluster west, .*serviceaccount")
        self.assertEqual(self.member_nodes("guarded"), [])
        self.member.kubectl("create", "serviceaccount", "trainer")
        self.running("guarded")

        restore = ("upgrade", "trimtab", CHART, "--reuse-values")
        self.member.kubectl("delete", "clusterrolebinding", "trimtab-jobs")
        self.assertRegex(ready("ClusterForbidden"), "^cluster west .*create jobs.*mode=Member")
        self.member.helm(*restore)
        ready("Ready")

        token = self.member.folder / "pki" / "operator.token"
        good = token.read_text()
        token.write_text("expired")
        self.assertRegex(ready("ClusterUnauthorized"), "^cluster west .*renew")
        self.explained("guarded", "Blocked", "ClusterUnauthorized")
        token.write_text(good)
        ready("Ready")

        claim = ("patch", "configmap", "trimtab-home", OWN, "--patch", '{"data": {"homeUID": "another"}}')
        self.member.kubectl(*claim)
        self.assertIn("is already the member west of another operator", ready("ClusterInUse"))
        self.member.kubectl("delete", "configmap", "trimtab-home", OWN)
        ready("Ready")

        # An operator that has stopped renewing its lease may still have trainers there.
        lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "trimtab-operator"}}
        self.member.kubectl("create", OWN, "--filename=-", stdin=json.dumps(lease))
        self.member.kubectl(*ready("ClusterInUse").split("run there: kubectl ")[1].split())
        ready("Ready")
        self.assertEqual(len(self.finish("guarded")["attempts"]), 1)

    def test_a_removed_member_ends_nothing_and_a_drain_leaves_nothing(self):
        self.add_pool("parting", cluster="west")
        self.roam("parting", gpu={"chips": 2})
        self.training("parting")
        self.addCleanup(self.sandbox.upgrade)
        self.sandbox.upgrade("members=null")
        self.assertIn("cluster west is not one of", self.explained("parting", "Blocked", "UnknownCluster"))
        self.assertEqual(self.doctor()["verdict"], "fail")

        self.sandbox.upgrade("drain=true")
        self.sandbox.kubectl("wait", "acceleratorpools", "--all", "--for=condition=Drained", "--timeout=2m")
        job = self.sandbox.get("tj", "parting")
        self.assertEqual(
            ([each["end"] for each in job["status"]["attempts"]], job["metadata"].get("finalizers")),
            (["Suspended"], None),
        )
        wait_for("the ended pods to go", lambda: not self.left_of("parting"))
        self.assertEqual(self.member_nodes("parting"), [])

    def test_an_operator_does_nothing_in_a_cluster_that_is_anothers_member(self):
        self.sandbox.kubectl("create", "configmap", "trimtab-home", OWN)
        self.sandbox.command("stop", "operator")
        self.addCleanup(self.sandbox.command, "start", "operator")
        with subprocess.Popen(operator_command(self.sandbox), stderr=subprocess.PIPE, text=True) as operator:
            try:
                line = next(each for each in operator.stderr if "is a member of another" in each or "leading" in each)
                self.sandbox.kubectl("delete", "configmap", "trimtab-home", OWN)
                self.assertIn("kubectl delete configmap -n trimtab-system trimtab-home", line)
                self.assertTrue(any("leading" in each for each in operator.stderr))
            finally:
                operator.terminate()

    def test_googles_token_and_a_label_in_a_shared_prometheus_do_too(self):
        # The API server here takes no token of Google's, so one that it does take is put where Google's would be.
        pki = self.member.folder / "pki"
        authority = base64.b64encode((pki / "ca.crt").read_bytes()).decode()
        member = {"name": "west", "server": self.member.url("link"), "certificateAuthority": authority}
        command = operator_command(
            self.sandbox,
            member=json.dumps(member | {"prometheus": {"cluster": "member"}}),
            google_token_file=pki / "operator.token",
            prometheus_url=self.member.url("prometheus"),
            gke_cluster=None,
            workload_identity=None,
        )
        self.sandbox.command("stop", "operator")
        self.addCleanup(self.sandbox.command, "start", "operator")
        operator = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        self.addCleanup(operator.wait)
        self.addCleanup(operator.terminate)
        self.add_pool("shared", cluster="west", scaling="Autoscaler")
        self.roam("shared")
        self.training("shared")
        self.explained("shared", "Profiled", "Measured")
        self.finish("shared")

    def test_the_example_leaves_home_and_can_be_called_back(self):
        files = [f"--filename={ROOT / 'examples/clusters' / each}" for each in ("pools.yaml", "job.yaml")]
        self.sandbox.kubectl("apply", files[0])
        self.addCleanup(self.sandbox.kubectl, "delete", *files)
        self.pool_until("west-l4-spot", lambda status: condition(status, "Ready").get("status") == "True")
        self.sandbox.kubectl("apply", files[1])
        self.running("roamer", pool="west-l4-spot")
        wait_for(
            "its log",
            lambda: "step 1" in self.sandbox.kubectl("get", "configmaps", "-l", "trimtab.dev/job=roamer", "-o", "json"),
        )
        self.patch("tj", "roamer", clusters=["local"])
        self.assertEqual(self.running("roamer", attempt=2)["placement"]["cluster"], "local")
        values = self.sandbox.helm("template", "trimtab", CHART, f"--values={ROOT / 'examples/clusters/values.yaml'}")
        self.assertEqual(values.count("--member="), 2)

    def test_discovery_and_kueue_work_in_a_member(self):
        stack = ExitStack()
        self.addCleanup(stack.close)
        kueue.install(self.member, stack)
        stack.callback(self.member.kubectl, "delete", "mutatingwebhookconfiguration", "kueue")
        flavor = kueue.resource(
            "ResourceFlavor", "found", spec={"nodeLabels": {"cloud.google.com/gke-nodepool": "found"}}
        )
        self.member.kubectl(
            "apply", "--filename=-", stdin="\n".join(map(json.dumps, [flavor, *kueue.queue("one", {"found": 1})]))
        )
        pools = self.member.folder / "found.json"
        pools.write_text(
            json.dumps({"metadata": {"name": "found"}, "spec": {"machineType": "g2-standard-8", "idleTimeout": "1s"}})
        )
        self.member.command("node-pools", pools)
        self.addCleanup(self.sandbox.upgrade)
        self.sandbox.upgrade("discovery.nodePools={found}")
        self.sandbox.kubectl("wait", "--for=create", "acceleratorpool/west-found", "--timeout=2m")

        for name in ("first", "second"):
            self.roam(name, labels={"kueue.x-k8s.io/queue-name": "one"}, poolSelector=None, pools=["west-found"])
            if name == "first":
                self.running(name)
        self.explained("second", "Placed", "WaitingForQuota")
        self.sandbox.kubectl("delete", "tj", "first")
        self.running("second")
        self.finish("second")
        wait_for("the quota", lambda: not self.member.api("GET", f"{kueue.API}/workloads")["items"])


if __name__ == "__main__":
    unittest.main()
