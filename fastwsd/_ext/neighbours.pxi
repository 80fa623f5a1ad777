# The k-NN entry point: a search for each group.

cdef struct SearchJob:
    int64_t* points
    const int64_t* point_starts
    int64_t* queries
    const int64_t* query_starts
    bint finite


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
    point_counts = point_starts[1:] - point_starts[:len(point_starts) - 1]
    query_counts = query_starts[1:] - query_starts[:len(query_starts) - 1]
    distances = np.empty((len(query_order), k))
    neighbours = np.empty((len(query_order), k), np.int64)
    cdef SearchJob job = SearchJob(
        <int64_t*>address(point_order), <int64_t*>address(point_starts),
        <int64_t*>address(query_order), <int64_t*>address(query_starts), True,
    )
    cycles = (point_counts + 16 * k) * (query_counts + 64) * ((X.shape[1] + 64) / 64)

    def make_search(team, thread, groups):
        return Search(X, Q, metric, screen, distances, neighbours, team, thread,
                      point_counts[groups], query_counts[groups])

    for_each_group(search_group, &job, make_search, cycles, point_counts + query_counts, n_threads)
    if not job.finite:
        raise NotFinite
    return distances, neighbours
