"""Room for hashed rows, and putting rows together."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT32, Array, Precision, Rows
from bolt_backends.loops.hashing import Building, Built
from bolt_backends.loops.reweigh import Weighing, append_block, reweigh, sort_rows
from bolt_backends.registry import fastest

from ..data.matrix import INT32, INT64, MAX_WIDTH, NO_COLUMNS, NO_STARTS, stacked, with_precision
from ..errors import DataError
from ..parallel import map_in_order

NORMS = {None: 0, "l1": 1, "l2": 2}
MOST_ENTRIES = 1 << 28  # that one row, or one job's rows, may make


def building(
    height: int,
    entries: int,
    longest: int,
    width: int,
    signed: bool,
    traces: bool,
    precision: Precision = FLOAT32,
) -> Building:
    """Make room for rows with at most these many entries in all, and in any one."""
    entries, longest = min(entries, height * width) + 1, min(longest, width)
    if entries > MOST_ENTRIES:
        raise DataError(
            f"one row could make over {MOST_ENTRIES:,} features; shorten it, or cross fewer"
        )
    arrays = np.empty(entries, precision), np.empty(entries, INT32), np.zeros(height + 1, INT64)
    origins = np.empty(2 * entries, INT64) if traces else NO_STARTS
    return Building(
        *arrays, origins, np.zeros(8 * longest + 8, INT32), Built(), width, signed, traces
    )


def built(out: Building) -> Rows:
    size = out.built.entries
    return Rows(
        out.values[:size], out.columns[:size], out.starts, len(out.starts) - 1, out.width, False
    )


def first_origins(out: Building, wanted: Array) -> Iterable[tuple[int, list[int]]]:
    """Yield each wanted column that the rows have, with the origins of its first entry."""
    columns = out.columns[: out.built.entries]
    places = np.flatnonzero(np.isin(columns, wanted))
    found, first = np.unique(columns[places], return_index=True)
    return zip(found.tolist(), out.origins.reshape(-1, 2)[places[first]].tolist(), strict=True)


def in_parallel(make: Callable[[Any], Rows], jobs: Iterable[Any]) -> Rows:
    """Make each job's rows, on every core, and put them end to end."""
    jobs = list(jobs)
    return make(jobs[0]) if len(jobs) == 1 else stacked(list(map_in_order(make, jobs)))


def reweighed(rows: Rows, how: Weighing, width: int) -> Rows:
    values, columns = (
        np.empty(len(rows.values), rows.values.dtype),
        np.empty(len(rows.values), INT32),
    )
    starts = np.zeros(rows.height + 1, INT64)
    fastest(reweigh, values.dtype)(rows, how, values, columns, starts)
    return Rows(values[: starts[-1]], columns[: starts[-1]], starts, rows.height, width, False)


def finished(rows: Rows, counts: int, norm: str | None) -> Rows:
    if not counts and norm is None:
        return rows
    return reweighed(
        rows,
        Weighing(counts, False, NO_COLUMNS, 0, False, rows.values[:0], NORMS[norm]),
        rows.width,
    )


def with_sorted_columns(rows: Rows) -> Rows:
    """Return a copy of checked sparse rows, each with its columns in order."""
    values, columns = np.empty_like(rows.values), np.empty_like(rows.columns)
    longest = min(len(values), rows.width)
    keys, ends = np.empty(longest, INT64), np.empty(2 * longest + 2, INT32)
    fastest(sort_rows, values.dtype)(rows, keys, ends, values, columns)
    return Rows(values, columns, rows.starts, rows.height, rows.width, False)


def side_by_side(blocks: Sequence[Rows], precision: Precision) -> Rows:
    """Return the same examples' blocks of columns as one matrix. One block is never narrowed."""
    if len(blocks) == 1:
        return with_precision(blocks[0], max(precision, blocks[0].values.dtype))
    height, width = blocks[0].height, sum(block.width for block in blocks)
    if width > MAX_WIDTH:
        raise DataError(f"the blocks have {width:,} columns in all, and the limit is {MAX_WIDTH:,}")
    starts = sum(np.arange(height + 1) * b.width if b.dense else b.starts for b in blocks)
    assert isinstance(starts, np.ndarray)
    values, columns, ends, shift = (
        np.empty(starts[-1], precision),
        np.empty(starts[-1], INT32),
        starts.copy(),
        0,
    )
    for block in blocks:
        fastest(append_block, precision)(
            with_precision(block, precision), shift, ends, values, columns
        )
        shift += block.width
    return Rows(values, columns, starts, height, width, False)
