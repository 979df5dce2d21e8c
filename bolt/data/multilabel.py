"""Any number of labels for each row."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..errors import DataError
from .labels import as_labels
from .matrix import INT64, as_numbers, flat

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


class LabelLists(Sequence[list[Any]]):
    """A list of labels for each row. Row i has `labels[starts[i]:starts[i + 1]]`.

    Args:
        labels: All the rows' labels, end to end.
        starts: Where each row's begin, and then where the last row's end.
        classes: Every class, if the lists came from an indicator matrix, and otherwise None.

    Examples:
        >>> import numpy as np
        >>> from bolt.data import LabelLists
        >>> list(LabelLists(np.array([3, 5, 3]), np.array([0, 2, 3])))
        [[3, 5], [3]]
    """

    def __init__(self, labels: Array, starts: Array, classes: Array | None = None) -> None:
        self.labels, self.starts, self.classes = labels, starts, classes

    @classmethod
    def of_sizes(cls, labels: Array, sizes: Any, classes: Array | None = None) -> "LabelLists":
        return cls(labels, np.concatenate([[0], np.cumsum(sizes, dtype=INT64)]), classes)

    @classmethod
    def joined(cls, parts: Sequence["LabelLists"]) -> "LabelLists":
        sizes = np.concatenate([np.diff(part.starts) for part in parts])
        return cls.of_sizes(np.concatenate([part.labels for part in parts]), sizes)

    def take(self, rows: Array) -> "LabelLists":
        firsts = self.starts[rows]
        taken = LabelLists.of_sizes(self.labels, self.starts[rows + 1] - firsts, self.classes)
        shifts = (firsts - taken.starts[:-1])[taken.row_numbers()]
        taken.labels = self.labels[np.arange(len(shifts)) + shifts]
        return taken

    def among(self, classes: Array) -> "LabelLists":
        """Read an indicator matrix's columns as these classes, unless they are column numbers."""
        if self.classes is None or classes.tolist() == list(range(len(classes))):
            return self
        if len(self.classes) != len(classes):
            raise DataError(
                f"y has {len(self.classes)} columns, but there are {len(classes)} classes"
            )
        return LabelLists(classes[self.labels], self.starts)

    def row_numbers(self) -> Array:
        """Return the row of each label."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, i: Any) -> Any:
        if isinstance(i, slice) or np.ndim(i):
            return [self[row] for row in np.arange(len(self))[i]]
        i = range(len(self))[i]
        return self.labels[self.starts[i] : self.starts[i + 1]].tolist()

    def __iter__(self) -> Iterator[list[Any]]:
        labels = self.labels.tolist()
        return (labels[start:stop] for start, stop in pairwise(self.starts.tolist()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"LabelLists({str(self[:5])[:-1]}{', ...' if len(self) > 5 else ''}])"


def read_labels(y: Any, height: int | None = None, name: str = "y") -> Array | LabelLists:
    """Take a label or a collection of labels for each row, or an indicator matrix."""
    if not isinstance(y, LabelLists):
        if len(getattr(y, "shape", ())) == 2 and (y.shape[1] != 1 or hasattr(y, "tocsr")):
            y = _from_indicator(y, name)
        elif len(getattr(y, "shape", ())) < 2 and isinstance(_first(y), COLLECTIONS):
            y = _from_collections(list(y), name)
        else:
            return as_labels(y, height, name)
    if height is not None and len(y) != height:
        raise DataError(f"there are {height:,} rows, but {name} has labels for {len(y):,}")
    lists: LabelLists = y
    return lists


def as_lists(labels: Array | LabelLists) -> LabelLists:
    if isinstance(labels, LabelLists):
        return labels
    return LabelLists(labels, np.arange(len(labels) + 1, dtype=INT64))


def as_single(labels: Array | LabelLists, needer: str) -> Array:
    if not isinstance(labels, LabelLists):
        return labels
    sizes = np.diff(labels.starts)
    if (sizes != 1).any():
        row = (sizes != 1).argmax()
        raise DataError(f"row {row} has {sizes[row]} labels, but {needer} takes exactly one")
    return labels.labels


def _first(y: Any) -> Any:
    is_sequence = hasattr(y, "__len__") and getattr(y, "ndim", None) != 0
    return next(iter(y), None) if is_sequence else None


def _from_collections(rows: list[Any], name: str) -> LabelLists:
    for row, labels in enumerate(rows):
        if not isinstance(labels, COLLECTIONS):
            raise DataError(f"row {row} has {labels!r} in {name}, where row 0 has a list of labels")
    sizes = np.fromiter(map(len, rows), INT64, len(rows))
    labels = as_labels(list(chain.from_iterable(rows)), name=name)
    repeats = sizes.min() == sizes.max() and any(len(set(row)) < len(row) for row in rows)
    if repeats and labels.dtype.kind in "biuf" and _is_indicator(labels):
        return _from_indicator(labels.reshape(len(rows), -1), name)
    return LabelLists.of_sizes(labels, sizes)


def _is_indicator(values: Array) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def _from_indicator(matrix: Any, name: str) -> LabelLists:
    if hasattr(matrix, "tocsr"):
        matrix = matrix.tocsr()
        values = matrix.data
    else:
        values = matrix = as_numbers(matrix, f"{name}, as a matrix,")
    if not _is_indicator(values):
        raise DataError(
            f"{name} is a matrix, so it must hold only 0 and 1; or pass lists of labels"
        )
    rows, columns = matrix.nonzero()
    sizes = np.bincount(rows, minlength=matrix.shape[0])
    return LabelLists.of_sizes(flat(columns, INT64), sizes, np.arange(matrix.shape[1]))
