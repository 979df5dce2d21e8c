"""How far to go along a direction. Scores are linear in the step, so no trial reads the rows."""

import math

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.class_duals import respond_by_class
from bolt_backends.loops.duals import Line, respond
from bolt_backends.loops.small_newton import FLAT_ENOUGH, ROUNDING, next_trial

from .problem import Problem, inner

_MOST_TRIALS = 60


class Response:
    """The loss at some scores, with each row's α and curvature there.

    A kinked loss is rounded off over a width of `blur` in the score, around the dual `centres`.
    """

    def __init__(self, problem: Problem, scores: Array, centres: Array, blur: float) -> None:
        self.problem, self.scores = problem, scores
        self.alpha, self.curvatures = np.zeros_like(scores), np.zeros_like(scores)
        self.round_off(centres, blur)

    def round_off(self, centres: Array, blur: float) -> None:
        self.centres, self.blur = centres, blur
        self.loss = self._at(self.scores, 0.0)[0]

    def _at(self, slopes: Array, t: float) -> tuple[float, float, float]:
        line = Line(self.scores.ravel(), slopes.ravel(), self.centres.ravel(), self.blur)
        out = (self.alpha, self.curvatures)
        loss, slope, bend = self.problem.over_rows(
            respond, respond_by_class, line, t, *out, room=True
        )
        return loss, slope, bend

    def search(self, W: Array, direction: Array, gradient: Array) -> float:
        """Move to near the lowest point on the line. Return the step, or 0 if none goes down.

        Newton's method on the slope finds it, and bisection takes over when that goes astray.
        """
        problem = self.problem
        slopes = problem.design.times(direction, problem.order)
        w, d = problem.penalised(W), problem.penalised(direction)
        start, fall = self.loss + problem.penalty(W), -inner(gradient, direction)
        if problem.l1:
            fall -= inner(np.where(w == 0, np.sign(d), np.sign(w)), d)
        along, length = inner(w, d) + problem.due * float(direction[-1].sum()), inner(d, d)
        t, low, high = 1.0, 0.0, math.inf
        for _ in range(_MOST_TRIALS if fall > 0 else 0):
            loss, slope, bend = self._at(slopes, t)
            if problem.l1:
                moved = w + t * d
                slope += inner(np.sign(np.where(moved == 0, w, moved)), d)
            else:
                slope, bend = slope + along + t * length, bend + length
            lower = loss + problem.penalty(W + t * direction) <= start + ROUNDING * abs(start)
            flat = abs(slope) <= FLAT_ENOUGH * fall
            if problem.l1 and slope < 0:  # the penalty has a kink wherever a weight reaches zero
                flat |= (
                    t != 1 or slope + 2 * float(np.abs(d[moved == 0]).sum()) > -FLAT_ENOUGH * fall
                )
            if lower and flat:
                self.loss = loss
                slopes *= t
                self.scores += slopes
                return t
            low, high = (t, high) if slope < 0 and lower else (low, t)
            t = next_trial(t, slope, bend, low, high)
        self._at(slopes, 0.0)
        return 0.0
