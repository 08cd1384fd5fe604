#!/usr/bin/env python3
"""Fits the speed prior to published throughputs, and reports its error on models left out of the fit.

Usage: prior.py DATA_FOLDER. It prints the coefficients of core/planner/prior.cpp and catalog/hardware.txt.
"""

import csv
import math
import re
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from programs import job_manifest, plan, pool_manifest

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
SPARSE = re.compile("deepseek|mixtral|gpt-oss|a22b|llama4|gemma4-26b")
USUAL_SEQUENCE = 4096
USUAL_SEQUENCES_A_CHIP = 8
TOKENS_TO_HIDE_LINK = {"gpu": 200, "tpu": 100}


@dataclass
class Run:
    model: str
    chip: str
    chips: int
    parameters: float
    sequence: int
    batch_tokens: int
    fp8: bool
    share_of_peak: float  # counting 6 operations a parameter and token

    def features(self) -> dict[str, float]:
        width = 2.1 * self.parameters ** (1 / 3)
        return {
            CHIPS[self.chip][2]: 1,
            "fp8": float(self.fp8),
            "attention": math.log1p(self.sequence / (6 * width)),
            "smallness": max(0, math.log(1e9 / self.parameters)),
        }

    def scaling(self) -> float:
        """The loss to communication. It is not fitted: published runs grow the batch with the chips, which hides it."""
        tokens = TOKENS_TO_HIDE_LINK["tpu" if self.chip.startswith("tpu") else "gpu"]
        return 1 / (1 + tokens * (self.chips - 1) / (self.batch_tokens))


def read_runs(folder: Path) -> list[Run]:
    """Every row for a dense model on a chip that GKE offers."""
    runs = []
    with (folder / "llm_throughput.csv").open() as file:
        for row in csv.DictReader(file):
            if (
                row["accelerator"] not in CHIPS
                or SPARSE.search(row["model"])
                or not (row["chips"] and row["parameters"])
            ):
                continue
            _, peak, group = CHIPS[row["accelerator"]]
            parameters = float(row["parameters"])
            teraflops = 6 * parameters * float(row["tokens_per_s_per_chip"] or 0) / 1e12 or float(
                row["tflops_per_chip"] or 0
            )
            # MLPerf rows state no precision; entrants use fp8 where the chip has it.
            fp8 = group in HAS_FP8 and (row["precision"] == "fp8" or row["basis"] == "mlperf_log")
            sequence = int(row["sequence_length"] or USUAL_SEQUENCE)
            batch = int(row["global_batch_tokens"] or sequence * int(row["chips"]) * USUAL_SEQUENCES_A_CHIP)
            if teraflops:
                runs.append(
                    Run(
                        row["model"],
                        row["accelerator"],
                        int(row["chips"]),
                        parameters,
                        sequence,
                        batch,
                        fp8,
                        teraflops / peak,
                    )
                )
    return runs


def fit(runs: list[Run]) -> dict[str, float]:
    """Least squares on the logarithm, by Gauss-Jordan elimination of the normal equations."""
    samples = [(run.features(), math.log(run.share_of_peak / run.scaling())) for run in runs]
    names = sorted({name for features, _ in samples for name in features})
    rows = [
        [sum(x.get(a, 0) * x.get(b, 0) for x, _ in samples) for b in names] + [sum(x.get(a, 0) * y for x, y in samples)]
        for a in names
    ]
    for pivot in range(len(names)):
        rows[pivot][pivot] += 1e-9  # a feature may be absent from what is left
        lead = [value / rows[pivot][pivot] for value in rows[pivot]]
        rows = [[value - row[pivot] * led for value, led in zip(row, lead, strict=True)] for row in rows]
        rows[pivot] = lead
    return {name: row[-1] for name, row in zip(names, rows, strict=True)}


def left_out_errors(runs: list[Run], group_of: Callable[[Run], str]) -> list[float]:
    errors = []
    for group in sorted({group_of(run) for run in runs}):
        weights = fit([run for run in runs if group_of(run) != group])
        for run in runs:
            if group_of(run) == group and CHIPS[run.chip][2] in weights:
                predicted = run.scaling() * math.exp(
                    sum(weights[name] * value for name, value in run.features().items())
                )
                errors.append(abs(predicted / run.share_of_peak - 1))
    return errors


def shipped_error(run: Run) -> float:
    """The error of "trimtab plan" itself, which shows that the code holds the fitted model."""
    label, peak, _ = CHIPS[run.chip]
    tokens = run.batch_tokens
    spec = {
        "tpu" if label.startswith("tpu") else "gpu": {"chips": run.chips},
        "model": {"parameters": int(run.parameters), "precision": "fp8" if run.fp8 else "bf16"},
        "work": {"steps": 1, "tokensPerStep": tokens, "globalBatchSize": max(1, tokens // run.sequence)},
    }
    pool = pool_manifest("pool", {"accelerator": label, "chipsPerNode": min(run.chips, 1024)})
    candidate = plan(job_manifest("job", spec), [pool])["candidates"][0]
    per_chip = 6 * run.parameters * candidate["stepsPerSecond"] * tokens / candidate["chips"] / 1e12
    return float(abs(per_chip / peak / run.share_of_peak - 1))


def main() -> None:
    runs = read_runs(Path(sys.argv[1]))
    for name, weight in fit(runs).items():
        print(f"{name:10} {weight:7.3f}  (factor {math.exp(weight):.3f})")
    for label, errors in {
        "one model left out": left_out_errors(runs, lambda run: run.model),
        "one model family left out": left_out_errors(runs, lambda run: re.split(r"[-\d]", run.model)[0]),
        "trimtab plan, on the fitted rows": [shipped_error(run) for run in runs],
    }.items():
        worst_tenth = statistics.quantiles(errors, n=10)[-1]
        print(
            f"{label}: median error {statistics.median(errors):.1%}, 90th percentile {worst_tenth:.1%}, "
            f"{len(errors)} rows"
        )


if __name__ == "__main__":
    main()
