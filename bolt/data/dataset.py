"""Rows together with their labels and weights."""

import copy
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.registry import fastest_backend

from ..errors import DataError
from .checks import checked_rows
from .matrix import as_rows, as_scipy, take_rows
from .multilabel import read_labels
from .table import as_table, is_raw, is_table, take


class BatchSource:
    """A stream: not a dataset, though some functions take either."""


class Dataset:
    """Examples to train on or to score. `bolt.load` makes one from a file.

    Attributes:
        y: A label or target for each row, or a list of labels for each. None if any row has none.
        sample_weight: A weight for each row, or None.
        groups: A group for each row (svmlight's `qid`), or None.
        source: The name of the file that the rows came from, or None.
        skipped_lines: How many bad lines of that file were passed over.
    """

    skipped_lines = 0
    layout: dict[str, Any] | None = None  # how raw rows were read, so that a model can read more
    is_partly_labelled = False  # `y` is None, but only some rows are to blame
    is_featured = False  # whether a model's features made these rows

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
        self._why_unlabelled = why_unlabelled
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

    def with_rows(self, rows: Rows, y: Any, sample_weight: Any, groups: Any) -> "Dataset":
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
            why = self._why_unlabelled
            raise DataError(why() if callable(why) else why)
        return self.y

    def __len__(self) -> int:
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
    if isinstance(X, BatchSource):
        raise DataError("this needs all the rows at once, so it takes no stream; use bolt.load")
    if not isinstance(X, Dataset):
        return Dataset(X, y, sample_weight)
    if y is None and sample_weight is None:
        return X
    data = copy.copy(X)
    data.y = X.y if y is None else y
    data.sample_weight = X.sample_weight if sample_weight is None else sample_weight
    return data
