# Conjugate gradients over a list of nodes, each class with steps of its own.

cdef struct Nodes:
    # Nested lists: [0, count) are worked on, and [0, around) includes all their neighbours.
    const int64_t* ids
    Py_ssize_t count
    Py_ssize_t around


@cython.final
cdef class Descent:
    """Working memory for `most` nodes. Call `measure`, then `descend` or `step`, and again."""

    cdef Arena arena
    cdef Team team
    cdef int thread
    cdef Sweep sweep
    cdef Py_ssize_t classes
    cdef Py_ssize_t used  # later classes are known to be zero
    cdef char* running
    # By class:
    cdef double* squares  # ‖residual‖² at the last `measure`
    cdef double* reduction  # the share of ‖residual‖² that `descend` may leave
    cdef double* goal
    cdef double* rz
    cdef double* totals  # two for each class

    cdef int prepare(self, const System* system, Py_ssize_t most, Team team, int thread) except -1:
        cdef Py_ssize_t classes = system.classes, chunks = ceil_div(most, CHUNK)
        cdef Arena arena = Arena()
        cdef double* by_class = <double*>arena.take(9 * classes, 8)
        self.arena, self.team, self.thread, self.classes = arena, team, thread, classes
        self.running = <char*>arena.take(classes, 1)
        self.squares, self.reduction = by_class, by_class + classes
        self.goal, self.rz = by_class + 2 * classes, by_class + 3 * classes
        self.totals = by_class + 4 * classes
        self.sweep = Sweep(
            system, MEASURE, False, False, NULL, 0,
            arena.take(most * classes, 8), arena.take(most * classes, 8),
            <double*>arena.take(chunks * CHUNK, 8), <double*>arena.take(chunks * CHUNK, 8),
            by_class + 6 * classes, by_class + 7 * classes, by_class + 8 * classes,
            self.running, <double*>arena.take(2 * chunks * classes, 8),
        )
        return 0

    cdef void run(self, Pass kind, const int64_t* nodes, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t chunks = ceil_div(count, CHUNK), chunk, c
        cdef const double* sums
        self.sweep.kind, self.sweep.nodes, self.sweep.count = kind, nodes, count
        self.team.run(sweep_chunk, &self.sweep, chunks, self.thread)
        if kind not in (MEASURE, START, MULTIPLY, ADVANCE):
            return
        memset(self.totals, 0, 2 * self.classes * sizeof(double))
        for chunk in range(chunks):
            sums = self.sweep.sums + 2 * chunk * self.classes
            for c in range(2 * self.classes):
                if kind == MEASURE and c >= self.classes:
                    self.totals[c] = max(self.totals[c], sums[c])
                else:
                    self.totals[c] += sums[c]

    cdef void measure(self, Nodes nodes, bint from_zero) noexcept nogil:
        """Take the true residual."""
        cdef Py_ssize_t c
        for c in range(self.classes):
            self.running[c] = c < self.used
        self.sweep.from_zero = from_zero
        if self.sweep.system.two_hops and not from_zero:
            self.run(SPREAD_X, nodes.ids, nodes.around)
        self.run(MEASURE, nodes.ids, nodes.count)
        for c in range(self.classes):
            self.running[c] = c < self.used and self.totals[self.classes + c] > 1e-290
            self.squares[c] = self.totals[c] if c < self.used else 0
            self.sweep.shrink[c] = 1 / self.totals[self.classes + c] if self.running[c] else 1
            self.sweep.alpha[c] = self.sweep.beta[c] = 0

    cdef void step(self, Nodes nodes) noexcept nogil:
        """One step of the papers' own iteration."""
        self.run(JACOBI, nodes.ids, nodes.count)

    cdef Py_ssize_t descend(self, Nodes nodes, bint single, Py_ssize_t most_steps) noexcept nogil:
        """Cut each class's residual by its `reduction`. Returns the number of steps."""
        cdef Py_ssize_t classes = self.classes, steps = 0, c
        cdef double* norm = self.totals + (classes if self.sweep.system.scaled_norm else 0)
        cdef double* rz = self.totals + classes
        cdef double* alpha = self.sweep.alpha
        cdef bint unfinished = False
        for c in range(classes):
            self.running[c] &= self.reduction[c] < 1
        self.sweep.single = single
        self.run(START, nodes.ids, nodes.count)
        for c in range(classes):
            self.goal[c], self.rz[c] = norm[c] * self.reduction[c], rz[c]
            unfinished |= self.running[c]
        while unfinished:
            if self.sweep.system.two_hops:
                self.run(SPREAD_P, nodes.ids, nodes.around)
            self.run(MULTIPLY, nodes.ids, nodes.count)
            for c in range(classes):
                # pᵀq ≤ 0 means that rounding has the upper hand.
                self.running[c] &= self.totals[c] > 0
                alpha[c] = self.rz[c] / self.totals[c] if self.running[c] else 0
            self.run(ADVANCE, nodes.ids, nodes.count)
            steps += 1
            unfinished = False
            for c in range(classes):
                if self.running[c] and norm[c] > self.goal[c]:
                    unfinished = True
                    self.sweep.beta[c], self.rz[c] = rz[c] / self.rz[c], rz[c]
                else:
                    self.sweep.beta[c] = 0
            if steps >= most_steps or self.team.stopped.load():
                unfinished = False
            if unfinished:
                self.run(TURN, nodes.ids, nodes.count)
                for c in range(classes):
                    self.running[c] &= self.sweep.beta[c] > 0
                    alpha[c] = 0
        memset(self.running, 1, self.used)
        self.run(FINISH, nodes.ids, nodes.count)
        return steps
