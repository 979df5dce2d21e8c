"""Holding rows out honestly: no copy of a row, no member of its group and no later row trains."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.products import write_products
from bolt_backends.registry import fastest

from ..data import Dataset
from ..data.matrix import INT32
from ..data.table import Table, as_arrow
from ..errors import DataError
from .folds import fold_numbers, unseen

# With fewer different rows, copies are how the data is, and new rows repeat them.
FEWEST_DISTINCT = 100
_MOST_DRAWS = 1 << 20
MIXER = np.uint64(0x9E3779B97F4A7C15)


def row_keys(data: Dataset, columns: Sequence[str]) -> Array:
    """Return a number for each row, which its copies share, whatever their case."""
    if not isinstance(data.raw, Table):
        return _projected(data.with_checked_rows().rows())
    from ..data.cells import categories, is_list
    from ..features.hash_features import hashes_of

    keys = np.zeros(len(data), np.uint64)
    for name in columns:
        table = data.raw
        if is_list(as_arrow(table[name])):
            table = Table({name: list(map(str, as_arrow(table[name]).to_pylist()))})
        cells, places = categories(table, name)
        hashes = hashes_of([cell.lower() for cell in cells]).astype(np.uint64)
        keys = ((keys ^ (keys >> np.uint64(32))) + hashes[places]) * MIXER
    return keys


def _projected(rows: Rows) -> Array:
    """Return the bits of each row's products with two random vectors."""
    if rows.width > _MOST_DRAWS and not rows.dense:
        rows = rows._replace(columns=rows.columns % _MOST_DRAWS, width=_MOST_DRAWS)
    # A column's two draws do not depend on the width, which differs from batch to batch.
    draws = np.random.default_rng(0).random((rows.width, 2)).T.copy()
    every, products = np.arange(rows.height, dtype=INT32), np.empty((2, rows.height))
    for w, out in zip(draws, products, strict=True):
        fastest(write_products, rows.values.dtype)(rows, every, len(every), w, 0.0, out)
    return np.ascontiguousarray(products.T, np.float32).view(np.uint64).ravel()


def together(keys: Array, groups: Any) -> Array | None:
    """Return groups that keep both copies and the given groups whole, or None if there are none."""
    distinct, copies = np.unique(keys, return_inverse=True)
    if len(distinct) == len(keys) or len(distinct) < FEWEST_DISTINCT:
        return groups  # type: ignore[no-any-return]
    if groups is None:
        return copies
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    own = len(distinct) + np.unique(groups, return_inverse=True)[1]
    size = int(own.max()) + 1
    links = coo_array((np.ones(len(own)), (copies, own)), (size, size))
    parts = connected_components(links, directed=False)[1][copies]
    # A row that every group repeats would tie them all into one.
    return parts if np.bincount(parts).max() < len(parts) / 2 else groups


def held_out(
    data: Dataset, parts: int, seed: int, regression: bool, times: Array | None
) -> tuple[Array, Array]:
    """Tell which rows train, and which of the rest are new enough to score.

    About one part in `parts` is held out, or the latest if rows have times.
    """
    if times is None:
        held = fold_numbers(data, parts, seed, regression) == 0
        return ~held, held
    late = times >= np.sort(times)[-max(len(times) // parts, 1)]
    if late.all():
        raise DataError("nearly all rows have the same time, so none are later than the rest")
    return ~late, unseen(data, ~late, late)
