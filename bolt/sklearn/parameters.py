"""A parameter is honoured or refused, never ignored."""

import re
from collections.abc import Callable
from functools import cache
from inspect import cleandoc, signature
from numbers import Integral
from operator import attrgetter
from typing import Any, NoReturn

from sklearn.utils import check_random_state
from sklearn.utils._param_validation import validate_parameter_constraints

_PARAMETERS_SECTION = re.compile(r"^Parameters\n-+\n.*?(?=^\w[\w ]*\n-+$|\Z)", re.M | re.S)
_NOTE = "The parameters are scikit-learn's. A value that Bolt cannot honour raises a ValueError."


def check_parameters(estimator: Any) -> None:
    """Hold the parameters to scikit-learn's rules, and refuse those that Bolt does not honour.

    The class lists the ones that it does in `_honoured`, so a newer scikit-learn's are refused too.
    """
    cls: type = type(estimator)
    changed = {
        name: value
        for name, default in defaults_of(cls).items()
        if (value := getattr(estimator, name)) is not default
        and (type(value) is not type(default) or value != default)
    }
    if changed:
        rules = estimator._parameter_constraints
        validate_parameter_constraints(rules, changed, type(estimator).__name__)
        for name in changed.keys() - estimator._honoured.split():
            refuse(estimator, f"{name}={changed[name]!r}")


@cache
def defaults_of(cls: type) -> dict[str, Any]:
    return {name: each.default for name, each in signature(_original(cls)).parameters.items()}


def _original(cls: type) -> type:
    return next(base for base in cls.__mro__ if base.__module__.startswith("sklearn."))


def document_parameters(cls: type) -> None:
    """Put scikit-learn's description of the parameters in a docstring, before its examples."""
    section = _PARAMETERS_SECTION.search(cleandoc(_original(cls).__doc__ or ""))
    if section is None:  # `python -OO` keeps no docstrings
        return
    summary, heading, examples = cleandoc(cls.__doc__ or "").partition("\nExamples:")
    cls.__doc__ = f"{summary.rstrip()}\n\n{_NOTE}\n\n{section[0].rstrip()}\n{heading}{examples}"


def parameters_of(estimator: object, *left_out: str) -> tuple[Any, ...]:
    """Return an estimator's parameters, far more quickly than `get_params` does."""
    cls: type = type(estimator)
    return _reader(cls, left_out)(estimator)


@cache
def _reader(cls: type, left_out: tuple[str, ...]) -> Callable[[object], tuple[Any, ...]]:
    return attrgetter(*(name for name in defaults_of(cls) if name not in left_out))


def refuse(estimator: Any, what: str) -> NoReturn:
    raise ValueError(f"Bolt's {type(estimator).__name__} does not take {what}; use scikit-learn's")


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
