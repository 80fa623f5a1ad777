# The search of many rows: tiles of estimates feed the shortlists directly, so no n × n matrix
# exists. Without separate queries a tile serves both its rows and its columns.

cdef enum:
    HIT_WORDS = TILE >> 6  # a bit for each pair of a tile
    SPARE_BYTES = 1 << 20  # Shortlists may always take this much.


cdef struct Scan:
    const Crew* crew
    Shortlists lists
    Flag* busy  # whether a thread is filling a block's shortlists
    Screen screen
    Py_ssize_t query_panels, point_panels, query_block, point_block
    Py_ssize_t blocks  # of queries, after the first panel


cdef Py_ssize_t shortlist_capacity(Py_ssize_t queries, Py_ssize_t points, Py_ssize_t dim,
                                   Py_ssize_t k, Py_ssize_t copy_bytes) noexcept nogil:
    """As much as keeps a query's copy and list within 1.45 times its input and output."""
    cdef Py_ssize_t allowed = (4 * dim + 16 * k) * 29 // 20 - copy_bytes - 56
    allowed = max(allowed, SPARE_BYTES // max(queries, 1))
    return min(points + 1, max(3, min(allowed // 8, 512 + 8 * k)))


cdef bint search_shortlists(Scan* scan, Screen screen, double allowed) noexcept nogil:
    """Gives up, with False, if the first queries score more than `allowed` candidates each."""
    cdef Shortlists* lists = &scan.lists
    cdef Py_ssize_t trial = min(lists.best.queries.count, PANEL), scored = 0, i
    cdef Py_ssize_t tasks = plan_scan(scan, screen)
    cdef double* x = <double*>scan.crew.scratch
    for i in range(scan.point_panels):
        if scored > allowed * trial or (i % 64 == 0 and is_stopped(scan.crew)):
            return False
        scored += scan_tile(lists, screen, 0, i * PANEL, x)
    for i in range(trial):
        if scored > allowed * trial or is_stopped(scan.crew):
            return False
        scored += finish(lists, i, x)
    share_out(scan.crew, scan_blocks, scan, tasks)
    share_out(scan.crew, finish_panel, scan, scan.query_panels - 1)
    return True


cdef Py_ssize_t plan_scan(Scan* scan, Screen screen) noexcept nogil:
    """Clear the shortlists and split the panels into blocks; returns the number of tasks."""
    cdef Shortlists* lists = &scan.lists
    cdef const Frame* frame = lists.best.frame
    cdef Py_ssize_t queries = lists.best.queries.count, points = lists.best.points.count
    cdef Py_ssize_t size = row_bytes(frame, screen), room = pieces(queries, PANEL) * PANEL, query
    # The lists take the memory that the queries' panels leave, which is more with bytes.
    lists.capacity = shortlist_capacity(queries, points, frame.dim, lists.best.k, size)
    lists.bounds = <float*>(lists.queries.panels + room * size)
    lists.candidates = <int32_t*>lists.bounds + room * lists.capacity
    lists.two_sided = screen == FLOATS or frame.metric <= EUCLIDEAN
    for query in range(room):
        lists.count[query], lists.full[query] = 0, next_full(lists, lists.best.k)
    scan.screen, scan.query_panels, scan.point_panels = screen, room // PANEL, pieces(points, PANEL)
    scan.query_block = block_size(scan.query_panels - 1, PANEL * size, crew_size(scan.crew))
    scan.point_block = block_size(scan.point_panels, PANEL * size, 1)
    scan.blocks = pieces(scan.query_panels - 1, scan.query_block)
    if lists.best.symmetric:
        return scan.blocks * (scan.blocks + 1)
    return scan.blocks * pieces(scan.point_panels, scan.point_block)


cdef void scan_blocks(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef Scan* scan = <Scan*>job
    cdef Py_ssize_t turn = number // scan.blocks, first = number % scan.blocks, second = first, a, b
    cdef Py_ssize_t top = 1 + first * scan.query_block
    cdef Py_ssize_t left = turn * scan.point_block, width = scan.point_block
    cdef double* x = <double*>scratch_of(scan.crew, thread)
    if scan.lists.best.symmetric:
        # Each block meets itself, then the others in turns in which none plays twice.
        if turn > 0:
            second = (turn + scan.blocks - first) % scan.blocks
            if second <= first:
                return
        left, width = 1 + second * scan.query_block, scan.query_block
    acquire(&scan.busy[first])
    if second != first:
        acquire(&scan.busy[second])
    for a in range(top, min(top + scan.query_block, scan.query_panels)):
        for b in range(left, min(left + width, scan.point_panels)):
            if b >= a or not scan.lists.best.symmetric:
                scan_tile(&scan.lists, scan.screen, a * PANEL, b * PANEL, x)
    scan.busy[first].store(False)
    if second != first:
        scan.busy[second].store(False)


cdef inline void acquire(Flag* busy) noexcept nogil:
    while busy.exchange(True):
        yield_core()


cdef void finish_panel(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef Scan* scan = <Scan*>job
    cdef Py_ssize_t first = (number + 1) * PANEL, query
    for query in range(first, min(first + PANEL, scan.lists.best.queries.count)):
        finish(&scan.lists, query, <double*>scratch_of(scan.crew, thread))


cdef Py_ssize_t scan_tile(Shortlists* shared, Screen screen, Py_ssize_t top, Py_ssize_t left,
                          double* x) noexcept nogil:
    """Offer each pair that its bound cannot rule out. Returns how many the rows had to score."""
    cdef float estimates[TILE]
    cdef uint64_t hits[HIT_WORDS]
    cdef Shortlists lists = shared[0]  # A local copy stays in registers.
    cdef const float* query_error = lists.queries.error
    cdef const float* point_error = lists.points.error
    cdef bint squared = lists.best.frame.metric <= EUCLIDEAN
    cdef Py_ssize_t scored = 0, word, i, j
    cdef size_t entry
    cdef uint64_t bits
    cdef float bound
    estimate_tile(lists.queries, top, lists.points, left, lists.best.frame, screen, estimates)
    mark_hits(&lists, top, left, estimates, hits)
    for word in range(HIT_WORDS):
        bits = hits[word]
        while bits:
            entry = word * 64 + lowest_bit(bits)
            bits &= bits - 1
            i, j = top + entry // PANEL, left + entry % PANEL
            if lists.best.symmetric and j <= i:
                continue
            bound = lower_bound(estimates[entry], squared, query_error[i] + point_error[j])
            if offer(&lists, i, j, bound):
                scored += make_room(shared, i, x)
            if lists.best.symmetric and offer(&lists, j, i, bound):
                make_room(shared, j, x)
    return scored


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
            reach = Vec[float].splat(lists.best.limit[i])
            if lists.best.symmetric:
                reach = reach.max(Vec[float].load(lists.best.limit + j))
            reach = reach + Vec[float].splat(lists.queries.error[i])
            reach = reach + Vec[float].load(lists.points.error + j)
            if lists.best.frame.metric <= EUCLIDEAN:
                reach = reach * reach
            bits |= Vec[float].load(estimates + entry).at_most(reach) << part * LANES
        hits[word] = bits
