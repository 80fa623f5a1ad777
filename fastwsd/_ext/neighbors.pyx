"""Exact k-NN: a search for each group, whole or in slabs. The steps are in knn/."""

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.groups cimport GroupCost, for_each_group
from fastwsd._ext.knn.costs cimport TABLE_SIDE, Shape, direct_cycles, least_cycles, slab_cycles
from fastwsd._ext.knn.screen cimport ADAPTIVE, DIRECT, Screen
from fastwsd._ext.knn.search cimport Request, Search, Subproblem, find_neighbors, make_search
from fastwsd._ext.knn.slabs cimport fits_slabs, search_slabs
from fastwsd._ext.knn.topk cimport NeighborRows, Output
from fastwsd._ext.numeric cimport real
from fastwsd._ext.points cimport Metric, as_matrix
from fastwsd._ext.simd cimport INSTRUCTION_SET, PANEL
from fastwsd._ext.threads cimport ThreadPool

import numpy as np

PATH = INSTRUCTION_SET.decode()


cdef struct Partition:  # Group g is the rows order[starts[g]:starts[g + 1]].
    int64_t* order
    const int64_t* starts
    Py_ssize_t groups


cdef struct WholeGroups:
    const Request* request
    const Subproblem* groups
    NeighborRows out
    bint finite


def search(const real[:, ::1] X, const real[:, ::1] Q, Py_ssize_t k, Metric metric, Screen screen,
           point_groups, query_groups, max_threads):
    cdef Request request
    request.points = as_matrix(X)
    request.queries = request.points if Q is None else as_matrix(Q)
    request.symmetric = Q is None
    request.screen = screen
    return answer(request, k, metric, point_groups, query_groups, max_threads)


cdef tuple answer(Request request, Py_ssize_t k, Metric metric, point_groups, query_groups,
                  max_threads):
    cdef Arena arena = Arena()
    cdef Partition points = as_partition(point_groups, request.points.rows, arena)
    cdef Partition queries = points
    if not request.symmetric:
        queries = as_partition(query_groups, request.queries.rows, arena)
    size = request.queries.rows, k
    distances, neighbors = np.empty(size), np.empty(size, np.int64)
    cdef double[:, ::1] distance_view = distances
    cdef int64_t[:, ::1] neighbor_view = neighbors
    cdef NeighborRows out = NeighborRows(&distance_view[0, 0], &neighbor_view[0, 0], k)

    cdef vector[Subproblem] direct, sliced, whole
    cdef Subproblem part
    cdef Py_ssize_t group
    part.shape = Shape(0, 0, request.points.dim, k, metric, request.symmetric)
    for group in range(points.groups):
        part.points = points.order + points.starts[group]
        part.queries = queries.order + queries.starts[group]
        part.shape.points = points.starts[group + 1] - points.starts[group]
        part.shape.queries = queries.starts[group + 1] - queries.starts[group]
        spread_first_panel(part.queries, part.shape.queries)
        if prefers_direct(&part.shape, request.screen):
            direct.push_back(part)
        elif fits_slabs(&part.shape) and part.shape.points > TABLE_SIDE:
            sliced.push_back(part)
        else:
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


cdef Partition as_partition(groups, Py_ssize_t rows, Arena arena) except *:
    """From a pair of arrays, which the caller keeps alive, or from None for one group."""
    if groups is not None:
        return view_partition(groups[0], groups[1])
    cdef int64_t* starts = <int64_t*>arena.empty(2, sizeof(int64_t))
    starts[0], starts[1] = 0, rows
    return Partition(arena.arange(rows), starts, 1)


cdef Partition view_partition(int64_t[::1] order, const int64_t[::1] starts) noexcept:
    return Partition(&order[0], &starts[0], starts.shape[0] - 1)


cdef inline bint prefers_direct(const Shape* shape, Screen screen) noexcept:
    if shape.points == 0 or shape.queries == 0:  # A whole search checks the other side's rows.
        return False
    if screen != ADAPTIVE:
        return screen == DIRECT
    if fits_slabs(shape):
        return direct_cycles(shape) < slab_cycles(shape)
    return direct_cycles(shape) < least_cycles(shape)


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
