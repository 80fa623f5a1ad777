# The steps on each side of an int8 matrix product; encoders/int8.py gives the equations.
#
# A row is finished while it is in the first-level cache. The loops are plain, and the compiler
# vectorises them.

def quantize_rows(x, mean, gain):
    cdef Py_ssize_t count = x.shape[0], width = x.shape[1], r
    levels, steps = np.empty((count, width), np.uint8), np.empty(count, np.float32)
    cdef const float* rows = <float*>address(x)
    cdef const float* means = <float*>address(mean)
    cdef const float* gains = <float*>address(gain)
    cdef uint8_t* row_levels = <uint8_t*>address(levels)
    cdef float* row_steps = <float*>address(steps)
    cdef Arena arena = Arena()
    cdef float* z = <float*>arena.take(width, 4)
    with nogil:
        for r in range(count):
            standardize(rows + r * width, means, gains, z, width)
            hadamard(z, width)
            row_steps[r] = round_to_bytes(z, row_levels + r * width, width)
    return levels, steps


def rotate_rows(x):
    cdef Py_ssize_t count = x.shape[0], width = x.shape[1], r, growth = 1
    cdef float* rows = <float*>address(x)
    with nogil:
        for r in range(count):
            growth = hadamard(rows + r * width, width)
    return growth


def restore_rows(y, baseline, steps, bias, bint then_gelu):
    cdef Py_ssize_t count = y.shape[0], width = y.shape[1], r
    cdef float* rows = <float*>address(y)
    cdef const float* baselines = <float*>address(baseline)
    cdef const float* row_steps = <float*>address(steps)
    cdef const float* biases = <float*>address(bias)
    with nogil:
        for r in range(count):
            restore(rows + r * width, baselines, row_steps[r], biases, then_gelu, width)


cdef void standardize(const float* x, const float* mean, const float* gain, float* z,
                      Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        z[i] = (x[i] - mean[i]) * gain[i]


cdef Py_ssize_t hadamard(float* z, Py_ssize_t width) noexcept nogil:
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


cdef float round_to_bytes(const float* z, uint8_t* levels, Py_ssize_t width) noexcept nogil:
    """Writes 128 + z / step, from 1 to 255, and returns the step."""
    cdef float largest = max(largest_magnitude(z, width), <float>1e-30)
    cdef float scale = <float>127 / largest, middle = 128.5
    cdef Py_ssize_t i
    for i in range(width):
        levels[i] = <uint8_t><int32_t>(z[i] * scale + middle)
    return largest / <float>127


cdef void restore(float* y, const float* baseline, float step, const float* bias, bint then_gelu,
                  Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        y[i] = (y[i] - baseline[i]) * step + bias[i]
    if then_gelu:
        for i in range(width):
            y[i] = gelu(y[i])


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
