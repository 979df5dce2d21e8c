"""What a model remembers of its training, for incremental training."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

from bolt_backends.loops.schedule import CONSTANT, Clock

from ..options import require_count, require_number
from .solution import Solution

HISTORY_LENGTH = 1000  # incremental training would otherwise grow the model without end
_STORED_AS = {"initial_rate": "first_step", "initial_bias_rate": "first_bias_step"}  # in the file


class Epoch(NamedTuple):
    """One pass over the rows of a call to `train`.

    Attributes:
        number: The model's count of epochs, from 1.
        rows: How many rows it learned from.
        loss: The weighted mean of their losses, each measured just before its own step.
        validation_loss: The weighted mean loss on the validation rows afterwards, or None.

    Examples:
        >>> import bolt
        >>> bolt.SGD(epochs=3).train([[1.0], [-1.0]], [1, 0]).history[-1].number
        3
    """

    number: int
    rows: int
    loss: float
    validation_loss: float | None


@dataclass
class TrainingState:
    trainer: str | None = None
    options: dict[str, Any] = field(default_factory=dict)  # of the trainer that last ran
    epochs: int = 0
    history: list[Epoch] = field(default_factory=list)
    class_weights: list[float] | None = None  # in the order of the classes
    classes_fixed: bool = False
    settled_rows: int = 0  # how many rows the weights of a finished fit stand for, in an average
    # The norm, target and weight of the first rows in incremental training, which set its defaults.
    first_rows: list[list[float]] = field(default_factory=list)
    clock: Clock = field(default_factory=Clock)
    class_clocks: list[dict[str, Any]] | None = None  # where each class trains apart
    solution: Solution | None = None  # of an exact trainer
    position: dict[str, Any] | None = None  # in a checkpoint: how far its run had come

    @property
    def is_balanced(self) -> bool:
        return self.class_weights is not None and self.options.get("class_weight") == "balanced"

    def add_epoch(self, rows: int, loss: float, validation_loss: float | None) -> Epoch:
        self.epochs += 1
        self.history.append(Epoch(self.epochs, rows, loss, validation_loss))
        del self.history[:-HISTORY_LENGTH]
        return self.history[-1]

    def make_way(self, classes: int, places: list[int]) -> None:
        """Prepare for more classes, among which the present ones take these places.

        Steps made tiny by many epochs would leave the new classes unlearned, so the clocks go back
        to one pass. An average that favoured the old weights would bury them, so it starts afresh.
        """
        most = self.settled_rows or math.inf
        self.clock.steps = int(min(self.clock.steps, most))
        if self.class_clocks is not None:
            old, self.class_clocks = self.class_clocks, [Clock().as_dict() for _ in range(classes)]
            for place, clock in zip(places, old, strict=True):
                self.class_clocks[place] = clock | {"steps": min(clock["steps"], most)}
        self.class_weights, self.settled_rows = None, 0

    def to_parts(self) -> dict[str, Any]:
        apart = self.class_clocks and list(map(_as_stored, self.class_clocks))
        return asdict(self) | {"clock": _as_stored(self.clock.as_dict()), "class_clocks": apart}

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Self:
        """Rebuild a state, checking all that incremental training relies on."""
        state = cls(**parts)
        state.epochs, state.settled_rows = _count(state.epochs), _count(state.settled_rows)
        state.classes_fixed = bool(state.classes_fixed)
        state.history = [
            Epoch(_count(number), _count(rows), float(loss), None if held is None else float(held))
            for number, rows, loss, held in parts["history"]
        ]
        state.first_rows = [[float(x), float(y), float(w)] for x, y, w in state.first_rows]
        state.clock = _clock(parts["clock"])
        if state.class_clocks is not None:
            state.class_clocks = [_clock(each).as_dict() for each in state.class_clocks]
        if state.class_weights is not None:
            state.class_weights = [_nonnegative(weight) for weight in state.class_weights]
        named = isinstance(state.trainer, str | None) and isinstance(state.options, dict)
        if not (named and isinstance(state.position, dict | None)):
            raise TypeError("the trainer, its options or its position is of the wrong type")
        if parts.get("solution") is not None:
            state.solution = Solution.from_parts(parts["solution"])
            require_number("C", state.options.get("C", 1.0), positive=True)  # for a warm start
        return state


def _count(number: Any) -> int:
    require_count("a count of rows, steps or epochs", number, least=0)
    return int(number)


def _nonnegative(number: Any) -> float:
    require_number("a weight or a learning rate", number)
    return float(number)


def _as_stored(clock: dict[str, Any]) -> dict[str, Any]:
    return {_STORED_AS.get(name, name): value for name, value in clock.items()}


def _clock(parts: dict[str, Any]) -> Clock:
    names = _as_stored({name: name for name in Clock().as_dict()})
    if not parts.keys() <= names.keys():
        raise ValueError("the clock has a field that needs a newer Bolt")
    clock = Clock(**{names[stored]: value for stored, value in parts.items()})
    for count in (parts["steps"], clock.rows, clock.planned_steps - CONSTANT):
        _count(count)
    for step in (clock.initial_rate, clock.initial_bias_rate):
        _nonnegative(step)
    return clock
