"""Random Fourier features (Rahimi and Recht, 2007)."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.random_maps import _series_for, write_waves
from bolt_backends.registry import fastest

from ..data import Dataset
from ..options import require_choice, require_number
from .matrix_step import DenseMap
from .projection import STRUCTURED_BEYOND, Projection, gamma_for, projection

RBF_REACH = 2.0
_series = cache(_series_for)


@dataclass(frozen=True, eq=False)
class RandomFourier(DenseMap):
    """Features whose inner products approach the RBF kernel, exp(-gamma·‖x - y‖²).

    They are the cosines and sines of random projections. Their error falls as 1/√`n_features`.

    Attributes:
        gamma: By default, 2 over the median squared distance between rows.
        structured: Whether to project by Hadamard transforms, which take time and memory that
            hardly depend on the width, and not by a Gaussian matrix. By default, past 64 columns.
    """

    gamma: float | None = None
    structured: bool | None = None

    def __post_init__(self) -> None:
        if self.gamma is not None:
            require_number("gamma", self.gamma)
        require_choice("structured", self.structured, (None, True, False))
        super().__post_init__()

    @property
    def sample_size(self) -> int:
        return super().sample_size if self.gamma is None else 0

    def learned(self, sample: Dataset) -> dict[str, Any]:
        rows = sample.rows()
        wide = rows.width > STRUCTURED_BEYOND
        return {
            "gamma": gamma_for(rows, RBF_REACH) if self.gamma is None else self.gamma,
            "structured": wide if self.structured is None else self.structured,
        }

    @cached_property
    def frequencies(self) -> Projection:
        """What gives each angle, in turns."""
        assert self.width is not None and self.gamma is not None
        deviation, angles = math.sqrt(2 * self.gamma) / (2 * math.pi), (self.n_features + 1) // 2
        random = np.random.RandomState(self.seed)
        return projection(self.width, angles, deviation, bool(self.structured), random)

    def write(self, rows: Rows, out: Array) -> None:
        turns, size = self.frequencies.times(rows).ravel(), math.sqrt(2 / self.n_features)
        series = _series(size, out.dtype)
        fastest(write_waves, out.dtype)(turns, len(out), self.n_features, series, size, out.ravel())
