"""A vector of OUTPUT_GROUP values as a Numba type, so that sums can stay in registers.

LLVM's own vectoriser tunes for long loops, and a row's outputs are few.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from ..interface import OUTPUT_GROUP

_FAST = ("contract", "nsz")


class Lanes(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, OUTPUT_GROUP))


def _address(builder: Any, pointer: Any, i: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [i]), vector.as_pointer())


@intrinsic
def load(typing_context: Any, pointer: Any, i: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(builder, args[0], args[1], vector), align=1)

    return Lanes(pointer.dtype)(pointer, types.int64), emit


@intrinsic
def store(typing_context: Any, pointer: Any, i: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(builder, args[0], args[1], args[2].type), align=1)

    return types.void(pointer, types.int64, lanes), emit


@intrinsic
def splat(typing_context: Any, value: Any) -> Any:
    """Return the value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = context.get_value_type(signature.return_type)(None)
        for i in range(OUTPUT_GROUP):
            lanes = builder.insert_element(lanes, args[0], ir.IntType(32)(i))
        return lanes

    return Lanes(value)(value), emit


@intrinsic
def add_product(typing_context: Any, total: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(args[0], builder.fmul(args[1], args[2], flags=_FAST), flags=_FAST)

    return total(total, a, b), emit


@intrinsic
def shrink(typing_context: Any, lanes: Any, threshold: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        weights, high = args
        low = builder.fneg(high)
        excess = builder.select(builder.fcmp_ordered(">", weights, low), weights, low)
        excess = builder.select(builder.fcmp_ordered("<", excess, high), excess, high)
        return builder.fsub(weights, excess)

    return lanes(lanes, threshold), emit
