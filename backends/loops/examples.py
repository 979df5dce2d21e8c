"""Walking through training examples, with the memory that they need requested in advance.

A shuffled epoch would otherwise spend most of its time waiting for rows to arrive.
"""

from typing import NamedTuple

from ..datatypes import Index, IntBuffer, Ints, Real, Reals, Row, Rows, Values, Vector
from ..numpy_backend.kernels import look_ahead, look_ahead_row, look_ahead_weights

# How many steps ahead each part is requested. Each request needs the one before to have arrived.
OFFSETS_AHEAD = 24
ROW_AHEAD = 8
WEIGHTS_AHEAD = 3
RUN_TO_FORESEE = 3  # consecutive rows, before the CPU notices
CACHED_WEIGHTS = 1 << 19  # fewer than this stay in the cache by themselves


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


def importance_at(examples: Examples, i: Index) -> Real:
    return float(examples.importance[i]) if examples.weighted else 1.0


def request_examples(examples: Examples, order: Ints, k: Index, stop: Index) -> None:
    """Request the examples that follow order[k]. The CPU itself foresees consecutive ones."""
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
    if i != int(order[k + ROW_AHEAD - RUN_TO_FORESEE]) + RUN_TO_FORESEE:
        look_ahead_row(row_at(examples.rows, i))


def request_weights(w: Values, rows: Rows, order: Ints, k: Index, stop: Index) -> None:
    """Request the weights that a row soon after order[k] will use."""
    if rows.width > CACHED_WEIGHTS and not rows.dense and k + WEIGHTS_AHEAD < stop:
        look_ahead_weights(w, row_at(rows, int(order[k + WEIGHTS_AHEAD])))


def gather_rows(rows: Rows, chosen: Ints, size: Index, values: Vector, columns: IntBuffer) -> None:
    """Copy the chosen rows of a sparse matrix, one after another."""
    end = 0
    for k in range(size):
        row = row_at(rows, int(chosen[k]))
        for j in range(row.start, row.stop):
            values[end] = row.values[j]
            columns[end] = row.columns[j]
            end += 1
