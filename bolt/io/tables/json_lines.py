"""JSON Lines, as Arrow tables."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa
import pyarrow.json

from ...data.table import as_arrow, flattened
from ...errors import DataError
from ..reading import Skipped
from ..text import TextBlock, parse_lines

_SAMPLE_LINES = 100
MAX_DEPTH = 64
MAX_CELLS = 1 << 25  # that one block's keys and rows may make, since each key is a whole column


def read_json_lines(
    blocks: Iterator[TextBlock], name: str, skipped: Skipped | None
) -> Iterator[Any]:
    """Python finds the types, and Arrow reads the blocks that keep to them.

    Arrow's own guesses would round long integers, rewrite dates, and make any number of columns.
    """
    types: dict[str, Any] = {}
    for block in blocks:
        if not types and (size := block.start_of(_SAMPLE_LINES)) < len(block.text):
            types = _types(_by_python(TextBlock(block.text[:size], block.line), name, Skipped()))
        if (table := _by_arrow(block, pa.schema(types))) is None:
            table = _by_python(block, name, skipped)
            types |= _types(table, types)
        yield flattened(table)


def _types(table: Any, known: Any = ()) -> dict[str, Any]:
    return {f.name: f.type for f in table.schema if f.type != pa.null() or f.name not in known}


def _by_arrow(block: TextBlock, schema: Any) -> Any:
    """Return a block's rows if each line is one object of this schema, and otherwise None."""
    lines = block.line_of(len(block.text)) - block.line
    if block.text.startswith(b"{") and 0 < lines * _leaves(pa.struct(schema)) <= MAX_CELLS:
        with suppress(pa.ArrowException):
            table = pyarrow.json.read_json(
                pa.BufferReader(block.text),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.text) + 1),
                pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error"),
            )
            table.validate(full=True)
            if len(table) == lines or len(table) == sum(map(bool, block.text.splitlines())):
                return table
    return None


def _leaves(kind: Any) -> int:
    return sum(_leaves(kind.field(k).type) or 1 for k in range(kind.num_fields))


def _by_python(block: TextBlock, name: str, skipped: Skipped | None) -> Any:
    objects = parse_lines(block, name, skipped, _json_object)
    try:
        return table_of(objects)
    except DataError as error:
        raise DataError(f"{name}, from line {block.line}: {error}") from None


def _json_object(line: str) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except (RecursionError, ValueError) as error:
        row = error
    if not isinstance(row, dict):
        raise ValueError("each line of JSON Lines must be one whole object")
    return row


class _Builder:
    """Makes Arrow columns of JSON objects, whatever their types. It is slow, and lossless."""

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
