"""Folding what `weights.py` keeps pending into the arrays, before their precision runs out.

A learning rate that falls more slowly than 1/t lets `scale` shrink, and `threshold` grow, without
bound. A fold visits every weight, and leaves w and its average as they were. Only the pending
scalars decide when one is due. So it comes at the same step in each thread's copy, and however the
rows are cut into calls.
"""

from ..datatypes import Real
from ..numpy_backend.kernels import machine_epsilon, regularize
from .weights import Weights

SMALLEST_SCALE = 1e-15  # z = w / scale must stay within float32's range
LARGEST_CANCELLATION = 100.0  # in the average: two of float32's seven digits
# Later steps correct the rounding of z, but an average adds it up, and so can bear less of it.
AVERAGED_ROUNDING = 1.0 / 32.0


def fold_when_due(weights: Weights, eta: Real, l1: Real) -> None:
    """Make the folds that are due after a step of size `eta`, with an L1 strength of `l1`."""
    if weights.averaged and average_cancels(weights) and may_fold(weights):
        fold_average(weights)
    if l1 > 0.0 and threshold_drowns(weights, eta * l1) and may_fold(weights):
        fold_threshold(weights)
    if weights.pending.scale < SMALLEST_SCALE and may_fold(weights):
        fold_scale(weights)


def may_fold(weights: Weights) -> bool:
    """Tell whether these arrays are one thread's own, and any other copies keep step with them.

    Hogwild's threads share their arrays, and have no boost. The few steps that one copy takes
    alone before a merge have a boost, but count once on the clock.
    """
    return weights.boost == float(weights.copies)


def average_cancels(weights: Weights) -> bool:
    """Tell whether scale_sum·z has grown far larger than the average that is left of it."""
    pending = weights.pending
    return pending.scale_sum > LARGEST_CANCELLATION * pending.mass * pending.scale


def threshold_drowns(weights: Weights, penalty: Real) -> bool:
    """Tell whether z, which is about as large as the threshold, rounds away a step's penalty."""
    rounding = machine_epsilon(weights.z) * weights.pending.threshold * weights.pending.scale
    return rounding > (AVERAGED_ROUNDING * penalty if weights.averaged else penalty)


def fold_scale(weights: Weights) -> None:
    """Bring `scale` back near 1. The factor is a power of two, so nothing is rounded."""
    pending, factor = weights.pending, 1.0
    while 0.5 * factor > pending.scale:
        factor *= 0.5
    regularize(weights.z, weights.width * weights.stride, 0.0, factor)
    pending.threshold *= factor
    pending.scale /= factor
    pending.scale_sum /= factor


def fold_average(weights: Weights) -> None:
    """Move z's part in the average so far into `sums`."""
    scale_sum = weights.pending.scale_sum
    for position in range(weights.width * weights.stride):
        part = scale_sum * float(weights.z[position])
        weights.sums[position] = float(weights.sums[position]) - part
    weights.pending.scale_sum = 0.0


def fold_threshold(weights: Weights) -> None:
    """Apply half of the threshold to z. The other half keeps noise from moving weights off zero."""
    pending, size = weights.pending, weights.width * weights.stride
    if weights.averaged:
        fold_average(weights)
        regularize(weights.sums, size, pending.threshold_sum, 1.0)
        pending.threshold_sum = 0.0
    pending.threshold *= 0.5
    regularize(weights.z, size, pending.threshold, 1.0)
