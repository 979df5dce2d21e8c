"""From checked rows to an exact problem, and from its solution to a model."""

import math
import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array
from bolt_backends.loops.duals import Terms
from bolt_backends.loops.losses import Loss
from bolt_backends.loops.schedule import Objective
from bolt_backends.registry import get_backend

from ..data import Dataset, as_dataset
from ..data.labels import describe
from ..data.matrix import NO_COLUMNS
from ..data.task import Task, Truth
from ..errors import DataError, FitWarning
from ..model import Model
from ..model.column_map import ColumnMap
from ..model.losses import LOSSES
from ..model.network import Network
from ..model.solution import Solution
from ..model.weights import WeightStore
from ..parallel import serial_blas
from ..solvers.design import Design
from ..solvers.one_versus_all import solve_each
from ..solvers.problem import Point, Problem
from ..solvers.solve import Plan, solve
from .batch import Request, given_classes, prepare
from .epochs import Progress
from .online import new_model
from .sanity import warn_if_worse_than_constant
from .separate import versus_rest
from .shuffling import run_length

if TYPE_CHECKING:
    from .exact import ExactTrainer

_FREE_BIAS = (Loss.LOG, Loss.SOFTMAX, Loss.SQUARED, Loss.ONE_CLASS)
_SPARE_COLUMNS = 4096
_THREADED_CELLS = 1 << 13  # where BLAS would start threads of its own


class Goal(NamedTuple):
    """An exact trainer's options, with nothing left open."""

    loss: str
    penalty: str
    method: str
    tol: float
    constant: float  # the value of the bias's column, or 0 for no bias
    epsilon: float = 0.0
    nu: float = 0.0
    penalised_bias: bool = False  # even if the loss would leave it free

    @property
    def has_free_bias(self) -> bool:
        return LOSSES[self.loss] in _FREE_BIAS and self.constant > 0 and not self.penalised_bias

    def problem(
        self, design: Design, C: float, truth: Truth, order: Array, outputs: int = 1
    ) -> Problem:
        importance = truth.importance
        costs = np.full(len(truth.targets), C) if importance is None else C * importance
        terms = Terms(LOSSES[self.loss], self.epsilon, truth.targets, costs)
        due = self.nu and self.nu * float(costs.sum())
        return Problem(design, terms, order, outputs, self.penalty == "l1", self.has_free_bias, due)


class ExactFit:
    """One call's rows, ready to be solved for any C."""

    def __init__(
        self,
        trainer: "ExactTrainer",
        data: Dataset,
        classes: Any = None,
        per_class: bool = False,
        threads: int | None = None,
    ) -> None:
        goal, backend = trainer.plain_goal, get_backend(trainer.backend)
        one_class = goal.nu > 0
        if classes is not None and (one_class or trainer.is_regression):
            raise ValueError(f"the {goal.loss} loss takes no classes")
        if one_class:
            data = as_dataset(data, np.ones(len(data)))
        fixed = None if classes is None else given_classes(classes)
        joint = trainer.compares_classes
        request = Request(
            trainer.is_regression or one_class, per_class or joint, trainer.class_weight, fixed
        )
        self.task, self.batch = prepare(data, None, request, backend)
        if self.task.multilabel and joint:
            raise DataError(f"the {goal.loss} loss takes one label for each row")
        self.task = Task(np.array([-1, 1])) if one_class else self.task
        self.many = self.task.per_class and not (per_class or self.task.multilabel)
        self.offset = 0.0  # a free bias takes the targets' mean, which would cost the rest digits
        if trainer.loss_code == Loss.SQUARED and goal.constant:
            truth = self.batch.truth
            self.offset = float(np.average(truth.targets, weights=truth.importance))
            self.batch.truth = truth._replace(targets=truth.targets - self.offset)
        self.penalised_bias = goal.penalised_bias
        self.fixed, self.run_length = fixed is not None, run_length(self.batch)

        rows, self.store = self.batch.rows, WeightStore(FLOAT64, self.task.outputs)
        self.batch.rows = rows = self.store.make_room(rows, rows.width, False, self.task.outputs)
        self.slots: Array | slice = slice(rows.width)  # the store's slot for each of W's rows
        if rows.width > 2 * len(rows.values) + _SPARE_COLUMNS:  # vectors would be mostly unused
            used = ColumnMap(NO_COLUMNS)
            rows = rows._replace(columns=used.assign(rows.columns) - 1, width=used.slots - 1)
            self.slots = used.columns()
        constant, threads = goal.constant, threads or trainer.threads
        self.design = Design(rows, self.batch.norms, constant, backend, threads)

    def solve(
        self, trainer: "ExactTrainer", warm: Model | None, progress: Progress | None = None
    ) -> Model:
        """Return a new model. The trainer may differ from the first in C alone."""
        is_tiny = len(self.design.rows.values) < _THREADED_CELLS
        with nullcontext() if is_tiny else serial_blas():
            return self._solve(trainer, warm, progress)

    def _solve(
        self, trainer: "ExactTrainer", warm: Model | None, progress: Progress | None
    ) -> Model:
        goal = trainer.goal(True) if self.many else trainer.plain_goal
        truth, order, outputs = self.batch.truth, self.batch.order, self.task.outputs
        plan = Plan(goal.method, goal.tol, trainer.max_iter, int(trainer.seed), self.run_length)
        ticks, design = count(1), self.design
        if progress is not None:
            design = replace(design, tick=lambda: progress(next(ticks), 0))
        C = 1.0 if goal.nu else float(trainer.C)
        whole = goal.problem(design, C, truth, order, outputs)
        self.least_length = 2 * whole.negligible if goal.nu else 0.0
        start_of = None if warm is None else self._starts(warm, C)
        if outputs == 1 or whole.is_joint:
            solved: Any = [(whole, solve(whole, plan, start_of and start_of(0, outputs)))]
        else:
            solved = solve_each(
                whole,
                truth.sets,
                lambda k: goal.problem(design, C, versus_rest(truth, k), order),
                plan,
                start_of and (lambda k: start_of(k, k + 1)),
            )
        return self._model(trainer, goal, plan, C, solved, design)

    def _starts(self, warm: Model, C: float) -> Any:
        """Return what gives a warm start for a range of outputs."""
        require_warm_start(warm)
        mine, theirs = (
            None if t.classes is None else t.classes.tolist() for t in (self.task, warm.task)
        )
        if mine != theirs:
            has = "no classes" if warm.classes is None else f"the classes {describe(warm.classes)}"
            raise DataError(f"a warm start needs the same classes; the model has {has}")
        columns = self.store.columns_of_slots()[self.slots]
        biases = (warm.weights.biases() - self.offset) / (self.design.constant or math.inf)
        W = np.vstack([warm.weights.of_columns(columns), biases])
        solution = warm.solution
        if W.shape[1] != self.task.outputs:  # two classes have one score, or one each
            W, solution = np.hstack([-W, W]) if W.shape[1] == 1 else np.diff(W) / 2, None
        ratio = C / warm.training.options.get("C", C)

        def start_of(first: int, stop: int) -> Point:
            own: Any = 0 if stop == first + 1 else slice(None)
            alpha = None
            if solution is not None and solution.rows == self.design.rows.height:
                alpha = solution.signed_alpha(first, stop)
                alpha = None if alpha is None else np.ascontiguousarray(ratio * alpha[:, own])
            return Point(np.ascontiguousarray(W[:, first:stop][:, own]), alpha=alpha)

        return start_of

    def _model(
        self,
        trainer: "ExactTrainer",
        goal: Goal,
        plan: Plan,
        C: float,
        solved: Iterable[tuple[Problem, Point]],
        design: Design,
    ) -> Model:
        model = blank_model(trainer, goal, self.task, C, len(self.batch.order), self.fixed)
        reg = 1 / (C * len(self.batch.order))
        store = model.weights = self.store.blank_copy()
        parts, first = [], 0
        for problem, point in solved:
            design.tick()
            outputs = slice(first, first + problem.outputs)
            store.matrix(store.view.z)[self.slots, outputs] = point.W[:-1].reshape(
                -1, problem.outputs
            )
            store.view.biases[outputs] = goal.constant * point.W[-1] + self.offset
            parts.append(_solution(problem, plan, point, first, reg))
            first = outputs.stop
        if goal.penalty == "l1" and store.column_map is not None:
            store.start_mapping()  # forgets the columns that L1 left at zero
        model.training.solution = summed(parts)
        return model

    def warn_if_worse_than_constant(self, model: Model) -> None:
        """A penalised bias cannot always reach the best constant, and one class may have no w."""
        if model.objective.loss == Loss.ONE_CLASS:
            if np.square(model.weights.view.z).sum() < self.least_length:
                message = "the rows surround the origin, so the one-class SVM finds no boundary"
                warnings.warn(f"{message}; do not centre the columns", FitWarning, stacklevel=4)
        elif model.objective.loss not in _FREE_BIAS or self.penalised_bias:
            batch = self.batch
            if model.weights.column_map is not self.store.column_map:  # L1 has dropped some slots
                rows = batch.rows._replace(
                    columns=self.store.columns_of_slots()[batch.rows.columns],
                    width=model.n_features,
                )
                batch = replace(batch, rows=model.weights.in_slots(rows))
            warn_if_worse_than_constant(model, batch, "raise C, or bias_scale", depth=5)


def require_warm_start(warm: Any) -> None:
    if not isinstance(warm, Model):
        raise TypeError(f"model must be one of Bolt's, not {type(warm).__name__}")
    if isinstance(warm, Network):
        raise ValueError("an exact trainer cannot start from a neural net")


def blank_model(
    trainer: "ExactTrainer", goal: Goal, task: Task, C: float, rows: int, fixed: bool
) -> Model:
    """Return the model of a problem on so many rows, but for its weights and its solution."""
    reg, l1 = 1 / (C * rows), goal.penalty == "l1"
    objective = Objective(
        LOSSES[goal.loss], goal.epsilon, reg * l1, reg * (not l1), goal.constant > 0
    )
    model = new_model(task, objective, FLOAT64, fixed)
    state = model.training
    state.trainer, state.options = type(trainer).__name__, trainer._options
    if goal.loss == "log" and task.per_class:
        state.options = state.options | {"multinomial": False}
    state.class_weights = task.class_weights
    state.settled_rows = state.clock.steps = rows  # for an online trainer to go on from
    model.use_backend(get_backend(trainer.backend))
    return model


def _solution(problem: Problem, plan: Plan, point: Point, first: int, reg: float) -> Solution:
    if not math.isfinite(point.objective + point.gap):
        raise DataError("the objective overflowed; scale down C, the features or the targets")
    bias_alone = point.W[-1:]
    rows, places, duals = problem.design.rows.height, None, None
    if point.alpha is not None and plan.gives_alpha(problem):
        alpha = point.alpha.T.ravel()
        places = alpha.nonzero()[0]
        places, duals = places + first * rows, alpha[places]
    converged = point.gap <= problem.allowance(point.objective, plan.tol)
    facts = (point.objective, max(point.gap, 0.0), point.iterations, converged)
    return Solution(
        "+".join(point.methods), *facts, reg * problem.penalty(bias_alone), rows, places, duals
    )


def summed(parts: list[Solution]) -> Solution:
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
