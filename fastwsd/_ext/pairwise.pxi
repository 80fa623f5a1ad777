# The full matrix of distances, in the precision of the input.
#
# Cosine and Euclidean tiles use ‖u‖² + ‖v‖² − 2u·v on centred rows. Entries where that cancels
# too many digits are computed again from the caller's vectors.

cdef bint SPARE_ADDERS = has_spare_adders()


cdef inline bint is_paired(const Frame* frame) noexcept nogil:
    return SPARE_ADDERS and frame.metric <= EUCLIDEAN and frame.dim >= 16


cdef struct Packed:
    Points points
    char* panels
    # By row:
    char* bases  # ‖u‖²/2, plus what the row alone adds to its products
    char* floors  # its share of the least that must be left after subtracting a product


cdef struct Patch:  # where a tile lies in the matrix
    Py_ssize_t top, left, height, width
    Py_ssize_t stride  # of the memory that it is written to


@cython.final
cdef class Pairwise:
    cdef Arena arena
    cdef Packed rows, columns
    cdef bint symmetric
    cdef Frame frame
    cdef double factor  # from the frame's unit, squared for cosine, to the caller's
    cdef Py_ssize_t block, row_panels, column_panels
    cdef Runner runner
    cdef char* out

    def __cinit__(self, X, Y, Metric metric, out, Team team):
        cdef Py_ssize_t dim = X.shape[1]
        self.arena = Arena()
        self.symmetric = Y is None
        self.rows = self.make_room(X)
        self.columns = self.rows if self.symmetric else self.make_room(Y)
        self.row_panels = ceil_div(self.rows.points.count, PANEL)
        self.column_panels = ceil_div(self.columns.points.count, PANEL)
        self.block = block_size(
            max(self.row_panels, self.column_panels), PANEL * dim * X.itemsize, team.size
        )
        self.frame = Frame(metric, dim, <double*>self.arena.zeros(dim, 8), 0, 0)
        self.runner = make_runner(team, EVERY_THREAD, PANEL * padded(dim) * 8, self.arena)
        self.out = <char*>address(out)

    cdef Packed make_room(self, X):
        cdef Py_ssize_t count = X.shape[0], room = ceil_div(count, PANEL) * PANEL
        cdef Packed packed
        packed.points = as_points(X, count, self.arena)
        packed.points.ids, packed.points.count = every_row(count, self.arena), count
        packed.panels = <char*>self.arena.take(room * X.shape[1], X.itemsize)
        packed.bases = <char*>self.arena.take(room, X.itemsize)
        packed.floors = <char*>self.arena.take(room, X.itemsize)
        return packed

    cdef bint compute(self, Team team) noexcept nogil:
        cdef Py_ssize_t panels = all_panels(&self.rows.points, &self.columns.points, self.symmetric)
        team.run(measure_pairwise, <void*>self, panels, EVERY_THREAD)
        if team.stopped.load() or not fit_frame(
            &self.frame, &self.rows.points, &self.columns.points
        ):
            return False
        if self.frame.metric <= EUCLIDEAN:
            centre_frame(&self.frame, &self.columns.points, <double*>self.runner.scratch)
            self.factor = self.frame.unit ** (-2.0 if self.frame.metric == COSINE else -1.0)
            if not (self.rows.points.is_double or 1e-30 < self.factor < 1e30):
                self.factor = 0  # Out of float32's range; this sends every entry to be repaired.
        else:  # Plain differences are exact only if nothing is subtracted first.
            self.frame.unit = 1
        team.run(pack_pairwise, <void*>self, panels, EVERY_THREAD)
        cdef Py_ssize_t across = ceil_div(self.column_panels, self.block)
        team.run(fill_block, <void*>self, ceil_div(self.row_panels, self.block) * across,
                 EVERY_THREAD)
        return True

    cdef Packed* owner(self, Py_ssize_t* panel) noexcept nogil:
        return &self.rows if is_first(&self.rows.points, panel) else &self.columns


cdef void measure_pairwise(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Packed* packed = (<Pairwise>job).owner(&panel)
    measure_panel(&packed.points, panel)


cdef void pack_pairwise(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Packed* packed = (<Pairwise>job).owner(&panel)
    cdef double* scratch = <double*>scratch_of(&(<Pairwise>job).runner, thread)
    if packed.points.is_double:
        pack_reals(<Pairwise>job, packed, panel, scratch)
    else:
        pack_reals(<Pairwise>job, packed, panel, <float*>scratch)


cdef void pack_reals(Pairwise job, Packed* packed, Py_ssize_t panel, real* rows) noexcept nogil:
    cdef Py_ssize_t dim = job.frame.dim, stride = padded(dim), r, position
    cdef real* bases = <real*>packed.bases
    cdef real* floors = <real*>packed.floors
    cdef real* out = <real*>packed.panels + panel * PANEL * dim
    cdef real* row
    cdef double half, share = 1.0 / 64 if real is float else 1.0 / 4096
    cdef double smallest = 1e-30 if real is float else 1e-290  # near underflow
    for r in range(PANEL):
        position, row = panel * PANEL + r, rows + r * stride
        bases[position], floors[position] = 1, 0
        if position >= packed.points.count:
            memset(row, 0, dim * sizeof(real))
            continue
        half = reframe(&packed.points, position, &job.frame, row) / 2
        if job.frame.metric <= EUCLIDEAN:
            bases[position], floors[position] = half, half * share + smallest
        if job.factor == 0 or lacks_direction(&packed.points, position, job.frame.metric):
            floors[position] = INFINITY  # sends the whole row to the exact computation
    transpose(rows, stride, dim, out, PANEL)
    if is_paired(&job.frame):
        add_own_products(out, dim, bases + panel * PANEL)


cdef void fill_block(void* job, Py_ssize_t number, int thread) noexcept nogil:
    cdef Py_ssize_t block = (<Pairwise>job).block, a, b
    cdef Py_ssize_t across = ceil_div((<Pairwise>job).column_panels, block)
    cdef Py_ssize_t top = number // across * block, left = number % across * block
    for a in range(top, min(top + block, (<Pairwise>job).row_panels)):
        for b in range(left, min(left + block, (<Pairwise>job).column_panels)):
            if (<Pairwise>job).symmetric and b < a:
                continue
            if (<Pairwise>job).rows.points.is_double:
                fill_tile(<Pairwise>job, a, b, <double*>(<Pairwise>job).out)
            else:
                fill_tile(<Pairwise>job, a, b, <float*>(<Pairwise>job).out)


cdef void fill_tile(Pairwise job, Py_ssize_t a, Py_ssize_t b, real* out) noexcept nogil:
    cdef real products[TILE]
    cdef real edge[TILE]
    cdef Py_ssize_t dim = job.frame.dim, stride = job.columns.points.count, r
    cdef Patch patch = Patch(a * PANEL, b * PANEL, 0, 0, stride)
    patch.height = min(PANEL, job.rows.points.count - patch.top)
    patch.width = min(PANEL, stride - patch.left)
    cdef const real* rows = <real*>job.rows.panels + patch.top * dim
    cdef const real* columns = <real*>job.columns.panels + patch.left * dim
    cdef real* corner = out + patch.top * stride + patch.left
    cdef real* tile = corner
    for r in range(patch.height):
        prefetch(corner + r * stride + patch.width - 1)
    if patch.width < PANEL or job.frame.metric >= MANHATTAN:
        tile, patch.stride = &edge[0], PANEL
    if job.frame.metric == MANHATTAN:
        fold_panels(<Gaps*>NULL, rows, columns, dim, tile, patch.height)
    elif job.frame.metric == CHEBYSHEV:
        fold_panels(<LargestGap*>NULL, rows, columns, dim, tile, patch.height)
    else:
        if is_paired(&job.frame):
            fold_panels(<PairedProducts*>NULL, rows, columns, dim, &products[0], patch.height)
        else:
            fold_panels(<Products*>NULL, rows, columns, dim, &products[0], patch.height)
        if products_to_distances(job, patch, &products[0], tile):
            repair_tile(job, patch, &products[0], tile)
    if tile != corner:
        for r in range(patch.height):
            if patch.width == PANEL:  # A constant size compiles to a few stores.
                memcpy(corner + r * stride, tile + r * PANEL, PANEL * sizeof(real))
            else:
                memcpy(corner + r * stride, tile + r * PANEL, patch.width * sizeof(real))
    if job.symmetric and a != b:
        transpose(tile, patch.stride, patch.width, out + patch.left * stride + patch.top, stride)


cdef inline bint products_to_distances(Pairwise job, Patch patch, const real* products,
                                       real* tile) noexcept nogil:
    """Says whether any is left with too few digits."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), r, c, part
    cdef const real* bases = <real*>job.rows.bases + patch.top
    cdef const real* floors = <real*>job.rows.floors + patch.top
    cdef Vec[real] half, factor = Vec[real].splat(job.factor), two = Vec[real].splat(2)
    cdef Vec[real] base[4]
    cdef Vec[real] least[4]
    cdef bint cosine = job.frame.metric == COSINE
    cdef uint64_t doubtful = 0
    for part in range(PANEL // lanes):
        base[part] = Vec[real].load(<real*>job.columns.bases + patch.left + part * lanes)
        least[part] = Vec[real].splat(1e30)
    for r in range(patch.height):
        for part in range(PANEL // lanes):
            c = part * lanes
            half = base[part] + Vec[real].splat(bases[r]) - Vec[real].load(products + r * PANEL + c)
            least[part] = least[part].min(half - Vec[real].splat(floors[r]))
            half = (half * factor).min(two) if cosine else (half + half).root() * factor
            half.store(tile + r * patch.stride + c)
    floors = <real*>job.columns.floors + patch.left
    for part in range(PANEL // lanes):
        doubtful |= least[part].at_most(Vec[real].load(floors + part * lanes))
    return doubtful != 0


cdef void repair_tile(Pairwise job, Patch patch, const real* products, real* tile) noexcept nogil:
    cdef Py_ssize_t r, c, i, j
    cdef real half
    for r in range(patch.height):
        for c in range(patch.width):
            i, j = patch.top + r, patch.left + c
            half = (<real*>job.rows.bases)[i] + (<real*>job.columns.bases)[j]
            half -= products[r * PANEL + c]
            if job.symmetric and i == j:
                tile[r * patch.stride + c] = 0
            elif half <= (<real*>job.rows.floors)[i] + (<real*>job.columns.floors)[j]:
                tile[r * patch.stride + c] = distance_by_gaps(
                    &job.rows.points, i, &job.columns.points, j, job.frame.metric
                )


def pairwise(X, Y, Metric metric, int n_threads):
    out = np.empty((len(X), len(X if Y is None else Y)), X.dtype)
    cdef Py_ssize_t rows = len(X) + (0 if Y is None else len(Y))
    cdef Team team = Team(n_threads, (out.size / 16.0 + 1.5 * rows) * (X.shape[1] + 32))
    cdef Pairwise job = Pairwise(X, Y, metric, out, team)
    cdef bint finite = False
    with team, nogil:
        finite = job.compute(team)
    if not finite:
        raise NotFinite
    return out
