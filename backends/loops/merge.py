"""Merging the copies of a model that threads have trained: each number becomes their mean.

The copies took equally many steps, so all that `weights.py` keeps pending is the same in each.
"""

from typing import NamedTuple

from ..datatypes import Index, Ints, Real, Rows, Vector
from ..numpy_backend.kernels import look_ahead
from .examples import row_at


class Copies(NamedTuple):
    """`own` has `depth` numbers for each column. `others` has each other copy's, `apart` apart."""

    own: Vector
    others: Vector
    depth: Index
    apart: Index
    more: Index  # how many others


def merge_columns(z: Copies, sums: Copies, state: Copies, start: Index, stop: Index) -> None:
    """Merge a range of columns. To do so twice changes nothing."""
    if state.depth > 0:
        for column in range(start, stop):
            align_scales(z, state, column)
        average(state, start, stop)
    average(z, start, stop)
    average(sums, start, stop)


def merge_rows(
    z: Copies, sums: Copies, state: Copies, rows: Rows, order: Ints, size: Index
) -> None:
    """Merge the columns of some sparse rows."""
    for k in range(size):
        row = row_at(rows, int(order[k]))
        for j in range(row.start, row.stop):
            look_ahead(z.others, int(row.columns[j]) * z.depth)
            look_ahead(z.own, int(row.columns[j]) * z.depth)
        for j in range(row.start, row.stop):
            merge_columns(z, sums, state, int(row.columns[j]), int(row.columns[j]) + 1)


def average(copies: Copies, start: Index, stop: Index) -> None:
    share = 1.0 / float(copies.more + 1)
    if copies.more == 1:  # without the inner loops, this one vectorises
        for i in range(start * copies.depth, stop * copies.depth):
            copies.own[i] += share * (float(copies.others[i]) - float(copies.own[i]))
            copies.others[i] = copies.own[i]
        return
    for i in range(start * copies.depth, stop * copies.depth):
        lead = 0.0
        for k in range(copies.more):
            lead += float(copies.others[k * copies.apart + i]) - float(copies.own[i])
        copies.own[i] += share * lead
        for k in range(copies.more):
            copies.others[k * copies.apart + i] = copies.own[i]


def align_scales(z: Copies, state: Copies, column: Index) -> None:
    """Tell each copy the largest value that any has seen in a column; see `adaptive.py`."""
    place = column * state.depth
    least = float(state.own[place])
    for k in range(state.more):
        r = float(state.others[k * state.apart + place])
        least = r if 0.0 < r and (r < least or least == 0.0) else least
    rescale(z.own, column * z.depth, z.depth, state.own, place, least)
    for k in range(state.more):
        first = k * z.apart + column * z.depth
        rescale(z.others, first, z.depth, state.others, k * state.apart + place, least)


def rescale(z: Vector, first: Index, size: Index, state: Vector, place: Index, r: Real) -> None:
    if float(state[place]) > r:
        for i in range(first, first + size):
            z[i] *= r / float(state[place])
    state[place] = r
