"""The loss of one row under a score for each class, and its slope toward each.

One versus all sums a two-class loss over the classes. The others compare the scores:

    softmax           -ln p(label), with p(k) = exp(z_k) / Σ exp(z)
    perceptron        1 if some other class scores as high as the label, else 0
    Crammer-Singer    the hinge of the label's lead over the best other class; it has no slopes

A row with several labels shares the softmax's target evenly among them, and the perceptron looks at
the lowest. As in `losses.py`, h is how far a step along a slope of 1 would move a score.
"""

import math
from typing import NamedTuple

from ..datatypes import Index, Ints, Longs, Real, RealBuffer, Reals, Vector
from .losses import Loss, loss_and_slope
from .schedule import Objective

NEGLIGIBLE = -30.0  # a score this far below the best has a probability under 1e-13


class LabelSets(NamedTuple):
    """Unless there are `several`, a target is a class. If there are, it is the number i of a set.

    Set i is `classes[starts[i]:starts[i + 1]]`, and a class's rows count `emphasis` times for it.
    """

    several: bool
    starts: Longs
    classes: Ints
    emphasis: Reals


class ClassSpace(NamedTuple):
    """Room for one row's numbers. `marks`, and any padding in `slopes`, must start as zeros."""

    classes: Index
    products: Vector
    scores: RealBuffer
    marks: RealBuffer  # above zero for the row's labels
    slopes: Vector


def class_slopes(
    objective: Objective, space: ClassSpace, sets: LabelSets, target: Real, h: Real
) -> Real:
    """Write the slopes of `space.scores`, which may be overwritten. Return the loss."""
    marked = mark_labels(space, sets, int(target), 1.0)
    if objective.loss == Loss.SOFTMAX:
        loss = softmax_slopes(space, marked, h)
    elif objective.loss == Loss.PERCEPTRON:
        loss = perceptron_slopes(space)
    elif objective.loss == Loss.CRAMMER_SINGER:
        loss = max(1.0 - lead_of(space.scores, 0, space.classes, int(target)), 0.0)
    elif objective.loss == Loss.HINGE:  # as a constant, it lets the compiler vectorise the classes
        loss = one_versus_all_slopes(Loss.HINGE, 0.0, space, h)
    else:
        loss = one_versus_all_slopes(objective.loss, objective.epsilon, space, h)
    mark_labels(space, sets, int(target), 0.0)
    return loss


def mark_labels(space: ClassSpace, sets: LabelSets, target: Index, mark: Real) -> Index:
    """Set the marks of a row's labels. Return how many it has."""
    if not sets.several:
        space.marks[target] = mark
        return 1
    for j in range(int(sets.starts[target]), int(sets.starts[target + 1])):
        space.marks[sets.classes[j]] = mark * float(sets.emphasis[sets.classes[j]])
    return int(sets.starts[target + 1]) - int(sets.starts[target])


def lead_of(scores: Reals, first: Index, classes: Index, label: Index) -> Real:
    """Return by how much a label's score beats the best other, among scores[first:]."""
    rival = -math.inf
    for k in range(classes):
        rival = max(rival, -math.inf if k == label else float(scores[first + k]))
    return float(scores[first + label]) - rival


def one_versus_all_slopes(kind: Index, epsilon: Real, space: ClassSpace, h: Real) -> Real:
    for k in range(space.classes):
        score, mark = float(space.scores[k]), float(space.marks[k])
        sign, weight = 1.0 if mark > 0.0 else -1.0, mark if mark > 0.0 else 1.0
        loss, slope = loss_and_slope(kind, epsilon, score, sign, weight * h)
        space.slopes[k] = weight * slope
        space.scores[k] = weight * loss
    total = 0.0
    for k in range(space.classes):
        total += float(space.scores[k])
    return total


def softmax_slopes(space: ClassSpace, labels: Index, h: Real) -> Real:
    """The slope is p - target, cut by one Newton step along itself so as not to overshoot."""
    best = -math.inf
    for k in range(space.classes):
        best = max(best, float(space.scores[k]))
    partition = weight = label_score = 0.0
    share = 1.0 / float(max(labels, 1))
    for k in range(space.classes):
        gap, target = float(space.scores[k]) - best, share * float(space.marks[k])
        odds = 0.0 if gap < NEGLIGIBLE else math.exp(gap)
        space.scores[k] = odds
        partition += odds
        weight += target
        label_score += target * gap
    length = first_moment = second_moment = 0.0
    normaliser = 1.0 / partition
    for k in range(space.classes):
        p = normaliser * float(space.scores[k])
        slope = weight * p - share * float(space.marks[k])
        space.scores[k] = slope
        length += slope * slope
        first_moment += p * slope
        second_moment += p * slope * slope
    curvature = weight * (second_moment - first_moment * first_moment)
    cut = length / (length + h * curvature) if length > 0.0 else 0.0
    for k in range(space.classes):
        space.slopes[k] = cut * float(space.scores[k])
    return weight * math.log(partition) - label_score


def perceptron_slopes(space: ClassSpace) -> Real:
    label = rival = -1
    lowest, highest = math.inf, -math.inf
    for k in range(space.classes):
        space.slopes[k] = 0.0
        score = float(space.scores[k])
        if space.marks[k] > 0.0:
            if score < lowest:
                label, lowest = k, score
        elif score > highest:
            rival, highest = k, score
    if label < 0 or rival < 0 or lowest > highest:
        return 0.0
    weight = float(space.marks[label])
    space.slopes[label], space.slopes[rival] = -weight, weight
    return weight


def write_class_losses(
    objective: Objective,
    space: ClassSpace,
    sets: LabelSets,
    scores: Reals,
    targets: Reals,
    size: Index,
    out: RealBuffer,
) -> None:
    for i in range(size):
        for k in range(space.classes):
            space.scores[k] = scores[i * space.classes + k]
        out[i] = class_slopes(objective, space, sets, float(targets[i]), 0.0)
