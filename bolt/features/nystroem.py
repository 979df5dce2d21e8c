"""Nyström's method (Williams and Seeger, 2001).

With K the kernel matrix of some landmark rows and K = L·Lᵀ, a row's features are L⁻¹ times its
kernel with each landmark. Cholesky's factor is far cheaper than K's square root, gives the same
inner products, and is triangular, which saves nearly half of each product.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT32, FLOAT64, Array, Precision, Rows

from ..data import Dataset
from ..data.columns import in_full, only_columns
from ..data.matrix import INT32, INT64, as_scipy, as_sparse, spans, take_rows
from ..validation import require_count, require_number
from .matrix_step import DenseMap, hold_array
from .projection import gamma_for
from .random_fourier import RBF_REACH

MOST_LANDMARKS = 1 << 15
JITTER = {FLOAT32: 1e-6, FLOAT64: 1e-9}  # on K's diagonal; less would magnify the rounding
_BLOCK_CELLS, _FEW_CELLS, _PANEL, _SAMPLE = 1 << 22, 1 << 16, 256, 400


@dataclass(frozen=True, eq=False)
class Nystroem(DenseMap):
    """Features of the RBF kernel, from its values at landmarks, which are a sample of the rows.

    It is more accurate than `RandomFourier` with as many features, and each costs more.

    Attributes:
        n_features: How many landmarks. It is cut to the number of rows.
        gamma: By default, 2 over the median squared distance between rows.
    """

    n_features: int = 1024
    gamma: float | None = None
    # The landmarks as compressed sparse rows, and L⁻¹.
    values: Array | None = field(default=None, repr=False, kw_only=True)
    columns: Array | None = field(default=None, repr=False, kw_only=True)
    starts: Array | None = field(default=None, repr=False, kw_only=True)
    whitening: Array | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        require_count("n_features", self.n_features, most=MOST_LANDMARKS)
        if self.gamma is not None or self.is_fitted:
            require_number("gamma", self.gamma)
        super().__post_init__()
        if self.is_fitted:
            count = self.n_features
            precision = FLOAT32 if np.asarray(self.whitening).dtype == FLOAT32 else FLOAT64
            hold_array(self, "whitening", precision, (count, count))
            size = len(hold_array(self, "values", precision, (None,)))
            hold_array(self, "columns", INT32, (size,), below=self.width)
            starts = hold_array(self, "starts", INT64, (count + 1,), below=size + 1)
            if starts[0] or starts[-1] != size or (np.diff(starts) < 0).any():
                raise ValueError("the landmarks' offsets are out of order")

    @property
    def sample_size(self) -> int:
        return self.n_features

    def learned(self, sample: Dataset) -> dict[str, Any]:
        from scipy.linalg import cholesky, lapack  # slow to import

        rows, gamma = as_sparse(sample.rows()), self.gamma
        if gamma is None:
            some = np.arange(0, rows.height, -(-rows.height // _SAMPLE))
            gamma = gamma_for(take_rows(rows, some), RBF_REACH)
        exact = rows._replace(values=rows.values.astype(FLOAT64))
        kernel = Landmarks(exact, gamma, FLOAT64).kernel(exact)
        np.fill_diagonal(kernel, 1.0 + JITTER[rows.values.dtype])
        factor = cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
        whitening = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].astype(rows.values.dtype)
        parts = {"values": rows.values, "columns": rows.columns, "starts": rows.starts}
        return {"n_features": rows.height, "gamma": gamma, "whitening": whitening, **parts}

    @property
    def landmarks(self) -> Any:
        """The sampled rows, as a SciPy sparse matrix."""
        return as_scipy(self._rows)

    @property
    def _rows(self) -> Rows:
        parts: Any = (self.values, self.columns, self.starts, self.n_features, self.width, False)
        return Rows(*parts)

    @cached_property
    def _prepared(self) -> dict[Precision, tuple["Landmarks", Array]]:
        return {}

    def rows_at_once(self, rows: Rows) -> int:
        return min(1024, _BLOCK_CELLS // min(rows.width, len(self._rows.values) + 1) + 64)

    def write(self, rows: Rows, out: Array) -> None:
        assert self.gamma is not None and self.whitening is not None
        if out.dtype not in self._prepared:
            landmarks = Landmarks(self._rows, self.gamma, out.dtype)
            self._prepared[out.dtype] = landmarks, self.whitening.astype(out.dtype, copy=False)
        landmarks, whitening = self._prepared[out.dtype]
        kernel = landmarks.kernel(rows)
        for panel in spans(self.n_features, _PANEL):
            np.matmul(kernel[:, : panel.stop], whitening[panel, : panel.stop].T, out=out[:, panel])


class Landmarks:
    """Gives the kernel between rows and landmarks, from ‖x‖² + ‖y‖² - 2·x·y."""

    def __init__(self, rows: Rows, gamma: float, precision: Precision) -> None:
        self.gamma, self.used, self.centres = gamma, None, None
        if rows.width * rows.height <= max(_FEW_CELLS, 16 * len(rows.values)):
            matrix = in_full(rows).astype(FLOAT64)
            self.centres = matrix.mean(axis=0)  # far from them, that sum would lose its digits
            matrix -= self.centres
        else:
            self.used = np.union1d(rows.columns, 0)
            matrix = as_scipy(only_columns(rows, self.used)).astype(FLOAT64)
        self.offsets = (gamma * (matrix * matrix).sum(axis=1)).astype(precision)
        self.doubled = (2 * gamma * matrix.T).astype(precision)
        self.doubled = self.doubled if self.used is None else self.doubled.tocsr()

    def kernel(self, rows: Rows) -> Array:
        if self.used is None:
            X = in_full(rows, self.centres, np.ones(rows.width))
            exponents, lengths = X @ self.doubled, np.einsum("ij,ij->i", X, X)
        else:
            X = as_scipy(rows)
            exponents = (as_scipy(only_columns(rows, self.used)) @ self.doubled).toarray()
            lengths = (X * X).sum(axis=1)
        exponents -= self.offsets
        exponents -= self.gamma * lengths[:, None]
        kernel: Array = np.exp(exponents.clip(-60.0, 0.0, out=exponents), out=exponents)
        return kernel
