"""Writing the binary row format.

Each section grows in a temporary file that has no name, so no exit, not even a kill, leaves one
behind. They can be read where they are, or be joined into one lasting file.
"""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryFile, gettempdir
from typing import Any, BinaryIO

import numpy as np

from bolt_backends.datatypes import Array

from ...data import Dataset, LabelLists
from ...data.labels import find_classes, require_alike
from ...data.matrix import as_sparse, chunk_slices, with_precision
from ...data.multilabel import as_lists
from ...errors import DataError
from ...outputs import replacing
from .checksums import with_checksums
from .reader import CACHE_FILE, MAGIC, PREFIX, SECTION_TYPES, VERSION, RowCache, Section

_ALIGNMENT = 64
_FILLS = {"sample_weight": 1, "groups": 0}


class CacheWriter:
    """Takes checked batches. The first decides the precision, and whether rows are dense."""

    def __init__(self, name: str, folder: str | os.PathLike[str] | None = None) -> None:
        self.name, self.folder = name, folder
        self.rows = self.width = 0
        self._files: dict[str, BinaryIO] = {}
        self._counts: dict[str, int] = {}
        self._types = SECTION_TYPES | {"values": np.dtype(np.float32)}
        self._label_sample: Array | None = None  # one, of a type that holds them all
        self._codes: dict[Any, int] = {}  # of labels that are not numbers
        self._unlabelled: Dataset | None = None

    def append(self, data: Dataset) -> None:
        rows = data.rows()
        if not self._files:
            self._types["values"], self.width = rows.values.dtype, rows.width
            if not rows.dense:
                self._write("starts", [0])
        elif "starts" not in self._files and (rows.width != self.width or not rows.dense):
            raise DataError(
                f"the first batch is a dense array of {self.width:,} columns, so all must be"
            )
        if "starts" in self._files:
            rows = as_sparse(rows)
            self._write("starts", rows.starts[1:] + self._counts.get("values", 0))
            self._write("columns", rows.columns)
        self._write("values", with_precision(rows, self._types["values"]).values)
        self._append_labels(data)
        for name, fill in _FILLS.items():
            if (own := getattr(data, name)) is not None or name in self._files:
                for chunk in chunk_slices(self.rows - self._counts.get(name, 0), 1 << 20):
                    self._write(name, np.full(chunk.stop - chunk.start, fill))
                self._write(name, np.full(rows.height, fill) if own is None else own)
        self.rows, self.width = self.rows + rows.height, max(self.width, rows.width)

    def _append_labels(self, data: Dataset) -> None:
        if data.y is None and not ("labels" in self._files or data.is_partly_labelled):
            self._unlabelled = data if self._unlabelled is None else self._unlabelled
            return
        labels = (data if self._unlabelled is None else self._unlabelled).labels()
        if isinstance(labels, LabelLists) and "label_starts" not in self._files:
            for chunk in chunk_slices(self.rows + 1, 1 << 20):
                self._write("label_starts", np.arange(chunk.start, chunk.stop))
        if "label_starts" in self._files:
            lists = as_lists(labels)
            self._write("label_starts", lists.starts[1:] + self._counts.get("labels", 0))
            labels = lists.labels
        self._write("labels", self._as_numbers(labels) if len(labels) else [])

    def _as_numbers(self, labels: Array) -> Array:
        sample = labels[:1] if self._label_sample is None else self._label_sample
        require_alike(sample, labels)
        self._label_sample = np.concatenate([sample, labels[:1]])[:1]
        if self._label_sample.dtype.kind in "biuf":
            limit = np.inf if labels.dtype.kind == "f" else 2**53
            if not (np.abs(labels.astype(float)) < limit).all():
                raise DataError("a stream's labels must be finite, and whole ones below 2^53")
            return labels
        if self.rows and not self._codes and self._counts.get("labels"):
            raise DataError(f"labels of type {labels.dtype} cannot join numbers")
        classes, codes = find_classes(labels)
        known = [self._codes.setdefault(label, len(self._codes)) for label in classes.tolist()]
        return np.take(known, codes)

    def _write(self, name: str, values: Any) -> None:
        array = np.ascontiguousarray(values, self._types[name])
        with self._room():
            if name not in self._files:
                self._files[name] = TemporaryFile(dir=self.folder, buffering=0)  # noqa: SIM115
                self._counts[name] = 0
            left = array.view(np.uint8).data
            while left:
                left = left[self._files[name].write(left) :]
        self._counts[name] += len(array)

    @contextmanager
    def _room(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.close()
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            cause = "there is no room" if full else "cannot write"
            way_out = "free some, or set TMPDIR to" if self.folder is None else "choose"
            message = f"{cause} for the row cache ({error.strerror}); {way_out} another folder"
            raise OSError(error.errno, message, os.fspath(self.folder or gettempdir())) from None

    def _facts(self) -> dict[str, Any]:
        sample = self._label_sample
        label_type = "int64" if self._codes or sample is None else sample.dtype.name
        facts = {"rows": self.rows, "width": self.width, "precision": self._types["values"].name}
        return facts | {"label_type": label_type, "names": list(self._codes) or None}

    def cache(self) -> RowCache:
        """Return the rows so far, to read in place. Closing either closes both."""
        self._write("values", [])
        sections = {
            name: Section(file, 0, self._types[name], self._counts[name])
            for name, file in self._files.items()
        }
        cache = RowCache(self.name, self._facts(), sections)
        if self._unlabelled is not None:
            cache.why_unlabelled = self._unlabelled.why_unlabelled
        return cache

    def save(self, path: str | os.PathLike[str], **facts: Any) -> None:
        """Join the sections into one file, which appears whole or not at all."""
        places, end = {}, 0
        for name, section in self.cache().sections.items():
            places[name] = [end + -end % _ALIGNMENT, section.size]
            end = places[name][0] + section.size * section.dtype.itemsize
        text = json.dumps(self._facts() | facts | {"sections": places}).encode()
        text += b" " * (-(PREFIX.size + len(text)) % _ALIGNMENT)
        with self._room(), replacing(path, CACHE_FILE) as out:
            out.writelines(with_checksums(self._chunks(text)))

    def _chunks(self, header: bytes) -> Iterator[bytes]:
        yield PREFIX.pack(MAGIC, VERSION, len(header)) + header
        size = 0
        for file in self._files.values():
            yield bytes(-size % _ALIGNMENT)
            size = file.tell()
            file.seek(0)
            yield from iter(partial(file.read, 1 << 20), b"")
            file.close()

    def close(self) -> None:
        for file in self._files.values():
            file.close()
