"""A sparse product in vector registers, which Numba's Python cannot ask for.

Loads are what it waits on. So it reads columns two at a time and values four at a time, and only
the weights singly: the CPU's own gather instruction is no faster.
"""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .intrinsics import emit_empty_statement

_WORD, _HALF = ir.IntType(64), ir.IntType(32)


def _load(builder: Any, pointer: Any, j: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(pointer, [j]), kind.as_pointer()), align=1)


def _spread(builder: Any, number: Any, lanes: int) -> Any:
    blank = ir.VectorType(_HALF, lanes)(None)
    in_first_lane = builder.insert_element(blank, builder.trunc(number, _HALF), _HALF(0))
    return builder.shuffle_vector(in_first_lane, blank, blank)


def _beyond(builder: Any, columns: Any, j: Any, width: Any) -> Any:
    """Tell whether any of eight columns is out of range. Unsigned, a negative one is huge."""
    limits, byte = _spread(builder, width, 8), ir.IntType(8)
    each = builder.icmp_unsigned(">=", _load(builder, columns, j, limits.type), limits)
    return builder.icmp_unsigned("!=", builder.bitcast(each, byte), byte(0))


def _four_terms(builder: Any, arrays: Any, j: Any, weight: Any, value: Any) -> Any:
    (w, columns, values), weights = arrays, ir.VectorType(weight, 4)(None)
    for k in range(4):
        pair = _load(builder, columns, builder.add(j, _WORD(k & 2)), _WORD)
        column = builder.and_(builder.lshr(pair, _WORD(k % 2 * 32)), _WORD(2**32 - 1))
        weights = builder.insert_element(weights, _load(builder, w, column, weight), _HALF(k))
    own = builder.fpext(_load(builder, values, j, ir.VectorType(value, 4)), weights.type)
    return builder.fmul(weights, own, flags=["contract"])


@intrinsic
def dot_by_eights(
    typing_context: Any, w: Any, columns: Any, values: Any, start: Any, stop: Any, width: Any
) -> Any:
    """Sum the terms of eight or more entries. The last eight overlap, and are masked.

    Unless `width` is None, a column beyond it gives NaN.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        *arrays, first, end, limit = args
        kinds = [context.get_value_type(array.dtype) for array in (w, values)]
        zeros, last = ir.VectorType(kinds[0], 4)(None), builder.sub(end, _WORD(8))
        sums = {lane: cgutils.alloca_once_value(builder, zeros) for lane in (0, 4)}

        def add_checked(j: Any, seen: Any = None) -> None:
            is_beyond = _beyond(builder, arrays[1], j, limit)
            with builder.if_else(is_beyond, likely=False) as (bad, good):
                with bad:
                    builder.store(zeros.type([math.nan] * 4), sums[0])
                with good:
                    add_eight(j, seen)

        def add_eight(j: Any, seen: Any = None) -> None:
            for lane, total in sums.items():
                terms = _four_terms(builder, arrays, builder.add(j, _WORD(lane)), *kinds)
                if seen is not None:
                    lanes = seen.type(list(range(lane, lane + 4)))
                    terms = builder.select(builder.icmp_signed(">=", lanes, seen), terms, zeros)
                builder.store(builder.fadd(builder.load(total), terms, flags=["contract"]), total)

        add = add_eight if width is types.none else add_checked
        with cgutils.for_range_slice(builder, first, last, _WORD(8)) as (j, _):
            emit_empty_statement(builder)  # see `stay_scalar`
            add(j)
        overlap = builder.and_(builder.sub(first, end), _WORD(7))
        add(last, _spread(builder, overlap, 4))
        both = builder.fadd(*map(builder.load, sums.values()))
        a, b, c, d = (builder.extract_element(both, _HALF(k)) for k in range(4))
        return builder.fadd(builder.fadd(a, b), builder.fadd(c, d))

    return w.dtype(w, columns, values, types.int64, types.int64, width), emit
