"""One training run's passes over a stream.

| The source                 | First epoch, shuffled     | In order      | Later epochs        |
| A row cache                | Windows                   | Windows       | The same            |
| Plain files                | Windows                   | Windows       | A temporary cache   |
| Archives, pipes, iterables | Spooled, and then windows | As it arrives | A temporary cache   |

The windows depend only on the rows, the seed and the epoch, so a run can resume at any of them.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ..data import Dataset
from ..data.stream import between, joined, size_of
from ..errors import DataError
from .cache import RowCache
from .cache_writer import CacheWriter
from .reading import Reading, Skipped
from .streams import Stream, popping
from .windows import Ranges, Window, windows_of

FIRST_ROWS = 1024  # of a feed: the same however they arrive, since they set the default step
ARRIVED_BYTES = 1 << 23  # how much is gathered before learning, unless the feed is live


class Passes:
    """Gives each epoch's windows. Set `repeats` as soon as it is known that epochs will follow."""

    def __init__(self, stream: Stream, reading: Reading, seed: int | None) -> None:
        self.stream, self.reading, self.seed, self.skipped = stream, reading, seed, Skipped()
        self.repeats, self._has_run = True, False
        self._kept: list[Window] = []  # the whole stream, if it is one window
        self._writer: CacheWriter | None = None
        self.source: Ranges | None = stream.ranges(reading, self.skipped)
        if self.source is None and seed is not None:
            self._spool()

    def _spool(self) -> None:
        batches = self.stream.in_order(self.reading, self.skipped, False)
        groups = grouped(map(_labelled, batches), live=False)
        first = list(islice(groups, 2))
        if len(first) == 1 and self.stream.is_stored:
            self._kept = [Window(first[0].with_checked_rows(), 1.0)]
        else:
            self.source = self.stream.spool(chain(popping(first), groups))

    @property
    def is_open_ended(self) -> bool:
        return self.source is None and not self._kept

    def rows(self) -> Iterator[Dataset]:
        """Yield all the rows once more, apart from the epochs. The stream must allow that."""
        if self._kept or isinstance(self.source, RowCache):
            return (each.data for each in self._kept or windows_of(self.source, None))  # type: ignore[arg-type]
        return self.stream.in_order(self.reading, Skipped(), False)

    def windows(self, epoch: int, first_epoch: int, done: int, rows: int) -> Iterator[Window]:
        """Yield an epoch's windows, but for the first `done`, which held these many rows."""
        if epoch > first_epoch and not self._has_run and not isinstance(self.source, RowCache):
            for _ in self.windows(first_epoch, first_epoch, 0, 0):  # a resumed run lost its cache
                pass
        if self._kept:
            yield from self._kept[done:]
        elif isinstance(self.source, RowCache):
            yield from windows_of(self.source, self.seed, epoch, done)
        elif self.source is None:
            yield from _after(self._keeping(self._arriving()), rows)
        elif self.repeats or self.reading.skip_bad_lines:
            everything = self._keeping(windows_of(self.source, self.seed, epoch))
            yield from (window for k, window in enumerate(everything) if k >= done)
        else:
            yield from windows_of(self.source, self.seed, epoch, done)
        if not self._has_run and self.skipped.count:
            self.stream.report(self.skipped)
        self._has_run = True

    def _arriving(self) -> Iterator[Window]:
        batches = self.stream.in_order(self.reading, self.skipped, True)
        groups = grouped(batches, not self.stream.is_stored, FIRST_ROWS)
        return (Window(group, None) for group in groups)

    def _keeping(self, windows: Iterable[Window]) -> Iterator[Window]:
        """Pass windows on, and then keep them for the next epoch if there is to be one."""
        for k, window in enumerate(windows):
            yield window
            if self.repeats and k == 0 and window.done == 1:
                self._kept = [window]
            elif self.repeats and len(window.data):
                self._writer = self._writer or CacheWriter(self.stream.name)
                self._writer.append(window.data)
        if self._writer is not None:
            self.source = self._writer.cache()

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


def grouped(batches: Iterable[Dataset], live: bool, first_rows: int = 0) -> Iterator[Dataset]:
    """Join small batches. The first group has exactly `first_rows` rows, if that is not 0."""
    waiting: list[Dataset] = []
    size = height = 0
    for data in batches:
        waiting.append(data)
        size, height = size + size_of(data), height + len(data)
        if 0 < first_rows <= height:
            whole = joined(waiting)
            yield between(whole, 0, first_rows)
            waiting = [between(whole, first_rows, height)] if height > first_rows else []
            first_rows = 0
        if waiting and not first_rows and (size >= ARRIVED_BYTES or live):
            group, waiting, size = joined(waiting), [], 0
            yield group
    if waiting:
        yield joined(waiting)


def _labelled(data: Dataset) -> Dataset:
    data.labels()
    return data


def _after(windows: Iterable[Window], rows: int) -> Iterator[Window]:
    for window in windows:
        if (height := len(window.data)) > rows:
            yield Window(between(window.data, rows, height), window.done) if rows else window
        rows = max(rows - height, 0)
    if rows:
        raise DataError("the stream has fewer rows than the checkpoint's run had read")
