# Rough costs of a search, in cycles. They choose the screen, the depth of shortlists and the number
# of threads. The figures were fitted on AVX2; a wrong one costs time, and changes no result.

from libc.math cimport INFINITY, log, sqrt

from fastwsd._ext.knn.screen cimport (
    BYTES, DIRECT, FLOATS, MAX_INTEGER_DIMS, NO_SCREEN, SHORTS, Screen,
)
from fastwsd._ext.numeric cimport ceil_div, round_up
from fastwsd._ext.points cimport CHEBYSHEV, COSINE, Metric, is_squared
from fastwsd._ext.simd cimport NARROW_DOTS, NATIVE_DOTS, PANEL, VECTOR_BYTES

cdef enum:
    TABLE_SIDE = 512  # the most rows each way in a table; more points than that take shortlists
    DIRECT_QUERIES = 32  # the most queries at a time in a direct search
    DIRECT_PAIRS = 1 << 16  # and the most estimates


cdef struct Shape:
    Py_ssize_t queries, points, dim, k
    Metric metric
    bint symmetric


cdef inline double cache_penalty(const Shape* shape) noexcept nogil:
    """Of copying and fetching rows, if they outgrow the caches."""
    return 2 if shape.points * shape.dim > 4_000_000 else 1


cdef inline double scoring_cycles(const Shape* shape) noexcept nogil:
    return (shape.dim / 4.0 + 40) * cache_penalty(shape)


cdef inline double expected_candidates(const Shape* shape, Screen screen) noexcept nogil:
    """Candidates that a query scores if the screen prunes well."""
    if screen != BYTES:
        return min(shape.k, shape.points)
    # Narrow sums need coarser bytes.
    cdef double looseness = 2.5 if NARROW_DOTS and is_squared(shape.metric) else 1.5
    return min(looseness * shape.k + 4, shape.points)


cdef inline double copying_cycles(const Shape* shape, Screen screen) noexcept nogil:
    cdef double each = 1.2 * shape.dim + 150
    if screen == BYTES and is_squared(shape.metric):  # Each row's step takes a search.
        each *= 1.9
    return (shape.points + (0 if shape.symmetric else shape.queries)) * each * cache_penalty(shape)


cdef inline double coordinates_per_cycle(const Shape* shape, Screen screen) noexcept nogil:
    """Coordinates of a pair in a cycle."""
    cdef double width = VECTOR_BYTES / 32.0
    if screen == NO_SCREEN:
        return width * (6.5 if is_squared(shape.metric) else 3.5)
    if screen >= FLOATS:
        return width * (12 if is_squared(shape.metric) else 10)
    if screen == SHORTS or (is_squared(shape.metric) and not NATIVE_DOTS):
        return width * 22
    return width * (36 if shape.metric == CHEBYSHEV else 44)


cdef inline double shortlist_cycles(const Shape* shape, double depth) noexcept nogil:
    """Of keeping one query's shortlist. Its panel takes each column that any lane wants."""
    cdef double points = shape.points, dense = min(PANEL * depth, points)
    return dense * (1 + log(points / dense)) * (1.5 + 0.35 * sqrt(depth)) * 16 / <double>PANEL


cdef inline double search_cycles(const Shape* shape, Screen screen) noexcept nogil:
    cdef double dim = shape.dim, queries = shape.queries, points = shape.points
    cdef double k = expected_candidates(shape, screen)
    cdef double rows = points + (0 if shape.symmetric else queries)
    cdef double lanes = round_up(shape.queries, PANEL) * (points + PANEL)
    cdef double share = 0.5 if shape.symmetric else 1  # of the pairs
    cdef double pair = dim / coordinates_per_cycle(shape, screen)
    pair += 8 if screen == NO_SCREEN else 1
    cdef double cycles = rows * dim / 3
    if screen == NO_SCREEN or shape.points <= TABLE_SIDE:
        cycles += lanes * (1.5 + k / 15) + queries * k * 25
    else:
        cycles += lanes / 2 + queries * (shortlist_cycles(shape, 1.3 * k + 6) + k * 25)
    if screen == NO_SCREEN:
        if shape.points > TABLE_SIDE:  # Later tables go through the neighbours again.
            cycles += queries * k * 50
            share = 1
        return cycles + (queries + 1) * points * share * pair
    cycles += queries * (k + 3) * scoring_cycles(shape) + copying_cycles(shape, screen)
    return cycles + (queries + 2) * (points + PANEL) * share * pair


cdef inline double direct_cycles(const Shape* shape) noexcept nogil:
    cdef double dim = shape.dim, points = shape.points, k = max(min(shape.k, shape.points), 1)
    cdef double row = dim / 10 * cache_penalty(shape)
    if shape.metric in (COSINE, CHEBYSHEV):  # Every row's length is taken.
        row += dim / 7 + 8
    cdef double pair = dim / coordinates_per_cycle(shape, DIRECT) + 2.5
    if shape.metric == CHEBYSHEV:  # Its maxima keep to two of the four units.
        pair *= 1.2
    cdef double slabs = 1 + points * min(shape.queries, DIRECT_QUERIES) / <double>DIRECT_PAIRS
    cdef double scoring = 450 + 1.5 * dim + (k * (1 + log(slabs)) + 3) * (dim / 3 + 45 + k / 3)
    row += (ceil_div(shape.queries, DIRECT_QUERIES) - 1) * (row + 60)  # Each batch reads it again.
    return points * row + shape.queries * (points * pair + scoring)


cdef inline bint can_use(const Shape* shape, int screen) noexcept nogil:
    if screen == SHORTS and not is_squared(shape.metric):
        return False
    return screen >= FLOATS or shape.dim <= MAX_INTEGER_DIMS


cdef inline Screen cheapest_screen(const Shape* shape, int coarsest) noexcept nogil:
    cdef Screen best = NO_SCREEN
    cdef int screen
    for screen in range(coarsest, <int>NO_SCREEN):
        if can_use(shape, screen) and (
            search_cycles(shape, <Screen>screen) < search_cycles(shape, best)
        ):
            best = <Screen>screen
    return best


cdef inline double least_cycles(const Shape* shape) noexcept nogil:
    return search_cycles(shape, cheapest_screen(shape, BYTES))


cdef inline double slab_cycles(const Shape* shape) noexcept nogil:
    """Of a search in packed slabs. Only the first few have much to score."""
    cdef Shape slab = shape[0]
    slab.points = min(shape.points, TABLE_SIDE)
    cdef double first = least_cycles(&slab)
    if shape.points <= TABLE_SIDE:
        return first
    slab.k = 1
    cdef double later_row = least_cycles(&slab) / TABLE_SIDE + shape.dim / 6.0
    return first + (shape.points - TABLE_SIDE) * later_row


cdef inline double scoring_budget(const Shape* shape, Screen screen, Screen finer) noexcept nogil:
    """Past this many candidates for each query, it pays to start again with the finer screen."""
    cdef double spare = search_cycles(shape, finer) - search_cycles(shape, screen)
    # By then the copying and the first panel's tiles are paid for.
    spare += copying_cycles(shape, screen)
    spare += search_cycles(shape, screen) / ceil_div(shape.queries, PANEL)
    cdef double each = scoring_cycles(shape) + (200 if shape.points > TABLE_SIDE else 50)
    return 1.5 * (expected_candidates(shape, screen) + 3) + spare / each / shape.queries


cdef inline Py_ssize_t best_depth(const Shape* shape, Screen screen, const Py_ssize_t* needed,
                                  Py_ssize_t count, Py_ssize_t max_depth) noexcept nogil:
    """The cheapest depth of shortlists, given what a few queries needed."""
    cdef double again = shape.points * (shape.dim / coordinates_per_cycle(shape, screen) + 3)
    cdef double least = INFINITY, cycles, margin
    cdef Py_ssize_t best = max_depth, depth = min(shape.k + 3, max_depth), i
    while depth <= max_depth:
        cycles = shortlist_cycles(shape, depth)
        for i in range(count):  # Each stands for a spread of queries, with a long tail.
            margin = (depth - shape.k + 1.0) / max(needed[i] - shape.k, 1)
            cycles += again / count / (1 + margin * margin * margin * margin)
        if cycles < least:
            least, best = cycles, depth
        depth += 1 + depth // 16
    return best
