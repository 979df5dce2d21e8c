"""What the linear estimators share: `coef_`, `intercept_` and predicting.

Writing `coef_` out takes time in proportion to the columns, which a batch of one row cannot afford.
So it is made when it is first read. Programs also edit it and replace it, and then it is what
predicts, and what a warm start begins from.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError

from bolt_backends.datatypes import FLOAT32, FLOAT64, Array

from ..data.matrix import as_rows
from ..model import GeneralizedLinearModel, LinearModel, Model
from ..model.decision import best_class, probabilities
from ..model.scoring import for_each_row
from ..model.training import TrainingState
from ..model.weights import WeightStore
from .inputs import checked_X

_DERIVED = ("_shown", "coef_", "intercept_")
_SMALL = 1 << 15  # values, which one call scores sooner than they could be shared out


class Shown(NamedTuple):
    """A copy of the trained model, and views of its weights."""

    model: Model
    coef: Array
    intercept: Array


class Linear:
    _model: Model

    @cached_property
    def coef_(self) -> Any:
        return self._shown.coef

    @cached_property
    def intercept_(self) -> Any:
        return self._shown.intercept

    @cached_property
    def _shown(self) -> Shown:
        if "_model" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        model = with_weights(self._model, dense_weights(self._model), self._model.weights.biases())
        coef = model.weights.matrix(model.weights.view.z).T
        return Shown(model, coef[0] if model.classes is None else coef, model.weights.view.biases)

    def _keep(self, model: Model) -> None:
        self._forget()
        self._model = model

    def _forget(self) -> None:
        own = vars(self)
        for name in ("_model", *_DERIVED):
            own.pop(name, None)

    def _predictor(self) -> Model | None:
        """Return the model that has the weights, or None if they are arrays of the user's."""
        own = vars(self)
        if "coef_" not in own and "intercept_" not in own:
            return own.get("_model")
        shown = own.get("_shown")
        if shown and self.coef_ is shown.coef and self.intercept_ is shown.intercept:
            return shown.model  # type: ignore[no-any-return]
        return None

    def _is_edited(self) -> bool:
        own, model = vars(self), self._predictor()
        if model is own.get("_model") and "coef_" not in own and "intercept_" not in own:
            return False
        return model is None or not (
            np.array_equal(model.weights.biases(), self._model.weights.biases())
            and np.array_equal(dense_weights(model), dense_weights(self._model))
        )

    def _from_scores(self, X: Any, finish: Callable[[Any, Array], Array]) -> Array | None:
        """Return finish(model, scores), or None to leave the work to scikit-learn."""
        model = self._predictor()
        if model is None:
            return None
        X, store = checked_X(self, X, reset=False), model.weights
        if X.size <= _SMALL and X.dtype == store.precision:
            scores, finite = model.weights.score(store.in_slots(as_rows(X)), model.backend)
        elif isinstance(X, np.ndarray) and not X.flags.c_contiguous:  # as a data frame's are
            with np.errstate(all="ignore"):
                scores = X @ model.w + store.biases()
            finite = bool(np.isfinite(scores).all())
        else:
            finite = False
        found = (
            finish(model, scores) if finite else for_each_row(model, X, lambda z: finish(model, z))
        )
        narrow = found.dtype == FLOAT64 and X.dtype == store.precision == FLOAT32
        return found.astype(FLOAT32) if narrow else found

    def _scores(self, X: Any, original: Callable[[Any], Array]) -> Array:
        scores = self._from_scores(X, lambda _, scores: scores)
        return original(X) if scores is None else scores

    def _probabilities(self, X: Any, original: Callable[[Any], Array]) -> Array:
        chances = self._from_scores(X, lambda model, scores: probabilities(model, scores))
        return original(X) if chances is None else chances

    def _weights_of(self, coef: Any, intercept: Any, X: Any, outputs: int) -> WeightStore:
        """Return a start for training on X, from arrays shaped as `coef_` and `intercept_` are."""
        shape = (outputs, X.shape[1])
        coef = (
            np.zeros(shape) if coef is None else coef.toarray() if hasattr(coef, "tocsr") else coef
        )
        coef = np.array(coef, X.dtype, ndmin=2)
        biases = np.zeros(outputs) if intercept is None else np.array(intercept, float, ndmin=1)
        if coef.shape != shape or biases.shape != (outputs,):
            raise ValueError(
                f"the initial weights must have the shapes {shape} and {(outputs,)} to match the "
                f"data, not {coef.shape} and {biases.shape}"
            )
        if not (np.isfinite(coef).all() and np.isfinite(biases).all()):
            raise ValueError("the initial weights must be finite")
        return WeightStore.of(coef.T, biases)

    def __getstate__(self) -> dict[str, Any]:
        dropped: tuple[str, ...] = ("_shown",) if self._is_edited() else _DERIVED
        if hasattr(vars(self).get("coef_"), "tocsr"):  # `sparsify` is for small files
            dropped += ("_model",)
        state = {name: value for name, value in vars(self).items() if name not in dropped}
        return state | ({"intercept_": self.intercept_} if "coef_" in state else {})


class Classifier(Linear):
    classes_: Array

    def decision_function(self, X: Any) -> Array:
        """Return each row's score, or its score for each class."""
        return self._scores(X, super().decision_function)  # type: ignore[misc]

    def predict(self, X: Any) -> Array:
        """Return each row's class."""
        best = None
        if type(self).decision_function is Classifier.decision_function:
            best = self._from_scores(X, lambda model, scores: best_class(model, scores))
        return super().predict(X) if best is None else np.take(self.classes_, best)  # type: ignore[misc]


class Regressor(Linear):
    def predict(self, X: Any) -> Array:
        """Return each row's value."""
        return self._scores(X, super().predict)  # type: ignore[misc]


def dense_weights(model: Model) -> Array:
    """Return the weights with a column for each output, to read only."""
    if model.weights.column_map is None:
        return model.weights.table()
    w: Any = model.w
    dense: Array = w.toarray() if hasattr(w, "toarray") else w
    return dense.reshape(model.n_features, -1)


def with_weights(model: Model, w: Array, biases: Array) -> Model:
    kind = LinearModel if w.shape[1] == 1 else GeneralizedLinearModel
    return kind(WeightStore.of(w, biases), model.classes, model.objective, TrainingState())
