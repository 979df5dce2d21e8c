"""Newton's method on the primal: LIBLINEAR's types 0, 2, 5, 6 and 11, and the way out of a stall.

Each iteration takes the exact gradient, finds a direction from a model of the curvature, and
searches along it. Few unknowns are solved for directly, which no scaling of the columns can slow;
many, by conjugate gradients. After Galli and Lin, "A Study on Truncated Newton Methods for Linear
Classification" (2022).

A kinked loss has no curvature, so it is rounded off around the present α and solved, which gives a
better α, and so on: the augmented Lagrangian method. Its limit is the optimum of the true loss.
"""

import math
from dataclasses import replace

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.losses import Loss
from bolt_backends.loops.small_newton import SHARPENING

from .hessian import Hessian, conjugate_direction, direct_direction, matrix_cost
from .lasso import lasso_direction
from .line_search import Response
from .problem import Point, Problem, inner

_MARGINS = (Loss.HINGE, Loss.CRAMMER_SINGER)
SLOW = 0.1  # a gap that an iteration leaves more of calls for a larger sample
USUAL_CG_STEPS, MOST_CG_STEPS = 12, 1000
SOFTMAX_CG_STEPS = 40  # its curvature changes too fast to repay a closer solution


class Directions:
    """Finds each iteration's direction, and learns from the last how to find the next."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.hessian, self.direct = problem, Hessian(problem), False

    def find(self, W: Array, gradient: Array, curvatures: Array) -> Array:
        hessian = self.hessian
        hessian.update(curvatures)
        if self.problem.l1:
            return lasso_direction(hessian, W, gradient)
        cost = matrix_cost(self.problem, len(hessian.chosen), self.problem.outputs)
        affordable = cost / hessian.product_cost
        if affordable > USUAL_CG_STEPS and not self.direct:
            most = min(affordable, MOST_CG_STEPS)
            if self.problem.terms.loss == Loss.SOFTMAX and affordable > MOST_CG_STEPS:
                most = SOFTMAX_CG_STEPS
            direction, done = conjugate_direction(hessian, gradient, most)
            if done or affordable > MOST_CG_STEPS:
                return direction
            self.direct = True
        return direct_direction(hessian, gradient)


class Iterate:
    """Newton's present point, with its gradient and an estimate of its duality gap."""

    def __init__(self, problem: Problem, start: Point) -> None:
        self.problem, self.W, scores = problem, start.W.copy(), start.scores
        if scores is None:
            scores = problem.design.times(self.W, problem.order)
        self.alpha, self.image = np.zeros_like(scores), np.zeros_like(self.W)
        centres = self.alpha if start.alpha is None else start.alpha
        self.response = Response(problem, scores, centres, first_blur(problem, scores))

    def measure(self) -> None:
        problem, W, response = self.problem, self.W, self.response
        if problem.is_kinked:  # most rows' α stay at their bounds
            self.image += problem.design.transposed_times(response.alpha - self.alpha)
            self.alpha = response.alpha.copy()
        else:
            self.alpha, self.image = response.alpha, problem.design.transposed_times(response.alpha)
        self.gradient = problem.gradient(W, self.image)
        self.objective = self.rounded = response.loss + problem.penalty(W)
        self.gap = self.mismatch = 0.5 * inner(self.gradient, self.gradient)  # a smooth loss's gap
        if problem.is_kinked:
            self.objective = problem.primal(W, response.scores)
            self.gap = self.objective - problem.dual(self.alpha, self.image)
            if problem.free_bias:  # α is not balanced yet
                self.gap += float((0.5 * self.gradient[-1] - W[-1]) * self.gradient[-1])
        elif problem.l1:  # the part of the gap that takes no pass over the rows
            excess = max(1.0, float(np.abs(problem.penalised(self.image)).max(initial=0)))
            self.gap = abs(problem.penalty(W) - inner(W, self.image) / excess)
            self.mismatch = (excess - 1.0) * problem.penalty(W)

    def proven(self, tol: float) -> Point:
        """Return the point with its true gap."""
        problem, alpha, image = self.problem, self.alpha, self.image
        point = Point(self.W, self.response.scores, alpha, False, self.objective, self.gap)
        if problem.free_bias:
            change = problem.balancing(alpha)
            if change is None:
                return replace(point, gap=abs(self.objective))
            alpha, image = alpha + change, image + problem.design.transposed_times(change)
        if problem.free_bias or problem.l1:
            point.gap = self.objective - problem.dual(alpha, image)
        elif problem.terms.loss in _MARGINS and self.gap > tol * self.objective:
            # Where the classes separate, a huge C makes much of margins that rounding left short.
            W, scores = self.W * (1 + tol / 4), self.response.scores * (1 + tol / 4)
            if (gain := self.objective - problem.primal(W, scores)) > 0:
                return Point(W, scores, alpha, False, self.objective - gain, self.gap - gain)
        return point


def newton(problem: Problem, start: Point, tol: float, max_iter: int, represent: bool) -> Point:
    """Iterate to the tolerance and, if asked to `represent`, until W = Xᵀ·α within it too."""
    here, directions = Iterate(problem, start), Directions(problem)
    response, iterations, last_error, stuck = here.response, start.iterations, math.inf, 0
    while True:
        here.measure()
        allowance, error = problem.allowance(here.objective, tol), max(here.gap, here.mismatch)
        matches = not represent or here.mismatch <= 0.5 * tol**2 * inner(here.W, here.W)
        last = stuck > 1 or iterations >= max_iter
        if last or (matches and (here.gap <= allowance or problem.terms.loss in _MARGINS)):
            point = here.proven(tol)
            if last or point.gap <= problem.allowance(point.objective, tol):
                methods = tuple(dict.fromkeys([*start.methods, "l1" if problem.l1 else "newton"]))
                return replace(point, iterations=iterations, methods=methods)
        iterations += 1
        from_rounding = here.gap - here.mismatch if problem.is_kinked else 0.0
        solved = stuck or here.mismatch < min(from_rounding, 0.1 * abs(here.rounded))
        if solved and from_rounding > allowance / 2:
            response.round_off(
                here.alpha, response.blur * SHARPENING if not stuck else response.blur
            )
            stuck = 0
            continue
        if error > SLOW * last_error:
            directions.hessian.most_rows *= 2
        direction = directions.find(here.W, here.gradient, response.curvatures)
        here.W += response.search(here.W, direction, here.gradient) * direction
        gain = here.rounded - response.loss - problem.penalty(here.W)
        idle = gain <= 1e-15 * abs(here.rounded) and error > last_error / 2
        stuck, last_error = stuck + 1 if idle and directions.hessian.is_whole else 0, error


def first_blur(problem: Problem, scores: Array) -> float:
    if problem.terms.loss == Loss.EPSILON_INSENSITIVE:
        return float(np.abs(problem.terms.targets[problem.order]).mean()) or 1.0
    if problem.terms.loss == Loss.ONE_CLASS:
        return 0.1 * float(np.abs(scores[problem.order]).mean()) or 1.0
    # Beside a huge C·‖x‖², a blur of 1 would turn the scores' rounding errors into large α.
    return max(1.0, 1e-5 * problem.stiffness) if problem.is_kinked else 0.0
