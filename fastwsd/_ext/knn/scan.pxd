# The search of many rows: tiles of estimates feed the shortlists directly, so no n × n matrix
# exists. Without separate queries a tile serves both its rows and its columns.

from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastwsd._ext.knn.costs cimport Shape, best_depth
from fastwsd._ext.knn.keys cimport Ranking, bound_at
from fastwsd._ext.knn.screen cimport PackedRows, Screen, estimate_tile, row_bytes
from fastwsd._ext.knn.shortlist cimport (
    Layout, Shortlists, add_candidates, clear_shortlists, compact_slots, make_layout, pending_depth,
    ranking_of, shortlists_of, thresholds_of,
)
from fastwsd._ext.knn.topk cimport TopK, needs_more_candidates, score_ranking
from fastwsd._ext.numeric cimport ceil_div
from fastwsd._ext.points cimport is_squared
from fastwsd._ext.simd cimport LANES, PANEL, Vec
from fastwsd._ext.threads cimport (
    AtomicFlag, Executor, is_stopped, parallel_for, scratch_of, spin_lock, thread_count, unlock,
)
from fastwsd._ext.tiles cimport TILE, block_size, transpose

cdef enum:
    MEMORY_PERCENT = 145  # of a query's input and output
    SPARE_BYTES = 2 << 20  # Shortlists may always take this much.
    BYTES_PER_PLACE = 9  # in a shortlist: a key, a candidate, and a share of the columns
    TRIAL_TILES = 16  # to a task


cdef struct Scan:
    const Executor* executor
    const TopK* top_k
    const PackedRows* queries
    const PackedRows* points
    AtomicFlag* locks  # by block of queries; each guards its shortlists
    char* needs_retry  # by query: whether its list proved too short
    Screen screen
    Layout layout
    Py_ssize_t query_panels, point_panels, query_block, point_block
    Py_ssize_t blocks  # of queries


cdef struct Hits:  # in a tile, a bit for each
    uint64_t lines  # points that some query wants
    uint64_t lanes  # queries that some point wants


cdef inline Py_ssize_t max_shortlist_depth(const Shape* shape,
                                           Py_ssize_t copy_bytes) noexcept nogil:
    """As deep as keeps a query's copy and list within MEMORY_PERCENT."""
    cdef Py_ssize_t own_bytes = 4 * shape.dim + 16 * shape.k
    cdef Py_ssize_t list_bytes = own_bytes * MEMORY_PERCENT // 100 - copy_bytes - 64
    list_bytes = max(list_bytes, SPARE_BYTES // shape.queries)
    cdef Py_ssize_t pending_bytes = 4 * pending_depth(list_bytes // BYTES_PER_PLACE)
    cdef Py_ssize_t depth = (list_bytes - pending_bytes) // BYTES_PER_PLACE
    return min(shape.points + 1, max(shape.k + 3, min(depth, 256 + 4 * shape.k)))


cdef inline bint search_shortlists(Scan* scan, const Shape* shape, Screen screen,
                                   double budget) noexcept nogil:
    """Gives up, with False, if the first queries score more than `budget` candidates each.

    Queries whose lists were too short are marked in `needs_retry`.
    """
    cdef Py_ssize_t size = row_bytes(scan.top_k.frame, screen)
    scan.screen = screen
    scan.query_panels = ceil_div(shape.queries, PANEL)
    scan.point_panels = ceil_div(shape.points, PANEL)
    # The lists take the memory that the queries' panels leave, which is more with bytes.
    cdef char* memory = scan.queries.panels + scan.query_panels * PANEL * size
    cdef Py_ssize_t depth = <Py_ssize_t>min(
        max_shortlist_depth(shape, size), 2 * budget + 4, 64 + 2 * shape.k + shape.points // 32
    )
    scan.layout = make_layout(memory, depth)
    depth = run_trial(scan, shape, budget)
    if not depth:
        return False
    scan.layout = make_layout(memory, depth)
    parallel_for(scan.executor, clear_task, scan, scan.query_panels)
    memset(memory, 0xFF, PANEL * sizeof(float))  # A threshold of NaN: the first panel is done.
    scan.query_block = block_size(scan.query_panels, PANEL * size, thread_count(scan.executor))
    scan.point_block = block_size(scan.point_panels, PANEL * size, 1)
    scan.blocks = ceil_div(scan.query_panels, scan.query_block)
    cdef Py_ssize_t turns = ceil_div(scan.point_panels, scan.point_block)
    if shape.symmetric:
        turns = scan.blocks + 1
    parallel_for(scan.executor, block_task, scan, turns * scan.blocks)
    parallel_for(scan.executor, finish_task, scan, scan.query_panels - 1)
    return True


cdef inline Py_ssize_t run_trial(const Scan* scan, const Shape* shape,
                                 double budget) noexcept nogil:
    """Search for the first queries. Returns the depth that suits the others, or 0 to give up."""
    cdef Shortlists lists = shortlists_of(&scan.layout, 0)
    cdef Py_ssize_t lanes = min(shape.queries, PANEL), lane
    cdef Py_ssize_t needed[PANEL]
    cdef Ranking ranking
    clear_shortlists(&lists)
    parallel_for(scan.executor, trial_task, <void*>scan, ceil_div(scan.point_panels, TRIAL_TILES))
    if is_stopped(scan.executor):
        return 0
    cdef double scored = finish_panel(scan, 0, <double*>scan.executor.scratch)
    for lane in range(lanes):
        ranking, needed[lane] = ranking_of(&lists, lane), 1
        while needed[lane] <= lists.depth and (
            bound_at(&ranking, needed[lane] - 1) <= scan.top_k.limit[lane]
        ):
            needed[lane] += 1
        if needed[lane] > lists.depth and scan.top_k.limit[lane] > 0:
            scored += 2 * lists.depth  # a guess at what lies beyond the list
    cdef Py_ssize_t depth = best_depth(shape, scan.screen, needed, lanes, lists.depth)
    return depth if scored <= budget * lanes else 0


cdef inline void clear_task(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Shortlists lists = shortlists_of(&(<Scan*>job).layout, panel * PANEL)
    clear_shortlists(&lists)


cdef inline void trial_task(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef const Scan* scan = <Scan*>job
    cdef float tiles[TRIAL_TILES][TILE]
    cdef Py_ssize_t first = number * TRIAL_TILES, i
    cdef Py_ssize_t count = min(scan.point_panels - first, TRIAL_TILES)
    for i in range(count):
        estimate_for(scan, 0, (first + i) * PANEL, tiles[i])
    spin_lock(scan.locks)
    for i in range(count):
        scan_tile(scan, 0, (first + i) * PANEL, tiles[i], False)
    unlock(scan.locks)


cdef inline void block_task(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef Scan* scan = <Scan*>job
    cdef Py_ssize_t turn = number // scan.blocks, first = number % scan.blocks, second = first, a, b
    cdef Py_ssize_t top = first * scan.query_block
    cdef Py_ssize_t left = turn * scan.point_block, width = scan.point_block
    cdef bint symmetric = scan.top_k.symmetric
    cdef float tile[TILE]
    if symmetric:
        # Each block meets itself, then the others in turns in which none plays twice.
        if turn > 0:
            second = (turn + scan.blocks - first) % scan.blocks
            if second <= first:
                return
        left, width = second * scan.query_block, scan.query_block
    spin_lock(&scan.locks[first])
    if second != first:
        spin_lock(&scan.locks[second])
    for a in range(top, min(top + scan.query_block, scan.query_panels)):
        if a == 0 and not symmetric:  # The trial has done these.
            continue
        for b in range(max(left, a) if symmetric else left, min(left + width, scan.point_panels)):
            estimate_for(scan, a * PANEL, b * PANEL, tile)
            scan_tile(scan, a * PANEL, b * PANEL, tile, symmetric and a != b)
    unlock(&scan.locks[first])
    if second != first:
        unlock(&scan.locks[second])


cdef inline void estimate_for(const Scan* scan, Py_ssize_t query, Py_ssize_t point,
                              float* tile) noexcept nogil:
    estimate_tile(scan.points, point, scan.queries, query, scan.top_k.frame, scan.screen, tile)


cdef inline void scan_tile(const Scan* scan, Py_ssize_t query, Py_ssize_t point,
                           const float* estimates, bint both_ways) noexcept nogil:
    """Offer a panel of points to a panel of queries, and perhaps the other way round."""
    cdef float transposed[TILE]
    cdef bint squared = is_squared(scan.top_k.frame.metric)
    cdef Hits hits
    # Constant arguments give each case a loop of its own.
    if both_ways and squared:
        hits = find_hits(scan, query, point, estimates, True, True)
    elif both_ways:
        hits = find_hits(scan, query, point, estimates, True, False)
    else:
        hits = find_hits(scan, query, point, estimates, False, squared)
    if hits.lines:
        add_candidates(
            &scan.layout, scan.queries, query, scan.points, point, estimates, hits.lines, squared
        )
    if hits.lanes:
        transpose(estimates, PANEL, PANEL, &transposed[0], PANEL)
        add_candidates(
            &scan.layout, scan.points, point, scan.queries, query, transposed, hits.lanes, squared
        )


cdef inline Hits find_hits(const Scan* scan, Py_ssize_t query, Py_ssize_t point,
                           const float* estimates, bint both_ways, bint squared) noexcept nogil:
    """Pairs with estimate ≤ threshold + error + error."""
    cdef const float* point_errors = scan.points.error + point
    cdef const float* query_thresholds = thresholds_of(&scan.layout, query)
    cdef const float* point_thresholds = thresholds_of(&scan.layout, point if both_ways else query)
    cdef Vec[float] errors[2]
    cdef Vec[float] threshold[2]
    cdef Vec[float] values, point_threshold
    cdef uint64_t lanes[2]
    cdef uint64_t lines = 0, found
    cdef Py_ssize_t line, part
    for part in range(2):
        errors[part], lanes[part] = Vec[float].load(scan.queries.error + query + part * LANES), 0
        threshold[part] = errors[part] + Vec[float].load(query_thresholds + part * LANES)
    for line in range(PANEL - 1, -1, -1):
        found = 0
        for part in range(2):
            values = Vec[float].load(estimates + line * PANEL + part * LANES)
            found |= within(values, threshold[part] + Vec[float].splat(point_errors[line]), squared)
            if both_ways:
                point_threshold = Vec[float].splat(point_thresholds[line] + point_errors[line])
                lanes[part] |= within(values, errors[part] + point_threshold, squared)
        lines = 2 * lines + (found != 0)
    return Hits(lines, lanes[0] | lanes[1] << LANES)


cdef inline uint64_t within(Vec[float] estimates, Vec[float] threshold,
                            bint squared) noexcept nogil:
    return estimates.at_most(threshold * threshold if squared else threshold)


cdef inline void finish_task(void* job, Py_ssize_t number, int thread) noexcept nogil:
    finish_panel(
        <Scan*>job, (number + 1) * PANEL, <double*>scratch_of((<Scan*>job).executor, thread)
    )


cdef inline Py_ssize_t finish_panel(const Scan* scan, Py_ssize_t first, double* x) noexcept nogil:
    """Score a panel's lists, once all its tiles are seen. Returns how many it scored."""
    cdef Shortlists lists = shortlists_of(&scan.layout, first)
    cdef Py_ssize_t scored = 0, query
    cdef Ranking ranking
    compact_slots(&lists)
    for query in range(first, min(first + PANEL, scan.top_k.queries.count)):
        ranking = ranking_of(&lists, query - first)
        scored += score_ranking(scan.top_k, query, ranking, x)
        scan.needs_retry[query] = needs_more_candidates(scan.top_k, query, &ranking)
    return scored
