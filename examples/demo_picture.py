#!/usr/bin/env python3
"""Draws the demo's job as an SVG picture: where each attempt ran, why it ended, and what it all cost."""

import argparse
import json
from html import escape
from pathlib import Path

from demo import seconds_between, shortened
from local_cluster import Object

WIDTH, HEIGHT = 880, 450
LEFT, RIGHT = 24, 856
AXIS, TALLEST = 268, 160  # the time axis, and the height of the dearest attempt above it

# The picture has a background of its own, so it is legible even where a page's theme differs from the system's.
STYLE = """
svg { --paper: #ffffff; --ink: #1f2328; --faint: #59636e; --grey: #afb8c1; --gpu: #bc4c00; --tpu: #0969da }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --grey: #59636e; --gpu: #f0883e; --tpu: #58a6ff }
}
text { font: 14px system-ui, sans-serif; fill: var(--ink) }
.title { font-size: 18px; font-weight: 600 } .bold { font-weight: 600 } .faint { fill: var(--faint); font-size: 13px }
.middle { text-anchor: middle } .paper { fill: var(--paper); stroke: var(--grey) }
.grey { fill: var(--grey) } .gpu { fill: var(--gpu) } .tpu { fill: var(--tpu) }
"""


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" class="{style}"/>'


def family(attempt: Object) -> str:
    return "tpu" if attempt["placement"]["accelerator"].startswith("tpu") else "gpu"


def outcome(attempt: Object, measurements: list[Object]) -> str:
    if attempt["end"] != "Moved":
        return f"{attempt['end']} at step {attempt['endStep']}"
    placement = attempt["placement"]
    size = (placement["accelerator"], placement["chips"])
    activity = next(each["compute"] for each in measurements if (each["accelerator"], each["chips"]) == size)
    return f"Measured {activity:.0%} busy, then moved"


def timeline(status: Object) -> list[str]:
    """One box for each attempt. It is as wide as its time and as tall as its price, so its area is its cost."""
    attempts = status["attempts"]
    began = attempts[0]["startTime"]
    length = seconds_between(began, attempts[-1]["endTime"])
    per_second = (RIGHT - LEFT) / length
    per_usd = TALLEST / max(each["placement"]["hourlyUSD"] for each in attempts)
    shapes = [box(LEFT, AXIS, RIGHT - LEFT, 1, "grey")]
    shapes += [text(LEFT + s * per_second, AXIS + 18, f"{s} s", "faint middle") for s in range(0, int(length), 20)]
    for row, attempt in enumerate(attempts):
        placement, number = attempt["placement"], str(attempt["number"])
        x = LEFT + seconds_between(began, attempt["startTime"]) * per_second
        width = seconds_between(attempt["startTime"], attempt["endTime"]) * per_second
        height = placement["hourlyUSD"] * per_usd
        y = 96 + 24 * row
        shapes += [
            box(x, AXIS - height, width, height, family(attempt)),
            text(x + width / 2, AXIS - height - 6, number, "bold middle"),
            text(296, y, number, f"bold {family(attempt)}"),
            text(314, y, shortened(f"{placement['chips']} × {placement['accelerator']}"), "bold"),
            text(430, y, f"${placement['hourlyUSD']:.2f} per hour"),
            text(556, y, f"${attempt['costUSD']:.3f}"),
            text(620, y, outcome(attempt, status["measurements"])),
        ]
    return shapes


def comparison(status: Object, idle_usd: float) -> list[str]:
    baseline, bill = status["cost"]["baselineUSD"], status["cost"]["spentUSD"] + idle_usd
    per_usd = (RIGHT - LEFT) / max(baseline, bill)
    asked = shortened(f"{status['origin']['gpuChips']} × {status['origin']['accelerator']}")
    shapes = [
        text(LEFT, 324, f"On the {asked} that the job asked for, at on-demand prices: ${baseline:.2f}", "bold"),
        box(LEFT, 332, baseline * per_usd, 16, "grey"),
        text(LEFT, 374, f"With Trimtab, on spot nodes: ${bill:.2f}", "bold"),
    ]
    x: float = LEFT
    for usd, style in [*((each["costUSD"], family(each)) for each in status["attempts"]), (idle_usd, "grey")]:
        shapes.append(box(x, 382, max(usd * per_usd - 1, 1), 16, style))
        x += usd * per_usd
    note = f"The grey part is ${idle_usd:.2f} for nodes that were booting or idle."
    return [*shapes, text(x + 8, 395, note, "faint")]


def draw(status: Object, idle_usd: float) -> str:
    title = "One training job, as Trimtab measures it and moves it"
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" height="{HEIGHT}">',
        f"<title>{title}</title>",
        f"<style>{STYLE}</style>",
        box(0.5, 0.5, WIDTH - 1, HEIGHT - 1, "paper"),
        text(LEFT, 36, title, "title"),
        text(LEFT, 58, "Each box is one attempt. Its height is the price per hour, so its area is the cost.", "faint"),
        *timeline(status),
        *comparison(status, idle_usd),
        text(LEFT, 432, "This is a run of the demo, at list prices. The chips and their speeds are simulated.", "bold"),
        "</svg>",
    ]
    return "\n".join(shapes) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path, help="the file that demo.py --record wrote")
    parser.add_argument("picture", type=Path, help="the SVG file to write")
    options = parser.parse_args()
    record = json.loads(options.record.read_text())
    options.picture.write_text(draw(record["status"], record["idleUSD"]), encoding="utf-8")


if __name__ == "__main__":
    main()
