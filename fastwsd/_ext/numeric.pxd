# Scalar arithmetic that several kernels share.

from libc.math cimport fabsf
from libc.stdint cimport int32_t
from libc.string cimport memcpy

ctypedef fused real:
    float
    double

# A .pxd file cannot assign to a variable, so a real constant gives its value as its C name.
cdef extern from *:
    const double MAX_NORM "1e150"  # beyond it, squares overflow


cdef inline Py_ssize_t ceil_div(Py_ssize_t total, Py_ssize_t size) noexcept nogil:
    return (total + size - 1) // size


cdef inline Py_ssize_t round_up(Py_ssize_t total, Py_ssize_t multiple) noexcept nogil:
    return ceil_div(total, multiple) * multiple


cdef inline float largest_magnitude(const float* row, Py_ssize_t size) noexcept nogil:
    # Non-negative floats order as their bits do, and compilers vectorise an integer maximum.
    cdef int32_t largest = 0
    cdef Py_ssize_t c
    for c in range(size):
        largest = max(largest, bits_of(fabsf(row[c])))
    return float_of(largest)


cdef inline int32_t bits_of(float value) noexcept nogil:
    cdef int32_t bits
    memcpy(&bits, &value, 4)
    return bits


cdef inline float float_of(int32_t bits) noexcept nogil:
    cdef float value
    memcpy(&value, &bits, 4)
    return value
