"""Each route of install-cluster-tools.sh, with a local server in place of the projects' release sites."""

import hashlib
import http.server
import io
import os
import re
import shutil
import socketserver
import subprocess
import tarfile
import tempfile
import threading
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "install-cluster-tools.sh"
TOOLS = ["etcd", "helm", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "prometheus"]
UTILITIES = "awk bash curl dirname gzip install ln mkdir mktemp realpath rm sha256sum tar uname"
ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]


def program(name):
    return f"#!/bin/sh\necho released {name}\n".encode()


def archive(member):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        info = tarfile.TarInfo(member)
        info.size = len(program(Path(member).name))
        tar.addfile(info, io.BytesIO(program(Path(member).name)))
    return buffer.getvalue()


def published_files():
    """What each project publishes, laid out as it does."""
    version = dict(re.findall(r"(\w+)=(\d+\.\d+\.\d+)", SCRIPT.read_text()))
    files = {}
    for tool in TOOLS[2:6]:
        path = f"/dl.k8s.io/release/v{version['kubernetes']}/bin/linux/{ARCH}/{tool}"
        files |= {path: program(tool), f"{path}.sha256": hashlib.sha256(program(tool)).hexdigest().encode()}
    helm, etcd = f"helm-v{version['helm']}-linux-{ARCH}", f"etcd-v{version['etcd']}-linux-{ARCH}"
    prometheus = f"prometheus-{version['prometheus']}.linux-{ARCH}"
    for folder, name, member, sums in (
        ("/get.helm.sh", helm, f"linux-{ARCH}/helm", f"{helm}.tar.gz.sha256sum"),
        (f"/github.com/etcd-io/etcd/releases/download/v{version['etcd']}", etcd, f"{etcd}/etcd", "SHA256SUMS"),
        (
            f"/github.com/prometheus/prometheus/releases/download/v{version['prometheus']}",
            prometheus,
            f"{prometheus}/prometheus",
            "sha256sums.txt",
        ),
    ):
        content = files[f"{folder}/{name}.tar.gz"] = archive(member)
        files[f"{folder}/{sums}"] = (
            f"{'0' * 64}  other.zip\n{hashlib.sha256(content).hexdigest()}  {name}.tar.gz\n".encode()
        )
    return files


class InstallTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.path = self.folder / "path"
        self.path.mkdir()
        for utility in UTILITIES.split():
            (self.path / utility).symlink_to(shutil.which(utility))
        self.files, self.requests = files, requests = published_files(), []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.path)
                self.send_response(200 if self.path in files else 404)
                self.end_headers()
                self.wfile.write(files.get(self.path, b""))

            def log_message(self, *_):
                pass

        self.server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.server.serve_forever).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)

    def put_on_path(self, name, script):
        (self.path / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.path / name).chmod(0o755)

    def install(self):
        environment = {
            "PATH": str(self.path),
            "TRIMTAB_RELEASE_MIRROR": f"http://127.0.0.1:{self.server.server_address[1]}",
        }
        return subprocess.run([SCRIPT, self.folder / "tools"], env=environment, capture_output=True, text=True)

    def output_of(self, tool):
        return subprocess.check_output([self.folder / "tools" / "bin" / tool], text=True).strip()

    def test_releases_are_installed_once_and_announced(self):
        done = self.install()
        self.assertEqual(done.returncode, 0, done.stderr)
        for tool in TOOLS:
            self.assertEqual(self.output_of(tool), f"released {tool}")
            self.assertIn(f"Installing {tool} from its official release", done.stderr)
        self.requests.clear()
        self.assertEqual((self.install().stderr, self.requests), ("", []))

    def test_a_download_that_fails_its_checksum_is_not_installed(self):
        self.files[next(path for path in self.files if path.endswith("/kubectl"))] = b"tampered"
        done = self.install()
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("the checksum of kubectl is not the published one", done.stderr)
        self.assertFalse((self.folder / "tools" / "bin" / "kubectl").exists())

    def test_path_comes_first_and_a_failing_conda_falls_through(self):
        self.put_on_path("kubectl", "echo my own")
        self.put_on_path("mamba", f'echo "$@" > {self.folder}/asked; exit 1')
        self.assertEqual(self.install().returncode, 0)
        self.assertEqual((self.output_of("kubectl"), self.output_of("helm")), ("my own", "released helm"))
        asked = (self.folder / "asked").read_text()
        self.assertRegex(asked, "--override-channels --channel conda-forge .*kubernetes-server=")
        self.assertNotIn("kubernetes-client", asked)

    def test_a_conda_that_works_is_preferred_to_downloads(self):
        self.put_on_path("conda", "exit 0")
        self.assertEqual((self.install().returncode, self.requests), (0, []))
        self.assertEqual(
            (self.folder / "tools" / "bin" / "etcd").readlink(), self.folder / "tools" / "conda" / "bin" / "etcd"
        )


if __name__ == "__main__":
    unittest.main()
