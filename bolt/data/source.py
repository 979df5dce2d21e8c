"""Whatever yields chunks of rows.

Memory is a source of one chunk. Files, pipes and iterables are in `bolt.io`, and a cluster's shards
in `bolt.distributed`. Profiles, splits, feature steps, trainers and models take any of them.
"""

import copy
import math
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from bolt_backends.datatypes import Array, Precision

from ..errors import DataError
from ..memory import memory_left
from ..parallel import available_cores, map_in_order, one_ahead
from .checks import checked_importance
from .dataset import Dataset, Layout, as_dataset, counted, joined, size_of
from .matrix import chunk_slices
from .multilabel import as_lists, read_labels
from .order import permutation
from .table import ColumnOrder
from .transform import Transform, transformed

Summary = TypeVar("Summary")
Progress = Callable[[int, int], object]  # called with how much is done, and how much there is
ChunkStep = Callable[[Dataset], Dataset]
RowFilter = Callable[[Dataset, int], Dataset]  # also given how many rows came before the chunk

MEMORY_SHARE = 0.5  # of the memory left, which rows may take; weights and buffers need the rest
WHOLE_BYTES = 1 << 27  # larger expanded features are made afresh for each epoch
BLOCK_BYTES, FEWEST_BLOCK_ROWS = 1 << 22, 16  # of expanded features
_MOST_THREADS, _PROBED_ROWS = 8, 8
_EPOCHS_PER_DRAW = 1 << 20


class Cursor(NamedTuple):
    """How much of an epoch has been read."""

    chunks: int = 0
    rows: int = 0

    def draw(self, epoch: int) -> int:
        """Return what decides the order of the rows in the next chunk, together with the seed."""
        return epoch + _EPOCHS_PER_DRAW * self.chunks


START = Cursor()


class Chunk(NamedTuple):
    """Rows that fit in memory, as part of an epoch.

    Attributes:
        done: The share of the epoch that it completes. None on a live stream, which may not end.
        end: Where the epoch resumes after it. None if a run cannot be saved there.
        is_shuffled: Whether its rows are in random order already.
    """

    data: Dataset
    done: float | None
    end: Cursor | None
    is_shuffled: bool = False


class Expected(NamedTuple):
    """How a model would have its rows read, where their source leaves that open."""

    precision: Precision | None = None
    multilabel: bool = False
    column_order: ColumnOrder | None = None
    columns: Sequence[str] | None = None  # those of a table that it reads; None without a model


class Passes(NamedTuple):
    """How a training run will read its source.

    Attributes:
        first_epoch: The epoch whose order a temporary cache is written in.
        repeats: Tells whether more epochs will follow. It is asked after the first chunk.
        batch_size: Chunks that Bolt cuts itself have a multiple of this many rows.
    """

    is_shuffled: bool = False
    first_epoch: int = 0
    repeats: Callable[[], bool] = lambda: True
    batch_size: int = 1


class Source(ABC):
    """Rows, a chunk at a time.

    Attributes:
        name: What messages call it.
        layout: How its raw rows were read.
        features: The fitted steps that its rows have been through. A model takes them as its own.
        can_restart: Whether it can be read more than once as it stands.
        holds_all_rows: Whether its rows are all in memory, here or on a cluster.
        in_memory: Its rows, if they are all in this process.
    """

    name: str
    layout: Layout | None = None
    features: tuple[Transform, ...] = ()
    holds_all_rows = False
    in_memory: Dataset | None = None

    @property
    def can_restart(self) -> bool:
        return True

    @property
    def skipped_lines(self) -> int:
        """How many bad lines the last whole reading passed over."""
        return 0

    @abstractmethod
    def __iter__(self) -> Iterator[Dataset]:
        """Yield all the rows in order."""

    def chunks(
        self, epoch: int = 0, seed: int | None = None, start: Cursor = START
    ) -> Iterator[Chunk]:
        """Yield an epoch from `start` on. With a seed, each chunk is a fair sample of the rows.

        Training calls this on what `cached` returns.
        """
        if not start.chunks:
            data = self.whole()
            yield Chunk(data, 1.0, Cursor(1, len(data)))

    @abstractmethod
    def select(self, choose: RowFilter) -> "Source":
        """Return what `choose` makes of each chunk, going by its rows' numbers."""

    def map(self, step: ChunkStep) -> "Source":
        """Return what `step` makes of each chunk."""
        return self.select(lambda data, _: step(data))

    def cached(self, passes: Passes) -> "Source":
        """Return the same rows in the form that is quickest to take epochs over."""
        return self

    def make_restartable(self) -> None:
        """Prepare for several passes. Rows that can be read only once go to a temporary file."""
        return

    def read_as(self, expected: Expected) -> "Source":
        """Return the same rows, read as a model expects them."""
        return self

    def identity(self) -> dict[str, Any]:
        """Return what a resumed run must find unchanged. The key `files` is the rows themselves."""
        return {}

    def summarize(
        self,
        measure: Callable[[Dataset], Summary],
        merge: Callable[[Summary, Summary], Summary],
        add: Callable[[Summary, Dataset], Summary] | None = None,
    ) -> Summary:
        """Measure each chunk, and merge the results in any order. `merge` must change neither.

        Where a summary is large, `add` takes in one more chunk in place.
        """
        self.make_restartable()
        chunks = iter(self)
        if (first := next(chunks, None)) is None:
            raise DataError("there are no rows to learn from")
        total = measure(first)
        for data in chunks:
            total = merge(total, measure(data)) if add is None else add(total, data)
        return total

    def loaded(self, budget: float) -> "Source":
        """Return the rows in memory if they take at most so many bytes, and otherwise a stream."""
        return self

    def count(self) -> int:
        """Return the number of rows."""
        self.make_restartable()
        return sum(map(len, self))

    def affordable(self, rows: int) -> int:
        """Return this many rows, or fewer if a sample of them would be too large to fetch."""
        return rows

    def sample(self, rows: Array) -> Dataset:
        """Return the rows with these ascending numbers, which are known to fit in memory."""
        return joined(list(self.take(rows)))

    def whole(self) -> Dataset:
        """Return all the rows at once."""
        parts, fits = while_they_fit(iter(self), max(memory_for_rows(), WHOLE_BYTES))
        if not fits:
            raise MemoryError(
                f"this needs all the rows of {self.name} at once, and they do not fit; "
                "use an online trainer such as SGD, or a sample"
            )
        return joined(parts) if parts else Dataset(np.zeros((0, 0)), np.zeros(0), source=self.name)

    def take(self, rows: Array) -> "Source":
        """Return only the rows with these numbers, which are in ascending order."""
        return self.select(partial(_only, rows))

    def without(self, rows: Array) -> "Source":
        """Give these rows weight 0. That copies no others, and errors still name the right row."""
        return self.select(partial(_weightless, rows))

    def through(self, steps: Sequence[Transform]) -> "Source":
        """Return the features that fitted steps make of the rows."""
        source = self
        for step in steps:
            made = source._expanded(step) if step.expands else source.map(_applier(step))
            source = made.with_features((*source.features, step))
        return source

    def with_features(self, features: tuple[Transform, ...]) -> Self:
        source = copy.copy(self)
        source.features = features
        return source

    def unexpanded(self) -> "Source":
        """Return the same labels and weights, beside rows that are cheap to make."""
        return self

    def _expanded(self, step: Transform) -> "Source":
        return Expanded(self, step)


class Memory(Source):
    """A source of one chunk. It applies each step at once, and keeps the result."""

    holds_all_rows = True
    in_memory: Dataset

    def __init__(self, data: Dataset, features: tuple[Transform, ...] = ()) -> None:
        self.in_memory, self.features = data, features
        self.name, self.layout = data.source or "the rows", data.layout

    @property
    def skipped_lines(self) -> int:
        return self.in_memory.skipped_lines

    def __iter__(self) -> Iterator[Dataset]:
        yield self.in_memory

    def select(self, choose: RowFilter) -> "Memory":
        return Memory(choose(self.in_memory, 0), self.features)

    def read_as(self, expected: Expected) -> "Memory":
        data = in_order(self.in_memory, expected.column_order)
        return self if data is self.in_memory else Memory(data, self.features)

    def identity(self) -> dict[str, Any]:
        height, labels = len(data := self.in_memory), None
        if data.y is not None:
            some = read_labels(data.y, height).take(np.arange(0, height, height // 10_000 + 1))
            labels = zlib.crc32(repr(list(as_lists(some))).encode())
        return {"files": f"{height} rows, with labels of checksum {labels}"}

    def count(self) -> int:
        return len(self.in_memory)

    def whole(self) -> Dataset:
        return self.in_memory


class Expanded(Source):
    """Features far larger than the rows that they come from, such as a kernel map's.

    They are made a block at a time. The rows are cached and shuffled before they are expanded.
    """

    def __init__(self, rows: Source, step: Transform) -> None:
        self.rows, self.step, self.batch_size = rows, step, 1
        self.name, self.layout, self.features = rows.name, rows.layout, rows.features
        self.later_steps: tuple[ChunkStep, ...] = ()

    @property
    def can_restart(self) -> bool:
        return self.rows.can_restart

    def __iter__(self) -> Iterator[Dataset]:
        for data in map(self._checked, self.rows):
            if len(data) <= FEWEST_BLOCK_ROWS:
                yield self._features_of(data)
            else:
                yield from self._blocks(self._features_of, data, np.arange(len(data)), 0)

    def chunks(
        self, epoch: int = 0, seed: int | None = None, start: Cursor = START
    ) -> Iterator[Chunk]:
        for chunk in self.rows.chunks(epoch, seed, start):
            yield from one_ahead(self._chunks_of(chunk, start, seed, start.draw(epoch)))
            start = chunk.end or start

    def _chunks_of(
        self, chunk: Chunk, start: Cursor, seed: int | None, draw: int
    ) -> Generator[Chunk, None, None]:
        data, end, made = counted(self._checked(chunk.data)), chunk.end or start, 0
        if not (height := len(data)):
            yield chunk._replace(data=data)
            return
        order = np.arange(height) if seed is None else permutation(height, seed, draw)
        blocks = self._blocks(lambda x: self._features_of(x).with_checked_rows(), data, order, 1)
        for block in blocks:
            made += len(block)
            read = start.rows + (end.rows - start.rows) * made / height
            done = chunk.done and chunk.done * read / end.rows
            yield Chunk(block, done, end if made == height else None, is_shuffled=True)

    def select(self, choose: RowFilter) -> "Expanded":
        return self._over(self.rows.select(choose))

    def map(self, step: ChunkStep) -> "Expanded":
        source = copy.copy(self)
        source.later_steps = (*self.later_steps, step)
        return source

    def cached(self, passes: Passes) -> Source:
        if (data := self.rows.in_memory) is not None:
            data = self._checked(data)
            if len(data) * self._bytes_a_row(data) <= WHOLE_BYTES:
                return Memory(self._features_of(data), self.features)
        source = self._over(self.rows.cached(passes))
        source.batch_size = passes.batch_size
        return source

    def make_restartable(self) -> None:
        self.rows.make_restartable()

    def identity(self) -> dict[str, Any]:
        return self.rows.identity()

    def count(self) -> int:
        return self.rows.count()

    def whole(self) -> Dataset:
        return self._features_of(self._checked(self.rows.whole()))

    def unexpanded(self) -> Source:
        return self.rows

    def _expanded(self, step: Transform) -> Source:
        return self.map(_applier(step))

    def _over(self, rows: Source) -> "Expanded":
        source = copy.copy(self)
        source.rows = rows
        return source

    def _checked(self, data: Dataset) -> Dataset:
        """Check a chunk before it is cut up, so that an error names the row among all of them."""
        rows = self.step.checked(self.step.input_from(data))
        checked = data.with_X(rows)
        checked.y = None if data.y is None else read_labels(data.y, rows.height)
        checked.sample_weight = checked_importance(data.sample_weight, rows.height)
        return checked

    def _features_of(self, data: Dataset) -> Dataset:
        data = data.with_X(self.step.mapped(data.rows()))
        for step in self.later_steps:
            data = step(data)
        return data

    def _bytes_a_row(self, data: Dataset) -> float:
        some = self._features_of(data.take(np.arange(0, len(data), len(data) // _PROBED_ROWS + 1)))
        rows = some.rows()
        return (rows.values.nbytes + rows.columns.nbytes) / max(rows.height, 1) + 1

    def _blocks(
        self, make: ChunkStep, data: Dataset, order: Array, spare_cores: int
    ) -> Iterator[Dataset]:
        height = max(int(BLOCK_BYTES / self._bytes_a_row(data)), FEWEST_BLOCK_ROWS)
        height = math.ceil(height / self.batch_size) * self.batch_size
        threads = min(max(available_cores() - spare_cores, 1), _MOST_THREADS)
        blocks = chunk_slices(len(order), height)
        return map_in_order(lambda own: make(data.take(order[own])), blocks, threads)


def memory_for_rows() -> float:
    """Return how many bytes rows may take before they are streamed."""
    return MEMORY_SHARE * memory_left()


def as_source(X: Any, y: Any = None, sample_weight: Any = None) -> Source:
    """Take what users give as rows: a stream, a dataset, a matrix or raw rows."""
    if not isinstance(X, Source):
        return Memory(as_dataset(X, y, sample_weight))
    if y is not None or sample_weight is not None:
        raise ValueError("a stream brings its own labels and weights")
    return X


def fit_steps(steps: Sequence[Any], source: Source) -> Source:
    """Fit each step on what the last gives. Return the final rows, whose `features` they are."""
    for step in steps:
        source = source.through([step]) if step.is_fitted else step.fit_through(source)
    return source


def in_order(data: Dataset, order: ColumnOrder | None) -> Dataset:
    """Return a chunk with a data frame's columns in a model's order."""
    X = data.raw if order is None else order.applied(data.raw)
    return data if X is data.raw else data.with_rows(X, data.y, data.sample_weight, data.groups)


def while_they_fit(chunks: Iterable[Dataset], budget: float) -> tuple[list[Dataset], bool]:
    """Take chunks until joining them would pass the budget. Tell whether that was all of them."""
    taken, size = [], 0
    for data in chunks:
        taken.append(data)
        if budget < math.inf and 2 * (size := size + size_of(data)) > budget:
            return taken, False
    return taken, True


def _applier(step: Transform) -> ChunkStep:
    return partial(transformed, (step,))


def _within(rows: Array, data: Dataset, first: int) -> Array:
    own: Array = rows[slice(*rows.searchsorted([first, first + len(data)]))] - first
    return own


def _only(rows: Array, data: Dataset, first: int) -> Dataset:
    return data.take(_within(rows, data, first))


def _weightless(rows: Array, data: Dataset, first: int) -> Dataset:
    weights = checked_importance(data.sample_weight, len(data))
    weights = np.ones(len(data)) if weights is None else weights.copy()
    weights[_within(rows, data, first)] = 0.0
    return as_dataset(data, sample_weight=weights)
