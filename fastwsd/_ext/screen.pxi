# Screens: cheap copies of the rows whose distances bound the true ones from below.
#
# Row i's copy lies within error[i] of it in the metric's own norm, so by the triangle inequality
#     distance(i, j) ≥ estimate(i, j) − error[i] − error[j].
# docs/kernels.md accounts for each rounding.

cdef enum Screen:
    ADAPTIVE  # the cheapest of those below that a trial shows to prune
    BYTES
    SHORTS  # for cosine and Euclidean only
    FLOATS
    NO_SCREEN  # no copy: every pair's exact fold
    DIRECT  # float32 sums straight from the rows; see direct.pxi

SCREENS = ("adaptive", "bytes", "shorts", "floats", "none", "direct")

cdef enum:
    MOST_INTEGER_DIMS = 65_536  # keeps the 32-bit sums from overflowing

cdef double CANCELLED = 1.0 / 1700  # of a row's length: the most that base + base − 2·product loses


cdef struct Copy:
    Points points
    char* panels
    # By position:
    float* error  # NaN in padding, which then fails every comparison
    float* base  # the row's own share of a squared Euclidean estimate
    float* step  # what one unit of its integers is worth


cdef Copy room_for_copy(X, Py_ssize_t most, Py_ssize_t least_bytes, Arena arena):
    cdef Py_ssize_t room = ceil_div(most, PANEL) * PANEL
    cdef Copy copy
    copy.points = as_points(X, most, arena)
    copy.panels = <char*>arena.take(max(room * 4 * max(X.shape[1], 2), least_bytes), 1)
    copy.error = <float*>arena.take(3 * room, sizeof(float))
    copy.base, copy.step = copy.error + room, copy.error + 2 * room
    return copy


cdef inline Py_ssize_t row_bytes(const Frame* frame, Screen screen) noexcept nogil:
    if screen == FLOATS:
        return 4 * frame.dim
    if screen == SHORTS:
        return 4 * ceil_div(frame.dim, 2)
    if frame.metric >= MANHATTAN:
        return 8 * ceil_div(frame.dim, 8)
    return 4 * (ceil_div(frame.dim, 4) + ceil_div(frame.dim, 4 * DOT_STEPS))


cdef inline double slack(const Frame* frame) noexcept nogil:
    """Covers the relative error of a float32 sum over a row, and of the comparisons after it."""
    return exp((frame.dim + 32) * 2.0**-23)


cdef inline double norm_of_ones(const Frame* frame) noexcept nogil:
    """Turns an error for each coordinate into one for the row."""
    if frame.metric <= EUCLIDEAN:
        return sqrt(frame.dim)
    return frame.dim if frame.metric == MANHATTAN else 1


cdef void fit_shared_step(Frame* frame, const Points* points, double* x) noexcept nogil:
    """Make one unit the step of all rows' bytes, as sums of gaps need.

    Coordinates beyond ±127 steps are clipped, which can only shorten a distance.
    """
    cdef Py_ssize_t positions[SAMPLE]
    cdef Py_ssize_t size = sample_positions(points, positions), i
    cdef double largest = 0, squares = 0, finer
    for i in range(size):
        squares += reframe(points, positions[i], frame, x)
        largest = max(largest, fold_row(<LargestGap*>NULL, x, 1, x, 0, frame.dim))
    if frame.metric == MANHATTAN:
        largest = min(largest, 4 * sqrt(squares / (size * frame.dim)))
    else:
        largest *= 1.25  # Gaps over 127 steps saturate.
    finer = 127 / max(largest, ldexp(frame.longest * frame.unit, -50))
    frame.unit *= finer
    for i in range(frame.dim):
        frame.shift[i] *= finer


cdef void copy_panel(Copy* copy, Py_ssize_t panel, const Frame* frame, Screen screen,
                     float* scratch) noexcept nogil:
    """Write a panel and its rows' terms. `scratch` holds PANEL + 1 padded rows."""
    cdef Py_ssize_t dim = frame.dim, stride = padded(dim), size = row_bytes(frame, screen), r, i
    cdef char* out = copy.panels + panel * PANEL * size
    cdef float* row
    cdef float* unrounded = scratch + PANEL * stride
    cdef double error, length, inflate = slack(frame)
    cdef double ones = norm_of_ones(frame)
    memset(unrounded + dim, 0, (stride - dim) * sizeof(float))
    for r in range(PANEL):
        i, row = panel * PANEL + r, scratch + r * stride
        copy.error[i], copy.base[i], copy.step[i] = NAN, 0, 0
        if i >= copy.points.count:
            memset(row, 0, size)
            continue
        if screen == FLOATS:
            reframe(&copy.points, i, frame, row)
            error = ldexp(1, -23) * largest_magnitude(row, dim) * ones
        else:
            length = sqrt(reframe(&copy.points, i, frame, unrounded))
            if screen == SHORTS:
                error = short_copy(copy, i, unrounded, length, ones, <uint32_t*>row)
            else:
                error = byte_copy(copy, i, unrounded, frame, ones, <int8_t*>row)
        if lacks_direction(&copy.points, i, frame.metric):
            copy.base[i] += frame.unit * frame.unit
            error += ldexp(frame.unit, -10)
        # float64 rounding on the way into the frame, and float32 underflow after it.
        error += ldexp(1, -48) * frame.longest * frame.unit * ones
        copy.error[i] = error * inflate
    if screen == BYTES and frame.metric == MANHATTAN:
        transpose(<int64_t*>scratch, stride // 2, size // 8, <int64_t*>out, PANEL)
    else:
        transpose(scratch, stride, size // 4, <float*>out, PANEL)


cdef double byte_copy(Copy* copy, Py_ssize_t i, const float* row, const Frame* frame, double ones,
                      int8_t* out) noexcept nogil:
    """Write a zero-padded row as bytes; returns how far that moved it."""
    cdef Py_ssize_t size = 8 * ceil_div(frame.dim, 8)
    cdef Rounding rounding
    if frame.metric == CHEBYSHEV:
        round_to_steps(row, size, 1, True, 0, out)
        return 0.5 + UNCOUNTED
    if frame.metric == MANHATTAN:  # sum_gaps takes unsigned bytes
        return round_to_steps(row, size, 1, True, 128, out).misses + UNCOUNTED * ones
    # Products allow each row a step of its own.
    cdef int8_t* plain = out + 2 * padded(frame.dim)
    cdef float step = finest_step(row, size)
    rounding = round_to_steps(row, size, step, False, 0, plain)
    add_seeds(plain, 4 * ceil_div(frame.dim, 4), out)
    copy.step[i], copy.base[i] = step, rounding.squares * step * step
    cdef double misses = sqrt(rounding.squared_misses) + UNCOUNTED * ones
    return step * (misses + CANCELLED * sqrt(rounding.squares))


cdef inline double short_copy(Copy* copy, Py_ssize_t i, const float* row, double length,
                              double ones, uint32_t* out) noexcept nogil:
    """Write a zero-padded row as shorts; returns how far that moved it."""
    cdef float step = max(length * (1.0 / 32000), TINY_STEP)  # No product of two rows overflows.
    cdef double squares = round_to_shorts(row, ceil_div(copy.points.dim, 2), step, out)
    copy.step[i], copy.base[i] = step, squares * step * step
    return step * (0.51 * ones + CANCELLED * 32768)


cdef void estimate_tile(const Copy* rows, Py_ssize_t top, const Copy* columns, Py_ssize_t left,
                        const Frame* frame, Screen screen, float* out) noexcept nogil:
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
    cdef uint32_t gap
    cdef float base[PANEL]
    cdef float step[PANEL]
    cdef float row_base, row_step
    if height < PANEL:
        memset(out + height * PANEL, 0, (PANEL - height) * PANEL * sizeof(float))
    if frame.metric == MANHATTAN:
        if screen == FLOATS:
            fold_panels(<Gaps*>NULL, a, b, steps, out, height)
            return
        fold_panels(<Gaps*>NULL, <int64_t*>a, <int64_t*>b, steps // 2, &sums[0], height)
        for c in range(height * PANEL):
            out[c] = <int32_t>sums[c]
    elif frame.metric == CHEBYSHEV:
        if screen == FLOATS:
            fold_panels(<LargestGap*>NULL, a, b, steps, out, height)
            return
        fold_panels(<LargestGap*>NULL, <uint32_t*>a, <uint32_t*>b, steps, words, height)
        for c in range(height * PANEL):
            gap = words[c]  # Its top byte decides each comparison.
            gap = max(gap, <uint32_t>(gap << 8), <uint32_t>(gap << 16), <uint32_t>(gap << 24))
            out[c] = <int32_t>(gap >> 24)
    elif screen == FLOATS:
        # Differences, not products: near-duplicates then keep their digits.
        fold_panels(<SquaredGaps*>NULL, a, b, steps, out, height)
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
