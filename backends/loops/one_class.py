"""The one-class SVM's dual, LIBLINEAR's type 21: min ½‖Σ α·x‖², for 0 ≤ α ≤ c with a fixed sum.

So a step takes α from a row with a high score and gives it to one with a low score:

    δ = (w·x_high - w·x_low) / q, within both bounds;    w ← w + δ·(x_low - x_high).

q is a little over ‖x_low‖² + ‖x_high‖². That spares a product of two sparse rows, and is more than
half of the true curvature, so every step gains. The pairs come from both ends of the rows as last
ranked, after Chou, Lin and Lin, "Dual Coordinate-Descent Methods for Linear One-Class SVM and
SVDD" (2020).
"""

from ..datatypes import Index, Ints, RealBuffer
from ..numpy_backend.kernels import dot64, look_ahead_row, update64
from .duals import LEAST_STIFFNESS
from .examples import ROW_AHEAD, Examples, row_at


def trade_pairs(
    examples: Examples, alpha: RealBuffer, w: RealBuffer, takers: Ints, givers: Ints, size: Index
) -> None:
    """Step on each pair in turn. The examples' importance is their cost."""
    rows = examples.rows
    for k in range(size):
        look_ahead_row(row_at(rows, int(takers[min(k + ROW_AHEAD, size - 1)])))
        look_ahead_row(row_at(rows, int(givers[min(k + ROW_AHEAD, size - 1)])))
        low, high = int(takers[k]), int(givers[k])
        rise = dot64(w, row_at(rows, high)) - dot64(w, row_at(rows, low))
        q = 1.05 * (float(examples.norms[low]) + float(examples.norms[high]))
        cost, had = float(examples.importance[low]), float(alpha[low])
        step = min(rise / max(q, LEAST_STIFFNESS), min(cost - had, float(alpha[high])))
        if step > 0.0:
            alpha[low] = cost if step == cost - had else had + step
            left = float(alpha[high]) - step  # rounding alone must not keep a support vector
            alpha[high] = left if left > 1e-14 * float(examples.importance[high]) else 0.0
            update64(w, row_at(rows, low), step)
            update64(w, row_at(rows, high), -step)
