"""Drives a sandbox through its own commands, kubectl and its API server. The demo and the tests share it."""

import argparse
import gzip
import http.client
import json
import os
import shutil
import ssl
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
CHART = ROOT / "charts" / "trimtab"
PROGRAMS = Path(os.environ.get("TRIMTAB_BIN", ROOT / "build" / "bin"))

T = TypeVar("T")
Object = dict[str, Any]

# What the tests poll. Starting kubectl for each look would take most of a small machine.
COLLECTIONS = {
    "tj": "/apis/trimtab.dev/v1alpha1{}/trainingjobs",
    "acceleratorpool": "/apis/trimtab.dev/v1alpha1/acceleratorpools",
    "job": "/apis/batch/v1{}/jobs",
    "pod": "/api/v1{}/pods",
    "event": "/api/v1{}/events",
    "node": "/api/v1/nodes",
}
LOOK = argparse.ArgumentParser()
LOOK.add_argument("kind")
LOOK.add_argument("name", nargs="?", default="")
LOOK.add_argument("-n", "--namespace", default="default")
LOOK.add_argument("-A", "--all-namespaces", action="store_true")
LOOK.add_argument("-l", "--selector", default="")
LOOK.add_argument("--field-selector", default="")


class CommandError(Exception):
    def __init__(self, message: str, code: int = 1, output: str = "") -> None:
        super().__init__(message)
        self.code, self.output = code, output


def run(*command: str | Path, stdin: str | None = None) -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise CommandError(f"{' '.join(map(str, command))}\n{done.stderr.strip()}", done.returncode, done.stdout)
    return done.stdout


def call(connection: http.client.HTTPConnection, method: str, path: str, body: Object | None = None) -> Object:
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    connection.request(method, path, None if body is None else json.dumps(body).encode(), {"Content-Type": kind})
    reply = connection.getresponse()
    content = reply.read()
    if reply.status >= 300:
        raise CommandError(f"{method} {path}\n{content.decode()}")
    found: Object = json.loads(content)
    return found


def wait_for(what: str, look: Callable[[], T | None], timeout: float = 120) -> T:
    """Returns the first true value that `look` gives."""
    deadline = time.monotonic() + timeout
    while not (seen := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.2)
    return seen


class Sandbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def command(self, *arguments: str | Path) -> str:
        return run(PROGRAMS / "trimtab-sandbox", *arguments, "--dir", self.folder)

    def restart_operator_without(self, *flags: str) -> None:
        """So that it takes the defaults of these flags."""
        recorded = self.folder / "run" / "operator.json"
        recorded.write_text(
            json.dumps([word for word in json.loads(recorded.read_text()) if not word.startswith(flags)])
        )
        self.command("stop", "operator")
        self.command("start", "operator")

    def kubectl(self, *arguments: str | Path, stdin: str | None = None) -> str:
        settings = (f"--kubeconfig={self.folder / 'kubeconfig'}", f"--cache-dir={self.folder / 'run' / 'kubectl'}")
        return run(self.folder / "bin" / "kubectl", *settings, *arguments, stdin=stdin)

    def helm(self, *arguments: str | Path) -> str:
        settings = (f"--kubeconfig={self.folder / 'kubeconfig'}", "--namespace=trimtab-system")
        return run(
            "env",
            f"KUBECACHEDIR={self.folder / 'run' / 'kubectl'}",
            self.folder / "bin" / "helm",
            *settings,
            *arguments,
        )

    def upgrade(self, *values: str) -> None:
        """Sets these chart values on top of the sandbox's own, and restarts the operator as its Deployment would."""
        own = f"--values={self.folder / 'run' / 'values.json'}"
        self.helm("upgrade", "--install", "trimtab", CHART, own, *(f"--set={each}" for each in values))
        self.command("stop", "operator")
        self.command("start", "operator")

    def trimtab(self, *arguments: str | Path, stdin: str | None = None) -> str:
        return run(PROGRAMS / "trimtab", f"--kubeconfig={self.folder / 'kubeconfig'}", *arguments, stdin=stdin)

    def url(self, server: str) -> str:
        return str(json.loads((self.folder / "endpoints.json").read_text())[server])

    @cached_property
    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.folder / "pki" / "ca.crt")
        context.load_cert_chain(self.folder / "pki" / "admin.crt", self.folder / "pki" / "admin.key")
        return context

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self.url("apiserver").removeprefix("https://"), context=self.tls, timeout=60)

    def api(self, method: str, path: str, body: Object | None = None) -> Object:
        try:
            with closing(self.connect()) as connection:
                return call(connection, method, path, body)
        except OSError as error:
            raise CommandError(f"{method} {path}\n{error}") from error

    def get(self, *arguments: str) -> Object:
        """Takes the arguments of `kubectl get`."""
        look, unknown = LOOK.parse_known_args(arguments)
        collection = COLLECTIONS.get(look.kind.removesuffix("s"))
        if unknown or not collection:
            found: Object = json.loads(self.kubectl("get", *arguments, "--output=json"))
            return found
        path = collection.format("" if look.all_namespaces else f"/namespaces/{look.namespace}")
        selectors = urllib.parse.urlencode({"labelSelector": look.selector, "fieldSelector": look.field_selector})
        return self.api("GET", f"{path}/{look.name}" if look.name else f"{path}?{selectors}")

    def items(self, *arguments: str) -> list[Object]:
        return list(self.get(*arguments)["items"])

    def events(self, name: str, namespace: str = "default") -> list[Object]:
        """Trimtab's Events about a job or a pool, oldest first."""
        found = self.items(
            "events", f"--namespace={namespace}", f"--field-selector=involvedObject.name={name},source=trimtab"
        )
        return sorted(found, key=lambda event: event["metadata"]["name"])

    def fetch(self, server: str, path: str) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        request = urllib.request.Request(self.url(server) + path, headers={"Accept-Encoding": "gzip"})
        with opener.open(request, timeout=10) as reply:
            body: bytes = reply.read()
            return (gzip.decompress(body) if reply.headers["Content-Encoding"] == "gzip" else body).decode()

    def query(self, promql: str) -> list[float]:
        reply = json.loads(self.fetch("prometheus", "/api/v1/query?" + urllib.parse.urlencode({"query": promql})))
        return [float(series["value"][1]) for series in reply["data"]["result"]]


@contextmanager
def temporary_sandbox(*up_arguments: str | Path) -> Iterator[Sandbox]:
    """A running sandbox. Its folder is kept, for the logs, only if something goes wrong."""
    sandbox = Sandbox(Path(tempfile.mkdtemp(prefix="trimtab-")))
    try:
        sandbox.command("up", *up_arguments)
        yield sandbox
    finally:
        sandbox.command("down")
    shutil.rmtree(sandbox.folder)
