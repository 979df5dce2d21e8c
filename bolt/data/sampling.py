"""Drawing a sample in one pass, in memory that depends only on its size.

Each row gets a random key, and a sample is the rows with the lowest. So the rows whose keys are
too high can be dropped as they pass, and the result does not depend on how they were batched.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..errors import DataError
from ..options import require_choice, require_count
from .dataset import Dataset, joined, joined_labels
from .labels import find_classes
from .matrix import chunk_slices
from .multilabel import LabelLists, read_labels
from .profile import LabelCounts
from .source import Source, as_source

STRATA = (None, "proportional", "balanced")
_SPARE_ROWS = 64  # of each class; with these, twice its share falls short once in a billion


def sample(
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    size: int,
    stratify: str | None = None,
    seed: int = 0,
) -> Dataset:
    """Return `size` rows at random, or all if there are no more, in their own order.

    Args:
        X: A stream, which is read once; or a `Dataset`, a matrix or a table.
        y: The labels of a matrix or a table.
        sample_weight: Weights, which stay with their rows and do not affect the draw.
        size: How many rows.
        stratify: "proportional" gives each class its share to within a row, and at least one.
            Regression targets are drawn evenly over their range. "balanced" gives each class the
            same number, or all that it has.
        seed: Decides the draw.

    Examples:
        >>> import bolt
        >>> bolt.sample([[k] for k in range(100)], [0, 1] * 50, size=4, stratify="balanced").y.sum()
        np.int64(2)
    """
    return drawn(as_source(X, y, sample_weight), size, seed, stratify)


def drawn(
    source: Source,
    size: int,
    seed: int,
    stratify: str | None = None,
    labels_of: Callable[[Dataset], Any] = Dataset.labels,
) -> Dataset:
    require_count("size", size)
    require_count("seed", seed, 0)
    require_choice("stratify", stratify, STRATA)
    pool = {None: Pool, "proportional": Proportional, "balanced": Balanced}[stratify](size)
    random = np.random.default_rng(seed)
    if source.holds_all_rows and not stratify and (rows := source.count()):
        return source.take(_rows_with_lowest_keys(rows, size, random)).whole()
    for data in source:
        if len(data):
            labels = read_labels(labels_of(data), len(data)) if stratify else None
            if isinstance(labels, LabelLists):
                raise DataError("rows with several labels have no one class to stratify by")
            pool.add(data, random.random(len(data)), labels)
    if not pool.seen:
        raise DataError("there are no rows to draw from")
    pool.keep(pool.chosen)
    return pool.parts[0]


def _rows_with_lowest_keys(rows: int, size: int, random: "np.random.Generator") -> Array:
    """Return the rows that a pass would draw, without visiting them."""
    chosen, keys = np.empty(0, np.int64), np.empty(0)
    for chunk in chunk_slices(rows, max(size, 1 << 20)):
        chosen = np.append(chosen, np.arange(chunk.start, chunk.stop))
        keys = np.append(keys, random.random(chunk.stop - chunk.start))
        if len(keys) > size:
            kept = np.sort(np.argpartition(keys, size)[:size])
            chosen, keys = chosen[kept], keys[kept]
    return chosen


class Pool:
    """The rows that may yet be in a uniform sample."""

    def __init__(self, size: int) -> None:
        self.size, self.seen, self.waiting, self.room = size, 0, 0, 2 * size
        self.parts, self.keys, self.labels = list[Dataset](), list[Array](), list[Array]()
        self.highest = 1.0

    def add(self, data: Dataset, keys: Array, labels: Array | None) -> None:
        self.seen += len(data)
        low = np.flatnonzero(self.candidates(keys, labels))
        if len(low):
            self.parts.append(data.take(low))
            self.keys.append(keys[low])
            self.labels += [] if labels is None else [labels[low]]
            self.waiting += len(low)
        if self.waiting > self.room:
            self.keep(self.candidates)

    def keep(self, choose: Callable[[Array, Any], Array]) -> None:
        keys, labels = (
            np.concatenate(self.keys),
            joined_labels(self.labels) if self.labels else None,
        )
        kept = np.flatnonzero(choose(keys, labels))
        self.parts, self.keys = [joined(self.parts).take(kept)], [keys[kept]]
        self.labels = [] if labels is None else [labels[kept]]
        self.waiting, self.room = len(kept), 2 * max(len(kept), self.size)

    def candidates(self, keys: Array, labels: Any) -> Array:
        if len(keys) > self.size:
            self.highest = min(self.highest, np.partition(keys, self.size - 1)[self.size - 1])
        return keys <= self.highest

    def chosen(self, keys: Array, labels: Any) -> Array:
        return self.candidates(keys, labels)


class Balanced(Pool):
    """As rows arrive, a class's quota can only fall."""

    def candidates(self, keys: Array, labels: Array) -> Array:
        ranks = _ranks_in_class(keys, find_classes(labels)[1])
        rank = min(self.size, len(ranks)) - 1
        kept: Array = ranks <= (
            np.partition(ranks, rank)[rank] if rank + 1 == self.size else np.inf
        )
        return kept

    def chosen(self, keys: Array, labels: Array) -> Array:
        return _lowest(_ranks_in_class(keys, find_classes(labels)[1]) + keys, self.size)


class Proportional(Pool):
    """The shares are known only at the end, so it keeps twice the rows, and some of each class."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.counts: dict[Any, int] | None = {}  # None once there are more classes than places

    def add(self, data: Dataset, keys: Array, labels: Any) -> None:
        if self.counts is not None:
            classes, codes = find_classes(labels)
            for label, count in zip(classes.tolist(), np.bincount(codes).tolist(), strict=True):
                self.counts[label] = self.counts.get(label, 0) + count
            self.counts = self.counts if len(self.counts) <= self.size else None
        super().add(data, keys, labels)

    def candidates(self, keys: Array, labels: Array) -> Array:
        kept: Array = keys <= 2 * (self.size + _SPARE_ROWS) / self.seen
        if self.counts is not None:
            kept |= _ranks_in_class(keys, find_classes(labels)[1]) < _SPARE_ROWS
        return kept

    def chosen(self, keys: Array, labels: Array) -> Array:
        if self.counts is None or LabelCounts.of(labels).suggest_regression:
            self.counts = None
            pool = np.flatnonzero(self.candidates(keys, labels))
            pool = pool[np.lexsort((keys[pool], find_classes(labels)[1][pool]))]
            places = (np.arange(self.size) + 0.5) * len(pool) / self.size
            return np.isin(np.arange(len(keys)), pool[places.astype(int)])
        classes, codes = find_classes(labels)
        ranks = _ranks_in_class(keys, codes)
        counts = np.array([self.counts[label] for label in classes.tolist()])
        return ranks < _quotas(counts, self.size)[codes]


def _quotas(counts: Array, size: int) -> Array:
    """Share the places out by largest remainder, after one for each class whose share is less."""
    if size >= counts.sum():
        return counts
    small = np.zeros(len(counts), bool)
    while True:
        shares = np.where(small, 1.0, counts * (size - small.sum()) / max(counts[~small].sum(), 1))
        if (shares >= 1).all():
            break
        small |= shares < 1
    quotas: Array = shares.astype(int)
    return quotas + _lowest(quotas - shares, size - int(quotas.sum()))


def _ranks_in_class(keys: Array, codes: Array) -> Array:
    order, ranks = np.argsort(codes + keys), np.empty(len(keys), np.int64)
    counts = np.bincount(codes)
    ranks[order] = np.arange(len(keys)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks


def _lowest(values: Array, count: int) -> Array:
    chosen = np.zeros(len(values), bool)
    chosen[np.argsort(values, kind="stable")[:count]] = True
    return chosen
