"""A sandbox for each test class, in which each test makes pools and jobs of its own."""

import http.client
import json
import os
import unittest
from contextlib import ExitStack, closing
from pathlib import Path

from local_cluster import temporary_sandbox, wait_for

# Other projects' CRDs, as they publish them. The folder may be absent.
PUBLISHED = Path(os.environ.get("TRIMTAB_REFERENCE_DATA", "/absent")) / "crds"

# Counts steps into its checkpoint, serves them as a gauge, and ends when the test lets it.
TRAINER = """
import http.server, os, pathlib, signal, socketserver, sys, threading, time
saved = pathlib.Path(os.environ["TRIMTAB_CHECKPOINT_PATH"])
step = int(saved.read_text()) if saved.exists() else 0
print("resumed from", step, flush=True)
class Gauge(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(b"training_step %d\\n" % step)
    def log_message(self, *_): pass
threading.Thread(target=socketserver.TCPServer(("", 9464), Gauge).serve_forever, daemon=True).start()
pathlib.Path(os.environ["SANDBOX_ACCELERATOR"]).write_text("0.45 0.5")
def save(*_):
    if os.environ["TRIMTAB_NODE_RANK"] == "0":
        saved.with_suffix(".draft").write_text(str(step)); saved.with_suffix(".draft").replace(saved)
    sys.exit(0)
signal.signal(signal.SIGTERM, save)
while not saved.with_suffix(".finish").exists():
    time.sleep(0.1); step += 1
"""


def manifest(kind, name, spec, **metadata):
    return {"apiVersion": "trimtab.dev/v1alpha1", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def template(*command, **pod_spec):
    return {"spec": {"containers": [{"name": "trainer", "image": "none", "command": command}], **pod_spec}}


def condition(status, kind):
    return next((each for each in status.get("conditions", []) if each["type"] == kind), {})


def in_bucket(pod_template):
    """Mounts the bucket named "runs" at /bucket, as Cloud Storage FUSE would."""
    spec = pod_template["spec"]
    volume = {"driver": "gcsfuse.csi.storage.gke.io", "volumeAttributes": {"bucketName": "runs"}}
    spec.setdefault("volumes", []).append({"name": "bucket", "csi": volume})
    spec["containers"][0].setdefault("volumeMounts", []).append({"name": "bucket", "mountPath": "/bucket"})
    return pod_template


class SandboxTest(unittest.TestCase):
    up_arguments = ()

    @classmethod
    def setUpClass(cls):
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        cls.sandbox = stack.enter_context(temporary_sandbox(*cls.up_arguments))

    @classmethod
    def join(cls, name):
        """Returns a second sandbox, which is a member of the class's own."""
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        return stack.enter_context(temporary_sandbox("--join", cls.sandbox.folder, "--name", name))

    def setUp(self):
        self.group = self._testMethodName[5:50].replace("_", "-").strip("-")

    def apply(self, resource, *flags):
        return self.sandbox.kubectl("apply", "--filename=-", *flags, stdin=json.dumps(resource))

    def patch(self, kind, name, **spec):
        return self.sandbox.kubectl("patch", kind, name, "--type=merge", "--patch", json.dumps({"spec": spec}))

    def add_pool(self, name, **spec):
        spec = {"machineType": "g2-standard-8", "scaling": "Operator", "idleTimeout": "1s", **spec}
        self.apply(manifest("AcceleratorPool", name, spec, labels={"test": self.group}))
        self.pool_until(name, lambda status: condition(status, "Ready").get("reason") not in (None, "CloudUnreachable"))

    def add_job(self, name, namespace="default", labels=None, **spec):
        """By default a long, resumable job on one GPU of this test's pools."""
        usual = {
            "template": template("python3", "-c", TRAINER),
            "gpu": {"chips": 1},
            "work": {"steps": 1_000_000, "expectedRuntime": "1d"},
            "checkpoint": {"path": str(self.checkpoint(name)), "saveTime": "5s"},
            "poolSelector": {"matchLabels": {"test": self.group}},
        }
        spec = {key: value for key, value in {**usual, **spec}.items() if value is not None}
        self.apply(manifest("TrainingJob", name, spec, namespace=namespace, labels=labels or {}))
        self.addCleanup(self.sandbox.kubectl, "delete", "tj", name, "-n", namespace, "--ignore-not-found")

    def checkpoint(self, job):
        return self.sandbox.folder / "volumes" / job[:60].replace(".", "-")

    def finish(self, job, namespace="default"):
        self.checkpoint(job).with_suffix(".finish").touch()
        return self.job_until(job, lambda status: status["phase"] == "Succeeded", namespace)

    def _until(self, arguments, holds):
        def look():
            status = self.sandbox.get(*arguments).get("status")
            return status if status and holds(status) else None

        try:
            return wait_for(" ".join(arguments), look)
        except TimeoutError:
            log = (self.sandbox.folder / "logs" / "operator.log").read_text()[-4000:]
            self.fail(f"gave up waiting on\n{self.sandbox.kubectl('describe', *arguments)}\n{log}")

    def job_until(self, name, holds, namespace="default"):
        return self._until(("tj", name, "-n", namespace), holds)

    def pool_until(self, name, holds):
        return self._until(("acceleratorpool", name), holds)

    def running(self, name, attempt=None, pool=None, namespace="default"):
        def holds(status):
            latest = status.get("attempts", [{}])[-1]
            if "runningTime" not in latest or "end" in latest:
                return False
            return attempt in (None, latest["number"]) and pool in (None, latest["placement"]["pools"][0])

        return self.job_until(name, holds, namespace)

    def training(self, name, **where):
        self.running(name, **where)
        return self.job_until(name, lambda status: "trainingTime" in status["attempts"][-1])

    def explained(self, name, kind, reason, namespace="default"):
        """Waits for the condition to have this reason, and returns its message."""
        status = self.job_until(name, lambda status: condition(status, kind).get("reason") == reason, namespace)
        return condition(status, kind)["message"]

    def pods(self, job):
        return self.sandbox.items("pods", f"--selector=trimtab.dev/job={job}")

    def nodes(self, pool):
        return self.sandbox.items("nodes", f"--selector=cloud.google.com/gke-nodepool={pool}")

    def wait_until_empty(self, pool):
        wait_for(f"{pool} to empty", lambda: not self.nodes(pool))

    def google(self, method, path, body=None, sandbox=None):
        """The stand-in cloud's status and reply."""
        sandbox = sandbox or self.sandbox
        token = (sandbox.folder / "pki" / "google.token").read_text().strip()
        with closing(http.client.HTTPConnection(sandbox.url("cloud").removeprefix("http://"))) as connection:
            connection.request(
                method, path, "" if body is None else json.dumps(body), {"Authorization": f"Bearer {token}"}
            )
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
