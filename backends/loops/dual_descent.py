"""Dual coordinate descent: LIBLINEAR's types 1, 3, 4, 7, 12 and 13.

Keep w = Σ α·x. For one row after another, find the best α' with all others held, and then

    w ← w + (α' - α)·x.

After Hsieh, Chang, Lin, Keerthi and Sundararajan (2008); `duals.py` has the problem and the step.

At the optimum, Σ α is 0 for a free bias, and b/B² for one that is the weight of a column of B. Such
a column would stiffen every step. So each step moves b by a smaller `reach`·(α' - α), and each
epoch by `reach` times what Σ α is still off: the method of multipliers.
"""

import math
from typing import NamedTuple

from ..datatypes import Index, Ints, Real, RealBuffer, Reals, Vector
from ..numpy_backend.kernels import dot64, dot_many, look_ahead, update64, update_many
from .active_set import ActiveSet, Sweep, finish_epoch, next_span, note_move
from .class_duals import best_rivals, to_softmax
from .class_losses import ClassSpace, LabelSets, mark_labels
from .duals import LEAST_STIFFNESS, Terms, best_dual, worth_of
from .examples import (
    OFFSETS_AHEAD,
    Examples,
    request_columns,
    request_examples,
    request_weights64,
    row_ahead,
    row_at,
)
from .losses import Loss, softness_of


class Duals(NamedTuple):
    """α for each row and output; for each output, its bias and its Σ α."""

    alpha: RealBuffer
    biases: RealBuffer
    sums: RealBuffer
    reach: Real
    bias_penalty: Real  # 1/B², or 0


def dual_descent(
    terms: Terms,
    examples: Examples,
    duals: Duals,
    w: RealBuffer,
    active: ActiveSet,
    most_visits: Index,
    goal: Real,
) -> bool:
    """Take steps until an epoch forecasts a gap within the goal. Tell whether one did."""
    sweep, order = active.sweep, active.order
    while sweep.visits < most_visits:
        start, stop = next_span(active, most_visits)
        for k in range(start, stop):
            request_examples(examples, order, k, stop)
            look_ahead(duals.alpha, int(order[min(k + OFFSETS_AHEAD, stop - 1)]))
            request_weights64(w, row_ahead(examples.rows, order, k, stop))
            i = int(order[k])
            row, q = row_at(examples.rows, i), float(examples.norms[i]) + duals.reach
            target, cost = float(terms.targets[i]), float(terms.costs[i])

            score, alpha = dot64(w, row) + float(duals.biases[0]), float(duals.alpha[i])
            best, curvature = best_dual(terms, score, target, cost, alpha, q)
            if best != alpha:
                update64(w, row, best - alpha)
                set_dual(duals, i, 0, best)
                note_step(terms, sweep, score, target, cost, alpha, best - alpha, q, curvature)
            else:
                active.idle[i] = slack_of(terms, score, target) > sweep.far
        if close_epoch(duals, 1, active, goal):
            return True
    return False


def dual_descent_by_class(
    terms: Terms,
    examples: Examples,
    space: ClassSpace,
    sets: LabelSets,
    duals: Duals,
    w: Vector,
    stride: Index,
    active: ActiveSet,
    most_visits: Index,
    goal: Real,
) -> bool:
    """Like `dual_descent`, for a loss that compares classes, or each against the others."""
    sweep, order, rows = active.sweep, active.order, examples.rows
    while sweep.visits < most_visits:
        start, stop = next_span(active, most_visits)
        for place in range(start, stop):
            request_examples(examples, order, place, stop)
            request_columns(w, stride, rows, order, place + 1, stop)
            i = int(order[place])
            row, q = row_at(rows, i), float(examples.norms[i]) + duals.reach

            dot_many(w, stride, rows.width, row, 0.0, space.products)
            for k in range(space.classes):
                space.scores[k] = float(space.products[k]) + float(duals.biases[k])
            if terms.loss == Loss.CRAMMER_SINGER:
                slack = step_against_rivals(terms, space, duals, sweep, i, q)
            elif terms.loss == Loss.SOFTMAX:
                slack = step_toward_softmax(terms, space, duals, sweep, i, q)
            else:
                slack = step_each_class(terms, space, sets, duals, sweep, i, q)
            update_many(w, stride, row, space.slopes, 1.0)
            active.idle[i] = slack > sweep.far
        if close_epoch(duals, space.classes, active, goal):
            return True
    return False


def step_each_class(
    terms: Terms, space: ClassSpace, sets: LabelSets, duals: Duals, sweep: Sweep, i: Index, q: Real
) -> Real:
    """Set row i's α, and write their changes as the slopes. Return its least slack."""
    slack = math.inf
    mark_labels(space, sets, int(terms.targets[i]), 1.0)
    for k in range(space.classes):
        score, mark = float(space.scores[k]), float(space.marks[k])
        target = 1.0 if mark > 0.0 else -1.0
        cost = float(terms.costs[i]) * (mark if mark > 0.0 else 1.0)
        alpha = float(duals.alpha[i * space.classes + k])
        space.slopes[k] = 0.0
        if alpha == 0.0 and target * score > 1.0 and terms.loss != Loss.LOG:  # nearly all are
            slack = min(slack, target * score - 1.0)
            continue
        best, curvature = best_dual(terms, score, target, cost, alpha, q)
        if best != alpha:
            space.slopes[k], slack = best - alpha, 0.0
            set_dual(duals, i * space.classes + k, k, best)
            note_step(terms, sweep, score, target, cost, alpha, best - alpha, q, curvature)
        else:
            slack = min(slack, slack_of(terms, score, target))
    mark_labels(space, sets, int(terms.targets[i]), 0.0)
    return slack


def step_against_rivals(
    terms: Terms, space: ClassSpace, duals: Duals, sweep: Sweep, i: Index, q: Real
) -> Real:
    """Like `step_each_class`. A row has slack if all its α stand against its worst rival."""
    label, cost, first = int(terms.targets[i]), float(terms.costs[i]), i * space.classes
    worst = second = -math.inf
    rival = 0
    for k in range(space.classes):
        space.slopes[k] = 0.0
        threat = float(space.scores[k]) + float(k != label)  # the label rivals itself, at no loss
        rival += (k - rival) * int(threat > worst)
        worst, second = max(worst, threat), max(second, min(worst, threat))
    if duals.alpha[first + rival] == cost * float(rival == label) - cost:
        return worst - second
    gap = cost * (worst - float(space.scores[label])) - float(duals.alpha[first + label])
    for k in range(space.classes):
        gap += float(duals.alpha[first + k]) * float(space.scores[k])
    best_rivals(space.classes, label, cost, duals.alpha, first, q, space.scores)
    largest = 0.0
    for k in range(space.classes):
        best = cost * (float(k == label) - float(space.scores[k]))
        change = best - float(duals.alpha[first + k])
        space.slopes[k], largest = change, max(largest, abs(change))
        set_dual(duals, first + k, k, best)
    if largest > 0.0:
        note_move(sweep, gap, q * largest)
    return 0.0


def step_toward_softmax(
    terms: Terms, space: ClassSpace, duals: Duals, sweep: Sweep, i: Index, q: Real
) -> Real:
    """Like `step_each_class`. Move the p that α stands for part of the way to the scores' own.

    Along that line u, the entropy's curvature is at least Σ u²/max(p), so this never overshoots.
    """
    label, cost, first = int(terms.targets[i]), float(terms.costs[i]), i * space.classes
    to_softmax(space.classes, space.scores)
    length = bend = 0.0
    unit = 1.0 / cost
    for k in range(space.classes):
        now = float(k == label) - unit * float(duals.alpha[first + k])
        u = float(space.scores[k]) - now
        length += u * u
        bend += u * u / max(max(now, now + u), LEAST_STIFFNESS)
        space.scores[k] = u
    step = -cost * bend / max(bend + q * cost * length, LEAST_STIFFNESS)
    for k in range(space.classes):
        change = step * float(space.scores[k])
        space.slopes[k] = change
        set_dual(duals, first + k, k, float(duals.alpha[first + k]) + change)
    note_move(sweep, 0.5 * cost * bend, 0.0)
    return 0.0


def set_dual(duals: Duals, place: Index, output: Index, alpha: Real) -> None:
    change = alpha - float(duals.alpha[place])
    duals.alpha[place] = alpha
    duals.biases[output] += duals.reach * change
    duals.sums[output] += change


def note_step(
    terms: Terms,
    sweep: Sweep,
    score: Real,
    target: Real,
    cost: Real,
    alpha: Real,
    change: Real,
    q: Real,
    curvature: Real,
) -> None:
    """Tell the sweep a row's part in the duality gap, and how far its score was from right."""
    softness, excess = softness_of(terms.loss), excess_of(terms, score, target)
    if terms.loss == Loss.LOG:  # an estimate from the step saves three logarithms
        unhindered = max(curvature * (1.0 - q * curvature), LEAST_STIFFNESS)
        note_move(sweep, 0.5 * change * change / unhindered, 0.0)
    elif softness > 0.0:
        loss = max(excess, 0.0) ** 2 / (2.0 * softness)
        note_move(
            sweep, cost * loss - worth_of(terms, target, cost, alpha) + alpha * score, q * change
        )
    else:
        worth = alpha * (target - score) - terms.epsilon * abs(alpha)
        note_move(sweep, cost * max(excess, 0.0) - worth, excess)


def excess_of(terms: Terms, score: Real, target: Real) -> Real:
    """Return how far a score is past where its loss begins; it is negative short of there."""
    residual = target - score
    if terms.loss == Loss.HINGE or terms.loss == Loss.SQUARED_HINGE:
        return target * residual
    return abs(residual) - terms.epsilon


def slack_of(terms: Terms, score: Real, target: Real) -> Real:
    """Return how far the score of a row whose step left α as it was could move before α would."""
    return 0.0 if terms.loss == Loss.LOG else abs(excess_of(terms, score, target))


def reconsider_rows(
    terms: Terms, order: Ints, size: Index, scores: Reals, alpha: Reals, active: ActiveSet
) -> None:
    """Make the active set those of the rows that could move, going by all their scores."""
    kept = 0
    for k in range(size):
        i = int(order[k])
        score, target, cost = float(scores[i]), float(terms.targets[i]), float(terms.costs[i])
        best, curvature = best_dual(terms, score, target, cost, float(alpha[i]), 1.0)
        idle = best == alpha[i] and slack_of(terms, score, target) > active.sweep.far
        active.rows[kept], active.idle[i] = i, 0
        kept += 1 - int(idle)
    active.sweep.size, active.sweep.position = kept, 0


def close_epoch(duals: Duals, outputs: Index, active: ActiveSet, goal: Real) -> bool:
    """If an epoch is over, prepare the next. Tell whether it was the last that the goal needs."""
    if active.sweep.position < active.sweep.size:
        return False
    for k in range(outputs):
        off = float(duals.sums[k]) - duals.bias_penalty * float(duals.biases[k])
        duals.biases[k] += duals.reach * off
        weight = 1.0 / duals.bias_penalty if duals.bias_penalty > 0.0 else duals.reach
        active.sweep.gap += 0.5 * weight * off * off
    finish_epoch(active)
    return active.sweep.forecast <= goal or active.sweep.size == 0
