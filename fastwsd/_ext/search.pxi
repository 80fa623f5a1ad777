# Exact k-NN within one group: measure the rows, choose a screen, copy them for it, then select.
# The result is decided by exact distances alone, so neither screen nor threads can change it.

cdef struct Part:  # of the rows: a group, or a slab of one
    Shape shape
    int64_t* points  # ids
    int64_t* queries


cdef Py_ssize_t query_bytes(const Shape* shape, const Frame* frame, Screen screen) noexcept nogil:
    """The queries' panels and, after them, their shortlists."""
    cdef Py_ssize_t size = row_bytes(frame, screen)
    if shape.points > SIDE and shape.queries:
        size += shortlist_bytes(deepest_shortlist(shape, size))
    return ceil_div(shape.queries, PANEL) * PANEL * size


@cython.final
cdef class Search:
    """Working memory for one group at a time, and the steps of its search."""

    cdef Arena arena
    cdef Runner runner
    cdef Copy queries, points, leftovers
    cdef bint symmetric
    cdef Frame frame
    cdef Screen wanted, screen
    cdef Screen failed  # What fails on one slab is not tried on the next.
    cdef Nearest best
    cdef Scan scan
    cdef Table table

    cdef int prepare(self, const Part* parts, vector[int64_t] numbers, X, Q, Screen screen,
                     Team team, int thread) except -1:
        cdef const Shape* shape = &parts[0].shape
        cdef Py_ssize_t dim = shape.dim, most_points = 0, most_queries = 0, size = 0, cells = 0
        cdef Py_ssize_t number
        cdef Arena arena = Arena()
        self.frame = Frame(shape.metric, dim, <double*>arena.take(dim, 8), 0, 0)
        for number in numbers:
            shape = &parts[number].shape
            most_points = max(most_points, shape.points)
            most_queries = max(most_queries, shape.queries)
            size = max(size, query_bytes(shape, &self.frame, BYTES))
            size = max(size, query_bytes(shape, &self.frame, SHORTS))
            size = max(size, query_bytes(shape, &self.frame, FLOATS))
            if shape.points <= SIDE or NO_SCREEN in (screen, cheapest(shape, FLOATS)):
                cells = max(cells, table_bytes(shape.queries, shape.points))
        self.arena, self.wanted, self.symmetric = arena, screen, Q is None
        self.runner = make_runner(team, thread, (PANEL + 1) * padded(dim) * 4, arena)
        self.queries = room_for_copy(X if Q is None else Q, most_queries, size, arena)
        self.points = self.queries if Q is None else room_for_copy(X, most_points, 0, arena)
        if most_points > SIDE:
            self.leftovers = room_for_copy(X if Q is None else Q, LEFTOVERS, 0, arena)
            cells = max(cells, table_bytes(LEFTOVERS, SIDE))
        self.best = make_nearest(
            &self.queries.points, &self.points.points, &self.frame, most_queries, arena
        )
        self.best.symmetric = self.best.skips_self = self.symmetric
        self.scan.runner = self.table.runner = &self.runner
        self.scan.busy = <Flag*>arena.zeros(ceil_div(most_queries, PANEL), sizeof(Flag))
        self.scan.best = self.table.best = &self.best
        self.scan.queries = self.table.queries = &self.queries
        self.scan.points = self.table.points = &self.points
        self.table.cells = arena.take(cells, 1)
        return 0

    cdef bint find(self, const Part* part, Goal goal) noexcept nogil:
        """False if a vector is not finite, or the search was stopped."""
        cdef const Shape* shape = &part.shape
        cdef Nearest* best = &self.best
        best.goal = goal
        self.points.points.ids, self.points.points.count = part.points, shape.points
        self.queries.points.ids, self.queries.points.count = part.queries, shape.queries
        self.for_each_panel(measure_task)
        if is_stopped(&self.runner) or not fit_frame(&self.frame, best.queries, best.points):
            return False
        if shape.points == 0 or shape.queries == 0:
            return self.search(shape, NO_SCREEN, INFINITY)
        if self.wanted != ADAPTIVE:
            return self.search(
                shape, self.wanted if can_use(shape, self.wanted) else FLOATS, INFINITY
            )
        cdef Screen screen = cheapest(shape, self.failed + 1 if goal.ceilings else BYTES), finer
        while screen < FLOATS:
            finer = cheapest(shape, screen + 1)
            if self.search(shape, screen, worth_scoring(shape, screen, finer)):
                return True
            self.failed, screen = screen, finer
        return self.search(shape, screen, INFINITY)

    cdef bint search(self, const Shape* shape, Screen screen, double allowed) noexcept nogil:
        """Gives up, with False, if the first queries score more than `allowed` candidates each."""
        cdef double* x = <double*>self.runner.scratch
        self.screen = screen
        fit_frame(&self.frame, &self.queries.points, &self.points.points)
        if screen != NO_SCREEN:
            centre_frame(&self.frame, &self.points.points, x)
        if screen == BYTES and self.frame.metric >= MANHATTAN:
            fit_shared_step(&self.frame, &self.points.points, x)
        self.for_each_panel(copy_task)
        if screen == NO_SCREEN or self.points.points.count <= SIDE:
            return search_tables(&self.table, screen, allowed)
        if not search_shortlists(&self.scan, shape, screen, allowed):
            return False
        search_leftovers(&self.table, self.leftovers, screen)
        return True

    cdef void for_each_panel(self, Task task) noexcept nogil:
        share_out(
            &self.runner, task, <void*>self,
            all_panels(&self.queries.points, &self.points.points, self.symmetric),
        )


cdef void measure_task(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Copy* queries = &(<Search>job).queries
    cdef Copy* copy = queries if is_first(&queries.points, &panel) else &(<Search>job).points
    measure_panel(&copy.points, panel)


cdef void copy_task(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Copy* copy = &(<Search>job).points
    cdef float* scratch = <float*>scratch_of(&(<Search>job).runner, thread)
    if is_first(&(<Search>job).queries.points, &panel):
        copy = &(<Search>job).queries
        clear_nearest(&(<Search>job).best, panel)
    if (<Search>job).screen != NO_SCREEN:
        copy_panel(copy, panel, &(<Search>job).frame, (<Search>job).screen, scratch)
