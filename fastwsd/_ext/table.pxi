# Selection among few rows. A table holds a number for every pair, so each query can go down its
# candidates as far as it needs.

cdef enum:
    RUN = 64  # points that one task folds with a panel of queries
    DEEPEST = 128  # candidates sorted in one round


cdef struct Table:
    const Runner* runner
    const Nearest* best
    const Copy* queries
    const Copy* points
    # Exact folds without a screen, else float32 estimates; by panel of queries, point, then query.
    void* cells
    Screen screen
    double allowed  # candidates that a query of the first panel may score
    Flag* given_up
    atomic[int64_t]* filled  # runs, counted in order
    Py_ssize_t top, height, left, width  # the positions that it covers


cdef inline Py_ssize_t cell_of(const Table* table, size_t row, size_t column) noexcept nogil:
    return (row // PANEL * ceil_div(table.width, PANEL) * PANEL + column) * PANEL + row % PANEL


cdef inline bint is_mirrored(const Table* table) noexcept nogil:
    return table.best.symmetric and table.top == table.left


cdef inline Py_ssize_t table_bytes(Py_ssize_t queries, Py_ssize_t points) noexcept nogil:
    return ceil_div(min(queries, SIDE), PANEL) * ceil_div(min(points, SIDE), PANEL) * TILE * 8


cdef void clear_padding(const Table* table) noexcept nogil:
    """Lanes without a query are ignored, but stray subnormal numbers there would be slow."""
    if table.screen == NO_SCREEN and table.height % PANEL:
        memset(
            <double*>table.cells + cell_of(table, table.height & -PANEL, 0), 0,
            table.width * PANEL * sizeof(double),
        )


cdef bint search_tables(Table* table, Screen screen, double allowed) noexcept nogil:
    """Gives up, with False, if the first queries score more than `allowed` candidates each."""
    cdef Py_ssize_t queries = table.best.queries.count, points = table.best.points.count
    cdef Py_ssize_t across = ceil_div(points, SIDE), number
    cdef Flag given_up
    cdef atomic[int64_t] filled
    given_up.store(False)
    table.screen, table.allowed, table.given_up, table.filled = screen, allowed, &given_up, &filled
    for number in range(ceil_div(queries, SIDE) * across):
        if given_up.load() or is_stopped(table.runner):
            return False
        table.top, table.left = number // across * SIDE, number % across * SIDE
        table.height, table.width = min(SIDE, queries - table.top), min(SIDE, points - table.left)
        if number == 0:
            clear_padding(table)
        filled.store(0)
        share_out(
            table.runner, fill_run, table,
            ceil_div(table.height, PANEL) * ceil_div(table.width, RUN)
        )
    return not given_up.load()


cdef void fill_run(void* job, Py_ssize_t number, int thread) noexcept nogil:
    """A panel's last run also settles it, so a screen that fails does so early."""
    cdef const Table* table = <Table*>job
    cdef Py_ssize_t runs = ceil_div(table.width, RUN)
    cdef Py_ssize_t row = number // runs * PANEL, start = number % runs * RUN
    cdef Py_ssize_t end = min(start + RUN, table.width)
    cdef double* x = <double*>scratch_of(table.runner, thread)
    if table.screen == NO_SCREEN:
        fill_folds(table, row, start, end, x)
    elif not table.given_up.load():
        fill_estimates(table, row, start, end)
    while table.filled.load() < number:
        yield_core()
    table.filled.store(number + 1, memory_order_release)
    if end == table.width and not table.given_up.load():
        settle_panel(table, row, x)


cdef void fill_estimates(const Table* table, Py_ssize_t row, Py_ssize_t start,
                         Py_ssize_t end) noexcept nogil:
    cdef float* cells = <float*>table.cells
    cdef float* tile
    cdef float turned[TILE]
    cdef const Frame* frame = table.best.frame
    cdef Py_ssize_t column = max(start, row) if is_mirrored(table) else start
    cdef Py_ssize_t query = table.top + row, point
    while column < end:
        tile, point = cells + cell_of(table, row, column), table.left + column
        if table.height - row < min(PANEL, end - column):  # A tile skips its rows' padding only.
            estimate_tile(table.queries, query, table.points, point, frame, table.screen, turned)
            transpose(&turned[0], PANEL, PANEL, tile, PANEL)
        else:
            estimate_tile(table.points, point, table.queries, query, frame, table.screen, tile)
        if is_mirrored(table) and column != row:
            transpose(tile, PANEL, PANEL, cells + cell_of(table, column, row), PANEL)
        column += PANEL


cdef void fill_folds(const Table* shared, Py_ssize_t first, Py_ssize_t start, Py_ssize_t end,
                     double* x) noexcept nogil:
    cdef Table table = shared[0]  # A local copy stays in registers.
    cdef const Points* points = table.best.points
    cdef const void* rows[RUN]
    cdef double[2 * ABREAST] folds
    cdef double* cells = <double*>table.cells
    cdef double* down
    cdef double* across
    cdef Metric metric = table.best.frame.metric
    cdef bint mirrored = is_mirrored(&table)
    cdef Py_ssize_t row, column, r, p
    memset(folds, 0, sizeof(folds))
    for p in range(RUN):
        rows[p] = row_at(points, table.left + min(start + p, end - 1))
    for row in range(first, min(first + PANEL, end if mirrored else table.height), 2):
        for r in range(2):
            widen(
                table.best.queries, table.top + min(row + r, table.height - 1),
                x + r * padded(points.dim),
            )
        column = max(start, row & -ABREAST) if mirrored else start
        while column < end:
            if row + 1 < table.height:
                exact_folds(<Two*>NULL, metric, x, points, &rows[column - start], folds)
            else:
                exact_folds(<One*>NULL, metric, x, points, &rows[column - start], folds)
            down = cells + cell_of(&table, row, column)
            across = cells + cell_of(&table, column, row) if mirrored else NULL
            for r in range(2):
                for p in range(ABREAST):
                    down[p * PANEL + r] = folds[r * ABREAST + p]
                    if mirrored:
                        across[r * PANEL + p] = folds[r * ABREAST + p]
            column += ABREAST


cdef void bound_estimates(const Table* table, Py_ssize_t row, float* out) noexcept nogil:
    cdef const float* estimates = <float*>table.cells + cell_of(table, row, 0)
    cdef float errors[PANEL]
    cdef float error
    cdef bint squared = table.best.frame.metric <= EUCLIDEAN
    cdef Py_ssize_t column, c
    memcpy(errors, table.queries.error + table.top + row, sizeof(errors))
    for column in range(table.width):
        error = table.points.error[table.left + column]
        for c in range(PANEL):
            out[column * PANEL + c] = lower_bound(
                estimates[column * PANEL + c], squared, error + errors[c]
            )


cdef void bound_folds(const Table* table, Py_ssize_t row, float* out) noexcept nogil:
    """As distance_from_fold, in the frame's unit, less what rounding may have added."""
    cdef const double* folds = <double*>table.cells + cell_of(table, row, 0)
    cdef const Nearest* best = table.best
    cdef Metric metric = best.frame.metric
    cdef double squares[PANEL]
    cdef double scales[PANEL]
    cdef double square, scale, unit = best.frame.unit
    cdef double kept = (1 - (best.frame.dim + 16) * 2.0**-50) * unit * unit
    cdef float underflow = 1e-18
    cdef Py_ssize_t column, c, query
    if metric >= MANHATTAN:
        for c in range(table.width * PANEL):
            out[c] = lower_bound(<float>(folds[c] * unit), False, underflow)
        return
    for c in range(PANEL):
        query = table.top + min(row + c, table.height - 1)
        squares[c] = kept * (1 if metric == COSINE else best.queries.squares[query])
        scales[c] = 2 * unit * scale_at(best.queries, query, metric)
    for column in range(table.width):
        square = kept * (1 if metric == COSINE else best.points.squares[table.left + column])
        scale = unit * scale_at(best.points, table.left + column, metric)
        for c in range(PANEL):
            out[column * PANEL + c] = lower_bound(
                <float>(squares[c] + square - scales[c] * folds[column * PANEL + c] * scale),
                True, underflow,
            )


cdef Py_ssize_t make_keys(const Table* table, Py_ssize_t row, uint64_t lanes,
                          int32_t* keys) noexcept nogil:
    """Keys for the columns that some lane may want; returns how many."""
    cdef float* bounds = <float*>keys
    cdef const float* limits = table.best.limit + table.top + row
    cdef Py_ssize_t kept = 0, column, c
    cdef int32_t line[PANEL]
    cdef uint64_t wanted
    if table.screen == NO_SCREEN:
        bound_folds(table, row, bounds)
    else:
        bound_estimates(table, row, bounds)
    if is_mirrored(table):
        for c in range(min(PANEL, table.height - row)):
            keys[(row + c) * PANEL + c] = NO_KEY  # No row is its own neighbour.
    for column in range(table.width):
        wanted = lanes_within(bounds + column * PANEL, limits)
        for c in range(PANEL):
            line[c] = make_key(bounds[column * PANEL + c], SIDE, <int32_t>column)
        memcpy(keys + kept * PANEL, line, sizeof(line))
        kept += wanted & lanes != 0
    clear_keys(keys, kept, ceil_div(kept, 4) * 4)
    return kept


cdef void settle_panel(const Table* table, Py_ssize_t row, double* x) noexcept nogil:
    """Score what a panel's queries need of the table."""
    cdef int32_t keys[SIDE * PANEL]
    cdef int32_t ordered[DEEPEST * PANEL]
    cdef const Nearest* best = table.best
    cdef Py_ssize_t lanes = min(PANEL, table.height - row), scored = 0, query, i, c
    cdef uint64_t unsettled = (<uint64_t>1 << lanes) - 1
    cdef Py_ssize_t width = make_keys(table, row, unsettled, keys)
    cdef Py_ssize_t k = best.goal.out.k, wanted = k + 2
    if table.screen <= SHORTS:
        wanted += k + 10 if table.screen == BYTES else k // 4 + 2
    cdef Py_ssize_t depth = min(wanted, width + 1, DEEPEST)
    cdef const int32_t* last = &ordered[(depth - 1) * PANEL]
    cdef Ranking ranking = Ranking(NULL, depth, SIDE, NULL, table.left)
    while unsettled:
        clear_keys(ordered, 0, depth)
        for i in range(0, width, 4):
            sink_keys(&keys[i * PANEL], ordered, min(depth, i + 4))
        for c in range(lanes):
            if not unsettled >> c & 1:
                continue
            query, ranking.keys = table.top + row + c, &ordered[c]
            if table.screen == NO_SCREEN:
                admit_folds(table, row + c, ranking)
            else:
                scored += score(best, query, ranking, x)
            if table.top + row == 0 and scored > table.allowed * lanes:
                table.given_up.store(True)
            if table.given_up.load():
                return
            if not leaves_doubt(best, query, &ranking):
                unsettled ^= <uint64_t>1 << c
                if table.screen != NO_SCREEN:
                    best.settled[query].store(True, memory_order_release)
        if unsettled:
            for i in range(width):
                for c in range(PANEL):
                    if keys[i * PANEL + c] <= last[c]:
                        keys[i * PANEL + c] = NO_KEY


cdef inline void admit_folds(const Table* table, Py_ssize_t row, Ranking ranking) noexcept nogil:
    cdef Nearest best = table.best[0]  # A local copy stays in registers.
    cdef const double* folds = <double*>table.cells + cell_of(table, row, 0)
    cdef Py_ssize_t query = table.top + row, candidate, place
    for place in range(ranking.depth):
        if not bound_at(&ranking, place) <= best.limit[query]:
            break
        candidate = candidate_at(&ranking, place)
        admit_fold(&best, query, candidate, folds[(candidate - ranking.first) * PANEL])
