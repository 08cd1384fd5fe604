"""A QEMU guest whose real kubelet and containerd join a sandbox. scripts/build-guest.sh builds its disk."""

import hashlib
import io
import json
import os
import re
import shutil
import socket
import subprocess
import tarfile
from contextlib import suppress
from pathlib import Path

from local_cluster import PROGRAMS, ROOT, CommandError, run, wait_for

BUILT = Path(os.environ.get("TRIMTAB_GUEST", ROOT / "build" / "kubelet"))
BUSYBOX, PYTHON, OPERATOR = "localhost/busybox:1", "localhost/python:3", "localhost/trimtab-operator:test"
# The guest finds the sandbox's API server at the address of the Service "kubernetes", where pods look for it.
API_SERVER = "10.96.0.1:443"
CHIPS = 4
# An emulated processor is slow, and more so on a busy machine.
TIMEOUT = 900
# The kubelet's shutdownGracePeriod.
NOTICE = 75


def write_image(archive, tag, root, **config):
    """Packs a folder as an image of one layer, in the format of `docker save`."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as files:
        files.add(root, ".")
    description = {
        "architecture": "amd64",
        "os": "linux",
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]
    with tarfile.open(archive, "w") as image:
        for name, content in (
            ("layer.tar", layer.getvalue()),
            ("config.json", json.dumps(description).encode()),
            ("manifest.json", json.dumps(manifest).encode()),
        ):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            image.addfile(member, io.BytesIO(content))


def write_operator_image(archive):
    """Does what the Dockerfile's last stage does, with the operator that is already built."""
    root = archive.parent.with_name("operator-root")
    run(ROOT / "scripts" / "image-root.sh", PROGRAMS / "trimtab-operator", root)
    stated = dict(re.findall(r"^(USER|ENTRYPOINT) (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE))
    write_image(archive, OPERATOR, root, User=stated["USER"], Entrypoint=json.loads(stated["ENTRYPOINT"]))


def condition_of(resource, kind):
    return next((each["status"] for each in resource["status"].get("conditions", []) if each["type"] == kind), None)


class Guest:
    """One VM. Its disks outlast a shutdown, and its console goes to the sandbox's logs/NAME.log."""

    def __init__(self, sandbox, name, *images):
        self.sandbox, self.name = sandbox, name
        self.folder = sandbox.folder / "guests" / name
        self.log = sandbox.folder / "logs" / f"{name}.log"
        self.qemu = None
        self.boot_id = None

        seed = self.folder / "seed"
        seed.mkdir(parents=True)
        for file in ("ca.crt", "admin.crt", "admin.key"):
            shutil.copy(sandbox.folder / "pki" / file, seed)
        write_image(seed / "busybox.tar", BUSYBOX, BUILT / "busybox", Cmd=["/bin/sleep", "2147483647"])
        if PYTHON in images:
            write_image(seed / "python.tar", PYTHON, BUILT / "python")
        if OPERATOR in images:
            write_operator_image(seed / "operator.tar")
        run("mke2fs", "-q", "-t", "ext4", "-d", seed, self.folder / "seed.img", "200M")
        run("mke2fs", "-q", "-t", "ext4", "-m", "0", self.folder / "kubelet.img", "256M")
        run("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", BUILT / "root.img", self.folder / "root.qcow2")

    def _network(self):
        """With restrict=on, the forwarded port is all that the guest can reach."""
        loopback = self.sandbox.url("apiserver").removeprefix("https://")
        forward = f"guestfwd=tcp:{API_SERVER}-cmd:socat -lf /dev/null - TCP:{loopback}"
        return f"user,model=virtio-net-pci,restrict=on,ipv6=off,net=10.96.0.0/24,{forward}"

    def power_on(self):
        kernel = f"root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off systemd.hostname={self.name}"
        # On a busy machine the disks can take longer to appear than systemd's usual 90 seconds.
        kernel += f" systemd.default_timeout_start_sec={TIMEOUT} systemd.default_device_timeout_sec={TIMEOUT}"
        options = [
            ("-accel", "tcg"),
            ("-m", "1536"),
            ("-display", "none"),
            ("-kernel", BUILT / "kernel"),
            ("-initrd", BUILT / "initrd"),
            ("-append", kernel),
            ("-drive", "file=root.qcow2,if=virtio"),
            ("-drive", "file=seed.img,if=virtio,format=raw,readonly=on"),
            ("-drive", "file=kubelet.img,if=virtio,format=raw,cache=unsafe"),
            ("-device", "virtio-rng-pci"),
            ("-nic", self._network()),
            ("-serial", "stdio"),
            ("-monitor", "unix:monitor,server,nowait"),
        ]
        with self.log.open("a") as log:
            self.qemu = subprocess.Popen(
                ["qemu-system-x86_64", "-nodefaults", *(word for option in options for word in option)],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def is_on(self):
        return self.qemu is not None and self.qemu.poll() is None

    def wait_until_ready(self):
        """Waits for the kubelet of this boot, and then offers chips as a device plugin would."""
        self._wait_for_kubelet()
        self._offer_chips(CHIPS)

    def _wait_for_kubelet(self):
        def ready():
            if not self.is_on():
                raise CommandError(f"QEMU stopped. {self.log} ends with:\n{self.log.read_text()[-2000:]}")
            for node in self.sandbox.items("nodes", f"--field-selector=metadata.name={self.name}"):
                fresh = node["status"]["nodeInfo"]["bootID"] != self.boot_id
                if fresh and condition_of(node, "Ready") == "True" and not node["spec"].get("taints"):
                    return node
            return None

        self.boot_id = wait_for(f"node {self.name}", ready, TIMEOUT)["status"]["nodeInfo"]["bootID"]

    def _offer_chips(self, count):
        chips = {"nvidia.com/gpu": str(count)}
        status = {"capacity": chips, "allocatable": chips}
        self.sandbox.api("PATCH", f"/api/v1/nodes/{self.name}/status", {"status": status})

    def until(self, what, holds):
        wait_for(f"{what} on {self.name}", lambda: holds(self.sandbox.get("node", self.name)), TIMEOUT)

    def ensure_on(self):
        if not self.is_on():
            self.power_on()
            self.wait_until_ready()

    def shut_down(self):
        """Presses the power button and later cuts the power, as Compute Engine does to preempt a spot VM."""
        with socket.socket(socket.AF_UNIX) as monitor, suppress(subprocess.TimeoutExpired):
            monitor.connect(str(self.folder / "monitor"))
            monitor.sendall(b"system_powerdown\n")
            self.qemu.wait(NOTICE)
        self.cut_power()

    def cut_power(self):
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()

    def reboot(self):
        """The kubelet comes back before the chips do, as it does before a device plugin."""
        self.cut_power()
        self._offer_chips(0)
        self.power_on()
        self._wait_for_kubelet()
        # A node can be Ready before its kubelet has looked at the pods that it had.
        wait_for(f"{self.name} to reject the pods that need chips", lambda: not self._has_pods_with_chips(), TIMEOUT)
        self._offer_chips(CHIPS)

    def _has_pods_with_chips(self):
        selector = f"--field-selector=spec.nodeName={self.name},status.phase!=Failed,status.phase!=Succeeded"
        containers = [each for pod in self.sandbox.items("pods", selector) for each in pod["spec"]["containers"]]
        return any(each["resources"].get("limits", {}).get("nvidia.com/gpu", "0") != "0" for each in containers)

    def fill_disk(self):
        """From a critical pod, which the kubelet may not evict, so that it evicts the others."""
        filler = {
            "name": "filler",
            "image": BUSYBOX,
            "command": ["sh", "-c", "fallocate -l 180M /scratch/fill && sleep 86400"],
            "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
        }
        spec = {
            "nodeName": self.name,
            "priorityClassName": "system-node-critical",
            "terminationGracePeriodSeconds": 1,
            "containers": [filler],
            "volumes": [{"name": "scratch", "emptyDir": {}}],
        }
        self.sandbox.api("POST", "/api/v1/namespaces/kube-system/pods", {"metadata": {"name": "filler"}, "spec": spec})
        self.until("disk pressure", lambda node: condition_of(node, "DiskPressure") == "True")

    def free_disk(self):
        self.sandbox.kubectl("delete", "pod", "filler", "--namespace=kube-system", "--ignore-not-found")
        self.until("the end of disk pressure", lambda node: not node["spec"].get("taints"))
