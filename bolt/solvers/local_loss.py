"""Newton's method on rows in memory. Scores are linear in the step, so no trial reads the rows.

A kinked loss has no curvature, so it is smoothed around the present α and solved, which gives a
better α, and so on: the augmented Lagrangian method. Its limit is the optimum of the true loss.
"""

import math
from dataclasses import replace

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops import class_duals, duals
from bolt_backends.loops.losses import Loss
from bolt_backends.loops.small_newton import SHARPENING, should_sharpen

from .hessian import Hessian
from .lasso import lasso_direction
from .newton import PATIENCE, Evaluation, Iterate, Line, TotalLoss, Trial, minimise
from .problem import Point, Problem, inner

SLOW = 0.1  # an error that an iteration leaves more of calls for a larger sample


def newton(problem: Problem, start: Point, tol: float, max_iter: int, represent: bool) -> Point:
    """Run `minimise` from a point. Local rows never make it wait, so one step runs it all."""
    try:
        minimise(LocalLoss(problem, start), tol, max_iter, represent, start.iterations).send(None)
    except StopIteration as end:
        point: Point = end.value
    return replace(point, methods=tuple(dict.fromkeys(start.methods + point.methods)))


def first_smoothing(problem: Problem, scores: Array) -> float:
    """Return the width, in the score, over which a kink is smoothed at first."""
    if problem.terms.loss == Loss.EPSILON_INSENSITIVE:
        return float(np.abs(problem.terms.targets[problem.order]).mean()) or 1.0
    if problem.terms.loss == Loss.ONE_CLASS:
        return 0.1 * float(np.abs(scores[problem.order]).mean()) or 1.0
    # Beside a huge C·‖x‖², a width of 1 would turn the scores' rounding errors into large α.
    return max(1.0, 1e-5 * problem.stiffness) if problem.is_kinked else 0.0


class RowLosses:
    """Each row's score, with its α and curvature there, and the total of the smoothed losses."""

    def __init__(self, problem: Problem, start: Point) -> None:
        self.problem, scores = problem, start.scores
        self.scores = problem.design.times(start.W, problem.order) if scores is None else scores
        self.alpha, self.curvatures = np.zeros_like(self.scores), np.zeros_like(self.scores)
        centres = np.zeros(self.scores.shape) if start.alpha is None else start.alpha
        self.smooth(centres, first_smoothing(problem, self.scores))

    def smooth(self, centres: Array, smoothing: float) -> None:
        """Smooth a kinked loss around these α, over this width in the score."""
        self.centres, self.smoothing = centres, smoothing
        self.total = self.along(self.scores, 0.0)[0]

    def along(self, slopes: Array, t: float) -> tuple[float, float, float]:
        """Write α and the curvatures at scores + t·slopes. Return the total and its derivatives."""
        line = duals.Line(self.scores.ravel(), slopes.ravel(), self.centres.ravel(), self.smoothing)
        loops, out = (duals.respond, class_duals.respond_by_class), (self.alpha, self.curvatures)
        total, slope, curvature = self.problem.over_rows(*loops, line, t, *out, room=True)
        return total, slope, curvature


class LocalLoss(TotalLoss):
    is_remote = False

    def __init__(self, problem: Problem, start: Point) -> None:
        self.problem, self.method = problem, "l1" if problem.l1 else "newton"
        self._first, self._rows = start.W, RowLosses(problem, start)
        self._hessian, self._last_error = Hessian(problem), math.inf
        # α and Xᵀ·α at the present weights. The rows' own α follows the trials.
        self._alpha, self._image = np.zeros(self._rows.scores.shape), np.zeros(start.W.shape)

    @property
    def patience(self) -> float:
        # A sampled Hessian grows when progress is slow, so it is too soon to give up.
        return PATIENCE if self._hessian.is_whole else math.inf

    async def start(self) -> Evaluation:
        return self._evaluate(self._first)

    def _evaluate(self, W: Array) -> Evaluation:
        problem, rows = self.problem, self._rows
        if not problem.is_kinked:
            self._alpha, self._image = rows.alpha, problem.design.transposed_times(rows.alpha)
            return Evaluation(W, rows.total, rows.total, self._image, problem.negligible)
        # Most rows' α stay at their bounds, and those rows need not be read.
        self._image += problem.design.transposed_times(rows.alpha - self._alpha)
        self._alpha, loss = rows.alpha.copy(), problem.loss(rows.scores)
        smoothing_gap = loss - problem.dual_loss(self._alpha) + inner(W, self._image)
        return Evaluation(W, loss, rows.total, self._image, problem.negligible, smoothing_gap)

    def direction(self, here: Iterate) -> Array:
        hessian = self._hessian
        if here.error > SLOW * self._last_error:
            hessian.most_rows *= 2
        self._last_error = here.error
        hessian.update(self._rows.curvatures)
        if self.problem.l1:
            return lasso_direction(hessian, here.W, here.gradient)
        return hessian.newton_direction(here.gradient)

    def line(self, here: Iterate, direction: Array) -> Line:
        rows, slopes = self._rows, self.problem.design.times(direction, self.problem.order)

        async def trial(t: float) -> Trial:
            W, (total, slope, curvature) = here.W + t * direction, rows.along(slopes, t)

            def accept() -> Evaluation:
                rows.total = total
                rows.scores += np.multiply(slopes, t, out=slopes)
                return self._evaluate(W)

            return Trial(W, direction, total, slope, curvature, accept)

        return trial

    async def dual_objective(self, here: Iterate) -> float:
        problem, alpha, image = self.problem, self._alpha, here.at.image
        if not problem.free_bias:
            return problem.dual(alpha, image)
        change = problem.balancing(alpha)
        if change is None:
            return 0.0  # no objective is below it
        return problem.dual(alpha + change, image + problem.design.transposed_times(change))

    def resmoothed(self, here: Iterate, allowance: float, stalled: bool) -> Evaluation | None:
        gap, rows = here.at.smoothing_gap, self._rows
        if not should_sharpen(gap, 0.0 if stalled else here.residual, here.smoothed, allowance):
            return None
        rows.smooth(self._alpha, rows.smoothing * (1.0 if stalled else SHARPENING))
        return self._evaluate(here.W)

    def completed(self, point: Point, tol: float) -> Point:
        point = replace(point, scores=self._rows.scores, alpha=self._alpha)
        if self.problem.has_margin and point.gap > tol * point.objective:
            # Where the classes separate, a huge C makes much of margins that rounding left short.
            W, scores = point.W * (1 + tol / 4), self._rows.scores * (1 + tol / 4)
            if (gain := point.objective - self.problem.primal(W, scores)) > 0:
                objective, gap = point.objective - gain, point.gap - gain
                return replace(point, W=W, scores=scores, objective=objective, gap=gap)
        return point
