"""Only the weights of columns that occur travel. Workers number their columns to match."""

from typing import Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import Precision
from bolt_backends.registry import fastest_backend

from ..data import Dataset
from ..data.checks import checked_rows
from ..data.matrix import INT32, as_sparse, with_precision
from ..data.stream import joined
from ..data.task import Task
from ..model.column_map import ColumnMap
from ..model.slots import FULL_WIDTH_BYTES
from ..model.weights import WeightStore
from ..trainer.batch import Batch
from .census import Census

_FEW_COLUMNS = 64  # to leave out, which is not worth a map


class Encoding(NamedTuple):
    """All that it takes to turn checked parts into a batch for a model."""

    task: Task
    precision: Precision
    column_map: ColumnMap | None
    slots: int

    @classmethod
    def of(cls, task: Task, precision: Precision, store: WeightStore) -> "Encoding":
        return cls(task, precision, store.column_map, store.slots)

    def batch(self, *parts: Dataset) -> Batch:
        data = joined(parts)
        rows = with_precision(data.rows(), self.precision)
        if self.column_map is not None:
            rows = as_sparse(rows)
            rows = rows._replace(columns=self.column_map.find(rows.columns, rows.width))
        if rows.width != self.slots:
            rows = as_sparse(rows)._replace(width=self.slots)
        truth = self.task.truth_of(data, rows.height, self.precision, whole=False)
        order = np.arange(rows.height, dtype=INT32)
        return Batch(*checked_rows(rows, fastest_backend()), truth, order)


def spare_unused(store: WeightStore, census: Census) -> None:
    """Before a store makes room, have it keep slots only for what is used, if that saves much."""
    if census.used is not None and store.column_map is None:
        if census.width > 2 * len(census.used) + _FEW_COLUMNS:
            store.start_mapping()


def numbered_by_slot(store: WeightStore) -> WeightStore:
    """Return a copy without its map, which takes slots for columns."""
    return store.from_parts(store.to_parts() | {"columns": None, "n_features": store.slots})


def numbered_as(store: WeightStore, original: WeightStore) -> WeightStore:
    """Undo `numbered_by_slot`."""
    own = original.to_parts()
    return store.from_parts(store.to_parts() | {key: own[key] for key in ("columns", "n_features")})


def at_full_width(store: WeightStore) -> WeightStore:
    """Return a store with a slot for every column, wherever one machine would make one."""
    size = store.n_features * store.view.stride * store.precision.itemsize
    if store.column_map is None or size > FULL_WIDTH_BYTES:
        return store
    parts: dict[str, Any] = store.to_parts()
    for name in ("z", "sums", "state"):
        if (slotted := parts.get(name)) is not None:
            parts[name] = np.zeros((store.n_features, slotted.shape[1]), store.precision)
            parts[name][parts["columns"]] = slotted[1:]
    return store.from_parts(parts | {"columns": None})
