"""Newton's method from start to end in one call, for problems that take less time than Python does.

It is `bolt.solvers.newton` for one output, with the whole Hessian. Each iteration packs the working
columns of the rows that have curvature into a dense block A, so that H = AᵀA + the penalty's. Under
L2 every column works, and Cholesky's method gives the direction. Under L1 those work whose weight
is not zero or would move, and `lasso.py` gives it.

The Python iteration imports its constants and scalar rules from here, so the two take like steps.
The rows must be float64, and have the bias's constant column as their last.
"""

import math
from typing import NamedTuple

from ..datatypes import Index, IntBuffer, Ints, Real, RealBuffer, Record, Rows, Vector, record
from ..numpy_backend.kernels import dot64, update64
from .duals import LEAST_STIFFNESS, Line, Terms, respond, total_loss, total_worth
from .examples import column_at, row_at
from .lasso import Lasso, lasso_sweeps

SHARPENING = 0.25  # of the smoothing, at each new α
FLAT_ENOUGH = 0.2  # of the slope at the start of a line
ROUNDING = 1e-13
DAMPING = 1e-14  # of the diagonal, against collinear columns
SMALL_TRIALS, SMALL_SWEEPS = 30, 500


@record
class SmallState(Record):
    smoothing: Real  # 0 unless the loss is kinked
    objective: Real
    smoothed: Real  # the objective with its kinks smoothed
    gap: Real
    residual: Real  # the part of the gap that steps on the smoothed objective would close
    iterations: Index


class SmallProblem(NamedTuple):
    terms: Terms
    rows: Rows
    order: Ints
    size: Index
    l1: bool
    penalties: RealBuffer  # 1 for each weight, or 0 for a free bias


class SmallWorkspace(NamedTuple):
    """Numbers for each row, for each column, and for each of at most `most` working columns."""

    scores: RealBuffer
    slopes: RealBuffer
    centres: RealBuffer
    alpha: RealBuffer
    curvatures: RealBuffer
    spare: RealBuffer  # for each row or working column
    w: RealBuffer
    gradient: RealBuffer
    direction: RealBuffer
    places: IntBuffer  # among the working columns, or -1
    most: Index
    packed_gradient: RealBuffer
    diagonal: RealBuffer
    extra: RealBuffer
    penalties: RealBuffer
    old: RealBuffer
    new: RealBuffer
    sweep: IntBuffer
    block: Vector
    matrix: Vector


def small_newton(
    problem: SmallProblem,
    work: SmallWorkspace,
    state: SmallState,
    tol: Real,
    residual_tol: Real,
    max_iter: Index,
) -> bool:
    """Tell whether the gap got within `tol`, and the residual within `residual_tol`·‖w‖²."""
    for k in range(problem.size):
        work.scores[problem.order[k]] = dot64(work.w, row_at(problem.rows, int(problem.order[k])))
    while True:
        length = evaluate_small(problem, work, state)
        allowance, smoothing_gap = tol * state.objective, state.gap - state.residual
        if state.gap <= allowance and (
            residual_tol == 0.0 or state.residual <= residual_tol * length
        ):
            return True
        if state.iterations >= max_iter:
            return False
        state.iterations += 1
        if state.smoothing > 0.0 and should_sharpen(
            smoothing_gap, state.residual, state.smoothed, allowance
        ):
            for i in range(problem.rows.height):
                work.centres[i] = work.alpha[i]
            state.smoothing *= SHARPENING
        elif not (find_direction(problem, work, state) and small_line_search(problem, work, state)):
            return False


def should_sharpen(smoothing_gap: Real, residual: Real, smoothed: Real, allowance: Real) -> bool:
    """Tell whether the smoothed problem is solved, so that its smoothing keeps the gap open."""
    return residual < min(smoothing_gap, 0.1 * abs(smoothed)) and smoothing_gap > allowance / 2.0


def objective_at(
    problem: SmallProblem, work: SmallWorkspace, smoothing: Real, t: Real
) -> tuple[Real, Real, Real]:
    """Return the smoothed objective at w + t·direction, and under L2 its derivatives in t."""
    line = Line(work.scores, work.slopes, work.centres, smoothing)
    value, slope, curvature = respond(
        problem.terms, problem.order, problem.size, line, t, work.alpha, work.curvatures
    )
    for j in range(problem.rows.width):
        penalty, d = float(problem.penalties[j]), float(work.direction[j])
        w = float(work.w[j]) + t * d
        value += penalty * (abs(w) if problem.l1 else 0.5 * w * w)
        slope, curvature = slope + penalty * w * d, curvature + penalty * d * d
    return value, slope, curvature


def evaluate_small(problem: SmallProblem, work: SmallWorkspace, state: SmallState) -> Real:
    """Find α, the gradient without L1's part, and the gap but for a free bias's. Return ‖w‖²."""
    terms, order, size = problem.terms, problem.order, problem.size
    state.objective = state.smoothed = objective_at(problem, work, state.smoothing, 0.0)[0]
    for j in range(problem.rows.width):
        work.gradient[j] = 0.0
    for k in range(size):
        if work.alpha[order[k]] != 0.0:
            row = row_at(problem.rows, int(order[k]))
            update64(work.gradient, row, -float(work.alpha[order[k]]))
    length = image = residual = 0.0
    excess = 1.0
    for j in range(problem.rows.width):
        w, g, penalty = float(work.w[j]), float(work.gradient[j]), float(problem.penalties[j])
        length, image, excess = (
            length + w * w,
            image + g * g,
            max(excess, penalty * abs(g)),
        )
        if not problem.l1:
            work.gradient[j] = g = g + penalty * w
        residual += 0.5 * g * g * (1.0 - penalty if problem.l1 else 1.0)
    state.gap = state.residual = residual
    if problem.l1:
        for k in range(size):
            work.spare[order[k]] = float(work.alpha[order[k]]) / excess
        state.gap += abs(state.objective - total_worth(terms, order, size, work.spare))
    elif state.smoothing > 0.0:
        state.objective = total_loss(terms, order, size, work.scores) + 0.5 * length
        state.gap = state.objective - total_worth(terms, order, size, work.alpha) + 0.5 * image
    return length


def find_direction(problem: SmallProblem, work: SmallWorkspace, state: SmallState) -> bool:
    """Write the direction, unless too many columns work."""
    count = 0
    for j in range(problem.rows.width):
        w, g, penalty = float(work.w[j]), float(work.gradient[j]), float(problem.penalties[j])
        work.places[j] = -1
        if not problem.l1 or w != 0.0 or abs(g) > penalty:
            if count == work.most:
                return False
            work.packed_gradient[count], work.penalties[count], work.old[count] = g, penalty, w
            work.places[j] = count
            count += 1
    curved = pack_columns(problem, work, count)
    written_out = not problem.l1 or count <= curved
    write_hessian(work, dense_rows(problem.rows, work.block, count, curved), written_out)
    if problem.l1:
        step_under_l1(problem.rows, work, count, curved, written_out)
    else:
        step_under_l2(work, count)
    for j in range(problem.rows.width):
        place = int(work.places[j])
        work.direction[j] = float(work.new[place]) - float(work.w[j]) if place >= 0 else 0.0
    return True


def dense_rows(like: Rows, values: Vector, height: Index, width: Index) -> Rows:
    return Rows(values, like.columns, like.starts, height, width, True)


def pack_columns(problem: SmallProblem, work: SmallWorkspace, count: Index) -> Index:
    """Write A column by column. Return how many rows it has."""
    curved = done = 0
    for k in range(problem.size):
        curved += int(work.curvatures[problem.order[k]] > 0.0)
    for j in range(count * curved):
        work.block[j] = 0.0
    for k in range(problem.size):
        i = int(problem.order[k])
        if work.curvatures[i] > 0.0:
            row, root = row_at(problem.rows, i), math.sqrt(float(work.curvatures[i]))
            for j in range(row.start, row.stop):
                place = int(work.places[column_at(row, j)])
                if place >= 0:
                    work.block[place * curved + done] = root * float(row.values[j])
            done += 1
    return curved


def write_hessian(work: SmallWorkspace, columns: Rows, written_out: bool) -> None:
    """Write AᵀA's diagonal and, if it is to be `written_out`, the whole of it."""
    count = columns.height
    for a in range(count):
        for k in range(columns.width):
            work.spare[k] = columns.values[a * columns.width + k]
        for b in range(0 if written_out else a, a + 1):
            product = dot64(work.spare, row_at(columns, b))
            work.matrix[a * count + b] = work.matrix[b * count + a] = product
        work.diagonal[a] = work.matrix[a * count + a]


def step_under_l2(work: SmallWorkspace, count: Index) -> None:
    """Solve for the new weights, by elimination on the upper triangle of H."""
    for a in range(count):
        diagonal = float(work.diagonal[a])
        work.matrix[a * count + a] = diagonal + DAMPING * diagonal + float(work.penalties[a])
    for a in range(count):
        least = max(DAMPING * float(work.diagonal[a]), LEAST_STIFFNESS)
        work.diagonal[a] = pivot = max(float(work.matrix[a * count + a]), least)
        for b in range(a + 1, count):
            work.spare[b] = work.matrix[a * count + b]
        for b in range(a + 1, count):
            factor = float(work.spare[b]) / pivot
            work.packed_gradient[b] -= factor * float(work.packed_gradient[a])
            for c in range(b, count):
                work.matrix[b * count + c] -= factor * float(work.spare[c])
    for back in range(count):
        a = count - 1 - back
        g = float(work.packed_gradient[a])
        for b in range(a + 1, count):
            g -= float(work.matrix[a * count + b]) * float(work.packed_gradient[b])
        work.packed_gradient[a] = g / float(work.diagonal[a])
        work.new[a] = float(work.old[a]) - float(work.packed_gradient[a])


def step_under_l1(
    like: Rows, work: SmallWorkspace, count: Index, curved: Index, written_out: bool
) -> None:
    worst = 0.0
    for a in range(count):
        w, g, penalty = float(work.old[a]), float(work.packed_gradient[a]), float(work.penalties[a])
        violation = abs(g) - penalty if w == 0.0 else abs(g + math.copysign(penalty, w))
        work.extra[a] = max(1e-10 * float(work.diagonal[a]), LEAST_STIFFNESS)
        work.diagonal[a] += float(work.extra[a])
        work.new[a], work.sweep[a], worst = w, a, max(worst, violation)
    width = count if written_out else curved
    for k in range(width):
        work.spare[k] = 0.0
    lasso = Lasso(
        dense_rows(like, work.matrix if written_out else work.block, count, width),
        written_out,
        work.curvatures,
        work.packed_gradient,
        work.diagonal,
        work.extra,
        work.penalties,
        work.old,
        work.new,
        work.spare,
    )
    lasso_sweeps(lasso, work.sweep, count, 0, SMALL_SWEEPS, 0.05 * worst)


def small_line_search(problem: SmallProblem, work: SmallWorkspace, state: SmallState) -> bool:
    """Move to near the lowest point on the line, or under L1 to any lower. Tell if it did."""
    for k in range(problem.size):
        i = int(problem.order[k])
        work.slopes[i] = dot64(work.direction, row_at(problem.rows, i))
    descent = 0.0
    for j in range(problem.rows.width):
        descent -= float(work.gradient[j]) * float(work.direction[j])
    t, low, high = 1.0, 0.0, math.inf
    for _ in range(SMALL_TRIALS):
        value, slope, curvature = objective_at(problem, work, state.smoothing, t)
        lower = is_no_higher(value, state.smoothed)
        if lower and (problem.l1 or abs(slope) <= FLAT_ENOUGH * descent):
            for j in range(problem.rows.width):
                work.w[j] += t * float(work.direction[j])
            for i in range(problem.rows.height):
                work.scores[i] += t * float(work.slopes[i])
            return True
        if slope < 0.0 and lower:
            low = t
        else:
            high = t
        t = 0.5 * t if problem.l1 else next_trial(t, slope, curvature, low, high)
    return False


def is_no_higher(value: Real, start: Real) -> bool:
    return value <= start + ROUNDING * abs(start)


def next_trial(t: Real, slope: Real, curvature: Real, low: Real, high: Real) -> Real:
    """Take a Newton step on the slope, or bisect if that would leave the bounds or hug them."""
    guess = t - slope / curvature if curvature > 0.0 else math.inf
    margin = 0.05 * (high - low) if high < math.inf else 0.0
    if low + margin < guess < high - margin:
        return guess
    if high == math.inf:
        return 4.0 * low
    return high / 8.0 if low == 0.0 else (low + high) / 2.0
