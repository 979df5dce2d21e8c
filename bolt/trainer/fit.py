"""The only epoch loop: order, stopping, progress and checkpoints, for any source and executor."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np

from ..data import Dataset, LabelLists
from ..data.checks import checked_importance
from ..data.multilabel import read_labels
from ..data.profile import LabelCounts, Profile
from ..data.source import Chunk, Passes, Source
from ..data.spool import Spool
from ..data.task import Task, weights_of_classes
from ..errors import DataError
from ..model import Model
from ..model.scoring import mean_loss
from ..model.state import become
from .algorithm import OnlineAlgorithm
from .batch import Batch, Request, refuse_empty, require_two_classes
from .executors import Executor, Pace
from .job import Job
from .stopping import checked_validation
from .streaming import Position, Status


def fit(
    trainer: OnlineAlgorithm, model: Model | None, source: Source, executor: Executor, job: Job
) -> Model:
    """Train on a source of features. Continue `model` in place, or make one from the first chunk.

    The job has the hooks, the validation rows and any checkpoint to resume.
    """
    run = _Run(trainer, model, source, executor, job)
    at, checkpoint = run.at, job.hooks.checkpoint
    if at.is_finished:
        return run.model
    while not at.is_finished:
        for chunk in run.chunks():
            run.learn(chunk)
            if (
                checkpoint is not None
                and chunk.end is not None
                and at.epochs
                and checkpoint.is_due()
            ):
                run.save()
        run.finish_epoch()
    run.finish()
    if checkpoint is not None:
        run.save()
    return run.model


class _Run:
    """The state of one call to `fit`."""

    def __init__(
        self,
        trainer: OnlineAlgorithm,
        model: Model | None,
        source: Source,
        executor: Executor,
        job: Job,
    ) -> None:
        self.trainer, self.executor, self.job = trainer, executor, job
        self.at = at = job.position or Position({}, False, 0)
        if job.resumed is None:
            at.is_incremental = trainer._is_incremental(model is not None)
            at.first_epoch = 0 if model is None else model.training.epochs
        self.request = _request_for(trainer, source, job, at.is_incremental)
        passes = Passes(
            trainer.shuffle, at.first_epoch, lambda: at.epochs != 1, trainer._rows_per_step
        )
        self.source = source.cached(passes)
        stops_early = job.validation is not None or trainer.tol is not None
        self.stopping = trainer._stopping() if stops_early else None
        if job.hooks.checkpoint is not None:
            at.require_same({"files": None} | self.source.identity())
        if job.resumed is not None:
            if model is not None:
                become(model, job.resumed)
            model = model or job.resumed
            executor.restore(at.executor, model)
            if self.stopping is not None and at.stopping is not None:
                self.stopping.restore(at.stopping, model)
        self._model = model
        self._latest: tuple[Dataset, Batch] | None = None  # a chunk, checked and ready
        self._has_begun, self._is_whole = job.resumed is not None, False
        self._is_between = True  # whether the last chunk ended where a run can be saved

    @property
    def model(self) -> Model:
        assert self._model is not None
        return self._model

    def chunks(self) -> Iterator[Chunk]:
        """Yield the rest of the present epoch."""
        at, seed = self.at, int(self.trainer.seed) if self.trainer.shuffle else None
        chunks = self.executor.chunks(self.source, at.first_epoch + at.epoch, seed, at.cursor)
        if self._model is None and self.executor.finds_classes_on_the_way:
            self.request, chunks = _until_two_classes(self.request, chunks)
        try:
            yield from chunks
        except KeyboardInterrupt:  # the model is whole while a live stream waits for rows
            if self.job.hooks.checkpoint and at.is_incremental and at.rows and self._is_between:
                self.save()
            raise

    def learn(self, chunk: Chunk) -> None:
        at, hooks = self.at, self.job.hooks
        at.is_incremental |= chunk.done is None
        self._is_whole = chunk.done == 1 and not (at.chunks or at.rows)
        draw, batch = at.cursor.draw(at.first_epoch + at.epoch), self._batch_of(chunk)
        rows, weight = self.executor.size_of(chunk, batch)
        if rows:
            # In the first epoch, the share that has been read tells the size of the data.
            size = at.rows_per_epoch or (round((at.rows + rows) / chunk.done) if chunk.done else 0)
            stops_early = self.stopping is not None
            at.epochs = at.epochs or self.trainer._epochs_for(
                size or 1, at.is_incremental, stops_early
            )
            left = max((at.epochs - at.epoch) * size - at.rows, rows) if self._is_planned else None
            pace, loss = Pace(draw, left, size or rows), 0.0
            for done, own in self.executor.steps(self.model, chunk, batch, pace):
                loss += own
                if hooks.progress is not None:
                    hooks.progress(at.epoch * size + at.rows + done, at.epochs * size)
            at.rows, at.weight, at.loss = at.rows + rows, at.weight + weight, at.loss + loss
            if hooks.monitor is not None:
                hooks.monitor(Status(at.epoch + 1, at.rows, at.loss / at.weight, loss / weight))
        at.chunks, at.rows_read = chunk.end or at.cursor
        self._is_between = chunk.end is not None

    @property
    def _is_planned(self) -> bool:
        return not self.at.is_incremental and self.stopping is None

    def _batch_of(self, chunk: Chunk) -> Batch:
        """Check a chunk, and only then grow the model to take it. One that comes again is ready."""
        if self._latest is not None and self._latest[0] is chunk.data:
            return self._latest[1]
        may_grow = self.at.is_incremental or chunk.done != 1
        request = self.request._replace(is_partial=not self._is_whole, may_grow=may_grow)
        task, batch = self._prepared(chunk, request)
        if not len(batch.order):
            return batch
        model = self._model or self.trainer._new_model(
            task, batch.norms.dtype, request.classes_fixed
        )
        if not model.n_features and not model.features:
            self.job.equip(model, self.source)
        self._check_validation(model, task, batch.rows.width if self._is_whole else None)
        self.executor.make_room(model, task, batch, self._is_planned)
        self.trainer._adopt(model, task)
        model.training.classes_fixed |= request.classes_fixed
        model.training.first_rows = []
        if not self._has_begun:
            self.trainer._start_run(model)
            if self.stopping is not None and model.training.clock.steps:
                self.stopping.start_from(model)
        self._model, self._latest, self._has_begun = model, (chunk.data, batch), True
        return batch

    def _prepared(self, chunk: Chunk, request: Request) -> tuple[Task, Batch]:
        """An error in part of a source names the source, unless it names a line."""
        try:
            return self.executor.prepare(chunk, self._model, request)
        except DataError as error:
            if self._is_whole or ", line " in str(error) or self.source.holds_all_rows:
                raise
            message = f"in a part of {self.source.name}, {error}"
            if isinstance(chunk.data.y, LabelLists):
                message += "; if rows may have several, say multilabel=True (--multilabel)"
            raise DataError(message) from None

    def _check_validation(self, model: Model, task: Task, width: int | None) -> None:
        """Check the validation set before the first step, and again when the classes change."""
        stopping, given = self.stopping, self.job.validation
        if stopping is not None and given is not None:
            if stopping.validation is None or stopping.validation.outputs != task.outputs:
                stopping.validation = checked_validation(given, model, task, width)

    def finish_epoch(self) -> None:
        at, callback = self.at, self.job.hooks.callback
        if not at.rows:
            if self._model is None:
                refuse_empty(at.rows_read, 1, False)
                raise DataError("every row has weight 0")
            at.epoch, at.epochs, at.is_incremental = 1, 1, True  # there is nothing new to learn
            return
        model, stopping = self.model, self.stopping
        refuse_empty(at.rows, model.n_features, not self.source.holds_all_rows)
        self._check_validation(model, model.task, None)  # a run may resume at an epoch's very end
        held = None if stopping is None else stopping.validation
        held_loss = None if held is None else mean_loss(model, held.rows, held.truth)
        shown = None if held is None else held.as_weighted_mean(held_loss)
        epoch = model.training.add_epoch(at.rows, at.loss / at.weight, shown)
        watched = at.loss / at.rows if held_loss is None else held_loss
        is_over = stopping is not None and stopping.is_over(model, watched)
        at.next_epoch(bool(callback is not None and callback(model, epoch)) or is_over)

    def finish(self) -> None:
        model, sample = self.model, None if self._latest is None else self._latest[1]
        if self.stopping is not None:
            self.stopping.restore_best(model)
        if sample is not None and not self._is_whole:  # the last chunk must stand for all the rows
            sample = sample if self.trainer.shuffle and np.ptp(sample.truth.targets) else None
        self.trainer._finish(model, sample, self.at)
        self.executor.finish(model, self.at.rows_per_epoch)
        self.stopping = None

    def save(self) -> None:
        at, state = self.at, self.model.training
        assert self.job.hooks.checkpoint is not None
        at.stopping = self.stopping and self.stopping.to_parts()
        at.executor = None if at.is_finished else self.executor.to_parts()
        state.position = at.to_parts()
        try:
            self.job.hooks.checkpoint.save(self.model)
        finally:
            state.position = None


def _request_for(trainer: OnlineAlgorithm, source: Source, job: Job, incremental: bool) -> Request:
    """A whole fit balances its classes by all the rows, unless they are a live stream's."""
    request = trainer._request(job)
    can_count = source.can_restart or trainer.shuffle
    if request.class_weight == "balanced" and can_count and not incremental:
        count = partial(Profile.of_chunk, columns=False)  # which may find no rows
        labels = source.unexpanded().summarize(count, Profile.merged).labels
        if labels.classes is not None:
            weights = weights_of_classes("balanced", labels.classes, labels.weights, False) or ()
            return request._replace(
                balanced=dict(zip(labels.classes.tolist(), weights, strict=True))
            )
    return request


def _until_two_classes(
    request: Request, chunks: Iterator[Chunk]
) -> tuple[Request, Iterator[Chunk]]:
    """Read on until there are two classes for a new model, keeping on disk the chunks before."""
    if request.regression or request.classes is not None:
        return request, chunks
    spool: Spool | None = None
    waiting, counts = list[Chunk](), None
    for chunk in chunks:
        data = chunk.data
        if chunk.done == 1 and not waiting:
            return request, chain([chunk], chunks)
        labels = read_labels(data.labels(), len(data))
        own = LabelCounts.of(labels, checked_importance(data.sample_weight, len(data)))
        counts = own if counts is None else counts.merged(own)
        if counts.classes is None or len(counts.classes) > 1 or chunk.done == 1:
            kept = (each._replace(data=own) for each, own in zip(waiting, spool or [], strict=True))
            return request._replace(classes=counts.classes), chain(kept, iter([chunk]), chunks)
        spool = spool or Spool()
        spool.append(data)
        waiting.append(chunk._replace(data=Dataset(None)))
    if counts is not None and counts.classes is not None:
        if not counts.rows.any():
            raise DataError("every row has weight 0")
        require_two_classes(counts.classes)
    return request, iter(())
