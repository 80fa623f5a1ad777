# The caller's vectors: their float64 sums, and the frame in which tiles see them.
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

ctypedef fused given:  # the caller's type, where `real` is that of a copy
    float
    double

cdef enum:
    SAMPLE = 32  # rows that fix the centre

cdef double LONGEST = 1e150  # beyond it, squares overflow


cdef struct Points:
    const char* data
    bint is_double
    Py_ssize_t dim
    Py_ssize_t count
    int64_t* ids  # the row of `data` at each position
    double* squares  # ‖x‖², by position
    double* scales  # 1/‖x‖, or 0


cdef struct Frame:
    # Tiles see (x·scale − centre)·unit: centred, so that a shared offset costs no precision.
    Metric metric
    Py_ssize_t dim
    double* shift  # −centre·unit
    double longest  # no x·scale is longer
    double unit


cdef class NotFinite(Exception):
    """A vector holds NaN, infinity or a value too large to square."""


cdef Points as_points(X, Py_ssize_t most, Arena arena):
    """Room for `most` rows of X at a time; the caller sets `ids` and `count`."""
    cdef double* terms = <double*>arena.take(2 * most, sizeof(double))
    return Points(<char*>address(X), X.itemsize == 8, X.shape[1], 0, NULL, terms, terms + most)


cdef int64_t* every_row(Py_ssize_t count, Arena arena) except NULL:
    cdef int64_t* ids = <int64_t*>arena.take(count, sizeof(int64_t))
    cdef Py_ssize_t i
    for i in range(count):
        ids[i] = i
    return ids


cdef inline const void* row_at(const Points* points, Py_ssize_t position) noexcept nogil:
    return points.data + points.ids[position] * points.dim * (8 if points.is_double else 4)


cdef inline double scale_at(const Points* points, Py_ssize_t position,
                            Metric metric) noexcept nogil:
    return points.scales[position] if metric == COSINE else 1


cdef inline bint lacks_direction(const Points* points, Py_ssize_t position,
                                 Metric metric) noexcept nogil:
    return metric == COSINE and points.squares[position] == 0


cdef inline Vec[double] load_doubles(const real* values) noexcept nogil:
    if real is float:
        return Vec[double].load_floats(values)
    else:
        return Vec[double].load(values)


cdef inline double fold_one(Fold* how, double total, double a, double b) noexcept nogil:
    if Fold is Products:
        return total + a * b
    elif Fold is LargestGap:
        return max(total, fabs(a - b))
    else:
        return total + ((a - b) * (a - b) if Fold is SquaredGaps else fabs(a - b))


cdef inline double fold_row(Fold* how, const real* x, double x_scale, const real* y,
                            double y_scale, Py_ssize_t dim) noexcept nogil:
    """x·x_scale folded with y·y_scale, in float64. A constant scale of 1 compiles away."""
    cdef Py_ssize_t lanes = LANES // 2, c = 0, part
    cdef Vec[double] totals[4]
    cdef Vec[double] a = Vec[double].splat(x_scale), b = Vec[double].splat(y_scale)
    cdef double total = 0
    for part in range(4):
        totals[part] = Vec[double].splat(0)
    while c + 4 * lanes <= dim:
        for part in range(4):
            totals[part] = fold(
                how, totals[part], load_doubles(x + c) * a, load_doubles(y + c) * b, &total
            )
            c += lanes
    while c + lanes <= dim:
        totals[0] = fold(how, totals[0], load_doubles(x + c) * a, load_doubles(y + c) * b, &total)
        c += lanes
    for part in range(1, 4):
        totals[0] = merge(how, totals[0], totals[part], &total)
    total = totals[0].largest() if Fold is LargestGap else totals[0].sum()
    for c in range(c, dim):
        total = fold_one(how, total, x[c] * x_scale, y[c] * y_scale)
    return total


cdef inline double squared_length(const real* row, Py_ssize_t dim) noexcept nogil:
    return fold_row(<Products*>NULL, row, 1, row, 1, dim)


cdef void widen(const Points* points, Py_ssize_t position, double* out) noexcept nogil:
    cdef const float* row = <const float*>row_at(points, position)
    cdef Py_ssize_t lanes = LANES // 2, dim = points.dim, c = 0
    if points.is_double:
        memcpy(out, row, dim * sizeof(double))
        return
    while c + lanes <= dim:
        load_doubles(row + c).store(out + c)
        c += lanes
    for c in range(c, dim):
        out[c] = row[c]


cdef inline double reframe(const Points* points, Py_ssize_t position, const Frame* frame,
                           real* out) noexcept nogil:
    """out = (x·scale − centre)·unit, rounded only at the end. Returns its squared length."""
    cdef const void* row = row_at(points, position)
    cdef double factor = scale_at(points, position, frame.metric) * frame.unit
    if points.is_double:
        return shift_row(<const double*>row, factor, frame.shift, points.dim, out)
    return shift_row(<const float*>row, factor, frame.shift, points.dim, out)


cdef double shift_row(const given* row, double factor, const double* shift, Py_ssize_t dim,
                      real* out) noexcept nogil:
    cdef Py_ssize_t lanes = LANES // 2, c = 0, part
    cdef Vec[double] totals[4]
    cdef Vec[double] values, factors = Vec[double].splat(factor)
    cdef double total, value
    for part in range(4):
        totals[part] = Vec[double].splat(0)
    while c + 4 * lanes <= dim:
        for part in range(4):
            values = Vec[double].load(shift + c).add_product(load_doubles(row + c), factors)
            totals[part] = totals[part].add_product(values, values)
            if real is float:
                values.store_floats(out + c)
            else:
                values.store(out + c)
            c += lanes
    total = ((totals[0] + totals[1]) + (totals[2] + totals[3])).sum()
    for c in range(c, dim):
        value = row[c] * factor + shift[c]
        out[c] = <real>value
        total += value * value
    return total


cdef inline Py_ssize_t all_panels(const Points* first, const Points* second,
                                  bint same) noexcept nogil:
    return ceil_div(first.count, PANEL) + (0 if same else ceil_div(second.count, PANEL))


cdef inline bint is_first(const Points* first, Py_ssize_t* panel) noexcept nogil:
    """Whether one of all_panels belongs to the first side; if not, renumbers it for the second."""
    if panel[0] < ceil_div(first.count, PANEL):
        return True
    panel[0] -= ceil_div(first.count, PANEL)
    return False


cdef inline bint measure_row(Points* points, Py_ssize_t position) noexcept nogil:
    """Set a row's square and scale. False for bad values."""
    cdef double square
    if points.is_double:
        square = squared_length(<const double*>row_at(points, position), points.dim)
    else:
        square = squared_length(<const float*>row_at(points, position), points.dim)
    points.squares[position] = square
    points.scales[position] = 1 / sqrt(square) if square > 0 else 0
    return is_usable(square)


cdef inline bint is_usable(double square) noexcept nogil:
    return square <= LONGEST * LONGEST


cdef void measure_panel(Points* points, Py_ssize_t panel) noexcept nogil:
    cdef Py_ssize_t position
    for position in range(panel * PANEL, min(points.count, (panel + 1) * PANEL)):
        measure_row(points, position)


cdef bint fit_frame(Frame* frame, const Points* queries, const Points* points) noexcept nogil:
    """Set `longest`, and a `unit` that keeps all coordinates under 1. False for bad values."""
    cdef Py_ssize_t position
    cdef double largest = 0, square
    cdef int exponent
    for position in range(queries.count + points.count):
        if position < queries.count:
            square = queries.squares[position]
        else:
            square = points.squares[position - queries.count]
        if not is_usable(square):
            return False
        largest = max(largest, square)
    # Squares of coordinates under 1e-160 vanish, so a norm that small says nothing.
    frame.longest = 1 if frame.metric == COSINE else max(sqrt(largest), 1 / LONGEST)
    frexp(2 * frame.longest, &exponent)
    frame.unit = ldexp(1, -exponent)
    return True


cdef Py_ssize_t sample_positions(const Points* points, Py_ssize_t* positions) noexcept nogil:
    """Up to SAMPLE evenly spaced rows, less those far longer than the median. Returns how many."""
    cdef Py_ssize_t size = min(ceil_div(points.count, 8), SAMPLE), kept = 0, i
    cdef double squares[SAMPLE]
    for i in range(size):
        squares[i] = points.squares[i * points.count // size]
    nth_element(&squares[0], &squares[size // 2], &squares[0] + size)
    for i in range(size):
        positions[kept] = i * points.count // size
        kept += points.squares[positions[kept]] <= 64 * squares[size // 2]
    return kept


cdef void centre_frame(Frame* frame, const Points* points, double* scratch) noexcept nogil:
    cdef Py_ssize_t positions[SAMPLE]
    cdef Py_ssize_t size = sample_positions(points, positions), i, c
    cdef double share
    cdef double* shift = frame.shift
    memset(shift, 0, frame.dim * sizeof(double))
    for i in range(size):
        widen(points, positions[i], scratch)
        share = scale_at(points, positions[i], frame.metric) * frame.unit / size
        for c in range(frame.dim):
            shift[c] -= scratch[c] * share


cdef inline Py_ssize_t padded(Py_ssize_t dim) noexcept nogil:
    """The stride of rows in scratch memory: an odd count of cache lines, so that none collide."""
    return (ceil_div(dim, 16) | 1) * 16
