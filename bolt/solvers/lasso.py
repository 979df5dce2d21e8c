"""A Newton direction under an L1 penalty. `bolt_backends.loops.lasso` has the inner problem.

Only the weights that are not zero, or that the gradient would move, take part.
"""

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array, Rows
from bolt_backends.loops.lasso import Lasso, lasso_sweep, lasso_sweeps, write_diagonal

from ..data.matrix import INT32, NO_COLUMNS, NO_STARTS, as_scipy
from .hessian import CALL_COST, LARGEST_MATRIX, Hessian, matrix_cost, solve_scaled

SWEEPS_PER_TURN, MOST_TURNS, MOST_SOLVES = 100, 10, 50
REDUCTION = 0.3  # of the largest violation
CLOSER = 0.03  # of that again, where the Hessian is written out and sweeps cost little
USUAL_SWEEPS, MOST_SWEEPS = 10, 300
SHARED_FROM = 0.7  # of the rows; for a sample so large, the transpose of them all serves
_FLOOR = 1e-10  # of the largest curvature, for a column that the sample lacks


def lasso_direction(hessian: Hessian, W: Array, gradient: Array) -> Array:
    problem = hessian.problem
    penalties = np.ones(len(W))
    penalties[-1] = not problem.free_bias
    working = np.flatnonzero((W != 0) | (np.abs(gradient) > penalties)).astype(INT32)
    direction = np.zeros(len(W))
    if len(working):
        w, given = W[working], (gradient[working], penalties[working])
        goal = REDUCTION * _violations(w, *given).max()
        affordable = matrix_cost(problem, len(hessian.chosen), 1) / hessian.product_cost
        if affordable <= USUAL_SWEEPS:
            v = _solve_written_out(
                hessian, hessian.matrix()[np.ix_(working, working)], w, *given, goal
            )
        else:
            v = _solve_by_column(hessian, working, W, gradient, penalties, goal)
        direction[working] = v - w
    return direction


def _violations(v: Array, gradient: Array, penalties: Array) -> Array:
    """Return how far each weight is from its optimality condition."""
    return np.where(v == 0, np.abs(gradient) - penalties, np.abs(gradient + penalties * np.sign(v)))


def _solve_by_column(
    hessian: Hessian, working: Array, W: Array, gradient: Array, penalties: Array, goal: float
) -> Array:
    """Return the working weights. The other arrays are given for every column."""
    design, size = hessian.design, len(working)
    if len(hessian.chosen) > SHARED_FROM * design.rows.height:
        columns, curvatures = design.transpose, np.zeros(design.rows.height)
        curvatures[hessian.chosen] = hessian.factors
    else:
        columns, curvatures = design.by_column(hessian.chosen, working), hessian.factors
    diagonal, extra = np.zeros((2, design.width))
    design.bind(write_diagonal)(columns, curvatures, working, size, diagonal)
    extra[working] = _missing_curvature(hessian, diagonal[working])
    given = (gradient, diagonal + extra, extra, penalties, W, W.copy(), np.zeros(columns.width))
    lasso, order = Lasso(columns, False, curvatures, *given), working.copy()
    entries = int((columns.starts[working + 1] - columns.starts[working]).sum())
    cost = design.dense_cost(columns.width * size**2 / 2 + USUAL_SWEEPS * size**3 / 3)
    affordable = cost / (2 * entries + CALL_COST) + USUAL_SWEEPS
    for sweep in range(MOST_SWEEPS):
        design.tick()
        if design.bind(lasso_sweep)(lasso, order, size, sweep) <= goal:
            break
        if sweep > affordable and size <= LARGEST_MATRIX:
            A = as_scipy(columns)[working] * np.sqrt(curvatures)
            rest = (W[working], gradient[working], penalties[working], goal)
            return _solve_written_out(hessian, (A @ A.T).toarray(), *rest)
    v: Array = lasso.v[working]
    return v


def _missing_curvature(hessian: Hessian, diagonal: Array) -> Array:
    """Return curvature for columns that the sample barely holds: that of one of its entries."""
    if hessian.is_whole or not len(hessian.chosen):
        return np.where(diagonal > 0, _FLOOR * diagonal, _FLOOR * (diagonal.max() or 1.0))
    entry = float(np.mean(hessian.factors * hessian.design.squared_lengths[hessian.chosen]))
    return np.where(diagonal > 0, _FLOOR * diagonal, entry / hessian.design.row_length)


def _solve_written_out(
    hessian: Hessian, matrix: Array, w: Array, gradient: Array, penalties: Array, goal: float
) -> Array:
    """Coordinate descent finds the signs, and a linear solve finishes what it would crawl to."""
    size = len(w)
    matrix[np.diag_indices(size)] += _missing_curvature(hessian, matrix.diagonal())
    rows = Rows(matrix.ravel(), NO_COLUMNS, NO_STARTS, size, size, True)
    v, image, diagonal = w.copy(), np.zeros(size), matrix.diagonal().copy()
    lasso = Lasso(rows, True, w[:0], gradient, diagonal, np.zeros(size), penalties, w, v, image)
    sweep, order = hessian.design.backend.bind(lasso_sweeps, FLOAT64), np.arange(size, dtype=INT32)
    solves = 0
    for first in range(0, MOST_TURNS * SWEEPS_PER_TURN, SWEEPS_PER_TURN):
        if sweep(lasso, order, size, first, first + SWEEPS_PER_TURN, CLOSER * goal):
            break
        while (solves := solves + 1) <= MOST_SOLVES:
            hessian.design.tick()
            if _step_on_support(matrix, v, gradient + matrix @ (v - w), penalties):
                break
        image[:] = matrix @ (v - w)
    return v


def _step_on_support(matrix: Array, v: Array, gradient: Array, penalties: Array) -> bool:
    """Move v toward the best with its signs, until a weight reaches zero. Tell whether none did."""
    support = np.flatnonzero(v)
    old, signed = v[support], penalties[support] * np.sign(v[support])
    step = -solve_scaled(matrix[np.ix_(support, support)], gradient[support] + signed)
    crosses = signed * (old + step) < 0
    if not crosses.any():
        v[support] += step
        return True
    shares = -old[crosses] / step[crosses]
    v[support] += shares.min() * step
    v[support[crosses][shares.argmin()]] = 0.0
    return False
