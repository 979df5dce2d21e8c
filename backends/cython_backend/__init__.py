"""The Cython backend: the loops were translated to C and compiled when Bolt was built."""

from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import cast

from ..binding import source_digest
from ..datatypes import PRECISIONS, Precision
from ..interface import Function


class CythonBackend:
    name = "cython"

    def __init__(self, instruction_set: str | None = None) -> None:
        """Load the build for one instruction set; by default the widest that loads on this CPU."""
        if instruction_set is None:
            with suppress(ImportError):  # each module is optional, so a build may lack some
                self._load(_compiled("cpu").best_instruction_set())
                return
        self._load(instruction_set or "baseline")

    def _load(self, instruction_set: str) -> None:
        modules = {p: _compiled(f"{p}_{instruction_set}") for p in PRECISIONS}
        if any(source_digest("cython_backend") != module.DIGEST for module in modules.values()):
            raise ImportError("its sources have changed since it was built; reinstall Bolt")
        self.instruction_set, self._modules = instruction_set, modules

    def bind(self, function: Function, precision: Precision, /) -> Function:
        return cast(Function, getattr(self._modules[precision], f"call_{function.__name__}"))


def _compiled(name: str) -> ModuleType:
    try:
        return import_module(f"._{name}", __package__)
    except ModuleNotFoundError as error:
        raise ImportError("it was not built; reinstall Bolt with GCC or Clang") from error
