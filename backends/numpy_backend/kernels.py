"""The reference kernels. Loops name these until a backend binds its own in their place."""

import math

import numpy as np

from ..datatypes import Array, Index, Real, RealBuffer, Reals, Row, Text, TextBuffer, Values, Vector
from ..interface import ROW_GROUP


def _values(row: Row) -> Array:
    return row.values[row.start : row.stop]


def _columns(row: Row) -> Array | slice:
    return slice(row.stop - row.start) if row.dense else row.columns[row.start : row.stop]


def _shrink(w: Array, threshold: Real) -> Array:
    shrunk: Array = w - np.minimum(np.maximum(w, -threshold), threshold)
    return shrunk


def dot(w: Values, row: Row) -> Real:
    return float(w[_columns(row)] @ _values(row))


def shrunk_dot(w: Values, row: Row, threshold: Real) -> Real:
    return float(_shrink(w[_columns(row)], threshold) @ _values(row))


def update(w: Vector, row: Row, step: Real) -> None:
    w[_columns(row)] += step * _values(row)


def regularize(w: Vector, size: Index, threshold: Real, scale: Real) -> None:
    w[:size] = _shrink(w[:size], threshold) * np.float64(scale)


def predict(w: Values, width: Index, row: Row) -> Real:
    columns = _columns(row)
    if isinstance(columns, slice):
        known = columns.stop <= width
    else:
        known = ((columns >= 0) & (columns < width)).all()
    return dot(w, row) if known else math.nan


def dot_many(
    w: Values, stride: Index, width: Index, row: Row, threshold: Real, out: Vector
) -> bool:
    columns = np.arange(row.stop - row.start) if row.dense else row.columns[row.start : row.stop]
    known = (columns >= 0) & (columns < width)
    matrix = w[: width * stride].reshape(width, stride)
    out[:stride] = _values(row)[known] @ _shrink(matrix[columns[known]], threshold)
    return bool(known.all())


def predict_many(w: Values, stride: Index, rows: Row, out: Vector) -> None:
    X = _values(rows).reshape(ROW_GROUP, -1)
    out[: ROW_GROUP * stride] = (X @ w[: X.shape[1] * stride].reshape(-1, stride)).ravel()


def update_many(w: Vector, stride: Index, row: Row, steps: Values, factor: Real) -> None:
    w.reshape(-1, stride)[_columns(row)] += np.outer(factor * _values(row), steps[:stride])


def dot64(w: Reals, row: Row) -> Real:
    return dot(w, row)


def update64(w: RealBuffer, row: Row, step: Real) -> None:
    w[_columns(row)] += np.float64(step) * _values(row)


def update_squares(w: RealBuffer, row: Row, step: Real) -> None:
    w[_columns(row)] += np.float64(step) * _values(row) * _values(row)


def update_pairs(matrix: RealBuffer, width: Index, row: Row, step: Real) -> None:
    columns, values = row.columns[row.start : row.stop], _values(row)
    pairs = np.triu(np.outer(np.float64(step) * values, values))
    matrix.reshape(-1, width)[np.ix_(columns, columns)] += pairs


def squared_norm(row: Row) -> Real:
    return float(_values(row) @ _values(row))


def ascending(row: Row) -> bool:
    columns = row.columns[row.start : row.stop]
    return bool((columns[1:] > columns[:-1]).all())


def machine_epsilon(w: Values) -> Real:
    return float(np.finfo(w.dtype).eps)


# Python is too slow to wait on memory, so it has no use for hints.


def look_ahead(array: Array, i: Index) -> None:
    pass


def look_ahead_row(row: Row) -> None:
    pass


# A word is a signed 64-bit integer.


def _unsigned(word: int) -> int:
    return word % 2**64


def _signed(bits: int) -> int:
    return _unsigned(bits + 2**63) - 2**63


def load_word(text: Text, i: Index) -> Index:
    return int.from_bytes(text[i : i + 8].tobytes(), "little", signed=True)


def store_word(text: TextBuffer, i: Index, word: Index) -> None:
    text[i : i + 8] = list(word.to_bytes(8, "little", signed=True))


def shift_left(word: Index, bits: Index) -> Index:
    return _signed(word << bits)


def low_product(a: Index, b: Index) -> Index:
    return _signed(a * b)


def high_product(a: Index, b: Index) -> Index:
    return _signed(_unsigned(a) * _unsigned(b) >> 64)


def leading_zeros(word: Index) -> Index:
    return 64 - _unsigned(word).bit_length()


def trailing_zeros(word: Index) -> Index:
    return (word & -word).bit_length() - 1 if word else 64


def exact_number(text: Text, start: Index, stop: Index) -> Real:
    return float(text[start:stop].tobytes())
