"""CSV and TSV, as people save them. Arrow parses; every cell stays text, for Bolt to judge."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial, reduce
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..data.table import require_distinct
from ..errors import DataError
from ..parallel import map_in_order
from .lines import MAX_LINE_BYTES
from .reading import Skipped, reading_threads
from .text_blocks import TextBlock, decoded

_DELIMITERS = ",\t;|"
_SAMPLE_CHARACTERS, _SAMPLE_ROWS = 1 << 16, 200


class Dialect(NamedTuple):
    delimiter: str
    quoted: bool
    names: list[str]
    header_lines: int  # up to and including the header


def read_delimited(
    blocks: Iterator[TextBlock], name: str, skipped: Skipped | None
) -> Iterator[Any]:
    """Yield Arrow tables. Rows of the wrong length are an error, unless they are `skipped`."""
    first = next(blocks, None)
    if first is None or not first.text.strip():
        return
    dialect = _dialect(decoded(first, name)[:_SAMPLE_CHARACTERS], name)
    header = sum(map(len, first.text.splitlines(keepends=True)[: dialect.header_lines]))
    blocks = chain([TextBlock(first.text[header:], first.line + dialect.header_lines)], blocks)
    blocks = _whole_rows(blocks, dialect.delimiter, name) if dialect.quoted else blocks
    yield from map_in_order(partial(_parse, dialect, name, skipped), blocks, reading_threads())


def _dialect(sample: str, name: str) -> Dialect:
    """Take the delimiter that gives most rows one length. Titles may precede the header."""
    trials = []
    for delimiter in _DELIMITERS:
        quoted = delimiter != "\t" or _has_quoted_cells(sample)
        reader = _reader(sample, delimiter, quoted)
        rows = [
            (row, reader.line_num) for row in islice(reader, _SAMPLE_ROWS) if "".join(row).strip()
        ]
        width, count = max(
            Counter(len(row) for row, _ in rows).items(),
            key=lambda each: each[::-1],
            default=(1, 0),
        )
        headers = [
            (row, line) for row, line in rows[:20] if len(row) == width and not _is_title(row)
        ]
        # A header that is all numbers is a row that this delimiter split at its decimal commas.
        worded = bool(headers) and any(re.search(r"[^\W\d]", cell) for cell in headers[0][0])
        early = -headers[0][1] if headers else 0
        trials.append(
            (
                (width > 1 and bool(headers), count, early, worded, width),
                delimiter,
                quoted,
                headers or rows,
            )
        )
    _, delimiter, quoted, rows = max(trials, key=lambda trial: trial[0])
    if not rows:
        raise DataError(f"{name} has no header row")
    names = [cell.strip() or f"column {k}" for k, cell in enumerate(rows[0][0], 1)]
    try:
        require_distinct(names)
    except DataError as error:
        raise DataError(
            f"{name}, line {rows[0][1]}: {error}, or add a header row if there is none"
        ) from None
    return Dialect(delimiter, quoted, names, rows[0][1])


def _reader(sample: str, delimiter: str, quoted: bool, strict: bool = False) -> Any:
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(
        io.StringIO(sample, newline=""), delimiter=delimiter, quoting=quoting, strict=strict
    )


def _has_quoted_cells(sample: str) -> bool:
    """Spreadsheets quote the cells of a TSV, and other programs leave quotes as they are."""
    if not re.search(r'(?:^|\t)"', sample, re.MULTILINE):
        return False
    try:
        list(_reader(sample, "\t", True, strict=True))
    except csv.Error as error:
        return "end of data" in str(error) and len(sample) == _SAMPLE_CHARACTERS
    return True


def _is_title(row: list[str]) -> bool:
    return (len(row) > 1 and not "".join(row[1:]).strip()) or row[0].startswith("sep=")


def _whole_rows(blocks: Iterator[TextBlock], delimiter: str, name: str) -> Iterator[TextBlock]:
    """Join blocks until none ends within quotes. A quote opens a cell only at its start."""
    other = f"[^{re.escape(delimiter)}\r\n]"
    closed = re.compile(f'(?:[^"]++|(?<={other})"|"(?:[^"]++|"")*+")*+'.encode())
    rows = re.compile(f'(?:(?:[^"\\r\\n]++|(?<={other})"|"(?:[^"]++|"")*+")*+[\\r\\n])*+'.encode())
    rest = re.compile(rb'(?:[^"]++|"")*+"')
    held, size, opened = list[TextBlock](), 0, 0
    for block in blocks:
        closing = rest.match(block.text) if held else None
        if (closing or not held) and b'"' in block.text:
            end = next(closed.finditer(block.text, closing.end() if closing else 0)).end()
            opened = block.line_of(end) if end < len(block.text) else 0
        held.append(block)
        if (size := size + len(block.text)) > MAX_LINE_BYTES:
            break
        if not opened:
            yield TextBlock(b"".join(each.text for each in held), held[0].line)
            held, size = [], 0
        elif (
            closing
            and (cut := next(rows.finditer(block.text, closing.end())).end()) > closing.end()
        ):
            yield TextBlock(
                b"".join(each.text for each in held[:-1]) + block.text[:cut], held[0].line
            )
            held, size = [TextBlock(block.text[cut:], block.line_of(cut))], len(block.text) - cut
    if held:
        raise DataError(f"{name}, line {opened}: a quote opens a cell and is never closed")


def _parse(dialect: Dialect, name: str, skipped: Skipped | None, block: TextBlock) -> Any:
    names, wrong = dialect.names, list[Any]()

    def note(row: Any) -> str:
        if row.text.strip(f' \t"{dialect.delimiter}'):
            wrong.append(row)
        return "skip"

    decoded(block, name)
    table = pyarrow.csv.read_csv(
        pa.py_buffer(block.text + b"\n"),
        pyarrow.csv.ReadOptions(
            column_names=names, use_threads=False, block_size=len(block.text) + 2
        ),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quoted and '"',
            newlines_in_values=dialect.quoted,
            invalid_row_handler=note,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
        ),
    )
    if wrong:
        place = re.search(
            b"(?<![^\r\n])" + re.escape(wrong[0].text.encode()) + b"(?![^\r\n])", block.text
        )
        line = block.line_of(place.start() if place else 0)
        cause = f"the row has {wrong[0].actual_columns} cells, and the header {len(names)}; "
        cause += f"quote a cell that holds {dialect.delimiter!r}"
        if skipped is None:
            raise DataError(f"{name}, line {line}: {cause}")
        skipped.add(len(wrong), partial(str, f"{name}, line {line}"), cause, line)
    if table.num_rows and not pc.all(_is_filled(table.column(0))).as_py():
        table = table.filter(reduce(pc.or_, map(_is_filled, table.columns)))
    # Semicolons part the cells where the comma is taken, as the decimal point.
    return table.replace_schema_metadata(
        {"decimal_comma": ""} if dialect.delimiter == ";" else None
    )


def _is_filled(cells: Any) -> Any:
    return pc.and_(pc.not_equal(cells, ""), pc.invert(pc.utf8_is_space(cells)))
