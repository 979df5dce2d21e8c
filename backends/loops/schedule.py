"""What an online run minimises, how far it has come, and its learning rate schedule.

After t steps, with an initial learning rate η₀:

    planned for T steps    η = (1 - t/T) / (1/η₀ + reg·t)
    open-ended             η = 1 / (√(1 + t/1000)/η₀ + reg·t)
    constant, or a power   η = η₀ / (t + 1)^power

In the first two the bias follows a tenth of that curve, from an initial rate of its own. It never
falls below 1/t of that rate, so that a large `reg` cannot hold the bias back.
"""

import math
from typing import NamedTuple

from ..datatypes import Index, Real, Record, record

CONSTANT = -1


class Objective(NamedTuple):
    """mean loss + l1·‖w‖₁ + l2·½‖w‖², with a free bias if `bias`."""

    loss: Index
    epsilon: Real
    l1: Real
    l2: Real
    bias: bool


@record
class Clock(Record):
    steps: Index
    planned_steps: Index  # 0 in an open-ended run, and CONSTANT if only `power` changes the rate
    initial_rate: Real
    initial_bias_rate: Real
    feature_unit: Real  # the orders of magnitude of ‖x‖² and of the targets; 0 if not measured
    target_unit: Real
    rows: Index  # PEGASOS counts its rows, and sums their loss at a score of 0
    idle_loss: Real
    norm_sum: Real  # the perceptron sums their squared norms, and so do adaptive steps
    score_unit: Real  # for adaptive steps
    power: Real
    unaveraged_steps: Index  # these first ones have no share in an average


def learning_rates(objective: Objective, clock: Clock) -> tuple[Real, Real]:
    """Return the next learning rate for the weights, and for the bias."""
    if clock.planned_steps == CONSTANT:
        share = 1.0 if clock.power == 0.0 else inverse_power(float(clock.steps + 1), clock.power)
        return share * clock.initial_rate, share * clock.initial_bias_rate * float(objective.bias)
    t = float(clock.steps)
    slowing = 1.0
    remaining = 1.0
    if clock.planned_steps > 0:
        remaining = 1.0 - t / float(clock.planned_steps)
    else:
        slowing = math.sqrt(1.0 + 0.001 * t)
    decay = 1.0 / (slowing + clock.initial_rate * (objective.l1 + objective.l2) * t)
    bias_decay = max(0.1 * decay, 1.0 / (t + 1.0)) if objective.bias else 0.0
    return remaining * decay * clock.initial_rate, remaining * bias_decay * clock.initial_bias_rate


def inverse_power(t: Real, power: Real) -> Real:
    """The usual powers are roots, which take a fraction of the time."""
    if power == 0.25:
        return 1.0 / math.sqrt(math.sqrt(t))
    return 1.0 / math.sqrt(t) if power == 0.5 else math.exp(-power * math.log(t))
