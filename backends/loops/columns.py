"""Measuring columns, and writing rows out in full on a common scale. The columns are in range."""

from typing import NamedTuple

from ..datatypes import (
    Index,
    IntBuffer,
    Ints,
    LongBuffer,
    Real,
    RealBuffer,
    Reals,
    Rows,
    Values,
    Vector,
)
from ..numpy_backend.kernels import look_ahead_row
from .examples import column_at, row_at


class Sums(NamedTuple):
    """For each column, over its cells that are not NaN. Cells are measured from `origins`."""

    origins: Reals
    counts: RealBuffer
    totals: RealBuffer
    squares: RealBuffer
    impurities: RealBuffer  # above zero once a cell is neither 0 nor 1


def add_to_sums(cells: Values, height: Index, width: Index, sums: Sums) -> None:
    """Each inner loop writes few arrays, so that compilers can vectorise it."""
    for i in range(height):
        first = i * width
        for j in range(width):
            gap = float(cells[first + j]) - float(sums.origins[j])
            known = gap if gap == gap else 0.0
            sums.totals[j] += known
            sums.squares[j] += known * known
        for j in range(width):
            cell = float(cells[first + j])
            sums.counts[j] += 1.0 if cell == cell else 0.0
            sums.impurities[j] += 1.0 if abs(cell * (cell - 1.0)) > 0.0 else 0.0


class Scaling(NamedTuple):
    """Cell x becomes (x - centres)·scales, within ±limit. NaN stays NaN."""

    centres: Reals
    scales: Reals
    limit: Real
    width: Index


def scaled_cell(how: Scaling, column: Index, cell: Real) -> Real:
    scaled = (cell - float(how.centres[column])) * float(how.scales[column])
    above = -how.limit if scaled < -how.limit else scaled
    return how.limit if above > how.limit else above


def write_scaled(rows: Rows, order: Ints, size: Index, how: Scaling, out: Vector) -> None:
    """Write `size` rows in full, cut or padded with zeros to the scaling's width."""
    for k in range(size):
        if k + 1 < size:
            look_ahead_row(row_at(rows, int(order[k + 1])))
        row, first = row_at(rows, int(order[k])), k * how.width
        given = min(rows.width, how.width) if row.dense else 0
        for j in range(given):
            out[first + j] = scaled_cell(how, j, float(row.values[row.start + j]))
        for j in range(given, how.width):
            out[first + j] = scaled_cell(how, j, 0.0)
        for j in range(row.stop if row.dense else row.start, row.stop):
            column = int(row.columns[j])
            if column < how.width:
                out[first + column] = scaled_cell(how, column, float(row.values[j]))


def gather_scaled(
    rows: Rows,
    order: Ints,
    size: Index,
    scales: Reals,
    values: Vector,
    columns: IntBuffer,
    starts: LongBuffer,
) -> None:
    """Copy `size` sparse rows, one after another, times their columns' scales."""
    end = 0
    for k in range(size):
        if k + 2 < size:
            look_ahead_row(row_at(rows, int(order[k + 2])))
        row = row_at(rows, int(order[k]))
        for j in range(row.start, row.stop):
            values[end] = float(row.values[j]) * scales[row.columns[j]]
            columns[end] = row.columns[j]
            end += 1
        starts[k + 1] = end


def raise_peaks(rows: Rows, peaks: RealBuffer) -> None:
    """Raise each column's peak to its greatest magnitude."""
    for i in range(rows.height):
        row = row_at(rows, i)
        for j in range(row.start, row.stop):
            column = column_at(row, j)
            peaks[column] = max(float(peaks[column]), abs(float(row.values[j])))
