"""An operator that sees late, dies at every write, or has lost its lease without knowing."""

import json
import signal
import subprocess
import threading
import unittest

from api_proxy import ProxiedOperator, operator_command
from harness import SandboxTest
from local_cluster import wait_for


def milestone(body):
    """What a status says, without its figures."""
    status = json.loads(body)["status"]
    stages = [(each["gangComplete"], sorted(each)) for each in status.get("attempts", [])]
    target = status.get("target", {})
    return str([status.get(key) for key in ("phase", "nodes", "busyChips")] + [stages, target.get("checked"), *target])


class CrashTest(SandboxTest):
    def test_a_pod_watch_30_seconds_behind_doubles_nothing(self):
        self.add_pool("lagging", scaling="Fixed", maxNodes=3)
        operator = ProxiedOperator(self, delays={"/api/v1/pods": 30})
        self.add_job("late", gpu={"chips": 3})

        status = self.job_until("late", lambda status: status.get("attempts", [{}])[0].get("gangComplete"))
        wait_for("the trainers", lambda: [pod["status"]["phase"] for pod in self.pods("late")] == ["Running"] * 3)
        self.assertEqual((len(status["attempts"]), status["attempts"][0].get("end")), (1, None))
        launches = [code for _, path, code, _ in operator.writes if path.split("?")[0].endswith("/jobs")]
        self.assertEqual((launches[0], set(launches[1:])), (201, {409}))

    def test_a_launch_and_a_move_survive_a_death_after_every_write(self):
        def die(method, path, code, body):
            # Every new leader brings the figures up to date, so dying for those alone would never end.
            change = milestone(body) if path.endswith("/status") else body
            with dying:
                if code < 300 and (method, path, change) not in deaths and not done.is_set():
                    deaths.add((method, path, change))
                    operator.kill()
                    operator.start()

        self.add_pool("first")
        deaths, dying, done = set(), threading.Lock(), threading.Event()
        operator = ProxiedOperator(self)
        self.addCleanup(lambda: dying.acquire() and dying.release())
        self.addCleanup(done.set)
        operator.after_write = die

        self.add_job("phoenix", gpu={"chips": 2}, retries=0)
        self.training("phoenix", pool="first")
        self.add_pool("second", capacity="Spot")
        self.training("phoenix", pool="second")
        status = self.finish("phoenix")

        self.assertEqual([each["end"] for each in status["attempts"]], ["Moved", "Finished"])
        self.assertGreaterEqual(status["attempts"][1]["firstStep"], status["attempts"][0]["endStep"])
        for pool in ("first", "second"):
            self.wait_until_empty(pool)
        created = self.sandbox.items("events", "--field-selector=reason=SuccessfulCreate")
        self.assertEqual(sum(event["involvedObject"]["name"].startswith("phoenix") for event in created), 4)
        wait_for("the finalizers", lambda: not any(p["metadata"].get("finalizers") for p in self.pods("phoenix")))
        for call in ("POST /apis/batch/v1", "DELETE /apis/batch/v1", "PATCH /api/v1/nodes", "PUT /apis/trimtab.dev"):
            self.assertTrue(any(f"{method} {path}".startswith(call) for method, path, _ in deaths), call)

    def test_a_leader_that_wakes_after_losing_its_lease_writes_nothing(self):
        def holder():
            leases = self.sandbox.items("leases", "--namespace=trimtab-system")
            return leases and leases[0]["spec"].get("holderIdentity")

        self.add_pool("contended")
        sleeper = ProxiedOperator(self, lease_duration="6s")
        self.add_job("steady")
        self.running("steady")
        first = holder()
        with (self.sandbox.folder / "logs" / "standby.log").open("w") as log:
            standby = subprocess.Popen(operator_command(self.sandbox), stderr=log)
        self.addCleanup(standby.wait)
        self.addCleanup(standby.terminate)

        sleeper.process.send_signal(signal.SIGSTOP)
        wait_for("the standby to lead", lambda: holder() != first)
        self.add_job("newcomer")
        self.running("newcomer")
        written = len(sleeper.writes)
        sleeper.process.send_signal(signal.SIGCONT)

        self.assertEqual(sleeper.process.wait(60), 1)
        self.assertEqual(sleeper.writes[written:], [])
        self.assertEqual(len(self.finish("steady")["attempts"]), 1)


if __name__ == "__main__":
    unittest.main()
