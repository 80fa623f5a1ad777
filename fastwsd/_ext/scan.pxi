# The search of many rows: tiles of estimates feed the shortlists directly, so no n × n matrix
# exists. Without separate queries a tile serves both its rows and its columns.

cdef enum:
    SPARE_BYTES = 2 << 20  # Shortlists may always take this much.
    TRIAL_TILES = 16  # to a task


cdef struct Scan:
    const Runner* runner
    const Nearest* best
    const Copy* queries
    const Copy* points
    Flag* busy  # whether a thread is filling a block's shortlists
    Screen screen
    Layout layout
    Py_ssize_t query_panels, point_panels, query_block, point_block
    Py_ssize_t blocks  # of queries


cdef struct Hits:  # in a tile, a bit for each
    uint64_t lines  # points that some query wants
    uint64_t lanes  # queries that some point wants


cdef enum:
    MEMORY_PERCENT = 145  # of a query's input and output


cdef Py_ssize_t deepest_shortlist(const Shape* shape, Py_ssize_t copy_bytes) noexcept nogil:
    """As deep as keeps a query's copy and list within MEMORY_PERCENT."""
    cdef Py_ssize_t own_bytes = 4 * shape.dim + 16 * shape.k
    cdef Py_ssize_t allowed = own_bytes * MEMORY_PERCENT // 100 - copy_bytes - 64
    allowed = max(allowed, SPARE_BYTES // shape.queries)
    cdef Py_ssize_t depth = (allowed - 4 * pending_depth(max(allowed, 0) // 9)) // 9
    return min(shape.points + 1, max(shape.k + 3, min(depth, 256 + 4 * shape.k)))


cdef bint search_shortlists(Scan* scan, const Shape* shape, Screen screen,
                            double allowed) noexcept nogil:
    """Gives up, with False, if the first queries score more than `allowed` candidates each.

    Queries whose lists were too short are left unsettled.
    """
    cdef Py_ssize_t size = row_bytes(scan.best.frame, screen)
    scan.screen = screen
    scan.query_panels = ceil_div(shape.queries, PANEL)
    scan.point_panels = ceil_div(shape.points, PANEL)
    # The lists take the memory that the queries' panels leave, which is more with bytes.
    cdef char* memory = scan.queries.panels + scan.query_panels * PANEL * size
    cdef Py_ssize_t depth = <Py_ssize_t>min(
        deepest_shortlist(shape, size), 2 * allowed + 4, 64 + 2 * shape.k + shape.points // 32
    )
    scan.layout = lay_out(memory, depth)
    depth = try_first_panel(scan, shape, allowed)
    if not depth:
        return False
    scan.layout = lay_out(memory, depth)
    share_out(scan.runner, clear_task, scan, scan.query_panels)
    memset(memory, 0xFF, PANEL * sizeof(float))  # A reach of NaN: the first panel is done.
    scan.query_block = block_size(scan.query_panels, PANEL * size, thread_count(scan.runner))
    scan.point_block = block_size(scan.point_panels, PANEL * size, 1)
    scan.blocks = ceil_div(scan.query_panels, scan.query_block)
    share_out(
        scan.runner, scan_blocks, scan,
        scan.blocks * (
            scan.blocks + 1 if shape.symmetric else ceil_div(scan.point_panels, scan.point_block)
        ),
    )
    share_out(scan.runner, finish_task, scan, scan.query_panels - 1)
    return True


cdef Py_ssize_t try_first_panel(const Scan* scan, const Shape* shape,
                                double allowed) noexcept nogil:
    """Search for the first queries. Returns the depth that suits the others, or 0 to give up."""
    cdef Shortlists lists = shortlists_of(&scan.layout, 0)
    cdef Py_ssize_t lanes = min(shape.queries, PANEL), lane
    cdef Py_ssize_t needed[PANEL]
    cdef Ranking ranking
    clear_shortlists(&lists)
    share_out(scan.runner, scan_first_panel, <void*>scan, ceil_div(scan.point_panels, TRIAL_TILES))
    if is_stopped(scan.runner):
        return 0
    cdef double scored = finish_panel(scan, 0, <double*>scan.runner.scratch)
    for lane in range(lanes):
        ranking, needed[lane] = ranking_of(&lists, lane), 1
        while needed[lane] <= lists.depth and (
            bound_at(&ranking, needed[lane] - 1) <= scan.best.limit[lane]
        ):
            needed[lane] += 1
        if needed[lane] > lists.depth and scan.best.limit[lane] > 0:
            scored += 2 * lists.depth  # a guess at what lies beyond the list
    cdef Py_ssize_t depth = best_depth(shape, scan.screen, needed, lanes, lists.depth)
    return depth if scored <= allowed * lanes else 0


cdef void clear_task(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Shortlists lists = shortlists_of(&(<Scan*>job).layout, panel * PANEL)
    clear_shortlists(&lists)


cdef void scan_first_panel(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef const Scan* scan = <Scan*>job
    cdef float tiles[TRIAL_TILES][TILE]
    cdef Py_ssize_t first = number * TRIAL_TILES, i
    cdef Py_ssize_t count = min(scan.point_panels - first, TRIAL_TILES)
    for i in range(count):
        estimate_for(scan, 0, (first + i) * PANEL, tiles[i])
    acquire(scan.busy)
    for i in range(count):
        take_tile(scan, 0, (first + i) * PANEL, tiles[i], False)
    scan.busy.store(False)


cdef void scan_blocks(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef Scan* scan = <Scan*>job
    cdef Py_ssize_t turn = number // scan.blocks, first = number % scan.blocks, second = first, a, b
    cdef Py_ssize_t top = first * scan.query_block
    cdef Py_ssize_t left = turn * scan.point_block, width = scan.point_block
    cdef bint symmetric = scan.best.symmetric
    cdef float tile[TILE]
    if symmetric:
        # Each block meets itself, then the others in turns in which none plays twice.
        if turn > 0:
            second = (turn + scan.blocks - first) % scan.blocks
            if second <= first:
                return
        left, width = second * scan.query_block, scan.query_block
    acquire(&scan.busy[first])
    if second != first:
        acquire(&scan.busy[second])
    for a in range(top, min(top + scan.query_block, scan.query_panels)):
        for b in range(left, min(left + width, scan.point_panels)):
            if b >= a if symmetric else a > 0:
                estimate_for(scan, a * PANEL, b * PANEL, tile)
                take_tile(scan, a * PANEL, b * PANEL, tile, symmetric and a != b)
    scan.busy[first].store(False)
    if second != first:
        scan.busy[second].store(False)


cdef inline void estimate_for(const Scan* scan, Py_ssize_t query, Py_ssize_t point,
                              float* tile) noexcept nogil:
    estimate_tile(scan.points, point, scan.queries, query, scan.best.frame, scan.screen, tile)


cdef void take_tile(const Scan* scan, Py_ssize_t query, Py_ssize_t point, const float* estimates,
                    bint both_ways) noexcept nogil:
    """Offer a panel of points to a panel of queries, and perhaps the other way round."""
    cdef float turned[TILE]
    cdef bint squared = scan.best.frame.metric <= EUCLIDEAN
    cdef Hits hits
    # Constant arguments give each case a loop of its own.
    if both_ways and squared:
        hits = find_hits(scan, query, point, estimates, True, True)
    elif both_ways:
        hits = find_hits(scan, query, point, estimates, True, False)
    else:
        hits = find_hits(scan, query, point, estimates, False, squared)
    if hits.lines:
        offer(&scan.layout, scan.queries, query, scan.points, point, estimates, hits.lines, squared)
    if hits.lanes:
        transpose(estimates, PANEL, PANEL, &turned[0], PANEL)
        offer(&scan.layout, scan.points, point, scan.queries, query, turned, hits.lanes, squared)


cdef inline Hits find_hits(const Scan* scan, Py_ssize_t query, Py_ssize_t point,
                           const float* estimates, bint both_ways, bint squared) noexcept nogil:
    """Pairs with estimate ≤ reach + error + error."""
    cdef const float* point_errors = scan.points.error + point
    cdef const float* point_reach = reach_of(&scan.layout, point if both_ways else query)
    cdef Vec[float] errors[2]
    cdef Vec[float] reach[2]
    cdef Vec[float] values
    cdef uint64_t lanes[2]
    cdef uint64_t lines = 0, found
    cdef Py_ssize_t line, part
    for part in range(2):
        errors[part], lanes[part] = Vec[float].load(scan.queries.error + query + part * LANES), 0
        reach[part] = errors[part] + Vec[float].load(reach_of(&scan.layout, query) + part * LANES)
    for line in range(PANEL - 1, -1, -1):
        found = 0
        for part in range(2):
            values = Vec[float].load(estimates + line * PANEL + part * LANES)
            found |= within(values, reach[part] + Vec[float].splat(point_errors[line]), squared)
            if both_ways:
                lanes[part] |= within(
                    values, errors[part] + Vec[float].splat(point_reach[line] + point_errors[line]),
                    squared,
                )
        lines = 2 * lines + (found != 0)
    return Hits(lines, lanes[0] | lanes[1] << LANES)


cdef inline uint64_t within(Vec[float] estimates, Vec[float] reach, bint squared) noexcept nogil:
    return estimates.at_most(reach * reach if squared else reach)


cdef void finish_task(void* job, Py_ssize_t number, int thread) noexcept nogil:
    finish_panel(<Scan*>job, (number + 1) * PANEL, <double*>scratch_of((<Scan*>job).runner, thread))


cdef Py_ssize_t finish_panel(const Scan* scan, Py_ssize_t first, double* x) noexcept nogil:
    """Score a panel's lists, once all its tiles are seen. Returns how many it scored."""
    cdef Shortlists lists = shortlists_of(&scan.layout, first)
    cdef Py_ssize_t scored = 0, query
    cdef Ranking ranking
    name_candidates(&lists)
    for query in range(first, min(first + PANEL, scan.best.queries.count)):
        ranking = ranking_of(&lists, query - first)
        scored += score(scan.best, query, ranking, x)
        if not leaves_doubt(scan.best, query, &ranking):
            scan.best.settled[query].store(True, memory_order_release)
    return scored
