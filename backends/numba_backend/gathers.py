"""A sparse product in vector registers, which Numba's Python cannot ask for.

Loads are what it waits on. So it reads columns two at a time and values four at a time, and only
the weights singly: the CPU's own gather instruction is no faster.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD, _HALF = ir.IntType(64), ir.IntType(32)


def _load(builder: Any, pointer: Any, j: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(pointer, [j]), kind.as_pointer()), align=1)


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
    typing_context: Any, w: Any, columns: Any, values: Any, start: Any, stop: Any
) -> Any:
    """Sum the terms of eight or more entries. The last eight overlap, and are masked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        *arrays, first, end = args
        kinds = [context.get_value_type(array.dtype) for array in (w, values)]
        zeros, last = ir.VectorType(kinds[0], 4)(None), builder.sub(end, _WORD(8))
        sums = {lane: cgutils.alloca_once_value(builder, zeros) for lane in (0, 4)}

        def add_eight(j: Any, seen: Any = None) -> None:
            for lane, total in sums.items():
                terms = _four_terms(builder, arrays, builder.add(j, _WORD(lane)), *kinds)
                if seen is not None:
                    lanes = seen.type(list(range(lane, lane + 4)))
                    terms = builder.select(builder.icmp_signed(">=", lanes, seen), terms, zeros)
                builder.store(builder.fadd(builder.load(total), terms, flags=["contract"]), total)

        with cgutils.for_range_slice(builder, first, last, _WORD(8)) as (j, _):
            builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
            add_eight(j)
        overlap = builder.trunc(builder.and_(builder.sub(first, end), _WORD(7)), _HALF)
        blank = ir.VectorType(_HALF, 4)(None)
        in_first_lane = builder.insert_element(blank, overlap, _HALF(0))
        add_eight(last, builder.shuffle_vector(in_first_lane, blank, blank))
        both = builder.fadd(*map(builder.load, sums.values()))
        a, b, c, d = (builder.extract_element(both, _HALF(k)) for k in range(4))
        return builder.fadd(builder.fadd(a, b), builder.fadd(c, d))

    return w.dtype(w, columns, values, types.int64, types.int64), emit
