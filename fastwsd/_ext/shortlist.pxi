# Selection among many rows. Each query keeps a shortlist of candidates known only by a lower bound.
# They are scored as late as possible, best bound first, so most are dropped unscored.

cdef enum:
    BATCH = 256  # the most candidates put in order at a time


cdef struct Shortlists:
    Nearest best
    const Copy* queries
    const Copy* points
    bint two_sided  # whether the screen also bounds distances from above
    Py_ssize_t capacity
    # By the query's position:
    int32_t* count
    int32_t* full  # the count at which to tighten the limit again
    float* bounds  # `capacity` for each query
    int32_t* candidates


cdef inline bint offer(Shortlists* lists, Py_ssize_t query, Py_ssize_t candidate,
                       float bound) noexcept nogil:
    """Note a candidate if its bound allows, without a branch. True if the list is now full."""
    cdef int32_t count = lists.count[query]
    lists.bounds[query * lists.capacity + count] = bound
    lists.candidates[query * lists.capacity + count] = <int32_t>candidate
    count += bound <= lists.best.limit[query]
    lists.count[query] = count
    return count == lists.full[query]


cdef inline int32_t next_full(const Shortlists* lists, Py_ssize_t count) noexcept nogil:
    return <int32_t>min(lists.capacity, 2 * count + 40 if lists.two_sided else lists.capacity)


cdef Py_ssize_t make_room(Shortlists* lists, Py_ssize_t query, double* x) noexcept nogil:
    """Shorten a full list, by bounds alone if they suffice. Returns how many it scored."""
    cdef const float* bounds = lists.bounds + query * lists.capacity
    cdef const int32_t* candidates = lists.candidates + query * lists.capacity
    cdef Py_ssize_t count = lists.count[query], scored, i
    cdef int32_t error = 0
    cdef float cut
    cdef double farthest
    if lists.two_sided:
        # k candidates have bounds up to `cut`, and none is more than two errors farther.
        cut = cut_near_rank(bounds, count, lists.best.k)
        for i in range(count):
            error = max(error, bits_of(lists.points.error[candidates[i]]) * (bounds[i] <= cut))
        farthest = cut + 2.0 * (lists.queries.error[query] + float_of(error))
        farthest *= lists.best.slack * lists.best.slack
        lists.best.limit[query] = min(lists.best.limit[query], farthest)
        keep_above(lists, query, -1)
    scored = shorten(lists, query, lists.capacity * 2 // 3, x)
    lists.full[query] = next_full(lists, lists.count[query])
    return scored


cdef Py_ssize_t shorten(Shortlists* lists, Py_ssize_t query, Py_ssize_t most,
                        double* x) noexcept nogil:
    """Score the best candidates until at most `most` are left. Returns how many it scored."""
    cdef const float* bounds = lists.bounds + query * lists.capacity
    cdef Py_ssize_t rank = lists.best.k + 2, scored = 0, size, word
    cdef int32_t batch[BATCH]
    cdef uint64_t chosen
    cdef float cut
    if lists.count[query] > most:
        widen(&lists.queries.points, query, x)
    while lists.count[query] > most:
        cut, size = cut_near_rank(bounds, lists.count[query], min(rank, BATCH // 2)), 0
        for word in range(pieces(lists.count[query], 64)):
            if size > BATCH - 64:  # many ties
                scored += score_batch(lists, query, batch, size, x)
                size = 0
            chosen = bits_at_most(bounds + 64 * word, lists.count[query] - 64 * word, cut)
            while chosen:
                batch[size] = <int32_t>(64 * word + lowest_bit(chosen))
                chosen &= chosen - 1
                size += 1
        scored += score_batch(lists, query, batch, size, x)
        keep_above(lists, query, cut)
        rank = min(2 * rank, BATCH)
    return scored


cdef Py_ssize_t score_batch(Shortlists* lists, Py_ssize_t query, const int32_t* batch,
                            Py_ssize_t size, const double* x) noexcept nogil:
    """Score these places of a list in the order of their bounds, which is nearly the final one."""
    cdef const float* bounds = lists.bounds + query * lists.capacity
    cdef const int32_t* candidates = lists.candidates + query * lists.capacity
    cdef int32_t keys[BATCH]
    cdef int32_t ordered[BATCH]
    cdef float ordered_bounds[BATCH]
    cdef int32_t rank
    cdef Py_ssize_t padded_size = pieces(size, LANES) * LANES, i, j
    # With distinct keys, counting the smaller ones is a sort that vectorises.
    for i in range(padded_size):
        keys[i] = <int32_t>(bits_of(bounds[batch[i]]) & -BATCH | i) if i < size else INT32_MAX
    for i in range(size):
        rank = 0
        for j in range(padded_size):
            rank += keys[j] < keys[i]
        ordered[rank], ordered_bounds[rank] = candidates[batch[i]], bounds[batch[i]]
    return score(&lists.best, query, ordered, ordered_bounds, size, x)


cdef Py_ssize_t finish(Shortlists* lists, Py_ssize_t query, double* x) noexcept nogil:
    """Settle a query's neighbours, once all its tiles are seen. Returns how many it scored."""
    cdef Py_ssize_t scored = shorten(lists, query, 0, x)
    lists.best.settled[query].store(True, memory_order_release)
    return scored


cdef inline uint64_t bits_at_most(const float* values, Py_ssize_t count,
                                  float limit) noexcept nogil:
    """A bit for each of up to 64 values, which spares a mispredicted branch for each."""
    cdef uint64_t bits = 0
    cdef Py_ssize_t part
    for part in range(min(64 // LANES, pieces(count, LANES))):
        bits |= Vec[float].load(values + part * LANES).at_most(Vec[float].splat(limit)) << (
            part * LANES
        )
    return bits if count >= 64 else bits & ((<uint64_t>1 << count) - 1)


cdef void keep_above(Shortlists* lists, Py_ssize_t query, float cut) noexcept nogil:
    """Keep the candidates with cut < bound ≤ limit."""
    cdef float* bounds = lists.bounds + query * lists.capacity
    cdef int32_t* candidates = lists.candidates + query * lists.capacity
    cdef Py_ssize_t count = lists.count[query], kept = 0, word, i
    cdef uint64_t chosen
    for word in range(pieces(count, 64)):
        chosen = bits_at_most(bounds + 64 * word, count - 64 * word, lists.best.limit[query])
        chosen &= ~bits_at_most(bounds + 64 * word, count - 64 * word, cut)
        while chosen:
            i = 64 * word + lowest_bit(chosen)
            chosen &= chosen - 1
            bounds[kept], candidates[kept] = bounds[i], candidates[i]
            kept += 1
    lists.count[query] = <int32_t>kept


cdef float cut_near_rank(const float* bounds, Py_ssize_t count, Py_ssize_t rank) noexcept nogil:
    """A value that `rank` of the bounds, or slightly more, do not exceed.

    Bisects on their bits: counting vectorises, where a selection algorithm mispredicts.
    """
    if count <= rank:
        return INFINITY
    cdef const int32_t* bits = <const int32_t*>bounds
    cdef int32_t lowest[32]
    cdef int32_t low = bits[0], high = 0, middle, below
    cdef Py_ssize_t i, c
    if rank < 32 and count >= 64:  # The minima of 32 disjoint sets are a tighter bracket.
        memcpy(lowest, bits, sizeof(lowest))
        for i in range(1, count // 32):
            for c in range(32):
                lowest[c] = min(lowest[c], bits[32 * i + c])
        for c in range(32):
            low, high = min(low, lowest[c]), max(high, lowest[c])
    else:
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
    return float_of(min(high, bits_of(INFINITY)))
