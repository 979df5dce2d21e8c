"""Passes over a batch, in slices short enough for Ctrl-C and a progress bar."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol

from bolt_backends.datatypes import Array
from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.examples import Examples

from ..data.matrix import rows_worth, spans
from ..errors import DataError
from ..model import Epoch, Model
from ..model.generalized import class_space
from .batch import Batch
from .shuffling import Shuffler
from .stopping import Stopping

Stepper = Callable[[Examples, Array, int], float]  # takes steps on rows; returns their total loss
Callback = Callable[[Any, Epoch], bool | None]
Progress = Callable[[int, int], object]

SLICE_WORK = 1 << 22


class Ordering(Protocol):
    @property
    def shuffle(self) -> bool: ...
    @property
    def seed(self) -> int: ...
    @property
    def rows_per_step(self) -> int: ...


class Run(NamedTuple):
    """A stepper, and how many rows it should be given at a time: 0 for a fraction of a second's."""

    step: Stepper
    rows_per_call: int = 0


def run_epochs(
    trainer: Ordering,
    model: Model,
    batch: Batch,
    run: Run,
    epochs: int,
    stopping: Stopping | None,
    callback: Callback | None,
    progress: Progress | None,
) -> None:
    count, state = len(batch.order), model.training
    shuffler = Shuffler(batch, int(trainer.seed)) if trainer.shuffle else None
    examples, slices = (
        batch.examples(),
        list(spans(count, _rows_per_call(trainer, model, batch, run))),
    )
    for done in range(epochs):
        order = batch.order if shuffler is None else shuffler.order(state.epochs)
        loss = 0.0
        for span in slices:
            loss += run.step(examples, order[span], span.stop - span.start)
            require_finite(loss)
            if progress is not None:
                progress(done * count + span.stop, epochs * count)
        if finish_epoch(model, count, loss, stopping, callback):
            break
    if stopping is not None:
        stopping.restore_best(model)


def take_steps(
    trainer: Ordering, model: Model, batch: Batch, run: Run, order: Array
) -> Iterator[tuple[int, float]]:
    """Step on the rows in slices. Yield where each ends, and its total loss."""
    examples = batch.examples()
    for span in spans(len(order), _rows_per_call(trainer, model, batch, run)):
        loss = run.step(examples, order[span], span.stop - span.start)
        require_finite(loss)
        yield span.stop, loss


def _rows_per_call(trainer: Ordering, model: Model, batch: Batch, run: Run) -> int:
    unit, size = (
        trainer.rows_per_step,
        rows_worth(batch.rows, SLICE_WORK, model.weights.view.outputs),
    )
    return run.rows_per_call or max(size // unit, 1) * unit


def finish_epoch(
    model: Model, rows: int, loss: float, stopping: Stopping | None, callback: Callback | None
) -> bool:
    """Record an epoch with this total loss. Tell whether it should be the last."""
    validation_loss = stopping.validation_loss(model) if stopping else None
    epoch = model.training.add_epoch(rows, loss / rows, validation_loss)
    finished = stopping is not None and stopping.is_over(model, epoch)
    return bool(callback is not None and callback(model, epoch)) or finished


def class_stepper(
    loop: Callable[..., float], model: Model, sets: LabelSets, backend: Backend
) -> Stepper:
    """Bind a many-class loop to a model."""
    store = model.weights
    space = class_space(store.view.outputs, store.precision)
    bound = backend.bind(loop, store.precision)
    return partial(bound, model.objective, space, sets, model.training.clock, store.view)


def require_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise DataError("training overflowed; scale down the features, targets or weights")
