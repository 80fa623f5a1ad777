# Exact distances, in float64, from one or two queries to four points at a time.
#
# A pair's fold is its dot product for cosine and Euclidean, and otherwise its distance. Every pair
# is summed in the same order, so it has the same bits whichever way round and in whatever company.

from libc.math cimport INFINITY, sqrt

from fastwsd._ext.numeric cimport real
from fastwsd._ext.points cimport (
    BATCH, CHEBYSHEV, COSINE, MANHATTAN, Metric, Points, fold_one, fold_row, is_squared,
    lacks_direction, load_doubles, padded_dim, row_at, scale_at,
)
from fastwsd._ext.simd cimport LANES, One, Two, Vec, load_once, reduce_four
from fastwsd._ext.tiles cimport (
    AbsDiffs, Fold, MaxAbsDiff, Products, SquaredDiffs, fold, merge_folds,
)

cdef enum:
    LONG_ROW = 64  # coordinates, from which each half of a row has a sum of its own

ctypedef fused QueryCount:  # queries at a time
    One
    Two


cdef inline void fold_batch(Fold* how, QueryCount* count, const double* x, const real** y,
                            Py_ssize_t dim, double* out) noexcept nogil:
    cdef Py_ssize_t lanes = LANES // 2, stride = padded_dim(dim), c = 0, r, p, rest
    cdef Py_ssize_t half = dim // LANES * lanes if dim >= LONG_ROW else 0
    cdef Vec[double] totals[2 * BATCH]
    cdef Vec[double] first_half[2 * BATCH]
    cdef Vec[double] query[2]
    cdef Vec[double] column
    for p in range(sizeof(QueryCount) * BATCH):
        totals[p] = first_half[p] = Vec[double].splat(0)
    while c < half:
        query[0] = load_once(x + c)
        query[1] = load_once(x + c + (half if QueryCount is One else stride))
        for p in range(BATCH):
            column = load_doubles(y[p] + c)
            first_half[p] = fold(how, first_half[p], query[0], column, out)
            if QueryCount is One:  # With registers to spare, it takes the halves side by side.
                totals[p] = fold(how, totals[p], query[1], load_doubles(y[p] + half + c), out)
            else:
                first_half[BATCH + p] = fold(how, first_half[BATCH + p], query[1], column, out)
        c += lanes
    if QueryCount is One:
        c += half
    while c + lanes <= dim:
        for r in range(sizeof(QueryCount)):
            query[r] = load_once(x + r * stride + c)
        for p in range(BATCH):
            column = load_doubles(y[p] + c)
            for r in range(sizeof(QueryCount)):
                totals[r * BATCH + p] = fold(how, totals[r * BATCH + p], query[r], column, out)
        c += lanes
    if half:
        for p in range(sizeof(QueryCount) * BATCH):
            totals[p] = merge_folds(how, totals[p], first_half[p], out)
    for r in range(sizeof(QueryCount)):
        reduce_four(&totals[r * BATCH], Fold is MaxAbsDiff, out + r * BATCH)
    for rest in range(c, dim):
        for r in range(sizeof(QueryCount)):
            for p in range(BATCH):
                out[r * BATCH + p] = fold_one(
                    how, out[r * BATCH + p], x[r * stride + rest], y[p][rest]
                )


cdef inline void fold_typed(QueryCount* count, Metric metric, const double* x, const real** y,
                            Py_ssize_t dim, double* out) noexcept nogil:
    if metric == MANHATTAN:
        fold_batch(<AbsDiffs*>NULL, count, x, y, dim, out)
    elif metric == CHEBYSHEV:
        fold_batch(<MaxAbsDiff*>NULL, count, x, y, dim, out)
    else:
        fold_batch(<Products*>NULL, count, x, y, dim, out)


cdef inline void exact_folds(QueryCount* count, Metric metric, const double* x,
                             const Points* points, const void** rows, double* out) noexcept nogil:
    """Fold the float64 queries in x, a padded row apart, with BATCH rows of points."""
    if points.is_double:
        fold_typed(count, metric, x, <const double**>rows, points.dim, out)
    else:
        fold_typed(count, metric, x, <const float**>rows, points.dim, out)


cdef inline double distance_from_fold(double folded, const Points* queries, Py_ssize_t query,
                                      const Points* points, Py_ssize_t position,
                                      Metric metric) noexcept nogil:
    if not is_squared(metric):
        return folded
    cdef double a = scale_at(queries, query, metric), b = scale_at(points, position, metric)
    cdef double both = 2 if metric == COSINE else queries.squares[query] + points.squares[position]
    cdef double squared = both - 2 * (a * b) * folded
    # Products are quicker than differences, and as good while little cancels.
    if both / 256 < squared < INFINITY:
        return distance_from_square(squared, metric)
    return distance_by_differences(queries, query, points, position, metric)


cdef inline double distance_by_differences(const Points* queries, Py_ssize_t query,
                                           const Points* points, Py_ssize_t position,
                                           Metric metric) noexcept nogil:
    """The cosine or Euclidean distance, free of cancellation."""
    if lacks_direction(queries, query, metric) or lacks_direction(points, position, metric):
        return 1
    cdef double a = scale_at(queries, query, metric), b = scale_at(points, position, metric)
    cdef const void* x = row_at(queries, query)
    cdef const void* y = row_at(points, position)
    cdef double squared
    if points.is_double:
        squared = fold_row(
            <SquaredDiffs*>NULL, <const double*>x, a, <const double*>y, b, points.dim
        )
    else:
        squared = fold_row(<SquaredDiffs*>NULL, <const float*>x, a, <const float*>y, b, points.dim)
    return distance_from_square(squared, metric)


cdef inline double distance_from_square(double squared, Metric metric) noexcept nogil:
    return min(squared / 2, 2.0) if metric == COSINE else sqrt(squared)
