#!/usr/bin/env python3
"""Fits the speed model to published throughputs, and reports its error on models left out of the fit.

Usage: prior.py DATA_FOLDER. It prints the coefficients of core/planner/prior.cpp and catalog/hardware.txt. The time for
communication is not fitted, and comes from "trimtab plan".
"""

import csv
import math
import re
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from programs import Object, job_manifest, plan, pool_manifest

# The data's name for a chip: its GKE label, its 16-bit peak in TFLOP/s, and the chips it shares a coefficient with.
CHIPS = {
    "a100-40gb": ("nvidia-tesla-a100", 312, "a100"),
    "a100-80gb": ("nvidia-a100-80gb", 312, "a100"),
    "h100-80gb": ("nvidia-h100-80gb", 989, "h100"),
    "h200": ("nvidia-h200-141gb", 989, "h100"),
    "b200": ("nvidia-b200", 2250, "b200"),
    "tpu-v4": ("tpu-v4-podslice", 275, "v4"),
    "tpu-v5e": ("tpu-v5-lite-podslice", 197, "v5e"),
    "tpu-v5p": ("tpu-v5p-slice", 459, "v5p"),
    "tpu-v6e": ("tpu-v6e-slice", 920, "v6e"),
    "tpu7x": ("tpu7x", 2310, "7x"),
}
HAS_FP8 = {"h100", "b200", "7x"}
# These are the parameters of each mixture of experts, and those that one token uses, from the makers' model cards.
SPARSE = {
    "deepseek-v3-671b": (671e9, 37e9),
    "gemma4-26b": (26e9, 3.8e9),
    "gpt-oss-120b": (117e9, 5.1e9),
    "llama4-maverick": (400e9, 17e9),
    "llama4-scout": (109e9, 17e9),
    "mixtral-8x22b": (141e9, 39e9),
    "mixtral-8x7b": (46.7e9, 12.9e9),
    "qwen3-235b-a22b": (235e9, 22e9),
}
GAVEL_PARAMETERS = {"ResNet-18": 11.2e6, "ResNet-50": 25.6e6}
USUAL_SEQUENCE = 4096
USUAL_SEQUENCES_PER_CHIP = 8
FIRST_GUESS = {"fp8": 1.5, "attention": 1.0, "half-speed width": 500.0}
Weights = dict[str, float]


@dataclass
class Run:
    model: str
    chip: str
    chips: int
    parameters: float
    active: float
    sequence: int
    batch_tokens: int
    fp8: bool
    step_seconds: float

    @cached_property
    def planned(self) -> Object:
        """Returns what "trimtab plan" says of this run. Published runs on several nodes use GPUDirect."""
        label = CHIPS[self.chip][0]
        on_tpu = label.startswith("tpu")
        model = {"parameters": int(self.parameters), "activeParameters": int(self.active)}
        spec = {
            "tpu" if on_tpu else "gpu": {"chips": self.chips},
            "model": model | {"precision": "fp8" if self.fp8 else "bf16"},
            "work": {
                "steps": 1,
                "tokensPerStep": self.batch_tokens,
                "globalBatchSize": max(1, self.batch_tokens // self.sequence),
            },
        }
        job = job_manifest("job", spec)
        job["spec"]["template"]["metadata"] = {"annotations": {"networking.gke.io/interfaces": "[]"}}
        pool = pool_manifest("pool", {"accelerator": label, "chipsPerNode": min(self.chips, 1024 if on_tpu else 8)})
        candidate: Object = plan(job, [pool])["candidates"][0]
        return candidate

    def predicted_seconds(self, weights: Weights) -> float:
        _, peak, group = CHIPS[self.chip]
        width = 2.1 * self.active ** (1 / 3)
        effort = (
            (1 / weights["fp8"] if self.fp8 else 1)
            + weights["attention"] * self.sequence / (6 * width)
            + weights["half-speed width"] / width
        )
        throughput = self.chips * peak * 1e12 * weights[group] * weights.get("sparse", 1) / effort
        return math.hypot(6 * self.active * self.batch_tokens / throughput, self.planned["communicationSecondsPerStep"])

    def error(self, weights: Weights) -> float:
        return abs(self.step_seconds / self.predicted_seconds(weights) - 1)

    def shipped_error(self) -> float:
        """Returns the error of "trimtab plan" itself, which shows that the code holds the fitted model."""
        speed = self.planned["stepsPerSecond"] * self.chips / self.planned["chips"]
        return float(abs(speed * self.step_seconds - 1))


def read_runs(folder: Path) -> list[Run]:
    """Returns every row that gives enough figures, on a chip that GKE offers."""
    runs = []
    for row in csv.DictReader((folder / "llm_throughput.csv").read_text().splitlines()):
        parameters, active = SPARSE.get(row["model"], (float(row["parameters"] or 0),) * 2)
        if row["accelerator"] not in CHIPS or not (row["chips"] and parameters):
            continue
        chips, group = int(row["chips"]), CHIPS[row["accelerator"]][2]
        speed = float(row["tokens_per_s_per_chip"] or 0) or float(row["tflops_per_chip"] or 0) * 1e12 / (6 * active)
        # MLPerf rows state no precision; entrants use fp8 where the chip has it.
        fp8 = group in HAS_FP8 and (row["precision"] == "fp8" or row["basis"] == "mlperf_log")
        sequence = int(row["sequence_length"] or USUAL_SEQUENCE)
        batch = int(row["global_batch_tokens"] or sequence * chips * USUAL_SEQUENCES_PER_CHIP)
        if speed:
            seconds = batch / (speed * chips)
            runs.append(Run(row["model"], row["accelerator"], chips, parameters, active, sequence, batch, fp8, seconds))
    return runs


def solve(rows: list[list[float]]) -> list[float]:
    """Solves linear equations by Gauss-Jordan elimination."""
    for pivot in range(len(rows)):
        rows[pivot][pivot] += 1e-6  # What is left of the data may say nothing of one coefficient.
        lead = [value / rows[pivot][pivot] for value in rows[pivot]]
        rows = [[value - row[pivot] * led for value, led in zip(row, lead, strict=True)] for row in rows]
        rows[pivot] = lead
    return [row[-1] for row in rows]


def fit(runs: list[Run], guess: Weights, fixed: Weights) -> Weights:
    """Fits the guessed weights by least squares on the logarithm, with the Gauss-Newton method."""
    weights, nudge = guess | fixed, 1e-4
    for _ in range(8):
        samples = []
        for run in runs:
            seconds = run.predicted_seconds(weights)
            nudged = [run.predicted_seconds(weights | {name: weights[name] * (1 + nudge)}) for name in guess]
            samples.append(
                [math.log(each / seconds) / nudge for each in nudged] + [math.log(run.step_seconds / seconds)]
            )
        rows = [[sum(x[a] * x[b] for x in samples) for b in range(len(guess) + 1)] for a in range(len(guess))]
        for name, step in zip(guess, solve(rows), strict=True):
            weights[name] *= math.exp(max(-0.5, min(0.5, step)))
    return weights


def fit_dense(runs: list[Run]) -> Weights:
    return fit(runs, {CHIPS[run.chip][2]: 0.5 for run in runs} | FIRST_GUESS, {})


def family_of(run: Run) -> str:
    return re.split(r"[-\d]", run.model)[0]


def left_out_errors(
    runs: list[Run], group_of: Callable[[Run], str], fit_to: Callable[[list[Run]], Weights]
) -> list[float]:
    errors = []
    for group in sorted({group_of(run) for run in runs}):
        weights = fit_to([run for run in runs if group_of(run) != group])
        errors += [run.error(weights) for run in runs if group_of(run) == group and CHIPS[run.chip][2] in weights]
    return errors


def gavel_errors(folder: Path, with_network: bool) -> list[float]:
    """Predicts the speed of GPUs on separate nodes from that of one. The catalog does not list these chips."""
    rows = [
        row
        for row in csv.DictReader((folder / "gavel_throughput.csv").read_text().splitlines())
        if row["model"] in GAVEL_PARAMETERS and float(row["steps_per_s"]) > 0
    ]
    speeds = {
        (r["model"], r["batch_size"], r["accelerator"], int(r["gpus"]), r["placement"]): float(r["steps_per_s"])
        for r in rows
    }
    errors = []
    for (model, batch, chip, gpus, placement), speed in speeds.items():
        alone = speeds.get((model, batch, chip, 1, "packed"))
        if gpus == 1 or placement != "spread" or not alone:
            continue
        size = {"parameters": int(GAVEL_PARAMETERS[model]), "architecture": "Convolutional", "precision": "fp32"}
        pool = pool_manifest("pool", {"accelerator": f"nvidia-tesla-{chip}", "chipsPerNode": 1})
        candidate = plan(job_manifest("job", {"gpu": {"chips": gpus}, "model": size}), [pool])["candidates"][0]
        # The data counts each GPU's step as one.
        errors.append(
            abs(gpus / math.hypot(1 / alone, candidate["communicationSecondsPerStep"] * with_network) / speed - 1)
        )
    return errors


def main() -> None:
    folder = Path(sys.argv[1])
    runs = read_runs(folder)
    dense, sparse = [run for run in runs if run.model not in SPARSE], [run for run in runs if run.model in SPARSE]
    weights = fit_dense(dense)

    def fit_sparse(some: list[Run]) -> Weights:
        return fit(some, {"sparse": 0.5}, weights)

    for name, weight in fit_sparse(sparse).items():
        print(f"{name:18} {weight:8.3f}")
    for label, errors in {
        "dense, one model left out": left_out_errors(dense, lambda run: run.model, fit_dense),
        "dense, one model family left out": left_out_errors(dense, family_of, fit_dense),
        "dense, trimtab plan on the fitted rows": [run.shipped_error() for run in dense],
        "sparse, one model family left out": left_out_errors(sparse, family_of, fit_sparse),
        "sparse, trimtab plan on the fitted rows": [run.shipped_error() for run in sparse],
        "Gavel's ResNets on several nodes": gavel_errors(folder, True),
        "the same, ignoring the network": gavel_errors(folder, False),
    }.items():
        worst_tenth = statistics.quantiles(errors, n=10)[-1]
        print(
            f"{label}: median error {statistics.median(errors):.1%}, 90th percentile {worst_tenth:.1%}, "
            f"{len(errors)} rows"
        )


if __name__ == "__main__":
    main()
