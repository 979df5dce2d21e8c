"""Sources that are read a chunk at a time, and how training takes epochs over them.

| The stream                 | First epoch, shuffled | In order      | Later epochs      |
| A row cache                | Chunks from all over  | Chunks        | The same          |
| Plain svmlight files       | Chunks from all over  | Chunks        | A temporary cache |
| Archives, pipes, iterables | Cached, and then so   | As it arrives | A temporary cache |

The chunks depend only on the rows, the seed and the epoch, so a run can resume at any of them.
"""

import copy
import os
from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..data import Dataset, as_dataset
from ..data.checks import checked_importance
from ..data.dataset import between, joined, size_of
from ..data.matrix import with_precision
from ..data.multilabel import as_lists, read_labels
from ..data.source import (
    START,
    Chunk,
    Cursor,
    Expected,
    Memory,
    Passes,
    Progress,
    RowFilter,
    Source,
    in_order,
    while_they_fit,
)
from ..data.spool import Spool
from ..data.table import Table, is_raw
from ..errors import DataError, rows_counted_from
from ..outputs import check_output
from .cache.files import owned
from .cache.reader import CACHE_FILE, RowCache
from .cache.writer import CacheWriter
from .reading import Reading, Skipped
from .shuffling import Ranges, chunks_of

FIRST_ROWS = (
    1024  # of a live stream: the same however they arrive, since they set the learning rate
)
GROUPED_BYTES = 1 << 23  # how much is gathered before learning, unless the stream is live


@dataclass
class _State:
    """What all views of one stream share."""

    is_used: bool = False
    skipped_lines: int = 0
    has_warned: bool = False
    kept: RowCache | Spool | None = None  # rows that arrived once


class Stream(Source):
    """What `bolt.stream` returns. Iterating over it gives `Dataset`s, in order.

    Args:
        name: What messages call it.
        reading: How its rows are read.
        restarts: Whether its origin can be read more than once.

    Attributes:
        skipped_lines: How many bad lines the last whole reading passed over.

    Examples:
        >>> import bolt
        >>> batches = [([[1.0, 0.0], [0.0, 1.0]], ["a", "b"])] * 3
        >>> bolt.stream(batches).count()
        6
    """

    is_stored = False  # in regular files

    def __init__(self, name: str, reading: Reading, restarts: bool) -> None:
        self.name, self.reading, self._restarts = name, reading, restarts
        self._state, self._expected = _State(), Expected()
        self._progress: Progress | None = None

    @abstractmethod
    def _read(self, skipped: Skipped, live: bool) -> Iterator[Dataset]:
        """Yield the rows from their origin; if `live`, a pipe's as soon as they arrive."""

    @property
    def can_restart(self) -> bool:
        return self._restarts or self._state.kept is not None

    @property
    def skipped_lines(self) -> int:
        return self._state.skipped_lines

    @property
    def is_live(self) -> bool:
        """Whether rows that cannot be read from anywhere are learned from as they arrive."""
        return True

    def __repr__(self) -> str:
        return f"<Stream of {self.name}>"

    def __iter__(self) -> Iterator[Dataset]:
        return self.in_order(live=True)

    def in_order(self, live: bool) -> Iterator[Dataset]:
        skipped = Skipped()
        if (cache := self._row_cache()) is None:
            yield from map(self._suited, self._batches(skipped, live))
            self._report(skipped)
            return
        for chunk in chunks_of(cache, None):
            if self._progress is not None:
                self._progress(round((chunk.done or 0) * cache.total), cache.total)
            yield self._suited(chunk.data)

    def select(self, choose: RowFilter) -> "Stream":
        return Derived(self, choose)

    def cached(self, passes: Passes) -> Source:
        return Cached(self, passes)

    def read_as(self, expected: Expected) -> Self:
        view = copy.copy(self)
        view._expected, view.reading = expected, self.reading.expecting(expected)
        return view

    def reporting_to(self, progress: Progress | None) -> Self:
        """Return the same stream, calling `progress(bytes_done, bytes_in_all)` as it is read."""
        view = copy.copy(self)
        view._progress = progress
        return view

    def identity(self) -> dict[str, Any]:
        reading = self.reading
        how = [reading.precision.name, reading.multilabel, reading.label_weights]
        return {"reading": how, "cache": False}

    def make_restartable(self) -> None:
        if not self.can_restart:
            skipped = Skipped()
            self._keep(self._batches(skipped, False))
            self._report(skipped)

    def count(self) -> int:
        """Return the number of rows. Unless they are in a cache, that takes reading them."""
        self.make_restartable()
        cache = self._row_cache()
        return sum(map(len, self.in_order(False))) if cache is None else int(cache.total)

    def loaded(self, budget: float) -> Source:
        skipped = Skipped()
        rest = self._batches(skipped, False)
        parts, fits = while_they_fit(rest, budget)
        if not (fits or self.can_restart):
            self._keep(chain(popping(parts), rest))
        if fits or not self._restarts:
            self._report(skipped)
        return self._in_memory(parts) if fits else self

    def save_cache(self, path: str | os.PathLike[str], progress: Progress | None = None) -> int:
        """Write all the rows to a file in the binary row format. Return how many there are."""
        return self.reporting_to(progress)._write_cache(path, is_cache=False)

    def _write_cache(self, path: str | os.PathLike[str], is_cache: bool) -> int:
        origin, skipped = self._origin(), Skipped()
        check_output(path, CACHE_FILE, [name for name, *_ in origin])
        with closing(CacheWriter(self.name, Path(path).resolve().parent)) as writer:
            for data in self._batches(skipped, False):
                writer.append(data)
            facts = {"origin": origin, "reading": self.reading.as_list(), "skipped": skipped.count}
            writer.save(path, is_cache=is_cache, **facts)
        self._report(skipped)
        return writer.rows

    def _origin(self) -> list[list[Any]]:
        """Return the path, size and time of each file that the rows are in."""
        return []

    def _batches(self, skipped: Skipped, live: bool) -> Iterator[Dataset]:
        if (kept := self._state.kept) is not None:
            skipped.count = self.skipped_lines
            if isinstance(kept, Spool):
                return iter(kept)
            return (chunk.data for chunk in chunks_of(kept, None))
        self._claim()
        return self._read(skipped, live)

    def _claim(self) -> None:
        if self._state.is_used and not self._restarts:
            raise DataError(f"{self.name} has been read already, and cannot start again")
        self._state.is_used = True

    def _row_cache(self) -> RowCache | None:
        kept = self._state.kept
        return kept if isinstance(kept, RowCache) else None

    def _ranges(self, skipped: Skipped) -> Ranges | None:
        """Return the rows in a form that can be read from anywhere, if they are in one."""
        return self._row_cache()

    def _keep(self, batches: Iterator[Dataset]) -> None:
        first = list(islice(batches, 1))
        batches = chain(first, batches)
        if first and is_raw(first[0].raw):
            self._state.kept = Spool(batches)
        else:
            self._state.kept = temporary_cache(self.name, batches)

    def _suited(self, data: Dataset) -> Dataset:
        """Apply the options for reading to rows that were not read from text."""
        data, precision = in_order(data, self._expected.column_order), self.reading.precision
        if self.reading.multilabel and data.y is not None:
            data = as_dataset(data, as_lists(data.y))
        if self.reading.is_precision_given and not is_raw(data.raw):
            if (rows := data.rows()).values.dtype != precision:
                rows = with_precision(rows, precision)
                data = data.with_rows(rows, data.y, data.sample_weight, data.groups)
        return data

    def _report(self, skipped: Skipped) -> None:
        self._state.skipped_lines = skipped.count
        if skipped.count and not self._state.has_warned:
            self._state.has_warned = True
            skipped.report()

    def _in_memory(self, parts: list[Dataset]) -> Memory:
        nothing = Table({}) if self.layout else np.zeros((0, 0))
        data = joined(parts or [Dataset(nothing, np.zeros(0), source=self.name)])
        data.skipped_lines = self.skipped_lines
        return Memory(data)


class IterableStream(Stream):
    """A user's own batches. They stay on the user's thread, and are copied in case of reuse."""

    def __init__(self, batches: Iterable[Any], reading: Reading) -> None:
        super().__init__("the stream", reading, restarts=iter(batches) is not batches)
        self._given = batches

    def _read(self, skipped: Skipped, live: bool) -> Iterator[Dataset]:
        for number, batch in enumerate(self._given):
            name = f"batch {number} of the stream"
            try:
                data = self._checked(batch)
            except (DataError, TypeError) as error:
                raise DataError(f"{name}: {error}") from None
            if not (is_raw(data.raw) or data.rows().dense):  # its width is only its largest index
                data.source = data.source or name
            if len(data):
                yield data

    def whole(self) -> Dataset:
        """Data frames that serve as a matrix are joined as one."""
        if self._expected.column_order is None:
            return super().whole()
        return self.map(Dataset.with_checked_rows).whole()

    def _checked(self, batch: Any) -> Dataset:
        data = as_dataset(*batch) if isinstance(batch, tuple) else as_dataset(batch)
        if not is_raw(data.raw):
            data = data._with_matrix()
        data = copy.deepcopy(data)
        data = data if is_raw(data.raw) else data.with_checked_rows()
        data.y = None if data.y is None else read_labels(data.y, len(data))
        data.sample_weight = checked_importance(data.sample_weight, len(data))
        return data


class Derived(Stream):
    """What a function makes of each chunk of another stream."""

    def __init__(self, origin: Stream, choose: RowFilter) -> None:
        super().__init__(origin.name, Reading(), restarts=True)
        self.origin, self._choose = origin, choose
        self.layout, self.features = origin.layout, origin.features

    def _read(self, skipped: Skipped, live: bool) -> Iterator[Dataset]:
        first = 0
        for data in self.origin.in_order(live):
            if height := len(data):
                with rows_counted_from(first):
                    made = self._choose(data, first)
                if len(made):
                    yield made
                first += height

    @property
    def can_restart(self) -> bool:
        return self.origin.can_restart

    @property
    def skipped_lines(self) -> int:
        return self.origin.skipped_lines

    @property
    def is_live(self) -> bool:
        origin = self.origin
        return origin.is_live and not origin.is_stored and origin._state.kept is None

    def make_restartable(self) -> None:
        self.origin.make_restartable()

    def identity(self) -> dict[str, Any]:
        return self.origin.identity()


class Cached(Source):
    """One training run's epochs over a stream."""

    def __init__(self, stream: Stream, passes: Passes) -> None:
        self.stream, self.passes, self._skipped = stream, passes, Skipped()
        self.name, self.layout, self.features = stream.name, stream.layout, stream.features
        self._only: list[Chunk] | None = None  # the whole stream, if it is at most one chunk
        self._ranges, self._has_run = stream._ranges(self._skipped), False
        if self._ranges is None and (passes.is_shuffled or not stream.is_live):
            self._cache_first()

    def _cache_first(self) -> None:
        groups = grouped(self.stream.in_order(live=False), live=False)
        first = list(islice(groups, 2))
        if not first or (len(first) == 1 and self.stream.is_stored):
            self._only = [Chunk(data.with_checked_rows(), 1.0, None) for data in first]
            return
        self._ranges = cache = temporary_cache(self.name, chain(popping(first), groups))
        if not self.stream._restarts:
            self.stream._state.kept = cache

    def __iter__(self) -> Iterator[Dataset]:
        return iter(self.stream)

    def select(self, choose: RowFilter) -> Source:
        return self.stream.select(choose)

    def identity(self) -> dict[str, Any]:
        return {"files": self._ranges and self._ranges.total} | self.stream.identity()

    def chunks(
        self, epoch: int = 0, seed: int | None = None, start: Cursor = START
    ) -> Iterator[Chunk]:
        first_epoch = self.passes.first_epoch
        if epoch > first_epoch and not self._has_run and not isinstance(self._ranges, RowCache):
            deque(self._epoch(first_epoch, seed, START), 0)  # a resumed run has lost its cache
        for chunk in self._epoch(epoch, seed, start):
            start = Cursor(start.chunks + 1, start.rows + len(chunk.data))
            yield Chunk(self.stream._suited(chunk.data), chunk.done, start)

    def _epoch(self, epoch: int, seed: int | None, start: Cursor) -> Iterator[Chunk]:
        ranges = self._ranges
        if self._only is not None:
            yield from self._only[start.chunks :]
        elif ranges is None:
            yield from _after(self._keeping(self._arriving()), start.rows)
        elif ranges.chunks == 1:
            self._only = list(chunks_of(ranges, seed, epoch))
            yield from self._only[start.chunks :]
        elif isinstance(ranges, RowCache):
            yield from chunks_of(ranges, seed, epoch, start.chunks)
        elif self.passes.repeats() or self.stream.reading.skip_bad_lines:
            yield from islice(self._keeping(chunks_of(ranges, seed, epoch)), start.chunks, None)
        else:
            yield from chunks_of(ranges, seed, epoch, start.chunks)
        if not self._has_run and self._skipped.count:
            self.stream._report(self._skipped)
        self._has_run = True

    def _arriving(self) -> Iterator[Chunk]:
        groups = grouped(self.stream.in_order(live=True), not self.stream.is_stored, FIRST_ROWS)
        return (Chunk(group, None, None) for group in groups)

    def _keeping(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Pass chunks on, and then cache them for the next epoch if there is to be one."""
        with ExitStack() as until_done:
            writer = until_done.enter_context(closing(CacheWriter(self.name)))
            for chunk in chunks:
                yield chunk
                if self.passes.repeats() and len(chunk.data):
                    writer.append(chunk.data)
            if writer.rows:
                self._ranges = owned(writer.cache())
                until_done.pop_all()


def temporary_cache(name: str, batches: Iterable[Dataset]) -> RowCache:
    """Write rows to a cache whose files go when it is dropped."""
    with ExitStack() as until_done:
        writer = until_done.enter_context(closing(CacheWriter(name)))
        for data in batches:
            writer.append(data)
        cache = owned(writer.cache())
        until_done.pop_all()
    return cache


def grouped(batches: Iterable[Dataset], live: bool, first_rows: int = 0) -> Iterator[Dataset]:
    """Join small batches. The first group has exactly `first_rows` rows, if that is not 0."""
    waiting: list[Dataset] = []
    size = height = 0
    for data in filter(len, batches):
        if is_raw(data.raw):  # a data frame, which serves as a matrix
            data = data.with_checked_rows()
        waiting.append(data)
        size, height = size + size_of(data), height + len(data)
        if 0 < first_rows <= height:
            whole = joined(waiting)
            yield between(whole, 0, first_rows)
            waiting = [between(whole, first_rows, height)] if height > first_rows else []
            first_rows = 0
        if waiting and not first_rows and (size >= GROUPED_BYTES or live):
            group, waiting, size = joined(waiting), [], 0
            yield group
    if waiting:
        yield joined(waiting)


def popping(items: list[Dataset]) -> Iterator[Dataset]:
    """Yield a list's items, letting each go."""
    items.reverse()
    while items:
        yield items.pop()


def _after(chunks: Iterable[Chunk], rows: int) -> Iterator[Chunk]:
    for chunk in chunks:
        if (height := len(chunk.data)) > rows:
            yield chunk._replace(data=between(chunk.data, rows, height)) if rows else chunk
        rows = max(rows - height, 0)
    if rows:
        raise DataError("the stream has fewer rows than the checkpoint's run had read")
