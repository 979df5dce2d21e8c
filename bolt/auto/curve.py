"""A learning curve: whether more rows would help."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data import Dataset, LabelLists
from ..data.order import permutation
from ..data.sampling import drawn
from ..data.source import Expected, Memory, Source
from ..data.task import REGRESSION
from ..errors import DataError
from ..metrics.table import metrics_for
from ..options import require_count
from ..trainer.job import Job
from .choices import Choices
from .summary import Summary
from .training import fit_quietly, held_out, planned, read
from .tuning import Merits, tuned

MOST_ROWS, POINTS, FEWEST_ROWS, MOST_SCORED = 200_000, 7, 20, 10_000
WORTHWHILE, STANDARD_ERRORS, WIDE_GAP = 0.002, 2.0, 0.02  # of the metric


class Point(NamedTuple):
    rows: int
    training: float
    held_out: float
    error: float  # the standard error of `held_out`


@dataclass(frozen=True)
class Curve:
    """What `bolt.learning_curve` found.

    Attributes:
        metric: "accuracy", "precision_at_1" or "r2".
        points: For each number of rows, the metric on those rows and on held-out ones.
        gain: What the last two doublings added to the held-out metric, on average.
        error: The standard error of that, from the choice of held-out rows.
        flags: The flags for `bolt train` that give the model that was tried.

    Examples:
        >>> import bolt
        >>> curve = bolt.learning_curve([[1.0], [-1.0]] * 100, [1, 0] * 100, features="linear")
        >>> [(point.rows, point.held_out) for point in curve.points]
        [(20, 1.0), (40, 1.0), (80, 1.0), (160, 1.0)]
    """

    metric: str
    points: list[Point]
    gain: float
    error: float
    flags: list[str]

    @property
    def helps(self) -> bool | None:
        """Whether more rows would help, or None if too few were held out to tell."""
        if self.gain > max(STANDARD_ERRORS * self.error, WORTHWHILE):
            return True
        return False if self.gain + STANDARD_ERRORS * self.error < 5 * WORTHWHILE else None

    @property
    def verdict(self) -> str:
        last = self.points[-1]
        trend = f"the last two doublings changed {self.metric.replace('_', ' ')} by "
        trend += f"{self.gain:+.4f} ± {self.error:.4f} on average"
        if self.helps:
            return f"More rows would help: {trend}. Expect less from the next."
        if self.helps is None:
            return f"There are too few rows to tell, which is a reason to get more: {trend}."
        overfits = last.training - last.held_out > WIDE_GAP
        remedy = "stronger regularisation" if overfits else "richer features or a non-linear model"
        return f"Rows beyond {last.rows:,} would help little: {trend}. Try {remedy}."

    def plot(self, path: Any) -> None:
        """Draw it as an SVG file."""
        from ..report.learning_curve import write_plot

        write_plot(self, path)


def learning_curve(
    data: Any,
    label: Any = None,
    *,
    rows: int = MOST_ROWS,
    weight: str | None = None,
    multilabel: bool = False,
    **choices: Any,
) -> Curve:
    """Train on ever more rows, doubling each time, and score each model on the same held-out ones.

    It takes what `bolt.train` does, and settles each choice once, as that would.

    Args:
        data: As for `bolt.train`, and so are the other arguments.
        label: The column to learn, or the labels.
        rows: Larger data is sampled down to this many rows, in one pass.
        weight: A column of sample weights.
        multilabel: Whether commas part several labels in a cell.
        **choices: Any of `bolt.auto.choices.Choices`.
    """
    chosen = Choices(**choices)
    return curve_of(read(data, label, weight, multilabel), chosen, rows)


def curve_of(source: Source, choices: Choices, most: int) -> Curve:
    require_count("rows", most)
    source = source.read_as(Expected())
    source, plan = planned(Memory(drawn(source, most, choices.seed)), choices)
    if (parts := held_out(source, plan)) is None or len(parts.training) < 4 * FEWEST_ROWS:
        raise DataError(
            f"a learning curve needs {5 * FEWEST_ROWS} rows or more, of several classes"
        )
    plan = tuned(plan, source, parts)
    rest, held = (source.take(rows).whole() for rows in (parts.training, parts.held_out))
    order, points, merits = _nested(rest, plan.task == REGRESSION, choices.seed), [], []
    for halvings in reversed(range(POINTS)):
        if (size := len(rest) >> halvings) >= FEWEST_ROWS:
            model = fit_quietly(plan, Memory(rest.take(np.sort(order[:size]))), Job())
            merits.append(own := Merits.of(model, held))
            seen = Merits.of(model, rest.take(np.sort(order[: min(size, MOST_SCORED)])))
            error = own.gain_over(Merits(0 * own.each, own.weights))[1]
            points.append(Point(size, seen.score, own.score, error))
    gain, error = merits[-1].gain_over(merits[-3])
    flags = Summary.of(plan, model, source, {}).flags
    return Curve(metrics_for(plan.task)[0], points, gain / 2, error / 2, flags)


def _nested(data: Dataset, regression: bool, seed: int) -> Any:
    """Return a random order that starts with a row of each class, so that every sample has all."""
    order = permutation(len(data), seed, -1)
    if regression or isinstance(data.y, LabelLists):
        return order
    firsts = np.sort(np.unique(data.y[order], return_index=True)[1])
    return np.concatenate([order[firsts], np.delete(order, firsts)])
