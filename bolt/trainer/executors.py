"""Who takes the steps on a chunk: one thread, several, or a thread for each class.

A cluster's executor is in `bolt.distributed.online`.
"""

import math
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.schedule import Clock
from bolt_backends.loops.weights import Weights
from bolt_backends.registry import get_backend

from ..data.matrix import chunk_slices, rows_worth
from ..data.source import Chunk, Cursor, Source
from ..data.task import Task
from ..errors import DataError
from ..model import Model
from ..model.linear import LinearModel
from ..model.weights import WeightStore
from ..parallel import map_in_order, stopper
from .algorithm import OnlineAlgorithm, Stepper
from .batch import Batch, Request, prepare, versus_rest
from .job import Job
from .shuffling import Shuffler
from .threads import FEWEST_ROWS, SLICE_WORK, SharedSteps

_THREADED_ENTRIES = 1 << 16  # in a chunk; with fewer, starting threads takes longer than the steps


class Pace(NamedTuple):
    """Where a chunk stands in its run.

    Attributes:
        draw: Decides the order of its rows, together with the seed.
        steps_left: In the whole run, this chunk's included. None if the run is open-ended.
        rows_per_epoch: As far as that is known.
    """

    draw: int
    steps_left: int | None
    rows_per_epoch: int


class _Bound(NamedTuple):
    """A loop, ready for one batch and one model's arrays."""

    batch: Batch
    view: Weights
    step: Stepper
    rows_per_call: int
    shuffler: Shuffler | None


class Executor:
    """Takes the steps on the calling thread. Other executors override what they do differently."""

    finds_classes_on_the_way = True

    def __init__(self, trainer: OnlineAlgorithm) -> None:
        self.trainer = trainer
        self._bound: _Bound | None = None

    def chunks(
        self, source: Source, epoch: int, seed: int | None, start: Cursor
    ) -> Iterator[Chunk]:
        return source.chunks(epoch, seed, start)

    def prepare(self, chunk: Chunk, model: Model | None, request: Request) -> tuple[Task, Batch]:
        return prepare(chunk.data, model, request, get_backend(self.trainer.backend))

    def make_room(self, model: Model, task: Task, batch: Batch, planned: bool) -> None:
        """Grow a model to take a checked batch, whose columns become its slots."""
        averaging = self._averages(task, planned)
        batch.rows = model.weights.make_room(batch.rows, batch.rows.width, averaging, task.outputs)

    def size_of(self, chunk: Chunk, batch: Batch) -> tuple[int, float]:
        """Return how many rows a chunk's steps learn from, and their total weight."""
        return len(batch.order), batch.truth.total_weight

    def steps(
        self, model: Model, chunk: Chunk, batch: Batch, pace: Pace
    ) -> Iterator[tuple[int, float]]:
        """Learn from a chunk, in slices short enough for Ctrl-C and a progress bar.

        After each, yield how many of the chunk's rows are done, and the slice's total loss.
        """
        bound = self._bound
        if bound is None or bound.batch is not batch or bound.view is not model.weights.view:
            step = self.trainer._begin(model, batch, pace.steps_left)
            step, size = self._shared_out(model, batch, step, pace.rows_per_epoch)
            shuffles = self.trainer.shuffle and not chunk.is_shuffled
            shuffler = (
                Shuffler(batch, int(self.trainer.seed), pace.rows_per_epoch) if shuffles else None
            )
            bound = self._bound = _Bound(batch, model.weights.view, step, size, shuffler)
        order = batch.order if bound.shuffler is None else bound.shuffler.order(pace.draw)
        return take_steps(bound.step, batch, order, bound.rows_per_call)

    def to_parts(self) -> Any:
        """Return what a checkpoint must hold beside the model."""

    def restore(self, parts: Any, model: Model) -> None:
        """Take up what `to_parts` gave."""

    def finish(self, model: Model, rows: int) -> None:
        """End a run, whose epochs had so many rows."""

    def _averages(self, task: Task, planned: bool) -> bool:
        return self.trainer._averages(planned)

    def _shared_out(
        self, model: Model, batch: Batch, step: Stepper, rows_per_epoch: int
    ) -> tuple[Stepper, int]:
        return step, rows_per_slice(self.trainer, model, batch)


class Threads(Executor):
    """Shares the steps out among the trainer's threads, as `threads.py` describes."""

    def _shared_out(
        self, model: Model, batch: Batch, step: Stepper, rows_per_epoch: int
    ) -> tuple[Stepper, int]:
        trainer, shared = self.trainer, self._bound and self._bound.step
        if (threads := min(int(trainer.threads), rows_per_epoch // FEWEST_ROWS)) < 2:
            return super()._shared_out(model, batch, step, rows_per_epoch)
        if not (isinstance(shared, SharedSteps) and shared.suits(model, threads)):
            shared = SharedSteps(model, threads, trainer._shares_weights)
        backend = get_backend(trainer.backend)
        shared.bind = partial(trainer._stepper, sets=batch.truth.sets, backend=backend)
        return shared, shared.rows_per_merge(rows_per_epoch)


class ClassByClass(Executor):
    """One versus all with no many-class loop: each class is a model of two, on a thread.

    Those models live as long as the run. After each chunk, the whole one takes their weights.
    """

    def __init__(self, trainer: OnlineAlgorithm, job: Job) -> None:
        super().__init__(trainer)
        self.threads, self._stores = job.threads, list[WeightStore]()
        self._is_watched = bool(job.model or job.hooks.callback or job.hooks.checkpoint)

    def make_room(self, model: Model, task: Task, batch: Batch, planned: bool) -> None:
        column_map = model.weights.column_map
        super().make_room(model, task, batch, planned)
        if model.weights.column_map is not column_map:  # the slots have new numbers
            self._stores = []

    def steps(
        self, model: Model, chunk: Chunk, batch: Batch, pace: Pace
    ) -> Iterator[tuple[int, float]]:
        store, state, classes = model.weights, model.training, model.weights.view.outputs
        if classes == 1:
            yield from super().steps(model, chunk, batch, pace)
            return
        if len(self._stores) != classes:
            self._stores = _separated(store)
        clocks = state.class_clocks = list(state.class_clocks or [state.clock.as_dict()] * classes)
        # Amid a planned run on one chunk, nobody may be looking at the whole model.
        is_amid = (pace.steps_left or 0) > len(batch.order) == pace.rows_per_epoch
        is_needed = self._is_watched or not is_amid
        threads = self.threads if len(batch.rows.values) > _THREADED_ENTRIES else 1
        abandoned = threading.Event()
        keep_going = stopper(abandoned)

        def learn(k: int) -> tuple[Model, Any, float]:
            own = replace(state, history=[], clock=Clock(**clocks[k]), class_clocks=None)
            objective = self.trainer._objective_for(own.clock)
            member = LinearModel(self._stores[k], np.array([False, True]), objective, own)
            rows = member.weights.make_room(batch.rows, store.slots, False, 1)
            versus, loss = replace(batch, rows=rows, truth=versus_rest(batch.truth, k)), 0.0
            for _, part in Executor(self.trainer).steps(member, chunk, versus, pace):
                keep_going()
                loss += part
            return member, member.w if is_needed else None, loss

        results = map_in_order(learn, range(classes), threads, abandoned)
        for k, (member, w, loss) in enumerate(results):
            if is_needed:
                store.set_output(k, w, float(member.b))
            clocks[k], model.objective = member.training.clock.as_dict(), member.objective
            yield len(batch.order) * (k + 1) // classes, loss
        state.clock = Clock(**clocks[0])

    def to_parts(self) -> Any:
        return [store.to_parts() for store in self._stores] or None

    def restore(self, parts: Any, model: Model) -> None:
        self._stores = restored_members(parts, model)

    def finish(self, model: Model, rows: int) -> None:
        if self._stores:
            model.training.settled_rows = model.training.settled_rows or rows

    def _averages(self, task: Task, planned: bool) -> bool:
        return not task.per_class and super()._averages(task, planned)


def _separated(store: WeightStore) -> list[WeightStore]:
    """Return a store for each output, and leave the whole one with nothing pending."""
    store.settle()
    weights = store.matrix(store.view.z)
    weights *= store.view.pending.scale
    store.view.pending.scale = 1.0
    members = [WeightStore.of(weights[:, [k]], bias) for k, bias in enumerate(store.view.biases)]
    for member in members:
        member.view.pending.squared_length = member.norms()[1]
    return members


def restored_members(parts: Any, model: Model) -> list[WeightStore]:
    """Rebuild the stores of `ClassByClass` from a checkpoint, which must suit its model."""
    stores, whole = list(map(WeightStore.from_parts, parts or ())), model.weights
    for store in stores:
        if (store.view.outputs, store.precision) != (
            1,
            whole.precision,
        ) or store.n_features > whole.slots:
            raise ValueError("the classes' own weights do not suit the model")
    return stores


def executor_for(trainer: OnlineAlgorithm, job: Job) -> Executor:
    if not trainer._has_many_class_loop:
        return ClassByClass(trainer, job)
    return Threads(trainer) if trainer.threads > 1 else Executor(trainer)


def rows_per_slice(trainer: OnlineAlgorithm, model: Model, batch: Batch) -> int:
    """Return how many rows take a fraction of a second, in whole steps."""
    unit = trainer._rows_per_step
    return max(rows_worth(batch.rows, SLICE_WORK, model.weights.view.outputs) // unit, 1) * unit


def take_steps(step: Stepper, batch: Batch, order: Array, size: int) -> Iterator[tuple[int, float]]:
    """Step on rows, so many at a time. Yield where each slice ends, and its total loss."""
    examples = batch.examples()
    for own in chunk_slices(len(order), size):
        loss = step(examples, order[own], own.stop - own.start)
        require_finite_loss(loss)
        yield own.stop, loss


def require_finite_loss(loss: float) -> None:
    if not math.isfinite(loss):
        raise DataError("training overflowed; scale down the features, targets or weights")
