# Exact k-NN within one group: take the norms, choose a screen, pack the rows for it, then select.
# The result is decided by exact distances alone, so neither screen nor threads can change it.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.knn.costs cimport TABLE_SIDE, Shape, can_use, cheapest_screen, scoring_budget
from fastwsd._ext.knn.retry cimport RETRY_BATCH, retry_queries
from fastwsd._ext.knn.scan cimport Scan, max_shortlist_depth, search_shortlists
from fastwsd._ext.knn.screen cimport (
    ADAPTIVE, BYTES, FLOATS, NO_SCREEN, SHORTS, PackedRows, Screen, allocate_packed,
    fit_shared_step, pack_panel, row_bytes,
)
from fastwsd._ext.knn.shortlist cimport shortlist_bytes
from fastwsd._ext.knn.table cimport Table, search_tables, table_bytes
from fastwsd._ext.knn.topk cimport Output, TopK, allocate_top_k, clear_top_k
from fastwsd._ext.numeric cimport ceil_div, round_up
from fastwsd._ext.points cimport (
    Frame, Matrix, Points, centre_frame, compute_norms, count_panels, fit_frame, is_first,
    is_squared, padded_dim,
)
from fastwsd._ext.simd cimport PANEL
from fastwsd._ext.threads cimport (
    AtomicFlag, Executor, ThreadPool, is_stopped, make_executor, parallel_for, scratch_of,
)


cdef struct Subproblem:  # of the rows: a group, or a slab of one
    Shape shape
    int64_t* points  # ids
    int64_t* queries
    int64_t first  # A direct search may have no `points`, and then takes the rows from here on.


cdef inline Py_ssize_t query_bytes(const Shape* shape, const Frame* frame,
                                   Screen screen) noexcept nogil:
    """The queries' panels and, after them, their shortlists."""
    cdef Py_ssize_t size = row_bytes(frame, screen)
    if shape.points > TABLE_SIDE and shape.queries:
        size += shortlist_bytes(max_shortlist_depth(shape, size))
    return round_up(shape.queries, PANEL) * size


cdef inline bint may_use_tables(const Shape* shape, Screen wanted) noexcept nogil:
    if shape.points <= TABLE_SIDE or wanted == NO_SCREEN:
        return True
    return cheapest_screen(shape, FLOATS) == NO_SCREEN


cdef struct Request:  # what the caller asks for
    Matrix points, queries
    bint symmetric  # whether the queries are the points
    Screen screen


cdef struct Search:  # the workspace for one subproblem at a time
    Executor executor
    PackedRows queries, points, retry_rows
    Frame frame
    Screen wanted, screen
    Screen failed  # What fails on one slab is not tried on the next.
    TopK top_k
    Scan scan
    Table table


cdef inline Search* make_search(const Request* request, const Subproblem* parts,
                                const int64_t* numbers, Py_ssize_t count, ThreadPool pool,
                                int thread, Arena arena) except NULL:
    """A workspace that is large enough for each of `count` numbered parts."""
    cdef Search* search = <Search*>arena.zeros(1, sizeof(Search))
    cdef const Shape* shape = &parts[0].shape
    cdef Py_ssize_t dim = shape.dim, max_points = 0, max_queries = 0, size = 0, cells = 0, i
    search.wanted = request.screen
    search.frame = Frame(shape.metric, dim, <double*>arena.empty(dim, 8), 0, 0)
    for i in range(count):
        shape = &parts[numbers[i]].shape
        max_points = max(max_points, shape.points)
        max_queries = max(max_queries, shape.queries)
        size = max(size, query_bytes(shape, &search.frame, BYTES))
        size = max(size, query_bytes(shape, &search.frame, SHORTS))
        size = max(size, query_bytes(shape, &search.frame, FLOATS))
        if may_use_tables(shape, request.screen):
            cells = max(cells, table_bytes(shape.queries, shape.points))
    search.executor = make_executor(pool, thread, (PANEL + 1) * padded_dim(dim) * 4, arena)
    search.queries = allocate_packed(request.queries, max_queries, shape.metric, size, arena)
    if request.symmetric:
        search.points = search.queries
    else:
        search.points = allocate_packed(request.points, max_points, shape.metric, 0, arena)
    if max_points > TABLE_SIDE:
        search.scan.locks = <AtomicFlag*>arena.zeros(
            ceil_div(max_queries, PANEL), sizeof(AtomicFlag)
        )
        search.scan.needs_retry = <char*>arena.empty(max_queries, 1)
        search.retry_rows = allocate_packed(request.queries, RETRY_BATCH, shape.metric, 0, arena)
        cells = max(cells, table_bytes(RETRY_BATCH, TABLE_SIDE))
    search.top_k = allocate_top_k(
        &search.queries.points, &search.points.points, &search.frame, max_queries, arena
    )
    search.top_k.symmetric = search.top_k.skips_self = request.symmetric
    search.scan.executor = search.table.executor = &search.executor
    search.scan.top_k = search.table.top_k = &search.top_k
    search.scan.queries = search.table.queries = &search.queries
    search.scan.points = search.table.points = &search.points
    search.table.cells = arena.empty(cells, 1)
    return search


cdef inline bint find_neighbors(Search* search, const Subproblem* part,
                                Output output) noexcept nogil:
    """False if a vector is not finite, or the search was stopped."""
    cdef const Shape* shape = &part.shape
    cdef Points* points = &search.points.points
    cdef Points* queries = &search.queries.points
    search.top_k.output = output
    points.ids, points.count = part.points, shape.points
    queries.ids, queries.count = part.queries, shape.queries
    compute_norms(&search.executor, queries, points, shape.symmetric)
    if is_stopped(&search.executor) or not fit_frame(&search.frame, queries, points):
        return False
    if shape.points == 0 or shape.queries == 0:
        return try_screen(search, shape, NO_SCREEN, INFINITY)
    cdef Screen screen, finer
    if search.wanted != ADAPTIVE:
        screen = search.wanted if can_use(shape, search.wanted) else FLOATS
        return try_screen(search, shape, screen, INFINITY)
    cdef bint is_slab = output.max_distances != NULL
    screen = cheapest_screen(shape, search.failed + 1 if is_slab else BYTES)
    while screen < FLOATS:
        finer = cheapest_screen(shape, screen + 1)
        if try_screen(search, shape, screen, scoring_budget(shape, screen, finer)):
            return True
        search.failed, screen = screen, finer
    return try_screen(search, shape, screen, INFINITY)


cdef inline bint try_screen(Search* search, const Shape* shape, Screen screen,
                            double budget) noexcept nogil:
    """Gives up, with False, if the first queries score more than `budget` candidates each."""
    cdef const Points* points = &search.points.points
    cdef const Points* queries = &search.queries.points
    cdef double* scratch = <double*>search.executor.scratch
    search.screen = screen
    fit_frame(&search.frame, queries, points)
    if screen != NO_SCREEN:
        centre_frame(&search.frame, points, scratch)
    if screen == BYTES and not is_squared(shape.metric):
        fit_shared_step(&search.frame, points, scratch)
    parallel_for(
        &search.executor, pack_task, search, count_panels(queries, points, shape.symmetric)
    )
    if screen == NO_SCREEN or shape.points <= TABLE_SIDE:
        return search_tables(&search.table, screen, budget)
    if not search_shortlists(&search.scan, shape, screen, budget):
        return False
    retry_queries(&search.table, search.scan.needs_retry, search.retry_rows, screen)
    return True


cdef inline void pack_task(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Search* search = <Search*>job
    cdef PackedRows* packed = &search.points
    cdef float* scratch = <float*>scratch_of(&search.executor, thread)
    if is_first(&search.queries.points, &panel):
        packed = &search.queries
        clear_top_k(&search.top_k, panel)
    if search.screen != NO_SCREEN:
        pack_panel(packed, panel, &search.frame, search.screen, scratch)
