"""Many two-class problems on the same rows.

Where dual descent suits them, all classes take their steps in the same passes, and share the two
products that measure their gaps. A class that is then short of the tolerance finishes on its own.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from threading import Event

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.class_losses import LabelSets

from ..data.matrix import spans
from ..parallel import map_in_order, stopper
from .dual import Descent
from .problem import Point, Problem
from .solve import Plan, solve

SHARED_PASSES = 30
SHARED_BYTES = 1 << 28  # α and the scores of all classes may take this, or as much as the rows
SHARED_AIM = 0.3  # of the tolerance, since each class must meet it and the steps see only the sum


def solve_each(
    whole: Problem,
    sets: LabelSets,
    problem_of: Callable[[int], Problem],
    plan: Plan,
    start_of: Callable[[int], Point] | None,
) -> Iterator[tuple[Problem, Point]]:
    """Yield each class's problem and solution. `whole` has an output for each, and their labels."""
    design, abandoned = whole.design, Event()
    if start_of is None and _sharing_pays(whole, problem_of(0), plan):
        start_of = _descend_together(whole, sets, plan)

    keep_going = stopper(abandoned)

    def tick() -> None:
        keep_going()
        design.tick()

    alone = replace(design, threads=1, tick=tick)

    def finish(k: int) -> tuple[Problem, Point]:
        problem = replace(problem_of(k), design=alone)
        return problem, solve(problem, plan, start_of and start_of(k))

    return map_in_order(finish, range(whole.outputs), design.threads, abandoned)


def _sharing_pays(whole: Problem, one: Problem, plan: Plan) -> bool:
    rows = whole.design.rows
    size = 16 * whole.outputs * rows.height
    fits = size <= max(SHARED_BYTES, rows.values.nbytes + rows.columns.nbytes)
    return fits and plan.starts_dual(one)


def _descend_together(whole: Problem, sets: LabelSets, plan: Plan) -> Callable[[int], Point]:
    design = whole.design
    descent = Descent(whole, Point(whole.zeros(design.width)), plan.run_length, plan.seed, sets)
    goal, most = math.inf, min(SHARED_PASSES, plan.max_iter - 1)
    while descent.run(goal, most) and descent.sweep.size:
        # At the optimum of a hinge, P is between ½‖W‖² and Σ|α|; for the others it is near that.
        goal = SHARED_AIM * plan.tol * float(np.abs(descent.alpha).sum())
        if descent.sweep.forecast <= goal:
            break
        goal = max(goal, 0.01 * descent.sweep.forecast)
    W = descent.weights(exact=True)
    scores, passes = design.times(W, whole.order), math.ceil(descent.passes)

    by_class = [_transposed(each) for each in (W, scores, descent.alpha)]

    def start_of(k: int) -> Point:
        return Point(by_class[0][k], by_class[1][k], by_class[2][k], True, iterations=passes)

    return start_of


def _transposed(matrix: Array) -> Array:
    """Copy a strip at a time, which stays in the cache."""
    out = np.empty(matrix.shape[::-1])
    for span in spans(len(matrix), 64):
        out[:, span] = matrix[span].T
    return out
