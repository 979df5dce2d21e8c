"""Dicts and lists of tokens as flat arrays. The loops are in `bolt_backends.loops.items`."""

import marshal
from typing import Any

import numpy as np

from bolt_backends.loops.fields import Named
from bolt_backends.loops.items import Items, RowForm, hash_items, read_items
from bolt_backends.registry import fastest

from ..data.matrix import INT64
from .documents import SPARE_BYTES

# Of marshal's format, each with its room for text in bytes a byte. The first is twice as fast. The
# second writes everything out in full, so its text always fits and no row is given by number.
_VERSIONS = {4: 6, 2: 1}
_OBJECTS_AN_ITEM = 3


def plain_items(rows: list[Any], form: RowForm) -> Items | None:
    """Return the rows' items, if all that they hold is exactly a str, float, small int or bool."""
    if not set(map(type, rows)) <= {dict, list, tuple}:
        return None
    count = sum(map(len, rows))
    marks, key_sizes, bits = np.empty(count + 1, INT64), *np.empty((2, count), INT64)
    starts = np.zeros(len(rows) + 1, INT64)
    numbered = np.empty(_OBJECTS_AN_ITEM * (count + 1) + len(rows) + 2, INT64)
    for version, growth in _VERSIONS.items():
        try:
            data = np.frombuffer(marshal.dumps([*rows, bytes(SPARE_BYTES)], version), np.uint8)
        except ValueError:
            return None
        room = growth * len(data)
        text = np.empty(room + SPARE_BYTES, np.uint8)
        items = Items(text, marks, key_sizes, bits.view(float), bits, starts, numbered, count, room)
        if fastest(read_items)(data, len(rows), int(form), items) == count:
            return items
    return None


def hashed_items(items: Items, keyed: bool) -> Named:
    """Return the items by their hashes. Only if `keyed` do they have their fields'."""
    names, keys = np.empty((2, len(items.values)), INT64)
    fastest(hash_items)(items, len(names), keyed, names, keys)
    return Named(names, keys, items.values, items.starts)
