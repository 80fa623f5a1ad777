# Self-attention for passages that lie end to end, whatever their lengths.
#
# Queries go a panel at a time, one to a lane. Their scores then form a panel too, key by key, so
# the softmax needs no sum across lanes and its result feeds the second product as it lies.

cdef struct Head:
    Py_ssize_t width
    Py_ssize_t length  # of the passage
    float* keys  # a panel for each PANEL keys
    float* values  # a panel for each PANEL coordinates
    float* rows  # PANEL rows on their way into a panel


def attend(projected, lengths, Py_ssize_t reach):
    cdef Py_ssize_t count = projected.shape[0], heads = projected.shape[2]
    cdef Py_ssize_t width = projected.shape[3], span = heads * width, passage, h, panel
    cdef Py_ssize_t longest = PANEL * ceil_div(max(lengths), PANEL)
    cdef vector[Py_ssize_t] sizes = lengths
    attended = np.empty((count, span), np.float32)
    cdef const float* source = <float*>address(projected)
    cdef float* out = <float*>address(attended)
    cdef Arena arena = Arena()
    cdef Head head
    head.width = width
    head.keys = <float*>arena.take(longest * width, 4)
    head.values = <float*>arena.zeros(longest * PANEL * ceil_div(width, PANEL), 4)
    head.rows = <float*>arena.zeros(PANEL * width, 4)
    cdef float* queries = <float*>arena.take(PANEL * width, 4)
    cdef float* scores = <float*>arena.take(PANEL * longest, 4)
    with nogil:
        for passage in range(<Py_ssize_t>sizes.size()):
            head.length = sizes[passage]
            for h in range(heads):
                pack_head(&head, source + span + h * width, source + 2 * span + h * width, 3 * span)
                for panel in range(ceil_div(head.length, PANEL)):
                    pack_pieces(&head, source + h * width, 3 * span, panel * PANEL, queries)
                    score_keys(&head, queries, panel * PANEL, reach, scores)
                    mix_values(&head, scores, panel * PANEL, out + h * width, span)
            source += head.length * 3 * span
            out += head.length * span
    return attended


cdef void pack_head(Head* head, const float* keys, const float* values,
                    Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t panel, first, piece
    for panel in range(ceil_div(head.length, PANEL)):
        first = panel * PANEL
        pack_pieces(head, keys, stride, first, head.keys + first * head.width)
    for piece in range(head.length):
        for panel in range(ceil_div(head.width, PANEL)):
            first = panel * PANEL
            copy_lanes(
                values + piece * stride + first, 1, head.width - first,
                head.values + first * head.length + piece * PANEL,
            )


cdef void pack_pieces(Head* head, const float* rows, Py_ssize_t stride, Py_ssize_t first,
                      float* panel) noexcept nogil:
    """Lanes past the passage's end hold earlier rows, whose results nobody reads."""
    cdef Py_ssize_t r
    for r in range(min(<Py_ssize_t>PANEL, head.length - first)):
        memcpy(head.rows + r * head.width, rows + (first + r) * stride, head.width * sizeof(float))
    transpose(head.rows, head.width, head.width, panel, PANEL)


cdef void score_keys(Head* head, const float* queries, Py_ssize_t first, Py_ssize_t reach,
                     float* scores) noexcept nogil:
    """scores[key * PANEL + q] for the queries from `first` on."""
    cdef Py_ssize_t panel, key, q
    for panel in range(ceil_div(head.length, PANEL)):
        key = panel * PANEL
        fold_panels(
            <Products*>NULL, head.keys + key * head.width, queries, head.width, scores + key * PANEL
        )
    if head.length > reach + 1:
        for key in range(head.length):
            for q in range(PANEL):
                if not -reach <= first + q - key <= reach:
                    scores[key * PANEL + q] = -INFINITY


cdef void mix_values(Head* head, float* scores, Py_ssize_t first, float* out,
                     Py_ssize_t stride) noexcept nogil:
    cdef float totals[PANEL]
    cdef float tile[TILE]
    cdef Py_ssize_t panel, start, q
    exponentiate(scores, head.length, <float>1.442695041 / sqrtf(head.width), totals)
    for panel in range(ceil_div(head.width, PANEL)):
        start = panel * PANEL
        fold_panels(<Products*>NULL, scores, head.values + start * head.length, head.length, tile)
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


cdef void exponentiate(float* scores, Py_ssize_t keys, float scale, float* totals) noexcept nogil:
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
