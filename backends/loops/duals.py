"""One row's part in the exact problems and in their duals. With a cost c for each row,

    primal    P(w) = ½‖w‖² + Σ c·loss(w·x, y)
    dual      D(α) = Σ worth(α, y, c) - ½‖Σ α·x‖².

Any D(α) is at most any P(w), and they meet at w = Σ α·x. Here α carries its label's sign, and
worth is the loss's negated convex conjugate, -c·loss*(-α/c).

Every loss but log has worth(α) = α·y - ε·|α| - softness·α²/2c between two bounds:

    loss                   α·sign(y), or α    softness
    hinge, one-class       0 to c             0
    squared hinge          0 to ∞             ½
    ε-insensitive          -c to c            0
    squared ε-insensitive  any                ½
    squared                any                1

For log, worth is c times the entropy of α·y/c. All solvers rest on one step, `best_dual`:

    α' = argmax worth(α') - α'·z - q·(α' - α)²/2,    for the row's score z.

With q = ‖x‖² it is a step of dual coordinate descent. With q = 0 it is -c·loss'(z), which Newton's
method needs. With a small q it is that of a loss whose kinks have been smoothed around α.
"""

import math
from typing import NamedTuple

from ..datatypes import Index, Ints, Real, RealBuffer, Reals
from .losses import Loss, loss_and_slope, softness_of

LEAST_STIFFNESS = 1e-100  # an empty row under a kinked loss has none, and goes to its bound


class Terms(NamedTuple):
    """The loss, with each row's target and cost. `epsilon` is 0 unless the loss has one."""

    loss: Index
    epsilon: Real
    targets: Reals
    costs: Reals


class Line(NamedTuple):
    """Scores that move along `scores + t·slopes`, and the loss's smoothing: q = smoothing / c."""

    scores: Reals
    slopes: Reals
    centres: Reals  # the α that it is smoothed around
    smoothing: Real


def aim_of(loss: Index, target: Real) -> Real:
    """Return the score at which a row's loss begins."""
    return 0.0 if loss == Loss.ONE_CLASS else target


def dual_bounds(loss: Index, target: Real, cost: Real) -> tuple[Real, Real]:
    limit = math.inf if softness_of(loss) > 0.0 else cost
    if loss == Loss.HINGE or loss == Loss.SQUARED_HINGE or loss == Loss.LOG:
        return min(target * limit, 0.0), max(target * limit, 0.0)
    return 0.0 if loss == Loss.ONE_CLASS else -limit, limit


def worth_of(terms: Terms, target: Real, cost: Real, alpha: Real) -> Real:
    if terms.loss == Loss.LOG:
        p = alpha * target / cost
        return -cost * (p * math.log(p) + (1.0 - p) * math.log1p(-p)) if 0.0 < p < 1.0 else 0.0
    linear = alpha * aim_of(terms.loss, target) - terms.epsilon * abs(alpha)
    return linear - 0.5 * softness_of(terms.loss) * alpha * alpha / cost


def best_dual(
    terms: Terms, score: Real, target: Real, cost: Real, alpha: Real, q: Real
) -> tuple[Real, Real]:
    """Return α', and how fast it falls as the score rises."""
    if terms.loss == Loss.LOG:
        # A Newton step, by the most curvature that lies on the way, so that it never overshoots.
        odds = math.exp(min(target * score, 700.0))
        p, now = 1.0 / (1.0 + odds), alpha * target / cost
        middle = min(max(0.5, min(p, now)), max(p, now))
        curvature = cost * middle * (1.0 - middle)
        share = 1.0 / (1.0 + q * curvature)
        return alpha + share * (target * cost * p - alpha), share * curvature
    give = cost / max(q * cost + softness_of(terms.loss), LEAST_STIFFNESS)
    pull = aim_of(terms.loss, target) - score + q * alpha
    free = give * (pull - min(max(pull, -terms.epsilon), terms.epsilon))
    low, high = dual_bounds(terms.loss, target, cost)
    bounded = min(max(free, low), high)
    return bounded, give * float((bounded == free) & (abs(pull) >= terms.epsilon))


def clip_duals(terms: Terms, order: Ints, size: Index, given: Reals, alpha: RealBuffer) -> None:
    for k in range(size):
        i = int(order[k])
        low, high = dual_bounds(terms.loss, float(terms.targets[i]), float(terms.costs[i]))
        alpha[i] = min(max(float(given[i]), low), high)


def total_loss(terms: Terms, order: Ints, size: Index, scores: Reals) -> Real:
    total = 0.0
    for k in range(size):
        i = int(order[k])
        score, target = float(scores[i]), float(terms.targets[i])
        loss, slope = loss_and_slope(terms.loss, terms.epsilon, score, target, 0.0)
        total += float(terms.costs[i]) * loss
    return total


def total_worth(terms: Terms, order: Ints, size: Index, alpha: Reals) -> Real:
    total = 0.0
    for k in range(size):
        i = int(order[k])
        total += worth_of(terms, float(terms.targets[i]), float(terms.costs[i]), float(alpha[i]))
    return total


def respond(
    terms: Terms,
    order: Ints,
    size: Index,
    line: Line,
    t: Real,
    alpha: RealBuffer,
    curvatures: RealBuffer,
) -> tuple[Real, Real, Real]:
    """Write each row's α' and curvature at t. Return the smoothed loss, with its t derivatives."""
    value = first = second = 0.0
    for k in range(size):
        i = int(order[k])
        target, cost, slope = float(terms.targets[i]), float(terms.costs[i]), float(line.slopes[i])
        score = float(line.scores[i]) + t * slope
        if terms.loss == Loss.LOG:
            loss, pull = loss_and_slope(terms.loss, 0.0, score, target, 0.0)
            dual, curvature = -cost * pull, cost * abs(pull) * (1.0 - abs(pull))
            value += cost * loss
        else:
            centre, q = float(line.centres[i]), line.smoothing / cost
            dual, curvature = best_dual(terms, score, target, cost, centre, q)
            moved = dual - centre
            value += worth_of(terms, target, cost, dual) - dual * score - 0.5 * q * moved * moved
        alpha[i], curvatures[i] = dual, curvature
        first -= dual * slope
        second += curvature * slope * slope
    return value, first, second
