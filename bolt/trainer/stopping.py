"""Early stopping: ending a run once more epochs no longer help."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from bolt_backends.datatypes import Rows
from bolt_backends.registry import fastest_backend

from ..data import Dataset
from ..data.checks import checked_rows
from ..data.matrix import with_precision
from ..data.source import Source
from ..data.task import Task, Truth
from ..errors import DataError
from ..model import Model
from ..model.scoring import features_for, mean_loss
from ..model.weights import WeightStore
from ..options import require_count, require_number


class Validation(NamedTuple):
    """Rows that are scored and never learned from, as a model of so many outputs takes them."""

    rows: Rows
    truth: Truth
    outputs: int

    def as_weighted_mean(self, loss: float | None) -> float:
        """Convert a mean over the rows that have weight, which is what the objective has."""
        return (loss or 0.0) * self.truth.counted / self.truth.total_weight


def checked_validation(given: Source, model: Model, task: Task, width: int | None) -> Validation:
    """Check raw rows to stop on. `width` is that of the training features, if it is settled."""
    precision = model.weights.precision
    try:
        given.make_restartable()  # it is read again if more classes come
        data = features_for(model, given).map(Dataset._with_matrix).whole()
        rows = with_precision(data.rows(), precision)
        if data.source is None and width not in (None, rows.width):
            raise DataError(f"X has {rows.width:,} columns, but training has {width:,}")
        truth = task.truth_of(data, rows.height, precision)
        return Validation(checked_rows(rows, fastest_backend())[0], truth, task.outputs)
    except DataError as error:
        raise DataError(f"in the validation set, {error}") from None


@dataclass
class Stopping:
    """Watches the validation loss if there is one, and otherwise the training loss.

    Attributes:
        min_gain: How far the loss must fall beside `tol`, for each output if `per_output`.
    """

    tol: float | None
    patience: int
    min_gain: float = 0.0
    per_output: bool = True
    validation: Validation | None = None
    _best_loss: float = math.inf
    _best_weights: WeightStore | None = None
    _stale_epochs: int = 0

    def start_from(self, model: Model) -> None:
        """Let the weights that a model already has compete with those of the epochs to come."""
        if (held := self.validation) is not None:
            self._best_loss = mean_loss(model, held.rows, held.truth)
            self._best_weights = model.weights.copy()

    def is_over(self, model: Model, loss: float) -> bool:
        gain = self.min_gain * (model.weights.view.outputs if self.per_output else 1)
        improved = loss < self._best_loss * (1.0 - (self.tol or 0.0)) - gain
        is_fresh = improved or math.isinf(self._best_loss)
        self._stale_epochs = 0 if is_fresh else self._stale_epochs + 1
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
        require_number("the best loss", 0 if loss is None else abs(loss))
        require_count("stale epochs", self._stale_epochs, least=0)
        self._best_loss = math.inf if loss is None else loss
        self._best_weights = best and model.weights.from_parts(best)

    def restore_best(self, model: Model) -> None:
        best = self._best_weights
        if best is not None and best.view.outputs == model.weights.view.outputs:
            model.weights = best
