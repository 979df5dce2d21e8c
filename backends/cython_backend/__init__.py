"""The Cython backend: the loops were translated to C and compiled when Bolt was built."""

from importlib import import_module
from types import ModuleType
from typing import cast

from ..binding import source_digest
from ..datatypes import PRECISIONS, Precision
from ..interface import Function


class CythonBackend:
    name = "cython"

    def __init__(self, instruction_set: str | None = None) -> None:
        """Load the build for one instruction set; by default the widest that this CPU runs."""
        try:
            self.instruction_set = instruction_set or _compiled("cpu").best_instruction_set()
            self._modules = {p: _compiled(f"{p}_{self.instruction_set}") for p in PRECISIONS}
        except ModuleNotFoundError as error:
            raise ImportError("it was not built; reinstall Bolt with GCC or Clang") from error
        if any(source_digest("cython_backend") != m.DIGEST for m in self._modules.values()):
            raise ImportError("its sources have changed since it was built; reinstall Bolt")

    def bind(self, function: Function, precision: Precision, /) -> Function:
        return cast(Function, getattr(self._modules[precision], f"call_{function.__name__}"))


def _compiled(name: str) -> ModuleType:
    return import_module(f"._{name}", __package__)
