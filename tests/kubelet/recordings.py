"""The pods in tests/fixtures/kubelet, each as the API server held it under a real kubelet."""

import json
import re

from local_cluster import ROOT

FIXTURES = ROOT / "tests" / "fixtures" / "kubelet"


def record(name, pod):
    metadata = ("name", "namespace", "uid", "labels", "annotations", "finalizers", "creationTimestamp")
    metadata += ("deletionTimestamp", "deletionGracePeriodSeconds")
    spec = ("nodeName", "restartPolicy", "terminationGracePeriodSeconds", "initContainers", "containers", "volumes")
    trimmed = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {key: pod["metadata"][key] for key in metadata if key in pod["metadata"]},
        "spec": {key: pod["spec"][key] for key in spec if key in pod["spec"]},
        "status": pod["status"],
    }
    FIXTURES.mkdir(parents=True, exist_ok=True)
    (FIXTURES / f"{name}.json").write_text(json.dumps(trimmed, indent=1) + "\n")


def recorded(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


def essence(pod):
    """What a controller can tell from a pod, without the times, IDs and amounts that differ between runs."""

    def words(message):
        return re.sub(r"\d+(Ki|Mi)?", "N", message or "")

    def state(states):
        return {
            kind: {
                "reason": each.get("reason"),
                "exitCode": each.get("exitCode"),
                "message": words(each.get("message")),
                "times": [key for key in ("startedAt", "finishedAt") if each.get(key)],
            }
            for kind, each in states.items()
        }

    status = pod["status"]
    return {
        "deleted": "deletionTimestamp" in pod["metadata"],
        "phase": status["phase"],
        "reason": status.get("reason"),
        "message": words(status.get("message")),
        "conditions": {
            each["type"]: (each["status"], each.get("reason"), words(each.get("message")))
            for each in status.get("conditions", [])
        },
        "containers": {
            each["name"]: {
                **{key: each[key] for key in ("ready", "started", "restartCount")},
                **{key: state(each.get(key, {})) for key in ("state", "lastState")},
            }
            for each in status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        },
    }
