"""Nyström's method (Williams and Seeger, 2001).

With K the kernel matrix of some landmark rows and K = L·Lᵀ, a row's features are L⁻¹ times its
kernel with each landmark. Cholesky's factor is far cheaper than K's square root, gives the same
inner products, and is triangular, which saves nearly half of each product.
"""

from abc import ABC, abstractmethod
from dataclasses import field
from functools import cached_property
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT32, FLOAT64, Array, Precision, Rows
from bolt_backends.loops.network import multiply_sparse
from bolt_backends.registry import fastest, fastest_backend

from ..data import Dataset
from ..data.checks import checked_rows
from ..data.columns import in_full
from ..data.matrix import (
    INT32,
    INT64,
    NO_COLUMNS,
    as_scipy,
    as_sparse,
    chunk_slices,
    take_rows,
    with_precision,
)
from ..model.slots import ColumnMap
from ..options import (
    Count,
    Number,
    configurable,
    option,
    require_number,
)
from ..parallel import serial_blas
from .kernels import RBF_GAMMA_HELP, RBF_REACH
from .matrix_step import DenseMap, hold_array
from .projection import gamma_for

MOST_LANDMARKS = 1 << 15
JITTER = {FLOAT32: 1e-6, FLOAT64: 1e-9}  # on K's diagonal; less would magnify the rounding
_BLOCK_CELLS, _FEW_CELLS, _SAMPLE = 1 << 22, 1 << 16, 400
_NARROWEST_PANEL, _WIDEST_PANEL = 32, 128


@configurable(eq=False)
class Nystroem(DenseMap):
    """Features of the RBF kernel, from its values at landmarks, which are a sample of the rows.

    It is more accurate than `RandomFourier` with as many features, and each costs more.

    `width`, `values`, `columns`, `starts` and `whitening` are set by `fit`.

    Examples:
        >>> from bolt.features import Nystroem
        >>> X = [[0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
        >>> Z = Nystroem(gamma=0.5).fit(X).transform(X)
        >>> round(float(Z[0] @ Z[1]), 3)  # exp(-0.5 · 2)
        0.368
    """

    n_features: int = option(
        1024,
        "The number of landmarks. It is cut to the number of rows.",
        Count(most=MOST_LANDMARKS),
    )
    gamma: float | None = option(None, RBF_GAMMA_HELP, Number())
    # The landmarks as compressed sparse rows, and L⁻¹.
    values: Array | None = field(default=None, repr=False, kw_only=True)
    columns: Array | None = field(default=None, repr=False, kw_only=True)
    starts: Array | None = field(default=None, repr=False, kw_only=True)
    whitening: Array | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_fitted:
            require_number("gamma", self.gamma)  # None is only for an unfitted step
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
        kernel = np.empty((rows.height, rows.height))
        with serial_blas():  # or its threads would still be spinning while the features are made
            landmarks_of(exact, gamma, FLOAT64).write_kernel(exact, kernel)
            np.fill_diagonal(kernel, 1.0 + JITTER[rows.values.dtype])
            factor = cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
            inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        whitening = inverse.astype(rows.values.dtype, copy=False)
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
            landmarks = landmarks_of(self._rows, self.gamma, out.dtype)
            self._prepared[out.dtype] = landmarks, self.whitening.astype(out.dtype, copy=False)
        landmarks, whitening = self._prepared[out.dtype]
        landmarks.write_kernel(rows, out)
        size = min(max(self.n_features // 32 * 8, _NARROWEST_PANEL), _WIDEST_PANEL)
        for panel in reversed(
            list(chunk_slices(self.n_features, size))
        ):  # none reads those after it
            out[:, panel] = out[:, : panel.stop] @ whitening[panel, : panel.stop].T


def landmarks_of(rows: Rows, gamma: float, precision: Precision) -> "Landmarks":
    is_dense = rows.width * rows.height <= max(_FEW_CELLS, 16 * len(rows.values))
    return (DenseLandmarks if is_dense else SparseLandmarks)(rows, gamma, precision)


class Landmarks(ABC):
    """Gives the kernel between rows and landmarks, from ‖x‖² + ‖y‖² - 2·x·y."""

    @abstractmethod
    def write_exponents(self, rows: Rows, out: Array) -> None: ...

    def write_kernel(self, rows: Rows, out: Array) -> None:
        self.write_exponents(rows, out)
        np.exp(out.clip(-60.0, 0.0, out=out), out=out)


class DenseLandmarks(Landmarks):
    """One product gives the whole sum, since each row gains the columns ‖x‖² and 1."""

    def __init__(self, rows: Rows, gamma: float, precision: Precision) -> None:
        matrix = in_full(rows).astype(FLOAT64)
        centres = matrix.mean(axis=0)  # far from them, that sum would lose its digits
        matrix -= centres
        terms = np.vstack([2 * matrix.T, -np.ones(rows.height), -(matrix**2).sum(axis=1)])
        self.centres, self.terms = np.append(centres, [0, -1]), (gamma * terms).astype(precision)

    def write_exponents(self, rows: Rows, out: Array) -> None:
        X = in_full(rows, self.centres, np.ones(len(self.centres)))
        X[:, -2] = np.einsum("ij,ij->i", X[:, :-2], X[:, :-2])
        np.matmul(X, self.terms, out=out)


class SparseLandmarks(Landmarks):
    """They are held by column, for only the columns that they have."""

    def __init__(self, rows: Rows, gamma: float, precision: Precision) -> None:
        self.gamma, self.used = gamma, ColumnMap(NO_COLUMNS)
        slots = self.used.assign(rows.columns)
        matrix = as_scipy(rows._replace(columns=slots, width=self.used.slots)).tocsc()
        values = (2 * gamma * matrix.data.astype(FLOAT64)).astype(precision)
        parts = values, matrix.indices.astype(INT32), matrix.indptr.astype(INT64)
        self.doubled = Rows(*parts, self.used.slots, rows.height, False)
        self.offsets = self._lengths(with_precision(rows, FLOAT64)).astype(precision)

    def _lengths(self, rows: Rows) -> Array:
        return -float(self.gamma) * checked_rows(rows, fastest_backend())[1]

    def write_exponents(self, rows: Rows, out: Array) -> None:
        rows = as_sparse(rows)
        np.add(self._lengths(rows)[:, None], self.offsets, out=out)
        slotted = rows._replace(columns=self.used.find(rows.columns, rows.width))
        fastest(multiply_sparse, out.dtype)(slotted, self.doubled, out.ravel())
