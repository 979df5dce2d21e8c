"""Driving `bolt_backends.loops.small_newton`, which solves a small problem in one call.

An iteration of `newton.py` spends about 0.1 ms in Python, and a whole fit of a few hundred rows
takes scikit-learn only a few times that.
"""

import math

import numpy as np

from bolt_backends.datatypes import FLOAT64
from bolt_backends.loops.small_newton import SmallProblem, SmallState, SmallWorkspace, small_newton

from ..data.matrix import INT32
from .local_loss import first_smoothing
from .problem import Point, Problem

MOST_WORKING = 256  # columns
LARGEST_BLOCK = 1 << 17  # entries, which should stay in the cache
LARGEST_GRAM = 4e6  # multiplications; beyond that BLAS repays the trips through Python
MOST_ITERATIONS = 150  # before the general method takes over


def is_small(problem: Problem) -> bool:
    design = problem.design
    height, width = design.rows.height, design.width
    if problem.outputs > 1 or problem.due:
        return False
    if problem.l1:  # few columns work, and they need no Gram matrix
        block = height * min(width, MOST_WORKING)
        return max(block, width, len(design.rows.values)) <= LARGEST_BLOCK
    gram = (height + width) * width**2 / 2
    return height * width <= LARGEST_BLOCK and gram <= LARGEST_GRAM


def iteration_cost(problem: Problem) -> float:
    """Return the time of an iteration under L2, in sparse multiplications."""
    rows, width = len(problem.order), problem.design.width
    curved = min(rows, 2 * width) if problem.is_kinked else rows
    return rows * (2 * problem.design.row_length + 60) + (curved / 10 + width / 8 + 8) * width**2


def solve_small(
    problem: Problem, start: Point, tol: float, max_iter: int, represent: bool
) -> Point:
    """Iterate toward the tolerance. The point's gap is infinite unless it got there."""
    design, rows = problem.design, problem.design.with_constant
    most = min(rows.width, MOST_WORKING)
    by_row, by_column = np.zeros((5, rows.height)), np.zeros((4, rows.width))
    places, sweep = np.empty((2, rows.width), INT32)
    blocks = np.empty(most * rows.height), np.empty(most * most)
    spare, working = np.empty(max(most, rows.height)), np.empty((6, most))
    work = SmallWorkspace._make(
        [*by_row, spare, *by_column[:3], places, most, *working, sweep, *blocks]
    )
    penalties = by_column[3]
    problem.penalised(penalties)[:] = 1.0
    work.w[:] = start.W
    if start.alpha is not None:
        work.centres[:] = start.alpha
    state = SmallState(smoothing=first_smoothing(problem, work.scores), iterations=start.iterations)
    small = SmallProblem(
        problem.terms, rows, problem.order, len(problem.order), problem.l1, penalties
    )
    residual_tol = 0.5 * tol**2 if represent else 0.0
    last = min(max_iter, start.iterations + MOST_ITERATIONS)
    design.tick()
    reached = design.backend.bind(small_newton, FLOAT64)(
        small, work, state, tol, residual_tol, last
    )
    gap = state.gap if reached else math.inf
    if reached and problem.free_bias:
        change = problem.balancing(work.alpha)
        assert change is not None
        alpha = work.alpha + change
        gap = state.objective - problem.dual(alpha, design.transposed_times(alpha))
    methods = (*start.methods, "l1" if problem.l1 else "newton")
    return Point(
        work.w, work.scores, work.alpha, False, state.objective, gap, state.iterations, methods
    )
