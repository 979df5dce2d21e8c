"""Products of chosen rows with vectors, in float64: the passes of Newton's method.

`chosen` ascends, and `factors[k]` belongs to the row `chosen[k]`.
"""

from ..datatypes import Index, IntBuffer, Ints, Real, RealBuffer, Reals, Rows, Values, Vector
from ..numpy_backend.kernels import (
    dot64,
    dot_many,
    look_ahead,
    look_ahead_row,
    update64,
    update_many,
    update_pairs,
    update_squares,
)
from .examples import (
    OFFSETS_AHEAD,
    ROW_AHEAD,
    has_short_rows,
    request_columns,
    request_weights64,
    row_ahead,
    row_at,
)


def request_rows(rows: Rows, chosen: Ints, k: Index, size: Index) -> None:
    """Request a row to come, unless the CPU foresees it: they are short, and few are skipped."""
    if k + OFFSETS_AHEAD >= size:
        return
    skips = int(chosen[k + ROW_AHEAD]) - int(chosen[k]) > ROW_AHEAD
    if skips and not rows.dense:
        look_ahead(rows.starts, int(chosen[k + OFFSETS_AHEAD]))
    if skips or not has_short_rows(rows):
        look_ahead_row(row_at(rows, int(chosen[k + ROW_AHEAD])))


def write_products(
    rows: Rows, chosen: Ints, size: Index, w: Reals, bias: Real, scores: RealBuffer
) -> None:
    """Write each chosen row's w·x + bias at its own number."""
    for k in range(size):
        request_rows(rows, chosen, k, size)
        request_weights64(w, row_ahead(rows, chosen, k, size))
        scores[chosen[k]] = dot64(w, row_at(rows, int(chosen[k]))) + bias


def add_rows(rows: Rows, chosen: Ints, size: Index, factors: Reals, out: RealBuffer) -> None:
    for k in range(size):
        request_rows(rows, chosen, k, size)
        request_weights64(out, row_ahead(rows, chosen, k, size))
        update64(out, row_at(rows, int(chosen[k])), float(factors[k]))


def add_squares(rows: Rows, chosen: Ints, size: Index, factors: Reals, out: RealBuffer) -> None:
    for k in range(size):
        request_rows(rows, chosen, k, size)
        update_squares(out, row_at(rows, int(chosen[k])), float(factors[k]))


def add_pairs(rows: Rows, chosen: Ints, size: Index, factors: Reals, out: RealBuffer) -> None:
    """Add up one side of Σ factor·x·xᵀ, for sparse rows."""
    for k in range(size):
        request_rows(rows, chosen, k, size)
        update_pairs(out, rows.width, row_at(rows, int(chosen[k])), float(factors[k]))


def add_curved_rows(
    rows: Rows, chosen: Ints, size: Index, factors: Reals, v: Reals, bias: Real, out: RealBuffer
) -> Real:
    """Add up factor·(v·x + bias)·x, reading each row once. Return the sum of those multipliers."""
    total = 0.0
    for k in range(size):
        request_rows(rows, chosen, k, size)
        request_weights64(v, row_ahead(rows, chosen, k, size))
        request_weights64(out, row_ahead(rows, chosen, k, size))
        row = row_at(rows, int(chosen[k]))
        multiplier = float(factors[k]) * (dot64(v, row) + bias)
        update64(out, row, multiplier)
        total += multiplier
    return total


def write_block(rows: Rows, chosen: Ints, size: Index, width: Index, block: RealBuffer) -> None:
    """Write the chosen rows into a dense block of zeros, which is `width` wide."""
    for k in range(size):
        request_rows(rows, chosen, k, size)
        row = row_at(rows, int(chosen[k]))
        if rows.dense:
            for j in range(rows.width):
                block[k * width + j] = row.values[row.start + j]
        else:
            for j in range(row.start, row.stop):
                block[k * width + int(row.columns[j])] = row.values[j]


def write_class_products(
    rows: Rows, order: Ints, w: Values, stride: Index, room: Vector, out: Vector
) -> None:
    """Write X·W, with `stride` numbers for each row. `order` counts the rows."""
    for i in range(rows.height):
        request_columns(w, stride, rows, order, i + 1, rows.height)
        dot_many(w, stride, rows.width, row_at(rows, i), 0.0, room)
        for k in range(stride):
            out[i * stride + k] = room[k]


def add_class_rows(
    rows: Rows, order: Ints, factors: Values, stride: Index, room: Vector, out: Vector
) -> None:
    """Add Xᵀ·factors, which has `stride` numbers for each row."""
    for i in range(rows.height):
        request_columns(out, stride, rows, order, i + 1, rows.height)
        for k in range(stride):
            room[k] = factors[i * stride + k]
        update_many(out, stride, row_at(rows, i), room, 1.0)


def sample_rows(
    sizes: Reals, height: Index, spacing: Real, chosen: IntBuffer, odds: RealBuffer
) -> Index:
    """Choose rows, each with the chance size / spacing. Return how many, and write 1 / chance."""
    count, credit = 0, 0.5
    for i in range(height):
        chance = min(float(sizes[i]) / spacing, 1.0)
        credit += chance
        taken = credit >= 1.0 and chance > 0.0
        chosen[count], odds[count] = i, 1.0 / max(chance, 1e-300)
        credit -= float(taken)
        count += int(taken)
    return count
