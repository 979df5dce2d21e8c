"""svmlight text to rows, and back. Each line is

    LABEL[,LABEL...] [qid:GROUP] [cost:WEIGHT] COLUMN:VALUE ... [# comment]

The text ends with a line break, followed by eight spare bytes. The parser only finds the first bad
token; the caller works out what is wrong with it.
"""

import math
from typing import NamedTuple

from ..datatypes import (
    Index,
    IntBuffer,
    LongBuffer,
    Longs,
    RealBuffer,
    Record,
    Rows,
    Text,
    TextBuffer,
    Vector,
    record,
)
from ..numpy_backend.kernels import load_word
from .checks import MAX_COLUMN
from .examples import row_at
from .numbers import INTEGER_TENS, Byte, append_digits, is_digit, read_number, read_sign

BYTE_ORDER_MARK = int.from_bytes("\ufeff".encode(), "little")
QID = int.from_bytes(b"qid:", "little")
COST = int.from_bytes(b"cost:", "little")
FAILED = -1


@record
class Tally(Record):
    """What a text held. Lines count from 1, so a line of 0 means that there was none."""

    lines: Index
    rows: Index
    entries: Index
    labels: Index
    width: Index
    unsorted: Index  # rows
    grouped: Index
    weighted: Index
    multilabel: Index
    first_unlabelled_line: Index
    bad_token: Index  # where it starts, or FAILED if there is none
    skipped: Index
    first_skipped_line: Index
    first_skipped_token: Index


class Parsed(NamedTuple):
    """Room for the rows of a text. Row i ends at entry ends[i] and at label label_ends[i]."""

    values: Vector
    columns: IntBuffer
    ends: LongBuffer
    labels: RealBuffer
    label_ends: LongBuffer
    groups: LongBuffer
    importance: RealBuffer
    tally: Tally


def is_blank(byte: Index) -> bool:
    return byte == Byte.SPACE or byte == Byte.TAB


def ends_row(byte: Index) -> bool:
    return byte == Byte.NEWLINE or byte == Byte.RETURN or byte == Byte.HASH


def ends_token(byte: Index) -> bool:
    return is_blank(byte) or ends_row(byte)


def starts_with(text: Text, i: Index, prefix: Index, size: Index) -> bool:
    return load_word(text, i) & ((1 << 8 * size) - 1) == prefix


def skip_blanks(text: Text, i: Index) -> Index:
    while is_blank(int(text[i])):
        i += 1
    return i


def parse_svmlight(
    text: Text, size: Index, label_weights: bool, multilabel: bool, skips: bool, out: Parsed
) -> bool:
    """Parse whole lines into `out`, whose tally starts at zero. Tell whether all were good.

    In a `multilabel` text, a line of nothing but spaces is a row with no labels and no features.
    If it `skips`, it passes over bad lines, and over unlabelled ones that start with no space.
    """
    tally = out.tally
    i = 0
    while i < size:
        tally.lines += 1
        start = i + 3 if starts_with(text, i, BYTE_ORDER_MARK, 3) else i
        i = skip_blanks(text, start)
        bare = multilabel and i > start and ends_row(int(text[i])) and int(text[i]) != Byte.HASH
        if bare or not ends_row(int(text[i])):
            before = (tally.labels, tally.multilabel, tally.grouped, tally.weighted)
            unlabelled, token = tally.first_unlabelled_line, i
            out.groups[tally.rows] = 0
            out.importance[tally.rows] = 1.0
            if not bare:
                i = parse_labels(text, i, label_weights and not (multilabel and i > start), out)
            if skips and i == start and not multilabel:
                i = FAILED
            if i != FAILED:
                i = parse_features(text, i, out)
            if i != FAILED:
                out.ends[tally.rows] = tally.entries
                out.label_ends[tally.rows] = tally.labels
                tally.rows += 1
            else:
                tally.labels, tally.multilabel, tally.grouped, tally.weighted = before
                if not skips:
                    return False
                i, tally.first_unlabelled_line = token, unlabelled
                if tally.skipped == 0:
                    tally.first_skipped_line, tally.first_skipped_token = (
                        tally.lines,
                        tally.bad_token,
                    )
                tally.skipped += 1
        while int(text[i]) != Byte.NEWLINE and int(text[i]) != Byte.RETURN:
            i += 1
        i += 2 if int(text[i]) == Byte.RETURN and int(text[i + 1]) == Byte.NEWLINE else 1
    return True


def parse_labels(text: Text, start: Index, label_weights: bool, out: Parsed) -> Index:
    """Parse a row's first token, if it holds labels. Return where the features start."""
    tally = out.tally
    tally.bad_token = start
    label, i = read_number(text, start)
    is_feature = int(text[i]) == Byte.COLON and not label_weights
    if is_feature or starts_with(text, start, QID, 4) or starts_with(text, start, COST, 5):
        if tally.first_unlabelled_line == 0:
            tally.first_unlabelled_line = tally.lines
        return start
    while math.isfinite(label):
        out.labels[tally.labels] = label
        tally.labels += 1
        if int(text[i]) == Byte.COLON and label_weights:
            return parse_importance(text, i + 1, out)
        if int(text[i]) != Byte.COMMA:
            return i if ends_token(int(text[i])) else FAILED
        tally.multilabel += 1
        label, i = read_number(text, i + 1)
    return FAILED


def parse_features(text: Text, i: Index, out: Parsed) -> Index:
    """Parse the rest of a row. Return where it ends."""
    tally = out.tally
    entries = tally.entries
    highest = -1
    unsorted = False
    while True:
        start = i
        if is_digit(int(text[i])):
            column, i, _ = append_digits(text, i, 0)
            if int(text[i]) != Byte.COLON or column > MAX_COLUMN:
                break
            value, i = read_number(text, i + 1)
            out.values[entries] = value
            if not (math.isfinite(float(out.values[entries])) and ends_token(int(text[i]))):
                break
            out.columns[entries] = column
            entries += 1
            unsorted |= column <= highest
            highest = max(highest, column)
            if int(text[i]) == Byte.SPACE:
                i += 1
        elif is_blank(int(text[i])):
            i += 1
        elif ends_row(int(text[i])):
            tally.entries = entries
            tally.width = max(tally.width, highest + 1)
            tally.unsorted += int(unsorted)
            return i
        else:
            i = parse_keyword(text, i, out)
            if i == FAILED:
                break
    tally.bad_token = start
    return FAILED


def parse_keyword(text: Text, i: Index, out: Parsed) -> Index:
    if starts_with(text, i, COST, 5):
        return parse_importance(text, i + 5, out)
    if not starts_with(text, i, QID, 4):
        return FAILED
    sign, start = read_sign(text, i + 4)
    group, i, dropped = append_digits(text, start, 0)
    out.groups[out.tally.rows] = sign * group
    out.tally.grouped += 1
    return i if i > start and dropped == 0 and ends_token(int(text[i])) else FAILED


def parse_importance(text: Text, i: Index, out: Parsed) -> Index:
    importance, i = read_number(text, i)
    importance *= float(out.importance[out.tally.rows])
    out.importance[out.tally.rows] = importance
    out.tally.weighted += 1
    return i if 0.0 <= importance < math.inf and ends_token(int(text[i])) else FAILED


class Numerals(NamedTuple):
    """The text of a run of rows: numbers that each end in a comma, in the rows' order."""

    labels: Text
    label_starts: Longs  # row i has label_starts[i + 1] - label_starts[i] labels
    groups: Text
    grouped: bool
    importance: Text
    weighted: bool
    values: Text


def format_svmlight(rows: Rows, numerals: Numerals, out: TextBuffer) -> Index:
    """Lay out the numerals as lines, leaving zeros out of dense rows. Return the text's length."""
    size = label = group = importance = value = 0
    for i in range(rows.height):
        line_start = size
        for k in range(int(numerals.label_starts[i + 1] - numerals.label_starts[i])):
            size = write_bytes(out, size, int(Byte.COMMA), min(k, 1))
            label, size = copy_numeral(numerals.labels, label, out, size)
        if numerals.grouped:
            size = write_bytes(out, size, QID << 8 | int(Byte.SPACE), 5)
            group, size = copy_numeral(numerals.groups, group, out, size)
        if numerals.weighted:
            size = write_bytes(out, size, COST << 8 | int(Byte.SPACE), 6)
            importance, size = copy_numeral(numerals.importance, importance, out, size)
        row = row_at(rows, i)
        for j in range(row.start, row.stop):
            feature_start = size
            size = write_column(out, size, j - row.start if row.dense else int(row.columns[j]))
            value, size = copy_numeral(numerals.values, value, out, size)
            if row.dense and row.values[j] == 0.0:
                size = feature_start
        if size == line_start:  # a blank line would not be read as a row
            size = write_bytes(out, write_column(out, size, 0), int(Byte.ZERO), 1)
        size = write_bytes(out, size, int(Byte.NEWLINE), 1)
    return size


def write_bytes(out: TextBuffer, size: Index, word: Index, count: Index) -> Index:
    for k in range(count):
        out[size + k] = word >> 8 * k & 255
    return size + count


def write_column(out: TextBuffer, size: Index, column: Index) -> Index:
    """Write " COLUMN:"."""
    digits = 1
    while column >= int(INTEGER_TENS[digits]):
        digits += 1
    out[size] = int(Byte.SPACE)
    for k in range(digits):
        out[size + digits - k] = int(Byte.ZERO) + column % 10
        column //= 10
    return write_bytes(out, size + digits + 1, int(Byte.COLON), 1)


def copy_numeral(text: Text, i: Index, out: TextBuffer, size: Index) -> tuple[Index, Index]:
    """Copy the numeral at text[i], less any final ".0". Return where both texts continue."""
    start = i
    while int(text[i]) != Byte.COMMA:
        out[size] = text[i]
        size += 1
        i += 1
    if i - start > 2 and int(text[i - 2]) == Byte.POINT and int(text[i - 1]) == Byte.ZERO:
        size -= 2
    return i + 1, size
