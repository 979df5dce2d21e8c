"""Minimising a smooth problem from sums alone, in as few rounds as may be.

Few unknowns take Newton steps on the summed Hessian. Many take L-BFGS steps (Nocedal, 1980), from
a summed estimate of it; under L1, they keep to one orthant at a time (Andrew and Gao, 2007).
The end is proven by a duality gap, as on one machine.

Each method that needs the rows is a generator, which yields a question and is sent the summed
answer. So the problems of many classes can share their rounds.
"""

import math
from collections import deque
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.losses import Loss

from ..errors import DataError
from ..solvers.hessian import DIAGONAL_SHARE, Hessian, direct_direction, solve_scaled
from ..solvers.lasso import lasso_direction
from ..solvers.problem import Point, Problem, inner
from .sums import Curvature, Question, Slope, bound, slope

Result = TypeVar("Result")
Asking = Generator[Question, Any, Result]

LARGEST_MATRIX = 1024  # unknowns; its 8 MB travel from every worker
MOST_PAIRS, FEWEST_PAIRS, PAIRS_BYTES = 30, 5, 1 << 28
_SUFFICIENT, _ROUNDING, _DAMPING = 1e-4, 1e-13, 1e-14
_MOST_TRIALS, _MOST_IDLE = 30, 10


class Iterate(NamedTuple):
    W: Array
    objective: float
    smooth: Array  # the gradient, but for an L1 penalty's
    gradient: Array  # with L1, the shortest subgradient
    sums: Slope


class Descent:
    """`problem` gives the penalty and the shape. Its own rows are never read."""

    def __init__(self, problem: Problem, tol: float, max_iter: int) -> None:
        self.problem, self.tol, self.max_iter = problem, tol, max_iter
        width, size = problem.design.width, problem.design.width * problem.outputs
        self.is_newton = size <= LARGEST_MATRIX
        affordable = min(max(PAIRS_BYTES // (16 * size), FEWEST_PAIRS), MOST_PAIRS)
        room = 0 if self.is_newton else affordable
        self.pairs: deque[tuple[Array, Array]] = deque(maxlen=room)
        if width > LARGEST_MATRIX:
            self.kind, self.numbers = Curvature.ARROW, size * room  # about as many as it keeps
        else:
            self.kind = Curvature.WHOLE if self.is_newton else Curvature.GRAM
            self.numbers = 8 * size**2 if self.is_newton else size * room
        self.penalised = np.zeros(problem.zeros(width).shape, bool)
        problem.penalised(self.penalised)[:] = True
        self._own = self.penalised.T.ravel() & (not problem.l1)  # the penalty's own curvature

    def solve(self, W: Array) -> Asking[Point]:
        here = yield from self._visit(W, True)
        if not math.isfinite(here.objective + inner(here.gradient, here.gradient)):
            raise DataError("the objective overflowed; scale down C, the features or the targets")
        iterations, idle, trust, least = 0, 0, 1.0, math.inf
        while True:
            allowance = self.tol * max(abs(here.objective), here.sums.negligible)
            last = idle >= _MOST_IDLE or iterations >= self.max_iter
            estimate = self._estimate(here)
            if last or estimate <= trust * allowance:
                gap = yield from self._gap(here)
                if last or gap <= allowance:
                    name = "newton" if self.is_newton else "lbfgs"
                    point = Point(here.W, objective=here.objective, gap=gap, methods=(name,))
                    point.iterations, self.converged = iterations, gap <= allowance
                    return point
                trust = 0.5 * estimate / allowance
            iterations += 1
            there = yield from self._search(here, self.is_newton or iterations.bit_count() == 1)
            gained = here.objective - there.objective > _ROUNDING * abs(here.objective)
            if gained or estimate < least:
                idle = 0
            elif there is here:  # no step could be found, so it is no use to try again
                idle = _MOST_IDLE
            else:
                idle += 1
            here, least = there, min(least, estimate)

    def _visit(self, W: Array, curved: bool) -> Asking[Iterate]:
        sums = yield partial(slope, W=W, wanted=self.kind if curved else Curvature.NONE)
        gradient = smooth = self.problem.gradient(W, sums.image)
        if self.problem.l1:
            held = np.where(W == 0, np.clip(-smooth, -1.0, 1.0), np.sign(W))
            gradient = smooth + self.penalised * held
        return Iterate(W, sums.loss + self.problem.penalty(W), smooth, gradient, sums)

    # The proof.

    def _estimate(self, here: Iterate) -> float:
        """Return the gap as far as it is known without another round."""
        if not self.problem.l1:
            return 0.5 * inner(here.gradient, here.gradient)
        image, excess = here.sums.image, self._excess(here.sums.image)
        slack = abs(self.problem.penalty(here.W) - inner(here.W, image) / excess)
        return slack + (1 - 1 / excess) ** 2 * here.sums.loss

    def _excess(self, image: Array) -> float:
        return max(1.0, float(np.abs(self.problem.penalised(image)).max(initial=0)))

    def _gap(self, here: Iterate) -> Asking[float]:
        """Find a feasible α: one that sums to 0 for a free bias, and has |Xᵀ·α| ≤ 1 for L1."""
        problem, shift = self.problem, np.zeros(self.problem.outputs)
        if not (problem.free_bias or problem.l1):
            return self._estimate(here)
        if problem.free_bias:
            curvature, excess = here.sums.of_biases, np.ravel(here.sums.image[-1])
            shift = np.linalg.lstsq(curvature, excess, rcond=1e-14)[0]
            reach = np.ptp(shift) if problem.is_joint else abs(shift[0])
            if not curvature.any() or (reach > 1 and problem.terms.loss != Loss.SQUARED):
                return abs(here.objective)  # α would leave its bounds; no objective is below 0
        worth, image = yield partial(bound, W=here.W, shift=shift, scale=1.0)
        if problem.l1:
            worth, _ = yield partial(bound, W=here.W, shift=shift, scale=1 / self._excess(image))
        else:
            worth -= 0.5 * inner(problem.penalised(image), problem.penalised(image))
        return min(here.objective - float(worth), abs(here.objective))

    # The steps.

    def _search(self, here: Iterate, curved: bool) -> Asking[Iterate]:
        """Step along the next direction, shortening it until the objective falls."""
        direction, t = self._direction(here), 1.0
        for _ in range(_MOST_TRIALS):
            there = yield from self._visit(self._moved(here, t * direction), curved)
            step = there.W - here.W
            fall, rise = self._promised_fall(here, there.W), there.objective - here.objective
            level = rise <= _ROUNDING * abs(here.objective)  # then only the slope can tell
            enough = rise <= -_SUFFICIENT * fall or inner(there.gradient, step) < fall / 2
            if fall > 0 and level and enough:
                self.pairs.append((step, there.smooth - here.smooth))
                return there
            if not step.any():
                break
            best = fall / (2 * (rise + fall)) if rise + fall > 0 else 0.0  # of a parabola
            t *= min(max(best, 0.1), 0.5)
        return here

    def _promised_fall(self, here: Iterate, W: Array) -> float:
        fall = -inner(here.smooth, W - here.W)
        if self.problem.l1:
            fall += float(self.problem.penalised(np.abs(here.W) - np.abs(W)).sum())
        return fall

    def _moved(self, here: Iterate, step: Array) -> Array:
        W = here.W + step
        if self.problem.l1 and not self.is_newton:
            orthant = np.where(here.W == 0, -here.gradient, here.W)
            W[self.penalised & (W * orthant <= 0)] = 0.0
        return W

    def _direction(self, here: Iterate) -> Array:
        curvature = here.sums.curvature
        if not self.is_newton:
            if curvature.size:
                self._smoothed = self._approximate_inverse(curvature)
            return self._quasi_newton(here)
        hessian = _Summed(self.problem, self._with_penalty(curvature))
        if self.problem.l1:
            return lasso_direction(hessian, here.W, here.smooth)
        return direct_direction(hessian, here.gradient)

    def _quasi_newton(self, here: Iterate) -> Array:
        """Return -H⁻¹·gradient by the two-loop recursion, over the weights that may move."""
        pairs: Any = self.pairs
        if self.problem.l1:
            free = (here.W != 0) | (here.gradient != 0) | ~self.penalised
            pairs = [(s * free, y * free) for s, y in pairs]
        bent = [(s, y, sy) for s, y in pairs if (sy := inner(s, y)) > 0]
        direction, shares = -here.gradient, []
        for s, y, sy in reversed(bent):
            shares.append(inner(s, direction) / sy)
            direction -= shares[-1] * y
        direction = self._smoothed(direction)
        if bent:
            _, y, sy = bent[-1]
            direction *= sy / inner(y, self._smoothed(y))
        for s, y, sy in bent:
            direction += (shares.pop() - inner(y, direction) / sy) * s
        return direction

    def _with_penalty(self, curvature: Array) -> Array:
        """Add the L2 penalty's curvature, and some wherever there would be none."""
        own, diagonal = self._own[: len(curvature)], curvature.diagonal()
        added = np.where(own | (diagonal > 0), own + _DAMPING * diagonal, 1.0)
        whole: Array = curvature + np.diag(added)
        return whole

    def _approximate_inverse(self, curvature: Array) -> Callable[[Array], Array]:
        if self.kind is Curvature.GRAM:
            inverse = solve_scaled(self._with_penalty(curvature), np.eye(len(curvature)))
            return lambda v: inverse @ v
        # Scale each column by its variance, and take its mean out through the bias.
        squares, edge = curvature * (1.0 if self.problem.l1 else DIAGONAL_SHARE)
        own = self._own[: len(squares)]
        means = edge[:-1] / ((squares[-1] + own[-1]) or 1.0) * (not self.problem.l1)
        squares[:-1] = np.maximum(squares[:-1] - means * edge[:-1], _ROUNDING * squares[:-1])
        diagonal = np.where(own | (squares > 0), squares + own, 1.0)

        def divide(v: Array) -> Array:
            u = v.copy()
            u[:-1] -= np.multiply.outer(means, v[-1])
            u = np.ascontiguousarray((u.T / diagonal).T)
            u[-1] -= np.einsum("i,i...", means, u[:-1])
            return u

        return divide


class _Summed(Hessian):
    """A Hessian that the workers have written out, for one machine's ways to find a direction."""

    product_cost = math.inf

    def __init__(self, problem: Problem, matrix: Array) -> None:
        super().__init__(problem)
        self.chosen, self.is_whole, self._matrix = problem.order, np.True_, matrix

    def matrix(self) -> Array:
        return self._matrix
