# The passes over a list of nodes from which the solver is built, all classes at once.
#
# The system is (M − A) x = B, or with two hops (M − A M⁻¹ A) x = B, for a diagonal M. Clamped
# nodes keep their x. Names are those of preconditioned conjugate gradients, with z = M⁻¹ r.

cdef enum:
    AHEAD = 48  # edges between asking for a neighbour's row and using it


cdef enum Pass:
    SPREAD_X  # t = M⁻¹ A x, the first of two hops
    SPREAD_P  # t = M⁻¹ A p
    MEASURE  # residual = B − (M − A) x, in float64
    JACOBI  # x += M⁻¹ residual
    START  # r = shrink · residual;  p = z
    MULTIPLY  # q = (M − A) p
    ADVANCE  # r −= α q
    TURN  # x += α p / shrink;  p = z + β p
    FINISH  # x += α p / shrink;  p = 0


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


cdef struct Sweep:
    const System* system
    Pass kind
    bint single  # p, t, r and q hold float32
    bint from_zero  # x is zero, so MEASURE needs no product
    const int64_t* nodes
    Py_ssize_t count
    # By place in `nodes`:
    void* r
    void* q  # MEASURE leaves its residual here
    double* corrections  # the largest |M⁻¹ residual| of a node
    double* sizes  # its largest |x|
    # By class:
    double* alpha
    double* beta
    double* shrink  # brings a class's residual, however small, near 1
    const char* running
    double* sums  # two for each chunk and class


ctypedef fused Width:
    One
    Two
    Four
    Eight


cdef void sweep_chunk(void* job, Py_ssize_t chunk, int thread) noexcept nogil:
    cdef const Sweep* sweep = <Sweep*>job
    cdef Py_ssize_t classes = sweep.system.classes, first = 0
    if sweep.kind == MEASURE:
        memset(sweep.corrections + chunk * CHUNK, 0, CHUNK * sizeof(double))
        memset(sweep.sizes + chunk * CHUNK, 0, CHUNK * sizeof(double))
    while classes - first >= 8:
        first += sweep_classes(<Eight*>NULL, sweep, chunk, first)
    if classes - first >= 4:
        first += sweep_classes(<Four*>NULL, sweep, chunk, first)
    if classes - first >= 2:
        first += sweep_classes(<Two*>NULL, sweep, chunk, first)
    if classes - first >= 1:
        sweep_classes(<One*>NULL, sweep, chunk, first)


cdef Py_ssize_t sweep_classes(Width* width, const Sweep* sweep, Py_ssize_t chunk,
                              Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t c
    cdef bint running = False
    for c in range(sizeof(Width)):
        running |= sweep.running[first + c]
    if not running:
        pass
    elif sweep.kind == MEASURE:
        measure(width, sweep, chunk, first)
    elif sweep.kind == SPREAD_X:
        spread(width, sweep, chunk, first, sweep.system.x)
    elif sweep.single:
        iterate(width, sweep, chunk, first, <float*>sweep.system.p)
    else:
        iterate(width, sweep, chunk, first, <double*>sweep.system.p)
    return sizeof(Width)


cdef inline Few[real, Width] sum_neighbors(Width* width, Graph graph, Py_ssize_t node,
                                           const real* values, Py_ssize_t classes) noexcept nogil:
    """One row of A · values."""
    cdef Few[real, Width] total = Few[real, Width].zero(), row
    cdef Py_ssize_t edge, end = graph.starts[node + 1]
    cdef const int32_t* upcoming = graph.columns + (AHEAD if end + AHEAD <= graph.edges else 0)
    for edge in range(graph.starts[node], end):
        prefetch(values + upcoming[edge] * classes)
        row = Few[real, Width].load(values + graph.columns[edge] * classes)
        if graph.weights != NULL:
            row = row.times(<real>graph.weights[edge])
        total = total + row
    return total


cdef inline Py_ssize_t chunk_end(const Sweep* sweep, Py_ssize_t chunk) noexcept nogil:
    return min(sweep.count, (chunk + 1) * CHUNK)


cdef inline Few[real, Width] narrow(Width* width, const double* values, real* kind) noexcept nogil:
    cdef real rounded[8]
    cdef Py_ssize_t c
    for c in range(sizeof(Width)):
        rounded[c] = <real>values[c]
    return Few[real, Width].load(&rounded[0])


cdef inline void report(Width* width, const Sweep* sweep, Py_ssize_t chunk, Py_ssize_t place,
                        Few[real, Width] sums, real* kind) noexcept nogil:
    cdef real values[8]
    cdef Py_ssize_t c
    sums.store(&values[0])
    for c in range(sizeof(Width)):
        sweep.sums[2 * chunk * sweep.system.classes + place + c] = values[c]


cdef inline double largest_of(Width* width, Few[double, Width] few) noexcept nogil:
    cdef double values[8]
    cdef double largest = 0
    cdef Py_ssize_t c
    few.store(&values[0])
    for c in range(sizeof(Width)):
        largest = max(largest, values[c])
    return largest


cdef void spread(Width* width, const Sweep* sweep, Py_ssize_t chunk, Py_ssize_t first,
                 const real* values) noexcept nogil:
    cdef System system = sweep.system[0]
    cdef Few[real, Width] total
    cdef Py_ssize_t place, node
    for place in range(chunk * CHUNK, chunk_end(sweep, chunk)):
        node = sweep.nodes[place]
        total = sum_neighbors(width, system.graph, node, values + first, system.classes)
        total = total.times(1 / <real>system.diagonal[node])
        total.store(<real*>system.t + node * system.classes + first)


cdef void measure(Width* width, const Sweep* sweep, Py_ssize_t chunk,
                  Py_ssize_t first) noexcept nogil:
    """Sums: the squared norm of the residual, and its largest entry."""
    cdef System system = sweep.system[0]
    cdef Py_ssize_t classes = system.classes, place, node
    cdef const double* values = <double*>system.t if system.two_hops else system.x
    cdef Few[double, Width] zero = Few[double, Width].zero(), x, residual, magnitude
    cdef Few[double, Width] squares = zero, largest = zero
    cdef double inverse
    for place in range(chunk * CHUNK, chunk_end(sweep, chunk)):
        node, residual = sweep.nodes[place], zero
        inverse = system.inverse[node]
        if inverse != 0 and not sweep.from_zero:
            x = Few[double, Width].load(system.x + node * classes + first)
            residual = sum_neighbors(width, system.graph, node, values + first, classes)
            residual = residual - x.times(system.diagonal[node])
            sweep.sizes[place] = max(sweep.sizes[place], largest_of(width, x))
        if inverse != 0 and system.source_rows[node] >= 0:
            residual = residual + Few[double, Width].load(
                system.sources + system.source_rows[node] * classes + first
            )
        residual.store(<double*>sweep.q + place * classes + first)
        magnitude = residual.max(zero - residual)
        largest = largest.max(magnitude)
        squares = squares + (residual * residual).times(inverse if system.scaled_norm else 1)
        sweep.corrections[place] = max(
            sweep.corrections[place], largest_of(width, magnitude) * inverse
        )
    report(width, sweep, chunk, first, squares, system.x)
    report(width, sweep, chunk, classes + first, largest, system.x)


cdef void iterate(Width* width, const Sweep* sweep, Py_ssize_t chunk, Py_ssize_t first,
                  real* p) noexcept nogil:
    if sweep.kind == SPREAD_P:
        spread(width, sweep, chunk, first, p)
    elif sweep.kind == MULTIPLY:
        multiply(width, sweep, chunk, first, p)
    elif sweep.kind == START or sweep.kind == ADVANCE:
        update_residual(width, sweep, chunk, first, p)
    elif sweep.kind == JACOBI:
        jacobi(width, sweep, chunk, first)
    else:
        turn(width, sweep, chunk, first, p)


cdef void jacobi(Width* width, const Sweep* sweep, Py_ssize_t chunk,
                 Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t classes = sweep.system.classes, place, node, c
    for place in range(chunk * CHUNK, chunk_end(sweep, chunk)):
        node = sweep.nodes[place]
        for c in range(first, first + <Py_ssize_t>sizeof(Width)):
            sweep.system.x[node * classes + c] += (
                (<double*>sweep.q)[place * classes + c] * sweep.system.inverse[node]
            )


cdef void multiply(Width* width, const Sweep* sweep, Py_ssize_t chunk, Py_ssize_t first,
                   real* p) noexcept nogil:
    """Sums: pᵀq."""
    cdef System system = sweep.system[0]
    cdef Py_ssize_t classes = system.classes, place, node
    cdef const real* values = <real*>system.t if system.two_hops else p
    cdef real* out = <real*>sweep.q + first
    cdef Few[real, Width] pq = Few[real, Width].zero(), own, q
    for place in range(chunk * CHUNK, chunk_end(sweep, chunk)):
        node = sweep.nodes[place]
        own = Few[real, Width].load(p + node * classes + first)
        q = own.times(<real>system.diagonal[node])
        if system.inverse[node] != 0:
            q = q - sum_neighbors(width, system.graph, node, values + first, classes)
        q.store(out + place * classes)
        pq = pq + own * q
    report(width, sweep, chunk, first, pq, p)


cdef void update_residual(Width* width, const Sweep* sweep, Py_ssize_t chunk, Py_ssize_t first,
                          real* p) noexcept nogil:
    """Sums: rᵀr and rᵀz."""
    cdef Sweep local = sweep[0]  # A copy that stores cannot change stays in registers.
    cdef Py_ssize_t classes = sweep.system.classes, place, node, at
    cdef const double* inverses = sweep.system.inverse
    cdef Few[double, Width] shrink = Few[double, Width].load(local.shrink + first)
    cdef Few[real, Width] alpha = narrow(width, local.alpha + first, p), r, z
    cdef Few[real, Width] rr = Few[real, Width].zero(), rz = rr
    cdef double scaled[8]
    for place in range(chunk * CHUNK, chunk_end(sweep, chunk)):
        node, at = local.nodes[place], place * classes + first
        if local.kind == START:
            (Few[double, Width].load(<double*>local.q + at) * shrink).store(&scaled[0])
            r = narrow(width, scaled, p)
        else:
            r = Few[real, Width].load(<real*>local.r + at)
            r = r - alpha * Few[real, Width].load(<real*>local.q + at)
        z = r.times(<real>inverses[node])
        if local.kind == START:
            z.store(p + node * classes + first)
        r.store(<real*>local.r + at)
        rr, rz = rr + r * r, rz + r * z
    report(width, sweep, chunk, first, rr, p)
    report(width, sweep, chunk, classes + first, rz, p)


cdef void turn(Width* width, const Sweep* sweep, Py_ssize_t chunk, Py_ssize_t first,
               real* p) noexcept nogil:
    cdef Sweep local = sweep[0]
    cdef Py_ssize_t classes = sweep.system.classes, place, node, at, c
    cdef const double* inverses = sweep.system.inverse
    cdef double* x = sweep.system.x
    cdef Few[real, Width] beta = narrow(width, local.beta + first, p), direction
    cdef Few[double, Width] step, change
    cdef double values[8]
    for c in range(sizeof(Width)):
        values[c] = local.alpha[first + c] / local.shrink[first + c]
    step = Few[double, Width].load(&values[0])
    for place in range(chunk * CHUNK, chunk_end(sweep, chunk)):
        node = local.nodes[place]
        at, direction = node * classes + first, Few[real, Width].zero()
        for c in range(sizeof(Width)):
            values[c] = p[at + c]
        change = step * Few[double, Width].load(&values[0])
        (Few[double, Width].load(x + at) + change).store(x + at)
        if local.kind == TURN:
            direction = Few[real, Width].load(<real*>local.r + place * classes + first)
            direction = direction.times(<real>inverses[node]) + beta * Few[real, Width].load(p + at)
        direction.store(p + at)
