"""Reading rows into memory if they fit there, and otherwise leaving them a stream."""

import copy
import math
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np

from ..data import Dataset
from ..data.stream import joined, size_of
from ..data.table import Table
from ..memory import memory_left
from .cache import RowCache
from .loading import load
from .reading import Reading, Skipped
from .streams import Stream, popping
from .svmlight_reader import Progress
from .text_ranges import TextRanges

SHARE = 0.5  # of the memory left, which rows may take; weights and buffers need the rest
_SAMPLES, _SAMPLE_BYTES = 16, 1 << 16


def whole_if_it_fits(
    source: Stream, progress: Progress | None, must: bool = False
) -> Dataset | Stream:
    """Return all the rows; or, if they are too large and need not be whole, a stream of them."""
    budget = math.inf if must else SHARE * memory_left()
    reading = source.reading(None, False)
    if hasattr(source, "labelled"):
        return _table_if_it_fits(source, reading, budget, progress)
    ranges = source.ranges(reading, Skipped())
    if isinstance(ranges, RowCache):
        return _counted(source.suited(ranges.mapped()), source) if ranges.size <= budget else source
    copies = 1 if len(source.paths) == 1 else 2  # joining batches takes as much again
    if isinstance(ranges, TextRanges) and copies * _size_as_rows(ranges, budget) > budget:
        return source
    if source.layout is None and len(source.paths) == 1 and (must or ranges is not None):
        options = reading._asdict()
        options["dtype"] = options.pop("precision")
        return load(source.paths[0], format="svmlight", progress=progress, **options)
    skipped = Skipped()
    rest = source.in_order(reading, skipped, False, progress)
    batches, fits = _while_they_fit(rest, budget)
    if fits:
        source.report(skipped)
        return _counted(joined(batches or [_nothing(source)]), source)
    if not source.is_stored and source.layout is not None:
        return Stream.derived(partial(chain, popping(batches), rest), source, once=True)
    if not source.is_stored:
        source.spool(chain(popping(batches), rest))
        source.report(skipped)
    return source


def _table_if_it_fits(
    source: Any, reading: Reading, budget: float, progress: Progress | None
) -> Dataset | Stream:
    """Read the labels last, so that all of a file's decide whether they are numbers or text."""
    bare, skipped = copy.copy(source), Skipped()
    bare.needs_labels = False
    rest = bare.in_order(reading, skipped, False, progress)
    batches, fits = _while_they_fit(rest, budget)
    if not fits:
        again = partial(source.labelled, chain(popping(batches), rest), reading, skipped)
        return source if source.is_stored else Stream.derived(again, source, once=True)
    files = (joined(list(own)) for _, own in groupby(batches, lambda data: data.source))
    whole = joined(list(source.labelled(files, reading, skipped)) or [_nothing(source)])
    source.report(skipped)
    return _counted(whole, source)


def _while_they_fit(batches: Iterator[Dataset], budget: float) -> tuple[list[Dataset], bool]:
    """Take batches until joining them would pass the budget. Tell whether that was all of them."""
    taken, size = [], 0
    for data in batches:
        taken.append(data)
        if budget < math.inf and 2 * (size := size + size_of(data)) > budget:
            return taken, False
    return taken, True


def _nothing(source: Stream) -> Dataset:
    rows = Table({}) if source.layout else np.zeros((0, 0))
    return Dataset(rows, np.zeros(0), source=source.name)


def _counted(whole: Dataset, source: Stream) -> Dataset:
    whole.skipped_lines = source.skipped_lines
    return whole


def _size_as_rows(text: TextRanges, budget: float) -> float:
    """Estimate it from samples, unless no text of this length could pass the budget."""
    if (most := 32 * text.total) <= budget:
        return most
    starts = [text.total * k // _SAMPLES for k in range(_SAMPLES)]
    size = min(_SAMPLE_BYTES, text.total // _SAMPLES)
    sample = text.probe([(start, start + size) for start in starts])
    return size_of(sample) * text.total / (_SAMPLES * size)
