"""PEGASOS (Shalev-Shwartz, Singer, Srebro and Cotter, 2011), on

    mean loss(w·x + b, y) + l2·½‖w‖².

Step t takes a batch of rows, with slopes g, and η = 1 / (l2·t):

    w ← (1 - 1/t)·w - η·mean(g·x),    w ← w·min(1, radius / ‖w‖).

The ball holds the optimum if radius² is the mean loss at a score of 0, over l2: for the hinge, the
paper's 1/l2. Both shrinkings go into `scale`, and ‖w‖² is kept up to date row by row. The paper
leaves the bias open; here it takes steps of 1/√t. It also assumes a bounded slope, so the two
squared losses take the slope that cannot overshoot, as in SGD.

Early on, the projection can shrink `scale` so fast that it must often be folded into z. A list of
the columns that are not zero keeps the cost of that from growing with the number of columns.
"""

import math
from typing import NamedTuple

from ..datatypes import Index, IntBuffer, Ints, Real, RealBuffer, Record, Row, Vector, record
from ..numpy_backend.kernels import dot, regularize
from .examples import Examples, importance_at, request_examples, request_weights, row_ahead, row_at
from .folding import SMALLEST_SCALE, average_cancels
from .losses import Loss, loss_and_slope
from .schedule import Clock, Objective
from .weights import Weights, add_bias, add_row, add_to_average, current_score, late_share

UNLISTED = -1


@record
class Listing(Record):
    size: Index  # UNLISTED once the columns outgrow the room
    room: Index


class Workspace(NamedTuple):
    """Room for one batch's slopes, and for a list of columns with their weights."""

    batch_size: Index
    slopes: RealBuffer
    listing: Listing
    listed: IntBuffer
    lifted: Vector


def pegasos_pass(
    objective: Objective,
    workspace: Workspace,
    clock: Clock,
    weights: Weights,
    examples: Examples,
    order: Ints,
    size: Index,
) -> Real:
    """Take a step on each batch of `size` rows. Return the sum of their losses before the steps."""
    kind, epsilon, pending = objective.loss, objective.epsilon, weights.pending
    unbounded = kind == Loss.SQUARED or kind == Loss.SQUARED_HINGE
    total = 0.0
    first = 0
    while first < size:
        batch = min(workspace.batch_size, size - first)
        clock.steps += 1
        t = float(clock.steps)
        bias_eta = clock.initial_bias_rate / math.sqrt(t) if objective.bias else 0.0
        bias_slope = 0.0
        for k in range(first, first + batch):
            request_examples(examples, order, k, size)
            request_weights(weights.z, row_ahead(examples.rows, order, k, size), 0, 1)
            i = int(order[k])
            target, importance = float(examples.targets[i]), importance_at(examples, i)
            score = current_score(weights, row_at(examples.rows, i))
            reach = float(examples.norms[i]) / (objective.l2 * t) + bias_eta
            h = importance * reach if unbounded else 0.0
            loss, slope = loss_and_slope(kind, epsilon, score, target, h)
            workspace.slopes[k - first] = importance * slope
            if slope != 0.0:  # no ball holds the bias, so its step must not overshoot
                slope = loss_and_slope(kind, epsilon, score, target, max(h, importance * bias_eta))[
                    1
                ]
                bias_slope += importance * slope
            total += importance * loss
            clock.idle_loss += importance * loss_and_slope(kind, epsilon, 0.0, target, 0.0)[0]
        clock.rows += batch

        if t > 1.0:  # the first step starts from w = 0
            scale_within(weights, 1.0 - 1.0 / t)
        eta = 1.0 / (objective.l2 * t * float(batch))
        for k in range(first, first + batch):
            slope = float(workspace.slopes[k - first])
            if slope != 0.0:
                i = int(order[k])
                row = row_at(examples.rows, i)
                list_new_columns(workspace, weights, row)
                add_within(weights, row, float(examples.norms[i]), -eta * slope)
        add_bias(weights, 0, -bias_eta * bias_slope / float(batch))
        squared_radius = clock.idle_loss / (float(clock.rows) * objective.l2)
        if pending.squared_length > squared_radius >= 0.0:
            scale_within(weights, math.sqrt(squared_radius / pending.squared_length))
            fold_if_needed(workspace, weights)
        add_to_average(weights, late_share(clock.steps))
        first += batch
    return total


def scale_within(weights: Weights, factor: Real) -> None:
    weights.pending.scale *= factor
    weights.pending.squared_length *= factor * factor


def add_within(weights: Weights, row: Row, norm: Real, step: Real) -> None:
    pending = weights.pending
    growth = step * (2.0 * pending.scale * dot(weights.z, row) + step * norm)
    pending.squared_length = max(pending.squared_length + growth, 0.0)
    add_row(weights, row, step)


def list_new_columns(workspace: Workspace, weights: Weights, row: Row) -> None:
    """List the row's columns whose weights are zero, before an update changes that."""
    listing = workspace.listing
    if row.dense or listing.size + row.stop - row.start > listing.room:
        listing.size = UNLISTED
    if listing.size != UNLISTED:
        for j in range(row.start, row.stop):
            workspace.listed[listing.size] = row.columns[j]
            listing.size += int(weights.z[row.columns[j]] == 0.0)


def fold_if_needed(workspace: Workspace, weights: Weights) -> None:
    """Multiply `scale` into z before precision runs out. The average then starts afresh."""
    pending = weights.pending
    if average_cancels(weights) or pending.scale < SMALLEST_SCALE:
        if workspace.listing.size == UNLISTED:
            fold_every_column(workspace, weights)
        else:
            fold_listed_columns(workspace, weights)
        pending.scale = 1.0
        pending.mass = pending.scale_sum = 0.0
        weights.bias_sums[0] = 0.0


def fold_every_column(workspace: Workspace, weights: Weights) -> None:
    regularize(weights.z, weights.width, 0.0, weights.pending.scale)
    if weights.averaged:
        regularize(weights.sums, weights.width, 0.0, 0.0)
    size = 0
    for column in range(weights.width):
        if weights.z[column] != 0.0:
            if size == workspace.listing.room:
                return
            workspace.listed[size] = column
            size += 1
    workspace.listing.size = size


def fold_listed_columns(workspace: Workspace, weights: Weights) -> None:
    # A column may be listed twice, so each weight is lifted out before any is put back.
    size = 0
    for k in range(workspace.listing.size):
        column = int(workspace.listed[k])
        workspace.listed[size] = column
        workspace.lifted[size] = weights.pending.scale * float(weights.z[column])
        size += int(workspace.lifted[size] != 0.0)
        weights.z[column] = 0.0
        if weights.averaged:
            weights.sums[column] = 0.0
    for k in range(size):
        weights.z[workspace.listed[k]] = workspace.lifted[k]
    workspace.listing.size = size
