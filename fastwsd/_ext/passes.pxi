# The passes over a list of nodes from which the solver is built, all classes at once.
#
# The system is (M − A) x = B, or with two hops (M − A M⁻¹ A) x = B, for a diagonal M. Clamped
# nodes keep their x. Names are those of preconditioned conjugate gradients, with z = M⁻¹ r.

cdef enum Pass:
    SPREAD_X  # t = M⁻¹ A x, the first of two hops
    SPREAD_P  # t = M⁻¹ A p
    MEASURE  # residual = B − (M − A) x, in float64
    JACOBI  # x += M⁻¹ residual
    START  # r = residual / scale;  p = z
    MULTIPLY  # q = (M − A) p
    ADVANCE  # r −= α q
    TURN  # x += α scale p;  p = z + β p
    FINISH  # x += α scale p;  p = 0


cdef struct System:
    Graph graph
    Py_ssize_t classes
    const double* diagonal
    const double* inverse  # of the diagonal; 0 for a clamped node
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
    double* scale
    const char* running
    double* sums  # two for each chunk and class


# Types whose size is a number of classes, so that the compiler sees it as a constant.
cdef struct One:
    char classes[1]
cdef struct Two:
    char classes[2]
cdef struct Four:
    char classes[4]
cdef struct Eight:
    char classes[8]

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


cdef inline void sum_neighbours(Width* width, Graph graph, Py_ssize_t node, const real* values,
                                Py_ssize_t classes, real* out) noexcept nogil:
    """out = one row of A · values."""
    cdef real total[8]
    cdef const real* row
    cdef real weight
    cdef Py_ssize_t edge, c
    for c in range(sizeof(Width)):
        total[c] = 0
    if graph.weights == NULL:
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            row = values + graph.columns[edge] * classes
            for c in range(sizeof(Width)):
                total[c] += row[c]
    else:
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            row, weight = values + graph.columns[edge] * classes, <real>graph.weights[edge]
            for c in range(sizeof(Width)):
                total[c] += weight * row[c]
    for c in range(sizeof(Width)):
        out[c] = total[c]


cdef inline Py_ssize_t chunk_end(const Sweep* sweep, Py_ssize_t chunk) noexcept nogil:
    return min(sweep.count, (chunk + 1) * CHUNK)


cdef inline void fetch(Width* width, real* out, const real* values) noexcept nogil:
    """Copy a few classes. Working on local copies lets the compiler vectorise."""
    memcpy(out, values, sizeof(Width) * sizeof(real))


cdef inline void report(Width* width, const Sweep* sweep, Py_ssize_t chunk, Py_ssize_t first,
                        const real* one, const real* other) noexcept nogil:
    cdef double* sums = sweep.sums + 2 * chunk * sweep.system.classes + first
    cdef Py_ssize_t c
    for c in range(sizeof(Width)):
        sums[c], sums[sweep.system.classes + c] = one[c], other[c]


cdef void spread(Width* width, const Sweep* sweep, Py_ssize_t chunk, Py_ssize_t first,
                 const real* values) noexcept nogil:
    cdef System system = sweep.system[0]
    cdef real total[8]
    cdef real share
    cdef Py_ssize_t place, node, c
    for place in range(chunk * CHUNK, chunk_end(sweep, chunk)):
        node = sweep.nodes[place]
        sum_neighbours(width, system.graph, node, values + first, system.classes, &total[0])
        share = 1 / <real>system.diagonal[node]
        for c in range(sizeof(Width)):
            (<real*>system.t)[node * system.classes + first + c] = total[c] * share


cdef void measure(Width* width, const Sweep* sweep, Py_ssize_t chunk,
                  Py_ssize_t first) noexcept nogil:
    """Sums: the squared norm of the residual, and its largest entry."""
    cdef System system = sweep.system[0]
    cdef Py_ssize_t classes = system.classes, place, node, c
    cdef const double* values = <double*>system.t if system.two_hops else system.x
    cdef double x[8]
    cdef double residual[8]
    cdef double squares[8]
    cdef double largest[8]
    cdef double weight, diagonal, worst, size
    for c in range(sizeof(Width)):
        squares[c] = largest[c] = 0
    for place in range(chunk * CHUNK, chunk_end(sweep, chunk)):
        node = sweep.nodes[place]
        for c in range(sizeof(Width)):
            residual[c] = x[c] = 0
        if system.inverse[node] != 0:
            if not sweep.from_zero:
                sum_neighbours(width, system.graph, node, values + first, classes, &residual[0])
                fetch(width, &x[0], system.x + node * classes + first)
            if system.source_rows[node] >= 0:
                for c in range(sizeof(Width)):
                    residual[c] += system.sources[system.source_rows[node] * classes + first + c]
        weight = system.inverse[node] if system.scaled_norm else 1
        diagonal, worst, size = system.diagonal[node], 0, sweep.sizes[place]
        for c in range(sizeof(Width)):
            residual[c] -= diagonal * x[c]
            squares[c] += residual[c] * residual[c] * weight
            largest[c] = max(largest[c], fabs(residual[c]))
        for c in range(sizeof(Width)):
            worst, size = max(worst, fabs(residual[c])), max(size, x[c])
        fetch(width, <double*>sweep.q + place * classes + first, &residual[0])
        sweep.corrections[place] = max(sweep.corrections[place], worst * system.inverse[node])
        sweep.sizes[place] = size
    report(width, sweep, chunk, first, &squares[0], &largest[0])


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
    cdef Py_ssize_t classes = system.classes, place, node, c
    cdef const real* values = <real*>system.t if system.two_hops else p
    cdef real own[8]
    cdef real q[8]
    cdef real pq[8]
    cdef real diagonal
    for c in range(sizeof(Width)):
        pq[c] = 0
    for place in range(chunk * CHUNK, chunk_end(sweep, chunk)):
        node = sweep.nodes[place]
        for c in range(sizeof(Width)):
            q[c] = 0
        if system.inverse[node] != 0:
            sum_neighbours(width, system.graph, node, values + first, classes, &q[0])
        fetch(width, &own[0], p + node * classes + first)
        diagonal = <real>system.diagonal[node]
        for c in range(sizeof(Width)):
            q[c] = diagonal * own[c] - q[c]
            pq[c] += own[c] * q[c]
        fetch(width, <real*>sweep.q + place * classes + first, &q[0])
    report(width, sweep, chunk, first, &pq[0], &pq[0])


cdef void update_residual(Width* width, const Sweep* sweep, Py_ssize_t chunk, Py_ssize_t first,
                          real* p) noexcept nogil:
    """Sums: rᵀr and rᵀz."""
    cdef Py_ssize_t classes = sweep.system.classes, place, node, at, c
    cdef const double* inverses = sweep.system.inverse
    cdef bint start = sweep.kind == START
    cdef double shrink[8]
    cdef real alpha[8]
    cdef real r[8]
    cdef real rr[8]
    cdef real rz[8]
    cdef real inverse
    for c in range(sizeof(Width)):
        alpha[c], shrink[c] = <real>sweep.alpha[first + c], 1 / sweep.scale[first + c]
        rr[c] = rz[c] = 0
    for place in range(chunk * CHUNK, chunk_end(sweep, chunk)):
        node, at = sweep.nodes[place], place * classes + first
        inverse = <real>inverses[node]
        if start:
            for c in range(sizeof(Width)):
                r[c] = <real>((<double*>sweep.q)[at + c] * shrink[c])
            for c in range(sizeof(Width)):
                p[node * classes + first + c] = r[c] * inverse
        else:
            for c in range(sizeof(Width)):
                r[c] = (<real*>sweep.r)[at + c] - alpha[c] * (<real*>sweep.q)[at + c]
        fetch(width, <real*>sweep.r + at, &r[0])
        for c in range(sizeof(Width)):
            rr[c] += r[c] * r[c]
            rz[c] += r[c] * r[c] * inverse
    report(width, sweep, chunk, first, &rr[0], &rz[0])


cdef void turn(Width* width, const Sweep* sweep, Py_ssize_t chunk, Py_ssize_t first,
               real* p) noexcept nogil:
    cdef Py_ssize_t classes = sweep.system.classes, place, node, at, c
    cdef const double* inverses = sweep.system.inverse
    cdef double* x = sweep.system.x
    cdef double step[8]
    cdef real beta[8]
    cdef real own[8]
    cdef real inverse
    cdef bint finish = sweep.kind == FINISH
    for c in range(sizeof(Width)):
        step[c] = sweep.alpha[first + c] * sweep.scale[first + c]
        beta[c] = <real>sweep.beta[first + c]
    for place in range(chunk * CHUNK, chunk_end(sweep, chunk)):
        node = sweep.nodes[place]
        at, inverse = node * classes + first, <real>inverses[node]
        fetch(width, &own[0], p + at)
        for c in range(sizeof(Width)):
            x[at + c] += step[c] * own[c]
        if finish:
            memset(p + at, 0, sizeof(Width) * sizeof(real))
            continue
        for c in range(sizeof(Width)):
            own[c] = (<real*>sweep.r)[place * classes + first + c] * inverse + beta[c] * own[c]
        fetch(width, p + at, &own[0])
