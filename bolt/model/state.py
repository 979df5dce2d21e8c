"""A model as plain data, and the checks on one that is rebuilt from a file."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.interface import Backend
from bolt_backends.loops.schedule import Objective
from bolt_backends.registry import get_backend

from ..data.dataset import Layout
from ..data.task import Task
from ..data.transform import Transform
from .losses import LOSSES, is_regression, loss_name
from .training import TrainingState
from .weights import WeightStore


@dataclass(frozen=True)
class Decision:
    """Set by `bolt.calibrate`, `bolt.choose_threshold` and `bolt.choose_abstention`.

    Attributes:
        scale: If not None, probabilities are the sigmoid or the softmax of scale·score + offset.
        offset: See `scale`.
        threshold: The score above which the second of two classes, or any of several labels, is
            predicted.
        confidence: The probability below which the model abstains.
    """

    scale: float | None = None
    offset: float = 0.0
    threshold: float = 0.0
    confidence: float = 0.0


class ModelState:
    """All that a model holds. `scoring` and `decision` work on this, and `Model` adds the methods.

    Attributes:
        features: The fitted steps of a `Pipeline`. Methods take what the first of them does.
        column_names: Those of the data frame that it was trained on as a matrix, or None.
        layout: How its raw rows were read from a file.
        names: What its strongest columns stand for.
        drivers: For each class, a non-linear model's most important features.
        decision: Its calibration and thresholds.
        summary: What `bolt.train` chose, and how well that did. It is not saved.
    """

    _kind: ClassVar[str]  # its name in a model file
    _store_kind: ClassVar[type[WeightStore]] = WeightStore

    def __init__(
        self,
        weights: WeightStore,
        classes: Array | None,
        objective: Objective,
        training: TrainingState,
        multilabel: bool = False,
    ) -> None:
        """Trainers and `bolt.load_model` make models, so there is no need to call this.

        Args:
            weights: The weights and biases, in the form that the loops take.
            classes: The sorted labels, or None for a regression.
            objective: The loss and the regularization.
            training: What incremental training continues from.
            multilabel: Whether a row has any number of labels, and not exactly one.
        """
        self.weights, self.classes, self.multilabel = weights, classes, multilabel
        self.objective, self.training = objective, training
        self.features: tuple[Transform, ...] = ()
        self.column_names: list[str] | None = None
        self.layout: Layout | None = None
        self.names: dict[int, str] = {}
        self.drivers: list[list[tuple[str, float]]] = []
        self.decision = Decision()
        self.summary: Any = None
        self.backend = get_backend()
        self._row_learner: Any = None  # what `learn_one` has prepared for the next row

    @property
    def backend(self) -> Backend:
        """The backend that it predicts on."""
        return self._backend

    @backend.setter
    def backend(self, backend: Backend) -> None:
        self._backend = backend
        self._score_row: Any = None  # bound on first use

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self.weights.n_features

    @property
    def is_linear(self) -> bool:
        """Whether its score is a sum of parts that each depend on one column, or word."""
        return self.weights.is_linear and not any(step.mixes for step in self.features)

    @property
    def task(self) -> Task:
        """What it predicts."""
        per_class = self.weights.view.outputs > 1
        return Task(self.classes, per_class, self.multilabel, self.training.class_weights)

    def __reduce__(self) -> tuple[Any, ...]:
        return from_parts, (type(self), to_parts(self), self.features)


State = TypeVar("State", bound=ModelState)


def become(model: ModelState, other: ModelState) -> None:
    """Have a model take another's place, for whoever holds it."""
    model.__class__ = type(other)
    vars(model).update(vars(other))


def to_parts(model: ModelState) -> dict[str, Any]:
    """Return a model, but for its features, as dicts, lists, scalars and arrays."""
    return {
        "classes": model.classes,
        "multilabel": model.multilabel,
        "objective": model.objective._asdict() | {"loss": loss_name(model.objective)},
        "weights": model.weights.to_parts(),
        "training": model.training.to_parts(),
        "names": list(model.names.items()),
        "drivers": model.drivers,
        "layout": model.layout,
        "column_names": model.column_names,
        "decision": vars(model.decision),
    }


def from_parts(kind: type[State], parts: dict[str, Any], features: Iterable[Transform]) -> State:
    """Rebuild a model, checking all that its methods rely on."""
    named, classes = parts["objective"], parts["classes"]
    epsilon, l1, l2 = (float(named[key]) for key in ("epsilon", "l1", "l2"))
    objective = Objective(LOSSES[named["loss"]], epsilon, l1, l2, bool(named["bias"]))
    weights = kind._store_kind.from_parts(parts["weights"])
    training = TrainingState.from_parts(parts["training"])
    model = kind(weights, classes, objective, training, bool(parts["multilabel"]))
    _require_consistent(model)
    model.features, model.layout = tuple(features), _checked_layout(parts.get("layout"))
    if (column_names := parts.get("column_names")) is not None:
        model.column_names = list(map(str, column_names))
    model.names = {int(column): str(name) for column, name in parts.get("names", ())}
    model.drivers = [
        [(str(name), float(part)) for name, part in own] for own in parts.get("drivers", ())
    ]
    decision = parts.get("decision", {}).items()
    model.decision = Decision(**{key: float(value) for key, value in decision if value is not None})
    return model


def to_document(model: ModelState) -> dict[str, Any]:
    """Return what a model file holds. `docs/model-file.md` describes it."""
    parts = to_parts(model) | {"classes": _stored_classes(model.classes)}
    features = [step.to_parts() for step in model.features]
    return {"features": features, "model": {"kind": model._kind, **parts}}


def _stored_classes(classes: Array | None) -> Array | list[Any] | None:
    if classes is None or classes.dtype.kind not in "OT":
        return classes
    labels: list[Any] = classes.tolist()
    for label in labels:
        if type(label) not in (str, int, float, bool) and not isinstance(label, np.generic):
            raise TypeError(
                f"a model file holds labels that are text or numbers, not {type(label).__name__}; "
                "pickle this model instead"
            )
    return labels


def _require_consistent(model: ModelState) -> None:
    classes, training, outputs = model.classes, model.training, model.weights.view.outputs
    by_class, multilabel = model._kind.startswith("generalized"), model.multilabel
    shape = None if is_regression(model.objective) else (max(outputs, 2),)
    suited = (shape and outputs > 1) if by_class else (outputs == 1 and not multilabel)
    if not suited or shape != (None if classes is None else classes.shape):
        raise ValueError("the classes do not suit the loss and the weights")
    if training.class_weights is not None and np.shape(training.class_weights) != shape:
        raise ValueError("the class weights do not match the classes")
    if classes is not None and not (classes[1:] > classes[:-1]).all():
        raise ValueError("the classes are not sorted and distinct")
    if training.class_clocks is not None and len(training.class_clocks) != outputs:
        raise ValueError("the clocks do not match the classes")


def _checked_layout(layout: dict[str, Any] | None) -> dict[str, Any] | None:
    if layout is not None:
        names = (layout[key] for key in ("format", "label", "weight"))
        if not all(isinstance(name, str | None) for name in names) or "text" not in layout:
            raise ValueError("the layout does not name a format and its columns")
    return layout
