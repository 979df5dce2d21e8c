"""The averaged perceptron (Collins, "Discriminative Training Methods for HMMs", 2002).

When the best other class r scores as high as the label y,

    w_y ← w_y + x,    w_r ← w_r - x,

and the model is the plain mean of the weights after every row, which `weights.py` keeps lazily.
The biases move too. The textbook moves them by 1 whatever the features' scale; here they move by a
tenth of the mean ‖x‖² so far, so that scaling the data changes no prediction. And a row over
ten times the usual length is added at that length, or one wild value would undo all the rest.
"""

import math

from ..datatypes import Index, Ints, Real
from .class_losses import ClassSpace, LabelSets, class_slopes
from .examples import Examples, importance_at, row_at
from .schedule import Clock, Objective
from .weights import Weights, add_row_to_outputs, add_to_average, current_scores, request_outputs

WILD = 100.0  # times the mean ‖x‖²
ROWS_TO_JUDGE_BY = 16


def perceptron_pass(
    objective: Objective,
    space: ClassSpace,
    sets: LabelSets,
    clock: Clock,
    weights: Weights,
    examples: Examples,
    order: Ints,
    size: Index,
) -> Real:
    """Learn from each of `size` rows. Return the weighted count of mistakes."""
    mistakes = 0.0
    for k in range(size):
        request_outputs(weights, examples, order, k, size)
        i = int(order[k])
        row, importance = row_at(examples.rows, i), importance_at(examples, i)
        norm, shortening = float(examples.norms[i]), 1.0
        limit = WILD * clock.norm_sum / float(clock.steps + 1)
        if clock.steps >= ROWS_TO_JUDGE_BY and 0.0 < limit < norm:
            norm, shortening = limit, math.sqrt(limit / norm)
        clock.steps += weights.copies
        clock.norm_sum += float(weights.copies) * norm
        current_scores(weights, row, space.products, space.scores)
        mistake = class_slopes(objective, space, sets, float(examples.targets[i]), 0.0)
        if mistake != 0.0:
            bias_step = 0.1 * clock.norm_sum / float(clock.steps) if objective.bias else 0.0
            add_row_to_outputs(
                weights, row, space.slopes, -importance * shortening, -importance * bias_step
            )
            mistakes += importance * mistake
        add_to_average(weights, 1.0)
    return mistakes
