"""Lost nodes, hangs, bad images and bad resumes: each ending is told from the others."""

import unittest

from harness import TRAINER, SandboxTest, condition, template
from local_cluster import wait_for

# A collective that fails as soon as a rank is missing.
CHAIN = """
import os, socket, sys, time
host, port = os.environ["TRIMTAB_COORDINATOR"].split(":")
if os.environ["TRIMTAB_NODE_RANK"] == "0":
    link = socket.create_server(("", int(port))).accept()[0]
else:
    while True:
        try: link = socket.create_connection((host, int(port))); break
        except OSError: time.sleep(0.1)
print("joined", flush=True)
link.recv(1)
sys.exit("Connection closed by peer")
"""


def ends(status):
    return [each.get("end") for each in status["attempts"]]


class EndingTest(SandboxTest):
    def test_ten_node_losses_use_no_retry(self):
        self.add_pool("stormy", capacity="Spot", idleTimeout="1h")
        checkpoint = {"path": str(self.checkpoint("sturdy")), "interval": "100ms"}
        self.add_job("sturdy", retries=0, checkpoint=checkpoint)
        for loss in range(10):
            node = self.training("sturdy")["attempts"][-1]["nodeNames"][0]
            self.sandbox.command("preempt", node)
            self.job_until("sturdy", lambda status, loss=loss: status["preemptions"] == loss + 1)
        self.running("sturdy")
        status = self.finish("sturdy")
        self.assertEqual((status["preemptions"], status["failures"]), (10, 0))
        self.assertEqual(condition(status, "ResumeFailed"), {})

    def test_a_vm_that_vanishes_restarts_the_gang_once_though_its_peer_fails_first(self):
        self.add_pool("sudden", capacity="Spot", idleTimeout="1h")
        self.add_job("chained", template=template("python3", "-c", CHAIN), gpu={"chips": 2}, retries=0)
        node = self.running("chained")["attempts"][0]["nodeNames"][1]
        wait_for(
            "the ranks", lambda: self.sandbox.kubectl("logs", "-l", "trimtab.dev/job=chained").count("joined") == 2
        )
        self.sandbox.command("preempt", node, "--abrupt")

        status = self.running("chained", attempt=2)
        self.assertEqual((ends(status), status["preemptions"], status["failures"]), (["Preempted", None], 1, 0))
        self.assertNotIn("failure", status["attempts"][0])

    def test_a_drained_gang_that_loses_its_slot_holds_nothing_and_waits(self):
        self.add_pool("drained", scaling="Fixed", maxNodes=2)
        self.add_job("displaced", gpu={"chips": 2}, retries=0)
        node = self.running("displaced")["attempts"][0]["nodeNames"][0]
        self.sandbox.kubectl("drain", node, "--delete-emptydir-data")
        squatter = {"name": "squatter", "image": "none", "resources": {"limits": {"nvidia.com/gpu": 1}}}
        self.apply(
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": "squatter"},
                "spec": {"nodeName": node, "containers": [squatter]},
            }
        )
        self.sandbox.kubectl("uncordon", node)

        self.assertIn("the pool is full", self.explained("displaced", "Placed", "WaitingForCapacity"))
        self.pool_until("drained", lambda status: (status["busyChips"], status["idleChips"]) == (1, 1))
        self.assertFalse([pod for pod in self.pods("displaced") if pod["status"]["phase"] in ("Pending", "Running")])
        self.sandbox.kubectl("delete", "pod", "squatter")
        self.assertEqual(ends(self.running("displaced", attempt=2)), ["Preempted", None])

    def test_a_pod_that_will_not_end_blocks_its_own_job_alone(self):
        self.add_pool("split", idleTimeout="1h")
        self.add_job("haunted")
        node = self.training("haunted")["attempts"][0]["nodeNames"][0]
        pod = self.pods("haunted")[0]["metadata"]["name"]
        self.sandbox.command("partition", node, "on")
        self.sandbox.kubectl("delete", "pod", pod, "--force", "--wait=false")

        self.add_job("bystander")
        self.running("bystander")
        self.assertIn(pod, self.explained("haunted", "Blocked", "PodNotEnded"))
        self.assertEqual(len(self.pods("haunted")), 1)
        self.sandbox.command("partition", node, "off")
        self.running("haunted", attempt=2)

    def test_a_flat_step_on_busy_chips_is_a_stall_and_no_reason_to_grow(self):
        hanging = TRAINER.replace("0.45 0.5", "1 0.5").replace("step += 1", "step += step < 80")
        self.add_pool("hung")
        self.add_job(
            "frozen",
            template=template("python3", "-c", hanging),
            gpu={"chips": 1, "maxChips": 4},
            stallTimeout="15s",
            retries=0,
        )
        self.job_until("frozen", lambda status: status["progress"].get("step") == 80)
        self.explained("frozen", "Profiled", "NotAdvancing")
        self.patch("tj", "frozen", goal={"deadline": "2h"})

        self.assertIn("has stood at 80 for", self.explained("frozen", "Failed", "RetriesUsed"))
        status = self.sandbox.get("tj", "frozen")["status"]
        self.assertIn("100% tensor activity", condition(status, "Stalled")["message"])
        self.assertEqual(ends(status), ["Stalled"])
        self.assertNotIn("MovePlanned", [event["reason"] for event in self.sandbox.events("frozen")])

    def test_a_run_that_forgets_its_checkpoint_is_moved_no_more(self):
        forgetful = TRAINER.replace("saved.exists()", "False")
        checkpoint = {"path": str(self.checkpoint("amnesiac")), "interval": "100ms"}
        self.add_pool("home", idleTimeout="1h")
        self.add_job("amnesiac", template=template("python3", "-c", forgetful), checkpoint=checkpoint)
        self.job_until("amnesiac", lambda status: status["progress"].get("step", 0) > 120)
        self.patch("tj", "amnesiac", suspend=True)
        self.job_until("amnesiac", lambda status: status["phase"] == "Suspended")
        self.patch("tj", "amnesiac", suspend=False)

        self.assertIn("was expected", self.explained("amnesiac", "ResumeFailed", "FarBehindCheckpoint"))
        self.add_pool("tempting", capacity="Spot")
        self.explained("amnesiac", "Profiled", "Measured")
        self.explained("amnesiac", "Rightsized", "ResumeFailed")
        self.assertEqual(ends(self.finish("amnesiac")), ["Suspended", "Finished"])

    def test_an_image_that_cannot_be_pulled_releases_its_nodes_and_buys_no_others(self):
        self.add_pool("tried", capacity="Spot")
        self.add_pool("spared")
        pod = template("true")
        pod["spec"]["containers"][0]["image"] = "registry.invalid/trainer:1"
        self.add_job("typo", template=pod, retries=0)

        self.assertIn(
            "registry.invalid/trainer:1 cannot be pulled", self.explained("typo", "Admitted", "ImagePullFailed")
        )
        self.wait_until_empty("tried")
        self.assertEqual(self.sandbox.events("spared"), [])
        self.assertEqual(self.sandbox.get("tj", "typo")["status"]["failures"], 0)


if __name__ == "__main__":
    unittest.main()
