"""The losses by name, and their values on arrays. Their formulas are in the backends' loops."""

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array
from bolt_backends.loops.losses import REGRESSION_LOSSES, Loss, write_losses
from bolt_backends.loops.schedule import Objective
from bolt_backends.registry import fastest

from ..data.matrix import flat

LOSSES = {loss.name.lower(): int(loss) for loss in Loss}


def loss_name(objective: Objective) -> str:
    return Loss(objective.loss).name.lower()


def is_regression(objective: Objective) -> bool:
    return objective.loss in REGRESSION_LOSSES


def row_losses(objective: Objective, scores: Array, targets: Array) -> Array:
    """Return each row's loss."""
    losses = np.empty(len(targets))
    write = fastest(write_losses)
    scores, targets = flat(scores, FLOAT64), flat(targets, FLOAT64)
    write(objective.loss, objective.epsilon, scores, targets, len(losses), losses)
    return losses


def mean_loss(
    objective: Objective, scores: Array, targets: Array, importance: Array | None
) -> float:
    """Return the mean of loss times importance, over the rows whose importance is not zero."""
    losses = row_losses(objective, scores, targets)
    if importance is None:
        return float(losses.mean())
    return float((losses * importance).sum()) / int(np.count_nonzero(importance))
