"""The loss summed over a cluster's shards, for the Newton method of `bolt.solvers.newton`.

`SummedLoss` runs on the client. It asks a question, which every worker answers from its own rows,
and is sent the sum of the answers. Each question costs a round, so it asks as few as it can: few
weights take Newton steps on the summed Hessian, and many take L-BFGS steps, preconditioned by a
summary of it.
"""

import math
from collections.abc import Callable, Generator
from enum import Enum, auto
from functools import partial
from types import coroutine
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.losses import Loss
from bolt_backends.loops.small_newton import DAMPING, ROUNDING

from ..solvers.hessian import DIAGONAL_SHARE, Hessian, solve_scaled
from ..solvers.lasso import lasso_direction
from ..solvers.lbfgs import LBFGS, pairs_kept
from ..solvers.local_loss import RowLosses
from ..solvers.newton import PATIENCE, Evaluation, Iterate, Line, TotalLoss, Trial
from ..solvers.problem import Point, Problem, alpha_shift, bias_hessian, inner, require_finite

Answer = TypeVar("Answer")
Question = Callable[[Problem], Any]  # its answer is a named tuple of numbers and arrays

LARGEST_MATRIX = 1024  # weights; its 8 MB travel from every worker
_LBFGS_PATIENCE = 20  # it converges linearly, so halving the error may take many steps


class Curvature(Enum):
    """How much of the loss's Hessian to add up. Classes share the last two, by their mean."""

    NONE = auto()
    WHOLE = auto()
    GRAM = auto()
    ARROW = auto()  # the Gram matrix's diagonal, and its row for the bias


class LossSums(NamedTuple):
    loss: float
    image: Array  # Xᵀ·α
    curvature: Array
    bias_hessian: Array  # if the biases are free
    negligible: float


class DualSums(NamedTuple):
    dual_loss: float
    image: Array


# On the workers.


def loss_sums(problem: Problem, W: Array, wanted: Curvature) -> LossSums:
    rows = RowLosses(problem, Point(W))
    image, h = problem.design.transposed_times(rows.alpha), rows.curvatures
    of_biases = bias_hessian(h) if problem.free_bias else np.zeros(0)
    curvature = _curvature(problem, h, wanted)
    return LossSums(rows.total, image, curvature, of_biases, problem.negligible)


def dual_sums(problem: Problem, W: Array, shift: Array, scale: float) -> DualSums:
    """Move α as a small shift of the biases would, scale it, and return its parts of the dual."""
    rows = RowLosses(problem, Point(W))
    alpha = scale * (rows.alpha + alpha_shift(rows.curvatures, shift))
    return DualSums(problem.dual_loss(alpha), problem.design.transposed_times(alpha))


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


# On the client.


@coroutine
def _ask(question: Callable[[Problem], Answer]) -> Generator[Question, Any, Answer]:
    """Hand a question to whoever steps the solver, and wait for the summed answer."""
    answer: Answer = yield question
    return answer


def numbers_kept(problem: Problem) -> int:
    """Return about how many numbers the client holds while it solves a problem of this shape."""
    size = problem.design.width * problem.outputs
    return 8 * size**2 if size <= LARGEST_MATRIX else size * pairs_kept(size)


class SummedLoss(TotalLoss):
    """`problem` gives the penalty and the shape. Its own rows are never read."""

    is_remote = True

    def __init__(self, problem: Problem, start: Array) -> None:
        self.problem, self._first, self._steps = problem, start, 0
        if start.size <= LARGEST_MATRIX:
            self.method, self._kind, self._lbfgs = "newton", Curvature.WHOLE, None
        else:
            self.method, self._lbfgs = "lbfgs", LBFGS(problem)
            self._kind = Curvature.GRAM if len(start) <= LARGEST_MATRIX else Curvature.ARROW
        self._own = problem.penalty_mask().T.ravel() & (not problem.l1)  # the penalty's curvature

    @property
    def patience(self) -> float:
        return PATIENCE if self._lbfgs is None else _LBFGS_PATIENCE

    async def start(self) -> Evaluation:
        sums = await _ask(partial(loss_sums, W=self._first, wanted=self._kind))
        require_finite(sums.loss + inner(sums.image, sums.image))
        return self._move(self._first, sums)

    def _move(self, W: Array, sums: LossSums) -> Evaluation:
        self._sums = sums
        return Evaluation(W, sums.loss, sums.loss, sums.image, sums.negligible)

    def direction(self, here: Iterate) -> Array:
        self._steps += 1
        curvature = self._sums.curvature
        if self._lbfgs is not None:
            if curvature.size:
                self._precondition = self._approximate_inverse(curvature)
            return self._lbfgs.direction(here.W, here.gradient, self._precondition)
        hessian = _SummedHessian(self.problem, self._with_penalty(curvature))
        if self.problem.l1:
            return lasso_direction(hessian, here.W, here.gradient)
        return hessian.newton_direction(here.gradient)

    def line(self, here: Iterate, direction: Array) -> Line:
        # A trial brings all that the next iteration needs, so an accepted step is one round.
        # A preconditioner is renewed after steps 1, 2, 4, 8 and so on.
        lbfgs = self._lbfgs
        wanted = self._kind if lbfgs is None or self._steps.bit_count() == 1 else Curvature.NONE

        async def trial(t: float) -> Trial:
            W = here.W + t * direction if lbfgs is None else lbfgs.moved(here.W, t * direction)
            sums = await _ask(partial(loss_sums, W=W, wanted=wanted))
            chord = (W - here.W) / (t or 1.0)
            slope = -inner(sums.image, chord)
            return Trial(W, chord, sums.loss, slope, 0.0, partial(self._move, W, sums))

        return trial

    async def dual_objective(self, here: Iterate) -> float:
        """Make α sum to 0 for a free bias, and scale it until |Xᵀ·α| ≤ 1 for L1."""
        problem, image, shift = self.problem, here.at.image, np.zeros(self.problem.outputs)
        if problem.free_bias:
            curvature = self._sums.bias_hessian
            shift = np.linalg.lstsq(curvature, np.ravel(image[-1]), rcond=1e-14)[0]
            reach = np.ptp(shift) if problem.is_joint else abs(shift[0])
            if not curvature.any() or (reach > 1 and problem.terms.loss != Loss.SQUARED):
                return 0.0  # α would leave its bounds; no objective is below 0
            dual, image = await _ask(partial(dual_sums, W=here.W, shift=shift, scale=1.0))
        if problem.l1:
            scale = 1 / problem.l1_excess(image)
            dual, _ = await _ask(partial(dual_sums, W=here.W, shift=shift, scale=scale))
        else:
            dual -= 0.5 * inner(problem.penalised(image), problem.penalised(image))
        return max(float(dual), 0.0)

    def _with_penalty(self, curvature: Array) -> Array:
        """Add the L2 penalty's curvature, and some wherever there would be none."""
        own, diagonal = self._own[: len(curvature)], curvature.diagonal()
        added = np.where(own | (diagonal > 0), own + DAMPING * diagonal, 1.0)
        whole: Array = curvature + np.diag(added)
        return whole

    def _approximate_inverse(self, curvature: Array) -> Callable[[Array], Array]:
        if self._kind is Curvature.GRAM:
            inverse = solve_scaled(self._with_penalty(curvature), np.eye(len(curvature)))
            return lambda v: inverse @ v
        # Scale each column by its variance, and take its mean out through the bias.
        squares, edge = curvature * (1.0 if self.problem.l1 else DIAGONAL_SHARE)
        own = self._own[: len(squares)]
        means = edge[:-1] / ((squares[-1] + own[-1]) or 1.0) * (not self.problem.l1)
        squares[:-1] = np.maximum(squares[:-1] - means * edge[:-1], ROUNDING * squares[:-1])
        diagonal = np.where(own | (squares > 0), squares + own, 1.0)

        def divide(v: Array) -> Array:
            u = v.copy()
            u[:-1] -= np.multiply.outer(means, v[-1])
            u = np.ascontiguousarray((u.T / diagonal).T)
            u[-1] -= np.einsum("i,i...", means, u[:-1])
            return u

        return divide


class _SummedHessian(Hessian):
    """A Hessian that the workers have written out, so that a direct solve is always the cheaper."""

    product_cost = math.inf

    def __init__(self, problem: Problem, matrix: Array) -> None:
        super().__init__(problem)
        self.chosen, self._matrix = problem.order, matrix

    def matrix(self) -> Array:
        return self._matrix
