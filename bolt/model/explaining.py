"""Which features matter: to a class, and to one prediction."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bolt_backends.datatypes import Array

from ..data.matrix import as_sparse
from ..data.row import alone, as_row

if TYPE_CHECKING:
    from .base import Model

_BLOCKS = 4  # for each feature wanted


def strongest(model: "Model", count: int) -> list[tuple[Array, Array]]:
    """Return each class's columns with the highest positive weights, and those, from high to low.

    With one output, the negated weights speak for the first class, or for a lower value.
    """
    w, columns = model.weights.table(), model.weights.columns_of_slots()
    w = np.hstack([-w, w]) if w.shape[1] == 1 else w
    floors = np.zeros(w.shape[1], w.dtype)
    if (
        len(w) > _BLOCKS * count
    ):  # the highest of some blocks bound the answer, and save a long sort
        highest = [block.max(axis=0) for block in np.array_split(w, _BLOCKS * count)]
        floors = np.maximum(np.sort(highest, axis=0)[-count], 0)
    slots, outputs = np.nonzero(w >= np.maximum(floors, np.finfo(w.dtype).tiny))
    order = np.lexsort((-w[slots, outputs], outputs))
    each = np.split(slots[order], np.searchsorted(outputs[order], range(1, w.shape[1])))
    return [(columns[own[:count]], w[own[:count], k]) for k, own in enumerate(each)]


def top_features(model: "Model", count: int) -> dict[Any, list[tuple[str, float]]]:
    labels = ["lower", "higher"] if model.classes is None else model.classes.tolist()
    return {
        label: [
            (_name(model.names, c), w)
            for c, w in zip(columns.tolist(), weights.tolist(), strict=True)
        ]
        for label, (columns, weights) in zip(labels, strongest(model, count), strict=True)
    }


def explain(model: "Model", x: Any, count: int, label: Any) -> dict[str, Any]:
    scores, classes = np.atleast_1d(model.decision_one(x)), model.classes
    raw = model.alone(x) if model.features else None
    rows = as_sparse(
        model.features_of(raw) if model.features else alone(as_row(x, model.weights.precision))
    )
    output, sign = 0, 1.0
    if classes is not None:
        labels = classes.tolist()
        if label is not None and label not in labels:
            raise ValueError(f"{label!r} is not one of the model's classes")
        best = model.best(scores[None] if len(scores) > 1 else scores)[0]
        label = labels[int(best)] if label is None else label
        output, sign = (
            (labels.index(label), 1.0) if len(scores) > 1 else (0, 2.0 * labels.index(label) - 1)
        )
    parts = sign * rows.values * model.weights.of_columns(rows.columns)[:, output]
    order = [j for j in np.argsort(-np.abs(parts), kind="stable")[:count] if parts[j]]
    names = model.names_in(raw, rows.columns[order]) if model.features else {}
    score, bias = sign * float(scores[output]), sign * float(model.weights.biases()[output])
    features = [(_name(names, int(rows.columns[j])), float(parts[j])) for j in order]
    return {
        "label": label,
        "score": score,
        "bias": bias,
        "features": features,
        "rest": score - bias - sum(part for _, part in features),
    }


def _name(names: dict[int, str], column: int) -> str:
    return names.get(column, f"column {column}")
