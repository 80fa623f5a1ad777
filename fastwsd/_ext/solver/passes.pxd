# The passes over a list of nodes from which the solver is built, all classes at once.
#
# The system is (M − A) x = B, or with two hops (M − A M⁻¹ A) x = B, for a diagonal M. Clamped
# nodes keep their x. Names are those of preconditioned conjugate gradients, with z = M⁻¹ r.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from fastwsd._ext.numeric cimport real
from fastwsd._ext.simd cimport Eight, FixedVec, Four, One, Two, prefetch
from fastwsd._ext.solver.csr cimport CHUNK, Graph

cdef enum:
    PREFETCH_EDGES = 48  # edges between asking for a neighbour's row and using it


cdef enum Pass:
    HOP_X  # t = M⁻¹ A x, the first of two hops
    HOP_P  # t = M⁻¹ A p
    RESIDUAL  # residual = B − (M − A) x, in float64
    JACOBI  # x += M⁻¹ residual
    START  # r = rescale · residual;  p = z
    MULTIPLY  # q = (M − A) p
    UPDATE_R  # r −= α q
    UPDATE_P  # x += α p / rescale;  p = z + β p
    FINISH  # x += α p / rescale;  p = 0


cdef struct System:
    Graph graph
    Py_ssize_t classes
    const double* diagonal
    double* inverse  # of the diagonal; 0 for a clamped node
    const int64_t* source_rows  # each node's row of `sources`, or −1 where B is zero
    const double* sources
    bint two_hops
    bint scaled_norm  # measure residuals by rᵀ M⁻¹ r
    # By node:
    double* x
    void* p  # zero outside the nodes being solved for
    void* t


cdef struct PassState:
    const System* system
    Pass kind
    bint single  # p, t, r and q hold float32
    bint from_zero  # x is zero, so RESIDUAL needs no product
    const int64_t* nodes
    Py_ssize_t count
    # By place in `nodes`:
    void* r
    void* q  # RESIDUAL leaves its residual here
    double* corrections  # the largest |M⁻¹ residual| of a node
    double* sizes  # its largest |x|
    # By class:
    double* alpha
    double* beta
    double* rescale  # brings a class's residual, however small, near 1
    const char* running
    double* sums  # two for each chunk and class


ctypedef fused Width:
    One
    Two
    Four
    Eight


cdef inline void pass_task(void* job, Py_ssize_t chunk, int thread) noexcept nogil:
    cdef const PassState* state = <PassState*>job
    cdef Py_ssize_t classes = state.system.classes, first = 0
    if state.kind == RESIDUAL:
        memset(state.corrections + chunk * CHUNK, 0, CHUNK * sizeof(double))
        memset(state.sizes + chunk * CHUNK, 0, CHUNK * sizeof(double))
    while classes - first >= 8:
        first += pass_classes(<Eight*>NULL, state, chunk, first)
    if classes - first >= 4:
        first += pass_classes(<Four*>NULL, state, chunk, first)
    if classes - first >= 2:
        first += pass_classes(<Two*>NULL, state, chunk, first)
    if classes - first >= 1:
        pass_classes(<One*>NULL, state, chunk, first)


cdef inline Py_ssize_t pass_classes(Width* width, const PassState* state, Py_ssize_t chunk,
                                    Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t c
    cdef bint running = False
    for c in range(sizeof(Width)):
        running |= state.running[first + c]
    if not running:
        return sizeof(Width)
    if state.kind == RESIDUAL:
        compute_residual(width, state, chunk, first)
    elif state.kind == HOP_X:
        first_hop(width, state, chunk, first, state.system.x)
    elif state.single:
        cg_pass(width, state, chunk, first, <float*>state.system.p)
    else:
        cg_pass(width, state, chunk, first, <double*>state.system.p)
    return sizeof(Width)


cdef inline FixedVec[real, Width] sum_neighbors(Width* width, Graph graph, Py_ssize_t node,
                                                const real* values,
                                                Py_ssize_t classes) noexcept nogil:
    """One row of A · values."""
    cdef FixedVec[real, Width] total = FixedVec[real, Width].zero(), row
    cdef Py_ssize_t edge, end = graph.starts[node + 1]
    cdef const int32_t* upcoming = graph.columns
    if end + PREFETCH_EDGES <= graph.edges:
        upcoming += PREFETCH_EDGES
    for edge in range(graph.starts[node], end):
        prefetch(values + upcoming[edge] * classes)
        row = FixedVec[real, Width].load(values + graph.columns[edge] * classes)
        if graph.weights != NULL:
            row = row.times(<real>graph.weights[edge])
        total = total + row
    return total


cdef inline Py_ssize_t chunk_end(const PassState* state, Py_ssize_t chunk) noexcept nogil:
    return min(state.count, (chunk + 1) * CHUNK)


cdef inline FixedVec[real, Width] load_rounded(Width* width, const double* values,
                                               real* kind) noexcept nogil:
    cdef real rounded[8]
    cdef Py_ssize_t c
    for c in range(sizeof(Width)):
        rounded[c] = <real>values[c]
    return FixedVec[real, Width].load(&rounded[0])


cdef inline void store_sums(Width* width, const PassState* state, Py_ssize_t chunk,
                            Py_ssize_t place, FixedVec[real, Width] sums,
                            real* kind) noexcept nogil:
    cdef real values[8]
    cdef Py_ssize_t c
    sums.store(&values[0])
    for c in range(sizeof(Width)):
        state.sums[2 * chunk * state.system.classes + place + c] = values[c]


cdef inline double largest_of(Width* width, FixedVec[double, Width] fixed) noexcept nogil:
    cdef double values[8]
    cdef double largest = 0
    cdef Py_ssize_t c
    fixed.store(&values[0])
    for c in range(sizeof(Width)):
        largest = max(largest, values[c])
    return largest


cdef inline void first_hop(Width* width, const PassState* state, Py_ssize_t chunk, Py_ssize_t first,
                           const real* values) noexcept nogil:
    cdef System system = state.system[0]
    cdef FixedVec[real, Width] total
    cdef Py_ssize_t place, node
    for place in range(chunk * CHUNK, chunk_end(state, chunk)):
        node = state.nodes[place]
        total = sum_neighbors(width, system.graph, node, values + first, system.classes)
        total = total.times(1 / <real>system.diagonal[node])
        total.store(<real*>system.t + node * system.classes + first)


cdef inline void compute_residual(Width* width, const PassState* state, Py_ssize_t chunk,
                                  Py_ssize_t first) noexcept nogil:
    """Sums: the squared norm of the residual, and its largest entry."""
    cdef System system = state.system[0]
    cdef Py_ssize_t classes = system.classes, place, node
    cdef const double* values = <double*>system.t if system.two_hops else system.x
    cdef FixedVec[double, Width] zero = FixedVec[double, Width].zero(), x, residual, magnitude
    cdef FixedVec[double, Width] squares = zero, largest = zero
    cdef double inverse
    for place in range(chunk * CHUNK, chunk_end(state, chunk)):
        node, residual = state.nodes[place], zero
        inverse = system.inverse[node]
        if inverse != 0 and not state.from_zero:
            x = FixedVec[double, Width].load(system.x + node * classes + first)
            residual = sum_neighbors(width, system.graph, node, values + first, classes)
            residual = residual - x.times(system.diagonal[node])
            state.sizes[place] = max(state.sizes[place], largest_of(width, x))
        if inverse != 0 and system.source_rows[node] >= 0:
            residual = residual + FixedVec[double, Width].load(
                system.sources + system.source_rows[node] * classes + first
            )
        residual.store(<double*>state.q + place * classes + first)
        magnitude = residual.max(zero - residual)
        largest = largest.max(magnitude)
        squares = squares + (residual * residual).times(inverse if system.scaled_norm else 1)
        state.corrections[place] = max(
            state.corrections[place], largest_of(width, magnitude) * inverse
        )
    store_sums(width, state, chunk, first, squares, system.x)
    store_sums(width, state, chunk, classes + first, largest, system.x)


cdef inline void cg_pass(Width* width, const PassState* state, Py_ssize_t chunk, Py_ssize_t first,
                         real* p) noexcept nogil:
    if state.kind == HOP_P:
        first_hop(width, state, chunk, first, p)
    elif state.kind == MULTIPLY:
        multiply(width, state, chunk, first, p)
    elif state.kind == START or state.kind == UPDATE_R:
        update_residual(width, state, chunk, first, p)
    elif state.kind == JACOBI:
        jacobi(width, state, chunk, first)
    else:
        update_direction(width, state, chunk, first, p)


cdef inline void jacobi(Width* width, const PassState* state, Py_ssize_t chunk,
                        Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t classes = state.system.classes, place, node, c
    for place in range(chunk * CHUNK, chunk_end(state, chunk)):
        node = state.nodes[place]
        for c in range(first, first + <Py_ssize_t>sizeof(Width)):
            state.system.x[node * classes + c] += (
                (<double*>state.q)[place * classes + c] * state.system.inverse[node]
            )


cdef inline void multiply(Width* width, const PassState* state, Py_ssize_t chunk, Py_ssize_t first,
                          real* p) noexcept nogil:
    """Sums: pᵀq."""
    cdef System system = state.system[0]
    cdef Py_ssize_t classes = system.classes, place, node
    cdef const real* values = <real*>system.t if system.two_hops else p
    cdef real* out = <real*>state.q + first
    cdef FixedVec[real, Width] pq = FixedVec[real, Width].zero(), own, q
    for place in range(chunk * CHUNK, chunk_end(state, chunk)):
        node = state.nodes[place]
        own = FixedVec[real, Width].load(p + node * classes + first)
        q = own.times(<real>system.diagonal[node])
        if system.inverse[node] != 0:
            q = q - sum_neighbors(width, system.graph, node, values + first, classes)
        q.store(out + place * classes)
        pq = pq + own * q
    store_sums(width, state, chunk, first, pq, p)


cdef inline void update_residual(Width* width, const PassState* state, Py_ssize_t chunk,
                                 Py_ssize_t first, real* p) noexcept nogil:
    """Sums: rᵀr and rᵀz."""
    cdef PassState local = state[0]  # A copy that stores cannot change stays in registers.
    cdef Py_ssize_t classes = state.system.classes, place, node, at
    cdef const double* inverses = state.system.inverse
    cdef FixedVec[double, Width] rescale = FixedVec[double, Width].load(local.rescale + first)
    cdef FixedVec[real, Width] alpha = load_rounded(width, local.alpha + first, p), r, z
    cdef FixedVec[real, Width] rr = FixedVec[real, Width].zero(), rz = rr
    cdef double scaled[8]
    for place in range(chunk * CHUNK, chunk_end(state, chunk)):
        node, at = local.nodes[place], place * classes + first
        if local.kind == START:
            (FixedVec[double, Width].load(<double*>local.q + at) * rescale).store(&scaled[0])
            r = load_rounded(width, scaled, p)
        else:
            r = FixedVec[real, Width].load(<real*>local.r + at)
            r = r - alpha * FixedVec[real, Width].load(<real*>local.q + at)
        z = r.times(<real>inverses[node])
        if local.kind == START:
            z.store(p + node * classes + first)
        r.store(<real*>local.r + at)
        rr, rz = rr + r * r, rz + r * z
    store_sums(width, state, chunk, first, rr, p)
    store_sums(width, state, chunk, classes + first, rz, p)


cdef inline void update_direction(Width* width, const PassState* state, Py_ssize_t chunk,
                                  Py_ssize_t first, real* p) noexcept nogil:
    cdef PassState local = state[0]
    cdef Py_ssize_t classes = state.system.classes, place, node, at, c
    cdef const double* inverses = state.system.inverse
    cdef double* x = state.system.x
    cdef FixedVec[real, Width] beta = load_rounded(width, local.beta + first, p), direction
    cdef FixedVec[double, Width] step, change
    cdef double values[8]
    for c in range(sizeof(Width)):
        values[c] = local.alpha[first + c] / local.rescale[first + c]
    step = FixedVec[double, Width].load(&values[0])
    for place in range(chunk * CHUNK, chunk_end(state, chunk)):
        node = local.nodes[place]
        at, direction = node * classes + first, FixedVec[real, Width].zero()
        for c in range(sizeof(Width)):
            values[c] = p[at + c]
        change = step * FixedVec[double, Width].load(&values[0])
        (FixedVec[double, Width].load(x + at) + change).store(x + at)
        if local.kind == UPDATE_P:
            direction = FixedVec[real, Width].load(<real*>local.r + place * classes + first)
            direction = direction.times(<real>inverses[node])
            direction = direction + beta * FixedVec[real, Width].load(p + at)
        direction.store(p + at)
