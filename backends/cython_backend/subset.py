"""The Python that means the same in C, and a check that a loop keeps to it.

The check gives every expression a type, by one rule for each construct that is allowed. Whatever
has no rule is refused. What depends on values is left to the loop: it keeps its integers within 64
bits and its indices within bounds, and avoids all that makes Python raise an exception.
"""

import ast
import builtins
import inspect
import math
from enum import IntEnum
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple, get_args, get_origin

import numpy as np

from ..datatypes import Array, ArrayOf, Record, array_of
from ..numpy_backend import kernels

_MATH_RESULTS: dict[Any, type] = {math.isfinite: bool, math.isnan: bool} | dict.fromkeys(
    (math.copysign, math.cos, math.exp, math.expm1, math.log, math.log1p, math.sin, math.sqrt),
    float,
)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult)
_BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor)
_INTEGER_ONLY = (*_BITWISE, ast.LShift, ast.RShift, ast.FloorDiv, ast.Mod)
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_CALLED_TWICE = "C would repeat a call that writes; use a variable"


class TranslationError(Exception):
    """A loop uses something whose meaning in Python the translation to C would not keep."""


class _Narrow(NamedTuple):
    """An element of under 64 bits. NumPy computes in its width, where C first widens it."""

    widened: type


# An element in the data's precision. Arithmetic between two of them stays in it, in C as well.
_VALUE = _Narrow(float)


def parse(function: FunctionType) -> ast.FunctionDef:
    """Return a function's syntax tree, with the line numbers of its file."""
    lines, first = inspect.getsourcelines(function)
    [tree] = ast.increment_lineno(ast.parse("".join(lines)), first - 1).body
    assert isinstance(tree, ast.FunctionDef)
    return tree


def checked_variables(function: FunctionType) -> dict[str, Any]:
    """Return the types of a loop's arguments and variables, or raise `TranslationError`."""
    checker = _Checker(function)
    checker.definition(parse(function))
    return checker.variables


def _type_of(annotation: Any) -> Any:
    if annotation is Array:
        return Array
    if get_origin(annotation) is tuple:
        return [_type_of(part) for part in get_args(annotation)]
    return array_of(annotation) or annotation


def _widened(kind: Any) -> Any:
    return kind.widened if isinstance(kind, _Narrow) else kind


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Record)


def _has_fields(kind: Any) -> bool:
    return _is_record(kind) or (isinstance(kind, type) and issubclass(kind, tuple))


def _fits(given: Any, wanted: Any) -> bool:
    if isinstance(given, ArrayOf) and isinstance(wanted, ArrayOf):
        return given.element == wanted.element and given.writable >= wanted.writable
    return isinstance(given, ArrayOf) if wanted is Array else bool(given == wanted)


def _describe(kind: Any) -> str:
    if isinstance(kind, _Narrow):
        return f"an element not read through {kind.widened.__name__}()"
    if isinstance(kind, ArrayOf):
        return f"a {'writable' if kind.writable else 'read-only'} {kind.element or 'value'} array"
    if isinstance(kind, list):
        return f"({', '.join(map(_describe, kind))})"
    return str(getattr(kind, "__name__", kind))


def _literal(node: ast.expr) -> Any:
    """Return the number that an expression spells out, or None."""
    match node:
        case ast.Constant(int() | float() as number):
            return number
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
    return None


def _always_returns(body: list[ast.stmt]) -> bool:
    match body[-1:]:
        case [ast.If(_, first, second)]:
            return _always_returns(first) and _always_returns(second)
        case [ast.While(ast.Constant(True)) as loop]:
            return not any(isinstance(node, ast.Break) for node in ast.walk(loop))
        case [ast.Return()]:
            return True
    return False


@cache
def _has_effects(function: FunctionType) -> bool:
    """Tell whether a loop or a kernel may write to an array or a record."""
    if function.__module__ == kernels.__name__:
        arrays = map(array_of, function.__annotations__.values())
        return any(array and array.writable for array in arrays)
    return any(_writes(statement, function) for statement in parse(function).body)


def _writes(tree: ast.AST, function: FunctionType) -> bool:
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                return True
            case ast.Call(ast.Name(name)) if name != function.__name__:
                callee = function.__globals__.get(name)
                if isinstance(callee, FunctionType) and _has_effects(callee):
                    return True
    return False


class _Checker:
    def __init__(self, function: FunctionType) -> None:
        self.function = function
        self.variables = {name: _type_of(kind) for name, kind in function.__annotations__.items()}
        self.result = self.variables.pop("return", None)

    def refusal(self, node: ast.expr | ast.stmt, reason: str) -> TranslationError:
        place = f"{self.function.__code__.co_filename}, line {node.lineno}"
        source = ast.unparse(node).splitlines()[0]
        return TranslationError(f"{place}: cannot translate `{source}`: {reason}")

    def require(self, node: ast.expr, wanted: Any) -> None:
        if not _fits(given := self.expression(node), wanted):
            raise self.refusal(
                node, f"it is {_describe(given)}, where {_describe(wanted)} is needed"
            )

    def definition(self, tree: ast.FunctionDef) -> None:
        arguments = tree.args
        if tree.decorator_list or arguments.defaults or arguments.vararg or arguments.kwarg:
            raise self.refusal(tree, "a loop has no decorators, defaults or starred arguments")
        if [each.arg for each in arguments.args] != list(self.variables) or not tree.returns:
            raise self.refusal(tree, "arguments are plain and annotated, and so is the result")
        self.block(tree.body)
        if self.result is not None and not _always_returns(tree.body):
            raise self.refusal(tree, "it can end without a return")

    def block(self, body: list[ast.stmt]) -> None:
        for statement in body:
            self.statement(statement)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.Break() | ast.Continue() | ast.Expr(ast.Constant(str())):
                pass
            case ast.Expr(ast.Call() as call):
                self.expression(call)
            case ast.Return(None) if self.result is None:
                pass
            case ast.Return(ast.expr() as value):
                self.require(value, self.result)
            case ast.Assign(targets, value):
                kind = self.expression(value)
                for target in targets:
                    self.assign(target, kind)
                    if isinstance(target, ast.Subscript):
                        self.require_any_order(node, [target.slice, value])
            case ast.AugAssign(target, operator, value):
                own = self.expression(target)
                if isinstance(target, ast.Subscript):
                    if _writes(target.slice, self.function):
                        raise self.refusal(node, _CALLED_TWICE)
                    if self.expression(value) in (int, float):
                        own = _widened(own)  # the element rounds the result at once, either way
                self.assign(target, self.operation(node, operator, own, value))
                self.require_any_order(node, [target, value])
            case ast.If(test, body, otherwise):
                self.require(test, bool)
                self.block(body + otherwise)
            case ast.While(test, body, []):
                self.require(test, bool)
                self.block(body)
            case ast.For(ast.Name() as target, ast.Call(callee, bounds, []) as call, body, []):
                if self.global_value(callee) is not range or not 1 <= len(bounds) <= 3:
                    raise self.refusal(call, "a for loop runs over a range")
                if len(bounds) == 3 and not _literal(bounds[2]):
                    raise self.refusal(call, "a range's step is a number written out")
                for bound in bounds:
                    self.require(bound, int)
                self.require_any_order(call, bounds)
                self.assign(target, int)
                self.block(body)
            case _:
                raise self.refusal(node, "loops have no such statement")

    def assign(self, target: ast.expr, kind: Any) -> None:
        match target:
            case ast.Tuple(parts) if isinstance(kind, list) and len(kind) == len(parts):
                for part, own in zip(parts, kind, strict=True):
                    self.assign(part, own)
                return
            case ast.Name(name) if kind is not None:
                wanted = self.variables.setdefault(name, kind)
            case ast.Attribute(owner) if _is_record(self.expression(owner)):
                wanted, kind = self.expression(target), _widened(kind)
            case ast.Subscript(owner) if getattr(self.expression(owner), "writable", False):
                wanted = _widened(self.expression(target))
                kind = int if kind is bool else _widened(kind)
            case _:
                raise self.refusal(target, "it is not a variable, a record or a writable array")
        if not _fits(kind, wanted):
            raise self.refusal(target, f"it holds {_describe(wanted)}, not {_describe(kind)}")

    def expression(self, node: ast.expr) -> Any:
        """Return an expression's type."""
        match node:
            case ast.Constant(value):
                return self.constant(node, value)
            case ast.Name(name) if name in self.variables:
                return self.variables[name]
            case ast.Name(name) if name.isupper():
                return self.constant(node, self.global_value(node))
            case ast.Attribute():
                return self.attribute(node)
            case ast.Subscript():
                return self.subscript(node)
            case ast.Tuple(parts):
                self.require_any_order(node, parts)
                return [self.expression(part) for part in parts]
            case ast.BoolOp(_, operands):
                for operand in operands:
                    self.require(operand, bool)
                return bool
            case ast.UnaryOp(ast.Not() | ast.Invert() as operator, operand):
                self.require(operand, kind := bool if isinstance(operator, ast.Not) else int)
                return kind
            case ast.UnaryOp(_, operand):
                return self.number(operand)
            case ast.BinOp(left, operator, right):
                self.require_any_order(node, [left, right])
                return self.operation(node, operator, self.expression(left), right)
            case ast.Compare():
                return self.comparison(node)
            case ast.IfExp(test, first, second):
                self.require(test, bool)
                self.require(second, kind := self.expression(first))
                return kind
            case ast.Call(_, arguments, []):
                self.require_any_order(node, arguments)
                return self.call(node)
            case ast.Name():
                raise self.refusal(node, "it is not a variable with a value, or in capitals")
        raise self.refusal(node, "loops have no such expression")

    def number(self, node: ast.expr) -> Any:
        if (kind := self.expression(node)) not in (int, float, _VALUE):
            raise self.refusal(node, f"it is {_describe(kind)}, where int or float is needed")
        return kind

    def global_value(self, node: ast.expr) -> Any:
        """Return what a global name, or an attribute of one, stands for; or None."""
        match node:
            case ast.Name(name) if name not in self.function.__code__.co_varnames:
                return self.function.__globals__.get(name, vars(builtins).get(name))
            case ast.Attribute(ast.Name("math") as owner, name) if self.global_value(owner) is math:
                return getattr(math, name, None)
        return None

    def constant(self, node: ast.expr, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype in ("i8", "f8"):
            return ArrayOf(value.dtype.name)
        if type(value) in (bool, float) or (type(value) is int and -(2**63) <= value < 2**63):
            return type(value)
        raise self.refusal(node, "a constant is a number of 64 bits, or a flat array of them")

    def attribute(self, node: ast.Attribute) -> Any:
        owner = self.global_value(node.value)
        if owner is math and node.attr in ("inf", "nan", "pi"):
            return float
        if isinstance(owner, type) and issubclass(owner, IntEnum):
            return self.constant(node, getattr(owner.__members__.get(node.attr), "value", None))
        if owner is None and _has_fields(kind := self.expression(node.value)):
            if node.attr in kind.__annotations__:
                return _type_of(kind.__annotations__[node.attr])
        raise self.refusal(node, "it is not a field of a record or a named tuple")

    def subscript(self, node: ast.Subscript) -> Any:
        owner, index = self.expression(node.value), _literal(node.slice)
        if _widened(self.expression(node.slice)) is not int or (index or 0) < 0:
            raise self.refusal(node, "an index is an integer, and does not count from the end")
        if isinstance(owner, list) and index in range(len(owner)):
            return owner[index]
        if not isinstance(owner, ArrayOf):
            raise self.refusal(node, "only arrays take an index; tuples take a literal one")
        element = np.dtype(owner.element or "float32")
        kind = float if element.kind == "f" else int
        return kind if element.itemsize == 8 else _Narrow(kind)

    def operation(
        self, node: ast.expr | ast.stmt, operator: ast.operator, left: Any, operand: ast.expr
    ) -> Any:
        right = self.expression(operand)
        if left is right is bool and isinstance(operator, _BITWISE):
            return bool
        if left == right == _VALUE and isinstance(operator, (*_ARITHMETIC, ast.Div)):
            return _VALUE
        if left in (float, _VALUE) and right is bool and isinstance(operator, ast.Mult):
            return left
        if left in (int, float) and right in (int, float):
            kind = int if left is right is int else float
            if isinstance(operator, ast.LShift | ast.RShift):
                if not 0 <= (_literal(operand) or 0) < 64:
                    raise self.refusal(node, "a shift is by 0 to 63 bits")
            if isinstance(operator, _ARITHMETIC):
                return kind
            if isinstance(operator, _INTEGER_ONLY if kind is int else ast.Div):
                return kind
            if isinstance(operator, ast.Pow) and left is float and _literal(operand) == 2:
                return float
        kinds = f"{_describe(left)} and {_describe(right)}"
        raise self.refusal(node, f"loops have no such operation on {kinds}")

    def comparison(self, node: ast.Compare) -> type:
        operands = [node.left, *node.comparators]
        self.require_any_order(node, operands)
        for operator, left, right in zip(node.ops, operands, operands[1:], strict=False):
            if not isinstance(operator, _COMPARISONS):
                raise self.refusal(node, "loops have no `is` or `in`")
            if not (self.comparable(left, right) or self.comparable(right, left)):
                kinds = " with ".join(_describe(self.expression(each)) for each in (left, right))
                raise self.refusal(node, f"C rounds otherwise when it compares {kinds}")
        return bool

    def comparable(self, one: ast.expr, other: ast.expr) -> bool:
        """Tell whether Python, NumPy and C all compare these two without rounding either."""
        kind, other_kind, number = self.expression(one), self.expression(other), _literal(other)
        if _widened(kind) is int:
            return _widened(other_kind) is int
        if _widened(kind) is float and number is not None and abs(number) < 2**24:
            if float(np.float32(number)) == number:
                return True
        return _widened(kind) in (bool, float) and bool(kind == other_kind)

    def call(self, node: ast.Call) -> Any:
        callee, arguments = self.global_value(node.func), node.args
        # The translation knows a function by its name alone.
        name = getattr(callee, "__name__", "")
        is_math = callable(callee) and callee in _MATH_RESULTS
        if ast.unparse(node.func) != (f"math.{name}" if is_math else name):
            raise self.refusal(node, "loops have no such function")
        wanted: list[Any]
        if callee in (int, float) and len(arguments) == 1:
            given = self.expression(arguments[0])
            wanted, result = [given if _widened(given) in (bool, int, float) else float], callee
        elif callee is abs:
            wanted, result = [float], float
        elif callee in (min, max) and arguments:
            if _writes(node, self.function):
                raise self.refusal(node, _CALLED_TWICE)
            result = self.number(arguments[0])
            wanted = [result, result]
        elif callee is math.sqrt and [self.expression(each) for each in arguments] == [_VALUE]:
            return float
        elif is_math:
            wanted, result = [float] * (2 if callee is math.copysign else 1), _MATH_RESULTS[callee]
        elif isinstance(callee, FunctionType) and not name.startswith("_"):
            signature = {name: _type_of(kind) for name, kind in callee.__annotations__.items()}
            result = signature.pop("return", None)
            wanted = list(signature.values())
        elif _has_fields(callee) and not _is_record(callee):
            wanted, result = list(map(_type_of, callee.__annotations__.values())), callee
        else:
            raise self.refusal(node, "loops have no such function")
        if len(arguments) != len(wanted):
            raise self.refusal(node, f"in a loop, its number of arguments is {len(wanted)}")
        for argument, kind in zip(arguments, wanted, strict=True):
            self.require(argument, kind)
        return result

    def require_any_order(self, node: ast.expr | ast.stmt, operands: list[ast.expr]) -> None:
        """C evaluates operands in any order, so none may write what another may read."""
        for operand in operands:
            if isinstance(getattr(operand, "ctx", None), ast.Store):
                continue
            others = (other for other in operands if other is not operand)
            if _writes(operand, self.function) and any(map(self.reads_memory, others)):
                raise self.refusal(node, "C may reorder the call that writes; use a variable")

    def reads_memory(self, tree: ast.expr) -> bool:
        for node in ast.walk(tree):
            match node:
                case ast.Subscript():
                    return True
                case ast.Call(callee) if isinstance(self.global_value(callee), FunctionType):
                    return True
                case ast.Attribute(owner) if self.global_value(owner) is None:
                    if _is_record(self.expression(owner)):
                        return True
        return False
