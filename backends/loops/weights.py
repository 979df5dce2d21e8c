"""Weights stored so that a step touches only its row's columns.

Penalties and averaging change every weight at every step. They are kept pending as a few scalars:

    w = scale · shrink(z, threshold),

where shrink moves each entry toward zero and stops there. So L2 divides `scale`, and L1 adds to
`threshold`. Since z keeps the full sum of the updates, this is the cumulative L1 penalty of
Tsuruoka, Tsujii and Ananiadou (2009), applied to every weight at every step.

The average gives step t the share c = t³. With `mass` = Σ c and `scale_sum` = Σ c·scale, an update
z += δ also adds scale_sum·δ to `sums`, the part of δ that the earlier steps never saw. Then

    average w = shrink(scale_sum·z - sums, threshold_sum) / mass,

with `threshold_sum` = Σ c·scale·threshold. Shrinking after averaging keeps L1's exact zeros.
The subtraction would lose precision if scale_sum / (mass·scale) grew large. While scale falls no
faster than 1/t, that ratio stays below 4/3. Where it falls faster, `folding.py` steps in.
"""

from typing import NamedTuple

from ..datatypes import Index, Ints, Real, RealBuffer, Record, Row, Values, Vector, record
from ..numpy_backend.kernels import dot, dot_many, shrunk_dot, update, update_many
from .examples import Examples, request_columns, request_examples
from .losses import softness_of

AVERAGE_UNIT = 2.0**-24  # on t, so that `sums` stays within float32's range for 10^13 steps
# With more outputs than the first, and fewer weights than the second, requests only add work.
SHORT_STRIDE, CACHED_OUTPUTS = 32, 1 << 22


@record
class Pending(Record):
    scale: Real
    threshold: Real
    mass: Real
    scale_sum: Real
    threshold_sum: Real
    squared_length: Real  # of w; only PEGASOS keeps it up to date


class Weights(NamedTuple):
    """`z` and, if `averaged`, `sums` have room for `width` columns.

    Each column has `stride` weights side by side, of which `outputs` are in use. All outputs share
    what is pending, since they take their steps together.

    While `copies` threads take steps, each of this one's stands for that many on the clock. Private
    copies will be averaged, so they `boost` their changes to w by as much.
    """

    z: Vector
    sums: Vector
    biases: RealBuffer
    bias_sums: RealBuffer
    pending: Pending
    width: Index
    averaged: bool
    outputs: Index
    stride: Index
    copies: Index = 1
    boost: Real = 1.0


def current_score(weights: Weights, row: Row) -> Real:
    """Return w·x + b for the latest weights, which training follows, and not their average."""
    pending = weights.pending
    if pending.threshold > 0.0:
        product = shrunk_dot(weights.z, row, pending.threshold)
    else:
        product = dot(weights.z, row)
    return pending.scale * product + float(weights.biases[0])


def felt_boost(weights: Weights, loss: Index) -> Real:
    """Return the boost that a step allows for, so as not to overshoot its own row.

    The merge takes a copy's overshooting back. But where the slope has no bound, it could diverge
    before then, so there it may overshoot only by half.
    """
    return max(weights.boost / 1.5, 1.0) if softness_of(loss) > 0.0 else 1.0


def add_row(weights: Weights, row: Row, step: Real) -> None:
    """Add step·x to w."""
    change = step * (
        weights.boost / weights.pending.scale
    )  # the division need not wait for the step
    update(weights.z, row, change)
    if weights.averaged:
        update(weights.sums, row, change * weights.pending.scale_sum)


def add_bias(weights: Weights, output: Index, step: Real) -> None:
    """Add to a bias. Its average is b - bias_sums / mass."""
    weights.biases[output] += step
    if weights.averaged:
        weights.bias_sums[output] += step * weights.pending.mass


def penalize(pending: Pending, l1: Real, l2: Real) -> None:
    """Set w = shrink(w, l1) / (1 + l2)."""
    if l1 > 0.0:
        pending.threshold += l1 / pending.scale
    pending.scale /= 1.0 + l2


def late_share(steps: Index) -> Real:
    """Return the share in the average of the weights after this many steps."""
    t = float(steps) * AVERAGE_UNIT
    return t * t * t


def add_to_average(weights: Weights, share: Real) -> None:
    if weights.averaged:
        pending, share = weights.pending, share * float(weights.copies)
        pending.mass += share
        pending.scale_sum += share * pending.scale
        pending.threshold_sum += share * pending.scale * pending.threshold


def request_outputs(
    weights: Weights, examples: Examples, order: Ints, k: Index, stop: Index
) -> None:
    """Request the examples after order[k], and the next one's weights."""
    request_examples(examples, order, k, stop)
    if weights.stride <= SHORT_STRIDE or weights.width * weights.stride > CACHED_OUTPUTS:
        request_columns(weights.z, weights.stride, examples.rows, order, k + 1, stop)


def current_scores(weights: Weights, row: Row, products: Vector, scores: RealBuffer) -> None:
    """Like `current_score`, for every output. `products` is room to work in."""
    pending = weights.pending
    dot_many(weights.z, weights.stride, weights.width, row, pending.threshold, products)
    scale = pending.scale
    for k in range(weights.outputs):
        scores[k] = scale * float(products[k]) + float(weights.biases[k])


def add_row_to_outputs(
    weights: Weights, row: Row, slopes: Values, step: Real, bias_step: Real
) -> None:
    """Add step·slopes[k]·x to each output's w, and bias_step·slopes[k] to its bias."""
    change = step * weights.boost / weights.pending.scale
    update_many(weights.z, weights.stride, row, slopes, change)
    if weights.averaged:
        update_many(weights.sums, weights.stride, row, slopes, change * weights.pending.scale_sum)
    for k in range(weights.outputs):
        add_bias(weights, k, bias_step * float(slopes[k]))
