"""The methods that users call on any model."""

import os
from abc import ABC, abstractmethod
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bolt_backends.datatypes import Array

from ..data import LabelLists
from ..data.order import distinct
from . import decision, explaining
from .container import write_document
from .losses import loss_name
from .scoring import all_scored, for_each_row
from .solution import Solution
from .state import ModelState, from_parts, to_document, to_parts
from .training import Epoch
from .weights import pruned

if TYPE_CHECKING:
    from scipy.sparse import sparray

Label = str | int | float  # or any other value that the training labels were


class Model(ModelState, ABC):
    """A trained predictor, with its features and all that incremental training needs.

    Methods take a `Dataset`, a matrix, a data frame or a stream. Those that end in `_one` take a
    single row: a `(columns, values)` pair, a `{column: value}` dict, a flat array or a matrix of
    one row. A pair of arrays in int32 and the model's precision is the fastest.

    Attributes:
        classes: The sorted labels, or None for a regression.
        multilabel: Whether a row has any number of labels, and not exactly one.
        features: The fitted steps of a `Pipeline`. Methods take what the first of them does.
        column_names: Those of the data frame that it was trained on, by which others are matched.
        names: What its strongest columns stand for.
        decision: Its calibration and thresholds.

    Examples:
        >>> import bolt
        >>> model = bolt.SGD("log").train([[1.0, 0.0], [0.0, 1.0]], ["ham", "spam"])
        >>> model.predict([[0.0, 2.0]]).tolist(), model.predict_one({0: 1.0})
        (['spam'], 'ham')
    """

    @property
    def w(self) -> "Array | sparray":
        """The weights, read-only. In a very wide model they are a SciPy sparse array."""
        w: Array | sparray = self.weights.coefficients()
        return w

    @property
    def loss(self) -> str:
        """The name of the loss that the model was trained on."""
        return loss_name(self.objective)

    @property
    def history(self) -> list[Epoch]:
        """The last thousand epochs of training."""
        return self.training.history

    @property
    def solution(self) -> Solution | None:
        """An exact trainer's objective and duality gap. None for an online trainer."""
        return self.training.solution

    @property
    def alpha(self) -> Array | None:
        """A dual solver's variables, one for each training row, or None.

        For classes w = Σ αᵢ·yᵢ·xᵢ with y = ±1; for regression, w = Σ αᵢ·xᵢ. Where `w` has a
        column for each class so has `alpha`, and y is +1 in the row's own.
        """
        outputs = self.weights.view.outputs
        alpha = None if self.solution is None else self.solution.signed_alpha(0, outputs)
        if alpha is None:
            return None
        alpha = alpha if self.classes is None else np.abs(alpha, out=alpha)
        return alpha[:, 0] if outputs == 1 else alpha

    @property
    def support(self) -> Array | None:
        """The numbers of the training rows whose `alpha` is not zero, or None."""
        if self.solution is None or self.solution.places is None:
            return None
        return distinct(self.solution.places % self.solution.rows)

    @property
    @abstractmethod
    def b(self) -> float | Array:
        """The bias, or each class's."""

    @property
    def has_probabilities(self) -> bool:
        """Whether its loss, or calibration, gives probabilities."""
        return decision.has_probabilities(self)

    def decision_function(self, X: Any) -> Array:
        """Return each row's score w·x + b, or its score for each class."""
        return for_each_row(self, X, lambda scores: scores)

    def predict(self, X: Any) -> Array | LabelLists:
        """Return each row's label or value; if multi-label, its list of labels."""
        if (classes := self.classes) is None:
            return self.decision_function(X)
        return for_each_row(self, X, lambda z: classes.take(decision.best_class(self, z)))

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each class. The loss must give them."""
        decision.require_probabilities(self)
        return for_each_row(self, X, partial(decision.probabilities, self))

    def predict_top(self, X: Any, k: int, probabilities: bool = False) -> tuple[Array, Array]:
        """Return each row's k best labels, best first, and their scores or probabilities."""
        if self.classes is None or k < 1:
            raise ValueError("the top k takes a model of classes, and a k of at least 1")

        def top(scores: Array, _: slice) -> tuple[Array, Array]:
            best = decision.top_classes(scores, k)
            values = (
                decision.probabilities(self, scores) if probabilities else decision.by_class(scores)
            )
            return best, np.take_along_axis(values, best, axis=1)

        best, values = zip(*all_scored(self, X, top), strict=True)
        return self.classes.take(np.concatenate(best)), np.concatenate(values)

    @abstractmethod
    def decision_one(self, x: Any) -> float | Array:
        """Return the score, or the scores, of one row."""

    @abstractmethod
    def predict_one(self, x: Any) -> Label | list[Label]:
        """Return one row's label or value; if multi-label, its list of labels."""

    def predict_proba_one(self, x: Any) -> Array:
        """Return one row's probability of each class."""
        chances: Array = decision.probabilities(self, np.array([self.decision_one(x)]))[0]
        return chances

    def abstains(self, X: Any) -> Array:
        """Tell for each row whether its prediction is less sure than `choose_abstention` allows."""
        return for_each_row(self, X, partial(decision.are_unsure, self))

    def top_features(self, count: int = 10) -> dict[Any, list[tuple[str, float]]]:
        """Return each class's strongest features, by name if it is known, with their weights.

        A non-linear model from `bolt.train` gives their mean parts, as in `explain`, on a sample.
        """
        return explaining.top_features(self, count)

    def explain(self, x: Any, count: int = 10, label: Any = None) -> dict[str, Any]:
        """Return what drove one row's prediction, or its score for another `label`.

        The `score` is the `bias`, plus each part in `features`, largest first, plus the `rest`.
        In a non-linear model a part is what the score loses without that feature, which for a
        table's number means at its mean. The bias is the score without any.
        """
        return explaining.explain(self, x, self.decision_one(x), count, label)

    def pruned(self, keep: int | None = None, below: float = 0.0) -> Self:
        """Return a copy to serve, whose file is small because most of its weights are zero.

        Args:
            keep: Keep only this many weights, the largest in magnitude.
            below: Drop the weights smaller in magnitude than this.
        """
        weights = pruned(self.weights, keep, below).to_parts()
        model = from_parts(type(self), to_parts(self) | {"weights": weights}, self.features)
        model.backend, model.training.solution = self.backend, None  # it tells of other weights
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `bolt.load_model`. It replaces only a model, whole or not at all."""
        write_document(path, to_document(self))

    def __repr__(self) -> str:
        task = "regression" if self.classes is None else f"{len(self.classes):,} classes"
        return f"<{type(self).__name__}: {self.n_features:,} columns, {task}, {self.loss} loss>"


def checked_model(model: Any) -> Model:
    if not isinstance(model, Model):
        raise TypeError(f"model must be one of Bolt's, not {type(model).__name__}")
    return model
