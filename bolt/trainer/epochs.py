"""Passes over a batch, in slices short enough for Ctrl-C and a progress bar."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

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

_SLICE_WORK = 1 << 22


class Ordering(Protocol):
    @property
    def shuffle(self) -> bool: ...
    @property
    def seed(self) -> int: ...
    @property
    def rows_per_step(self) -> int: ...


def run_epochs(
    trainer: Ordering,
    model: Model,
    batch: Batch,
    step: Stepper,
    epochs: int,
    stopping: Stopping | None,
    callback: Callback | None,
    progress: Progress | None,
) -> None:
    examples, count, state = batch.examples(), len(batch.order), model.training
    outputs = model.weights.view.outputs
    slice_size = max(rows_worth(batch.rows, _SLICE_WORK, outputs) // trainer.rows_per_step, 1)
    shuffler = Shuffler(batch, int(trainer.seed)) if trainer.shuffle else None
    for done in range(epochs):
        order = batch.order if shuffler is None else shuffler.order(state.epochs)
        loss = 0.0
        for span in spans(count, slice_size * trainer.rows_per_step):
            loss += step(examples, order[span], span.stop - span.start)
            require_finite(loss)
            if progress is not None:
                progress(done * count + span.stop, epochs * count)
        validation_loss = stopping.validation_loss(model) if stopping else None
        epoch = state.add_epoch(count, loss / count, validation_loss)
        finished = stopping is not None and stopping.is_over(model, epoch)
        if (callback is not None and callback(model, epoch)) or finished:
            break
    if stopping is not None:
        stopping.restore_best(model)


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
