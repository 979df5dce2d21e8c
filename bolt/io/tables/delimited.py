"""CSV and TSV, as people save them. Every cell stays text, for Bolt to judge."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, dropwhile
from typing import Any

import numpy as np
import pyarrow as pa

from bolt_backends.datatypes import Array
from bolt_backends.loops.delimited import Cells, Split, join_columns, split_cells
from bolt_backends.registry import fastest

from ...errors import DataError
from ...parallel import map_in_order
from ..reading import Skipped, reading_threads
from ..text import BLOCK_BYTES, MAX_LINE_BYTES, SPARE_BYTES, TextBlock, decoded
from .dialect import Dialect, dialect_of

_BYTES_PER_COLUMN = 128  # in a block; with less, keeping a column would cost more than its cells


def read_delimited(
    blocks: Iterator[TextBlock], name: str, skipped: Skipped | None
) -> Iterator[Any]:
    """Yield Arrow tables. Rows of the wrong length are an error, unless they are `skipped`."""
    blocks = dropwhile(lambda block: block.text.isspace(), blocks)
    if (first := next(blocks, None)) is None:
        return
    dialect = dialect_of(decoded(first, name), name)
    skip = dialect.header_lines
    body = TextBlock(first.text[first.start_of(skip) :], first.line + skip)
    blocks = chain([body], blocks)
    blocks = _whole_rows(blocks, dialect.delimiter, name) if dialect.quoted else blocks
    blocks = _at_least(_BYTES_PER_COLUMN * len(dialect.names), blocks)
    yield from map_in_order(partial(_parse, dialect, name, skipped), blocks, reading_threads())


def _at_least(size: int, blocks: Iterator[TextBlock]) -> Iterator[TextBlock]:
    """Join blocks until each has this many bytes."""
    for first in blocks:
        texts, left = [first.text], size - len(first.text)
        while left > 0 and (block := next(blocks, None)):
            texts.append(block.text)
            left -= len(block.text)
        yield TextBlock(b"".join(texts), first.line)


def _whole_rows(blocks: Iterator[TextBlock], delimiter: str, name: str) -> Iterator[TextBlock]:
    """Join blocks until none ends within quotes. A quote opens a cell only at its start."""
    other = f"[^{re.escape(delimiter)}\r\n]"
    closed = re.compile(f'(?:[^"]++|(?<={other})"|"(?:[^"]++|"")*+")*+'.encode())
    rows = re.compile(f'(?:(?:[^"\\r\\n]++|(?<={other})"|"(?:[^"]++|"")*+")*+[\\r\\n])*+'.encode())
    rest = re.compile(rb'(?:[^"]++|"")*+"')
    held: list[TextBlock] = []
    size = opened = 0  # the bytes that are held, and the line of a quote that is still open
    for block in blocks:
        closing = rest.match(block.text) if held else None
        if (closing or not held) and b'"' in block.text:
            end = next(closed.finditer(block.text, closing.end() if closing else 0)).end()
            opened = block.line_of(end) if end < len(block.text) else 0
        held.append(block)
        if (size := size + len(block.text)) > MAX_LINE_BYTES and opened:
            raise DataError(
                f"{name}, line {opened}: a quote opens a cell, and the row does not end within "
                f"the limit of {MAX_LINE_BYTES >> 20} MiB"
            )
        if not opened:
            yield TextBlock(b"".join(each.text for each in held), held[0].line)
            held, size = [], 0
        elif closing:  # one cell has closed and another opened, so rows may end between them
            cut = next(rows.finditer(block.text, closing.end())).end()
            if cut > closing.end():
                before = b"".join(each.text for each in held[:-1])
                yield TextBlock(before + block.text[:cut], held[0].line)
                held = [TextBlock(block.text[cut:], block.line_of(cut))]
                size = len(block.text) - cut
    if held:
        raise DataError(f"{name}, line {opened}: a quote opens a cell and is never closed")


def _parse(dialect: Dialect, name: str, skipped: Skipped | None, block: TextBlock) -> Any:
    if not block.text.isascii():
        decoded(block, name)
    size, width, delimiter = len(block.text), len(dialect.names), ord(dialect.delimiter)
    text = _empty(size + SPARE_BYTES, np.uint8)
    text[:size], text[size:] = np.frombuffer(block.text, np.uint8), 0
    # For a very long row, counting the cells is worth the memory that it saves.
    most = size if size < 4 * BLOCK_BYTES else sum(map(block.text.count, (delimiter, *b"\r\n")))
    cells = Cells(_empty(2 * most, np.int32), width, Split())
    fastest(split_cells)(text, size, delimiter, dialect.quoted, cells)
    if cells.split.wrong:
        _blame(cells.split, dialect, name, skipped, block)
    height = cells.split.rows
    starts, joined = _empty(height * width + 1, np.int64), _empty(len(text), np.uint8)
    fastest(join_columns)(text, cells, starts, joined)
    buffers = pa.py_buffer(starts), pa.py_buffer(joined)
    whole = pa.LargeStringArray.from_buffers(height * width, *buffers)
    columns = [whole.slice(k * height, height) for k in range(width)]
    # Semicolons part the cells where the comma is taken, as the decimal point.
    metadata = {"decimal_comma": ""} if dialect.delimiter == ";" else None
    return pa.RecordBatch.from_arrays(columns, dialect.names, metadata=metadata)


def _empty(size: int, dtype: Any) -> Array:
    """Arrow's allocator keeps freed pages, which the system would clear again for every block."""
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)


def _blame(
    split: Split, dialect: Dialect, name: str, skipped: Skipped | None, block: TextBlock
) -> None:
    line = block.line_of(split.first_wrong_start)
    cause = (
        f"the row has {split.first_wrong_cells} cells, and the header {len(dialect.names)}; "
        f"quote a cell that holds {dialect.delimiter!r}"
    )
    if skipped is None:
        raise DataError(f"{name}, line {line}: {cause}")
    skipped.add(split.wrong, partial(str, f"{name}, line {line}"), cause, line)
