"""The hashing trick (Weinberger and others, 2009): a name's hash is its column.

The hash is Austin Appleby's MurmurHash3, in its 32-bit form, read as a signed number. The column is
its magnitude modulo the width, and its sign may be the value's. That is scikit-learn's rule too.
"""

from typing import NamedTuple

from ..datatypes import Index, IntBuffer, LongBuffer, Longs, Real, Record, Text, Vector, record
from ..numpy_backend.kernels import leading_zeros, load_word, low_product, shift_left
from .numbers import LOW_HALF

FIRST_FACTOR, SECOND_FACTOR, ADDEND = 0xCC9E2D51, 0x1B873593, 0xE6546B64
FIRST_MIXER, SECOND_MIXER = 0x85EBCA6B, 0xC2B2AE35


@record
class Built(Record):
    entries: Index
    row_start: Index
    mask: Index


class Building(NamedTuple):
    """Rows in the making. A column that comes again in a row is summed.

    `table` finds it: a hash table of entries' positions plus 1, which starts as zeros. Positions
    before the row's start count as empty, so it is never cleared. If it `traces`, `origins` gets
    two numbers for each entry, which tell what it was made from.
    """

    values: Vector
    columns: IntBuffer
    starts: LongBuffer
    origins: LongBuffer
    table: IntBuffer
    built: Built
    width: Index
    signed: bool
    traces: bool


def rotated(half: Index, bits: Index) -> Index:
    return (shift_left(half, bits) | half >> (32 - bits)) & LOW_HALF


def stirred(block: Index) -> Index:
    block = rotated(low_product(block, FIRST_FACTOR) & LOW_HALF, 15)
    return low_product(block, SECOND_FACTOR) & LOW_HALF


def absorbed(state: Index, block: Index) -> Index:
    return (rotated(state ^ stirred(block), 13) * 5 + ADDEND) & LOW_HALF


def avalanched(state: Index) -> Index:
    state = low_product(state ^ state >> 16, FIRST_MIXER) & LOW_HALF
    state = low_product(state ^ state >> 13, SECOND_MIXER) & LOW_HALF
    return state ^ state >> 16


def murmur(text: Text, start: Index, stop: Index, seed: Index) -> Index:
    """Return the hash of text[start:stop], unsigned. It reads up to eight bytes past the end."""
    state, i = seed, start
    while stop - i >= 8:
        word = load_word(text, i)
        state = absorbed(absorbed(state, word & LOW_HALF), word >> 32 & LOW_HALF)
        i += 8
    # Whether four more are left is a coin toss, so take both ways and choose with a mask.
    whole = -((stop - i) >> 2)
    state ^= (state ^ absorbed(state, load_word(text, i) & LOW_HALF)) & whole
    tail = load_word(text, i + (4 & whole)) & ((1 << 8 * ((stop - i) & 3)) - 1)
    return avalanched(state ^ stirred(tail) ^ ((stop - start) & LOW_HALF))


def write_hashes(text: Text, starts: Longs, size: Index, hashes: LongBuffer) -> None:
    for k in range(size):
        hashes[k] = murmur(text, int(starts[k]), int(starts[k + 1]), 0)


def start_row(out: Building, most: Index) -> None:
    """Begin a row of at most this many entries. The table must hold eight times as many."""
    out.built.row_start = out.built.entries
    out.built.mask = (4 << (64 - leading_zeros(min(most, out.width) | 1))) - 1


def add_hashed(out: Building, hashed: Index, value: Real, start: Index, stop: Index) -> None:
    negative = hashed >> 31
    size = ((hashed ^ -negative) + negative) & LOW_HALF
    column = size & (out.width - 1) if out.width & (out.width - 1) == 0 else size % out.width
    value *= float(1 - 2 * (negative & int(out.signed)))
    built = out.built
    slot = column & built.mask
    place = int(out.table[slot]) - 1
    while (place >= built.row_start) & (int(out.columns[max(place, 0)]) != column):
        slot = (slot + 1) & built.mask
        place = int(out.table[slot]) - 1
    # Whether it is new is a coin toss too. So it always takes a new place, and may not keep it.
    end = built.entries
    out.values[end], out.columns[end] = 0.0, column
    fresh = int(place < built.row_start)
    place += (end - place) * fresh
    out.values[place] += value
    out.table[slot], built.entries = place + 1, end + fresh
    if out.traces:
        out.origins[2 * end], out.origins[2 * end + 1] = start, stop
