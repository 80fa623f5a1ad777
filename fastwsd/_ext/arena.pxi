# Working memory. NumPy provides it, for its huge pages and its MemoryError.

cdef enum:
    CACHE_LINE = 64

# Small requests share a block, as each costs a call to NumPy; but that would blind the sanitizer.
cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #define SHARED_BYTES 0
    #else
    #define SHARED_BYTES 65536
    #endif
    """
    enum: SHARED_BYTES


@cython.final
cdef class Arena:
    """Hands out aligned memory that lives as long as the arena."""

    cdef list blocks
    cdef size_t start, end  # of what is left in the last block

    def __cinit__(self):
        self.blocks = []

    cdef void* take(self, Py_ssize_t count, Py_ssize_t itemsize) except NULL:
        cdef size_t size = (count * itemsize // CACHE_LINE + 1) * CACHE_LINE
        if size > SHARED_BYTES // 2:
            return self.keep(np.empty(size + CACHE_LINE, np.uint8))
        if self.start + size > self.end:
            self.start = <size_t>self.keep(np.empty(SHARED_BYTES + CACHE_LINE, np.uint8))
            self.end = self.start + SHARED_BYTES
        self.start += size
        return <void*>(self.start - size)

    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t itemsize) except NULL:
        if count * itemsize > SHARED_BYTES:  # The system gives fresh pages zeroed.
            return self.keep(np.zeros(count * itemsize + CACHE_LINE, np.uint8))
        return memset(self.take(count, itemsize), 0, count * itemsize)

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
