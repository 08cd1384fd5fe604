"""Emptying and removing nodes: races, consolidation and maintenance."""

import json
import random
import threading
import time
import unittest

from api_proxy import ProxiedOperator
from harness import SandboxTest
from local_cluster import wait_for


def cordoned_by(method, path, status, body):
    """The node that this call of the operator's has cordoned, if any."""
    folder, _, name = path.split("?")[0].rpartition("/")
    is_patch = (method, folder, status) == ("PATCH", "/api/v1/nodes", 200)
    return name if is_patch and json.loads(body).get("spec", {}).get("unschedulable") else None


class NodeTest(SandboxTest):
    def test_a_pod_that_is_bound_after_the_cordon_keeps_its_node_though_no_watch_shows_it(self):
        def bind(*write):
            if (node := cordoned_by(*write)) in names and not occupied:
                occupied.append(node)
                pod = {"nodeName": node, "containers": [{"name": "notebook", "image": "none"}]}
                self.sandbox.api("POST", "/api/v1/namespaces/late/pods", {"metadata": {"name": node}, "spec": pod})

        names, occupied = [], []
        self.sandbox.kubectl("create", "namespace", "late")
        ProxiedOperator(self, delays={"/api/v1/pods": 600}).after_write = bind
        self.add_pool("rechecked", minNodes=2, maxNodes=2)
        self.pool_until("rechecked", lambda status: status["nodes"] == 2)
        names += [node["metadata"]["name"] for node in self.nodes("rechecked")]
        self.patch("acceleratorpool", "rechecked", minNodes=0)
        log = self.sandbox.folder / "logs" / "operator.log"
        wait_for("the recheck", lambda: occupied and f"keeping {occupied[0]}, in use after all" in log.read_text())
        wait_for("the removal", lambda: [node["metadata"]["name"] for node in self.nodes("rechecked")] == occupied)
        self.sandbox.kubectl("delete", "pods", "--all", "-n", "late", "--wait=false")

    def test_in_200_races_no_node_is_deleted_under_a_pod(self):
        def race(node):
            pod = {
                "nodeSelector": {"kubernetes.io/hostname": node},
                "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
                "containers": [{"name": "notebook", "image": "none"}],
            }
            self.sandbox.api("POST", "/api/v1/namespaces/races/pods", {"metadata": {"name": node}, "spec": pod})

        def race_all(nodes):
            for node in nodes:
                race(node)
                time.sleep(draw.uniform(0, 0.02))

        def note_cordon(*write):
            if cordoned_by(*write) in late:
                cordoning.set()

        def settled():
            bound = {pod["spec"].get("nodeName") for pod in self.sandbox.items("pods", "-n", "races")} & set(names)
            nodes = {node["metadata"]["name"]: node["spec"].get("unschedulable") for node in self.nodes(pool)}
            self.assertLessEqual(bound, set(nodes))
            return nodes == dict.fromkeys(bound) and [bound]

        self.sandbox.kubectl("create", "namespace", "races")
        operator = ProxiedOperator(self, removals_per_minute=1000)
        draw, kept, late, cordoning = random.Random(1), 0, [], threading.Event()
        operator.after_write = note_cordon
        for wave in range(4):
            pool = f"raced-{wave}"
            self.add_pool(pool, minNodes=50, maxNodes=50)
            self.pool_until(pool, lambda status: status["nodes"] == 50)
            names = [node["metadata"]["name"] for node in self.nodes(pool)]
            draw.shuffle(names)
            first, early, late = names[:3], names[3:27], names[27:]
            cordoning.clear()
            race_all(first)
            self.sandbox.api("PATCH", f"/apis/trimtab.dev/v1alpha1/acceleratorpools/{pool}", {"spec": {"minNodes": 0}})
            race_all(early)
            # On a busy machine, every pod could be bound before the first cordon, and then nothing would have raced.
            self.assertTrue(cordoning.wait(120))
            race_all(late)
            (bound,) = wait_for("the removals", settled)
            kept += len(bound)
            log = (self.sandbox.folder / "logs" / "stand-ins.log").read_text()
            self.assertEqual([node for node in bound if f"deleting instance {node}" in log], [])
            self.sandbox.kubectl("delete", "pods", "--all", "-n", "races", "--wait=false")
        self.assertTrue(0 < kept < 200, kept)

    def test_two_half_empty_nodes_become_one(self):
        for scaling in ("Operator", "Autoscaler"):
            self.group = pool = f"sparse-{scaling.lower()}"
            self.add_pool(pool, machineType="g2-standard-24", scaling=scaling)
            for job in "abc":
                self.add_job(f"{pool}-{job}")
                self.running(f"{pool}-{job}")
            self.assertEqual(len(self.nodes(pool)), 2)
            self.finish(f"{pool}-b")
        for pool in ("sparse-operator", "sparse-autoscaler"):
            self.pool_until(pool, lambda status: (status["nodes"], status["busyChips"]) == (1, 2))
            statuses = [self.running(f"{pool}-{job}") for job in "ac"]
            self.assertEqual(sum(status["migrations"] for status in statuses), 1)

    def test_a_job_leaves_ahead_of_maintenance_and_saves_at_a_termination_taint(self):
        for scaling in ("Operator", "Autoscaler"):
            self.group = name = f"serviced-{scaling.lower()}"
            self.add_pool(name, scaling=scaling)
            self.add_job(name, retries=0)
            first = self.training(name)["attempts"][0]["nodeNames"][0]
            self.sandbox.kubectl(
                "label", "node", first, f"cloud.google.com/scheduled-maintenance-time={int(time.time()) + 1800}"
            )
            second = self.training(name, attempt=2)["attempts"][1]["nodeNames"][0]
            self.sandbox.kubectl("taint", "node", second, "cloud.google.com/impending-node-termination:NoSchedule")

            attempts = self.training(name, attempt=3)["attempts"]
            self.assertEqual([each.get("end") for each in attempts], ["Moved", "Paused", None])
            self.assertEqual(len({each["nodeNames"][0] for each in attempts}), 3)
            self.assertGreaterEqual(attempts[2]["firstStep"], attempts[1]["endStep"])


if __name__ == "__main__":
    unittest.main()
