"""Statistics of a source that merge across chunks, and so do not depend on how it was cut.

The task, class weights, feature types and the size of the features all come from them. Rows of
weight 0 are left out.
"""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bolt_backends.datatypes import Array, Precision, Rows

from ..errors import DataError
from .checks import checked_importance
from .dataset import Dataset, counted, size_of
from .labels import classes_and_codes, encode, union_of_classes
from .matrix import as_held, precision_of
from .multilabel import LabelLists, read_labels
from .source import Source
from .table import Table, is_raw
from .task import counted_rows

if TYPE_CHECKING:
    from .column_profile import ColumnProfile

SAMPLE_BYTES = 1 << 27
# More different numbers than this are regression targets, and are not counted one by one.
MOST_WHOLE_LABELS, MOST_FRACTIONAL_LABELS = 1 << 18, 1 << 12
_FEW_CLASSES = 20


class LabelCounts(NamedTuple):
    """The distinct labels in sorted order, and how often each occurs.

    Attributes:
        classes: None if the labels are too many different numbers to be classes.
        rows: How many rows have each.
        weights: The summed sample weight of those rows.
        multilabel: Whether rows have lists of labels.
    """

    classes: Array | None
    rows: Array
    weights: Array
    multilabel: bool

    @classmethod
    def of(cls, labels: Array | LabelLists, importance: Array | None = None) -> "LabelCounts":
        return cls.with_codes(labels, importance)[0]

    @classmethod
    def with_codes(
        cls,
        labels: Array | LabelLists,
        importance: Array | None,
        known: Array | None = None,
        fixed: bool = False,
    ) -> tuple["LabelCounts", Array]:
        """Count labels, starting from known classes. Also return each one's place among them all.

        If the classes are `fixed`, any other label is an error.
        """
        owners = None
        if isinstance(labels, LabelLists):
            known = labels.classes if known is None else known
            owners, labels = labels.row_numbers(), labels.labels
            importance = None if importance is None else importance[owners]
        kept = counted_rows(importance)
        classes, codes = classes_and_codes(labels, kept, known, fixed, owners)
        own = codes if kept is None else codes[kept]
        rows = weights = _occurrences(own, len(classes))
        if importance is not None:
            weights = np.bincount(own, importance if kept is None else importance[kept], len(rows))
        return cls(classes, rows, weights, owners is not None), codes

    def merged(self, other: "LabelCounts") -> "LabelCounts":
        multilabel = self.multilabel or other.multilabel
        if self.classes is None or other.classes is None:
            return _UNCOUNTED
        if not (len(self.classes) and len(other.classes)):
            return (self if len(self.classes) else other)._replace(multilabel=multilabel)
        classes = union_of_classes(self.classes, other.classes)
        rows, weights = np.zeros(len(classes), np.int64), np.zeros(len(classes))
        for own, each in ((self.classes, self), (other.classes, other)):
            places = encode(own, classes)
            rows[places] += each.rows
            weights[places] += each.weights
        return LabelCounts(classes, rows, weights, multilabel).bounded()

    def including(self, classes: Array | None) -> "LabelCounts":
        """Return these counts, with a 0 for each of some classes that never occurs."""
        if classes is None:
            return self
        return self.merged(
            LabelCounts(classes, np.zeros(len(classes), int), np.zeros(len(classes)), False)
        )

    def bounded(self) -> "LabelCounts":
        """Return counts whose size does not grow with the rows of a regression."""
        classes = self.classes
        if classes is None or self.multilabel or classes.dtype.kind not in "iuf":
            return self
        has_fractions = len(classes) > MOST_FRACTIONAL_LABELS and (classes % 1).any()
        return _UNCOUNTED if has_fractions or len(classes) > MOST_WHOLE_LABELS else self

    @property
    def suggest_regression(self) -> bool:
        """Whether these are regression targets. Many whole numbers are, unless they are codes."""
        values, counts = self.classes, self.rows
        if values is None or self.multilabel or values.dtype.kind not in "iuf":
            return values is None
        if (values % 1).any():
            return len(values) > 2
        if len(values) <= _FEW_CLASSES:
            return bool(len(values) > max(counts.sum() / 2, 5))
        if np.ptp(values) > 2 * len(values) or counts.sum() < 3 * len(values):
            return True
        # Neighbouring targets are about equally common, and rise to a peak. Classes are not.
        logs = np.log(counts) - np.log(counts).mean()
        return bool(logs[1:] @ logs[:-1] > 0.7 * (logs @ logs) and counts[0] < counts.max() / 2)


_UNCOUNTED = LabelCounts(None, np.empty(0, np.int64), np.empty(0), False)


def _occurrences(codes: Array, classes: int) -> Array:
    if classes == 2:  # ten times quicker
        second = np.count_nonzero(codes)
        return np.array([len(codes) - second, second])
    return np.bincount(codes, minlength=classes)


class Shape(NamedTuple):
    """What a matrix's rows are like. A sparse one has so many `entries`, and their `squares`."""

    width: int
    precision: Precision
    is_dense: bool
    entries: int = 0
    squares: float = 0.0

    @classmethod
    def of(cls, rows: Rows) -> "Shape":
        shape, values = cls(rows.width, precision_of(rows.values), rows.dense), rows.values
        if rows.dense:
            return shape
        squares = np.einsum("i,i", values, values, dtype=float)
        return shape._replace(entries=len(values), squares=float(squares))

    def merged(self, other: "Shape") -> "Shape":
        return Shape(
            max(self.width, other.width),
            max(self.precision, other.precision),
            self.is_dense and other.is_dense,
            self.entries + other.entries,
            self.squares + other.squares,
        )


class Profile(NamedTuple):
    """What a source holds.

    Attributes:
        rows: How many have any weight.
        weight: Their summed sample weight.
        label_sum: The weighted sum of their labels, if those are numbers.
        size: About how many bytes they take in training.
        shape: None for raw rows.
        columns: The profile of each column of a table, if they were asked for.
    """

    rows: int
    weight: float
    labels: LabelCounts
    label_sum: float
    size: int
    shape: Shape | None
    columns: Mapping[str, "ColumnProfile"]

    @classmethod
    def of(cls, source: Source, columns: bool = False) -> "Profile":
        """Take one pass over a source, which must have a row of some weight."""
        profile = source.summarize(partial(cls.of_chunk, columns=columns), cls.merged)
        if not profile.rows:
            raise DataError(
                "every row has weight 0" if source.count() else "there are no rows to learn from"
            )
        return profile

    @classmethod
    def of_chunk(cls, data: Dataset, columns: bool) -> "Profile":
        height = len(data)
        labels = read_labels(data.labels(), height)
        weights = checked_importance(data.sample_weight, height)
        counts = LabelCounts.of(labels, weights)
        assert counts.classes is not None
        is_numeric = counts.classes.dtype.kind in "biuf"
        shape, profiles = None, {}
        if not is_raw(data.raw):
            shape = Shape.of(as_held(data.raw))
        elif columns and isinstance(data.raw, Table):
            from .column_profile import profile_columns  # only tables need Arrow

            profiles = profile_columns(counted(data).raw)
        return cls(
            height if weights is None else int(np.count_nonzero(weights)),
            height if weights is None else float(weights.sum()),
            counts.bounded(),
            float((counts.classes * counts.weights.astype(float)).sum()) if is_numeric else 0.0,
            size_of(data),
            shape,
            profiles,
        )

    def merged(self, other: "Profile") -> "Profile":
        columns = dict(self.columns)
        for name, own in other.columns.items():
            columns[name] = columns[name].merged(own) if name in columns else own
        return Profile(
            self.rows + other.rows,
            self.weight + other.weight,
            self.labels.merged(other.labels),
            self.label_sum + other.label_sum,
            self.size + other.size,
            self.shape and other.shape and self.shape.merged(other.shape),
            columns,
        )

    def affordable(self, rows: int) -> int:
        """Return this many rows, or fewer if they are too large to hold beside a stream."""
        fitting = max(SAMPLE_BYTES * self.rows // max(self.size, 1), 1)
        # A power of two, since sources differ a little in how they hold the same rows.
        return rows if rows <= fitting else 1 << fitting.bit_length() - 1

    @property
    def mean_label(self) -> float:
        return self.label_sum / self.weight
