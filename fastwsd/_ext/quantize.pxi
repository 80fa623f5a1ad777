# The steps on each side of an int8 matrix product; encoders/int8.py gives the equations.
#
# A row is finished while it is in the first-level cache. The loops are plain, and the compiler
# vectorises them.

@cython.final
cdef class Quantizer:
    """Collects `count` rows of bytes, and spare ones up to a multiple of `row_step`."""

    cdef readonly levels, steps
    cdef tuple parts  # Keeps alive what the pointers point into.
    cdef Py_ssize_t width
    cdef const float* mean
    cdef const float* gain
    cdef float* z
    cdef uint8_t* row_levels
    cdef float* row_steps

    def __cinit__(self, Py_ssize_t count, Py_ssize_t row_step, mean, gain):
        cdef Arena arena = Arena()
        self.parts, self.width = (mean, gain, arena), len(mean)
        self.levels = np.empty((row_step * ceil_div(count, row_step), self.width), np.uint8)
        self.steps = np.empty(count, np.float32)
        self.mean, self.gain = <float*>address(mean), <float*>address(gain)
        self.z = <float*>arena.take(self.width, 4)
        self.row_levels = <uint8_t*>address(self.levels)
        self.row_steps = <float*>address(self.steps)

    def fill(self, x):
        cdef Py_ssize_t count = x.shape[0], r
        cdef const float* rows = <float*>address(x)
        with nogil:
            for r in range(count):
                self.put(r, rows + r * self.width)

    cdef void put(self, Py_ssize_t r, const float* row) noexcept nogil:
        standardize(row, self.mean, self.gain, self.z, self.width)
        hadamard(self.z, self.width)
        self.row_steps[r] = round_to_bytes(self.z, self.row_levels + r * self.width, self.width)


def rotate_rows(x):
    cdef Py_ssize_t count = x.shape[0], width = x.shape[1], r, growth = 1
    cdef float* rows = <float*>address(x)
    with nogil:
        for r in range(count):
            growth = hadamard(rows + r * width, width)
    return growth


def restore_rows(y, baseline, steps, bias, bint then_gelu, residual=None, norm=None,
                 Quantizer following=None):
    cdef Py_ssize_t count = y.shape[0], width = y.shape[1], r
    norm_weight, norm_bias, norm_eps = norm or (None, None, 0)
    cdef float* rows = <float*>address(y)
    cdef const float* baselines = <float*>address(baseline)
    cdef const float* row_steps = <float*>address(steps)
    cdef const float* biases = <float*>address(bias)
    cdef const float* residuals = <float*>address(residual)
    cdef const float* scales = <float*>address(norm_weight)
    cdef const float* shifts = <float*>address(norm_bias)
    cdef float eps = norm_eps
    cdef float* row
    with nogil:
        for r in range(count):
            row = rows + r * width
            restore(row, baselines, row_steps[r], biases, then_gelu, width)
            if residuals != NULL:
                add_and_normalize(row, residuals + r * width, scales, shifts, eps, width)
            if following is not None:
                following.put(r, row)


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


cdef void add_and_normalize(float* y, const float* residual, const float* scale, const float* shift,
                            float eps, Py_ssize_t width) noexcept nogil:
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
