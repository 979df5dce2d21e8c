"""What a worker adds up over its own rows for an exact solver. Every answer sums over shards.

With α the rows' dual variables at some weights, as in `bolt_backends.loops.duals`, the loss's
gradient is -Xᵀ·α, and the worth of any feasible α bounds the optimum from below.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.losses import JOINT_LOSSES
from bolt_backends.registry import get_backend

from ..model.losses import LOSSES
from ..solvers.design import Design
from ..solvers.hessian import Hessian
from ..solvers.line_search import Response
from ..solvers.problem import Problem
from ..trainer.batch import Batch
from ..trainer.exact_fit import Goal
from ..trainer.separate import versus_rest

Question = Callable[[Problem], Any]  # its answer is a named tuple of numbers and arrays


class Curvature(Enum):
    """How much of the loss's Hessian to add up. Classes share the last two, by their mean."""

    NONE = auto()
    WHOLE = auto()
    GRAM = auto()
    ARROW = auto()  # the Gram matrix's diagonal, and its row for the bias


class Slope(NamedTuple):
    loss: float
    image: Array  # Xᵀ·α
    curvature: Array
    of_biases: Array  # the Hessian in the biases alone, if they are free
    negligible: float


class Bound(NamedTuple):
    worth: float
    image: Array


@dataclass(frozen=True)
class Posing:
    """What turns a shard into its share of each problem: one in all, or one for each class."""

    goal: Goal
    C: float
    outputs: int
    offset: float  # of the targets
    backend: str
    threads: int | None

    @property
    def is_joint(self) -> bool:
        return LOSSES[self.goal.loss] in JOINT_LOSSES

    @property
    def problems(self) -> int:
        return 1 if self.is_joint else self.outputs

    def problem(self, shard: Batch, k: int) -> Problem:
        truth = versus_rest(shard.truth, k) if self.problems > 1 else shard.truth
        truth = truth._replace(targets=truth.targets - self.offset)
        backend = get_backend(self.backend)
        design = Design(shard.rows, shard.norms, self.goal.constant, backend, self.threads)
        return self.goal.problem(design, self.C, truth, shard.order, self.outputs // self.problems)


def answer(shard: Batch, asked: tuple[Posing, Sequence[tuple[int, Question]]]) -> list[Any]:
    posing, questions = asked
    return [question(posing.problem(shard, k)) for k, question in questions]


def add_answers(*shards: list[Any]) -> list[Any]:
    return [
        type(answers[0])(*(sum(field) for field in zip(*answers, strict=True)))
        for answers in zip(*shards, strict=True)
    ]


def slope(problem: Problem, W: Array, wanted: Curvature) -> Slope:
    response = _response(problem, W)
    image, h = problem.design.transposed_times(response.alpha), response.curvatures
    of_biases = _bias_curvature(h) if problem.free_bias else np.zeros(0)
    curvature = _curvature(problem, h, wanted)
    return Slope(response.loss, image, curvature, of_biases, problem.negligible)


def bound(problem: Problem, W: Array, shift: Array, scale: float) -> Bound:
    """Return α's worth and image, once a small shift of the biases has moved it; and scaled."""
    response = _response(problem, W)
    h = response.curvatures
    moved = h * (shift - (_shares(h) @ shift)[:, None]) if h.ndim == 2 else h * shift
    alpha = scale * (response.alpha - moved)
    return Bound(problem.dual(alpha, np.zeros_like(W)), problem.design.transposed_times(alpha))


def _response(problem: Problem, W: Array) -> Response:
    scores = problem.design.times(W, problem.order)
    return Response(problem, scores, np.zeros_like(scores), 0.0)


def _bias_curvature(h: Array) -> Any:
    if h.ndim == 2:
        return np.diag(h.sum(axis=0)) - h.T @ _shares(h)
    return h.sum().reshape(1, 1)


def _shares(h: Array) -> Array:
    shares: Array = h / h.sum(axis=1, keepdims=True)
    return shares


def _curvature(problem: Problem, h: Array, wanted: Curvature) -> Array:
    if wanted is Curvature.NONE:
        return np.zeros(0)
    hessian = Hessian(problem)
    hessian.most_rows = np.inf  # a round costs more than a sample would save
    hessian.update(h)
    hessian.own[:] = 0.0  # the client adds the penalty's, once
    if wanted is Curvature.WHOLE:
        return hessian.matrix()
    if wanted is Curvature.GRAM:
        return hessian.gram() / problem.outputs
    factors, design = np.zeros(len(h)), problem.design
    factors[hessian.chosen] = hessian.traces / problem.outputs
    diagonal = design.squares(hessian.chosen, factors[hessian.chosen])
    return np.stack([diagonal, design.constant * design.transposed_times(factors)])
