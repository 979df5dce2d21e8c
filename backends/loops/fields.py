"""Named features in fields: reading Vowpal Wabbit's, and hashing them with their crosses."""

import math
from typing import NamedTuple

from ..datatypes import Index, LongBuffer, Longs, RealBuffer, Text
from .hashing import Building, absorbed, add_hashed, avalanched, murmur, start_row
from .numbers import Byte, read_number
from .svmlight import is_blank

BAR = ord("|")


class Named(NamedTuple):
    """Each feature's hash, its field's hash and its value. Row i's start at `starts[i]`."""

    hashes: LongBuffer
    fields: LongBuffer
    values: RealBuffer
    starts: LongBuffer


def count_crossed(named: Named, i: Index, crosses: Longs, pairs: Index) -> Index:
    """Return the most entries that a row can make."""
    first, stop = int(named.starts[i]), int(named.starts[i + 1])
    total = stop - first
    for k in range(pairs):
        left = right = 0
        for j in range(first, stop):
            left += int(named.fields[j] == crosses[2 * k])
            right += int(named.fields[j] == crosses[2 * k + 1])
        total += left * right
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
                    if named.fields[a] == crosses[2 * k]:
                        same = crosses[2 * k] == crosses[2 * k + 1]
                        cross(
                            named, a, a + 1 if same else first, stop, int(crosses[2 * k + 1]), out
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

    A feature's two `places` are where its namespace and its name start. Return where a bad number
    is, or -1.
    """
    count = 0
    for row in range(size):
        i, field, scale, opened = int(starts[row]), 0, 1.0, -1
        while i < int(starts[row + 1]):
            opens = int(text[i]) == BAR
            start = i = i + int(opens)
            while not (ends_name(int(text[i])) or int(text[i]) == Byte.COLON):
                i += 1
            stop, value = i, 1.0
            if int(text[i]) == Byte.COLON:
                value, i = read_number(text, i + 1)
                if not (math.isfinite(value) and ends_name(int(text[i]))):
                    return start
            if opens:
                field, scale, opened = murmur(text, start, stop, 0), value, start
            elif i > start:
                named.hashes[count], named.fields[count] = murmur(text, start, stop, field), field
                named.values[count], places[2 * count], places[2 * count + 1] = (
                    scale * value,
                    opened,
                    start,
                )
                count += 1
            i += int(int(text[i]) != BAR)
        named.starts[row + 1] = count
    return -1


def ends_name(byte: Index) -> bool:
    return is_blank(byte) or byte == BAR
