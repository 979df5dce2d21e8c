"""`RBFSampler` and `Nystroem`, on Bolt's maps of the RBF kernel."""

# mypy: allow-subclassing-any

import math
import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import eye_array
from sklearn import kernel_approximation
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from bolt_backends.datatypes import Array, Rows
from bolt_backends.registry import fastest_backend

from .. import features
from ..data import Dataset
from ..data.checks import checked_rows
from ..data.columns import BLOCK_CELLS
from ..data.matrix import as_matrix, as_rows, chunk_slices, take_rows
from ..features.matrix_step import DenseMap
from ..features.projection import STRUCTURED_BEYOND
from .inputs import checked_X
from .parameters import check_parameters, refuse, seed_of


class _Map:
    _step: Any

    def _checked(self, X: Any) -> Rows:
        check_parameters(self)
        return checked_rows(as_rows(checked_X(self, X, reset=True)), fastest_backend())[0]

    def _fitted_step(self) -> Any:
        if "_step" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._step

    def _features(self, X: Any) -> Array:
        step: DenseMap = self._fitted_step()
        features: Array = as_matrix(step.rows(checked_X(self, X, reset=False)))
        return features


class RBFSampler(_Map, kernel_approximation.RBFSampler):
    """scikit-learn's `RBFSampler`. The kernel is the same, but the random features are Bolt's.

    Examples:
        >>> from bolt.sklearn import RBFSampler
        >>> X = [[0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
        >>> RBFSampler(n_components=8, random_state=0).fit_transform(X).shape
        (3, 8)
    """

    _honoured = "gamma n_components random_state"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the features."""
        rows = self._checked(X)
        self._step = features.RandomFourier(
            self.n_components,
            _gamma_by_scale(rows) if self.gamma == "scale" else self.gamma,
            rows.width > STRUCTURED_BEYOND,
            seed=seed_of(self.random_state),
            width=rows.width,
        )
        self._n_features_out, self._precision = self.n_components, rows.values.dtype
        self.__dict__.pop("random_weights_", None)
        return self

    def transform(self, X: Any) -> Array:
        """Return each row's features."""
        return self._features(X)

    @cached_property
    def random_weights_(self) -> Array:
        """The projection, written out. It is read-only, since transforming does not use it."""
        step = self._fitted_step()
        turns = step.frequencies.times(as_rows(eye_array(step.width, format="csr")))
        turns = np.hstack([turns[:, : step.n_features // 2], turns])
        weights = (2 * math.pi * turns).astype(self._precision)
        weights.flags.writeable = False
        return weights  # type: ignore[no-any-return]

    @property
    def random_offset_(self) -> Array:
        """The phases, which make cosines of half of the features and sines of the others."""
        pairs, odd = divmod(self._fitted_step().n_features, 2)
        return np.repeat(math.pi * np.array([0, 1.5, 1.75]), [pairs, pairs, odd]).astype(
            self._precision
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "random_weights_":
            refuse(self, "weights of the user's")
        super().__setattr__(name, value)


class Nystroem(_Map, kernel_approximation.Nystroem):
    """scikit-learn's `Nystroem`. RBF features differ by a rotation; others are the original's.

    Examples:
        >>> from bolt.sklearn import Nystroem
        >>> X = [[0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
        >>> Nystroem(n_components=2, random_state=0).fit_transform(X).shape
        (3, 2)
    """

    _honoured = "kernel gamma coef0 degree kernel_params n_components random_state n_jobs"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the landmarks."""
        if self.kernel != "rbf":
            self.__dict__.pop("_step", None)
            return super().fit(X, y)  # type: ignore[no-any-return]
        rows, given = self._checked(X), dict(self.kernel_params or {})
        gamma = given.pop("gamma", None) if self.gamma is None else self.gamma
        if given.keys() - {"gamma"}:
            refuse(self, f"kernel_params={self.kernel_params!r}")
        if self.n_components > rows.height:
            warnings.warn("n_components > n_samples, so every row is a landmark", stacklevel=2)
        chosen = check_random_state(self.random_state).permutation(rows.height)[: self.n_components]
        landmarks = take_rows(rows, chosen)
        step = features.Nystroem(len(chosen), 1 / rows.width if gamma is None else gamma)
        self._step = replace(step, width=rows.width, **step.learned(Dataset(landmarks)))
        self.components_, self.component_indices_ = as_matrix(landmarks), chosen
        self.normalization_, self._n_features_out = self._step.whitening, len(chosen)
        return self

    def transform(self, X: Any) -> Array:
        """Return each row's features."""
        return self._features(X) if "_step" in vars(self) else super().transform(X)

    def __sklearn_tags__(self) -> Any:
        return replace(super().__sklearn_tags__(), array_api_support=False)


def _gamma_by_scale(rows: Rows) -> float:
    """Return 1 / (columns · the variance of all cells), counting those that are not stored."""
    cells = rows.height * rows.width
    blocks = [rows.values[chunk] for chunk in chunk_slices(len(rows.values), BLOCK_CELLS)]
    mean = sum(float(block.sum(dtype=float)) for block in blocks) / cells
    squares = sum(float(np.square(block - mean).sum(dtype=float)) for block in blocks)
    variance = (squares + (cells - len(rows.values)) * mean**2) / cells
    return 1 / (rows.width * variance) if variance else 1.0
