"""Rows that come a batch at a time. `bolt.io.streams` makes them; this is what models need."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bolt_backends.datatypes import Precision, Rows

from .dataset import BatchSource, Dataset, as_dataset
from .labels import require_alike
from .matrix import INT64, NO_COLUMNS, NO_STARTS, as_sparse, rows_between
from .multilabel import LabelLists, as_lists
from .table import Table, as_table, is_raw, is_table

ROW_BYTES = 48  # what training keeps for each, beside its entries


class Batches(BatchSource, ABC):
    layout: dict[str, Any] | None = None  # as in a `Dataset`

    @abstractmethod
    def batches(
        self, precision: Precision | None = None, multilabel: bool = False
    ) -> Iterator[Dataset]:
        """Yield all the rows in order. A model says how it would have text read."""


def as_source(X: Any, y: Any = None, sample_weight: Any = None) -> Dataset | Batches:
    """Take a stream, a dataset or a matrix."""
    if not isinstance(X, Batches):
        return as_dataset(X, y, sample_weight)
    if y is not None or sample_weight is not None:
        raise ValueError("a stream brings its own labels and weights")
    return X


def size_of(data: Dataset) -> int:
    """Return about how many bytes a batch takes, with the few numbers a row that training adds."""
    if isinstance(data.raw, Table):  # its features take about ten times its text
        columns = data.raw.columns.values()
        return 10 * sum(getattr(cells, "nbytes", 8 * len(cells)) for cells in columns)
    rows = data.rows()
    return rows.values.nbytes + rows.columns.nbytes + ROW_BYTES * rows.height


def between(data: Dataset, start: int, stop: int) -> Dataset:
    """Return consecutive rows of a batch whose labels have been read."""
    own, columns = np.arange(start, stop), (data.y, data.sample_weight, data.groups)
    parts = (None if each is None else each.take(own) for each in columns)
    return data.with_rows(rows_between(data.rows(), slice(start, stop)), *parts)


def joined(batches: Sequence[Dataset]) -> Dataset:
    """Return batches whose labels have been read, end to end."""
    if len(batches) == 1:
        return batches[0]
    unlabelled = next((each for each in batches if each.y is None), None)
    y: Any = None
    if any(isinstance(each.y, LabelLists) for each in batches):
        y = LabelLists.joined([as_lists(each.labels()) for each in batches])
    elif unlabelled is None:
        y = joined_labels([each.y for each in batches])
    X = _joined_X(batches)
    weights = _joined_column(batches, "sample_weight", 1.0)
    groups = _joined_column(batches, "groups", 0)
    return (unlabelled or batches[0]).with_rows(X, y, weights, groups)


def _joined_X(batches: Sequence[Dataset]) -> Any:
    if is_table(batches[0].raw):
        return Table.joined([as_table(each.raw) for each in batches])
    if is_raw(batches[0].raw):
        return [x for each in batches for x in each.raw]
    return stacked([each.rows() for each in batches])


def joined_labels(parts: list[Any]) -> Any:
    for part in parts:
        require_alike(parts[0], part)
    return np.concatenate(parts)


def _joined_column(batches: Sequence[Dataset], name: str, fill: float) -> Any:
    parts = [getattr(each, name) for each in batches]
    if all(part is None for part in parts):
        return None
    pairs = zip(parts, batches, strict=True)
    return np.concatenate(
        [np.full(len(each), fill) if part is None else part for part, each in pairs]
    )


def stacked(parts: list[Rows]) -> Rows:
    """Return rows end to end."""
    if len(parts) == 1:
        return parts[0]
    height, width = sum(part.height for part in parts), max(part.width for part in parts)
    if all(part.dense and part.width == width for part in parts):
        values = np.concatenate([part.values for part in parts])
        return Rows(values, NO_COLUMNS, NO_STARTS, height, width, True)
    parts = list(map(as_sparse, parts))
    starts = np.zeros(height + 1, INT64)
    np.cumsum(np.concatenate([np.diff(part.starts) for part in parts]), out=starts[1:])
    values = np.concatenate([part.values for part in parts])
    columns = np.concatenate([part.columns for part in parts])
    return Rows(values, columns, starts, height, width, False)
