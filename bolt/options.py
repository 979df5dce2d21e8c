"""Options, each declared once.

An option is a dataclass field with its help and its bounds. From that come its check, its entry in
the class's docstring and its command-line flag:

    @configurable()
    class SGD(OnlineTrainer):
        epochs: int = option(5, "Passes over the rows.", Count(), short_flag="-E")
"""

import inspect
import math
import textwrap
from collections.abc import Callable, Collection, Iterator
from dataclasses import MISSING, Field, dataclass, field, fields
from functools import cache
from numbers import Integral, Real
from typing import Any, NamedTuple, Protocol, TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)
_EXAMPLES = "\nExamples:"


class Bounds(Protocol):
    """The values that an option takes. As a string, it describes them."""

    def allows(self, value: Any) -> bool: ...


class Count(NamedTuple):
    least: int = 1
    most: int = 2**62 - 1

    def allows(self, value: Any) -> bool:
        return isinstance(value, Integral) and self.least <= int(value) <= self.most

    def __str__(self) -> str:
        upper = "" if self.most == Count().most else f" to {self.most:,}"
        return f"a whole number from {self.least}{upper}"


class Number(NamedTuple):
    """A finite number from 0 to `most`; if `positive`, strictly between them."""

    positive: bool = False
    most: float = math.inf

    def allows(self, value: Any) -> bool:
        number = float(value) if isinstance(value, Real) else math.nan
        if self.positive:
            return 0 < number < self.most
        return 0 <= number <= self.most and number < math.inf

    def __str__(self) -> str:
        lower, upper = ("above 0", "below") if self.positive else ("of at least 0", "at most")
        limit = "" if self.most == math.inf else f" and {upper} {self.most:g}"
        return f"a finite number {lower}{limit}"


class Choice:
    def __init__(self, *values: Any) -> None:
        self.values = values

    def allows(self, value: Any) -> bool:
        return value in self.values

    def __str__(self) -> str:
        return f"one of {', '.join(map(repr, self.values))}"


SWITCH = Choice(True, False)
POSITIVE = Number(positive=True)


def require(name: str, value: Any, bounds: Bounds) -> None:
    if not bounds.allows(value):
        raise ValueError(f"{name} must be {bounds}, not {value!r}")


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    require(name, value, Choice(*choices))


def require_count(name: str, value: Any, least: int = 1, most: int = Count().most) -> None:
    require(name, value, Count(least, most))


def require_number(
    name: str, value: Any, *, positive: bool = False, most: float = math.inf
) -> None:
    require(name, value, Number(positive, most))


class Option(NamedTuple):
    name: str
    default: Any
    help: str
    bounds: Bounds | None
    short_flag: str | None


def option(
    default: Any,
    help: str,
    bounds: Bounds | None = None,
    *,
    short_flag: str | None = None,
    kw_only: Any = MISSING,
) -> Any:
    """Declare an option. Its default, which may be None or `MISSING`, is always allowed."""
    return field(default=default, kw_only=kw_only, metadata={"option": (help, bounds, short_flag)})


@cache
def options_of(kind: type) -> tuple[Option, ...]:
    """Return a class's options, inherited ones too, in the order of its signature."""
    declared: Iterator[Field[Any]] = (each for each in fields(kind) if "option" in each.metadata)
    ordered = sorted(declared, key=lambda each: each.kw_only is True)
    return tuple(Option(each.name, each.default, *each.metadata["option"]) for each in ordered)


def check_options(instance: Any) -> None:
    """Hold each option to its bounds. A base class calls this from `__post_init__`."""
    for name, default, _, bounds, _ in options_of(instance.__class__):
        value = getattr(instance, name)
        if bounds is not None and value is not default:
            require(name, value, bounds)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def configurable(*, kw_only: bool = False, eq: bool = True) -> Callable[[Class], Class]:
    """Make a frozen dataclass, and list all its options in its docstring, before the examples."""

    def decorate(kind: Class) -> Class:
        dataclass(frozen=True, kw_only=kw_only, eq=eq)(kind)
        if options := options_of(kind):
            summary, heading, examples = inspect.cleandoc(kind.__doc__ or "").partition(_EXAMPLES)
            entries = "\n".join(map(_entry, options))
            kind.__doc__ = f"{summary.rstrip()}\n\nArgs:\n{entries}\n{heading}{examples}"
        _hide_learned_fields(kind)
        return kind

    return decorate


def _hide_learned_fields(kind: Any) -> None:
    """Leave out of a class's signature the fields that only fitting and loading give."""
    signature = inspect.signature(kind.__init__)
    shown = [signature.parameters[each.name] for each in options_of(kind)]
    kind.__signature__ = inspect.Signature(shown)


def _entry(option: Option) -> str:
    text = f"{option.name}: {option.help}"
    if option.bounds not in (None, SWITCH):
        bounds = str(option.bounds)
        text += f" {bounds[0].upper()}{bounds[1:]}."
    return textwrap.fill(text, 92, initial_indent=" " * 4, subsequent_indent=" " * 8)
