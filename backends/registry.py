"""Find backends by name."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pkgutil import resolve_name
from typing import Any

from .datatypes import FLOAT32, Precision
from .interface import Backend, Function

ENTRY_POINT_GROUP = "bolt.backends"

_BUILT_IN = {  # fastest first
    "cython": f"{__package__}.cython_backend:CythonBackend",
    "numba": f"{__package__}.numba_backend:NumbaBackend",
    "numpy": f"{__package__}.numpy_backend:NumpyBackend",
}


class BackendError(ValueError):
    """A backend that is unknown, or that cannot load here.

    Examples:
        >>> import bolt
        >>> bolt.SGD(backend="abacus")  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        bolt_backends.registry.BackendError: ...
    """


def get_backend(name: str = "auto") -> Backend:
    """Return the named backend. "auto" is `BOLT_BACKEND` if that is set, or else the fastest."""
    if name == "auto":
        name = os.environ.get("BOLT_BACKEND") or "auto"
    return fastest_backend() if name == "auto" else _load(name)


@cache
def fastest_backend() -> Backend:
    """Return the fastest built-in backend that loads."""
    for name in _BUILT_IN:
        with suppress(BackendError):
            return _load(name)
    raise BackendError("no backend loads; reinstall Bolt")


@cache
def _bound(function: Callable[..., Any], precision: Precision) -> Any:
    return fastest_backend().bind(function, precision)


def fastest(function: Function, precision: Precision = FLOAT32) -> Function:
    """Bind a loop whose result is the same on every backend, such as a parser, to the fastest."""
    bound: Function = _bound(function, precision)
    return bound


def available_backends() -> list[str]:
    """Return the names of the backends that load here: Bolt's own, fastest first, then others."""
    names = []
    for name in _registered():
        with suppress(BackendError):
            _load(name)
            names.append(name)
    return names


def _registered() -> dict[str, str]:
    from importlib.metadata import entry_points  # slow to import, and seldom needed

    plugins = entry_points(group=ENTRY_POINT_GROUP)
    return _BUILT_IN | {each.name: each.value for each in plugins if each.name not in _BUILT_IN}


@cache
def _load(name: str) -> Backend:
    factory = _BUILT_IN.get(name) or _registered().get(name)
    if factory is None:
        raise BackendError(f"unknown backend {name!r}; choose from {', '.join(_registered())}")
    try:
        backend: Backend = resolve_name(factory)()
    except Exception as error:  # a plugin can fail in any way, and must not take the rest with it
        raise BackendError(f"the {name} backend cannot load: {error}") from error
    return backend
