"""A researcher's own job: converted, prepared on CPUs, mended, extended, and read after its node has gone."""

import json
import subprocess
import unittest

from harness import SandboxTest, template
from local_cluster import PROGRAMS, ROOT, CommandError, wait_for

# Meets rank 0 as Kubeflow's variables say, and counts to its argument from where it last stopped.
TRAINER = """
import os, pathlib, socket, sys, time
address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
while os.environ["RANK"] != "0":
    try:
        socket.create_connection(address)
        break
    except OSError:
        time.sleep(0.1)
else:
    socket.create_server(("", address[1])).accept()
    saved = pathlib.Path(os.environ["TRIMTAB_CHECKPOINT_PATH"])
    start = int(saved.read_text()) if saved.exists() else 0
    print("counting from", start, "to", int(sys.argv[1]), "on", os.environ["WORLD_SIZE"])
    saved.write_text(sys.argv[1])
"""


class ResearcherTest(SandboxTest):
    def phase(self, name, phase, attempts=1):
        return self.job_until(
            name, lambda status: status["phase"] == phase and len(status.get("attempts", [])) == attempts
        )

    def kept_logs(self):
        return [each for each in self.sandbox.items("configmaps") if "-log-" in each["metadata"]["name"]]

    def test_convert_prepare_fail_read_fix_finish_and_extend(self):
        self.add_pool("story-gpu")
        self.add_pool("story-cpu", machineType="n2-standard-8", capacity="Spot")
        job = json.loads(self.sandbox.trimtab("convert", ROOT / "examples/convert/pytorchjob.yaml", "-o", "json"))
        job["spec"].update(after=["data"], pools=["story-gpu"], checkpoint={"path": str(self.checkpoint("finetune"))})

        def apply(steps, argument):
            job["spec"]["work"] = {"steps": steps}
            job["spec"]["template"]["spec"]["containers"][0]["command"] = ["python3", "-c", TRAINER, argument]
            self.apply(job)

        apply(10, "1O")
        self.explained("finetune", "Placed", "DependencyMissing")
        self.add_job("data", gpu=None, cpu={}, work=None, checkpoint=None, template=template("sleep", "2"))
        prepared = self.phase("data", "Succeeded")
        self.assertEqual(prepared["placement"]["pools"], ["story-cpu"])
        self.assertGreater(prepared["cost"]["meter"]["settledMicroUSD"], 0)

        failed = self.phase("finetune", "Failed")
        self.assertGreaterEqual(failed["attempts"][0]["startTime"][:19], prepared["attempts"][0]["endTime"][:19])
        self.wait_until_empty("story-gpu")
        self.assertRegex(self.sandbox.trimtab("logs", "finetune"), r"(?s)Traceback.*invalid literal.*'1O'")

        apply(10, "10")
        finished = self.phase("finetune", "Succeeded", 2)
        self.assertGreater(finished["cost"]["spentUSD"], failed["cost"]["spentUSD"])
        apply(25, "25")
        self.phase("finetune", "Succeeded", 3)
        self.wait_until_empty("story-gpu")
        self.assertEqual(self.sandbox.trimtab("logs", "finetune"), "counting from 10 to 25 on 2\n")
        self.assertEqual(self.sandbox.trimtab("logs", "finetune", "--attempt=2"), "counting from 0 to 10 on 2\n")

        self.sandbox.kubectl("delete", "tj", "finetune")
        wait_for(
            "the logs to go", lambda: not [each for each in self.kept_logs() if "finetune" in each["metadata"]["name"]]
        )

    def test_logs_follow_a_running_job_through_an_edit(self):
        def script(ending):
            return template("sh", "-c", f'echo "attempt $TRIMTAB_ATTEMPT"; {ending}')

        self.add_pool("followed")
        self.add_job("followed", template=script("exec sleep 600"))
        command = [PROGRAMS / "trimtab", "logs", "followed", "-f", f"--kubeconfig={self.sandbox.folder / 'kubeconfig'}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as following:
            self.addCleanup(following.kill)
            self.assertEqual(following.stdout.readline(), "attempt 1\n")
            self.patch("tj", "followed", template=script("echo done"))
            self.assertEqual(following.stdout.read(), "attempt 2\ndone\n")
        self.assertEqual(following.returncode, 0)
        self.assertEqual(
            [each["end"] for each in self.phase("followed", "Succeeded", 2)["attempts"]], ["Edited", "Finished"]
        )

    def test_small_pods_of_a_gang_each_get_a_node(self):
        self.add_pool("wide", machineType="g2-standard-48")
        self.add_job("wide", gpu={"chips": 2, "chipsPerNode": 1})
        self.phase("wide", "Running")
        specs = [pod["spec"] for pod in self.pods("wide")]
        self.assertEqual(len({spec["nodeName"] for spec in specs}), 2)
        self.assertIn("podAntiAffinity", specs[0]["affinity"])

    def test_a_cpu_job_gets_a_node_from_the_autoscaler(self):
        self.add_pool("scaled-cpu", machineType="e2-standard-4", scaling="Autoscaler")
        self.add_job("scaled", gpu=None, cpu={}, template=template("true"))
        self.phase("scaled", "Succeeded")

    def test_explain_and_logs_need_only_the_edit_role(self):
        self.add_pool("mine")
        self.add_pool("dearer", machineType="a2-highgpu-1g")
        self.add_job("mine", pools=["mine", "dearer"], rightsizing="Recommend")
        self.explained("mine", "Profiled", "Measured")
        self.sandbox.kubectl("create", "serviceaccount", "researcher")
        self.sandbox.kubectl(
            "create", "rolebinding", "researcher", "--clusterrole=edit", "--serviceaccount=default:researcher"
        )
        config = json.loads(self.sandbox.kubectl("config", "view", "--minify", "--flatten", "--output=json"))
        config["users"][0]["user"] = {"token": self.sandbox.kubectl("create", "token", "researcher").strip()}
        file = self.sandbox.folder / "researcher.kubeconfig"
        file.write_text(json.dumps(config))

        def as_researcher(command):
            return subprocess.check_output([PROGRAMS / "trimtab", command, "mine", f"--kubeconfig={file}"], text=True)

        self.assertRegex(as_researcher("explain"), r"(?s)^default/mine is Running on 1 × .* in dearer .*\nReceipt")
        self.assertIn("resumed from 0", as_researcher("logs"))

    def test_bad_fields_are_refused_by_name(self):
        for field, spec in {
            "logPattern": {"progress": {"logPattern": "step (\\d+"}},
            "chipsPerNode": {"gpu": {"chips": 4, "chipsPerNode": 3}},
        }.items():
            with self.assertRaisesRegex(CommandError, rf"spec\.\w+\.{field}"):
                self.add_job("refused", **spec)

    def test_the_chart_value_takes_away_both_the_logs_and_the_rights(self):
        def may(*what):
            try:
                self.sandbox.kubectl(
                    "auth", "can-i", *what, "--as=system:serviceaccount:trimtab-system:trimtab-operator"
                )
            except CommandError:
                return False
            return True

        rights = [("get", "pods", "--subresource=log"), ("create", "configmaps")]
        self.assertEqual([may(*each) for each in rights], [True, True])
        self.addCleanup(self.sandbox.upgrade)
        self.sandbox.upgrade("jobLogs.enabled=false")
        wait_for("the rights to go", lambda: not any(may(*each) for each in rights))
        self.add_pool("unread")
        self.add_job("unread", template=template("echo", "secret"))
        self.phase("unread", "Succeeded")
        self.wait_until_empty("unread")
        self.assertEqual([each for each in self.kept_logs() if "unread" in each["metadata"]["name"]], [])
        self.assertNotIn("forbidden", (self.sandbox.folder / "logs/operator.log").read_text())


if __name__ == "__main__":
    unittest.main()
