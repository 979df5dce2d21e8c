"""Cases for the loops that make features."""

import marshal
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from ..datatypes import Array
from ..loops import fields, hashing, items, lexicon, reweigh
from ..loops.text import Grams, count_characters, count_tokens, count_words
from .samples import WIDTH, Case, Samples, text

_ROOM = 600


def _documents(*documents: str) -> tuple[Array, Array, int]:
    encoded = [document.encode() for document in documents]
    return text(b"".join(encoded)), np.cumsum([0, *map(len, encoded)]), len(encoded)


def _longs(size: int = _ROOM) -> Array:
    return np.zeros(size, np.int64)


def _building(samples: Samples, width: int) -> hashing.Building:
    columns, table = np.zeros(_ROOM, np.int32), np.zeros(8 * _ROOM, np.int32)
    arrays = (np.zeros(_ROOM, samples.precision), columns, _longs(), _longs(2 * _ROOM), table)
    return hashing.Building(*arrays, hashing.Built(), width, width % 2 == 1, True)


def _lexicon(lookup: lexicon.Lookup, *terms: str) -> lexicon.Lexicon:
    (own, marks, size), room = _documents(*terms), 8 * _ROOM
    arrays = np.resize(own, room), np.resize(marks, room), _longs(1024)
    listed = lexicon.Lexicon(int(lookup), *arrays, 1023, lexicon.Listed(size))
    lexicon.index_terms(listed)
    return listed


def hashed_text(samples: Samples) -> Iterator[Case]:
    documents = _documents("a é bb, a_long_word_of_twenty bb!", "", " x ", "日本 語", " 😀 of it ")
    yield Case(hashing.write_hashes, (*documents, _longs()))
    for lookup, width, flag in product(lexicon.Lookup, (7, 1024), (False, True)):
        terms = _lexicon(lookup, "bb", "a_long_word_of_twenty", "of it")
        grams = Grams(1, 2 + flag, terms, _lexicon(lexicon.Lookup.FIND, *["é", "of"] * flag))
        room = (np.zeros(_ROOM, np.uint8), _longs())
        yield Case(count_words, (*documents, 1 + flag, grams, *room, _building(samples, width)))
        yield Case(count_characters, (*documents, flag, grams, _longs(), _building(samples, width)))
        words, marks, _ = _documents("of ", "bb ", "a b ", "bb ", "é ")
        lists = (words.copy(), marks, np.array([0, 4, 4, 5]), 3)
        yield Case(count_tokens, (*lists, grams, _building(samples, width)))


def listed_terms(samples: Samples) -> Iterator[Case]:
    words = ("b", "", "a_long_word_of_twenty", "é", "b")
    terms = _lexicon(lexicon.Lookup.FIND, *words)
    yield Case(lexicon.index_terms, (terms._replace(table=_longs(1024)),))
    chosen = (terms.text, terms.marks[[2, 1, 3]], terms.marks[[3, 2, 4]], 3)
    yield Case(lexicon.gather_terms, (*chosen, np.zeros(_ROOM, np.uint8)))
    yield Case(lexicon.extend_keys, (*chosen, 5, np.arange(3)))


def plain_objects(samples: Samples) -> Iterator[Case]:
    row = {"a": -3, "a_long_key": "é", "b": 0.25, "c": True, "d": False}
    batches: tuple[Any, ...] = (
        [row, {}],
        [["x", "yy"], ("z",)],
        [list(row.items())],
        [{"a": None}],
        [[1]],
        [row, dict(row), {"a" * 300: "é" * 9}, {"a" * 300: 1}],
        [row, row],
    )
    for rows, form, version in product(batches, items.RowForm, (2, 4)):
        room = (np.zeros(_ROOM, np.uint8), _longs(), _longs(), np.zeros(_ROOM), _longs(), _longs())
        out = items.Items(*room, _longs(), 20, _ROOM - 16)
        given = (text(marshal.dumps(rows, version)), len(rows), int(form), out)
        yield Case(items.read_items, given, True)
        count = items.read_items(*given)
        yield Case(items.hash_items, (out, count, True, _longs(), _longs()))


def hashed_fields(samples: Samples) -> Iterator[Case]:
    named = fields.Named(_longs(), _longs(), np.zeros(_ROOM), _longs())
    lines = _documents("|a:2 x y:.5 z:0|b  u v ", "| w w ", " ")
    for each in (lines, _documents("|a x:y z:é w:nano u:NaN "), _documents("|a:b x ")):
        yield Case(fields.read_namespaces, (*each, named, _longs()), True)
    fields.read_namespaces(*lines, named, _longs())
    crosses = named.fields[[0, 3, 3, 3]]
    yield Case(fields.most_entries, (named, 3, crosses, 2, _longs()))
    yield Case(fields.hash_fields, (named, 3, crosses, 2, _building(samples, 101)))


def weighing(samples: Samples) -> Iterator[Case]:
    lookup = samples.random.integers(-1, 50, 200).astype(np.int32)
    for rows in samples.matrices():
        rows.values[::3] *= 20
        room = (0 * rows.values, np.zeros(len(rows.values), np.int32))
        yield Case(reweigh.count_rows, (rows, np.zeros(WIDTH, np.int32)))
        ends = np.arange(rows.height) * rows.width if rows.dense else rows.starts
        yield Case(reweigh.append_block, (rows, 5, ends.copy(), *room), True)
        if not rows.dense:
            yield Case(reweigh.sort_rows, (rows, _longs(), np.zeros(_ROOM, np.int32), *room), True)
        for k in range(3):
            how = reweigh.Weighing(k, k > 0, lookup, 200, k > 0, samples.vector(), (k + 1) % 3)
            yield Case(reweigh.reweigh, (rows, how, *room, _longs()))

    yield Case(reweigh.shell_sort, (samples.order(99).astype(np.int64), 99, 99))


GROUPS = (hashed_text, listed_terms, plain_objects, hashed_fields, weighing)
