"""Driving the one-class SVM's dual, whose step is in `bolt_backends.loops.one_class`.

Each round ranks the active rows by score. The best bias for the present w puts the boundary where
the costs below add up to Σ α, so the ranking also gives the duality gap and the rows to set aside.
"""

import math

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.one_class import trade_pairs

from ..data.matrix import chunk_slices, rows_worth
from .hessian import CALL_COST
from .problem import Point, Problem, inner

_SLICE_WORK, _SCATTERED = 1 << 21, 4096
_FOCUS = 1e-7  # of the last gap on all rows: how far the others go before all are scored again
_SAMPLE, _BAND = 8192, 0.02  # rows, to guess the boundary from; the share on each side of that
_UPHEAVAL = 0.05  # the share of rows whose trades leave all scores out of date


def spread_start(problem: Problem) -> Point:
    """Return a feasible start: evenly spaced rows have the most α, and so w is near ν·Σ x."""
    costs = problem.terms.costs
    step = float(costs.max())
    shares = np.cumsum(costs) * (problem.due / costs.sum())
    alpha = np.diff(shares, prepend=0.0)
    if np.ptp(costs[problem.order]) == 0:
        alpha = np.diff(np.floor(shares / step), prepend=0.0) * step
        alpha[problem.order[alpha[problem.order].argmin()]] += problem.due - alpha.sum()
    alpha = alpha.clip(0, costs)
    return Point(problem.design.transposed_times(alpha), alpha=alpha)


def trade(problem: Problem, start: Point, tol: float, most_passes: float) -> Point:
    """Take steps from a feasible start, until the gap is within the tolerance or time is up."""
    design, costs, alpha, W = problem.design, problem.terms.costs, start.alpha, start.W
    assert alpha is not None
    active, passes, goal, examples = problem.order, 0.0, 0.0, problem.examples
    watched = active  # the rows that were not settled when all were last scored
    round_cost = 3 * CALL_COST / (len(active) * design.row_length)
    while True:
        W[-1] = 0.0
        scores, whole = design.times(W, active), len(active) == len(problem.order)
        ranked, last = _ranked(active, scores, alpha, costs)
        own, room, held = scores[ranked], costs[ranked] - alpha[ranked], alpha[ranked]
        own -= (boundary := own[last])
        gap = inner(held[last:], own[last:]) - inner(room[:last], own[:last])
        passes += len(active) / len(problem.order)
        most_passes -= round_cost
        if whole:
            objective = gap - 0.5 * inner(W, W)
            allowance = problem.allowance(objective, tol)
            if gap <= allowance or passes >= most_passes:
                W[-1] = -boundary
                point = Point(W, scores - boundary, alpha, True, methods=("dual",))
                point.objective, point.gap, point.iterations = objective, gap, math.ceil(passes)
                return point
            goal, watched = max(0.5 * allowance, _FOCUS * gap), np.sort(ranked)
        elif gap <= goal or passes >= most_passes:
            rescored = len(active) == len(watched) or passes >= most_passes
            active = problem.order if rescored else watched
            continue
        takers, givers = _pairs(room > 0, held > 0)
        pairs = ranked[takers], ranked[givers]
        if len(takers) > _SCATTERED:  # any taker suits any giver, and memory is faster in order
            pairs = np.sort(pairs[0]), np.sort(pairs[1])
        for chunk in chunk_slices(len(takers), rows_worth(design.rows, _SLICE_WORK)):
            low, high = pairs[0][chunk], pairs[1][chunk]
            design.bind(trade_pairs)(examples, alpha, W, low, high, len(low))
            design.tick()
        errors = np.abs(own[np.concatenate([[last], takers, givers])])
        active = np.sort(ranked[np.abs(own) <= 2 * errors.mean()])
        if len(takers) > max(_UPHEAVAL * len(problem.order), _SCATTERED):
            active = problem.order


def _ranked(rows: Array, scores: Array, alpha: Array, costs: Array) -> tuple[Array, int]:
    """Return rows by score, and the place of the one at the boundary.

    Of many rows, those are left out that are at the right bound and outside a band around it.
    """
    if len(rows) > 4 * _SAMPLE:
        own, held, most = scores[rows], alpha[rows], costs[rows]
        share, sample = held.sum() / most.sum(), own[:: len(own) // _SAMPLE]
        low, high = np.quantile(sample, np.clip([share - _BAND, share + _BAND], 0, 1))
        settled = ((own < low) & (held == most)) | ((own > high) & (held == 0))
        ranked, last = _all_ranked(rows[~settled], scores, alpha, costs)
        if low <= scores[ranked[last]] <= high:
            return ranked, last
    return _all_ranked(rows, scores, alpha, costs)


def _all_ranked(rows: Array, scores: Array, alpha: Array, costs: Array) -> tuple[Array, int]:
    ranked = rows[scores[rows].argsort()]
    last = int(np.cumsum(costs[ranked]).searchsorted(alpha[rows].sum()))
    return ranked, min(last, len(ranked) - 1)


def _pairs(can_take: Array, can_give: Array) -> tuple[Array, Array]:
    """Pair the lowest ranks that can take with the highest that can give, until they cross."""
    takers, givers = np.flatnonzero(can_take), np.flatnonzero(can_give)[::-1]
    size = min(len(takers), len(givers))
    size = int(np.count_nonzero(takers[:size] < givers[:size]))
    return takers[:size], givers[:size]
