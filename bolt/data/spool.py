"""Chunks kept on disk, for rows that arrive once and are needed again."""

import pickle
import weakref
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile

from .dataset import Dataset


class Spool:
    """Its file has no name, so nothing else can write to it, and no exit leaves it behind."""

    def __init__(self, chunks: Iterable[Dataset] = ()) -> None:
        self._file = TemporaryFile()  # noqa: SIM115 (it lives as long as the spool)
        self._starts: list[int] = []
        weakref.finalize(self, self._file.close)
        for data in chunks:
            self.append(data)

    def append(self, data: Dataset) -> None:
        self._starts.append(self._file.seek(0, 2))
        parts = (data.raw, data.y, data.sample_weight, data.groups)
        pickle.dump((parts, data.source, data.layout), self._file, pickle.HIGHEST_PROTOCOL)

    def __iter__(self) -> Iterator[Dataset]:
        for start in self._starts:
            self._file.seek(start)
            parts, source, layout = pickle.load(self._file)
            data = Dataset(*parts, source=source)
            data.layout = layout
            yield data
