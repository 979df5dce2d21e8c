"""What `bolt.trainer.batch.prepare` does for a chunk, done for all of a cluster's rows.

Only the weights of columns that occur travel, so workers number their columns to match.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import Array, Precision, Rows
from bolt_backends.registry import fastest_backend

from ..data import Dataset
from ..data.checks import checked_rows, checked_targets
from ..data.dataset import counted, joined
from ..data.matrix import INT32, INT64, as_sparse, with_precision
from ..data.order import distinct
from ..data.profile import Profile, Shape
from ..data.sampling import drawn
from ..data.task import Task, counted_rows
from ..errors import DataError
from ..model import Model
from ..model.slots import FULL_WIDTH_BYTES, ColumnMap
from ..model.weights import WeightStore
from ..trainer.batch import Batch, Request, choose_task, count_classes, refuse_empty
from .shards import Shards

SAMPLE_ROWS = 20_000  # that set a learning rate, and check a model against a constant
_FEW_COLUMNS = 64  # to leave out, which is not worth a map


class Prepared(NamedTuple):
    """Checked rows, all of some weight, and what they hold between them.

    Attributes:
        used: The columns that have entries. None for dense rows.
    """

    shards: Shards
    profile: Profile
    shape: Shape
    task: Task
    used: Array | None

    @classmethod
    def of(cls, shards: Shards, request: Request, model: Model | None) -> "Prepared":
        """The model that is to be continued stays as it is."""
        request = request.continuing(model)._replace(is_partial=True)
        precision = None if model is None else model.weights.precision
        shards = shards.map(partial(_checked, request=request, precision=precision)).filled()
        if not shards.held:
            raise DataError("every row has weight 0")
        profile, task = Profile.of(shards), Task()
        assert profile.shape is not None
        refuse_empty(profile.rows, profile.shape.width, False)
        if not request.regression:
            task = choose_task(profile.labels.including(request.classes), request)
        if not task.multilabel and 0 in (task.class_weights or ()):
            shards = shards.map(partial(_of_some_weight, task=task)).filled()
            if not shards.held:
                raise DataError("class_weight gives every row weight 0")
        used = None if profile.shape.is_dense else shards.summarize(_used_columns, _union)
        return cls(shards, profile, profile.shape, task, used)

    @property
    def total_weight(self) -> float:
        """The sum of the rows' weights, their classes' included."""
        labels, by_class = self.profile.labels.including(self.task.classes), self.task.class_weights
        if by_class is None or self.task.multilabel:
            return self.profile.weight
        return float(labels.weights @ by_class)

    def sample(self, seed: int) -> Dataset:
        return drawn(self.shards, self.shards.affordable(SAMPLE_ROWS), seed)

    def make_room(self, store: WeightStore, averaging: bool) -> "Encoding":
        """Grow a store to take every column that occurs. Return how to number the rows for it."""
        width, precision = self.shape.width, self.shape.precision
        used = np.arange(width, dtype=INT32) if self.used is None else self.used
        if store.column_map is None and width > 2 * len(used) + _FEW_COLUMNS:
            store.start_mapping()
        starts, values = np.array([0, len(used)], INT64), np.ones(len(used), precision)
        one_row = Rows(values, used, starts, 1, width, self.used is None)
        store.make_room(one_row, width, averaging, self.task.outputs)
        return Encoding(self.task, precision, store.column_map, store.slots)


def _checked(data: Dataset, request: Request, precision: Precision | None) -> Dataset:
    """Check a shard while its rows still have the numbers that the user knows them by."""
    rows = data.rows() if precision is None else with_precision(data.rows(), precision)
    rows, y = checked_rows(rows, fastest_backend())[0], data.y
    if request.regression:
        y = checked_targets(Task().shaped(y), rows.height, rows.values.dtype)
    else:
        y = count_classes(y, data.sample_weight, request, data.source)[0]
    return counted(data.with_rows(rows, y, data.sample_weight, None))


def _of_some_weight(data: Dataset, task: Task) -> Dataset:
    truth = task.truth_of(data, len(data), data.rows().values.dtype, whole=False)
    kept = counted_rows(truth.importance)
    return data if kept is None else data.take(kept)


def _used_columns(data: Dataset) -> Array:
    rows = as_sparse(data.rows())
    if rows.width > 8 * len(rows.columns):
        return distinct(rows.columns)
    seen = np.zeros(rows.width, bool)
    seen[rows.columns] = True
    return np.flatnonzero(seen).astype(INT32)


def _union(a: Array, b: Array) -> Array:
    return distinct(np.append(a, b))


class Encoding(NamedTuple):
    """All that it takes to turn checked parts into a batch for a model."""

    task: Task
    precision: Precision
    column_map: ColumnMap | None
    slots: int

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
