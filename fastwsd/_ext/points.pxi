# The caller's vectors: their exact float64 distances, and the frame in which tiles see them.
#
# Each metric is a norm of x·scale − y·scale, where scale is 1/‖x‖ for cosine and otherwise 1.
# The cosine distance is half the squared Euclidean one. A zero vector has no direction; it counts
# as a unit vector along an axis of its own, at cosine distance 1 from all others.

cdef enum Metric:
    COSINE
    EUCLIDEAN
    MANHATTAN
    CHEBYSHEV

METRICS = ("cosine", "euclidean", "manhattan", "chebyshev")

cdef enum:
    SAMPLE = 32  # rows that fix the centre

cdef double LONGEST = 1e150  # beyond it, squares overflow


cdef struct Points:
    const char* data
    bint is_double
    Py_ssize_t dim
    Py_ssize_t count
    int64_t* ids  # the row of `data` at each position
    double* norms  # Euclidean, by position


cdef struct Frame:
    # Tiles see (x·scale − centre)·unit: centred, so that a shared offset costs no precision.
    Metric metric
    Py_ssize_t dim
    double* centre
    double longest  # no x·scale is longer
    double unit


cdef class NotFinite(Exception):
    """A vector holds NaN, infinity or a value too large to square."""


cdef Points as_points(X, Py_ssize_t most, Arena arena):
    """Room for `most` rows of X at a time; the caller sets `ids` and `count`."""
    cdef double* norms = <double*>arena.take(most, sizeof(double))
    return Points(<const char*>address(X), X.itemsize == 8, X.shape[1], 0, NULL, norms)


cdef inline const void* row_at(const Points* points, Py_ssize_t position) noexcept nogil:
    return points.data + points.ids[position] * points.dim * (8 if points.is_double else 4)


cdef inline void prefetch_row(const Points* points, Py_ssize_t position) noexcept nogil:
    """Ask for a row's first lines; the hardware sees the pattern and fetches the rest."""
    cdef Py_ssize_t line
    for line in range(min(8, points.dim // 16)):
        prefetch(<const char*>row_at(points, position) + line * CACHE_LINE)


cdef inline double scale_at(const Points* points, Py_ssize_t position,
                            Metric metric) noexcept nogil:
    if metric != COSINE:
        return 1
    return 1 / points.norms[position] if points.norms[position] > 0 else 0


cdef inline bint lacks_direction(const Points* points, Py_ssize_t position,
                                 Metric metric) noexcept nogil:
    return metric == COSINE and points.norms[position] == 0


cdef inline Vec[double] load_doubles(const real* values) noexcept nogil:
    if real is float:
        return Vec[double].load_floats(values)
    else:
        return Vec[double].load(values)


cdef double fold_row(Fold* how, const double* x, const real* y, double scale,
                     Py_ssize_t dim) noexcept nogil:
    """x folded with y·scale in float64."""
    cdef Py_ssize_t lanes = LANES // 2, c = 0, part
    cdef Vec[double] totals[4]
    cdef Vec[double] factor = Vec[double].splat(scale), scaled
    cdef double spilled[LANES]
    cdef double total = 0, gap
    for part in range(4):
        totals[part] = Vec[double].splat(0)
    while c + 4 * lanes <= dim:
        for part in range(4):
            scaled = load_doubles(y + c) * factor
            totals[part] = fold(how, totals[part], Vec[double].load(x + c), scaled, &total)
            c += lanes
    while c + lanes <= dim:
        scaled = load_doubles(y + c) * factor
        totals[0] = fold(how, totals[0], Vec[double].load(x + c), scaled, &total)
        c += lanes
    for part in range(1, 4):
        totals[0] = merge(how, totals[0], totals[part], &total)
    totals[0].store(spilled)
    for part in range(lanes):
        total = max(total, spilled[part]) if Fold is LargestGap else total + spilled[part]
    for c in range(c, dim):
        gap = fabs(x[c] - y[c] * scale)
        if Fold is LargestGap:
            total = max(total, gap)
        else:
            total += gap * gap if Fold is SquaredGaps else gap
    return total


cdef inline double fold_with(Fold* how, const double* x, const Points* points,
                             Py_ssize_t position, double scale) noexcept nogil:
    if points.is_double:
        return fold_row(how, x, <const double*>row_at(points, position), scale, points.dim)
    return fold_row(how, x, <const float*>row_at(points, position), scale, points.dim)


cdef double exact_distance(const double* x, const Points* points, Py_ssize_t position,
                           Metric metric) noexcept nogil:
    """From x, which `widen` wrote, to a point. A cosine's x has a direction."""
    if metric == MANHATTAN:
        return fold_with(<Gaps*>NULL, x, points, position, 1)
    if metric == CHEBYSHEV:
        return fold_with(<LargestGap*>NULL, x, points, position, 1)
    if lacks_direction(points, position, metric):
        return 1
    cdef double scale = scale_at(points, position, metric)
    cdef double squared = fold_with(<SquaredGaps*>NULL, x, points, position, scale)
    return min(squared / 2, 2.0) if metric == COSINE else sqrt(squared)


cdef void widen(const Points* points, Py_ssize_t position, Metric metric,
                double* out) noexcept nogil:
    """out = x·scale."""
    cdef const void* row = row_at(points, position)
    cdef double scale = scale_at(points, position, metric)
    cdef bint is_double = points.is_double
    cdef Py_ssize_t c
    for c in range(points.dim):
        out[c] = coordinate(row, is_double, c) * scale


cdef void reframe(const Points* points, Py_ssize_t position, const Frame* frame,
                  real* out) noexcept nogil:
    """out = (x·scale − centre)·unit, rounded only at the end."""
    cdef const void* row = row_at(points, position)
    cdef const double* centre = frame.centre
    cdef double scale = scale_at(points, position, frame.metric), unit = frame.unit
    cdef bint is_double = points.is_double
    cdef Py_ssize_t c
    for c in range(points.dim):
        out[c] = <real>((coordinate(row, is_double, c) * scale - centre[c]) * unit)


cdef inline double coordinate(const void* row, bint is_double, Py_ssize_t c) noexcept nogil:
    return (<const double*>row)[c] if is_double else (<const float*>row)[c]


cdef void measure_panel(Points* points, Py_ssize_t panel, const double* origin) noexcept nogil:
    cdef Py_ssize_t position
    for position in range(panel * PANEL, min(points.count, (panel + 1) * PANEL)):
        points.norms[position] = sqrt(fold_with(<SquaredGaps*>NULL, origin, points, position, 1))


cdef bint fit_frame(Frame* frame, const Points* queries, const Points* points) noexcept nogil:
    """Set `longest`, and a `unit` that keeps all coordinates under 1. False for bad values."""
    cdef Py_ssize_t position
    cdef double longest = 0, norm
    cdef int exponent
    for position in range(queries.count + points.count):
        if position < queries.count:
            norm = queries.norms[position]
        else:
            norm = points.norms[position - queries.count]
        if not norm <= LONGEST:
            return False
        longest = max(longest, norm)
    # Squares of coordinates under 1e-160 vanish, so a norm that small says nothing.
    frame.longest = 1 if frame.metric == COSINE else max(longest, 1 / LONGEST)
    frexp(2 * frame.longest, &exponent)
    frame.unit = ldexp(1, -exponent)
    return True


cdef Py_ssize_t sample_positions(const Points* points, Py_ssize_t* positions) noexcept nogil:
    """Up to SAMPLE evenly spaced rows, less those far longer than the median. Returns how many."""
    cdef Py_ssize_t size = min(points.count, SAMPLE), kept = 0, i
    cdef double norms[SAMPLE]
    for i in range(size):
        norms[i] = points.norms[i * points.count // size]
    nth_element(&norms[0], &norms[size // 2], &norms[0] + size)
    for i in range(size):
        positions[kept] = i * points.count // size
        kept += points.norms[positions[kept]] <= 8 * norms[size // 2]
    return kept


cdef void centre_frame(Frame* frame, const Points* points, double* scratch) noexcept nogil:
    cdef Py_ssize_t positions[SAMPLE]
    cdef Py_ssize_t size = sample_positions(points, positions), i, c
    cdef double share = 1.0 / size
    memset(frame.centre, 0, frame.dim * sizeof(double))
    for i in range(size):
        widen(points, positions[i], frame.metric, scratch)
        for c in range(frame.dim):
            frame.centre[c] += scratch[c] * share


cdef inline Py_ssize_t padded(Py_ssize_t dim) noexcept nogil:
    """The stride of rows in scratch memory: an odd count of cache lines, so that none collide."""
    return (pieces(dim, 16) | 1) * 16
