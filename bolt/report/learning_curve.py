"""A learning curve as an SVG picture."""

import math
import textwrap
from pathlib import Path
from typing import Any

from jinja2 import Template

from ..outputs import FileKind, replacing

PLOT_FILE = FileKind.starting_with(b"<svg", "a plot")

LEFT, RIGHT, TOP, BOTTOM = 70, 610, 40, 320


def write_plot(curve: Any, path: Any) -> None:
    points = curve.points
    scores = [score for p in points for score in (p.training, p.held_out - p.error, p.held_out)]
    low, high = max(min(scores), -1.0), max(*scores, points[-1].held_out + points[-1].error)
    step = _round_step(max(high - low, 0.01) / 5)
    low, high = step * math.floor(low / step), step * (math.floor(high / step) + 1)

    def y(score: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (max(score, low) - low) / (high - low), 1)  # type: ignore[no-any-return]

    xs = [
        round(LEFT + (RIGHT - LEFT) * (k + 0.3) / (len(points) - 0.4)) for k in range(len(points))
    ]
    ticks = [low + k * step for k in range(round((high - low) / step) + 1)]
    source = Path(__file__).with_suffix(".svg").read_text("utf-8")
    picture = Template(source, autoescape=True, trim_blocks=True).render(
        metric=curve.metric.replace("_", " ").replace("r2", "R²"),
        points=list(zip(xs, points, strict=True)),
        ticks=ticks,
        verdict=textwrap.wrap(curve.verdict, 88),
        y=y,
    )
    with replacing(path, PLOT_FILE) as file:
        file.write(picture.encode())


def _round_step(least: float) -> float:
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * each for each in (1, 2, 5, 10) if unit * each >= least)
