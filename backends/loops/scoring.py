"""Scores of rows that nobody has checked, in the one pass that reads them.

A value that is not finite makes its row's score so too. A row with a column out of range
is given NaN. The caller looks for the cause only if it finds such a score.
"""

import math

from ..datatypes import Index, Real, RealBuffer, Row, Rows, Vector
from ..numpy_backend.kernels import predict
from .examples import CACHED_WEIGHTS, WEIGHTS_AHEAD, request_weights, row_at
from .weights import Weights


def score_rows(weights: Weights, rows: Rows, scores: RealBuffer) -> None:
    wide = weights.width > CACHED_WEIGHTS and not rows.dense
    for i in range(rows.height):
        if wide and i + WEIGHTS_AHEAD < rows.height:
            request_weights(weights.z, row_at(rows, i + WEIGHTS_AHEAD), 0, 1)
        scores[i] = score_row(weights, row_at(rows, i), rows.width)


def score_row(weights: Weights, row: Row, width: Index) -> Real:
    """Return w·x + b for a row of `width` columns. Those beyond the weights count as zero."""
    pending = weights.pending
    product = math.nan
    if pending.mass == 0.0 and pending.threshold == 0.0:
        product = pending.scale * predict(weights.z, min(width, weights.width), row)
    if not math.isfinite(product):
        product = 0.0
        for j in range(row.start, row.stop):
            column = j - row.start if row.dense else int(row.columns[j])
            if column < 0 or column >= width:
                return math.nan
            weight = weight_at(weights, column) if column < weights.width else 0.0
            product += weight * float(row.values[j])
    return product + bias_at(weights, 0)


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
