# Solves a propagation system group by group, in two stages.
#
# 1. Conjugate gradients bring each class's relative residual under `tol`. Large groups iterate in
#    float32, corrected by float64 residuals.
# 2. Scores fall exponentially with the distance from a label, so far nodes can still be wrong or
#    zero. A node is *unresolved* while its own residual is large beside its own scores. Those are
#    solved for again, rescaled, with the rest held fixed, and the front moves outwards.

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
    char* converged


@cython.final
cdef class Solver:
    cdef const SolveJob* job
    cdef Descent descent
    cdef Nodes group
    cdef Py_ssize_t steps
    cdef bint single
    cdef double* allowed  # by class: tol² ‖B‖²
    cdef double* bound  # by class: at least ‖residual‖²
    cdef int64_t* front
    cdef double* shocks  # by place in `front`: the correction that may arrive there

    cdef int prepare(self, const SolveJob* job, Py_ssize_t most, Team team, int thread) except -1:
        self.job, self.descent = job, Descent()
        self.descent.prepare(&job.system, most, team, thread)
        self.allowed = <double*>self.descent.arena.take(job.system.classes, 8)
        self.bound = <double*>self.descent.arena.take(job.system.classes, 8)
        self.front = <int64_t*>self.descent.arena.take(most, 8)
        self.shocks = <double*>self.descent.arena.take(most, 8)
        return 0

    cdef bint solve(self, Py_ssize_t group) noexcept nogil:
        """True if it converged."""
        cdef Py_ssize_t size = self.job.starts[group + 1] - self.job.starts[group], c
        cdef double inverse
        self.group = Nodes(self.job.order + self.job.starts[group], size, size)
        self.descent.used, self.steps = self.job.used_classes[group], 0
        # Never for groups that run side by side: they share `p`, so must agree on its type.
        self.single = size > LARGEST_SOLO_GROUP
        if self.single:
            for c in range(size):
                inverse = self.job.system.inverse[self.group.ids[c]]
                self.single &= inverse == 0 or 1e-12 < inverse < 1e12
        self.descent.measure(self.group, self.job.from_zero)
        for c in range(self.descent.classes):
            self.allowed[c] = self.job.tol * self.job.tol * self.descent.squares[c]

        if self.job.fixed_steps >= 0:
            while self.steps < self.job.fixed_steps and not self.descent.team.stopped.load():
                self.descent.step(self.group)
                self.descent.measure(self.group, False)
                self.steps += 1
            return self.excess(self.descent.squares) <= 1
        while self.reduce_residual() and self.resolve_far_nodes():
            if self.excess(self.bound) <= 1:
                return True
            self.descent.measure(self.group, False)
        return False

    cdef double excess(self, const double* squares) noexcept nogil:
        """The worst class's squared residual, as a multiple of what `tol` allows."""
        cdef double worst = 0
        cdef Py_ssize_t c
        for c in range(self.descent.used):
            if self.allowed[c] > 0:
                worst = max(worst, squares[c] / self.allowed[c])
        return worst

    cdef bint descend(self, Nodes nodes) noexcept nogil:
        """False if there are no steps left."""
        cdef Py_ssize_t most = self.job.max_steps - self.steps, steps
        if most <= 0 or self.descent.team.stopped.load():
            return False
        most = min(most, SINGLE_STEPS) if self.single else most
        steps = self.descent.descend(nodes, self.single, most)
        self.steps += max(steps, 1)
        self.single &= steps < SINGLE_STEPS
        return True

    cdef bint reduce_residual(self) noexcept nogil:
        """Stage 1, from and to a measurement of the whole group."""
        cdef double excess = self.excess(self.descent.squares), before
        cdef Py_ssize_t c
        cdef bint was_single
        while excess > 1:
            for c in range(self.descent.classes):
                # Half, to leave room for what stage 2 adds.
                self.descent.reduction[c] = max(
                    self.allowed[c] / 2 / max(self.descent.squares[c], 1e-300),
                    1e-13 if self.single else 1e-30,
                )
            was_single = self.single
            if not self.descend(self.group):
                return False
            self.descent.measure(self.group, False)
            before, excess = excess, self.excess(self.descent.squares)
            if excess > max(1, before / 16):
                if not was_single:
                    return False
                self.single = False
        memcpy(self.bound, self.descent.squares, self.descent.classes * sizeof(double))
        return True

    cdef bint resolve_far_nodes(self) noexcept nogil:
        """Stage 2, from a measurement of the whole group. Ends early if it upsets stage 1."""
        cdef Nodes measured = self.group, active
        cdef Py_ssize_t reach = max(self.steps, 8), idle = 0, count, before, c
        cdef double reduction, largest, record = INFINITY
        while self.excess(self.bound) <= 1:
            count = self.list_unresolved(measured, &largest, &reduction)
            if count == 0:
                return True
            idle += 1
            if largest < record / 2:
                idle, record = 0, largest
            if idle > PATIENCE:
                self.single = False
                reach *= 2
            if largest < 1e-200:
                if not self.lift():
                    return False
                record = INFINITY
            active = self.surround(self.add_weak_neighbors(count, reach), &measured)
            self.descent.measure(active, False)
            for c in range(self.descent.classes):
                self.descent.reduction[c] = reduction * reduction
            before = self.steps
            if idle > 2 * PATIENCE or not self.descend(active):
                return False
            reach = max(reach if idle else 8, self.steps - before)
            self.descent.measure(measured, False)
            for c in range(self.descent.classes):
                if measured.count == self.group.count:
                    self.bound[c] = 0
                self.bound[c] += self.descent.squares[c]
        return True

    cdef Py_ssize_t list_unresolved(self, Nodes measured, double* largest,
                                    double* reduction) noexcept nogil:
        """Also gives their largest correction, and the cut in residual that would resolve them."""
        cdef Py_ssize_t count = 0, place
        cdef double correction, bearable
        largest[0], reduction[0] = 0, 0.05
        for place in range(measured.count):
            correction = self.descent.sweep.corrections[place]
            bearable = self.job.local_tol * self.descent.sweep.sizes[place]
            if correction > bearable and correction > 1e-280:
                largest[0] = max(largest[0], correction)
                reduction[0] = min(reduction[0], max(bearable / correction / 8, 1e-6))
                self.front[count], self.shocks[count] = measured.ids[place], correction
                count += 1
        return count

    cdef Py_ssize_t add_weak_neighbors(self, Py_ssize_t count, Py_ssize_t reach) noexcept nogil:
        """Extend the front, by up to `reach` hops, to nodes that its corrections would upset."""
        cdef const System* system = &self.job.system
        cdef Py_ssize_t done = 0, place, edge, node, _hop, c
        cdef double size
        for place in range(count):
            self.job.listed[self.front[place]] = True
        for _hop in range(reach):
            if done == count:
                break
            for place in range(done, count):
                done += 1
                node = self.front[place]
                for edge in range(system.graph.starts[node], system.graph.starts[node + 1]):
                    node, size = system.graph.columns[edge], 0
                    if self.job.listed[node]:
                        continue
                    for c in range(self.descent.used):
                        size = max(size, system.x[node * system.classes + c])
                    if self.job.local_tol * size < self.shocks[place]:
                        self.job.listed[node] = True
                        self.front[count], self.shocks[count] = node, self.shocks[place]
                        count += 1
        return count

    cdef Nodes surround(self, Py_ssize_t count, Nodes* affected) noexcept nogil:
        """The front's nodes, and those whose residual they affect."""
        cdef Graph graph = self.job.system.graph
        cdef Py_ssize_t hops = 3 if self.job.system.two_hops else 1, hop, place, edge, node
        cdef Py_ssize_t within[4]
        cdef bint widespread = False
        within[0] = count
        for hop in range(hops):
            widespread |= count > self.group.count // 16
            for place in range(within[hop - 1] if hop else 0, 0 if widespread else within[hop]):
                node = self.front[place]
                for edge in range(graph.starts[node], graph.starts[node + 1]):
                    node = graph.columns[edge]
                    if not self.job.listed[node]:
                        self.job.listed[node], self.front[count] = True, node
                        count += 1
            within[hop + 1] = count
        for place in range(count):
            self.job.listed[self.front[place]] = False
        if widespread:  # Taking the whole group is quicker than searching it.
            affected[0] = self.group
            return self.group if hops > 1 else Nodes(self.front, within[0], 0)
        affected[0] = Nodes(self.front, within[2 if hops > 1 else 1], count)
        return Nodes(self.front, within[0], within[1])

    cdef bint lift(self) noexcept nogil:
        """Scale the smallest rows up before they underflow; only their proportions matter.

        Rows well above the front are clamped, so that the step in scale is never measured.
        False if there were none to clamp, which means that the front is not moving.
        """
        cdef Py_ssize_t classes = self.descent.classes, place, node, c
        cdef double* row
        cdef double size
        cdef bint moving = False
        for place in range(self.group.count):
            node = self.group.ids[place]
            row, size = self.job.system.x + node * classes, 0
            for c in range(classes):
                size = max(size, row[c])
            if size > 1e-180 and self.job.system.inverse[node] != 0:
                self.job.system.inverse[node], moving = 0, True
            if size < 1e-100:
                for c in range(classes):
                    row[c] *= 1e80
        return moving


cdef void solve_group(void* job, void* solver, Py_ssize_t group) noexcept nogil:
    (<SolveJob*>job).converged[group] = (<Solver>solver).solve(group)
    (<SolveJob*>job).steps[group] = (<Solver>solver).steps


def solve(starts, columns, weights, diagonal, inverse, source_rows, sources, x, order, group_starts,
          used_classes, *, bint from_zero, bint two_hops, bint scaled_norm, double tol,
          double local_tol, Py_ssize_t max_steps, Py_ssize_t fixed_steps, int n_threads):
    cdef Arena arena = Arena()
    sizes = group_starts[1:] - group_starts[:len(used_classes)]
    steps, converged = np.zeros(len(sizes), np.int64), np.zeros(len(sizes), bool)
    cdef System system = System(
        as_graph(starts, columns, weights), x.shape[1], <double*>address(diagonal),
        <double*>address(inverse), <int64_t*>address(source_rows), <double*>address(sources),
        two_hops, scaled_norm, <double*>address(x),
        arena.zeros(x.size, 8), arena.take(x.size * two_hops, 8),
    )
    cdef SolveJob job = SolveJob(
        system, <int64_t*>address(order), <int64_t*>address(group_starts),
        <char*>arena.zeros(len(x), 1), from_zero, tol, local_tol, max_steps, fixed_steps,
        <int64_t*>address(used_classes), <int64_t*>address(steps), <char*>address(converged),
    )

    def make_solver(Team team, int thread, groups):
        cdef Solver solver = Solver()
        solver.prepare(&job, sizes[groups].max(), team, thread)
        return solver

    cdef vector[Load] loads
    cdef Py_ssize_t rows
    for rows in sizes.tolist():
        loads.push_back(Load(50.0 * rows * (system.classes + 4), rows))
    for_each_group(solve_group, &job, make_solver, loads, n_threads)
    return steps, converged
