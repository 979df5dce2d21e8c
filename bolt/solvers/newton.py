"""Newton's method on the primal: LIBLINEAR's types 0, 2, 5, 6 and 11, and the way out of a stall.

    P(W) = R(W) + L(W),    L = Σ cost·loss(score, target),    ∇L = -Xᵀ·α

Each iteration takes the exact gradient, finds a direction from a model of the curvature, and
searches along it, until the duality gap is within the tolerance. After Galli and Lin, "A Study on
Truncated Newton Methods for Linear Classification" (2022).

The penalty R is handled here. The rows are reached only through a `TotalLoss`, which is
`LocalLoss` for rows in memory, and `bolt.distributed.sums.SummedLoss` for a cluster's. Whatever
reads the rows is awaited, so that on a cluster the problems of many classes can share each round.
No event loop is involved: the caller steps the coroutine itself.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.small_newton import FLAT_ENOUGH, is_no_higher, next_trial

from .problem import Point, Problem, allowed_gap, inner

PATIENCE = 5  # Newton steps; near rounding's limit the error rises and falls for a few
_MOST_TRIALS = 60
_SUFFICIENT_DECREASE = 1e-4  # Armijo's constant
_LEAST_GAIN = 1e-15  # of the objective; any less is rounding


class Evaluation(NamedTuple):
    """L at some weights. A kinked loss is smoothed, and α is that of the smoothed loss."""

    W: Array
    loss: float
    smoothed_loss: float
    image: Array  # Xᵀ·α
    negligible: float  # see `Problem.negligible`
    smoothing_gap: float = 0.0  # the part of the duality gap that is due to the smoothing


class Trial(NamedTuple):
    """The smoothed L at a point on a line, with its first two derivatives along the line."""

    W: Array
    direction: Array  # from the start to W, which a constraint may have bent
    loss: float
    slope: float
    curvature: float  # 0 if it is not known
    accept: Callable[[], Evaluation]  # moves there; for the latest trial only


Line = Callable[[float], Awaitable[Trial]]


class Iterate:
    """P at some weights, with its gradient and what those tell of the duality gap."""

    def __init__(self, problem: Problem, at: Evaluation) -> None:
        self.at, self.W, penalty = at, at.W, problem.penalty(at.W)
        self.objective, self.smoothed = at.loss + penalty, at.smoothed_loss + penalty
        self.gradient = problem.gradient(at.W, at.image)  # without an L1 penalty's
        # The residual is what more steps would remove, and the error measures their progress.
        # The estimate is the gap itself, unless L1 or a free bias leaves α infeasible.
        if problem.l1:
            excess = problem.l1_excess(at.image)
            slackness = abs(penalty - inner(at.W, at.image) / excess)
            self.residual = (excess - 1.0) * penalty
            self.gap_estimate = slackness + 0.5 * (1 - 1 / excess) ** 2 * at.loss
            self.error = max(slackness, self.residual)
        else:
            self.residual = 0.5 * inner(self.gradient, self.gradient)
            self.gap_estimate = self.residual + at.smoothing_gap
            self.error = max(self.gap_estimate, self.residual)


class TotalLoss(ABC):
    """All that Newton's method asks of the rows."""

    problem: Problem  # gives the penalty and the shape
    method: str  # for `Solution.solver`
    is_remote: bool  # whether each trial, and each dual objective, costs a round on a cluster

    @property
    @abstractmethod
    def patience(self) -> float:
        """How many steps in a row may make no progress before more are of no use."""

    @abstractmethod
    async def start(self) -> Evaluation:
        """Evaluate L at the first weights."""

    @abstractmethod
    def direction(self, here: Iterate) -> Array:
        """Return a descent direction, in which a step of 1 is the first to try."""

    @abstractmethod
    def line(self, here: Iterate, direction: Array) -> Line:
        """Return what evaluates L at a step of any size."""

    @abstractmethod
    async def dual_objective(self, here: Iterate) -> float:
        """Return D at a feasible α near the present one: a lower bound on the optimum."""

    def resmoothed(self, here: Iterate, allowance: float, stalled: bool) -> Evaluation | None:
        """Smooth a kinked loss anew, if that is what keeps the gap open."""
        return None

    def completed(self, point: Point, tol: float) -> Point:
        """Add to a result whatever only the rows can tell."""
        return point


async def minimise(
    loss: TotalLoss, tol: float, max_iter: int, represent: bool = False, iterations: int = 0
) -> Point:
    """Iterate to the tolerance and, if asked to `represent`, until W = Xᵀ·α within it too."""
    problem = loss.problem
    here = Iterate(problem, await loss.start())
    stall, check_below = _Stall(here), math.inf
    while True:
        allowance = allowed_gap(here.objective, here.at.negligible, tol)
        near = here.gap_estimate <= min(allowance, check_below) or problem.has_margin
        represented = not represent or here.residual <= 0.5 * tol**2 * inner(here.W, here.W)
        last = stall.steps >= loss.patience or iterations >= max_iter
        if last or (near and (represented or stall.steps > 1)):  # rounding may forbid the match
            point = await _with_duality_gap(loss, here, tol)
            converged = point.gap <= allowed_gap(point.objective, here.at.negligible, tol)
            if last or converged:
                return replace(point, iterations=iterations, converged=converged)
            if loss.is_remote:  # the estimate was too low, so do not spend rounds on it too soon
                check_below = here.gap_estimate / 2
        iterations += 1
        if resmoothed := loss.resmoothed(here, allowance, stall.steps > 0):
            here = Iterate(problem, resmoothed)
            stall = _Stall(here)
        else:
            here = Iterate(problem, await _line_search(loss, here, loss.direction(here)))
            stall.observe(here)


async def _with_duality_gap(loss: TotalLoss, here: Iterate, tol: float) -> Point:
    gap = here.gap_estimate
    if loss.problem.free_bias or loss.problem.l1:
        gap = here.objective - await loss.dual_objective(here)
    point = Point(here.W, objective=here.objective, gap=gap, methods=(loss.method,))
    return loss.completed(point, tol)


class _Stall:
    """Counts the steps since one lowered the objective by more than rounding, or halved the error.

    Near the optimum the objective's changes are lost in rounding long before the gradient's are.
    """

    def __init__(self, here: Iterate) -> None:
        self.steps, self._objective, self._error = 0, here.smoothed, here.error

    def observe(self, here: Iterate) -> None:
        self.steps += 1
        if here.smoothed < self._objective - _LEAST_GAIN * abs(self._objective):
            self.steps, self._objective, self._error = 0, here.smoothed, here.error
        elif here.error < self._error / 2:
            self.steps, self._error = 0, here.error


async def _line_search(loss: TotalLoss, here: Iterate, direction: Array) -> Evaluation:
    """Move along a direction, or stay if no step goes down.

    Local trials are cheap, so they go on to near the lowest point: by Newton's method on the slope,
    or by bisection when that goes astray. Remote ones backtrack to the first sufficient decrease.
    """
    problem, line = loss.problem, loss.line(here, direction)
    w, d = problem.penalised(here.W), problem.penalised(direction)
    descent = -inner(here.gradient, direction)
    if problem.l1:
        descent -= inner(np.where(w == 0, np.sign(d), np.sign(w)), d)
    t, low, high = 1.0, 0.0, math.inf
    for _ in range(_MOST_TRIALS if descent > 0 else 0):
        trial = await line(t)
        value, slope, curvature = _with_penalty(problem, here, trial)
        decrease = here.smoothed - value
        if loss.is_remote:  # where rounding hides the decrease, only the slope can tell
            enough = decrease >= _SUFFICIENT_DECREASE * t * descent or slope < descent / 2
        elif problem.l1 and slope < 0:  # the penalty has a kink wherever a weight reaches zero
            jump = 2 * float(np.abs(d[problem.penalised(trial.W) == 0]).sum())
            enough = t != 1 or slope + jump >= -FLAT_ENOUGH * descent
        else:
            enough = abs(slope) <= FLAT_ENOUGH * descent
        lower = is_no_higher(value, here.smoothed)
        if lower and enough:
            return trial.accept()
        low, high = (t, high) if slope < 0 and lower else (low, t)
        if loss.is_remote:
            t *= _backtracking_factor(t * descent, decrease)
        else:
            t = next_trial(t, slope, curvature, low, high)
    return (await line(0.0)).accept()


def _backtracking_factor(expected: float, decrease: float) -> float:
    """Aim at the lowest point of the parabola that fits, given the decrease of a straight line."""
    lowest = expected / (2 * (expected - decrease)) if expected > decrease else 0.0
    return min(max(lowest, 0.1), 0.5)


def _with_penalty(problem: Problem, here: Iterate, trial: Trial) -> tuple[float, float, float]:
    """Return P at a trial, with its derivatives along the line: at a kink, those from before it."""
    w, d = problem.penalised(trial.W), problem.penalised(trial.direction)
    value = trial.loss + problem.penalty(trial.W)
    if problem.l1:
        signs = np.sign(np.where(w == 0, problem.penalised(here.W), w))
        return value, trial.slope + inner(signs, d), trial.curvature
    slope = trial.slope + inner(w, d) + problem.due * float(trial.direction[-1].sum())
    return value, slope, trial.curvature + inner(d, d)
