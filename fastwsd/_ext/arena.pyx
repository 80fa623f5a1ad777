"""Working memory. NumPy provides it, for its huge pages and its MemoryError."""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

import numpy as np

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

cdef enum:
    MAX_SPARE_BLOCKS = 4

# Shared blocks between calls. Fresh pages would take a quarter of a short call's time.
cdef list spare_blocks = []


@cython.final
@cython.no_gc
cdef class Arena:
    """Hands out aligned memory that lives as long as the arena."""

    def __cinit__(self):
        self.own_blocks = []
        self.shared_blocks = []

    def __dealloc__(self):
        for block in self.shared_blocks:
            if len(spare_blocks) < MAX_SPARE_BLOCKS:
                spare_blocks.append(block)

    cdef void* empty(self, Py_ssize_t count, Py_ssize_t itemsize) except NULL:
        cdef size_t size = padded_bytes(count * itemsize)
        cdef Block block
        if size > SHARED_BYTES:
            block = Block(np.empty(size + CACHE_LINE, np.uint8))
            self.own_blocks.append(block)
            return block.start
        if self.start + size > self.end:
            if spare_blocks:
                block = spare_blocks.pop()
            else:
                block = Block(np.empty(SHARED_BYTES + CACHE_LINE, np.uint8))
            self.shared_blocks.append(block)
            self.start = <size_t>block.start
            self.end = self.start + SHARED_BYTES
        self.start += size
        return <void*>(self.start - size)

    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t itemsize) except NULL:
        cdef Py_ssize_t size = count * itemsize
        if size <= SHARED_BYTES:
            return memset(self.empty(count, itemsize), 0, size)
        # The system gives fresh pages zeroed.
        cdef Block block = Block(np.zeros(size + CACHE_LINE, np.uint8))
        self.own_blocks.append(block)
        return block.start

    cdef int64_t* arange(self, Py_ssize_t count) except NULL:
        cdef int64_t* numbers = <int64_t*>self.empty(count, sizeof(int64_t))
        cdef Py_ssize_t i
        for i in range(count):
            numbers[i] = i
        return numbers


@cython.final
@cython.no_gc
cdef class Block:
    """An array of bytes, from its first whole cache line on."""

    cdef uint8_t[::1] memory
    cdef void* start

    def __cinit__(self, uint8_t[::1] memory):
        cdef size_t address = <size_t>&memory[0]
        self.memory = memory
        self.start = &memory[(-address) % <size_t>CACHE_LINE]
