# Each query's k best neighbours so far, by exact distance.

cdef struct Nearest:
    const Points* queries
    const Points* points
    const Frame* frame
    double slack
    bint symmetric  # whether the queries are the points
    Py_ssize_t k
    # By the query's position:
    Flag* settled  # whether its neighbours are final
    float* limit  # a candidate whose bound exceeds this cannot be a neighbour
    int32_t* found  # neighbours so far
    # The result, k for each query, by its id:
    double* distances
    int64_t* neighbours


cdef void clear_nearest(const Nearest* best, Py_ssize_t panel) noexcept nogil:
    cdef Py_ssize_t query, place, k = best.k
    for query in range(panel * PANEL, (panel + 1) * PANEL):
        best.limit[query], best.found[query] = INFINITY, 0
        if query >= best.queries.count:
            continue
        best.settled[query].store(False, memory_order_release)
        for place in range(best.queries.ids[query] * k, (best.queries.ids[query] + 1) * k):
            best.distances[place], best.neighbours[place] = INFINITY, -1


cdef Py_ssize_t score(const Nearest* best, Py_ssize_t query, const int32_t* candidates,
                      const float* bounds, Py_ssize_t count, const double* x) noexcept nogil:
    """Score the candidates that their bounds allow; quickest with the best first.

    x is the widened query. Returns how many it scored, counting thrice those so near that their
    products will cancel.
    """
    cdef Py_ssize_t last = (best.queries.ids[query] + 1) * best.k - 1, scored = 0, size = 0, i
    cdef int32_t waiting[ABREAST]
    cdef double distance
    for i in range(count):
        if not bounds[i] <= best.limit[query]:
            continue
        if best.distances[last] == 0 and best.points.ids[candidates[i]] > best.neighbours[last]:
            continue  # Among many duplicates, only the index can still decide.
        scored += 3 if bounds[i] == 0 and best.frame.metric <= EUCLIDEAN else 1
        distance = known_distance(best, query, candidates[i])
        if distance >= 0:
            admit(best, query, candidates[i], distance)
            continue
        waiting[size] = candidates[i]
        size += 1
        if size == ABREAST:
            score_abreast(best, query, waiting, size, x)
            size = 0
    if size:
        score_abreast(best, query, waiting, size, x)
    return scored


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
    cdef double* distances = best.distances + best.queries.ids[query] * best.k
    cdef int64_t* neighbours = best.neighbours + best.queries.ids[query] * best.k
    cdef int64_t neighbour = best.points.ids[candidate]
    cdef Py_ssize_t last = best.k - 1, place = min(best.found[query], last)
    cdef bint full = place == last
    if not precedes(distance, neighbour, distances[last], neighbours[last]):
        return
    best.found[query] = <int32_t>(place + 1)
    while place > 0 and precedes(distance, neighbour, distances[place - 1], neighbours[place - 1]):
        distances[place], neighbours[place] = distances[place - 1], neighbours[place - 1]
        place -= 1
    distances[place], neighbours[place] = distance, neighbour
    if full:
        distance = sqrt(2 * distances[last]) if best.frame.metric == COSINE else distances[last]
        best.limit[query] = min(best.limit[query], distance * best.frame.unit * best.slack)


cdef inline bint precedes(double distance, int64_t index, double other_distance,
                          int64_t other_index) noexcept nogil:
    return distance <= other_distance and (distance < other_distance or index < other_index)


cdef inline double known_distance(const Nearest* best, Py_ssize_t query,
                                  Py_ssize_t candidate) noexcept nogil:
    """The distance, if the candidate already has the query among its own neighbours; else −1."""
    if not (best.symmetric and best.frame.dim >= 4 * best.k and best.settled[candidate].load()):
        return -1
    cdef Py_ssize_t start = best.points.ids[candidate] * best.k, found = 0, place
    cdef int64_t wanted = best.queries.ids[query]
    for place in range(best.k):
        found += place + 1 if best.neighbours[start + place] == wanted else 0
    return best.distances[start + found - 1] if found else -1
