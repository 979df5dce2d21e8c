"""Directions for more weights than a Hessian can be written out for: L-BFGS (Nocedal, 1980).

Under L1 each step keeps to one orthant: OWL-QN (Andrew and Gao, 2007).
"""

from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from bolt_backends.datatypes import Array

from .problem import Problem, inner

MOST_PAIRS, FEWEST_PAIRS, PAIRS_BYTES = 30, 5, 1 << 28


def pairs_kept(weights: int) -> int:
    return min(max(PAIRS_BYTES // (16 * weights), FEWEST_PAIRS), MOST_PAIRS)


class LBFGS:
    """Remembers the last steps s, each with the change y of the gradient."""

    def __init__(self, problem: Problem) -> None:
        self._l1, self._penalised = problem.l1, problem.penalty_mask()
        self._pairs: deque[tuple[Array, Array]] = deque(maxlen=pairs_kept(self._penalised.size))
        self._last: tuple[Array, Array] | None = None

    def direction(self, W: Array, gradient: Array, precondition: Callable[[Array], Array]) -> Array:
        """Note the step that led to W, and return the next. The gradient is without L1's part."""
        if self._last is not None:
            self._pairs.append((W - self._last[0], gradient - self._last[1]))
        self._last = W, gradient
        if not self._l1:
            return _two_loops(self._pairs, gradient, precondition)
        of_penalty = np.where(W == 0, np.clip(-gradient, -1.0, 1.0), np.sign(W))
        subgradient = gradient + self._penalised * of_penalty  # the shortest
        at_zero = self._penalised & (W == 0)
        free = ~at_zero | (subgradient != 0)
        pairs = ((s * free, y * free) for s, y in self._pairs)
        direction = _two_loops(pairs, subgradient, precondition)
        direction[at_zero & (direction * subgradient >= 0)] = 0.0
        return direction

    def moved(self, W: Array, step: Array) -> Array:
        """Return W + step, but under L1 stop at zero each weight that would change its sign."""
        moved: Array = W + step
        if self._l1:
            moved[self._penalised & (moved * W < 0)] = 0.0
        return moved


def _two_loops(
    pairs: Iterable[tuple[Array, Array]], gradient: Array, precondition: Callable[[Array], Array]
) -> Array:
    """Return -H⁻¹·gradient, by the two-loop recursion."""
    curved = [(s, y, sy) for s, y in pairs if (sy := inner(s, y)) > 0]
    direction, shares = -gradient, []
    for s, y, sy in reversed(curved):
        shares.append(inner(s, direction) / sy)
        direction -= shares[-1] * y
    direction = precondition(direction)
    if curved:
        _, y, sy = curved[-1]
        direction *= sy / inner(y, precondition(y))
    for s, y, sy in curved:
        direction += (shares.pop() - inner(y, direction) / sy) * s
    return direction
