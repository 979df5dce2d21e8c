"""Choosing a method, and changing it when it stalls.

Dual descent takes passes in proportion to cost·‖x‖², and Newton's method a number that depends
little on the data. So descent goes first if it should be the quicker, and hands its α over once it
has taken as long as Newton's method would have. The total is then within about twice the better.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.duals import clip_duals
from bolt_backends.loops.losses import Loss

from .dual import Descent, descend
from .hessian import CALL_COST, first_sample, matrix_cost
from .local_loss import RowLosses, newton
from .one_class import spread_start, trade
from .problem import Point, Problem, inner
from .small import is_small, iteration_cost, solve_small

METHODS = ("auto", "dual", "newton")
_ROWS_TO_FIT, _C_STEP = 10, 5.0
_BLAS_SHARE, _TINY = 0.2, 12
_DESCENT_CALLS = 8  # trips through Python
_LOG_LOSSES = (Loss.LOG, Loss.SOFTMAX)  # descent can set none of their rows aside
_ALPHA_LOSSES = (Loss.SQUARED_HINGE, Loss.SQUARED_EPSILON_INSENSITIVE)  # beside the kinked ones


@dataclass(frozen=True)
class Plan:
    method: str
    tol: float
    max_iter: int
    seed: int
    run_length: int = 1

    def starts_dual(self, problem: Problem) -> bool:
        if problem.l1 or self.method == "newton":
            return False
        if problem.terms.loss == Loss.SOFTMAX and self.method == "auto":
            if matrix_cost(problem, len(problem.order), problem.outputs) < _TINY * CALL_COST:
                return False  # it is as quick, and a weight then equals copies to the last digits
        # Many columns make the rows unlike each other, which helps descent and hinders Newton.
        wide = math.isinf(matrix_cost(problem, 0, problem.outputs)) and not problem.design.is_dense
        return self.method == "dual" or wide or descent_passes(problem) < newton_passes(problem)

    def gives_alpha(self, problem: Problem) -> bool:
        if problem.l1 or problem.is_kinked or self.method == "dual":
            return not problem.l1
        return self.method == "auto" and problem.terms.loss in _ALPHA_LOSSES


def solve(problem: Problem, plan: Plan, start: Point | None = None) -> Point:
    """Return the optimum within the tolerance, or the best point that `max_iter` allowed."""
    point = _best_point(problem, plan, start)
    point.converged = point.gap <= problem.allowance(point.objective, plan.tol)
    point.alpha = point.alpha if plan.gives_alpha(problem) else None
    return point


def _best_point(problem: Problem, plan: Plan, start: Point | None) -> Point:
    point = start or cold_start(problem)
    if point.represented and point.scores is not None and not problem.free_bias:
        known = _measured(problem, point)
        if known.gap <= problem.allowance(known.objective, plan.tol):
            return known
    if problem.due or plan.starts_dual(problem):
        patience = min(newton_passes(problem), math.ceil((plan.max_iter - point.iterations) / 2))
        if problem.due:  # even Newton's method needs a feasible α to start from
            patience *= plan.method != "newton"
            ended = trade(problem, dual_start(problem, point), plan.tol, patience)
        else:
            descent = Descent(problem, dual_start(problem, point), plan.run_length, plan.seed)
            ended = descend(descent, plan.tol, patience, point if point.represented else None)
        point = replace(ended, iterations=point.iterations + ended.iterations)
        if point.gap <= problem.allowance(point.objective, plan.tol):
            return point
        if point.iterations >= plan.max_iter:
            return point
    if is_small(problem):
        point = solve_small(problem, point, plan.tol, plan.max_iter, plan.gives_alpha(problem))
        if point.gap <= plan.tol * point.objective:
            return point
    if start is None and problem.l1:
        point = _approach(problem, plan, point)
    return newton(problem, point, plan.tol, plan.max_iter, plan.gives_alpha(problem))


def _measured(problem: Problem, point: Point) -> Point:
    """Return a dual point with its gap. The last of its W may differ from that of Xᵀ·α."""
    W, scores, alpha = point.W, point.scores, point.alpha
    assert scores is not None and alpha is not None
    objective, last = problem.primal(W, scores), problem.design.constant * float(alpha.sum())
    gap = objective - problem.dual(alpha, W[:-1]) + 0.5 * last * last
    return Point(W, scores, alpha, True, objective, gap, point.iterations, ("dual",))


def _approach(problem: Problem, plan: Plan, point: Point) -> Point:
    """Raise C by steps where L1 could fit every row. From afar, the signs take long to settle."""
    if len(problem.order) > _ROWS_TO_FIT * problem.design.width:
        return point
    image = problem.design.transposed_times(RowLosses(problem, point).alpha)
    share = _C_STEP**2 / max(float(np.abs(image).max()), 1.0)  # 1 / max would leave w at 0
    while share < 1 / _C_STEP and point.iterations < plan.max_iter / 2:
        eased = replace(problem, terms=problem.terms._replace(costs=share * problem.terms.costs))
        point = replace(newton(eased, point, 0.1, plan.max_iter // 2, False), methods=())
        share *= _C_STEP
    return point


def cold_start(problem: Problem) -> Point:
    """Return the best model that has no weights but a free bias."""
    W = problem.zeros(problem.design.width)
    if problem.free_bias and not problem.due:
        W[-1] = _best_bias(problem)
    return Point(W)


def _best_bias(problem: Problem) -> Array | float:
    _, _, targets, costs = problem.terms
    if problem.terms.loss == Loss.SQUARED:
        return inner(targets, costs) / float(costs.sum())
    classes = targets.astype(np.intp) if problem.is_joint else targets > 0
    totals = np.bincount(classes, costs, max(problem.outputs, 2))
    logs = np.log(totals + 1e-18 * totals.sum())
    return logs - logs.mean() if problem.is_joint else float(logs[1] - logs[0])


def descent_passes(problem: Problem) -> float:
    """Guess how many passes dual descent needs. Log loss has a quarter of the curvature."""
    share = 0.5 if problem.terms.loss in _LOG_LOSSES else 2.0
    return 5 + share * problem.stiffness + _DESCENT_CALLS * CALL_COST / _pass_cost(problem)


def _pass_cost(problem: Problem) -> float:
    outputs = problem.outputs
    return len(problem.order) * (problem.design.row_length * (1 + outputs / 8) + 25 * outputs)


def newton_passes(problem: Problem) -> float:
    """Guess the time of Newton's method, in passes of dual descent."""
    rows, outputs, one_pass = len(problem.order), problem.outputs, _pass_cost(problem)
    iterations = 40 if problem.is_kinked else 3 if problem.terms.loss == Loss.SQUARED else 7
    if is_small(problem):
        return iterations * iteration_cost(problem) / one_pass
    sampled = min(first_sample(problem), rows / 10 if problem.is_kinked else rows)
    conjugate = 12 + (0 if problem.terms.loss in _LOG_LOSSES else math.sqrt(problem.stiffness))
    if problem.is_joint and problem.design.is_dense:  # BLAS takes those steps
        conjugate *= _BLAS_SHARE
    direction = min(matrix_cost(problem, sampled, outputs) / one_pass, conjugate)
    if problem.terms.loss == Loss.SQUARED and sampled == rows and direction < conjugate:
        iterations = 1  # the whole Hessian leads straight to the optimum
    return iterations * (1 + direction + 5 * CALL_COST / one_pass)


def dual_start(problem: Problem, point: Point) -> Point:
    """Return a feasible α and its W: the best multiple of the point's own α, which may be 0."""
    if point.represented:
        return point
    alpha = None if point.alpha is None else _feasible(problem, point.alpha)
    if alpha is None:
        return spread_start(problem) if problem.due else cold_start(problem)
    if problem.due:
        alpha += problem.balancing(alpha)
    W = problem.design.transposed_times(alpha)
    if not problem.due:
        share = max((problem.dual(s * alpha, s * W), s) for s in (1.0, 0.7, 0.5, 0.3, 0.0))[1]
        alpha, W = share * alpha, share * W
    if problem.free_bias:
        W[-1] = point.W[-1]
    return Point(W, alpha=alpha)


def _feasible(problem: Problem, given: Array) -> Array | None:
    alpha = np.zeros_like(given)
    if not problem.is_joint:
        problem.over_rows(clip_duals, None, given, alpha)
        return alpha
    order, costs = problem.order, problem.terms.costs[problem.order]
    own = order, problem.terms.targets[order].astype(np.intp)
    alpha[order] = np.minimum(given[order], 0.0)
    alpha[own] = 0.0
    totals = -alpha[order].sum(axis=1)
    alpha[order] *= (costs / np.maximum(totals, costs))[:, None]
    alpha[own] = np.minimum(totals, costs)
    return alpha
