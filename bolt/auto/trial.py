"""Trying features on a sample: which C suits them, and whether they beat others."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset, LabelLists
from ..data.checks import checked_importance
from ..data.expanded import through_steps
from ..errors import FitWarning
from ..features.step import Step, fit_in_turn
from ..model import Model
from ..selection.splits import held_out

TRIAL_ROWS, PARTS = 6000, 3
CS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
STANDARD_ERRORS, LEAST_GAIN = 2.5, 0.01  # of accuracy or R²


@dataclass(frozen=True)
class Merits:
    """What each held-out row adds to the main metric: accuracy, precision at 1, or R²."""

    each: Array
    weights: Array

    @classmethod
    def of(cls, model: Model, held: Dataset) -> Self:
        weights = checked_importance(held.sample_weight, len(held))
        weights = np.ones(len(held)) if weights is None else weights
        if model.classes is None:
            spread = np.average(
                (held.y - np.average(held.y, weights=weights)) ** 2, weights=weights
            )
            return cls(1 - (model.predict(held) - held.y) ** 2 / (spread or 1.0), weights)
        if isinstance(held.y, LabelLists):
            best, owners = model.predict_top(held, 1)[0][:, 0], held.y.row_numbers()
            hits = np.bincount(owners, held.y.labels == best[owners], len(held))
            return cls(hits.clip(max=1), weights)
        return cls((model.predict(held) == held.y).astype(float), weights)

    @property
    def score(self) -> float:
        return float(np.average(self.each, weights=self.weights))

    def gain_over(self, other: Self) -> tuple[float, float]:
        """Return the gain in the score on the same rows, and its standard error."""
        gains, shares = self.each - other.each, self.weights / self.weights.sum()
        gain = float(shares @ gains)
        return gain, math.sqrt(shares**2 @ (gains - gain) ** 2)

    def clearly_beats(self, other: Self) -> bool:
        gain, error = self.gain_over(other)
        return gain > max(STANDARD_ERRORS * error, LEAST_GAIN)


class Trial:
    """A sample of the rows, of which a third is held out: the latest, if they have a `time`."""

    def __init__(self, data: Dataset, seed: int, regression: bool, time: str | None) -> None:
        if len(data) > TRIAL_ROWS:
            data = data.take(
                np.sort(np.random.default_rng(seed).choice(len(data), TRIAL_ROWS, False))
            )
        times = None
        if time is not None:
            from ..data import cells  # only tables need Arrow

            times = cells.times(data.raw, time)
        parts = held_out(data, PARTS, seed, regression, times)
        self.training, self.held = (data.take(np.flatnonzero(part)) for part in parts)

    def run(self, steps: Sequence[Step], trainer: Any) -> tuple[float, Merits]:
        """Raise C until the held-out loss stops falling. Return the best, and how it scored.

        The steps never see the held-out rows, since a forest would learn their labels.
        """
        steps, source = fit_in_turn(steps, [self.training].copy, True)
        held, best, least = through_steps(steps, self.held), None, math.inf
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            for C, model in zip(CS, trainer.path(*source(), Cs=CS), strict=True):
                truth = model.task.truth_of(held, len(held), model.weights.precision)
                loss = model.mean_loss(held.rows(), truth)
                if best is not None and loss > least * 0.99:
                    break
                best, least = (C, model), loss
        assert best is not None
        return best[0], Merits.of(best[1], held)

    def run_once(self, steps: Sequence[Step], trainer: Any) -> Merits:
        steps, source = fit_in_turn(steps, [self.training].copy, True)
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            return Merits.of(trainer.train(*source()), through_steps(steps, self.held))
