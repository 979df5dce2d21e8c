"""Machine instructions that Numba has no name for."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD = ir.IntType(64)


@intrinsic
def prefetch(typing_context: Any, pointer: Any, i: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(builder.gep(args[0], [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] + [cgutils.int32_t] * 3)
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, data_cache = map(cgutils.int32_t, (0, 3, 1))
        builder.call(hint, [address, for_reading, keep_close, data_cache])

    return types.void(pointer, types.int64), emit


def emit_empty_statement(builder: Any) -> None:
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)


@intrinsic
def stay_scalar(typing_context: Any) -> Any:
    """An empty statement, which stops LLVM from vectorising a loop with slow gathers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_empty_statement(builder)

    return types.void(), emit


@intrinsic
def unaligned_word(typing_context: Any, pointer: Any, i: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(builder.gep(args[0], [args[1]]), _WORD.as_pointer())
        return builder.load(address, align=1)

    return types.int64(pointer, types.int64), emit


@intrinsic
def store_unaligned(typing_context: Any, pointer: Any, i: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(builder.gep(args[0], [args[1]]), _WORD.as_pointer())
        builder.store(args[2], address, align=1)

    return types.void(pointer, types.int64, types.int64), emit


@intrinsic
def multiply_wide(typing_context: Any, a: Any, b: Any) -> Any:
    """Return the low and high words of an unsigned 128-bit product."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(arg, wide) for arg in args))
        halves = [builder.trunc(half, _WORD) for half in (product, builder.lshr(product, wide(64)))]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.int64, 2)(types.int64, types.int64), emit


def _chooser(prefers: Any) -> Any:
    """Return Python's min or max of two numbers. Numba would compile its own for each type."""

    @intrinsic
    def choose(typing_context: Any, a: Any, b: Any) -> Any:
        kind = typing_context.unify_types(types.unliteral(a), types.unliteral(b))

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            compare = context.get_function(prefers, types.boolean(kind, kind))
            return builder.select(compare(builder, args[::-1]), args[1], args[0])

        return kind(kind, kind), emit

    return choose


smaller, larger = _chooser(operator.lt), _chooser(operator.gt)


def _zero_counter(instruction: str) -> Any:
    @intrinsic
    def count(typing_context: Any, word: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(args[0], cgutils.false_bit)

        return types.int64(types.int64), emit

    return count


count_leading_zeros = _zero_counter("ctlz")
count_trailing_zeros = _zero_counter("cttz")


@intrinsic
def python_float(typing_context: Any, text: Any, i: Any) -> Any:
    """Call the function behind Python's `float` on the number that starts at text[i]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python, char = context.get_python_api(builder), cgutils.voidptr_t
        kind = ir.FunctionType(ir.DoubleType(), [char, char.as_pointer(), char])
        convert = cgutils.get_or_insert_function(builder.module, kind, "PyOS_string_to_double")
        start, end = builder.gep(args[0], [args[1]]), cgutils.alloca_once(builder, char)
        lock = python.gil_ensure()
        number = builder.call(convert, [start, end, char(None)])
        python.gil_release(lock)
        return number

    return types.float64(text, types.int64), emit
