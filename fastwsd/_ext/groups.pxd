# Shares independent groups among threads: a small group goes whole to one thread, where it stays
# in the cache, and a large one is worked on by all.

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.threads cimport ALL_THREADS, ThreadPool

ctypedef void (*GroupTask)(void* job, void* workspace, Py_ssize_t group) noexcept nogil
# Allocates what any one of `count` groups needs, for one thread of the pool or for ALL_THREADS.
ctypedef void* (*MakeWorkspace)(void* job, const int64_t* groups, Py_ssize_t count,
                                ThreadPool pool, int thread, Arena arena) except NULL

cdef enum:
    MAX_SERIAL_ROWS = 8192  # in a group that one thread takes; bounds each thread's memory


cdef struct GroupCost:
    double cycles  # roughly
    Py_ssize_t rows


cdef struct SmallGroups:
    GroupTask task
    void* job
    void** workspaces  # by thread
    const int64_t* groups


cdef inline int for_each_group(GroupTask task, void* job, MakeWorkspace make_workspace,
                               vector[GroupCost]& costs, max_threads) except -1:
    cdef Py_ssize_t group, count = costs.size()
    cdef double total = 0
    for group in range(count):
        total += costs[group].cycles
    cdef ThreadPool pool = ThreadPool(max_threads, total)
    cdef vector[int64_t] small, large
    for group in range(count):
        if costs[group].cycles * 4 * pool.size < total and costs[group].rows <= MAX_SERIAL_ROWS:
            small.push_back(group)
        else:
            large.push_back(group)
    with pool:
        if not large.empty():
            run_large_groups(task, job, make_workspace, large, pool)
        if not small.empty():
            run_small_groups(task, job, make_workspace, small, pool)
    return 0


cdef inline int run_large_groups(GroupTask task, void* job, MakeWorkspace make_workspace,
                                 vector[int64_t]& groups, ThreadPool pool) except -1:
    cdef Arena arena = Arena()
    cdef void* shared = make_workspace(job, groups.data(), groups.size(), pool, ALL_THREADS, arena)
    cdef int64_t group
    with nogil:
        for group in groups:
            task(job, shared, group)
    return 0


cdef inline int run_small_groups(GroupTask task, void* job, MakeWorkspace make_workspace,
                                 vector[int64_t]& groups, ThreadPool pool) except -1:
    cdef Arena arena = Arena()
    cdef void** workspaces = <void**>arena.empty(pool.size, sizeof(void*))
    cdef int thread
    for thread in range(pool.size):
        workspaces[thread] = make_workspace(job, groups.data(), groups.size(), pool, thread, arena)
    cdef SmallGroups small = SmallGroups(task, job, workspaces, groups.data())
    with nogil:
        pool.run(small_group_task, &small, groups.size(), ALL_THREADS)
    return 0


cdef inline void small_group_task(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef const SmallGroups* small = <SmallGroups*>job
    small.task(small.job, small.workspaces[thread], small.groups[number])
