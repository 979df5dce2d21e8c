"""An epoch as a series of windows, each of which fits in memory.

No shuffle buffer mends a file that is sorted by class. So the file is cut into equal strata, and a
window takes one short piece from each: it has its share of every part of the file. An epoch uses
each piece once. Fewer, longer pieces read faster, so there are many only where a probe finds many
classes in clumps.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from ..data import Dataset
from ..data.order import permutation
from ..parallel import map_in_order
from .reading import reading_threads

Range = tuple[int, int]

FEWEST_STRATA, MOST_STRATA, STRATA_PER_CLASS = 64, 4096, 4
_PROBES = 1024
_PIECE_DRAW = 1 << 40  # stands for an epoch's number, so that the draws are like no epoch's order
_STRATA: WeakKeyDictionary["Ranges", int] = WeakKeyDictionary()  # so that only one epoch probes


class Window(NamedTuple):
    data: Dataset
    done: float | None  # the share of the epoch that it completes, if that is known


class Ranges(Protocol):
    """Rows that can be read from anywhere, by ranges of bytes or of rows."""

    total: int
    windows: int

    def boundary(self, window: int) -> int:
        """Return where a window starts, when they are taken in order."""

    def read(self, ranges: Sequence[Range]) -> Dataset: ...

    def probe(self, ranges: Sequence[Range]) -> Dataset:
        """Like `read`, but pass over bad lines, and count none."""


def strata_for(source: Ranges) -> int:
    if source not in _STRATA:
        _STRATA[source] = _probed_strata(source)
    return _STRATA[source]


def _probed_strata(source: Ranges) -> int:
    size = max(source.total // (source.windows * MOST_STRATA), 2)
    starts = sorted({source.total * k // _PROBES for k in range(_PROBES)})
    labels = source.probe([(start, min(start + size, source.total)) for start in starts]).y
    labels = getattr(labels, "labels", labels)
    if labels is None or len(labels) < 2:
        return FEWEST_STRATA
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    clumped = np.mean(labels[1:] == labels[:-1]) > 2 * (shares @ shares) + 0.05
    return min(max(STRATA_PER_CLASS * len(shares) * bool(clumped), FEWEST_STRATA), MOST_STRATA)


def windows_of(
    source: Ranges, seed: int | None, epoch: int = 0, first: int = 0
) -> Iterator[Window]:
    """Yield an epoch's windows from the `first`, read ahead on threads. With no seed, in order."""
    count, total = source.windows, source.total
    strata = FEWEST_STRATA if seed is None or count == 1 else strata_for(source)
    turns = permutation(count, seed or 0, _PIECE_DRAW + 2 * epoch)
    shifts = permutation(max(count, strata), seed or 0, _PIECE_DRAW + 2 * epoch + 1)[:strata]

    def read(window: int) -> Window:
        if seed is None or count == 1:
            stop = source.boundary(window + 1)
            ranges, done = [(source.boundary(window), stop)], stop / total if total else 1.0
        else:
            pieces, cuts = (
                np.arange(strata) * count + (turns[window] + shifts) % count,
                strata * count,
            )
            ranges = [(p * total // cuts, (p + 1) * total // cuts) for p in pieces.tolist()]
            done = (window + 1) / count
        return Window(source.read(ranges).with_checked_rows(threads=1), done)

    return map_in_order(read, range(first, count), reading_threads(), ahead=reading_threads())
