"""Checks on a model that is rebuilt from plain data, which may have come from any file."""

from typing import Any

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.schedule import Objective

from .losses import is_regression
from .training import TrainingState


def require_consistent(
    classes: Array | None,
    objective: Objective,
    training: TrainingState,
    outputs: int,
    *,
    multilabel: bool,
    by_class: bool,
) -> None:
    """Check that a model's parts agree. `by_class` is whether its kind scores each class."""
    shape = None if is_regression(objective) else (max(outputs, 2),)
    suited = (shape and outputs > 1) if by_class else (outputs == 1 and not multilabel)
    if not suited or shape != (None if classes is None else classes.shape):
        raise ValueError("the classes do not suit the loss and the weights")
    if training.class_weights is not None and np.shape(training.class_weights) != shape:
        raise ValueError("the class weights do not match the classes")
    if classes is not None and not (classes[1:] > classes[:-1]).all():
        raise ValueError("the classes are not sorted and distinct")
    if training.class_clocks is not None and len(training.class_clocks) != outputs:
        raise ValueError("the clocks do not match the classes")


def checked_layout(layout: dict[str, Any] | None) -> dict[str, Any] | None:
    if layout is not None:
        names = (layout[key] for key in ("format", "label", "weight"))
        if not all(isinstance(name, str | None) for name in names) or "text" not in layout:
            raise ValueError("the layout does not name a format and its columns")
    return layout
