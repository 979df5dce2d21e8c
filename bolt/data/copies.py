"""Telling rows that are copies of each other from rows that are equal by chance.

A copy on each side of a split flatters the score. But a column of 500 values must repeat, and so
will new rows: holding whole values out would then be unfair to the model. So a row counts as a copy
only if it holds too much information to recur by chance, and repeats are not the data's nature.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.products import write_products
from bolt_backends.registry import fastest

from .dataset import Dataset
from .matrix import INT32
from .order import distinct, first_equal, mixed
from .table import Table, as_arrow

FEWEST_DISTINCT, MANY_REPEATS = 100, 20
FRACTION_NATS, NATS_A_CHARACTER = (
    14.0,
    3.0,
)  # six digits; a random letter. Both are generous
_MOST_DRAWS = 1 << 20


class Fingerprints(NamedTuple):
    """For each row, a number that its copies share, and about how many nats it holds."""

    keys: Array
    information: Array


def matrix_fingerprints(data: Dataset, width: int) -> Fingerprints:
    """Fingerprint the rows of a matrix. One chunk may be narrower than the whole `width`."""
    rows = data.with_checked_rows().rows()
    sizes = np.abs(rows.values)
    nats = np.where(sizes == np.floor(sizes), np.log1p(sizes), FRACTION_NATS).astype(sizes.dtype)
    ones = np.ones(min(rows.width, _MOST_DRAWS))
    rows = _folded(rows)
    entries = _products(rows._replace(values=(sizes > 0).astype(sizes.dtype)), ones)
    of_places = entries * np.log(max(width, 1) / np.maximum(entries, 1))
    information = _products(rows._replace(values=nats), ones) + of_places

    # A column's two draws do not depend on the width.
    draws = np.random.default_rng(0).random((rows.width, 2)).T.copy()
    products = np.stack([_products(rows, w) for w in draws], axis=1).astype(np.float32)
    return Fingerprints(mixed(products.view(np.uint64).ravel()), information.astype(np.float32))


def _folded(rows: Rows) -> Rows:
    if rows.width <= _MOST_DRAWS or rows.dense:
        return rows
    return rows._replace(columns=rows.columns % _MOST_DRAWS, width=_MOST_DRAWS)


def _products(rows: Rows, w: Array) -> Array:
    every, out = np.arange(rows.height, dtype=INT32), np.empty(rows.height)
    fastest(write_products, rows.values.dtype)(
        rows, every, len(every), np.resize(w, rows.width), 0.0, out
    )
    return out


def table_fingerprints(
    data: Dataset, numbers: Mapping[str, int], others: Mapping[str, int | None]
) -> Fingerprints:
    """Fingerprint a table's rows by some columns, whatever their case.

    Each column is given with its count of distinct values, or with None if it is free text.
    """
    import pyarrow.compute as pc

    from . import cells  # only tables need Arrow

    keys, information = np.zeros(len(data), np.uint64), np.zeros(len(data), np.float32)
    for name, distinct_values in numbers.items():
        keys = mixed(keys + cells.number_hashes(values := cells.numbers(data.raw, name)))
        if distinct_values >= FEWEST_DISTINCT:
            information += FRACTION_NATS * (np.abs(values - values.round(2)) > 0)
    for name, count in others.items():
        texts = _as_text(data.raw, name)
        keys = mixed(keys + cells.text_hashes(pc.utf8_lower(texts)))
        if count is None:
            information += NATS_A_CHARACTER * pc.binary_length(texts).to_numpy()
    counts = [*numbers.values(), *others.values()]
    information += sum(math.log(count) for count in counts if count)
    return Fingerprints(keys, information)


def group_keys(data: Dataset, name: str) -> Array:
    """Return a number for each row, which those with the same cell in a column share."""
    import pyarrow as pa

    from . import cells

    words, places = cells.categories(data.raw, name)
    texts = pa.array(words, pa.large_string())
    keys: Array = mixed(cells.text_hashes(texts))[places]
    return keys


def _as_text(table: Table, name: str) -> object:
    from . import cells

    if cells.is_list(column := as_arrow(table[name])):
        table = Table({name: list(map(str, column.to_pylist()))})
    return cells.trimmed(table, name)


def kept_together(keys: Array, labels: Array | None, groups: Array | None) -> Array | None:
    """Return groups that keep both copies and the given groups whole, or None if there are none."""
    if len(distinct(keys)) == len(keys):
        return groups
    originals = first_equal(keys)
    if _repeat_by_nature(originals, np.bincount(originals)[originals], labels):
        return groups
    if groups is None:
        return originals
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    own = len(keys) + np.unique(groups, return_inverse=True)[1]
    size = int(own.max()) + 1
    links = coo_array((np.ones(len(own)), (originals, own)), (size, size))
    parts = connected_components(links, directed=False)[1][originals]
    # A row that every group repeats would tie them all into one.
    return parts if np.bincount(parts).max() < len(parts) / 2 else groups


def _repeat_by_nature(originals: Array, repeats: Array, labels: Array | None) -> bool:
    """Tell whether rows are draws from a small set, such as a catalogue, which new rows repeat too.

    Then hardly any is alone. Unlike a file that was appended to itself, equal rows also differ in
    their labels, or come in many and uneven numbers.
    """
    is_original = originals == np.arange(len(originals))
    if np.count_nonzero(is_original) < FEWEST_DISTINCT:
        return True
    if np.mean(repeats == 1) > 0.1:
        return False
    if labels is not None and np.mean((labels != labels[originals])[~is_original]) > 0.1:
        return True
    return bool(np.median(repeats) >= MANY_REPEATS and np.ptp(repeats))
