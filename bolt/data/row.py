"""One example, in any of the forms that people hold one in."""

import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from bolt_backends.datatypes import Precision, Row, Rows

from ..errors import DataError
from .matrix import INT32, MAX_WIDTH, NO_COLUMNS, as_columns, as_numbers, as_rows, flat

_new = tuple.__new__  # a named tuple's own constructor takes as long as scoring a row


def as_row(x: Any, precision: Precision) -> Row:
    """Take a (columns, values) pair, a {column: value} dict, a flat array or a one-row matrix."""
    if type(x) is tuple and len(x) == 2 and hasattr(x[0], "__len__"):
        columns, values = x
        if not _is_ready(columns, INT32):
            columns = as_columns(as_numbers(columns, "columns"))
        if not _is_ready(values, precision):
            values = flat(as_numbers(values, "values"), precision)
        size = len(values)
        if len(columns) != size:
            raise DataError(f"the row has {len(columns)} columns but {size} values")
        return _new(Row, (values, columns, 0, size, False))
    if _is_ready(x, precision):
        return _new(Row, (x, NO_COLUMNS, 0, len(x), True))
    if isinstance(x, Mapping) and not hasattr(x, "tocsr"):
        return _from_mapping(x, precision)
    x = x if hasattr(x, "tocsr") else as_numbers(x, "the row")
    rows = as_rows(x.reshape(1, -1) if x.ndim == 1 else x)
    if rows.height != 1:
        raise DataError(f"expected one row, not {rows.height:,}")
    return Row(flat(rows.values, precision), rows.columns, 0, len(rows.values), rows.dense)


def alone(row: Row) -> Rows:
    """Return a matrix of one row. A sparse row has no width of its own, so it gets the largest."""
    width = row.stop if row.dense else MAX_WIDTH
    return Rows(row.values, row.columns, np.array([0, row.stop], np.int64), 1, width, row.dense)


def _is_ready(array: Any, dtype: np.dtype[Any]) -> bool:
    return type(array) is np.ndarray and array.dtype is dtype and array.strides == _STRIDES[dtype]


_STRIDES = {np.dtype(name): (np.dtype(name).itemsize,) for name in ("int32", "float32", "float64")}


def _from_mapping(x: Mapping[int, float], precision: Precision) -> Row:
    size = len(x)
    try:  # `struct` reads Python numbers several times faster than NumPy does
        columns = struct.pack(f"={size}i", *x)
        values = struct.pack(f"={size}{precision.char}", *x.values())
    except (struct.error, OverflowError) as error:
        raise DataError(f"a row must map column numbers to {precision} values: {error}") from None
    return _new(
        Row, (np.frombuffer(values, precision), np.frombuffer(columns, INT32), 0, size, False)
    )
