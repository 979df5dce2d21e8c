"""Random projections, each made afresh from a seed.

NumPy promises that `RandomState` gives the same numbers in every release, so a model file needs
only the seed.
"""

import math
from typing import Any, Protocol

import numpy as np

from bolt_backends.datatypes import FLOAT32, Array, Precision, Rows
from bolt_backends.loops.random_maps import BLOCK_SIZES, HADAMARD_ROUNDS, Rotations, rotate_rows
from bolt_backends.registry import fastest

from ..data.matrix import as_matrix
from ..memory import aligned_zeros
from ..model.layers import Matrix
from .matrix_step import require_room

STRUCTURED_BEYOND = 64  # columns; up to here, a matrix product is the faster
_SKETCH_SIZE = 1024  # at least; it moves a kernel's values by about 1 over this


class Projection(Protocol):
    def times(self, rows: Rows) -> Array:
        """Return the outputs of checked rows."""


def projection(
    width: int, outputs: int, deviation: float, structured: bool, random: np.random.RandomState
) -> Projection:
    """Return one that acts like a matrix of independent normal numbers of this deviation."""
    if structured:
        return Structured(width, outputs, deviation, random)
    require_room((width, outputs), float, "the random matrix", "leave structured unset")
    return Matrix(random.normal(0.0, deviation, (width, outputs)))


class Structured:
    """See `bolt_backends.loops.random_maps`. Its size does not depend on the width."""

    def __init__(
        self, width: int, outputs: int, deviation: float, random: np.random.RandomState
    ) -> None:
        needed = min(width, max(outputs, _SKETCH_SIZE), BLOCK_SIZES[-1])
        size = next(size for size in BLOCK_SIZES if size >= needed)
        count = -(-outputs // size) * HADAMARD_ROUNDS * size
        signs = np.where(random.random_sample(count) < 0.5, -1.0, 1.0) / math.sqrt(size)
        lengths = deviation * np.sqrt(random.chisquare(size, outputs))
        salt = int(random.randint(2**31 - 1)) << 16
        how = Rotations(signs, lengths, size, outputs, salt)
        self._how: dict[Precision, Rotations] = {
            signs.dtype: how,
            FLOAT32: how._replace(signs=signs.astype(FLOAT32), lengths=lengths.astype(FLOAT32)),
        }

    def times(self, rows: Rows) -> Array:
        how = self._how[precision := rows.values.dtype]
        out = np.empty((rows.height, how.outputs), precision)
        x, y = aligned_zeros((2, how.size), precision)
        fastest(rotate_rows, precision)(rows, how, x, y, out.ravel())
        return out


def squared_distances(rows: Rows) -> Array:
    """Return those between all pairs of a few rows."""
    X = compact(rows)
    X = X - X.mean(axis=0) if isinstance(X, np.ndarray) else X
    products = X @ X.T if isinstance(X, np.ndarray) else (X @ X.T).toarray()
    lengths = products.diagonal()
    distances: Array = lengths[:, None] + lengths - 2 * products
    return np.extract(distances > 1e-12 * lengths.max(), distances)


def compact(rows: Rows) -> Any:
    """Return a few rows as a float64 matrix without all-zero columns; dense if that is small."""
    if not rows.dense:
        used, columns = np.unique(rows.columns, return_inverse=True)
        rows = rows._replace(columns=columns.astype(rows.columns.dtype), width=max(len(used), 1))
    X = as_matrix(rows).astype(float)
    return X if rows.dense or rows.width > _SKETCH_SIZE else X.toarray()


def gamma_for(rows: Rows, reach: float) -> float:
    """Return `reach` over the median squared distance between a sample's distinct rows."""
    distances = squared_distances(rows)
    return float(f"{reach / np.median(distances):.3g}") if len(distances) else 1.0


def inverse_length(rows: Rows) -> float:
    """Return 1 over the mean of ‖x‖², to three digits."""
    total = float(np.square(rows.values, dtype=float).sum())
    return float(f"{rows.height / total:.3g}") if total else 1.0
