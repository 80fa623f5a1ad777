# Each query's k best neighbours so far, by exact distance.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.exact cimport distance_from_fold, exact_folds
from fastwsd._ext.knn.keys cimport Ranking, bound_at, candidate_at
from fastwsd._ext.knn.screen cimport slack
from fastwsd._ext.points cimport BATCH, COSINE, Frame, Points, copy_as_doubles, is_squared, row_at
from fastwsd._ext.simd cimport PANEL, One


cdef struct NeighborRows:  # rows of k, by distance and then index
    double* distances
    int64_t* neighbors
    Py_ssize_t k


cdef struct Output:
    NeighborRows out
    # By the query's position:
    const int64_t* rows  # of `out`
    const double* max_distances  # distances beyond which no neighbour is wanted, or NULL


cdef struct TopK:
    const Points* queries
    const Points* points
    const Frame* frame
    double slack
    bint symmetric  # whether the queries are the points
    bint skips_self  # whether they are among the points
    Output output
    # By the query's position:
    float* limit  # a candidate whose bound exceeds this cannot be a neighbour
    int32_t* found  # neighbours so far


cdef inline TopK allocate_top_k(const Points* queries, const Points* points, const Frame* frame,
                                Py_ssize_t max_queries, Arena arena) except *:
    cdef Py_ssize_t capacity = max_queries + PANEL
    cdef TopK top_k
    top_k.queries, top_k.points, top_k.frame = queries, points, frame
    top_k.slack = slack(frame)
    top_k.symmetric = top_k.skips_self = False
    top_k.limit = <float*>arena.empty(capacity, sizeof(float))
    top_k.found = <int32_t*>arena.empty(capacity, sizeof(int32_t))
    return top_k


cdef inline NeighborRows row_of(const NeighborRows* results, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t start = row * results.k
    return NeighborRows(results.distances + start, results.neighbors + start, results.k)


cdef inline NeighborRows neighbors_of(const TopK* top_k, Py_ssize_t query) noexcept nogil:
    return row_of(&top_k.output.out, top_k.output.rows[query])


cdef inline int64_t excluded_id(const TopK* top_k, Py_ssize_t query) noexcept nogil:
    """No row is its own neighbour: the query's id among the points, or −1."""
    return top_k.queries.ids[query] if top_k.skips_self else -1


cdef inline void clear_row(NeighborRows row) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(row.k):
        row.distances[place], row.neighbors[place] = INFINITY, -1


cdef inline void clear_top_k(const TopK* top_k, Py_ssize_t panel) noexcept nogil:
    cdef Py_ssize_t query
    for query in range(panel * PANEL, (panel + 1) * PANEL):
        top_k.limit[query], top_k.found[query] = INFINITY, 0
        if query >= top_k.queries.count:
            continue
        clear_row(neighbors_of(top_k, query))
        if top_k.output.max_distances:
            tighten_limit(top_k, query, top_k.output.max_distances[query])


cdef inline void tighten_limit(const TopK* top_k, Py_ssize_t query, double distance) noexcept nogil:
    if top_k.frame.metric == COSINE:
        distance = sqrt(2 * distance)
    top_k.limit[query] = min(top_k.limit[query], distance * top_k.frame.unit * top_k.slack)


cdef inline Py_ssize_t score_ranking(const TopK* top_k, Py_ssize_t query, Ranking ranking,
                                     double* x) noexcept nogil:
    """Score candidates until a bound is past the limit. x is scratch for the query in float64.

    Returns how many it scored, counting thrice those so near that their products will cancel.
    """
    cdef NeighborRows row = neighbors_of(top_k, query)
    cdef Py_ssize_t last = row.k - 1, scored = 0, size = 0, place
    cdef int64_t own = excluded_id(top_k, query), neighbor
    cdef int32_t batch[BATCH]
    cdef int32_t candidate
    for place in range(ranking.depth):
        if not bound_at(&ranking, place) <= top_k.limit[query]:
            break
        candidate = candidate_at(&ranking, place)
        neighbor = top_k.points.ids[candidate]
        if neighbor == own:
            continue
        # Among many duplicates, only the index can still decide.
        if row.distances[last] == 0 and neighbor > row.neighbors[last]:
            continue
        if not scored:
            copy_as_doubles(top_k.queries, query, x)
        if bound_at(&ranking, place) == 0 and is_squared(top_k.frame.metric):
            scored += 3
        else:
            scored += 1
        batch[size] = candidate
        size += 1
        if size == BATCH:
            score_batch(top_k, query, batch, size, x)
            size = 0
    if size:
        score_batch(top_k, query, batch, size, x)
    return scored


cdef inline bint needs_more_candidates(const TopK* top_k, Py_ssize_t query,
                                       const Ranking* ranking) noexcept nogil:
    """Whether a candidate beyond the scored ranking may be a neighbour."""
    return bound_at(ranking, ranking.depth - 1) <= top_k.limit[query]


cdef inline void score_batch(const TopK* top_k, Py_ssize_t query, const int32_t* candidates,
                             Py_ssize_t size, const double* x) noexcept nogil:
    cdef const void* rows[BATCH]
    cdef double folds[BATCH]
    cdef double distance
    cdef Py_ssize_t i
    for i in range(BATCH):
        rows[i] = row_at(top_k.points, candidates[min(i, size - 1)])
    exact_folds(<One*>NULL, top_k.frame.metric, x, top_k.points, rows, folds)
    for i in range(size):
        distance = distance_from_fold(
            folds[i], top_k.queries, query, top_k.points, candidates[i], top_k.frame.metric
        )
        insert_neighbor(top_k, query, candidates[i], distance)


cdef inline void insert_neighbor(const TopK* top_k, Py_ssize_t query, Py_ssize_t candidate,
                                 double distance) noexcept nogil:
    """Put a candidate in its place among the neighbours, if it has one."""
    cdef double* distances = neighbors_of(top_k, query).distances
    cdef int64_t* neighbors = neighbors_of(top_k, query).neighbors
    cdef int64_t neighbor = top_k.points.ids[candidate]
    cdef Py_ssize_t last = top_k.output.out.k - 1, place = min(top_k.found[query], last)
    cdef bint full = place == last
    if not precedes(distance, neighbor, distances[last], neighbors[last]):
        return
    top_k.found[query] = <int32_t>(place + 1)
    while place > 0 and precedes(distance, neighbor, distances[place - 1], neighbors[place - 1]):
        distances[place], neighbors[place] = distances[place - 1], neighbors[place - 1]
        place -= 1
    distances[place], neighbors[place] = distance, neighbor
    if full:
        tighten_limit(top_k, query, distances[last])


cdef inline bint precedes(double distance, int64_t index, double other_distance,
                          int64_t other_index) noexcept nogil:
    return distance <= other_distance and (distance < other_distance or index < other_index)
