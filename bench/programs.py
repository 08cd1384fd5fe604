"""Runs the trimtab program for the benchmarks."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

TRIMTAB = Path(os.environ.get("TRIMTAB_BIN", Path(__file__).resolve().parent.parent / "build" / "bin"), "trimtab")
Object = dict[str, Any]
# These keys make a scenario less kind: refusals are slow, and readings are late.
LATE_WORLD = {"refusalSeconds": 600, "metricLagSeconds": 180}


def job_manifest(name: str, spec: Object) -> Object:
    template = {"spec": {"containers": [{"name": "trainer", "image": "example/train"}]}}
    return {
        "apiVersion": "trimtab.dev/v1alpha1",
        "kind": "TrainingJob",
        "metadata": {"name": name},
        "spec": {"template": template, **spec},
    }


def pool_manifest(name: str, spec: Object) -> Object:
    return {"apiVersion": "trimtab.dev/v1alpha1", "kind": "AcceleratorPool", "metadata": {"name": name}, "spec": spec}


def _run(arguments: list[str], document: Object) -> Object:
    output: Object = json.loads(
        subprocess.check_output([TRIMTAB, *arguments, "-o", "json"], input=json.dumps(document), text=True)
    )
    return output


def plan(job: Object, pools: list[Object]) -> Object:
    return _run(["plan", "-", "--pools", "-"], {"kind": "List", "items": [job, *pools]})


def simulate(scenario: Object) -> Object:
    return _run(["simulate", "-"], scenario)
