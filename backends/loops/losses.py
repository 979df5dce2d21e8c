"""The losses, as functions of a score z and a target y. For classes, y is -1 or +1.

A plain gradient step can jump far past the score that would have made its own row right. So the
slope is taken where the step lands, not where it starts. If a step along slope g moves the score
by -h·g, then g solves

    g = loss'(z - h·g).

That is the implicit or proximal update (Kulis and Bartlett, "Implicit Online Learning", 2010). It
is exact here for every loss but log, which takes one Newton step. With h = 0 it is the derivative;
at a kink, the flat side's.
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


REGRESSION_LOSSES = (Loss.SQUARED, Loss.HUBER, Loss.EPSILON_INSENSITIVE)


def loss_value(loss: Index, epsilon: Real, score: Real, target: Real) -> Real:
    margin = target * score
    shortfall = max(1.0 - margin, 0.0)
    error = abs(score - target)
    if loss == Loss.HINGE:
        return shortfall
    if loss == Loss.LOG:
        return max(-margin, 0.0) + math.log1p(math.exp(-abs(margin)))
    if loss == Loss.SQUARED_HINGE:
        return shortfall * shortfall
    if loss == Loss.MODIFIED_HUBER:
        return shortfall * shortfall if margin > -1.0 else -4.0 * margin
    if loss == Loss.SQUARED:
        return 0.5 * error * error
    if loss == Loss.HUBER:
        return 0.5 * error * error if error < epsilon else epsilon * (error - 0.5 * epsilon)
    return max(error - epsilon, 0.0)


def loss_slope(loss: Index, epsilon: Real, score: Real, target: Real, h: Real) -> Real:
    margin = target * score
    shortfall = max(1.0 - margin, 0.0)
    residual = score - target
    if loss == Loss.HINGE:
        return -target * share_of_step(shortfall, h)
    if loss == Loss.LOG:
        odds = math.exp(-abs(margin))
        total = 1.0 + odds  # the two classes have probabilities 1 / total and odds / total
        return -target * (odds if margin > 0.0 else 1.0) * total / (total * total + h * odds)
    if loss == Loss.SQUARED_HINGE:
        return -target * shortfall / (0.5 + h)
    if loss == Loss.MODIFIED_HUBER:
        return -target * min(shortfall / (0.5 + h), 4.0)
    if loss == Loss.SQUARED:
        return residual / (1.0 + h)
    if loss == Loss.HUBER:
        return min(max(residual / (1.0 + h), -epsilon), epsilon)
    return math.copysign(share_of_step(abs(residual) - epsilon, h), residual)


def share_of_step(distance: Real, h: Real) -> Real:
    """Return how much of a step of length h it takes to cover a distance: from 0 to 1."""
    if distance <= 0.0:
        return 0.0
    return distance / max(distance, h)


def write_losses(
    loss: Index, epsilon: Real, scores: Reals, targets: Reals, size: Index, out: RealBuffer
) -> None:
    for i in range(size):
        out[i] = loss_value(loss, epsilon, float(scores[i]), float(targets[i]))


def best_constant(
    loss: Index, epsilon: Real, targets: Reals, weights: Reals, size: Index, low: Real, high: Real
) -> Real:
    """Return the one score in [low, high] with the least total loss, by bisection on the slope."""
    for _ in range(32):
        middle = 0.5 * (low + high)
        slope = 0.0
        for i in range(size):
            slope += float(weights[i]) * loss_slope(loss, epsilon, middle, float(targets[i]), 0.0)
        if slope > 0.0:
            high = middle
        else:
            low = middle
    return low
