"""JSON Lines, Parquet, and fastText's and Vowpal Wabbit's text, as Arrow tables."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.json

from ..data.table import as_arrow
from ..errors import DataError
from .reading import Skipped
from .text_blocks import TextBlock, lines_of

_PARQUET_ROWS = 1 << 14
_FASTTEXT_LABEL = re.compile(r"__label__(?<!\S__label__)(\S+)")


def read_parquet(path: Any, name: str) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            for batch in file.iter_batches(_PARQUET_ROWS):
                yield _flat(pa.table(batch))
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{name} is not a whole Parquet file: {error}") from None


def read_json_lines(
    blocks: Iterator[TextBlock], name: str, skipped: Skipped | None
) -> Iterator[Any]:
    for block in blocks:
        if not block.text.strip():
            continue
        try:
            options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.text) + 1)
            table = pyarrow.json.read_json(pa.BufferReader(block.text), options)
            if dates := [field.name for field in table.schema if pa.types.is_timestamp(field.type)]:
                as_text = pyarrow.json.ParseOptions(pa.schema(dict.fromkeys(dates, pa.string())))
                table = pyarrow.json.read_json(pa.BufferReader(block.text), options, as_text)
            table.validate(full=True)
        except pa.ArrowException:  # a bad line, which Arrow does not name, or a key of two types
            rows = _by_line(block, name, skipped, _json_object)
            table = pa.table(
                {
                    key: as_arrow([row.get(key) for row in rows])
                    for key in {key: None for row in rows for key in row}
                }
            )
        yield _flat(table)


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
            types = (pa.large_string(), pa.float64(), pa.large_string(), pa.large_string())
            columns = [
                pa.array(cells, kind)
                for cells, kind in zip(zip(*rows, strict=True), types, strict=True)
            ]
            yield pa.table(columns, ["label", "weight", "tag", "features"])


def _vw_row(line: str) -> tuple[str, float, str, str]:
    head, bar, features = line.partition("|")
    if not bar:
        raise ValueError("the line has no bar; Vowpal Wabbit's are LABEL [WEIGHT] ['TAG]|FEATURES")
    words, tag = head.split(), ""
    if words and (words[-1][0] == "'" or not head[-1].isspace()):
        tag = words.pop().removeprefix("'")
    if len(words) > 2 and float(words[2]):
        raise ValueError("Bolt takes no base prediction after the weight")
    try:
        return (
            words[0] if words else "",
            float(words[1]) if len(words) > 1 else 1.0,
            tag,
            bar + features,
        )
    except ValueError:
        raise ValueError(
            f"the weight {words[1][:40]!r} is not a number; a tag starts with '"
        ) from None


def _by_line(
    block: TextBlock, name: str, skipped: Skipped | None, parse: Callable[[str], Any]
) -> list[Any]:
    rows = []
    for number, line in enumerate(lines_of(block, name), block.line):
        try:
            rows += [parse(line)] if line.strip() else []
        except ValueError as error:
            if skipped is None:
                raise DataError(f"{name}, line {number}: {error}") from None
            skipped.add(1, partial(str, f"{name}, line {number}"), str(error), number)
    return rows
