"""Scores of rows that nobody has checked, in the one pass that reads them.

A value that is not finite makes its row's score so too. A row with a column out of range
is given NaN. The caller looks for the cause only if it finds such a score.
"""

import math

from ..datatypes import Index, IntBuffer, LongBuffer, Real, RealBuffer, Reals, Row, Rows, Vector
from ..interface import ROW_GROUP
from ..numpy_backend.kernels import dot_many, predict, predict_many
from .examples import (
    CACHED_WEIGHTS,
    WEIGHTS_AHEAD,
    column_at,
    if_it_waits,
    request_after,
    request_weights,
    row_at,
)
from .weights import Weights


def score_rows(weights: Weights, rows: Rows, scores: RealBuffer) -> bool:
    """Write each row's score, as `score_row` gives it. Tell whether all are finite."""
    pending, limit = weights.pending, min(rows.width, weights.width)
    scale, bias = pending.scale, bias_at(weights, 0)
    plain = pending.mass == 0.0 and pending.threshold == 0.0
    wide = weights.width > CACHED_WEIGHTS and not rows.dense
    for i in range(rows.height if plain else 0):
        request_after(rows, i)
        if wide and i + WEIGHTS_AHEAD < rows.height:
            ahead = if_it_waits(row_at(rows, i + WEIGHTS_AHEAD), weights.width)
            request_weights(weights.z, ahead, 0, 1)
        scores[i] = scale * predict(weights.z, limit, row_at(rows, i)) + bias
    if plain and all_finite(scores, rows.height):
        return True
    for i in range(rows.height):
        scores[i] = score_row(weights, row_at(rows, i), rows.width)
    return all_finite(scores, rows.height)


def all_finite(scores: RealBuffer, size: Index) -> bool:
    others = 0
    for i in range(size):
        others += int(not abs(float(scores[i])) < math.inf)
    return others == 0


def score_row(weights: Weights, row: Row, width: Index) -> Real:
    """Return w·x + b for a row of `width` columns. Those beyond the weights count as zero."""
    pending = weights.pending
    product = math.nan
    if pending.mass == 0.0 and pending.threshold == 0.0:
        product = pending.scale * predict(weights.z, min(width, weights.width), row)
    if not math.isfinite(product):
        product = careful_product(weights, row, width, 0)
    return product + bias_at(weights, 0)


def score_rows_by_class(weights: Weights, rows: Rows, products: Vector, scores: RealBuffer) -> bool:
    """Write every output's score, row after row. Tell whether all are finite.

    `products` has room for the outputs of ROW_GROUP rows.
    """
    pending, outputs = weights.pending, weights.outputs
    plain = pending.mass == 0.0 and pending.threshold == 0.0
    done = 0
    while plain and rows.dense and rows.width <= weights.width and done + ROW_GROUP <= rows.height:
        group = Row(
            rows.values, rows.columns, done * rows.width, (done + ROW_GROUP) * rows.width, True
        )
        predict_many(weights.z, weights.stride, group, products)
        scale, stride, first = pending.scale, weights.stride, done * outputs
        for k in range(outputs):
            bias = float(weights.biases[k])
            for r in range(ROW_GROUP):
                scores[first + r * outputs + k] = scale * float(products[r * stride + k]) + bias
        done += ROW_GROUP
    finite = all_finite(scores, done * outputs)
    for i in range(done, rows.height):
        request_after(rows, i)
        finite &= score_row_by_class(
            weights, row_at(rows, i), rows.width, products, scores, i * outputs
        )
    return finite


def score_row_by_class(
    weights: Weights, row: Row, width: Index, products: Vector, scores: RealBuffer, first: Index
) -> bool:
    """Like `score_row`, into scores[first:]. Tell whether all are finite."""
    pending, limit = weights.pending, min(width, weights.width)
    factor = pending.scale_sum / pending.mass if pending.mass > 0.0 else pending.scale
    known = dot_many(weights.z, weights.stride, limit, row, pending.threshold, products)
    for k in range(weights.outputs):
        scores[first + k] = factor * float(products[k]) + float(weights.biases[k])
    if pending.mass > 0.0 and pending.threshold == 0.0:
        dot_many(weights.sums, weights.stride, limit, row, 0.0, products)
        for k in range(weights.outputs):
            scores[first + k] -= (float(products[k]) + float(weights.bias_sums[k])) / pending.mass
    elif pending.mass > 0.0:
        for k in range(weights.outputs):
            scores[first + k] = careful_product(weights, row, width, k) + bias_at(weights, k)
    if not known and not math.isfinite(careful_product(weights, row, width, 0)):
        scores[first] = math.nan
    finite = True
    for k in range(weights.outputs):
        finite &= abs(float(scores[first + k])) < math.inf
    return finite


def careful_product(weights: Weights, row: Row, width: Index, output: Index) -> Real:
    """Return one output's w·x, a weight at a time, for the cases that the kernels leave."""
    product = 0.0
    for j in range(row.start, row.stop):
        column = column_at(row, j)
        if column < 0 or column >= width:
            return math.nan
        position = column * weights.stride + output
        weight = weight_at(weights, position) if column < weights.width else 0.0
        product += weight * float(row.values[j])
    return product


def best_classes(scores: Reals, height: Index, classes: Index, best: LongBuffer) -> None:
    """Write each row's best class, as `rank_classes` does but with no branch to mispredict."""
    for i in range(height):
        highest = running = float(scores[i * classes])
        for k in range(1, classes):
            highest = max(highest, float(scores[i * classes + k]))
        winner = 0
        for k in range(1, classes):
            winner += int(running < highest)
            running = max(running, float(scores[i * classes + k]))
        best[i] = winner


def rank_classes(scores: Reals, height: Index, classes: Index, top: Index, best: IntBuffer) -> None:
    """Write each row's `top` classes, best first. Of equal scores, the earlier class wins."""
    for i in range(height):
        first, out = i * classes, i * top
        floor = -math.inf
        for k in range(classes):
            score = float(scores[first + k])
            if k < top or score > floor:
                place = min(k, top - 1)
                while place > 0 and score > float(scores[first + int(best[out + place - 1])]):
                    best[out + place] = best[out + place - 1]
                    place -= 1
                best[out + place] = k
                floor = float(scores[first + int(best[out + min(k, top - 1)])])


def weight_at(weights: Weights, position: Index) -> Real:
    """Return one weight of the model, with all that is pending applied."""
    pending = weights.pending
    weight, threshold, factor = float(weights.z[position]), pending.threshold, pending.scale
    if pending.mass > 0.0:
        weight = pending.scale_sum * weight - float(weights.sums[position])
        threshold, factor = pending.threshold_sum, 1.0 / pending.mass
    return factor * (weight - min(max(weight, -threshold), threshold))


def bias_at(weights: Weights, output: Index) -> Real:
    bias = float(weights.biases[output])
    if weights.pending.mass > 0.0:
        return bias - float(weights.bias_sums[output]) / weights.pending.mass
    return bias


def write_weights(weights: Weights, size: Index, out: Vector) -> None:
    """Write out the model's first `size` weights. `out` may be `weights.z`."""
    for position in range(size):
        out[position] = weight_at(weights, position)
