# Self-attention for passages that lie end to end, whatever their lengths.
#
# Queries go a panel at a time, one to a lane. Their scores then form a panel too, key by key, so
# the softmax needs no sum across lanes and its result feeds the second product as it lies.

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.numeric cimport bits_of, ceil_div, float_of, round_up
from fastwsd._ext.simd cimport LANES, PANEL, Vec
from fastwsd._ext.tiles cimport TILE, Products, fold_panels, transpose


cdef struct Head:
    Py_ssize_t width
    Py_ssize_t length  # of the passage
    float* keys  # a panel for each PANEL keys
    float* values  # a panel for each PANEL coordinates
    float* rows  # PANEL rows on their way into a panel
    float* queries  # one panel
    float* scores  # of those queries, by key


cdef inline Head allocate_head(Py_ssize_t width, Py_ssize_t max_length, Arena arena) except *:
    cdef Py_ssize_t capacity = round_up(max_length, PANEL)
    cdef Head head
    head.width, head.length = width, 0
    head.keys = <float*>arena.empty(capacity * width, 4)
    head.values = <float*>arena.zeros(capacity * round_up(width, PANEL), 4)
    head.rows = <float*>arena.zeros(PANEL * width, 4)
    head.queries = <float*>arena.empty(PANEL * width, 4)
    head.scores = <float*>arena.empty(PANEL * capacity, 4)
    return head


cdef inline void attend_passages(const float* projected, vector[Py_ssize_t]& lengths,
                                 Py_ssize_t heads, Head* head, Py_ssize_t reach,
                                 float* out) noexcept nogil:
    """`projected` holds each token's queries, keys and values, in that order."""
    cdef Py_ssize_t span = heads * head.width, length, h, panel
    cdef const float* queries
    for length in lengths:
        head.length = length
        for h in range(heads):
            queries = projected + h * head.width
            pack_head(head, queries + span, queries + 2 * span, 3 * span)
            for panel in range(ceil_div(length, PANEL)):
                pack_tokens(head, queries, 3 * span, panel * PANEL, head.queries)
                score_keys(head, panel * PANEL, reach)
                mix_values(head, panel * PANEL, out + h * head.width, span)
        projected += length * 3 * span
        out += length * span


cdef inline void pack_head(Head* head, const float* keys, const float* values,
                           Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t panel, first, token
    for panel in range(ceil_div(head.length, PANEL)):
        first = panel * PANEL
        pack_tokens(head, keys, stride, first, head.keys + first * head.width)
    for token in range(head.length):
        for panel in range(ceil_div(head.width, PANEL)):
            first = panel * PANEL
            copy_lanes(
                values + token * stride + first, 1, head.width - first,
                head.values + first * head.length + token * PANEL,
            )


cdef inline void pack_tokens(Head* head, const float* rows, Py_ssize_t stride, Py_ssize_t first,
                             float* panel) noexcept nogil:
    """Lanes past the passage's end hold earlier rows, whose results nobody reads."""
    cdef Py_ssize_t r
    for r in range(min(<Py_ssize_t>PANEL, head.length - first)):
        memcpy(head.rows + r * head.width, rows + (first + r) * stride, head.width * sizeof(float))
    transpose(head.rows, head.width, head.width, panel, PANEL)


cdef inline void score_keys(Head* head, Py_ssize_t first, Py_ssize_t reach) noexcept nogil:
    """scores[key * PANEL + q] for the queries from `first` on."""
    cdef float* scores = head.scores
    cdef Py_ssize_t panel, key, q
    for panel in range(ceil_div(head.length, PANEL)):
        key = panel * PANEL
        fold_panels(
            <Products*>NULL, head.keys + key * head.width, head.queries, head.width,
            scores + key * PANEL, PANEL,
        )
    if head.length > reach + 1:
        for key in range(head.length):
            for q in range(PANEL):
                if not -reach <= first + q - key <= reach:
                    scores[key * PANEL + q] = -INFINITY


cdef inline void mix_values(Head* head, Py_ssize_t first, float* out,
                            Py_ssize_t stride) noexcept nogil:
    cdef float* scores = head.scores
    cdef float totals[PANEL]
    cdef float tile[TILE]
    cdef Py_ssize_t panel, start, q
    exponentiate(scores, head.length, <float>1.442695041 / sqrtf(head.width), totals)
    for panel in range(ceil_div(head.width, PANEL)):
        start = panel * PANEL
        fold_panels(
            <Products*>NULL, scores, head.values + start * head.length, head.length, tile, PANEL
        )
        for q in range(min(<Py_ssize_t>PANEL, head.length - first)):
            copy_lanes(
                tile + q * PANEL, <float>1 / totals[q], head.width - start,
                out + (first + q) * stride + start,
            )


cdef inline void copy_lanes(const float* source, float factor, Py_ssize_t available,
                            float* out) noexcept nogil:
    """A panel's worth of values times `factor`, or as many as are available."""
    cdef Py_ssize_t c
    if available >= PANEL:
        for c in range(PANEL // LANES):
            (Vec[float].load(source + c * LANES) * Vec[float].splat(factor)).store(out + c * LANES)
    else:
        for c in range(available):
            out[c] = source[c] * factor


cdef inline void exponentiate(float* scores, Py_ssize_t keys, float scale,
                              float* totals) noexcept nogil:
    """Each score s becomes 2^(scale · (s − its lane's largest)). `totals` gets the lanes' sums."""
    cdef Vec[float] largest, total
    cdef Py_ssize_t half, key, i
    for half in range(PANEL // LANES):
        largest = Vec[float].load(scores + half * LANES)
        for key in range(1, keys):
            largest = largest.max(Vec[float].load(scores + key * PANEL + half * LANES))
        for key in range(keys):
            i = key * PANEL + half * LANES
            (Vec[float].load(scores + i) - largest).store(scores + i)
    for i in range(keys * PANEL):
        scores[i] = power_of_two(scores[i] * scale)
    for half in range(PANEL // LANES):
        total = Vec[float].splat(0)
        for key in range(keys):
            total = total + Vec[float].load(scores + key * PANEL + half * LANES)
        total.store(totals + half * LANES)


cdef inline float power_of_two(float t) noexcept nogil:
    """2^t for t ≤ 0, to 3e-7, by Taylor's series. It stays far above the slow subnormal numbers."""
    cdef float shift = 12_582_912 + 127  # Adding 1.5 · 2²³ leaves the nearest integer in low bits.
    t = <float>-64 if t < <float>-64 else t
    cdef float shifted = t + shift, r = t - (shifted - shift), p = <float>0.000154035304 * r
    p = (p + <float>0.00133335581) * r
    p = (p + <float>0.00961812911) * r
    p = (p + <float>0.0555041087) * r
    p = (p + <float>0.240226507) * r
    p = (p + <float>0.693147181) * r + <float>1
    return p * float_of(<int32_t>(<uint32_t>bits_of(shifted) << 23))
