"""No fit that ends worse than a constant is returned in silence."""

import math
import warnings

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.losses import best_constant
from bolt_backends.loops.schedule import Objective
from bolt_backends.registry import fastest

from ..data.matrix import take_rows
from ..errors import FitWarning
from ..model import Model
from ..model.losses import is_regression, row_losses
from .batch import Batch

_FIRST_SAMPLE, _SAMPLE_GROWTH = 512, 8
_STANDARD_ERRORS = 4.0
_ALLOWANCE = 1.02  # under a huge `reg` the best model is the constant, and steps leave some noise
_CERTAIN = 20.0  # a score that leaves no loss to speak of


def warn_if_worse_than_constant(model: Model, batch: Batch) -> None:
    """Compare the two on ever larger samples, until the model is clearly ahead or all are in."""
    size = _FIRST_SAMPLE
    while True:
        whole = size * _SAMPLE_GROWTH > len(batch.order)
        chosen = batch.order if whole else batch.order[:: len(batch.order) // size]
        losses, constant_losses = _both_losses(model, batch, chosen, whole)
        gains = _ALLOWANCE * constant_losses - losses
        if whole:
            break
        if gains.mean() > _STANDARD_ERRORS * gains.std() / math.sqrt(len(gains)):
            return
        size *= _SAMPLE_GROWTH
    if gains.mean() < -1e-9:
        warnings.warn(
            f"the model's training loss ({losses.mean():.4g}) is worse than a constant's "
            f"({constant_losses.mean():.4g}); standardise the columns, or try more epochs, "
            "a larger reg or averaging",
            FitWarning,
            stacklevel=3,
        )


def _both_losses(model: Model, batch: Batch, chosen: Array, whole: bool) -> tuple[Array, Array]:
    rows = batch.rows if whole else take_rows(batch.rows, chosen)
    scores = np.empty(rows.height)
    model.score_slots(rows, scores)
    scores, targets = batch.of_order(scores) if whole else scores, batch.targets[chosen]
    importance = np.ones(len(chosen)) if batch.importance is None else batch.importance[chosen]
    constant = np.full(len(chosen), constant_score(model.objective, targets, importance))
    losses, constant_losses = (row_losses(model.objective, z, targets) for z in (scores, constant))
    return importance * losses, importance * constant_losses


def constant_score(objective: Objective, targets: Array, importance: Array) -> float:
    """Return the bias of the best model that has no weights."""
    if not objective.bias:
        return 0.0
    if is_regression(objective):
        low, high = float(targets.min()), float(targets.max())
    else:
        positive = float(importance @ (targets > 0))
        targets, importance = (
            np.array([-1.0, 1.0]),
            np.array([importance.sum() - positive, positive]),
        )
        low, high = -_CERTAIN, _CERTAIN
    search = fastest(best_constant)
    return search(objective.loss, objective.epsilon, targets, importance, len(targets), low, high)
