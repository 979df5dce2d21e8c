"""A neural net's first weights, and the scales of its inputs and targets."""

import math

import numpy as np

from bolt_backends.datatypes import Array, Rows

from ..data.columns import Moments, largest_magnitudes
from ..data.matrix import take_rows
from ..model.network_weights import NetworkWeights
from .batch import Batch

FURTHEST = 12.0  # no cell of the batch that sets a column's scale ends further from its centre
ENOUGH_ROWS = 16  # fewer tell nothing of a spread


def draw_weights(store: NetworkWeights, seed: int) -> None:
    """Draw Glorot's uniform weights.

    A sparse first layer stays zero, so that a rare column adds no noise. Its units then differ by
    their biases and the layer above, and positive biases keep them all alive.
    """
    random = np.random.default_rng(seed)
    gain = 4.0 if store.activation == "logistic" else 1.0
    for k, layer in enumerate(store.layers):
        inputs = len(layer.w) if k else store.slots
        if k == 0 and store.is_sparse:
            layer.b[:] = random.uniform(0.05, 0.2, layer.units)
            continue
        bound = math.sqrt(6 / (inputs + layer.units))
        layer.w[:inputs] = gain * random.uniform(-bound, bound, (inputs, layer.units))
        layer.b[:] = random.uniform(-bound, bound, layer.units) * (layer is not store.layers[-1])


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
    moments = Moments().add(rows)
    means, deviations, reaches, binary = (
        np.pad(each, (0, len(centres) - rows.width))
        for each in (moments.means, moments.deviations, moments.reaches, moments.are_binary)
    )
    if is_first and rows.height >= ENOUGH_ROWS:
        centres[new] = (means * ~binary)[new]
    offsets = np.abs(means - centres)
    sizes = np.maximum(np.hypot(deviations, offsets), (reaches * (deviations > 0)) / FURTHEST)
    if rows.height < ENOUGH_ROWS:
        sizes = np.where(sizes > 0, np.maximum(sizes, 1.0), 0.0)
    varies = sizes > 1e-12 * np.abs(centres)
    scales: Array = varies / np.where(varies & ~binary, sizes, 1.0)
    return scales
