# Selection among few rows. A table holds a number for every pair, so each query can go down its
# candidates as far as it needs.

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.atomic cimport atomic, memory_order_release

from fastwsd._ext.exact cimport distance_from_fold, exact_folds
from fastwsd._ext.knn.costs cimport TABLE_SIDE
from fastwsd._ext.knn.keys cimport (
    NO_KEY, Ranking, bound_at, candidate_at, clear_keys, insert_keys, lanes_within, make_key,
)
from fastwsd._ext.knn.screen cimport (
    BYTES, NO_SCREEN, SHORTS, PackedRows, Screen, estimate_tile, lower_bound,
)
from fastwsd._ext.knn.topk cimport TopK, insert_neighbor, needs_more_candidates, score_ranking
from fastwsd._ext.numeric cimport ceil_div, round_up
from fastwsd._ext.points cimport (
    BATCH, COSINE, Frame, Metric, Points, copy_as_doubles, is_squared, padded_dim, row_at, scale_at,
)
from fastwsd._ext.simd cimport PANEL, One, Two
from fastwsd._ext.threads cimport (
    AtomicFlag, Executor, is_stopped, parallel_for, scratch_of, yield_core,
)
from fastwsd._ext.tiles cimport TILE, transpose

cdef enum:
    RUN_POINTS = 64  # points that one task folds with a panel of queries
    MAX_SORT_DEPTH = 128  # candidates sorted in one round


cdef struct Table:
    const Executor* executor
    const TopK* top_k
    const PackedRows* queries
    const PackedRows* points
    # Exact folds without a screen, else float32 estimates; by panel of queries, point, then query.
    void* cells
    Screen screen
    double budget  # candidates that a query of the first panel may score
    AtomicFlag* gave_up
    atomic[int64_t]* filled  # runs, counted in order
    Py_ssize_t top, height, left, width  # the positions that it covers


cdef inline Py_ssize_t cell_of(const Table* table, size_t row, size_t column) noexcept nogil:
    return (row // PANEL * round_up(table.width, PANEL) + column) * PANEL + row % PANEL


cdef inline bint is_mirrored(const Table* table) noexcept nogil:
    return table.top_k.symmetric and table.top == table.left


cdef inline Py_ssize_t table_bytes(Py_ssize_t queries, Py_ssize_t points) noexcept nogil:
    cdef Py_ssize_t height = round_up(min(queries, TABLE_SIDE), PANEL)
    cdef Py_ssize_t width = round_up(min(points, TABLE_SIDE), PANEL)
    return height * width * sizeof(double)


cdef inline void clear_padding(const Table* table) noexcept nogil:
    """Lanes without a query are ignored, but stray subnormal numbers there would be slow."""
    if table.screen == NO_SCREEN and table.height % PANEL:
        memset(
            <double*>table.cells + cell_of(table, table.height & -PANEL, 0), 0,
            table.width * PANEL * sizeof(double),
        )


cdef inline bint search_tables(Table* table, Screen screen, double budget) noexcept nogil:
    """Gives up, with False, if the first queries score more than `budget` candidates each."""
    cdef Py_ssize_t queries = table.top_k.queries.count, points = table.top_k.points.count
    cdef Py_ssize_t across = ceil_div(points, TABLE_SIDE), number
    cdef AtomicFlag gave_up
    cdef atomic[int64_t] filled
    gave_up.store(False)
    table.screen, table.budget = screen, budget
    table.gave_up, table.filled = &gave_up, &filled
    for number in range(ceil_div(queries, TABLE_SIDE) * across):
        if gave_up.load() or is_stopped(table.executor):
            return False
        table.top = number // across * TABLE_SIDE
        table.left = number % across * TABLE_SIDE
        table.height = min(TABLE_SIDE, queries - table.top)
        table.width = min(TABLE_SIDE, points - table.left)
        if number == 0:
            clear_padding(table)
        filled.store(0)
        parallel_for(
            table.executor, run_task, table,
            ceil_div(table.height, PANEL) * ceil_div(table.width, RUN_POINTS)
        )
    return not gave_up.load()


cdef inline void run_task(void* job, Py_ssize_t number, int thread) noexcept nogil:
    """A panel's last run also selects its neighbours, so a screen that fails does so early."""
    cdef const Table* table = <Table*>job
    cdef Py_ssize_t runs = ceil_div(table.width, RUN_POINTS)
    cdef Py_ssize_t row = number // runs * PANEL, start = number % runs * RUN_POINTS
    cdef Py_ssize_t end = min(start + RUN_POINTS, table.width)
    cdef double* x = <double*>scratch_of(table.executor, thread)
    if table.screen == NO_SCREEN:
        fill_folds(table, row, start, end, x)
    elif not table.gave_up.load():
        fill_estimates(table, row, start, end)
    while table.filled.load() < number:
        yield_core()
    table.filled.store(number + 1, memory_order_release)
    if end == table.width and not table.gave_up.load():
        select_panel(table, row, x)


cdef inline void fill_estimates(const Table* table, Py_ssize_t row, Py_ssize_t start,
                                Py_ssize_t end) noexcept nogil:
    cdef float* cells = <float*>table.cells
    cdef float* tile
    cdef float transposed[TILE]
    cdef const Frame* frame = table.top_k.frame
    cdef Py_ssize_t column = max(start, row) if is_mirrored(table) else start
    cdef Py_ssize_t query = table.top + row, point
    while column < end:
        tile, point = cells + cell_of(table, row, column), table.left + column
        if table.height - row < min(PANEL, end - column):  # A tile skips its rows' padding only.
            estimate_tile(
                table.queries, query, table.points, point, frame, table.screen, transposed
            )
            transpose(&transposed[0], PANEL, PANEL, tile, PANEL)
        else:
            estimate_tile(table.points, point, table.queries, query, frame, table.screen, tile)
        if is_mirrored(table) and column != row:
            transpose(tile, PANEL, PANEL, cells + cell_of(table, column, row), PANEL)
        column += PANEL


cdef inline void fill_folds(const Table* shared, Py_ssize_t first, Py_ssize_t start, Py_ssize_t end,
                            double* x) noexcept nogil:
    cdef Table table = shared[0]  # A local copy stays in registers.
    cdef const Points* points = table.top_k.points
    cdef const void* rows[RUN_POINTS]
    cdef double[2 * BATCH] folds
    cdef double* cells = <double*>table.cells
    cdef double* down
    cdef double* across
    cdef Metric metric = table.top_k.frame.metric
    cdef bint mirrored = is_mirrored(&table)
    cdef Py_ssize_t row, column, r, p
    memset(folds, 0, sizeof(folds))
    for p in range(RUN_POINTS):
        rows[p] = row_at(points, table.left + min(start + p, end - 1))
    for row in range(first, min(first + PANEL, end if mirrored else table.height), 2):
        for r in range(2):
            copy_as_doubles(
                table.top_k.queries, table.top + min(row + r, table.height - 1),
                x + r * padded_dim(points.dim),
            )
        column = max(start, row & -BATCH) if mirrored else start
        while column < end:
            if row + 1 < table.height:
                exact_folds(<Two*>NULL, metric, x, points, &rows[column - start], folds)
            else:
                exact_folds(<One*>NULL, metric, x, points, &rows[column - start], folds)
            down = cells + cell_of(&table, row, column)
            across = cells + cell_of(&table, column, row) if mirrored else NULL
            for r in range(2):
                for p in range(BATCH):
                    down[p * PANEL + r] = folds[r * BATCH + p]
                    if mirrored:
                        across[r * PANEL + p] = folds[r * BATCH + p]
            column += BATCH


cdef inline void bound_estimates(const Table* table, Py_ssize_t row, float* out) noexcept nogil:
    cdef const float* estimates = <float*>table.cells + cell_of(table, row, 0)
    cdef float errors[PANEL]
    cdef float error
    cdef bint squared = is_squared(table.top_k.frame.metric)
    cdef Py_ssize_t column, c
    memcpy(errors, table.queries.error + table.top + row, sizeof(errors))
    for column in range(table.width):
        error = table.points.error[table.left + column]
        for c in range(PANEL):
            out[column * PANEL + c] = lower_bound(
                estimates[column * PANEL + c], squared, error + errors[c]
            )


cdef inline void bound_folds(const Table* table, Py_ssize_t row, float* out) noexcept nogil:
    """As distance_from_fold, in the frame's unit, less what rounding may have added."""
    cdef const double* folds = <double*>table.cells + cell_of(table, row, 0)
    cdef const TopK* top_k = table.top_k
    cdef Metric metric = top_k.frame.metric
    cdef double squares[PANEL]
    cdef double scales[PANEL]
    cdef double square, scale, unit = top_k.frame.unit
    cdef double kept = (1 - (top_k.frame.dim + 16) * 2.0**-50) * unit * unit
    cdef float underflow = 1e-18
    cdef Py_ssize_t column, c, query
    if not is_squared(metric):
        for c in range(table.width * PANEL):
            out[c] = lower_bound(<float>(folds[c] * unit), False, underflow)
        return
    for c in range(PANEL):
        query = table.top + min(row + c, table.height - 1)
        squares[c] = kept * (1 if metric == COSINE else top_k.queries.squares[query])
        scales[c] = 2 * unit * scale_at(top_k.queries, query, metric)
    for column in range(table.width):
        square = kept * (1 if metric == COSINE else top_k.points.squares[table.left + column])
        scale = unit * scale_at(top_k.points, table.left + column, metric)
        for c in range(PANEL):
            out[column * PANEL + c] = lower_bound(
                <float>(squares[c] + square - scales[c] * folds[column * PANEL + c] * scale),
                True, underflow,
            )


cdef inline Py_ssize_t make_keys(const Table* table, Py_ssize_t row, uint64_t lanes,
                                 int32_t* keys) noexcept nogil:
    """Keys for the columns that some lane may want; returns how many."""
    cdef float* bounds = <float*>keys
    cdef const float* limits = table.top_k.limit + table.top + row
    cdef Py_ssize_t kept = 0, column, c
    cdef int32_t line[PANEL]
    cdef uint64_t wanted
    if table.screen == NO_SCREEN:
        bound_folds(table, row, bounds)
    else:
        bound_estimates(table, row, bounds)
    if is_mirrored(table):  # Quicker than asking excluded_id about each candidate.
        for c in range(min(PANEL, table.height - row)):
            keys[(row + c) * PANEL + c] = NO_KEY
    for column in range(table.width):
        wanted = lanes_within(bounds + column * PANEL, limits)
        for c in range(PANEL):
            line[c] = make_key(bounds[column * PANEL + c], TABLE_SIDE, <int32_t>column)
        memcpy(keys + kept * PANEL, line, sizeof(line))
        kept += (wanted & lanes) != 0  # A branch here would often be mispredicted.
    clear_keys(keys, kept, round_up(kept, 4))
    return kept


cdef inline Py_ssize_t sort_depth(const Table* table) noexcept nogil:
    """Candidates enough for most queries; a coarser screen leaves more."""
    cdef Py_ssize_t k = table.top_k.output.out.k, depth = k + 2
    if table.screen == BYTES:
        return depth + k + 10
    if table.screen == SHORTS:
        return depth + k // 4 + 2
    return depth


cdef inline void select_panel(const Table* table, Py_ssize_t row, double* x) noexcept nogil:
    """Score what a panel's queries need of the table."""
    cdef int32_t keys[TABLE_SIDE * PANEL]
    cdef int32_t ordered[MAX_SORT_DEPTH * PANEL]
    cdef const TopK* top_k = table.top_k
    cdef Py_ssize_t lanes = min(PANEL, table.height - row), scored = 0, query, i, c
    cdef uint64_t unfinished = (<uint64_t>1 << lanes) - 1
    cdef Py_ssize_t width = make_keys(table, row, unfinished, keys)
    cdef Py_ssize_t depth = min(sort_depth(table), width + 1, MAX_SORT_DEPTH)
    cdef const int32_t* last = &ordered[(depth - 1) * PANEL]
    cdef Ranking ranking = Ranking(NULL, depth, TABLE_SIDE, NULL, table.left)
    while unfinished:
        clear_keys(ordered, 0, depth)
        for i in range(0, width, 4):
            insert_keys(&keys[i * PANEL], ordered, min(depth, i + 4))
        for c in range(lanes):
            if not (unfinished >> c) & 1:
                continue
            query, ranking.keys = table.top + row + c, &ordered[c]
            if table.screen == NO_SCREEN:
                insert_folds(table, row + c, ranking)
            else:
                scored += score_ranking(top_k, query, ranking, x)
            if table.top + row == 0 and scored > table.budget * lanes:
                table.gave_up.store(True)
            if table.gave_up.load():
                return
            if not needs_more_candidates(top_k, query, &ranking):
                unfinished ^= <uint64_t>1 << c
        if unfinished:
            for i in range(width):
                for c in range(PANEL):
                    if keys[i * PANEL + c] <= last[c]:
                        keys[i * PANEL + c] = NO_KEY


cdef inline void insert_folds(const Table* table, Py_ssize_t row, Ranking ranking) noexcept nogil:
    cdef TopK top_k = table.top_k[0]  # A local copy stays in registers.
    cdef const double* folds = <double*>table.cells + cell_of(table, row, 0)
    cdef Py_ssize_t query = table.top + row, candidate, place
    cdef double distance
    for place in range(ranking.depth):
        if not bound_at(&ranking, place) <= top_k.limit[query]:
            break
        candidate = candidate_at(&ranking, place)
        distance = distance_from_fold(
            folds[(candidate - ranking.first) * PANEL], top_k.queries, query, top_k.points,
            candidate, top_k.frame.metric,
        )
        insert_neighbor(&top_k, query, candidate, distance)
