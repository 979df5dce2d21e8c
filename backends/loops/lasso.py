"""The inner problem of the L1 solvers, LIBLINEAR's types 5 and 6, by coordinate descent:

    min  g·(v - w) + ½(v - w)ᵀH(v - w) + Σ penalty·|v|.

Each step solves for one weight: v ← shrink(v - slope/H_jj, penalty/H_jj). After Yuan, Ho and Lin,
"An Improved GLMNET for L1-regularized Logistic Regression" (2012).

H is either written out, or is XᵀDX plus a diagonal, where D holds the rows' curvatures. X is then
stored column by column, so that a step reads one column twice.
"""

import math
from typing import NamedTuple

from ..datatypes import (
    Index,
    IntBuffer,
    Ints,
    LongBuffer,
    Real,
    RealBuffer,
    Reals,
    Row,
    Rows,
    Vector,
)
from ..numpy_backend.kernels import dot64, look_ahead, update64
from .examples import column_at, row_at
from .products import request_rows
from .shuffle import shuffle

ENTRIES_AHEAD = 16  # the CPU cannot follow thousands of columns that grow at once


class Lasso(NamedTuple):
    """Each row of `matrix` belongs to a weight. `image` is H·(v - w), or else D·X·(v - w)."""

    matrix: Rows
    written_out: bool
    curvatures: Reals  # D, for a sparse matrix; a dense Xᵀ has been multiplied by its root
    gradient: Reals
    diagonal: Reals  # of H
    extra: Reals  # the part of that which XᵀDX lacks
    penalties: Reals
    w: Reals
    v: RealBuffer
    image: RealBuffer


def lasso_sweep(lasso: Lasso, order: IntBuffer, size: Index, draw: Index) -> Real:
    """Take a step on each weight, in a random order. Return the largest violation that they met."""
    worst = 0.0
    shuffle(order, size, 0, draw)
    for k in range(size):
        j = int(order[k])
        column, v, penalty = row_at(lasso.matrix, j), float(lasso.v[j]), float(lasso.penalties[j])
        slope = float(lasso.gradient[j]) + float(lasso.extra[j]) * (v - float(lasso.w[j]))
        slope += float(lasso.image[j]) if lasso.written_out else dot64(lasso.image, column)
        violation = abs(slope) - penalty if v == 0.0 else abs(slope + math.copysign(penalty, v))
        if violation > 0.0:
            pull = v * float(lasso.diagonal[j]) - slope
            lasso.v[j] = (pull - min(max(pull, -penalty), penalty)) / float(lasso.diagonal[j])
            add_to_image(lasso, column, float(lasso.v[j]) - v)
            worst = max(worst, violation)
    return worst


def add_to_image(lasso: Lasso, column: Row, change: Real) -> None:
    if column.dense:
        update64(lasso.image, column, change)
    else:
        for j in range(column.start, column.stop):
            i = int(column.columns[j])
            lasso.image[i] += change * float(column.values[j]) * float(lasso.curvatures[i])


def write_diagonal(
    columns: Rows, curvatures: Reals, working: Ints, size: Index, diagonal: RealBuffer
) -> None:
    """Write the diagonal of XᵀDX for the working columns."""
    for k in range(size):
        column, total = row_at(columns, int(working[k])), 0.0
        for j in range(column.start, column.stop):
            total += float(column.values[j]) ** 2 * float(curvatures[column.columns[j]])
        diagonal[working[k]] = total


def lasso_sweeps(
    lasso: Lasso, order: IntBuffer, size: Index, first: Index, stop: Index, goal: Real
) -> bool:
    """Sweep until no violation is above the goal. Tell whether that came before `stop`."""
    for draw in range(first, stop):
        if lasso_sweep(lasso, order, size, draw) <= goal:
            return True
    return False


def count_by_column(rows: Rows, chosen: Ints, size: Index, counts: LongBuffer) -> None:
    for k in range(size):
        request_rows(rows, chosen, k, size)
        row = row_at(rows, int(chosen[k]))
        for j in range(row.start, row.stop):
            counts[column_at(row, j)] += 1


def write_by_column(
    rows: Rows,
    chosen: Ints,
    first: Index,
    stop: Index,
    ends: LongBuffer,
    values: Vector,
    places: IntBuffer,
) -> None:
    """Append the entries of chosen[first:stop] to their columns.

    A column whose end is 0 is not wanted. Its entries overwrite place 0, which saves a branch.
    """
    for k in range(first, stop):
        request_rows(rows, chosen, k, stop)
        row = row_at(rows, int(chosen[k]))
        for j in range(row.start, row.stop):
            column = column_at(row, j)
            end = int(ends[column])
            values[end], places[end] = row.values[j], k
            ends[column] = end + int(end > 0)
            look_ahead(values, end + ENTRIES_AHEAD)
            look_ahead(places, end + ENTRIES_AHEAD)
