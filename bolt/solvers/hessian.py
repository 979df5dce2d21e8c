"""The loss's curvature, and solving Newton's equations with it.

Few unknowns are solved for directly, which no scaling of the columns can slow; many, by conjugate
gradients.

The Hessian is summed over a sample of the rows, drawn in proportion to their part in its trace.
The gradient is always exact, so the sample changes only how fast the optimum is reached.
"""

from collections.abc import Callable

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.losses import Loss
from bolt_backends.loops.products import sample_rows
from bolt_backends.loops.small_newton import DAMPING
from bolt_backends.registry import fastest

from ..data.matrix import INT32
from .problem import Problem, inner

LARGEST_MATRIX = 4096  # unknowns, for a Hessian that is written out
CALL_COST = 40_000  # of a trip through Python, in sparse multiplications
CG_REDUCTION = 0.2  # of the residual
USUAL_CG_STEPS, MOST_CG_STEPS = 12, 1000
SOFTMAX_CG_STEPS = 40  # its curvature changes too fast to repay a closer solution
DIAGONAL_SHARE = 0.1
STALE = 0.2  # the relative change in a row's curvature that is worth a visit
FEWEST_SAMPLED, ROWS_PER_UNKNOWN, ENTRIES_PER_COLUMN, FIRST_SHARE = 2000, 40, 60, 1 / 16
SAMPLED_PASSES = 10  # about what the further steps after a sampled Hessian take
CHEAP_GRAM = 3e7  # sparse multiplications


class Hessian:
    """Σ x·xᵀ times each row's curvature, with the L2 penalty's. It lasts from step to step."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.design = problem, problem.design
        self.most_rows = first_sample(problem)
        self.own = np.full(self.design.width, 0.0 if problem.l1 else 1.0)  # the penalty's diagonal
        self.is_whole = True  # whether no row with curvature is left out
        self._direct = False  # whether conjugate gradients have proved the slower
        self._gram: Array | None = None
        self._counted: Array = np.zeros(0)  # each row's factor in that
        self._peak: Array = np.zeros(0)  # the most that its diagonal has been

    def update(self, curvatures: Array) -> None:
        traces = curvatures if curvatures.ndim == 1 else _class_traces(curvatures)
        self.is_whole = int(np.count_nonzero(traces)) <= 1.5 * self.most_rows
        if self.is_whole:
            self.chosen = np.flatnonzero(traces > 0).astype(INT32)
            self.factors, self.traces = curvatures[self.chosen], traces[self.chosen]
        else:
            sizes, count = traces * self.design.squared_lengths, len(traces)
            chosen, odds = np.empty(count, INT32), np.empty(count)
            spacing = float(sizes.sum()) / self.most_rows or 1.0
            count = fastest(sample_rows)(sizes, count, spacing, chosen, odds)
            self.chosen, odds = chosen[:count], odds[:count]
            self.factors = (curvatures[self.chosen].T * odds).T
            self.traces = traces[self.chosen] * odds
        if curvatures.ndim == 2:
            self._shares = self.factors / np.einsum("ik->i", self.factors)[:, None]
        if self.problem.free_bias:  # enough to keep a bias with no curvature at all in reach
            self.own[-1] = 0.0 if len(self.chosen) else 1e-9 * float(self.problem.terms.costs.sum())

    def newton_direction(self, gradient: Array) -> Array:
        """Solve H·d = -gradient, directly or by conjugate gradients, whichever costs less."""
        problem = self.problem
        affordable = matrix_cost(problem, len(self.chosen), problem.outputs) / self.product_cost
        if affordable > USUAL_CG_STEPS and not self._direct:
            most = min(affordable, MOST_CG_STEPS)
            if problem.terms.loss == Loss.SOFTMAX and affordable > MOST_CG_STEPS:
                most = SOFTMAX_CG_STEPS
            direction, done = _conjugate_gradients(self, gradient, most)
            if done or affordable > MOST_CG_STEPS:
                return direction
            self._direct = True
        step = solve_scaled(self.matrix(), -gradient.T.ravel())
        return np.ascontiguousarray(step.reshape(gradient.T.shape).T)

    def gram(self) -> Array:
        """Return Σ trace·x·xᵀ, mending the last only where a row's part has changed by much."""
        wanted = np.zeros(self.design.rows.height)
        wanted[self.chosen] = self.traces
        if self._gram is not None:
            changes = wanted - self._counted
            stale = np.flatnonzero(np.abs(changes) > STALE * wanted).astype(INT32)
            if len(stale) < len(self.chosen) / 2:
                gram = self._gram + self.design.gram(stale, changes[stale])
                # Where little is left of what was added, rounding would be most of it.
                if (gram.diagonal() + self.own >= 1e-3 * self._peak).all():
                    self._counted[stale], self._gram = wanted[stale], gram
                    self._peak = np.maximum(self._peak, gram.diagonal())
                    return gram.copy()
        self._gram, self._counted = self.design.gram(self.chosen, self.traces), wanted
        self._peak = self._gram.diagonal()
        return self._gram.copy()

    def times(self, v: Array) -> Array:
        if v.ndim == 1:
            return self.design.curved(self.chosen, self.factors, v) + self.own * v  # type: ignore[no-any-return]

        def bend(chunk: slice, scores: Array) -> Array:
            scores -= np.einsum("ik,ik->i", self._shares[chunk], scores)[:, None]
            scores *= self.factors[chunk]
            return scores

        curved = self.design.curved_by_class(self.chosen, bend, v)
        image: Array = curved + v  # a loss that compares classes has the L2 penalty
        image[-1] = curved[-1] + self.own[-1] * v[-1]
        return image

    @property
    def product_cost(self) -> float:
        """The time of `times`, in sparse multiplications."""
        outputs, design = self.problem.outputs, self.design
        per_row = 2 * design.row_length * (1 + outputs / 8) + 10 * outputs
        return len(self.chosen) * per_row + 8 * design.width * outputs + CALL_COST

    def matrix(self) -> Array:
        """Return the whole Hessian. With many outputs, each one's weights are consecutive."""
        design, outputs = self.design, self.problem.outputs
        if outputs == 1:
            matrix = self.gram()
        else:
            width, size = design.width, design.width * outputs
            matrix, blocks = np.zeros((size, size)), np.zeros((size, width))
            for chunk in design.block_slices(len(self.chosen), size):
                block, factors = design.block(self.chosen[chunk]), self.factors[chunk]
                roots = np.sqrt(factors.sum(axis=1, keepdims=True))
                spread = ((factors / roots)[:, :, None] * block[:, None, :]).reshape(-1, size)
                matrix -= spread.T @ spread
                blocks += spread.T @ (block * roots)
            for first in range(0, size, width):
                matrix[first : first + width, first : first + width] += blocks[
                    first : first + width
                ]
        diagonal = np.einsum("ii->i", matrix)
        diagonal += np.tile(self.own, outputs) + DAMPING * diagonal
        if outputs > 1 and self.problem.free_bias:  # adding to every bias changes nothing
            biases = matrix[width - 1 :: width, width - 1 :: width]
            biases += biases.trace() / outputs**2
        return matrix

    def preconditioner(self) -> Callable[[Array], Array]:
        """Return an approximate inverse. Many outputs share one, from their mean curvature."""
        design, outputs = self.design, self.problem.outputs
        factors = self.traces / outputs
        cost = matrix_cost(self.problem, len(self.chosen), 1)
        if outputs > 1 and cost < 10 * self.product_cost:
            gram = self.gram() / outputs
            np.einsum("ii->i", gram)[:] += self.own + DAMPING * gram.diagonal()
            inverse = solve_scaled(gram, np.eye(len(gram)))
            return lambda residual: inverse @ residual
        # A little of the diagonal evens out the columns' scales. All of it would spoil what makes
        # text easy: most directions have the penalty's curvature alone.
        diagonal = DIAGONAL_SHARE * design.squares(self.chosen, factors) + self.own
        inverse = 1 / diagonal if outputs == 1 else 1 / diagonal[:, None]
        return lambda residual: residual * inverse


def first_sample(problem: Problem) -> float:
    """Return how many rows the first Hessians need."""
    design, rows = problem.design, len(problem.order)
    # The few rows at a kink, or with a rare column, are all that hold some weights in place.
    if problem.is_kinked or (
        not design.is_dense and matrix_cost(problem, rows, problem.outputs) < CHEAP_GRAM
    ):
        return np.inf
    if problem.terms.loss == Loss.SQUARED and design.gram_cost < SAMPLED_PASSES * design.row_length:
        return np.inf  # the whole Hessian solves it in one step
    enough = min(ROWS_PER_UNKNOWN * design.width * problem.outputs, FIRST_SHARE * rows)
    if problem.outputs == 1 and design.is_dense:  # as many as cost no more than the gradient does
        enough = max(
            enough, rows * design.row_length / max(design.gram_cost, 2 * design.row_length)
        )
    return max(FEWEST_SAMPLED, enough, ENTRIES_PER_COLUMN * design.width / design.row_length)


def matrix_cost(problem: Problem, rows: float, outputs: int) -> float:
    """Return the time to write a Hessian out and solve with it, in sparse multiplications."""
    design = problem.design
    size = design.width * outputs
    if size > LARGEST_MATRIX:
        return np.inf
    per_row = design.gram_cost if outputs == 1 else design.dense_cost(size**2 / 2) + 2 * size
    return rows * (per_row + 2 * design.row_length) + design.dense_cost(size**3 / 3) + 20 * size**2


def solve_scaled(matrix: Array, right: Array) -> Array:
    """Solve with a positive definite matrix whose diagonal may span many orders of magnitude."""
    scale = matrix.diagonal() ** -0.5
    solved: Array = (
        np.linalg.solve(matrix * scale * scale[:, None], (right.T * scale).T).T * scale
    ).T
    return solved


def _conjugate_gradients(
    hessian: Hessian, gradient: Array, most_steps: float
) -> tuple[Array, bool]:
    """Solve H·d = -gradient roughly. Tell whether that took no more than the steps allowed."""
    precondition = hessian.preconditioner()
    direction, residual = np.zeros_like(gradient), -gradient
    search = precondition(residual)
    size = inner(residual, search)
    goal, steps = CG_REDUCTION**2 * size, 0
    while size > goal and steps < most_steps:
        image = hessian.times(search)
        length = size / inner(search, image)
        residual -= np.multiply(image, length, out=image)
        direction += np.multiply(search, length, out=image)
        preconditioned = precondition(residual)
        size, last = inner(residual, preconditioned), size
        search *= size / last
        search += preconditioned
        steps += 1
    return direction, size <= goal


def _class_traces(h: Array) -> Array:
    """Return the trace of each row's diag(h) - h·hᵀ/Σh."""
    totals = np.einsum("ik->i", h)
    traces: Array = totals - np.einsum("ik,ik->i", h, h) / np.where(totals > 0, totals, 1.0)
    traces[traces < 1e-14 * totals] = 0.0
    return traces
