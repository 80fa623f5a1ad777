# The full matrix of distances, in the precision of the input.
#
# Cosine and Euclidean tiles use ‖u‖² + ‖v‖² − 2u·v on centred rows. Entries where that cancels
# too many digits are computed again from the caller's vectors.

cdef struct Packed:
    Points points
    char* panels
    char* squares  # ‖u‖² of each row


@cython.final
cdef class Pairwise:
    cdef Arena arena
    cdef Packed rows, columns
    cdef bint symmetric
    cdef Frame frame
    cdef Py_ssize_t block, row_panels, column_panels
    cdef double* origin
    cdef double* scratch
    cdef char* out

    def __cinit__(self, X, Y, Metric metric, out, int threads):
        cdef Py_ssize_t dim = X.shape[1]
        self.arena = Arena()
        self.symmetric = Y is None
        self.rows = self.make_room(X)
        self.columns = self.rows if self.symmetric else self.make_room(Y)
        self.row_panels = pieces(self.rows.points.count, PANEL)
        self.column_panels = pieces(self.columns.points.count, PANEL)
        self.block = block_size(
            max(self.row_panels, self.column_panels), PANEL * dim * X.itemsize, threads
        )
        self.origin = <double*>self.arena.zeros(dim, 8)
        self.frame = Frame(metric, dim, self.origin, 0, 0)
        if metric <= EUCLIDEAN:  # Plain differences are exact only if nothing is subtracted first.
            self.frame.centre = <double*>self.arena.take(dim, 8)
        self.scratch = <double*>self.arena.take(threads * PANEL * padded(dim), 8)
        self.out = <char*>address(out)

    cdef Packed make_room(self, X):
        cdef Py_ssize_t count = X.shape[0], room = pieces(count, PANEL) * PANEL, i
        cdef Packed packed
        packed.points = as_points(X, count, self.arena)
        packed.points.count = count
        packed.points.ids = <int64_t*>self.arena.take(count, 8)
        for i in range(count):
            packed.points.ids[i] = i
        packed.panels = <char*>self.arena.take(room * X.shape[1], X.itemsize)
        packed.squares = <char*>self.arena.take(room, X.itemsize)
        return packed

    cdef bint compute(self, Team team) noexcept nogil:
        cdef Py_ssize_t panels = self.row_panels + (0 if self.symmetric else self.column_panels)
        team.run(measure_pairwise, <void*>self, panels, EVERY_THREAD)
        if team.stopped.load() or not fit_frame(
            &self.frame, &self.rows.points, &self.columns.points
        ):
            return False
        if self.frame.metric <= EUCLIDEAN:
            centre_frame(&self.frame, &self.columns.points, self.scratch)
        else:
            self.frame.unit = 1
        team.run(pack_pairwise, <void*>self, panels, EVERY_THREAD)
        cdef Py_ssize_t across = pieces(self.column_panels, self.block)
        team.run(fill_block, <void*>self, pieces(self.row_panels, self.block) * across,
                 EVERY_THREAD)
        return True

    cdef Packed* owner(self, Py_ssize_t* panel) noexcept nogil:
        """Panels are numbered through the rows, then the columns."""
        if panel[0] < self.row_panels:
            return &self.rows
        panel[0] -= self.row_panels
        return &self.columns

    cdef double* scratch_of(self, int thread) noexcept nogil:
        return self.scratch + thread * PANEL * padded(self.frame.dim)


cdef void measure_pairwise(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Packed* packed = (<Pairwise>job).owner(&panel)
    measure_panel(&packed.points, panel, (<Pairwise>job).origin)


cdef void pack_pairwise(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Packed* packed = (<Pairwise>job).owner(&panel)
    cdef double* scratch = (<Pairwise>job).scratch_of(thread)
    if packed.points.is_double:
        pack_reals(<Pairwise>job, packed, panel, scratch)
    else:
        pack_reals(<Pairwise>job, packed, panel, <float*>scratch)


cdef void pack_reals(Pairwise job, Packed* packed, Py_ssize_t panel, real* rows) noexcept nogil:
    cdef Py_ssize_t dim = job.frame.dim, stride = padded(dim), r, position
    cdef real* squares = <real*>packed.squares
    cdef real* row
    for r in range(PANEL):
        position, row = panel * PANEL + r, rows + r * stride
        squares[position] = 0
        if position >= packed.points.count:
            memset(row, 0, dim * sizeof(real))
            continue
        reframe(&packed.points, position, &job.frame, row)
        if job.frame.metric <= EUCLIDEAN:
            squares[position] = fold_row(<SquaredGaps*>NULL, job.origin, 1, row, 1, dim)
        if lacks_direction(&packed.points, position, job.frame.metric):
            squares[position] = INFINITY  # sends the whole row to the exact computation
    transpose(rows, stride, dim, <real*>packed.panels + panel * PANEL * dim, PANEL)


cdef void fill_block(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef Py_ssize_t block = (<Pairwise>job).block, a, b
    cdef Py_ssize_t across = pieces((<Pairwise>job).column_panels, block)
    cdef Py_ssize_t top = number // across * block, left = number % across * block
    for a in range(top, min(top + block, (<Pairwise>job).row_panels)):
        for b in range(left, min(left + block, (<Pairwise>job).column_panels)):
            if (<Pairwise>job).symmetric and b < a:
                continue
            if (<Pairwise>job).rows.points.is_double:
                fill_tile(<Pairwise>job, a, b, thread, <double*>(<Pairwise>job).out)
            else:
                fill_tile(<Pairwise>job, a, b, thread, <float*>(<Pairwise>job).out)


cdef void fill_tile(Pairwise job, Py_ssize_t a, Py_ssize_t b, int thread, real* out) noexcept nogil:
    cdef real tile[TILE]
    cdef Py_ssize_t dim = job.frame.dim, stride = job.columns.points.count, r
    cdef Py_ssize_t top = a * PANEL, left = b * PANEL
    cdef Py_ssize_t height = min(PANEL, job.rows.points.count - top)
    cdef Py_ssize_t width = min(PANEL, stride - left)
    cdef const real* rows = <real*>job.rows.panels + top * dim
    cdef const real* columns = <real*>job.columns.panels + left * dim
    if job.frame.metric == MANHATTAN:
        fold_panels(<Gaps*>NULL, rows, columns, dim, &tile[0])
    elif job.frame.metric == CHEBYSHEV:
        fold_panels(<LargestGap*>NULL, rows, columns, dim, &tile[0])
    else:
        fold_panels(<Products*>NULL, rows, columns, dim, &tile[0])
        if products_to_distances(job, top, left, &tile[0]):
            repair_tile(job, top, left, height, width, thread, &tile[0])
    for r in range(height):
        if width == PANEL:  # A constant size compiles to two stores.
            memcpy(out + (top + r) * stride + left, &tile[r * PANEL], PANEL * sizeof(real))
        else:
            memcpy(out + (top + r) * stride + left, &tile[r * PANEL], width * sizeof(real))
    if job.symmetric and a != b:
        transpose(&tile[0], PANEL, width, out + left * stride + top, stride)


cdef bint products_to_distances(Pairwise job, Py_ssize_t top, Py_ssize_t left,
                                real* tile) noexcept nogil:
    """Writes −1 where too few digits are left, and says whether it did."""
    cdef const real* row_squares = <real*>job.rows.squares + top
    cdef real column_squares[PANEL]
    cdef real share = 1.0 / 64 if real is float else 1.0 / 4096
    cdef real smallest = 1e-30 if real is float else 1e-290  # near underflow
    cdef real factor = 1 / job.frame.unit, two = 2, lost = -1, both, squared, distance
    cdef bint cosine = job.frame.metric == COSINE
    cdef int doubtful = 0, sound
    cdef Py_ssize_t r, c
    if real is float:
        if not 1e-30 < job.frame.unit < 1e30:
            smallest = INFINITY  # `factor` itself is out of range
    if cosine:
        factor = factor * factor / 2
    memcpy(column_squares, <real*>job.columns.squares + left, sizeof(column_squares))
    for r in range(PANEL):
        for c in range(PANEL):
            both = row_squares[r] + column_squares[c]
            squared = both - two * tile[r * PANEL + c]
            sound = squared > both * share + smallest
            distance = min(squared * factor, two) if cosine else root(squared) * factor
            tile[r * PANEL + c] = distance if sound else lost
            doubtful |= 1 - sound
    return doubtful


cdef inline real root(real value) noexcept nogil:
    return sqrtf(value) if real is float else sqrt(value)


cdef void repair_tile(Pairwise job, Py_ssize_t top, Py_ssize_t left, Py_ssize_t height,
                      Py_ssize_t width, int thread, real* tile) noexcept nogil:
    cdef double* x = job.scratch_of(thread)
    cdef Py_ssize_t r, c, widened = -1
    for r in range(height):
        for c in range(width):
            if tile[r * PANEL + c] >= 0:
                continue
            if job.symmetric and top + r == left + c:
                tile[r * PANEL + c] = 0
                continue
            if widened != r:
                widen(&job.rows.points, top + r, x)
                widened = r
            tile[r * PANEL + c] = exact_distance(
                x, &job.rows.points, top + r, &job.columns.points, left + c, job.frame.metric
            )


def pairwise(X, Y, Metric metric, int n_threads):
    out = np.empty((len(X), len(X if Y is None else Y)), X.dtype)
    cdef Team team = Team(n_threads, out.size * (X.shape[1] + 32.0) / 16)
    cdef Pairwise job = Pairwise(X, Y, metric, out, team.size)
    cdef bint finite = False
    with team, nogil:
        finite = job.compute(team)
    if not finite:
        raise NotFinite
    return out
