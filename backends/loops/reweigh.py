"""Counting the rows that have each column, weighing entries by it, and joining blocks of columns.

The rows may be unchecked, so a column out of range is passed over.
"""

import math
from enum import IntEnum
from typing import NamedTuple

from ..datatypes import Index, IntBuffer, Ints, LongBuffer, Real, Rows, Values, Vector
from .examples import column_at, row_at


class Count(IntEnum):
    RAW = 0
    LOG = 1  # 1 + ln(count)
    BINARY = 2


class Weighing(NamedTuple):
    """If it `maps`, column j < `size` becomes `lookup[j]`, times that one's factor; -1 is none."""

    counts: Index
    maps: bool
    lookup: Ints
    size: Index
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
            value *= float(how.factors[columns[j]]) if how.maps else 1.0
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
