"""Plays the parts of a LargeCluster that run jobs."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from large_cluster import BATCH_JOBS, JOBS, NAME_LABEL, PODS, LargeCluster, pod_of, pod_status, training_job
from local_cluster import Object, wait_for

PREEMPTED = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}


class Workload:
    """Plays the Job controller, the kubelets, and the trainers' and GPUs' exporters."""

    def __init__(self, cluster: LargeCluster) -> None:
        self.cluster = cluster
        self.launched: dict[str, tuple[float, Object]] = {}
        self.running: dict[str, tuple[float, str]] = {}
        cluster.follow(BATCH_JOBS.format("default"), self.note_launch)
        text = self.exposition

        class Exporter(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.wfile.write(
                    b"HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n" + text().encode()
                )

        server = ThreadingHTTPServer(("127.0.0.1", 0), Exporter)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        targets = [{"targets": [f"127.0.0.1:{server.server_port}"]}]
        cluster.scrape({"job_name": "pods", "scrape_interval": "5s", "honor_labels": True, "static_configs": targets})

    def note_launch(self, job: Object) -> None:
        self.launched[job["metadata"]["labels"][NAME_LABEL]] = (time.monotonic(), job)

    def exposition(self) -> str:
        lines = []
        for since, pod in list(self.running.values()):
            values = {
                "training_step": int(12 * (time.monotonic() - since)),
                "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE": 0.45,
                "DCGM_FI_DEV_FB_USED": 15000,
                "DCGM_FI_DEV_FB_FREE": 8000,
            }
            lines += [f'{name}{{namespace="default",pod="{pod}"}} {value}\n' for name, value in values.items()]
        return "".join(lines)

    def admit(self, names: list[str]) -> None:
        self.cluster.each(lambda name: self.cluster.call("POST", JOBS.format("default"), training_job(name)), names)
        wait_for("every Job", lambda: all(name in self.launched for name in names), timeout=900)

    def run(self, name: str) -> None:
        job = self.launched[name][1]
        host = re.search(r"gke-research-[\w-]+", json.dumps(job["spec"]["template"]["spec"]["affinity"]))
        assert host, "the Job is pinned to no node"
        pod = self.cluster.call("POST", PODS.format("default"), pod_of(job, host[0]))["metadata"]["name"]
        self.cluster.call("PATCH", f"{PODS.format('default')}/{pod}/status", pod_status("Running"))
        self.running[name] = (time.monotonic(), pod)

    def preempt(self, name: str) -> float:
        """Milliseconds from the kubelet's word that the pod was ended by a shutdown, to the next Job."""
        began, pod = time.monotonic(), self.running.pop(name)[1]
        ending = pod_status("Failed", 143, conditions=[PREEMPTED])
        self.cluster.call("PATCH", f"{PODS.format('default')}/{pod}/status", ending)
        wait_for("a replacement", lambda: self.launched[name][0] > began)
        self.run(name)
        time.sleep(1)
        return 1000 * (self.launched[name][0] - began)
