"""Exact k-NN: a search for each group, whole or in slabs, and its graph. The steps are in knn/."""

from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from fastwsd._ext.arena cimport Arena, address_of
from fastwsd._ext.groups cimport GroupCost, for_each_group
from fastwsd._ext.knn.costs cimport Shape, direct_cycles, least_cycles, slab_cycles
from fastwsd._ext.knn.graph cimport Edges, count_distinct, list_both_ways, merge_edges
from fastwsd._ext.knn.screen cimport ADAPTIVE, DIRECT, Screen
from fastwsd._ext.knn.search cimport Request, Search, Subproblem, find_neighbors, make_search
from fastwsd._ext.knn.slabs cimport fits_slabs, prefers_slabs, search_slabs
from fastwsd._ext.knn.topk cimport NeighborRows, Output
from fastwsd._ext.points cimport Metric, as_matrix
from fastwsd._ext.simd cimport INSTRUCTION_SET, PANEL
from fastwsd._ext.threads cimport CYCLES_PER_THREAD, HANDOVER_CYCLES, ThreadPool, useful_threads

import numpy as np

PATH = INSTRUCTION_SET.decode()

cdef object empty = np.empty, INT64 = np.dtype(np.int64)


cdef struct Partition:  # Group g is the rows order[starts[g]:starts[g + 1]].
    int64_t* order  # or NULL for one group of all rows
    const int64_t* starts
    Py_ssize_t groups


cdef struct WholeGroups:
    const Request* request
    const Subproblem* groups
    NeighborRows out
    bint finite


def search(X, Q, Py_ssize_t k, Metric metric, Screen screen, point_groups, query_groups,
           max_threads):
    cdef Request request
    request.points = as_matrix(X, NULL)
    request.queries = request.points if Q is None else as_matrix(Q, &request.points)
    request.symmetric = Q is None
    request.screen = screen
    cdef Arena arena = Arena()
    cdef Partition points = as_partition(point_groups, request.points.rows, arena)
    cdef Partition queries = points
    if not request.symmetric:
        queries = as_partition(query_groups, request.queries.rows, arena)
    size = request.queries.rows, k
    distances, neighbors = empty(size), empty(size, INT64)
    cdef NeighborRows out = NeighborRows(
        <double*>address_of(distances), <int64_t*>address_of(neighbors), k
    )

    cdef vector[Subproblem] direct, sliced, whole
    cdef Subproblem part
    cdef Py_ssize_t group
    part.first = 0
    part.shape = Shape(0, 0, request.points.dim, k, metric, request.symmetric)
    for group in range(points.groups):
        part.shape.points = points.starts[group + 1] - points.starts[group]
        part.shape.queries = queries.starts[group + 1] - queries.starts[group]
        part.queries = list_rows(&queries, group, arena)
        if prefers_direct(&part.shape, request.screen, max_threads if points.groups == 1 else 1):
            part.points = points.order + points.starts[group]  # It can do without a list.
            direct.push_back(part)
            continue
        part.points = part.queries if request.symmetric else list_rows(&points, group, arena)
        if prefers_slabs(&part.shape):
            sliced.push_back(part)
        else:
            spread_first_panel(part.queries, part.shape.queries)
            whole.push_back(part)

    cdef Request direct_request = request
    direct_request.screen = DIRECT
    if not direct.empty() and not search_slabs(direct_request, direct, out, max_threads, arena):
        raise FloatingPointError
    if not sliced.empty() and not search_slabs(request, sliced, out, max_threads, arena):
        raise FloatingPointError
    if not whole.empty() and not search_whole(request, whole, out, max_threads):
        raise FloatingPointError
    return distances, neighbors


def symmetrize(const int64_t[:, ::1] neighbors, const double[:, ::1] weights):
    cdef Py_ssize_t size = neighbors.shape[0]
    cdef Arena arena = Arena()
    cdef const double* directed = NULL
    if weights is not None:
        directed = &weights[0, 0]
    cdef Edges edges = list_both_ways(&neighbors[0, 0], directed, size, neighbors.shape[1], arena)
    cdef int64_t* scratch = <int64_t*>arena.empty(size, sizeof(int64_t))
    starts = empty(size + 1, INT64)
    cdef Edges graph = Edges(<int64_t*>address_of(starts), NULL, NULL)
    with nogil:
        count_distinct(edges, size, scratch, graph.starts)
    columns, averages = empty(graph.starts[size], np.int32), None
    graph.columns = <int32_t*>address_of(columns)
    if weights is not None:
        averages = np.zeros(graph.starts[size])
        graph.weights = <double*>address_of(averages)
    with nogil:
        merge_edges(edges, size, scratch, graph)
    return starts, columns, averages


cdef Partition as_partition(groups, Py_ssize_t rows, Arena arena) except *:
    """From a pair of arrays, which the caller keeps alive, or from None for one group."""
    if groups is not None:
        return view_partition(groups[0], groups[1])
    cdef int64_t* starts = <int64_t*>arena.empty(2, sizeof(int64_t))
    starts[0], starts[1] = 0, rows
    return Partition(NULL, starts, 1)


cdef Partition view_partition(int64_t[::1] order, const int64_t[::1] starts) noexcept:
    return Partition(&order[0], &starts[0], starts.shape[0] - 1)


cdef int64_t* list_rows(const Partition* rows, Py_ssize_t group, Arena arena) except? NULL:
    return rows.order + rows.starts[group] if rows.order else arena.arange(rows.starts[1])


cdef inline bint prefers_direct(const Shape* shape, Screen screen, max_threads) except -1:
    if shape.points == 0 or shape.queries == 0:  # A whole search checks the other side's rows.
        return False
    if screen != ADAPTIVE:
        return screen == DIRECT
    if fits_slabs(shape):
        return direct_cycles(shape) < slab_cycles(shape)
    cdef double direct = direct_cycles(shape), whole = least_cycles(shape)
    if shape.symmetric and whole < 2 * CYCLES_PER_THREAD and whole < direct < 1.6 * whole:
        # A direct search's threads share nothing, so they pay on a job too small for a table's.
        return useful_threads(max_threads, direct, HANDOVER_CYCLES) > 1
    return direct < whole


cdef inline void spread_first_panel(int64_t* ids, Py_ssize_t count) noexcept:
    """Put rows from all over into the first panel, which makes it a fair trial of a screen."""
    cdef Py_ssize_t i, spaced
    if count > PANEL:
        for i in range(PANEL):
            spaced = i * (count // PANEL)
            ids[i], ids[spaced] = ids[spaced], ids[i]


cdef bint search_whole(Request request, vector[Subproblem]& groups, NeighborRows out,
                       max_threads) except -1:
    """False if a vector is not finite."""
    cdef WholeGroups job = WholeGroups(&request, groups.data(), out, True)
    cdef vector[GroupCost] costs
    cdef Subproblem group
    for group in groups:
        costs.push_back(
            GroupCost(least_cycles(&group.shape), group.shape.points + group.shape.queries)
        )
    for_each_group(group_task, &job, make_workspace, costs, max_threads)
    return job.finite


cdef void* make_workspace(void* whole_groups, const int64_t* numbers, Py_ssize_t count,
                          ThreadPool pool, int thread, Arena arena) except NULL:
    cdef const WholeGroups* job = <WholeGroups*>whole_groups
    return make_search(job.request, job.groups, numbers, count, pool, thread, arena)


cdef void group_task(void* whole_groups, void* workspace, Py_ssize_t group) noexcept nogil:
    cdef WholeGroups* job = <WholeGroups*>whole_groups
    cdef const Subproblem* part = job.groups + group
    if not find_neighbors(<Search*>workspace, part, Output(job.out, part.queries, NULL)):
        job.finite = False
