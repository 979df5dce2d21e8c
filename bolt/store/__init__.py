"""The model file. `docs/model-file.md` describes it."""

import os
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.registry import get_backend

from ..model import GeneralizedLinearModel, LinearModel, Model
from ..model.network import GeneralizedNetworkModel, NetworkModel
from .container import describing, read_document, write_document

_KINDS: dict[str, type[Model]] = {
    each.kind: each
    for each in (LinearModel, GeneralizedLinearModel, NetworkModel, GeneralizedNetworkModel)
}


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    parts = model.to_parts() | {"classes": _stored_classes(model.classes)}
    features = [step.to_parts() for step in model.features]
    write_document(path, {"features": features, "model": {"kind": model.kind, **parts}})


def load_model(path: str | os.PathLike[str], backend: str = "auto") -> Any:
    """Read a model that `save` wrote, on any machine or backend. Loading runs no code."""
    chosen, document = get_backend(backend), read_document(path)
    with describing(path):
        parts = document["model"]
        if parts["kind"] not in _KINDS:
            raise ValueError("this kind of model needs a newer Bolt")
        classes = parts["classes"]
        if classes is not None:
            classes = np.array(classes, object) if isinstance(classes, list) else classes.copy()
        steps = _steps(document["features"])
        model = _KINDS[parts["kind"]].from_parts(parts | {"classes": classes}, steps)
    model.use_backend(chosen)
    return model


def _steps(stored: list[Any]) -> list[Any]:
    if not stored:
        return []
    from ..features.step import step_from_parts  # a model of plain rows starts without them

    return list(map(step_from_parts, stored))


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
