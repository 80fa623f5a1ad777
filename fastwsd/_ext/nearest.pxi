# Each query's k best neighbours so far, by exact distance.

cdef struct Results:  # rows of k, by distance and then index
    double* distances
    int64_t* neighbors
    Py_ssize_t k


cdef struct Goal:
    Results out
    # By the query's position:
    const int64_t* rows  # of `out`
    const double* ceilings  # distances beyond which no neighbour is wanted, or NULL


cdef struct Nearest:
    const Points* queries
    const Points* points
    const Frame* frame
    double slack
    bint symmetric  # whether the queries are the points
    bint skips_self  # whether they are among the points
    Goal goal
    # By the query's position:
    Flag* settled  # whether its neighbours are final
    float* limit  # a candidate whose bound exceeds this cannot be a neighbour
    int32_t* found  # neighbours so far


cdef Nearest make_nearest(const Points* queries, const Points* points, const Frame* frame,
                          Py_ssize_t most_queries, Arena arena):
    cdef Py_ssize_t room = most_queries + PANEL
    cdef Nearest best
    best.queries, best.points, best.frame, best.slack = queries, points, frame, slack(frame)
    best.symmetric = best.skips_self = False
    best.settled = <Flag*>arena.take(room, sizeof(Flag))
    best.limit, best.found = <float*>arena.take(room, 4), <int32_t*>arena.take(room, 4)
    return best


cdef inline Results row_of(const Results* results, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t start = row * results.k
    return Results(results.distances + start, results.neighbors + start, results.k)


cdef inline Results neighbors_of(const Nearest* best, Py_ssize_t query) noexcept nogil:
    return row_of(&best.goal.out, best.goal.rows[query])


cdef inline void clear_row(Results row) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(row.k):
        row.distances[place], row.neighbors[place] = INFINITY, -1


cdef void clear_nearest(const Nearest* best, Py_ssize_t panel) noexcept nogil:
    cdef Py_ssize_t query
    for query in range(panel * PANEL, (panel + 1) * PANEL):
        best.limit[query], best.found[query] = INFINITY, 0
        if query >= best.queries.count:
            continue
        best.settled[query].store(False, memory_order_release)
        clear_row(neighbors_of(best, query))
        if best.goal.ceilings:
            tighten(best, query, best.goal.ceilings[query])


cdef inline void tighten(const Nearest* best, Py_ssize_t query, double distance) noexcept nogil:
    if best.frame.metric == COSINE:
        distance = sqrt(2 * distance)
    best.limit[query] = min(best.limit[query], distance * best.frame.unit * best.slack)


cdef Py_ssize_t score(const Nearest* best, Py_ssize_t query, Ranking ranking,
                      double* x) noexcept nogil:
    """Score candidates until a bound is past the limit. x is room for the widened query.

    Returns how many it scored, counting thrice those so near that their products will cancel.
    """
    cdef Results row = neighbors_of(best, query)
    cdef Py_ssize_t last = row.k - 1, scored = 0, size = 0, place
    cdef int64_t own = best.queries.ids[query] if best.skips_self else -1, neighbor
    cdef int32_t waiting[ABREAST]
    cdef int32_t candidate
    cdef double distance
    for place in range(ranking.depth):
        if not bound_at(&ranking, place) <= best.limit[query]:
            break
        candidate = candidate_at(&ranking, place)
        neighbor = best.points.ids[candidate]
        # Among many duplicates, only the index can still decide.
        if neighbor == own or (row.distances[last] == 0 and neighbor > row.neighbors[last]):
            continue
        if not scored:
            widen(best.queries, query, x)
        scored += 3 if bound_at(&ranking, place) == 0 and best.frame.metric <= EUCLIDEAN else 1
        distance = known_distance(best, query, candidate)
        if distance >= 0:
            admit(best, query, candidate, distance)
            continue
        waiting[size] = candidate
        size += 1
        if size == ABREAST:
            score_abreast(best, query, waiting, size, x)
            size = 0
    if size:
        score_abreast(best, query, waiting, size, x)
    return scored


cdef inline bint leaves_doubt(const Nearest* best, Py_ssize_t query,
                              const Ranking* ranking) noexcept nogil:
    """Whether a candidate beyond the scored ranking may be a neighbour."""
    return bound_at(ranking, ranking.depth - 1) <= best.limit[query]


cdef void score_abreast(const Nearest* best, Py_ssize_t query, const int32_t* candidates,
                        Py_ssize_t size, const double* x) noexcept nogil:
    cdef const void* rows[ABREAST]
    cdef double folds[ABREAST]
    cdef Py_ssize_t i
    for i in range(ABREAST):
        rows[i] = row_at(best.points, candidates[min(i, size - 1)])
    exact_folds(<One*>NULL, best.frame.metric, x, best.points, rows, folds)
    for i in range(size):
        admit_fold(best, query, candidates[i], folds[i])


cdef inline void admit_fold(const Nearest* best, Py_ssize_t query, Py_ssize_t candidate,
                            double fold) noexcept nogil:
    admit(
        best, query, candidate,
        distance_from_fold(fold, best.queries, query, best.points, candidate, best.frame.metric),
    )


cdef inline void admit(const Nearest* best, Py_ssize_t query, Py_ssize_t candidate,
                       double distance) noexcept nogil:
    """Put a candidate in its place among the neighbours, if it has one."""
    cdef double* distances = neighbors_of(best, query).distances
    cdef int64_t* neighbors = neighbors_of(best, query).neighbors
    cdef int64_t neighbor = best.points.ids[candidate]
    cdef Py_ssize_t last = best.goal.out.k - 1, place = min(best.found[query], last)
    cdef bint full = place == last
    if not precedes(distance, neighbor, distances[last], neighbors[last]):
        return
    best.found[query] = <int32_t>(place + 1)
    while place > 0 and precedes(distance, neighbor, distances[place - 1], neighbors[place - 1]):
        distances[place], neighbors[place] = distances[place - 1], neighbors[place - 1]
        place -= 1
    distances[place], neighbors[place] = distance, neighbor
    if full:
        tighten(best, query, distances[last])


cdef inline bint precedes(double distance, int64_t index, double other_distance,
                          int64_t other_index) noexcept nogil:
    return distance <= other_distance and (distance < other_distance or index < other_index)


cdef inline double known_distance(const Nearest* best, Py_ssize_t query,
                                  Py_ssize_t candidate) noexcept nogil:
    """The distance, if the candidate already has the query among its own neighbours; else −1."""
    cdef bint pays = best.symmetric and best.frame.dim >= 4 * best.goal.out.k
    if not (pays and best.settled[candidate].load()):
        return -1
    cdef Results row = neighbors_of(best, candidate)
    cdef Py_ssize_t found = 0, place
    cdef int64_t wanted = best.queries.ids[query]
    for place in range(row.k):
        found += place + 1 if row.neighbors[place] == wanted else 0
    return row.distances[found - 1] if found else -1
