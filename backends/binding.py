"""What every compiling backend needs to know about the loops."""

import zlib
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

_ROOT = Path(__file__).parent


def loop_modules() -> list[ModuleType]:
    """Import and return every module of `loops/`."""
    names = sorted(path.stem for path in (_ROOT / "loops").glob("[!_]*.py"))
    return [import_module(f".loops.{name}", __package__) for name in names]


def functions_of(module: ModuleType) -> Iterator[FunctionType]:
    """Yield a module's public functions. Private ones build tables, and are not compiled."""
    for name, value in vars(module).items():
        if isinstance(value, FunctionType) and value.__module__ == module.__name__:
            if not name.startswith("_"):
                yield value


def globals_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the global names that a function uses, with their values."""
    known = function.__globals__
    return {name: known[name] for name in function.__code__.co_names if name in known}


def rebind(
    function: Callable[..., Any], replace: Callable[[FunctionType], Any], **names: Any
) -> FunctionType:
    """Copy a function so that it calls `replace(f)` for each kernel or helper f, and sees names."""
    for name, value in globals_of(function).items():
        names[name] = replace(value) if isinstance(value, FunctionType) else value
    return FunctionType(function.__code__, function.__globals__ | names)


@cache
def source_digest(backend_folder: str) -> str:
    """Return a checksum of all the sources that a backend's compiled code depends on."""
    patterns = ["*.py", "loops/*.py", f"{backend_folder}/*.py", f"{backend_folder}/*.pxi"]
    paths = sorted(path for pattern in patterns for path in _ROOT.glob(pattern))
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in paths)):08x}"
