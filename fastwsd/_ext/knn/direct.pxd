# The search for a few queries, which cannot repay a packed copy of the rows. A slab of rows gets
# its estimates, and then each query scores its lowest ones. Only those rows get an exact norm.

from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.knn.costs cimport DIRECT_QUERIES, Shape
from fastwsd._ext.knn.keys cimport lanes_within, make_key, sort_keys
from fastwsd._ext.knn.search cimport Request, Subproblem
from fastwsd._ext.knn.stream cimport STREAM_ROWS, Stream, arrange_queries, estimate_slab, id_in_slab
from fastwsd._ext.knn.topk cimport (
    Output, TopK, allocate_top_k, clear_top_k, excluded_id, score_batch,
)
from fastwsd._ext.numeric cimport ceil_div, float_of, round_up
from fastwsd._ext.points cimport (
    BATCH, COSINE, MANHATTAN, Frame, Points, allocate_points, compute_row_norms, copy_as_doubles,
    is_squared, padded_dim, to_frame,
)
from fastwsd._ext.simd cimport LANES, PANEL, lowest_bit

cdef enum:
    MAX_SORTED = 512  # candidates at a time


cdef struct Direct:  # one thread's
    Stream stream
    Points queries
    Points batch  # the candidates being scored
    TopK top_k
    double* scratch  # for the stream's copies, and then for a query in float64
    double error  # the most that float32 copies have moved that query and a candidate


cdef struct Run:  # of candidates that are the same row
    const char* row
    float estimate
    Py_ssize_t length


cdef inline Py_ssize_t padded_pairs(const Shape* slab) noexcept:
    return round_up(slab.queries, 4) * round_up(slab.points, PANEL)


cdef inline Direct* make_direct(const Request* request, const Shape* shape, Py_ssize_t max_pairs,
                                Arena arena) except NULL:
    cdef Py_ssize_t dim = shape.dim, size = DIRECT_QUERIES * padded_dim(dim) * sizeof(float)
    cdef Direct* direct = <Direct*>arena.empty(1, sizeof(Direct))
    cdef Stream* stream = &direct.stream
    stream.points = Points(request.points.data, request.points.is_double, dim, 0, NULL, NULL, NULL)
    stream.frame = Frame(shape.metric, dim, <double*>arena.zeros(dim, 8), 0, 1)
    stream.queries = <float*>(arena.zeros(size, 1) if dim < LANES else arena.empty(size, 1))
    stream.panels = <float*>arena.empty(size, 1)
    stream.estimates = <float*>arena.empty(max_pairs, sizeof(float))
    direct.queries = allocate_points(request.queries, DIRECT_QUERIES, shape.metric, arena)
    direct.batch = allocate_points(request.points, BATCH, shape.metric, arena)
    direct.batch.ids = arena.arange(BATCH)
    direct.top_k = allocate_top_k(
        &direct.queries, &direct.batch, &stream.frame, DIRECT_QUERIES, arena
    )
    direct.top_k.skips_self = request.symmetric
    direct.scratch = <double*>arena.empty(STREAM_ROWS * padded_dim(dim), sizeof(float))
    return direct


cdef inline bint search_directly(Direct* direct, const Subproblem* slab,
                                 Output output) noexcept nogil:
    """False if a vector is not finite."""
    cdef Stream* stream = &direct.stream
    cdef Py_ssize_t count = slab.shape.queries, stride = padded_dim(slab.shape.dim), query
    stream.points.ids, stream.points.count = slab.points, slab.shape.points
    stream.first, stream.width = slab.first, round_up(slab.shape.points, PANEL)
    direct.queries.ids, direct.queries.count, stream.query_count = slab.queries, count, count
    direct.top_k.output = output
    if not compute_row_norms(&direct.queries, 0, count):
        return False
    for query in range(count):
        to_frame(&direct.queries, query, &stream.frame, stream.queries + query * stride)
    arrange_queries(stream)
    if not estimate_slab(stream, <float*>direct.scratch):
        return False
    for query in range(ceil_div(count, PANEL)):
        clear_top_k(&direct.top_k, query)
    for query in range(count):
        if not select_directly(direct, query):
            return False
    return True


cdef inline bint select_directly(Direct* direct, Py_ssize_t query) noexcept nogil:
    """Score the likeliest rows, and then any other that the limit allows."""
    cdef const TopK* top_k = &direct.top_k
    cdef Py_ssize_t width = direct.stream.width
    cdef float* estimates = direct.stream.estimates + query * width
    cdef double slack = top_k.slack
    cdef float likely = -1
    direct.error = copying_error(top_k.frame, &direct.queries, query)
    copy_as_doubles(&direct.queries, query, direct.scratch)
    if top_k.limit[query] == INFINITY:
        likely = approximate_kth(estimates, width, top_k.output.out.k + top_k.skips_self)
        if is_squared(top_k.frame.metric):
            likely = sqrt(likely)
        # With this margin, the limit that they leave nearly always rules out all others.
        likely = highest_estimate(direct, (likely + direct.error) * slack * slack * slack)
        if not score_within(direct, query, estimates, likely):
            return False
    if highest_estimate(direct, top_k.limit[query]) <= likely:
        return True
    return score_within(direct, query, estimates, INFINITY)


cdef inline double copying_error(const Frame* frame, const Points* queries,
                                 Py_ssize_t query) noexcept nogil:
    cdef double underflow = 1e-18
    if frame.metric == COSINE:  # A row's length is summed in float32 too.
        return underflow + (frame.dim // LANES + 16) * 2.0**-24
    if not queries.is_double:
        return underflow
    # A row is no longer than the query plus their distance, whose share the slack covers.
    cdef double square = queries.squares[query] * (frame.dim if frame.metric == MANHATTAN else 1)
    return underflow + sqrt(square) * 2.0**-22


cdef inline float highest_estimate(const Direct* direct, double limit) noexcept nogil:
    """Of a row that lies within the limit."""
    limit += direct.error * direct.top_k.slack
    return <float>(limit * limit if is_squared(direct.stream.frame.metric) else limit)


cdef inline float approximate_kth(const float* values, Py_ssize_t width,
                                  Py_ssize_t rank) noexcept nogil:
    """A value that `rank` of them, or a few more, do not exceed: it ranks the minima of sets."""
    cdef int32_t least[MAX_SORTED]
    cdef int32_t ordered[MAX_SORTED]
    cdef const int32_t* bits = <const int32_t*>values
    cdef Py_ssize_t sets = min(round_up(rank + rank // 2, PANEL), MAX_SORTED), start = 0, i
    if rank > sets or sets >= width:
        return INFINITY
    memcpy(least, bits, sets * sizeof(float))
    while start + sets < width:
        start += sets
        for i in range(min(sets, width - start)):
            least[i] = min(least[i], bits[start + i])
    for i in range(sets):
        least[i] = make_key(float_of(least[i]), MAX_SORTED, <int32_t>i)
    sort_keys(least, sets, ordered)
    return float_of(ordered[rank - 1] | MAX_SORTED - 1)


cdef inline bint score_within(Direct* direct, Py_ssize_t query, float* estimates,
                              float max_estimate) noexcept nogil:
    """Score the rows within both `max_estimate` and the limit, and strike them out.

    False if one is not finite.
    """
    cdef int64_t own = excluded_id(&direct.top_k, query), neighbor
    cdef int64_t candidates[MAX_SORTED]
    cdef int32_t keys[MAX_SORTED]
    cdef float thresholds[PANEL]
    cdef float threshold
    cdef Py_ssize_t width = direct.stream.width, k = direct.top_k.output.out.k
    cdef Py_ssize_t start = 0, count, place, c
    cdef uint64_t hits
    cdef Run run = Run(NULL, NAN, 0)
    cdef float estimate
    while start < width:
        threshold = min(highest_estimate(direct, direct.top_k.limit[query]), max_estimate)
        for c in range(PANEL):
            thresholds[c] = threshold
        count = 0
        while start < width and count + PANEL <= MAX_SORTED:
            hits = lanes_within(estimates + start, thresholds)
            while hits:
                place = start + lowest_bit(hits)
                hits &= hits - 1
                neighbor = id_in_slab(&direct.stream, place)
                estimate, estimates[place] = estimates[place], NAN
                # Ties go by index and ids only rise, so k equal rows shut out all later ones.
                if neighbor == own or extend_run(&run, &direct.batch, neighbor, estimate) > k:
                    continue
                keys[count] = make_key(estimate, MAX_SORTED, <int32_t>count)
                candidates[count] = neighbor
                count += 1
            start += PANEL
        if not score_in_order(direct, query, keys, candidates, count):
            return False
    return True


cdef inline Py_ssize_t extend_run(Run* run, const Points* points, int64_t candidate,
                                  float estimate) noexcept nogil:
    """How many candidates in a row, with this one, have been the same."""
    cdef Py_ssize_t size = points.dim * (8 if points.is_double else 4)
    cdef const char* row = points.data + candidate * size
    if estimate != run.estimate or memcmp(row, run.row, size):
        run[0] = Run(row, estimate, 0)
    run.length += 1
    return run.length


cdef inline bint score_in_order(Direct* direct, Py_ssize_t query, int32_t* keys,
                                const int64_t* candidates, Py_ssize_t count) noexcept nogil:
    """Lowest estimate first, until one is past the limit. False if a row is not finite."""
    cdef int32_t ordered[MAX_SORTED]
    cdef int32_t positions[BATCH]
    cdef Points* batch = &direct.batch
    cdef bint squared = is_squared(direct.stream.frame.metric)
    cdef Py_ssize_t start = 0, size, i
    cdef float lowest
    sort_keys(keys, count, ordered)
    while start < count:
        lowest, size = float_of(ordered[start] & -MAX_SORTED), min(BATCH, count - start)
        if lowest > highest_estimate(direct, direct.top_k.limit[query]):
            break
        for i in range(size):
            batch.ids[i], positions[i] = candidates[ordered[start + i] & MAX_SORTED - 1], i
        if (squared or lowest == 0) and not compute_row_norms(batch, 0, size):
            return False
        score_batch(&direct.top_k, query, positions, size, direct.scratch)
        start += BATCH
    return True
