"""Reading rows from anywhere in a row cache."""

import mmap
import os
import struct
import weakref
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bolt_backends.datatypes import Array, Rows

from ...data import Dataset, LabelLists
from ...data.dataset import ROW_BYTES
from ...data.labels import as_names
from ...data.matrix import INT32, INT64, MAX_HEIGHT, NO_COLUMNS, NO_STARTS
from ...errors import DataError
from ...outputs import FileKind
from ..shuffling import Range
from .checksums import Checksums

MAGIC = b"\x89BROWS\r\n"
VERSION = 2  # format 1 has no checksums
CACHE_FILE = FileKind.starting_with(MAGIC, "a row cache")
PREFIX = struct.Struct("<8sIQ")
CHUNK_BYTES = 1 << 24
_MOST_REMEMBERED = 1 << 17  # ranges; a cache with more waits on its disk, and not on its checksums
_DAMAGED = "is a damaged row cache; delete it, and convert its source again"
SECTION_TYPES: dict[str, np.dtype[Any]] = {
    "starts": INT64,
    "columns": INT32,
    "labels": np.dtype(float),
    "label_starts": INT64,
    "sample_weight": np.dtype(float),
    "groups": INT64,
}
_SMALLEST_BYTES = 1 << 20
_HEADROOM = 1.1


class Section(NamedTuple):
    file: BinaryIO
    offset: int
    dtype: np.dtype[Any]
    size: int


class _Cached(Dataset):
    """Rows that nothing may have read yet. Bolt's loops check their columns, and SciPy's do not."""

    @property
    def X(self) -> Any:
        rows = self.raw
        if isinstance(rows, Rows) and len(rows.columns):
            if rows.columns.view(np.uint32).max() >= rows.width:
                raise DataError(f"{self.source} {_DAMAGED}")
        return super().X

    @X.setter
    def X(self, X: Any) -> None:
        self._X, self.norms = X, None


class RowCache:
    """Flat arrays on disk. A stream copies ranges out, so that its resident memory stays flat."""

    def __init__(
        self,
        name: str,
        facts: dict[str, Any],
        sections: dict[str, Section],
        sums: Checksums | None = None,
    ) -> None:
        self.name, self.facts, self.sections, self._sums = name, facts, sections, sums
        self.total, self.width = facts["rows"], facts["width"]
        self.why_unlabelled: str | Callable[[], str] = f"{name} has no labels"
        self._checked: set[Range] = set()  # so that only the first epoch pays for the checksums
        self._memory = {name: BufferPool() for name in sections}
        names, values = facts["names"], sections["values"]
        self._names = None if names is None else as_names(names)
        self._entry_bytes = values.dtype.itemsize + 4 * ("columns" in sections)
        self.size = values.size * self._entry_bytes + self.total * ROW_BYTES
        self.chunks = max(-(-self.size // CHUNK_BYTES), 1)

    def boundary(self, chunk: int) -> int:
        if "starts" not in self.sections or chunk in (0, self.chunks):
            return int(self.total * chunk // self.chunks)

        file, offset, *_ = self.sections["starts"]

        def bytes_before(row: int) -> int:
            start = int.from_bytes(os.pread(file.fileno(), 8, offset + 8 * row), "little")
            return start * self._entry_bytes + row * ROW_BYTES

        return bisect_left(range(self.total), self.size * chunk // self.chunks, key=bytes_before)

    def read(self, ranges: Sequence[Range]) -> Dataset:
        ranges = [each for each in ranges if each[0] < each[1]]
        sums = None if self._checked.issuperset(ranges) else self._sums
        arrays: dict[str, Array] = {
            name: self._take(name, ranges, sums)
            for name in ("sample_weight", "groups")
            if name in self.sections
        }
        entries = [(start * self.width, stop * self.width) for start, stop in ranges]
        labels = ranges
        if "starts" in self.sections:
            arrays["starts"], entries = self._offsets("starts", ranges, "values", sums)
        if "label_starts" in self.sections:
            arrays["label_starts"], labels = self._offsets("label_starts", ranges, "labels", sums)
        for name, own in (("values", entries), ("columns", entries), ("labels", labels)):
            if name in self.sections:
                arrays[name] = self._take(name, own, sums)
        if sums is not None and len(self._checked) < _MOST_REMEMBERED:
            self._checked.update(ranges)
        return self._dataset(arrays, sum(stop - start for start, stop in ranges))

    probe = read

    def mapped(self) -> Dataset:
        """Return all the rows, in place in the file's pages."""
        if self.total > MAX_HEIGHT:
            raise DataError(
                f"{self.name} has more than {MAX_HEIGHT:,} rows, so it must be streamed"
            )
        pages = mmap.mmap(self.sections["values"].file.fileno(), 0, access=mmap.ACCESS_READ)
        if self._sums is not None:
            self._require(self._sums.agree_with_start(np.frombuffer(pages, np.uint8), len(pages)))
        arrays = {
            name: np.frombuffer(pages, s.dtype, s.size, s.offset)
            for name, s in self.sections.items()
        }
        for name, of in (("starts", "values"), ("label_starts", "labels")):
            if (starts := arrays.get(name)) is not None:
                self._require(
                    starts[0] == 0
                    and starts[-1] == len(arrays[of])
                    and (starts[1:] >= starts[:-1]).all()
                )
        return self._dataset(arrays, self.total)

    def close(self) -> None:
        for section in self.sections.values():
            section.file.close()

    def _take(self, name: str, ranges: Sequence[Range], sums: Checksums | None) -> Array:
        """Copy ranges end to end. The rest of their pages goes to `margins`, to be checked too."""
        file, offset, dtype, _ = self.sections[name]
        out = self._memory[name].empty(sum(stop - start for start, stop in ranges), dtype)
        places = offset + dtype.itemsize * np.array(ranges, INT64).reshape(-1, 2)
        pages = places if sums is None else sums.widened(places)
        margins = np.empty(np.abs(pages - places).sum(), np.uint8)
        space, spare = out.view(np.uint8).data, margins.data
        for start, stop, low, high in np.hstack([places, pages]).tolist():
            size, before, around = stop - start, start - low, high - stop + start - low
            self._fill([spare[:before], space[:size], spare[before:around]], file, low, high)
            space, spare = space[size:], spare[around:]
        self._require(sums is None or sums.agree(places, out, margins))
        return out

    def _fill(self, buffers: list[memoryview], file: BinaryIO, start: int, stop: int) -> None:
        while (count := os.preadv(file.fileno(), buffers, start)) < stop - start:
            self._require(count)  # Linux reads at most 2 GB a call
            start += count
            for k, buffer in enumerate(buffers):
                buffers[k], count = buffer[count:], max(count - len(buffer), 0)

    def _offsets(
        self, name: str, ranges: Sequence[Range], of: str, sums: Checksums | None
    ) -> tuple[Array, list[Range]]:
        """Return where rows start once they are put end to end, and the ranges that they span."""
        stored = self._take(name, [(start, stop + 1) for start, stop in ranges], sums)
        heights = np.array([stop - start for start, stop in ranges], INT64)
        lasts = np.cumsum(heights + 1) - 1
        sizes = np.delete(np.diff(stored), lasts[:-1])
        if len(stored):
            self._require(
                sizes.min() >= 0 and 0 <= stored.min() <= stored.max() <= self.sections[of].size
            )
        entries = zip(stored[lasts - heights].tolist(), stored[lasts].tolist(), strict=True)
        return np.concatenate([[0], np.cumsum(sizes)]), list(entries)

    def _dataset(self, arrays: dict[str, Array], height: int) -> Dataset:
        columns, starts = arrays.get("columns", NO_COLUMNS), arrays.get("starts", NO_STARTS)
        rows = Rows(arrays["values"], columns, starts, height, self.width, "starts" not in arrays)
        y: Any = arrays.get("labels")
        y = None if y is None else self._labels(y)
        if "label_starts" in arrays:
            y = LabelLists(y, arrays["label_starts"])
        extras = arrays.get("sample_weight"), arrays.get("groups")
        return _Cached(
            rows,
            y,
            *extras,
            source=None if rows.dense else self.name,
            why_unlabelled=self.why_unlabelled,
        )

    def _labels(self, stored: Array) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            labels: Array = stored.astype(self.facts["label_type"], copy=False)
        self._require(np.isfinite(stored).all() and (labels == stored).all())
        if self._names is None:
            return labels
        self._require(((0 <= labels) & (labels < len(self._names))).all())
        return self._names.take(labels)

    def _require(self, sound: Any) -> None:
        if not sound:
            raise DataError(f"{self.name} {_DAMAGED}")


class BufferPool:
    """Gives arrays of about one size to any thread, and reuses their memory once they are dropped.

    The system clears every page that it hands out, which takes about as long as filling it.
    """

    def __init__(self) -> None:
        self._spare: deque[Array] = deque(maxlen=2)

    def empty(self, size: int, dtype: np.dtype[Any]) -> Array:
        needed = size * dtype.itemsize
        if needed < _SMALLEST_BYTES:
            return np.empty(size, dtype)
        try:
            room = self._spare.pop()
        except IndexError:
            room = np.empty(0, np.uint8)
        room = room if len(room) >= needed else np.empty(int(_HEADROOM * needed), np.uint8)
        array = np.frombuffer(room.data, dtype, size)  # its views hold it, and not just the room
        weakref.finalize(array, self._spare.append, room)
        return array
