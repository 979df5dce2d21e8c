"""Reading model files, checkpoints, and LIBLINEAR's models. `docs/model-file.md` has the format."""

import os
from typing import Any

import numpy as np

from bolt_backends.registry import get_backend

from ..model import GeneralizedLinearModel, LinearModel, Model
from ..model.container import describing, read_document
from ..model.network import GeneralizedNetworkModel, NetworkModel
from ..model.state import from_parts

_KINDS: dict[str, type[Model]] = {
    each._kind: each
    for each in (LinearModel, GeneralizedLinearModel, NetworkModel, GeneralizedNetworkModel)
}


def load_model(path: str | os.PathLike[str], backend: str = "auto") -> Model:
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
        model = from_parts(_KINDS[parts["kind"]], parts | {"classes": classes}, steps)
    model.backend = chosen
    return model


def _steps(stored: list[Any]) -> list[Any]:
    if not stored:
        return []
    from ..features.step import step_from_parts  # a model of plain rows starts without them

    return list(map(step_from_parts, stored))
