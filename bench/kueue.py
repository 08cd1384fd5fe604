"""Kueue for a sandbox: the real program if TRIMTAB_KUEUE names one, and otherwise a stand-in."""

import base64
import json
import os
import socket
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

from kueue_stand_in import API, CHIPS, GROUP, READY_SECONDS, StandIn, holds, serve_pod_webhook
from local_cluster import CommandError, Object, Sandbox, wait_for

__all__ = ["API", "holds", "install", "queue", "resource"]

PROGRAM = os.environ.get("TRIMTAB_KUEUE", "")
PUBLISHED = Path(os.environ.get("TRIMTAB_REFERENCE_DATA", "")) / "crds"
KINDS = {
    "Workload": "workloads",
    "LocalQueue": "localqueues",
    "ClusterQueue": "clusterqueues",
    "ResourceFlavor": "resourceflavors",
    "WorkloadPriorityClass": "workloadpriorityclasses",
    "Topology": "topologies",
    "AdmissionCheck": "admissionchecks",
    "ProvisioningRequestConfig": "provisioningrequestconfigs",
    "Cohort": "cohorts",
    "MultiKueueCluster": "multikueueclusters",
    "MultiKueueConfig": "multikueueconfigs",
}


def resource(kind: str, name: str, **fields: object) -> Object:
    return {"apiVersion": f"{GROUP}/v1beta2", "kind": kind, "metadata": {"name": name}, **fields}


def queue(name: str, quotas: dict[str, int], chips: str = CHIPS[0], local: str = "") -> list[Object]:
    """A ClusterQueue and a LocalQueue, with quota in the flavors that `quotas` names."""
    flavors = [
        {"name": flavor, "resources": [{"name": chips, "nominalQuota": count}]} for flavor, count in quotas.items()
    ]
    spec = {
        "namespaceSelector": {},
        "preemption": {"withinClusterQueue": "LowerPriority"},
        "resourceGroups": [{"coveredResources": [chips], "flavors": flavors}],
    }
    return [
        resource("ClusterQueue", name, spec=spec),
        resource("LocalQueue", local or name, spec={"clusterQueue": name}),
    ]


def definition(kind: str, plural: str) -> str:
    published = PUBLISHED / f"{GROUP}_{plural}.yaml"
    if published.exists():
        return published.read_text()
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": GROUP,
        "names": {"kind": kind, "plural": plural},
        "scope": "Namespaced" if kind in ("Workload", "LocalQueue") else "Cluster",
        "versions": [
            {"name": "v1beta2", "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
        ],
    }
    metadata = {"name": f"{plural}.{GROUP}"}
    return json.dumps(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": metadata,
            "spec": spec,
        }
    )


def start_program(sandbox: Sandbox, stack: ExitStack) -> int:
    """Returns the port of its webhooks."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port: int = free.getsockname()[1]
    folder = sandbox.folder / "run" / "kueue"
    folder.mkdir()
    for kind in ("crt", "key"):
        (folder / f"tls.{kind}").symlink_to(sandbox.folder / "pki" / f"server.{kind}")
    settings = {
        "apiVersion": f"config.{GROUP}/v1beta2",
        "kind": "Configuration",
        "webhook": {"host": "127.0.0.1", "port": port, "certDir": str(folder)},
        "health": {"healthProbeBindAddress": "127.0.0.1:0"},
        "metrics": {"bindAddress": "0"},
        "leaderElection": {"leaderElect": False},
        "internalCertManagement": {"enable": False},
        "integrations": {"frameworks": ["batch/job", "pod"]},
        "waitForPodsReady": {"timeout": f"{READY_SECONDS}s"},
        "featureGates": {"VisibilityOnDemand": False},
    }
    (folder / "config.json").write_text(json.dumps(settings))
    log = stack.enter_context((sandbox.folder / "logs" / "kueue.log").open("w"))
    # Kueue insists on a certificate at this path, even with metrics off, so it gets an /etc of its own.
    script = (
        'mount -t tmpfs none /etc && mkdir -p /etc/kueue/metrics && ln -s "$0" /etc/kueue/metrics/certs && exec "$@"'
    )
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder), PROGRAM]
    command += [f"--config={folder / 'config.json'}", f"--kubeconfig={sandbox.folder / 'kubeconfig'}"]
    process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
    stack.callback(process.kill)

    def listens() -> bool:
        if process.poll() is not None:
            raise CommandError(f"Kueue has exited:\n{Path(log.name).read_text()[-2000:]}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for("Kueue's webhooks", listens)
    return port


def register_webhooks(sandbox: Sandbox, port: int, targets: list[tuple[str, str, str]]) -> None:
    authority = base64.b64encode((sandbox.folder / "pki/ca.crt").read_bytes()).decode()
    for verb, kind in (("mutate", "Mutating"), ("validate", "Validating"))[: 2 if PROGRAM else 1]:
        hooks = [
            {
                "name": f"{name}.{GROUP}",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {
                    "url": f"https://127.0.0.1:{port}/{verb}-{group.replace('.', '-')}-{version}-{name}",
                    "caBundle": authority,
                },
                "rules": [
                    {
                        "apiGroups": [group],
                        "apiVersions": [version],
                        "resources": [f"{name}s"],
                        "operations": ["CREATE", "UPDATE"][: 1 if verb == "mutate" else 2],
                    }
                ],
            }
            for group, version, name in targets
        ]
        path = f"/apis/admissionregistration.k8s.io/v1/{kind.lower()}webhookconfigurations"
        sandbox.api("POST", path, {"metadata": {"name": "kueue"}, "webhooks": hooks})


def install(sandbox: Sandbox, stack: ExitStack) -> None:
    """Installs Kueue in a running sandbox. It runs until the stack is closed."""
    for kind, plural in KINDS.items():
        sandbox.kubectl("create", "--filename=-", stdin=definition(kind, plural))
    sandbox.kubectl("wait", "--for=condition=Established", "crd", "--all")
    pods = ("", "v1", "pod")
    if PROGRAM:
        return register_webhooks(
            sandbox, start_program(sandbox, stack), [pods, ("batch", "v1", "job"), (GROUP, "v1beta2", "workload")]
        )
    register_webhooks(sandbox, serve_pod_webhook(sandbox, stack), [pods])
    stand_in = StandIn(sandbox)
    thread = threading.Thread(target=stand_in.run)
    thread.start()
    stack.callback(thread.join)
    stack.callback(stand_in.stopped.set)
