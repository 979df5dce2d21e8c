"""A hash table from a column to the slot where a wide model keeps its weights.

Slots are given out in order of first appearance. Slot 0 stands for every column that has none, and
its weights stay zero. An entry holds the column above the slot, so an empty entry is 0.
"""

from ..datatypes import Index, IntBuffer, Ints, LongBuffer, Longs
from ..numpy_backend.kernels import look_ahead
from .shuffle import scramble

SLOT_BITS = 2**31 - 1
ENTRIES_AHEAD = 16


def probe(table: Longs, mask: Index, columns: Ints, j: Index, size: Index) -> Index:
    """Return where the entry for columns[j] is, or would go."""
    if j + ENTRIES_AHEAD < size:
        look_ahead(table, scramble(int(columns[j + ENTRIES_AHEAD])) & mask)
    column = int(columns[j])
    place = scramble(column) & mask
    while table[place] != 0 and int(table[place]) >> 31 != column:
        place = (place + 1) & mask
    return place


def find_slots(
    table: Longs, mask: Index, columns: Ints, size: Index, width: Index, slots: IntBuffer
) -> None:
    """Write each column's slot, or -1 for a column outside [0, width)."""
    for j in range(size):
        slot = int(table[probe(table, mask, columns, j, size)]) & SLOT_BITS
        slots[j] = slot if 0 <= int(columns[j]) < width else -1


def assign_slots(
    table: LongBuffer, mask: Index, used: Index, columns: Ints, size: Index, slots: IntBuffer
) -> tuple[Index, Index]:
    """Write each column's slot, giving out new ones until the table is half full.

    Return how many columns were done, and how many slots are now used.
    """
    for j in range(size):
        place = probe(table, mask, columns, j, size)
        if table[place] == 0:
            if 2 * used > mask:
                return j, used
            table[place] = int(columns[j]) << 31 | used
            used += 1
        slots[j] = int(table[place]) & SLOT_BITS
    return size, used
