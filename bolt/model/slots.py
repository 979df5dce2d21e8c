"""The arrays behind a model: where each column's weights are, and growing them."""

from typing import Self

import numpy as np

from bolt_backends.datatypes import PRECISIONS, Array, Precision, Rows
from bolt_backends.interface import stride_of
from bolt_backends.loops.column_map import SLOT_BITS, assign_slots, find_slots
from bolt_backends.loops.weights import Pending, Weights
from bolt_backends.registry import fastest

from ..data.matrix import INT32, MAX_WIDTH, as_sparse, chunk_slices
from ..errors import DataError
from ..memory import aligned_zeros, memory_limit

_SLICE = 1 << 22
# Weights for every column may take this many bytes, or as many as the rows do if that is more.
# Beyond that, only the columns that occur get weights.
FULL_WIDTH_BYTES = 1 << 27
MAX_CLASSES = 1 << 22


class ColumnMap:
    """An append-only map from columns to slots 1, 2, ... Slot 0 stands for all other columns."""

    slots: int

    def __init__(self, columns: Array) -> None:
        self._rebuild(columns)

    @classmethod
    def checked(cls, columns: Array, width: int) -> Self:
        """Return the map of stored columns, which must be distinct and within the width."""
        if columns.ndim == 1 and columns.dtype.kind in "iu":
            if not len(columns) or 0 <= columns.min() <= columns.max() < width:
                if (made := cls(np.array(columns, INT32))).slots == len(columns) + 1:
                    return made
        raise ValueError("the column map repeats a column, or is out of range")

    def columns(self) -> Array:
        """Return the column of each slot from 1."""
        entries = self._table[self._table != 0]
        columns = np.empty(self.slots, INT32)
        columns[entries & SLOT_BITS] = entries >> 31
        return columns[1:]

    def find(self, columns: Array, width: int) -> Array:
        """Return each column's slot, or -1 for a column outside [0, width)."""
        table, slots = self._table, np.empty(len(columns), INT32)
        find = fastest(find_slots)
        find(table, len(table) - 1, columns, len(columns), width, slots)
        return slots

    def assign(self, columns: Array) -> Array:
        """Return each checked column's slot, giving new columns the next ones."""
        slots = np.empty(len(columns), INT32)
        assign = fastest(assign_slots)
        for chunk in chunk_slices(len(columns), _SLICE):
            rest, out = columns[chunk], slots[chunk]
            while len(rest):
                mask = len(self._table) - 1
                done, self.slots = assign(self._table, mask, self.slots, rest, len(rest), out)
                rest, out = rest[done:], out[done:]
                if len(rest):
                    self._rebuild(self.columns())
        return slots

    def _rebuild(self, columns: Array) -> None:
        self._table = np.zeros(max(4096, 4 << len(columns).bit_length()), np.int64)
        self.slots = 1
        self.assign(columns)


class Slots:
    """Weights for `n_features` columns: one slot for each, or those that `column_map` gives.

    `view` is what loops take. It is replaced whole when the arrays grow. Adaptive trainers also
    keep a `state`: for each slot a scale, and then `planes` numbers for each output.
    """

    def __init__(self, precision: Precision, outputs: int = 1) -> None:
        _require_classes(outputs)
        self.precision = PRECISIONS[PRECISIONS.index(precision)]  # the very object, for `is`
        self.n_features = 0
        self.column_map: ColumnMap | None = None
        none, biases = np.zeros(0, precision), np.zeros((2, outputs))
        pending, stride = Pending(scale=1.0), stride_of(outputs)
        self.view = Weights(none, none, biases[0], biases[1], pending, 0, False, outputs, stride)
        self.planes, self.state, self.bias_roots = 0, none, np.zeros(outputs)

    @property
    def depth(self) -> int:
        return self.planes and 1 + self.planes * self.view.outputs

    def state_matrix(self) -> Array:
        return self.state.reshape(-1, self.depth)[: self.slots]

    @property
    def slots(self) -> int:
        return self.n_features if self.column_map is None else self.column_map.slots

    def matrix(self, array: Array) -> Array:
        """Return a view of `z` or `sums` with a row for each slot and a column for each output."""
        return array.reshape(-1, self.view.stride)[: self.slots, : self.view.outputs]

    def make_room(self, rows: Rows, width: int, averaging: bool, outputs: int) -> Rows:
        """Grow to hold checked rows of this width. Return them with slots for columns.

        It plans for the outputs and the averaging to come, and changes nothing if they cannot fit.
        """
        _require_classes(outputs)
        if self.column_map is None:
            self._map_if_better(rows, width, outputs)
        before, needed = self.slots, width
        if self.column_map is not None:
            rows = as_sparse(rows)
            columns, needed = self.column_map.assign(rows.columns), self.column_map.slots
            rows = rows._replace(columns=columns, width=needed)
        try:
            self._grow(needed, outputs, averaging)
        except MemoryError:
            if self.column_map is not None:
                self.column_map = ColumnMap(self.column_map.columns()[: before - 1])
            raise
        self.n_features = max(self.n_features, width)
        return rows

    def _map_if_better(self, rows: Rows, width: int, outputs: int) -> None:
        if not rows.dense and (width > self.n_features or outputs > self.view.outputs):
            full_width = max(width, self.n_features) * stride_of(outputs) * self.precision.itemsize
            if full_width > max(FULL_WIDTH_BYTES, rows.values.nbytes + rows.columns.nbytes):
                self.start_mapping()

    def _grow(self, slots: int, outputs: int, averaging: bool) -> None:
        room = room_for(slots, self.view.width)
        self._require_memory(room, outputs, averaging)
        if room > self.view.width:
            self._move(slice(self.view.width), 0, room)

    def in_slots(self, rows: Rows) -> Rows:
        """Return unchecked rows with slots for columns, for scoring."""
        if self.column_map is None:
            return rows
        rows = as_sparse(rows)
        columns = self.column_map.find(rows.columns, rows.width)
        return Rows(rows.values, columns, rows.starts, rows.height, MAX_WIDTH, False)

    def start_mapping(self) -> None:
        """Keep slots only for the columns that have a weight."""
        used = self.matrix(self.view.z).any(axis=1)
        if self.view.averaged:
            used |= self.matrix(self.view.sums).any(axis=1)
        if self.planes:
            used |= self.state_matrix().any(axis=1)
        slots = np.flatnonzero(used).astype(INT32)
        columns = slots if self.column_map is None else self.column_map.columns()[slots - 1]
        self._move(slots, 1, len(slots) + 1)
        self.column_map = ColumnMap(columns)

    def _move(self, kept: slice | Array, first: int, width: int) -> None:
        """Copy the kept slots into new arrays of this width, from slot `first` on."""
        view = self.view

        def moved(old: Array, stride: int = view.stride) -> Array:
            new, values = self._zeros(width, stride), old.reshape(-1, stride)[kept]
            new.reshape(-1, stride)[first : first + len(values)] = values
            return new

        state = moved(self.state, self.depth) if self.planes else self.state
        sums = moved(view.sums) if view.averaged else view.sums
        self.view, self.state = view._replace(z=moved(view.z), sums=sums, width=width), state

    def _zeros(self, width: int, stride: int) -> Array:
        return aligned_zeros((width * stride,), self.precision)

    def _require_memory(self, width: int, outputs: int, averaging: bool) -> None:
        numbers = stride_of(outputs) * (1 + averaging) + self.planes * outputs + bool(self.planes)
        size = width * numbers * self.precision.itemsize
        if size > FULL_WIDTH_BYTES and size > memory_limit():
            ways = ["hash the features into fewer columns", "drop rare features or classes"]
            ways += ["use float32"] if self.precision.itemsize > 4 else []
            ways += ["turn off averaging"] * averaging
            raise MemoryError(
                f"weights for {width:,} columns and {outputs:,} classes would take "
                f"{size / 1e9:,.1f} GB, and the limit is {memory_limit() / 1e9:,.1f} GB; "
                + ", or ".join(ways)
            )

    def columns_of_slots(self) -> Array:
        """Return each slot's column; -1 for the slot that stands for all unseen ones."""
        if self.column_map is None:
            return np.arange(self.slots, dtype=INT32)
        return np.concatenate([[-1], self.column_map.columns()], dtype=INT32)


def room_for(slots: int, room: int) -> int:
    """Return the room to have. It grows by half at least, so that growth takes linear time."""
    return room if slots <= room else max(slots, room * 3 // 2)


def _require_classes(outputs: int) -> None:
    if not 1 <= outputs <= MAX_CLASSES:
        raise DataError(f"there are {outputs:,} classes, and the limit is {MAX_CLASSES:,}")
