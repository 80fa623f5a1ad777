# Selection. Each query keeps its k best exact neighbours, and a shortlist of candidates known only
# by a lower bound. Candidates are scored exactly as late as possible, best bound first, so most
# are dropped unscored.

cdef struct Shortlists:
    const Points* queries
    const Points* points
    const Frame* frame
    double to_limit  # from a true distance to the screen's units, rounding upwards
    Py_ssize_t k, capacity
    # By the query's position:
    float* limit  # a candidate whose bound exceeds this cannot be a neighbour
    int32_t* count
    float* bounds  # `capacity` for each query
    int32_t* candidates
    # The result, k for each query, by its id:
    double* distances
    int64_t* neighbours


cdef void clear_shortlists(Shortlists* lists, Py_ssize_t panel) noexcept nogil:
    cdef Py_ssize_t query, place
    for query in range(panel * PANEL, (panel + 1) * PANEL):
        lists.limit[query], lists.count[query] = INFINITY, 0
        if query >= lists.queries.count:
            continue
        for place in range(lists.queries.ids[query] * lists.k,
                           (lists.queries.ids[query] + 1) * lists.k):
            lists.distances[place], lists.neighbours[place] = INFINITY, -1


cdef inline bint offer(Shortlists* lists, Py_ssize_t query, Py_ssize_t candidate,
                       float bound) noexcept nogil:
    """Note a candidate if its bound allows, without a branch. True if the list is now full."""
    cdef int32_t count = lists.count[query]
    lists.bounds[query * lists.capacity + count] = bound
    lists.candidates[query * lists.capacity + count] = <int32_t>candidate
    count += bound <= lists.limit[query]
    lists.count[query] = count
    return count == lists.capacity


cdef Py_ssize_t shorten(Shortlists* lists, Py_ssize_t query, Py_ssize_t most,
                        double* x) noexcept nogil:
    """Score the best candidates until at most `most` are left. Returns how many it scored."""
    cdef float* bounds = lists.bounds + query * lists.capacity
    cdef int32_t* candidates = lists.candidates + query * lists.capacity
    cdef Py_ssize_t count = lists.count[query], batch = lists.k, scored = 0, kept, i
    cdef float cut, limit
    if count > most:
        widen(lists.queries, query, lists.frame.metric, x)
    while count > most:
        cut = cut_near_rank(bounds, count, batch)
        for i in range(count):
            if bounds[i] <= cut and bounds[i] <= lists.limit[query]:
                scored += score(lists, query, candidates[i], x)
        kept, limit = 0, lists.limit[query]
        for i in range(count):
            bounds[kept], candidates[kept] = bounds[i], candidates[i]
            kept += (bounds[i] > cut) & (bounds[i] <= limit)
        count = kept
        batch *= 2
    lists.count[query] = <int32_t>count
    return scored


cdef float cut_near_rank(const float* bounds, Py_ssize_t count, Py_ssize_t rank) noexcept nogil:
    """A value that `rank` of the bounds, or slightly more, do not exceed.

    Bisects on their bits: counting vectorises, where a selection algorithm mispredicts.
    """
    if count <= rank:
        return INFINITY
    cdef const int32_t* bits = <const int32_t*>bounds
    cdef int32_t low = bits[0], high = bits[0], middle, below
    cdef Py_ssize_t i
    for i in range(count):
        low, high = min(low, bits[i]), max(high, bits[i])
    while low < high:
        middle, below = low + (high - low) // 2, 0
        for i in range(count):
            below += bits[i] <= middle
        if below < rank:
            low = middle + 1
        elif below <= rank + rank // 8:
            return float_of(middle)
        else:
            high = middle
    return float_of(high)


cdef bint score(Shortlists* lists, Py_ssize_t query, Py_ssize_t candidate,
                const double* x) noexcept nogil:
    """Put a candidate in its place among the neighbours. True if that took a distance."""
    cdef double* distances = lists.distances + lists.queries.ids[query] * lists.k
    cdef int64_t* neighbours = lists.neighbours + lists.queries.ids[query] * lists.k
    cdef int64_t neighbour = lists.points.ids[candidate]
    cdef Py_ssize_t last = lists.k - 1, place = last
    cdef Metric metric = lists.frame.metric
    cdef double distance = 1
    if distances[last] == 0 and neighbour > neighbours[last]:
        return False  # Among many duplicates, only the index can still decide.
    if not lacks_direction(lists.queries, query, metric):
        distance = exact_distance(x, lists.points, candidate, metric)
    if not precedes(distance, neighbour, distances[last], neighbours[last]):
        return True
    while place > 0 and precedes(distance, neighbour, distances[place - 1], neighbours[place - 1]):
        distances[place], neighbours[place] = distances[place - 1], neighbours[place - 1]
        place -= 1
    distances[place], neighbours[place] = distance, neighbour
    distance = sqrt(2 * distances[last]) if metric == COSINE else distances[last]
    lists.limit[query] = distance * lists.to_limit
    return True


cdef inline bint precedes(double distance, int64_t index, double other_distance,
                          int64_t other_index) noexcept nogil:
    return distance < other_distance or (distance == other_distance and index < other_index)
