# One look at every edge of a graph, for all that validation needs to know.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp.atomic cimport atomic

from fastwsd._ext.numeric cimport MAX_NORM
from fastwsd._ext.solver.csr cimport CHUNK, Graph


cdef struct Inspection:
    Graph graph
    Py_ssize_t size
    const int64_t* groups
    double* degrees
    atomic[uint64_t]* imbalance
    bint out_of_range, bad_weights, weighted, self_loops, cross_group


cdef inline uint64_t mix_bits(uint64_t bits) noexcept nogil:
    bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ bits >> 29) * 0xBF58476D1CE4E5B9ULL
    return bits ^ bits >> 32


cdef inline void inspect_task(void* job, Py_ssize_t chunk, int thread) noexcept nogil:
    cdef Inspection* found = <Inspection*>job
    cdef Graph graph = found.graph
    cdef const uint64_t* weight_bits = <const uint64_t*>graph.weights
    cdef uint64_t imbalance = 0, edge_hash, i, j, size = found.size
    cdef int out_of_range = 0, negative = 0, weighted = 0, self_loops = 0
    cdef Py_ssize_t edge
    cdef double degree
    for i in range(chunk * CHUNK, min(found.size, (chunk + 1) * CHUNK)):
        degree = 0
        for edge in range(graph.starts[i], graph.starts[i + 1]):
            j = <uint32_t>graph.columns[edge]
            degree += graph.weights[edge]
            out_of_range |= j >= size
            negative |= graph.weights[edge] < 0
            weighted |= weight_bits[edge] != 0x3FF0000000000000ULL
            self_loops |= i == j
            # An edge's hash cancels its mirror image's, which tests symmetry with no transpose.
            edge_hash = min(i, j) << 32 | max(i, j)
            edge_hash = mix_bits(edge_hash + weight_bits[edge] * 0x94D049BB133111EBULL)
            imbalance += edge_hash * (2 * <uint64_t>(i < j) - 1)
        found.degrees[i] = degree
        negative |= not degree <= MAX_NORM
        if found.groups != NULL and not out_of_range:
            for edge in range(graph.starts[i], graph.starts[i + 1]):
                if found.groups[graph.columns[edge]] != found.groups[i]:
                    found.cross_group = True
    found.imbalance.fetch_add(imbalance)
    if out_of_range:
        found.out_of_range = True
    if negative:
        found.bad_weights = True
    if weighted:
        found.weighted = True
    if self_loops:
        found.self_loops = True
