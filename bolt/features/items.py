"""Dicts and lists of tokens as flat arrays. The loops are in `bolt_backends.loops.items`."""

import marshal
from typing import Any

import numpy as np

from bolt_backends.loops.fields import Named
from bolt_backends.loops.items import NOT_PLAIN, Items, RowForm, hash_items, read_items
from bolt_backends.registry import fastest

from ..data.matrix import INT64
from .documents import SPARE_BYTES

_FORMAT = 2
_SMALLEST_ITEM = 5  # bytes


def plain_items(rows: list[Any], form: RowForm) -> Items | None:
    """Return the rows' items, if all that they hold is exactly a str, float, small int or bool."""
    try:
        data = np.frombuffer(marshal.dumps([*rows, bytes(SPARE_BYTES)], _FORMAT), np.uint8)
    except ValueError:
        return None
    marks, key_sizes, bits = np.empty((3, len(data) // _SMALLEST_ITEM), INT64)
    text, starts = np.empty(len(data), np.uint8), np.zeros(len(rows) + 1, INT64)
    values = bits.view(float)
    items = Items(text, marks, key_sizes, values, bits, starts)
    count = fastest(read_items)(data, len(rows), int(form), items)
    if count == NOT_PLAIN:
        return None
    return Items(text, marks[: count + 1], key_sizes[:count], values[:count], bits[:count], starts)


def hashed_items(items: Items, keyed: bool) -> Named:
    """Return the items by their hashes. Only if `keyed` do they have their fields'."""
    names, keys = np.empty((2, len(items.values)), INT64)
    fastest(hash_items)(items, len(names), keyed, names, keys)
    return Named(names, keys, items.values, items.starts)
