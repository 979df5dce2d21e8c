"""The checks that let every training loop trust its rows."""

import math

from ..datatypes import Index, IntBuffer, LongBuffer, Longs, Reals, Rows, Vector
from ..numpy_backend.kernels import ascending, squared_norm
from .examples import request_after, row_at
from .shuffle import scramble

MAX_COLUMN = 2**31 - 2
NO_ROW = -1


def check_rows(rows: Rows, norms: Vector) -> tuple[Index, Index, Index]:
    """Write the rows' squared norms, and look for bad columns and values.

    Return the first bad row or NO_ROW, the width that the rows need, and the length of the longest
    row whose columns do not ascend.
    """
    width = rows.width if rows.dense else 0
    longest_unsorted = 0
    for i in range(rows.height):
        request_after(rows, i)
        row = row_at(rows, i)
        norms[i] = squared_norm(row)
        low = high = 0
        if not row.dense and row.start < row.stop:
            low, high = int(row.columns[row.start]), int(row.columns[row.stop - 1])
            if not ascending(row):
                longest_unsorted = max(longest_unsorted, row.stop - row.start)
                for j in range(row.start, row.stop):
                    low, high = min(low, int(row.columns[j])), max(high, int(row.columns[j]))
            width = max(width, high + 1)
        if low < 0 or width > rows.width or not math.isfinite(float(norms[i])):
            return i, width, longest_unsorted
    return NO_ROW, width, longest_unsorted


def repeats_a_column(rows: Rows, seen: LongBuffer, mask: Index) -> bool:
    """Tell whether any row has a column twice.

    `seen` is a hash table of mask + 1 zeros, larger than any unsorted row. Each entry carries its
    row's number, so the table is never cleared.
    """
    for i in range(rows.height):
        row = row_at(rows, i)
        if not ascending(row):
            for j in range(row.start, row.stop):
                entry = (i + 1) << 31 | int(row.columns[j])
                slot = scramble(entry) & mask
                while int(seen[slot]) >> 31 == i + 1:
                    if int(seen[slot]) == entry:
                        return True
                    slot = (slot + 1) & mask
                seen[slot] = entry
    return False


def narrow_columns(wide: Longs, size: Index, narrow: IntBuffer) -> None:
    """Copy 64-bit columns into 32 bits. One that does not fit becomes -1, which checks refuse."""
    for j in range(size):
        column = int(wide[j])
        narrow[j] = column if 0 <= column <= MAX_COLUMN else -1


def encode_numbers(
    labels: Reals, size: Index, classes: Reals, count: Index, codes: IntBuffer
) -> None:
    """Write each label's position among a few sorted classes, or -1."""
    for i in range(size):
        code = -1
        for k in range(count):
            code += (k + 1) * int(labels[i] == classes[k])
        codes[i] = code
