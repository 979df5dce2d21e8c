# From Python objects to the pointers that loops take. The caller keeps the objects alive.

cimport numpy as cnp
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer

cnp.import_array()


cdef void* array_address(object array, int element, bint writable) except? NULL:
    if not (
        cnp.PyArray_Check(array)
        and cnp.PyArray_NDIM(array) == 1
        and (
            cnp.PyArray_TYPE(array) == element
            or cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), element)
        )
        and (cnp.PyArray_ISCARRAY(array) if writable else cnp.PyArray_ISCARRAY_RO(array))
    ):
        raise TypeError(f"not a flat array of {cnp.PyArray_DescrFromType(element)}: {array!r}")
    return cnp.PyArray_DATA(array)


cdef tuple as_tuple(object named):
    if not isinstance(named, tuple):
        raise TypeError(f"not a named tuple: {named!r}")
    return <tuple> named


cdef void* record_address(object record, Py_ssize_t size) except NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(record, &view, PyBUF_WRITABLE)
    PyBuffer_Release(&view)
    if view.len != size:
        raise TypeError(f"not the record that this loop takes: {record!r}")
    return view.buf
