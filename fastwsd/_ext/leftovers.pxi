# Queries whose shortlists proved too short are gathered, and searched again in tables. The
# neighbours that they did find set their limits, so little is left to score.

cdef enum:
    LEFTOVERS = 128  # at a time


cdef struct Leftovers:
    Table table
    Nearest best
    Copy copy
    int64_t ids[LEFTOVERS]
    double ceilings[LEFTOVERS]


cdef void search_leftovers(const Table* table, Copy room, Screen screen) noexcept nogil:
    cdef const Nearest* best = table.best
    cdef Py_ssize_t query = 0, count
    cdef Leftovers left
    left.table, left.best, left.copy = table[0], best[0], room
    left.table.best, left.table.queries, left.table.screen = &left.best, &left.copy, screen
    left.best.queries, left.best.symmetric = &left.copy.points, False
    left.best.goal = Goal(best.goal.out, &left.ids[0], &left.ceilings[0])
    left.copy.points.ids = &left.ids[0]
    # A batch reuses the first positions of the arrays by query, which have been read by then.
    while query < best.queries.count and not is_stopped(table.runner):
        count = 0
        while query < best.queries.count and count < LEFTOVERS:
            if not best.settled[query].load():
                left.ids[count] = best.queries.ids[query]
                left.ceilings[count] = neighbors_of(best, query).distances[best.goal.out.k - 1]
                count += 1
            query += 1
        left.copy.points.count = count
        share_out(table.runner, copy_leftovers, &left, ceil_div(count, PANEL))
        search_tables(&left.table, screen, INFINITY)


cdef void copy_leftovers(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Leftovers* left = <Leftovers*>job
    cdef float* scratch = <float*>scratch_of(left.table.runner, thread)
    measure_panel(&left.copy.points, panel)
    copy_panel(&left.copy, panel, left.best.frame, left.table.screen, scratch)
    clear_nearest(&left.best, panel)
