"""What all models share: their parts, and the methods that users call."""

import copy
import os
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.schedule import Objective
from bolt_backends.loops.scoring import rank_classes
from bolt_backends.registry import fastest, get_backend

from ..data.matrix import INT32
from ..data.order import distinct
from ..data.task import Task, Truth
from . import explaining
from .checking import checked_layout, require_consistent
from .decision import Decision
from .losses import LOSSES, loss_name
from .pruning import pruned
from .scorer import Scorer
from .solution import Solution
from .training import Epoch, TrainingState
from .weights import WeightStore


class Model(Scorer):
    """A trained predictor, with all that it takes to carry on training.

    Methods take a `Dataset`, a matrix or a stream. Those that end in `_one` take a single row: a
    `(columns, values)` pair, a `{column: value}` dict, a flat array or a matrix of one row. A pair
    of arrays in int32 and the model's precision is the fastest.

    Attributes:
        classes: The sorted labels, or None for a regression.
        multilabel: Whether a row has any number of labels, and not exactly one.
        features: The fitted steps of a `Pipeline`. Methods take what the first of them does.
        names: What its strongest columns stand for.
        decision: Its calibration and thresholds.
    """

    kind: ClassVar[str]  # its name in a model file
    store_kind: ClassVar[Any] = WeightStore
    kind_by_class: ClassVar[Any] = None  # what it becomes with more classes, if not a linear model

    def __init__(
        self,
        weights: WeightStore,
        classes: Array | None,
        objective: Objective,
        training: TrainingState,
        multilabel: bool = False,
    ) -> None:
        self.weights, self.classes, self.multilabel = weights, classes, multilabel
        self.objective, self.training = objective, training
        self.features: tuple[Any, ...] = ()
        self.names: dict[int, str] = {}
        self.drivers: list[list[tuple[str, float]]] = []  # a non-linear model's, by class
        self.layout: dict[str, Any] | None = None  # how its raw rows were read from a file
        self.decision = Decision()
        self.summary: Any = None  # from `bolt.train`
        self.feed: Any = None  # what `learn_one` has prepared for the next row
        self.use_backend(get_backend())

    def become(self, other: "Model") -> None:
        """Take another model's place, for whoever holds this one."""
        self.__class__ = type(other)
        vars(self).update(vars(other))

    @property
    def w(self) -> Any:
        """The weights, read-only. In a very wide model they are a SciPy sparse array."""
        return self.weights.coefficients()

    @property
    def is_linear(self) -> bool:
        """Whether its score is a sum of parts that each depend on one column, or word."""
        return not any(step.mixes for step in self.features)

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
    def task(self) -> Task:
        per_class = self.weights.view.outputs > 1
        return Task(self.classes, per_class, self.multilabel, self.training.class_weights)

    def decision_function(self, X: Any) -> Array:
        """Return each row's score w·x + b, or its score for each class."""
        return self.for_each_row(X, lambda scores: scores)

    @abstractmethod
    def predict(self, X: Any) -> Any:
        """Return each row's prediction."""

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each class. The loss must give them."""
        self.require_probabilities()
        return self.for_each_row(X, self.probabilities_from)

    def predict_top(self, X: Any, k: int, probabilities: bool = False) -> tuple[Array, Array]:
        """Return each row's k best labels, best first, and their scores or probabilities."""
        if self.classes is None or k < 1:
            raise ValueError("the top k takes a model of classes, and a k of at least 1")

        def top(scores: Array, _: slice) -> tuple[Array, Array]:
            best = self.ranking(scores, k)
            values = self.probabilities_from(scores) if probabilities else self.by_class(scores)
            return best, np.take_along_axis(values, best, axis=1)

        best, values = zip(*self.all_scored(X, top), strict=True)
        return self.classes.take(np.concatenate(best)), np.concatenate(values)

    @abstractmethod
    def decision_one(self, x: Any) -> Any:
        """Return the score, or the scores, of one row."""

    def predict_proba_one(self, x: Any) -> Array:
        """Return one row's probability of each class."""
        chances: Array = self.probabilities_from(np.array([self.decision_one(x)]))[0]
        return chances

    def abstains(self, X: Any) -> Array:
        """Tell for each row whether its prediction is less sure than `choose_abstention` allows."""
        return self.for_each_row(X, self.unsure)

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
        return explaining.explain(self, x, count, label)

    def pruned(self, keep: int | None = None, below: float = 0.0) -> Self:
        """Return a copy to serve, whose file is small because most of its weights are zero.

        Args:
            keep: Keep only this many weights, the largest in magnitude.
            below: Drop the weights smaller in magnitude than this.
        """
        weights = pruned(self.weights, keep, below)
        training = copy.deepcopy(self.training)
        training.solution = None  # it tells of other weights
        model = type(self)(weights, self.classes, self.objective, training, self.multilabel)
        model.use_backend(self._backend)
        model.take_extras(self.extras(), self.features)
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `bolt.load_model`. The file is replaced whole or not at all."""
        from ..store import save_model  # the store is built on models, so it cannot load first

        save_model(self, path)

    def names_in(self, X: Any, columns: Array, steps: int) -> dict[int, str]:
        from ..features.step import names_through  # features are built on the same data as models

        return names_through(self.features[:steps], X, columns)

    # From scores to the rest.

    @property
    @abstractmethod
    def has_probabilities(self) -> bool:
        """Whether the loss gives probabilities."""

    def require_probabilities(self) -> None:
        if not self.has_probabilities:
            raise ValueError(
                f"the {self.loss} loss gives no probabilities; train with log or modified_huber, "
                "or calibrate the model"
            )

    @abstractmethod
    def probabilities_from(self, scores: Array) -> Array: ...

    def unsure(self, scores: Array) -> Array:
        if not self.decision.confidence:
            return np.zeros(len(scores), bool)
        return self.confidences(scores) < self.decision.confidence

    def confidences(self, scores: Array) -> Array:
        """Return the probability of each row's best class."""
        best = self.best(scores).astype(np.intp)
        return self.probabilities_from(scores)[np.arange(len(scores)), best]

    @abstractmethod
    def by_class(self, scores: Array) -> Array:
        """Return scores with a column for each class."""

    @abstractmethod
    def best(self, scores: Array) -> Array:
        """Return the position of each row's best class."""

    def ranking(self, scores: Array, k: int) -> Array:
        """Return the positions of each row's k best classes, or of all if there are fewer."""
        scores = self.by_class(scores)
        height, classes = scores.shape
        best = np.empty((height, min(k, classes)), INT32)
        fastest(rank_classes)(scores.ravel(), height, classes, best.shape[1], best.ravel())
        return best

    @abstractmethod
    def losses(self, scores: Array, truth: Truth) -> Array:
        """Return each row's loss, before its importance."""

    def mean_loss(self, rows: Rows, truth: Truth) -> float:
        parts = self.scored(rows, lambda scores, span: self.losses(scores, truth.take(span)))
        return truth.mean(np.concatenate(list(parts)))

    # As plain data.

    def to_parts(self) -> dict[str, Any]:
        """Return the model as dicts, lists, scalars and arrays."""
        return {
            "classes": self.classes,
            "multilabel": self.multilabel,
            "objective": self.objective._asdict() | {"loss": self.loss},
            "weights": self.weights.to_parts(),
            "training": self.training.to_parts(),
        } | self.extras()

    def extras(self) -> dict[str, Any]:
        return {
            "names": list(self.names.items()),
            "drivers": self.drivers,
            "layout": self.layout,
            "decision": vars(self.decision),
        }

    def take_extras(self, parts: dict[str, Any], features: Iterable[Any]) -> None:
        self.features = tuple(features)
        self.layout = checked_layout(parts.get("layout"))
        self.names = {int(column): str(name) for column, name in parts.get("names", ())}
        self.drivers = [
            [(str(name), float(part)) for name, part in own] for own in parts.get("drivers", ())
        ]
        decision = parts.get("decision", {})
        numbers = {key: float(value) for key, value in decision.items() if value is not None}
        self.decision = Decision(**numbers)

    @classmethod
    def from_parts(cls, parts: dict[str, Any], features: Iterable[Any] = ()) -> Self:
        """Rebuild a model, checking all that its methods rely on."""
        named, classes = parts["objective"], parts["classes"]
        epsilon, l1, l2 = (float(named[key]) for key in ("epsilon", "l1", "l2"))
        objective = Objective(LOSSES[named["loss"]], epsilon, l1, l2, bool(named["bias"]))
        weights = cls.store_kind.from_parts(parts["weights"])
        training = TrainingState.from_parts(parts["training"])
        outputs, multilabel = weights.view.outputs, bool(parts["multilabel"])
        by_class = cls.kind.startswith("generalized")
        require_consistent(
            classes, objective, training, outputs, multilabel=multilabel, by_class=by_class
        )
        model = cls(weights, classes, objective, training, multilabel)
        model.take_extras(parts, features)
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_parts, (self.to_parts(), self.features)

    def __repr__(self) -> str:
        task = "regression" if self.classes is None else f"{len(self.classes):,} classes"
        return f"<{type(self).__name__}: {self.n_features:,} columns, {task}, {self.loss} loss>"
