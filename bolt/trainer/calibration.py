"""Default step sizes, from the scale of a model's first batch."""

import numpy as np

from bolt_backends.loops.losses import Loss

from ..model import Model
from ..model.losses import is_regression
from .batch import Batch
from .sanity import constant_score

_SAMPLE = 2048


def calibrate_bias(model: Model, batch: Batch) -> float:
    """Start a regression at its best constant. Return the step that moves a score by its own scale.

    A margin's scale is 1, and so is the slope of a loss for classes. The squared loss's slope grows
    with the targets. The other two slopes are bounded, so their steps must grow instead.
    """
    objective, reach = model.objective, 1.0
    if is_regression(objective):
        chosen = batch.order[:: len(batch.order) // _SAMPLE + 1]
        truth = batch.truth.take(chosen)
        centre = constant_score(objective, truth)
        if model.training.clock.steps == 0:
            model.weights.view.biases[0] = centre
        errors = np.abs(truth.targets - centre)
        spread = float(np.median(errors) or errors.mean() or abs(centre) or 1.0)
        if objective.loss == Loss.EPSILON_INSENSITIVE:
            reach = spread
        elif objective.loss == Loss.HUBER:
            reach = max(spread / objective.epsilon, 1.0)
    importance = batch.truth.importance
    return reach if importance is None else reach / float(importance[batch.counted()].mean())


def mean_squared_norm(batch: Batch) -> float:
    """Return the mean of ‖x‖², weighted by importance."""
    norms, importance = batch.norms[batch.counted()], batch.truth.importance
    if importance is None:
        return float(norms.sum(dtype=np.float64)) / len(norms)
    return float(np.average(norms, weights=importance[batch.counted()]))
