"""The losses, as functions of a score z and a target y. For classes, y is -1 or +1.

A plain gradient step can jump far past the score that would have made its own row right. So the
slope is taken where the step lands, not where it starts. If a step along slope g moves the score
by -h·g, then g solves

    g = loss'(z - h·g).

That is the implicit or proximal update (Kulis and Bartlett, "Implicit Online Learning", 2010). It
is exact here for every loss but log, which takes one Newton step. With h = 0 it is the derivative;
at a kink, the flat side's. The perceptron criterion is the exception: it would never leave w = 0.
"""

import math
from enum import IntEnum

from ..datatypes import Index, Real, RealBuffer, Reals


class Loss(IntEnum):
    HINGE = 0
    SQUARED_HINGE = 1
    MODIFIED_HUBER = 2
    LOG = 3
    SQUARED = 4
    HUBER = 5
    EPSILON_INSENSITIVE = 6
    SOFTMAX = 7  # these three compare the classes' scores, in `class_losses.py`
    PERCEPTRON = 8
    CRAMMER_SINGER = 9
    SQUARED_EPSILON_INSENSITIVE = 10
    ONE_CLASS = 11  # the hinge at a margin of 0, for rows that are all +1
    PERCEPTRON_CRITERION = 12  # max(0, -y·z), with Rosenblatt's whole step at each mistake


REGRESSION_LOSSES = (
    Loss.SQUARED,
    Loss.HUBER,
    Loss.EPSILON_INSENSITIVE,
    Loss.SQUARED_EPSILON_INSENSITIVE,
)
JOINT_LOSSES = (Loss.SOFTMAX, Loss.PERCEPTRON, Loss.CRAMMER_SINGER)


def loss_and_slope(
    loss: Index, epsilon: Real, score: Real, target: Real, h: Real
) -> tuple[Real, Real]:
    margin = target * score
    if loss == Loss.LOG:
        odds = math.exp(-abs(margin))
        total = 1.0 + odds  # the two classes have probabilities 1 / total and odds / total
        pull = (odds if margin > 0.0 else 1.0) * total / (total * total + h * odds)
        return math.log(total) + 0.5 * (abs(margin) - margin), -target * pull
    kinked = loss == Loss.HINGE or loss == Loss.ONE_CLASS
    if kinked or loss == Loss.SQUARED_HINGE or loss == Loss.MODIFIED_HUBER:
        shortfall = (0.0 if loss == Loss.ONE_CLASS else 1.0) - margin
        if shortfall <= 0.0:
            return 0.0, 0.0
        if kinked:
            return shortfall, -target * shortfall / max(shortfall, h)
        pull = shortfall / (0.5 + h)
        if loss == Loss.SQUARED_HINGE:
            return shortfall * shortfall, -target * pull
        return shortfall * shortfall if margin > -1.0 else -4.0 * margin, -target * min(pull, 4.0)
    if loss == Loss.PERCEPTRON_CRITERION:
        return max(-margin, 0.0), -target * float(margin <= 0.0)
    residual = score - target
    if loss == Loss.SQUARED:
        return 0.5 * residual * residual, residual / (1.0 + h)
    if loss == Loss.HUBER:
        capped = min(abs(residual), epsilon)
        pull = min(abs(residual) / (1.0 + h), epsilon)
        return capped * (abs(residual) - 0.5 * capped), math.copysign(pull, residual)
    excess = abs(residual) - epsilon
    if excess <= 0.0:
        return 0.0, 0.0
    if loss == Loss.SQUARED_EPSILON_INSENSITIVE:
        return excess * excess, math.copysign(excess / (0.5 + h), residual)
    return excess, math.copysign(excess / max(excess, h), residual)


def softness_of(loss: Index) -> Real:
    """Return 1 over the curvature of a squared loss, and 0 for any other."""
    if loss == Loss.SQUARED_HINGE or loss == Loss.SQUARED_EPSILON_INSENSITIVE:
        return 0.5
    return 1.0 if loss == Loss.SQUARED else 0.0


def write_losses(
    loss: Index, epsilon: Real, scores: Reals, targets: Reals, size: Index, out: RealBuffer
) -> None:
    for i in range(size):
        out[i] = loss_and_slope(loss, epsilon, float(scores[i]), float(targets[i]), 0.0)[0]


def best_constant(
    loss: Index, epsilon: Real, targets: Reals, weights: Reals, size: Index, low: Real, high: Real
) -> Real:
    """Return the one score in [low, high] with the least total loss, by bisection on the slope."""
    for _ in range(32):
        middle = 0.5 * (low + high)
        slope = 0.0
        for i in range(size):
            value, own = loss_and_slope(loss, epsilon, middle, float(targets[i]), 0.0)
            slope += float(weights[i]) * own
        if slope > 0.0:
            high = middle
        else:
            low = middle
    return low
