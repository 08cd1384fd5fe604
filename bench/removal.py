#!/usr/bin/env python3
"""Measures how long after its idleTimeout a node's deletion is requested, with the operator's default timings."""

import json
import re
import statistics
import time
from datetime import datetime

from local_cluster import Sandbox, temporary_sandbox, wait_for

POOLS = "/apis/trimtab.dev/v1alpha1/acceleratorpools"
IDLE_TIMEOUT = 10


def delay_of(sandbox: Sandbox, name: str) -> float:
    status = wait_for("an idle node", lambda: sandbox.get("acceleratorpool", name)["status"].get("idleNodes"))[0]
    log = sandbox.folder / "logs" / "stand-ins.log"
    line = wait_for(
        "its deletion", lambda: re.search(rf"(\S+) info +deleting instance {status['name']}", log.read_text())
    )
    return (datetime.fromisoformat(line[1]) - datetime.fromisoformat(status["since"])).total_seconds() - IDLE_TIMEOUT


def main() -> None:
    with temporary_sandbox() as sandbox:
        sandbox.restart_operator_without("--cordon-settle", "--cloud-interval", "--status-interval")
        delays = []
        for number in range(5):
            name = f"idle-{number}"
            spec = {
                "machineType": "g2-standard-8",
                "scaling": "Operator",
                "idleTimeout": f"{IDLE_TIMEOUT}s",
                "minNodes": 1,
            }
            pool = {
                "apiVersion": "trimtab.dev/v1alpha1",
                "kind": "AcceleratorPool",
                "metadata": {"name": name},
                "spec": spec,
            }
            sandbox.api("POST", POOLS, pool)
            time.sleep(IDLE_TIMEOUT / 2)
            sandbox.api("PATCH", f"{POOLS}/{name}", {"spec": {"minNodes": 0}})
            delays.append(delay_of(sandbox, name))
    print(json.dumps({"medianSeconds": statistics.median(delays), "worstSeconds": max(delays)}))


if __name__ == "__main__":
    main()
