# From a tile of estimates to the shortlists. Without separate queries a tile serves both its rows
# and its columns, which halves the work.

cdef enum:
    HIT_WORDS = TILE >> 6  # a bit for each pair of a tile


cdef Py_ssize_t scan_tile(Shortlists* shared, Screen screen, Py_ssize_t top, Py_ssize_t left,
                          double* x) noexcept nogil:
    """Offer each pair that its bound cannot rule out. Returns how many the rows had to score."""
    cdef float estimates[TILE]
    cdef uint64_t hits[HIT_WORDS]
    cdef Shortlists lists = shared[0]  # A local copy stays in registers.
    cdef const float* query_error = lists.queries.error
    cdef const float* point_error = lists.points.error
    cdef bint squared = lists.frame.metric <= EUCLIDEAN
    cdef Py_ssize_t scored = 0, word, i, j
    cdef size_t entry
    cdef uint64_t bits
    cdef float bound
    estimate_tile(lists.queries, top, lists.points, left, lists.frame, screen, estimates)
    if lists.whole:
        keep_tile(&lists, top, left, estimates)
        return 0
    mark_hits(&lists, top, left, estimates, hits)
    for word in range(HIT_WORDS):
        bits = hits[word]
        while bits:
            entry = word * 64 + lowest_bit(bits)
            bits &= bits - 1
            i, j = top + entry // PANEL, left + entry % PANEL
            if lists.symmetric and j <= i:
                continue
            bound = lower_bound(estimates[entry], squared, query_error[i] + point_error[j])
            if offer(&lists, i, j, bound):
                scored += make_room(shared, i, x)
            if lists.symmetric and offer(&lists, j, i, bound):
                make_room(shared, j, x)
    return scored


cdef inline void keep_tile(const Shortlists* lists, Py_ssize_t top, Py_ssize_t left,
                           float* tile) noexcept nogil:
    cdef float errors[PANEL]
    cdef float error
    cdef bint squared = lists.frame.metric <= EUCLIDEAN
    cdef Py_ssize_t stride = lists.capacity, r, c
    memcpy(errors, lists.points.error + left, sizeof(errors))
    for r in range(PANEL):
        error = lists.queries.error[top + r]
        for c in range(PANEL):
            tile[r * PANEL + c] = lower_bound(tile[r * PANEL + c], squared, error + errors[c])
    if lists.symmetric and top == left:
        for r in range(PANEL):
            tile[r * PANEL + r] = NAN  # No row is its own neighbour.
    for r in range(PANEL):
        memcpy(lists.bounds + (top + r) * stride + left, tile + r * PANEL, PANEL * sizeof(float))
    if lists.symmetric and top != left:
        transpose(tile, PANEL, PANEL, lists.bounds + left * stride + top, stride)


cdef inline void mark_hits(const Shortlists* lists, Py_ssize_t top, Py_ssize_t left,
                           const float* estimates, uint64_t* hits) noexcept nogil:
    """A bit for each pair with estimate ≤ limit + error + error, for either row's limit."""
    cdef Vec[float] reach
    cdef size_t entry, i, j, part, word
    cdef uint64_t bits
    for word in range(HIT_WORDS):
        bits = 0
        for part in range(64 // LANES):
            entry = word * 64 + part * LANES
            i, j = top + entry // PANEL, left + part * LANES % PANEL
            reach = Vec[float].splat(lists.limit[i])
            if lists.symmetric:
                reach = reach.max(Vec[float].load(lists.limit + j))
            reach = reach + Vec[float].splat(lists.queries.error[i])
            reach = reach + Vec[float].load(lists.points.error + j)
            if lists.frame.metric <= EUCLIDEAN:
                reach = reach * reach
            bits |= Vec[float].load(estimates + entry).at_most(reach) << part * LANES
        hits[word] = bits
