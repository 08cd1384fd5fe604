"""Drives a sandbox through its own commands and kubectl, as a person would. The demo and the tests share it."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = Path(os.environ.get("TRIMTAB_BIN", ROOT / "build" / "bin"))

T = TypeVar("T")
Object = dict[str, Any]


class CommandError(Exception):
    pass


def run(*command: str | Path, stdin: str | None = None) -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise CommandError(f"{' '.join(map(str, command))}\n{done.stderr.strip()}")
    return done.stdout


def wait_for(what: str, look: Callable[[], T | None], timeout: float = 120) -> T:
    """Returns the first true value that `look` gives."""
    deadline = time.monotonic() + timeout
    while not (seen := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.3)
    return seen


class Sandbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def command(self, *arguments: str | Path) -> str:
        return run(PROGRAMS / "trimtab-sandbox", *arguments, "--dir", self.folder)

    def kubectl(self, *arguments: str | Path, stdin: str | None = None) -> str:
        settings = (f"--kubeconfig={self.folder / 'kubeconfig'}", f"--cache-dir={self.folder / 'run' / 'kubectl'}")
        return run(self.folder / "bin" / "kubectl", *settings, *arguments, stdin=stdin)

    def get(self, *arguments: str) -> Object:
        found: Object = json.loads(self.kubectl("get", *arguments, "--output=json"))
        return found

    def items(self, *arguments: str) -> list[Object]:
        return list(self.get(*arguments)["items"])

    def events(self, name: str, namespace: str = "default") -> list[Object]:
        """Trimtab's Events about a job or a pool, oldest first."""
        found = self.items(
            "events", f"--namespace={namespace}", f"--field-selector=involvedObject.name={name},source=trimtab"
        )
        return sorted(found, key=lambda event: event["metadata"]["name"])

    def fetch(self, server: str, path: str) -> str:
        url = json.loads((self.folder / "endpoints.json").read_text())[server]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + path, timeout=10) as reply:
            return str(reply.read().decode())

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
