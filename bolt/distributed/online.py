"""Online trainers: workers take steps on copies of the model, which merge as threads' copies do.

Merging holds up for a few copies only. So on a larger cluster, every worker keeps a hand of the
rows, and teams of them take turns. Between two of the client's visits the model stays on workers.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from bolt_backends.registry import get_backend

from ..data.order import permutation
from ..data.task import Truth
from ..model import Model
from ..trainer.batch import Batch, Request
from ..trainer.epochs import Callback, Progress, Run, finish_epoch, take_steps
from ..trainer.online import OnlineTrainer
from ..trainer.stopping import Stopping, checked_validation
from ..trainer.threads import FEWEST_ROWS, as_copy, merged, steps_per_merge
from .census import survey
from .cluster import Cluster, Held
from .dealing import deal
from .parts import SAMPLE_ROWS, Parts
from .slots import Encoding, at_full_width, numbered_as, numbered_by_slot, spare_unused

MOST_COPIES = 8
ROUNDS_PER_VISIT = 32  # a lost worker costs at most so many again


class Seating(NamedTuple):
    """A worker for each hand. Each `copies` consecutive hands are a team."""

    copies: int
    homes: list[str]

    @classmethod
    def of(cls, workers: dict[str, int], rows: int, threads: int) -> "Seating":
        """Use every worker's memory, and `threads` copies or as many as there are threads for."""
        seats = [w for k in range(max(workers.values())) for w in workers if k < workers[w]]
        most = max(rows // FEWEST_ROWS, 1)
        # Many copies with few steps between merges lose accuracy, and their time goes on merging.
        team = min(max(int(math.cbrt(rows / FEWEST_ROWS)), 3), MOST_COPIES)
        wanted = threads if threads > 1 else min(len(seats), MOST_COPIES)
        hands = min(max(len(workers), wanted), most)
        copies = min(threads, hands) if threads > 1 else hands // math.ceil(hands / team)
        return cls(copies, list(islice(cycle(seats), hands - hands % copies)))


class Turn(NamedTuple):
    """Which rows of some hands to step on: a span of each one's order for the epoch."""

    hands: range
    span: slice


class Stepped(NamedTuple):
    model: Model
    loss: float  # in all, since the client's last visit


@dataclass
class OnlineRun:
    trainer: OnlineTrainer
    request: Request
    validation: Any = None
    callback: Callback | None = None
    progress: Progress | None = None

    def train(self, parts: Parts, given: Model | None) -> Model:
        """Return a new model. The one to carry on from stays as it is."""
        trainer, feed, fixed = self.trainer, self.request.feed, self.request.classes is not None
        census, task = survey(parts, self.request, given)
        stopping = self._stopping(task, census.precision)
        planned = not feed and stopping is None
        if given is None:
            model = trainer.new_model(task, census.precision, fixed)
        else:
            model = copy.copy(given)
        spare_unused(model.weights, census)
        none = np.empty(0)
        widest = Batch(census.one_row(), none, Truth(none, None), none)
        trainer.admit(model, task, widest, planned, fixed, self.callback)

        encoding = Encoding.of(task, census.precision, model.weights)
        sample = encoding.batch(parts.sample(parts.affordable(SAMPLE_ROWS), int(trainer.seed)))
        self.rows = census.height
        self.epochs = trainer.epochs_for(self.rows, feed, stopping is not None)
        trainer.begin(model, sample, self.epochs * self.rows if planned else None)
        self._deal(parts, encoding)
        self._run(model, stopping)
        if not feed:
            trainer.finish_fit(model, sample, self.rows)
        model.weights = at_full_width(model.weights)
        return model

    def _stopping(self, task: Any, precision: Any) -> Stopping | None:
        trainer, given = self.trainer, self.validation
        if given is None and trainer.tol is None:
            return None
        held = None if given is None else checked_validation(given, task, precision)
        return trainer.stopping(held, task.outputs)

    def _deal(self, parts: Parts, encoding: Encoding) -> None:
        self.cluster: Cluster = parts.cluster
        self.seating = Seating.of(self.cluster.workers, self.rows, int(self.trainer.threads))
        self.hands, rest = deal(parts, self.seating.homes, encoding, int(self.trainer.seed))
        if rest is not None:
            self.hands.append(rest)

    def _run(self, model: Model, stopping: Stopping | None) -> None:
        if stopping is not None and model.training.clock.steps:
            stopping.start_from(model)
        for epoch in range(self.epochs):
            loss, done, turns = 0.0, epoch * self.rows, self._turns()
            orders = [
                self.cluster.beside(hand, partial(_order, seed=int(self.trainer.seed), draw=draw))
                for draw, hand in enumerate(self.hands, model.training.epochs * len(self.hands))
            ]
            while some := list(islice(turns, ROUNDS_PER_VISIT)):
                loss += self._visit(model, some, orders)
                done += sum(len(hands) * (span.stop - span.start) for hands, span in some)
                if self.progress is not None:
                    self.progress(done, self.epochs * self.rows)
            if finish_epoch(model, self.rows, loss, stopping, self.callback):
                break
        if stopping is not None:
            stopping.restore_best(model)

    def _turns(self) -> Iterator[Turn]:
        """Yield an epoch's rounds. The rows that were left over from the deal come first."""
        copies, hands = self.seating.copies, len(self.seating.homes)
        rows_each, rest = divmod(self.rows, hands)
        if rest:
            yield Turn(range(hands, hands + 1), slice(0, rest))
        count = math.ceil(rows_each / steps_per_merge(copies, self.rows))
        for start, stop in pairwise(rows_each * k // count for k in range(count + 1)):
            for first in range(0, hands, copies):
                yield Turn(range(first, first + copies), slice(start, stop))

    def _visit(self, model: Model, turns: list[Turn], orders: list[Held]) -> float:
        """Send the model out for these rounds, and take in what it learns. Return their loss."""
        state = replace(model.training, history=[])
        weights = numbered_by_slot(model.weights)
        bare = type(model)(weights, model.classes, model.objective, state, model.multilabel)
        latest = self.cluster.hold(Stepped(bare, 0.0), self.hands[0].home)
        for hands, span in turns:
            work = partial(_step, trainer=self.trainer, span=span, copies=len(hands))
            stepped = [self.cluster.beside(self.hands[k], work, orders[k], latest) for k in hands]
            home = stepped[0].home
            latest = self.cluster.submit(_merge, *stepped, home=home) if hands[1:] else stepped[0]
        learned, loss = latest.result()
        model.weights = numbered_as(learned.weights, model.weights)
        model.training.clock = learned.training.clock
        return float(loss)


def _order(hand: Batch, seed: int, draw: int) -> Any:
    return permutation(len(hand.order), seed, draw)


def _step(
    hand: Batch, order: Any, last: Stepped, trainer: OnlineTrainer, span: slice, copies: int
) -> Stepped:
    model = as_copy(last.model, copies)
    run = Run(trainer.stepper(model, hand.truth.sets, get_backend(trainer.backend)))
    loss = sum(own for _, own in take_steps(trainer, model, hand, run, order[span]))
    return Stepped(model, last.loss / copies + loss)


def _merge(*stepped: Stepped) -> Stepped:
    return Stepped(merged([each.model for each in stepped]), sum(each.loss for each in stepped))
