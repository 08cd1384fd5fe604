"""A stand-in for Kueue's scheduler, its controller for batch Jobs, and its webhook for pods.

It follows what Kueue ff69552 was recorded to do with prebuilt Workloads. It knows one resource group in each
ClusterQueue, no cohorts, no topologies and no admission checks.
"""

import base64
import http.server
import json
import ssl
import threading
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import UTC, datetime

from local_cluster import CommandError, Object, Sandbox

GROUP = "kueue.x-k8s.io"
API = f"/apis/{GROUP}/v1beta2"
CHIPS = ("nvidia.com/gpu", "google.com/tpu")
# A Workload that is not ready this long after its admission is evicted.
READY_SECONDS = 60
JOB_LABELS = ("controller-uid", "job-name")


def condition(workload: Object, kind: str) -> Object:
    return next((each for each in workload.get("status", {}).get("conditions", []) if each["type"] == kind), {})


def holds(workload: Object, kind: str) -> bool:
    return condition(workload, kind).get("status") == "True"


def set_condition(item: Object, kind: str, value: bool, reason: str, message: str = "") -> None:
    old = condition(item, kind)
    if (old.get("status"), old.get("reason")) == (str(value), reason):
        return
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    others = [each for each in item.setdefault("status", {}).get("conditions", []) if each["type"] != kind]
    item["status"]["conditions"] = [
        *others,
        {"type": kind, "status": str(value), "reason": reason, "message": message, "lastTransitionTime": now},
    ]


def chips_of(workload: Object) -> tuple[str, int]:
    (pods,) = workload["spec"]["podSets"]
    limits = [each.get("resources", {}).get("limits", {}) for each in pods["template"]["spec"]["containers"]]
    name = next(name for name in CHIPS if any(name in each for each in limits))
    return name, pods["count"] * sum(int(each.get(name, 0)) for each in limits)


def contradicts(pod: Object, labels: dict[str, str]) -> bool:
    """Only the flavor's own keys are compared."""
    required = pod.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution", {})
    rules = [rule for term in required.get("nodeSelectorTerms", []) for rule in term.get("matchExpressions", [])]
    return any(pod.get("nodeSelector", {}).get(key, value) != value for key, value in labels.items()) or any(
        (labels[rule["key"]] in rule["values"]) == (rule["operator"] == "NotIn")
        for rule in rules
        if rule["key"] in labels
    )


class StandIn:
    def __init__(self, sandbox: Sandbox) -> None:
        self.api = sandbox.api
        self.stopped = threading.Event()

    def run(self) -> None:
        while not self.stopped.wait(0.3):
            # A conflict, or an API server that is down, is mended in the next round.
            with suppress(CommandError):
                self.round()

    def named(self, plural: str) -> dict[str, Object]:
        return {each["metadata"]["name"]: each for each in self.api("GET", f"{API}/{plural}")["items"]}

    def round(self) -> None:
        self.flavors, self.queues, self.locals = map(self.named, ("resourceflavors", "clusterqueues", "localqueues"))
        workloads = self.named("workloads")
        jobs = self.api("GET", f"/apis/batch/v1/jobs?labelSelector={GROUP}/prebuilt-workload-name")["items"]
        self.jobs = {each["metadata"]["labels"][f"{GROUP}/prebuilt-workload-name"]: each for each in jobs}
        before = {name: json.dumps(each.get("status")) for name, each in workloads.items()}
        self.live = [each for each in workloads.values() if not holds(each, "Finished")]
        self.live.sort(key=lambda each: (-each["spec"].get("priority", 0), each["metadata"]["creationTimestamp"]))
        # Kueue stores an eviction before it suspends the Job, so a Job is suspended only in the next round.
        for workload in self.live:
            self.control(workload)
        for workload in self.live:
            if not holds(workload, "QuotaReserved") and workload["spec"].get("active", True):
                self.schedule(workload)
        for name, each in workloads.items():
            if json.dumps(each.get("status")) != before[name]:
                self.api("PUT", f"{API}/namespaces/{each['metadata']['namespace']}/workloads/{name}/status", each)
        for name, each in self.queues.items():
            self.report(name, each)

    def holders(self, cluster_queue: str, flavor: str) -> list[Object]:
        admissions = (
            (each, each.get("status", {}).get("admission")) for each in self.live if not holds(each, "Finished")
        )
        return [
            each
            for each, admission in admissions
            if admission
            and admission["clusterQueue"] == cluster_queue
            and flavor in admission["podSetAssignments"][0]["flavors"].values()
        ]

    def report(self, name: str, cluster_queue: Object) -> None:
        before = json.dumps(cluster_queue.get("status"), sort_keys=True)
        set_condition(cluster_queue, "Active", True, "Ready")
        cluster_queue["status"]["flavorsReservation"] = [
            {
                "name": flavor["name"],
                "resources": [
                    {
                        "name": flavor["resources"][0]["name"],
                        "total": str(sum(chips_of(each)[1] for each in self.holders(name, flavor["name"]))),
                    }
                ],
            }
            for flavor in cluster_queue["spec"]["resourceGroups"][0]["flavors"]
        ]
        if json.dumps(cluster_queue["status"], sort_keys=True) != before:
            self.api("PUT", f"{API}/clusterqueues/{name}/status", cluster_queue)

    def schedule(self, workload: Object) -> None:
        name = self.locals[workload["spec"]["queueName"]]["spec"]["clusterQueue"]
        chips, count = chips_of(workload)
        lower: list[Object] = []
        for flavor in self.queues[name]["spec"]["resourceGroups"][0]["flavors"]:
            if contradicts(
                workload["spec"]["podSets"][0]["template"]["spec"],
                self.flavors[flavor["name"]].get("spec", {}).get("nodeLabels", {}),
            ):
                continue
            holders = self.holders(name, flavor["name"])
            if count + sum(chips_of(each)[1] for each in holders) <= int(flavor["resources"][0]["nominalQuota"]):
                assignment = {"name": "main", "flavors": {chips: flavor["name"]}, "resourceUsage": {chips: str(count)}}
                workload.setdefault("status", {})["admission"] = {
                    "clusterQueue": name,
                    "podSetAssignments": [assignment],
                }
                for kind in ("QuotaReserved", "Admitted"):
                    set_condition(workload, kind, True, kind)
                if condition(workload, "Evicted"):
                    set_condition(workload, "Evicted", False, "QuotaReserved")
                return
            lower += [each for each in holders if each["spec"].get("priority", 0) < workload["spec"].get("priority", 0)]
        set_condition(workload, "QuotaReserved", False, "WaitingForQuota", f"insufficient unused quota for {chips}")
        if lower and not any(holds(each, "Evicted") for each in lower):
            self.evict(lower[-1], "Preempted")

    @staticmethod
    def evict(workload: Object, reason: str) -> None:
        set_condition(workload, "Evicted", True, reason, f"Evicted: {reason}")
        workload["status"]["schedulingStats"] = {"evictions": [{"count": 1, "reason": reason, "underlyingCause": ""}]}

    def control(self, workload: Object) -> None:
        """Does what Kueue's controller for batch Jobs does. Until the Job exists, nothing frees evicted quota."""
        job = self.jobs.get(workload["metadata"]["name"])
        if holds(workload, "Admitted") and not holds(workload, "Evicted"):
            waited = datetime.now(UTC) - datetime.fromisoformat(condition(workload, "Admitted")["lastTransitionTime"])
            if not workload["spec"].get("active", True):
                return self.evict(workload, "Deactivated")
            if not holds(workload, "PodsReady") and waited.total_seconds() > READY_SECONDS:
                return self.evict(workload, "PodsReadyTimeout")
        if job is None:
            if condition(workload, "PodsReady"):
                set_condition(workload, "Finished", True, "OwnerNotFound")
            return
        (pods,) = workload["spec"]["podSets"]
        ours, theirs = pods["template"]["spec"], job["spec"]["template"]["spec"]
        if pods["count"] != job["spec"]["parallelism"] or any(
            ours.get(key) != theirs.get(key) for key in ("containers", "initContainers")
        ):
            return set_condition(workload, "Finished", True, "OutOfSync")
        if holds(job, "Complete") or holds(job, "Failed"):
            return set_condition(workload, "Finished", True, "Succeeded" if holds(job, "Complete") else "Failed")
        ready = holds(workload, "PodsReady") or job["status"].get("ready", 0) >= pods["count"]
        set_condition(workload, "PodsReady", ready, "Started" if ready else "WaitForStart")
        runs = holds(workload, "Admitted") and not holds(workload, "Evicted")
        if job["spec"]["suspend"] == runs:
            self.set_running(job, workload, runs)
        elif holds(workload, "Evicted") and not job["status"].get("active"):
            workload["status"].pop("admission", None)
            for kind in ("QuotaReserved", "Admitted"):
                set_condition(workload, kind, False, "Pending")

    def set_running(self, job: Object, workload: Object, runs: bool) -> None:
        path = f"/apis/batch/v1/namespaces/{job['metadata']['namespace']}/jobs/{job['metadata']['name']}"
        if runs:
            (flavor,) = workload["status"]["admission"]["podSetAssignments"][0]["flavors"].values()
            template = {"spec": {"nodeSelector": self.flavors[flavor].get("spec", {}).get("nodeLabels", {})}}
            self.api("PATCH", path, {"spec": {"suspend": False, "template": template}})
            return
        self.api("PATCH", path, {"spec": {"suspend": True}})
        self.api("PATCH", f"{path}/status", {"status": {"startTime": None}})
        # The template's labels go back to the Workload's, apart from those of the Job controller.
        kept = workload["spec"]["podSets"][0]["template"]["metadata"].get("labels", {})
        own = [key for key in job["spec"]["template"]["metadata"]["labels"] if not key.endswith(JOB_LABELS)]
        self.api("PATCH", path, {"spec": {"template": {"metadata": {"labels": dict.fromkeys(own) | kept}}}})


def serve_pod_webhook(sandbox: Sandbox, stack: ExitStack) -> int:
    """Gates a pod that no Job owns, in a namespace that has a LocalQueue named default. Returns the port."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
            pod, patch = request["object"], []
            queues = sandbox.api("GET", f"{API}/namespaces/{request['namespace']}/localqueues")["items"]
            owners = Counter(each["kind"] for each in pod["metadata"].get("ownerReferences", []))
            if "default" in (each["metadata"]["name"] for each in queues) and not owners["Job"]:
                labels = {
                    **pod["metadata"].get("labels", {}),
                    f"{GROUP}/managed": "true",
                    f"{GROUP}/queue-name": "default",
                }
                patch = [
                    {"op": "add", "path": "/metadata/labels", "value": labels},
                    {"op": "add", "path": "/metadata/finalizers", "value": [f"{GROUP}/managed"]},
                    {"op": "add", "path": "/spec/schedulingGates", "value": [{"name": f"{GROUP}/admission"}]},
                ]
            response = {
                "uid": request["uid"],
                "allowed": True,
                "patchType": "JSONPatch",
                "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
            }
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps(
                    {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
                ).encode()
            )

        def log_message(self, *_: object) -> None:
            pass

    server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sandbox.folder / "pki/server.crt", sandbox.folder / "pki/server.key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    return server.server_port
