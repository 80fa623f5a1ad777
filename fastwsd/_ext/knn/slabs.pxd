# Searches that split into parts which share no working memory, one to a thread at a time.
#
# A few queries are searched a slab of rows at a time, so that each row is read from memory once and
# no copy leaves the cache. A slab starts from the distances found so far, and its neighbours are
# merged into the result. A few rows are one slab, which the queries go through in batches.

from libc.math cimport ceil
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.knn.costs cimport (
    DIRECT_PAIRS, DIRECT_QUERIES, TABLE_SIDE, Shape, direct_cycles, slab_cycles,
)
from fastwsd._ext.knn.direct cimport Direct, make_direct, padded_pairs, search_directly
from fastwsd._ext.knn.screen cimport DIRECT
from fastwsd._ext.knn.search cimport Request, Search, Subproblem, find_neighbors, make_search
from fastwsd._ext.knn.topk cimport NeighborRows, Output, clear_row, precedes, row_of
from fastwsd._ext.numeric cimport ceil_div, round_up
from fastwsd._ext.simd cimport PANEL
from fastwsd._ext.threads cimport (
    ALL_THREADS, HANDOVER_CYCLES, AtomicFlag, ThreadPool, spin_lock, unlock,
)

cdef enum:
    SLAB_QUERIES = 128  # the most at a time, unless all rows are one slab
    MAX_FOUND = 16_384  # the most neighbours of all those, unless the search is direct
    MAX_CYCLES = 20_000_000  # of a direct slab, as Ctrl-C waits for it


cdef struct SlabScratch:  # one thread's
    Direct* direct  # or NULL, and then slabs are packed
    Search* search
    double* distances
    int64_t* neighbors


cdef struct Slabs:
    const Subproblem* parts
    Py_ssize_t complete  # So many come first, which hold all of their group's rows.
    SlabScratch* scratch  # by thread
    NeighborRows out
    const int64_t* scratch_rows  # A slab's queries take the rows of its scratch in order.
    AtomicFlag* lock  # guards `out`
    bint finite


cdef inline bint fits_slabs(const Shape* shape) noexcept:
    if shape.symmetric:
        return False
    return 0 < shape.queries <= min(SLAB_QUERIES, MAX_FOUND // shape.k)


cdef inline bint prefers_slabs(const Shape* shape) noexcept:
    """Each batch of queries packs the rows again, so they must be few beside it."""
    if shape.points > TABLE_SIDE:
        return fits_slabs(shape)
    return not shape.symmetric and shape.queries > 0 and 0 < shape.points <= SLAB_QUERIES


cdef inline bint search_slabs(Request request, vector[Subproblem]& groups, NeighborRows out,
                              max_threads, Arena arena) except -1:
    """False if a vector is not finite."""
    cdef bint direct = request.screen == DIRECT
    cdef Subproblem group
    cdef double cycles = 0, share
    for group in groups:
        cycles += group_cycles(&group.shape, direct)
    cdef ThreadPool pool = ThreadPool(max_threads, cycles, HANDOVER_CYCLES)
    cdef vector[Subproblem] parts, partial
    for group in groups:
        share = group_cycles(&group.shape, direct) / cycles
        split_group(parts, partial, group, direct, &out, <Py_ssize_t>ceil(share * pool.size))
    cdef Py_ssize_t complete = parts.size(), max_pairs = 0, max_found = 0
    for group in partial:
        parts.push_back(group)
        max_found = max(max_found, group.shape.queries * min(out.k, group.shape.points))
    for group in parts:
        max_pairs = max(max_pairs, padded_pairs(&group.shape))
    cdef AtomicFlag lock
    unlock(&lock)
    cdef const int64_t* numbers = arena.arange(max(<Py_ssize_t>parts.size(), SLAB_QUERIES))
    cdef SlabScratch* scratch = <SlabScratch*>arena.zeros(pool.size, sizeof(SlabScratch))
    cdef Slabs slabs = Slabs(parts.data(), complete, scratch, out, numbers, &lock, True)
    cdef int thread
    for thread in range(pool.size):
        scratch[thread].distances = <double*>arena.empty(max_found, sizeof(double))
        scratch[thread].neighbors = <int64_t*>arena.empty(max_found, sizeof(int64_t))
        if direct:
            scratch[thread].direct = make_direct(&request, &groups[0].shape, max_pairs, arena)
        else:
            scratch[thread].search = make_search(
                &request, parts.data(), numbers, parts.size(), pool, thread, arena
            )
    with pool, nogil:
        pool.run(slab_task, &slabs, parts.size(), ALL_THREADS)
    return slabs.finite


cdef inline double group_cycles(const Shape* shape, bint direct) noexcept:
    return direct_cycles(shape) if direct else slab_cycles(shape)


cdef inline Py_ssize_t even_share(Py_ssize_t total, Py_ssize_t most, Py_ssize_t threads,
                                  Py_ssize_t multiple) noexcept:
    """A size of about `most` or less, which gives every thread as many parts of the total."""
    return round_up(ceil_div(total, round_up(ceil_div(total, most), threads)), multiple)


cdef inline int split_group(vector[Subproblem]& complete, vector[Subproblem]& partial,
                            Subproblem group, bint direct, const NeighborRows* out,
                            Py_ssize_t threads) except -1:
    cdef Py_ssize_t points = group.shape.points, queries = group.shape.queries, batch, number
    cdef Py_ssize_t size = min(queries, DIRECT_QUERIES if direct else TABLE_SIDE), rows = TABLE_SIDE
    cdef Subproblem slab = group
    if direct:
        slab.shape.queries = size
        rows = <Py_ssize_t>(points * <double>MAX_CYCLES / direct_cycles(&slab.shape)) + PANEL
        rows = min(rows, DIRECT_PAIRS // size)
    # Slabs each find k neighbours, while batches each prepare all rows.
    if points <= rows and (queries >= 2 * threads or not direct or threads == 1):
        size, rows = even_share(queries, size, threads, 2), points
    elif direct:
        rows = even_share(points, rows, threads, PANEL)
    if rows < points:
        for number in range(queries):
            clear_row(row_of(out, group.queries[number]))
    for batch in range(ceil_div(queries, size)):
        slab.queries = group.queries + batch * size
        slab.shape.queries = min(size, queries - batch * size)
        for number in range(ceil_div(points, rows)):
            slab.first = number * rows
            slab.points = group.points + slab.first if group.points else NULL
            slab.shape.points = min(rows, points - slab.first)
            slab.shape.k = group.shape.k // (number + 1)  # Ever fewer beat the best so far.
            if rows < points:
                partial.push_back(slab)
            else:
                complete.push_back(slab)
    return 0


cdef inline void slab_task(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef Slabs* slabs = <Slabs*>job
    cdef const Subproblem* slab = slabs.parts + number
    cdef const SlabScratch* scratch = slabs.scratch + thread
    if number < slabs.complete:
        search_slab(slabs, scratch, slab, Output(slabs.out, slab.queries, NULL))
        return
    cdef Py_ssize_t k = slabs.out.k, query
    cdef double max_distances[SLAB_QUERIES]
    cdef NeighborRows found = NeighborRows(
        scratch.distances, scratch.neighbors, min(k, slab.shape.points)
    )
    spin_lock(slabs.lock)
    for query in range(slab.shape.queries):
        max_distances[query] = row_of(&slabs.out, slab.queries[query]).distances[k - 1]
    unlock(slabs.lock)
    if not search_slab(slabs, scratch, slab, Output(found, slabs.scratch_rows, &max_distances[0])):
        return
    spin_lock(slabs.lock)
    for query in range(slab.shape.queries):
        merge_rows(row_of(&found, query), row_of(&slabs.out, slab.queries[query]))
    unlock(slabs.lock)


cdef inline bint search_slab(Slabs* slabs, const SlabScratch* scratch, const Subproblem* slab,
                             Output output) noexcept nogil:
    cdef bint finite
    if scratch.direct:
        finite = search_directly(scratch.direct, slab, output)
    else:
        finite = find_neighbors(scratch.search, slab, output)
    if not finite:
        slabs.finite = False
    return finite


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
