"""The Numba kernels. Binding compiles them, with `Value` set to the data's precision."""

import math
from typing import Any

import numpy as np

from ..datatypes import Array, Index, Real, RealBuffer, Reals, Row, Text, TextBuffer, Values, Vector
from .gathers import dot_by_eights
from .intrinsics import (
    count_leading_zeros,
    count_trailing_zeros,
    multiply_wide,
    prefetch,
    python_float,
    stay_scalar,
    store_unaligned,
    unaligned_word,
)

Value: Any = np.float64
VALUE_BYTES = 8

_CACHE_LINE = 64
_USUAL_LINES = 6
_MORE_LINES = 18  # by then the CPU is reading ahead by itself


def _shrink(weight: Any, threshold: Any) -> Any:
    return weight - min(max(weight, -threshold), threshold)


def _term(w: Values, row: Row, j: Index, threshold: Any) -> Any:
    weight = w[row.columns[j]]
    return (weight if threshold is None else _shrink(weight, threshold)) * row.values[j]


def _beyond(row: Row, width: Index | None, a: Index, b: Index, c: Index, d: Index) -> bool:
    if width is None:
        return False
    columns, limit = row.columns, np.uint32(width)  # unsigned, so a negative column is a huge one
    return bool(
        np.uint32(columns[a]) >= limit
        or np.uint32(columns[b]) >= limit
        or np.uint32(columns[c]) >= limit
        or np.uint32(columns[d]) >= limit
    )


def _sparse_dot(w: Values, row: Row, zero: Any, threshold: Any, width: Index | None) -> Real:
    """Four sums, so that no addition waits for the last. An option of None compiles to nothing."""
    a = b = c = d = zero
    j, last = row.start, row.stop - 1
    if threshold is None and last - j >= 7:
        return float(dot_by_eights(w, row.columns, row.values, row.start, row.stop, width))
    if j > last:
        return 0.0
    while j + 4 <= last:
        stay_scalar()
        if _beyond(row, width, j, j + 1, j + 2, j + 3):
            return math.nan
        a += _term(w, row, j, threshold)
        b += _term(w, row, j + 1, threshold)
        c += _term(w, row, j + 2, threshold)
        d += _term(w, row, j + 3, threshold)
        j += 4
    # One to four are left. Reading the last again, times zero, costs less than a wrong branch.
    j1, j2 = min(j + 1, last), min(j + 2, last)
    if _beyond(row, width, j, j1, j2, last):
        return math.nan
    a += _term(w, row, j, threshold)
    b += _term(w, row, j1, threshold) * Value(j1 - j)
    c += _term(w, row, j2, threshold) * Value(j2 - j1)
    d += _term(w, row, last, threshold) * Value(last - j2)
    return float((a + b) + (c + d))


def _dot(w: Values, row: Row, total: Any) -> Real:
    """Sum in the precision of `total`, which is zero."""
    if not row.dense:
        return _sparse_dot(w, row, total, None, None)
    for column in range(row.stop - row.start):
        total += w[column] * row.values[row.start + column]
    return float(total)


def dot(w: Values, row: Row) -> Real:
    return _dot(w, row, Value(0))


def dot64(w: Reals, row: Row) -> Real:
    return _dot(w, row, 0.0)


def shrunk_dot(w: Values, row: Row, threshold: Real) -> Real:
    total, limit = Value(0), Value(threshold)
    if not row.dense:
        return _sparse_dot(w, row, total, limit, None)
    for column in range(row.stop - row.start):
        total += _shrink(w[column], limit) * row.values[row.start + column]
    return float(total)


def _update_four(w: Vector, row: Row, step: Any, i: Index, j: Index, k: Index, m: Index) -> None:
    """All four are read before any is written, so an entry that is named twice changes once."""
    a, b, c, d = row.columns[i], row.columns[j], row.columns[k], row.columns[m]
    w[a], w[b], w[c], w[d] = (
        w[a] + step * row.values[i],
        w[b] + step * row.values[j],
        w[c] + step * row.values[k],
        w[d] + step * row.values[m],
    )


def _update(w: Vector, row: Row, factor: Any) -> None:
    j, last = row.start, row.stop - 1
    if row.dense:
        for column in range(row.stop - j):
            w[column] += factor * row.values[j + column]
    elif j <= last:
        while j + 4 <= last:
            _update_four(w, row, factor, j, j + 1, j + 2, j + 3)
            j += 4
        _update_four(w, row, factor, j, min(j + 1, last), min(j + 2, last), last)


def update(w: Vector, row: Row, step: Real) -> None:
    _update(w, row, Value(step))


def update64(w: RealBuffer, row: Row, step: Real) -> None:
    _update(w, row, step)


def update_squares(w: RealBuffer, row: Row, step: Real) -> None:
    if row.dense:
        for column in range(row.stop - row.start):
            w[column] += step * float(row.values[row.start + column]) ** 2
    else:
        for j in range(row.start, row.stop):
            w[row.columns[j]] += step * float(row.values[j]) ** 2


def update_pairs(matrix: RealBuffer, width: Index, row: Row, step: Real) -> None:
    for a in range(row.start, row.stop):
        first, factor = int(row.columns[a]) * width, step * row.values[a]
        for b in range(a, row.stop):
            stay_scalar()
            matrix[first + row.columns[b]] += factor * row.values[b]


def regularize(w: Vector, size: Index, threshold: Real, scale: Real) -> None:
    limit = Value(threshold)
    for column in range(size):
        w[column] = _shrink(w[column], limit) * scale


def predict(w: Values, width: Index, row: Row) -> Real:
    if row.dense:
        return dot(w, row) if row.stop - row.start <= width else math.nan
    return _sparse_dot(w, row, Value(0), None, min(width, 2**31 - 1))


def machine_epsilon(w: Values) -> Real:
    return 2.0**-23 if VALUE_BYTES == 4 else 2.0**-52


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
    line = _CACHE_LINE // element_size
    for k in range(_USUAL_LINES):  # a fixed count has no branch to mispredict
        prefetch(array, min(start + k * line, stop - 1))
    start += _USUAL_LINES * line
    stop = min(stop, start + _MORE_LINES * line)
    while start < stop + line - 1:
        prefetch(array, min(start, stop - 1))
        start += line


def look_ahead_row(row: Row) -> None:
    _look_ahead_span(row.values, row.start, row.stop, VALUE_BYTES)
    if not row.dense:
        _look_ahead_span(row.columns, row.start, row.stop, 4)


def load_word(text: Text, i: Index) -> Index:
    return int(unaligned_word(text, i))


def store_word(text: TextBuffer, i: Index, word: Index) -> None:
    store_unaligned(text, i, word)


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
