"""Online trainers: workers take steps on copies of the model, which merge as threads' copies do.

Merging holds up for a few copies only. So on a larger cluster, every worker keeps a shard of the
rows, and teams of them take turns. Between two of the client's visits the model stays on workers.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, islice, pairwise
from typing import Any, NamedTuple

from bolt_backends.registry import get_backend

from ..data.order import permutation
from ..data.source import Chunk, Cursor, Source
from ..data.task import Task
from ..model import Model
from ..trainer.algorithm import OnlineAlgorithm
from ..trainer.batch import Batch, Request
from ..trainer.executors import Executor, Pace, rows_per_slice, take_steps
from ..trainer.job import Job
from ..trainer.threads import FEWEST_ROWS, as_copy, merged, steps_per_merge
from .cluster import Held
from .preparing import Encoding, Prepared, at_full_width, numbered_as, numbered_by_slot
from .sharding import reshard
from .shards import Shards

MOST_COPIES = 8
ROUNDS_PER_VISIT = 32  # a lost worker costs at most so many again


class Teams(NamedTuple):
    """A worker for each shard. Each `copies` consecutive shards are a team."""

    copies: int
    homes: list[str]

    @classmethod
    def of(cls, workers: dict[str, int], rows: int, threads: int) -> "Teams":
        """Use every worker's memory, and `threads` copies or as many as there are threads for."""
        seats = [w for k in range(max(workers.values())) for w in workers if k < workers[w]]
        most = max(rows // FEWEST_ROWS, 1)
        # Many copies with few steps between merges lose accuracy, and their time goes on merging.
        team = min(max(int(math.cbrt(rows / FEWEST_ROWS)), 3), MOST_COPIES)
        wanted = threads if threads > 1 else min(len(seats), MOST_COPIES)
        shards = min(max(len(workers), wanted), most)
        copies = min(threads, shards) if threads > 1 else shards // math.ceil(shards / team)
        return cls(copies, list(islice(cycle(seats), shards - shards % copies)))


class Turn(NamedTuple):
    """Which rows of some shards to step on: a part of each one's order for the epoch."""

    shards: range
    part: slice

    @property
    def rows(self) -> int:
        return int(len(self.shards) * (self.part.stop - self.part.start))


class Stepped(NamedTuple):
    model: Model
    loss: float  # in all, since the client's last visit


class ClusterExecutor(Executor):
    """For `fit`, a chunk is one visit's rounds, and a sample of rows stands for them all."""

    finds_classes_on_the_way = False

    def __init__(self, trainer: OnlineAlgorithm, shards: Shards, job: Job) -> None:
        super().__init__(trainer)
        request = trainer._request(job)._replace(
            may_grow=trainer._is_incremental(job.model is not None)
        )
        self.prepared = prepared = Prepared.of(shards, request, job.resumed or job.model)
        self.cluster, self.rows = shards.cluster, prepared.shards.count()
        self.teams = Teams.of(self.cluster.workers, self.rows, int(trainer.threads))
        self._sample = prepared.sample(int(trainer.seed))
        self._shards: list[Held] = []  # each worker's batch, once the model has its slots
        self._orders: dict[int, list[Held]] = {}  # of those batches, by epoch
        self._turns_due: list[Turn] = []
        self._has_begun = False

    def chunks(
        self, source: Source, epoch: int, seed: int | None, start: Cursor
    ) -> Iterator[Chunk]:
        """A resumed run goes by the count of rows, in case the cluster has changed its size."""
        turns, done = self._turns(), 0
        while done < min(start.rows, self.rows):
            done += next(turns).rows
        while some := list(islice(turns, ROUNDS_PER_VISIT)):
            self._turns_due, done = some, done + sum(turn.rows for turn in some)
            start = Cursor(start.chunks + 1, done)
            yield Chunk(self._sample, done / self.rows, start)

    def prepare(self, chunk: Chunk, model: Model | None, request: Request) -> tuple[Task, Batch]:
        task, shape = self.prepared.task, self.prepared.shape
        return task, Encoding(task, shape.precision, None, shape.width).batch(chunk.data)

    def make_room(self, model: Model, task: Task, batch: Batch, planned: bool) -> None:
        encoding = self.prepared.make_room(model.weights, self._averages(task, planned))
        batch.rows = encoding.batch(self._sample).rows
        homes, seed = self.teams.homes, int(self.trainer.seed)
        self._shards, rest = reshard(self.prepared.shards, homes, encoding, seed)
        self._shards += [] if rest is None else [rest]

    def size_of(self, chunk: Chunk, batch: Batch) -> tuple[int, float]:
        rows = sum(turn.rows for turn in self._turns_due)
        return rows, rows * self.prepared.total_weight / self.rows

    def steps(
        self, model: Model, chunk: Chunk, batch: Batch, pace: Pace
    ) -> Iterator[tuple[int, float]]:
        if not self._has_begun:
            self.trainer._begin(model, batch, pace.steps_left)
            self._has_begun = True
        if (epoch := model.training.epochs) not in self._orders:
            order = partial(_order, seed=int(self.trainer.seed))
            shards = enumerate(self._shards, epoch * len(self._shards))
            self._orders = {
                epoch: [self.cluster.beside(own, partial(order, draw=k)) for k, own in shards]
            }
        loss = self._visit(model, self._turns_due, self._orders[epoch])
        yield self.size_of(chunk, batch)[0], loss

    def finish(self, model: Model, rows: int) -> None:
        model.weights = at_full_width(model.weights)

    def _turns(self) -> Iterator[Turn]:
        """Yield an epoch's rounds. The rows that were left over from sharding come first."""
        copies, shards = self.teams.copies, len(self.teams.homes)
        rows_each, rest = divmod(self.rows, shards)
        if rest:
            yield Turn(range(shards, shards + 1), slice(0, rest))
        count = math.ceil(rows_each / steps_per_merge(copies, self.rows))
        for start, stop in pairwise(rows_each * k // count for k in range(count + 1)):
            for first in range(0, shards, copies):
                yield Turn(range(first, first + copies), slice(start, stop))

    def _visit(self, model: Model, turns: list[Turn], orders: list[Held]) -> float:
        """Send the model out for these rounds, and take in what it learns. Return their loss."""
        state = replace(model.training, history=[])
        weights = numbered_by_slot(model.weights)
        bare = type(model)(weights, model.classes, model.objective, state, model.multilabel)
        latest = self.cluster.hold(Stepped(bare, 0.0), self._shards[0].home)
        for shards, part in turns:
            work = partial(_step, trainer=self.trainer, part=part, copies=len(shards))
            stepped = [
                self.cluster.beside(self._shards[k], work, orders[k], latest) for k in shards
            ]
            home = stepped[0].home
            latest = self.cluster.submit(_merge, *stepped, home=home) if shards[1:] else stepped[0]
        learned, loss = latest.result()
        model.weights = numbered_as(learned.weights, model.weights)
        model.training.clock = learned.training.clock
        return float(loss)


def _order(shard: Batch, seed: int, draw: int) -> Any:
    return permutation(len(shard.order), seed, draw)


def _step(
    shard: Batch, order: Any, last: Stepped, trainer: OnlineAlgorithm, part: slice, copies: int
) -> Stepped:
    model = as_copy(last.model, copies)
    step = trainer._stepper(model, shard.truth.sets, get_backend(trainer.backend))
    slices = take_steps(step, shard, order[part], rows_per_slice(trainer, model, shard))
    loss = sum(own for _, own in slices)
    return Stepped(model, last.loss / copies + loss)


def _merge(*stepped: Stepped) -> Stepped:
    return Stepped(merged([each.model for each in stepped]), sum(each.loss for each in stepped))
