"""The example trainers on the real frameworks: moved, resized, preempted and killed, against undisturbed runs."""

import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import SandboxTest, in_bucket, template
from local_cluster import PROGRAMS, ROOT, wait_for

ENDLESS, SAVE_EVERY = 1_000_000, 50

# Holds each attempt until the test says where it is to end, so that no trainer can outrun the test.
GATE = """
file=$0/$TRIMTAB_ATTEMPT
until [ -e "$file.flag" ]; do sleep 0.1; done
read -r flag <"$file.flag"
echo $$$$ >"$file.pid"
export OMP_NUM_THREADS=1
copy() { trap '' TERM; tee "$file.$TRIMTAB_NODE_RANK.$1"; }
exec "$@" "$flag" > >(copy log) 2> >(copy err >&2)
"""

NETWORK = """
import os, socket, sys
own = os.environ["POD_IP"]
assert socket.gethostname() == os.environ["POD_NAME"].rsplit("-", 1)[0], socket.gethostname()
assert socket.gethostbyname(socket.gethostname()) == own
for listens in ("", "127.0.0.1"):
    with socket.create_server((listens, 0)) as server:
        address, port = server.getsockname()
        assert address == own, address
        for name in ("localhost", "::1", "::ffff:127.0.0.1", socket.gethostname()):
            socket.create_connection((name, port)).close()
assert socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1]))), "localhost reached beyond the pod"
"""

# Runs the PyTorch example, and checks that Gloo's threads end with its process group.
GLOO_THREADS = """
import pathlib, train_pytorch, torch.distributed as dist
init, destroy = dist.init_process_group, dist.destroy_process_group
def running():
    return any("pt_gloo" in name.read_text() for name in pathlib.Path("/proc/self/task").glob("*/comm"))
def checked_destroy():
    assert running()
    destroy()
    assert not running(), "Gloo's threads outlived the process group"
    print("checked")
dist.init_process_group = lambda backend: init(backend, store=dist.HashStore(), rank=0, world_size=1)
dist.destroy_process_group = checked_destroy
train_pytorch.start_http_server = lambda port: None
train_pytorch.main()
"""


def setUpModule():
    # Pods inherit this PATH, on which python3 has JAX, and torchrun brings its own Python.
    folders = [PROGRAMS.parent / "tools" / name / "bin" for name in ("jax", "pytorch")]
    if not all(folder.is_dir() for folder in folders):
        raise RuntimeError(f"run scripts/install-frameworks.sh {PROGRAMS.parent / 'tools'}")
    os.environ["PATH"] = os.pathsep.join([*map(str, folders), os.environ["PATH"]])


class Run:
    """One of the examples as a job on a test's pools, with its output in files that outlast the nodes."""

    def __init__(self, test, example, name, bucket=False, **spec):
        self.test, self.name = test, name
        self.folder = test.sandbox.folder / "runs" / name
        self.folder.mkdir(parents=True)
        self.checkpoints = self.folder / "checkpoints"
        self.steps_flag, save_flag = {"huggingface": ("--max_steps", "--save_steps")}.get(
            example, ("--steps", "--save-every")
        )
        lines = test.sandbox.kubectl(
            "create", "-k", ROOT / "examples" / example, "--dry-run=client", '--output=jsonpath={@}{"\\n"}'
        )
        by_kind = {each["kind"]: each for each in map(json.loads, lines.splitlines())}
        job = by_kind.pop("TrainingJob")["spec"]
        for each in by_kind.values():
            test.apply(each)
        trainer = job["template"]["spec"]["containers"][0]
        trainer["command"] = ["bash", "-c", GATE, str(self.folder), *trainer["command"]]
        trainer["args"].append(f"{save_flag}={SAVE_EVERY}")
        job["work"].update(steps=ENDLESS, expectedRuntime="1d")
        job["checkpoint"]["path"] = str(self.checkpoints)
        if bucket:
            job["checkpoint"].update(path=f"/bucket/{name}", sizeGiB=0.001)
            in_bucket(job["template"])
            job["template"]["spec"]["volumes"][1] = {"name": "checkpoints", "emptyDir": {}}
            for each in by_kind.values():
                test.member.kubectl("apply", "--filename=-", stdin=json.dumps(each))
        test.add_job(name, **{**job, **spec})

    def log(self, attempt):
        return "\n".join(file.read_text(errors="replace") for file in sorted(self.folder.glob(f"{attempt}.0.*")))

    def said(self, attempt, pattern):
        """Waits for rank 0 to print a line that matches, and returns the pattern's groups."""
        try:
            return wait_for(pattern, lambda: re.search(f"^{pattern}\n", self.log(attempt), re.MULTILINE)).groups()
        except TimeoutError:
            described = self.test.sandbox.kubectl("describe", "tj", self.name)
            self.test.fail(f"attempt {attempt} never said {pattern!r}\n{self.log(attempt)[-4000:]}\n{described}")

    def release(self, attempt, until=ENDLESS):
        draft = self.folder / "draft"
        draft.write_text(f"{self.steps_flag}={until}\n")
        draft.replace(self.folder / f"{attempt}.flag")

    def began(self, attempt):
        """The step that the attempt resumed from, and its number of processes."""
        return tuple(map(int, self.said(attempt, r"starting at step (\d+) on (\d+) processes")))

    def train(self, attempt):
        """Lets the attempt pass a periodic checkpoint, as the operator sees through the gauge or the log."""
        self.release(attempt)
        goal = self.began(attempt)[0] + SAVE_EVERY
        self.test.job_until(self.name, lambda status: status.get("progress", {}).get("step", 0) > goal)

    def stopped(self, attempt):
        return int(self.said(attempt, r"saved and stopped at step (\d+)")[0])

    def loss(self, attempt, step):
        return float(self.said(attempt, rf"step {step} loss (\S+)")[0])

    def succeeded(self):
        status = self.test.job_until(self.name, lambda status: status["phase"] in ("Succeeded", "Failed"))
        self.test.assertEqual(status["phase"], "Succeeded", status)
        return status


class FrameworksTest(SandboxTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.member = cls.join("west")

    def preempt(self, run, attempt, sandbox):
        """Takes rank 1's node, so that rank 0 has to hear of it from the other."""
        labels = f"trimtab.dev/job={run.name},trimtab.dev/attempt={attempt},batch.kubernetes.io/job-completion-index=1"
        (pod,) = sandbox.items("pods", f"--selector={labels}")
        sandbox.command("preempt", pod["spec"]["nodeName"])

    def shrink(self, run):
        """Leaves the job enough for one node at a dollar an hour."""
        self.patch("tj", run.name, gpu={"minChips": 1}, goal={"maxHourlyUSD": 1.5})

    def finish_beside_undisturbed(self, run, example, story):
        """Ends the run, whose attempts must be `story`: each one's pool, number of processes and end."""
        last = len(story)
        # Soon after the resume, when anything missing from the checkpoint still shows in the loss.
        steps = run.stopped(last - 1) + 10
        run.release(last, steps)
        undisturbed = Run(self, example, f"{example}-undisturbed", gpu={"chips": 1}, tpu=None, overrides=None)
        undisturbed.release(1, steps)

        status = run.succeeded()
        self.assertEqual(
            [(each["placement"]["pools"][0], run.began(each["number"])[1], each["end"]) for each in status["attempts"]],
            story,
        )
        self.assertEqual(status["failures"], 0)
        for attempt in range(1, last):
            self.assertEqual(run.began(attempt + 1)[0], run.stopped(attempt), "the resume lost steps")
        self.assertEqual(len(undisturbed.succeeded()["attempts"]), 1)
        self.assertEqual(undisturbed.began(1), (0, 1))
        expected = undisturbed.loss(1, steps)
        self.assertAlmostEqual(run.loss(last, steps), expected, delta=expected * 1e-4)

    def test_jax_moves_from_a_gpu_to_a_slice_in_another_cluster_and_is_preempted(self):
        self.add_pool("jax-gpu", capacity="OnDemand", maxNodes=1)
        self.add_pool(
            "jax-slice", capacity="Spot", machineType="ct5lp-hightpu-4t", topology="2x4", maxNodes=2, cluster="west"
        )
        run = Run(
            self,
            "jax",
            "jax",
            bucket=True,
            clusters=["local", "west"],
            gpu={"chips": 1},
            tpu={"chips": 8},
            capacity="OnDemand",
        )
        run.train(1)
        self.patch("tj", "jax", capacity="SpotOnly")
        run.train(2)
        self.preempt(run, 2, self.member)
        story = [("jax-gpu", 1, "Moved"), ("jax-slice", 2, "Preempted"), ("jax-slice", 2, "Finished")]
        self.finish_beside_undisturbed(run, "jax", story)

    def test_pytorch_is_preempted_and_shrinks(self):
        self.add_pool("torch", capacity="Spot", maxNodes=3, nodeHourlyUSD=1)
        run = Run(self, "pytorch", "pytorch", gpu={"chips": 2})
        run.train(1)
        self.preempt(run, 1, self.sandbox)
        run.train(2)
        self.shrink(run)
        story = [("torch", 2, "Preempted"), ("torch", 2, "Moved"), ("torch", 1, "Finished")]
        self.finish_beside_undisturbed(run, "pytorch", story)

    def test_killed_trainer_loses_at_most_one_interval(self):
        self.add_pool("killed", maxNodes=1)
        run = Run(self, "pytorch", "killed", gpu={"chips": 1}, retries=1)
        run.train(1)
        torchrun = int((run.folder / "1.pid").read_text())
        children = Path(f"/proc/{torchrun}/task/{torchrun}/children").read_text().split()
        (worker,) = (each for each in children if Path(f"/proc/{each}/exe").resolve().name.startswith("python"))
        os.kill(int(worker), signal.SIGKILL)
        self.running("killed", attempt=2)
        reached = int(re.findall(r"^step (\d+)", run.log(1), re.MULTILINE)[-1])
        cut_short = run.checkpoints / str(reached + SAVE_EVERY)
        cut_short.mkdir()
        (cut_short / "__0_0.distcp").touch()

        run.release(2, reached + 1)
        self.assertEqual([each["end"] for each in run.succeeded()["attempts"]], ["Failed", "Finished"])
        self.assertIn(reached - run.began(2)[0], range(SAVE_EVERY + 1))

    def test_hugging_face_is_preempted_skips_a_partial_checkpoint_and_shrinks(self):
        self.add_pool("hf", capacity="Spot", maxNodes=3, nodeHourlyUSD=1)
        run = Run(self, "huggingface", "huggingface", gpu={"chips": 2})
        run.train(1)
        self.preempt(run, 1, self.sandbox)
        cut_short = run.checkpoints / f"checkpoint-{run.stopped(1) + 1}"
        cut_short.mkdir()
        (cut_short / "trainer_state.json").write_text('{"global_step":')
        run.train(2)
        self.shrink(run)
        story = [("hf", 2, "Preempted"), ("hf", 2, "Moved"), ("hf", 1, "Finished")]
        self.finish_beside_undisturbed(run, "huggingface", story)

    def test_hugging_face_is_measured_from_its_progress_bar_and_moved(self):
        self.add_pool("bar-dear", maxNodes=1, nodeHourlyUSD=10)
        run = Run(self, "huggingface", "bar", gpu={"chips": 1})
        self.patch("tj", "bar", work={"steps": None, "expectedRuntime": None})
        run.train(1)
        self.explained("bar", "Profiled", "Measured")
        self.add_pool("bar-cheap", maxNodes=1, nodeHourlyUSD=1)
        status = self.running("bar", attempt=2, pool="bar-cheap")
        self.assertEqual([status["progress"][key] for key in ("signal", "totalSteps")], ["Log", ENDLESS])
        self.assertGreater(status["measurements"][0]["stepsPerSecond"], 0)
        self.assertEqual(status["attempts"][0]["end"], "Moved")
        self.assertGreater(run.stopped(1), SAVE_EVERY)

    def test_pod_has_its_own_localhost_and_name(self):
        self.add_pool("network", maxNodes=1)
        port = json.loads((self.sandbox.folder / "endpoints.json").read_text())["prometheus"].rsplit(":", 1)[1]
        pod = template("python3", "-c", NETWORK, port)
        pod["spec"]["containers"][0]["env"] = [
            {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}
            for name, path in (("POD_IP", "status.podIP"), ("POD_NAME", "metadata.name"))
        ]
        self.add_job("network", template=pod, retries=0)
        status = self.job_until("network", lambda status: status["phase"] in ("Succeeded", "Failed"))
        self.assertEqual(status["phase"], "Succeeded", status)


class PyTorchExitTest(unittest.TestCase):
    def test_nothing_is_left_that_can_deadlock_the_exit(self):
        python = PROGRAMS.parent / "tools/pytorch/bin/python"
        with tempfile.TemporaryDirectory() as folder:
            output = subprocess.check_output(
                [python, "-B", "-c", GLOO_THREADS, "--steps=1", f"--checkpoint-dir={folder}"],
                cwd=ROOT / "examples/pytorch",
                env={"LOCAL_RANK": "0", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""},
                text=True,
            )
        self.assertIn("checked", output)


class MissingDriverTest(unittest.TestCase):
    def test_a_trainer_that_was_given_gpus_refuses_the_cpu(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            coordinator = f"127.0.0.1:{probe.getsockname()[1]}"
        variables = {
            **{"TRIMTAB_ACCELERATOR": "gpu", "CUDA_VISIBLE_DEVICES": "", "LOCAL_RANK": "0", "HF_HUB_OFFLINE": "1"},
            **{"JAX_PLATFORMS": "cpu", "JAX_NUM_PROCESSES": "1", "JAX_PROCESS_ID": "0"},
            **{"JAX_COORDINATOR_ADDRESS": coordinator, "JAX_COORDINATOR_BIND_ADDRESS": coordinator},
        }
        for example, tools in (("pytorch", "pytorch"), ("huggingface", "pytorch"), ("jax", "jax")):
            with self.subTest(example), tempfile.TemporaryDirectory() as folder:
                python = PROGRAMS.parent / "tools" / tools / "bin" / "python"
                script = ROOT / "examples" / example / f"train_{example}.py"
                command = [python, "-B", script, "--steps=1", f"--checkpoint-dir={folder}"]
                done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
                self.assertEqual(done.returncode, 1)
                self.assertIn("LD_LIBRARY_PATH", done.stderr)


if __name__ == "__main__":
    unittest.main()
