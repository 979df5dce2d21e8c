"""What an exact trainer reports of its fit."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import Array

from ..data.matrix import MAX_HEIGHT
from ..options import require_count


@dataclass(frozen=True)
class Solution:
    """How near the optimum a fit ended. Classes that were solved apart are summed.

    Attributes:
        solver: "dual", "newton", "l1", "dual+newton" if the first stalled, or "lbfgs".
        objective: R(w) + C·Σ loss.
        gap: The duality gap. No model has an objective below `objective - gap`.
        iterations: Passes of dual descent plus Newton steps; the most that any class took.
        converged: Whether the gap is within the tolerance, for every class.
        bias_penalty: A penalised bias's part in the mean objective.
        rows: How many rows the problem had.
        places: Where the dual variables are not zero. Output k's row i is place k·rows + i.
        duals: Those variables, with their signs.

    Examples:
        >>> import bolt
        >>> solution = bolt.LinearSVM(tol=1e-6).train([[1.0], [-1.0]], [1, 0]).solution
        >>> bool(solution.converged), solution.relative_gap < 1e-6
        (True, True)
    """

    solver: str
    objective: float
    gap: float
    iterations: int
    converged: bool
    bias_penalty: float = field(default=0.0, repr=False)
    rows: int = field(default=0, repr=False)
    places: Array | None = field(default=None, repr=False, compare=False)
    duals: Array | None = field(default=None, repr=False, compare=False)

    @property
    def relative_gap(self) -> float:
        """The gap as a share of the objective, which is what `tol` bounds."""
        return self.gap / abs(self.objective) if self.objective else 0.0

    def signed_alpha(self, first: int, stop: int) -> Array | None:
        """Return the dual variables of these outputs, with a row for each training row."""
        if self.places is None or self.duals is None:
            return None
        part = slice(*self.places.searchsorted([first * self.rows, stop * self.rows]))
        alpha = np.zeros((stop - first, self.rows))
        alpha.ravel()[self.places[part] - first * self.rows] = self.duals[part]
        return alpha.T

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Self:
        copies: dict[str, Any] = {
            k: v.copy() for k, v in parts.items() if isinstance(v, np.ndarray)
        }
        copies |= {name: float(parts[name]) for name in ("objective", "gap", "bias_penalty")}
        copies |= {name: int(parts[name]) for name in ("rows", "iterations")}
        solution = cls(**parts | copies)
        require_count("the solution's rows", solution.rows, 0, MAX_HEIGHT)
        require_count("the solution's iterations", solution.iterations, 0)
        if not solution._has_sound_duals():
            raise ValueError("the dual variables do not match their places")
        return solution

    def _has_sound_duals(self) -> bool:
        places, duals = self.places, self.duals
        if places is None or duals is None:
            return places is duals
        typed = places.dtype.kind == "i" and duals.dtype.kind == "f" and self.rows > 0
        alike = places.shape == duals.shape == (len(places),)
        return typed and alike and bool((np.diff(places, prepend=-1) > 0).all())
