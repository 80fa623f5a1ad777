# The k-NN entry point: a search for each group, whole or in slabs.

cdef struct SearchJob:
    const Part* groups
    Results out
    bint finite


cdef void search_group(void* job, void* search, Py_ssize_t group) noexcept nogil:
    cdef SearchJob* shared = <SearchJob*>job
    cdef const Part* part = shared.groups + group
    if not (<Search>search).find(part, Goal(shared.out, part.queries, NULL)):
        shared.finite = False


cdef bint search_groups(vector[Part]& groups, X, Q, Screen screen, Results out,
                        int n_threads) except -1:
    """False if a vector is not finite."""
    cdef SearchJob job = SearchJob(groups.data(), out, True)
    cdef vector[Load] loads
    cdef Part group
    for group in groups:
        loads.push_back(Load(least_cycles(&group.shape), group.shape.points + group.shape.queries))

    def make_search(Team team, int thread, numbers):
        cdef Search search = Search()
        search.prepare(job.groups, numbers, X, Q, screen, team, thread)
        return search

    for_each_group(search_group, &job, make_search, loads, n_threads)
    return job.finite


cdef inline bint goes_direct(const Shape* shape, Screen screen) noexcept:
    if shape.points == 0 or shape.queries == 0:  # A whole search checks the other side's rows.
        return False
    if screen != ADAPTIVE:
        return screen == DIRECT
    return direct_cycles(shape) < (slab_cycles(shape) if fits_slabs(shape) else least_cycles(shape))


cdef inline void spread_first_panel(int64_t* ids, Py_ssize_t count) noexcept:
    """Put rows from all over into the first panel, which makes it a fair trial of a screen."""
    cdef Py_ssize_t i, spaced
    if count > PANEL:
        for i in range(PANEL):
            spaced = i * (count // PANEL)
            ids[i], ids[spaced] = ids[spaced], ids[i]


def kneighbors(X, Q, Py_ssize_t k, Metric metric, Screen screen, points, queries, int n_threads):
    cdef Py_ssize_t count = len(X if Q is None else Q), group
    cdef int64_t[2] all_points = [0, len(X)], all_queries = [0, count]
    cdef const int64_t* point_starts = all_points
    cdef const int64_t* query_starts = all_queries
    cdef int64_t* point_ids
    cdef int64_t* query_ids
    cdef Arena arena = Arena()
    if points is None:
        point_ids = every_row(len(X), arena)
        query_ids = point_ids if Q is None else every_row(count, arena)
    else:
        queries = points if Q is None else queries
        point_ids, point_starts = <int64_t*>address(points[0]), <int64_t*>address(points[1])
        query_ids, query_starts = <int64_t*>address(queries[0]), <int64_t*>address(queries[1])
    distances, neighbors = np.empty((count, k)), np.empty((count, k), np.int64)
    cdef Results out = Results(<double*>address(distances), <int64_t*>address(neighbors), k)

    cdef vector[Part] direct, sliced, whole
    cdef Part part = Part(Shape(0, 0, X.shape[1], k, metric, Q is None), NULL, NULL)
    for group in range(1 if points is None else len(points[1]) - 1):
        part.points, part.queries = point_ids + point_starts[group], query_ids + query_starts[group]
        part.shape.points = point_starts[group + 1] - point_starts[group]
        part.shape.queries = query_starts[group + 1] - query_starts[group]
        spread_first_panel(part.queries, part.shape.queries)
        if goes_direct(&part.shape, screen):
            direct.push_back(part)
        elif fits_slabs(&part.shape) and part.shape.points > SIDE:
            sliced.push_back(part)
        else:
            whole.push_back(part)
    if not (
        (direct.empty() or search_slabs(direct, X, Q, DIRECT, out, n_threads, arena))
        and (sliced.empty() or search_slabs(sliced, X, Q, screen, out, n_threads, arena))
        and (whole.empty() or search_groups(whole, X, Q, screen, out, n_threads))
    ):
        raise NotFinite
    return distances, neighbors
