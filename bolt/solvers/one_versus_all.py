"""Many two-class problems on the same rows.

Where dual descent suits them, all classes take their steps in the same passes, and share the two
products that measure their gaps. A class that is then short of the tolerance finishes on its own.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from threading import Event

import numpy as np

from bolt_backends.datatypes import FLOAT32, Array
from bolt_backends.loops.class_losses import LabelSets

from ..data.matrix import chunk_slices, with_precision
from ..parallel import map_in_order, stopper
from .dual import Descent
from .problem import Point, Problem
from .solve import Plan, solve

SHARED_PASSES = 30
SHARED_BYTES = 1 << 28  # α and the scores of all classes may take this, or as much as the rows
_THREADED_SIZE, _ROW_WORK = 1 << 17, 16  # below it, threads would only take turns at Python
_CACHED_BYTES = 1 << 25
SHARED_AIM = 0.3  # of the tolerance, since each class must meet it and the steps see only the sum


def solve_each(
    whole: Problem,
    sets: LabelSets,
    problem_of: Callable[[int], Problem],
    plan: Plan,
    start_of: Callable[[int], Point] | None,
) -> Iterator[Point]:
    """Yield each class's solution. `whole` has an output for each, and their labels."""
    design, abandoned = whole.design, Event()
    if start_of is None and _sharing_pays(whole, problem_of(0), plan):
        start_of = _descend_together(whole, sets, plan)

    keep_going = stopper(abandoned)

    def tick() -> None:
        keep_going()
        design.tick()

    alone = replace(design, threads=1, tick=tick)

    def finish(k: int) -> Point:
        return solve(replace(problem_of(k), design=alone), plan, start_of and start_of(k))

    size = len(design.rows.values) + design.width + _ROW_WORK * design.rows.height
    threads = design.threads if size > _THREADED_SIZE else 1
    return map_in_order(finish, range(whole.outputs), threads, abandoned)


def _sharing_pays(whole: Problem, one: Problem, plan: Plan) -> bool:
    rows = whole.design.rows
    size = 16 * whole.outputs * rows.height
    fits = size <= max(SHARED_BYTES, rows.values.nbytes + rows.columns.nbytes)
    return fits and plan.starts_dual(one)


def _descend_together(whole: Problem, sets: LabelSets, plan: Plan) -> Callable[[int], Point]:
    design = whole.design
    descent = Descent(_narrowed(whole), None, plan.run_length, plan.seed, sets)
    goal, most = math.inf, min(SHARED_PASSES, plan.max_iter - 1)
    while descent.run(goal, most) and descent.sweep.size:
        # At the optimum of a hinge, P is between ½‖W‖² and Σ|α|; for the others it is near that.
        goal = SHARED_AIM * plan.tol * float(np.abs(descent.alpha).sum())
        if descent.sweep.forecast <= goal:
            break
        goal = max(goal, 0.01 * descent.sweep.forecast)
    W = design.transposed_times(descent.alpha)
    W[-1] = descent.bias_weights()
    scores, passes = design.times(W, whole.order), math.ceil(descent.passes)

    by_class = [_transposed(each) for each in (W, scores, descent.alpha)]

    def start_of(k: int) -> Point:
        return Point(by_class[0][k], by_class[1][k], by_class[2][k], True, iterations=passes)

    return start_of


def _narrowed(whole: Problem) -> Problem:
    """Return the problem in float32, if its steps would wait on weights larger than the rows."""
    design, rows = whole.design, whole.design.rows
    size = design.width * whole.outputs * rows.values.itemsize
    if size < max(_CACHED_BYTES, rows.values.nbytes) or not 1e-20 < design.norms.max() < 1e20:
        return whole
    rows, norms = with_precision(rows, FLOAT32), design.norms.astype(FLOAT32)
    return replace(whole, design=replace(design, rows=rows, norms=norms))


def _transposed(matrix: Array) -> Array:
    """Copy a strip at a time, which stays in the cache."""
    out = np.empty(matrix.shape[::-1])
    for chunk in chunk_slices(len(matrix), max(64, 8192 // len(out))):
        out[:, chunk] = matrix[chunk].T
    return out
