# Selection among many rows. Each query keeps a fixed number of its lowest keys, and they are scored
# once all rows are seen. A panel's lists lie side by side, and take a whole column at a time.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from fastwsd._ext.knn.keys cimport (
    NO_KEY, Ranking, clear_keys, insert_keys, lanes_within, make_key, merge_keys,
)
from fastwsd._ext.knn.screen cimport PackedRows, lower_bound
from fastwsd._ext.numeric cimport bits_of, round_up
from fastwsd._ext.simd cimport PANEL, lowest_bit
from fastwsd._ext.tiles cimport TILE


cdef struct Layout:  # of every panel's shortlists
    char* memory
    Py_ssize_t depth, pending_depth, stride
    int32_t slots


cdef struct Shortlists:  # of one panel
    Py_ssize_t depth, pending_depth
    int32_t slots
    float* threshold  # Only a bound under it enters a lane's list.
    int32_t* keys
    int32_t* pending
    # Slots under `depth` name each lane's own candidates; the others, columns that all lanes took.
    int32_t* candidates
    int32_t* columns  # their count, then each


cdef inline Py_ssize_t pending_depth(Py_ssize_t depth) noexcept nogil:
    """Keys first gather in a short list, so that a deep one is gone through less often."""
    if depth <= 24:
        return 0
    return 4 * <Py_ssize_t>(0.55 * sqrt(depth) + 0.5)


cdef inline Py_ssize_t max_columns(Py_ssize_t depth) noexcept nogil:
    return round_up(4 * depth, PANEL) + 2 * PANEL - 1


cdef inline Py_ssize_t shortlist_bytes(Py_ssize_t depth) noexcept nogil:
    """For each query."""
    return 4 * (1 + 2 * depth + pending_depth(depth) + (max_columns(depth) + 1) // PANEL)


cdef inline Layout make_layout(char* memory, Py_ssize_t depth) noexcept nogil:
    cdef int32_t slots = 2
    while slots <= depth + max_columns(depth):
        slots *= 2
    return Layout(memory, depth, pending_depth(depth), shortlist_bytes(depth), slots)


cdef inline float* thresholds_of(const Layout* layout, Py_ssize_t first) noexcept nogil:
    return <float*>(layout.memory + first * layout.stride)


cdef inline Shortlists shortlists_of(const Layout* layout, Py_ssize_t first) noexcept nogil:
    """Of the panel that starts at this position."""
    cdef Py_ssize_t depth = layout.depth
    cdef int32_t* keys = <int32_t*>thresholds_of(layout, first) + PANEL
    cdef int32_t* candidates = keys + (depth + layout.pending_depth) * PANEL
    return Shortlists(
        depth, layout.pending_depth, layout.slots, thresholds_of(layout, first), keys,
        keys + depth * PANEL, candidates, candidates + depth * PANEL,
    )


cdef inline void clear_shortlists(const Shortlists* lists) noexcept nogil:
    clear_keys(lists.keys, 0, (lists.candidates - lists.keys) // PANEL)
    lists.columns[0] = 0
    update_thresholds(lists)


cdef inline void update_thresholds(const Shortlists* lists) noexcept nogil:
    cdef int32_t last[PANEL]
    cdef int32_t slots = lists.slots
    cdef Py_ssize_t c
    for c in range(PANEL):
        last[c] = min(lists.keys[(lists.depth - 1) * PANEL + c] & -slots, bits_of(INFINITY))
    memcpy(lists.threshold, last, sizeof(last))


cdef inline void add_candidates(const Layout* layout, const PackedRows* queries, Py_ssize_t query,
                                const PackedRows* points, Py_ssize_t first, const float* estimates,
                                uint64_t wanted, bint squared) noexcept nogil:
    """Give a panel of queries the `wanted` lines of its tile with the points from `first` on."""
    cdef Shortlists panel = shortlists_of(layout, query)
    cdef const Shortlists* lists = &panel
    cdef int32_t fresh[TILE]
    cdef float errors[PANEL]
    cdef Py_ssize_t count = 0, line, c
    cdef int32_t slot, slots = lists.slots
    cdef float error
    if lists.columns[0] + PANEL > max_columns(lists.depth):
        compact_slots(lists)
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
    clear_keys(fresh, count, round_up(count, 4))
    for line in range(0, count, 4):
        if not lists.pending_depth:
            insert_keys(&fresh[line * PANEL], lists.keys, lists.depth)
            continue
        insert_keys(&fresh[line * PANEL], lists.pending, lists.pending_depth)
        if lanes_within(<float*>lists.pending + (lists.pending_depth - 4) * PANEL, lists.threshold):
            merge_pending(lists)
    update_thresholds(lists)


cdef inline void merge_pending(const Shortlists* lists) noexcept nogil:
    merge_keys(lists.pending, lists.pending_depth, lists.keys, lists.depth)
    clear_keys(lists.pending, 0, lists.pending_depth)
    update_thresholds(lists)


cdef inline void compact_slots(const Shortlists* lists) noexcept nogil:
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
    """Only after compact_slots."""
    return Ranking(lists.keys + lane, lists.depth, lists.slots, lists.candidates + lane, 0)
