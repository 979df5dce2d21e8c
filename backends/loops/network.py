"""What a neural network does between its matrix products, which are BLAS's.

With g the gradient of a batch's mean loss plus l2·½‖w‖², a step is either Adam's (Kingma and Ba,
2015), whose correction for its early steps is in the rate,

    m ← β₁·m + (1 - β₁)·g,    v ← β₂·v + (1 - β₂)·g²,    w ← w - rate·m / (√v + ε),

or Nesterov's momentum:

    m ← β₁·m + g,    w ← w - rate·(g + β₁·m).

A sparse first layer takes a batch column by column, so that each column's weights are fetched once,
and steps only the columns that the batch has. Momentum would keep moving a column after that,
so there is no m, and the whole of that movement comes at once. The penalty and v wait until the
column is next seen.

Arithmetic on bare array elements stays in the data's precision.
"""

import math
from enum import IntEnum
from typing import NamedTuple

from ..datatypes import Index, IntBuffer, Ints, Real, Reals, Row, Rows, Values, Vector
from ..numpy_backend.kernels import dot_many, look_ahead, look_ahead_row
from .class_losses import ClassSpace, LabelSets, class_slopes
from .examples import Examples, importance_at, request_columns, row_at
from .losses import loss_and_slope
from .schedule import Objective

COLUMNS_AHEAD = 8
FLOATS_A_LINE = 16

# The places of a step's constants in its `rule`, an array of the data's precision. REST_1 is
# 1 - β₁, or 0 for momentum. Adding FLOOR and taking it away clears slow subnormals.
RATE, DECAY, BETA_1, REST_1, BETA_2, REST_2, EPSILON, FLOOR = range(8)


class Activation(IntEnum):
    RELU = 0
    TANH = 1
    LOGISTIC = 2
    IDENTITY = 3


class Moving(NamedTuple):
    """Parameters, with their first and second moments."""

    w: Vector
    m: Vector
    v: Vector


class Transposed(NamedTuple):
    """A batch's entries by column. Those of column `seen[c]` begin at `starts[c]`."""

    seen: IntBuffer
    starts: IntBuffer
    values: Vector
    rows: IntBuffer


def add_biases(z: Vector, height: Index, stride: Index, biases: Values, rectify: bool) -> None:
    for i in range(height):
        first = i * stride
        for k in range(stride):
            z[first + k] += biases[k]
        for k in range(stride if rectify else 0):
            z[first + k] *= z[first + k] > 0


def pass_back(
    slopes: Vector, outputs: Values, height: Index, stride: Index, activation: Index, sums: Vector
) -> None:
    """Turn the slopes of a layer's outputs into those before its activation. Sum them by unit."""
    size = height * stride
    if activation == Activation.RELU:
        for j in range(size):
            slopes[j] *= outputs[j] > 0
    elif activation == Activation.TANH:
        for j in range(size):
            slopes[j] -= slopes[j] * outputs[j] * outputs[j]
    elif activation == Activation.LOGISTIC:
        for j in range(size):
            slopes[j] *= outputs[j] - outputs[j] * outputs[j]
    for k in range(stride):
        sums[k] = 0.0
    for i in range(height):
        for k in range(stride):
            sums[k] += slopes[i * stride + k]


def write_output_slopes(
    objective: Objective,
    space: ClassSpace,
    sets: LabelSets,
    examples: Examples,
    order: Ints,
    size: Index,
    centre: Real,
    spread: Real,
    scores: Values,
    stride: Index,
    share: Real,
    slopes: Vector,
) -> Real:
    """Write `share` of each row's weighted slopes, and return the sum of their losses.

    A network with one output learns the targets less their `centre`, over their `spread`.
    """
    total = 0.0
    for k in range(size):
        i, first = int(order[k]), k * stride
        target, importance = float(examples.targets[i]), importance_at(examples, i)
        if space.classes == 1:
            target = (target - centre) / spread
            loss, slope = loss_and_slope(objective.loss, 0.0, float(scores[first]), target, 0.0)
            slopes[first] = share * importance * slope
        else:
            for c in range(space.classes):
                space.scores[c] = scores[first + c]
            loss = class_slopes(objective, space, sets, target, 0.0)
            for c in range(space.classes):
                slopes[first + c] = share * importance * float(space.slopes[c])
        total += importance * loss
    return total * spread * spread


def step_parameters(rule: Values, p: Moving, size: Index, g: Vector) -> None:
    """Step a dense layer's weights, or any biases. Adam works in their gradient g, and zeros it."""
    rate, l2, floor = rule[RATE], rule[DECAY], rule[FLOOR]
    beta_1, rest_1 = rule[BETA_1], rule[REST_1]
    beta_2, rest_2, epsilon = rule[BETA_2], rule[REST_2], rule[EPSILON]
    if rest_1 == 0:
        for k in range(size):
            slope = g[k] + l2 * p.w[k]
            speed = beta_1 * p.m[k] + slope + floor - floor
            p.m[k] = speed
            p.w[k] = p.w[k] - rate * (slope + beta_1 * speed) + floor - floor
        return
    for k in range(size):
        whole = g[k] + l2 * p.w[k]
        mean = beta_1 * p.m[k] + rest_1 * whole + floor - floor
        square = beta_2 * p.v[k] + rest_2 * (whole * whole + floor * floor)
        p.m[k] = mean
        p.v[k] = square
        g[k] = math.sqrt(square)
    for k in range(size):
        p.w[k] = p.w[k] - rate * p.m[k] / (g[k] + epsilon) + floor - floor
        g[k] = 0.0


def step_column(rule: Values, p: Moving, first: Index, size: Index, g: Vector) -> None:
    """Step a sparse layer's weights from `first` on. Their gradient g is room to work in."""
    rate, l2, floor = rule[RATE], rule[DECAY], rule[FLOOR]
    beta_2, rest_2, epsilon = rule[BETA_2], rule[REST_2], rule[EPSILON]
    if rule[REST_1] == 0:
        for k in range(size):
            p.w[first + k] = p.w[first + k] - rate * (g[k] + l2 * p.w[first + k]) + floor - floor
        return
    for k in range(size):
        weight = p.w[first + k]
        whole = g[k] + l2 * weight
        square = beta_2 * p.v[first + k] + rest_2 * (whole * whole + floor * floor)
        p.v[first + k] = square
        g[k] = math.sqrt(square)
        p.w[first + k] = weight - rate * whole / (g[k] + epsilon) + floor - floor


def multiply_rows(
    rows: Rows, order: Ints, size: Index, w: Values, stride: Index, products: Vector, out: Vector
) -> None:
    """Write x·W for `size` rows. W has `stride` outputs for each of their columns."""
    for k in range(size):
        request_columns(w, stride, rows, order, k + 1, size)
        dot_many(w, stride, rows.width, row_at(rows, int(order[k])), 0.0, products)
        for unit in range(stride):
            out[k * stride + unit] = products[unit]


def multiply_sparse(rows: Rows, other: Rows, out: Vector) -> None:
    """Add the product of two sparse matrices to a dense one."""
    for i in range(rows.height):
        row, first = row_at(rows, i), i * other.width
        for j in range(row.start, row.stop):
            own = row_at(other, int(row.columns[j]))
            for k in range(own.start, own.stop):
                out[first + int(own.columns[k])] += row.values[j] * own.values[k]


def transpose_batch(
    rows: Rows, order: Ints, size: Index, scales: Reals, counts: IntBuffer, by: Transposed
) -> Index:
    """Sort the non-zeros by column, times its scale. Return how many columns have any.

    `counts` has a zero for each column, before and after.
    """
    columns = 0
    for k in range(size):
        look_ahead_row(row_at(rows, int(order[min(k + 2, size - 1)])))
        row = row_at(rows, int(order[k]))
        for j in range(row.start, row.stop):
            column, used = int(row.columns[j]), int(row.values[j] != 0)
            by.seen[columns] = column
            columns += used * int(counts[column] == 0)
            counts[column] += used
    end = 0
    for c in range(columns):
        by.starts[c] = end
        end += int(counts[by.seen[c]])
        counts[by.seen[c]] = by.starts[c]
    by.starts[columns] = end
    for k in range(size):
        row = row_at(rows, int(order[k]))
        for j in range(row.start, row.stop):
            if row.values[j] != 0:
                column = int(row.columns[j])
                place = int(counts[column])
                by.values[place] = float(row.values[j]) * float(scales[column])
                by.rows[place] = k
                counts[column] = place + 1
    for c in range(columns):
        counts[by.seen[c]] = 0
    return columns


def request_column(w: Values, stride: Index, by: Transposed, c: Index, columns: Index) -> None:
    """Request the weights of a column that comes a little after the c-th."""
    first = int(by.seen[min(c + COLUMNS_AHEAD, columns - 1)]) * stride
    for line in range((stride + FLOATS_A_LINE - 1) // FLOATS_A_LINE):
        look_ahead(w, first + line * FLOATS_A_LINE)


def multiply_columns(by: Transposed, columns: Index, w: Values, stride: Index, z: Vector) -> None:
    """Add X·W to z."""
    for c in range(columns):
        request_column(w, stride, by, c, columns)
        first = int(by.seen[c]) * stride
        for j in range(int(by.starts[c]), int(by.starts[c + 1])):
            x, place = by.values[j], int(by.rows[j]) * stride
            for k in range(stride):
                z[place + k] += x * w[first + k]


def step_columns(
    by: Transposed,
    columns: Index,
    rule: Values,
    p: Moving,
    stride: Index,
    slopes: Values,
    height: Index,
    g: Vector,
) -> None:
    """Step a sparse first layer. A column's gradient is its entries times their rows' slopes."""
    for c in range(columns):
        request_column(p.w, stride, by, c, columns)
        request_column(p.v, stride, by, c, columns)
        entries = Row(by.values, by.rows, int(by.starts[c]), int(by.starts[c + 1]), False)
        dot_many(slopes, stride, height, entries, 0.0, g)
        step_column(rule, p, int(by.seen[c]) * stride, stride, g)
