"""Documents to their words, and to hashed n-grams of words or of characters.

The text is UTF-8, followed by eight spare bytes. For words, the caller has already turned into
spaces whatever is outside ASCII and is no part of a word.
"""

import numpy as np

from ..datatypes import Index, LongBuffer, Longs, Text, TextBuffer
from ..numpy_backend.kernels import load_word, store_word
from .hashing import Building, add_hashed, murmur, start_row

BLANK = ord(" ")
IN_WORD = np.array([int(b > 127 or chr(b).isalnum() or b == ord("_")) for b in range(256)])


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
        store_word(words, end, load_word(text, first))
        for j in range(8, size, 8):
            store_word(words, end + j, load_word(text, first + j))
        words[end + size] = BLANK
        kept = int((shortest == 1) | (size > character_size(int(text[first]))))
        end += (size + 1) * kept
        count += kept
        marks[count] = end
    return count


def character_size(lead: Index) -> Index:
    return 1 + int(lead >= 0xC0) + int(lead >= 0xE0) + int(lead >= 0xF0)


def split_words(
    text: Text,
    starts: Longs,
    size: Index,
    shortest: Index,
    words: TextBuffer,
    marks: LongBuffer,
    counts: LongBuffer,
) -> Index:
    """Write out each document's words, and how many it has. Return where they end."""
    marks[0] = 0
    for i in range(size):
        counts[i] = write_words(text, int(starts[i]), int(starts[i + 1]), shortest, words, marks)
        marks[0] = marks[counts[i]]
    return int(marks[0])


def hash_words(
    text: Text,
    starts: Longs,
    size: Index,
    shortest: Index,
    low: Index,
    high: Index,
    words: TextBuffer,
    marks: LongBuffer,
    out: Building,
) -> None:
    """Count each document's runs of `low` to `high` words. Their origins are places in `words`."""
    marks[0] = 0
    for i in range(size):
        count = write_words(text, int(starts[i]), int(starts[i + 1]), shortest, words, marks)
        start_row(out, count * (high - low + 1))
        for n in range(low, high + 1):
            add_runs(out, words, marks, count, n, 1)
        marks[0], out.starts[i + 1] = marks[count], out.built.entries


def add_runs(out: Building, text: Text, marks: Longs, count: Index, n: Index, gap: Index) -> None:
    for k in range(count - n + 1):
        start, stop = int(marks[k]), int(marks[k + n]) - gap
        add_hashed(out, murmur(text, start, stop, 0), 1.0, start, stop)


def hash_characters(
    text: Text,
    starts: Longs,
    size: Index,
    within_words: bool,
    low: Index,
    high: Index,
    marks: LongBuffer,
    out: Building,
) -> None:
    """Count each document's runs of `low` to `high` characters. Their origins are places in `text`.

    To stay `within_words`, each word must have one space before and after. The runs include those,
    and a word too short for a run counts once, whole.
    """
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
                add_runs(out, text, marks, count, n, 0)
            first = j - int(within_words)
        out.starts[i + 1] = out.built.entries
