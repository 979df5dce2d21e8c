"""Putting columns on one scale that a stray cell cannot spoil."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT32, FLOAT64, Array, Rows

from ..data import Dataset
from ..data.columns import CLIPPED_AT, in_full, robust_scaling
from ..data.matrix import as_rows, with_precision
from .matrix_step import MatrixStep, hold_array


@dataclass(frozen=True, eq=False)
class Winsorize(MatrixStep):
    """Like `Standardize`, but outliers do not count, and are clipped to ±24. It takes no NaN.

    One code such as 9999 would otherwise squeeze the rest of its column, and blind a kernel to it.
    """

    centres: Array | None = field(default=None, repr=False, kw_only=True)
    scales: Array | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_fitted:
            hold_array(self, "centres", FLOAT64, (self.width,))
            hold_array(self, "scales", FLOAT64, (self.width,))

    @property
    def sample_size(self) -> int:
        return 20_000

    def learned(self, sample: Dataset) -> dict[str, Any]:
        centres, sizes = robust_scaling(sample.rows())
        return {"centres": centres, "scales": (sizes > 0) / np.where(sizes, sizes, 1.0)}

    def mapped(self, rows: Rows) -> Rows:
        cells = in_full(rows, self.centres, self.scales, CLIPPED_AT)
        return with_precision(as_rows(cells), FLOAT32)
