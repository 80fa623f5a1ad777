# A direct search's estimates: float32 distances from a few queries to rows as they stream by.
#
# Rows of float32 are read where they lie. Others go through a copy, eight at a time: rounded to
# float32, padded to a register, and for cosine scaled to unit length. Enough queries to fill a
# register take a lane each; the others have their coordinates in the lanes, which are then summed.

from libc.math cimport INFINITY, NAN, sqrtf
from libc.stdint cimport int64_t
from libc.string cimport memset

from fastwsd._ext.exact cimport QueryCount
from fastwsd._ext.numeric cimport ceil_div, real
from fastwsd._ext.points cimport (
    CHEBYSHEV, COSINE, MANHATTAN, Frame, Points, compute_row_norms, padded_dim, row_at, to_frame,
)
from fastwsd._ext.simd cimport (
    LANES, PANEL, One, Two, Vec, last_lanes, load_once, prefetch, reduce_four, transpose_8x4,
)
from fastwsd._ext.tiles cimport AbsDiffs, Fold, MaxAbsDiff, SquaredDiffs, fold, transpose

cdef enum:
    STREAM_ROWS = 8  # at a time


cdef struct Stream:
    Points points  # a slab, without norms
    Frame frame  # It neither shifts nor scales.
    float* queries  # copies, a padded row apart
    float* panels  # the first of those again, as tiles.pxd lays them out
    Py_ssize_t query_count, in_lanes
    int64_t first  # Without ids, the slab is the rows from here on.
    Py_ssize_t width  # its rows, in whole panels
    float* estimates  # by query, `width` apart; squared for cosine and Euclidean


cdef inline void arrange_queries(Stream* stream) noexcept nogil:
    """Choose the queries that take a lane each, and put their copies into panels."""
    cdef Py_ssize_t dim = stream.frame.dim, stride = padded_dim(dim), count = stream.query_count
    cdef Py_ssize_t rest = count % LANES, panel
    # Summing a pair's lanes takes about as long as 48 of its coordinates.
    stream.in_lanes = count if rest * (dim + 48) > LANES * dim else count - rest
    cdef Py_ssize_t panels = ceil_div(stream.in_lanes, PANEL)
    if panels * PANEL > count:
        memset(stream.queries + count * stride, 0, (panels * PANEL - count) * stride * 4)
    for panel in range(panels):
        transpose(
            stream.queries + panel * PANEL * stride, stride, dim,
            stream.panels + panel * PANEL * dim, PANEL,
        )


cdef inline int64_t id_in_slab(const Stream* stream, Py_ssize_t place) noexcept nogil:
    return stream.points.ids[place] if stream.points.ids else stream.first + place


cdef inline bint estimate_slab(const Stream* shared, float* copies) noexcept nogil:
    """`copies` is scratch for STREAM_ROWS padded rows. False for some bad values.

    The others leave a sum that is not finite. That rules out nothing, so its estimate is zero.
    """
    cdef Stream stream = shared[0]  # A local copy stays in registers.
    cdef Py_ssize_t dim = stream.frame.dim, end = stream.points.count, query, step, place, r
    cdef Py_ssize_t row_bytes = dim * (8 if stream.points.is_double else 4)
    cdef const float* rows[STREAM_ROWS]
    cdef const char* ahead
    cdef float* estimates
    if dim < LANES:
        memset(copies, 0, STREAM_ROWS * padded_dim(dim) * sizeof(float))
    for step in range(ceil_div(end, STREAM_ROWS)):
        place = step * STREAM_ROWS
        for r in range(STREAM_ROWS):
            rows[r] = <const float*>(
                stream.points.data + id_in_slab(&stream, min(place + r, end - 1)) * row_bytes
            )
        ahead = <const char*>rows[STREAM_ROWS - 1] + row_bytes
        if not prepare_rows(&stream, rows, copies):
            return False
        estimates = stream.estimates + place
        if stream.frame.metric == MANHATTAN:
            fold_queries(<AbsDiffs*>NULL, &stream, rows, ahead, estimates)
        elif stream.frame.metric == CHEBYSHEV:
            fold_queries(<MaxAbsDiff*>NULL, &stream, rows, ahead, estimates)
        else:
            fold_queries(<SquaredDiffs*>NULL, &stream, rows, ahead, estimates)
    for query in range(stream.query_count):
        estimates = stream.estimates + query * stream.width
        for place in range(end):
            estimates[place] = estimates[place] if estimates[place] < <float>INFINITY else 0
        for place in range(end, stream.width):
            estimates[place] = NAN
    return True


cdef inline bint prepare_rows(const Stream* stream, const float** rows,
                              float* copies) noexcept nogil:
    """Point `rows` at copies, if they need any. False for a bad value that a sum would not show."""
    cdef Py_ssize_t dim = stream.frame.dim, stride = padded_dim(dim), r
    cdef const float* sources[STREAM_ROWS]
    cdef float squares[STREAM_ROWS]
    cdef float scales[STREAM_ROWS]
    cdef int unusual = 0
    for r in range(STREAM_ROWS):
        sources[r] = rows[r]
    if stream.points.is_double or dim < LANES:
        for r in range(STREAM_ROWS):
            if stream.points.is_double:
                round_row(<const double*>rows[r], dim, copies + r * stride)
            else:
                round_row(rows[r], dim, copies + r * stride)
            rows[r] = copies + r * stride
    if stream.frame.metric not in (COSINE, CHEBYSHEV):  # A maximum would lose NaN.
        return True
    sum_squares(rows, max(dim, LANES), squares)
    for r in range(STREAM_ROWS):
        unusual += not is_ordinary(squares[r])
    if stream.frame.metric == COSINE:
        for r in range(STREAM_ROWS):
            scales[r] = 1 / sqrtf(squares[r])
        for r in range(STREAM_ROWS):
            scale_row(rows[r], dim, scales[r], copies + r * stride)
            rows[r] = copies + r * stride
    if unusual:
        for r in range(STREAM_ROWS):
            if is_ordinary(squares[r]):
                continue
            if not copy_exactly(stream, sources[r], copies + r * stride):
                return False
    return True


cdef inline bint is_ordinary(float square) noexcept nogil:
    """Whether float32 holds a row's squared length, and its inverse, to full precision."""
    return (square > <float>1e-24) & (square < <float>1e24)


cdef inline bint copy_exactly(const Stream* stream, const void* row, float* out) noexcept nogil:
    """By way of float64. False for bad values."""
    cdef int64_t zero = 0
    cdef double square, scale
    cdef Points alone = Points(
        <const char*>row, stream.points.is_double, stream.frame.dim, 1, &zero, &square, &scale
    )
    if not compute_row_norms(&alone, 0, 1):
        return False
    to_frame(&alone, 0, &stream.frame, out)
    return True


cdef inline void round_row(const real* row, Py_ssize_t dim, float* out) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(dim):
        out[c] = <float>row[c]


cdef inline void scale_row(const float* row, Py_ssize_t dim, float scale,
                           float* out) noexcept nogil:
    """`out` may be `row`. Padding stays zero, even under an infinite scale."""
    cdef Vec[float] factor = Vec[float].splat(scale), last
    cdef Py_ssize_t c = 0
    if dim < LANES:
        for c in range(dim):
            out[c] = row[c] * scale
        return
    last = Vec[float].load(row + dim - LANES) * factor
    while c + LANES < dim:
        (Vec[float].load(row + c) * factor).store(out + c)
        c += LANES
    last.store(out + dim - LANES)


cdef inline void sum_squares(const float** rows, Py_ssize_t dim, float* out) noexcept nogil:
    cdef Vec[float] totals[STREAM_ROWS]
    cdef Vec[float] values, kept
    cdef Py_ssize_t c = 0, r
    for r in range(STREAM_ROWS):
        totals[r] = Vec[float].splat(0)
    while c + LANES <= dim:
        for r in range(STREAM_ROWS):
            values = load_once(rows[r] + c)
            totals[r] = totals[r].add_product(values, values)
        c += LANES
    if c < dim:
        kept = last_lanes(dim - c)
        for r in range(STREAM_ROWS):
            values = Vec[float].load(rows[r] + dim - LANES) * kept
            totals[r] = totals[r].add_product(values, values)
    reduce_four(&totals[0], False, out)
    reduce_four(&totals[4], False, out + 4)


cdef inline void fold_queries(Fold* how, const Stream* stream, const float** rows,
                              const char* ahead, float* out) noexcept nogil:
    """The rows stay in the cache while all queries pass, and the next ones are fetched."""
    cdef Py_ssize_t dim = stream.frame.dim, stride = padded_dim(dim), width = stream.width
    cdef Py_ssize_t first = 0, count, half, i
    cdef int bytes_ahead = STREAM_ROWS * LANES * (8 if stream.points.is_double else 4)
    cdef Py_ssize_t pace = ceil_div(bytes_ahead, stream.query_count)
    cdef float sums[STREAM_ROWS * PANEL]
    cdef const float* queries
    while first < stream.in_lanes:
        queries, count = stream.panels + first * dim, min(PANEL, stream.in_lanes - first)
        if count <= LANES:
            ahead = fold_lanes(how, <One*>NULL, queries, rows, dim, ahead, pace, sums)
        else:
            for half in range(2):
                ahead = fold_lanes(
                    how, <Two*>NULL, queries, rows + 4 * half, dim, ahead, pace,
                    &sums[4 * half * PANEL],
                )
        for i in range(0, count, 4):
            transpose_8x4(&sums[i], PANEL, out + (first + i) * width, width)
        first += count
    queries, count = stream.queries + first * stride, stream.query_count - first
    out, dim = out + first * width, max(dim, LANES)
    for half in range(2):
        for i in range(0, count - 1, 2):
            ahead = fold_eight_pairs(
                how, <Two*>NULL, queries + i * stride, rows + 4 * half, dim, ahead, pace,
                out + i * width + 4 * half, width,
            )
    if count % 2:
        fold_eight_pairs(
            how, <One*>NULL, queries + (count - 1) * stride, rows, dim, ahead, pace,
            out + (count - 1) * width, 4,
        )


cdef inline const char* fold_lanes(Fold* how, QueryCount* registers, const float* panel,
                                   const float** rows, Py_ssize_t dim, const char* ahead,
                                   Py_ssize_t pace, float* out) noexcept nogil:
    """One register of queries with eight rows, or two with four. A row's sums go PANEL apart.

    Each step prefetches `pace` bytes further on from `ahead`. Returns where that ended.
    """
    cdef Vec[float] totals[STREAM_ROWS]
    cdef Vec[float] queries[2]
    cdef Py_ssize_t across = sizeof(QueryCount), c, i
    for i in range(STREAM_ROWS):
        totals[i] = Vec[float].splat(0)
    for c in range(dim):
        prefetch(ahead)
        ahead += pace
        for i in range(across):
            queries[i] = load_once(panel + c * PANEL + i * LANES)
        for i in range(STREAM_ROWS):
            totals[i] = fold(
                how, totals[i], queries[i % across], Vec[float].splat(rows[i // across][c]), out
            )
    for i in range(STREAM_ROWS):
        totals[i].store(out + i // across * PANEL + i % across * LANES)
    return ahead


cdef inline const char* fold_eight_pairs(Fold* how, QueryCount* count, const float* queries,
                                         const float** rows, Py_ssize_t dim, const char* ahead,
                                         Py_ssize_t pace, float* out,
                                         Py_ssize_t out_stride) noexcept nogil:
    """One query with eight rows, or two with four. Each four sums go `out_stride` apart."""
    cdef Vec[float] totals[STREAM_ROWS]
    cdef Vec[float] query[2]
    cdef Vec[float] row, kept
    cdef Py_ssize_t across = STREAM_ROWS // sizeof(QueryCount), stride = padded_dim(dim)
    cdef Py_ssize_t c = 0, i, q
    for i in range(STREAM_ROWS):
        totals[i] = Vec[float].splat(0)
    while c + LANES <= dim:
        prefetch(ahead)
        ahead += pace
        for q in range(sizeof(QueryCount)):
            query[q] = load_once(queries + q * stride + c)
        for i in range(across):
            row = load_once(rows[i] + c)
            for q in range(sizeof(QueryCount)):
                totals[q * across + i] = fold(how, totals[q * across + i], query[q], row, out)
        c += LANES
    if c < dim:  # The last register's worth, less the lanes already counted.
        kept = last_lanes(dim - c)
        c = dim - LANES
        for i in range(STREAM_ROWS):
            totals[i] = fold(
                how, totals[i], Vec[float].load(queries + i // across * stride + c) * kept,
                Vec[float].load(rows[i % across] + c) * kept, out,
            )
    reduce_four(&totals[0], Fold is MaxAbsDiff, out)
    reduce_four(&totals[4], Fold is MaxAbsDiff, out + out_stride)
    return ahead
