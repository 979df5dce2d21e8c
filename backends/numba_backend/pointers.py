"""Numba's types for the loops' annotations.

Arrays enter as bare pointers. Numba's own arrays count references at every call and test each
index for a negative sign, which together nearly double the time of a sparse loop.
"""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.datamodel.models import RecordModel
from numba.extending import NativeValue, models, register_model, unbox

from ..datatypes import Array, Precision, Record, array_of


class Pointer(types.CPointer):
    """The address of a NumPy array's first element."""


register_model(Pointer)(models.PointerModel)


@unbox(Pointer)
def _unbox_pointer(kind: Pointer, array: Any, c: Any) -> NativeValue:
    # In NumPy's stable ABI, an array's data pointer directly follows its object header.
    field = cgutils.pointer_add(c.builder, array, object.__basicsize__)
    address_type = c.context.get_value_type(kind)
    return NativeValue(c.builder.load(c.builder.bitcast(field, address_type.as_pointer())))


class Struct(types.Record):
    """The address of a record's fields."""


register_model(Struct)(RecordModel)


@unbox(Struct)
def _unbox_struct(kind: Struct, record: Any, c: Any) -> NativeValue:
    buffer = c.pyapi.alloca_buffer()
    failed = cgutils.is_not_null(c.builder, c.pyapi.get_buffer(record, buffer))
    first_field = c.builder.bitcast(buffer, c.context.get_value_type(kind).as_pointer())
    address = c.builder.load(first_field)
    c.pyapi.release_buffer(buffer)
    return NativeValue(address, is_error=failed)


def numba_type(annotation: Any, precision: Precision) -> Any:
    """Return the Numba type of an argument."""
    if annotation in (bool, int, float):
        return numba.typeof(annotation())
    if annotation is Array:
        return Pointer(numba.from_dtype(precision))
    if array := array_of(annotation):
        return Pointer(numba.from_dtype(np.dtype(array.element or precision)))
    if issubclass(annotation, Record):
        layout = numba.from_dtype(np.dtype(annotation))
        fields = [(name, {"type": f.type, "offset": f.offset}) for name, f in layout.fields.items()]
        return Struct(fields, layout.size, aligned=True)
    fields = [numba_type(kind, precision) for kind in annotation.__annotations__.values()]
    return types.BaseTuple.from_types(fields, annotation)
