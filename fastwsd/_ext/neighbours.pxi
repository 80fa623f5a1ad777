# The k-NN entry point: a search for each group.

cdef void search_group(void* job, void* search, Py_ssize_t group) noexcept nogil:
    cdef SearchJob* rows = <SearchJob*>job
    cdef const int64_t* points = rows.point_starts + group
    cdef const int64_t* queries = rows.query_starts + group
    if not (<Search>search).find(
        rows.points + points[0], points[1] - points[0],
        rows.queries + queries[0], queries[1] - queries[0],
    ):
        rows.finite = False


def kneighbors(X, Q, Py_ssize_t k, Metric metric, Screen screen, points, queries, int n_threads):
    cdef Py_ssize_t count = len(X if Q is None else Q)
    cdef int64_t[2] all_points = [0, len(X)], all_queries = [0, count]
    cdef Arena arena = Arena()
    distances, neighbours = np.empty((count, k)), np.empty((count, k), np.int64)
    cdef SearchJob job = SearchJob(NULL, &all_points[0], NULL, &all_queries[0], True)
    if points is None:
        job.points = every_row(len(X), arena)
        job.queries = job.points if Q is None else every_row(count, arena)
    else:
        queries = points if Q is None else queries
        job.points, job.point_starts = <int64_t*>address(points[0]), <int64_t*>address(points[1])
        job.queries, job.query_starts = <int64_t*>address(queries[0]), <int64_t*>address(queries[1])
    cdef vector[Load] loads
    cdef Py_ssize_t group, n_points, n_queries
    cdef Shape shape = Shape(0, 0, X.shape[1], k, metric, Q is None)
    cdef double cycles
    for group in range(1 if points is None else len(points[1]) - 1):
        n_points = job.point_starts[group + 1] - job.point_starts[group]
        n_queries = job.query_starts[group + 1] - job.query_starts[group]
        shape.queries, shape.points = n_queries, n_points
        cycles = min(search_cycles(&shape, BYTES), search_cycles(&shape, NO_SCREEN))
        loads.push_back(Load(cycles, n_points + n_queries))

    def make_search(Team team, int thread, groups):
        cdef Search search = Search()
        search.prepare(&job, groups, X, Q, metric, screen, distances, neighbours, team, thread)
        return search

    for_each_group(search_group, &job, make_search, loads, n_threads)
    if not job.finite:
        raise NotFinite
    return distances, neighbours
