"""Features and a trainer as one."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows

from .data import Dataset, as_dataset
from .data.expanded import Expanded, Expansion, split_steps, through_steps
from .data.matrix import take_rows
from .data.stream import Batches, as_source
from .data.table import as_table, is_table, take
from .errors import DataError
from .features import Columns
from .features.step import Step, fit_in_turn, names_through
from .io.streams import Stream
from .model import Model
from .model.explaining import strongest
from .trainer import OVA
from .trainer.online import OnlineTrainer
from .trainer.stopping import split_off

NAMED_FEATURES, NAMED_IN_ALL = 30, 20_000  # for each class
WHOLE_BYTES = 1 << 27  # larger features are made a block at a time, afresh for each epoch
_NAMING_ROWS = 50_000


class Pipeline:
    """Steps of `bolt.features`, then a trainer. Its model takes raw data, and saves as one file.

    Attributes:
        steps: The steps. Those that are not fitted yet are fitted by `train`.
        trainer: Any trainer.
    """

    def __init__(self, *parts: Any) -> None:
        if not (
            len(parts) > 1
            and all(isinstance(step, Step) for step in parts[:-1])
            and hasattr(parts[-1], "train")
        ):
            raise TypeError(
                "a Pipeline takes steps and then a trainer, as in Pipeline(HashText(), SGD())"
            )
        self.steps: tuple[Step, ...] = parts[:-1]
        self.trainer = parts[-1]

    def __repr__(self) -> str:
        return f"Pipeline({', '.join(map(repr, [*self.steps, self.trainer]))})"

    def train(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        model: Model | None = None,
        names: bool = True,
        **options: Any,
    ) -> Any:
        """Fit the steps and train. The arguments are those of the trainer's `train`.

        On a stream, each step that needs fitting takes a pass. When carrying on from a model, its
        own steps are used as they were fitted, so that its weights keep their meaning. With
        `names`, the model keeps the training words behind its strongest columns.
        """
        data = as_source(X, y, sample_weight)
        steps = self.steps if model is None else model.features
        if not steps:
            raise ValueError("the model has no features, so a pipeline cannot carry on from it")
        early, late = split_steps(steps)
        with ExitStack() as stack:
            sample: list[Dataset] = []
            if isinstance(data, Batches):
                raw = stack.enter_context(replayed(data, not all(step.is_fitted for step in steps)))
                early, source = fit_in_turn(early, lambda: sampling(raw.batches(), sample), False)
                rows: Any = Stream.derived(source, raw, not raw.can_restart) if early else raw
            else:
                if isinstance(steps[0], Columns) and is_table(data.raw):  # convert a frame once
                    table: Any = as_table(data.raw)
                    data = data.with_rows(table, data.y, data.sample_weight, data.groups)
                if options.get("validation") is None:
                    early, late = split_steps(_fitted_apart(steps, data, self.trainer))
                sample.append(data)
                early, source = fit_in_turn(early, sample.copy, True)
                [rows] = source()
            late = fit_in_blocks(late, rows)
            steps, trainer = (*early, *late), self.trainer
            if options.get("validation") is not None:
                held = options["validation"]
                held = held if isinstance(held, Dataset) else as_dataset(*held)
                options["validation"] = through_steps(steps, held)
            if options.get("checkpoint") is not None:
                options["checkpoint"].features = steps
            if late:
                rows = _expanded(trainer, rows, Expansion(late))
            trained = trainer.train(rows, **options, **({} if model is None else {"model": model}))
        trained.features = steps
        trained.layout = trained.layout or data.layout
        if names and trained.is_linear:
            name_strongest(trained, sample, rows.rows() if isinstance(rows, Dataset) else None)
        return trained


def fit_in_blocks(steps: Sequence[Step], rows: Dataset | Batches) -> tuple[Step, ...]:
    """Fit a step that expands its rows, and those after it, without holding all that it makes."""
    done: list[Step] = []
    for step in steps:
        source = Expanded(rows, Expansion(tuple(done))) if done else rows
        done.append(step if step.is_fitted else step.fit(source))
    return tuple(done)


def _fitted_apart(steps: Sequence[Step], data: Dataset, trainer: Any) -> Sequence[Step]:
    """If the trainer will hold rows out, fit the steps on the others. Some steps learn labels."""
    online = _online(trainer)
    if online is None or all(step.is_fitted for step in steps):
        return steps
    learns = any(step.learns_labels for step in steps)
    if (share := online.possible_holdout(len(data)) if learns else online.holdout) is None:
        return steps
    try:
        return _fitted(steps, split_off(data, share, online.seed, online.class_weight)[1])
    except DataError:
        _fitted(steps, data)  # so that a bad row is named by its place among them all
        raise


def _fitted(steps: Sequence[Step], data: Dataset) -> Sequence[Step]:
    early, late = split_steps(steps)
    early, source = fit_in_turn(early, [data].copy, True)
    return (*early, *fit_in_blocks(late, *source()))


def _online(trainer: Any) -> OnlineTrainer | None:
    inner = trainer.trainer if isinstance(trainer, OVA) else trainer
    return inner if isinstance(inner, OnlineTrainer) else None


def _expanded(trainer: Any, rows: Dataset | Batches, expansion: Expansion) -> Dataset | Batches:
    """Return the features: whole if they are small or the trainer needs that, or else in blocks."""
    if isinstance(rows, Batches):
        return Expanded(rows, expansion)
    data = expansion.checked(rows)
    if _online(trainer) and len(data) * expansion.bytes_a_row(data) > WHOLE_BYTES:
        return Expanded(data, expansion)
    return expansion.of(data)


def name_strongest(model: Model, sample: list[Dataset], features: Rows | None = None) -> None:
    """Note what the strongest columns stand for, since a hash cannot be turned back into a word.

    The `features` of a sample that is one batch tell which few of its rows need tracing.
    """
    outputs = model.weights.view.outputs
    each = strongest(model, min(NAMED_FEATURES, max(NAMED_IN_ALL // outputs, 10)))
    wanted = np.unique(np.concatenate([columns for columns, _ in each]))
    names = {column: model.names[column] for column in wanted.tolist() if column in model.names}
    for data in sample:
        some, unnamed = data.raw, np.setdiff1d(wanted, list(names)).astype(int)
        if model.takes_raw:
            chosen = np.linspace(0, len(data) - 1, min(len(data), _NAMING_ROWS)).astype(int)
            if features is not None and not features.dense:
                chosen = chosen[_first_having(take_rows(features, chosen), unnamed)]
            some = take(some, chosen)
        names |= names_through(model.features, some, unnamed)
    model.names = names


def _first_having(rows: Rows, columns: Array) -> Array:
    """Return the numbers of the first row, and of the first that has each of some columns."""
    places = np.flatnonzero(np.isin(rows.columns, columns))
    firsts = places[np.unique(rows.columns[places], return_index=True)[1]]
    return np.union1d(rows.starts.searchsorted(firsts, "right") - 1, 0)[: rows.height]


def sampling(batches: Iterable[Dataset], sample: list[Dataset]) -> Iterator[Dataset]:
    """Pass batches on, keeping a few rows from all over them."""
    sample.clear()
    every = 1
    for k, data in enumerate(batches):
        if k % every == 0 and len(data):
            sample.append(data.take(np.arange(0, len(data), len(data) // 1000 + 1)))
            if len(sample) > _NAMING_ROWS // 1000:
                sample[:], every = sample[::2], 2 * every
        yield data


@contextmanager
def replayed(stream: Any, needed: bool = True) -> Iterator[Any]:
    """Give a stream that can start again, keeping its batches in a private file if need be."""
    if not needed or stream.can_restart:
        yield stream
        return
    with TemporaryFile() as file:
        count = 0
        for count, data in enumerate(stream.batches(), 1):  # noqa: B007
            pickle.dump((data.raw, data.labels(), data.sample_weight, data.layout), file)

        def again() -> Iterator[Dataset]:
            place = 0
            for _ in range(count):
                file.seek(place)
                *parts, layout = pickle.load(file)
                data, place = Dataset(*parts), file.tell()
                data.layout = layout
                yield data

        yield Stream.derived(again, stream)
