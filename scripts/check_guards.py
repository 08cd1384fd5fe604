#!/usr/bin/env python3
"""Shows that tests/invariants fails when a guard is removed. Usage: check_guards.py BUILD_DIR [WORD...]

Each guard is removed from a temporary copy of its source file, which is linked into a copy of the test.
With WORDs, only the guards whose invariant or file has one of them are tried.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = "invariants_test"


@dataclass(frozen=True)
class Guard:
    invariant: str
    file: str
    text: str
    without: str

    def source_without(self) -> str:
        # Any white space matches, so that reformatting does not lose a guard.
        pattern = r"\s+".join(map(re.escape, self.text.split()))
        source, found = re.subn(pattern, lambda _: self.without, (ROOT / self.file).read_text())
        if found != 1:
            sys.exit(f"{self.file} has `{self.text}` {found} times, not once; update GUARDS in {__file__}")
        return source


GUARDS = [
    Guard("One writer", "core/lifecycle/attempt.cpp", "attempt.gangComplete && alive != pods.end()", "false"),
    Guard("One writer", "core/lifecycle/members.cpp", "!link.usable() || link.uid != attempt.clusterUid", "false"),
    Guard(
        "Nothing left in members", "core/lifecycle/members.cpp", "= meta.hasFinalizer(api::kMembersFinalizer)", "= true"
    ),
    Guard("Whole gangs", "core/lifecycle/actions.cpp", "return attempt.gangComplete &&", "return"),
    # Two guards keep a gang in one zone, so the zones are hidden from both.
    Guard(
        "Whole gangs",
        "core/reconciler/observations.cpp",
        "NodeView view = node.view;",
        "NodeView view = node.view; view.zone = {};",
    ),
    # The slices of one job are in different pools, so only the second guard keeps them in one zone.
    Guard("Whole gangs", "core/lifecycle/reservation.cpp", "names.back())->zone", "names.front())->zone"),
    Guard("Whole gangs", "core/lifecycle/attempt_start.cpp", "!context.reached(attempt.startTime + timeout)", "true"),
    Guard(
        "Make before break",
        "core/scheduler/scheduling_context.cpp",
        "std::ranges::all_of(reservation->nodeNames, held)",
        "true",
    ),
    Guard("Make before break", "core/scheduler/scheduling_context.cpp", "node->parking == Parking::Parked", "true"),
    Guard("Everything ends", "core/capacity/request_provider.cpp", "!named.contains(name)", "false"),
    Guard("Maintenance", "core/scheduler/landing.cpp", "|| spurnedNodesAreFilled(pool)", "|| true"),
    Guard("Free preemptions", "core/lifecycle/outcome.cpp", "disruption && (open ||", "disruption && ("),
    Guard("True success", "core/lifecycle/outcome.cpp", "if (deletion != nullptr) {", "if (false) {"),
    Guard("Safe removal", "core/capacity/pool_scaling.cpp", "snapshot.isAllocated(name) ||", ""),
    Guard("Safe removal", "core/capacity/pool_scaling.cpp", "node->foreignPods ||", ""),
    Guard("One owner", "core/capacity/operator_provider.cpp", "&& !cloud->autoscaled", ""),
    Guard("Unknown is not zero", "core/scheduler/pin_policy.cpp", "return context.profiled &&", "return"),
    Guard("Unknown is not zero", "core/lifecycle/profile.cpp", "|| sample->attempt != attempt.number", ""),
    Guard(
        "Unknown is not zero", "core/lifecycle/profile.cpp", "kIntervalsUntilStale = 3", "kIntervalsUntilStale = 1000"
    ),
    Guard("Unknown is not zero", "core/planner/ranking.cpp", "if (!pool.price) {", "if (false) {"),
    Guard("Honest spend", "base/money.cpp", "settled = at(now);", "settled = rate * (now - since);"),
    Guard("Honest spend", "core/capacity/idle_spend.cpp", "- snapshot.busyChips()", ""),
    Guard("Bounded loss", "core/lifecycle/bounded_loss.cpp", "context.status.setbacks.strikes >= kMaxStrikes", "false"),
    Guard("Bounded loss", "core/lifecycle/bounded_loss.cpp", ">= kMaxMemoryGrowths && !allowedMore", "< 0"),
    Guard("Bounded loss", "core/lifecycle/bounded_loss.cpp", "failures > context.spec.retries", "false"),
    Guard("Bounded loss", "core/lifecycle/reservation.cpp", "!check->missing.empty()", "false"),
    Guard("Bounded loss", "core/lifecycle/hang_watch.cpp", "*busy < kIdle", "false"),
    # Such a job would never end either, but its spend passes the bound long before the test stops waiting.
    Guard(
        "Bounded loss", "core/lifecycle/hang_watch.cpp", "context.reached(attempt.startTime + kMaxInitTime)", "false"
    ),
    Guard("Bounded loss", "core/scheduler/admission.cpp", "checkCeiling,", ""),
    Guard("Safe removal", "core/capacity/dead_nodes.cpp", "now >= node.since + spec.provisionTimeout", "true"),
    Guard("Priority", "core/scheduler/packing.cpp", "pool.queue().claimAgainst(request, *node) == nullptr", "true"),
    Guard("Fair preemption", "core/scheduler/preempt_policy.cpp", "!job.spec.mayPreempt ||", ""),
    Guard("Within Kueue's quota", "core/state/job_state.cpp", "&& !reservation.workload->admitted", "&& false"),
    Guard("Within quota", "core/scheduler/admission.cpp", "checkQuota,", ""),
    Guard("Within quota", "core/reconciler/observations.cpp", "if (other == &entry) continue;", "continue;"),
    Guard("Within budget", "core/lifecycle/attempt.cpp", "mustStopForBudget(context)", "false"),
    Guard("Within budget", "core/lifecycle/actions.cpp", "live->gangComplete && live->limited", "false"),
    Guard("Within budget", "core/scheduler/admission.cpp", "checkBudget,", ""),
    Guard("Maintenance", "core/scheduler/policies.cpp", "&kInstance<MaintenancePolicy>,", ""),
    Guard("Maintenance", "core/scheduler/pool_snapshot.cpp", "node.maintenanceAt <= horizon_", "false"),
]


def with_output(command: list[str], output: Path) -> list[str]:
    at = command.index("-o") + 1
    return [*command[:at], str(output), *command[at + 1 :]]


class Build:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        subprocess.run(["ninja", "-C", folder, "--quiet", TARGET], check=True)
        entries = json.loads((folder / "compile_commands.json").read_text())
        self.compile = {Path(entry["file"]).resolve(): shlex.split(entry["command"]) for entry in entries}
        commands = subprocess.check_output(["ninja", "-C", folder, "-t", "commands", TARGET], text=True)
        # CMake wraps the link in ": && ... && :".
        self.link = shlex.split(next(part for part in commands.splitlines()[-1].split("&&") if " -o " in part))

    def test_with(self, file: str, source: str, scratch: Path) -> Path:
        copy, compiled, program = scratch / Path(file).name, scratch / "guardless.o", scratch / TARGET
        copy.write_text(source)
        *compiler, _original = with_output(self.compile[ROOT / file], compiled)
        subprocess.run([*compiler, copy, "-w", "-O0"], cwd=self.folder, check=True)
        # An object that comes first keeps the archive's own from being linked.
        linker, *arguments = with_output(self.link, program)
        subprocess.run([linker, compiled, *arguments], cwd=self.folder, check=True)
        return program


def breaches_found_by(program: Path, until: str = "") -> list[str]:
    """Each of its tests stops at its own first breach, and the program is stopped once it has named `until`."""
    environment = os.environ | {"RC_PARAMS": f"{os.environ.get('RC_PARAMS', '')} noshrink=1"}
    named: set[str] = set()
    with subprocess.Popen(
        [program], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as test:
        for line in test.stdout or ():
            named.update(re.findall(r'Breach of "([^"]+)"', line))
            if until in named:
                test.kill()
    return [] if test.returncode == 0 else sorted(named) or [f"no invariant, with exit status {test.returncode}"]


def is_missed(guard: Guard, build: Build) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        found = breaches_found_by(build.test_with(guard.file, guard.source_without(), Path(scratch)), guard.invariant)
    verdict = "caught" if guard.invariant in found else f"MISSED (the test named {found or 'nothing'})"
    print(f"{verdict}: {guard.invariant}, with `{guard.without}` for `{guard.text}` in {guard.file}", flush=True)
    return guard.invariant not in found


def main(folder: str, *words: str) -> None:
    guards = [each for each in GUARDS if not words or any(word in each.invariant + each.file for word in words)]
    if not guards:
        sys.exit("no guard matches")
    for guard in guards:
        guard.source_without()
    build = Build(Path(folder).resolve())
    if found := breaches_found_by(build.folder / "tests" / TARGET):
        sys.exit(f"{TARGET} fails with every guard in place: {found}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as workers:
        missed = sum(workers.map(lambda guard: is_missed(guard, build), guards))
    if missed:
        sys.exit(f"{missed} of {len(guards)} guards can be removed without their invariant being named")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
