"""Reading rows into memory if they fit there, and otherwise leaving them a stream."""

import math
from functools import partial
from itertools import chain

import numpy as np

from ..data import Dataset
from ..data.stream import joined, size_of
from ..data.table import Table
from ..memory import memory_left
from .cache import RowCache
from .loading import load
from .reading import Skipped
from .streams import Stream, popping
from .svmlight_reader import Progress
from .text_ranges import TextRanges

SHARE = 0.5  # of the memory left, which rows may take; weights and buffers need the rest
_SAMPLES, _SAMPLE_BYTES = 16, 1 << 16


def whole_if_it_fits(
    source: Stream, progress: Progress | None, must: bool = False
) -> Dataset | Stream:
    """Return all the rows; or, if they are too large and need not be whole, a stream of them."""
    budget, reading = math.inf if must else SHARE * memory_left(), source.reading(None, False)
    ranges = source.ranges(reading, Skipped())
    if isinstance(ranges, RowCache):
        return _counted(source.suited(ranges.mapped()), source) if ranges.size <= budget else source
    copies = 1 if len(source.paths) == 1 else 2  # joining batches takes as much again
    if isinstance(ranges, TextRanges) and copies * _size_as_rows(ranges, budget) > budget:
        return source
    if source.layout is None and len(source.paths) == 1 and (must or ranges is not None):
        options = reading._asdict()
        return load(
            source.paths[0],
            dtype=options.pop("precision"),
            format="svmlight",
            progress=progress,
            **options,
        )
    skipped, batches, size = Skipped(), [], 0
    rest = source.in_order(reading, skipped, False, progress)
    for data in rest:
        batches.append(data)
        if 2 * (size := size + size_of(data)) > budget:
            if not source.is_stored and source.layout is not None:
                return Stream.derived(partial(chain, popping(batches), rest), source, once=True)
            if not source.is_stored:
                source.spool(chain(popping(batches), rest))
                source.report(skipped)
            return source
    source.report(skipped)
    nothing = Table({}) if source.layout else np.zeros((0, 0))
    return _counted(joined(batches or [Dataset(nothing, np.zeros(0), source=source.name)]), source)


def _counted(whole: Dataset, source: Stream) -> Dataset:
    whole.skipped_lines = source.skipped_lines
    return whole


def _size_as_rows(text: TextRanges, budget: float) -> float:
    """Estimate it from samples, unless no text of this length could pass the budget."""
    if (most := 32 * text.total) <= budget:
        return most
    starts = [text.total * k // _SAMPLES for k in range(_SAMPLES)]
    size = min(_SAMPLE_BYTES, text.total // _SAMPLES)
    return (
        size_of(text.probe([(start, start + size) for start in starts]))
        * text.total
        / (_SAMPLES * size)
    )
