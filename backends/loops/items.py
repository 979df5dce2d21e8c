"""Reading Python's own dicts and lists of tokens.

A loop cannot touch Python's objects, and Python is slow to visit each one. But `marshal` writes a
list of them out in one call. An object is a byte for its type, and then a count, a number, or for a
dict its keys and values and a closing byte. In version 4, an object that may come again has the top
bit of its type set, and is from then on given by its number among those. The reader gives up at any
type that it does not expect, and at a container that comes again. The caller then takes a slower
way.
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
NUMBERED = 0x80


class Marshalled(IntEnum):
    LIST = ord("[")
    TUPLE = ord("(")
    SHORT_TUPLE = ord(")")
    DICT = ord("{")
    END_OF_DICT = ord("0")
    TEXT = ord("u")
    INTERNED_TEXT = ord("t")
    ASCII = ord("a")
    INTERNED_ASCII = ord("A")
    SHORT_ASCII = ord("z")
    SHORT_INTERNED_ASCII = ord("Z")
    INT = ord("i")
    FLOAT = ord("g")
    YES = ord("T")
    NO = ord("F")
    AGAIN = ord("r")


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
    numbered: LongBuffer  # how many objects have a number, and then where each is
    most_items: Index
    most_text: Index  # beside its spare bytes


def read_items(data: Text, size: Index, form: Index, items: Items) -> Index:
    """Read a list of `size` rows. Return how many items they have, or NOT_PLAIN."""
    items.marks[0] = 0
    items.numbered[0] = 0
    at, k = visit(data, 0, items) + 5, 0
    for i in range(size):
        visit(data, at, items)
        if kind_at(data, at) == Marshalled.DICT and form <= RowForm.DICT:
            at += 1
            while at > 0 and int(data[at]) != Marshalled.END_OF_DICT:
                at, k = read_pair(data, at, items, k), k + 1
            at += int(at > 0)
        elif is_sequence(kind_at(data, at)) and form != RowForm.DICT:
            at, count = contents(data, at)
            stop = k + count
            while at > 0 and k < stop:
                at, k = read_element(data, at, form, items, k), k + 1
        else:
            return NOT_PLAIN
        if at == NOT_PLAIN:
            return NOT_PLAIN
        items.starts[i + 1] = k
    return k


def visit(data: Text, at: Index, items: Items) -> Index:
    """Return where an object is written in full. Each must be visited once, to number it."""
    if int(data[at]) == Marshalled.AGAIN:
        return int(items.numbered[1 + (load_word(data, at + 1) & LOW_HALF)])
    if int(data[at]) >= NUMBERED:
        items.numbered[0] += 1
        items.numbered[items.numbered[0]] = at
    return at


def kind_at(data: Text, at: Index) -> Index:
    return int(data[at]) & (NUMBERED - 1)


def is_sequence(kind: Index) -> bool:
    return kind == Marshalled.LIST or kind == Marshalled.TUPLE or kind == Marshalled.SHORT_TUPLE


def is_short_text(kind: Index) -> bool:
    return kind == Marshalled.SHORT_ASCII or kind == Marshalled.SHORT_INTERNED_ASCII


def is_text(kind: Index) -> bool:
    is_ascii = is_short_text(kind) or kind == Marshalled.ASCII or kind == Marshalled.INTERNED_ASCII
    return is_ascii or kind == Marshalled.TEXT or kind == Marshalled.INTERNED_TEXT


def contents(data: Text, at: Index) -> tuple[Index, Index]:
    """Return where a text's bytes or a sequence's elements start, and how many there are."""
    if is_short_text(kind_at(data, at)) or kind_at(data, at) == Marshalled.SHORT_TUPLE:
        return at + 2, int(data[at + 1])
    return at + 5, load_word(data, at + 1) & LOW_HALF


def read_element(data: Text, at: Index, form: Index, items: Items, k: Index) -> Index:
    """Read item k. Like the next two, return where the next object is, or NOT_PLAIN."""
    place = visit(data, at, items)
    if form == RowForm.PAIRS:
        first, count = contents(data, at)
        is_pair = is_sequence(kind_at(data, at)) and count == 2
        return read_pair(data, first, items, k) if is_pair else NOT_PLAIN
    at = read_name(data, at, place, items, k, int(items.marks[k]))
    if at != NOT_PLAIN:
        items.key_sizes[k], items.values[k] = 0, 1.0
    return at


def read_name(data: Text, at: Index, place: Index, items: Items, k: Index, end: Index) -> Index:
    start, size = contents(data, place)
    if not is_text(kind_at(data, place)) or k >= items.most_items or end + size >= items.most_text:
        return NOT_PLAIN
    end = append_bytes(data, start, start + size, items.text, end)
    items.text[end], items.marks[k + 1] = BLANK, end + 1
    return start + size if place == at else at + 5


def read_pair(data: Text, at: Index, items: Items, k: Index) -> Index:
    place = visit(data, at, items)
    at = read_name(data, at, place, items, k, int(items.marks[k]))
    if at == NOT_PLAIN:
        return NOT_PLAIN
    place = visit(data, at, items)
    kind, end = kind_at(data, place), int(items.marks[k + 1])
    items.key_sizes[k] = end - 1 - int(items.marks[k])
    if kind == Marshalled.FLOAT:
        items.value_bits[k] = load_word(data, place + 1)
        return at + 9 if place == at else at + 5
    if kind == Marshalled.INT:
        items.values[k] = float(shift_left(load_word(data, place + 1), 32) >> 32)
        return at + 5
    items.values[k] = float(kind != Marshalled.NO)
    if kind == Marshalled.YES or kind == Marshalled.NO:
        return at + 1
    items.text[end - 1] = EQUALS_SIGN
    return read_name(data, at, place, items, k, end)


def hash_items(items: Items, size: Index, keyed: bool, names: LongBuffer, keys: LongBuffer) -> None:
    """Write the hash of each item's name and, if `keyed`, of its key."""
    for k in range(size):
        start = int(items.marks[k])
        names[k] = murmur(items.text, start, int(items.marks[k + 1]) - 1, 0)
        if keyed:
            keys[k] = murmur(items.text, start, start + int(items.key_sizes[k]), 0)
