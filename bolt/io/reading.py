"""How text is to be read, and what was passed over."""

import warnings
from collections.abc import Callable
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import PRECISIONS, Precision

from ..errors import DataWarning
from ..parallel import available_cores

MOST_READERS = 4  # threads; each holds a batch, so this bounds a stream's memory


class Reading(NamedTuple):
    precision: Precision
    multilabel: bool
    label_weights: bool
    skip_bad_lines: bool


def reading_of(dtype: Any, *switches: bool) -> Reading:
    if np.dtype(dtype) not in PRECISIONS:
        raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
    return Reading(np.dtype(dtype), *map(bool, switches))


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

    def report(self) -> None:
        if self._first is not None:
            _, where, cause = self._first
            lines = f"{self.count:,} bad line{'s' * (self.count > 1)}"
            warnings.warn(
                f"skipped {lines}; the first is {where()}: {cause}", DataWarning, stacklevel=3
            )
