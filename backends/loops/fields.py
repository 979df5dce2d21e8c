"""Named features in fields: reading Vowpal Wabbit's, and hashing them with their crosses."""

import math
from typing import NamedTuple

from ..datatypes import Index, LongBuffer, Longs, RealBuffer, Text
from ..numpy_backend.kernels import load_word
from .hashing import Building, absorbed, add_hashed, avalanched, murmur, start_row
from .numbers import LOW_HALF, Byte, read_number
from .svmlight import is_blank

BAR, SMALL_A, SMALL_Z = b"|az"
LOWER_CASE = 0x2020202020202020
NAN_WORD, INF_WORD, INFINITY_WORD = (
    int.from_bytes(word, "little") for word in (b"nan", b"inf", b"infinity")
)


class Named(NamedTuple):
    """Each feature's hash, its field's hash and its value. Row i's start at `starts[i]`."""

    hashes: LongBuffer
    fields: LongBuffer
    values: RealBuffer
    starts: LongBuffer


def field_span(named: Named, first: Index, stop: Index, field: Index) -> tuple[Index, Index]:
    """Narrow a row's features to those from a field's first to its last."""
    while first < stop and named.fields[first] != field:
        first += 1
    while first < stop and named.fields[stop - 1] != field:
        stop -= 1
    return first, stop


def count_crossed(named: Named, i: Index, crosses: Longs, pairs: Index) -> Index:
    """Return the most entries that a row can make, which also bounds the work of making them."""
    first, stop = int(named.starts[i]), int(named.starts[i + 1])
    total = stop - first
    for k in range(pairs):
        right, right_stop = field_span(named, first, stop, int(crosses[2 * k + 1]))
        for a in range(first, stop):
            total += int(named.fields[a] == crosses[2 * k]) * (right_stop - right)
    return total


def most_entries(named: Named, size: Index, crosses: Longs, pairs: Index, most: LongBuffer) -> None:
    for i in range(size):
        most[i] = count_crossed(named, i, crosses, pairs)


def hash_fields(named: Named, size: Index, crosses: Longs, pairs: Index, out: Building) -> None:
    """Make rows of the features, and of the products of those in each pair of fields.

    An entry's origins are the numbers of its two features, or of its one and -1.
    """
    for i in range(size):
        first, stop = int(named.starts[i]), int(named.starts[i + 1])
        start_row(out, count_crossed(named, i, crosses, pairs))
        for a in range(first, stop):
            if named.values[a] != 0.0:
                add_hashed(out, int(named.hashes[a]), float(named.values[a]), a, -1)
        for k in range(pairs):
            field = int(crosses[2 * k + 1])
            right, right_stop = field_span(named, first, stop, field)
            for a in range(first, stop):
                if named.fields[a] == crosses[2 * k] and named.values[a] != 0.0:
                    cross(
                        named,
                        a,
                        a + 1 if crosses[2 * k] == field else right,
                        right_stop,
                        field,
                        out,
                    )
        out.starts[i + 1] = out.built.entries


def cross(named: Named, a: Index, first: Index, stop: Index, field: Index, out: Building) -> None:
    for b in range(first, stop):
        if named.fields[b] == field and named.values[b] != 0.0:
            low, high = (
                min(int(named.hashes[a]), int(named.hashes[b])),
                max(int(named.hashes[a]), int(named.hashes[b])),
            )
            value = float(named.values[a]) * float(named.values[b])
            add_hashed(out, avalanched(absorbed(absorbed(0, low), high)), value, a, b)


def read_namespaces(
    text: Text, starts: Longs, size: Index, named: Named, places: LongBuffer
) -> Index:
    """Read lines of `|NAMESPACE[:SCALE] NAME[:VALUE] ...`, each of which ends with a space.

    A feature with no name is known by its position among those of its namespace. A word for a
    value is part of the name. A feature's two `places` are where its namespace and its name start.
    Return where a bad number is, or -1.
    """
    count = 0
    for row in range(size):
        i, field, scale, opened, nameless = int(starts[row]), 0, 1.0, -1, 0
        while i < int(starts[row + 1]):
            opens = int(text[i]) == BAR
            start = i = i + int(opens)
            while not (ends_name(int(text[i])) or int(text[i]) == Byte.COLON):
                i += 1
            stop, value = i, 1.0
            end = word_end(text, i + 1) if int(text[i]) == Byte.COLON and not opens else i
            if end > i + 1:
                stop = i = end
            elif int(text[i]) == Byte.COLON:
                value, i = read_number(text, i + 1)
                if not (math.isfinite(value) and ends_name(int(text[i]))):
                    return start
            if opens:
                field, scale, opened, nameless = murmur(text, start, stop, 0), value, start, 0
            elif i > start:
                seed = field if stop > start else (field + nameless) & LOW_HALF
                nameless += int(stop == start)
                named.hashes[count], named.fields[count] = murmur(text, start, stop, seed), field
                named.values[count] = scale * value
                places[2 * count], places[2 * count + 1] = opened, start
                count += 1
            i += int(int(text[i]) != BAR)
        named.starts[row + 1] = count
    return -1


def word_end(text: Text, start: Index) -> Index:
    """Return where a value ends if it is a word, and not a number's name; or else its start."""
    lowered, i = load_word(text, start) | LOWER_CASE, start
    if not (SMALL_A <= lowered & 255 <= SMALL_Z or int(text[start]) > 127):
        return start
    while not ends_name(int(text[i])):
        i += 1
    three = lowered & 0xFFFFFF if i - start == 3 else 0
    is_number = three == NAN_WORD or three == INF_WORD
    return start if is_number or (i - start == 8 and lowered == INFINITY_WORD) else i


def ends_name(byte: Index) -> bool:
    return is_blank(byte) or byte == BAR
