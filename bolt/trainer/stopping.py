"""Ending a run once more epochs stop helping."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Precision, Rows
from bolt_backends.registry import fastest_backend

from ..data import Dataset, as_dataset
from ..data.checks import checked_importance, checked_rows
from ..data.importance import ClassWeight, counted_rows
from ..data.matrix import take_rows, with_precision
from ..data.multilabel import LabelLists, read_labels
from ..data.order import permutation
from ..data.task import Task, Truth
from ..errors import DataError
from ..model import Epoch, Model
from ..model.weights import WeightStore
from .batch import Batch

_HOLDOUT_DRAW = -1  # stands for an epoch's number, so that the draw is like no epoch's order


@dataclass
class Validation:
    """Rows that are scored and never learned from."""

    rows: Rows
    truth: Truth


def validation_for(
    batch: Batch, task: Task, given: Any, holdout: float | None, seed: int
) -> Validation | None:
    """Check a user's validation set, or move a random share of the batch out of its order."""
    require_not_both(holdout, given)
    if holdout is not None:
        held, batch.order = _held_and_rest(batch.order, holdout, seed)
        return Validation(take_rows(batch.rows, held), batch.truth.take(held))
    if given is None:
        return None
    return checked_validation(given, task, batch.norms.dtype, batch.rows.width)


def require_not_both(holdout: float | None, validation: Any) -> None:
    if holdout is not None and validation is not None:
        raise ValueError("give either holdout or validation, not both")


def checked_validation(
    given: Any, task: Task, precision: Precision, width: int | None = None
) -> Validation:
    if not isinstance(given, Dataset | tuple | list):
        raise TypeError(f"validation must be a Dataset or (X, y), not {type(given).__name__}")
    data = given if isinstance(given, Dataset) else as_dataset(*given)
    try:
        rows = with_precision(data.rows(), precision)
        if data.source is None and width not in (None, rows.width):
            raise DataError(f"X has {rows.width:,} columns, but training has {width:,}")
        truth = task.truth_of(data, rows.height, precision)
        return Validation(checked_rows(rows, fastest_backend())[0], truth)
    except DataError as error:
        raise DataError(f"in the validation set, {error}") from None


def split_off(
    data: Dataset, share: float, seed: int, class_weight: ClassWeight = None
) -> tuple[Dataset, Dataset]:
    """Return copies of the rows that a holdout takes, and of the others that have any weight."""
    rows = counted_rows(checked_importance(data.sample_weight, len(data)))
    rows = eligible = np.arange(len(data)) if rows is None else rows
    if isinstance(class_weight, Mapping) and not all(class_weight.values()):
        labels = read_labels(data.labels(), len(data))
        if not isinstance(labels, LabelLists):
            eligible = rows[[class_weight.get(label, 1) != 0 for label in labels[rows].tolist()]]
    held = _held_and_rest(eligible, share, seed)[0]
    return data.take(held), data.take(np.setdiff1d(rows, held, assume_unique=True))


def _held_and_rest(rows: Array, share: float, seed: int) -> tuple[Array, Array]:
    """Split the numbers of the rows that count into a random share and the rest."""
    order = rows[permutation(len(rows), int(seed), _HOLDOUT_DRAW)]
    count = max(round(share * len(order)), 1)
    if count >= len(order):
        raise DataError(f"holdout={share:g} leaves none of the {len(order):,} rows to learn from")
    return np.sort(order[:count]), np.sort(order[count:])


@dataclass
class Stopping:
    """Watches the validation loss if there is one, and otherwise the training loss."""

    tol: float | None
    patience: int
    validation: Validation | None
    min_gain: float = 0.0
    _best_loss: float = math.inf
    _best_weights: WeightStore | None = None
    _stale_epochs: int = 0

    def validation_loss(self, model: Model) -> float | None:
        held = self.validation
        return None if held is None else model.mean_loss(held.rows, held.truth)

    def start_from(self, model: Model) -> None:
        """Let the weights that a model already has compete with those of the epochs to come."""
        if (loss := self.validation_loss(model)) is not None:
            self._best_loss, self._best_weights = loss, model.weights.copy()

    def is_over(self, model: Model, epoch: Epoch) -> bool:
        loss = epoch.loss if epoch.validation_loss is None else epoch.validation_loss
        improved = loss < self._best_loss * (1.0 - (self.tol or 0.0)) - self.min_gain
        self._stale_epochs = (
            0 if improved or math.isinf(self._best_loss) else self._stale_epochs + 1
        )
        if loss < self._best_loss:
            self._best_loss = loss
            if self.validation is not None:
                self._best_weights = model.weights.copy()
        return self._stale_epochs >= self.patience

    def to_parts(self) -> list[Any]:
        best = self._best_weights and self._best_weights.to_parts()
        return [None if math.isinf(self._best_loss) else self._best_loss, best, self._stale_epochs]

    def restore(self, parts: list[Any], model: Model) -> None:
        loss, best, self._stale_epochs = parts
        self._best_loss = math.inf if loss is None else loss
        self._best_weights = best and model.weights.from_parts(best)

    def restore_best(self, model: Model) -> None:
        best = self._best_weights
        if best is not None and best.view.outputs == model.weights.view.outputs:
            model.weights = best
