"""Dropping small weights, for a small model to serve."""

import numpy as np

from .weights import WeightStore


def pruned(weights: WeightStore, keep: int | None, below: float) -> WeightStore:
    """Return settled weights: the `keep` largest in magnitude, and none smaller than `below`."""
    if (keep is not None and keep < 1) or not below >= 0:
        raise ValueError("keep must be at least 1, and below at least 0")
    store = weights.copy()
    store.settle()
    store.forget_state()
    z = store.view.z
    sizes = np.abs(z)
    z[sizes < below / store.view.pending.scale] = 0
    if keep is not None and keep < np.count_nonzero(z):
        floor = np.partition(sizes[z != 0], -keep)[-keep]
        z[sizes < floor] = 0
        surplus = np.count_nonzero(z) - keep
        z[np.flatnonzero(sizes == floor)[:surplus]] = 0
    store.view.pending.squared_length = store.norms()[1]
    if store.column_map is not None:
        store.start_mapping()
    return store
