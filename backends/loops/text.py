"""Documents to their words, and to counts of n-grams of words or of characters.

The text is UTF-8, followed by eight spare bytes. For words, the caller has already turned into
spaces whatever is outside ASCII and is no part of a word.
"""

from typing import NamedTuple

import numpy as np

from ..datatypes import Index, LongBuffer, Longs, Text, TextBuffer
from ..numpy_backend.kernels import look_ahead
from .hashing import Building, add_hashed, murmur, start_row
from .lexicon import NO_TERM, Lexicon, append_bytes, term_number

BLANK = ord(" ")
CACHED_TERMS = 1 << 19
IN_WORD = np.array([int(b > 127 or chr(b).isalnum() or b == ord("_")) for b in range(256)])


class Grams(NamedTuple):
    """Runs of `low` to `high` words or characters, whose columns the lexicon gives."""

    low: Index
    high: Index
    lexicon: Lexicon
    stop_words: Lexicon


def write_words(
    text: Text, start: Index, stop: Index, shortest: Index, words: TextBuffer, marks: LongBuffer
) -> Index:
    """Copy the words of text[start:stop] to words[marks[0]:], each followed by one space.

    Word k then starts at marks[k]. Return their count. Words of under `shortest` characters, which
    is 1 or 2, are left out.
    """
    edges = inside = 0
    for i in range(start, stop):  # note where words start and stop, with no branch on the text
        marks[edges + 1], now = i, int(IN_WORD[text[i]])
        edges += now ^ inside
        inside = now
    marks[edges + 1] = stop
    end, count = int(marks[0]), 0
    for k in range((edges + 1) // 2):
        first, size = int(marks[2 * k + 1]), int(marks[2 * k + 2]) - int(marks[2 * k + 1])
        words[append_bytes(text, first, first + size, words, end)] = BLANK
        kept = int((shortest == 1) | (size > character_size(int(text[first]))))
        end += (size + 1) * kept
        count += kept
        marks[count] = end
    return count


def character_size(lead: Index) -> Index:
    return 1 + int(lead >= 0xC0) + int(lead >= 0xE0) + int(lead >= 0xF0)


def count_words(
    text: Text,
    starts: Longs,
    size: Index,
    shortest: Index,
    grams: Grams,
    words: TextBuffer,
    marks: LongBuffer,
    out: Building,
) -> None:
    """Count each document's runs of words. Their origins are places in `words`."""
    marks[0] = 0
    for i in range(size):
        count = write_words(text, int(starts[i]), int(starts[i + 1]), shortest, words, marks)
        add_word_runs(out, grams, words, marks, 0, count)
        marks[0], out.starts[i + 1] = marks[count], out.built.entries


def count_tokens(
    words: TextBuffer, marks: LongBuffer, starts: Longs, size: Index, grams: Grams, out: Building
) -> None:
    """Like `count_words`, given the words. Document i's first is number `starts[i]`."""
    for i in range(size):
        add_word_runs(out, grams, words, marks, int(starts[i]), int(starts[i + 1]))
        out.starts[i + 1] = out.built.entries


def add_word_runs(
    out: Building, grams: Grams, words: TextBuffer, marks: LongBuffer, first: Index, stop: Index
) -> None:
    if grams.stop_words.listed.terms > 0:
        stop = drop_words(grams.stop_words, words, marks, first, stop)
    start_row(out, (stop - first) * (grams.high - grams.low + 1))
    for n in range(grams.low, grams.high + 1):
        add_runs(out, grams.lexicon, words, marks, first, stop, n, 1)


def drop_words(
    unwanted: Lexicon, words: TextBuffer, marks: LongBuffer, first: Index, stop: Index
) -> Index:
    """Close up the words from `first` to `stop` that are wanted. Return their new stop."""
    kept, start = first, int(marks[first])
    for k in range(first, stop):
        after, end = int(marks[k + 1]), int(marks[kept])
        if term_number(unwanted, words, start, after - 1) == NO_TERM:
            for j in range(after - start):
                words[end + j] = words[start + j]
            kept += 1
            marks[kept] = end + after - start
        start = after
    return kept


def add_runs(
    out: Building,
    lexicon: Lexicon,
    text: Text,
    marks: Longs,
    first: Index,
    last: Index,
    n: Index,
    gap: Index,
) -> None:
    if lexicon.mask > CACHED_TERMS:  # hashing twice takes less time than waiting for the table
        for k in range(first, last - n + 1):
            hashed = murmur(text, int(marks[k]), int(marks[k + n]) - gap, 0)
            look_ahead(lexicon.table, hashed & lexicon.mask)
    for k in range(first, last - n + 1):
        start, stop = int(marks[k]), int(marks[k + n]) - gap
        number = term_number(lexicon, text, start, stop)
        if number != NO_TERM:
            add_hashed(out, number, 1.0, start, stop)


def count_characters(
    text: Text,
    starts: Longs,
    size: Index,
    within_words: bool,
    grams: Grams,
    marks: LongBuffer,
    out: Building,
) -> None:
    """Count each document's runs of `low` to `high` characters. Their origins are places in `text`.

    To stay `within_words`, each word must have one space before and after. The runs include those,
    and a word too short for a run counts once, whole.
    """
    low, high = grams.low, grams.high
    for i in range(size):
        first, stop = int(starts[i]), int(starts[i + 1])
        start_row(out, 2 * (stop - first) * (high - low + 1))
        while first < stop - int(within_words):
            count, j = 0, first
            ended = False
            while j < stop and not ended:
                marks[count] = j
                ended = within_words and j > first and int(text[j]) == BLANK
                count += 1
                j = min(j + character_size(int(text[j])), stop)
            marks[count] = j
            for n in range(min(low, count) if within_words else low, min(high, count) + 1):
                add_runs(out, grams.lexicon, text, marks, 0, count, n, 0)
            first = j - int(within_words)
        out.starts[i + 1] = out.built.entries
