# Rough costs of a search, in cycles. They choose the screen and the number of threads.

cdef struct Shape:
    Py_ssize_t queries, points, dim, k
    Metric metric
    bint symmetric


cdef inline double slowdown(const Shape* shape) noexcept nogil:
    """Of copying and fetching rows, if they outgrow the caches."""
    return 2 if shape.points * shape.dim > 4_000_000 else 1


cdef inline double scoring_cycles(const Shape* shape) noexcept nogil:
    return (shape.dim / 4.0 + 40) * slowdown(shape)


cdef double search_cycles(const Shape* shape, Screen screen) noexcept nogil:
    cdef double dim = shape.dim, queries = shape.queries, points = shape.points
    cdef double k = min(shape.k, shape.points), rows = points + (0 if shape.symmetric else queries)
    cdef double lanes = pieces(shape.queries, PANEL) * PANEL * (points + PANEL)
    cdef double share = 0.5 if shape.symmetric else 1  # of the pairs
    cdef double fold = dim / (6.5 if shape.metric <= EUCLIDEAN else 3.5) + 8
    cdef double cycles = rows * dim / 3
    if screen == BYTES:
        # Looser bounds leave more to sort and score, and narrow sums need coarser bytes.
        k = min((2.5 if NARROW_DOTS and shape.metric <= EUCLIDEAN else 1.5) * k + 4, points)
    if screen == NO_SCREEN or shape.points <= SIDE:
        cycles += lanes * (1.5 + k / 15) + queries * k * 25
    else:
        cycles += lanes + queries * (k + 10) * 180
    if screen == NO_SCREEN:
        return cycles + (queries + 1) * points * (share if shape.points <= SIDE else 1) * fold
    cycles += queries * (k + 3) * scoring_cycles(shape)
    cycles += rows * (2 * dim + (150 if screen == FLOATS else 250)) * slowdown(shape)
    return cycles + lanes * share * (dim / (13 if screen == FLOATS else 50) + 1)


cdef Screen cheaper(const Shape* shape, Screen one, Screen other) noexcept nogil:
    return one if search_cycles(shape, one) <= search_cycles(shape, other) else other
