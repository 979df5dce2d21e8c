"""Which features matter: to a class, and to one prediction."""

from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows

from ..data import Dataset
from ..data.matrix import as_rows, as_sparse, chunk_slices
from ..data.row import alone, as_row
from ..data.source import Memory, in_order
from ..data.table import ColumnOrder
from ..data.transform import names_through, through, transformed
from .decision import best_class, by_class
from .scoring import as_batch, expected_by, for_each_row
from .state import ModelState

_BLOCKS = 4  # for each feature wanted
_DRIVERS = 48  # the columns with the greatest mean squares
_REMOVALS = 256  # scored at once


def strongest(model: ModelState, count: int) -> list[tuple[Array, Array]]:
    """Return each class's columns with the highest positive weights, and those, from high to low.

    With one output, the negated weights speak for the first class, or for a lower value.
    """
    w, columns = model.weights.table(), model.weights.columns_of_slots()
    w = np.hstack([-w, w]) if w.shape[1] == 1 else w
    floors = np.zeros(w.shape[1], w.dtype)
    if len(w) > _BLOCKS * count:  # some blocks' highest bound the answer, and save a long sort
        highest = [block.max(axis=0) for block in np.array_split(w, _BLOCKS * count)]
        floors = np.maximum(np.sort(highest, axis=0)[-count], 0)
    slots, outputs = np.nonzero(w >= np.maximum(floors, np.finfo(w.dtype).tiny))
    order = np.lexsort((-w[slots, outputs], outputs))
    each = np.split(slots[order], np.searchsorted(outputs[order], range(1, w.shape[1])))
    return [(columns[own[:count]], w[own[:count], k]) for k, own in enumerate(each)]


def top_features(model: ModelState, count: int) -> dict[Any, list[tuple[str, float]]]:
    labels = ["lower", "higher"] if model.classes is None else model.classes.tolist()
    if not model.is_linear:
        if len(model.drivers) != len(labels):
            raise ValueError(
                "a non-linear model has no strongest features; explain one row instead"
            )
        return {label: own[:count] for label, own in zip(labels, model.drivers, strict=True)}
    return {
        label: [
            (_name(model.names, c), w)
            for c, w in zip(columns.tolist(), weights.tolist(), strict=True)
        ]
        for label, (columns, weights) in zip(labels, strongest(model, count), strict=True)
    }


def explain(model: ModelState, x: Any, scores: Any, count: int, label: Any) -> dict[str, Any]:
    scores = np.atleast_1d(scores)
    if model.column_names is not None:
        x = ColumnOrder(model.column_names).applied_to_row(x)
    label, output, sign = _asked_about(model, scores, label)
    raw = as_batch(model, x) if model.features else None
    mixing = _first_mixing(model)
    rows = through(model.features[:mixing], raw) if model.features else _as_matrix(model, x)
    if model.is_linear:
        rows, bias = as_sparse(rows), model.weights.biases()[output]
        parts = rows.values * model.weights.of_columns(rows.columns)[:, output]
    else:
        rows, bias, parts = _by_removal(model, as_rows(rows), output)
    order = [j for j in np.argsort(-np.abs(parts), kind="stable")[:count] if parts[j]]
    names = names_through(model.features[:mixing], raw, rows.columns[order])
    score, bias = sign * float(scores[output]), sign * float(bias)
    features = [(_name(names, int(rows.columns[j])), sign * float(parts[j])) for j in order]
    rest = score - bias - sum(part for _, part in features)
    return {"label": label, "score": score, "bias": bias, "features": features, "rest": rest}


def _first_mixing(model: ModelState) -> int:
    return next((k for k, step in enumerate(model.features) if step.mixes), len(model.features))


def _mixed_scores(model: ModelState, rows: Rows) -> Array:
    """Score rows that have been through the features before the first that mixes columns."""
    done = model.features[: _first_mixing(model)]
    source = Memory(Dataset(rows, source="the rows to explain"), done)
    return for_each_row(model, source, lambda scores: scores)


def drivers_in(model: ModelState, sample: Dataset) -> list[list[tuple[str, float]]]:
    """For each class, return the features whose removal costs the rows predicted as it the most.

    For a regression, the two classes are the rows below the median prediction and those above it.
    """
    mixing, sample = _first_mixing(model), in_order(sample, expected_by(model).column_order)
    rows = as_sparse(transformed(model.features[:mixing], sample).rows())

    def scores_of(values: Array) -> Array:
        return by_class(_mixed_scores(model, rows._replace(values=values)))

    whole = scores_of(rows.values)
    centres = np.median(whole, axis=0) * (model.classes is None)
    members = (whole - centres).argmax(axis=1)[:, None] == np.arange(whole.shape[1])
    used, places = np.unique(rows.columns, return_inverse=True)
    columns = used[np.argsort(-np.bincount(places, np.square(rows.values)))[:_DRIVERS]]
    losses = np.zeros((len(columns), whole.shape[1]))
    for k, column in enumerate(columns):
        lost = whole - scores_of(rows.values * (rows.columns != column))
        losses[k] = (lost * members).sum(axis=0) / np.maximum(members.sum(axis=0), 1)
    names = names_through(model.features[:mixing], sample.raw, columns)
    return [
        [(_name(names, int(columns[k])), float(own[k])) for k in np.argsort(-own) if own[k] > 0]
        for own in losses.T
    ]


def _as_matrix(model: ModelState, x: Any) -> Rows:
    """Return one row, with each column once."""
    return Dataset(alone(as_row(x, model.weights.precision))).with_checked_rows().rows()


def _asked_about(model: ModelState, scores: Array, label: Any) -> tuple[Any, int, float]:
    """Return the label, by default the best, with its output and the sign that speaks for it."""
    if model.classes is None:
        return label, 0, 1.0
    labels = model.classes.tolist()
    if label is None:
        label = labels[int(best_class(model, scores[None] if len(scores) > 1 else scores)[0])]
    elif label not in labels:
        raise ValueError(f"{label!r} is not one of the model's classes")
    place = labels.index(label)
    return (label, place, 1.0) if len(scores) > 1 else (label, 0, 2.0 * place - 1)


def _by_removal(model: ModelState, row: Rows, output: int) -> tuple[Rows, float, Array]:
    """Return a row's non-zeros, the score of a row of zeros, and what each one's removal costs."""
    row = as_sparse(row)
    size = len(row.values)

    def scores_of(values: Array) -> Array:
        starts, columns = np.arange(len(values) + 1) * size, np.tile(row.columns, len(values))
        rows = Rows(values.ravel(), columns, starts, len(values), row.width, False)
        return _mixed_scores(model, rows).reshape(len(values), -1)[:, output]

    whole, nothing = scores_of(np.array([row.values, 0 * row.values]))
    parts = np.zeros(size)
    for chunk in chunk_slices(size, _REMOVALS):
        kept = np.arange(size) != np.arange(size)[chunk, None]
        parts[chunk] = whole - scores_of(row.values * kept)
    return row, nothing, parts


def _name(names: dict[int, str], column: int) -> str:
    return names.get(column, f"column {column}")
