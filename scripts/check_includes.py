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
    "planner": ["api"],
    "lifecycle": ["planner"],
    "net": ["base"],
    "kube": ["net"],
    "metrics": ["api", "net"],
    "cloud": ["api", "net"],
    "core": ["lifecycle"],
    "controllers": ["core", "kube", "metrics", "cloud"],
    "report": ["planner", "kube", "metrics"],
    "operator": ["controllers", "report"],
    "simulator": ["core"],
    "cli": ["simulator", "report"],
    "sandbox": ["kube"],
}

# Libraries that are slow to compile, and the one folder that sees each.
CONFINED = {
    "cpprest": "net",
    "pplx": "net",
    "boost": "net",
    "prometheus": "metrics",
    "spdlog": "base",
    "yaml-cpp": "base",
}

PURE = {"api", "core", "planner", "lifecycle", "simulator"}
IMPURE_HEADERS = {
    *("base/clock.h", "base/files.h", "base/log.h", "base/process.h", "base/threads.h"),
    *("cstdio", "ctime", "filesystem", "fstream", "future", "iostream", "mutex", "random", "thread", "unistd.h"),
}

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')


def reachable(folder: str) -> set[str]:
    return {folder}.union(*(reachable(used) for used in MAY_USE[folder]))


def objection(folder: str, header: str, quoted: bool) -> str | None:
    top = header.split("/")[0]
    if (quoted or top in MAY_USE) and top not in reachable(folder):
        return f"{folder}/ may use only {', '.join(sorted(reachable(folder)))}"
    if CONFINED.get(top, folder) != folder:
        return f"only {CONFINED[top]}/ may see {top}"
    if folder in PURE and header in IMPURE_HEADERS:
        return f"{folder}/ is pure: no I/O, clock or threads"
    return None


def violations(root: Path) -> Iterator[str]:
    for folder in MAY_USE:
        for path in sorted([*root.glob(f"{folder}/**/*.h"), *root.glob(f"{folder}/**/*.cpp")]):
            for number, line in enumerate(path.read_text().splitlines(), 1):
                match = INCLUDE.match(line)
                if match and (why := objection(folder, match[2], match[1] == '"')):
                    yield f"{path}:{number}: includes {match[2]}, but {why}"


if __name__ == "__main__":
    found = list(violations(Path(sys.argv[1])))
    sys.exit("\n".join(found) if found else 0)
