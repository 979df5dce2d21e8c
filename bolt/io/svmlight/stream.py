"""svmlight files and row caches as a stream."""

import math
import os
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from ...data import Dataset
from ...data.dataset import size_of
from ...data.source import Source
from ..cache.files import fresh_cache, is_cache, open_cache, warn_if_stale
from ..cache.reader import RowCache
from ..files import FileStream
from ..reading import Reading, Skipped
from ..shuffling import Ranges, chunks_of
from .ranges import TextRanges
from .reader import is_plain_rows, read_blocks, read_whole

_SAMPLES, _SAMPLE_BYTES = 16, 1 << 16


class SvmlightStream(FileStream):
    """With a `cache`, it reads that file for as long as its own stay unchanged."""

    def __init__(self, source: Any, reading: Reading, cache: str | os.PathLike[str] | None) -> None:
        super().__init__(source, reading)
        self._cache_path, self._is_multilabel_given = cache, reading.multilabel

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"cache": self._cache_path is not None}

    def loaded(self, budget: float, threads: int | None = None) -> Source:
        ranges = self._ranges(Skipped())
        if isinstance(ranges, RowCache):
            return (
                self._in_memory([self._suited(ranges.mapped())]) if ranges.size <= budget else self
            )
        copies = 1 if len(self._files) == 1 else 2  # joining files takes as much again
        if isinstance(ranges, TextRanges) and copies * _size_as_rows(ranges, budget) > budget:
            return self
        if copies > 1 or (ranges is None and budget < math.inf):
            return super().loaded(budget)
        skipped = Skipped()
        data = read_whole(self._files[0], self.reading, skipped, threads, self._progress)
        self._report(skipped)
        return self._in_memory([data])

    def _read(self, skipped: Skipped, live: bool) -> Iterator[Dataset]:
        return self._ahead(self._blocks(skipped, live))

    def _blocks(self, skipped: Skipped, live: bool) -> Generator[Dataset, None, None]:
        for file in self._files:
            if is_cache(file):
                with closing(warn_if_stale(open_cache(str(file)))) as cache:
                    yield from (chunk.data for chunk in chunks_of(cache, None))
            else:
                yield from read_blocks(file, self.reading, skipped, live, self._progress)

    def _row_cache(self) -> RowCache | None:
        if self._cache_path is not None:
            return self._lasting_cache(Path(self._cache_path))
        if len(self.paths) == 1 and is_cache(self.paths[0]):
            return warn_if_stale(open_cache(self.paths[0]))
        return super()._row_cache()

    def _lasting_cache(self, path: Path) -> RowCache:
        # Where a model wants lists of labels, single ones become lists as the cache is read.
        readings = self.reading, self.reading._replace(multilabel=self._is_multilabel_given)
        if (cache := fresh_cache(path, self.paths, [each.as_list() for each in readings])) is None:
            self._write_cache(path, is_cache=True)
            return open_cache(path)
        self._state.skipped_lines = cache.facts["skipped"]
        return cache

    def _ranges(self, skipped: Skipped) -> Ranges | None:
        if (cache := self._row_cache()) is not None:
            return cache
        if self.is_stored and all(
            not is_cache(each) and is_plain_rows(each) for each in self.paths
        ):
            return TextRanges(self.paths, self.name, self.reading, skipped)
        return None


def _size_as_rows(text: TextRanges, budget: float) -> float:
    """Estimate it from samples, unless no text of this length could pass the budget."""
    if (most := 32 * text.total) <= budget:
        return most
    starts = [text.total * k // _SAMPLES for k in range(_SAMPLES)]
    size = min(_SAMPLE_BYTES, text.total // _SAMPLES)
    sample = text.probe([(start, start + size) for start in starts])
    return size_of(sample) * text.total / (_SAMPLES * size)
