"""Cases for the loops that make features."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..datatypes import Array
from ..loops import fields, hashing, reweigh
from ..loops.text import hash_characters, hash_words, split_words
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


def hashed_text(samples: Samples) -> Iterator[Case]:
    documents = _documents("a é bb, a_long_word_of_twenty bb!", "", " x ", "日本 語", " 😀 of it ")
    yield Case(hashing.write_hashes, (*documents, _longs()))
    for width, flag in product((7, 1024), (False, True)):
        room = (np.zeros(_ROOM, np.uint8), _longs())
        yield Case(split_words, (*documents, 1 + flag, *room, _longs()))
        yield Case(hash_words, (*documents, 1 + flag, 1, 2, *room, _building(samples, width)))
        yield Case(hash_characters, (*documents, flag, 2, 4, _longs(), _building(samples, width)))


def hashed_fields(samples: Samples) -> Iterator[Case]:
    named = fields.Named(_longs(), _longs(), np.zeros(_ROOM), _longs())
    lines = _documents("|a:2 x y:.5 z:0|b  u v ", "| w w ", " ")
    for each in (lines, _documents("|a x:y ")):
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
        for k in range(3):
            how = reweigh.Weighing(k, k > 0, lookup, 200, samples.vector(), (k + 1) % 3)
            yield Case(reweigh.reweigh, (rows, how, *room, _longs()))


GROUPS = (hashed_text, hashed_fields, weighing)
