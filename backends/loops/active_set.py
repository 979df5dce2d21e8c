"""The rows that dual coordinate descent still visits, and their order.

A row whose α sits at a bound, with a score far from where it would move, is set aside: shrinking.
"Far" is a multiple of how wrong the scores were that the last epoch stepped on. A wrong guess costs
only time, since the duality gap is then measured on all rows.

A sweep can stop anywhere and go on, so one call takes part of a long epoch or many short ones.
"""

import math
from typing import NamedTuple

from ..datatypes import Index, IntBuffer, Real, Record, TextBuffer, record
from .shuffle import expand_runs, shuffle

FEWEST_ACTIVE_RUNS = 2048


@record
class Sweep(Record):
    size: Index  # of the active set
    position: Index  # in this epoch's order
    epochs: Index
    visits: Index
    gap: Real  # this epoch's sum of each row's part in the duality gap, just before its step
    moves: Real  # its count of steps that changed α, and the summed squares of their scores' errors
    squared_moves: Real
    last_gap: Real
    forecast: Real  # of the gap on the active rows, as the last epoch left it
    far: Real
    caution: Real  # `far`, in root mean square errors


class ActiveSet(NamedTuple):
    sweep: Sweep
    rows: IntBuffer  # ascending
    order: IntBuffer
    runs: IntBuffer
    idle: TextBuffer  # for each row of the matrix
    run_length: Index
    seed: Index


def draw_order(active: ActiveSet) -> None:
    size = active.sweep.size
    length = max(min(active.run_length, size // FEWEST_ACTIVE_RUNS), 1)
    count = (size + length - 1) // length
    for k in range(count):
        active.runs[k] = k
    shuffle(active.runs, count, active.seed, active.sweep.epochs)
    expand_runs(active.rows, size, active.runs, length, active.order)


def next_span(active: ActiveSet, most_visits: Index) -> tuple[Index, Index]:
    """Return where the next visits start and stop in the order."""
    sweep = active.sweep
    if sweep.position == 0:
        draw_order(active)
    start, stop = sweep.position, min(sweep.size, sweep.position + most_visits - sweep.visits)
    sweep.visits += stop - start
    sweep.position = stop
    return start, stop


def note_move(sweep: Sweep, gap: Real, error: Real) -> None:
    sweep.gap += gap
    sweep.moves += 1.0
    sweep.squared_moves += error * error


def finish_epoch(active: ActiveSet) -> None:
    sweep, kept = active.sweep, 0
    for k in range(sweep.size):
        i = int(active.rows[k])
        active.rows[kept] = i
        kept += 1 - int(active.idle[i])
    # What an epoch meets is older than what it leaves, by about the rate that it falls at.
    rate = sweep.gap / sweep.last_gap if sweep.gap < sweep.last_gap else 1.0
    sweep.forecast, sweep.last_gap = sweep.gap * math.sqrt(0.5 * max(rate, 0.05)), sweep.gap
    sweep.far = sweep.caution * math.sqrt(sweep.squared_moves / max(sweep.moves, 1.0))
    sweep.size, sweep.position, sweep.epochs = kept, 0, sweep.epochs + 1
    sweep.gap = sweep.moves = sweep.squared_moves = 0.0
