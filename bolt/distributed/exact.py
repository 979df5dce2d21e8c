"""Exact trainers: rows stay where they were read, and each round sums their answers in a tree."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset
from ..data.labels import describe
from ..data.task import Task
from ..errors import DataError
from ..model import Model
from ..model.solution import Solution
from ..solvers.problem import Point
from ..trainer.batch import Batch, Request
from ..trainer.epochs import Progress
from ..trainer.exact import ExactTrainer, warn_unless_converged
from ..trainer.exact_fit import blank_model, require_warm_start, summed
from ..trainer.sanity import warn_if_worse_than_constant
from .census import Census, survey
from .cluster import Held, by_home
from .descent import Asking, Descent
from .parts import SAMPLE_ROWS, Parts
from .slots import Encoding, at_full_width, spare_unused
from .sums import Posing, Question, add_answers, answer

SMOOTH_LOSSES = ("log", "softmax", "squared", "squared_hinge", "squared_epsilon_insensitive")
ROUND_NUMBERS = 1 << 25  # that the classes which share rounds may keep on the client


@dataclass
class ExactRun:
    trainer: ExactTrainer
    request: Request
    progress: Progress | None = None

    def train(self, parts: Parts, warm: Model | None) -> Model:
        """Return a new model. The warm start stays as it is."""
        census, task = survey(parts, self.request, None)
        self.posing = self._posing(census, task)
        model = self._blank_model(census, task)
        encoding = Encoding.of(task, census.precision, model.weights)
        sample = encoding.batch(parts.sample(parts.affordable(SAMPLE_ROWS), 0))
        self.shape = self.posing.problem(sample, 0)
        self.cluster, self.rounds = parts.cluster, count(1)
        self.shards = self._shards(parts.release(), encoding)
        solved = self._solve_all(self._starts(model, warm))
        self._fill(model, solved, census.height)
        warn_unless_converged(model, self.trainer.max_iter)
        if not self.shape.free_bias:  # then the best constant may be out of reach
            warn_if_worse_than_constant(model, sample, "raise C, or bias_scale", depth=5)
        model.weights = at_full_width(model.weights)
        return model

    def _posing(self, census: Census, task: Task) -> Posing:
        trainer = self.trainer
        if task.multilabel and trainer.compares_classes:
            raise DataError(f"the {trainer.goal(False).loss} loss takes one label for each row")
        goal = trainer.goal(task.per_class and not (self.request.per_class or task.multilabel))
        # A free bias takes the targets' mean, which would cost the rest digits.
        centred = goal.loss == "squared" and goal.constant
        offset = float(census.totals[1] / census.totals[0]) if centred else 0.0
        return Posing(
            goal, float(trainer.C), task.outputs, offset, trainer.backend, trainer.threads
        )

    def _blank_model(self, census: Census, task: Task) -> Model:
        posing, fixed = self.posing, self.request.classes is not None
        model = blank_model(self.trainer, posing.goal, task, posing.C, census.height, fixed)
        spare_unused(model.weights, census)
        model.weights.make_room(census.one_row(), census.width, False, task.outputs)
        return model

    def _shards(self, parts: list[Held], encoding: Encoding) -> list[Held]:
        """Join each worker's parts, so that a round is one task a worker however many files."""
        encodings = self.cluster.shared_with(encoding, [part.home for part in parts])
        return [
            self.cluster.submit(_shard, encodings[own[0].home], *own, home=own[0].home)
            for own in by_home(parts)
        ]

    def _starts(self, model: Model, warm: Model | None) -> Iterator[Array]:
        posing, store = self.posing, model.weights
        W = np.zeros((store.slots + 1, posing.outputs))
        if warm is not None:
            require_warm_start(warm)
            if _labels(model) != _labels(warm) or warm.weights.view.outputs != posing.outputs:
                has = "none" if warm.classes is None else describe(warm.classes)
                raise DataError(
                    f"a warm start needs the same classes and scores; its own are {has}"
                )
            W[:-1] = warm.weights.of_columns(store.columns_of_slots())
            W[-1] = (warm.weights.biases() - posing.offset) / (posing.goal.constant or np.inf)
        return iter([W]) if posing.is_joint else (np.array(own) for own in W.T)

    def _solve_all(self, starts: Iterator[Array]) -> Iterator[tuple[int, Point, bool]]:
        """Yield each problem's number and end, and whether it converged. Several share a round."""
        waiting, tol = enumerate(starts), self.posing.goal.tol
        at_once = max(ROUND_NUMBERS // Descent(self.shape, tol, 0).numbers, 1)
        running: dict[int, tuple[Descent, Asking[Point]]] = {}
        answers: dict[int, Any] = {}
        while True:
            for k, W in islice(waiting, at_once - len(running)):
                descent = Descent(self.shape, tol, self.trainer.max_iter)
                running[k] = descent, descent.solve(W)
            if not running:
                return
            questions = {}
            for k, (descent, asking) in list(running.items()):
                try:
                    questions[k] = asking.send(answers.get(k))
                except StopIteration as end:
                    del running[k]
                    yield k, end.value, descent.converged
            answers = self.round(questions) if questions else {}

    def round(self, questions: dict[int, Question]) -> dict[int, Any]:
        """Ask every shard, and return the summed answers."""
        asked = self.cluster.map(answer, self.shards, (self.posing, list(questions.items())))
        answers = dict(zip(questions, self.cluster.reduce(add_answers, asked), strict=True))
        if self.progress is not None:
            self.progress(next(self.rounds), 0)
        return answers

    def _fill(self, model: Model, solved: Iterator[tuple[int, Point, bool]], rows: int) -> None:
        store, posing, ends = model.weights, self.posing, []
        for k, point, converged in solved:
            own = slice(k, k + self.shape.outputs)
            store.matrix(store.view.z)[:, own] = point.W[:-1].reshape(store.slots, -1)
            store.view.biases[own] = posing.goal.constant * point.W[-1] + posing.offset
            of_bias = self.shape.penalty(point.W[-1:]) / (posing.C * rows)
            facts = (point.objective, max(point.gap, 0.0), point.iterations, converged, of_bias)
            ends.append(Solution(point.methods[0], *facts, rows))
        model.training.solution = summed(ends)


def _labels(model: Model) -> Any:
    return None if model.classes is None else model.classes.tolist()


def _shard(encoding: Encoding, *parts: Dataset) -> Batch:
    return encoding.batch(*parts)
