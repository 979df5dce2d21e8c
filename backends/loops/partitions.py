"""Finding the cell that a row falls in: a bin of each column, or a leaf of each tree."""

from typing import NamedTuple

from ..datatypes import Index, IntBuffer, Ints, LongBuffer, Longs, Reals, Rows, Values
from .examples import column_at, row_at


class Trees(NamedTuple):
    """A row goes to `children[2·node]`, or the next if its cell is above the node's threshold.

    A leaf is its own child, and any other node's children come after it.
    """

    roots: Ints
    columns: Ints
    thresholds: Reals
    children: Ints
    size: Index  # how many trees


def find_bins(
    rows: Rows, edges: Reals, firsts: Longs, width: Index, bins: IntBuffer, starts: LongBuffer
) -> None:
    """Write the bin of each non-zero cell. Column j has the bins from firsts[j] to the next.

    `edges` has the lower edge of every bin. The first and last of a column's are open-ended.
    Columns from `width` on have none.
    """
    end = 0
    for i in range(rows.height):
        row = row_at(rows, i)
        for j in range(row.start, row.stop):
            column, cell = column_at(row, j), float(row.values[j])
            found = int(firsts[min(column, width)])
            left = int(firsts[min(column + 1, width)]) - found
            while left > 1:
                half = left >> 1
                found += half * int(cell >= edges[found + half])
                left -= half
            bins[end] = found
            end += int(cell != 0.0 and left > 0)
        starts[i + 1] = end


def find_leaves(cells: Values, height: Index, width: Index, trees: Trees, nodes: IntBuffer) -> None:
    """Write each tree's leaf for every row. The rows descend together, so none waits on another."""
    for tree in range(trees.size):
        first = tree * height
        for i in range(height):
            nodes[first + i] = trees.roots[tree]
        moved = 1
        while moved != 0:
            moved = 0
            for i in range(height):
                node = int(nodes[first + i])
                above = float(cells[i * width + int(trees.columns[node])]) > trees.thresholds[node]
                child = int(trees.children[2 * node + int(above)])
                nodes[first + i] = child
                moved |= child ^ node
