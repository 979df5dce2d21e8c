"""The types that kernels and loops are annotated with.

Compilers read these annotations: an array becomes a pointer, a named tuple a struct passed by
value, and a record a struct passed by address. Every array is flat and contiguous.
"""

import ctypes
from typing import Annotated, Any, NamedTuple, Self, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

Index = int  # 64 bits, signed
Real = float  # 64 bits

Precision = np.dtype[Any]
FLOAT32: Precision = np.dtype(np.float32)
FLOAT64: Precision = np.dtype(np.float64)
PRECISIONS = (FLOAT32, FLOAT64)


class ArrayOf(NamedTuple):
    """What an array holds. An element type of None stands for the data's precision."""

    element: str | None
    writable: bool = False


Array = NDArray[Any]
Values = Annotated[Array, ArrayOf(None)]
Vector = Annotated[Array, ArrayOf(None, writable=True)]
Reals = Annotated[Array, ArrayOf("float64")]
RealBuffer = Annotated[Array, ArrayOf("float64", writable=True)]
Ints = Annotated[Array, ArrayOf("int32")]
IntBuffer = Annotated[Array, ArrayOf("int32", writable=True)]
Longs = Annotated[Array, ArrayOf("int64")]
LongBuffer = Annotated[Array, ArrayOf("int64", writable=True)]
Text = Annotated[Array, ArrayOf("uint8")]
TextBuffer = Annotated[Array, ArrayOf("uint8", writable=True)]


def array_of(annotation: Any) -> ArrayOf | None:
    """Return what an array annotation holds, or None for any other annotation."""
    return next((part for part in get_args(annotation) if isinstance(part, ArrayOf)), None)


class Record(ctypes.Structure):
    """Named scalars that a loop may change. Subclasses are decorated with `@record`."""

    def as_dict(self) -> dict[str, Any]:
        return {field[0]: getattr(self, field[0]) for field in self._fields_}

    def assign(self, other: Self) -> None:
        ctypes.pointer(self)[0] = other

    def apart(self) -> Self:
        """Return a copy that shares no cache line with anything that another thread writes."""
        copy = type(self).from_buffer(bytearray(ctypes.sizeof(self) + 256), 128)
        copy.assign(self)
        return copy


AnyRecord = TypeVar("AnyRecord", bound=Record)


def record(cls: type[AnyRecord]) -> type[AnyRecord]:
    """Lay out a record's annotated fields, eight bytes each."""
    layout: dict[type, Any] = {Index: ctypes.c_int64, Real: ctypes.c_double}
    cls._fields_ = [(name, layout[kind]) for name, kind in cls.__annotations__.items()]
    return cls


class Row(NamedTuple):
    """One example: `values[start:stop]`, in `columns[start:stop]` or, if dense, from column 0."""

    values: Values
    columns: Ints
    start: Index
    stop: Index
    dense: bool


class Rows(NamedTuple):
    """A matrix in compressed sparse row form or, if dense, row after row in `values` alone."""

    values: Values
    columns: Ints
    starts: Longs
    height: Index
    width: Index
    dense: bool
