"""An online trainer's run over a stream: a window at a time, with checkpoints between them."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.registry import get_backend

from ..data import Dataset, LabelLists
from ..data.expanded import Expanded, Expansion
from ..data.importance import counted_rows, weights_of_classes
from ..data.labels import find_classes, joined
from ..data.multilabel import as_lists
from ..data.order import permutation
from ..data.task import Task
from ..errors import DataError
from ..io.cache_writer import CacheWriter
from ..io.held import HeldStream
from ..io.passes import Passes
from ..io.streams import Stream
from ..io.windows import Window
from ..model import Model
from .batch import Batch, Request, prepare, refuse_empty, require_two_classes
from .epochs import Callback, Progress, Run, finish_epoch, take_steps
from .shuffling import Shuffler
from .stopping import Stopping, checked_validation, require_not_both, split_off

if TYPE_CHECKING:
    from .online import OnlineTrainer

_WINDOW_DRAW = 1 << 20  # epochs; a window's order is drawn as that of an epoch this far on


class Status(NamedTuple):
    """How a run over a stream is going. Each row's loss is measured before learning from it.

    Attributes:
        epoch: The present epoch of this run, from 1. In the first, every row is new to the model,
            so the losses are those of progressive validation.
        rows: The rows learned from in this epoch.
        loss: Their mean loss.
        recent_loss: The mean loss of the latest window.
    """

    epoch: int
    rows: int
    loss: float
    recent_loss: float


class Checkpoints(Protocol):
    def load(self, backend: str) -> Model | None: ...
    def is_due(self) -> bool: ...
    def save(self, model: Model) -> None: ...


class Hooks(NamedTuple):
    callback: Callback | None = None
    progress: Progress | None = None
    monitor: Callable[[Status], object] | None = None
    checkpoint: Checkpoints | None = None


@dataclass
class Position:
    """All that a run knows beside its model."""

    recipe: Any  # what a resumed run must share
    feed: bool
    first_epoch: int  # the model's count of epochs when the run began
    epochs: int = 0  # that it may take; 0 until the first window tells the stream's size
    epoch: int = 0
    windows: int = 0  # in this epoch so far, as are the next three
    rows_read: int = 0
    rows: int = 0
    loss: float = 0.0
    rows_per_epoch: int = 0  # once one has ended
    stopping: Any = None


class StreamRun:
    def __init__(
        self,
        trainer: "OnlineTrainer",
        request: Request,
        validation: Any,
        hooks: Hooks,
        threads: int | None,
    ) -> None:
        require_not_both(trainer.holdout, validation)
        self.trainer, self.validation = trainer, validation
        self.hooks, self.threads = hooks, threads
        self.request = replace(request, feed=True)
        self.backend = get_backend(trainer.backend)
        self.stopping: Stopping | None = None
        if validation is not None or trainer.tol is not None or trainer.holdout is not None:
            self.stopping = trainer.stopping(None, 1)
        self.run: Run | None = None
        self.batch: Batch | None = None
        self.expansion: Expansion | None = None
        self._watched_outputs = 0

    def train(self, stream: Any, model: Model | None) -> Model:
        if isinstance(stream, Expanded):
            self.expansion, stream = stream.expansion, stream.source
        if self.trainer.holdout is not None:
            stream = self._hold_out(stream, self.trainer.holdout)
        stream = HeldStream(stream) if isinstance(stream, Dataset) else stream
        self.passes = self._passes(stream, model)
        with closing(self.passes):
            model, at = self._resumed(stream, model)
            if at.epochs and at.epoch >= at.epochs and model is not None:
                return model
            self._begin(stream, at)
            while not at.epochs or at.epoch < at.epochs:
                model = self._epoch(stream, model)
        assert model is not None
        if self.stopping is not None:
            self.stopping.restore_best(model)
        if not at.feed:
            self.trainer.finish_fit(model, self._fair_sample(), at.rows_per_epoch)
        if self.hooks.checkpoint:
            self.stopping = None
            self._save(model)
        return model

    def _hold_out(self, data: Any, share: float) -> Dataset:
        """Make a share of the rows the validation set, and return the rest."""
        if not isinstance(data, Dataset) or self.expansion is None:
            raise ValueError(
                "the rows are streamed, and a stream has no holdout; give a validation set, or tol"
            )
        held, rest = split_off(data, share, self.trainer.seed, self.trainer.class_weight)
        self.validation = self.expansion.of(held)
        return rest

    def _passes(self, stream: Stream, model: Model | None) -> Passes:
        precision = model.weights.precision if model else None
        reading = stream.reading(precision, bool(model and model.multilabel))
        seed = int(self.trainer.seed) if self.trainer.shuffle else None
        return Passes(stream, reading, seed)

    def _begin(self, stream: Stream, at: Position) -> None:
        passes = self.passes
        can_count = stream.can_restart or not passes.is_open_ended
        if self.request.class_weight == "balanced" and can_count and not at.feed:
            self.request = replace(self.request, class_weight=_balanced(passes.rows()))
        at.feed |= passes.is_open_ended
        passes.repeats = at.epochs != 1
        self.at = at

    def _epoch(self, stream: Stream, model: Model | None) -> Model:
        """Learn from the rest of the present epoch. A new model is made from its first windows."""
        at, checkpoint = self.at, self.hooks.checkpoint
        epoch = at.first_epoch + at.epoch
        windows = self.passes.windows(epoch, at.first_epoch, at.windows, at.rows_read)
        windows = (each._replace(data=stream.suited(each.data)) for each in windows)
        if model is None:
            model, windows = self._blank_model(stream, windows)
        while window := self._next(model, windows):
            self._learn(model, window)
            if checkpoint and checkpoint.is_due():
                self._save(model)
        self._finish_epoch(model, stream)
        return model

    def _fair_sample(self) -> Batch | None:
        """Return the last batch, if it can stand for all the rows."""
        last = self.batch
        return last if self.trainer.shuffle and last and np.ptp(last.truth.targets) else None

    def _next(self, model: Model, windows: Iterator[Window]) -> Window | None:
        """Wait for a window. The model is whole meanwhile, so Ctrl-C on a feed can save it."""
        try:
            return next(windows, None)
        except KeyboardInterrupt:
            if self.hooks.checkpoint and self.passes.is_open_ended and self.at.rows:
                self._save(model)
            raise

    def _resumed(self, stream: Stream, given: Model | None) -> tuple[Model | None, Position]:
        trainer, checkpoint, passes = self.trainer, self.hooks.checkpoint, self.passes
        files = [identity[1:] for identity in stream.identity() or []]
        options = replace(trainer, backend="auto"), self.request, self.validation is None
        recipe = {
            "options": repr((*options, passes.reading[:-1], stream.has_cache)),
            "files": files or getattr(passes.source, "total", None),
        }
        model = checkpoint.load(trainer.backend) if checkpoint else None
        saved = model.training.position if model else None
        if model is None or saved is None or (saved["epoch"] >= saved["epochs"] and not files):
            epochs = given.training.epochs if given else 0
            return given, Position(recipe, trainer.is_feed(given is not None), epochs)
        at = Position(**saved)
        model.training.position = None
        for key, what in (("options", "other options"), ("files", "files that have changed since")):
            if at.recipe[key] != recipe[key]:
                raise DataError(
                    f"the checkpoint is of a run with {what}; resume the same run, or delete it"
                )
        if self.stopping is not None and at.stopping is not None:
            self.stopping.restore(at.stopping, model)
        if given is not None:
            given.become(model)
        return given or model, at

    def _save(self, model: Model) -> None:
        assert self.hooks.checkpoint is not None
        self.at.stopping = self.stopping and self.stopping.to_parts()
        model.training.position = vars(self.at)
        try:
            self.hooks.checkpoint.save(model)
        finally:
            model.training.position = None

    def _blank_model(
        self, stream: Stream, windows: Iterator[Window]
    ) -> tuple[Model, Iterator[Window]]:
        """Read on until there are two classes, keeping on disk the windows that came before."""
        request = self.request
        held = CacheWriter(stream.name)
        before = []
        classes = request.classes
        try:
            for window in windows:
                data = window.data
                if len(data) and not request.regression and request.classes is None:
                    found = _classes_of(data.labels(), data.sample_weight)
                    classes = found if classes is None else joined(classes, found)
                if len(data) and (request.regression or (classes is not None and len(classes) > 1)):
                    break
                before.append((held.rows, held.rows + len(data), window.done))
                if len(data):
                    held.append(data)
            else:
                refuse_empty(held.rows, held.width, stream.is_text)
                require_two_classes(np.empty(0) if classes is None else classes)
        except BaseException:
            held.close()
            raise
        task = Task(per_class=request.per_class, multilabel=isinstance(data.y, LabelLists))
        task = Task() if classes is None else task.over(classes)
        rows = self.expansion.probe(self.expansion.checked(data)) if self.expansion else data.rows()
        model = self.trainer.new_model(task, rows.values.dtype, request.classes is not None)

        def all_windows(latest: list[Window]) -> Iterator[Window]:
            with closing(held):
                for start, stop, done in before:
                    yield Window(held.cache().read([(start, stop)]), done)
            yield latest.pop()
            yield from windows

        return model, all_windows([window])

    def _learn(self, model: Model, window: Window) -> None:
        at, height = self.at, len(window.data)
        draw = at.first_epoch + at.epoch + _WINDOW_DRAW * at.windows
        at.windows, at.rows_read = at.windows + 1, at.rows_read + height
        if height:
            for part in self._expanded(window, draw) if self.expansion else [window]:
                self._step(model, part, draw)

    def _expanded(self, window: Window, draw: int) -> Iterator[Window]:
        """Shuffle a window's rows, and then make their features a block at a time."""
        assert self.expansion is not None
        trainer, data, read = self.trainer, self.expansion.checked(window.data), self.at.rows_read
        count, seed = len(data), int(trainer.seed)
        order = permutation(count, seed, draw) if trainer.shuffle else np.arange(count)
        done, unit = read - count, trainer.rows_per_step
        for block in self.expansion.blocks_to_learn(data, order, unit):
            done += len(block)
            yield Window(block, window.done and window.done * done / read)

    def _step(self, model: Model, window: Window, draw: int) -> None:
        trainer, at, hooks = self.trainer, self.at, self.hooks
        task, batch = self._prepared(model, window.data)
        if not (count := len(batch.order)):
            return
        size = at.rows_per_epoch
        if not size and window.done:  # in the first epoch, tell it from the share that is read
            size = round((at.rows + count) / window.done)
        if not at.epochs:
            at.epochs = trainer.epochs_for(size or 1, at.feed, self.stopping is not None)
            self.passes.repeats = at.epochs > 1
        planned = not at.feed and self.stopping is None
        left = max((at.epochs - at.epoch) * size - at.rows, count)
        trainer.admit(model, task, batch, planned, self.request.classes is not None, hooks.callback)
        self._watch(model)
        if task.per_class and not trainer.fused:
            loss = trainer.pass_apart(model, batch, draw, self.threads)
        else:
            step = trainer.begin(model, batch, left if planned else None)
            self.run = trainer.on_threads(model, batch, step, size or count, self.run)
            order = batch.order
            if trainer.shuffle and not self.expansion:
                order = Shuffler(batch, int(trainer.seed), size).order(draw)
            loss = sum(own for _, own in take_steps(trainer, model, batch, self.run, order))
        self.batch = batch
        at.rows, at.loss = at.rows + count, at.loss + loss
        if hooks.monitor is not None:
            hooks.monitor(Status(at.epoch + 1, at.rows, at.loss / at.rows, loss / count))
        if hooks.progress is not None:
            hooks.progress(at.epoch * size + at.rows, at.epochs * size)

    def _prepared(self, model: Model, data: Dataset) -> tuple[Task, Batch]:
        """Check a window's rows. An error that names no line names the stream."""
        try:
            return prepare(data, model, self.request, self.backend)
        except DataError as error:
            if ", line " in str(error):
                raise DataError(error) from None
            message = f"in a part of {self.passes.stream.name}, {error}"
            if isinstance(data.y, LabelLists):
                message += "; if rows may have several, say multilabel=True (--multilabel)"
            raise DataError(message) from None

    def _watch(self, model: Model) -> None:
        """Check the validation set before the first step, and again when the classes change."""
        stopping, task = self.stopping, model.task
        if stopping is None or self.validation is None:
            return
        first = stopping.validation is None
        if first or task.outputs != self._watched_outputs:
            stopping.validation = checked_validation(self.validation, task, model.weights.precision)
            self._watched_outputs = task.outputs
            if first and model.training.clock.steps and not (self.at.epoch or self.at.rows):
                stopping.start_from(model)

    def _finish_epoch(self, model: Model, stream: Stream) -> None:
        at = self.at
        if not at.rows:
            if model.training.clock.steps:  # nothing new to carry on with
                at.epoch = at.epochs = 1
                at.feed = True
                return
            refuse_empty(at.rows_read, 1, False)
            raise DataError("every row has weight 0")
        refuse_empty(at.rows, model.n_features, stream.is_text)
        self._watch(model)  # a run may resume at the very end of an epoch
        named = self.trainer.class_weight
        if isinstance(named, dict) and model.classes is not None and not at.feed:
            weights_of_classes(named, model.classes, np.empty(0), None, strict=True)  # to check
        over = finish_epoch(model, at.rows, at.loss, self.stopping, self.hooks.callback)
        at.rows_per_epoch = at.rows
        at.epoch = at.epochs if over else at.epoch + 1
        at.windows = at.rows_read = at.rows = 0
        at.loss = 0.0


def _balanced(batches: Iterator[Dataset]) -> dict[Any, float]:
    """Count the classes of all the rows, and return the weights that give each the same total."""
    totals: dict[Any, float] = {}
    for data in batches:
        lists, weights = as_lists(data.labels()), data.sample_weight
        if len(lists.labels):
            classes, codes = find_classes(lists.labels)
            counts = np.bincount(codes, None if weights is None else weights[lists.row_numbers()])
            for label, count in zip(classes.tolist(), counts.tolist(), strict=True):
                if count:
                    totals[label] = totals.get(label, 0) + count
    return {label: sum(totals.values()) / (len(totals) * total) for label, total in totals.items()}


def _classes_of(labels: Array | LabelLists, weights: Array | None) -> Array:
    if isinstance(labels, LabelLists):
        return np.unique(labels.labels) if labels.classes is None else labels.classes
    rows = counted_rows(weights)
    return find_classes(labels, rows)[0] if rows is None or len(rows) else labels[:0]
