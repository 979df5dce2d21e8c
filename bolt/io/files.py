"""Streams of files, or of a pipe."""

import glob
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

from ..data import Dataset
from ..parallel import one_ahead
from .cache.files import identity_of
from .reading import Reading
from .streams import Stream
from .text import FileOrPath


class FileStream(Stream):
    """What the streams of every format share.

    Attributes:
        paths: The files, in order. A pipe has none.
    """

    def __init__(self, source: Any, reading: Reading) -> None:
        self.paths = paths_of(source)
        self.is_stored = bool(self.paths) and all(Path(path).is_file() for path in self.paths)
        self._files: list[FileOrPath] = [*self.paths] or [source]
        super().__init__(name_of(source, self.paths), reading, restarts=self.is_stored)

    def identity(self) -> dict[str, Any]:
        files = {"files": [each[1:] for each in self._origin()]} if self.is_stored else {}
        return super().identity() | files

    def _origin(self) -> list[list[Any]]:
        return identity_of(self.paths) if self.is_stored else []

    def _ahead(self, batches: Generator[Dataset, None, None]) -> Iterator[Dataset]:
        """Read files on another thread. One that waited on a pipe could not be interrupted."""
        return one_ahead(batches) if self.is_stored else batches


def is_dash(source: Any) -> bool:
    return isinstance(source, str) and source == "-"


def paths_of(source: Any) -> list[str]:
    """Return the files that a source names. A glob's are sorted."""
    names = source if isinstance(source, list | tuple) else [source]
    if is_dash(source) or not all(isinstance(name, str | os.PathLike) for name in names):
        return []
    paths = []
    for name in map(os.fspath, names):
        found = [] if Path(name).exists() else sorted(glob.glob(name, recursive=True))  # noqa: PTH207
        paths += [path for path in found if not Path(path).is_dir()] or [name]
        Path(paths[-1]).stat()
    return paths


def name_of(source: Any, paths: list[str]) -> str:
    """Return what messages call a source."""
    if not paths:
        return "standard input" if is_dash(source) else "the stream"
    if isinstance(source, list | tuple):
        return f"{paths[0]} and others" if len(source) > 1 else paths[0]
    return str(os.fspath(source))
