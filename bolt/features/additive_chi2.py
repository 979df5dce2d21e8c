"""The additive χ² kernel's explicit features (Vedaldi and Zisserman, 2012)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows

from ..data import Dataset
from ..data.columns import BLOCK_CELLS
from ..data.matrix import INT32, MAX_WIDTH, spans
from ..errors import DataError
from ..options import require_count, require_number
from ..parallel import map_in_order
from .matrix_step import MatrixStep
from .step import Names

MOST_STEPS = 100


@dataclass(frozen=True, eq=False)
class AdditiveChi2(MatrixStep):
    """Features whose inner products approach Σ 2·x·y / (x + y), for counts and histograms.

    Each column gives 2·`steps` - 1 features, side by side. Zeros stay zeros, so sparse rows stay
    sparse. A negative value gives the negated features of its magnitude.

    Attributes:
        steps: How many points of the kernel's spectrum are taken.
        interval: How far apart they are. By default it shrinks as there are more.
    """

    steps: int = 2
    interval: float | None = None

    def __post_init__(self) -> None:
        require_count("steps", self.steps, most=MOST_STEPS)
        if self.interval is not None:
            require_number("interval", self.interval, positive=True, most=100)
        super().__post_init__()

    @property
    def sample_size(self) -> int:
        return 0

    def learned(self, sample: Dataset) -> dict[str, Any]:
        return {"interval": self.interval or round(0.8 / self.steps**0.6, 2)}

    def mapped(self, rows: Rows) -> Rows:
        each = 2 * self.steps - 1
        if rows.width * each > MAX_WIDTH:
            raise DataError(f"{rows.width:,} columns would make over {MAX_WIDTH:,} features")
        out = np.empty((len(rows.values), each), rows.values.dtype)
        jobs = spans(len(out), BLOCK_CELLS // each + 1)
        list(map_in_order(lambda span: self._write(rows.values[span], out[span]), jobs))
        columns = (each * rows.columns[:, None] + np.arange(each, dtype=INT32)).ravel()
        starts = each * rows.starts
        return Rows(out.ravel(), columns, starts, rows.height, each * rows.width, rows.dense)

    def _write(self, values: Array, out: Array) -> None:
        assert self.interval is not None
        sizes = np.abs(values)
        roots, logs = np.copysign(np.sqrt(sizes), values), np.log(sizes + (sizes == 0))
        out[:, 0] = roots * math.sqrt(self.interval)
        for j in range(1, self.steps):
            frequency = j * self.interval
            weight = math.sqrt(2 * self.interval / math.cosh(min(math.pi * frequency, 700)))
            angles, lengths = frequency * logs, weight * roots
            out[:, 2 * j - 1], out[:, 2 * j] = lengths * np.cos(angles), lengths * np.sin(angles)

    def described(self, wanted: Array, describe_inputs: Callable[[Array], Names]) -> Names:
        inputs = wanted // (2 * self.steps - 1)
        found, pairs = describe_inputs(inputs), zip(wanted.tolist(), inputs.tolist(), strict=True)
        return {column: found.get(own, f"column {own}") for column, own in pairs}
