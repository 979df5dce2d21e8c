"""`bolt.train`."""

import os
from typing import Any

from ..data import Dataset
from ..data.stream import as_source
from ..data.table import Table, as_arrow, as_table, is_table
from ..errors import DataError
from ..io.fitting import whole_if_it_fits
from ..io.streams import stream
from .choices import Choices
from .session import Session


def train(
    data: Any,
    label: Any = None,
    *,
    weight: str | None = None,
    multilabel: bool = False,
    verbose: bool = True,
    **choices: Any,
) -> Any:
    """Train a model on raw data with no options, and print what was chosen and how well it does.

    Args:
        data: A path or a glob in any format, a stream, a `Dataset`, a pandas, Polars or Arrow
            table, a list of documents, or a matrix.
        label: The name of the column to learn, or else the labels themselves.
        weight: The name of a column of sample weights.
        multilabel: Whether commas part several labels in a cell.
        verbose: Whether to print. `model.summary` has the same.
        **choices: Any of `bolt.auto.choices.Choices`.
    """
    chosen = Choices(**choices)
    model = Session(read(data, label, weight, multilabel, whole=True), chosen).run()
    if verbose:
        print(model.summary)
    return model


def read(data: Any, label: Any, weight: str | None, multilabel: bool, whole: bool) -> Any:
    """Return a dataset or a stream. With `whole`, a path is read into memory if it fits."""
    given = hasattr(label, "__len__") and not isinstance(label, str)
    name = None if given or label is None else str(label)
    if is_table(data):
        data, given = _from_table(as_table(data), name or label, weight, multilabel), False
    elif isinstance(data, str | os.PathLike):
        data = stream(data, label=name, weight=weight, multilabel=multilabel)
        data = whole_if_it_fits(data, None) if whole else data
    elif name is not None or weight is not None or multilabel:
        raise ValueError("a column's name, weight and multilabel are for a path or a table")
    return as_source(data, label if given else None)


def _from_table(table: Table, label: Any, weight: str | None, several: bool) -> Dataset:
    from ..io.raw_streams import with_labels

    if label is None:
        names = ", ".join(map(repr, table.columns))
        raise DataError(f"name the column to learn with label=, from {names}")
    if not isinstance(label, str):  # a frame's own column must not stay among its features
        name = str(getattr(label, "name", None) or "the labels")
        table, label = Table(table.columns | {name: as_arrow(label)}), name
    data = Dataset(table)
    data.layout = {"format": "csv", "label": label, "weight": weight, "text": None}
    data, empty = with_labels(data, data.layout, several)
    if empty.any():
        raise DataError(f"row {empty.argmax()} has nothing in the label column {label!r}")
    return data
