"""Functions that exist only inside the loops that call them.

A loop calls dozens of small helpers. As functions of `numba.njit`, each would be optimised and made
into machine code, for each constant that it is given, and again within each of its callers. Here a
helper is only translated to LLVM's language, once for its arguments' types, and the loop is
optimised as a whole. That halves the first run's wait.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable


class _Unfinished(JITCodeLibrary):
    """Code that is left for its caller's library to optimise and to load."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def inlined(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Return what a compiled loop calls in place of a Python function."""

    @cache
    def translated(kinds: tuple[Any, ...]) -> Any:
        flags = cpu_target.options.parse_as_flags(compiler.Flags(), options)
        flags.no_compile = flags.no_cpython_wrapper = flags.forceinline = True
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _Unfinished(target.codegen(), function.__name__)
        return compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library)

    def call() -> None:
        """A name for Numba to type and lower, whose arguments may be any."""

    def typer(*kinds: Any) -> Any:
        return translated(tuple(map(types.unliteral, kinds))).signature

    typer.pysig = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(call)(lambda context: typer)

    @lower_builtin(call, types.VarArg(types.Any))
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = translated(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, args)

    return call
