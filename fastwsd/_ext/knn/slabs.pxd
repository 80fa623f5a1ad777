# A few queries are searched a slab of rows at a time, so that each row is read from memory once and
# no copy leaves the cache. A slab starts from the distances found so far, and its neighbours are
# merged into the result.

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from fastwsd._ext.arena cimport Arena, padded_bytes
from fastwsd._ext.knn.costs cimport DIRECT_QUERIES, TABLE_SIDE, Shape, direct_cycles, slab_cycles
from fastwsd._ext.knn.direct cimport MAX_PAIRS, Direct, make_direct, search_directly
from fastwsd._ext.knn.screen cimport DIRECT, Screen
from fastwsd._ext.knn.search cimport Request, Search, Subproblem, find_neighbors, make_search
from fastwsd._ext.knn.topk cimport NeighborRows, Output, clear_row, precedes, row_of
from fastwsd._ext.numeric cimport ceil_div
from fastwsd._ext.threads cimport (
    ALL_THREADS, AtomicFlag, Executor, ThreadPool, make_executor, scratch_of, spin_lock, unlock,
)

cdef enum:
    SLAB_QUERIES = 128  # the most at a time


cdef struct Slabs:
    const Subproblem* parts
    Executor executor
    NeighborRows out
    const int64_t* scratch_rows  # A slab's queries take the rows of its scratch in order.
    AtomicFlag* lock  # guards `out`
    bint finite


cdef struct SlabScratch:  # one thread's
    Direct* direct  # or NULL, and then slabs are packed
    Search* search
    double distances[MAX_PAIRS]
    int64_t neighbors[MAX_PAIRS]
    double max_distances[SLAB_QUERIES]


cdef inline bint fits_slabs(const Shape* shape) noexcept:
    if shape.symmetric:
        return False
    return 0 < shape.queries <= min(SLAB_QUERIES, MAX_PAIRS // shape.k)


cdef inline bint search_slabs(Request request, vector[Subproblem]& groups, NeighborRows out,
                              max_threads, Arena arena) except -1:
    """False if a vector is not finite."""
    cdef bint direct = request.screen == DIRECT
    cdef Subproblem group
    cdef double cycles = 0
    for group in groups:
        cycles += direct_cycles(&group.shape) if direct else slab_cycles(&group.shape)
    cdef ThreadPool pool = ThreadPool(max_threads, cycles)
    cdef vector[Subproblem] parts
    for group in groups:
        add_slabs(parts, group, request.screen, &out, cycles / (4 * pool.size - 3))
    cdef AtomicFlag lock
    unlock(&lock)
    cdef Executor executor = make_executor(
        pool, ALL_THREADS, padded_bytes(sizeof(SlabScratch)), arena
    )
    cdef const int64_t* numbers = arena.arange(max(<Py_ssize_t>parts.size(), SLAB_QUERIES))
    cdef Slabs slabs = Slabs(parts.data(), executor, out, numbers, &lock, True)
    cdef SlabScratch* scratch
    cdef int thread
    for thread in range(pool.size):
        scratch = <SlabScratch*>scratch_of(&executor, thread)
        scratch.direct = NULL
        if direct:
            scratch.direct = make_direct(&request, &groups[0].shape, arena)
        else:
            scratch.search = make_search(
                &request, parts.data(), numbers, parts.size(), pool, thread, arena
            )
    with pool, nogil:
        pool.run(slab_task, &slabs, parts.size(), ALL_THREADS)
    return slabs.finite


cdef inline int add_slabs(vector[Subproblem]& parts, Subproblem group, Screen screen,
                          const NeighborRows* out, double cycles) except -1:
    """Split a group; a direct slab takes at most about so many cycles."""
    cdef Subproblem slab = group
    cdef Py_ssize_t batch_size = DIRECT_QUERIES if screen == DIRECT else SLAB_QUERIES
    cdef Py_ssize_t rows = TABLE_SIDE, batch, number
    cycles = min(cycles, 20e6)  # Ctrl-C waits for a slab.
    for number in range(group.shape.queries):
        clear_row(row_of(out, group.queries[number]))
    for batch in range(ceil_div(group.shape.queries, batch_size)):
        slab.queries, slab.shape = group.queries + batch * batch_size, group.shape
        slab.shape.queries = min(batch_size, group.shape.queries - batch * batch_size)
        if screen == DIRECT:
            rows = <Py_ssize_t>(group.shape.points * cycles / direct_cycles(&slab.shape)) + 64
            rows = min(rows, MAX_PAIRS // slab.shape.queries)
        for number in range(ceil_div(group.shape.points, rows)):
            slab.points = group.points + number * rows
            slab.shape.points = min(rows, group.shape.points - number * rows)
            slab.shape.k = group.shape.k // (number + 1)  # Ever fewer beat the best so far.
            parts.push_back(slab)
    return 0


cdef inline void slab_task(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef Slabs* slabs = <Slabs*>job
    cdef const Subproblem* slab = slabs.parts + number
    cdef SlabScratch* scratch = <SlabScratch*>scratch_of(&slabs.executor, thread)
    cdef Py_ssize_t k = slabs.out.k, query
    cdef bint finite
    cdef NeighborRows found = NeighborRows(
        &scratch.distances[0], &scratch.neighbors[0], min(k, slab.shape.points)
    )
    cdef Output output = Output(found, slabs.scratch_rows, &scratch.max_distances[0])
    spin_lock(slabs.lock)
    for query in range(slab.shape.queries):
        scratch.max_distances[query] = row_of(&slabs.out, slab.queries[query]).distances[k - 1]
    unlock(slabs.lock)
    if scratch.direct:
        finite = search_directly(scratch.direct, slab, output)
    else:
        finite = find_neighbors(scratch.search, slab, output)
    if not finite:
        slabs.finite = False
        return
    spin_lock(slabs.lock)
    for query in range(slab.shape.queries):
        merge_rows(row_of(&found, query), row_of(&slabs.out, slab.queries[query]))
    unlock(slabs.lock)


cdef inline void merge_rows(NeighborRows new, NeighborRows row) noexcept nogil:
    """Keep the best of both in `row`."""
    cdef Py_ssize_t taken = 0, kept = row.k
    while taken < new.k and comes_first(new, taken, row, kept - 1):
        taken, kept = taken + 1, kept - 1
    cdef NeighborRows source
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


cdef inline bint comes_first(NeighborRows a, Py_ssize_t i, NeighborRows b,
                             Py_ssize_t j) noexcept nogil:
    return precedes(a.distances[i], a.neighbors[i], b.distances[j], b.neighbors[j])
