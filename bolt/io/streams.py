"""Files, pipes and iterables as streams of batches."""

import io
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from bolt_backends.datatypes import FLOAT32, Precision

from ..data import Dataset, as_dataset
from ..data.matrix import with_precision
from ..data.multilabel import as_lists
from ..data.stream import Batches
from ..data.table import is_raw
from ..errors import DataError
from ..options import require_choice
from ..outputs import check_output
from ..parallel import one_ahead
from .cache import CACHE_FILE, RowCache
from .cache_files import fresh_cache, identity_of, is_cache, open_cache, owned, warn_if_stale
from .cache_writer import CacheWriter
from .formats import FORMATS, format_of
from .reading import Reading, Skipped, reading_of
from .sources import checked_batches, is_dash, name_of, paths_of
from .svmlight_reader import Progress, is_plain_rows, read_blocks
from .text_ranges import TextRanges
from .windows import Ranges, windows_of


def stream(
    source: Any,
    *,
    label: str | None = None,
    weight: str | None = None,
    format: str | None = None,
    dtype: Any = None,
    multilabel: bool = False,
    label_weights: bool = False,
    skip_bad_lines: bool = False,
    cache: str | os.PathLike[str] | None = None,
) -> "Stream":
    """Name rows to read a part at a time. Online trainers, predicting and `evaluate` take them.

    Args:
        source: A path, a glob or a list of paths, in any format that `load` reads;
            "-" or a binary file; or any iterable of batches, each a `Dataset`, a matrix,
            `(X, y)` or `(X, y, sample_weight)`.
        label: As in `load`, and so are `weight` and `format`.
        dtype: The rows' precision. By default the model's, or else float32.
        multilabel: As in `load`.
        label_weights: As in `load`.
        skip_bad_lines: As in `load`.
        cache: Keep the rows in this file, in binary, and read that in place of the source's files
            for as long as they stay unchanged.
    """
    require_choice("format", format, (None, *FORMATS))
    arguments = (source, dtype, (multilabel, label_weights, skip_bad_lines), cache)
    rows = Stream(*arguments)
    if rows.is_text:
        format = format or format_of(next(iter(rows.paths), None), "csv" if label else "svmlight")
    if format not in (None, "svmlight"):
        from .raw_streams import RawStream  # svmlight needs no Arrow

        return RawStream(*arguments).describe({"format": format, "label": label, "weight": weight})
    if label is not None or weight is not None:
        raise ValueError(f"{rows.name} has no named columns, so it takes no label or weight column")
    return rows


class Stream(Batches):
    """What `bolt.stream` returns. Iterating over it gives `Dataset`s, in order.

    Attributes:
        name: What messages call it.
        skipped_lines: How many bad lines the last whole reading passed over.
    """

    def __init__(self, source: Any, dtype: Any, switches: tuple[bool, ...], cache: Any) -> None:
        self._reading = reading_of(dtype or FLOAT32, *switches)
        self._has_dtype = dtype is not None
        self.paths, self._source, self._cache_path = paths_of(source), source, cache
        self.is_text = bool(self.paths) or is_dash(source) or hasattr(source, "readinto")
        is_readable = self.is_text or isinstance(source, Iterable)
        if not is_readable or hasattr(source, "shape") or isinstance(source, io.TextIOBase):
            raise TypeError(
                f"a stream takes paths, a binary file or an iterable of batches, "
                f"not {type(source).__name__}"
            )
        self.is_stored = bool(self.paths) and all(Path(path).is_file() for path in self.paths)
        self._once = not self.is_stored and (self.is_text or iter(source) is source)
        if cache is not None and not self.is_stored:
            raise ValueError("only files can have a lasting cache, since only they can be checked")
        self.name = name_of(source, self.paths)
        self.skipped_lines, self._used = 0, False
        self._spooled: RowCache | None = None
        self._origin: Stream | None = None

    @classmethod
    def derived(
        cls, batches: Callable[[], Iterable[Dataset]], origin: Any, once: bool = False
    ) -> "Stream":
        """Return a stream of what a function makes of another stream's rows."""
        made = cls(_Calling(batches), None, (False, False, False), None)
        made.name, made.layout = origin.name, origin.layout
        made._origin, made._once = origin, once
        return made

    @property
    def can_restart(self) -> bool:
        return not self._once or self._spooled is not None

    @property
    def has_cache(self) -> bool:
        return self._cache_path is not None

    def suited(self, data: Dataset) -> Dataset:
        """Apply the options for reading to rows that were not read from text."""
        if self._reading.multilabel and data.y is not None:
            data = as_dataset(data, as_lists(data.y))
        precision = self._reading.precision
        if self._has_dtype and not is_raw(data.raw) and data.rows().values.dtype != precision:
            rows = with_precision(data.rows(), precision)
            data = data.with_rows(rows, data.y, data.sample_weight, data.groups)
        return data

    def __iter__(self) -> Iterator[Dataset]:
        return self.batches()

    def __repr__(self) -> str:
        return f"<Stream of {self.name}>"

    def reading(self, precision: Precision | None, multilabel: bool) -> Reading:
        own = self._reading
        precision = own.precision if self._has_dtype or precision is None else precision
        return own._replace(precision=precision, multilabel=own.multilabel or multilabel)

    def identity(self) -> list[Any] | None:
        """Return what changes whenever the rows do; None unless they are in files."""
        if self.is_stored:
            return identity_of(self.paths)
        return self._origin.identity() if self._origin else None

    def batches(
        self,
        precision: Precision | None = None,
        multilabel: bool = False,
        progress: Progress | None = None,
    ) -> Iterator[Dataset]:
        """Yield all the rows in order; a pipe's as soon as they arrive."""
        reading, skipped = self.reading(precision, multilabel), Skipped()
        if (cache := self.cached(reading)) is None:
            yield from map(self.suited, self.in_order(reading, skipped, True, progress))
            self.report(skipped)
            return
        for window in windows_of(cache, None):
            if progress is not None:
                progress(round((window.done or 0) * cache.total), cache.total)
            yield self.suited(window.data)

    def count(self) -> int:
        """Return the number of rows. Unless they are in a cache, that takes reading them."""
        if self._once and self._spooled is None:
            self.spool(self)
        cache = self.cached(self._reading)
        return sum(map(len, self)) if cache is None else int(cache.total)

    def report(self, skipped: Skipped) -> None:
        self.skipped_lines = skipped.count
        skipped.report()

    def cached(self, reading: Reading) -> RowCache | None:
        """Return the rows in binary if they are there, making a lasting cache if one is wanted."""
        if self._cache_path is not None:
            return self._lasting_cache(reading)
        if len(self.paths) == 1 and is_cache(self.paths[0]):
            return warn_if_stale(open_cache(self.paths[0]))
        return self._spooled

    def ranges(self, reading: Reading, skipped: Skipped) -> Ranges | None:
        """Return the rows in a form that can be read from anywhere, if they are in one."""
        if (cache := self.cached(reading)) is not None:
            return cache
        is_plain = (not is_cache(path) and is_plain_rows(path) for path in self.paths)
        if self.is_stored and all(is_plain):
            return TextRanges(self.paths, self.name, reading, skipped)
        return None

    def in_order(
        self, reading: Reading, skipped: Skipped, live: bool, progress: Progress | None = None
    ) -> Iterator[Dataset]:
        if self._once and self._used:
            raise DataError(f"{self.name} has been read already, and cannot start again")
        self._used = True
        if not self.is_text:  # a user's generator stays on the user's thread
            return checked_batches(self._source, copies=self._origin is None)
        batches = self._read(reading, skipped, live, progress)
        return one_ahead(batches) if self.is_stored else batches

    def _read(
        self, reading: Reading, skipped: Skipped, live: bool, progress: Progress | None
    ) -> Generator[Dataset, None, None]:
        for source in self.paths or [self._source]:
            if is_cache(source):
                with closing(warn_if_stale(open_cache(source))) as cache:
                    yield from (window.data for window in windows_of(cache, None))
            else:
                yield from read_blocks(source, reading, skipped, live, progress)

    def spool(self, batches: Iterable[Dataset]) -> RowCache:
        """Write rows to a temporary cache. A source that cannot start again is then read there."""
        writer = CacheWriter(self.name)
        try:
            for data in batches:
                writer.append(data)
            cache = owned(writer.cache())
        except BaseException:
            writer.close()
            raise
        self._spooled = cache if self._once else None
        return cache

    def save_cache(self, path: str | os.PathLike[str], progress: Progress | None = None) -> int:
        """Write all the rows to a file in the binary row format. Return how many there are."""
        return self._write_cache(path, self._reading, False, progress)

    def _write_cache(
        self, path: Any, reading: Reading, is_cache: bool, progress: Progress | None = None
    ) -> int:
        check_output(path, CACHE_FILE, self.paths)
        origin, skipped = self.identity() or [], Skipped()
        with closing(CacheWriter(self.name, Path(path).resolve().parent)) as writer:
            for data in self if self._spooled else self.in_order(reading, skipped, False, progress):
                writer.append(data)
            writer.save(
                path,
                is_cache=is_cache,
                origin=origin,
                reading=_described(reading),
                skipped=skipped.count,
            )
        self.report(skipped)
        return writer.rows

    def _lasting_cache(self, reading: Reading) -> RowCache:
        path = Path(self._cache_path)
        if (cache := fresh_cache(path, self.paths, _described(reading))) is None:
            self._write_cache(path, reading, True)
            return open_cache(path)
        self.skipped_lines = cache.facts["skipped"]
        return cache


class _Calling:
    def __init__(self, batches: Callable[[], Iterable[Dataset]]) -> None:
        self._batches = batches

    def __iter__(self) -> Iterator[Dataset]:
        yield from self._batches()


def popping(items: list[Dataset]) -> Iterator[Dataset]:
    """Yield a list's items, letting each go."""
    items.reverse()
    while items:
        yield items.pop()


def _described(reading: Reading) -> list[Any]:
    return [reading.precision.name, *reading[1:]]
