"""No fit that ends worse than a constant is returned in silence."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.losses import Loss, best_constant
from bolt_backends.loops.schedule import Objective
from bolt_backends.registry import fastest

from ..data.matrix import rows_worth, take_rows
from ..data.task import Truth
from ..errors import FitWarning, warn
from ..model import Model
from ..model.decision import best_class
from ..model.losses import is_regression
from ..model.scoring import losses_of, scored
from .batch import Batch

_FIRST_SAMPLE, _SAMPLE_GROWTH = 512, 8
_SAMPLE_WORK, _FEWEST_ROWS = 1 << 17, 64  # long rows make the first sample smaller
_STANDARD_ERRORS = 4.0
_ALLOWANCE = 1.02  # under a huge `reg` the best model is the constant, and steps leave some noise
_CERTAIN = 20.0  # a score that leaves no loss to speak of


def warn_if_worse_than_constant(model: Model, batch: Batch, advice: str) -> None:
    """Compare the two on ever larger samples, until the model is clearly ahead or all are in."""
    if model.objective.loss == Loss.PERCEPTRON_CRITERION:  # a score of 0 has no loss
        return
    affordable = rows_worth(batch.rows, _SAMPLE_WORK, model.weights.view.outputs)
    size = min(max(affordable, _FEWEST_ROWS), _FIRST_SAMPLE)
    while True:
        whole = size * _SAMPLE_GROWTH > len(batch.order)
        chosen = batch.order if whole else batch.order[:: len(batch.order) // size]
        losses, constant_losses = _both_losses(model, batch, chosen)
        gains = _ALLOWANCE * constant_losses - losses
        if whole:
            break
        if gains.mean() > _STANDARD_ERRORS * gains.std() / math.sqrt(len(gains)):
            return
        size *= _SAMPLE_GROWTH
    if gains.sum() < -1e-9 * len(gains):
        measure = "loss" if model.weights.view.outputs == 1 else "error rate"
        warn(
            f"the model's training {measure} ({losses.mean():.4g}) is worse than a constant's "
            f"({constant_losses.mean():.4g}); {advice}",
            FitWarning,
        )


def _both_losses(model: Model, batch: Batch, chosen: Array) -> tuple[Array, Array]:
    """Return the weighted losses of the model and of the constant. Many classes count errors."""
    rows, truth = batch.rows, batch.truth
    if len(chosen) < rows.height:
        rows, truth = take_rows(rows, chosen), truth.take(chosen)
    if model.weights.view.outputs == 1:
        found = _scored(model, rows, lambda scores: scores)
        constant = np.full(len(chosen), constant_score(model.objective, truth))
        losses = [losses_of(model, scores, truth) for scores in (found, constant)]
    else:
        best = _scored(model, rows, partial(best_class, model))
        losses = [~truth.has(guesses) for guesses in (best, np.full(len(best), truth.commonest()))]
    weights = 1.0 if truth.importance is None else truth.importance
    return weights * losses[0], weights * losses[1]


def _scored(model: Model, rows: Rows, finish: Callable[[Array], Array]) -> Array:
    if (
        rows.height <= _FIRST_SAMPLE * _SAMPLE_GROWTH
        and rows.values.dtype == model.weights.precision
    ):
        scores, finite = model.weights.score(rows, model.backend)
        if finite:
            return finish(scores)
    return np.concatenate(list(scored(model, rows, lambda z, _: finish(z), slotted=True)))


def constant_score(objective: Objective, truth: Truth) -> float:
    """Return the bias of the best model that has no weights."""
    if not objective.bias:
        return 0.0
    targets = truth.targets
    importance = np.ones(len(targets)) if truth.importance is None else truth.importance
    if is_regression(objective):
        low, high = float(targets.min()), float(targets.max())
    else:
        targets, importance = np.array([-1.0, 1.0]), np.bincount(targets > 0, importance, 2)
        low, high = -_CERTAIN, _CERTAIN
    search = fastest(best_constant)
    return search(objective.loss, objective.epsilon, targets, importance, len(targets), low, high)
