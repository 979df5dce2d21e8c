"""One self-contained HTML page of how a model does. The template escapes all users' text."""

import os
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset
from ..data.dataset import joined
from ..data.source import RowFilter, as_source
from ..metrics import evaluate
from ..model import Model
from ..model.scoring import expected_by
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
    source = as_source(X).read_as(expected_by(model))
    facts = evaluate(model, source.select(_sampler(most, sample)))
    numbers = np.concatenate([own for own, _ in sample])
    data = joined([part for _, part in sample])
    found = findings(model, data, numbers)
    templates = Environment(loader=PackageLoader(__name__, "."), autoescape=True)
    page = templates.get_template("page.html")
    text = page.render(title=title, model=model, facts=facts, sampled=len(data), **found)
    with replacing(path, REPORT_FILE) as file:
        file.write(text.encode(errors="replace"))
    return facts


def _sampler(most: int, sample: list[tuple[Array, Dataset]]) -> RowFilter:
    """Return what passes chunks on, keeping every so many rows with their numbers."""

    def keep(data: Dataset, first: int) -> Dataset:
        every = 1 << ((first + len(data) - 1) // most).bit_length()
        sample.append((first + np.arange(len(data)), data))
        for k, (numbers, part) in enumerate(sample):
            if part is data or (numbers % every).any():
                kept = np.flatnonzero(numbers % every == 0)
                sample[k] = numbers[kept], part.take(kept)
        return data

    return keep
