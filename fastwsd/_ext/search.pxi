# Exact k-NN within one group: measure the rows, choose a screen, copy them for it, then select.
# The result is decided by exact distances alone, so neither screen nor threads can change it.

cdef struct SearchJob:
    # The ids of each group's rows.
    int64_t* points
    const int64_t* point_starts
    int64_t* queries
    const int64_t* query_starts
    bint finite


cdef Py_ssize_t query_bytes(Py_ssize_t queries, Py_ssize_t points, const Frame* frame, Py_ssize_t k,
                            Screen screen) noexcept nogil:
    """The queries' panels and, after them, their shortlists."""
    cdef Py_ssize_t size = row_bytes(frame, screen)
    if points > SIDE:
        size += 8 * shortlist_capacity(queries, points, frame.dim, k, size)
    return pieces(queries, PANEL) * PANEL * size + VECTOR_BYTES


@cython.final
cdef class Search:
    """Working memory for one group at a time, and the steps of its search."""

    cdef Arena arena
    cdef Crew crew
    cdef Copy queries, points
    cdef bint symmetric
    cdef Frame frame
    cdef Screen wanted, screen
    cdef Scan scan
    cdef Table table

    cdef int prepare(self, const SearchJob* job, vector[int64_t] groups, X, Q, Metric metric,
                     Screen screen, distances, neighbours, Team team, int thread) except -1:
        cdef Py_ssize_t dim = X.shape[1], k = distances.shape[1], group
        cdef Py_ssize_t most_points = 0, most_queries = 0, size = 0, cells = 0, points, queries
        cdef Shape shape
        cdef Arena arena = Arena()
        self.frame = Frame(metric, dim, <double*>arena.take(dim, 8), 0, 0)
        for group in groups:
            points = job.point_starts[group + 1] - job.point_starts[group]
            queries = job.query_starts[group + 1] - job.query_starts[group]
            most_points, most_queries = max(most_points, points), max(most_queries, queries)
            size = max(size, query_bytes(queries, points, &self.frame, k, BYTES))
            size = max(size, query_bytes(queries, points, &self.frame, k, FLOATS))
            shape = Shape(queries, points, dim, k, metric, Q is None)
            if points <= SIDE or NO_SCREEN in (screen, cheaper(&shape, NO_SCREEN, FLOATS)):
                cells = max(cells, table_bytes(queries, points))
        self.arena, self.wanted, self.symmetric = arena, screen, Q is None
        self.crew = make_crew(team, thread, (PANEL + 1) * padded(dim) * 4, arena)
        self.queries = room_for_copy(X if Q is None else Q, most_queries, size, arena)
        self.points = self.queries if Q is None else room_for_copy(X, most_points, 0, arena)
        cdef Py_ssize_t room = most_queries + PANEL
        cdef int32_t* by_query = <int32_t*>arena.take(4 * room, 4)
        cdef Nearest best = Nearest(
            &self.queries.points, &self.points.points, &self.frame, slack(&self.frame),
            self.symmetric, k, <Flag*>arena.take(room, sizeof(Flag)), <float*>by_query,
            by_query + room, <double*>address(distances), <int64_t*>address(neighbours),
        )
        self.scan.lists = Shortlists(
            best, &self.queries, &self.points, False, 0, by_query + 2 * room, by_query + 3 * room,
            NULL, NULL,
        )
        self.scan.crew = self.table.crew = &self.crew
        self.scan.busy = <Flag*>arena.zeros(pieces(most_queries, PANEL), sizeof(Flag))
        self.table.best, self.table.cells = &self.scan.lists.best, arena.take(cells, 1)
        self.table.queries, self.table.points = &self.queries, &self.points
        return 0

    cdef bint find(self, int64_t* points, Py_ssize_t n_points, int64_t* queries,
                   Py_ssize_t n_queries) noexcept nogil:
        """Search one group, given by its rows' ids. False if a vector is not finite."""
        cdef Py_ssize_t i, spaced
        for i in range(PANEL if n_queries > PANEL else 0):  # The first panel is a fair trial.
            spaced = i * (n_queries // PANEL)
            queries[i], queries[spaced] = queries[spaced], queries[i]
        self.points.points.ids, self.points.points.count = points, n_points
        self.queries.points.ids, self.queries.points.count = queries, n_queries
        self.for_each_panel(measure_task)
        if is_stopped(&self.crew) or not fit_frame(
            &self.frame, &self.queries.points, &self.points.points
        ):
            return False
        cdef Shape shape = Shape(
            n_queries, n_points, self.frame.dim, self.table.best.k, self.frame.metric,
            self.symmetric,
        )
        cdef Screen sure = cheaper(&shape, NO_SCREEN, FLOATS), first = self.wanted
        cdef double allowed = INFINITY
        if n_points == 0 or n_queries == 0:
            first = NO_SCREEN
        elif first == ADAPTIVE:
            first = cheaper(&shape, sure, BYTES)
            if first == BYTES:  # Past this, exact distances cost more than the bytes save.
                allowed = 0.8 * search_cycles(&shape, sure) / scoring_cycles(&shape) / n_queries
        if (first == BYTES and self.frame.dim > MOST_BYTE_DIMS) or not self.search(first, allowed):
            self.search(sure, INFINITY)
        return True

    cdef bint search(self, Screen screen, double allowed) noexcept nogil:
        """Gives up, with False, if the first queries score more than `allowed` candidates each."""
        cdef double* x = <double*>self.crew.scratch
        self.screen = screen
        fit_frame(&self.frame, &self.queries.points, &self.points.points)
        if screen != NO_SCREEN:
            centre_frame(&self.frame, &self.points.points, x)
        if screen == BYTES and self.frame.metric >= MANHATTAN:
            fit_shared_step(&self.frame, &self.points.points, x)
        self.for_each_panel(copy_task)
        if screen == NO_SCREEN or self.points.points.count <= SIDE:
            return search_tables(&self.table, screen, allowed)
        return search_shortlists(&self.scan, screen, allowed)

    cdef void for_each_panel(self, Task task) noexcept nogil:
        share_out(
            &self.crew, task, <void*>self,
            all_panels(&self.queries.points, &self.points.points, self.symmetric),
        )


cdef void measure_task(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Copy* queries = &(<Search>job).queries
    cdef Copy* copy = queries if is_first(&queries.points, &panel) else &(<Search>job).points
    measure_panel(&copy.points, panel)


cdef void copy_task(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Copy* copy = &(<Search>job).points
    cdef float* scratch = <float*>scratch_of(&(<Search>job).crew, thread)
    if is_first(&(<Search>job).queries.points, &panel):
        copy = &(<Search>job).queries
        clear_nearest((<Search>job).table.best, panel)
    if (<Search>job).screen != NO_SCREEN:
        copy_panel(copy, panel, &(<Search>job).frame, (<Search>job).screen, scratch)
