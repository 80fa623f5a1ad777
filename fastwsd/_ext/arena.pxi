# Working memory. NumPy provides it, for its huge pages and its MemoryError.

cdef enum:
    CACHE_LINE = 64

# Small requests share a block, as each costs a call to NumPy; but that would blind the sanitizer.
cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #define SHARED_BYTES 0
    #else
    #define SHARED_BYTES (2 << 20)
    #endif
    """
    enum: SHARED_BYTES

# Shared blocks between calls. Fresh pages would take a quarter of a short call's time.
cdef object spare_blocks = deque(maxlen=4)


@cython.final
@cython.no_gc
cdef class Arena:
    """Hands out aligned memory that lives as long as the arena."""

    cdef list blocks, shared
    cdef size_t start, end  # of what is left in the last shared block

    def __cinit__(self):
        self.blocks, self.shared = [], []

    def __dealloc__(self):
        spare_blocks.extend(self.shared)

    cdef void* take(self, Py_ssize_t count, Py_ssize_t itemsize) except NULL:
        cdef size_t size = whole_lines(count * itemsize)
        if size > SHARED_BYTES:
            return keep(self.blocks, new_block(size))
        if self.start + size > self.end:
            block = spare_blocks.pop() if spare_blocks else new_block(SHARED_BYTES)
            self.start = <size_t>keep(self.shared, block)
            self.end = self.start + SHARED_BYTES
        self.start += size
        return <void*>(self.start - size)

    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t itemsize) except NULL:
        if count * itemsize > SHARED_BYTES:  # The system gives fresh pages zeroed.
            return keep(self.blocks, np.zeros(count * itemsize + CACHE_LINE, np.uint8))
        return memset(self.take(count, itemsize), 0, count * itemsize)


cdef inline Py_ssize_t whole_lines(Py_ssize_t size) noexcept nogil:
    return (size // CACHE_LINE + 1) * CACHE_LINE


cdef inline object new_block(size_t size):
    return np.empty(size + CACHE_LINE, np.uint8)


cdef void* keep(list blocks, block) except NULL:
    blocks.append(block)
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
