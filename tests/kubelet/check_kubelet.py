"""A real kubelet, in a QEMU guest. That is too slow for `make test`, so `make kubelet-test` runs these."""

import json
import os
import sys
import unittest

import pod_cases
from guest import OPERATOR, PYTHON, TIMEOUT, Guest, condition_of
from harness import SandboxTest, condition, manifest
from local_cluster import CHART, ROOT, run, wait_for
from pod_cases import CRASHES, EATS_MEMORY, FILLS, MISSING_IMAGE, SAVES, container, pod_spec, sidecar
from recordings import essence, record, recorded

TRAINER = ROOT / "examples" / "tiny" / "train.py"
STEPS = 30


class GuestTest(SandboxTest):
    up_arguments = ("--pools", ROOT / "tests" / "kubelet" / "pool.yaml")

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        for component in ("operator", "prometheus"):
            cls.sandbox.command("stop", component)
        cls.worker = cls.add_guest("worker", PYTHON)

    @classmethod
    def add_guest(cls, name, *images):
        guest = Guest(cls.sandbox, name, *images)
        cls.addClassCleanup(guest.cut_power)
        return guest

    def setUp(self):
        self.group = "guest"
        self.worker.ensure_on()


class StatusTest(GuestTest):
    """The kubelet still writes what the fixtures hold. With RECORD=1, they are written afresh."""

    def check(self, case):
        bench = pod_cases.Bench(self.sandbox, self.worker)
        self.addCleanup(bench.clear)
        case(bench)
        self.maxDiff = None
        for name, pod in bench.kept.items():
            if os.environ.get("RECORD"):
                record(name, pod)
            with self.subTest(name):
                self.assertEqual(essence(pod), essence(recorded(name)))

    def test_success(self):
        self.check(pod_cases.success)

    def test_crash(self):
        self.check(pod_cases.crash)

    def test_oom_kill(self):
        self.check(pod_cases.oom_kill)

    def test_own_limit(self):
        self.check(pod_cases.own_limit)

    def test_node_pressure(self):
        self.check(pod_cases.node_pressure)

    def test_missing_image(self):
        self.check(pod_cases.missing_image)

    def test_missing_configmap(self):
        self.check(pod_cases.missing_configmap)

    def test_init_container(self):
        self.check(pod_cases.init_container)

    def test_native_sidecar(self):
        self.check(pod_cases.native_sidecar)

    def test_deletion(self):
        self.check(pod_cases.deletion)

    def test_shutdown(self):
        self.check(pod_cases.shutdown)

    def test_power_cut(self):
        self.check(pod_cases.power_cut)

    def test_reboot(self):
        self.check(pod_cases.reboot)


class OperatorTest(GuestTest):
    """The operator runs on a guest of its own, from its image and the chart's Deployment."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.system = cls.add_guest("system", OPERATOR)
        for guest in (cls.system, cls.worker):
            guest.power_on()
        for guest in (cls.system, cls.worker):
            guest.wait_until_ready()
        repository, tag = OPERATOR.split(":")
        values = {
            "replicaCount": 1,
            "image": {"repository": repository, "tag": tag},
            "nodeSelector": {"kubernetes.io/hostname": cls.system.name},
            "log": {"format": "text"},
            "tuning": {"retry-delay": "1s", "image-patience": "10s", "lease-duration": "2m"},
        }
        file = cls.sandbox.folder / "run" / "guest-values.json"
        file.write_text(json.dumps(values))
        cls.sandbox.helm("upgrade", "trimtab", CHART, f"--values={file}", "--wait", f"--timeout={TIMEOUT}s")

    def _until(self, arguments, holds):
        def look():
            status = self.sandbox.get(*arguments).get("status")
            return status if status and holds(status) else None

        try:
            return wait_for(" ".join(arguments), look, TIMEOUT)
        except TimeoutError:
            log = self.system.log.read_text()[-4000:]
            self.fail(f"gave up waiting on\n{self.sandbox.kubectl('describe', *arguments)}\n{log}")

    def submit(self, name, pod, retries=0):
        """Only a job with a checkpoint may use a spot pool, though most of these never write theirs."""
        path = "/apis/trimtab.dev/v1alpha1/namespaces/default/trainingjobs"
        spec = {"template": {"spec": pod}, "gpu": {"chips": 1}, "retries": retries}
        spec["checkpoint"] = {"path": f"/disk/{name}", "saveTime": "5s"}
        self.sandbox.api("POST", path, manifest("TrainingJob", name, spec))
        self.addCleanup(self.sandbox.kubectl, "delete", "tj", name)

    def ended(self, name, phase):
        status = self.job_until(name, lambda status: status["phase"] in ("Succeeded", "Failed"))
        self.assertEqual(status["phase"], phase, status)
        return status

    def assert_history(self, status, failures, *attempts):
        """Each attempt is its end and whose fault that was."""
        history = [(each.get("end"), each.get("fault")) for each in status["attempts"]]
        self.assertEqual((status["failures"], history), (failures, list(attempts)), status)

    def assert_resumes_after(self, name, disruption, fault):
        self.submit(name, pod_spec(SAVES))
        self.running(name, attempt=1)
        disruption()
        self.assert_history(self.running(name, attempt=2), 0, ("Preempted", fault), (None, None))

    def test_success(self):
        self.submit("success", pod_spec("true"))
        self.assert_history(self.ended("success", "Succeeded"), 0, ("Finished", None))

    def test_a_crash_uses_up_the_retries(self):
        self.submit("crash", pod_spec(CRASHES), retries=1)
        status = self.ended("crash", "Failed")
        self.assert_history(status, 2, ("Failed", "Job"), ("Failed", "Job"))
        self.assertIn("the loss is NaN", condition(status, "Failed")["message"])

    def test_an_oom_kill_is_the_jobs_fault(self):
        self.submit("oom", pod_spec(EATS_MEMORY, limits={"memory": "48Mi"}))
        status = self.ended("oom", "Failed")
        self.assert_history(status, 1, ("OutOfMemory", "Job"))
        self.assertEqual(status["attempts"][0]["failure"]["reason"], "OOMKilled")

    def test_eviction_for_its_own_limit_is_the_jobs_fault_even_if_it_exits_0(self):
        for name, on_sigterm in (("full", "''"), ("full-and-polite", "'exit 0'")):
            script = f"trap {on_sigterm} TERM; {FILLS.format('fill')}"
            self.submit(name, pod_spec(script, limits={"ephemeral-storage": "10Mi"}))
        for name in ("full", "full-and-polite"):
            status = self.ended(name, "Failed")
            self.assert_history(status, 1, ("Failed", "Job"))
            self.assertIn("ephemeral local storage usage exceeds", condition(status, "Failed")["message"])

    def test_eviction_for_node_pressure_is_the_nodes_fault(self):
        def squeeze():
            try:
                self.worker.fill_disk()
                self.job_until("squeezed", lambda status: "end" in status["attempts"][0])
            finally:
                self.worker.free_disk()

        self.assert_resumes_after("squeezed", squeeze, "Node")

    def test_a_missing_image_stops_the_job_being_admitted(self):
        self.submit("typo", pod_spec(SAVES, image=MISSING_IMAGE))
        self.assertIn(MISSING_IMAGE, self.explained("typo", "Admitted", "ImagePullFailed"))
        self.assert_history(self.sandbox.get("tj", "typo")["status"], 0, ("NotStarted", "Job"))

    def test_a_missing_configmap_starts_nothing_until_it_exists(self):
        self.submit("early", pod_spec("grep -q 0.05 /data/rate", volume={"configMap": {"name": "settings"}}))
        status = self.job_until("early", lambda status: condition(status, "Admitted").get("status") == "False")
        self.assertIn("settings", condition(status, "Admitted")["message"])
        self.assertEqual((status.get("attempts", []), self.pods("early")), ([], []))
        self.sandbox.kubectl("create", "configmap", "settings", "--from-literal=rate=0.05")
        self.assert_history(self.ended("early", "Succeeded"), 0, ("Finished", None))

    def test_an_init_container_may_take_many_times_the_provision_timeout(self):
        self.submit("slow", pod_spec("true", init=container("fetch", "sleep 120")))
        wait_for("the init container", lambda: any(map(pod_cases.is_initializing, self.pods("slow"))), TIMEOUT)
        self.patch("acceleratorpool", "guest", provisionTimeout="20s")
        self.addCleanup(self.patch, "acceleratorpool", "guest", provisionTimeout=None)
        self.assert_history(self.ended("slow", "Succeeded"), 0, ("Finished", None))

    def test_a_native_sidecar_neither_holds_up_nor_fails_the_job(self):
        self.submit("accompanied", pod_spec("sleep 1", init=sidecar()))
        self.assert_history(self.ended("accompanied", "Succeeded"), 0, ("Finished", None))

    def test_a_power_cut_starts_no_second_writer_until_the_kubelet_is_back(self):
        def cut():
            self.worker.cut_power()
            self.worker.until("the loss of its heartbeat", lambda node: condition_of(node, "Ready") == "Unknown")
            self.pool_until("guest", lambda status: status.get("unreadyNodes"))
            self.assertEqual(len(self.pods("cut")), 1)
            self.worker.ensure_on()

        self.assert_resumes_after("cut", cut, "Provider")

    def test_a_reboot_under_the_same_name_is_a_preemption(self):
        self.assert_resumes_after("rebooted", self.worker.reboot, "Provider")

    def test_training_that_is_shut_down_resumes_and_reaches_the_same_loss(self):
        self.add_trainer_and_disk()
        self.train("preempted")
        wait_for("its first step", lambda: any(map(pod_cases.is_ready, self.pods("preempted"))), TIMEOUT)
        self.worker.shut_down()
        self.worker.ensure_on()

        report = self.report_of("preempted")
        self.assert_history(self.ended("preempted", "Succeeded"), 0, ("Preempted", "Provider"), ("Finished", None))
        self.assertIn(report["firstStep"], range(1, STEPS))
        undisturbed = json.loads(run(sys.executable, TRAINER, f"--steps={STEPS}").splitlines()[-1])
        self.assertEqual(report["step"], STEPS)
        # This machine's maths library may round its last bit differently from the guest's.
        self.assertAlmostEqual(report["loss"], undisturbed["loss"], places=10)

    def add_trainer_and_disk(self):
        self.sandbox.kubectl("create", "configmap", "trainer", f"--from-file={TRAINER}")
        size, modes = {"storage": "1Mi"}, ["ReadWriteOnce"]
        for kind, spec in (
            ("PersistentVolume", {"capacity": size, "hostPath": {"path": "/var/lib/checkpoints"}}),
            ("PersistentVolumeClaim", {"resources": {"requests": size}, "volumeName": "disk"}),
        ):
            self.apply({**manifest(kind, "disk", {"accessModes": modes, **spec}), "apiVersion": "v1"})

    def train(self, name):
        """It saves only when it is told to stop, and its pod is Ready once it has printed its first line."""
        options = f"--steps={STEPS} --save-every={STEPS} --report=/dev/termination-log --input-seconds=3"
        pod = pod_spec(
            f"exec python3 /data/train.py {options} >/output",
            volume={"configMap": {"name": "trainer"}},
            image=PYTHON,
            startupProbe={"exec": {"command": ["test", "-s", "/output"]}, "timeoutSeconds": 60, "failureThreshold": 99},
        )
        pod["volumes"].append({"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}})
        pod["containers"][0]["volumeMounts"].append({"name": "disk", "mountPath": "/disk"})
        self.submit(name, pod)

    def report_of(self, name):
        last = str(len(self.ended(name, "Succeeded")["attempts"]))
        [pod] = (each for each in self.pods(name) if each["metadata"]["labels"]["trimtab.dev/attempt"] == last)
        return json.loads(pod_cases.state_of(pod)["terminated"]["message"])


if __name__ == "__main__":
    unittest.main()
