"""TensorSketch (Pham and Pagh, 2013).

The count sketch of a tensor product is the circular convolution of its factors' sketches, which is
a product of their Fourier transforms. So the products of columns are never formed.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.random_maps import sketch_rows
from bolt_backends.registry import fastest

from ..data import Dataset
from ..options import require_count, require_number
from .matrix_step import DenseMap
from .projection import inverse_length

HIGHEST_DEGREE = 20


@dataclass(frozen=True, eq=False)
class TensorSketch(DenseMap):
    """Features whose inner products approach (gamma·x·y + constant)^degree.

    Attributes:
        degree: How many columns a term may multiply.
        gamma: By default, 1 over the mean of ‖x‖².
        constant: The weight of the terms of lower degree.
    """

    degree: int = 2
    gamma: float | None = None
    constant: float = 1.0

    def __post_init__(self) -> None:
        require_count("degree", self.degree, most=HIGHEST_DEGREE)
        if self.gamma is not None:
            require_number("gamma", self.gamma, positive=True)
        require_number("constant", self.constant)
        super().__post_init__()

    def learned(self, sample: Dataset) -> dict[str, Any]:
        return {"gamma": self.gamma or inverse_length(sample.rows())}

    @cached_property
    def _draws(self) -> list[list[int]]:
        """For each factor: its hash's salt, and the place and the sign of the constant."""
        draws = np.random.RandomState(self.seed).randint(2**31 - 1, size=(self.degree, 3)).tolist()
        return [
            [salt << 16, place % self.n_features, sign % 2 * 2 - 1] for salt, place, sign in draws
        ]

    def write(self, rows: Rows, out: Array) -> None:
        from scipy import fft  # slow to import

        assert self.gamma is not None
        sketch = fastest(sketch_rows, out.dtype)
        product: Any = None
        rows = rows._replace(values=rows.values * math.sqrt(self.gamma))
        for salt, place, sign in self._draws:
            sketch(rows, salt, self.n_features, out.ravel())
            out[:, place] += sign * math.sqrt(self.constant)
            spectrum = fft.rfft(out)
            product = spectrum if product is None else np.multiply(product, spectrum, out=product)
        out[:] = fft.irfft(product, self.n_features, overwrite_x=True)
