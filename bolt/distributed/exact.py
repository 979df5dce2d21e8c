"""Exact trainers: rows stay where they were read, and each round sums their answers in a tree."""

from collections.abc import Callable, Coroutine, Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, NamedTuple

from bolt_backends.datatypes import FLOAT64
from bolt_backends.registry import get_backend

from ..data import Dataset
from ..model import Model
from ..model.weights import WeightStore
from ..solvers.design import Design
from ..solvers.newton import minimise
from ..solvers.problem import Point, Problem
from ..trainer.batch import Batch, Request
from ..trainer.epochs import Progress
from ..trainer.exact_fit import ExactOptions, ExactSetup, ProblemSpec
from .census import survey
from .cluster import Held, by_home
from .parts import SAMPLE_ROWS, Parts
from .slots import Encoding, at_full_width, spare_unused
from .sums import Question, SummedLoss, numbers_kept

SMOOTH_LOSSES = ("log", "softmax", "squared", "squared_hinge", "squared_epsilon_insensitive")
ROUND_NUMBERS = 1 << 25  # that the classes which share rounds may keep on the client

Solver = Coroutine[Question, Any, Point]


class ShardProblems(NamedTuple):
    """What a worker needs to turn its shard into its share of each problem."""

    spec: ProblemSpec
    C: float
    backend: str
    threads: int | None

    def problem(self, shard: Batch, k: int) -> Problem:
        constant, backend = self.spec.goal.constant, get_backend(self.backend)
        design = Design(shard.rows, shard.norms, constant, backend, self.threads)
        return self.spec.problem(design, shard, self.C, k)


@dataclass
class ExactRun:
    trainer: ExactOptions
    request: Request
    progress: Progress | None = None

    def train(self, parts: Parts, warm: Model | None) -> Model:
        """Return a new model. The warm start stays as it is."""
        trainer, cluster, rounds = self.trainer, parts.cluster, count(1)
        setup, sample, shards = self._prepared(parts)
        spec, starts = setup.spec, None if warm is None else setup.starts(warm)
        problems = ShardProblems(spec, float(trainer.C), trainer.backend, trainer.threads)
        shape = problems.problem(sample, 0)

        def solver(k: int) -> Solver:
            W = shape.zeros(shape.design.width) if starts is None else spec.part(starts, k)
            return minimise(SummedLoss(shape, W), spec.goal.tol, trainer.max_iter)

        def ask(questions: dict[int, Question]) -> list[Any]:
            asked = cluster.map(_answer, shards, (problems, list(questions.items())))
            answers: list[Any] = cluster.reduce(_add_answers, asked)
            if self.progress is not None:
                self.progress(next(rounds), 0)
            return answers

        at_once = max(ROUND_NUMBERS // numbers_kept(shape), 1)
        solved = in_shared_rounds(map(solver, range(spec.problems)), at_once, ask)
        model = setup.model(trainer, shape, solved)
        setup.warn(model, sample, trainer.max_iter)
        model.weights = at_full_width(model.weights)
        return model

    def _prepared(self, parts: Parts) -> tuple[ExactSetup, Batch, list[Held]]:
        """Survey the rows. Return the setup, a sample of the rows, and each worker's shard."""
        request, cluster = self.request, parts.cluster
        census, task = survey(parts, request, None)
        spec = ProblemSpec.of(
            self.trainer, task, request.per_class, lambda: census.totals[1] / census.totals[0]
        )
        store = WeightStore(FLOAT64, task.outputs)
        spare_unused(store, census)
        store.make_room(census.one_row(), census.width, False, task.outputs)
        fixed, rows = request.classes is not None, census.height
        setup = ExactSetup(spec, task, fixed, rows, rows, store, slice(store.slots))

        encoding = Encoding.of(task, census.precision, store)
        sample = encoding.batch(parts.sample(parts.affordable(SAMPLE_ROWS), 0))
        # Each worker's parts are joined, so that a round is one task a worker however many files.
        held = parts.release()
        encodings = cluster.shared_with(encoding, [part.home for part in held])
        shards = [
            cluster.submit(_shard, encodings[own[0].home], *own, home=own[0].home)
            for own in by_home(held)
        ]
        return setup, sample, shards


def in_shared_rounds(
    solvers: Iterable[Solver], at_once: int, ask: Callable[[dict[int, Question]], list[Any]]
) -> Iterator[tuple[int, Point]]:
    """Yield each solver's number and result. One round answers a question of each that runs."""
    waiting = enumerate(solvers)
    running: dict[int, Solver] = {}
    questions: dict[int, Question] = {}
    while True:
        for k, solver in islice(waiting, at_once - len(running)):
            running[k], questions[k] = solver, solver.send(None)
        if not running:
            return
        for k, answer in zip(list(questions), ask(questions), strict=True):
            try:
                questions[k] = running[k].send(answer)
            except StopIteration as end:
                del running[k], questions[k]
                yield k, end.value


def _shard(encoding: Encoding, *parts: Dataset) -> Batch:
    return encoding.batch(*parts)


def _answer(shard: Batch, asked: tuple[ShardProblems, list[tuple[int, Question]]]) -> list[Any]:
    problems, questions = asked
    return [question(problems.problem(shard, k)) for k, question in questions]


def _add_answers(*shards: list[Any]) -> list[Any]:
    return [
        type(answers[0])(*(sum(field) for field in zip(*answers, strict=True)))
        for answers in zip(*shards, strict=True)
    ]
