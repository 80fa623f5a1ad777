# Conjugate gradients over a list of nodes, each class with steps of its own.

from libc.stdint cimport int64_t
from libc.string cimport memset

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.numeric cimport ceil_div
from fastwsd._ext.solver.csr cimport CHUNK
from fastwsd._ext.solver.passes cimport (
    FINISH, HOP_P, HOP_X, JACOBI, MULTIPLY, RESIDUAL, START, UPDATE_P, UPDATE_R, Pass, PassState,
    System, pass_task,
)
from fastwsd._ext.threads cimport Executor, is_stopped, parallel_for_ranges


cdef struct Nodes:
    # Nested lists: [0, count) are worked on, and [0, with_halo) includes all their neighbours.
    const int64_t* ids
    Py_ssize_t count
    Py_ssize_t with_halo


cdef struct ConjugateGradients:
    # Call compute_true_residual, then descend or jacobi_step, and again.
    Executor executor
    PassState state
    Py_ssize_t classes
    Py_ssize_t used  # later classes are known to be zero
    # By class:
    char* running
    double* squares  # ‖residual‖² at the last compute_true_residual
    double* reduction  # the share of ‖residual‖² that `descend` may leave
    double* goal
    double* rz
    double* totals  # two for each class


cdef inline ConjugateGradients allocate_cg(const System* system, Py_ssize_t capacity,
                                           Executor executor, Arena arena) except *:
    """For up to `capacity` nodes."""
    cdef Py_ssize_t classes = system.classes, chunks = ceil_div(capacity, CHUNK)
    cdef ConjugateGradients cg
    memset(&cg, 0, sizeof(cg))
    cg.executor, cg.classes = executor, classes
    cg.running = <char*>arena.empty(classes, 1)
    cg.squares = <double*>arena.empty(classes, 8)
    cg.reduction = <double*>arena.empty(classes, 8)
    cg.goal = <double*>arena.empty(classes, 8)
    cg.rz = <double*>arena.empty(classes, 8)
    cg.totals = <double*>arena.empty(2 * classes, 8)
    cg.state.system, cg.state.running = system, cg.running
    cg.state.r = arena.empty(capacity * classes, 8)
    cg.state.q = arena.empty(capacity * classes, 8)
    cg.state.corrections = <double*>arena.empty(chunks * CHUNK, 8)
    cg.state.sizes = <double*>arena.empty(chunks * CHUNK, 8)
    cg.state.alpha = <double*>arena.empty(classes, 8)
    cg.state.beta = <double*>arena.empty(classes, 8)
    cg.state.rescale = <double*>arena.empty(classes, 8)
    cg.state.sums = <double*>arena.empty(2 * chunks * classes, 8)
    return cg


cdef inline void run_pass(ConjugateGradients* cg, Pass kind, const int64_t* nodes,
                          Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t chunks = ceil_div(count, CHUNK), chunk, c
    cdef const double* sums
    cg.state.kind, cg.state.nodes, cg.state.count = kind, nodes, count
    parallel_for_ranges(&cg.executor, pass_task, &cg.state, chunks)
    if kind not in (RESIDUAL, START, MULTIPLY, UPDATE_R):
        return
    memset(cg.totals, 0, 2 * cg.classes * sizeof(double))
    for chunk in range(chunks):
        sums = cg.state.sums + 2 * chunk * cg.classes
        for c in range(2 * cg.classes):
            if kind == RESIDUAL and c >= cg.classes:
                cg.totals[c] = max(cg.totals[c], sums[c])
            else:
                cg.totals[c] += sums[c]


cdef inline void compute_true_residual(ConjugateGradients* cg, Nodes nodes,
                                       bint from_zero) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(cg.classes):
        cg.running[c] = c < cg.used
    cg.state.from_zero = from_zero
    if cg.state.system.two_hops and not from_zero:
        run_pass(cg, HOP_X, nodes.ids, nodes.with_halo)
    run_pass(cg, RESIDUAL, nodes.ids, nodes.count)
    for c in range(cg.classes):
        cg.running[c] = c < cg.used and cg.totals[cg.classes + c] > 1e-290
        cg.squares[c] = cg.totals[c] if c < cg.used else 0
        cg.state.rescale[c] = 1 / cg.totals[cg.classes + c] if cg.running[c] else 1
        cg.state.alpha[c] = cg.state.beta[c] = 0


cdef inline void jacobi_step(ConjugateGradients* cg, Nodes nodes) noexcept nogil:
    """One step of the papers' own iteration."""
    run_pass(cg, JACOBI, nodes.ids, nodes.count)


cdef inline Py_ssize_t descend(ConjugateGradients* cg, Nodes nodes, bint single,
                               Py_ssize_t max_steps) noexcept nogil:
    """Cut each class's residual by its `reduction`. Returns the number of steps."""
    cdef Py_ssize_t classes = cg.classes, steps = 0, c
    cdef double* norm = cg.totals + (classes if cg.state.system.scaled_norm else 0)
    cdef double* rz = cg.totals + classes
    cdef double* alpha = cg.state.alpha
    cdef bint unfinished = False
    for c in range(classes):
        cg.running[c] &= cg.reduction[c] < 1
    cg.state.single = single
    run_pass(cg, START, nodes.ids, nodes.count)
    for c in range(classes):
        cg.goal[c], cg.rz[c] = norm[c] * cg.reduction[c], rz[c]
        unfinished |= cg.running[c]
    while unfinished:
        if cg.state.system.two_hops:
            run_pass(cg, HOP_P, nodes.ids, nodes.with_halo)
        run_pass(cg, MULTIPLY, nodes.ids, nodes.count)
        for c in range(classes):
            # pᵀq ≤ 0 means that rounding has the upper hand.
            cg.running[c] &= cg.totals[c] > 0
            alpha[c] = cg.rz[c] / cg.totals[c] if cg.running[c] else 0
        run_pass(cg, UPDATE_R, nodes.ids, nodes.count)
        steps += 1
        unfinished = False
        for c in range(classes):
            if cg.running[c] and norm[c] > cg.goal[c]:
                unfinished = True
                cg.state.beta[c], cg.rz[c] = rz[c] / cg.rz[c], rz[c]
            else:
                cg.state.beta[c] = 0
        if steps >= max_steps or is_stopped(&cg.executor):
            unfinished = False
        if unfinished:
            run_pass(cg, UPDATE_P, nodes.ids, nodes.count)
            for c in range(classes):
                cg.running[c] &= cg.state.beta[c] > 0
                alpha[c] = 0
    memset(cg.running, 1, cg.used)
    run_pass(cg, FINISH, nodes.ids, nodes.count)
    return steps
