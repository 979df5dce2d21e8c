"""The losses by name, and their values on arrays. Their formulas are in the backends' loops."""

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array, Precision
from bolt_backends.interface import stride_of
from bolt_backends.loops.class_losses import ClassSpace
from bolt_backends.loops.losses import JOINT_LOSSES, REGRESSION_LOSSES, Loss, write_losses
from bolt_backends.loops.schedule import Objective
from bolt_backends.registry import fastest

from ..data.matrix import flat

LOSSES = {loss.name.lower(): int(loss) for loss in Loss}
SINGLE_SCORE_LOSSES = [  # for labelled rows
    name for name, loss in LOSSES.items() if loss not in (*JOINT_LOSSES, Loss.ONE_CLASS)
]
FEW_CLASSES = 32  # beyond this, NumPy's vectorised search repays its cost for each row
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


def sigmoid(scores: Array) -> Array:
    with np.errstate(over="ignore", under="ignore"):
        return 1.0 / (1.0 + np.exp(-scores))


def softmax(scores: Array) -> Array:
    # NumPy's reductions along short rows cost more for each row than the exponentials do.
    by_class = scores.T.copy() if scores.shape[1] <= FEW_CLASSES else scores.T
    with np.errstate(under="ignore"):
        chances: Array = np.exp(scores - by_class.max(axis=0)[:, None])
    chances /= np.einsum("ik->i", chances)[:, None]
    return chances


def class_space(classes: int, precision: Precision) -> ClassSpace:
    products, slopes = np.zeros((2, stride_of(classes)), precision)
    return ClassSpace(classes, products, np.zeros(classes), np.zeros(classes), slopes)
