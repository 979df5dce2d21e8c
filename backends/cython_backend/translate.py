"""Write the loops out as Cython, at build time.

Each function keeps its body. Its annotations become C types, and it gains an entry `call_NAME`
that Python can call. `subset.py` refuses any whose meaning that would change.
"""

import ast
import copy
import math
from collections.abc import Iterator
from enum import IntEnum
from types import FunctionType
from typing import Any, get_args, get_origin

from ..binding import functions_of, globals_of, loop_modules, source_digest
from ..datatypes import Array, ArrayOf, Precision, Record, array_of
from ..numpy_backend import kernels
from .subset import checked_variables, parse

_SCALARS = {None: "void", bool: "bint", int: "int64_t", float: "double"}
_ELEMENTS = {None: "Value", "float64": "double", "float32": "float"}
_FLOORED = {ast.FloorDiv: "floor_quotient", ast.Mod: "floor_remainder"}

_PREAMBLE = """\
# cython: language_level=3, cdivision=True, infer_types=True, binding=False, auto_pickle=False
cimport cython
from libc cimport math
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

cdef extern from *:
    '''
    #define VALUE {value}
    {constants}
    '''
    {declarations}

ctypedef {value} Value
DIGEST = "{digest}"

{structs}

include "intrinsics.pxi"
include "arguments.pxi"
include "kernels.pxi"
include "many_kernels.pxi"
"""


def translate(precision: Precision) -> str:
    """Return the source of a Cython module that holds every kernel and loop."""
    loops = [function for module in loop_modules() for function in functions_of(module)]
    definitions = [_function(loop) for loop in loops]  # first, since it checks them
    callable_from_python = [
        function
        for function in [*functions_of(kernels), *loops]
        if not _is_struct(function.__annotations__["return"])
    ]
    constants = _constants(loops)
    structs = dict.fromkeys(
        struct
        for function in [*functions_of(kernels), *loops]
        for struct in _structs(function.__annotations__)
    )
    preamble = _PREAMBLE.format(
        value=_ELEMENTS[precision.name],
        constants="\n    ".join(_define(name, value) for name, value in constants.items()),
        declarations="\n    ".join(_declare(name, value) for name, value in constants.items()),
        digest=source_digest("cython_backend"),
        structs="\n".join(_struct(struct, precision) for struct in structs),
    )
    entries = (_entry(function, precision) for function in callable_from_python)
    return "\n\n".join([preamble, *definitions, *entries])


def _is_struct(kind: Any) -> bool:
    return hasattr(kind, "_fields") or hasattr(kind, "_fields_")


def _array(kind: Any) -> ArrayOf | None:
    return ArrayOf(None) if kind is Array else array_of(kind)


def _c_type(kind: Any) -> str:
    if array := _array(kind):
        element = _ELEMENTS.get(array.element, f"{array.element}_t")
        return f"{element}*" if array.writable else f"const {element}*"
    if get_origin(kind) is tuple:
        return f"({', '.join(map(_c_type, get_args(kind)))})"
    if _is_struct(kind):
        return f"{kind.__name__}{'*' * issubclass(kind, Record)}"
    return _SCALARS[kind]


def _from_python(kind: Any, value: str, precision: Precision) -> str:
    """Return the expression that turns a Python value into the C value for its annotation."""
    if array := _array(kind):
        element = f"cnp.NPY_{(array.element or precision.name).upper()}"
        return f"<{_c_type(kind)}> array_address({value}, {element}, {array.writable})"
    if not _is_struct(kind):
        return value
    if issubclass(kind, Record):
        return f"<{_c_type(kind)}> record_address({value}, sizeof({kind.__name__}))"
    return f"as_{kind.__name__}(as_tuple({value}))"


def _structs(annotations: dict[str, Any]) -> Iterator[type]:
    """Yield the named tuples and records among annotations, each after those that it holds."""
    for kind in filter(_is_struct, annotations.values()):
        yield from _structs(kind.__annotations__)
        yield kind


def _struct(struct: type, precision: Precision) -> str:
    name, fields = struct.__name__, struct.__annotations__
    lines = [f"cdef struct {name}:", *(f"    {_c_type(k)} {field}" for field, k in fields.items())]
    if not issubclass(struct, Record):
        lines += [f"cdef {name} as_{name}(tuple fields) except *:", f"    cdef {name} result"]
        for i, (field, kind) in enumerate(fields.items()):
            lines.append(f"    result.{field} = {_from_python(kind, f'fields[{i}]', precision)}")
        lines.append("    return result")
    return "\n".join(lines)


def _constants(functions: list[FunctionType]) -> dict[str, Any]:
    """Collect the numbers and tables that loops use. In C they all share one namespace."""
    seen: dict[str, Any] = {}
    for function in functions:
        for name, value in {function.__name__: function, **globals_of(function)}.items():
            if seen.setdefault(name, value) is not value:
                raise NameError(f"two loop modules define {name}")
    return {name: value for name, value in seen.items() if name.isupper()}


def _literal(number: float) -> str:
    return number.hex() if isinstance(number, float) else f"INT64_C({number})"


def _define(name: str, value: Any) -> str:
    if isinstance(value, int | float):
        return f"#define BOLT_{name} ({_literal(value)})"
    numbers = value.tolist()
    table = ", ".join(map(_literal, numbers))
    return f"static const {_SCALARS[type(numbers[0])]} BOLT_{name}[] = {{{table}}};"


def _declare(name: str, value: Any) -> str:
    if isinstance(value, int | float):
        return f'const {_SCALARS[type(value)]} {name} "BOLT_{name}"'
    return f'const {_SCALARS[type(value.item(0))]}* {name} "BOLT_{name}"'


class _ToCython(ast.NodeTransformer):
    """Rewrite the few expressions that would need Python, or mean something else in C."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self.names.get(ast.unparse(node.value))
        if isinstance(owner, type) and issubclass(owner, IntEnum):
            return ast.Constant(owner[node.attr].value)
        if owner is math and node.attr in ("nan", "inf"):
            node.attr = {"nan": "NAN", "inf": "INFINITY"}[node.attr]
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match ast.unparse(node.func), node.args:
            case "int", [value]:
                return self._cast("int64_t", value)
            case "float", [value]:
                return self._cast("double", value)
            case "abs", [value]:
                return ast.Call(ast.Name("math.fabs"), [value], [])
            case "min", [a, b]:
                return ast.IfExp(ast.Compare(b, [ast.Lt()], [a]), b, a)
            case "max", [a, b]:
                return ast.IfExp(ast.Compare(b, [ast.Gt()], [a]), b, a)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if helper := _FLOORED.get(type(node.op)):
            return ast.Call(ast.Name(helper), [node.left, node.right], [])
        if isinstance(node.op, ast.LShift | ast.RShift):  # a literal would have 32 bits
            node.left = self._cast("int64_t", node.left)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        if type(node.op) in _FLOORED:
            value = ast.BinOp(copy.deepcopy(node.target), node.op, node.value)
            return self.generic_visit(ast.Assign([node.target], value, lineno=node.lineno))
        return self.generic_visit(node)

    @staticmethod
    def _cast(kind: str, value: ast.expr) -> ast.Call:
        return ast.Call(ast.Name("cython.cast"), [ast.Name(kind), value], [])


def _arguments(function: FunctionType) -> dict[str, Any]:
    return {name: kind for name, kind in function.__annotations__.items() if name != "return"}


def _function(function: FunctionType) -> str:
    variables = checked_variables(function)
    tree = _ToCython(function.__globals__).visit(parse(function))
    _, body = ast.unparse(tree).split("\n", 1)
    arguments = ", ".join(f"{_c_type(kind)} {name}" for name, kind in _arguments(function).items())
    result = _c_type(function.__annotations__["return"])
    header = f"cdef inline {result} {function.__name__}({arguments}) noexcept nogil:"
    declarations = [
        f"    cdef {_SCALARS[kind]} {name}"
        for name, kind in variables.items()
        if kind in (bool, int, float) and name not in function.__annotations__
    ]
    return "\n".join([header, *declarations, body])


def _entry(function: FunctionType, precision: Precision) -> str:
    arguments = _arguments(function)
    lines = [f"def call_{function.__name__}({', '.join(arguments)}, /):"]
    for name, kind in arguments.items():
        lines.append(f"    cdef {_c_type(kind)} c_{name} = {_from_python(kind, name, precision)}")
    call = f"{function.__name__}({', '.join(f'c_{name}' for name in arguments)})"
    if function.__annotations__["return"] is None:
        return "\n".join([*lines, f"    with nogil: {call}"])
    return "\n".join([*lines, f"    with nogil: result = {call}", "    return result"])
