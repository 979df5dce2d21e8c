"""Improving a plan by training on a sample: a non-linear model if that is clearly better, and C."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset
from ..data.checks import checked_importance
from ..data.profile import Profile
from ..data.sampling import drawn
from ..data.source import Memory, Source, fit_steps
from ..data.split import Apart, Split, split
from ..data.task import MULTILABEL, REGRESSION
from ..errors import DataError, FitWarning
from ..features import Bins, RandomFourier, Winsorize
from ..metrics.table import HeldOut, main_by_row
from ..model import Model
from ..model.scoring import mean_loss
from ..selection import search_C
from ..trainer import MLP, LogisticRegression
from ..trainer.base import Trainer
from ..trainer.exact import ExactTrainer
from .feature_maps import is_small, name_of_map
from .plan import Plan, kept_apart

FEWEST_TRIED, MOST_TRIED, MOST_SEARCHED = 200, 6000, 30_000  # rows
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
        best = HeldOut(model, held.y, weights, lambda method: method(held)).best()
        each = main_by_row(model.task.name, held.y, best, weights)
        return cls(each, np.ones(len(held)) if weights is None else weights)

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


def tuned(plan: Plan, source: Source, parts: Split) -> Plan:
    """Choose by a sample of the training rows: the best C changes little with their number."""
    tries_maps = plan.map is not None or _may_be_non_linear(plan, len(parts.training))
    if plan.given.trainer is not None or not (tries_maps or plan.searches):
        return plan
    size = min(len(parts.training), plan.profile.affordable(MOST_SEARCHED))
    chosen = np.linspace(0, len(parts.training) - 1, size).astype(int)
    sample = source.sample(parts.training[chosen])
    sample.groups = None if parts.groups is None else parts.groups[chosen]
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        with suppress(DataError):  # too few rows of each class
            plan = _with_best_model(plan, Trial.of(plan, sample)) if tries_maps else plan
        with suppress(DataError):
            plan = _with_best_C(plan, sample) if plan.searches else plan
    return plan


def _may_be_non_linear(plan: Plan, rows: int) -> bool:
    is_open = plan.given.features is None and plan.task != MULTILABEL and rows >= FEWEST_TRIED
    return is_open and (plan.is_narrow or bool(plan.types.get("number")))


def _with_best_C(plan: Plan, sample: Dataset) -> Plan:
    by_loss = "log_loss" if isinstance(plan.trainer, LogisticRegression) else None
    metric = "rmse" if plan.task == REGRESSION else by_loss
    features = fit_steps(plan.steps, Memory(sample)).whole()
    found = search_C(plan.trainer, features, metric=metric, seed=plan.given.seed)
    return replace(plan, trainer=found.trainer, searches=False)


def _with_best_model(plan: Plan, trial: "Trial") -> Plan:
    """Choose C for the user's map; or try cheap models, and take one that is clearly better."""
    exact, seed, options = plan.exact_trainer(), plan.given.seed, plan.given.trainer_options
    if plan.map is not None:
        return plan.with_map(plan.map, trial.best_C(plan.steps, exact)[0])
    rival = exact if plan.task == REGRESSION else LogisticRegression(tol=1e-2, **options)
    linear = trial.best_C([plan.encoder or Winsorize()], rival)[1]
    tried: list[tuple[Merits, Plan, str]] = []
    for cheap, full in (
        (RandomFourier(384, seed=seed), RandomFourier(seed=seed)),
        (Bins(seed=seed),) * 2,
    ):
        network_is_cheaper = (
            full.expands and plan.is_narrow and not is_small(full, plan.profile.rows)
        )
        if not network_is_cheaper:
            C, merits = trial.best_C(plan.with_map(cheap).steps, exact)
            tried.append((merits, plan.with_map(full, C), name_of_map(full, seed)))
    merits, best, name = max(tried, key=lambda each: each[0].score)
    if plan.is_narrow:
        network = MLP(loss="squared" if plan.task == REGRESSION else "log", **options)
        own = replace(plan, trainer=network, scales=False, searches=False)
        gain, error = (of_network := trial.merits(own.steps, network)).gain_over(merits)
        if gain > error:  # a tie goes to the map, which was tried below its full size
            merits, best, name = of_network, own, "mlp"
    if not merits.clearly_beats(linear):
        return plan
    reason = (
        f"{name}, which scored {merits.score:.3f} on a sample against a linear model's "
        f"{linear.score:.3f}; --features linear keeps the model linear"
    )
    return replace(best, reason=reason)


class Trial(NamedTuple):
    """A smaller sample, of which a third is held out. Steps are fitted without those rows."""

    training: Source
    held_out: Source

    @classmethod
    def of(cls, plan: Plan, sample: Dataset) -> "Trial":
        seed = plan.given.seed
        source = Memory(drawn(Memory(sample), MOST_TRIED, seed))
        apart = Apart(times=kept_apart(plan).times)  # the sample's groups have the rest
        parts = split(source, Profile.of(source), 1 / 3, seed, plan.task == REGRESSION, apart)
        return cls(source.take(parts.training), source.take(parts.held_out))

    def best_C(self, steps: Sequence[Any], trainer: ExactTrainer) -> tuple[float, Merits]:
        """Raise C until the held-out loss stops falling. Return the best, and how it scored."""
        training, held = self._features(steps)
        best, least = None, math.inf
        for C, model in zip(CS, trainer.path(training, Cs=CS), strict=True):
            truth = model.task.truth_of(held, len(held), model.weights.precision)
            loss = mean_loss(model, held.rows(), truth)
            if best is not None and loss > least * 0.99:
                break
            best, least = (C, model), loss
        assert best is not None
        return best[0], Merits.of(best[1], held)

    def merits(self, steps: Sequence[Any], trainer: Trainer) -> Merits:
        training, held = self._features(steps)
        return Merits.of(trainer.train(training), held)

    def _features(self, steps: Sequence[Any]) -> tuple[Dataset, Dataset]:
        training = fit_steps(steps, self.training)
        return training.whole(), self.held_out.through(training.features).whole()
