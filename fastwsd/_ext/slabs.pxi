# A few queries are searched a slab of rows at a time, so that each row is read from memory once and
# no copy leaves the cache. A slab starts from the distances found so far, and its neighbours are
# merged into the result.

cdef enum:
    SLAB_QUERIES = 128  # the most at a time


cdef struct Slabs:
    const Part* parts
    Runner runner
    Results out
    Flag* merging  # guards `out`
    bint finite


cdef struct SlabRoom:  # one thread's
    Direct* direct  # or NULL, and then slabs are packed
    void* search
    double distances[PAIRS]
    int64_t neighbors[PAIRS]
    int64_t rows[SLAB_QUERIES]  # 0, 1, 2…
    double ceilings[SLAB_QUERIES]


cdef inline bint fits_slabs(const Shape* shape) noexcept:
    return not shape.symmetric and 0 < shape.queries <= min(SLAB_QUERIES, PAIRS // shape.k)


cdef bint search_slabs(vector[Part]& groups, X, Q, Screen screen, Results out,
                       int n_threads, Arena arena) except -1:
    """False if a vector is not finite."""
    cdef Part group
    cdef double cycles = 0
    for group in groups:
        cycles += direct_cycles(&group.shape) if screen == DIRECT else slab_cycles(&group.shape)
    cdef Team team = Team(n_threads, cycles)
    cdef vector[Part] parts
    for group in groups:
        add_slabs(parts, group, screen, &out, cycles / (4 * team.size - 3))
    cdef Flag merging
    merging.store(False)
    cdef Runner runner = make_runner(team, EVERY_THREAD, whole_lines(sizeof(SlabRoom)), arena)
    cdef Slabs slabs = Slabs(parts.data(), runner, out, &merging, True)
    cdef SlabRoom* room
    cdef Search search
    cdef int thread, query
    searches = []
    for thread in range(team.size):
        room = <SlabRoom*>scratch_of(&runner, thread)
        for query in range(SLAB_QUERIES):
            room.rows[query] = query
        room.direct = make_direct(X, Q, &group.shape, arena) if screen == DIRECT else NULL
        if screen != DIRECT:
            search = Search()
            search.prepare(parts.data(), range(parts.size()), X, Q, screen, team, thread)
            searches.append(search)
            room.search = <void*>search
    with team, nogil:
        team.run(search_slab, &slabs, parts.size(), EVERY_THREAD)
    return slabs.finite


cdef int add_slabs(vector[Part]& parts, Part group, Screen screen, const Results* out,
                   double cycles) except -1:
    """Split a group; a direct slab takes at most about so many cycles."""
    cdef Part slab = group
    cdef Py_ssize_t most = FEW if screen == DIRECT else SLAB_QUERIES, rows = SIDE, batch, number
    cycles = min(cycles, 20e6)  # Ctrl-C waits for a slab.
    for number in range(group.shape.queries):
        clear_row(row_of(out, group.queries[number]))
    for batch in range(ceil_div(group.shape.queries, most)):
        slab.queries, slab.shape = group.queries + batch * most, group.shape
        slab.shape.queries = min(most, group.shape.queries - batch * most)
        if screen == DIRECT:
            rows = <Py_ssize_t>(group.shape.points * cycles / direct_cycles(&slab.shape)) + 64
            rows = min(rows, PAIRS // slab.shape.queries)
        for number in range(ceil_div(group.shape.points, rows)):
            slab.points = group.points + number * rows
            slab.shape.points = min(rows, group.shape.points - number * rows)
            slab.shape.k = group.shape.k // (number + 1)  # Ever fewer beat the best so far.
            parts.push_back(slab)
    return 0


cdef void search_slab(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef Slabs* slabs = <Slabs*>job
    cdef const Part* slab = slabs.parts + number
    cdef SlabRoom* room = <SlabRoom*>scratch_of(&slabs.runner, thread)
    cdef Py_ssize_t k = slabs.out.k, query
    cdef Results found = Results(&room.distances[0], &room.neighbors[0], min(k, slab.shape.points))
    cdef Goal goal = Goal(found, &room.rows[0], &room.ceilings[0])
    acquire(slabs.merging)
    for query in range(slab.shape.queries):
        room.ceilings[query] = row_of(&slabs.out, slab.queries[query]).distances[k - 1]
    slabs.merging.store(False)
    if not (
        search_directly(room.direct, slab, goal) if room.direct
        else (<Search>room.search).find(slab, goal)
    ):
        slabs.finite = False
        return
    acquire(slabs.merging)
    for query in range(slab.shape.queries):
        merge_rows(row_of(&found, query), row_of(&slabs.out, slab.queries[query]))
    slabs.merging.store(False)


cdef void merge_rows(Results new, Results row) noexcept nogil:
    """Keep the best of both in `row`."""
    cdef Py_ssize_t taken = 0, kept = row.k
    while taken < new.k and comes_first(new, taken, row, kept - 1):
        taken, kept = taken + 1, kept - 1
    cdef Results source
    cdef Py_ssize_t place
    while taken:
        if kept and comes_first(new, taken - 1, row, kept - 1):
            kept -= 1
            source, place = row, kept
        else:
            taken -= 1
            source, place = new, taken
        row.distances[taken + kept] = source.distances[place]
        row.neighbors[taken + kept] = source.neighbors[place]


cdef inline bint comes_first(Results a, Py_ssize_t i, Results b, Py_ssize_t j) noexcept nogil:
    return precedes(a.distances[i], a.neighbors[i], b.distances[j], b.neighbors[j])
