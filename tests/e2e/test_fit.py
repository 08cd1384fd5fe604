"""What a template, its volumes and its namespace allow, and jobs that span slices."""

import json
import unittest

from harness import SandboxTest, condition, template
from local_cluster import wait_for

RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "runAsNonRoot": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def trainer(pod_spec=None, command=("sleep", "infinity"), **container):
    pod = template(*command, **(pod_spec or {}))
    pod["spec"]["containers"][0].update(container)
    return pod


def mounting(volume):
    return trainer({"volumes": [{"name": "data", **volume}]}, volumeMounts=[{"name": "data", "mountPath": "/data"}])


class FitTest(SandboxTest):
    def create(self, kind, name, spec, namespace="default"):
        self.apply({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec})

    def test_requests_and_selectors_rule_out_pools_before_a_node_is_bought(self):
        self.add_pool("lean", capacity="Spot")
        self.add_pool("roomy", machineType="g2-standard-16")
        self.add_job("hungry", template=trainer(resources={"requests": {"cpu": 10}}))
        self.add_job(
            "picky", template=trainer({"nodeSelector": {"node.kubernetes.io/instance-type": "g2-standard-16"}})
        )
        self.add_job("greedy", template=trainer(resources={"limits": {"memory": "1Ti"}}))

        self.running("hungry", pool="roomy")
        self.running("picky", pool="roomy")
        self.assertIn("a g2-standard-16 has 16 CPUs and 64 GiB", self.explained("greedy", "Admitted", "NothingFits"))
        self.assertEqual(self.sandbox.events("lean"), [])

    def test_what_admission_adds_counts_too(self):
        self.sandbox.kubectl("create", "namespace", "defaulted")
        self.create(
            "LimitRange", "floor", {"limits": [{"type": "Container", "defaultRequest": {"cpu": "9"}}]}, "defaulted"
        )
        self.add_pool("narrow", capacity="Spot")
        self.add_pool("wide", machineType="g2-standard-16")
        self.add_job("padded", "defaulted", template=trainer())

        self.assertEqual(self.running("padded", pool="wide", namespace="defaulted")["injected"]["cpus"], 9)
        self.assertEqual(self.sandbox.events("narrow"), [])

    def test_jobs_share_a_node_only_if_its_cpus_allow(self):
        self.add_pool("double", machineType="g2-standard-24")
        nodes = set()
        for name in ("left", "right"):
            self.add_job(name, template=trainer(resources={"requests": {"cpu": "14"}}))
            nodes.update(self.running(name, attempt=1)["attempts"][0]["nodeNames"])
        self.assertEqual(len(nodes), 2)

    def test_volumes_are_checked_and_a_checkpoint_must_outlive_its_pod(self):
        self.add_pool("mounted")
        self.add_job("fleeting", template=mounting({"emptyDir": {}}), checkpoint={"path": "/data/run"})
        self.assertIn("emptyDir", self.explained("fleeting", "Admitted", "NothingFits"))

        on_disk = {
            "template": mounting({"persistentVolumeClaim": {"claimName": "disk"}}),
            "checkpoint": {"path": "/data/run"},
        }
        self.add_job("pair", gpu={"chips": 2}, **on_disk)
        self.assertIn("disk does not exist", self.explained("pair", "Admitted", "NothingFits"))
        self.create(
            "PersistentVolumeClaim",
            "disk",
            {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
        )
        self.job_until("pair", lambda status: "mounts on only one" in condition(status, "Admitted")["message"])
        self.assertEqual(self.sandbox.events("mounted"), [])

        self.add_job("single", **on_disk)
        self.running("single")
        self.assertIn("job pair has the same", self.explained("single", "CheckpointShared", "SamePath"))
        self.assertIn("job single has the same", self.explained("pair", "CheckpointShared", "SamePath"))
        self.sandbox.kubectl("delete", "tj", "pair")
        self.job_until("single", lambda status: not condition(status, "CheckpointShared"))

    def add_quota(self, namespace, **spec):
        self.sandbox.kubectl("create", "namespace", namespace)
        self.create("ResourceQuota", "share", spec, namespace)
        wait_for("the quota", lambda: self.sandbox.get("quota", "share", "-n", namespace)["status"].get("used"))

    def test_gangs_take_turns_under_a_quota_and_can_still_move(self):
        self.add_quota("rationed", hard={"requests.nvidia.com/gpu": "3"})
        self.add_pool("rations")
        self.add_job("early", "rationed", gpu={"chips": 2})
        self.add_job("patient", "rationed", gpu={"chips": 2})
        self.running("early", namespace="rationed")
        self.job_until(
            "patient", lambda status: "ResourceQuota share has 1 left" in status["display"]["message"], "rationed"
        )
        self.assertEqual(len(self.nodes("rations")), 2)

        self.add_pool("bargain", capacity="Spot")
        self.running("early", attempt=2, pool="bargain", namespace="rationed")
        self.finish("early", "rationed")
        self.running("patient", namespace="rationed")
        self.finish("patient", "rationed")

    def test_a_gang_that_is_refused_part_way_lets_go_and_says_why(self):
        # Trimtab cannot tell beforehand whether a scope covers its pods.
        self.add_quota("scoped", hard={"pods": "3"}, scopes=["NotTerminating"])
        self.add_pool("scopes", scaling="Fixed", maxNodes=4)
        self.add_job("whole", "scoped", gpu={"chips": 2})
        self.running("whole", namespace="scoped")
        self.add_job("halved", "scoped", gpu={"chips": 2})

        self.assertIn("exceeded quota: share", self.explained("halved", "Admitted", "PodRefused", "scoped"))
        wait_for(
            "its pod to go", lambda: not self.sandbox.items("pods", "-n", "scoped", "-l", "trimtab.dev/job=halved")
        )
        self.finish("whole", "scoped")
        self.running("halved", namespace="scoped")
        self.assertEqual(self.finish("halved", "scoped")["failures"], 0)

    def test_a_job_and_its_placeholders_pass_restricted_pod_security(self):
        self.sandbox.kubectl("create", "namespace", "locked")
        self.sandbox.kubectl(
            "label", "namespace", "locked", "trimtab-system", "pod-security.kubernetes.io/enforce=restricted"
        )
        self.add_pool("guarded", scaling="Autoscaler")
        self.add_job(
            "proper", "locked", template=trainer(command=["true"], securityContext=RESTRICTED), gpu={"chips": 2}
        )
        self.job_until("proper", lambda status: status["phase"] == "Succeeded", "locked")

    def test_a_multislice_job_ranks_its_hosts_and_restarts_whole(self):
        shape = {"machineType": "ct5lp-hightpu-4t", "topology": "2x4", "capacity": "Spot", "idleTimeout": "1h"}
        names = ("TRIMTAB_NODE_RANK", "TPU_WORKER_ID", "MEGASCALE_SLICE_ID", "MEGASCALE_NUM_SLICES")
        script = f"""
import json, os, socket, time
for host in os.environ["TPU_WORKER_HOSTNAMES"].split(",") + [os.environ["MEGASCALE_COORDINATOR_ADDRESS"]]:
    while True:
        try: socket.getaddrinfo(host, 0); break
        except OSError: time.sleep(0.1)
print(json.dumps([int(os.environ[name]) for name in {names}]), flush=True)
time.sleep(3600)
"""
        self.add_pool("east", **shape)
        self.add_job("spread", template=template("python3", "-c", script), gpu=None, tpu={"chips": 16, "slices": 2})
        self.assertIn("each slice needs a pool", self.explained("spread", "Admitted", "NothingFits"))
        self.add_pool("west", **shape)
        attempt = self.running("spread")["attempts"][0]

        def told():
            lines = self.sandbox.kubectl("logs", "--selector=trimtab.dev/job=spread").splitlines()
            return len(lines) == 4 and sorted(map(json.loads, lines))

        self.assertEqual((attempt["placement"]["pools"], attempt["placement"]["nodes"]), (["east", "west"], 4))
        self.assertEqual(wait_for("every host", told), [[0, 0, 0, 2], [1, 1, 0, 2], [2, 0, 1, 2], [3, 1, 1, 2]])
        self.sandbox.command("preempt", attempt["nodeNames"][-1])
        status = self.running("spread", attempt=2)
        self.assertEqual((status["preemptions"], status["failures"]), (1, 0))


if __name__ == "__main__":
    unittest.main()
