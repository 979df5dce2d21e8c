"""The losses by name, and their values on arrays. Their formulas are in the backends' loops."""

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array
from bolt_backends.loops.losses import JOINT_LOSSES, REGRESSION_LOSSES, Loss, write_losses
from bolt_backends.loops.schedule import Objective
from bolt_backends.registry import fastest

from ..data.matrix import flat
from .decision import sigmoid

LOSSES = {loss.name.lower(): int(loss) for loss in Loss}
SINGLE_SCORE_LOSSES = [  # for labelled rows
    name for name, loss in LOSSES.items() if loss not in (*JOINT_LOSSES, Loss.ONE_CLASS)
]
PROBABILISTIC = (Loss.LOG, Loss.MODIFIED_HUBER)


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


def chances_of_positive(objective: Objective, scores: Array) -> Array:
    """Return the probability of the positive class at each score."""
    if objective.loss == Loss.MODIFIED_HUBER:
        chances: Array = (scores.clip(-1.0, 1.0) + 1.0) / 2.0
        return chances
    return sigmoid(scores)
