# Working memory.

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t

cdef enum:
    CACHE_LINE = 64


@cython.final
cdef class Arena:
    cdef list own_blocks, shared_blocks
    cdef size_t start, end  # of what is left in the last shared block

    cdef void* empty(self, Py_ssize_t count, Py_ssize_t itemsize) except NULL
    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t itemsize) except NULL
    cdef int64_t* arange(self, Py_ssize_t count) except NULL


cdef inline void* address_of(array) except? NULL:
    """Of a contiguous array that the caller keeps alive. It is far quicker than a memoryview."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    PyBuffer_Release(&view)
    return view.buf


cdef inline Py_ssize_t padded_bytes(Py_ssize_t size) noexcept nogil:
    """The next larger count of whole cache lines."""
    return (size // CACHE_LINE + 1) * CACHE_LINE
