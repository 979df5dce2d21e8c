"""Defaults that follow the scale of a model's first batch."""

import math

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.losses import Loss
from bolt_backends.loops.schedule import Clock, Objective

from ..model import Model
from ..model.losses import LOSSES, is_regression
from .batch import Batch
from .sanity import constant_score

DEFAULT_EPSILON = 0.1  # in units of the targets
_SAMPLE = 2048
_USUAL_SHARE, _OUTLIER = 0.9, 10.0  # no row counts as over ten times the ninth decile


def typical_squared_norm(batch: Batch) -> float:
    """Return the mean of ‖x‖², weighted by importance, with outliers capped."""
    norms, importance = batch.norms[batch.counted()], batch.truth.importance
    sample = np.sort(_sample(norms))
    sample = sample[sample > 0]
    if len(sample):
        cap = _OUTLIER * float(sample[int(_USUAL_SHARE * (len(sample) - 1))])
        norms = np.minimum(norms, cap) if float(norms.max()) > cap else norms
    if importance is None:
        return float(norms.sum(dtype=np.float64)) / len(norms)
    return float(np.average(norms, weights=importance[batch.counted()]))


def measure_units(model: Model, batch: Batch) -> float:
    """Note the data's orders of magnitude, for the default `reg` and `epsilon`. Return ‖x‖²'s."""
    clock, norm = model.training.clock, typical_squared_norm(batch)
    clock.feature_unit = _power_of_ten(norm)
    if is_regression(model.objective):
        clock.target_unit = _power_of_ten(spread_of_targets(batch))
    return norm


def epsilon_for(given: float | None, clock: Clock) -> float:
    return DEFAULT_EPSILON * (clock.target_unit or 1.0) if given is None else float(given)


def unpenalised(loss: str, epsilon: float | None, bias: bool, clock: Clock) -> Objective:
    return Objective(LOSSES[loss], epsilon_for(epsilon, clock), 0.0, 0.0, bool(bias))


def target_factor(loss: int, has_l1: bool, clock: Clock) -> float:
    """Return what a default `reg` is multiplied by, lest the targets' scale make it stronger.

    Weights grow with the targets. So do the epsilon-insensitive loss and L1; the other regression
    losses and L2 grow with their square.
    """
    unit = clock.target_unit or 1.0
    if loss == Loss.EPSILON_INSENSITIVE:
        return 1.0 / (max(unit, 1.0) if has_l1 else unit)
    return min(unit, 1.0) if has_l1 else 1.0


def calibrate_bias(model: Model, batch: Batch) -> float:
    """Start a regression at its best constant. Return the step that moves a score by its own scale.

    A margin's scale is 1, and so is the slope of a loss for classes. The squared loss's slope grows
    with the targets. The other two slopes are bounded, so their steps must grow instead.
    """
    objective, state, reach = model.objective, model.training, 1.0
    if is_regression(objective):
        if state.first_rows or not (state.clock.steps or model.weights.view.biases[0]):
            truth = batch.truth.take(_sample(batch.order))
            model.weights.view.biases[0] = constant_score(objective, truth)
        if objective.loss == Loss.EPSILON_INSENSITIVE:
            reach = spread_of_targets(batch)
        elif objective.loss == Loss.HUBER:
            reach = max(spread_of_targets(batch) / objective.epsilon, 1.0)
    importance = batch.truth.importance
    return reach if importance is None else reach / float(importance[batch.counted()].mean())


def spread_of_targets(batch: Batch) -> float:
    targets = batch.truth.targets[_sample(batch.order)]
    centre = np.median(targets)
    errors = np.abs(targets - centre)
    return float(np.median(errors) or errors.mean() or abs(centre) or 1.0)


def _sample(values: Array) -> Array:
    return values[:: len(values) // _SAMPLE + 1]


def _power_of_ten(size: float) -> float:
    return 10.0 ** round(math.log10(size)) if size else 1.0
