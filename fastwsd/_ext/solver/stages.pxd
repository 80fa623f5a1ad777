# Solves a propagation system group by group, in two stages.
#
# 1. Conjugate gradients bring each class's relative residual under `tol`. Large groups iterate in
#    float32, corrected by float64 residuals.
# 2. Scores fall exponentially with the distance from a label, so far nodes can still be wrong or
#    zero. A node is *unresolved* while its own residual is large beside its own scores. Those are
#    solved for again, rescaled, with the rest held fixed, and the frontier moves outwards.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.groups cimport MAX_SERIAL_ROWS
from fastwsd._ext.solver.conjugate_gradients cimport (
    ConjugateGradients, Nodes, allocate_cg, compute_true_residual, descend, jacobi_step,
)
from fastwsd._ext.solver.csr cimport Graph
from fastwsd._ext.solver.passes cimport System
from fastwsd._ext.threads cimport ThreadPool, is_stopped, make_executor

cdef enum:
    SINGLE_STEPS = 500  # a float32 descent that needs more is too ill-conditioned for it
    PATIENCE = 20  # rounds of stage 2 without progress


cdef struct SolveJob:
    System system
    const int64_t* order
    const int64_t* starts
    char* listed  # by node; all zero between uses
    bint from_zero
    double tol
    double local_tol  # infinite to skip stage 2
    Py_ssize_t max_steps
    Py_ssize_t fixed_steps  # −1 to solve
    # By group:
    const int64_t* used_classes
    int64_t* steps
    uint8_t* converged


cdef struct Solver:  # the workspace for one group at a time
    const SolveJob* job
    ConjugateGradients cg
    Nodes group
    Py_ssize_t steps
    bint single
    double* allowed  # by class: tol² ‖B‖²
    double* bound  # by class: at least ‖residual‖²
    int64_t* frontier
    double* incoming  # by place in `frontier`: the correction that may arrive there


cdef inline void* make_solver(void* solve_job, const int64_t* groups, Py_ssize_t count,
                              ThreadPool pool, int thread, Arena arena) except NULL:
    cdef const SolveJob* job = <SolveJob*>solve_job
    cdef Py_ssize_t capacity = 0, i
    for i in range(count):
        capacity = max(capacity, job.starts[groups[i] + 1] - job.starts[groups[i]])
    cdef Solver* solver = <Solver*>arena.zeros(1, sizeof(Solver))
    solver.job = job
    solver.cg = allocate_cg(&job.system, capacity, make_executor(pool, thread, 0, arena), arena)
    solver.allowed = <double*>arena.empty(job.system.classes, 8)
    solver.bound = <double*>arena.empty(job.system.classes, 8)
    solver.frontier = <int64_t*>arena.empty(capacity, 8)
    solver.incoming = <double*>arena.empty(capacity, 8)
    return solver


cdef inline void solve_group_task(void* job, void* solver, Py_ssize_t group) noexcept nogil:
    (<SolveJob*>job).converged[group] = solve_group(<Solver*>solver, group)
    (<SolveJob*>job).steps[group] = (<Solver*>solver).steps


cdef inline bint solve_group(Solver* solver, Py_ssize_t group) noexcept nogil:
    """True if it converged."""
    cdef Py_ssize_t size = solver.job.starts[group + 1] - solver.job.starts[group], c
    cdef double inverse
    solver.group = Nodes(solver.job.order + solver.job.starts[group], size, size)
    solver.cg.used, solver.steps = solver.job.used_classes[group], 0
    # Never for groups that run side by side: they share `p`, so must agree on its type.
    solver.single = size > MAX_SERIAL_ROWS
    if solver.single:
        for c in range(size):
            inverse = solver.job.system.inverse[solver.group.ids[c]]
            solver.single &= inverse == 0 or 1e-12 < inverse < 1e12
    compute_true_residual(&solver.cg, solver.group, solver.job.from_zero)
    for c in range(solver.cg.classes):
        solver.allowed[c] = solver.job.tol * solver.job.tol * solver.cg.squares[c]

    if solver.job.fixed_steps >= 0:
        while solver.steps < solver.job.fixed_steps and not is_stopped(&solver.cg.executor):
            jacobi_step(&solver.cg, solver.group)
            compute_true_residual(&solver.cg, solver.group, False)
            solver.steps += 1
        return worst_excess(solver, solver.cg.squares) <= 1
    while reduce_residual(solver) and resolve_far_nodes(solver):
        if worst_excess(solver, solver.bound) <= 1:
            return True
        compute_true_residual(&solver.cg, solver.group, False)
    return False


cdef inline double worst_excess(const Solver* solver, const double* squares) noexcept nogil:
    """The worst class's squared residual, as a multiple of what `tol` allows."""
    cdef double worst = 0
    cdef Py_ssize_t c
    for c in range(solver.cg.used):
        if solver.allowed[c] > 0:
            worst = max(worst, squares[c] / solver.allowed[c])
    return worst


cdef inline bint try_descend(Solver* solver, Nodes nodes) noexcept nogil:
    """False if there are no steps left."""
    cdef Py_ssize_t steps_left = solver.job.max_steps - solver.steps
    if steps_left <= 0 or is_stopped(&solver.cg.executor):
        return False
    if solver.single:
        steps_left = min(steps_left, SINGLE_STEPS)
    cdef Py_ssize_t steps = descend(&solver.cg, nodes, solver.single, steps_left)
    solver.steps += max(steps, 1)
    solver.single &= steps < SINGLE_STEPS
    return True


cdef inline bint reduce_residual(Solver* solver) noexcept nogil:
    """Stage 1, from and to the whole group's true residual."""
    cdef double excess = worst_excess(solver, solver.cg.squares), before
    cdef Py_ssize_t c
    cdef bint was_single
    while excess > 1:
        for c in range(solver.cg.classes):
            # Half, to leave room for what stage 2 adds.
            solver.cg.reduction[c] = max(
                solver.allowed[c] / 2 / max(solver.cg.squares[c], 1e-300),
                1e-13 if solver.single else 1e-30,
            )
        was_single = solver.single
        if not try_descend(solver, solver.group):
            return False
        compute_true_residual(&solver.cg, solver.group, False)
        before, excess = excess, worst_excess(solver, solver.cg.squares)
        if excess > max(1, before / 16):
            if not was_single:
                return False
            solver.single = False
    memcpy(solver.bound, solver.cg.squares, solver.cg.classes * sizeof(double))
    return True


cdef inline bint resolve_far_nodes(Solver* solver) noexcept nogil:
    """Stage 2, from the whole group's true residual. Ends early if it upsets stage 1."""
    cdef Nodes measured = solver.group, active
    cdef Py_ssize_t max_hops = max(solver.steps, 8), stalled = 0, count, before, c
    cdef double reduction, largest, lowest_so_far = INFINITY
    while worst_excess(solver, solver.bound) <= 1:
        count = list_unresolved(solver, measured, &largest, &reduction)
        if count == 0:
            return True
        stalled += 1
        if largest < lowest_so_far / 2:
            stalled, lowest_so_far = 0, largest
        if stalled > PATIENCE:
            solver.single = False
            max_hops *= 2
        if largest < 1e-200:
            if not rescale_small_rows(solver):
                return False
            lowest_so_far = INFINITY
        active = add_halo(solver, add_weak_neighbors(solver, count, max_hops), &measured)
        compute_true_residual(&solver.cg, active, False)
        for c in range(solver.cg.classes):
            solver.cg.reduction[c] = reduction * reduction
        before = solver.steps
        if stalled > 2 * PATIENCE or not try_descend(solver, active):
            return False
        max_hops = max(max_hops if stalled else 8, solver.steps - before)
        compute_true_residual(&solver.cg, measured, False)
        for c in range(solver.cg.classes):
            if measured.count == solver.group.count:
                solver.bound[c] = 0
            solver.bound[c] += solver.cg.squares[c]
    return True


cdef inline Py_ssize_t list_unresolved(Solver* solver, Nodes measured, double* largest,
                                       double* reduction) noexcept nogil:
    """Also gives their largest correction, and the cut in residual that would resolve them."""
    cdef Py_ssize_t count = 0, place
    cdef double correction, tolerated
    largest[0], reduction[0] = 0, 0.05
    for place in range(measured.count):
        correction = solver.cg.state.corrections[place]
        tolerated = solver.job.local_tol * solver.cg.state.sizes[place]
        if correction > tolerated and correction > 1e-280:
            largest[0] = max(largest[0], correction)
            reduction[0] = min(reduction[0], max(tolerated / correction / 8, 1e-6))
            solver.frontier[count], solver.incoming[count] = measured.ids[place], correction
            count += 1
    return count


cdef inline Py_ssize_t add_weak_neighbors(Solver* solver, Py_ssize_t count,
                                          Py_ssize_t max_hops) noexcept nogil:
    """Extend the frontier, by up to `max_hops` hops, to nodes that its corrections would upset."""
    cdef const System* system = &solver.job.system
    cdef Py_ssize_t done = 0, place, edge, node, _hop, c
    cdef double size
    for place in range(count):
        solver.job.listed[solver.frontier[place]] = True
    for _hop in range(max_hops):
        if done == count:
            break
        for place in range(done, count):
            done += 1
            node = solver.frontier[place]
            for edge in range(system.graph.starts[node], system.graph.starts[node + 1]):
                node, size = system.graph.columns[edge], 0
                if solver.job.listed[node]:
                    continue
                for c in range(solver.cg.used):
                    size = max(size, system.x[node * system.classes + c])
                if solver.job.local_tol * size < solver.incoming[place]:
                    solver.job.listed[node] = True
                    solver.frontier[count], solver.incoming[count] = node, solver.incoming[place]
                    count += 1
    return count


cdef inline Nodes add_halo(Solver* solver, Py_ssize_t count, Nodes* affected) noexcept nogil:
    """The frontier's nodes, and those whose residual they affect."""
    cdef Graph graph = solver.job.system.graph
    cdef Py_ssize_t hops = 3 if solver.job.system.two_hops else 1, hop, place, edge, node
    cdef Py_ssize_t within[4]
    cdef bint widespread = False
    within[0] = count
    for hop in range(hops):
        widespread = count > solver.group.count // 16
        if widespread:
            break
        for place in range(within[hop - 1] if hop else 0, within[hop]):
            node = solver.frontier[place]
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                node = graph.columns[edge]
                if not solver.job.listed[node]:
                    solver.job.listed[node], solver.frontier[count] = True, node
                    count += 1
        within[hop + 1] = count
    for place in range(count):
        solver.job.listed[solver.frontier[place]] = False
    if widespread:  # Taking the whole group is quicker than searching it.
        affected[0] = solver.group
        return solver.group if hops > 1 else Nodes(solver.frontier, within[0], 0)
    affected[0] = Nodes(solver.frontier, within[2 if hops > 1 else 1], count)
    return Nodes(solver.frontier, within[0], within[1])


cdef inline bint rescale_small_rows(Solver* solver) noexcept nogil:
    """Scale the smallest rows up before they underflow; only their proportions matter.

    Rows well above the frontier are clamped, so that the step in scale is never measured.
    False if there were none to clamp, which means that the frontier is not moving.
    """
    cdef Py_ssize_t classes = solver.cg.classes, place, node, c
    cdef double* row
    cdef double size
    cdef bint moving = False
    for place in range(solver.group.count):
        node = solver.group.ids[place]
        row, size = solver.job.system.x + node * classes, 0
        for c in range(classes):
            size = max(size, row[c])
        if size > 1e-180 and solver.job.system.inverse[node] != 0:
            solver.job.system.inverse[node], moving = 0, True
        if size < 1e-100:
            for c in range(classes):
                row[c] *= 1e80
    return moving
