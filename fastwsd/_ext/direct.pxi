# The search for a few queries, which cannot repay a packed copy of the rows. Distances are summed
# in float32 as the rows stream by, and a row is measured and scored only if its sum allows.

cdef enum:
    EIGHT = 8  # rows at a time
    PAIRS = 16_384  # the most estimates at a time


cdef struct Direct:  # one thread's
    Points points, queries
    Frame frame  # It neither shifts nor scales.
    Nearest best
    float* copies  # EIGHT padded rows, then the queries
    double* x
    double error  # the most that copying moved any row
    float estimates[PAIRS + FEW * PANEL]  # by query, padded to whole panels


cdef Direct* make_direct(X, Q, const Shape* shape, Arena arena) except NULL:
    cdef Py_ssize_t stride = padded(shape.dim)
    cdef Direct* direct = <Direct*>arena.take(1, sizeof(Direct))
    direct.points = as_points(X, PAIRS, arena)
    direct.queries = as_points(X if Q is None else Q, FEW, arena)
    direct.frame = Frame(shape.metric, shape.dim, <double*>arena.zeros(stride, 8), 0, 1)
    direct.best = make_nearest(&direct.queries, &direct.points, &direct.frame, FEW, arena)
    direct.best.skips_self = Q is None
    direct.x = <double*>arena.take(stride, sizeof(double))
    direct.copies = <float*>arena.take((EIGHT + FEW) * stride, sizeof(float))
    if shape.dim < LANES:
        memset(direct.copies, 0, (EIGHT + FEW) * stride * sizeof(float))
    return direct


cdef bint search_directly(Direct* direct, const Part* slab, Goal goal) noexcept nogil:
    """False if a vector is not finite."""
    cdef Py_ssize_t width = ceil_div(slab.shape.points, PANEL) * PANEL, query, turn
    direct.points.ids, direct.points.count = slab.points, slab.shape.points
    direct.queries.ids, direct.queries.count = slab.queries, slab.shape.queries
    direct.best.goal = goal
    direct.error = 1e-18  # float32 underflow
    for query in range(direct.queries.count):
        if not measure_row(&direct.queries, query):
            return False
        copy_row(direct, &direct.queries, query, EIGHT + query)
    for turn in range(ceil_div(direct.points.count, EIGHT)):
        if not estimate_eight(direct, turn * EIGHT, width):
            return False
    for query in range(ceil_div(direct.queries.count, PANEL)):
        clear_nearest(&direct.best, query)
    for query in range(direct.queries.count):
        if not select_directly(direct, query, &direct.estimates[query * width], width):
            return False
    return True


cdef inline bint needs_copies(const Direct* direct) noexcept nogil:
    return direct.points.is_double or direct.frame.metric == COSINE or direct.frame.dim < LANES


cdef inline bint measures_all(const Direct* direct) noexcept nogil:
    """Otherwise a bad value shows in its row's sum. A maximum would lose NaN."""
    return needs_copies(direct) or direct.frame.metric == CHEBYSHEV


cdef inline const float* copy_row(Direct* direct, const Points* points, Py_ssize_t position,
                                  Py_ssize_t place) noexcept nogil:
    cdef float* copy = direct.copies + place * padded(points.dim)
    cdef double square = reframe(points, position, &direct.frame, copy), length
    if needs_copies(direct):
        length = 1 if direct.frame.metric == COSINE else sqrt(square)
        if direct.frame.metric == MANHATTAN:
            length *= sqrt(points.dim)
        direct.error = max(direct.error, length * 2.0**-23)
    return copy


cdef inline bint estimate_eight(Direct* direct, Py_ssize_t start, Py_ssize_t width) noexcept nogil:
    cdef const float* rows[2 * EIGHT]  # and the next eight, to prefetch
    cdef Py_ssize_t last = direct.points.count - 1, r
    for r in range(2 * EIGHT):
        rows[r] = <const float*>row_at(&direct.points, min(start + r, last))
    if measures_all(direct):
        for r in range(start, min(start + EIGHT, last + 1)):
            if not measure_row(&direct.points, r):
                return False
    if needs_copies(direct):
        for r in range(EIGHT):
            rows[r] = copy_row(direct, &direct.points, min(start + r, last), r)
    if direct.frame.metric == MANHATTAN:
        fold_queries(<Gaps*>NULL, direct, rows, &direct.estimates[start], width)
    elif direct.frame.metric == CHEBYSHEV:
        fold_queries(<LargestGap*>NULL, direct, rows, &direct.estimates[start], width)
    else:
        fold_queries(<SquaredGaps*>NULL, direct, rows, &direct.estimates[start], width)
    return True


cdef inline void fold_queries(Fold* how, const Direct* direct, const float** rows, float* out,
                              Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t dim = max(direct.frame.dim, LANES), stride = padded(dim), turn
    cdef Py_ssize_t even = direct.queries.count & -2, query, half
    cdef const float* queries = direct.copies + EIGHT * stride
    for turn in range(even):
        query, half = turn & -2, turn % 2 * 4
        fold_eight_pairs(
            how, <Two*>NULL, queries + query * stride, rows + half, dim,
            rows[EIGHT + min(turn, EIGHT - 1)], out + query * width + half, width,
        )
    if even < direct.queries.count:
        fold_eight_pairs(
            how, <One*>NULL, queries + even * stride, rows, dim, rows[EIGHT + min(even, EIGHT - 1)],
            out + even * width, 4,
        )


cdef float[2 * LANES] LAST_LANES = [0] * LANES + [1] * LANES


cdef inline void fold_eight_pairs(Fold* how, Height* height, const float* queries,
                                  const float** rows, Py_ssize_t dim, const float* ahead,
                                  float* out, Py_ssize_t out_stride) noexcept nogil:
    """One query with eight rows, or two with four. Each four sums go `out_stride` apart."""
    cdef Vec[float] totals[EIGHT]
    cdef Vec[float] kept
    cdef Py_ssize_t across = EIGHT // sizeof(Height), stride = padded(dim), c = 0, i
    for i in range(EIGHT):
        totals[i] = Vec[float].splat(0)
    while c + LANES <= dim:
        prefetch(ahead + c)
        for i in range(EIGHT):
            totals[i] = fold(
                how, totals[i], Vec[float].load(queries + i // across * stride + c),
                Vec[float].load(rows[i % across] + c), out,
            )
        c += LANES
    if c < dim:  # The last register's worth, less the lanes already counted.
        kept, c = Vec[float].load(&LAST_LANES[dim - c]), dim - LANES
        for i in range(EIGHT):
            totals[i] = fold(
                how, totals[i], Vec[float].load(queries + i // across * stride + c) * kept,
                Vec[float].load(rows[i % across] + c) * kept, out,
            )
    across_four(&totals[0], Fold is LargestGap, out)
    across_four(&totals[4], Fold is LargestGap, out + out_stride)


cdef bint select_directly(Direct* direct, Py_ssize_t query, float* estimates,
                          Py_ssize_t width) noexcept nogil:
    """Score the likeliest rows, and then any other that the limit allows."""
    cdef Py_ssize_t i
    for i in range(direct.points.count):  # A sum that is not finite rules out nothing.
        estimates[i] = estimates[i] if estimates[i] < <float>INFINITY else 0
    for i in range(direct.points.count, width):
        estimates[i] = NAN
    widen(&direct.queries, query, direct.x)
    cdef float likely
    if direct.best.limit[query] == INFINITY:
        likely = near_rank(estimates, direct.points.count, direct.best.goal.out.k)
        if not score_within(direct, query, estimates, width, likely):
            return False
    return score_within(direct, query, estimates, width, INFINITY)


cdef float near_rank(const float* values, Py_ssize_t count, Py_ssize_t rank) noexcept nogil:
    """A value that `rank` of them, or a few more, do not exceed: it ranks the minima of sets."""
    cdef int32_t least[SIDE]
    cdef const int32_t* bits = <const int32_t*>values
    cdef Py_ssize_t sets = min(ceil_div(2 * rank, LANES) * LANES, count, SIDE), turn, i
    if rank > sets:
        return INFINITY
    memcpy(least, bits, sets * sizeof(float))
    for turn in range(1, count // sets):
        for i in range(sets):
            least[i] = min(least[i], bits[turn * sets + i])
    nth_element(&least[0], &least[rank - 1], &least[0] + sets)
    return float_of(least[rank - 1])


cdef bint score_within(Direct* direct, Py_ssize_t query, float* estimates, Py_ssize_t width,
                       float most) noexcept nogil:
    """Score the rows whose estimates are within `most` and the limit, and strike them out."""
    cdef const Nearest* best = &direct.best
    cdef int32_t waiting[ABREAST]
    cdef Py_ssize_t size = 0, panel, start, position
    cdef Vec[float] reach = Vec[float].splat(min(most, reach_for(direct, query)))
    cdef uint64_t hits
    for panel in range(width // PANEL):
        start = panel * PANEL
        hits = Vec[float].load(estimates + start).at_most(reach)
        hits |= Vec[float].load(estimates + start + LANES).at_most(reach) << LANES
        while hits:
            position = start + lowest_bit(hits)
            hits &= hits - 1
            estimates[position] = NAN
            if best.skips_self and direct.points.ids[position] == direct.queries.ids[query]:
                continue
            if not (measures_all(direct) or measure_row(&direct.points, position)):
                return False
            waiting[size] = <int32_t>position
            size += 1
            if size == ABREAST:
                score_abreast(best, query, waiting, size, direct.x)
                size, reach = 0, Vec[float].splat(min(most, reach_for(direct, query)))
    if size:
        score_abreast(best, query, waiting, size, direct.x)
    return True


cdef inline float reach_for(const Direct* direct, Py_ssize_t query) noexcept nogil:
    cdef double reach = direct.best.limit[query] + 2 * direct.error * direct.best.slack
    return <float>(reach * reach if direct.frame.metric <= EUCLIDEAN else reach)
