"""The Numba backend: each loop is compiled on first use, with the kernel names rebound."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import FunctionType
from typing import Any, cast

import numba

from ..binding import rebind, source_digest
from ..datatypes import Precision
from ..interface import KERNEL_NAMES, Function
from . import kernels, many_kernels
from .helpers import inlined
from .intrinsics import larger, smaller
from .pointers import numba_type

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
# Numba's own int() and float() keep the width and sign of their argument.
_BUILTINS = {"int": numba.int64, "float": numba.float64, "min": smaller, "max": larger}


class NumbaBackend:
    name = "numba"

    def __init__(self) -> None:
        if numba.config.DISABLE_JIT:
            raise RuntimeError("NUMBA_DISABLE_JIT is set")

    def bind(self, function: Function, precision: Precision, /) -> Function:
        return cast(Function, _entry(function, precision))


@cache
def _entry(function: Callable[..., Any], precision: Precision) -> Callable[..., Any]:
    """Compile a function to be called from Python, or load it from Numba's cache."""
    source, options = _prepare(function, precision)
    # Numba's cache notices neither edits to other files nor rebound globals, but does use the name.
    source.__qualname__ += f"_{precision}_{source_digest('numba_backend')}"
    dispatcher = numba.njit(source, nogil=True, **options)
    with suppress(RuntimeError):  # nowhere is writable, so each process compiles
        dispatcher.enable_caching()
    arguments = [kind for name, kind in function.__annotations__.items() if name != "return"]
    signature = tuple(numba_type(kind, precision) for kind in arguments)
    with _collector_paused(), suppress(OSError):  # on a full disk it keeps the code unsaved
        dispatcher.compile(signature)
    # Calling the compiled code itself saves Numba's dispatch, which costs more than a row's work.
    entry: Callable[..., Any] = dispatcher.compile(signature)
    return entry


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes so many objects that looking for garbage takes a fifth of its time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@cache
def _helper(function: Callable[..., Any], precision: Precision) -> Any:
    """Return a function that is compiled into its callers when they are."""
    return inlined(*_prepare(function, precision))


def _prepare(
    function: Callable[..., Any], precision: Precision
) -> tuple[FunctionType, dict[str, Any]]:
    options = _OPTIONS
    if function.__name__ in KERNEL_NAMES:
        function = (vars(kernels) | vars(many_kernels))[function.__name__]
    if function.__module__ in (kernels.__name__, many_kernels.__name__):
        options = options | {"fastmath": {"reassoc", "contract", "nsz"}}
    source = rebind(function, lambda callee: _helper(callee, precision), **_BUILTINS)
    source.__globals__.update(Value=numba.from_dtype(precision), VALUE_BYTES=precision.itemsize)
    return source, options
