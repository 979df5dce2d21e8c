"""A numbered list of terms, with a hash table that finds a term's number from its bytes.

All text is followed by eight spare bytes. An entry of the table holds a term's hash above its
number plus 1, so an empty entry is 0.
"""

from enum import IntEnum
from typing import NamedTuple

from ..datatypes import Index, LongBuffer, Longs, Record, Text, TextBuffer, record
from ..numpy_backend.kernels import load_word, store_word
from .hashing import murmur

TERM_BITS = 2**31 - 1
NO_TERM = -1


class Lookup(IntEnum):
    HASH = 0  # there is no list, and a term's hash stands for its number
    FIND = 1
    GROW = 2  # a new term joins the list, which must have room


@record
class Listed(Record):
    terms: Index


class Lexicon(NamedTuple):
    """Term k is `text[marks[k]:marks[k + 1]]`. The table has `mask` + 1 entries."""

    lookup: Index
    text: TextBuffer
    marks: LongBuffer
    table: LongBuffer
    mask: Index
    listed: Listed


def term_number(lexicon: Lexicon, text: Text, start: Index, stop: Index) -> Index:
    """Return the number of text[start:stop], or NO_TERM."""
    hashed = murmur(text, start, stop, 0)
    if lexicon.lookup == Lookup.HASH:
        return hashed
    place = hashed & lexicon.mask
    while lexicon.table[place] != 0:
        entry = int(lexicon.table[place])
        if entry >> 31 == hashed and is_term(lexicon, (entry & TERM_BITS) - 1, text, start, stop):
            return (entry & TERM_BITS) - 1
        place = (place + 1) & lexicon.mask
    if lexicon.lookup == Lookup.FIND:
        return NO_TERM
    k = lexicon.listed.terms
    lexicon.marks[k + 1] = append_bytes(text, start, stop, lexicon.text, int(lexicon.marks[k]))
    lexicon.table[place], lexicon.listed.terms = hashed << 31 | (k + 1), k + 1
    return k


def is_term(lexicon: Lexicon, k: Index, text: Text, start: Index, stop: Index) -> bool:
    own = int(lexicon.marks[k])
    if int(lexicon.marks[k + 1]) - own != stop - start:
        return False
    while stop - start >= 8:
        if load_word(text, start) != load_word(lexicon.text, own):
            return False
        start, own = start + 8, own + 8
    differences = load_word(text, start) ^ load_word(lexicon.text, own)
    return differences & ((1 << 8 * (stop - start)) - 1) == 0


def append_bytes(text: Text, start: Index, stop: Index, out: TextBuffer, end: Index) -> Index:
    """Copy text[start:stop] to out[end:], and up to eight bytes more. Return the new end."""
    store_word(out, end, load_word(text, start))
    for j in range(8, stop - start, 8):
        store_word(out, end + j, load_word(text, start + j))
    return end + stop - start


def index_terms(lexicon: Lexicon) -> None:
    """Fill a table of zeros. Of terms that are the same, the last is the one found."""
    for back in range(lexicon.listed.terms):
        k = lexicon.listed.terms - 1 - back
        hashed = murmur(lexicon.text, int(lexicon.marks[k]), int(lexicon.marks[k + 1]), 0)
        place = hashed & lexicon.mask
        while lexicon.table[place] != 0:
            place = (place + 1) & lexicon.mask
        lexicon.table[place] = hashed << 31 | (k + 1)


def gather_terms(text: Text, starts: Longs, stops: Longs, size: Index, out: TextBuffer) -> None:
    end = 0
    for k in range(size):
        end = append_bytes(text, int(starts[k]), int(stops[k]), out, end)


def extend_keys(
    text: Text, starts: Longs, stops: Longs, size: Index, count: Index, keys: LongBuffer
) -> None:
    """Shift `count` bytes of each term into its key, so that keys sort as terms do.

    Each byte counts as one more, and the term's end as 0. UTF-8 has no byte of 255.
    """
    for k in range(size):
        key, start, stop = int(keys[k]), int(starts[k]), int(stops[k])
        for j in range(start, start + count):
            key = key << 8 | (int(text[min(j, stop)]) + 1) * int(j < stop)
        keys[k] = key
