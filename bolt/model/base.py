"""What all models share: their parts, scoring a matrix, pickling and saving."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from bolt_backends.datatypes import Array, Row, Rows
from bolt_backends.interface import Backend
from bolt_backends.loops.schedule import Objective
from bolt_backends.loops.scoring import rank_classes
from bolt_backends.registry import fastest, get_backend

from ..data import Dataset, as_dataset
from ..data.checks import checked_rows, refuse_row
from ..data.expanded import Expansion, split_steps, through_steps
from ..data.matrix import INT32, as_rows, rows_between, rows_worth, spans, with_precision
from ..data.row import alone, as_row
from ..data.stream import Batches
from ..data.task import Task, Truth
from ..errors import DataError
from ..parallel import map_in_order
from . import explaining
from .decision import Decision
from .losses import LOSSES, is_regression, loss_name
from .pruning import pruned
from .solution import Solution
from .training import Epoch, TrainingState
from .weights import WeightStore

Result = TypeVar("Result")
_SPAN_WORK, _SPAN_SCORES = 1 << 21, 1 << 16


class Model(ABC):
    """A trained predictor, with all that it takes to carry on training.

    Methods take a `Dataset`, a matrix or a stream.
    Those that end in `_one` take a single row: a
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
        self.layout: dict[str, Any] | None = None  # how its raw rows were read from a file
        self.decision = Decision()
        self.summary: Any = None  # from `bolt.train`
        self.feed: Any = None  # what `learn_one` has prepared for the next row
        self.use_backend(get_backend())

    def become(self, other: "Model") -> None:
        """Take another model's place, for whoever holds this one."""
        self.__class__ = type(other)
        vars(self).update(vars(other))

    def use_backend(self, backend: Backend) -> None:
        self._backend = backend
        self._score_row: Any = None  # bound on first use

    @property
    def w(self) -> Any:
        """The weights, read-only. In a very wide model they are a SciPy sparse array."""
        return self.weights.coefficients()

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self.weights.n_features

    @property
    def is_linear(self) -> bool:
        """Whether its score is a sum of parts that each depend on one column, or word."""
        return not any(step.mixes for step in self.features)

    @property
    def takes_raw(self) -> bool:
        """Whether its methods take tables or documents, and not a matrix."""
        return bool(self.features) and not self.features[0].takes_matrix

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
        return np.unique(self.solution.places % self.solution.rows)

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
        """Return each class's strongest features, by name if it is known, with their weights."""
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
        weights, training = pruned(self.weights, keep, below), copy.deepcopy(self.training)
        training.solution = None  # it tells of other weights
        model = type(self)(weights, self.classes, self.objective, training, self.multilabel)
        model.use_backend(self._backend)
        model.take_extras(self.extras(), self.features)
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `bolt.load_model`. The file is replaced whole or not at all."""
        from ..store import save_model  # the store is built on models, so it cannot load first

        save_model(self, path)

    # From rows to scores.

    def datasets(self, X: Any) -> Iterator[Dataset]:
        """Yield the features of a stream's batches, read as suits the model, or of anything else.

        Features that are far larger than their rows come a block at a time.
        """
        is_stream = isinstance(X, Batches)
        early, late = split_steps(self.features)
        for data in (
            X.batches(self.weights.precision, self.multilabel) if is_stream else [as_dataset(X)]
        ):
            if data.is_featured or not late:
                yield self.featured(data)
            else:
                expansion = Expansion(late)
                yield from expansion.blocks(expansion.checked(through_steps(early, data)))

    @property
    def expands(self) -> bool:
        return any(step.expands for step in self.features)

    def featured(self, data: Dataset) -> Dataset:
        return data if data.is_featured else through_steps(self.features, data)

    def features_of(self, X: Any, steps: int | None = None) -> Rows:
        for step in self.features[:steps]:
            X = step.rows(X)
        return X  # type: ignore[no-any-return]

    def alone(self, x: Any) -> Any:
        """Return one example as a batch that the features take."""
        if not self.takes_raw and isinstance(x, tuple | dict):  # it has no width of its own
            rows = checked_rows(alone(as_row(x, self.weights.precision)), self._backend)[0]
            return self.features[0].input_from(Dataset(rows, source="one row"))
        if not self.takes_raw and not hasattr(x, "tocsr"):
            return np.atleast_2d(x)
        return x if hasattr(x, "tocsr") or hasattr(x, "columns") else [x]

    def names_in(self, X: Any, columns: Array, steps: int) -> dict[int, str]:
        from ..features.step import names_through  # features are built on the same data as models

        return names_through(self.features[:steps], X, columns)

    def one_row(self, x: Any) -> Any:
        """Return one raw example as its features' columns and values."""
        rows = self.features_of(self.alone(x))
        values = rows.values.astype(self.weights.precision, copy=False)
        return values if rows.dense else (rows.columns, values)

    def all_scored(self, X: Any, finish: Callable[[Array, slice], Result]) -> list[Result]:
        """Return all that `scored` yields, batch after batch. There is always something."""
        parts = [
            part for data in self.datasets(X) for part in self.scored(self.rows_of(data), finish)
        ]
        return parts or list(self.scored(as_rows(np.zeros((0, 0))), finish))

    def rows_of(self, data: Dataset) -> Rows:
        """Return rows to score. A file's width is only its largest index, so it may differ."""
        rows = data.rows()
        if data.source is None:
            self.check_width(rows.width)
        return rows

    def check_width(self, width: int) -> None:
        if width != self.weights.n_features > 0:  # a blank model has no width yet
            raise DataError(f"X has {width:,} columns, but the model has {self.n_features:,}")

    def in_slots(self, row: Row, x: Any) -> Row:
        """Return the row made from x as the weights take it."""
        if row.dense or hasattr(x, "tocsr"):
            self.check_width(row.stop if row.dense else x.shape[-1])
        if self.weights.column_map is None:
            return row
        rows = self.weights.in_slots(alone(row))
        return Row(rows.values, rows.columns, 0, len(rows.values), False)

    def scored(
        self, rows: Rows, finish: Callable[[Array, slice], Result], slotted: bool = False
    ) -> Iterator[Result]:
        """Score unchecked rows a span at a time, on every core. Yield finish(scores, span)."""
        store, outputs = self.weights, self.weights.view.outputs

        def score(span: slice) -> Result:
            part = with_precision(rows_between(rows, span), store.precision)
            scores, finite = self.score_slots(part if slotted else store.in_slots(part))
            if not finite:
                bad_row = span.start + int(np.isfinite(scores).ravel().argmin()) // outputs
                refuse_row(with_precision(rows, store.precision), bad_row)
            return finish(scores, span)

        size = min(rows_worth(rows, _SPAN_WORK, outputs), _SPAN_SCORES // outputs + 1)
        threads = 1 if rows.height <= rows_worth(rows, 2 * _SPAN_WORK, outputs) else None
        return map_in_order(
            score, spans(rows.height, size) if rows.height else [slice(0, 0)], threads
        )

    def for_each_row(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        """Return finish(scores) for all rows, without ever holding all their scores."""
        if isinstance(X, Batches) or (self.features and self.expands):
            return np.concatenate(self.all_scored(X, lambda scores, _: finish(scores)))
        rows = self.rows_of(self.featured(as_dataset(X)))
        parts = self.scored(rows, lambda scores, span: (finish(scores), span))
        first, span = next(parts)
        if span.stop == rows.height:
            return first
        whole = np.empty((rows.height, *first.shape[1:]), first.dtype)
        whole[span] = first
        for part, span in parts:
            whole[span] = part
        return whole

    @abstractmethod
    def score_slots(self, rows: Rows) -> tuple[Array, bool]:
        """Score rows in the model's precision whose columns are slots. Tell if all are finite."""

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
        return self.probabilities_from(scores)[
            np.arange(len(scores)), self.best(scores).astype(np.intp)
        ]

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
            "layout": self.layout,
            "decision": vars(self.decision),
        }

    def take_extras(self, parts: dict[str, Any], features: Iterable[Any]) -> None:
        self.features, self.layout = tuple(features), parts.get("layout")
        if self.layout is not None:
            names = (self.layout[key] for key in ("format", "label", "weight"))
            if not all(isinstance(name, str | None) for name in names) or "text" not in self.layout:
                raise ValueError("the layout does not name a format and its columns")
        self.names = {int(column): str(name) for column, name in parts.get("names", ())}
        numbers = parts.get("decision", {}).items()
        self.decision = Decision(
            **{key: float(value) for key, value in numbers if value is not None}
        )

    @classmethod
    def from_parts(cls, parts: dict[str, Any], features: Iterable[Any] = ()) -> Self:
        """Rebuild a model, checking all that its methods rely on."""
        named, classes = parts["objective"], parts["classes"]
        epsilon, l1, l2 = (float(named[key]) for key in ("epsilon", "l1", "l2"))
        objective = Objective(LOSSES[named["loss"]], epsilon, l1, l2, bool(named["bias"]))
        weights = cls.store_kind.from_parts(parts["weights"])
        training = TrainingState.from_parts(parts["training"])
        outputs, multilabel = weights.view.outputs, bool(parts["multilabel"])
        shape = None if is_regression(objective) else (max(outputs, 2),)
        by_class = cls.kind.startswith("generalized")
        suited = (shape and outputs > 1) if by_class else (outputs == 1 and not multilabel)
        if not suited or shape != (None if classes is None else classes.shape):
            raise ValueError("the classes do not suit the loss and the weights")
        if training.class_weights is not None and np.shape(training.class_weights) != shape:
            raise ValueError("the class weights do not match the classes")
        if classes is not None and not (classes[1:] > classes[:-1]).all():
            raise ValueError("the classes are not sorted and distinct")
        if training.class_clocks is not None and len(training.class_clocks) != outputs:
            raise ValueError("the clocks do not match the classes")
        model = cls(weights, classes, objective, training, multilabel)
        model.take_extras(parts, features)
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_parts, (self.to_parts(), self.features)

    def __repr__(self) -> str:
        task = "regression" if self.classes is None else f"{len(self.classes):,} classes"
        return f"<{type(self).__name__}: {self.n_features:,} columns, {task}, {self.loss} loss>"
