# The mean of a target's pieces, and what is made of it. No sum depends on where a row lies.

from libc.math cimport sqrtf
from libc.stdint cimport int64_t
from libc.string cimport memset

from fastwsd._ext.simd cimport LANES, Vec


cdef inline void mean_of_rows(const float* table, Py_ssize_t stride, const int64_t* rows,
                              Py_ssize_t count, float* mean, Py_ssize_t width) noexcept nogil:
    cdef const float* row
    cdef float share = <float>1 / count
    cdef Py_ssize_t r, i
    memset(mean, 0, width * sizeof(float))
    for r in range(count):
        row = table + rows[r] * stride
        for i in range(width):
            mean[i] += row[i] * share


cdef inline void add_at_length(const float* x, float length, float* total,
                               Py_ssize_t width) noexcept nogil:
    cdef float scale = length / max(sqrtf(dot(x, x, width)), <float>1e-12)
    cdef Py_ssize_t i
    for i in range(width):
        total[i] += x[i] * scale


cdef inline void dot_heads(const float* query, const float* key, Py_ssize_t heads,
                           Py_ssize_t width, float* out) noexcept nogil:
    cdef Py_ssize_t h
    for h in range(heads):
        out[h] = dot(query + h * width, key + h * width, width)


cdef inline float dot(const float* a, const float* b, Py_ssize_t width) noexcept nogil:
    cdef Vec[float] sums = Vec[float].splat(0)
    cdef Py_ssize_t i
    for i in range(width // LANES):
        sums = sums.add_product(Vec[float].load(a + i * LANES), Vec[float].load(b + i * LANES))
    cdef float total = sums.sum()
    for i in range(width - width % LANES, width):
        total += a[i] * b[i]
    return total
