"""Exact trainers: rows stay where they were read, and each round sums their answers in a tree."""

from collections.abc import Callable, Coroutine, Iterable, Iterator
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
from ..trainer.batch import Batch
from ..trainer.exact_fit import ExactSetup, ProblemSpec
from ..trainer.goal import ExactAlgorithm
from ..trainer.job import Job
from .cluster import Held, by_home
from .preparing import Encoding, Prepared, at_full_width
from .shards import Shards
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


def solve_on_cluster(trainer: ExactAlgorithm, rows: Shards, job: Job) -> Model:
    """Return a new model. The warm start stays as it is."""
    cluster, rounds, request = rows.cluster, count(1), trainer._request(job)
    prepared = Prepared.of(rows, request, None)
    task, height = prepared.task, prepared.shards.count()
    profile = prepared.profile
    spec = ProblemSpec.of(trainer, task, request.per_class, lambda: profile.mean_label)
    store = WeightStore(FLOAT64, task.outputs)
    encoding = prepared.make_room(store, False)
    setup = ExactSetup(spec, task, request.classes_fixed, height, height, store, slice(store.slots))
    sample, shards = (
        encoding.batch(prepared.sample(0)),
        _joined_by_worker(prepared.shards, encoding),
    )
    del prepared  # so that workers can free what they have joined
    starts = None if job.model is None else setup.starts(job.model)
    problems = ShardProblems(spec, float(trainer.C), trainer.backend, trainer.threads)
    shape = problems.problem(sample, 0)

    def solver(k: int) -> Solver:
        W = shape.zeros(shape.design.width) if starts is None else spec.part(starts, k)
        return minimise(SummedLoss(shape, W), spec.goal.tol, trainer.max_iter)

    def ask(questions: dict[int, Question]) -> list[Any]:
        asked = cluster.map(_answer, shards, (problems, list(questions.items())))
        answers: list[Any] = cluster.reduce(_add_answers, asked)
        if job.hooks.progress is not None:
            job.hooks.progress(next(rounds), 0)
        return answers

    at_once = max(ROUND_NUMBERS // numbers_kept(shape), 1)
    solved = in_shared_rounds(map(solver, range(spec.problems)), at_once, ask)
    model = setup.model(trainer, shape, solved)
    setup.warn(model, sample, trainer.max_iter)
    model.weights = at_full_width(model.weights)
    return model


def _joined_by_worker(shards: Shards, encoding: Encoding) -> list[Held]:
    """Join each worker's shards, so that a round is one task a worker however many files."""
    cluster = shards.cluster
    encodings = cluster.shared_with(encoding, [part.home for part in shards.held])
    return [
        cluster.submit(_shard, encodings[own[0].home], *own, home=own[0].home)
        for own in by_home(shards.held)
    ]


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
