"""Driving dual coordinate descent, whose step is in `bolt_backends.loops.dual_descent`."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.interface import stride_of
from bolt_backends.loops.active_set import ActiveSet, Sweep
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.dual_descent import (
    Duals,
    dual_descent,
    dual_descent_by_class,
    reconsider_rows,
)

from ..data.matrix import rows_worth
from ..data.task import ONE_LABEL_EACH
from ..model.losses import class_space
from .problem import Point, Problem, inner

CAUTION = 1.5  # see `Sweep`
KNOWN_FAR = 0.1  # `far`, for a start that is nearly right
FIRST_TRUST = 0.5  # in the forecast; to measure too soon costs more than another epoch
RECHECK = 10  # passes
BIAS_SHARE = 0.1  # of ‖x‖²
MEAN_FACTOR = 3.0
_MEAN_SAMPLE = 512
_SLICE_WORK = 1 << 22


class Descent:
    """The state of a run. With many outputs its own weights are in the data's precision."""

    def __init__(
        self,
        problem: Problem,
        start: Point | None,
        run_length: int,
        seed: int,
        sets: LabelSets = ONE_LABEL_EACH,
    ) -> None:
        design, order = problem.design, problem.order
        self.problem, self.sweep = problem, Sweep(far=math.inf, caution=CAUTION)
        idle, lists = np.zeros(design.rows.height, np.uint8), np.empty((3, len(order)), order.dtype)
        self.active = ActiveSet(self.sweep, lists[0], lists[1], lists[2], idle, run_length, seed)
        self.wake_all()
        given = None if start is None else start.alpha
        self.alpha = problem.zeros(design.rows.height) if given is None else given
        penalty = 0.0 if problem.free_bias or not design.constant else design.constant**-2
        biases, sums = np.zeros((2, problem.outputs))
        self.duals = Duals(self.alpha.ravel(), biases, sums, bias_reach(problem), penalty)
        sums[:] = self.alpha.sum(axis=0)
        examples = problem.examples
        self._steps: Callable[[int, float], bool]
        if problem.outputs == 1:
            self.w = np.zeros(design.width)
            loop = design.bind(dual_descent)
            self._steps = partial(loop, problem.terms, examples, self.duals, self.w, self.active)
        else:
            precision, stride = design.rows.values.dtype, stride_of(problem.outputs)
            self.w = np.zeros((design.width, stride), precision)
            space = class_space(problem.outputs, precision)
            state = (space, sets, self.duals, self.w.ravel(), stride, self.active)
            self._steps = partial(
                design.bind(dual_descent_by_class), problem.terms, examples, *state
            )
        if start is not None:
            self.set_weights(start.W)

    def set_weights(self, W: Array) -> None:
        (self.w if W.ndim == 1 else self.w[:, : W.shape[1]])[:] = W
        self.duals.biases[:] = self.problem.design.constant * W[-1]

    def weights(self, exact: bool = False) -> Array:
        """Return W. The float32 weights of many outputs drift, so `exact` sums them afresh."""
        problem = self.problem
        if problem.outputs == 1:
            W = self.w.copy()
        elif exact:
            W = problem.design.transposed_times(self.alpha)
        else:
            W = self.w[:, : problem.outputs].astype(float)
        W[-1] = self.bias_weights()
        return W

    def bias_weights(self) -> Array | float:
        weights = self.duals.biases / (self.problem.design.constant or 1.0)
        return weights if len(weights) > 1 else float(weights[0])

    def dual(self, W: Array) -> float:
        """Return D(α), given weights that are Xᵀ·α but for the bias."""
        image = W.copy()
        image[-1] = self.problem.design.constant * self.alpha.sum(axis=0)
        return self.problem.dual(self.alpha, image)

    def wake_all(self) -> None:
        self.active.rows[:], self.active.idle[:] = self.problem.order, 0
        self.sweep.size, self.sweep.position = len(self.problem.order), 0

    @property
    def passes(self) -> float:
        return self.sweep.visits / len(self.problem.order)

    def run(self, goal: float, most_passes: float) -> bool:
        """Take steps until the forecast gap is within the goal. Tell whether it is."""
        design, most = self.problem.design, math.ceil(most_passes) * len(self.problem.order)
        size = rows_worth(design.rows, _SLICE_WORK, self.problem.outputs)
        while self.sweep.visits < most:
            if self._steps(min(self.sweep.visits + size, most), goal):
                return True
            design.tick()
        return False

    def measure(self, known: Point | None = None) -> Point:
        """Score every row for the true gap, unless the scores are known."""
        problem, design = self.problem, self.problem.design
        change = problem.balancing(self.alpha) if problem.free_bias else None
        if change is not None:
            self.alpha += change
            self.duals.biases[:] -= self.duals.reach * self.duals.sums  # as any step on α would
            self.duals.sums[:] = 0.0
            if problem.outputs == 1:
                self.w += design.transposed_times(change)
        balanced = self.weights(exact=True)
        if known is None or known.scores is None:
            W, scores = balanced, design.times(balanced, problem.order)
        else:
            W, scores = known.W, known.scores
        objective = problem.primal(W, scores)
        feasible = change is not None or not problem.free_bias
        gap = objective - (self.dual(balanced) if feasible else 0.0)
        return Point(W, scores, self.alpha, True, objective, gap, math.ceil(self.passes), ("dual",))

    def reconsider(self, point: Point) -> None:
        problem = self.problem
        self.sweep.last_gap = 0.0
        if problem.outputs == 1:
            assert point.scores is not None
            problem.over_rows(reconsider_rows, None, point.scores, self.alpha, self.active)
        else:
            self.set_weights(point.W)
            self.wake_all()


def bias_reach(problem: Problem) -> float:
    """Return a reach that makes each epoch mend most of Σ α, if that does not slow its steps.

    Σ α answers a change of the bias by at least 1 / (‖mean row‖² + 1 / Σ curvature).
    """
    design, order = problem.design, problem.order
    most = math.inf if problem.free_bias else design.constant**2
    if not most:
        return 0.0
    some, shares = order[:: len(order) // _MEAN_SAMPLE + 1], np.zeros(design.rows.height)
    shares[some] = 1 / len(some)
    mean = design.transposed_times(shares)[:-1]
    least_curvature = 0.02 * float(problem.terms.costs.sum()) / problem.outputs
    harmless = BIAS_SHARE * float(design.norms[some].sum(dtype=float)) / len(some)
    return min(most, min(MEAN_FACTOR * inner(mean, mean), harmless) + 1 / least_curvature)


def descend(descent: Descent, tol: float, most_passes: float, known: Point | None) -> Point:
    """Alternate between steps on the active rows and measuring the gap on all."""
    problem, sweep = descent.problem, descent.sweep
    if known is not None:
        point = descent.measure(known)
        if point.gap <= problem.allowance(point.objective, tol):
            return point
        sweep.far = KNOWN_FAR
        descent.reconsider(point)
    goal, trust, checked = math.inf, FIRST_TRUST, 0.0
    while True:
        # After a long time on few rows, those set aside are worth another look.
        until = min(most_passes, checked + RECHECK + checked / 2)
        reached = descent.run(goal, until)
        if reached and sweep.size:
            scale = descent.dual(descent.weights()) + sweep.forecast
            goal = trust * problem.allowance(scale, tol)
            if sweep.forecast > goal:
                continue
        elif descent.passes < most_passes and 2 * sweep.size > len(problem.order):
            checked = descent.passes
            continue
        point = descent.measure()
        allowance, checked = problem.allowance(point.objective, tol), descent.passes
        sweep.visits += len(problem.order)
        if point.gap <= allowance or descent.passes >= most_passes:
            point.iterations = math.ceil(descent.passes)
            return point
        trust *= 0.8 if reached else 1.0
        goal = trust * allowance
        descent.reconsider(point)
