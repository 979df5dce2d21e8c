"""Checks on options, whose messages say what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def require_count(name: str, value: Any, least: int = 1, most: int = 2**62 - 1) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")


def require_number(
    name: str, value: Any, *, positive: bool = False, most: float = math.inf
) -> None:
    """Require a finite number from 0 to `most`; with `positive`, strictly between them."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (0 < number < most if positive else 0 <= number <= most and number < math.inf):
        low = "above 0" if positive else "of at least 0"
        high = "" if most == math.inf else f" and {'below' if positive else 'at most'} {most:g}"
        raise ValueError(f"{name} must be a finite number {low}{high}, not {value!r}")
