"""The metrics that choose between models, by name. Nothing else dispatches on a metric."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import Array

from ..data import LabelLists
from ..data.labels import encode
from ..data.multilabel import as_lists
from ..data.task import CLASSIFICATION, MULTILABEL, REGRESSION
from .classes import accuracy, f1
from .inputs import weighted_mean
from .regression import r2, rmse
from .scores import auc, precision_at_k, surprise


class HeldOut(NamedTuple):
    """A model, and the truth of some rows that it has not seen.

    Attributes:
        outputs: Gives what one of the model's methods returns for those rows.
    """

    model: Any
    y: Any
    weights: Array | None
    outputs: Callable[[Callable[[Any], Any]], Any]

    def predicted(self) -> Any:
        return self.outputs(self.model.predict)

    def best(self) -> Array:
        """Return each row's value or label; of several labels, the likeliest."""
        if isinstance(self.y, LabelLists):
            return np.asarray(self.outputs(lambda X: self.model.predict_top(X, 1)[0][:, 0]))
        return np.asarray(self.predicted())


class Metric(NamedTuple):
    """One row of the table.

    Attributes:
        tasks: Those that it suits.
        needs: What the rows must have for it to be defined, if that is two different labels.
        by_row: For a task's main metric: each row's part in it, from the truth, `HeldOut.best` and
            the weights. Its weighted mean is the metric.
    """

    tasks: tuple[str, ...]
    of: Callable[[HeldOut], float]
    lower_is_better: bool = False
    needs: str | None = None
    by_row: Callable[[Any, Array, Array | None], Array] | None = None


def _hits(y: Any, best: Array, weights: Array | None) -> Array:
    lists = as_lists(y)
    owners = lists.row_numbers()
    return np.bincount(owners, lists.labels == best[owners], len(lists)).clip(max=1)


def _explained(y: Array, best: Array, weights: Array | None) -> Array:
    spread = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    shares: Array = 1 - (best - y) ** 2 / (spread or 1.0)
    return shares


def _log_loss(held: HeldOut) -> float:
    """A class that training lacked has the least probability."""
    chances, codes = held.outputs(held.model.predict_proba), encode(held.y, held.model.classes)
    right = np.where(codes < 0, 0.0, chances[np.arange(len(codes)), codes])
    return weighted_mean(surprise(right), held.weights)


def _auc(held: HeldOut) -> float:
    if len(classes := held.model.classes) != 2:
        raise ValueError(f"auc is for two classes, and there are {len(classes):,}")
    scores = held.outputs(held.model.decision_function)
    return auc(held.y, scores if scores.ndim == 1 else scores[:, 1] - scores[:, 0], held.weights)


def _f1(held: HeldOut) -> float:
    if len(classes := held.model.classes) == 2 and not isinstance(held.y, LabelLists):
        return f1(held.y, held.predicted(), held.weights, positive=classes[1])
    return f1(held.y, held.predicted(), held.weights, average="macro")


def _of_predictions(metric: Callable[..., float]) -> Callable[[HeldOut], float]:
    return lambda held: float(metric(held.y, held.predicted(), held.weights))


def _precision_at_1(held: HeldOut) -> float:
    return precision_at_k(held.y, held.best()[:, None], held.weights)


# The first that suits a task is its main one.
METRICS = {
    "accuracy": Metric((CLASSIFICATION,), _of_predictions(accuracy), by_row=_hits),
    "precision_at_1": Metric((MULTILABEL,), _precision_at_1, by_row=_hits),
    "r2": Metric(
        (REGRESSION,), _of_predictions(r2), needs="two different targets", by_row=_explained
    ),
    "log_loss": Metric((CLASSIFICATION,), _log_loss, lower_is_better=True),
    "auc": Metric((CLASSIFICATION,), _auc, needs="both classes"),
    "f1": Metric((CLASSIFICATION, MULTILABEL), _f1),
    "rmse": Metric((REGRESSION,), _of_predictions(rmse), lower_is_better=True),
}


def metrics_for(task: str) -> list[str]:
    """Return the names of the metrics that suit a task, its main one first."""
    return [name for name, metric in METRICS.items() if task in metric.tasks]


def main_by_row(task: str, y: Any, best: Array, weights: Array | None) -> Array:
    """Return each row's part in a task's main metric."""
    by_row = METRICS[metrics_for(task)[0]].by_row
    assert by_row is not None
    return by_row(y, best, weights)
