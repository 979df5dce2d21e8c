"""Which features matter: to a class, and to one prediction."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bolt_backends.datatypes import Array

from ..data.matrix import as_sparse
from ..data.row import alone, as_row

if TYPE_CHECKING:
    from .base import Model


def strongest(model: "Model", count: int) -> tuple[Array, Array]:
    """Return the columns and the weights of each output's highest and lowest, from high to low."""
    store = model.weights
    w, columns = store.matrix(store.written()), store.columns_of_slots()
    count, size = min(count, len(w)), len(w)
    places = np.empty((w.shape[1], min(2 * count, size)), np.intp)
    for first in range(0, w.shape[1], 16):
        for k, own in enumerate(np.ascontiguousarray(w[:, first : first + 16].T), first):
            ends = np.arange(size)
            if size > 2 * count:
                ranked = np.sort(own)
                high, low = (
                    np.flatnonzero(own >= ranked[-count]),
                    np.flatnonzero(own <= ranked[count - 1]),
                )
                ends = np.concatenate(
                    [high[own[high].argsort()[-count:]], low[own[low].argsort()[:count]]]
                )
            places[k] = ends[np.argsort(-own[ends], kind="stable")]
    return np.maximum(columns[places], 0), np.take_along_axis(w.T, places, axis=1)


def top_features(model: "Model", count: int) -> dict[Any, list[tuple[str, float]]]:
    columns, weights = strongest(model, count)
    if model.weights.view.outputs == 1:  # the lowest speak for the first class, or for less
        columns, weights = (
            np.vstack([columns[:, ::-1], columns]),
            np.vstack([-weights[:, ::-1], weights]),
        )
    labels = ["lower", "higher"] if model.classes is None else model.classes.tolist()
    return {
        label: [
            (_name(model.names, c), w) for c, w in zip(own[:count], sizes, strict=False) if w > 0
        ]
        for label, own, sizes in zip(labels, columns.tolist(), weights.tolist(), strict=True)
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
