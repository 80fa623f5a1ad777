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
    point_order, point_starts = points
    query_order, query_starts = points if Q is None else queries
    distances = np.empty((len(query_order), k))
    neighbours = np.empty((len(query_order), k), np.int64)
    cdef SearchJob job = SearchJob(
        <int64_t*>address(point_order), <int64_t*>address(point_starts),
        <int64_t*>address(query_order), <int64_t*>address(query_starts), True,
    )
    cdef vector[Load] loads
    cdef Py_ssize_t group, n_points, n_queries
    cdef double cycles_per_pair = (X.shape[1] + 64) / 64
    for group in range(len(point_starts) - 1):
        n_points = job.point_starts[group + 1] - job.point_starts[group]
        n_queries = job.query_starts[group + 1] - job.query_starts[group]
        loads.push_back(
            Load(cycles_per_pair * (n_points + 16 * k) * (n_queries + 64), n_points + n_queries)
        )

    def make_search(Team team, int thread, groups):
        cdef Search search = Search()
        search.prepare(&job, groups, X, Q, metric, screen, distances, neighbours, team, thread)
        return search

    for_each_group(search_group, &job, make_search, loads, n_threads)
    if not job.finite:
        raise NotFinite
    return distances, neighbours
