"""Newton's method from start to end in one call, for problems that take less time than Python does.

It is `bolt.solvers.newton` for one output, with the whole Hessian. Each iteration packs the working
columns of the rows that have curvature into a dense block A, so that H = AᵀA + the penalty's. Under
L2 every column works, and Cholesky's method gives the direction. Under L1 those work whose weight
is not zero or would move, and `lasso.py` gives it.

The rows must be float64, and have the bias's constant column as their last.
"""

import math
from typing import NamedTuple

from ..datatypes import Index, IntBuffer, Ints, Real, RealBuffer, Record, Rows, Vector, record
from ..numpy_backend.kernels import dot64, update64
from .duals import LEAST_STIFFNESS, Line, Terms, respond, total_loss, total_worth
from .examples import column_at, row_at
from .lasso import Lasso, lasso_sweeps

SHARPENING = 0.25  # of the blur, at each new α
FLAT_ENOUGH = 0.2  # of the slope at the start of a line
ROUNDING = 1e-13
DAMPING = 1e-14  # of the diagonal, against collinear columns
SMALL_TRIALS, SMALL_SWEEPS = 30, 500


@record
class Standing(Record):
    blur: Real  # 0 unless the loss is kinked
    objective: Real
    rounded: Real  # the objective with its kinks rounded off
    gap: Real
    mismatch: Real  # the part of the gap that more steps on the rounded objective would close
    iterations: Index


class SmallProblem(NamedTuple):
    terms: Terms
    rows: Rows
    order: Ints
    size: Index
    l1: bool
    penalties: RealBuffer  # 1 for each weight, or 0 for a free bias


class SmallRoom(NamedTuple):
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
    pulls: RealBuffer
    diagonal: RealBuffer
    extra: RealBuffer
    penalties: RealBuffer
    old: RealBuffer
    new: RealBuffer
    sweep: IntBuffer
    block: Vector
    matrix: Vector


def small_newton(
    problem: SmallProblem, room: SmallRoom, at: Standing, tol: Real, match: Real, max_iter: Index
) -> bool:
    """Iterate until the gap is within `tol`, and the mismatch within `match`·‖w‖². Tell if so."""
    for k in range(problem.size):
        room.scores[problem.order[k]] = dot64(room.w, row_at(problem.rows, int(problem.order[k])))
    while True:
        length = measure_small(problem, room, at)
        allowance, from_rounding = tol * at.objective, at.gap - at.mismatch
        if at.gap <= allowance and (match == 0.0 or at.mismatch <= match * length):
            return True
        if at.iterations >= max_iter:
            return False
        at.iterations += 1
        solved = at.mismatch < min(from_rounding, 0.1 * abs(at.rounded))
        if at.blur > 0.0 and solved and from_rounding > allowance / 2.0:
            for i in range(problem.rows.height):
                room.centres[i] = room.alpha[i]
            at.blur *= SHARPENING
        elif not (find_direction(problem, room, at) and search_line(problem, room, at)):
            return False


def respond_at(
    problem: SmallProblem, room: SmallRoom, blur: Real, t: Real
) -> tuple[Real, Real, Real]:
    """Return the rounded objective at w + t·direction, and under L2 its derivatives in t."""
    line = Line(room.scores, room.slopes, room.centres, blur)
    value, slope, bend = respond(
        problem.terms, problem.order, problem.size, line, t, room.alpha, room.curvatures
    )
    for j in range(problem.rows.width):
        penalty, d = float(problem.penalties[j]), float(room.direction[j])
        w = float(room.w[j]) + t * d
        value += penalty * (abs(w) if problem.l1 else 0.5 * w * w)
        slope, bend = slope + penalty * w * d, bend + penalty * d * d
    return value, slope, bend


def measure_small(problem: SmallProblem, room: SmallRoom, at: Standing) -> Real:
    """Find α, the gradient without L1's part, and the gap but for a free bias's. Return ‖w‖²."""
    terms, order, size = problem.terms, problem.order, problem.size
    at.objective = at.rounded = respond_at(problem, room, at.blur, 0.0)[0]
    for j in range(problem.rows.width):
        room.gradient[j] = 0.0
    for k in range(size):
        if room.alpha[order[k]] != 0.0:
            row = row_at(problem.rows, int(order[k]))
            update64(room.gradient, row, -float(room.alpha[order[k]]))
    length = image = mismatch = 0.0
    excess = 1.0
    for j in range(problem.rows.width):
        w, pull, penalty = float(room.w[j]), float(room.gradient[j]), float(problem.penalties[j])
        length, image, excess = (
            length + w * w,
            image + pull * pull,
            max(excess, penalty * abs(pull)),
        )
        if not problem.l1:
            room.gradient[j] = pull = pull + penalty * w
        mismatch += 0.5 * pull * pull * (1.0 - penalty if problem.l1 else 1.0)
    at.gap = at.mismatch = mismatch
    if problem.l1:
        for k in range(size):
            room.spare[order[k]] = float(room.alpha[order[k]]) / excess
        at.gap += abs(at.objective - total_worth(terms, order, size, room.spare))
    elif at.blur > 0.0:
        at.objective = total_loss(terms, order, size, room.scores) + 0.5 * length
        at.gap = at.objective - total_worth(terms, order, size, room.alpha) + 0.5 * image
    return length


def find_direction(problem: SmallProblem, room: SmallRoom, at: Standing) -> bool:
    """Write the direction, unless too many columns work."""
    count = 0
    for j in range(problem.rows.width):
        w, pull, penalty = float(room.w[j]), float(room.gradient[j]), float(problem.penalties[j])
        room.places[j] = -1
        if not problem.l1 or w != 0.0 or abs(pull) > penalty:
            if count == room.most:
                return False
            room.pulls[count], room.penalties[count], room.old[count] = pull, penalty, w
            room.places[j] = count
            count += 1
    curved = pack_columns(problem, room, count)
    written_out = not problem.l1 or count <= curved
    write_hessian(room, dense_rows(problem.rows, room.block, count, curved), written_out)
    if problem.l1:
        step_under_l1(problem.rows, room, count, curved, written_out)
    else:
        step_under_l2(room, count)
    for j in range(problem.rows.width):
        place = int(room.places[j])
        room.direction[j] = float(room.new[place]) - float(room.w[j]) if place >= 0 else 0.0
    return True


def dense_rows(like: Rows, values: Vector, height: Index, width: Index) -> Rows:
    return Rows(values, like.columns, like.starts, height, width, True)


def pack_columns(problem: SmallProblem, room: SmallRoom, count: Index) -> Index:
    """Write A column by column. Return how many rows it has."""
    curved = done = 0
    for k in range(problem.size):
        curved += int(room.curvatures[problem.order[k]] > 0.0)
    for j in range(count * curved):
        room.block[j] = 0.0
    for k in range(problem.size):
        i = int(problem.order[k])
        if room.curvatures[i] > 0.0:
            row, root = row_at(problem.rows, i), math.sqrt(float(room.curvatures[i]))
            for j in range(row.start, row.stop):
                place = int(room.places[column_at(row, j)])
                if place >= 0:
                    room.block[place * curved + done] = root * float(row.values[j])
            done += 1
    return curved


def write_hessian(room: SmallRoom, columns: Rows, written_out: bool) -> None:
    """Write AᵀA's diagonal and, if it is to be `written_out`, the whole of it."""
    count = columns.height
    for a in range(count):
        for k in range(columns.width):
            room.spare[k] = columns.values[a * columns.width + k]
        for b in range(0 if written_out else a, a + 1):
            product = dot64(room.spare, row_at(columns, b))
            room.matrix[a * count + b] = room.matrix[b * count + a] = product
        room.diagonal[a] = room.matrix[a * count + a]


def step_under_l2(room: SmallRoom, count: Index) -> None:
    """Solve for the new weights, by elimination on the upper triangle of H."""
    for a in range(count):
        diagonal = float(room.diagonal[a])
        room.matrix[a * count + a] = diagonal + DAMPING * diagonal + float(room.penalties[a])
    for a in range(count):
        least = max(DAMPING * float(room.diagonal[a]), LEAST_STIFFNESS)
        room.diagonal[a] = pivot = max(float(room.matrix[a * count + a]), least)
        for b in range(a + 1, count):
            room.spare[b] = room.matrix[a * count + b]
        for b in range(a + 1, count):
            factor = float(room.spare[b]) / pivot
            room.pulls[b] -= factor * float(room.pulls[a])
            for c in range(b, count):
                room.matrix[b * count + c] -= factor * float(room.spare[c])
    for back in range(count):
        a = count - 1 - back
        pull = float(room.pulls[a])
        for b in range(a + 1, count):
            pull -= float(room.matrix[a * count + b]) * float(room.pulls[b])
        room.pulls[a] = pull / float(room.diagonal[a])
        room.new[a] = float(room.old[a]) - float(room.pulls[a])


def step_under_l1(
    like: Rows, room: SmallRoom, count: Index, curved: Index, written_out: bool
) -> None:
    worst = 0.0
    for a in range(count):
        w, pull, penalty = float(room.old[a]), float(room.pulls[a]), float(room.penalties[a])
        violation = abs(pull) - penalty if w == 0.0 else abs(pull + math.copysign(penalty, w))
        room.extra[a] = max(1e-10 * float(room.diagonal[a]), LEAST_STIFFNESS)
        room.diagonal[a] += float(room.extra[a])
        room.new[a], room.sweep[a], worst = w, a, max(worst, violation)
    width = count if written_out else curved
    for k in range(width):
        room.spare[k] = 0.0
    lasso = Lasso(
        dense_rows(like, room.matrix if written_out else room.block, count, width),
        written_out,
        room.curvatures,
        room.pulls,
        room.diagonal,
        room.extra,
        room.penalties,
        room.old,
        room.new,
        room.spare,
    )
    lasso_sweeps(lasso, room.sweep, count, 0, SMALL_SWEEPS, 0.05 * worst)


def search_line(problem: SmallProblem, room: SmallRoom, at: Standing) -> bool:
    """Move to near the lowest point on the line, or under L1 to any lower. Tell if it did."""
    for k in range(problem.size):
        i = int(problem.order[k])
        room.slopes[i] = dot64(room.direction, row_at(problem.rows, i))
    fall = 0.0
    for j in range(problem.rows.width):
        fall -= float(room.gradient[j]) * float(room.direction[j])
    t, low, high = 1.0, 0.0, math.inf
    for _ in range(SMALL_TRIALS):
        value, slope, bend = respond_at(problem, room, at.blur, t)
        lower = value <= at.rounded + ROUNDING * abs(at.rounded)
        if lower and (problem.l1 or abs(slope) <= FLAT_ENOUGH * fall):
            for j in range(problem.rows.width):
                room.w[j] += t * float(room.direction[j])
            for i in range(problem.rows.height):
                room.scores[i] += t * float(room.slopes[i])
            return True
        if slope < 0.0 and lower:
            low = t
        else:
            high = t
        t = 0.5 * t if problem.l1 else next_trial(t, slope, bend, low, high)
    return False


def next_trial(t: Real, slope: Real, bend: Real, low: Real, high: Real) -> Real:
    """Take a Newton step on the slope, or bisect if that would leave the bounds or hug them."""
    guess = t - slope / bend if bend > 0.0 else math.inf
    margin = 0.05 * (high - low) if high < math.inf else 0.0
    if low + margin < guess < high - margin:
        return guess
    if high == math.inf:
        return 4.0 * low
    return high / 8.0 if low == 0.0 else (low + high) / 2.0
