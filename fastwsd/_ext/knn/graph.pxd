# Joins lists of neighbours into a symmetric graph, in compressed sparse rows with sorted columns.

from libc.stdint cimport int32_t, int64_t

from fastwsd._ext.arena cimport Arena


cdef struct Edges:  # by node
    int64_t* starts
    int32_t* columns
    double* weights  # NULL if all are 1


cdef inline Edges list_both_ways(const int64_t* neighbors, const double* weights, Py_ssize_t size,
                                 Py_ssize_t k, Arena arena) except *:
    """Each edge at both of its ends, unsorted. A negative neighbour is none."""
    cdef int64_t* starts = <int64_t*>arena.zeros(size + 2, sizeof(int64_t))
    cdef int64_t* ends = starts + 1  # Filling the rows moves each of these from start to end.
    cdef Edges edges = Edges(starts, <int32_t*>arena.empty(2 * size * k, sizeof(int32_t)), NULL)
    cdef Py_ssize_t i, j, place
    if weights:
        edges.weights = <double*>arena.empty(2 * size * k, sizeof(double))
    with nogil:
        for i in range(size):
            for place in range(i * k, (i + 1) * k):
                if neighbors[place] >= 0:
                    ends[i + 1] += 1
                    ends[neighbors[place] + 1] += 1
        for i in range(size):
            ends[i + 1] += ends[i]
        for i in range(size):
            for place in range(i * k, (i + 1) * k):
                j = neighbors[place]
                if j < 0:
                    continue
                edges.columns[ends[i]], edges.columns[ends[j]] = <int32_t>j, <int32_t>i
                if weights:
                    edges.weights[ends[i]] = edges.weights[ends[j]] = weights[place]
                ends[i] += 1
                ends[j] += 1
    return edges


cdef inline void count_distinct(Edges edges, Py_ssize_t size, int64_t* last_seen,
                                int64_t* starts) noexcept nogil:
    """The rows' starts, once each mutual pair is one edge. `last_seen` is scratch, by node."""
    cdef Py_ssize_t i, edge
    for i in range(size):
        last_seen[i] = -1
    starts[0] = 0
    for i in range(size):
        starts[i + 1] = starts[i]
        for edge in range(edges.starts[i], edges.starts[i + 1]):
            starts[i + 1] += last_seen[edges.columns[edge]] != i
            last_seen[edges.columns[edge]] = i


cdef inline void merge_edges(Edges edges, Py_ssize_t size, int64_t* ends,
                             Edges graph) noexcept nogil:
    """Average the two directions into zeroed weights. `ends` is scratch, by node.

    The edges are symmetric, so transposing them only sorts each row.
    """
    cdef Py_ssize_t i, j, edge
    for i in range(size):
        ends[i] = graph.starts[i]
    for i in range(size):
        for edge in range(edges.starts[i], edges.starts[i + 1]):
            j = edges.columns[edge]
            ends[j] += ends[j] == graph.starts[j] or graph.columns[ends[j] - 1] != i
            graph.columns[ends[j] - 1] = <int32_t>i
            if edges.weights:
                graph.weights[ends[j] - 1] += edges.weights[edge] / 2
