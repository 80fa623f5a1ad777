# The caller's vectors: their float64 sums, and the frame in which tiles see them.
#
# Each metric is a norm of x·scale − y·scale, where scale is 1/‖x‖ for cosine and otherwise 1.
# The cosine distance is half the squared Euclidean one. A zero vector has no direction; it counts
# as a unit vector along an axis of its own, at cosine distance 1 from all others.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport fabs, frexp, ldexp, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport nth_element

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.numeric cimport MAX_NORM, ceil_div, real
from fastwsd._ext.simd cimport LANES, PANEL, Vec, load_once, reduce_four
from fastwsd._ext.threads cimport Executor, parallel_for
from fastwsd._ext.tiles cimport Fold, MaxAbsDiff, Products, SquaredDiffs, fold, merge_folds

cdef enum Metric:  # in the order of METRICS in __init__.py
    COSINE
    EUCLIDEAN
    MANHATTAN
    CHEBYSHEV

ctypedef fused source_real:  # the caller's type, where `real` is that of a copy
    float
    double

cdef enum:
    SAMPLE_SIZE = 32  # rows that fix the centre
    BATCH = 4  # rows at a time; their independent sums hide the adder's latency


cdef struct Matrix:  # C-contiguous
    const char* data
    bint is_double
    Py_ssize_t rows, dim


cdef struct Points:  # some rows of a Matrix
    const char* data
    bint is_double
    Py_ssize_t dim
    Py_ssize_t count
    int64_t* ids  # the row of `data` at each position
    double* squares  # ‖x‖², by position
    double* scales  # 1/‖x‖, or 0; NULL unless the metric is cosine


cdef struct Frame:
    # Tiles see (x·scale − centre)·unit: centred, so that a shared offset costs no precision.
    Metric metric
    Py_ssize_t dim
    double* shift  # −centre·unit
    double max_norm  # no x·scale is longer
    double unit


cdef struct BothSides:  # of a search or of a matrix of distances
    Points* first
    Points* second


cdef inline Matrix as_matrix(array, const Matrix* like) except *:
    """Of an array that the caller keeps alive. A fused memoryview takes as long as a small job.

    Raises TypeError unless it can be read where it lies, with the type and width of any `like`.
    """
    cdef Py_buffer view
    cdef Matrix matrix = Matrix(NULL, False, 0, 0)
    try:
        PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
    except (BufferError, ValueError) as error:
        raise TypeError(error) from None
    if view.ndim == 2 and view.format[view.format[0] == b"<"] in b"fd":
        if <size_t>view.buf % view.itemsize == 0:
            matrix = Matrix(<char*>view.buf, view.itemsize == 8, view.shape[0], view.shape[1])
    PyBuffer_Release(&view)
    if not matrix.dim or like and (matrix.dim != like.dim or matrix.is_double != like.is_double):
        raise TypeError("Expected aligned rows of one width, all float32 or all float64.")
    return matrix


cdef inline Points allocate_points(Matrix X, Py_ssize_t capacity, Metric metric,
                                   Arena arena) except *:
    """For up to `capacity` rows of X at a time; the caller sets `ids` and `count`."""
    cdef double* terms = <double*>arena.empty(2 * capacity, sizeof(double))
    cdef double* scales = terms + capacity if metric == COSINE else NULL
    return Points(X.data, X.is_double, X.dim, 0, NULL, terms, scales)


cdef inline const void* row_at(const Points* points, Py_ssize_t position) noexcept nogil:
    return points.data + points.ids[position] * points.dim * (8 if points.is_double else 4)


cdef inline double scale_at(const Points* points, Py_ssize_t position,
                            Metric metric) noexcept nogil:
    return points.scales[position] if metric == COSINE else 1


cdef inline bint lacks_direction(const Points* points, Py_ssize_t position,
                                 Metric metric) noexcept nogil:
    return metric == COSINE and points.squares[position] == 0


cdef inline bint is_squared(Metric metric) noexcept nogil:
    """Whether the metric is a sum of squares, and so can be had from products."""
    return metric <= EUCLIDEAN


cdef inline Vec[double] load_doubles(const real* values) noexcept nogil:
    if real is float:
        return Vec[double].load_floats(values)
    else:
        return load_once(values)


cdef inline void store_doubles(Vec[double] values, real* out) noexcept nogil:
    if real is float:
        values.store_floats(out)
    else:
        values.store(out)


cdef inline double fold_one(Fold* how, double total, double a, double b) noexcept nogil:
    if Fold is Products:
        return total + a * b
    elif Fold is MaxAbsDiff:
        return max(total, fabs(a - b))
    elif Fold is SquaredDiffs:
        return total + (a - b) * (a - b)
    else:
        return total + fabs(a - b)


cdef inline double fold_row(Fold* how, const real* x, double x_scale, const real* y, double y_scale,
                            Py_ssize_t dim) noexcept nogil:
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
        totals[0] = merge_folds(how, totals[0], totals[part], &total)
    total = totals[0].largest() if Fold is MaxAbsDiff else totals[0].sum()
    for c in range(c, dim):
        total = fold_one(how, total, x[c] * x_scale, y[c] * y_scale)
    return total


cdef inline void squared_lengths(const real** rows, Py_ssize_t dim, double* out) noexcept nogil:
    """Of BATCH rows."""
    cdef Py_ssize_t lanes = LANES // 2, c = 0, r
    cdef Vec[double] even[BATCH]
    cdef Vec[double] odd[BATCH]
    cdef Vec[double] a, b
    for r in range(BATCH):
        even[r] = odd[r] = Vec[double].splat(0)
    while c + 2 * lanes <= dim:
        for r in range(BATCH):
            a, b = load_doubles(rows[r] + c), load_doubles(rows[r] + c + lanes)
            even[r], odd[r] = even[r].add_product(a, a), odd[r].add_product(b, b)
        c += 2 * lanes
    for r in range(BATCH):
        even[r] = even[r] + odd[r]
    reduce_four(&even[0], False, out)
    for c in range(c, dim):
        for r in range(BATCH):
            out[r] += <double>rows[r][c] * rows[r][c]


cdef inline void copy_as_doubles(const Points* points, Py_ssize_t position,
                                 double* out) noexcept nogil:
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


cdef inline double to_frame(const Points* points, Py_ssize_t position, const Frame* frame,
                            real* out) noexcept nogil:
    """out = (x·scale − centre)·unit, rounded only at the end. Returns its squared length."""
    cdef const void* row = row_at(points, position)
    cdef double factor = scale_at(points, position, frame.metric) * frame.unit
    if points.is_double:
        return shift_row(<const double*>row, factor, frame.shift, points.dim, out)
    return shift_row(<const float*>row, factor, frame.shift, points.dim, out)


cdef inline double shift_row(const source_real* row, double factor, const double* shift,
                             Py_ssize_t dim, real* out) noexcept nogil:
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
            store_doubles(values, out + c)
            c += lanes
    while c + lanes <= dim:
        values = Vec[double].load(shift + c).add_product(load_doubles(row + c), factors)
        totals[0] = totals[0].add_product(values, values)
        store_doubles(values, out + c)
        c += lanes
    total = ((totals[0] + totals[1]) + (totals[2] + totals[3])).sum()
    for c in range(c, dim):
        value = row[c] * factor + shift[c]
        out[c] = <real>value
        total += value * value
    return total


cdef inline Py_ssize_t count_panels(const Points* first, const Points* second,
                                    bint same) noexcept nogil:
    """The panels of both sides, numbered through; those of the first alone if they are the same."""
    if same:
        return ceil_div(first.count, PANEL)
    return ceil_div(first.count, PANEL) + ceil_div(second.count, PANEL)


cdef inline bint is_first(const Points* first, Py_ssize_t* panel) noexcept nogil:
    """Whether a panel belongs to the first side; if not, renumbers it for the second."""
    if panel[0] < ceil_div(first.count, PANEL):
        return True
    panel[0] -= ceil_div(first.count, PANEL)
    return False


cdef inline bint compute_row_norms(Points* points, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    """Set the squares and scales of these positions. False for bad values."""
    cdef const void* rows[BATCH]
    cdef double squares[BATCH]
    cdef Py_ssize_t r
    cdef bint valid = True
    while start < end:
        for r in range(BATCH):
            rows[r] = row_at(points, min(start + r, end - 1))
        if points.is_double:
            squared_lengths(<const double**>rows, points.dim, squares)
        else:
            squared_lengths(<const float**>rows, points.dim, squares)
        for r in range(min(BATCH, end - start)):
            points.squares[start + r] = squares[r]
            valid &= is_valid_square(squares[r])
            if points.scales:
                points.scales[start + r] = 1 / sqrt(squares[r]) if squares[r] > 0 else 0
        start += BATCH
    return valid


cdef inline bint is_valid_square(double square) noexcept nogil:
    return square <= MAX_NORM * MAX_NORM


cdef inline bint compute_panel_norms(Points* points, Py_ssize_t panel) noexcept nogil:
    return compute_row_norms(points, panel * PANEL, min(points.count, (panel + 1) * PANEL))


cdef inline void compute_norms(const Executor* executor, Points* first, Points* second,
                               bint same) noexcept nogil:
    cdef BothSides sides = BothSides(first, second)
    parallel_for(executor, norms_task, &sides, count_panels(first, second, same))


cdef inline void norms_task(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef const BothSides* sides = <BothSides*>job
    cdef Points* points = sides.first if is_first(sides.first, &panel) else sides.second
    compute_panel_norms(points, panel)


cdef inline bint fit_frame(Frame* frame, const Points* queries,
                           const Points* points) noexcept nogil:
    """Set `max_norm`, and a `unit` that keeps all coordinates under 1. False for bad values."""
    cdef Py_ssize_t position
    cdef double largest = 0, square
    cdef int exponent
    for position in range(queries.count + points.count):
        if position < queries.count:
            square = queries.squares[position]
        else:
            square = points.squares[position - queries.count]
        if not is_valid_square(square):
            return False
        largest = max(largest, square)
    # Squares of coordinates under 1e-160 vanish, so a norm that small says nothing.
    frame.max_norm = 1 if frame.metric == COSINE else max(sqrt(largest), 1 / MAX_NORM)
    frexp(2 * frame.max_norm, &exponent)
    frame.unit = ldexp(1, -exponent)
    return True


cdef inline Py_ssize_t sample_positions(const Points* points, Py_ssize_t* positions) noexcept nogil:
    """A few evenly spaced rows, less those far longer than the median. Returns how many."""
    cdef Py_ssize_t size = min(ceil_div(points.count, 8), SAMPLE_SIZE), kept = 0, i
    cdef double squares[SAMPLE_SIZE]
    for i in range(size):
        squares[i] = points.squares[i * points.count // size]
    nth_element(&squares[0], &squares[size // 2], &squares[0] + size)
    for i in range(size):
        positions[kept] = i * points.count // size
        if points.squares[positions[kept]] <= 64 * squares[size // 2]:
            kept += 1
    return kept


cdef inline void centre_frame(Frame* frame, const Points* points, double* scratch) noexcept nogil:
    cdef Py_ssize_t positions[SAMPLE_SIZE]
    cdef Py_ssize_t size = sample_positions(points, positions), i, c
    cdef double share
    cdef double* shift = frame.shift
    memset(shift, 0, frame.dim * sizeof(double))
    for i in range(size):
        copy_as_doubles(points, positions[i], scratch)
        share = scale_at(points, positions[i], frame.metric) * frame.unit / size
        for c in range(frame.dim):
            shift[c] -= scratch[c] * share


cdef inline Py_ssize_t padded_dim(Py_ssize_t dim) noexcept nogil:
    """The stride of rows in scratch memory: an odd count of cache lines, so that none collide."""
    return (ceil_div(dim, 16) | 1) * 16
