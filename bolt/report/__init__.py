"""One self-contained HTML page of how a model does. The template escapes all users' text."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset, as_dataset
from ..data.multilabel import as_lists, read_labels
from ..data.stream import Batches, joined
from ..data.table import as_table, is_raw, is_table
from ..features.documents import as_cells
from ..io.atomic import replacing
from ..metrics import evaluate
from ..model import Model
from .curves import calibration_curve, precision_recall_curve

FIRST_BYTES = b"<!doctype html>\n<!-- Bolt report -->"
MOST_ROWS, MOST_SCORES, WORST, _SHOWN_CHARACTERS = 50_000, 5_000_000, 25, 400


def write_report(
    model: Model, X: Any, path: str | os.PathLike[str], title: str = "Model report"
) -> dict[str, Any]:
    """Write a page of metrics, curves and the worst errors on labelled rows. Return the metrics.

    The metrics are of all the rows. The curves and errors are of an even sample, if there are many.
    """
    from jinja2 import Environment, PackageLoader

    most, sample = (
        min(MOST_ROWS, MOST_SCORES // model.task.outputs + 1),
        list[tuple[Array, Dataset]](),
    )
    batches = (
        X.batches(model.weights.precision, model.multilabel)
        if isinstance(X, Batches)
        else [as_dataset(X)]
    )
    facts = evaluate(model, _Passing(_sampled(batches, most, sample)))
    numbers, data = np.concatenate([own for own, _ in sample]), joined([part for _, part in sample])
    page = Environment(loader=PackageLoader(__name__, "."), autoescape=True).get_template(
        "page.html"
    )
    text = page.render(
        title=title, model=model, facts=facts, sampled=len(data), **_findings(model, data, numbers)
    )
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))
    return facts


class _Passing(Batches):
    def __init__(self, batches: Iterator[Dataset]) -> None:
        self._batches = batches

    def batches(self, precision: Any = None, multilabel: bool = False) -> Iterator[Dataset]:
        return self._batches


def _sampled(batches: Any, most: int, sample: list[tuple[Array, Dataset]]) -> Iterator[Dataset]:
    """Pass batches on, keeping every so many rows with their numbers."""
    every, first = 1, 0
    for data in batches:
        sample.append((first + np.arange(len(data)), data.take(np.arange(len(data)))))
        first += len(data)
        while first // every > most:
            every *= 2
        sample[:] = [
            (own, part)
            if (kept := own % every == 0).all()
            else (own[kept], part.take(np.flatnonzero(kept)))
            for own, part in sample
        ]
        yield data


def _findings(model: Model, data: Dataset, numbers: Array) -> dict[str, Any]:
    rows = model.featured(data)
    scores = model.decision_function(rows)
    truth = model.task.truth_of(rows, len(scores), model.weights.precision)
    found: dict[str, Any] = {}
    if model.classes is None:
        badness = np.abs(scores - truth.targets)
        found["scatter"] = np.array([truth.targets, scores]).T[:: len(scores) // 1500 + 1].tolist()
    else:
        each = model.by_class(scores - model.decision.threshold)
        own: Any = (
            truth.as_matrix(each.shape[1])
            if scores.ndim > 1
            else np.array([truth.targets < 0, truth.targets > 0]).T
        )
        own &= True if truth.importance is None else truth.importance[:, None] > 0
        lowest = np.where(own, each, np.inf).min(
            axis=1, where=own.any(axis=1)[:, None], initial=np.inf
        )
        badness = np.where(own, -np.inf, each).max(axis=1) - np.where(
            np.isinf(lowest), each.min(axis=1), lowest
        )
        chances = model.probabilities_from(scores) if model.has_probabilities else None
        ranks = each if chances is None else chances
        counts: Any = own.sum(axis=0)
        shown = [k for k in np.argsort(counts, kind="stable") if counts[k]]
        curves = (
            {str(model.classes[k]): (ranks[:, k], own[:, k]) for k in shown}
            if len(shown) <= 6
            else {"all classes, pooled": (ranks.ravel(), own.ravel())}
        )
        if not model.multilabel:
            pairs = zip(
                data.y.tolist(), model.classes.take(model.best(scores)).tolist(), strict=True
            )
            found["confusions"] = Counter(pair for pair in pairs if pair[0] != pair[1]).most_common(
                WORST
            )
        found["precision_recall"] = {
            name: precision_recall_curve(*pair) for name, pair in curves.items()
        }
        if chances is not None:
            picked: Any = (
                (slice(None), 1)
                if scores.ndim == 1
                else np.nonzero(chances > 0.01)
                if model.multilabel
                else (np.arange(len(own)), model.best(scores))
            )
            found["calibration"] = calibration_curve(chances[picked], own[picked])
    worst = np.array([i for i in np.argsort(-badness)[:WORST] if badness[i] > 0], int)
    if len(worst):
        part = data.take(worst)
        labels = as_lists(read_labels(part.y))
        predicted = as_lists(model.predict(part))
        found["errors"] = list(
            zip((numbers[worst] + 1).tolist(), labels, predicted, _contents(part), strict=True)
        )
    return found


def _contents(data: Dataset) -> list[str]:
    X = data.raw
    if not is_raw(X):
        return [""] * len(data)
    if is_table(X):
        columns = {name: as_cells(cells) for name, cells in as_table(X).columns.items()}
        X = [
            " · ".join(
                f"{name}: {cells[i]}" if len(columns) > 1 else str(cells[i])
                for name, cells in columns.items()
            )
            for i in range(len(data))
        ]
    return [
        text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…"
        for text in map(str, X)
    ]
