# Exact distances, in float64, from one or two queries to four points at a time.
#
# A pair's fold is its dot product for cosine and Euclidean, and otherwise its distance. Every pair
# is summed in the same order, so it has the same bits whichever way round and in whatever company.

cdef enum:
    ABREAST = 4  # points at a time; their independent sums hide the adder's latency

ctypedef fused Height:  # queries at a time
    One
    Two


cdef inline void fold_abreast(Fold* how, Height* height, const double* x, const real** y,
                              Py_ssize_t dim, double* out) noexcept nogil:
    cdef Py_ssize_t lanes = LANES // 2, stride = padded(dim), c = 0, r, p, rest
    cdef Vec[double] totals[2 * ABREAST]
    cdef Vec[double] column
    for p in range(sizeof(Height) * ABREAST):
        totals[p] = Vec[double].splat(0)
    while c + lanes <= dim:
        for p in range(ABREAST):
            column = load_doubles(y[p] + c)
            for r in range(sizeof(Height)):
                totals[r * ABREAST + p] = fold(
                    how, totals[r * ABREAST + p], Vec[double].load(x + r * stride + c), column, out
                )
        c += lanes
    for r in range(sizeof(Height)):
        across_four(&totals[r * ABREAST], Fold is LargestGap, out + r * ABREAST)
    for rest in range(c, dim):
        for r in range(sizeof(Height)):
            for p in range(ABREAST):
                out[r * ABREAST + p] = fold_one(
                    how, out[r * ABREAST + p], x[r * stride + rest], y[p][rest]
                )


cdef inline void fold_typed(Height* height, Metric metric, const double* x, const real** y,
                            Py_ssize_t dim, double* out) noexcept nogil:
    if metric == MANHATTAN:
        fold_abreast(<Gaps*>NULL, height, x, y, dim, out)
    elif metric == CHEBYSHEV:
        fold_abreast(<LargestGap*>NULL, height, x, y, dim, out)
    else:
        fold_abreast(<Products*>NULL, height, x, y, dim, out)


cdef inline void exact_folds(Height* height, Metric metric, const double* x, const Points* points,
                             const void** rows, double* out) noexcept nogil:
    """Fold the queries that `widen` wrote to x, a padded row apart, with ABREAST rows of points."""
    if points.is_double:
        fold_typed(height, metric, x, <const double**>rows, points.dim, out)
    else:
        fold_typed(height, metric, x, <const float**>rows, points.dim, out)


cdef inline double distance_from_fold(double fold, const Points* queries, Py_ssize_t query,
                                      const Points* points, Py_ssize_t position,
                                      Metric metric) noexcept nogil:
    if metric >= MANHATTAN:
        return fold
    cdef double a = scale_at(queries, query, metric), b = scale_at(points, position, metric)
    cdef double both = 2 if metric == COSINE else queries.squares[query] + points.squares[position]
    cdef double squared = both - 2 * (a * b) * fold
    # Products are quicker than differences, and as good while little cancels.
    if both / 256 < squared < INFINITY:
        return distance_from_square(squared, metric)
    return distance_by_gaps(queries, query, points, position, metric)


cdef double distance_by_gaps(const Points* queries, Py_ssize_t query, const Points* points,
                             Py_ssize_t position, Metric metric) noexcept nogil:
    """The cosine or Euclidean distance, free of cancellation."""
    if lacks_direction(queries, query, metric) or lacks_direction(points, position, metric):
        return 1
    cdef double a = scale_at(queries, query, metric), b = scale_at(points, position, metric)
    cdef const void* x = row_at(queries, query)
    cdef const void* y = row_at(points, position)
    cdef double squared
    if points.is_double:
        squared = fold_row(<SquaredGaps*>NULL, <const double*>x, a, <const double*>y, b, points.dim)
    else:
        squared = fold_row(<SquaredGaps*>NULL, <const float*>x, a, <const float*>y, b, points.dim)
    return distance_from_square(squared, metric)


cdef inline double distance_from_square(double squared, Metric metric) noexcept nogil:
    return min(squared / 2, 2.0) if metric == COSINE else sqrt(squared)
