"""Counting the rows that have each column, weighing entries by it, and joining blocks of columns.

The rows may be unchecked, so a column out of range is passed over.
"""

import math
from enum import IntEnum
from typing import NamedTuple

from ..datatypes import Index, IntBuffer, Ints, LongBuffer, Real, Rows, Values, Vector
from ..numpy_backend.kernels import leading_zeros
from .column_map import SLOT_BITS
from .examples import column_at, row_at


class Count(IntEnum):
    RAW = 0
    LOG = 1  # 1 + ln(count)
    BINARY = 2


class Weighing(NamedTuple):
    """If it `maps`, column j < `size` becomes `lookup[j]`; -1 is none.

    If it `scales`, each value is then multiplied by its column's factor.
    """

    counts: Index
    maps: bool
    lookup: Ints
    size: Index
    scales: bool
    factors: Values
    norm: Index  # 1 or 2, or 0 for none


def count_rows(rows: Rows, counts: IntBuffer) -> None:
    for i in range(rows.height):
        row = row_at(rows, i)
        for j in range(row.start, row.stop):
            if 0 <= column_at(row, j) < rows.width:
                counts[column_at(row, j)] += int(row.values[j] != 0.0)


def reweigh(
    rows: Rows, how: Weighing, values: Vector, columns: IntBuffer, starts: LongBuffer
) -> None:
    """Write sparse rows, which may take the place of the given ones but for `starts`."""
    end = 0
    for i in range(rows.height):
        row, first = row_at(rows, i), end
        for j in range(row.start, row.stop):
            column = column_at(row, j)
            if how.maps:
                column = int(how.lookup[column]) if 0 <= column < how.size else -1
            values[end], columns[end] = row.values[j], column
            end += int(column >= 0)
        total = 0.0
        for j in range(first, end):
            value = counted(how.counts, float(values[j]))
            value *= float(how.factors[columns[j]]) if how.scales else 1.0
            values[j] = value
            total += abs(value) if how.norm == 1 else value * value
        if how.norm > 0 and total > 0.0:
            share = 1.0 / (total if how.norm == 1 else math.sqrt(total))
            for j in range(first, end):
                values[j] *= share
        starts[i + 1] = end


def counted(how: Index, count: Real) -> Real:
    if how == Count.LOG and abs(count) > 1.0:
        return math.copysign(1.0 + math.log(abs(count)), count)
    return 1.0 if how == Count.BINARY else count


def sort_rows(
    rows: Rows, keys: LongBuffer, ends: IntBuffer, values: Vector, columns: IntBuffer
) -> None:
    """Copy checked sparse rows with their columns in order.

    A row's entries are dealt into about as many buckets, which leaves little to sort. `keys` has
    room for the longest row, and `ends` for twice that and two.
    """
    for i in range(rows.height):
        row = row_at(rows, i)
        size = row.stop - row.start
        shift = max(leading_zeros(size | 1) - leading_zeros(rows.width), 0)
        buckets, fullest = (rows.width >> shift) + 1, 0
        for b in range(buckets):
            ends[b] = 0
        for j in range(row.start, row.stop):
            ends[int(row.columns[j]) >> shift] += 1
        total = 0
        for b in range(buckets):
            count = int(ends[b])
            ends[b], total, fullest = total, total + count, max(fullest, count)
        for j in range(size):
            column = int(row.columns[row.start + j])
            keys[ends[column >> shift]] = column << 31 | j
            ends[column >> shift] += 1
        shell_sort(keys, size, fullest)
        for j in range(size):
            columns[row.start + j] = int(keys[j]) >> 31
            values[row.start + j] = row.values[row.start + (int(keys[j]) & SLOT_BITS)]


def shell_sort(keys: LongBuffer, size: Index, reach: Index) -> None:
    """Sort keys, which is fastest if none is more than `reach` from its place."""
    gap = 1
    while gap * 32 < reach:
        gap = 3 * gap + 1
    while gap > 0:
        for j in range(gap, size):
            key, place = int(keys[j]), j
            while place >= gap and int(keys[place - gap]) > key:
                keys[place] = keys[place - gap]
                place -= gap
            keys[place] = key
        gap //= 3


def append_block(
    rows: Rows, shift: Index, ends: LongBuffer, values: Vector, columns: IntBuffer
) -> None:
    """Add each row's entries at its own end, `shift` columns to the right."""
    for i in range(rows.height):
        row, end = row_at(rows, i), int(ends[i])
        for j in range(row.stop - row.start):
            values[end + j], columns[end + j] = (
                row.values[row.start + j],
                shift + column_at(row, row.start + j),
            )
        ends[i] = end + row.stop - row.start
