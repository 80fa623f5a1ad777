# Selection among many rows. Each query keeps a fixed number of its lowest keys, and they are scored
# once all rows are seen. A panel's lists lie side by side, and take a whole column at a time.

cdef struct Layout:  # of every panel's shortlists
    char* memory
    Py_ssize_t depth, pending_depth, stride
    int32_t slots


cdef struct Shortlists:  # of one panel
    Py_ssize_t depth, pending_depth
    int32_t slots
    float* reach  # Only a bound under it enters a lane's list.
    int32_t* keys
    int32_t* pending
    # Slots under `depth` name each lane's own candidates; the others, columns that all lanes took.
    int32_t* candidates
    int32_t* columns  # their count, then each


cdef inline Py_ssize_t pending_depth(Py_ssize_t depth) noexcept nogil:
    """Keys first gather in a short list, so that a deep one is gone through less often."""
    return 0 if depth <= 24 else 4 * <Py_ssize_t>(0.55 * sqrt(depth) + 0.5)


cdef inline Py_ssize_t most_columns(Py_ssize_t depth) noexcept nogil:
    return ceil_div(4 * depth, PANEL) * PANEL + 2 * PANEL - 1


cdef inline Py_ssize_t shortlist_bytes(Py_ssize_t depth) noexcept nogil:
    """For each query."""
    return 4 * (1 + 2 * depth + pending_depth(depth) + (most_columns(depth) + 1) // PANEL)


cdef Layout lay_out(char* memory, Py_ssize_t depth) noexcept nogil:
    cdef int32_t slots = 2
    while slots <= depth + most_columns(depth):
        slots *= 2
    return Layout(memory, depth, pending_depth(depth), shortlist_bytes(depth), slots)


cdef inline float* reach_of(const Layout* layout, Py_ssize_t first) noexcept nogil:
    return <float*>(layout.memory + first * layout.stride)


cdef inline Shortlists shortlists_of(const Layout* layout, Py_ssize_t first) noexcept nogil:
    """Of the panel that starts at this position."""
    cdef Py_ssize_t depth = layout.depth
    cdef int32_t* keys = <int32_t*>reach_of(layout, first) + PANEL
    cdef int32_t* candidates = keys + (depth + layout.pending_depth) * PANEL
    return Shortlists(
        depth, layout.pending_depth, layout.slots, reach_of(layout, first), keys,
        keys + depth * PANEL, candidates, candidates + depth * PANEL,
    )


cdef void clear_shortlists(const Shortlists* lists) noexcept nogil:
    clear_keys(lists.keys, 0, (lists.candidates - lists.keys) // PANEL)
    lists.columns[0] = 0
    update_reach(lists)


cdef inline void update_reach(const Shortlists* lists) noexcept nogil:
    cdef int32_t last[PANEL]
    cdef int32_t slots = lists.slots
    cdef Py_ssize_t c
    for c in range(PANEL):
        last[c] = min(lists.keys[(lists.depth - 1) * PANEL + c] & -slots, bits_of(INFINITY))
    memcpy(lists.reach, last, sizeof(last))


cdef void offer(const Layout* layout, const Copy* queries, Py_ssize_t query, const Copy* points,
                Py_ssize_t first, const float* estimates, uint64_t wanted,
                bint squared) noexcept nogil:
    """Give a panel of queries the `wanted` lines of its tile with the points from `first` on."""
    cdef Shortlists panel = shortlists_of(layout, query)
    cdef const Shortlists* lists = &panel
    cdef int32_t fresh[TILE]
    cdef float errors[PANEL]
    cdef Py_ssize_t count = 0, line, c
    cdef int32_t slot, slots = lists.slots
    cdef float error
    if lists.columns[0] + PANEL > most_columns(lists.depth):
        name_candidates(lists)
    cdef int32_t taken = lists.columns[0]
    memcpy(errors, queries.error + query, sizeof(errors))
    while wanted:
        line = lowest_bit(wanted)
        wanted &= wanted - 1
        error, slot = points.error[first + line], <int32_t>(lists.depth + taken + count)
        for c in range(PANEL):
            fresh[count * PANEL + c] = make_key(
                lower_bound(estimates[line * PANEL + c], squared, error + errors[c]), slots, slot
            )
        count += 1
        lists.columns[taken + count] = <int32_t>(first + line)
    lists.columns[0] = <int32_t>(taken + count)
    clear_keys(fresh, count, ceil_div(count, 4) * 4)
    for line in range(0, count, 4):
        if not lists.pending_depth:
            sink_keys(&fresh[line * PANEL], lists.keys, lists.depth)
            continue
        sink_keys(&fresh[line * PANEL], lists.pending, lists.pending_depth)
        if lanes_within(<float*>lists.pending + (lists.pending_depth - 4) * PANEL, lists.reach):
            merge_pending(lists)
    update_reach(lists)


cdef void merge_pending(const Shortlists* lists) noexcept nogil:
    merge_keys(lists.pending, lists.pending_depth, lists.keys, lists.depth)
    clear_keys(lists.pending, 0, lists.pending_depth)
    update_reach(lists)


cdef void name_candidates(const Shortlists* lists) noexcept nogil:
    """Give each key its place as its slot, which frees the columns' slots."""
    cdef int32_t depth = <int32_t>lists.depth, slots = lists.slots, key, slot, place, c
    cdef int32_t column_zero = depth * (PANEL - 1) + 1
    cdef int32_t* keys
    cdef int32_t* candidates = lists.candidates
    cdef int32_t sources[PANEL]
    if lists.pending_depth:
        merge_pending(lists)
    # Keys only ever move down, so from the bottom up no name is overwritten before it is read.
    for place in range(depth - 1, -1, -1):
        keys = lists.keys + place * PANEL
        for c in range(PANEL):
            key = keys[c]
            slot = 0 if key == NO_KEY else key & (slots - 1)
            sources[c] = slot * PANEL + c if slot < depth else column_zero + slot
            keys[c] = key if key == NO_KEY else key - slot + place
        for c in range(PANEL):
            candidates[place * PANEL + c] = candidates[sources[c]]
    lists.columns[0] = 0


cdef inline Ranking ranking_of(const Shortlists* lists, Py_ssize_t lane) noexcept nogil:
    """Only after name_candidates."""
    return Ranking(lists.keys + lane, lists.depth, lists.slots, lists.candidates + lane, 0)
