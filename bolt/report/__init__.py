"""One self-contained HTML page of how a model does. The template escapes all users' text."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset
from ..data.stream import Batches, joined
from ..metrics import evaluate
from ..model import Model
from ..outputs import FileKind, replacing
from .findings import findings

REPORT_FILE = FileKind.starting_with(b"<!doctype html>\n<!-- Bolt report -->", "a report")
MOST_ROWS, MOST_SCORES = 50_000, 5_000_000


def write_report(
    model: Model, X: Any, path: str | os.PathLike[str], title: str = "Model report"
) -> dict[str, Any]:
    """Write a page of metrics, curves and the worst errors on labelled rows. Return the metrics.

    The metrics are of all the rows. The curves and errors are of an even sample, if there are many.
    """
    from jinja2 import Environment, PackageLoader

    most = min(MOST_ROWS, MOST_SCORES // model.task.outputs + 1)
    sample: list[tuple[Array, Dataset]] = []
    facts = evaluate(model, _Passing(_sampled(model.batches_of(X), most, sample)))
    numbers = np.concatenate([own for own, _ in sample])
    data = joined([part for _, part in sample])
    found = findings(model, data, numbers)
    templates = Environment(loader=PackageLoader(__name__, "."), autoescape=True)
    page = templates.get_template("page.html")
    text = page.render(title=title, model=model, facts=facts, sampled=len(data), **found)
    with replacing(path, REPORT_FILE) as file:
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
        for k, (numbers, part) in enumerate(sample):
            if not (kept := numbers % every == 0).all():
                sample[k] = numbers[kept], part.take(np.flatnonzero(kept))
        yield data
