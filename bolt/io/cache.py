"""Reading the binary row format, which `docs/large-data.md` describes."""

import json
import mmap
import os
import struct
import warnings
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bolt_backends.datatypes import PRECISIONS, Array, Rows

from ..data import Dataset, LabelLists
from ..data.matrix import INT32, INT64, MAX_HEIGHT, MAX_WIDTH, NO_COLUMNS, NO_STARTS
from ..data.stream import ROW_BYTES
from ..errors import DataError, DataWarning
from .windows import Range

MAGIC = b"\x89BROWS\r\n"
VERSION = 1
PREFIX = struct.Struct("<8sIQ")
WINDOW_BYTES = 1 << 24
SECTION_TYPES: dict[str, np.dtype[Any]] = {
    "starts": INT64,
    "columns": INT32,
    "labels": np.dtype(float),
    "label_starts": INT64,
    "sample_weight": np.dtype(float),
    "groups": INT64,
}


class Section(NamedTuple):
    file: BinaryIO
    offset: int
    dtype: np.dtype[Any]
    size: int


class RowCache:
    """Flat arrays on disk. A stream copies ranges out, so that its resident memory stays flat."""

    def __init__(self, name: str, facts: dict[str, Any], sections: dict[str, Section]) -> None:
        self.name, self.facts, self.sections = name, facts, sections
        self.total, self.width = facts["rows"], facts["width"]
        values = sections["values"]
        self._entry_bytes = values.dtype.itemsize + 4 * ("columns" in sections)
        self.size = values.size * self._entry_bytes + self.total * ROW_BYTES
        self.windows = max(-(-self.size // WINDOW_BYTES), 1)

    def boundary(self, window: int) -> int:
        if "starts" not in self.sections or window in (0, self.windows):
            return int(self.total * window // self.windows)

        def bytes_before(row: int) -> int:
            return (
                int(self._take("starts", [(row, row + 1)])[0]) * self._entry_bytes + row * ROW_BYTES
            )

        return bisect_left(range(self.total), self.size * window // self.windows, key=bytes_before)

    def read(self, ranges: Sequence[Range]) -> Dataset:
        ranges = [each for each in ranges if each[0] < each[1]]
        arrays: dict[str, Array] = {
            name: self._take(name, ranges)
            for name in ("sample_weight", "groups")
            if name in self.sections
        }
        entries = [(start * self.width, stop * self.width) for start, stop in ranges]
        labels = ranges
        if "starts" in self.sections:
            arrays["starts"], entries = self._offsets("starts", ranges, "values")
        if "label_starts" in self.sections:
            arrays["label_starts"], labels = self._offsets("label_starts", ranges, "labels")
        for name, own in (("values", entries), ("columns", entries), ("labels", labels)):
            if name in self.sections:
                arrays[name] = self._take(name, own)
        return self._dataset(arrays, sum(stop - start for start, stop in ranges))

    probe = read

    def mapped(self) -> Dataset:
        """Return all the rows, in place in the file's pages."""
        if self.total > MAX_HEIGHT:
            raise DataError(
                f"{self.name} has more than {MAX_HEIGHT:,} rows, so it must be streamed"
            )
        pages = mmap.mmap(self.sections["values"].file.fileno(), 0, access=mmap.ACCESS_READ)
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

    def _take(self, name: str, ranges: Sequence[Range]) -> Array:
        file, offset, dtype, _ = self.sections[name]
        out, size, end = (
            np.empty(sum(stop - start for start, stop in ranges), dtype),
            dtype.itemsize,
            0,
        )
        space, descriptor = out.view(np.uint8).data, file.fileno()
        for start, stop in ranges:
            first, end = end, end + (stop - start) * size
            self._require(
                os.preadv(descriptor, [space[first:end]], offset + start * size) == end - first
            )
        return out

    def _offsets(self, name: str, ranges: Sequence[Range], of: str) -> tuple[Array, list[Range]]:
        """Return where rows start once they are put end to end, and the ranges that they span."""
        stored = self._take(name, [(start, stop + 1) for start, stop in ranges])
        heights = np.array([stop - start for start, stop in ranges], INT64)
        lasts = np.cumsum(heights + 1) - 1
        sizes = np.delete(np.diff(stored), lasts[:-1])
        if len(stored):
            self._require(
                sizes.min() >= 0 and 0 <= stored.min() <= stored.max() <= self.sections[of].size
            )
        spans = zip(stored[lasts - heights].tolist(), stored[lasts].tolist(), strict=True)
        return np.concatenate([[0], np.cumsum(sizes)]), list(spans)

    def _dataset(self, arrays: dict[str, Array], height: int) -> Dataset:
        columns, starts = arrays.get("columns", NO_COLUMNS), arrays.get("starts", NO_STARTS)
        rows = Rows(arrays["values"], columns, starts, height, self.width, "starts" not in arrays)
        y: Any = arrays.get("labels")
        if y is not None:
            names = self.facts["names"]
            self._require(
                np.isfinite(y).all() and (names is None or ((0 <= y) & (y < len(names))).all())
            )
            y = y.astype(self.facts["label_type"], copy=False)
            y = y if names is None else np.asarray(names)[y]
        if "label_starts" in arrays:
            y = LabelLists(y, arrays["label_starts"])
        extras = arrays.get("sample_weight"), arrays.get("groups")
        return Dataset(
            rows,
            y,
            *extras,
            source=None if rows.dense else self.name,
            why_unlabelled=f"{self.name} has no labels",
        )

    def _require(self, sound: Any) -> None:
        if not sound:
            raise DataError(f"{self.name} is a damaged row cache; convert its source again")


def is_cache(path: Any) -> bool:
    if not (isinstance(path, str | os.PathLike) and Path(path).is_file()):
        return False
    with Path(path).open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def identity_of(paths: Sequence[str]) -> list[list[Any]]:
    """Return what changes whenever any of these files does."""
    found = ((Path(path).resolve(), Path(path).stat()) for path in paths)
    return [[str(path), status.st_size, status.st_mtime_ns] for path, status in found]


def open_cache(path: str | os.PathLike[str]) -> RowCache:
    """Open a whole file, checking all that its header claims."""
    file = Path(path).open("rb")  # noqa: SIM115 (the cache owns it)
    try:
        return _from_header(os.fspath(path), file)
    except (LookupError, RecursionError, TypeError, ValueError, struct.error) as error:
        file.close()
        raise DataError(f"{path} is not a whole row cache: {error}") from None


def warn_if_stale(cache: RowCache) -> RowCache:
    for origin in cache.facts["origin"]:
        if Path(origin[0]).is_file() and identity_of(origin[:1]) != [origin]:
            message = f"{origin[0]} has changed since {cache.name} was made from it"
            warnings.warn(f"{message}; convert it again", DataWarning, stacklevel=3)
            break
    return cache


def _from_header(name: str, file: BinaryIO) -> RowCache:
    size = os.fstat(file.fileno()).st_size
    _, version, length = PREFIX.unpack(file.read(PREFIX.size))
    if version != VERSION:
        raise ValueError(f"it is in format {version}, and this Bolt reads {VERSION}; upgrade Bolt")
    facts, sections = json.loads(file.read(min(length, size))), {}
    types = SECTION_TYPES | {"values": np.dtype(facts["precision"])}
    for key, (offset, count) in facts["sections"].items():
        sections[key] = Section(file, PREFIX.size + length + offset, types[key], count)
    if size != max(each.offset + each.size * each.dtype.itemsize for each in sections.values()):
        raise ValueError("it was cut short, or added to")
    rows, width, entries = facts["rows"], facts["width"], sections["values"].size
    sizes = {"values": entries if "starts" in sections else rows * width, "columns": entries}
    sizes |= {"starts": rows + 1, "label_starts": rows + 1}
    sizes |= {"labels": sections["labels"].size} if "label_starts" in sections else {}
    if not (
        all(
            type(number) is int and number >= 0
            for each in facts["sections"].values()
            for number in (*each, rows, width)
        )
        and all(
            each.size == sizes.get(key, rows) and each.offset % 8 == 0
            for key, each in sections.items()
        )
        and types["values"] in PRECISIONS
        and width <= MAX_WIDTH
        and ("starts" in sections) == ("columns" in sections)
        and np.dtype(facts["label_type"]).kind in ("biuf" if facts["names"] is None else "i")
        and all(isinstance(origin[0], str) for origin in facts["origin"])
    ):
        raise ValueError("its header contradicts itself")
    return RowCache(name, facts, sections)
