# Screens: cheap copies of the rows whose distances bound the true ones from below.
#
# Row i's copy lies within error[i] of it in the metric's own norm, so by the triangle inequality
#     distance(i, j) ≥ estimate(i, j) − error[i] − error[j].
# docs/graph-learning.md accounts for each rounding.

from libc.math cimport NAN, exp, ldexp, sqrt, sqrtf
from libc.stdint cimport int8_t, int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.knn.rounding cimport (
    TINY_STEP, UNCOUNTED, RoundingSums, add_seeds, finest_step, round_to_shorts, round_to_steps,
)
from fastwsd._ext.numeric cimport bits_of, ceil_div, float_of, largest_magnitude, round_up
from fastwsd._ext.points cimport (
    CHEBYSHEV, MANHATTAN, SAMPLE_SIZE, Frame, Matrix, Metric, Points, allocate_points, fold_row,
    is_squared, lacks_direction, padded_dim, sample_positions, to_frame,
)
from fastwsd._ext.simd cimport DOT_STEPS, PANEL
from fastwsd._ext.tiles cimport (
    TILE, AbsDiffs, MaxAbsDiff, Products, SquaredDiffs, fold_panels, transpose,
)

cdef enum Screen:  # in the order of SCREENS in __init__.py
    ADAPTIVE  # the cheapest of those below that a trial shows to prune
    BYTES
    SHORTS  # for cosine and Euclidean only
    FLOATS
    NO_SCREEN  # no copy: every pair's exact fold
    DIRECT  # float32 sums straight from the rows; see direct.pxd

cdef enum:
    MAX_INTEGER_DIMS = 65_536  # keeps the 32-bit sums from overflowing

cdef extern from *:
    # Of a row's length: the most that base + base − 2·product loses.
    const double CANCELLED "(1.0 / 1700)"


cdef struct PackedRows:
    Points points
    char* panels
    # By position:
    float* error  # NaN in padding, which then fails every comparison
    float* base  # the row's own share of a squared Euclidean estimate
    float* step  # what one unit of its integers is worth


cdef inline PackedRows allocate_packed(Matrix X, Py_ssize_t capacity, Metric metric,
                                       Py_ssize_t least_bytes, Arena arena) except *:
    cdef Py_ssize_t padded_rows = round_up(capacity, PANEL)
    cdef PackedRows packed
    packed.points = allocate_points(X, capacity, metric, arena)
    packed.panels = <char*>arena.empty(max(padded_rows * 4 * max(X.dim, 2), least_bytes), 1)
    packed.error = <float*>arena.empty(3 * padded_rows, sizeof(float))
    packed.base = packed.error + padded_rows
    packed.step = packed.base + padded_rows
    return packed


cdef inline Py_ssize_t row_bytes(const Frame* frame, Screen screen) noexcept nogil:
    if screen == FLOATS:
        return 4 * frame.dim
    if screen == SHORTS:
        return 4 * ceil_div(frame.dim, 2)
    if not is_squared(frame.metric):
        return round_up(frame.dim, 8)
    return 4 * (ceil_div(frame.dim, 4) + ceil_div(frame.dim, 4 * DOT_STEPS))


cdef inline double slack(const Frame* frame) noexcept nogil:
    """Covers the relative error of a float32 sum over a row, and of the comparisons after it."""
    return exp((frame.dim + 32) * 2.0**-23)


cdef inline double norm_of_ones(const Frame* frame) noexcept nogil:
    """Turns an error for each coordinate into one for the row."""
    if is_squared(frame.metric):
        return sqrt(frame.dim)
    return frame.dim if frame.metric == MANHATTAN else 1


cdef inline void fit_shared_step(Frame* frame, const Points* points, double* x) noexcept nogil:
    """Make one unit the step of all rows' bytes, as sums of differences need.

    Coordinates beyond ±127 steps are clipped, which can only shorten a distance.
    """
    cdef Py_ssize_t positions[SAMPLE_SIZE]
    cdef Py_ssize_t size = sample_positions(points, positions), i
    cdef double largest = 0, squares = 0, finer
    for i in range(size):
        squares += to_frame(points, positions[i], frame, x)
        largest = max(largest, fold_row(<MaxAbsDiff*>NULL, x, 1, x, 0, frame.dim))
    if frame.metric == MANHATTAN:
        largest = min(largest, 4 * sqrt(squares / (size * frame.dim)))
    else:
        largest *= 1.25  # Differences over 127 steps saturate.
    finer = 127 / max(largest, ldexp(frame.max_norm * frame.unit, -50))
    frame.unit *= finer
    for i in range(frame.dim):
        frame.shift[i] *= finer


cdef inline void pack_panel(PackedRows* packed, Py_ssize_t panel, const Frame* frame, Screen screen,
                            float* scratch) noexcept nogil:
    """Write a panel and its rows' terms. `scratch` holds PANEL + 1 padded rows."""
    cdef Py_ssize_t dim = frame.dim, stride = padded_dim(dim), size = row_bytes(frame, screen), r, i
    cdef char* out = packed.panels + panel * PANEL * size
    cdef float* row
    cdef float* unrounded = scratch + PANEL * stride
    cdef double error, length, inflate = slack(frame)
    cdef double ones = norm_of_ones(frame)
    memset(unrounded + dim, 0, (stride - dim) * sizeof(float))
    for r in range(PANEL):
        i, row = panel * PANEL + r, scratch + r * stride
        packed.error[i], packed.base[i], packed.step[i] = NAN, 0, 0
        if i >= packed.points.count:
            memset(row, 0, size)
            continue
        if screen == FLOATS:
            to_frame(&packed.points, i, frame, row)
            error = ldexp(1, -23) * largest_magnitude(row, dim) * ones
        else:
            length = sqrt(to_frame(&packed.points, i, frame, unrounded))
            if screen == SHORTS:
                error = pack_shorts(packed, i, unrounded, length, ones, <uint32_t*>row)
            else:
                error = pack_bytes(packed, i, unrounded, frame, ones, <int8_t*>row)
        if lacks_direction(&packed.points, i, frame.metric):
            packed.base[i] += frame.unit * frame.unit
            error += ldexp(frame.unit, -10)
        # float64 rounding on the way into the frame, and float32 underflow after it.
        error += ldexp(1, -48) * frame.max_norm * frame.unit * ones
        packed.error[i] = error * inflate
    if screen == BYTES and frame.metric == MANHATTAN:
        transpose(<int64_t*>scratch, stride // 2, size // 8, <int64_t*>out, PANEL)
    else:
        transpose(scratch, stride, size // 4, <float*>out, PANEL)


cdef inline double pack_bytes(PackedRows* packed, Py_ssize_t i, const float* row,
                              const Frame* frame, double ones, int8_t* out) noexcept nogil:
    """Write a zero-padded row as bytes; returns how far that moved it."""
    cdef Py_ssize_t size = round_up(frame.dim, 8)
    cdef RoundingSums rounding
    if frame.metric == CHEBYSHEV:
        round_to_steps(row, size, 1, True, 0, out)
        return 0.5 + UNCOUNTED
    if frame.metric == MANHATTAN:  # sum_abs_diffs takes unsigned bytes
        return round_to_steps(row, size, 1, True, 128, out).errors + UNCOUNTED * ones
    # Products allow each row a step of its own.
    cdef int8_t* plain = out + 2 * padded_dim(frame.dim)
    cdef float step = finest_step(row, size)
    rounding = round_to_steps(row, size, step, False, 0, plain)
    add_seeds(plain, round_up(frame.dim, 4), out)
    packed.step[i], packed.base[i] = step, rounding.squares * step * step
    cdef double errors = sqrt(rounding.squared_errors) + UNCOUNTED * ones
    return step * (errors + CANCELLED * sqrt(rounding.squares))


cdef inline double pack_shorts(PackedRows* packed, Py_ssize_t i, const float* row, double length,
                               double ones, uint32_t* out) noexcept nogil:
    """Write a zero-padded row as shorts; returns how far that moved it."""
    cdef float step = max(length * (1.0 / 32000), TINY_STEP)  # No product of two rows overflows.
    cdef double squares = round_to_shorts(row, ceil_div(packed.points.dim, 2), step, out)
    packed.step[i], packed.base[i] = step, squares * step * step
    return step * (0.51 * ones + CANCELLED * 32768)


cdef inline void estimate_tile(const PackedRows* rows, Py_ssize_t top, const PackedRows* columns,
                               Py_ssize_t left, const Frame* frame, Screen screen,
                               float* out) noexcept nogil:
    """Distances between the copies in two panels; squared for cosine and Euclidean.

    Those of the rows' padding are zero.
    """
    cdef Py_ssize_t size = row_bytes(frame, screen), steps = size // 4, r, c
    cdef Py_ssize_t height = min(PANEL, rows.points.count - top)
    cdef const float* a = <float*>(rows.panels + top * size)
    cdef const float* b = <float*>(columns.panels + left * size)
    cdef int64_t sums[TILE]
    cdef int32_t* products = <int32_t*>sums
    cdef uint32_t* words = <uint32_t*>sums
    cdef uint32_t largest_byte
    cdef float base[PANEL]
    cdef float step[PANEL]
    cdef float row_base, row_step
    if height < PANEL:
        memset(out + height * PANEL, 0, (PANEL - height) * PANEL * sizeof(float))
    if frame.metric == MANHATTAN:
        if screen == FLOATS:
            fold_panels(<AbsDiffs*>NULL, a, b, steps, out, height)
            return
        fold_panels(<AbsDiffs*>NULL, <int64_t*>a, <int64_t*>b, steps // 2, &sums[0], height)
        for c in range(height * PANEL):
            out[c] = <int32_t>sums[c]
    elif frame.metric == CHEBYSHEV:
        if screen == FLOATS:
            fold_panels(<MaxAbsDiff*>NULL, a, b, steps, out, height)
            return
        fold_panels(<MaxAbsDiff*>NULL, <uint32_t*>a, <uint32_t*>b, steps, words, height)
        for c in range(height * PANEL):
            largest_byte = words[c]  # Its top byte decides each comparison.
            largest_byte = max(
                largest_byte, <uint32_t>(largest_byte << 8), <uint32_t>(largest_byte << 16),
                <uint32_t>(largest_byte << 24),
            )
            out[c] = <int32_t>(largest_byte >> 24)
    elif screen == FLOATS:
        # Differences, not products: near-duplicates then keep their digits.
        fold_panels(<SquaredDiffs*>NULL, a, b, steps, out, height)
        memcpy(base, columns.base + left, sizeof(base))
        for r in range(height):
            row_base = rows.base[top + r]
            for c in range(PANEL):
                out[r * PANEL + c] += row_base + base[c]
    else:
        if screen == SHORTS:
            fold_panels(<Products*>NULL, <uint32_t*>a, <uint32_t*>b, steps, words, height)
        else:
            fold_panels(<Products*>NULL, <int32_t*>a, <int32_t*>b, steps, products, height)
        memcpy(base, columns.base + left, sizeof(base))
        memcpy(step, columns.step + left, sizeof(step))
        for r in range(height):
            row_base, row_step = rows.base[top + r], 2 * rows.step[top + r]
            for c in range(PANEL):
                out[r * PANEL + c] = (
                    row_base + base[c] - row_step * (step[c] * products[r * PANEL + c])
                )


cdef inline float lower_bound(float estimate, bint squared, float errors) noexcept nogil:
    # A negative square is rounding, well within the errors. Integer maxima take no branch.
    if squared:
        estimate = sqrtf(float_of(max(bits_of(estimate), 0)))
    return float_of(max(bits_of(estimate - errors), 0))
