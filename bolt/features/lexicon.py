"""Terms and their numbers. The loops are in `bolt_backends.loops.lexicon`."""

from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.lexicon import (
    Lexicon,
    Listed,
    Lookup,
    extend_keys,
    gather_terms,
    index_terms,
)
from bolt_backends.registry import fastest

from ..data.matrix import INT64
from ..errors import DataError
from .documents import SPARE_BYTES, encoded

MOST_TERMS = 1 << 30


class Vocabulary:
    """Terms in the order of their columns, as UTF-8. Term k starts at `text[marks[k]]`."""

    def __init__(self, text: Array, marks: Array) -> None:
        self.text, self.marks = np.require(text, None, "W"), np.require(marks, None, "W")

    @classmethod
    def of(cls, terms: list[str]) -> Self:
        return cls(*encoded(terms)[:2])

    def __len__(self) -> int:
        return len(self.marks) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.text, self.marks)

    @cached_property
    def lexicon(self) -> Lexicon:
        return _indexed(Lookup.FIND, self.text, self.marks, len(self), len(self))

    def terms(self) -> list[str]:
        text, marks = self.text[: self.marks[-1]], self.marks
        whole = text.tobytes().decode(errors="surrogatepass")
        if len(whole) < len(text):
            marks = marks - np.flatnonzero(text & 0xC0 == 0x80).searchsorted(marks)
        return [whole[start:stop] for start, stop in pairwise(marks.tolist())]

    def take(self, chosen: Array) -> Self:
        starts, stops = self.marks[chosen], self.marks[1:][chosen]
        marks = np.zeros(len(chosen) + 1, INT64)
        np.cumsum(stops - starts, out=marks[1:])
        text = np.zeros(marks[-1] + SPARE_BYTES, np.uint8)
        fastest(gather_terms)(self.text, starts, stops, len(chosen), text)
        return type(self)(text, marks)

    def in_order(self, chosen: Array) -> Array:
        """Return the chosen numbers, of terms that all differ, in the order that `sorted` gives.

        Each round sorts the terms that are still tied, by their next few bytes.
        """
        order, tied = chosen.copy(), np.arange(len(chosen))
        keys, depth = np.zeros(len(chosen), INT64), 0
        while len(tied):
            own, count = order[tied], (63 - int(keys[-1]).bit_length()) // 8
            starts, stops = self.marks[own] + depth, self.marks[1:][own]
            fastest(extend_keys)(self.text, starts, stops, len(own), count, keys)
            ranks = keys.argsort()
            order[tied], keys = own[ranks], keys[ranks]
            differs = np.ones(len(keys) + 1, bool)
            np.not_equal(keys[1:], keys[:-1], out=differs[1:-1])
            still = np.flatnonzero(~(differs[:-1] & differs[1:]))
            tied, keys, depth = tied[still], differs[still].cumsum(dtype=INT64), depth + count
        return order


class Collector:
    """A lexicon that grows by the terms that it meets."""

    def __init__(self) -> None:
        self._lexicon = HASHING

    def with_room(self, terms: int, size: int) -> Lexicon:
        """Return the lexicon, able to take this many more terms of this many bytes in all."""
        _, text, marks, *_, listed = self._lexicon
        count, end = listed.terms, int(marks[listed.terms])
        if count + terms > MOST_TERMS:
            raise DataError(f"the vocabulary could pass {MOST_TERMS:,} terms; hash them instead")
        if end + size + SPARE_BYTES > len(text):
            text = _enlarged(text[:end], 2 * end + size + SPARE_BYTES)
            self._lexicon = self._lexicon._replace(text=text)
        if count + terms >= len(marks) - 1:
            room = 3 * count + terms + 1
            marks = _enlarged(marks[: count + 1], room + 1)
            self._lexicon = _indexed(Lookup.GROW, text, marks, count, room)
        return self._lexicon

    def vocabulary(self) -> Vocabulary:
        lexicon = self._lexicon
        return Vocabulary(lexicon.text, lexicon.marks[: lexicon.listed.terms + 1])


def _enlarged(array: Array, size: int) -> Array:
    larger = np.empty(size, array.dtype)
    larger[: len(array)] = array
    return larger


def _indexed(lookup: Lookup, text: Array, marks: Array, count: int, room: int) -> Lexicon:
    table = np.zeros(1 << (3 * room // 2 + 1).bit_length(), INT64)
    lexicon = Lexicon(int(lookup), text, marks, table, len(table) - 1, Listed(count))
    fastest(index_terms)(lexicon)
    return lexicon


HASHING = Lexicon(
    int(Lookup.HASH), np.zeros(0, np.uint8), np.zeros(1, INT64), np.zeros(1, INT64), 0, Listed()
)
