"""One example, in any of the forms that people hold one in.

Scoring a row takes less time than a call to most of NumPy, so the usual forms avoid such calls.
"""

import struct
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import frombuffer, ndarray

from bolt_backends.datatypes import FLOAT32, Precision, Row, Rows

from ..errors import DataError
from .matrix import INT32, MAX_WIDTH, NO_COLUMNS, as_columns, as_numbers, as_rows, flat

new_tuple = tuple.__new__  # a named tuple's own constructor takes as long as scoring a row


def as_row(x: Any, precision: Precision) -> Row:
    """Take a (columns, values) pair, a {column: value} dict, a flat array or a one-row matrix."""
    kind = type(x)
    if kind is dict:
        return _from_mapping(x, precision)
    if kind is tuple and len(x) == 2 and hasattr(x[0], "__len__"):
        columns, values = x
        if type(columns) is not ndarray:
            columns = as_numbers(columns, "columns")
        if columns.dtype is not INT32 or columns.strides != (4,) or not columns.flags.aligned:
            columns = as_columns(columns)
        values = _as_values(values, precision)
        size = len(values)
        if len(columns) != size:
            raise DataError(f"the row has {len(columns)} columns but {size} values")
        return new_tuple(Row, (values, columns, 0, size, False))
    if kind is ndarray and x.ndim == 1:
        return new_tuple(Row, (_as_values(x, precision), NO_COLUMNS, 0, len(x), True))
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


def _as_values(values: Any, precision: Precision) -> Any:
    if type(values) is ndarray and values.dtype is precision and values.flags.aligned:
        return values.ravel()
    return flat(as_numbers(values, "the row"), precision)


@lru_cache(4096)
def _packers(size: int) -> tuple[Any, ...]:
    return tuple(struct.Struct(f"{size}{code}").pack for code in "ifd")


def _from_mapping(x: Mapping[int, float], precision: Precision) -> Row:
    size = len(x)
    pack_columns, pack_float32, pack_float64 = _packers(size)
    pack_values = pack_float32 if precision is FLOAT32 else pack_float64
    try:  # `struct` reads Python numbers several times faster than NumPy does
        columns, values = pack_columns(*x), pack_values(*x.values())
    except (struct.error, OverflowError) as error:
        raise DataError(f"a row must map column numbers to {precision} values: {error}") from None
    row = (frombuffer(values, precision), frombuffer(columns, INT32), 0, size, False)
    return new_tuple(Row, row)
