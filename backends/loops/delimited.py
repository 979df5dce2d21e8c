"""CSV text to cells, and cells to columns.

A quote opens a cell only at its start, and two within it are one. Whatever follows the closing
quote is kept as it is. The text ends with a line break, followed by eight spare bytes.

Arrow's reader is not used for this. With every cell kept as text it takes nearly twice the
processor time, and it cannot give the line of a bad row once a quoted cell has spanned lines.
"""

from typing import NamedTuple

from ..datatypes import Index, IntBuffer, LongBuffer, Record, Text, TextBuffer, record
from ..numpy_backend.kernels import load_word, store_word, trailing_zeros
from .numbers import Byte
from .svmlight import is_blank

QUOTE = ord('"')
EACH_BYTE = 0x0101010101010101
LOW_SEVENS = 0x7F7F7F7F7F7F7F7F


@record
class Split(Record):
    """How many rows were good, how many had the wrong length, and the first of those."""

    rows: Index
    wrong: Index
    first_wrong_start: Index
    first_wrong_cells: Index


class Cells(NamedTuple):
    """Cell k is text[bounds[2k]:bounds[2k + 1]], counting along rows of `width` cells."""

    bounds: IntBuffer
    width: Index
    split: Split


def breaks_line(byte: Index) -> bool:
    return byte == Byte.NEWLINE or byte == Byte.RETURN


def bytes_below(word: Index, limit: Index) -> Index:
    """Set the top bit of each byte that is below the limit, and perhaps of some later ones."""
    return ((word & LOW_SEVENS) - limit * EACH_BYTE) & ~word & ~LOW_SEVENS


def cell_end(text: Text, i: Index, delimiter: Index) -> Index:
    """Return where the next delimiter or line break is, looking at eight bytes at a time."""
    while True:
        word = load_word(text, i)
        found = bytes_below(word ^ delimiter * EACH_BYTE, 1) | bytes_below(word, 14)
        if found == 0:
            i += 8
        else:
            i += trailing_zeros(found) >> 3
            byte = int(text[i])
            if byte == delimiter or breaks_line(byte):
                return i
            i += 1


def unquote(text: TextBuffer, start: Index, size: Index, delimiter: Index) -> tuple[Index, Index]:
    """Move a quoted cell's content to its start. Return where that stops, and the cell's end."""
    stop, i = start, start + 1
    while i < size - 1 and (int(text[i]) != QUOTE or int(text[i + 1]) == QUOTE):
        text[stop] = text[i]
        stop += 1
        i += 2 if int(text[i]) == QUOTE else 1
    end = cell_end(text, i, delimiter)
    for j in range(i + 1, end):
        text[stop] = text[j]
        stop += 1
    return stop, end


def has_content(text: Text, cells: Cells, first: Index, stop: Index) -> bool:
    for k in range(first, stop):
        for i in range(int(cells.bounds[2 * k]), int(cells.bounds[2 * k + 1])):
            if not (is_blank(int(text[i])) or breaks_line(int(text[i]))):
                return True
    return False


def split_cells(text: TextBuffer, size: Index, delimiter: Index, quoted: bool, out: Cells) -> None:
    """Find the cells of the rows that have the right length, passing over blank rows."""
    split = out.split
    i = 0
    while i < size:
        row_start, first = i, split.rows * out.width
        k = first
        more = True
        while more:
            out.bounds[2 * k] = i
            if quoted and int(text[i]) == QUOTE:
                stop, i = unquote(text, i, size, delimiter)
            else:
                i = cell_end(text, i, delimiter)
                stop = i
            out.bounds[2 * k + 1] = stop
            more = int(text[i]) == delimiter
            i += 1
            k += 1
        if has_content(text, out, first, k):
            if k - first != out.width and split.wrong == 0:
                split.first_wrong_start, split.first_wrong_cells = row_start, k - first
            split.wrong += int(k - first != out.width)
            split.rows += int(k - first == out.width)


def join_columns(text: Text, cells: Cells, starts: LongBuffer, joined: TextBuffer) -> None:
    """Copy out the cells, column after column, with where each starts and the last ends."""
    height, end = cells.split.rows, 0
    for column in range(cells.width):
        for row in range(height):
            k = row * cells.width + column
            first, stop = int(cells.bounds[2 * k]), int(cells.bounds[2 * k + 1])
            starts[column * height + row] = end
            store_word(joined, end, load_word(text, first))
            for j in range(8, stop - first, 8):
                store_word(joined, end + j, load_word(text, first + j))
            end += stop - first
    starts[cells.width * height] = end
