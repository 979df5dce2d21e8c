"""A neural network's first weights, and the scales of its inputs and targets."""

import math

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.registry import fastest_backend

from ..data.columns import CLIPPED_AT, FURTHEST, largest_magnitudes, robust_scaling
from ..data.matrix import INT64, NO_COLUMNS, take_rows
from ..model.network_weights import NetworkWeights
from .batch import Batch

COMMON = 0.25  # of the rows
ENOUGH_ROWS = 16  # fewer tell nothing of a spread


def draw_weights(store: NetworkWeights, rows: Rows, seed: int) -> None:
    """Draw Glorot's uniform weights, given a sample of the rows.

    In a sparse first layer only common columns get them, so that a rare one adds no noise. Units
    still differ by their biases and the layer above, and positive biases keep them all alive.
    Those would tilt every score alike, by more than the first steps undo, so the last biases start
    where an empty row scores 0.
    """
    random = np.random.default_rng(seed)
    gain = 4.0 if store.activation == "logistic" else 1.0
    for k, layer in enumerate(store.layers):
        is_sparse = k == 0 and store.is_sparse
        inputs = _common(rows) if is_sparse else np.arange(len(layer.w) if k else store.slots)
        bound = math.sqrt(6 / (len(inputs) + layer.units))
        layer.w[inputs] = gain * random.uniform(-bound, bound, (len(inputs), layer.units))
        if layer is not store.layers[-1]:
            layer.b[:] = random.uniform(*(0.05, 0.2) if is_sparse else (-bound, bound), layer.units)
    if store.is_sparse:
        empty = Rows(rows.values[:0], NO_COLUMNS, np.zeros(2, INT64), 1, rows.width, False)
        store.layers[-1].b[:] -= store.forward(empty, fastest_backend())[0]


def _common(rows: Rows) -> Array:
    counts = np.bincount(rows.columns[rows.values != 0])
    return np.flatnonzero(counts >= COMMON * rows.height)


def scale_targets(store: NetworkWeights, batch: Batch) -> None:
    targets, importance, _ = batch.truth
    store.centre = float(np.average(targets, weights=importance))
    spread = math.sqrt(np.average((targets - store.centre) ** 2, weights=importance))
    is_known = len(batch.order) >= ENOUGH_ROWS and spread > 1e-12 * abs(store.centre)
    store.spread_of_targets = spread if is_known else max(spread, abs(store.centre)) or 1.0


def scale_new_columns(store: NetworkWeights, batch: Batch, standardize: bool) -> None:
    """Give a scale to each column that has none, if the batch tells one. It then stays."""
    scales, rows = store.scales[: store.slots], batch.rows
    if not standardize:
        scales[:] = 1.0
        return
    store.limit = CLIPPED_AT
    if scales[int(store.is_sparse) :].all():
        return
    rows = rows if len(batch.order) == rows.height else take_rows(rows, batch.order)
    if store.is_sparse:
        found = np.minimum(FURTHEST / largest_magnitudes(rows), 1.0)
        found[0] = 0.0  # the slot of all unseen columns
    else:
        found = _dense_scales(rows, store.centres[: len(scales)], scales == 0, store.updates == 0)
    np.copyto(scales, found, where=scales == 0)


def _dense_scales(rows: Rows, centres: Array, new: Array, is_first: bool) -> Array:
    """Centre the columns of a first batch. Return scales, with 0 for what does not vary."""
    means, sizes = np.zeros((2, len(centres)))
    means[: rows.width], sizes[: rows.width] = robust_scaling(rows)
    if is_first and rows.height >= ENOUGH_ROWS:
        centres[new] = means[new]
    sizes = np.hypot(sizes, means - centres)
    if rows.height < ENOUGH_ROWS:
        sizes = np.where(sizes > 0, np.maximum(sizes, 1.0), 0.0)
    varies = sizes > 1e-12 * np.abs(centres)
    scales: Array = varies / np.where(varies, sizes, 1.0)
    return scales
