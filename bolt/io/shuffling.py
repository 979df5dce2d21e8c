"""An epoch as a series of chunks, each of which fits in memory.

No shuffle buffer mends a file that is sorted by class. So the file is cut into equal strata, and a
chunk takes one short range from each: it has its share of every part of the file. An epoch uses
each range once. Fewer, longer ranges read faster, so there are many only where a probe finds many
classes in clumps.
"""

from collections.abc import Iterator, Sequence
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np

from ..data import Dataset
from ..data.order import permutation
from ..data.source import Chunk
from ..parallel import map_in_order
from .reading import reading_threads

Range = tuple[int, int]

FEWEST_STRATA, MOST_STRATA, STRATA_PER_CLASS = 64, 4096, 4
_PROBES = 1024
_RANGE_DRAW = 1 << 40  # stands for an epoch's number, so that the draws are like no epoch's order
_STRATA: WeakKeyDictionary["Ranges", int] = WeakKeyDictionary()  # so that only one epoch probes


class Ranges(Protocol):
    """Rows that can be read from anywhere, by ranges of bytes or of rows."""

    total: int
    chunks: int

    def boundary(self, chunk: int) -> int:
        """Return where a chunk starts, when they are taken in order."""

    def read(self, ranges: Sequence[Range]) -> Dataset: ...

    def probe(self, ranges: Sequence[Range]) -> Dataset:
        """Like `read`, but pass over bad lines, and count none."""


def strata_for(source: Ranges) -> int:
    if source not in _STRATA:
        _STRATA[source] = _probed_strata(source)
    return _STRATA[source]


def _probed_strata(source: Ranges) -> int:
    size = max(source.total // (source.chunks * MOST_STRATA), 2)
    starts = sorted({source.total * k // _PROBES for k in range(_PROBES)})
    labels = source.probe([(start, min(start + size, source.total)) for start in starts]).y
    labels = getattr(labels, "labels", labels)
    if labels is None or len(labels) < 2:
        return FEWEST_STRATA
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    clumped = np.mean(labels[1:] == labels[:-1]) > 2 * (shares @ shares) + 0.05
    return min(max(STRATA_PER_CLASS * len(shares) * bool(clumped), FEWEST_STRATA), MOST_STRATA)


def chunks_of(source: Ranges, seed: int | None, epoch: int = 0, first: int = 0) -> Iterator[Chunk]:
    """Yield an epoch's chunks from the `first`, read ahead on threads. With no seed, in order."""
    count, total = source.chunks, source.total
    strata = FEWEST_STRATA if seed is None or count == 1 else strata_for(source)
    turns = permutation(count, seed or 0, _RANGE_DRAW + 2 * epoch)
    shifts = permutation(max(count, strata), seed or 0, _RANGE_DRAW + 2 * epoch + 1)[:strata]

    def read(chunk: int) -> Chunk:
        if seed is None or count == 1:
            stop = source.boundary(chunk + 1)
            ranges, done = [(source.boundary(chunk), stop)], stop / total if total else 1.0
        else:
            parts, cuts = (
                np.arange(strata) * count + (turns[chunk] + shifts) % count,
                strata * count,
            )
            ranges = [(p * total // cuts, (p + 1) * total // cuts) for p in parts.tolist()]
            done = (chunk + 1) / count
        return Chunk(source.read(ranges).with_checked_rows(threads=1), done, None)

    return map_in_order(read, range(first, count), reading_threads(), ahead=reading_threads())
