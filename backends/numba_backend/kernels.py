"""The Numba kernels. Binding compiles them, with `Value` set to the data's precision."""

import math
from typing import Any

import numpy as np

from ..datatypes import Array, Index, Real, Row, Text, Values, Vector
from .intrinsics import (
    count_leading_zeros,
    count_trailing_zeros,
    multiply_wide,
    prefetch,
    python_float,
    unaligned_word,
)

Value: Any = np.float64

_CACHE_LINE = 64


def _shrink(weight: Any, threshold: Any) -> Any:
    return weight - min(max(weight, -threshold), threshold)


def dot(w: Values, row: Row) -> Real:
    values, columns, j, stop, dense = row
    a = b = c = d = Value(0)
    if dense:
        for column in range(stop - j):
            a += w[column] * values[j + column]
        return float(a)
    while j + 4 <= stop:  # four sums, so that no addition waits for the one before
        a += w[columns[j]] * values[j]
        b += w[columns[j + 1]] * values[j + 1]
        c += w[columns[j + 2]] * values[j + 2]
        d += w[columns[j + 3]] * values[j + 3]
        j += 4
    while j < stop:
        a += w[columns[j]] * values[j]
        j += 1
    return float((a + b) + (c + d))


def shrunk_dot(w: Values, row: Row, threshold: Real) -> Real:
    values, columns, start, stop, dense = row
    total, limit = Value(0), Value(threshold)
    if dense:
        for column in range(stop - start):
            total += _shrink(w[column], limit) * values[start + column]
    else:
        for j in range(start, stop):
            total += _shrink(w[columns[j]], limit) * values[j]
    return float(total)


def update(w: Vector, row: Row, step: Real) -> None:
    values, columns, start, stop, dense = row
    factor = Value(step)
    if dense:
        for column in range(stop - start):
            w[column] += factor * values[start + column]
    else:
        for j in range(start, stop):
            w[columns[j]] += factor * values[j]


def regularize(w: Vector, size: Index, threshold: Real, scale: Real) -> None:
    limit = Value(threshold)
    for column in range(size):
        w[column] = _shrink(w[column], limit) * scale


def predict(w: Values, width: Index, row: Row) -> Real:
    last = np.uint32(0)  # as unsigned, a negative column is a huge one
    if not row.dense:
        for j in range(row.start, row.stop):
            last = max(last, np.uint32(row.columns[j]))
    needed = row.stop - row.start if row.dense or row.start == row.stop else int(last) + 1
    return dot(w, row) if needed <= width else math.nan


def squared_norm(row: Row) -> Real:
    total = Value(0)
    for j in range(row.start, row.stop):
        total += row.values[j] * row.values[j]
    return float(total)


def ascending(row: Row) -> bool:
    falls = False
    for j in range(row.start + 1, row.stop):
        falls |= row.columns[j] <= row.columns[j - 1]
    return not falls


def look_ahead(array: Array, i: Index) -> None:
    prefetch(array, i)


def _look_ahead_span(array: Any, start: Index, stop: Index, element_size: Index) -> None:
    while start < stop:
        prefetch(array, start)
        start += _CACHE_LINE // element_size
    prefetch(array, stop - 1)


def look_ahead_row(row: Row) -> None:
    _look_ahead_span(row.values, row.start, row.stop, np.finfo(Value).bits // 8)
    if not row.dense:
        _look_ahead_span(row.columns, row.start, row.stop, 4)


def look_ahead_weights(w: Values, row: Row) -> None:
    for j in range(row.start, row.stop):
        prefetch(w, row.columns[j])


def load_word(text: Text, i: Index) -> Index:
    return int(unaligned_word(text, i))


def shift_left(word: Index, bits: Index) -> Index:
    return word << bits


def low_product(a: Index, b: Index) -> Index:
    return int(multiply_wide(a, b)[0])


def high_product(a: Index, b: Index) -> Index:
    return int(multiply_wide(a, b)[1])


def leading_zeros(word: Index) -> Index:
    return int(count_leading_zeros(word))


def trailing_zeros(word: Index) -> Index:
    return int(count_trailing_zeros(word))


def exact_number(text: Text, start: Index, stop: Index) -> Real:
    return float(python_float(text, start))
