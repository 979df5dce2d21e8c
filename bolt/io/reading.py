"""How text is to be read, and what was passed over."""

import warnings
from collections.abc import Callable
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import FLOAT32, PRECISIONS, Precision

from ..data.source import Expected
from ..errors import DataWarning
from ..parallel import available_cores

MOST_READERS = 4  # threads; each holds a batch, so this bounds a stream's memory


class Reading(NamedTuple):
    """The options of `bolt.stream` and `bolt.load`."""

    precision: Precision = FLOAT32
    multilabel: bool = False
    label_weights: bool = False
    skip_bad_lines: bool = False
    is_precision_given: bool = False

    @classmethod
    def of(cls, dtype: Any, multilabel: bool, label_weights: bool, skips: bool) -> "Reading":
        precision = FLOAT32 if dtype is None else np.dtype(dtype)
        if precision not in PRECISIONS:
            raise ValueError(f"dtype must be float32 or float64, not {precision}")
        return cls(precision, bool(multilabel), bool(label_weights), bool(skips), dtype is not None)

    def expecting(self, expected: Expected) -> "Reading":
        """Return these options, with what they leave open as a model expects it."""
        is_settled = self.is_precision_given or expected.precision is None
        precision: Any = self.precision if is_settled else expected.precision
        return self._replace(precision=precision, multilabel=self.multilabel or expected.multilabel)

    def as_list(self) -> list[Any]:
        """Return them as a row cache's header has them."""
        return [self.precision.name, self.multilabel, self.label_weights, self.skip_bad_lines]


def reading_threads() -> int:
    return min(available_cores(), MOST_READERS)


class Skipped:
    """The count of bad lines, and the first. Its line number may take a scan, so that waits."""

    def __init__(self) -> None:
        self.count, self._lock = 0, Lock()
        self._first: tuple[int, Callable[[], str], str] | None = None

    def add(self, count: int, where: Callable[[], str], cause: str, place: int = 0) -> None:
        with self._lock:
            self.count += count
            if self._first is None or place < self._first[0]:
                self._first = place, where, cause

    def take_over(self, earlier: "Skipped") -> None:
        """Count the lines that an earlier stage of reading passed over."""
        self.count, self._first = earlier.count, earlier._first

    def report(self) -> None:
        if self._first is not None:
            _, where, cause = self._first
            lines = f"{self.count:,} bad line{'s' if self.count > 1 else ''}"
            warnings.warn(
                f"skipped {lines}; the first is {where()}: {cause}", DataWarning, stacklevel=3
            )
