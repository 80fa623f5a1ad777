# Exact k-NN: tiles of lower bounds feed the shortlists directly, so no n × n matrix exists.
# The result is decided by exact distances alone, so neither screen nor threads can change it.

cdef enum:
    WHOLE_LISTS = 512  # up to this many rows, keeping every bound is quicker than choosing
    SPARE_BYTES = 1 << 20  # Shortlists may always take this much.


cdef struct SearchJob:
    # The ids of each group's rows.
    int64_t* points
    const int64_t* point_starts
    int64_t* queries
    const int64_t* query_starts
    bint finite


cdef Py_ssize_t shortlist_capacity(Py_ssize_t queries, Py_ssize_t points, Py_ssize_t dim,
                                   Py_ssize_t k, Py_ssize_t copy_bytes) noexcept nogil:
    """As much as keeps a query's copy and list within 1.45 times its input and output."""
    if max(queries, points) <= WHOLE_LISTS:
        return (pieces(points, PANEL) | 1) * PANEL  # odd, so that lists do not collide in the cache
    cdef Py_ssize_t allowed = (4 * dim + 16 * k) * 29 // 20 - copy_bytes - 56
    allowed = max(allowed, SPARE_BYTES // max(queries, 1))
    return min(points + 1, max(3, min(allowed // 8, 512 + 8 * k)))


cdef Py_ssize_t query_bytes(Py_ssize_t queries, Py_ssize_t points, const Frame* frame, Py_ssize_t k,
                            Screen screen) noexcept nogil:
    """The queries' panels and, after them, their shortlists."""
    cdef Py_ssize_t size = row_bytes(frame, screen)
    size += 8 * shortlist_capacity(queries, points, frame.dim, k, size)
    return pieces(queries, PANEL) * PANEL * size + VECTOR_BYTES


@cython.final
cdef class Search:
    """Working memory for one group at a time, and the steps of its search."""

    cdef Arena arena
    cdef Team team
    cdef int thread  # the one that runs this search, or EVERY_THREAD
    cdef Copy queries, points
    cdef bint symmetric
    cdef Frame frame
    cdef Screen wanted, screen
    cdef Shortlists lists
    cdef Py_ssize_t query_panels, point_panels, first_panel, query_block, point_block
    cdef Py_ssize_t trial  # queries settled before the others
    cdef Flag* busy  # whether a thread is filling a block's shortlists
    cdef double* origin
    cdef float* scratch

    cdef int prepare(self, const SearchJob* job, vector[int64_t] groups, X, Q, Metric metric,
                     Screen screen, distances, neighbours, Team team, int thread) except -1:
        cdef Py_ssize_t dim = X.shape[1], k = distances.shape[1], group
        cdef Py_ssize_t most_points = 0, most_queries = 0, size = 0, points, queries
        cdef Arena arena = Arena()
        self.frame = Frame(metric, dim, <double*>arena.take(dim, 8), 0, 0)
        for group in groups:
            points = job.point_starts[group + 1] - job.point_starts[group]
            queries = job.query_starts[group + 1] - job.query_starts[group]
            most_points, most_queries = max(most_points, points), max(most_queries, queries)
            size = max(size, query_bytes(queries, points, &self.frame, k, BYTES))
            size = max(size, query_bytes(queries, points, &self.frame, k, FLOATS))
        self.arena, self.team, self.thread, self.wanted = arena, team, thread, screen
        self.symmetric = Q is None
        self.queries = room_for_copy(X if Q is None else Q, most_queries, size, arena)
        self.points = self.queries if Q is None else room_for_copy(X, most_points, 0, arena)
        self.origin = <double*>arena.zeros(dim, 8)
        threads = team.size if thread == EVERY_THREAD else 1
        self.scratch = <float*>arena.take(threads * (PANEL + 1) * padded(dim), 4)
        self.busy = <Flag*>arena.zeros(pieces(most_queries, PANEL), sizeof(Flag))
        cdef Py_ssize_t room = most_queries + PANEL
        cdef int32_t* by_query = <int32_t*>arena.take(4 * room, 4)
        self.lists = Shortlists(
            &self.queries, &self.points, &self.frame, slack(&self.frame), self.symmetric, False,
            False, k, 0, <Flag*>arena.take(room, sizeof(Flag)), <float*>by_query, by_query + room,
            by_query + 2 * room, by_query + 3 * room, NULL, NULL, <double*>address(distances),
            <int64_t*>address(neighbours),
        )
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
        self.point_panels, self.query_panels = pieces(n_points, PANEL), pieces(n_queries, PANEL)
        self.lists.whole = max(n_queries, n_points) <= WHOLE_LISTS

        self.run(measure_task, self.all_panels())
        if self.team.stopped.load() or not fit_frame(
            &self.frame, &self.queries.points, &self.points.points
        ):
            return False
        if n_points == 0 or n_queries == 0:
            for i in range(self.query_panels):
                clear_shortlists(&self.lists, i)
            return True
        centre_frame(&self.frame, &self.points.points, <double*>self.scratch)
        # Past this many a query, exact distances cost more than the bytes save.
        cdef double allowed = n_points / (16.0 if self.symmetric else 8.0) + 6 * self.lists.k
        if (
            self.wanted == FLOATS
            or self.frame.dim > MOST_BYTE_DIMS
            or not self.search(BYTES, allowed if self.wanted == ADAPTIVE else INFINITY)
        ):
            self.search(FLOATS, INFINITY)
        return True

    cdef bint search(self, Screen screen, double allowed) noexcept nogil:
        """Gives up, with False, if a trial of the first queries scores more than `allowed` each."""
        cdef Py_ssize_t scored = 0, i
        cdef int thread = max(self.thread, 0)
        cdef double* x = <double*>self.scratch_of(thread)
        self.screen = screen
        fit_frame(&self.frame, &self.queries.points, &self.points.points)
        if screen == BYTES and self.frame.metric >= MANHATTAN:
            fit_shared_step(&self.frame, &self.points.points)
        self.lists.two_sided = screen == FLOATS or self.frame.metric <= EUCLIDEAN
        self.place_shortlists()
        self.run(copy_task, self.all_panels())

        self.trial = min(self.queries.points.count, 3 if self.lists.whole else PANEL)
        allowed *= self.trial
        if self.lists.whole:  # Few tiles, so the trial can wait for them all.
            self.run(scan_task, self.plan_blocks(0))
        for i in range(0 if self.lists.whole else self.point_panels):
            if scored > allowed or (i % 64 == 0 and self.team.must_stop(thread)):
                return False
            scored += scan_tile(&self.lists, screen, 0, i * PANEL, x)
        for i in range(self.trial):
            if scored > allowed or self.team.must_stop(thread):
                return False
            scored += finish(&self.lists, i, x)
        if not self.lists.whole:
            self.run(scan_task, self.plan_blocks(1))
        self.run(finish_task, self.query_panels)
        return True

    cdef void place_shortlists(self) noexcept nogil:
        """They take the memory that the queries' panels leave, which is more with bytes."""
        cdef Py_ssize_t size = row_bytes(&self.frame, self.screen), room = self.query_panels * PANEL
        self.lists.capacity = shortlist_capacity(
            self.queries.points.count, self.points.points.count, self.frame.dim, self.lists.k, size
        )
        self.lists.bounds = <float*>(self.queries.panels + room * size)
        self.lists.candidates = <int32_t*>self.lists.bounds + room * self.lists.capacity

    cdef Py_ssize_t plan_blocks(self, Py_ssize_t first_panel) noexcept nogil:
        """Split the panels from this one on into blocks; returns the number of scan tasks."""
        cdef Py_ssize_t size = PANEL * row_bytes(&self.frame, self.screen)
        cdef int threads = self.team.size if self.thread == EVERY_THREAD else 1
        self.first_panel = first_panel
        self.query_block = block_size(self.query_panels - first_panel, size, threads)
        self.point_block = block_size(self.point_panels, size, 1)
        cdef Py_ssize_t blocks = pieces(self.query_panels - self.first_panel, self.query_block)
        if self.symmetric:
            return blocks * (blocks + 1)
        return blocks * pieces(self.point_panels, self.point_block)

    cdef void scan_blocks(self, Py_ssize_t number, int thread) noexcept nogil:
        cdef Py_ssize_t blocks = pieces(self.query_panels - self.first_panel, self.query_block)
        cdef Py_ssize_t turn = number // blocks, first = number % blocks, second = first, a, b
        cdef Py_ssize_t left = turn * self.point_block, width = self.point_block
        if self.symmetric:
            # Each block meets itself, then the others in turns in which none plays twice.
            if turn > 0:
                second = (turn + blocks - first) % blocks
                if second <= first:
                    return
            left, width = self.first_panel + second * self.query_block, self.query_block
        cdef double* x = <double*>self.scratch_of(thread)
        self.lock(first)
        if second != first:
            self.lock(second)
        cdef Py_ssize_t top = self.first_panel + first * self.query_block
        for a in range(top, min(top + self.query_block, self.query_panels)):
            for b in range(left, min(left + width, self.point_panels)):
                if b >= a or not self.symmetric:
                    scan_tile(&self.lists, self.screen, a * PANEL, b * PANEL, x)
        self.busy[first].store(False)
        if second != first:
            self.busy[second].store(False)

    cdef void lock(self, Py_ssize_t block) noexcept nogil:
        while self.busy[block].exchange(True):
            yield_core()

    cdef void run(self, Task task, Py_ssize_t count) noexcept nogil:
        self.team.run(task, <void*>self, count, self.thread)

    cdef Py_ssize_t all_panels(self) noexcept nogil:
        return self.query_panels + (0 if self.symmetric else self.point_panels)

    cdef Copy* owner(self, Py_ssize_t* panel) noexcept nogil:
        """Panels are numbered through the queries, then the points."""
        if panel[0] < self.query_panels:
            return &self.queries
        panel[0] -= self.query_panels
        return &self.points

    cdef inline float* scratch_of(self, int thread) noexcept nogil:
        if self.thread != EVERY_THREAD:
            return self.scratch
        return self.scratch + thread * (PANEL + 1) * padded(self.frame.dim)


cdef void measure_task(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Copy* copy = (<Search>job).owner(&panel)
    measure_panel(&copy.points, panel, (<Search>job).origin)


cdef void copy_task(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    if panel < (<Search>job).query_panels:
        clear_shortlists(&(<Search>job).lists, panel)
    cdef Copy* copy = (<Search>job).owner(&panel)
    cdef float* scratch = (<Search>job).scratch_of(thread)
    copy_panel(copy, panel, &(<Search>job).frame, (<Search>job).screen, scratch)


cdef void scan_task(void* job, Py_ssize_t number, int thread) noexcept nogil:
    (<Search>job).scan_blocks(number, thread)


cdef void finish_task(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef Shortlists* lists = &(<Search>job).lists
    cdef Py_ssize_t query
    cdef Py_ssize_t end = min((number + 1) * PANEL, lists.queries.points.count)
    for query in range(max(number * PANEL, (<Search>job).trial), end):
        finish(lists, query, <double*>(<Search>job).scratch_of(thread))
