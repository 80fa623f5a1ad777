# Working memory. NumPy provides it, for its huge pages and its MemoryError.

cdef enum:
    CACHE_LINE = 64


@cython.final
cdef class Arena:
    """Hands out aligned memory that lives as long as the arena."""

    cdef list blocks

    def __cinit__(self):
        self.blocks = []

    cdef void* take(self, Py_ssize_t count, Py_ssize_t itemsize) except NULL:
        return self.keep(np.empty(count * itemsize + CACHE_LINE, np.uint8))

    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t itemsize) except NULL:
        return self.keep(np.zeros(count * itemsize + CACHE_LINE, np.uint8))

    cdef void* keep(self, block) except NULL:
        self.blocks.append(block)
        cdef size_t start = <size_t>address(block)
        return <void*>(start + (-start) % <size_t>CACHE_LINE)


cdef void* address(array) except? NULL:
    """Where a C-contiguous array starts; NULL for None. The caller keeps the array alive."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start
