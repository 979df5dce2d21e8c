"""The boundary: what passes here, the training loops trust."""

from typing import Any, NoReturn

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array, Precision, Rows
from bolt_backends.interface import Backend
from bolt_backends.loops.checks import NO_ROW, check_rows, repeats_a_column

from ..errors import DataError
from ..parallel import map_in_order
from .matrix import (
    as_numbers,
    as_rows,
    as_scipy,
    chunk_slices,
    converted,
    flat,
    rows_between,
    rows_worth,
)

LARGEST_WEIGHT = 1e15
_CHUNK_WORK = 1 << 21


def checked_rows(rows: Rows, backend: Backend, threads: int | None = None) -> tuple[Rows, Array]:
    """Return sound rows and their squared norms. They are a copy if any row repeats a column."""
    norms = np.empty(rows.height, rows.values.dtype)
    check = backend.bind(check_rows, norms.dtype)

    def repeats(chunk: slice) -> bool:
        part = rows_between(rows, chunk)
        bad_row, _, longest_unsorted = check(part, norms[chunk])
        if bad_row != NO_ROW:
            refuse_row(rows, chunk.start + bad_row)
        return longest_unsorted > 0 and has_repeats(part, longest_unsorted, backend)

    size = rows_worth(rows, _CHUNK_WORK)
    if rows.height <= size:
        found = repeats(slice(0, rows.height))
    else:
        found = any(list(map_in_order(repeats, chunk_slices(rows.height, size), threads)))
    return checked_rows(summed(rows), backend) if found else (rows, norms)


def has_repeats(rows: Rows, longest_unsorted: int, backend: Backend) -> bool:
    seen = np.zeros(4 << longest_unsorted.bit_length(), np.int64)
    return backend.bind(repeats_a_column, rows.values.dtype)(rows, seen, len(seen) - 1)


def summed(rows: Rows) -> Rows:
    """Return a copy of the rows with their columns sorted, and repeated ones summed."""
    X = as_scipy(rows).copy()
    X.sum_duplicates()
    return as_rows(X)


def refuse_row(rows: Rows, i: int, precision: Precision | None = None) -> NoReturn:
    """Raise an error that says what is wrong with row i, in its own precision or another."""
    row = converted(rows, slice(i, i + 1), precision)
    columns = np.arange(row.width) if row.dense else row.columns
    if ((columns < 0) | (columns >= row.width)).any():
        raise DataError(f"row {i} has a column index outside the range 0 to {row.width - 1:,}")
    precision = row.values.dtype
    for j in np.flatnonzero(~np.isfinite(row.values)):
        what = "NaN" if np.isnan(row.values[j]) else f"infinity, or a number beyond {precision},"
        raise DataError(f"row {i} has {what} in column {columns[j]}")
    raise DataError(f"row {i} has values so large that {precision} overflows; scale them down")


def per_row(values: Any, height: int, name: str) -> Array:
    """Check that an array has one entry for each row. A single column counts as flat."""
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.shape != (height,):
        raise DataError(f"there are {height:,} rows, but {name} has shape {values.shape}")
    result: Array = values
    return result


def checked_importance(sample_weight: Any, height: int) -> Array | None:
    """Return sample weights as float64, or None if there are none."""
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight, "sample_weight")
    weights = flat(per_row(weights, height, "sample_weight"), FLOAT64)
    good = (weights >= 0) & (weights <= LARGEST_WEIGHT)
    if not good.all():
        row = good.argmin()
        raise DataError(
            f"row {row} has weight {weights[row]}; it must be from 0 to {LARGEST_WEIGHT:g}"
        )
    return weights


def largest_target(precision: Precision) -> float:
    """Return a bound on targets that keeps their squares finite."""
    return 1e150 if precision == FLOAT64 else 1e18


def checked_targets(y: Any, height: int, precision: Precision) -> Array:
    """Return the targets of a regression as float64."""
    targets = flat(per_row(as_numbers(y, "y, for a regression loss,"), height, "y"), FLOAT64)
    good = np.abs(targets) <= largest_target(precision)
    if np.count_nonzero(good) < height:
        row = good.argmin()
        raise DataError(
            f"row {row} has target {targets[row]}; with {precision} rows it must be a number "
            f"within ±{largest_target(precision):g}"
        )
    return targets
