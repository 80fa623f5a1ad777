# The steps on each side of an int8 matrix product; the int8 encoder's module gives the equations.
#
# A row is finished while it is in the first-level cache. The loops are plain, and the compiler
# vectorises them.

from libc.math cimport fabsf, sqrtf
from libc.stdint cimport int32_t, uint8_t

from fastwsd._ext.numeric cimport largest_magnitude
from fastwsd._ext.simd cimport LANES, Vec


cdef inline void standardize(const float* x, const float* mean, const float* gain, float* z,
                             Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        z[i] = (x[i] - mean[i]) * gain[i]


cdef inline Py_ssize_t hadamard(float* z, Py_ssize_t width) noexcept nogil:
    """Mixes the row's 16 equal parts (fewer if it will not divide), and returns how many."""
    cdef Py_ssize_t quarter = width // 4, part
    if width % 4:
        return 1
    mix_quarters(z, quarter)
    if quarter % 4:
        return 4
    for part in range(4):
        mix_quarters(z + part * quarter, quarter // 4)
    return 16


cdef inline void mix_quarters(float* z, Py_ssize_t n) noexcept nogil:
    cdef float a, b, c, d
    cdef Py_ssize_t i
    for i in range(n):
        a, b = z[i] + z[n + i], z[i] - z[n + i]
        c, d = z[2 * n + i] + z[3 * n + i], z[2 * n + i] - z[3 * n + i]
        z[i], z[n + i], z[2 * n + i], z[3 * n + i] = a + c, b + d, a - c, b - d


cdef inline float quantize_row(const float* z, uint8_t* levels, Py_ssize_t width) noexcept nogil:
    """Writes 128 + z / step, from 1 to 255, and returns the step."""
    cdef float largest = max(largest_magnitude(z, width), <float>1e-30)
    cdef float scale = <float>127 / largest, middle = 128.5
    cdef Py_ssize_t i
    for i in range(width):
        levels[i] = <uint8_t><int32_t>(z[i] * scale + middle)
    return largest / <float>127


cdef inline void dequantize(float* y, const float* baseline, float step, const float* bias,
                            bint then_gelu, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        y[i] = (y[i] - baseline[i]) * step + bias[i]
    if then_gelu:
        for i in range(width):
            y[i] = gelu(y[i])


cdef inline void add_and_normalize(float* y, const float* residual, const float* scale,
                                   const float* shift, float eps, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        y[i] += residual[i]
    cdef float mean = mean_power(y, width, False)
    for i in range(width):
        y[i] -= mean
    cdef float inverse = <float>1 / sqrtf(mean_power(y, width, True) + eps)
    for i in range(width):
        y[i] = y[i] * inverse * scale[i] + shift[i]


cdef inline float mean_power(const float* x, Py_ssize_t width, bint squared) noexcept nogil:
    """The mean of x or of x². A compiler may not reorder one sum, so each lane has its own."""
    cdef float sums[LANES]
    cdef Vec[float] total = Vec[float].splat(0), part
    cdef Py_ssize_t i
    for i in range(width // LANES):
        part = Vec[float].load(x + i * LANES)
        total = total + (part * part if squared else part)
    total.store(sums)
    for i in range(width - width % LANES, width):
        sums[0] += x[i] * x[i] if squared else x[i]
    for i in range(1, LANES):
        sums[0] += sums[i]
    return sums[0] / width


cdef inline float gelu(float x) noexcept nogil:
    """x Φ(x), with 1 − Φ(t) = ½ p(t)⁻¹⁶ to 2e-7 (Abramowitz and Stegun, 26.2.19)."""
    cdef float t = fabsf(x), p = <float>0.0000053830 * t
    p = (p + <float>0.0000488906) * t
    p = (p + <float>0.0000380036) * t
    p = (p + <float>0.0032776263) * t
    p = (p + <float>0.0211410061) * t
    p = (p + <float>0.0498673470) * t + <float>1
    p *= p
    p *= p
    p *= p
    return <float>0.5 * (x + t - t / (p * p))
