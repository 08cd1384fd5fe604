"""Pods that end, or get stuck, in each way.

Each case takes a Bench, and has it keep the pods that it wants compared with tests/fixtures/kubelet/NAME.json.
"""

import json
from contextlib import closing

from guest import BUSYBOX, TIMEOUT, condition_of

PODS = "/api/v1/namespaces/default/pods"

SAVES = "trap 'exit 0' TERM; echo training; sleep 86400 & wait"
IGNORES_SIGTERM = "trap '' TERM; echo training; sleep 86400"
CRASHES = "echo 'ValueError: the loss is NaN' >&2; exit 3"
# containerd misses an OOM kill in a container's first moments, and reports a plain Error.
EATS_MEMORY = "sleep 15; exec dd if=/dev/zero of=/dev/null bs=200M"
FILLS = "echo training; head -c 20000000 /dev/zero >{}; sleep 86400 & wait"
MISSING_IMAGE = "registry.invalid/trainer:1"


def container(name, script, **fields):
    return {"name": name, "image": BUSYBOX, "command": ["sh", "-c", script], **fields}


def pod_spec(script, limits=None, volume=None, init=None, grace=30, **trainer):
    """A pod with a trainer on one GPU. A volume is mounted at /data."""
    trainer["resources"] = {"limits": {"nvidia.com/gpu": 1, **(limits or {})}}
    if volume:
        trainer["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    return {
        "containers": [container("trainer", script, **trainer)],
        "initContainers": [init] if init else [],
        "volumes": [{"name": "data", **volume}] if volume else [],
        "terminationGracePeriodSeconds": grace,
    }


def sidecar():
    return container("sidecar", "trap 'exit 143' TERM; sleep 86400 & wait", restartPolicy="Always")


def state_of(pod, kind="containerStatuses"):
    return pod["status"].get(kind, [{}])[0].get("state", {})


def is_running(pod):
    return "running" in state_of(pod)


def is_initializing(pod):
    return "running" in state_of(pod, "initContainerStatuses")


def is_ready(pod):
    return condition_of(pod, "Ready") == "True"


def has_ended(pod):
    """The kubelet has written its last status, and has confirmed a deletion if there was one."""
    return (
        pod["status"]["phase"] in ("Succeeded", "Failed")
        and condition_of(pod, "PodReadyToStartContainers") != "True"
        and not waits_for("ContainerCreating")(pod)
        and not pod["metadata"].get("deletionGracePeriodSeconds")
    )


def waits_for(reason):
    return lambda pod: state_of(pod).get("waiting", {}).get("reason") == reason


class Bench:
    """Runs pods on one node, marked as the operator marks an attempt's pods. No operator may be running."""

    def __init__(self, sandbox, node):
        self.sandbox, self.node = sandbox, node
        self.seen = {}
        self.kept = {}

    def start(self, name, *script, **settings):
        spec = pod_spec(*script, **settings)
        spec.update(nodeName=self.node.name, restartPolicy="Never", automountServiceAccountToken=False)
        spec["containers"][0]["terminationMessagePolicy"] = "FallbackToLogsOnError"
        metadata = {
            "name": name,
            "labels": {"trimtab.dev/job": name, "trimtab.dev/job-uid": "job-uid", "trimtab.dev/attempt": "1"},
            "annotations": {"trimtab.dev/trainer": "trainer", "batch.kubernetes.io/job-completion-index": "0"},
            "finalizers": ["trimtab.dev/outcome"],
        }
        self.seen[name] = self.sandbox.api("POST", PODS, {"metadata": metadata, "spec": spec})

    def until(self, name, holds):
        """Reads on through every version of the pod, so that a status that lasts a second is not missed."""
        pod = self.seen[name]
        if holds(pod):
            return pod
        watch = f"watch=1&fieldSelector=metadata.name={name}&resourceVersion={pod['metadata']['resourceVersion']}"
        with closing(self.sandbox.connect()) as connection:
            connection.timeout = None
            connection.request("GET", f"{PODS}?{watch}&timeoutSeconds={TIMEOUT}")
            for event in connection.getresponse():
                pod = self.seen[name] = json.loads(event)["object"]
                if holds(pod):
                    return pod
        raise AssertionError(f"gave up waiting on pod {name}, whose status is {json.dumps(pod['status'], indent=1)}")

    def train(self, name, *script, **settings):
        self.start(name, *script, **settings)
        self.until(name, is_running)

    def keep(self, name, holds=has_ended, fixture=None):
        self.kept[fixture or name] = self.until(name, holds)

    def keep_as_it_is(self, name, holds):
        pod = self.kept[name] = self.sandbox.get("pod", name)
        assert holds(pod), pod["status"]

    def delete(self, name):
        self.seen[name] = self.sandbox.api("DELETE", f"{PODS}/{name}")

    def clear(self):
        for name in self.seen:
            self.sandbox.api("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")
            self.sandbox.api("PATCH", f"{PODS}/{name}", {"metadata": {"finalizers": None}})


def success(bench):
    bench.start("succeeded", "true")
    bench.keep("succeeded")
    bench.delete("succeeded")
    bench.keep("succeeded", fixture="succeeded-then-deleted")


def crash(bench):
    bench.start("crashed", CRASHES)
    bench.start("missing-command", "", command=["no-such-program"])
    bench.keep("crashed")
    bench.keep("missing-command")


def oom_kill(bench):
    bench.start("oom-killed", EATS_MEMORY, limits={"memory": "48Mi"})
    bench.keep("oom-killed")


def own_limit(bench):
    limits = {"ephemeral-storage": "10Mi"}
    bench.start("evicted-own-limit", "trap '' TERM; " + FILLS.format("fill"), limits=limits)
    bench.start("evicted-own-limit-exit-0", "trap 'exit 0' TERM; " + FILLS.format("fill"), limits=limits)
    scratch = {"emptyDir": {"sizeLimit": "10Mi"}}
    bench.start("evicted-empty-dir-limit", "trap '' TERM; " + FILLS.format("/data/fill"), volume=scratch)
    bench.keep("evicted-own-limit", lambda pod: pod["status"]["phase"] == "Failed", "evicted-own-limit-first-status")
    for name in bench.seen:
        bench.keep(name)


def node_pressure(bench):
    bench.train("evicted-node-pressure", IGNORES_SIGTERM)
    bench.train("evicted-node-pressure-exit-0", SAVES)
    try:
        bench.node.fill_disk()
        bench.start("rejected-node-pressure", SAVES)
        for name in bench.seen:
            bench.keep(name)
    finally:
        bench.node.free_disk()


def missing_image(bench):
    bench.start("missing-image", SAVES, image=MISSING_IMAGE)
    bench.keep("missing-image", waits_for("ErrImagePull"), "missing-image-first-pull")
    bench.keep("missing-image", waits_for("ImagePullBackOff"))
    bench.delete("missing-image")
    bench.keep("missing-image", fixture="missing-image-then-deleted")


def missing_configmap(bench):
    bench.start("missing-configmap-volume", SAVES, volume={"configMap": {"name": "absent"}})
    bench.start("missing-secret-volume", SAVES, volume={"secret": {"secretName": "absent"}})
    bench.start("missing-configmap-env", SAVES, envFrom=[{"configMapRef": {"name": "absent"}}])
    bench.start("missing-secret-env", SAVES, envFrom=[{"secretRef": {"name": "absent"}}])
    for kind in ("configmap", "secret"):
        bench.keep(f"missing-{kind}-env", waits_for("CreateContainerConfigError"))
        bench.keep(f"missing-{kind}-volume", waits_for("ContainerCreating"))


def init_container(bench):
    bench.start("init-running", SAVES, init=container("fetch", SAVES))
    bench.start("init-failed", SAVES, init=container("fetch", CRASHES))
    bench.keep("init-running", is_initializing)
    bench.keep("init-failed")


def native_sidecar(bench):
    bench.start("sidecar-running", SAVES, init=sidecar())
    bench.start("sidecar-succeeded", "sleep 1", init=sidecar())
    bench.keep("sidecar-running", is_ready)
    bench.keep("sidecar-succeeded")


def deletion(bench):
    bench.train("deleted-exit-0", SAVES)
    bench.train("deleted-killed", IGNORES_SIGTERM, grace=3)
    for name in bench.seen:
        bench.delete(name)
    for name in bench.seen:
        bench.keep(name)


def shutdown(bench):
    bench.train("shutdown-exit-0", SAVES)
    bench.train("shutdown-exit-143", SAVES.replace("exit 0", "exit 143"))
    bench.train("shutdown-outlasted", IGNORES_SIGTERM, grace=600)
    bench.node.shut_down()
    for name in bench.seen:
        bench.keep_as_it_is(name, is_running if name == "shutdown-outlasted" else has_ended)


def power_cut(bench):
    bench.train("power-cut", SAVES)
    bench.node.cut_power()
    bench.keep_as_it_is("power-cut", is_running)


def reboot(bench):
    """The first pod needs no chips, so the kubelet admits it again."""
    bench.train("rebooted", SAVES, limits={"nvidia.com/gpu": 0})
    bench.train("rebooted-without-chips", SAVES)
    bench.node.reboot()
    bench.keep("rebooted", lambda pod: "terminated" in state_of(pod), "rebooted-first-status")
    for name in bench.seen:
        bench.keep(name)
