"""What all models share: their parts, scoring a matrix, pickling and saving."""

import os
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.interface import Backend
from bolt_backends.loops.schedule import Objective
from bolt_backends.registry import get_backend

from ..data import Dataset, as_dataset
from ..data.checks import checked_importance, checked_targets, refuse_row
from ..data.importance import counted_rows, weighted_by_class
from ..data.labels import as_labels, encode_known, signs
from ..data.matrix import rows_between, rows_worth, spans, with_precision
from ..errors import DataError
from ..parallel import map_in_order
from .losses import LOSSES, is_regression, loss_name
from .training import Epoch, TrainingState
from .weights import WeightStore

_SPAN_WORK = 1 << 21


class Model(ABC):
    """A trained predictor, with all that it takes to carry on training.

    Attributes:
        classes: The sorted labels, or None for a regression.
    """

    kind: ClassVar[str]  # its name in a model file

    def __init__(
        self,
        weights: WeightStore,
        classes: Array | None,
        objective: Objective,
        training: TrainingState,
    ) -> None:
        self.weights, self.classes = weights, classes
        self.objective, self.training = objective, training
        self.feed: Any = None  # what `learn_one` has prepared for the next row
        self.use_backend(get_backend())

    def use_backend(self, backend: Backend) -> None:
        self._backend = backend

    @property
    def w(self) -> Any:
        """The weights, read-only. In a very wide model they are a SciPy sparse array."""
        return self.weights.coefficients()

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self.weights.n_features

    @property
    def loss(self) -> str:
        """The name of the loss that the model was trained on."""
        return loss_name(self.objective)

    @property
    def history(self) -> list[Epoch]:
        """The last thousand epochs of training."""
        return self.training.history

    def decision_function(self, X: Any) -> Array:
        """Return the score w·x + b of each row of a matrix or dataset."""
        data = as_dataset(X)
        return self.scores(self.rows_of(data))

    @abstractmethod
    def predict(self, X: Any) -> Array:
        """Return the label or the value of each row of a matrix or dataset."""

    def rows_of(self, data: Dataset) -> Rows:
        """Return rows to score. A file's width is only its largest index, so it may differ."""
        rows = data.rows()
        if data.source is None:
            self.check_width(rows.width)
        return rows

    def check_width(self, width: int) -> None:
        if width != self.weights.n_features > 0:  # a blank model has no width yet
            raise DataError(f"X has {width:,} columns, but the model has {self.n_features:,}")

    def scores(self, rows: Rows) -> Array:
        """Score unchecked rows of any width, on every core."""
        store, scores = self.weights, np.empty(rows.height)

        def score(span: slice) -> None:
            part = with_precision(rows_between(rows, span), store.precision)
            self.score_slots(store.in_slots(part), scores[span])

        for _ in map_in_order(score, spans(rows.height, rows_worth(rows, _SPAN_WORK))):
            pass
        finite = np.isfinite(scores)
        if not finite.all():
            refuse_row(with_precision(rows, store.precision), int(finite.argmin()))
        return scores

    @abstractmethod
    def score_slots(self, rows: Rows, scores: Array) -> None:
        """Write the scores of rows in the model's precision, whose columns are slots."""

    def targets_of(
        self, data: Dataset, height: int, class_weights: list[float] | None
    ) -> tuple[Array, Array | None]:
        """Return the targets of labelled rows as the loss takes them, and their importance."""
        labels = as_labels(data.labels(), height)
        importance = checked_importance(data.sample_weight, height)
        if self.classes is None:
            targets = checked_targets(labels, height, self.weights.precision)
        else:
            codes = encode_known(labels, self.classes, counted_rows(importance))
            targets, importance = signs(codes), weighted_by_class(importance, class_weights, codes)
        if not (height if importance is None else importance.any()):
            raise DataError("there are no rows to score")
        return targets, importance

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `bolt.load_model`. The file is replaced whole or not at all."""
        from ..store import save_model  # the store is built on models, so it cannot load first

        save_model(self, path)

    def to_parts(self) -> dict[str, Any]:
        """Return the model as dicts, lists, scalars and arrays."""
        return {
            "classes": self.classes,
            "objective": self.objective._asdict() | {"loss": self.loss},
            "weights": self.weights.to_parts(),
            "training": self.training.to_parts(),
        }

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Self:
        """Rebuild a model, checking all that its methods rely on."""
        named, classes = parts["objective"], parts["classes"]
        epsilon, l1, l2 = (float(named[key]) for key in ("epsilon", "l1", "l2"))
        objective = Objective(LOSSES[named["loss"]], epsilon, l1, l2, bool(named["bias"]))
        weights = WeightStore.from_parts(parts["weights"])
        training = TrainingState.from_parts(parts["training"])
        shape = None if is_regression(objective) else (2,)
        if shape != (None if classes is None else classes.shape):
            raise ValueError("the classes do not suit the loss and the weights")
        if training.class_weights is not None and np.shape(training.class_weights) != shape:
            raise ValueError("the class weights do not match the classes")
        return cls(weights, classes, objective, training)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_parts, (self.to_parts(),)

    def __repr__(self) -> str:
        task = "regression" if self.classes is None else f"{len(self.classes):,} classes"
        return f"<{type(self).__name__}: {self.n_features:,} columns, {task}, {self.loss} loss>"
