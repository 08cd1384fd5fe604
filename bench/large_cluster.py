"""A sandbox cut down to its API server, Prometheus and operator. The caller plays every other part."""

import json
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import TypeVar

from local_cluster import Object, Sandbox, call, temporary_sandbox, wait_for
from programs import job_manifest, pool_manifest

T = TypeVar("T")
R = TypeVar("R")

POOLS = "/apis/trimtab.dev/v1alpha1/acceleratorpools"
JOBS = "/apis/trimtab.dev/v1alpha1/namespaces/{}/trainingjobs"
BATCH_JOBS = "/apis/batch/v1/namespaces/{}/jobs"
PODS = "/api/v1/namespaces/{}/pods"
NAME_LABEL = "trimtab.dev/job"
CLIENTS = 4
SANDBOX_TIMINGS = ("--retry-delay", "--stockout", "--max-backoff", "--queue", "--image", "--cordon", "--cloud")


def training_job(name: str, **spec: object) -> Object:
    trainer = {
        "name": "trainer",
        "image": "us-docker.pkg.example/research/train:2026.12",
        "args": ["--run", name, "--learning-rate", "3e-4"],
        "resources": {"requests": {"cpu": "4", "memory": "16Gi"}},
    }
    fields = {"gpu": {"chips": 1}, "work": {"steps": 10**6, "expectedRuntime": "24h"}}
    return job_manifest(
        name,
        {
            "template": {"spec": {"containers": [trainer]}},
            "checkpoint": {"path": f"gs://checkpoints/{name}"},
            **fields,
            **spec,
        },
    )


def node(name: str, zone: str, pool: str, gpus: int) -> Object:
    labels = {
        "cloud.google.com/gke-nodepool": pool,
        "cloud.google.com/gke-accelerator": "nvidia-l4",
        "cloud.google.com/gke-spot": "true",
        "cloud.google.com/gke-boot-disk": "pd-balanced",
        "cloud.google.com/gke-container-runtime": "containerd",
        "cloud.google.com/gke-os-distribution": "cos",
        "cloud.google.com/machine-family": "g2",
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": f"g2-standard-{12 * gpus}",
        "topology.kubernetes.io/region": "us-central1",
        "topology.kubernetes.io/zone": zone,
    }
    room = {"cpu": str(12 * gpus), "memory": f"{47.5 * gpus}Gi", "pods": "110", "nvidia.com/gpu": str(gpus)}
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
    return {"metadata": {"name": name, "labels": labels}, "status": status}


def unrelated_pod(number: int, node_name: str) -> Object:
    def container(name: str) -> Object:
        return {
            "name": name,
            "image": f"us-docker.pkg.example/services/{name}:1.{number % 40}",
            "env": [{"name": f"SETTING_{index}", "value": f"value-{number}-{index}"} for index in range(12)],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
            "volumeMounts": [{"name": "settings", "mountPath": "/etc/settings"}],
        }

    labels = {"app.kubernetes.io/name": f"service-{number % 500}", "pod-template-hash": "7d9f8c6b5d"}
    spec = {
        "nodeName": node_name,
        "containers": [container("server"), container("proxy")],
        "volumes": [{"name": "settings", "configMap": {"name": "settings"}}],
    }
    return {"metadata": {"name": f"service-{number % 500}-7d9f8c6b5d-{number:05}", "labels": labels}, "spec": spec}


def pod_of(batch_job: Object, node_name: str) -> Object:
    """As it is once the Job controller has made it, Trimtab has released it, and the scheduler has bound it."""
    template = batch_job["spec"]["template"]
    spec = {key: value for key, value in template["spec"].items() if key != "schedulingGates"}
    metadata = {**template["metadata"], "name": batch_job["metadata"]["name"] + "-0-x7k2p"}
    return {"metadata": metadata, "spec": {**spec, "nodeName": node_name}}


def pod_status(phase: str, exit_code: int | None = None, **more: object) -> Object:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    ending = {"exitCode": exit_code, "startedAt": now, "finishedAt": now}
    state = {"running": {"startedAt": now}} if exit_code is None else {"terminated": ending}
    trainer = {"name": "trainer", "image": "train", "imageID": "", "ready": True, "restartCount": 0, "state": state}
    return {"status": {"phase": phase, "containerStatuses": [trainer], **more}}


class LargeCluster:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.nodes: list[str] = []
        self.own = threading.local()

    def call(self, method: str, path: str, body: Object | None = None) -> Object:
        """Keeps one connection for each thread, as long as it is in use."""
        if time.monotonic() - getattr(self.own, "used", -1e9) > 30:
            self.own.connection = self.sandbox.connect()
        self.own.used = time.monotonic()
        return call(self.own.connection, method, path, body)

    @staticmethod
    def each(work: Callable[[T], R], items: Iterable[T], clients: int = CLIENTS) -> list[R]:
        with ThreadPoolExecutor(clients) as workers:
            return list(workers.map(work, items))

    def follow(self, path: str, on_added: Callable[[Object], None]) -> None:
        """Calls back, on a thread of its own, with each object that is created from now on."""
        version = self.call("GET", f"{path}?limit=1")["metadata"]["resourceVersion"]
        connection = self.sandbox.connect()
        connection.timeout = None
        connection.request("GET", f"{path}?watch=true&timeoutSeconds=86400&resourceVersion={version}")
        events = connection.getresponse()

        def read() -> None:
            try:
                for line in events:
                    if line.startswith(b'{"type":"ADDED"'):
                        on_added(json.loads(line)["object"])
            except (OSError, HTTPException):
                return  # the sandbox has been stopped

        threading.Thread(target=read, daemon=True).start()

    def add_nodes(self, count: int, pool: str = "fixed", gpus: int = 8) -> None:
        def add(number: int) -> str:
            name = f"gke-research-{pool}-5f7d8c9b-{number:04}"
            self.call("POST", "/api/v1/nodes", node(name, f"us-central1-{'abc'[number % 3]}", pool, gpus))
            # Admission taints a new node, and the controller that would lift the taint is stopped.
            self.call("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": None}})
            return name

        self.nodes += self.each(add, range(count))
        wait_for("the nodes", lambda: self.call("GET", f"{POOLS}/{pool}").get("status", {}).get("nodes") == count)

    def pid(self, component: str = "operator") -> int:
        return int((self.sandbox.folder / f"{component}.pid").read_text())

    def usage(self) -> dict[str, float]:
        process = Path(f"/proc/{self.pid()}")
        status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
        ticks = (process / "stat").read_text().rsplit(")", 1)[1].split()[11:13]
        return {
            "MiB": round(int(status["VmRSS"].split()[0]) / 1024, 1),
            "peakMiB": round(int(status["VmHWM"].split()[0]) / 1024, 1),
            "dataMiB": round(sum(int(status[key].split()[0]) for key in ("RssAnon", "VmSwap")) / 1024, 1),
            "threads": int(status["Threads"]),
            "descriptors": len(list((process / "fd").iterdir())),
            "cpuSeconds": sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
        }

    def series(self, server: str = "operator") -> dict[str, float]:
        lines = self.sandbox.fetch(server, "/metrics").splitlines()
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}

    def settle(self, metric: str, jobs: int) -> None:
        """Waits until this many jobs export the metric, and the operator has no calls left to make."""

        def settled() -> bool:
            time.sleep(3)
            series = self.series()
            return sum(name.startswith(metric) for name in series) == jobs and series["trimtab_queued_batches"] == 0

        wait_for(f"{jobs} jobs to export {metric}", settled, timeout=900)

    def start_operator(self, *flags: str) -> None:
        """With these flags in place of any of the same name, and back when it leads."""
        recorded, log = self.sandbox.folder / "run" / "operator.json", self.sandbox.folder / "logs" / "operator.log"
        dropped = (*SANDBOX_TIMINGS, *(flag.split("=")[0] for flag in flags))
        kept = [word for word in json.loads(recorded.read_text()) if not word.startswith(dropped)]
        recorded.write_text(json.dumps([*kept, *flags]))
        self.sandbox.command("stop", "operator")
        log.unlink()
        self.sandbox.command("start", "operator")
        wait_for("the operator to lead", lambda: " leading" in log.read_text())

    def scrape(self, *others: Object) -> None:
        """Prometheus scrapes these, and the operator every 30 seconds."""
        targets = [{"targets": [self.sandbox.url("operator").removeprefix("http://")]}]
        own = {"job_name": "trimtab", "scrape_interval": "30s", "static_configs": targets}
        (self.sandbox.folder / "prometheus" / "config.json").write_text(json.dumps({"scrape_configs": [own, *others]}))
        os.kill(self.pid("prometheus"), signal.SIGHUP)


@contextmanager
def large_cluster(*flags: str) -> Iterator[LargeCluster]:
    """One Fixed pool with no nodes yet, beside three dearer ones that every job is also ranked against."""
    with temporary_sandbox() as sandbox:
        cluster = LargeCluster(sandbox)
        for space in ("floor", "services"):
            sandbox.api("POST", "/api/v1/namespaces", {"metadata": {"name": space}})
            sandbox.kubectl("wait", "--for=create", "serviceaccount/default", f"--namespace={space}")
        for component in ("controller-manager", "scheduler"):
            sandbox.command("stop", component)
        os.kill(cluster.pid("stand-ins"), signal.SIGTERM)
        sandbox.api("DELETE", POOLS)
        fixed = {"machineType": "g2-standard-96", "capacity": "Spot", "scaling": "Fixed", "maxNodes": 10000}
        sandbox.api("POST", POOLS, pool_manifest("fixed", fixed))
        for machine in ("g2-standard-8", "a2-highgpu-1g", "a2-ultragpu-1g"):
            sandbox.api("POST", POOLS, pool_manifest(machine, {"machineType": machine, "maxNodes": 100}))
        cluster.scrape()
        cluster.start_operator("--job-namespaces=default", *flags)
        yield cluster
