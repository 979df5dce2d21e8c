"""Users' matrices as `Rows`, in place wherever their layout allows."""

import copy
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from bolt_backends.datatypes import FLOAT32, FLOAT64, Array, Precision, Rows
from bolt_backends.interface import OUTPUT_GROUP
from bolt_backends.loops.checks import MAX_COLUMN, narrow_columns
from bolt_backends.loops.examples import gather_rows
from bolt_backends.registry import fastest

from ..errors import DataError
from .table import Table

MAX_WIDTH = MAX_COLUMN + 1
MAX_HEIGHT = 2**31 - 1
INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)
NO_COLUMNS, NO_STARTS = np.empty(0, INT32), np.empty(0, INT64)
_WORK_PER_ROW = 16  # a row's fixed cost, in non-zeros


def as_rows(X: Any) -> Rows:
    """Return a matrix as rows whose offsets are sound. Their columns and values are unchecked."""
    return X if isinstance(X, Rows) else converted(as_held(X))


def as_held(X: Any) -> Rows:
    """Return a matrix's own arrays, of any type and layout. Loops take them only `converted`."""
    if isinstance(X, Rows):
        return X
    if isinstance(X, Table):
        raise DataError(
            "these are raw rows; use bolt.train, or a Pipeline that makes features of them"
        )
    if not hasattr(X, "tocsr"):
        X = as_numbers(X, "X")
    if X.ndim != 2:
        raise DataError(f"X must be a matrix, with a row for each example; its shape is {X.shape}")
    height, width = X.shape
    if height > MAX_HEIGHT or width > MAX_WIDTH:
        raise DataError(
            f"X is {height:,} by {width:,}, and the limit on each is {MAX_WIDTH:,}; "
            "train in batches, or hash the columns into a smaller range"
        )
    if isinstance(X, np.ndarray):
        return Rows(X, NO_COLUMNS, NO_STARTS, height, width, True)
    X = _as_csr(X)
    if len(X.indptr) != height + 1:
        raise DataError(f"X has {height:,} rows but {len(X.indptr):,} offsets")
    if X.indptr[0]:
        _refuse_offsets(0)
    return Rows(as_numbers(X.data, "X"), X.indices, X.indptr, height, width, False)


def converted(held: Rows, chunk: slice = slice(None), precision: Precision | None = None) -> Rows:
    """Return consecutive rows as loops take them. The copy of a short chunk stays in the cache."""
    first, stop, _ = chunk.indices(held.height)
    precision = precision or precision_of(held.values)
    if held.dense:
        cells = held.values.reshape(held.height, held.width)[first:stop]
        return Rows(flat(cells, precision), NO_COLUMNS, NO_STARTS, stop - first, held.width, True)
    starts, size = held.starts[first : stop + 1], min(len(held.values), len(held.columns))
    entries = slice(int(starts[0]), int(starts[-1]))
    if entries.start < 0 or entries.stop > size or np.count_nonzero(starts[1:] < starts[:-1]):
        bad = (held.starts[1:] < held.starts[:-1]) | (held.starts[1:] > size)
        _refuse_offsets(int(bad.argmax()))
    starts = np.subtract(starts, entries.start, dtype=INT64) if first else flat(starts, INT64)
    values, columns = flat(held.values[entries], precision), as_columns(held.columns[entries])
    return Rows(values, columns, starts, stop - first, held.width, False)


def is_in_place(held: Rows, precision: Precision) -> bool:
    """Tell whether `converted` copies none of the values or columns."""
    values = held.values
    return values.dtype == precision and values.flags.c_contiguous and held.columns.dtype == INT32


def as_numbers(values: Any, name: str) -> Array:
    """Return anything array-like as an array of real numbers."""
    try:
        masked = type(values) is not np.ndarray and hasattr(values, "filled")
        array = np.asarray(values.astype(float).filled(np.nan) if masked else values)
        if array.dtype == object:
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        kind = "text" if array.dtype.kind in "SUT" else array.dtype
        raise DataError(f"{name} must hold real numbers, not {kind}")
    return array


def precision_of(values: Array) -> Precision:
    """Return float32 if it holds every number of this type, and otherwise float64."""
    dtype = values.dtype
    return FLOAT32 if dtype is not FLOAT64 and np.can_cast(dtype, FLOAT32) else FLOAT64


def flat(array: Any, dtype: np.dtype[Any]) -> Array:
    """Return an array as loops take it, copying only if need be. Overflow gives infinity."""
    result: Array = array.ravel() if array.dtype == dtype else _converted(array, dtype)
    return result if result.flags.aligned else result.copy()


@np.errstate(over="ignore")
def _converted(array: Array, dtype: np.dtype[Any]) -> Array:
    return array.astype(dtype, "C").ravel()


def as_columns(columns: Array) -> Array:
    """Return column numbers as int32. One that does not fit stays out of range."""
    if columns.dtype == INT32:
        return flat(columns, INT32)
    if columns.dtype.kind not in "iu" and columns.size:
        raise DataError(f"columns must be whole numbers, not {columns.dtype}")
    narrow = np.empty(columns.size, INT32)
    fastest(narrow_columns)(flat(columns, INT64), len(narrow), narrow)
    return narrow


def _as_csr(X: Any) -> Any:
    if X.format == "csr":
        return X
    try:  # SciPy's conversions trust the indices, and its checks may alter the matrix
        if X.format in ("csc", "bsr"):
            X = copy.copy(X)
            X.check_format()
        elif X.format == "coo":
            X = type(X)((X.data, X.coords), shape=X.shape)
    except ValueError as error:
        raise DataError(f"X is not a valid {X.format.upper()} matrix: {error}") from None
    return X.tocsr()


def _refuse_offsets(row: int) -> NoReturn:
    raise DataError(f"row {row} has offsets (indptr) that are out of range or out of order")


def as_scipy(rows: Rows) -> Any:
    """Return rows as a SciPy CSR array. Sparse rows share their memory with it."""
    from scipy.sparse import csr_array  # slow to import, and the command line never needs it

    if rows.dense:
        return csr_array(rows.values.reshape(rows.height, rows.width))
    starts = rows.starts.astype(INT32) if len(rows.values) <= MAX_HEIGHT else rows.starts
    return csr_array((rows.values, rows.columns, starts), shape=(rows.height, rows.width))


def as_sparse(rows: Rows) -> Rows:
    return as_rows(as_scipy(rows)) if rows.dense else rows


def as_matrix(rows: Rows) -> Any:
    """Return rows as a NumPy or SciPy matrix that shares their memory."""
    return rows.values.reshape(rows.height, rows.width) if rows.dense else as_scipy(rows)


def with_precision(rows: Rows, precision: Precision) -> Rows:
    if rows.values.dtype == precision:
        return rows
    return rows._replace(values=flat(rows.values, precision))


def rows_between(rows: Rows, chunk: slice) -> Rows:
    """Return a view of consecutive rows."""
    first, stop, _ = chunk.indices(rows.height)
    if stop - first == rows.height:
        return rows
    if rows.dense:
        values = rows.values[first * rows.width : stop * rows.width]
        return rows._replace(values=values, height=stop - first)
    entries = slice(rows.starts[first], rows.starts[stop])
    starts = rows.starts[first : stop + 1] - entries.start
    values, columns = rows.values[entries], rows.columns[entries]
    return Rows(values, columns, starts, stop - first, rows.width, False)


def take_rows(rows: Rows, chosen: Array) -> Rows:
    """Return a copy of the chosen rows."""
    if rows.dense:
        values = rows.values.reshape(rows.height, rows.width)[chosen].ravel()
        return rows._replace(values=values, height=len(chosen))
    starts = np.zeros(len(chosen) + 1, INT64)
    np.cumsum(rows.starts[1:][chosen] - rows.starts[chosen], out=starts[1:])
    values, columns = np.empty(starts[-1], rows.values.dtype), np.empty(starts[-1], INT32)
    gather = fastest(gather_rows, values.dtype)
    gather(rows, flat(chosen, INT32), len(chosen), values, columns)
    return Rows(values, columns, starts, len(chosen), rows.width, False)


def rows_worth(rows: Rows, work: int, outputs: int = 1) -> int:
    """Return how many average rows make up this much work, counted in non-zeros."""
    groups = -(-outputs // OUTPUT_GROUP)
    per_row = (rows.values.size // max(rows.height, 1) + _WORK_PER_ROW) * groups
    return max(1, work // per_row)


def chunk_slices(count: int, size: int) -> Iterator[slice]:
    """Cut range(count) into slices of at most `size`."""
    return (slice(first, min(first + size, count)) for first in range(0, count, size))


def stacked(parts: list[Rows]) -> Rows:
    """Return rows end to end."""
    if len(parts) == 1:
        return parts[0]
    height, width = sum(part.height for part in parts), max(part.width for part in parts)
    if all(part.dense and part.width == width for part in parts):
        values = np.concatenate([part.values for part in parts])
        return Rows(values, NO_COLUMNS, NO_STARTS, height, width, True)
    parts = list(map(as_sparse, parts))
    starts = np.zeros(height + 1, INT64)
    np.cumsum(np.concatenate([np.diff(part.starts) for part in parts]), out=starts[1:])
    values = np.concatenate([part.values for part in parts])
    columns = np.concatenate([part.columns for part in parts])
    return Rows(values, columns, starts, height, width, False)
