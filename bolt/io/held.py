"""Rows in memory, as a stream of one window."""

from collections.abc import Sequence

from ..data import Dataset
from .reading import Reading, Skipped
from .streams import Stream
from .windows import Range


class HeldStream(Stream):
    """It is its own `Ranges`, so a run shuffles it in place and never spools it."""

    windows = 1

    def __init__(self, data: Dataset) -> None:
        super().__init__([data], None, (False, False, False), None)
        self.data, self.total, self.name = data, len(data), data.source or "the rows"

    def ranges(self, reading: Reading, skipped: Skipped) -> "HeldStream":
        return self

    def boundary(self, window: int) -> int:
        return window * self.total

    def read(self, ranges: Sequence[Range]) -> Dataset:
        return self.data

    probe = read
