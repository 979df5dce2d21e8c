"""The rows of parsed blocks, built into a dataset whose size is not known in advance."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Precision, Rows

from ...data import Dataset, LabelLists
from ...data.labels import whole_if_possible
from .parser import Block

_HEADROOM = 1.1
_LARGE_BYTES = 1 << 22


class GrowingArray:
    def __init__(self, dtype: Any, first: float | None = None, repeats: int = 1) -> None:
        self._array = np.empty(0, dtype) if first is None else np.full(repeats, first, dtype)
        self.size = len(self._array)

    def extend(self, values: Array, share: float) -> None:
        """Append values that complete about this share of the whole."""
        end = self.size + len(values)
        if end > len(self._array):
            if self._array.nbytes < _LARGE_BYTES:  # room that is never written costs no memory
                room = int(max(_HEADROOM * end / max(share, 1e-3), 2 * self.size))
                self._array, old = np.empty(room, self._array.dtype), self._array
                self._array[: self.size] = old[: self.size]
            else:  # the system moves the pages, so two copies never exist
                self._array.resize(int(_HEADROOM * end), refcheck=False)
        self._array[self.size : end] = values
        self.size = end

    def finish(self) -> Array:
        self._array.resize(self.size, refcheck=False)
        return self._array


class CsrBuilder:
    """The rows of consecutive blocks."""

    def __init__(self, precision: Precision) -> None:
        self.values, self.columns = GrowingArray(precision), GrowingArray(np.int32)
        self.starts, self.label_starts = GrowingArray(np.int64, 0), GrowingArray(np.int64, 0)
        self.labels = GrowingArray(np.float64)
        self.groups: GrowingArray | None = None
        self.importance: GrowingArray | None = None
        self.height = self.width = 0

    def add(self, block: Block, share: float) -> None:
        """Add a block's rows, which complete this share of the file."""
        rows, out, tally = block.rows, block.out, block.out.tally
        self.starts.extend(rows.starts[1:] + self.values.size, share)
        self.values.extend(rows.values, share)
        self.columns.extend(rows.columns, share)
        self.label_starts.extend(out.label_ends[: tally.rows] + self.labels.size, share)
        self.labels.extend(out.labels[: tally.labels], share)
        if tally.grouped and self.groups is None:
            self.groups = GrowingArray(np.int64, 0, self.height)
        if tally.weighted and self.importance is None:
            self.importance = GrowingArray(np.float64, 1, self.height)
        for built, new in ((self.groups, out.groups), (self.importance, out.importance)):
            if built is not None:
                built.extend(new[: tally.rows], share)
        self.height, self.width = self.height + tally.rows, max(self.width, tally.width)

    def dataset(self, name: str, multilabel: bool, unlabelled: Callable[[], str]) -> Dataset:
        """Finish. `unlabelled` says where the first row with no label is, if there is one."""
        values, columns, starts = (
            part.finish() for part in (self.values, self.columns, self.starts)
        )
        labels = whole_if_possible(self.labels.finish())
        y: Any = labels if len(labels) == self.height else None
        if multilabel:
            y = LabelLists(labels, self.label_starts.finish())
        data = Dataset(
            Rows(values, columns, starts, self.height, self.width, False),
            y,
            self.importance and self.importance.finish(),
            self.groups and self.groups.finish(),
            source=name,
            why_unlabelled=partial(_why_unlabelled, unlabelled),
        )
        data.is_partly_labelled = y is None and len(labels) > 0
        return data


def _why_unlabelled(where: Callable[[], str]) -> str:
    return (
        f"{where()}: the row has no label; "
        "if its first token is LABEL:WEIGHT, use label_weights=True (--label-weights), "
        "and if rows may have no labels, multilabel=True (--multilabel)"
    )
