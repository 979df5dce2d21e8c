"""Ending a run once more epochs stop helping."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.registry import fastest_backend

from ..data import Dataset
from ..data.checks import checked_rows
from ..data.matrix import take_rows, with_precision
from ..errors import DataError
from ..model import Epoch, Model
from ..model.losses import mean_loss
from ..model.weights import WeightStore
from .batch import Batch
from .shuffling import permutation

_HOLDOUT_DRAW = -1  # stands for an epoch's number, so that the draw is like no epoch's order


@dataclass
class Validation:
    """Rows that are scored and never learned from."""

    rows: Rows
    targets: Array
    importance: Array | None

    @classmethod
    def of(cls, data: Dataset, model: Model, width: int, class_weights: list[float] | None) -> Self:
        """Check a user's validation set, for training rows of this width."""
        try:
            rows = with_precision(data.rows(), model.weights.precision)
            if data.source is None and rows.width != width:
                raise DataError(f"X has {rows.width:,} columns, but training has {width:,}")
            rows, _ = checked_rows(rows, fastest_backend())
            targets, importance = model.targets_of(data, rows.height, class_weights)
        except DataError as error:
            raise DataError(f"in the validation set, {error}") from None
        return cls(rows, targets, importance)

    def loss(self, model: Model) -> float:
        return mean_loss(model.objective, model.scores(self.rows), self.targets, self.importance)


def hold_out(batch: Batch, share: float, seed: int) -> Validation:
    """Move a random share of a batch's rows out of its order, and return them."""
    order = batch.order[permutation(len(batch.order), int(seed), _HOLDOUT_DRAW)]
    count = max(round(share * len(order)), 1)
    if count >= len(order):
        raise DataError(f"holdout={share:g} leaves none of the {len(order):,} rows to learn from")
    held, batch.order = np.sort(order[:count]), np.sort(order[count:])
    importance = None if batch.importance is None else batch.importance[held]
    return Validation(take_rows(batch.rows, held), batch.targets[held], importance)


@dataclass
class Stopping:
    """Watches the validation loss if there is one, and otherwise the training loss."""

    tol: float | None
    patience: int
    validation: Validation | None
    _best_loss: float = math.inf
    _best_weights: WeightStore | None = None
    _stale_epochs: int = 0

    def validation_loss(self, model: Model) -> float | None:
        return None if self.validation is None else self.validation.loss(model)

    def is_over(self, model: Model, epoch: Epoch) -> bool:
        loss = epoch.loss if epoch.validation_loss is None else epoch.validation_loss
        improved = loss < self._best_loss * (1.0 - (self.tol or 0.0))
        self._stale_epochs = (
            0 if improved or math.isinf(self._best_loss) else self._stale_epochs + 1
        )
        if loss < self._best_loss:
            self._best_loss = loss
            if self.validation is not None:
                self._best_weights = model.weights.copy()
        return self._stale_epochs >= self.patience

    def restore_best(self, model: Model) -> None:
        if self._best_weights is not None:
            model.weights = self._best_weights
