# A graph in compressed sparse rows, read where it lies.

from libc.stdint cimport int32_t, int64_t

cdef enum:
    CHUNK = 512  # rows to a task; fixed, so that sums do not depend on the number of threads


cdef struct Graph:
    const int64_t* starts
    const int32_t* columns
    const double* weights  # NULL if all are 1
    Py_ssize_t edges


cdef inline Graph as_graph(const int64_t[::1] starts, const int32_t[::1] columns,
                           const double[::1] weights) noexcept:
    cdef Graph graph = Graph(&starts[0], &columns[0], NULL, columns.shape[0])
    if weights is not None:
        graph.weights = &weights[0]
    return graph
