# One look at every edge of a CSR graph, for all that validation needs to know.

cdef enum:
    CHUNK = 512  # rows to a task; fixed, so that sums do not depend on the number of threads


cdef struct Graph:
    const int64_t* starts
    const int32_t* columns
    const double* weights  # NULL if all are 1
    Py_ssize_t edges


cdef Graph as_graph(starts, columns, weights) except *:
    return Graph(
        <int64_t*>address(starts), <int32_t*>address(columns), <double*>address(weights),
        len(columns),
    )


cdef struct Inspection:
    Graph graph
    Py_ssize_t size
    const int64_t* groups
    double* degrees
    atomic[uint64_t]* imbalance
    bint stray, unusable, weighted, loops, bridges


cdef inline uint64_t scramble(uint64_t bits) noexcept nogil:
    bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ bits >> 29) * 0xBF58476D1CE4E5B9ULL
    return bits ^ bits >> 32


cdef void inspect_chunk(void* job, Py_ssize_t chunk, int thread) noexcept nogil:
    cdef Inspection* found = <Inspection*>job
    cdef Graph graph = found.graph
    cdef const uint64_t* weight_bits = <const uint64_t*>graph.weights
    cdef uint64_t imbalance = 0, mark, i, j, size = found.size
    cdef int stray = 0, negative = 0, weighted = 0, loops = 0
    cdef Py_ssize_t edge
    cdef double degree
    for i in range(chunk * CHUNK, min(found.size, (chunk + 1) * CHUNK)):
        degree = 0
        for edge in range(graph.starts[i], graph.starts[i + 1]):
            j = <uint32_t>graph.columns[edge]
            degree += graph.weights[edge]
            stray |= j >= size
            negative |= graph.weights[edge] < 0
            weighted |= weight_bits[edge] != 0x3FF0000000000000ULL
            loops |= i == j
            # An edge's hash cancels its mirror image's, which tests symmetry with no transpose.
            mark = min(i, j) << 32 | max(i, j)
            mark = scramble(mark + weight_bits[edge] * 0x94D049BB133111EBULL)
            imbalance += mark * (2 * <uint64_t>(i < j) - 1)
        found.degrees[i] = degree
        negative |= not degree <= LONGEST
        if found.groups != NULL and not stray:
            for edge in range(graph.starts[i], graph.starts[i + 1]):
                if found.groups[graph.columns[edge]] != found.groups[i]:
                    found.bridges = True
    found.imbalance.fetch_add(imbalance)
    if stray:
        found.stray = True
    if negative:
        found.unusable = True
    if weighted:
        found.weighted = True
    if loops:
        found.loops = True


def inspect(starts, columns, weights, groups, int n_threads):
    degrees = np.empty(len(starts) - 1)
    cdef atomic[uint64_t] imbalance
    imbalance.store(0)
    cdef Inspection found = Inspection(
        as_graph(starts, columns, weights), len(degrees), <int64_t*>address(groups),
        <double*>address(degrees), &imbalance, False, False, False, False, False,
    )
    cdef Team team = Team(n_threads, 6.0 * len(columns))
    with team, nogil:
        team.run(inspect_chunk, &found, ceil_div(found.size, CHUNK), EVERY_THREAD)
    return degrees, {
        "stray": found.stray,
        "unusable": found.unusable,
        "weighted": found.weighted,
        "loops": found.loops,
        "bridges": found.bridges,
        "asymmetric": imbalance.load() != 0,
    }
