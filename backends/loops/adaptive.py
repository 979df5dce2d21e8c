"""A learning rate for each weight, whatever its column's scale: AdaGrad and FTRL-Proximal.

Each column is measured in units of the largest value that it has had: x̂ = x·r and ŵ = w/r, with
r = 1 / max|x|. When a larger value comes, ŵ stays and w shrinks (Ross, Mineiro and Langford,
"Normalized Online Learning", 2013). With g the loss's slope, and D the root of Σ (g·x̂)²,

    AdaGrad    ŵ ← ŵ - γ·g·x̂ / (β + D)
    FTRL       u ← u - γ·g·x̂ + (D - last D)·ŵ,    ŵ = shrink(u, γ·l1) / (β + D + γ·l2)

The second is McMahan and others' "Ad Click Prediction" (2013); with no penalty it equals the first.
γ is the step over the root of the mean ‖x̂‖². As in `sgd.py`, no step overshoots its own row.
"""

import math
from typing import NamedTuple

from ..datatypes import Index, Ints, Real, RealBuffer, Row, Vector
from ..numpy_backend.kernels import dot, look_ahead
from .class_losses import ClassSpace, LabelSets, mark_labels
from .examples import (
    Examples,
    column_at,
    importance_at,
    request_examples,
    request_weights,
    row_ahead,
    row_at,
)
from .losses import loss_and_slope
from .schedule import Clock, Objective
from .weights import Weights, current_scores, felt_boost, request_outputs

SMALLEST_VALUE = 1e-30  # float32 holds its inverse
NEW_LARGEST = 1.000001  # x·(1/x) may round to a little over 1
IDLE_SLOPE = 1e-4  # of a typical one; less is not worth two passes over the row


class Adaptive(NamedTuple):
    """Each column has `depth` numbers of `state`: r, each output's D, and for FTRL each one's u."""

    state: Vector
    depth: Index
    bias_roots: RealBuffer
    proximal: bool
    beta: Real
    l1: Real
    l2: Real


def adaptive_pass(
    adaptive: Adaptive,
    objective: Objective,
    clock: Clock,
    weights: Weights,
    examples: Examples,
    order: Ints,
    size: Index,
) -> Real:
    """Take a step on each of `size` rows. Return the sum of their losses before their steps."""
    total = 0.0
    for k in range(size):
        request_examples(examples, order, k, size)
        ahead = row_ahead(examples.rows, order, k, size)
        request_state(adaptive, ahead)
        i = int(order[k])
        row, target = row_at(examples.rows, i), float(examples.targets[i])
        gamma = take_scales(adaptive, objective, clock, weights, row)
        request_weights(weights.z, ahead, 0, 1)
        score, importance = (
            dot(weights.z, row) + float(weights.biases[0]),
            importance_at(examples, i),
        )
        total += adapt(
            adaptive, objective, clock, weights, row, 0, score, target, importance, gamma
        )
    return total


def adaptive_classes_pass(
    adaptive: Adaptive,
    objective: Objective,
    space: ClassSpace,
    sets: LabelSets,
    clock: Clock,
    weights: Weights,
    examples: Examples,
    order: Ints,
    size: Index,
) -> Real:
    """Like `adaptive_pass`, for each class against the others."""
    total = 0.0
    for place in range(size):
        request_outputs(weights, examples, order, place, size)
        i = int(order[place])
        row = row_at(examples.rows, i)
        gamma = take_scales(adaptive, objective, clock, weights, row)
        current_scores(weights, row, space.products, space.scores)
        mark_labels(space, sets, int(examples.targets[i]), 1.0)
        for k in range(space.classes):
            score, mark = float(space.scores[k]), float(space.marks[k])
            sign, weight = 1.0 if mark > 0.0 else -1.0, mark if mark > 0.0 else 1.0
            weight *= importance_at(examples, i)
            total += adapt(adaptive, objective, clock, weights, row, k, score, sign, weight, gamma)
        mark_labels(space, sets, int(examples.targets[i]), 0.0)
    return total


def request_state(adaptive: Adaptive, row: Row) -> None:
    for j in range(row.start, row.stop):
        look_ahead(adaptive.state, int(row.columns[j]) * adaptive.depth)


def take_scales(
    adaptive: Adaptive, objective: Objective, clock: Clock, weights: Weights, row: Row
) -> Real:
    """Note any value that is its column's largest yet, and count the step. Return γ."""
    length = float(objective.bias)
    for j in range(row.start, row.stop):
        column, size = column_at(row, j), abs(float(row.values[j]))
        share = size * float(adaptive.state[column * adaptive.depth])
        if (share > NEW_LARGEST or share == 0.0) and size > SMALLEST_VALUE:
            for k in range(weights.outputs):
                weights.z[column * weights.stride + k] *= 1.0 / max(share, 1.0)
            adaptive.state[column * adaptive.depth], share = 1.0 / size, 1.0
        length += share * share
    clock.steps += weights.copies
    clock.norm_sum += float(weights.copies) * length
    return clock.initial_rate * math.sqrt(float(clock.steps) / max(clock.norm_sum, 1.0))


def adapt(
    adaptive: Adaptive,
    objective: Objective,
    clock: Clock,
    weights: Weights,
    row: Row,
    output: Index,
    score: Real,
    target: Real,
    importance: Real,
    gamma: Real,
) -> Real:
    """Take one output's step. Return its weighted loss."""
    loss, slope = loss_and_slope(objective.loss, objective.epsilon, score, target, 0.0)
    if abs(slope) * importance <= IDLE_SLOPE * clock.initial_bias_rate:
        return importance * loss
    state, beta = adaptive.state, adaptive.beta * clock.initial_bias_rate
    squared = weights.boost * (importance * slope) ** 2
    last_root = float(adaptive.bias_roots[output])
    bias_root = math.sqrt(last_root * last_root + squared)
    reach = float(objective.bias) / (beta + bias_root)
    for j in range(row.start, row.stop):
        first = column_at(row, j) * adaptive.depth
        r, last = float(state[first]), float(state[first + 1 + output])
        x = r * float(row.values[j])
        root = math.sqrt(last * last + squared * x * x)
        state[first + 1 + output] = root
        reach += x * x / (beta + root)
        if adaptive.proximal and r > 0.0:
            w = float(weights.z[column_at(row, j) * weights.stride + output])
            state[first + 1 + weights.outputs + output] += (root - last) * w / r

    size = importance * gamma * remaining_share(clock)
    h = size * reach * felt_boost(weights, objective.loss)
    slope = loss_and_slope(objective.loss, objective.epsilon, score, target, h)[1]
    step, l1, l2 = -size * slope, gamma * adaptive.l1, gamma * adaptive.l2
    adaptive.bias_roots[output] = bias_root
    weights.biases[output] += float(objective.bias) * step / (beta + bias_root)
    step *= weights.boost
    for j in range(row.start, row.stop):
        first, place = (
            column_at(row, j) * adaptive.depth,
            column_at(row, j) * weights.stride + output,
        )
        r, root = float(state[first]), float(state[first + 1 + output])
        if adaptive.proximal and row.values[j] != 0.0:
            first += 1 + weights.outputs + output
            u = float(state[first]) + step * r * float(row.values[j])
            state[first], weights.z[place] = u, r * (u - min(max(u, -l1), l1)) / (beta + root + l2)
        else:
            weights.z[place] += step * (r * float(row.values[j])) * r / (beta + root)
    return importance * loss


def remaining_share(clock: Clock) -> Real:
    """Return what is left of a step's size. A planned run ends on small steps, which calms it."""
    if clock.planned_steps <= 0:
        return 1.0
    return math.sqrt(max(1.0 - float(clock.steps - 1) / float(clock.planned_steps), 0.0))
