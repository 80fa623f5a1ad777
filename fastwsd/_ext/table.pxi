# Selection among few rows. A table holds a number for every pair, and the queries of a panel sort
# their candidates side by side, one in each lane, with no branch to mispredict.

cdef enum:
    SIDE = 512  # the most rows each way; a key's lowest bits number them
    RUN = 64  # points that one task folds with a panel of queries
    DEEPEST = 128  # candidates sorted in one round
    NO_KEY = 0x7FFFFFFF


cdef struct Panel:
    char rows[PANEL]

ctypedef Few[int32_t, Panel] Keys


cdef struct Table:
    const Crew* crew
    const Nearest* best
    const Copy* queries
    const Copy* points
    # Exact folds without a screen, else float32 estimates; by panel of queries, point, then query.
    void* cells
    Screen screen
    double allowed  # candidates that a query of the first panel may score
    Flag* given_up
    Py_ssize_t top, height, left, width  # the positions that it covers


cdef inline Py_ssize_t cell_of(const Table* table, size_t row, size_t column) noexcept nogil:
    return (row // PANEL * pieces(table.width, PANEL) * PANEL + column) * PANEL + row % PANEL


cdef inline bint is_mirrored(const Table* table) noexcept nogil:
    return table.best.symmetric and table.top == table.left


cdef inline Py_ssize_t table_bytes(Py_ssize_t queries, Py_ssize_t points) noexcept nogil:
    return pieces(min(queries, SIDE), PANEL) * pieces(min(points, SIDE), PANEL) * TILE * 8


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
    cdef Py_ssize_t across = pieces(points, SIDE), number, panels
    cdef Flag given_up
    given_up.store(False)
    table.screen, table.allowed, table.given_up = screen, allowed, &given_up
    for number in range(pieces(queries, SIDE) * across):
        if given_up.load() or is_stopped(table.crew):
            return False
        table.top, table.left = number // across * SIDE, number % across * SIDE
        table.height, table.width = min(SIDE, queries - table.top), min(SIDE, points - table.left)
        if number == 0:
            clear_padding(table)
        panels = pieces(table.height, PANEL)
        share_out(table.crew, fill_run, table, panels * pieces(table.width, RUN))
        share_out(table.crew, settle_panel, table, panels)
    return not given_up.load()


cdef void fill_run(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef const Table* table = <Table*>job
    cdef Py_ssize_t runs = pieces(table.width, RUN)
    cdef Py_ssize_t row = number // runs * PANEL, start = number % runs * RUN
    cdef Py_ssize_t end = min(start + RUN, table.width)
    if table.screen == NO_SCREEN:
        fill_folds(table, row, start, end, <double*>scratch_of(table.crew, thread))
    else:
        fill_estimates(table, row, start, end)


cdef void fill_estimates(const Table* table, Py_ssize_t row, Py_ssize_t start,
                         Py_ssize_t end) noexcept nogil:
    cdef float* cells = <float*>table.cells
    cdef float* tile
    cdef Py_ssize_t column = max(start, row) if is_mirrored(table) else start
    while column < end:
        tile = cells + cell_of(table, row, column)
        estimate_tile(
            table.points, table.left + column, table.queries, table.top + row, table.best.frame,
            table.screen, tile,
        )
        if is_mirrored(table) and column != row:
            transpose(tile, PANEL, PANEL, cells + cell_of(table, column, row), PANEL)
        column += PANEL


cdef void fill_folds(const Table* shared, Py_ssize_t first, Py_ssize_t start, Py_ssize_t end,
                     double* x) noexcept nogil:
    cdef Table table = shared[0]  # A local copy stays in registers.
    cdef const Points* points = table.best.points
    cdef const void* rows[RUN]
    cdef double folds[2 * ABREAST]
    cdef double* cells = <double*>table.cells
    cdef double* down
    cdef double* across
    cdef Metric metric = table.best.frame.metric
    cdef bint mirrored = is_mirrored(&table)
    cdef Py_ssize_t row, column, r, p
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
            exact_folds(<Two*>NULL, metric, x, points, &rows[column - start], folds)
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


cdef void sort_keys(const int32_t* keys, Py_ssize_t count, int32_t* out,
                    Py_ssize_t depth) noexcept nogil:
    """The `depth` smallest keys of each lane, in order. Four rows sink through `out` at a time."""
    cdef Keys sinking[4]
    cdef Keys smallest, lower
    cdef Py_ssize_t row, place, i
    for i in range(depth * PANEL):
        out[i] = NO_KEY
    for row in range(0, count, 4):
        for i in range(4):
            sinking[i] = Keys.load(keys + (row + i) * PANEL)
        for place in range(min(depth, row + 4)):
            smallest = Keys.load(out + place * PANEL)
            for i in range(4):
                lower = smallest.min(sinking[i])
                sinking[i] = smallest.max(sinking[i])
                smallest = lower
            smallest.store(out + place * PANEL)


cdef void settle_panel(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    """Score what a panel's queries need of the table."""
    cdef const Table* table = <Table*>job
    cdef Py_ssize_t row = panel * PANEL
    cdef double* x = <double*>scratch_of(table.crew, thread)
    cdef int32_t keys[SIDE * PANEL]  # a bound's high bits, then the column
    cdef int32_t ordered[DEEPEST * PANEL]
    cdef const Nearest* best = table.best
    cdef Py_ssize_t width = table.width, lanes = min(PANEL, table.height - row), scored = 0, i, c
    cdef Py_ssize_t wanted = best.k + 2 if table.screen != BYTES else 2 * best.k + 12
    cdef Py_ssize_t depth = min(wanted, width, DEEPEST), query
    cdef const int32_t* last = &ordered[(depth - 1) * PANEL]
    cdef uint64_t unsettled = (<uint64_t>1 << lanes) - 1
    if table.screen == NO_SCREEN:
        bound_folds(table, row, <float*>keys)
    else:
        bound_estimates(table, row, <float*>keys)
    for i in range(width):
        for c in range(PANEL):
            keys[i * PANEL + c] = keys[i * PANEL + c] & -SIDE | <int32_t>i
    for i in range(width * PANEL, pieces(width, 4) * 4 * PANEL):
        keys[i] = NO_KEY
    for c in range(lanes if is_mirrored(table) else 0):
        keys[(row + c) * PANEL + c] = NO_KEY  # No row is its own neighbour.
    while unsettled:
        sort_keys(keys, width, ordered, depth)
        for c in range(lanes):
            if not unsettled >> c & 1:
                continue
            query = table.top + row + c
            scored += admit_keys(table, row + c, &ordered[c], depth, x)
            if table.top + row == 0 and scored > table.allowed * PANEL:
                table.given_up.store(True)
            if table.given_up.load():
                return
            if not bound_in(last[c]) <= best.limit[query]:
                unsettled ^= <uint64_t>1 << c
                if table.screen != NO_SCREEN:
                    best.settled[query].store(True, memory_order_release)
        for i in range(width if unsettled else 0):
            for c in range(PANEL):
                if keys[i * PANEL + c] <= last[c]:
                    keys[i * PANEL + c] = NO_KEY


cdef inline float bound_in(int32_t key) noexcept nogil:
    return float_of(key & -SIDE)  # NaN for NO_KEY


cdef inline Py_ssize_t admit_keys(const Table* table, Py_ssize_t row, const int32_t* keys,
                                  Py_ssize_t depth, double* x) noexcept nogil:
    cdef Nearest best = table.best[0]  # A local copy stays in registers.
    cdef const double* folds = <double*>table.cells + cell_of(table, row, 0)
    cdef int32_t candidates[DEEPEST]
    cdef float bounds[DEEPEST]
    cdef Py_ssize_t query = table.top + row, column, i
    for i in range(depth):
        bounds[i], column = bound_in(keys[i * PANEL]), keys[i * PANEL] & (SIDE - 1)
        candidates[i] = <int32_t>(table.left + column)
        if table.screen == NO_SCREEN:
            if not bounds[i] <= best.limit[query]:
                break
            admit_fold(&best, query, candidates[i], folds[column * PANEL])
    if table.screen == NO_SCREEN:
        return 0
    widen(best.queries, query, x)
    return score(table.best, query, candidates, bounds, depth, x)
