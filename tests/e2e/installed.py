"""Checks for a Trimtab that is installed somewhere other than the checkout."""

import json
import subprocess

from api_proxy import operator_command
from harness import template
from local_cluster import run


def completes_a_job(test, command):
    test.sandbox.command("stop", "operator")
    operator = subprocess.Popen(command, cwd="/", stderr=subprocess.DEVNULL)
    test.addCleanup(operator.wait)
    test.addCleanup(operator.terminate)
    name = test.group[:20].strip("-")
    test.add_pool(name)
    test.add_job(name, template=template("true"))
    test.job_until(name, lambda status: status["phase"] == "Succeeded")


def check_prefix(test, prefix):
    example = prefix / "share/doc/trimtab/examples/llama-8b.yaml"
    test.assertTrue(
        json.loads(run("env", "--chdir=/", prefix / "bin/kubectl-trimtab", "plan", example, "-o", "json"))["choice"]
    )
    test.assertIn(
        "kind: CustomResourceDefinition", test.sandbox.helm("show", "crds", prefix / "share/trimtab/charts/trimtab")
    )
    completes_a_job(test, [prefix / "bin/trimtab-operator", *operator_command(test.sandbox)[1:]])
