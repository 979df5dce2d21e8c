"""The Numba kernels. Binding compiles them, with `Value` set to the data's precision."""

import math
from typing import Any

import numpy as np

from ..datatypes import Array, Index, Real, Row, Text, Values, Vector
from ..interface import OUTPUT_GROUP
from .intrinsics import (
    count_leading_zeros,
    count_trailing_zeros,
    multiply_wide,
    prefetch,
    python_float,
    stay_scalar,
    unaligned_word,
)
from .lanes import add_product, load, shrink, splat, store

Value: Any = np.float64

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


def _sparse_dot(w: Values, row: Row, threshold: Any, width: Index | None) -> Real:
    """Four sums, so that no addition waits for the last. An option of None compiles to nothing."""
    a = b = c = d = Value(0)
    j, last = row.start, row.stop - 1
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


def dot(w: Values, row: Row) -> Real:
    if not row.dense:
        return _sparse_dot(w, row, None, None)
    total = Value(0)
    for column in range(row.stop - row.start):
        total += w[column] * row.values[row.start + column]
    return float(total)


def shrunk_dot(w: Values, row: Row, threshold: Real) -> Real:
    total, limit = Value(0), Value(threshold)
    if not row.dense:
        return _sparse_dot(w, row, limit, None)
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


def update(w: Vector, row: Row, step: Real) -> None:
    factor, j, last = Value(step), row.start, row.stop - 1
    if row.dense:
        for column in range(row.stop - j):
            w[column] += factor * row.values[j + column]
    elif j <= last:
        while j + 4 <= last:
            _update_four(w, row, factor, j, j + 1, j + 2, j + 3)
            j += 4
        _update_four(w, row, factor, j, min(j + 1, last), min(j + 2, last), last)


def regularize(w: Vector, size: Index, threshold: Real, scale: Real) -> None:
    limit = Value(threshold)
    for column in range(size):
        w[column] = _shrink(w[column], limit) * scale


def predict(w: Values, width: Index, row: Row) -> Real:
    if row.dense:
        return dot(w, row) if row.stop - row.start <= width else math.nan
    return _sparse_dot(w, row, None, min(width, 2**31 - 1))


def _add_weights(total: Any, x: Any, w: Values, i: Index, limit: Any) -> Any:
    return add_product(total, x, load(w, i) if limit is None else shrink(load(w, i), limit))


def _dot_vectors(
    w: Values,
    stride: Index,
    width: Index,
    row: Row,
    limit: Any,
    out: Vector,
    k: Index,
    count: Index,
) -> bool:
    """Keep `count` vectors of sums, from output k, in registers. The count is a constant."""
    a = b = c = d = splat(Value(0))
    known = True
    for j in range(row.start, row.stop):
        column = j - row.start if row.dense else int(row.columns[j])
        if np.uint64(column) >= np.uint64(width):
            known = False
            continue
        x, i = splat(row.values[j]), column * stride + k
        a = _add_weights(a, x, w, i, limit)
        if count > 1:
            b = _add_weights(b, x, w, i + OUTPUT_GROUP, limit)
        if count > 2:
            c = _add_weights(c, x, w, i + 2 * OUTPUT_GROUP, limit)
        if count > 3:
            d = _add_weights(d, x, w, i + 3 * OUTPUT_GROUP, limit)
    for v in range(count):
        store(out, k + v * OUTPUT_GROUP, (a, b, c, d)[v])
    return known


def _dot_outputs(w: Values, stride: Index, width: Index, row: Row, limit: Any, out: Vector) -> bool:
    known = True
    for k in range(0, stride, 4 * OUTPUT_GROUP):
        left = (stride - k) // OUTPUT_GROUP
        if left >= 4:
            known = _dot_vectors(w, stride, width, row, limit, out, k, 4)
        elif left == 3:
            known = _dot_vectors(w, stride, width, row, limit, out, k, 3)
        elif left == 2:
            known = _dot_vectors(w, stride, width, row, limit, out, k, 2)
        else:
            known = _dot_vectors(w, stride, width, row, limit, out, k, 1)
    return known


def dot_many(
    w: Values, stride: Index, width: Index, row: Row, threshold: Real, out: Vector
) -> bool:
    if threshold > 0:
        return _dot_outputs(w, stride, width, row, splat(Value(threshold)), out)
    return _dot_outputs(w, stride, width, row, None, out)


def _add_to_four(sums: Any, x: Any, weights: Any) -> Any:
    return (
        add_product(sums[0], x[0], weights),
        add_product(sums[1], x[1], weights),
        add_product(sums[2], x[2], weights),
        add_product(sums[3], x[3], weights),
    )


def _predict_vectors(
    w: Values, stride: Index, rows: Row, out: Vector, k: Index, both: bool
) -> None:
    """Keep one or two vectors of sums for each of the four rows. `both` is a constant."""
    zero, width, values = splat(Value(0)), (rows.stop - rows.start) >> 2, rows.values
    first = second = (zero, zero, zero, zero)
    for column in range(width):
        j, i = rows.start + column, column * stride + k
        x = (
            splat(values[j]),
            splat(values[j + width]),
            splat(values[j + 2 * width]),
            splat(values[j + 3 * width]),
        )
        first = _add_to_four(first, x, load(w, i))
        if both:
            second = _add_to_four(second, x, load(w, i + OUTPUT_GROUP))
    for r in range(4):
        store(out, r * stride + k, first[r])
        if both:
            store(out, r * stride + k + OUTPUT_GROUP, second[r])


def predict_many(w: Values, stride: Index, rows: Row, out: Vector) -> None:
    for k in range(0, stride, 2 * OUTPUT_GROUP):
        if k + OUTPUT_GROUP < stride:
            _predict_vectors(w, stride, rows, out, k, True)
        else:
            _predict_vectors(w, stride, rows, out, k, False)


def update_many(w: Vector, stride: Index, row: Row, steps: Values, factor: Real) -> None:
    for k in range(0, stride, OUTPUT_GROUP):
        moves = False
        for i in range(OUTPUT_GROUP):
            moves |= steps[k + i] != 0
        if moves:
            step = add_product(splat(Value(0)), load(steps, k), splat(Value(factor)))
            for j in range(row.start, row.stop):
                i = (j - row.start if row.dense else int(row.columns[j])) * stride + k
                store(w, i, add_product(load(w, i), step, splat(row.values[j])))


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
    _look_ahead_span(row.values, row.start, row.stop, np.finfo(Value).bits // 8)
    if not row.dense:
        _look_ahead_span(row.columns, row.start, row.stop, 4)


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
