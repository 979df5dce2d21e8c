"""Predicting and evaluating. Workers read a file a batch at a time, and keep none of its rows."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..data import LabelLists
from ..metrics.models import Tally
from ..model import Model
from ..model.decision import require_probabilities
from ..options import require_choice
from .cluster import Cluster, Held
from .partitions import Partitions, partitions_of
from .serialization import opened
from .shards import warn_of_skipped

METHODS = ("predict", "predict_proba", "decision_function")


def predict(model: Model, data: Any, *, method: str = "predict", client: Any = None) -> Any:
    """Return a Dask array of each row's prediction, in order. The workers hold it.

    Args:
        model: Any model. With several labels a row, each prediction is a list.
        data: As in `train`. The rows need no labels.
        method: "predict", "predict_proba" or "decision_function".
        client: A Dask `Client`. By default the current one.
    """
    import dask.array

    require_choice("method", method, METHODS)
    _require_model(model)
    if method == "predict_proba":
        require_probabilities(model)
    cluster = Cluster(client)
    source = partitions_of(cluster, data, model=model, labelled=False)
    parts = list(source.start(partial(_predict, method=method), model))
    forms = cluster.gather(cluster.map(_form, parts))
    blocks = [
        dask.array.from_delayed(dask.delayed(opened)(part.future), shape, dtype)
        for part, (shape, dtype) in zip(parts, forms, strict=True)
    ]
    return dask.array.concatenate(blocks)


def evaluate(
    model: Model, data: Any, label: Any = None, *, weight: Any = None, client: Any = None
) -> dict[str, Any]:
    """Return what `bolt.metrics.evaluate` does. The arguments are those of `train`."""
    _require_model(model)
    tally, skipped = tallied(
        model, partitions_of(Cluster(client), data, label, weight, model=model)
    )
    warn_of_skipped(skipped)
    return tally.results(model)


def tallied(model: Model, source: Partitions) -> tuple[Tally, int]:
    """Return the tally of all the rows, and the count of lines that were passed over."""
    tally, skipped = source.cluster.reduce(_add_tallies, list(source.start(_tally, model)))
    return tally, skipped


def in_order(source: Partitions, work: Callable[..., Any], *shared: Any) -> Iterator[Any]:
    """Yield each part's result, keeping the workers only a little ahead of the reader."""
    running: deque[Held] = deque()
    for part in source.start(work, *shared):
        running.append(part)
        source.cluster.graph.send()
        if len(running) > 2 * sum(source.cluster.workers.values()):
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _require_model(model: Any) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"model must be one of Bolt's, not {type(model).__name__}")


def _predict(rows: Any, model: Model, method: str) -> Array:
    found = getattr(model, method)(rows)
    if isinstance(found, LabelLists | list):
        return np.fromiter(found, object, len(found))
    return np.asarray(found)


def _form(block: Array) -> tuple[tuple[int, ...], Any]:
    return block.shape, block.dtype


def _tally(rows: Any, model: Model) -> tuple[Tally, int]:
    tally = Tally.of(model, rows)
    tally.ranking.compact()
    return tally, rows.skipped_lines


def _add_tallies(*parts: tuple[Tally, int]) -> tuple[Tally, int]:
    total = Tally()
    for tally, _ in parts:
        total.absorb(tally)
    total.ranking.compact()
    return total, sum(skipped for _, skipped in parts)
