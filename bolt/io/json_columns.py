"""JSON objects as Arrow columns, whatever their types. It is slow, but no value is changed."""

import json
from collections import defaultdict
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa

from ..data.table import as_arrow
from ..errors import DataError

MAX_DEPTH = 64
MAX_CELLS = 1 << 25  # that one block's keys and rows may make, since each key is a whole column


class _Builder:
    def __init__(self) -> None:
        self._cells = 0

    def column(self, cells: list[Any], depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise DataError(f"objects and lists nest deeper than the limit of {MAX_DEPTH}")
        kinds = set(map(type, cells)) - {type(None)}
        if list in kinds:
            return self._lists(cells, depth)
        if kinds == {dict}:
            return self._objects(cells, depth)
        if len(kinds) > 1 and kinds != {int, float}:
            cells = [cell if isinstance(cell, str | None) else json.dumps(cell) for cell in cells]
        return as_arrow(cells)

    def _lists(self, cells: list[Any], depth: int) -> Any:
        """Among lists, any other value is a list of one."""
        lists = [cell if type(cell) is list else _alone(cell) for cell in cells]
        starts = pa.array(accumulate(map(len, lists), initial=0), pa.int32())
        items = self.column(list(chain.from_iterable(lists)), depth + 1)
        return pa.ListArray.from_arrays(starts, items, mask=_absent(cells))

    def _objects(self, cells: list[Any], depth: int) -> Any:
        keys = dict.fromkeys(chain.from_iterable(filter(None, cells)))
        self._cells += len(keys) * len(cells)
        if self._cells > MAX_CELLS:
            raise DataError(
                f"{len(keys):,} different keys in {len(cells):,} objects are past the limit of "
                f"{MAX_CELLS:,} cells a MiB; write such keys as a list"
            )
        columns: dict[str, list[Any]] = defaultdict(lambda: [None] * len(cells))
        for row, cell in enumerate(cells):
            for key, value in (cell or {}).items():
                columns[key][row] = value
        if not columns:
            return pa.array(cells, pa.struct([]))
        fields = [self.column(each, depth + 1) for each in columns.values()]
        return pa.StructArray.from_arrays(fields, list(columns), mask=_absent(cells))


def _alone(cell: Any) -> list[Any]:
    return [] if cell is None else [cell]


def _absent(cells: list[Any]) -> Any:
    return pa.array([cell is None for cell in cells], pa.bool_())


def table_of(objects: list[dict[str, Any]]) -> Any:
    """Return a table with a column for each key. Objects within objects stay nested."""
    try:
        rows = _Builder().column(objects, 0) if objects else pa.array([], pa.struct([]))
    except UnicodeEncodeError as error:
        raise DataError(f"{error.object[error.start]!r} is half of a character") from None
    return pa.Table.from_struct_array(rows)
