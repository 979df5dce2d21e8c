"""Reading Python's own dicts and lists of tokens.

A loop cannot touch Python's objects, and Python is slow to visit each one. But `marshal` writes a
list of them out in one call. In its version 2, an object is a byte for its type, and then a count
of four bytes, a number, or for a dict its keys and values and a closing byte. The reader gives up
at any type that it does not expect, and the caller then takes a slower way.
"""

from enum import IntEnum
from typing import NamedTuple

from ..datatypes import Index, LongBuffer, RealBuffer, Text, TextBuffer
from ..numpy_backend.kernels import load_word, shift_left
from .hashing import murmur
from .lexicon import append_bytes
from .numbers import LOW_HALF
from .text import BLANK

EQUALS_SIGN = ord("=")
NOT_PLAIN = -1


class Marshalled(IntEnum):
    LIST = ord("[")
    TUPLE = ord("(")
    DICT = ord("{")
    END_OF_DICT = ord("0")
    TEXT = ord("u")
    INT = ord("i")
    FLOAT = ord("g")
    YES = ord("T")
    NO = ord("F")


class RowForm(IntEnum):
    DICT_OR_TOKENS = 0
    DICT = 1
    TOKENS = 2
    PAIRS = 3


class Items(NamedTuple):
    """Row i's items start at `starts[i]`. Item k's name is at `text[marks[k]]`, before a space.

    A value that is text makes the name "key=value". A token has a key of no length.
    """

    text: TextBuffer
    marks: LongBuffer
    key_sizes: LongBuffer
    values: RealBuffer
    value_bits: LongBuffer  # the same memory
    starts: LongBuffer


def read_items(data: Text, size: Index, form: Index, items: Items) -> Index:
    """Read a list of `size` rows. Return how many items they have, or NOT_PLAIN."""
    at, k = 5, 0
    items.marks[0] = 0
    for i in range(size):
        if int(data[at]) == Marshalled.DICT and form <= RowForm.DICT:
            at += 1
            while at > 0 and int(data[at]) != Marshalled.END_OF_DICT:
                at, k = read_pair(data, at, items, k), k + 1
            at += int(at > 0)
        elif is_sequence(int(data[at])) and form != RowForm.DICT:
            stop, at = k + count_after(data, at), at + 5
            while at > 0 and k < stop:
                at, k = read_element(data, at, form, items, k), k + 1
        else:
            return NOT_PLAIN
        if at == NOT_PLAIN:
            return NOT_PLAIN
        items.starts[i + 1] = k
    return k


def is_sequence(kind: Index) -> bool:
    return kind == Marshalled.LIST or kind == Marshalled.TUPLE


def count_after(data: Text, at: Index) -> Index:
    return load_word(data, at + 1) & LOW_HALF


def read_element(data: Text, at: Index, form: Index, items: Items, k: Index) -> Index:
    """Read item k. Like the next two, return where the next object is, or NOT_PLAIN."""
    if form == RowForm.PAIRS:
        is_pair = is_sequence(int(data[at])) and count_after(data, at) == 2
        return read_pair(data, at + 5, items, k) if is_pair else NOT_PLAIN
    items.key_sizes[k], items.values[k] = 0, 1.0
    return read_name(data, at, items, k, int(items.marks[k]))


def read_name(data: Text, at: Index, items: Items, k: Index, end: Index) -> Index:
    if int(data[at]) != Marshalled.TEXT:
        return NOT_PLAIN
    stop = at + 5 + count_after(data, at)
    end = append_bytes(data, at + 5, stop, items.text, end)
    items.text[end], items.marks[k + 1] = BLANK, end + 1
    return stop


def read_pair(data: Text, at: Index, items: Items, k: Index) -> Index:
    at = read_name(data, at, items, k, int(items.marks[k]))
    if at == NOT_PLAIN:
        return NOT_PLAIN
    kind, end = int(data[at]), int(items.marks[k + 1])
    items.key_sizes[k] = end - 1 - int(items.marks[k])
    if kind == Marshalled.FLOAT:
        items.value_bits[k] = load_word(data, at + 1)
        return at + 9
    if kind == Marshalled.INT:
        items.values[k] = float(shift_left(load_word(data, at + 1), 32) >> 32)
        return at + 5
    items.values[k] = float(kind != Marshalled.NO)
    if kind == Marshalled.YES or kind == Marshalled.NO:
        return at + 1
    items.text[end - 1] = EQUALS_SIGN
    return read_name(data, at, items, k, end)


def hash_items(items: Items, size: Index, keyed: bool, names: LongBuffer, keys: LongBuffer) -> None:
    """Write the hash of each item's name and, if `keyed`, of its key."""
    for k in range(size):
        start = int(items.marks[k])
        names[k] = murmur(items.text, start, int(items.marks[k + 1]) - 1, 0)
        if keyed:
            keys[k] = murmur(items.text, start, start + int(items.key_sizes[k]), 0)
