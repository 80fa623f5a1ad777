# Candidates as keys: a bound's high bits, then a slot that names the candidate. The queries of a
# panel sort theirs side by side, one in each lane, with no branch to mispredict.

from libc.stdint cimport int32_t, uint64_t

from fastwsd._ext.numeric cimport bits_of, ceil_div, float_of, round_up
from fastwsd._ext.simd cimport LANES, PANEL, FixedVec, Vec

cdef enum:
    NO_KEY = 0x7FFFFFFF


cdef struct Panel:
    char rows[PANEL]

ctypedef FixedVec[int32_t, Panel] Keys


cdef struct Ranking:  # One query's sorted keys, PANEL apart.
    const int32_t* keys
    Py_ssize_t depth
    int32_t slots  # a power of two
    const int32_t* candidates  # laid out as the keys; or NULL, and then they are first + slot
    Py_ssize_t first


cdef inline int32_t make_key(float bound, int32_t slots, int32_t slot) noexcept nogil:
    return bits_of(bound) & -slots | slot


cdef inline float bound_at(const Ranking* ranking, Py_ssize_t place) noexcept nogil:
    return float_of(ranking.keys[place * PANEL] & -ranking.slots)  # NaN for NO_KEY


cdef inline int32_t candidate_at(const Ranking* ranking, Py_ssize_t place) noexcept nogil:
    if ranking.candidates:
        return ranking.candidates[place * PANEL]
    return <int32_t>ranking.first + (ranking.keys[place * PANEL] & (ranking.slots - 1))


cdef inline void clear_keys(int32_t* keys, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(start * PANEL, end * PANEL):
        keys[i] = NO_KEY


cdef inline uint64_t lanes_within(const float* values, const float* limits) noexcept nogil:
    cdef uint64_t low = Vec[float].load(values).at_most(Vec[float].load(limits))
    return low | Vec[float].load(values + LANES).at_most(Vec[float].load(limits + LANES)) << LANES


cdef inline void insert_keys(const int32_t* keys, int32_t* ordered,
                             Py_ssize_t depth) noexcept nogil:
    """Insert four rows into `ordered`, which keeps each lane's smallest keys."""
    cdef Keys incoming[4]
    cdef Keys smallest, lower
    cdef Py_ssize_t place, i
    for i in range(4):
        incoming[i] = Keys.load(keys + i * PANEL)
    for place in range(depth):
        smallest = Keys.load(ordered + place * PANEL)
        for i in range(4):
            lower = smallest.min(incoming[i])
            incoming[i] = smallest.max(incoming[i])
            smallest = lower
        smallest.store(ordered + place * PANEL)


cdef inline void sort_keys(int32_t* keys, Py_ssize_t count, int32_t* ordered) noexcept nogil:
    """Sort one query's distinct keys, by counting the smaller ones. Pads them to whole panels."""
    cdef int32_t ranks[PANEL]
    cdef int32_t own[PANEL]
    cdef Py_ssize_t panel, i, c
    for i in range(count, round_up(count, PANEL)):
        keys[i] = NO_KEY
    for panel in range(ceil_div(count, PANEL)):
        for c in range(PANEL):
            own[c], ranks[c] = keys[panel * PANEL + c], 0
        for i in range(count):
            for c in range(PANEL):
                ranks[c] += keys[i] < own[c]
        for c in range(min(PANEL, count - panel * PANEL)):
            ordered[ranks[c]] = own[c]


cdef inline void merge_keys(const int32_t* keys, Py_ssize_t count, int32_t* ordered,
                            Py_ssize_t depth) noexcept nogil:
    """As insert_keys, for `count` ≤ depth rows that are in order too: a bitonic merge."""
    cdef Py_ssize_t gap = 1, place, end
    cdef Keys a, b
    for place in range(count):
        a = Keys.load(ordered + (depth - 1 - place) * PANEL)
        a.min(Keys.load(keys + place * PANEL)).store(ordered + (depth - 1 - place) * PANEL)
    while 2 * gap < depth:
        gap *= 2
    while gap:  # Blocks count from the end; the first is as if padded with the smallest keys.
        end = depth - gap
        while end > 0:
            for place in range(max(end - gap, 0), end):
                a = Keys.load(ordered + place * PANEL)
                b = Keys.load(ordered + (place + gap) * PANEL)
                a.min(b).store(ordered + place * PANEL)
                a.max(b).store(ordered + (place + gap) * PANEL)
            end -= 2 * gap
        gap //= 2
