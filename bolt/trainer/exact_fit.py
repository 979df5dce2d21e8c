"""From checked rows to exact problems, and from their solutions to a model.

`ExactSetup` is all of that but the solving, and serves both `ExactFit`, for rows in memory, and
`bolt.distributed.exact`.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array
from bolt_backends.loops.duals import Terms
from bolt_backends.loops.losses import JOINT_LOSSES, Loss
from bolt_backends.loops.schedule import Objective
from bolt_backends.registry import get_backend

from ..data import Dataset, as_dataset
from ..data.labels import describe
from ..data.matrix import NO_COLUMNS
from ..data.source import Progress
from ..data.task import Task, Truth
from ..errors import DataError, FitWarning, warn
from ..model import Model
from ..model.linear import new_model
from ..model.losses import LOSSES
from ..model.network import Network
from ..model.slots import ColumnMap
from ..model.solution import Solution
from ..model.weights import WeightStore
from ..parallel import serial_blas
from ..solvers.design import Design
from ..solvers.one_versus_all import solve_each
from ..solvers.problem import Point, Problem, require_finite
from ..solvers.solve import Plan, solve
from .batch import Batch, Request, prepare, versus_rest
from .goal import FREE_BIAS, ExactAlgorithm, Goal
from .sanity import warn_if_worse_than_constant
from .shuffling import run_length

_SPARE_COLUMNS = 4096
_THREADED_CELLS = 1 << 13  # where BLAS would start threads of its own


class ProblemSpec(NamedTuple):
    """What turns any rows into problems: one in all, or one for each class against the rest."""

    goal: Goal
    outputs: int
    offset: float  # taken from the targets, and given back to the bias

    @classmethod
    def of(
        cls, trainer: ExactAlgorithm, task: Task, per_class: bool, mean_target: Callable[[], float]
    ) -> Self:
        """`per_class` asks for one versus all, even where the trainer would compare classes."""
        goal = trainer._plain_goal
        if task.multilabel and trainer._compares_classes:
            raise DataError(f"the {goal.loss} loss takes one label for each row")
        if task.per_class and not (per_class or task.multilabel):
            goal = trainer._goal(many=True)
        # A free bias takes the targets' mean, which would cost the rest digits.
        centred = goal.loss == "squared" and goal.has_free_bias
        return cls(goal, task.outputs, float(mean_target()) if centred else 0.0)

    @property
    def problems(self) -> int:
        return 1 if LOSSES[self.goal.loss] in JOINT_LOSSES else self.outputs

    def whole(self, design: Design, batch: Batch, C: float) -> Problem:
        """Return the problem of all outputs at once."""
        return self._problem(design, batch.truth, batch.order, C, self.outputs)

    def problem(self, design: Design, batch: Batch, C: float, k: int) -> Problem:
        """Return problem k of the `problems`."""
        if self.problems == 1:
            return self.whole(design, batch, C)
        return self._problem(design, versus_rest(batch.truth, k), batch.order, C, 1)

    def part(self, by_output: Array, k: int) -> Array:
        """Return a copy of problem k's part of a matrix that has a column for each output."""
        return np.array(by_output if self.problems < self.outputs else by_output[:, k], order="C")

    def _problem(
        self, design: Design, truth: Truth, order: Array, C: float, outputs: int
    ) -> Problem:
        goal, (targets, importance, _) = self.goal, truth
        costs = np.full(len(targets), C) if importance is None else C * importance
        targets = targets - self.offset if self.offset else targets
        terms = Terms(LOSSES[goal.loss], goal.epsilon, targets, costs)
        due = goal.nu and goal.nu * float(costs.sum())
        return Problem(design, terms, order, outputs, goal.penalty == "l1", goal.has_free_bias, due)


class ExactSetup(NamedTuple):
    """How a task's problems stand to models: to a warm start, and to the one that they yield."""

    spec: ProblemSpec
    task: Task
    classes_fixed: bool
    rows: int  # that count
    height: int  # with those of weight 0
    store: WeightStore  # blank, with a slot for each column of the rows
    slots: Array | slice  # the store's slot for each of W's rows but the bias's

    def starts(self, warm: Model) -> Array:
        """Return a warm start's weights as a W, with a column for each output."""
        if isinstance(warm, Network):
            raise ValueError("an exact trainer cannot start from a neural network")
        mine, theirs = (
            None if t.classes is None else t.classes.tolist() for t in (self.task, warm.task)
        )
        if mine != theirs:
            has = "no classes" if warm.classes is None else f"the classes {describe(warm.classes)}"
            raise DataError(f"a warm start needs the same classes; the model has {has}")
        columns = self.store.columns_of_slots()[self.slots]
        biases = (warm.weights.biases() - self.spec.offset) / (self.spec.goal.constant or math.inf)
        W = np.vstack([warm.weights.of_columns(columns), biases])
        if W.shape[1] != self.task.outputs:  # two classes have one score, or one each
            W = np.hstack([-W, W]) if W.shape[1] == 1 else np.diff(W) / 2
        return W

    def model(
        self, trainer: ExactAlgorithm, shape: Problem, solved: Iterable[tuple[int, Point]]
    ) -> Model:
        """Return the model of the numbered problems' solutions. `shape` gives their penalty."""
        goal, reg = self.spec.goal, 1 / (float(trainer.C) * self.rows)
        model = self._blank_model(trainer, reg)
        store, each, solutions = model.weights, self.spec.outputs // self.spec.problems, []
        for k, point in solved:
            shape.design.tick()
            require_finite(point.objective + point.gap)
            outputs = slice(k, k + each)
            store.matrix(store.view.z)[self.slots, outputs] = point.W[:-1].reshape(-1, each)
            store.view.biases[outputs] = goal.constant * point.W[-1] + self.spec.offset
            solutions.append(self._solution(point, k, reg * shape.penalty(point.W[-1:])))
        if goal.penalty == "l1" and store.column_map is not None:
            store.start_mapping()  # forgets the columns that L1 left at zero
        model.training.solution = _summed(solutions)
        return model

    def _blank_model(self, trainer: ExactAlgorithm, reg: float) -> Model:
        goal, l1 = self.spec.goal, self.spec.goal.penalty == "l1"
        objective = Objective(
            LOSSES[goal.loss], goal.epsilon, reg * l1, reg * (not l1), goal.constant > 0
        )
        model = new_model(self.task, objective, FLOAT64, self.classes_fixed)
        model.weights, state = self.store.blank_copy(), model.training
        state.trainer, state.options = type(trainer).__name__, trainer._options
        if goal.loss == "log" and self.task.per_class:
            state.options = state.options | {"multinomial": False}
        state.class_weights = self.task.class_weights
        state.settled_rows = state.clock.steps = self.rows  # for an online trainer to go on from
        model.backend = get_backend(trainer.backend)
        return model

    def _solution(self, point: Point, k: int, bias_penalty: float) -> Solution:
        places = duals = None
        if point.alpha is not None:
            alpha = point.alpha.T.ravel()
            places = alpha.nonzero()[0]
            places, duals = places + k * self.height, alpha[places]
        facts = (point.objective, max(point.gap, 0.0), point.iterations, point.converged)
        return Solution("+".join(point.methods), *facts, bias_penalty, self.height, places, duals)

    def warn(
        self, model: Model, batch: Batch, max_iter: int, kind: type[Warning] = FitWarning
    ) -> None:
        """Warn if the solver fell short, or if a penalised bias left a constant the better."""
        warn_unless_converged(model, max_iter, kind)
        if model.objective.loss in FREE_BIAS and not self.spec.goal.penalised_bias:
            return
        if model.weights.column_map is not self.store.column_map:  # L1 has dropped some slots
            columns = self.store.columns_of_slots()[batch.rows.columns]
            rows = batch.rows._replace(columns=columns, width=model.n_features)
            batch = replace(batch, rows=model.weights.in_slots(rows))
        warn_if_worse_than_constant(model, batch, "raise C, or bias_scale")


def warn_unless_converged(model: Model, max_iter: int, kind: type[Warning] = FitWarning) -> None:
    solution = model.solution
    if solution is not None and not solution.converged:
        reason, advice = "can get no further", "loosen tol, lower C or standardise the columns"
        if solution.iterations >= max_iter:
            reason, advice = f"used all {max_iter:,} iterations", f"raise max_iter, {advice}"
        warn(
            f"the solver {reason}, and its relative duality gap is still "
            f"{solution.relative_gap:.2g}; {advice}",
            kind,
        )


def _summed(parts: list[Solution]) -> Solution:
    if len(parts) == 1:
        return parts[0]
    places, duals = (
        None if parts[0].places is None else np.concatenate([getattr(p, name) for p in parts])
        for name in ("places", "duals")
    )
    return Solution(
        "+".join(sorted({method for part in parts for method in part.solver.split("+")})),
        sum(part.objective for part in parts),
        sum(part.gap for part in parts),
        max(part.iterations for part in parts),
        all(part.converged for part in parts),
        sum(part.bias_penalty for part in parts),
        parts[0].rows,
        places,
        duals,
    )


class ExactFit:
    """One call's rows in memory, ready to be solved for any C."""

    def __init__(
        self,
        trainer: ExactAlgorithm,
        data: Dataset,
        request: Request,
        threads: int | None = None,
    ) -> None:
        task, self.batch = _prepared(trainer, data, request)
        batch, (targets, importance, _) = self.batch, self.batch.truth
        spec = ProblemSpec.of(
            trainer, task, request.per_class, lambda: np.average(targets, weights=importance)
        )
        self.max_iter, self.run_length = trainer.max_iter, run_length(batch)

        store = WeightStore(FLOAT64, task.outputs)
        batch.rows = rows = store.make_room(batch.rows, batch.rows.width, False, task.outputs)
        slots: Array | slice = slice(rows.width)
        if rows.width > 2 * len(rows.values) + _SPARE_COLUMNS:  # vectors would be mostly unused
            used = ColumnMap(NO_COLUMNS)
            rows = rows._replace(columns=used.assign(rows.columns) - 1, width=used.slots - 1)
            slots = used.columns()
        fixed = request.classes_fixed
        self.setup = ExactSetup(spec, task, fixed, len(batch.order), rows.height, store, slots)
        backend, threads = get_backend(trainer.backend), threads or trainer.threads
        self.design = Design(rows, batch.norms, spec.goal.constant, backend, threads)

    def solve(
        self, trainer: ExactAlgorithm, warm: Model | None, progress: Progress | None = None
    ) -> Model:
        """Return a new model. The trainer may differ from the first in C alone."""
        spec, batch, design, ticks = self.setup.spec, self.batch, self.design, count(1)
        if progress is not None:
            design = replace(design, tick=lambda: progress(next(ticks), 0))
        goal, C = spec.goal, float(trainer.C)
        plan = Plan(goal.method, goal.tol, self.max_iter, int(trainer.seed), self.run_length)
        whole = spec.whole(design, batch, C)
        start_of = None if warm is None else self._starts(warm, C)
        with nullcontext() if len(design.rows.values) < _THREADED_CELLS else serial_blas():
            if spec.problems == 1:
                points: Iterable[Point] = [solve(whole, plan, start_of and start_of(0))]
            else:
                problem_of = partial(spec.problem, design, batch, C)
                points = solve_each(whole, batch.truth.sets, problem_of, plan, start_of)
            return self.setup.model(trainer, whole, enumerate(points))

    def _starts(self, warm: Model, C: float) -> Callable[[int], Point]:
        """Return what gives each problem's warm start, with its α if that may be of these rows."""
        spec, W, solution = self.setup.spec, self.setup.starts(warm), warm.solution
        alike = warm.weights.view.outputs == spec.outputs
        if solution is not None and not (alike and solution.rows == self.setup.height):
            solution = None
        ratio, each = C / warm.training.options.get("C", C), spec.outputs // spec.problems

        def start_of(k: int) -> Point:
            alpha = None if solution is None else solution.signed_alpha(k, k + each)
            alpha = None if alpha is None else ratio * spec.part(alpha, 0)
            return Point(spec.part(W, k), alpha=alpha)

        return start_of

    def warn(self, model: Model, kind: type[Warning] = FitWarning) -> None:
        """Give the warnings that a solved model calls for. `kind` is for one that fell short."""
        self.setup.warn(model, self.batch, self.max_iter, kind)
        if model.objective.loss == Loss.ONE_CLASS:
            negligible = self.setup.spec.whole(self.design, self.batch, 1.0).negligible
            if 0.5 * np.square(model.weights.view.z).sum() < negligible:
                warn(
                    "the rows surround the origin, so the one-class SVM finds no boundary; "
                    "do not centre the columns",
                    FitWarning,
                )


def _prepared(trainer: ExactAlgorithm, data: Dataset, request: Request) -> tuple[Task, Batch]:
    """Check the rows and their labels. The one-class SVM has none, and predicts -1 or 1."""
    backend = get_backend(trainer.backend)
    if trainer._needs.labels:
        return prepare(data, None, request, backend)
    data = as_dataset(data, np.ones(len(data)))
    return Task(np.array([-1, 1])), prepare(data, None, Request(regression=True), backend)[1]
