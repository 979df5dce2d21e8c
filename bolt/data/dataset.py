"""Rows together with their labels and weights, and cutting and joining them."""

import copy
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.registry import fastest_backend

from ..errors import DataError
from .checks import checked_importance, checked_rows
from .labels import require_alike
from .matrix import as_rows, as_scipy, rows_between, stacked, take_rows
from .multilabel import LabelLists, as_lists, read_labels
from .table import Table, as_table, is_raw, is_table, take

Layout = dict[str, Any]  # how raw rows were read, so that a model can read more of them
ROW_BYTES = 48  # what training keeps for each row, beside its entries


class Dataset:
    """Examples to train on or to score. `bolt.load` makes one from a file.

    Args:
        X: A matrix with a row for each example, or raw rows such as a table or documents.
        y: A label or target for each row, or a list of labels for each. None if any row has none.
        sample_weight: A weight for each row, or None.
        groups: A group for each row (svmlight's `qid`), or None.
        source: The name of the file that the rows came from, or None.
        why_unlabelled: The error to give where labels are needed and `y` is None.

    Attributes:
        skipped_lines: How many bad lines of the file were passed over.

    Examples:
        >>> import bolt
        >>> bolt.Dataset([[0.0, 1.0], [1.0, 0.0]], ["ham", "spam"])
        <Dataset of 2 rows by 2 columns, float64>
    """

    skipped_lines = 0
    layout: Layout | None = None
    is_partly_labelled = False  # `y` is None, but only some rows are to blame
    is_featured = False  # whether a step made these rows, so that none repeats a column

    def __init__(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        source: str | None = None,
        why_unlabelled: str | Callable[[], str] = "there are no labels; pass y",
    ) -> None:
        self._X = X
        self.y, self.sample_weight, self.groups = y, sample_weight, groups
        self.source = source
        self.why_unlabelled = why_unlabelled
        self.norms: Array | None = None  # squared, of each row; only in a checked private copy

    @property
    def X(self) -> Any:
        """The matrix, with a row for each example. From a file, it is a CSR array or a `Table`."""
        if isinstance(self._X, Rows):
            self._X = as_scipy(self._X)
        return self._X

    @X.setter
    def X(self, X: Any) -> None:
        self._X, self.norms = X, None

    def with_rows(self, rows: Any, y: Any, sample_weight: Any, groups: Any) -> "Dataset":
        """Return other rows from the same source."""
        data = copy.copy(self)
        data.X, data.y, data.sample_weight, data.groups = rows, y, sample_weight, groups
        return data

    @property
    def raw(self) -> Any:
        """X as it is held, which may be `Rows`."""
        return self._X

    def with_X(self, X: Any) -> "Dataset":
        """Return the same examples in another form."""
        data = copy.copy(self)
        data.X, data.source, data.is_featured = X, None, True
        return data

    def take(self, rows: Array) -> "Dataset":
        """Return a copy of some examples."""
        data = copy.copy(self)
        if self.y is not None:
            data.y = read_labels(self.y, len(self)).take(rows)
        data.X = take(self._X, rows) if is_raw(self._X) else take_rows(self.rows(), rows)
        if self.sample_weight is not None:
            data.sample_weight = np.asarray(self.sample_weight).take(rows)
        if self.groups is not None:
            data.groups = np.asarray(self.groups).take(rows)
        return data

    def _with_matrix(self) -> "Dataset":
        """Return the same examples with X as `Rows`, which are not checked."""
        return self.with_rows(self.rows(), self.y, self.sample_weight, self.groups)

    def with_checked_rows(self, threads: int | None = None) -> "Dataset":
        """Return a copy that many trainers can share without each checking its rows."""
        if self.norms is not None:
            return self
        checked = copy.copy(self)
        checked._X, checked.norms = checked_rows(self.rows(), fastest_backend(), threads)
        return checked

    def rows(self) -> Rows:
        return as_rows(self._X)

    def labels(self) -> Any:
        """Return `y`, or raise an error that says why there is none."""
        if self.y is None:
            why = self.why_unlabelled
            raise DataError(why() if callable(why) else why)
        return self.y

    def __len__(self) -> int:
        if len(getattr(self._X, "shape", ())) == 2:  # a matrix or a frame, left as it is
            return int(self._X.shape[0])
        if isinstance(self._X, list) and not self._X:
            return 0
        if not is_raw(self._X):
            return self.rows().height
        return len(as_table(self._X) if is_table(self._X) else self._X)

    def __repr__(self) -> str:
        if is_raw(self._X):
            return f"<Dataset of {len(self):,} raw rows>"
        rows = self.rows()
        return f"<Dataset of {rows.height:,} rows by {rows.width:,} columns, {rows.values.dtype}>"


def as_dataset(X: Any, y: Any = None, sample_weight: Any = None) -> Dataset:
    """Take a dataset or a matrix. Labels and weights that are given replace a dataset's own."""
    if isinstance(X, str | os.PathLike):
        raise DataError(
            f"X is a path, not a matrix; read it with bolt.load({os.fspath(X)[:200]!r}), "
            "or if it is a document, put it in a list"
        )
    if not isinstance(X, Dataset):
        return Dataset(X, y, sample_weight)
    if y is None and sample_weight is None:
        return X
    data = copy.copy(X)
    data.y = X.y if y is None else y
    data.sample_weight = X.sample_weight if sample_weight is None else sample_weight
    return data


def counted(data: Dataset) -> Dataset:
    """Return the rows whose weight is not 0."""
    if data.sample_weight is None:
        return data
    weights: Any = checked_importance(data.sample_weight, len(data))
    return data if weights.all() else data.take(np.flatnonzero(weights))


def size_of(data: Dataset) -> int:
    """Return about how many bytes a chunk takes, with the few numbers a row that training adds."""
    if isinstance(data.raw, Table):  # its features take about ten times its text
        columns = data.raw.columns.values()
        return 10 * sum(getattr(cells, "nbytes", 8 * len(cells)) for cells in columns)
    if is_raw(data.raw):
        return 10 * sum(map(sys.getsizeof, [data.raw] if is_table(data.raw) else data.raw))
    rows = data.rows()
    return rows.values.nbytes + rows.columns.nbytes + ROW_BYTES * rows.height


def between(data: Dataset, start: int, stop: int) -> Dataset:
    """Return consecutive rows of a chunk whose labels have been read."""
    own, columns = np.arange(start, stop), (data.y, data.sample_weight, data.groups)
    parts = (None if each is None else each.take(own) for each in columns)
    return data.with_rows(rows_between(data.rows(), slice(start, stop)), *parts)


def joined(parts: Sequence[Dataset]) -> Dataset:
    """Return parts whose labels have been read, end to end."""
    if len(parts) == 1:
        return parts[0]
    unlabelled = next((each for each in parts if each.y is None), None)
    y: Any = None
    if any(isinstance(each.y, LabelLists) for each in parts):
        y = LabelLists.joined([as_lists(each.labels()) for each in parts])
    elif unlabelled is None:
        y = joined_labels([each.y for each in parts])
    X = _joined_X(parts)
    weights = _joined_column(parts, "sample_weight", 1.0)
    groups = _joined_column(parts, "groups", 0)
    return (unlabelled or parts[0]).with_rows(X, y, weights, groups)


def _joined_X(parts: Sequence[Dataset]) -> Any:
    if is_table(parts[0].raw):
        return Table.joined([as_table(each.raw) for each in parts])
    if is_raw(parts[0].raw):
        return [x for each in parts for x in each.raw]
    return stacked([each.rows() for each in parts])


def joined_labels(parts: list[Any]) -> Any:
    for part in parts:
        require_alike(parts[0], part)
    return np.concatenate(parts)


def _joined_column(parts: Sequence[Dataset], name: str, fill: float) -> Any:
    columns = [getattr(each, name) for each in parts]
    if all(own is None for own in columns):
        return None
    pairs = zip(columns, parts, strict=True)
    return np.concatenate([np.full(len(each), fill) if own is None else own for own, each in pairs])
