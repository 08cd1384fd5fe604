#!/usr/bin/env python3
"""Checks that each folder includes only what its layer may use. Usage: check_includes.py ROOT"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder may use directly; whatever those may use is allowed too.
MAY_USE: dict[str, list[str]] = {
    "base": [],
    "api": ["base"],
    "core/planner": ["api"],
    "core/progress": ["base"],
    "core/state": ["core/planner"],
    "core/scheduler": ["core/state"],
    "core/capacity": ["core/scheduler"],
    "core/lifecycle": ["core/scheduler", "core/progress"],
    "core/accounting": ["core/capacity"],
    "core/reconciler": ["core/accounting", "core/lifecycle"],
    "clients/http": ["base"],
    "clients/kube": ["clients/http"],
    "clients/google": ["api", "clients/http"],
    "metrics": ["api", "clients/http"],
    "controllers": ["core/reconciler", "clients/kube", "clients/google", "metrics"],
    "operator": ["controllers", "cli/report"],
    "cli/report": ["core/capacity", "clients/kube", "metrics"],
    "cli/simulator": ["core/reconciler"],
    "cli": ["cli/simulator", "cli/report"],
    "sandbox": ["clients/kube"],
}

# Libraries that are slow to compile, and the one folder that sees each.
CONFINED = {
    "cpprest": "clients/http",
    "pplx": "clients/http",
    "boost": "clients/http",
    "prometheus": "metrics",
    "spdlog": "base",
    "yaml-cpp": "base",
}

PURE = ("api", "core/", "cli/simulator")
IMPURE_HEADERS = {
    *("base/clock.h", "base/files.h", "base/log.h", "base/process.h", "base/threads.h"),
    *("cstdio", "ctime", "filesystem", "fstream", "future", "iostream", "mutex", "random", "thread", "unistd.h"),
}

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')


def reachable(folder: str) -> set[str]:
    return {folder}.union(*(reachable(used) for used in MAY_USE[folder]))


def folder_of(path: str) -> str | None:
    return max((folder for folder in MAY_USE if path.startswith(folder + "/")), key=len, default=None)


def objection(folder: str, header: str, quoted: bool) -> str | None:
    top, used = header.split("/")[0], folder_of(header)
    if (quoted or used) and used not in reachable(folder):
        return f"{folder}/ may use only {', '.join(sorted(reachable(folder)))}"
    if CONFINED.get(top, folder) != folder:
        return f"only {CONFINED[top]}/ may see {top}"
    if folder.startswith(PURE) and header in IMPURE_HEADERS:
        return f"{folder}/ is pure: no I/O, clock or threads"
    return None


def violations(root: Path) -> Iterator[str]:
    for top in sorted({folder.split("/")[0] for folder in MAY_USE}):
        for path in sorted([*root.glob(f"{top}/**/*.h"), *root.glob(f"{top}/**/*.cpp")]):
            folder = folder_of(path.relative_to(root).as_posix())
            if folder is None:
                yield f"{path}: its folder is not in MAY_USE in {__file__}"
                continue
            for number, line in enumerate(path.read_text().splitlines(), 1):
                match = INCLUDE.match(line)
                if match and (why := objection(folder, match[2], match[1] == '"')):
                    yield f"{path}:{number}: includes {match[2]}, but {why}"


if __name__ == "__main__":
    found = list(violations(Path(sys.argv[1])))
    sys.exit("\n".join(found) if found else 0)
