"""`bolt.train`."""

import os
from typing import Any

from ..data import Dataset, as_dataset
from ..data.stream import Batches
from ..data.table import as_table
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
    chosen, name = Choices(**choices), label if isinstance(label, str) else None
    if isinstance(data, str | os.PathLike):
        data = whole_if_it_fits(
            stream(data, label=name, weight=weight, multilabel=multilabel), None
        )
    if label is not None and name is None:
        data = as_dataset(data, label)
    elif not isinstance(data, Batches | Dataset):
        data = _from_table(data, name, weight, multilabel)
    model = Session(data, chosen).run()
    if verbose:
        print(model.summary)
    return model


def _from_table(table: Any, label: str | None, weight: str | None, several: bool) -> Dataset:
    from ..io.raw_streams import with_labels

    data = Dataset(as_table(table))
    if label is None:
        raise DataError(
            f"name the column to learn with label=, from {', '.join(map(repr, data.raw.columns))}"
        )
    data.layout = {"format": "csv", "label": label, "weight": weight, "text": None}
    data, empty = with_labels(data, data.layout, several)
    if empty.any():
        raise DataError(f"row {empty.argmax()} has nothing in the label column {label!r}")
    return data
