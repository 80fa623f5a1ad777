# Exact products of rows of levels (a signed byte plus 128) with weights that lie in panels.
#
# A lane holds four inputs. Weights lie as panel[step * PANEL + output], and levels as
# strip[step * ROWS + row].
#
# AVX2 multiplies bytes into 16-bit sums, and widening those takes the multiplier a second time. So
# sums stay in 16 bits for a whole segment of steps. They wrap, and a seed cancels the levels' 128,
# so a sum is right whenever the true one fits. By Cauchy and Schwarz it does if the squared norms
# of its levels and its weights multiply to less than 2³⁰. In the few segments where they do not,
# the sums are widened at every step.

from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.simd cimport DOT_BIAS, LANES, NARROW_DOTS, PANEL, Vec, load_as_floats, prefetch

cdef enum:
    ROWS = 6  # of a tile, whose sums fill 12 registers
    SEGMENT = 6  # steps. With 8, BERT's sums could overflow in 30% of segments, and not in 3%.
    SEGMENT_BYTES = 4 * SEGMENT  # of a row
    BLOCK_BYTES = 196_608  # of the strips that stay in the L2 cache while all the panels pass
    MOST_STRIPS = 24


cdef struct Weights:
    Py_ssize_t outputs
    Py_ssize_t segments
    const int32_t* panels
    const int32_t* seeds  # by panel, segment and output, −128 Σ w for each 16-bit sum
    const int32_t* limits  # by panel and segment, the largest squared norm of levels that is safe
    const int32_t* offsets  # by output, 128 Σ w
    const float* steps  # by output


cdef struct Block:
    Py_ssize_t capacity  # in strips
    int32_t* strips
    int32_t* norms  # by strip and segment, the largest squared norm of a 16-bit sum's levels


cdef inline Block allocate_block(Py_ssize_t segments, Arena arena) except *:
    cdef Block block
    block.capacity = 1 + min(BLOCK_BYTES // (segments * SEGMENT_BYTES * ROWS), MOST_STRIPS - 1)
    block.strips = <int32_t*>arena.empty(block.capacity * segments * SEGMENT * ROWS + 2, 4)
    block.norms = <int32_t*>arena.empty(block.capacity * segments, 4)
    return block


cdef inline void multiply_block(const uint8_t* levels, Py_ssize_t strips, const Weights* weights,
                                const Block* block, float* out) noexcept nogil:
    """out = float(Σ level · w) · step, for `strips` times ROWS rows."""
    cdef Py_ssize_t segments = weights.segments, size = segments * SEGMENT * ROWS, first = 0, n
    cdef int32_t sums[ROWS * PANEL]
    for n in range(strips):
        interleave(<const int32_t*>levels + n * size, segments * SEGMENT, block.strips + n * size)
        if NARROW_DOTS:
            largest_norms(block.strips + n * size, segments, block.norms + n * segments)
    while first < weights.outputs:
        for n in range(strips):
            multiply_tile(
                block.strips + n * size, block.norms + n * segments, weights, first, n, sums
            )
            scale_tile(sums, weights, first, out + n * ROWS * weights.outputs)
        first += PANEL


cdef inline void interleave(const int32_t* rows, Py_ssize_t steps, int32_t* strip) noexcept nogil:
    cdef Py_ssize_t step, r
    for step in range(steps):
        for r in range(ROWS):
            strip[step * ROWS + r] = rows[r * steps + step]


cdef inline void largest_norms(const int32_t* strip, Py_ssize_t segments,
                               int32_t* norms) noexcept nogil:
    """Rounded up to eighths, which fit 16 bits. It fills a register, and so reads two more rows."""
    cdef uint16_t eighths[16]
    cdef uint16_t largest
    cdef Py_ssize_t segment, _, i
    for segment in range(segments):
        for i in range(16):
            eighths[i] = SEGMENT
        for _ in range(SEGMENT):
            for i in range(16):
                eighths[i] += squared_norm((<const uint16_t*>strip)[i]) >> 3
            strip += ROWS
        largest = 0
        for i in range(2 * ROWS):
            largest = max(largest, eighths[i])
        norms[segment] = 8 * largest


cdef inline uint16_t squared_norm(uint16_t two_levels) noexcept nogil:
    cdef int16_t low = (two_levels & 255) - 128, high = (two_levels >> 8) - 128
    return low * low + high * high


cdef inline void multiply_tile(const int32_t* strip, const int32_t* norms, const Weights* weights,
                               Py_ssize_t first, Py_ssize_t turn, int32_t* sums) noexcept nogil:
    """sums[r * PANEL + c] = Σ level · w, for the outputs from `first` on."""
    cdef Py_ssize_t segments = weights.segments, steps = segments * SEGMENT, segment, step, i
    cdef const int32_t* panel = weights.panels + first * steps
    cdef const int32_t* seeds = weights.seeds + first * segments
    cdef const int32_t* limits = weights.limits + first // PANEL * segments
    cdef Vec[int32_t] dots[2 * ROWS]
    for i in range(2 * ROWS):
        dots[i] = Vec[int32_t].splat(0)
        if NARROW_DOTS or DOT_BIAS == 0:  # Then the products leave out the levels' 128.
            Vec[int32_t].load(weights.offsets + first + i % 2 * LANES).store(sums + i * LANES)
        else:
            dots[i].store(sums + i * LANES)
    if not NARROW_DOTS:
        for step in range(steps):
            add_step(strip + step * ROWS, panel + step * PANEL, dots)
        widen(dots, sums)
        return
    for segment in range(segments):
        # The strips take turns to fetch a part of the next panel.
        prefetch(panel + (steps + turn % SEGMENT) * PANEL)
        prefetch(seeds + segments * PANEL)
        if norms[segment] <= limits[segment]:
            for i in range(2 * ROWS):
                dots[i] = Vec[int32_t].load(seeds + i % 2 * LANES)
            for step in range(SEGMENT):
                add_step(strip + step * ROWS, panel + step * PANEL, dots)
            widen(dots, sums)
        else:
            for step in range(SEGMENT):
                for i in range(2 * ROWS):
                    dots[i] = Vec[int32_t].load(panel + step * PANEL + i % 2 * LANES).level_seeds()
                add_step(strip + step * ROWS, panel + step * PANEL, dots)
                widen(dots, sums)
        strip, panel, seeds = strip + SEGMENT * ROWS, panel + SEGMENT * PANEL, seeds + PANEL


cdef inline void add_step(const int32_t* rows, const int32_t* columns,
                          Vec[int32_t]* dots) noexcept nogil:
    cdef Vec[int32_t] left = Vec[int32_t].load(columns), right = Vec[int32_t].load(columns + LANES)
    cdef Vec[int32_t] levels
    cdef Py_ssize_t r
    for r in range(ROWS):
        levels = Vec[int32_t].splat(rows[r])
        dots[2 * r] = dots[2 * r].add_level_dots(left, levels)
        dots[2 * r + 1] = dots[2 * r + 1].add_level_dots(right, levels)


cdef inline void widen(Vec[int32_t]* dots, int32_t* sums) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(2 * ROWS):
        (Vec[int32_t].load(sums + i * LANES) + dots[i].total_dots()).store(sums + i * LANES)


cdef inline void scale_tile(const int32_t* sums, const Weights* weights, Py_ssize_t first,
                            float* out) noexcept nogil:
    cdef Py_ssize_t outputs = weights.outputs, r, c
    cdef const float* steps = weights.steps + first
    cdef Vec[float] row
    for r in range(ROWS):
        if outputs - first >= PANEL:
            for c in range(2):
                row = load_as_floats(sums + r * PANEL + c * LANES)
                (row * Vec[float].load(steps + c * LANES)).store(out + first + c * LANES)
        else:
            for c in range(outputs - first):
                out[first + c] = <float>sums[r * PANEL + c] * steps[c]
        out += outputs
