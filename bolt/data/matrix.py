"""Users' matrices as `Rows`, in place wherever their layout allows."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT32, FLOAT64, PRECISIONS, Array, Precision, Rows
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
_CACHED_CELLS = 1 << 19
_WORK_PER_ROW = 16  # a row's fixed cost, in non-zeros


def as_rows(X: Any) -> Rows:
    """Return a matrix as rows whose offsets are sound. Their columns and values are unchecked."""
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
        return Rows(flat(X, precision_of(X)), NO_COLUMNS, NO_STARTS, height, width, True)
    X = _as_csr(X)
    starts = _checked_starts(X)
    values = as_numbers(X.data[: starts[-1]], "X")
    columns = as_columns(X.indices[: starts[-1]])
    return Rows(flat(values, precision_of(values)), columns, starts, height, width, False)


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


def _checked_starts(X: Any) -> Array:
    starts: Array = X.indptr.astype(INT64, copy=False).ravel()
    size = min(len(X.data), len(X.indices))
    if len(starts) != X.shape[0] + 1:
        raise DataError(f"X has {X.shape[0]:,} rows but {len(starts):,} offsets")
    if starts[0] != 0 or starts[-1] > size or np.count_nonzero(starts[1:] < starts[:-1]):
        bad = (starts[1:] < starts[:-1]) | (starts[1:] > size)
        row = 0 if starts[0] else bad.argmax()
        raise DataError(f"row {row} has offsets (indptr) that are out of range or out of order")
    return starts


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


def rows_between(rows: Rows, span: slice) -> Rows:
    """Return a view of consecutive rows."""
    first, stop, _ = span.indices(rows.height)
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
    per_row = (len(rows.values) // max(rows.height, 1) + _WORK_PER_ROW) * -(
        -outputs // OUTPUT_GROUP
    )
    return max(1, work // per_row)


def spans(count: int, size: int) -> Iterator[slice]:
    """Cut range(count) into slices of at most `size`."""
    return (slice(first, min(first + size, count)) for first in range(0, count, size))


def converted_in_spans(X: Any) -> tuple[Callable[[slice], Rows], Iterator[slice]] | None:
    """For a large matrix that `as_rows` would copy, return what converts a span, and the spans.

    A span's copy stays in the cache. Data frames, and CSR with 64-bit indices, are such matrices.
    """
    if getattr(X, "ndim", None) != 2 or getattr(X, "size", 0) < _CACHED_CELLS:
        return None
    size = max(_CACHED_CELLS * X.shape[0] // X.size, 1)
    if (
        getattr(X, "format", None) == "csr"
        and X.indices.dtype == INT64
        and X.data.dtype.kind == "f"
    ):
        if X.shape[1] > MAX_WIDTH or X.data.dtype not in PRECISIONS:
            return None
        wide = Rows(
            flat(X.data, X.data.dtype), X.indices, _checked_starts(X), X.shape[0], X.shape[1], False
        )

        def narrowed(span: slice) -> Rows:
            part = rows_between(wide, span)
            return part._replace(columns=as_columns(part.columns))

        return narrowed, spans(X.shape[0], size)
    if hasattr(X, "tocsr") or (
        type(X) is np.ndarray and X.flags.c_contiguous and X.dtype in PRECISIONS
    ):
        return None
    cells = as_numbers(X, "X")
    return lambda span: as_rows(cells[span]), spans(len(cells), size)


def column_major(X: Any) -> Array | None:
    """Return the floats of a large matrix or data frame that is held column by column."""
    if (
        getattr(X, "ndim", None) != 2
        or hasattr(X, "tocsr")
        or getattr(X, "size", 0) < _CACHED_CELLS
    ):
        return None
    cells = as_numbers(X, "X")
    return cells if cells.flags.f_contiguous and cells.dtype in PRECISIONS else None
