"""The Numba kernels for many outputs. A column's outputs lie side by side."""

from typing import Any

import numpy as np

from ..datatypes import Index, Real, Row, Values, Vector
from ..interface import OUTPUT_GROUP
from .intrinsics import prefetch
from .lanes import add_product, load, shrink, splat, store

_STREAMED_BEYOND = 64  # outputs

Value: Any = np.float64  # binding sets it to the data's precision


def _add_weights(total: Any, x: Any, w: Values, i: Index, limit: Any) -> Any:
    return add_product(total, x, load(w, i) if limit is None else shrink(load(w, i), limit))


def _add_four_columns(
    total: Any, values: Values, j: Index, w: Values, i: Index, stride: Index, limit: Any
) -> Any:
    """Their sum does not wait for the total so far, as one column's after another would."""
    own = splat(Value(0))
    for c in range(4):
        own = _add_weights(own, splat(values[j + c]), w, i + c * stride, limit)
    return add_product(total, own, splat(Value(1)))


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
    known, grouped = True, min(row.stop - row.start, width) >> 2 if row.dense else 0
    for group in range(grouped):
        j, i = row.start + 4 * group, 4 * group * stride + k
        a = _add_four_columns(a, row.values, j, w, i, stride, limit)
        if count > 1:
            b = _add_four_columns(b, row.values, j, w, i + OUTPUT_GROUP, stride, limit)
        if count > 2:
            c = _add_four_columns(c, row.values, j, w, i + 2 * OUTPUT_GROUP, stride, limit)
        if count > 3:
            d = _add_four_columns(d, row.values, j, w, i + 3 * OUTPUT_GROUP, stride, limit)
    for j in range(row.start + 4 * grouped, row.stop):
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


def _dot_eight(w: Values, stride: Index, width: Index, row: Row, limit: Any, out: Vector) -> bool:
    """Take five to eight vectors in one walk along a sparse row. Spare sums repeat the last."""
    a = b = c = d = e = f = g = h = splat(Value(0))
    known, last = True, stride - OUTPUT_GROUP
    sixth, seventh = min(5 * OUTPUT_GROUP, last), min(6 * OUTPUT_GROUP, last)
    for j in range(row.start, row.stop):
        if np.uint64(int(row.columns[j])) >= np.uint64(width):
            known = False
            continue
        x, i = splat(row.values[j]), int(row.columns[j]) * stride
        a = _add_weights(a, x, w, i, limit)
        b = _add_weights(b, x, w, i + OUTPUT_GROUP, limit)
        c = _add_weights(c, x, w, i + 2 * OUTPUT_GROUP, limit)
        d = _add_weights(d, x, w, i + 3 * OUTPUT_GROUP, limit)
        e = _add_weights(e, x, w, i + 4 * OUTPUT_GROUP, limit)
        f = _add_weights(f, x, w, i + sixth, limit)
        g = _add_weights(g, x, w, i + seventh, limit)
        h = _add_weights(h, x, w, i + last, limit)
    for v in range(8):
        store(out, min(v * OUTPUT_GROUP, last), (a, b, c, d, e, f, g, h)[v])
    return known


def _entry(row: Row, j: Index, width: Index, stride: Index) -> tuple[Index, Any, bool]:
    """Return where entry j's weights start, its value or 0 if it has none, and if it is known."""
    if j >= row.stop:
        return 0, splat(Value(0)), True
    if np.uint64(int(row.columns[j])) >= np.uint64(width):
        return 0, splat(Value(0)), False
    return int(row.columns[j]) * stride, splat(row.values[j]), True


def _dot_streamed(
    w: Values, stride: Index, width: Index, row: Row, limit: Any, out: Vector
) -> bool:
    """Read four columns' weights from end to end, which memory serves faster than in strips."""
    for k in range(stride):
        out[k] = 0
    known = True
    for j in range(row.start, row.stop if width else row.start, 4):
        a, b = _entry(row, j, width, stride), _entry(row, j + 1, width, stride)
        c, d = _entry(row, j + 2, width, stride), _entry(row, j + 3, width, stride)
        known &= a[2] & b[2] & c[2] & d[2]
        for ahead in range(j + 4, min(j + 8, row.stop)):
            for line in range(4):
                prefetch(w, int(row.columns[ahead]) * stride + 16 * line)
        for k in range(0, stride, OUTPUT_GROUP):
            total = _add_weights(load(out, k), a[1], w, a[0] + k, limit)
            total = _add_weights(total, b[1], w, b[0] + k, limit)
            total = _add_weights(total, c[1], w, c[0] + k, limit)
            store(out, k, _add_weights(total, d[1], w, d[0] + k, limit))
    return known and (width > 0 or row.start == row.stop)


def _dot_outputs(w: Values, stride: Index, width: Index, row: Row, limit: Any, out: Vector) -> bool:
    if stride > _STREAMED_BEYOND and not row.dense:
        return _dot_streamed(w, stride, width, row, limit, out)
    if stride > 4 * OUTPUT_GROUP and not row.dense:
        return _dot_eight(w, stride, width, row, limit, out)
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


def _add_square(
    sums: Any, values: Values, j: Index, width: Index, w: Values, i: Index, stride: Index
) -> Any:
    """Add four columns of each of four rows."""
    return (
        _add_four_columns(sums[0], values, j, w, i, stride, None),
        _add_four_columns(sums[1], values, j + width, w, i, stride, None),
        _add_four_columns(sums[2], values, j + 2 * width, w, i, stride, None),
        _add_four_columns(sums[3], values, j + 3 * width, w, i, stride, None),
    )


def _predict_vectors(
    w: Values, stride: Index, rows: Row, out: Vector, k: Index, both: bool
) -> None:
    """Keep one or two vectors of sums for each of the four rows. `both` is a constant."""
    zero, width, values = splat(Value(0)), (rows.stop - rows.start) >> 2, rows.values
    first = second = (zero, zero, zero, zero)
    for group in range(width >> 2):  # in `_dot_vectors`' order, so that scores agree to the bit
        j, i = rows.start + 4 * group, 4 * group * stride + k
        prefetch(values, rows.stop + 16 * group)  # the next four rows
        first = _add_square(first, values, j, width, w, i, stride)
        if both:
            second = _add_square(second, values, j, width, w, i + OUTPUT_GROUP, stride)
    for column in range(width & -4, width):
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


def _any_step(steps: Values, k: Index) -> bool:
    found = False
    for i in range(OUTPUT_GROUP):
        found |= steps[k + i] != 0
    return found


def _update_vectors(
    w: Vector, stride: Index, row: Row, steps: Values, factor: Real, k: Index, both: bool
) -> None:
    """Add to one vector of outputs, or to two, which share a cache line. `both` is a constant."""
    zero, scale, later = splat(Value(0)), splat(Value(factor)), OUTPUT_GROUP * both
    first = add_product(zero, load(steps, k), scale)
    second = add_product(zero, load(steps, k + later), scale)
    for j in range(row.start, row.stop):
        i = (j - row.start if row.dense else int(row.columns[j])) * stride + k
        x = splat(row.values[j])
        store(w, i, add_product(load(w, i), first, x))
        if both:
            store(w, i + later, add_product(load(w, i + later), second, x))


def update_many(w: Vector, stride: Index, row: Row, steps: Values, factor: Real) -> None:
    for k in range(0, stride, 2 * OUTPUT_GROUP):
        first = _any_step(steps, k)
        second = k + OUTPUT_GROUP < stride and _any_step(steps, k + OUTPUT_GROUP)
        if first and second:
            _update_vectors(w, stride, row, steps, factor, k, True)
        elif first or second:
            _update_vectors(w, stride, row, steps, factor, k + OUTPUT_GROUP * second, False)
