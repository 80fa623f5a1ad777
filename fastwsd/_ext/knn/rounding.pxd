# Rounds rows of floats to signed bytes or shorts, and counts what that loses.

from libc.math cimport fabsf, sqrtf
from libc.stdint cimport int8_t, int16_t, int32_t, uint32_t
from libc.string cimport memcpy, memset

from fastwsd._ext.numeric cimport bits_of, ceil_div, float_of, largest_magnitude
from fastwsd._ext.simd cimport DOT_BIAS, DOT_STEPS, NARROW_DOTS

cdef enum:
    FINE = 256  # Errors are counted in 1/FINE of a step, as integers, so that their sums vectorise.
    SEGMENT = 4 * DOT_STEPS  # bytes

cdef extern from *:
    # Of a step in each coordinate: truncation, and float32 rounding.
    const double UNCOUNTED "(1.02 / 256)"
    const float TINY_STEP "1e-18f"  # Its square does not underflow.


cdef struct RoundingSums:
    # Sums over a row, in steps.
    double squares
    double errors
    double squared_errors


cdef inline RoundingSums round_to_steps(const float* row, Py_ssize_t size, float step, bint clip,
                                        int16_t offset, int8_t* out) noexcept nogil:
    """out = offset + row / step. Clipping to ±127 does not count as an error."""
    cdef float factor = FINE / step, limit = 127 * FINE, scaled
    cdef int16_t fine, byte, error
    cdef int32_t squares = 0, errors = 0, squared_errors = 0
    cdef Py_ssize_t c
    for c in range(size):
        scaled = row[c] * factor
        fine = <int16_t>(max(min(scaled, limit), -limit) if clip else scaled)
        byte = <int16_t>(fine + FINE // 2) >> 8
        error = <int16_t>(fine - byte * FINE)
        out[c] = <int8_t>(byte + offset)
        squares += byte * byte
        errors += abs(<int>error)
        squared_errors += error * error
    return RoundingSums(squares, errors / <double>FINE, squared_errors / <double>(FINE * FINE))


cdef inline int32_t round_to_shorts(const float* row, Py_ssize_t half, float step,
                                    uint32_t* out) noexcept nogil:
    """row / step, each within 0.51; a lane has one from each half. Returns their sum of squares."""
    cdef float factor = 1 / step, rounder = 3 << 22  # Added, it leaves an integer in the low bits.
    cdef const int16_t* shorts = <int16_t*>out
    cdef int32_t squares = 0
    cdef Py_ssize_t c
    for c in range(half):
        out[c] = <uint32_t>bits_of(row[half + c] * factor + rounder) << 16 | (
            bits_of(row[c] * factor + rounder) & 0xFFFF
        )
    for c in range(2 * half):
        squares += shorts[c] * shorts[c]
    return squares


cdef inline float finest_step(const float* row, Py_ssize_t size) noexcept nogil:
    """The smallest step at which add_dots is exact for any two rows."""
    cdef int32_t pair = 0
    cdef float squares[8]
    cdef float max_norm = 0
    cdef Py_ssize_t segment, eighth, c
    if not NARROW_DOTS:
        return max(largest_magnitude(row, size) / 127, TINY_STEP)
    # Two products, of bytes up to 255, are added with saturation: so |a₀| + |a₁| ≤ 128.
    for c in range(size // 2):
        pair = max(pair, bits_of(fabsf(row[2 * c]) + fabsf(row[2 * c + 1])))
    # A 16-bit sum takes every other pair of a segment. It may wrap on the way, but it ends within
    # 181² < 2¹⁵ if those 32 bytes are no longer than 181, or 178 before rounding.
    for segment in range(ceil_div(size, SEGMENT)):
        memset(squares, 0, sizeof(squares))
        for eighth in range(segment * SEGMENT // 8, min((segment + 1) * SEGMENT, size) // 8):
            for c in range(8):
                squares[c] += row[8 * eighth + c] * row[8 * eighth + c]
        max_norm = max(max_norm, (squares[0] + squares[1]) + (squares[4] + squares[5]))
        max_norm = max(max_norm, (squares[2] + squares[3]) + (squares[6] + squares[7]))
    return max(float_of(pair) / 127, sqrtf(max_norm) / 178, TINY_STEP)


cdef inline void add_seeds(const int8_t* plain, Py_ssize_t size, int8_t* out) noexcept nogil:
    """Copy `size` bytes, putting before each segment what cancels its share of DOT_BIAS."""
    cdef Py_ssize_t segment, length, c
    cdef int32_t low, high, word
    cdef uint32_t seed
    for segment in range(ceil_div(size, SEGMENT)):
        length = min(SEGMENT, size - segment * SEGMENT)
        low = high = 0
        for c in range(length // 4):
            word = (<const int32_t*>plain)[c]
            (<int32_t*>out)[c + 1] = word
            low -= <int8_t>word + <int8_t>(word >> 8)
            high -= <int8_t>(word >> 16) + (word >> 24)
        seed = DOT_BIAS * (low + high)
        if NARROW_DOTS:
            seed = <uint32_t>(DOT_BIAS * low) & 0xFFFF | <uint32_t>(DOT_BIAS * high) << 16
        memcpy(out, &seed, 4)
        plain, out = plain + length, out + length + 4
