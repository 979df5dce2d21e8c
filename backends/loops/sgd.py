"""Stochastic gradient descent on

    mean loss(w·x + b, y) + l1·‖w‖₁ + l2·½‖w‖².

The textbook step, with g the slope of the loss at this row, is

    w ← shrink(w - η·g·x, η·l1) / (1 + η·l2),    b ← b - η_b·g.

`weights.py` makes the penalty cost nothing, after Bottou, "Stochastic Gradient Descent Tricks"
(2012). The step moves the row's own score by h·g, with h = η·‖x‖² + η_b, and `losses.py` chooses g
so that it does not overshoot. Requests for memory are spread over the step, to overlap its work.
"""

from ..datatypes import Index, Ints, Real
from .class_losses import ClassSpace, LabelSets, class_slopes
from .examples import Examples, importance_at, request_examples, request_weights, row_ahead, row_at
from .folding import fold_when_due
from .losses import Loss, loss_and_slope
from .schedule import CONSTANT, Clock, Objective, learning_rates
from .weights import (
    Weights,
    add_bias,
    add_row,
    add_row_to_outputs,
    add_to_average,
    current_score,
    current_scores,
    felt_boost,
    late_share,
    penalize,
    request_outputs,
)


def sgd_pass(
    objective: Objective,
    clock: Clock,
    weights: Weights,
    examples: Examples,
    order: Ints,
    size: Index,
) -> Real:
    """Take a step on each of `size` rows. Return the sum of their losses before their steps."""
    total, boost = 0.0, felt_boost(weights, objective.loss)
    for k in range(size):
        request_examples(examples, order, k, size)
        ahead = row_ahead(examples.rows, order, k, size)
        request_weights(weights.z, ahead, 0, 4)
        i = int(order[k])
        row = row_at(examples.rows, i)
        target, importance = float(examples.targets[i]), importance_at(examples, i)
        eta, bias_eta = learning_rates(objective, clock)
        h = importance * (eta * boost * float(examples.norms[i]) + bias_eta)

        score = current_score(weights, row)
        request_weights(weights.z, ahead, 1, 4)
        loss, slope = loss_and_slope(objective.loss, objective.epsilon, score, target, h)
        request_weights(weights.z, ahead, 2, 4)
        if slope != 0.0:
            add_row(weights, row, -eta * importance * slope)
            add_bias(weights, 0, -bias_eta * importance * slope)
        request_weights(weights.z, ahead, 3, 4)
        total += importance * loss

        finish_step(objective, clock, weights, eta)
    return total


def sgd_classes_pass(
    objective: Objective,
    space: ClassSpace,
    sets: LabelSets,
    clock: Clock,
    weights: Weights,
    examples: Examples,
    order: Ints,
    size: Index,
) -> Real:
    """Like `sgd_pass`, with a w and a b for each class: one versus all, or softmax."""
    total, boost = 0.0, felt_boost(weights, objective.loss)
    for k in range(size):
        request_outputs(weights, examples, order, k, size)
        i = int(order[k])
        row = row_at(examples.rows, i)
        target, importance = float(examples.targets[i]), importance_at(examples, i)
        eta, bias_eta = learning_rates(objective, clock)
        h = importance * (eta * boost * float(examples.norms[i]) + bias_eta)

        current_scores(weights, row, space.products, space.scores)
        loss = class_slopes(objective, space, sets, target, h)
        if loss != 0.0 or objective.loss == Loss.PERCEPTRON_CRITERION:  # it steps at a tie too
            add_row_to_outputs(
                weights, row, space.slopes, -eta * importance, -bias_eta * importance
            )
        total += importance * loss

        finish_step(objective, clock, weights, eta)
    return total


def finish_step(objective: Objective, clock: Clock, weights: Weights, eta: Real) -> None:
    eta *= float(weights.copies)
    penalize(weights.pending, eta * objective.l1, eta * objective.l2)
    clock.steps += weights.copies
    if clock.steps > clock.unaveraged_steps:
        add_to_average(weights, late_share(clock.steps))
    if clock.planned_steps == CONSTANT:  # in the other schedules, scale falls no faster than 1/t
        fold_when_due(weights, eta, objective.l1)
