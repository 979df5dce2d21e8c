"""Where a wide model keeps the weights of the columns that it has seen."""

from typing import Self

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.column_map import SLOT_BITS, assign_slots, find_slots
from bolt_backends.registry import fastest

from ..data.matrix import INT32, spans

_SLICE = 1 << 22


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
        for span in spans(len(columns), _SLICE):
            rest, out = columns[span], slots[span]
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
