"""What a report shows of a sample of the rows: curves, confusions and the worst errors."""

from collections import Counter
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset
from ..data.multilabel import as_lists, read_labels
from ..data.table import as_table, is_raw, is_table
from ..data.task import Truth
from ..features.documents import as_cells
from ..model import Model
from ..model.decision import best_class, by_class, probabilities
from .curves import calibration_curve, precision_recall_curve

WORST = 25
_MOST_POINTS, _MOST_CURVES, _SHOWN_CHARACTERS = 1500, 6, 400


def findings(model: Model, data: Dataset, numbers: Array) -> dict[str, Any]:
    """Return what the page draws. `numbers` are these rows' places among all the rows."""
    scores = model.decision_function(data)
    truth = model.task.truth_of(data, len(scores), model.weights.precision)
    if model.classes is None:
        badness = np.abs(scores - truth.targets)
        points = np.array([truth.targets, scores]).T[:: len(scores) // _MOST_POINTS + 1]
        found = {"scatter": points.tolist()}
    else:
        scores_by_class = by_class(scores - model.decision.threshold)
        own = _own_classes(truth, scores)
        badness = _wrong_lead(scores_by_class, own)
        chances = probabilities(model, scores) if model.has_probabilities else None
        ranks = scores_by_class if chances is None else chances
        found = {"precision_recall": _precision_recall(model.classes, ranks, own)}
        if chances is not None:
            found["calibration"] = _calibration(model, scores, chances, own)
        if not model.multilabel:
            found["confusions"] = _confusions(data.y, model.classes.take(best_class(model, scores)))
    worst = np.array([i for i in np.argsort(-badness)[:WORST] if badness[i] > 0], int)
    if len(worst):
        found["errors"] = _errors(model, data.take(worst), numbers[worst])
    return found


def _own_classes(truth: Truth, scores: Array) -> Array:
    """Tell for each row and class whether the row has it. A row of weight 0 has none."""
    if scores.ndim > 1:
        own = truth.as_matrix(scores.shape[1])
    else:
        own = np.array([truth.targets < 0, truth.targets > 0]).T
    if truth.importance is not None:
        own &= truth.importance[:, None] > 0
    return own


def _wrong_lead(by_class: Array, own: Array) -> Array:
    """Return how far each row's best wrong class outscores the worst of its own."""
    worst_own = np.where(own, by_class, np.inf).min(axis=1)
    worst_own = np.where(np.isinf(worst_own), by_class.min(axis=1), worst_own)
    lead: Array = np.where(own, -np.inf, by_class).max(axis=1) - worst_own
    return lead


def _precision_recall(classes: Array, ranks: Array, own: Array) -> dict[str, Any]:
    counts: Any = own.sum(axis=0)
    shown = [k for k in np.argsort(counts, kind="stable") if counts[k]]
    if len(shown) > _MOST_CURVES:
        return {"all classes, pooled": precision_recall_curve(ranks.ravel(), own.ravel())}
    return {str(classes[k]): precision_recall_curve(ranks[:, k], own[:, k]) for k in shown}


def _calibration(model: Model, scores: Array, chances: Array, own: Array) -> Any:
    """Judge the second of two classes, every label that has a chance, or else the best class."""
    picked: Any
    if scores.ndim == 1:
        picked = slice(None), 1
    elif model.multilabel:
        picked = np.nonzero(chances > 0.01)
    else:
        picked = np.arange(len(own)), best_class(model, scores)
    return calibration_curve(chances[picked], own[picked])


def _confusions(labels: Array, predicted: Array) -> list[tuple[Any, int]]:
    pairs = zip(labels.tolist(), predicted.tolist(), strict=True)
    return Counter(pair for pair in pairs if pair[0] != pair[1]).most_common(WORST)


def _errors(model: Model, data: Dataset, numbers: Array) -> list[tuple[Any, ...]]:
    labels, predicted = as_lists(read_labels(data.y)), as_lists(model.predict(data))
    return list(zip((numbers + 1).tolist(), labels, predicted, _contents(data), strict=True))


def _contents(data: Dataset) -> list[str]:
    X = data.raw
    if not is_raw(X):
        return [""] * len(data)
    if is_table(X):
        columns = {name: as_cells(cells) for name, cells in as_table(X).columns.items()}
        X = [_row_as_text(columns, i) for i in range(len(data))]
    return [_shortened(str(row)) for row in X]


def _row_as_text(columns: dict[str, list[Any]], i: int) -> str:
    named = len(columns) > 1
    return " · ".join(
        f"{name}: {cells[i]}" if named else str(cells[i]) for name, cells in columns.items()
    )


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…"
