# The search for a few queries, which cannot repay a packed copy of the rows. Distances are summed
# in float32 as the rows stream by, and a row gets its norm and is scored only if its sum allows.

from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport nth_element

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.exact cimport BATCH, QueryCount
from fastwsd._ext.knn.costs cimport DIRECT_QUERIES, TABLE_SIDE, Shape
from fastwsd._ext.knn.keys cimport lanes_within
from fastwsd._ext.knn.search cimport Request, Subproblem
from fastwsd._ext.knn.topk cimport (
    Output, TopK, allocate_top_k, clear_top_k, excluded_id, score_batch,
)
from fastwsd._ext.numeric cimport ceil_div, float_of, round_up
from fastwsd._ext.points cimport (
    CHEBYSHEV, COSINE, MANHATTAN, Frame, Points, allocate_points, compute_norm, copy_as_doubles,
    is_squared, padded_dim, row_at, to_frame,
)
from fastwsd._ext.simd cimport (
    LANES, PANEL, One, Two, Vec, last_lanes, lowest_bit, prefetch, reduce_four,
)
from fastwsd._ext.tiles cimport AbsDiffs, Fold, MaxAbsDiff, SquaredDiffs, fold

cdef enum:
    DIRECT_ROWS = 8  # rows at a time
    MAX_PAIRS = 16_384  # the most estimates at a time


cdef struct Direct:  # one thread's
    Points points, queries
    Frame frame  # It neither shifts nor scales.
    TopK top_k
    float* copies  # DIRECT_ROWS padded rows, then the queries
    double* x
    double error  # the most that copying moved any row
    float estimates[MAX_PAIRS + DIRECT_QUERIES * PANEL]  # by query, padded to whole panels


cdef inline Direct* make_direct(const Request* request, const Shape* shape,
                                Arena arena) except NULL:
    cdef Py_ssize_t stride = padded_dim(shape.dim)
    cdef Direct* direct = <Direct*>arena.empty(1, sizeof(Direct))
    direct.points = allocate_points(request.points, MAX_PAIRS, arena)
    direct.queries = allocate_points(request.queries, DIRECT_QUERIES, arena)
    direct.frame = Frame(shape.metric, shape.dim, <double*>arena.zeros(stride, 8), 0, 1)
    direct.top_k = allocate_top_k(
        &direct.queries, &direct.points, &direct.frame, DIRECT_QUERIES, arena
    )
    direct.top_k.skips_self = request.symmetric
    direct.x = <double*>arena.empty(stride, sizeof(double))
    direct.copies = <float*>arena.empty((DIRECT_ROWS + DIRECT_QUERIES) * stride, sizeof(float))
    if shape.dim < LANES:
        memset(direct.copies, 0, (DIRECT_ROWS + DIRECT_QUERIES) * stride * sizeof(float))
    return direct


cdef inline bint search_directly(Direct* direct, const Subproblem* slab,
                                 Output output) noexcept nogil:
    """False if a vector is not finite."""
    cdef Py_ssize_t width = round_up(slab.shape.points, PANEL), query, step
    direct.points.ids, direct.points.count = slab.points, slab.shape.points
    direct.queries.ids, direct.queries.count = slab.queries, slab.shape.queries
    direct.top_k.output = output
    direct.error = 1e-18  # float32 underflow
    for query in range(direct.queries.count):
        if not compute_norm(&direct.queries, query):
            return False
        copy_row(direct, &direct.queries, query, DIRECT_ROWS + query)
    for step in range(ceil_div(direct.points.count, DIRECT_ROWS)):
        if not estimate_eight(direct, step * DIRECT_ROWS, width):
            return False
    for query in range(ceil_div(direct.queries.count, PANEL)):
        clear_top_k(&direct.top_k, query)
    for query in range(direct.queries.count):
        if not select_directly(direct, query, &direct.estimates[query * width], width):
            return False
    return True


cdef inline bint needs_copies(const Direct* direct) noexcept nogil:
    return direct.points.is_double or direct.frame.metric == COSINE or direct.frame.dim < LANES


cdef inline bint needs_all_norms(const Direct* direct) noexcept nogil:
    """Otherwise a bad value shows in its row's sum. A maximum would lose NaN."""
    return needs_copies(direct) or direct.frame.metric == CHEBYSHEV


cdef inline const float* copy_row(Direct* direct, const Points* points, Py_ssize_t position,
                                  Py_ssize_t place) noexcept nogil:
    cdef float* copy = direct.copies + place * padded_dim(points.dim)
    cdef double square = to_frame(points, position, &direct.frame, copy), length
    if needs_copies(direct):
        length = 1 if direct.frame.metric == COSINE else sqrt(square)
        if direct.frame.metric == MANHATTAN:
            length *= sqrt(points.dim)
        direct.error = max(direct.error, length * 2.0**-23)
    return copy


cdef inline bint estimate_eight(Direct* direct, Py_ssize_t start, Py_ssize_t width) noexcept nogil:
    cdef const float* rows[2 * DIRECT_ROWS]  # and the next eight, to prefetch
    cdef Py_ssize_t last = direct.points.count - 1, r
    for r in range(2 * DIRECT_ROWS):
        rows[r] = <const float*>row_at(&direct.points, min(start + r, last))
    if needs_all_norms(direct):
        for r in range(start, min(start + DIRECT_ROWS, last + 1)):
            if not compute_norm(&direct.points, r):
                return False
    if needs_copies(direct):
        for r in range(DIRECT_ROWS):
            rows[r] = copy_row(direct, &direct.points, min(start + r, last), r)
    if direct.frame.metric == MANHATTAN:
        fold_queries(<AbsDiffs*>NULL, direct, rows, &direct.estimates[start], width)
    elif direct.frame.metric == CHEBYSHEV:
        fold_queries(<MaxAbsDiff*>NULL, direct, rows, &direct.estimates[start], width)
    else:
        fold_queries(<SquaredDiffs*>NULL, direct, rows, &direct.estimates[start], width)
    return True


cdef inline void fold_queries(Fold* how, const Direct* direct, const float** rows, float* out,
                              Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t dim = max(direct.frame.dim, LANES), stride = padded_dim(dim), step
    cdef Py_ssize_t even = direct.queries.count // 2 * 2, query, half
    cdef const float* queries = direct.copies + DIRECT_ROWS * stride
    for step in range(even):
        query = step & -2  # Each two queries take two steps, of four rows each.
        half = step % 2 * 4
        fold_eight_pairs(
            how, <Two*>NULL, queries + query * stride, rows + half, dim,
            rows[DIRECT_ROWS + min(step, DIRECT_ROWS - 1)], out + query * width + half, width,
        )
    if even < direct.queries.count:
        fold_eight_pairs(
            how, <One*>NULL, queries + even * stride, rows, dim,
            rows[DIRECT_ROWS + min(even, DIRECT_ROWS - 1)], out + even * width, 4,
        )


cdef inline void fold_eight_pairs(Fold* how, QueryCount* count, const float* queries,
                                  const float** rows, Py_ssize_t dim, const float* ahead,
                                  float* out, Py_ssize_t out_stride) noexcept nogil:
    """One query with eight rows, or two with four. Each four sums go `out_stride` apart."""
    cdef Vec[float] totals[DIRECT_ROWS]
    cdef Vec[float] kept
    cdef Py_ssize_t across = DIRECT_ROWS // sizeof(QueryCount), stride = padded_dim(dim), c = 0, i
    for i in range(DIRECT_ROWS):
        totals[i] = Vec[float].splat(0)
    while c + LANES <= dim:
        prefetch(ahead + c)
        for i in range(DIRECT_ROWS):
            totals[i] = fold(
                how, totals[i], Vec[float].load(queries + i // across * stride + c),
                Vec[float].load(rows[i % across] + c), out,
            )
        c += LANES
    if c < dim:  # The last register's worth, less the lanes already counted.
        kept = last_lanes(dim - c)
        c = dim - LANES
        for i in range(DIRECT_ROWS):
            totals[i] = fold(
                how, totals[i], Vec[float].load(queries + i // across * stride + c) * kept,
                Vec[float].load(rows[i % across] + c) * kept, out,
            )
    reduce_four(&totals[0], Fold is MaxAbsDiff, out)
    reduce_four(&totals[4], Fold is MaxAbsDiff, out + out_stride)


cdef inline bint select_directly(Direct* direct, Py_ssize_t query, float* estimates,
                                 Py_ssize_t width) noexcept nogil:
    """Score the likeliest rows, and then any other that the limit allows."""
    cdef Py_ssize_t i
    for i in range(direct.points.count):  # A sum that is not finite rules out nothing.
        estimates[i] = estimates[i] if estimates[i] < <float>INFINITY else 0
    for i in range(direct.points.count, width):
        estimates[i] = NAN
    copy_as_doubles(&direct.queries, query, direct.x)
    cdef float likely
    if direct.top_k.limit[query] == INFINITY:
        likely = approximate_kth(estimates, direct.points.count, direct.top_k.output.out.k)
        if not score_within(direct, query, estimates, width, likely):
            return False
    return score_within(direct, query, estimates, width, INFINITY)


cdef inline float approximate_kth(const float* values, Py_ssize_t count,
                                  Py_ssize_t rank) noexcept nogil:
    """A value that `rank` of them, or a few more, do not exceed: it ranks the minima of sets."""
    cdef int32_t least[TABLE_SIDE]
    cdef const int32_t* bits = <const int32_t*>values
    cdef Py_ssize_t sets = min(round_up(2 * rank, LANES), count, TABLE_SIDE), step, i
    if rank > sets:
        return INFINITY
    memcpy(least, bits, sets * sizeof(float))
    for step in range(1, count // sets):
        for i in range(sets):
            least[i] = min(least[i], bits[step * sets + i])
    nth_element(&least[0], &least[rank - 1], &least[0] + sets)
    return float_of(least[rank - 1])


cdef inline bint score_within(Direct* direct, Py_ssize_t query, float* estimates, Py_ssize_t width,
                              float max_estimate) noexcept nogil:
    """Score the rows within both `max_estimate` and the limit, and strike them out."""
    cdef const TopK* top_k = &direct.top_k
    cdef int32_t batch[BATCH]
    cdef Py_ssize_t size = 0, panel, start, position
    cdef int64_t own = excluded_id(top_k, query)
    cdef float thresholds[PANEL]
    cdef uint64_t hits
    set_thresholds(direct, query, max_estimate, thresholds)
    for panel in range(width // PANEL):
        start = panel * PANEL
        hits = lanes_within(estimates + start, thresholds)
        while hits:
            position = start + lowest_bit(hits)
            hits &= hits - 1
            estimates[position] = NAN
            if direct.points.ids[position] == own:
                continue
            if not (needs_all_norms(direct) or compute_norm(&direct.points, position)):
                return False
            batch[size] = <int32_t>position
            size += 1
            if size == BATCH:
                score_batch(top_k, query, batch, size, direct.x)
                set_thresholds(direct, query, max_estimate, thresholds)
                size = 0
    if size:
        score_batch(top_k, query, batch, size, direct.x)
    return True


cdef inline void set_thresholds(const Direct* direct, Py_ssize_t query, float max_estimate,
                                float* thresholds) noexcept nogil:
    """Fill a panel's lanes with the largest estimate that is worth scoring."""
    cdef double limit = direct.top_k.limit[query] + 2 * direct.error * direct.top_k.slack
    if is_squared(direct.frame.metric):
        limit *= limit
    cdef float threshold = min(max_estimate, <float>limit)
    cdef Py_ssize_t c
    for c in range(PANEL):
        thresholds[c] = threshold
