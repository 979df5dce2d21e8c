"""JSON Lines, Parquet, and fastText's and Vowpal Wabbit's text, as Arrow tables."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from ..errors import DataError
from .json_columns import MAX_CELLS, table_of
from .reading import Skipped
from .text_blocks import TextBlock, lines_of

_PARQUET_BYTES = 1 << 24  # in a batch, about
_READ_BYTES = 1 << 20  # at a time; by default, Arrow holds a row group's whole column
_SAMPLE_LINES = 100
_FASTTEXT_LABEL = re.compile(r"__label__(?<!\S__label__)(\S+)")
_VW_COLUMNS = {
    "label": pa.large_string(),
    "weight": pa.float64(),
    "tag": pa.large_string(),
    "features": pa.large_string(),
}


def read_parquet(path: Any, name: str) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(
            path, page_checksum_verification=True, pre_buffer=False, buffer_size=_READ_BYTES
        ) as file:
            categorical, rows = _categorical(file.schema_arrow), 0
            for batch in file.iter_batches(_rows_per_batch(file.metadata)):
                _require_valid(batch)
                rows += len(batch)
                yield _flat(_encoded(pa.Table.from_batches([batch]), categorical))
            if rows != file.metadata.num_rows:
                raise ValueError(f"it lists {file.metadata.num_rows:,} rows, and has {rows:,}")
    except (pa.ArrowException, LookupError, OSError, TypeError, ValueError) as error:
        raise DataError(f"{name} is not a whole Parquet file: {error}") from None


def _require_valid(batch: Any) -> None:
    """Arrow does not check that text is UTF-8. It is far quicker to see that it is all ASCII."""
    for cells in batch.columns:
        is_text = cells.type in (pa.string(), pa.large_string())
        text = cells.buffers()[2] if is_text else None
        is_ascii = is_text and np.frombuffer(text or b"", np.uint8).max(initial=0) < 128
        cells.validate(full=not is_ascii)


def _rows_per_batch(facts: Any) -> int:
    stored = sum(facts.row_group(k).total_byte_size for k in range(facts.num_row_groups))
    row_bytes = max(stored // max(facts.num_rows, 1), 8 * facts.num_columns, 256)
    return int(_PARQUET_BYTES // row_bytes + 1)


def _categorical(schema: Any) -> set[str]:
    """Return pandas' categorical columns. Arrow gives those of numbers back as plain numbers."""
    columns = (schema.pandas_metadata or {}).get("columns", ())
    return {each["name"] for each in columns if each["pandas_type"] == "categorical"}


def _encoded(table: Any, names: set[str]) -> Any:
    for k, name in enumerate(table.column_names):
        if name in names:
            table = table.set_column(k, name, table.column(k).dictionary_encode())
    return table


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
        yield _flat(table)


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
    objects = _by_line(block, name, skipped, _json_object)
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


def _flat(table: Any) -> Any:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def read_fasttext(blocks: Iterator[TextBlock], name: str, skipped: Skipped | None) -> Iterator[Any]:
    """Yield the columns `text` and `label`. Where there are no labels, a blank line is a text."""
    for block in blocks:
        lines = lines_of(block, name)
        if b"__label__" not in block.text:
            yield pa.table({"text": pa.array(lines, pa.large_string())})
            continue
        parts = [_FASTTEXT_LABEL.split(line) for line in lines if line.strip()]
        texts = pa.array(["".join(each[::2]).strip() for each in parts], pa.large_string())
        yield pa.table({"text": texts, "label": [each[1::2] for each in parts]})


def read_vw(blocks: Iterator[TextBlock], name: str, skipped: Skipped | None) -> Iterator[Any]:
    """Yield the columns `label`, `weight`, `tag`, and `features` as they are written."""
    for block in blocks:
        if rows := _by_line(block, name, skipped, _vw_row):
            columns = map(pa.array, zip(*rows, strict=True), _VW_COLUMNS.values())
            yield pa.table(list(columns), list(_VW_COLUMNS))


def _vw_row(line: str) -> tuple[str, float, str, str]:
    head, bar, features = line.partition("|")
    if not bar:
        raise ValueError("the line has no bar; Vowpal Wabbit's are LABEL [WEIGHT] ['TAG]|FEATURES")
    words, tag = head.split(), ""
    if words and (words[-1][0] == "'" or not head[-1].isspace()):
        tag = words.pop().removeprefix("'")
    label, weight, base = [*words, *("", "1", "0")[len(words) :]][:3]
    if ":" in label:
        raise ValueError(
            f"the label {label[:40]!r} has a cost or an action, which Bolt cannot learn"
        )
    if not 0 <= _number(weight) < math.inf:
        raise ValueError(f"the weight {weight[:40]!r} is not a number from 0; a tag starts with '")
    if _number(base) != 0 or len(words) > 3:
        raise ValueError("Bolt takes no base prediction after the weight; a tag starts with '")
    return label, float(weight), tag, bar + features


def _number(word: str) -> float:
    try:
        return float(word) if word.isascii() and "_" not in word else math.nan
    except ValueError:
        return math.nan


def _by_line(
    block: TextBlock, name: str, skipped: Skipped | None, parse: Callable[[str], Any]
) -> list[Any]:
    rows = []
    for number, line in enumerate(lines_of(block, name), block.line):
        try:
            if line.strip():
                rows.append(parse(line))
        except ValueError as error:
            if skipped is None:
                raise DataError(f"{name}, line {number}: {error}") from None
            skipped.add(1, partial(str, f"{name}, line {number}"), str(error), number)
    return rows
