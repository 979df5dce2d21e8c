"""TF-IDF weighting of counts. The loops are in `bolt_backends.loops.reweigh`."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from operator import index
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import FLOAT32, FLOAT64, Array, Rows
from bolt_backends.loops.reweigh import Count as Counting
from bolt_backends.loops.reweigh import Weighing, count_rows
from bolt_backends.registry import fastest

from ..data import Dataset
from ..data.labels import find_classes
from ..data.matrix import INT32, chunk_slices, rows_between, rows_worth, take_rows
from ..data.multilabel import as_lists, read_labels
from ..data.source import Source
from ..errors import DataError
from ..options import (
    Choice,
    Count,
    configurable,
    option,
)
from .building import NORMS, in_parallel, reweighed
from .step import Step

ByClass = dict[Any, Array]

LARGEST_WIDTH = 1 << 28
_CHUNK_WORK = 1 << 19
_SMOOTHING = 0.1  # rows, for each column of each class


@configurable(eq=False)
class TfIdf(Step):
    """Multiplies each count by its column's idf = 1 + ln((1 + rows) / (1 + rows that have it)).

    A column that fitting never saw is dropped, so it does not shorten the rest of its row.

    `width`, `kept` and `factors` are set by `fit`.

    Examples:
        >>> from bolt.features import TfIdf
        >>> counts = [[1.0, 1.0], [1.0, 0.0]]
        >>> X = TfIdf(norm=None).fit(counts).transform(counts)
        >>> X.toarray().round(2).tolist()
        [[1.0, 1.41], [1.0, 0.0]]
    """

    _: KW_ONLY
    sublinear: bool = option(True, "Whether a count above 1 becomes 1 + ln(count).")
    idf: bool = option(True, "Whether to multiply by the inverse document frequency.")
    norm: str | None = option(
        "l2", "The norm in which each row is scaled to a length of 1.", Choice(*NORMS)
    )
    min_rows: int | None = option(
        None,
        "The minimum document frequency: keep only the columns that this many rows have, and "
        "renumber them. By default each column keeps its place.",
        Count(),
    )
    contrast: bool = option(
        False,
        "Whether to multiply also by the root of the column's largest naive Bayes log ratio, of "
        "one class against the rest. It needs labels, and helps on long documents.",
    )
    width: int = field(default=0, repr=False)
    kept: Array | None = field(default=None, repr=False)
    factors: Array | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        _checked_width(self.width)
        if self.kept is not None and self.factors is not None:
            if (
                self.kept.shape != self.factors.shape
                or (self.kept.ndim, self.kept.dtype.kind, self.factors.dtype.kind) != (1, "i", "f")
                or not ((self.kept >= 0) & (self.kept < self.width)).all()
            ):
                raise ValueError("the kept columns do not match their factors or the width")

    @property
    def is_fitted(self) -> bool:
        return self.kept is not None and self.factors is not None

    @property
    def takes_matrix(self) -> bool:
        return True

    def input_from(self, data: Dataset) -> Rows:
        return _counts_in(data)

    def fitted(self, source: Source) -> Self:
        found = source.summarize(_Frequencies.of, _Frequencies.merged, _Frequencies.add)
        counts, height = found.counts, found.height
        kept = np.flatnonzero(counts >= (self.min_rows or 1)).astype(INT32)
        factors = idf_of(counts[kept], height) if self.idf else np.ones(len(kept))
        if self.contrast and len(kept):
            by_class = source.summarize(partial(counts_by_class, kept=kept), add_by_class)
            factors *= np.sqrt(_contrasts(by_class, counts[kept]))
        return replace(self, width=len(counts), kept=kept, factors=factors.astype(FLOAT32))

    @cached_property
    def _weighing(self) -> Weighing:
        self.require_fitted()
        assert self.kept is not None and self.factors is not None
        lookup, factors = np.full(self.width, -1, INT32), self.factors.astype(FLOAT32).ravel()
        lookup[self.kept] = np.arange(len(self.kept)) if self.min_rows else self.kept
        if not self.min_rows:
            factors = np.zeros(self.width, FLOAT32)
            factors[self.kept] = self.factors
        counts = int(Counting.LOG if self.sublinear else Counting.RAW)
        return Weighing(counts, True, lookup, self.width, True, factors, NORMS[self.norm])

    @cached_property
    def _weighing64(self) -> Weighing:
        return self._weighing._replace(factors=self._weighing.factors.astype(FLOAT64))

    def rows(self, X: Any) -> Rows:
        rows = X if isinstance(X, Rows) else _counts_in(Dataset(X))
        how = self._weighing if rows.values.dtype == FLOAT32 else self._weighing64
        if len(rows.values) <= _CHUNK_WORK:
            return reweighed(rows, how, len(how.factors))
        parts = chunk_slices(rows.height, rows_worth(rows, _CHUNK_WORK))
        return in_parallel(
            lambda chunk: reweighed(rows_between(rows, chunk), how, len(how.factors)), parts
        )

    def inputs_of(self, columns: Array) -> Array:
        return self.kept[columns] if self.min_rows and self.kept is not None else columns


@dataclass
class _Frequencies:
    """How many rows there are, and how many have each column."""

    height: int
    counts: Array

    @classmethod
    def of(cls, data: Dataset) -> "_Frequencies":
        return cls(0, np.zeros(0, INT32)).add(data)

    def add(self, data: Dataset) -> "_Frequencies":
        rows = _counts_in(data)
        if _checked_width(rows.width) > len(self.counts):
            self.counts = _widened(self.counts, rows.width)
        fastest(count_rows, rows.values.dtype)(rows, self.counts)
        self.height += rows.height
        return self

    def merged(self, other: "_Frequencies") -> "_Frequencies":
        counts = _widened(self.counts, max(len(self.counts), len(other.counts)), np.int64)
        counts[: len(other.counts)] += other.counts
        return _Frequencies(self.height + other.height, counts)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the columns that occur travel between a cluster's workers."""
        used = np.flatnonzero(self.counts).astype(INT32)
        return _frequencies_from, (self.height, len(self.counts), used, self.counts[used])


def _frequencies_from(height: int, width: int, used: Array, counts: Array) -> _Frequencies:
    frequencies = _Frequencies(height, np.zeros(width, counts.dtype))
    frequencies.counts[used] = counts
    return frequencies


def _widened(counts: Array, width: int, dtype: Any = INT32) -> Array:
    wider = np.zeros(width, dtype)
    wider[: len(counts)] = counts
    return wider


def _counts_in(data: Dataset) -> Rows:
    """Return rows in which no column comes twice. An earlier step's are so already."""
    is_made = data.is_featured and isinstance(data.raw, Rows)
    return (data if is_made else data.with_checked_rows()).rows()


def rows_having(rows: Rows) -> Array:
    """Return how many rows have each column."""
    counts = np.zeros(_checked_width(rows.width), INT32)
    fastest(count_rows, rows.values.dtype)(rows, counts)
    return counts


def idf_of(counts: Array, height: int, smooth: bool = True) -> Array:
    """Return the idf of columns that so many rows have. Smoothing adds a row that has them all."""
    idf: Array = 1 + np.log((height + smooth) / (counts + float(smooth)))
    return idf


def _checked_width(width: int) -> int:
    if not 0 <= index(width) <= LARGEST_WIDTH:
        raise DataError(f"TfIdf takes at most {LARGEST_WIDTH:,} columns; hash into fewer")
    return width


def counts_by_class(data: Dataset, kept: Array) -> ByClass:
    """Return how many of each class's rows have each of the kept columns."""
    rows = _counts_in(data)
    labels, found = as_lists(read_labels(data.labels(), rows.height)), {}
    (classes, codes), owners = find_classes(labels.labels), labels.row_numbers()
    counts = np.zeros(max(rows.width, kept[-1] + 1), INT32)
    for k, label in enumerate(classes.tolist()):
        fastest(count_rows, rows.values.dtype)(take_rows(rows, owners[codes == k]), counts)
        found[label], counts[kept] = counts[kept], 0
    return found


def add_by_class(*parts: ByClass) -> ByClass:
    total: ByClass = {}
    for part in parts:
        total |= {label: total.get(label, 0) + counts for label, counts in part.items()}
    return total


def _contrasts(by_class: ByClass, totals: Array) -> Array:
    largest, everyone = np.ones(len(totals), FLOAT32), totals.astype(FLOAT32)
    for counts in by_class.values():
        own, rest = (
            counts.astype(FLOAT32) + _SMOOTHING,
            everyone - counts.astype(FLOAT32) + _SMOOTHING,
        )
        np.maximum(largest, own / rest * (rest.sum() / own.sum()), out=largest)
    return np.log(largest) + 1e-3
