"""No fit that ends worse than a constant is returned in silence."""

import math
import warnings

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.losses import best_constant
from bolt_backends.loops.schedule import Objective
from bolt_backends.registry import fastest

from ..data.matrix import take_rows
from ..data.task import Truth
from ..errors import FitWarning
from ..model import Model
from ..model.losses import is_regression
from .batch import Batch

_FIRST_SAMPLE, _SAMPLE_GROWTH = 512, 8
_STANDARD_ERRORS = 4.0
_ALLOWANCE = 1.02  # under a huge `reg` the best model is the constant, and steps leave some noise
_CERTAIN = 20.0  # a score that leaves no loss to speak of


def warn_if_worse_than_constant(model: Model, batch: Batch, advice: str, depth: int) -> None:
    """Compare the two on ever larger samples, until the model is clearly ahead or all are in."""
    size = _FIRST_SAMPLE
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
    if gains.mean() < -1e-9:
        measure = "loss" if model.weights.view.outputs == 1 else "error rate"
        warnings.warn(
            f"the model's training {measure} ({losses.mean():.4g}) is worse than a constant's "
            f"({constant_losses.mean():.4g}); {advice}",
            FitWarning,
            stacklevel=depth,
        )


def _both_losses(model: Model, batch: Batch, chosen: Array) -> tuple[Array, Array]:
    """Return the weighted losses of the model and of the constant. Many classes count errors."""
    rows = batch.rows if len(chosen) == batch.rows.height else take_rows(batch.rows, chosen)
    truth = batch.truth.take(chosen)
    if model.weights.view.outputs == 1:
        found = np.concatenate(list(model.scored(rows, lambda scores, _: scores, slotted=True)))
        constant = np.full(len(chosen), constant_score(model.objective, truth))
        losses = [model.losses(scores, truth) for scores in (found, constant)]
    else:
        best = np.concatenate(list(model.scored(rows, lambda z, _: model.best(z), slotted=True)))
        losses = [~truth.has(guesses) for guesses in (best, np.full(len(best), truth.commonest()))]
    weights = 1.0 if truth.importance is None else truth.importance
    return weights * losses[0], weights * losses[1]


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
