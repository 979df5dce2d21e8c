"""Walking through training examples, with the memory that they need requested in advance.

A shuffled epoch would otherwise spend most of its time waiting for rows to arrive.
"""

from typing import NamedTuple

from ..datatypes import Index, IntBuffer, Ints, Real, Reals, Row, Rows, Values, Vector
from ..numpy_backend.kernels import look_ahead, look_ahead_row

# How many steps ahead each part is requested. Each request needs the one before to have arrived.
OFFSETS_AHEAD = 24
ROW_AHEAD = 8
WEIGHTS_AHEAD = 2
RUN_TO_FORESEE = 3  # consecutive rows, before the CPU notices
SHORT_ROW = 16  # non-zeros; work on longer rows outruns what the CPU foresees
CACHED_WEIGHTS = 1 << 19  # fewer than this stay in the cache by themselves
NEAR_WEIGHTS = 1 << 21  # fewer stay in the last cache, and a long row's waits on that overlap
LONG_ROW = 128  # non-zeros


class Examples(NamedTuple):
    """Checked rows with their targets, squared norms and, if `weighted`, their importance."""

    rows: Rows
    targets: Reals
    norms: Values
    importance: Reals
    weighted: bool


def row_at(rows: Rows, i: Index) -> Row:
    if rows.dense:
        return Row(rows.values, rows.columns, i * rows.width, (i + 1) * rows.width, True)
    return Row(rows.values, rows.columns, int(rows.starts[i]), int(rows.starts[i + 1]), False)


def column_at(row: Row, j: Index) -> Index:
    return j - row.start if row.dense else int(row.columns[j])


def importance_at(examples: Examples, i: Index) -> Real:
    return float(examples.importance[i]) if examples.weighted else 1.0


def has_short_rows(rows: Rows) -> bool:
    return row_at(rows, rows.height - 1).stop < SHORT_ROW * rows.height


def request_after(rows: Rows, i: Index) -> None:
    """Request a row to come, in a walk through them all."""
    if i + ROW_AHEAD < rows.height and not has_short_rows(rows):
        look_ahead_row(row_at(rows, i + ROW_AHEAD))


def request_examples(examples: Examples, order: Ints, k: Index, stop: Index) -> None:
    """Request the examples that follow order[k]. The CPU itself foresees short ones in a run."""
    if k + OFFSETS_AHEAD >= stop:
        return
    i = int(order[k + OFFSETS_AHEAD])
    if i != int(order[k + OFFSETS_AHEAD - 1]) + 1:
        look_ahead(examples.targets, i)
        look_ahead(examples.norms, i)
        if examples.weighted:
            look_ahead(examples.importance, i)
        if not examples.rows.dense:
            look_ahead(examples.rows.starts, i)
            look_ahead(examples.rows.starts, i + 1)
    i = int(order[k + ROW_AHEAD])
    foreseen = i == int(order[k + ROW_AHEAD - RUN_TO_FORESEE]) + RUN_TO_FORESEE
    crowded = examples.rows.width > CACHED_WEIGHTS  # by the requests for weights
    if not foreseen or crowded or not has_short_rows(examples.rows):
        look_ahead_row(row_at(examples.rows, i))


def row_ahead(rows: Rows, order: Ints, k: Index, stop: Index) -> Row:
    """Return the row whose weights are worth requesting at step k. It may be empty."""
    if rows.width > CACHED_WEIGHTS and not rows.dense and k + WEIGHTS_AHEAD < stop:
        return if_it_waits(row_at(rows, int(order[k + WEIGHTS_AHEAD])), rows.width)
    return Row(rows.values, rows.columns, 0, 0, False)


def if_it_waits(row: Row, width: Index) -> Row:
    """Return the row, or an empty one if requests for its weights would only add to its work."""
    waits = width > NEAR_WEIGHTS or row.stop - row.start < LONG_ROW
    return Row(row.values, row.columns, row.start, row.stop if waits else row.start, False)


def request_weights(w: Values, row: Row, part: Index, parts: Index) -> None:
    """Request every `parts`th weight of a row. Too many requests at once stall the CPU."""
    j = row.start + part
    while j < row.stop:
        look_ahead(w, int(row.columns[j]))
        j += parts


def request_weights64(w: Reals, row: Row) -> None:
    for j in range(row.start, row.stop):
        look_ahead(w, int(row.columns[j]))


def request_columns(
    w: Values, stride: Index, rows: Rows, order: Ints, k: Index, stop: Index
) -> None:
    """Request the weights of the row order[k] for many outputs, if each column has few."""
    if k < stop and not rows.dense and 8 < stride <= 64:
        row = row_at(rows, int(order[k]))
        for j in range(row.start, row.stop):
            first = int(row.columns[j]) * stride
            look_ahead(w, first)
            look_ahead(w, first + stride - 1)


def gather_rows(rows: Rows, chosen: Ints, size: Index, values: Vector, columns: IntBuffer) -> None:
    """Copy the chosen rows of a sparse matrix, one after another."""
    end = 0
    for k in range(size):
        row = row_at(rows, int(chosen[k]))
        for j in range(row.start, row.stop):
            values[end] = row.values[j]
            columns[end] = row.columns[j]
            end += 1
