"""`duals.py` for the losses that compare classes. Each row has an α for each class.

With p a distribution over the classes, α = c·([k is the label] - p). Its worth is c times p's
entropy for the softmax, and the label's own α for Crammer and Singer's loss. Both have the
curvature diag(h) - h·hᵀ/Σh in the scores, for a vector h. Arrays hold row after row of classes.
"""

import math

from ..datatypes import Index, Ints, Real, RealBuffer, Reals
from .class_losses import lead_of
from .duals import LEAST_STIFFNESS, Line, Terms
from .losses import Loss


def best_rivals(
    classes: Index, label: Index, cost: Real, alpha: Reals, first: Index, q: Real, p: RealBuffer
) -> None:
    """Turn the scores in p into the p of Crammer and Singer's `best_dual`, from alpha[first:].

    That is a projection onto the simplex. Its level rises until no class drops out (Michelot).
    """
    mass, highest = max(q * cost, LEAST_STIFFNESS), -math.inf
    for k in range(classes):
        p[k] += (mass if k == label else 1.0) - q * float(alpha[first + k])
        highest = max(highest, float(p[k]))
    level, count, before = -mass, classes + 1, classes + 2
    while count < before:
        before, count, total = count, 0, 0.0
        for k in range(classes):
            above = float(p[k]) - highest > level
            count += int(above)
            total += float(above) * (float(p[k]) - highest)
        level = (total - mass) / float(count)
    for k in range(classes):
        p[k] = max(float(p[k]) - highest - level, 0.0) / mass


def to_softmax(classes: Index, p: RealBuffer) -> Real:
    """Turn scores into probabilities. Return ln Σ exp(score)."""
    highest, total = -math.inf, 0.0
    for k in range(classes):
        highest = max(highest, float(p[k]))
    for k in range(classes):
        p[k] = math.exp(float(p[k]) - highest)
        total += float(p[k])
    share = 1.0 / total
    for k in range(classes):
        p[k] *= share
    return highest + math.log(total)


def total_class_loss(
    terms: Terms, order: Ints, size: Index, classes: Index, p: RealBuffer, scores: Reals
) -> Real:
    total = 0.0
    for place in range(size):
        i = int(order[place])
        label, first = int(terms.targets[i]), i * classes
        if terms.loss == Loss.SOFTMAX:
            for k in range(classes):
                p[k] = scores[first + k]
            log_sum = to_softmax(classes, p)
            loss = log_sum - float(scores[first + label])
        else:
            loss = max(1.0 - lead_of(scores, first, classes, label), 0.0)
        total += float(terms.costs[i]) * loss
    return total


def total_class_worth(terms: Terms, order: Ints, size: Index, classes: Index, alpha: Reals) -> Real:
    total = 0.0
    for place in range(size):
        i = int(order[place])
        label, cost = int(terms.targets[i]), float(terms.costs[i])
        if terms.loss == Loss.SOFTMAX:
            for k in range(classes):
                chance = float(k == label) - float(alpha[i * classes + k]) / cost
                total -= cost * chance * math.log(chance) if chance > 0.0 else 0.0
        else:
            total += float(alpha[i * classes + label])
    return total


def respond_by_class(
    terms: Terms,
    order: Ints,
    size: Index,
    classes: Index,
    p: RealBuffer,
    line: Line,
    t: Real,
    alpha: RealBuffer,
    curvatures: RealBuffer,
) -> tuple[Real, Real, Real]:
    """Like `respond`. The curvatures are each row's h, and p is room for one row."""
    value = first = second = 0.0
    smooth = terms.loss == Loss.SOFTMAX
    for place in range(size):
        i = int(order[place])
        label, cost, start = int(terms.targets[i]), float(terms.costs[i]), i * classes
        q = line.smoothing / cost
        for k in range(classes):
            p[k] = float(line.scores[start + k]) + t * float(line.slopes[start + k])
        if smooth:
            own = float(p[label])
            value += cost * (to_softmax(classes, p) - own)
        else:
            best_rivals(classes, label, cost, line.centres, start, q, p)
            value += cost * (1.0 - float(p[label]))
        mass = moment = 0.0
        for k in range(classes):
            dual, slope = cost * (float(k == label) - float(p[k])), float(line.slopes[start + k])
            h = cost * float(p[k])
            if not smooth:
                h, moved = float(h > 0.0) / q, dual - float(line.centres[start + k])
                value -= dual * (float(line.scores[start + k]) + t * slope) + 0.5 * q * moved**2
            alpha[start + k], curvatures[start + k] = dual, h
            first -= dual * slope
            second += h * slope * slope
            mass += h
            moment += h * slope
        second -= moment * moment / mass
    return value, first, second
