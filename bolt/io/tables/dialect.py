"""Telling a CSV's delimiter, quoting and header from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from ...data.cells import NO_NUMBER
from ...data.table import require_distinct
from ...errors import DataError

_DELIMITERS = ",\t;|"
_SAMPLE_CHARACTERS, _SAMPLE_ROWS, _MOST_TITLES = 1 << 16, 200, 20
_FEWEST_LINES = re.compile(r"(?:[^\r\n]*+[\r\n]++){0,3}")
_NUMBER = re.compile(r"[-+]?\d[-\d.,/]*")


class Dialect(NamedTuple):
    delimiter: str
    quoted: bool
    names: list[str]
    header_lines: int  # up to and including the header


class _Row(NamedTuple):
    cells: list[str]
    line: int  # its last


def dialect_of(text: str, name: str) -> Dialect:
    """Take the delimiter that gives most rows one length. Titles may precede the header."""
    sample = text[: max(_SAMPLE_CHARACTERS, next(_FEWEST_LINES.finditer(text)).end())]
    trial = partial(_trial, sample, len(sample) < len(text))
    for tried in ([each for each in _DELIMITERS if each in sample] or _DELIMITERS, _DELIMITERS):
        (has_columns, *_), dialect = max(map(trial, tried), key=itemgetter(0))
        if has_columns:  # which one that is absent never has
            break
    if not dialect.names:
        raise DataError(f"{name} has no header row")
    try:
        require_distinct(dialect.names)
    except DataError as error:
        hint = ", or add a header row if there is none" if "rename" in str(error) else ""
        raise DataError(f"{name}, line {dialect.header_lines}: {error}{hint}") from None
    return dialect


def _trial(sample: str, is_cut: bool, delimiter: str) -> tuple[tuple[int, ...], Dialect]:
    """Return how well a delimiter suits the sample, and what it makes of the header."""
    quoted = delimiter != "\t" or _has_quoted_cells(sample, is_cut)
    rows = list(_rows(sample, delimiter, quoted))
    counts = Counter(len(row.cells) for row in rows)
    width = max(counts, key=lambda width: (counts[width], width), default=1)
    rows = [_Row(list(map(str.strip, cells)), line) for cells, line in rows[:_MOST_TITLES]]
    regular = [row for row in rows if len(row.cells) == width]
    found = _header([row for row in regular if not _is_caption(row.cells)])
    cells, line = found or next(iter(rows), _Row([], 0))
    # A header that is all numbers is a row that this delimiter split at its decimal commas.
    worded = any(map(_is_word, cells))
    merit = (width > 1 and bool(found), counts[width], bool(cells), -line, worded, width)
    names = [cell or f"column {k}" for k, cell in enumerate(cells, 1)]
    return merit, Dialect(delimiter, quoted, names, line)


def _rows(sample: str, delimiter: str, quoted: bool) -> Iterator[_Row]:
    reader = _reader(sample, delimiter, quoted)
    with suppress(csv.Error):  # a cell too long for that module ends the sample
        for row in islice(reader, _SAMPLE_ROWS):
            if any(map(str.strip, row)):
                yield _Row(row, reader.line_num)


def _reader(sample: str, delimiter: str, quoted: bool, strict: bool = False) -> Any:
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    lines = io.StringIO(sample, newline="")
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=strict)


def _has_quoted_cells(sample: str, is_cut: bool) -> bool:
    """Spreadsheets quote the cells of a TSV, and other programs leave quotes as they are."""
    if not re.search(r'(?<![^\t\r\n])"', sample):
        return False
    try:
        list(_reader(sample, "\t", True, strict=True))
    except csv.Error as error:
        return is_cut and "end of data" in str(error)
    return True


def _is_caption(cells: list[str]) -> bool:
    return (len(cells) > 1 and not any(cells[1:])) or cells[0].startswith("sep=")


def _header(rows: list[_Row]) -> _Row | None:
    """Return the first row, unless the first few are titles above a likelier header."""
    for k, row in enumerate(rows[1:], 1):
        if _is_all_names(row.cells):
            return row if _are_titles(rows[:k], rows[k:]) else rows[0]
    return rows[0] if rows else None


def _are_titles(above: list[_Row], table: list[_Row]) -> bool:
    """No one sign is enough: a header may hold a number, and a first row may be all words."""
    if all(not any(row.cells[len(row.cells) // 2 :]) for row in above):
        return True
    gaps = [later.line - earlier.line for earlier, later in pairwise([above[-1], *table[:2]])]
    columns = zip(*(row.cells for row in table[1:]), strict=True)
    signs = (
        len(gaps) == 2 and gaps[0] > gaps[1] == 1,  # a blank row sets them off
        any(all(map(_NUMBER.fullmatch, column)) for column in columns),
        all(not _is_all_names(row.cells) or row.cells[0].endswith(":") for row in above),
    )
    return len(above) <= 3 and sum(signs) >= 2


def _is_all_names(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and all(map(_is_name, cells))


def _is_name(cell: str) -> bool:
    return cell[:1].isalpha() and cell.lower() not in NO_NUMBER


def _is_word(cell: str) -> bool:
    return re.search(r"[^\W\d]", cell) is not None
