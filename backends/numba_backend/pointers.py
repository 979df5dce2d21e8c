"""Numba's types for the loops' annotations.

Arrays enter as bare pointers. Numba's own arrays count references at every call and test each
index for a negative sign, which together nearly double the time of a sparse loop. Callers bypass
Numba's dispatch, so each argument is checked as it is unboxed, by a few loads from its header.
"""

import ctypes
import sys
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel.models import RecordModel
from numba.extending import NativeValue, models, register_model, unbox

from ..datatypes import Array, Precision, Record, array_of

# Cached code outlives the process, so it finds this address by name.
_NDARRAY = "bolt_ndarray_type"
binding.add_symbol(_NDARRAY, id(np.ndarray))

_CONTIGUOUS_AND_ALIGNED = 0x101
_SWAPPED = ord(">" if sys.byteorder == "little" else "<")


class _ArrayHeader(ctypes.Structure):
    """The start of an array object, in NumPy's stable ABI."""

    _fields_ = (
        ("object", ctypes.c_byte * object.__basicsize__),
        ("data", ctypes.c_void_p),
        ("ndim", ctypes.c_int),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("base", ctypes.c_void_p),
        ("dtype", ctypes.c_void_p),
        ("flags", ctypes.c_int),
    )


class _DtypeHeader(ctypes.Structure):
    """The start of a dtype object."""

    _fields_ = (
        ("object", ctypes.c_byte * object.__basicsize__),
        ("scalar_type", ctypes.c_void_p),
        ("kind", ctypes.c_char),
        ("char", ctypes.c_char),
        ("byteorder", ctypes.c_char),
        ("flags", ctypes.c_char),
        ("num", ctypes.c_int),
    )


class Pointer(types.CPointer):
    """The address of a NumPy array's first element."""


register_model(Pointer)(models.PointerModel)


@unbox(Pointer)
def _unbox_pointer(kind: Pointer, array: Any, c: Any) -> NativeValue:
    address = c.builder.call(_address_function(np.dtype(kind.dtype.name), c), [array])
    pointer = c.builder.bitcast(address, c.context.get_value_type(kind))
    return NativeValue(pointer, is_error=cgutils.is_null(c.builder, address))


def _address_function(element: Precision, c: Any) -> Any:
    """Return a function that gives a flat array's address, or else null with a TypeError set."""
    module, pointer, byte, integer = c.builder.module, c.pyapi.pyobj, ir.IntType(8), ir.IntType(32)
    signature = ir.FunctionType(pointer, [pointer])
    function = cgutils.get_or_insert_function(module, signature, f"bolt_address_of_{element}")
    if not function.is_declaration:
        return function
    function.linkage = "internal"
    function.attributes.add("noinline")  # a copy for each argument would lengthen compiling
    builder, [array] = ir.IRBuilder(function.append_basic_block()), function.args
    python = c.context.get_python_api(builder)

    def refuse_if(condition: Any) -> None:
        with builder.if_then(condition, likely=False):
            python.err_set_string("PyExc_TypeError", f"not a flat array of {element}")
            builder.ret(pointer(None))

    refuse_if(cgutils.is_null(builder, array))
    ndarray = python.get_c_object(_NDARRAY)
    own_type = _load(builder, array, object.__basicsize__ - ctypes.sizeof(ctypes.c_void_p), pointer)
    with builder.if_then(builder.icmp_unsigned("!=", own_type, ndarray), likely=False):
        signature = ir.FunctionType(integer, [pointer, pointer])
        is_subtype = cgutils.get_or_insert_function(module, signature, "PyType_IsSubtype")
        refuse_if(cgutils.is_null(builder, builder.call(is_subtype, [own_type, ndarray])))

    dtype = _load(builder, array, _ArrayHeader.dtype.offset, pointer)
    number = _load(builder, dtype, _DtypeHeader.num.offset, integer)
    wrong = cgutils.true_bit
    for code in np.typecodes["All"]:  # int64 is both long and long long
        if np.dtype(code) == element:
            differs = builder.icmp_unsigned("!=", number, integer(np.dtype(code).num))
            wrong = builder.and_(wrong, differs)
    order = _load(builder, dtype, _DtypeHeader.byteorder.offset, byte)
    ndim = _load(builder, array, _ArrayHeader.ndim.offset, integer)
    flags = _load(builder, array, _ArrayHeader.flags.offset, integer)
    needed = integer(_CONTIGUOUS_AND_ALIGNED)
    for fault in (
        builder.icmp_unsigned("==", order, byte(_SWAPPED)),
        builder.icmp_unsigned("!=", ndim, integer(1)),
        builder.icmp_unsigned("!=", builder.and_(flags, needed), needed),
    ):
        wrong = builder.or_(wrong, fault)
    refuse_if(wrong)
    builder.ret(_load(builder, array, _ArrayHeader.data.offset, pointer))
    return function


def _load(builder: Any, start: Any, offset: int, kind: Any) -> Any:
    return builder.load(cgutils.pointer_add(builder, start, offset, kind.as_pointer()))


class Struct(types.Record):
    """The address of a record's fields."""


register_model(Struct)(RecordModel)


@unbox(Struct)
def _unbox_struct(kind: Struct, record: Any, c: Any) -> NativeValue:
    buffer = c.pyapi.alloca_buffer()
    failed = cgutils.is_not_null(c.builder, c.pyapi.get_buffer(record, buffer))
    # A buffer starts with its address, its owner and its length.
    address = _load(c.builder, buffer, 0, c.context.get_value_type(kind))
    size = _load(c.builder, buffer, 2 * ctypes.sizeof(ctypes.c_void_p), cgutils.intp_t)
    c.pyapi.release_buffer(buffer)
    failed = c.builder.or_(failed, c.builder.icmp_unsigned("!=", size, size.type(kind.size)))
    with c.builder.if_then(failed, likely=False):
        c.pyapi.err_set_string("PyExc_TypeError", "not the record that this loop takes")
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
