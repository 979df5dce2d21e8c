"""An exact problem, a point on the way to its optimum, and the duality gap at that point.

    P(W) = R(W) + Σ cost·loss(score, target) + due·bias

R is ½‖W‖² or ‖W‖₁, without the bias if that is free. Only the one-class problem has a `due`.
`bolt_backends.loops.duals` gives the dual, D. Since D(α) ≤ min P, the gap P - D bounds the error.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops import class_duals, duals
from bolt_backends.loops.duals import Terms
from bolt_backends.loops.examples import Examples
from bolt_backends.loops.losses import JOINT_LOSSES, Loss

from ..errors import DataError
from .design import Design

_KINKED = (Loss.HINGE, Loss.EPSILON_INSENSITIVE, Loss.ONE_CLASS, Loss.CRAMMER_SINGER)
_BALANCING_ROWS = 1 << 16
_UNTHREADED = 4096


@dataclass
class Point:
    """Weights, with the scores and dual variables that go with them if those are known."""

    W: Array
    scores: Array | None = None
    alpha: Array | None = None
    represented: bool = False  # whether W = Xᵀ·α
    objective: float = math.inf
    gap: float = math.inf
    iterations: int = 0
    methods: tuple[str, ...] = ()
    converged: bool = False  # whether a solver ended here within its tolerance


@dataclass(frozen=True)
class Problem:
    design: Design
    terms: Terms
    order: Array  # the rows that count; the others have no cost
    outputs: int = 1
    l1: bool = False
    free_bias: bool = False
    due: float = 0.0

    @property
    def is_kinked(self) -> bool:
        return self.terms.loss in _KINKED

    @property
    def has_margin(self) -> bool:
        return self.terms.loss in (Loss.HINGE, Loss.CRAMMER_SINGER)

    @property
    def is_joint(self) -> bool:
        return self.terms.loss in JOINT_LOSSES

    @property
    def examples(self) -> Examples:
        design, terms = self.design, self.terms
        return Examples(design.rows, terms.targets, design.norms, terms.costs, True)

    def zeros(self, length: int) -> Array:
        return np.zeros(length if self.outputs == 1 else (length, self.outputs))

    def penalised(self, W: Array) -> Array:
        return W[:-1] if self.free_bias else W

    def penalty_mask(self) -> Array:
        """Return, in W's shape, whether each weight is penalised."""
        mask = self.zeros(self.design.width).astype(bool)
        self.penalised(mask)[:] = True
        return mask

    def penalty(self, W: Array) -> float:
        """Return all of P but the loss."""
        part = self.penalised(W)
        size = float(np.abs(part).sum()) if self.l1 else 0.5 * inner(part, part)
        return size + self.due * float(W[-1]) if self.due else size

    def gradient(self, W: Array, image: Array) -> Array:
        """Return the gradient of P, but for an L1 penalty's, given the image Xᵀ·α."""
        gradient = -image
        if not self.l1:
            self.penalised(gradient)[:] += self.penalised(W)
        gradient[-1] += self.due
        return gradient

    def over_rows(self, single: Any, joint: Any, *arguments: Any, room: bool = False) -> Any:
        """Run a loop of `duals`, or its counterpart in `class_duals`, on the rows that count."""
        first: tuple[Any, ...] = (self.terms, self.order, len(self.order))
        if self.is_joint:
            first += (self.outputs, np.empty(self.outputs)) if room else (self.outputs,)
        flat = [each.ravel() if isinstance(each, np.ndarray) else each for each in arguments]
        return self.design.bind(joint if self.is_joint else single)(*first, *flat)

    def loss(self, scores: Array) -> float:
        loops = duals.total_loss, class_duals.total_class_loss
        return float(self.over_rows(*loops, scores, room=True))

    def primal(self, W: Array, scores: Array) -> float:
        return self.penalty(W) + self.loss(scores)

    def dual_loss(self, alpha: Array) -> float:
        """Return the rows' part of D."""
        return float(self.over_rows(duals.total_worth, class_duals.total_class_worth, alpha))

    def l1_excess(self, image: Array) -> float:
        """Return what α must be divided by, since the dual under L1 asks for |Xᵀ·α| ≤ 1."""
        return max(1.0, float(np.abs(self.penalised(image)).max(initial=0)))

    def dual(self, alpha: Array, image: Array) -> float:
        """Return D, for an α that is within its bounds and, if the bias is free, balanced."""
        if self.l1:
            return self.dual_loss(alpha / self.l1_excess(image))
        image = self.penalised(image)
        return self.dual_loss(alpha) - 0.5 * inner(image, image)

    def allowance(self, objective: float, tol: float) -> float:
        return allowed_gap(objective, self.negligible, tol)

    @cached_property
    def negligible(self) -> float:
        """An objective that is as good as 0, which no gap could be small beside."""
        if self.terms.loss == Loss.ONE_CLASS:  # the optimum is 0 if the rows surround the origin
            return 1e-4 * self.due * self.stiffness
        if self.terms.loss == Loss.SQUARED:  # and here, if the rows give the targets exactly
            return 1e-14 * inner(self.terms.costs, self.terms.targets**2)
        if self.terms.loss == Loss.LOG:  # and here, if a class has no rows
            return 1e-12 * float(self.terms.costs.sum()) * self.is_one_sided
        return 0.0

    @property
    def is_one_sided(self) -> bool:
        targets = self.terms.targets[self.order]
        return not np.count_nonzero(targets != targets[0])

    @cached_property
    def stiffness(self) -> float:
        """The mean of cost·‖x‖². Coordinate descent slows in proportion to it."""
        return inner(self.terms.costs, self.design.squared_lengths) / len(self.order)

    def balancing(self, alpha: Array) -> Array | None:
        """Return a small change within α's bounds that gives it the sum that a free bias needs.

        It is spread as a change of the bias would spread it. None if there is no such change.
        """
        costs = self.terms.costs
        if self.is_joint:
            return _balancing_by_class(alpha, self.terms, self.order)
        excess, change = float(alpha.sum()) - self.due, np.zeros(len(alpha))
        every = 1 if self.is_kinked else len(self.order) // _BALANCING_ROWS + 1
        some = self.order[::every]
        size, cost = np.abs(alpha[some]), costs[some]
        room = cost if self.terms.loss == Loss.SQUARED else size * (cost - size) / cost
        if self.terms.loss != Loss.SQUARED and room.sum() <= abs(excess):
            some = self.order
            size, rises = np.abs(alpha[some]), self.terms.targets[some] * excess < 0
            room = np.where(rises, costs[some] - size, size)
        change[some] = room * (-excess / room.sum()) if excess else 0.0
        return change


def _balancing_by_class(alpha: Array, terms: Terms, order: Array) -> Array | None:
    h = -alpha
    h[order, terms.targets[order].astype(np.intp)] += terms.costs[order]
    shift = np.linalg.lstsq(bias_hessian(h), alpha.sum(axis=0), rcond=1e-14)[0]
    return None if np.ptp(shift) > 1 else alpha_shift(h, shift)


def bias_hessian(h: Array) -> Array:
    """Return the loss's Hessian in the biases alone, given each row's curvatures."""
    if h.ndim == 1:
        return np.full((1, 1), h.sum())
    hessian: Array = np.diag(h.sum(axis=0)) - h.T @ _shares(h)
    return hessian


def alpha_shift(h: Array, shift: Array) -> Array:
    """Return how α changes, to first order, when the biases shift."""
    change: Array = -h * shift if h.ndim == 1 else h * ((_shares(h) @ shift)[:, None] - shift)
    return change


def _shares(h: Array) -> Array:
    totals = np.einsum("ik->i", h)
    shares: Array = h / np.where(totals > 0, totals, 1.0)[:, None]
    return shares


def allowed_gap(objective: float, negligible: float, tol: float) -> float:
    """Return the largest gap that meets a relative tolerance."""
    return tol * max(abs(objective), negligible)


def require_finite(objective: float) -> None:
    if not math.isfinite(objective):
        raise DataError("the objective overflowed; scale down C, the features or the targets")


def inner(a: Array, b: Array) -> float:
    """Return a·b. On long ones BLAS starts threads, whose number changes the rounding."""
    if a.size <= _UNTHREADED:
        return float(a.ravel().dot(b.ravel()))
    return float(np.einsum("i,i", a.ravel(), b.ravel()))
