"""Opening a row cache, checking all that its header claims, and telling whether it is stale."""

import json
import os
import struct
import warnings
import weakref
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bolt_backends.datatypes import PRECISIONS

from ...data.matrix import MAX_WIDTH
from ...errors import DataError, DataWarning
from .checksums import PAGE, Checksums, size_of_checksums
from .reader import CACHE_FILE, PREFIX, SECTION_TYPES, VERSION, RowCache, Section

_PRECISIONS = {precision.name: precision for precision in PRECISIONS}
_TOO_NEW = "upgrade Bolt"
_LABEL_TYPES = [np.dtype(code).name for code in "?bBhHiIqQefdg"]


def is_cache(path: Any) -> bool:
    is_file = isinstance(path, str | os.PathLike) and Path(path).is_file()
    return is_file and CACHE_FILE.includes(Path(path))


def identity_of(paths: Sequence[str]) -> list[list[Any]]:
    """Return what changes whenever any of these files does."""
    found = ((Path(path).resolve(), Path(path).stat()) for path in paths)
    return [[str(path), status.st_size, status.st_mtime_ns] for path, status in found]


def open_cache(path: str | os.PathLike[str]) -> RowCache:
    file = Path(path).open("rb")  # noqa: SIM115 (the cache owns it)
    try:
        return owned(_from_header(os.fspath(path), file))
    except (
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        struct.error,
    ) as error:
        file.close()
        raise DataError(f"{path} is not a whole row cache: {error}") from None


def owned(cache: RowCache) -> RowCache:
    """Close a cache's files when it is dropped."""
    for section in cache.sections.values():
        weakref.finalize(cache, section.file.close)
    return cache


def warn_if_stale(cache: RowCache) -> RowCache:
    for origin in cache.facts["origin"]:
        with suppress(OSError, ValueError):  # its source need not be there, or be within reach
            if Path(origin[0]).is_file() and identity_of(origin[:1]) != [origin]:
                message = f"{origin[0]} has changed since {cache.name} was made from it"
                warnings.warn(f"{message}; convert it again", DataWarning, stacklevel=3)
                break
    return cache


def fresh_cache(path: Path, sources: Sequence[str], readings: list[list[Any]]) -> RowCache | None:
    """Return a lasting cache if it holds these files, read in such a way; None to make one."""
    if not is_cache(path):
        return None
    try:
        cache, origin = open_cache(path), identity_of(sources)
    except DataError as error:
        if _TOO_NEW in str(error):
            raise
        return None  # it is damaged, so there is nothing to lose
    if cache.facts["origin"] == origin and cache.facts.get("reading") in readings:
        return cache
    # A file that does not say which it is counts as the cache of the files that it names.
    same_paths = [each[0] for each in cache.facts["origin"]] == [each[0] for each in origin]
    if not cache.facts.get("is_cache", same_paths):
        raise FileExistsError(
            f"{path} holds converted rows, which may be their only copy, "
            "so Bolt will not replace it with a cache"
        )
    return None


def _from_header(name: str, file: BinaryIO) -> RowCache:
    size = os.fstat(file.fileno()).st_size
    _, version, length = PREFIX.unpack(file.read(PREFIX.size))
    if not 1 <= version <= VERSION:
        raise ValueError(
            f"it is in format {version}, and this Bolt reads up to {VERSION}; {_TOO_NEW}"
        )
    if length > size:
        raise ValueError("it was cut short")
    facts = {"skipped": 0} | json.loads(file.read(length))
    counts = [facts["rows"], facts["width"], facts["skipped"]]
    counts += [number for place in facts["sections"].values() for number in place]
    if not all(type(number) is int and number >= 0 for number in counts):
        raise ValueError("its header has a size that is no count")
    types = SECTION_TYPES | {"values": _PRECISIONS[facts["precision"]]}
    sections = {
        key: Section(file, PREFIX.size + length + offset, types[key], count)
        for key, (offset, count) in facts["sections"].items()
    }
    ranges = sorted((s.offset, s.offset + s.size * s.dtype.itemsize) for s in sections.values())
    end, has_checksums = ranges[-1][1], version > 1
    if size != end + has_checksums * size_of_checksums(end):
        raise ValueError("it was cut short, or added to")
    apart = all(stop <= start for (_, stop), (start, _) in pairwise(ranges))
    if not (apart and facts["rows"] <= size and _sizes_agree(facts, sections) and _is_sound(facts)):
        raise ValueError("its header contradicts itself")
    sums = Checksums(file, end) if has_checksums else None
    start = np.frombuffer(os.pread(file.fileno(), PREFIX.size + length + PAGE, 0), np.uint8)
    if sums is not None and not sums.agree_with_start(start, PREFIX.size + length):
        raise ValueError("it was altered")
    return RowCache(name, facts, sections, sums)


def _sizes_agree(facts: dict[str, Any], sections: dict[str, Section]) -> bool:
    rows, entries = facts["rows"], sections["values"].size
    sizes = {"values": entries if "starts" in sections else rows * facts["width"]}
    sizes |= {"columns": entries, "starts": rows + 1, "label_starts": rows + 1}
    if "label_starts" in sections:
        sizes["labels"] = sections["labels"].size
    return ("starts" in sections) == ("columns" in sections) and all(
        each.size == sizes.get(key, rows) and each.offset % 64 == 0
        for key, each in sections.items()
    )


def _is_sound(facts: dict[str, Any]) -> bool:
    names = facts["names"]
    if names is None:
        labelled = facts["label_type"] in _LABEL_TYPES
    else:
        kinds = set(map(type, names))
        labelled = facts["label_type"] == "int64" and type(names) is list
        labelled &= kinds == {str} or kinds <= {bool, int, float}
    sourced = all(type(origin) is list and type(origin[0]) is str for origin in facts["origin"])
    return bool(labelled and sourced and facts["width"] <= MAX_WIDTH)
