"""The full matrix of distances, in the precision of the input.

Cosine and Euclidean tiles use ‖u‖² + ‖v‖² − 2u·v on centred rows. Entries where that cancels
too many digits are computed again from the caller's vectors. The shorter operand is packed whole,
and the longer a block at a time, which then stays in the cache.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastwsd._ext.arena cimport Arena, address_of
from fastwsd._ext.exact cimport distance_by_differences
from fastwsd._ext.narrow cimport fill_narrow_matrix, narrow_cycles
from fastwsd._ext.numeric cimport ceil_div, real, round_up
from fastwsd._ext.points cimport (
    CHEBYSHEV, COSINE, MANHATTAN, Frame, Matrix, Metric, Points, allocate_points, as_matrix,
    centre_frame, compute_norms, compute_panel_norms, fit_frame, is_squared, lacks_direction,
    padded_dim, to_frame,
)
from fastwsd._ext.simd cimport (
    INSTRUCTION_SET, LANES, PANEL, TILE_ROWS, VECTOR_BYTES, Vec, has_spare_adders, prefetch,
)
from fastwsd._ext.threads cimport (
    ALL_THREADS, SHARING_CYCLES, Executor, ThreadPool, is_stopped, make_executor, parallel_for,
    scratch_of,
)
from fastwsd._ext.tiles cimport (
    TILE, AbsDiffs, MaxAbsDiff, PairedProducts, Products, add_own_products, block_size, fold_panels,
    transpose,
)

import numpy as np

PATH = INSTRUCTION_SET.decode()

cdef bint HAS_SPARE_ADDERS = has_spare_adders()
cdef object empty = np.empty, FLOAT32 = np.dtype(np.float32)


cdef struct Operand:
    Points points
    char* panels
    # By row:
    char* bases  # ‖u‖²/2, plus what the row alone adds to its products
    char* floors  # its share of the least that must be left after subtracting a product


cdef struct Block:  # of the matrix
    const Operand* rows
    const Operand* columns
    void* out  # where their first rows meet


cdef struct Patch:  # where a tile lies in its block
    Py_ssize_t top, left, height, width
    Py_ssize_t stride  # of the memory that it is written to


cdef struct Pairwise:
    Operand shorter
    Matrix longer
    Operand* pieces  # by thread: the part of `longer` that it has packed
    bint symmetric, longer_is_rows, finite
    Frame frame
    double factor  # from the frame's unit to the caller's
    Py_ssize_t block  # in rows
    Executor executor
    char* out
    Py_ssize_t stride  # of `out`


def distances(X, Y, Metric metric, max_threads):
    cdef Matrix rows = as_matrix(X, NULL)
    cdef Matrix columns = rows if Y is None else as_matrix(Y, &rows)
    result = empty((rows.rows, columns.rows), None if rows.is_double else FLOAT32)
    if rows.rows == 0 or columns.rows == 0:
        return result
    cdef void* out = address_of(result)
    cdef double cycles = tiled_cycles(rows, columns, Y is None)
    cdef bint finite
    if Y is not None and narrow_cycles(rows, columns, metric) < cycles:
        finite = fill_narrow_matrix(rows, columns, metric, out, max_threads)
    else:
        pool = ThreadPool(max_threads, cycles, SHARING_CYCLES)
        finite = fill_matrix(rows, columns, Y is None, metric, out, pool)
    if not finite:
        raise FloatingPointError
    return result


cdef double tiled_cycles(Matrix X, Matrix Y, bint symmetric) noexcept:
    cdef double pairs = <double>round_up(X.rows, TILE_ROWS) * round_up(Y.rows, PANEL)
    cdef double rows = round_up(X.rows, PANEL) + round_up(Y.rows, PANEL)
    cdef double each = (2 if X.is_double else 1) * (X.dim + 8.0) / (2 * LANES)
    cdef double cycles = pairs * each + rows * (each * LANES + X.dim / 2.0 + 40)
    return 2000 + (cycles / 2 if symmetric else cycles)


cdef bint fill_matrix(Matrix X, Matrix Y, bint symmetric, Metric metric, void* out,
                      ThreadPool pool) except -1:
    """False if a vector is not finite."""
    cdef Py_ssize_t dim = X.dim, itemsize = 8 if X.is_double else 4
    cdef Arena arena = Arena()
    cdef Pairwise job
    job.symmetric, job.longer_is_rows, job.finite = symmetric, X.rows >= Y.rows, True
    job.factor, job.out, job.stride = 0, <char*>out, Y.rows
    job.longer = X if job.longer_is_rows else Y
    cdef Matrix shorter = Y if job.longer_is_rows else X
    job.shorter = allocate_operand(shorter, shorter.rows, metric, arena)
    # Half as large again as a search's, since the shorter operand is read once for each block.
    job.block = PANEL * block_size(
        ceil_div(job.longer.rows, PANEL), PANEL * dim * itemsize * 2 // 3, pool.size
    )
    cdef int thread
    if not symmetric:
        job.pieces = <Operand*>arena.empty(pool.size, sizeof(Operand))
        for thread in range(pool.size):
            job.pieces[thread] = allocate_operand(job.longer, job.block, metric, arena)
    job.frame = Frame(metric, dim, <double*>arena.zeros(dim, 8), 0, 0)
    job.executor = make_executor(pool, ALL_THREADS, PANEL * padded_dim(dim) * 8, arena)
    with pool, nogil:
        compute(&job)
    return job.finite


cdef Operand allocate_operand(Matrix X, Py_ssize_t count, Metric metric, Arena arena) except *:
    cdef Py_ssize_t capacity = round_up(count, PANEL), itemsize = 8 if X.is_double else 4
    cdef Operand operand
    operand.points = allocate_points(X, count, metric, arena)
    operand.points.ids, operand.points.count = arena.arange(count), count
    operand.panels = <char*>arena.empty(capacity * X.dim, itemsize)
    operand.bases = <char*>arena.empty(capacity, itemsize)
    operand.floors = <char*>arena.empty(capacity, itemsize)
    return operand


cdef void compute(Pairwise* job) noexcept nogil:
    """The shorter operand alone sets the frame."""
    cdef Points* points = &job.shorter.points
    compute_norms(&job.executor, points, points, True)
    if is_stopped(&job.executor) or not fit_frame(&job.frame, points, points):
        job.finite = False
        return
    if is_squared(job.frame.metric):
        if job.frame.metric == COSINE:
            job.frame.unit = 1
        centre_frame(&job.frame, points, <double*>job.executor.scratch)
        job.factor = 1 / job.frame.unit
        if not (points.is_double or 1e-30 < job.factor < 1e30):
            job.factor = 0  # Out of float32's range; this sends every entry to be repaired.
    else:  # Plain differences are exact only if nothing is subtracted first.
        job.frame.unit = 1
    parallel_for(&job.executor, pack_task, job, ceil_div(points.count, PANEL))
    cdef Py_ssize_t blocks = ceil_div(job.longer.rows, job.block)
    if job.symmetric:
        parallel_for(&job.executor, mirrored_task, job, blocks * blocks)
    else:
        parallel_for(&job.executor, piece_task, job, blocks)


cdef inline bint is_paired(const Frame* frame) noexcept nogil:
    return HAS_SPARE_ADDERS and is_squared(frame.metric) and frame.dim >= 16


cdef void pack_task(void* pairwise, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Pairwise* job = <Pairwise*>pairwise
    pack_panel(job, &job.shorter, panel, thread)


cdef void pack_panel(const Pairwise* job, Operand* operand, Py_ssize_t panel,
                     int thread) noexcept nogil:
    cdef void* scratch = scratch_of(&job.executor, thread)
    if operand.points.is_double:
        pack_reals(job, operand, panel, <double*>scratch)
    else:
        pack_reals(job, operand, panel, <float*>scratch)


cdef void pack_reals(const Pairwise* job, Operand* operand, Py_ssize_t panel,
                     real* rows) noexcept nogil:
    cdef Py_ssize_t dim = job.frame.dim, stride = padded_dim(dim), r, position
    cdef real* bases = <real*>operand.bases
    cdef real* floors = <real*>operand.floors
    cdef real* out = <real*>operand.panels + panel * PANEL * dim
    cdef real* row
    cdef double half, share = 1.0 / 64 if real is float else 1.0 / 4096
    cdef double smallest = 1e-30 if real is float else 1e-290  # near underflow
    for r in range(PANEL):
        position, row = panel * PANEL + r, rows + r * stride
        bases[position], floors[position] = 1, 0
        if position >= operand.points.count:
            memset(row, 0, dim * sizeof(real))
            continue
        half = to_frame(&operand.points, position, &job.frame, row) / 2
        if not is_squared(job.frame.metric):
            continue
        if job.factor == 0 or half > 1e30 or lacks_direction(
            &operand.points, position, job.frame.metric
        ):
            memset(row, 0, dim * sizeof(real))
            floors[position] = INFINITY  # sends the whole row to the exact computation
        else:
            bases[position], floors[position] = half, half * share + smallest
    transpose(rows, stride, dim, out, PANEL)
    if is_paired(&job.frame):
        add_own_products(out, dim, bases + panel * PANEL)


cdef void mirrored_task(void* pairwise, Py_ssize_t number, int thread) noexcept nogil:
    cdef const Pairwise* job = <Pairwise*>pairwise
    cdef Py_ssize_t across = ceil_div(job.longer.rows, job.block)
    cdef Block whole = Block(&job.shorter, &job.shorter, job.out)
    fill_tiles(job, &whole, number // across * job.block, number % across * job.block)


cdef void piece_task(void* pairwise, Py_ssize_t number, int thread) noexcept nogil:
    """Pack some rows of the longer operand, and take them past all of the shorter."""
    cdef Pairwise* job = <Pairwise*>pairwise
    cdef Operand piece = job.pieces[thread]
    cdef Py_ssize_t first = number * job.block, itemsize = 8 if job.longer.is_double else 4, i
    piece.points.data = job.longer.data + first * job.frame.dim * itemsize
    piece.points.count = min(job.block, job.longer.rows - first)
    for i in range(ceil_div(piece.points.count, PANEL)):
        if not compute_panel_norms(&piece.points, i):
            job.finite = False
            return
        pack_panel(job, &piece, i, thread)
    cdef Block block = Block(&job.shorter, &piece, job.out + first * itemsize)
    if job.longer_is_rows:
        block = Block(&piece, &job.shorter, job.out + first * job.stride * itemsize)
    for i in range(ceil_div(job.shorter.points.count, job.block)):
        if job.longer_is_rows:
            fill_tiles(job, &block, 0, i * job.block)
        else:
            fill_tiles(job, &block, i * job.block, 0)


cdef void fill_tiles(const Pairwise* job, const Block* block, Py_ssize_t top,
                     Py_ssize_t left) noexcept nogil:
    """A square of `job.block` rows each way, from this corner."""
    cdef Py_ssize_t bottom = min(top + job.block, block.rows.points.count), a, b
    cdef Py_ssize_t right = min(left + job.block, block.columns.points.count)
    for a in range(top // PANEL, ceil_div(bottom, PANEL)):
        for b in range(left // PANEL, ceil_div(right, PANEL)):
            if job.symmetric and b < a:
                continue
            if job.longer.is_double:
                fill_tile(job, block, a * PANEL, b * PANEL, <double*>block.out)
            else:
                fill_tile(job, block, a * PANEL, b * PANEL, <float*>block.out)


cdef void fill_tile(const Pairwise* job, const Block* block, Py_ssize_t top, Py_ssize_t left,
                    real* out) noexcept nogil:
    cdef real products[TILE]
    cdef real edge[TILE]
    cdef Py_ssize_t dim = job.frame.dim, stride = job.stride, r
    cdef Patch patch = Patch(top, left, 0, 0, stride)
    patch.height = min(PANEL, block.rows.points.count - top)
    patch.width = min(PANEL, block.columns.points.count - left)
    cdef const real* rows = <real*>block.rows.panels + top * dim
    cdef const real* columns = <real*>block.columns.panels + left * dim
    cdef real* corner = out + patch.top * stride + patch.left
    cdef real* tile = corner
    for r in range(patch.height):
        prefetch(corner + r * stride + patch.width - 1)
    if patch.width < PANEL or not is_squared(job.frame.metric):
        tile, patch.stride = &edge[0], PANEL
    if job.frame.metric == MANHATTAN:
        fold_panels(<AbsDiffs*>NULL, rows, columns, dim, tile, patch.height)
    elif job.frame.metric == CHEBYSHEV:
        fold_panels(<MaxAbsDiff*>NULL, rows, columns, dim, tile, patch.height)
    else:
        if is_paired(&job.frame):
            fold_panels(<PairedProducts*>NULL, rows, columns, dim, &products[0], patch.height)
        else:
            fold_panels(<Products*>NULL, rows, columns, dim, &products[0], patch.height)
        if products_to_distances(job, block, patch, &products[0], tile):
            repair_tile(job, block, patch, &products[0], tile)
    if tile != corner:
        for r in range(patch.height):
            if patch.width == PANEL:  # A constant size compiles to a few stores.
                memcpy(corner + r * stride, tile + r * PANEL, PANEL * sizeof(real))
            else:
                memcpy(corner + r * stride, tile + r * PANEL, patch.width * sizeof(real))
    if job.symmetric and top != left:
        transpose(tile, patch.stride, patch.width, out + patch.left * stride + patch.top, stride)


cdef inline bint products_to_distances(const Pairwise* job, const Block* block, Patch patch,
                                       const real* products, real* tile) noexcept nogil:
    """Says whether any is left with too few digits."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), r, c, part
    cdef const real* bases = <real*>block.rows.bases + patch.top
    cdef const real* floors = <real*>block.rows.floors + patch.top
    cdef Vec[real] half, factor = Vec[real].splat(job.factor), two = Vec[real].splat(2)
    cdef Vec[real] base[4]
    cdef Vec[real] least[4]
    cdef bint cosine = job.frame.metric == COSINE
    cdef uint64_t cancelled = 0
    for part in range(PANEL // lanes):
        base[part] = Vec[real].load(<real*>block.columns.bases + patch.left + part * lanes)
        least[part] = Vec[real].splat(1e30)
    for r in range(patch.height):
        for part in range(PANEL // lanes):
            c = part * lanes
            half = base[part] + Vec[real].splat(bases[r]) - Vec[real].load(products + r * PANEL + c)
            least[part] = least[part].min(half - Vec[real].splat(floors[r]))
            if cosine:
                half = half.min(two)
            else:
                half = (half + half).root() * factor
            half.store(tile + r * patch.stride + c)
    floors = <real*>block.columns.floors + patch.left
    for part in range(PANEL // lanes):
        cancelled |= least[part].at_most(Vec[real].load(floors + part * lanes))
    return cancelled != 0


cdef void repair_tile(const Pairwise* job, const Block* block, Patch patch,
                      const real* products, real* tile) noexcept nogil:
    cdef Py_ssize_t r, c, i, j
    cdef real half
    for r in range(patch.height):
        for c in range(patch.width):
            i, j = patch.top + r, patch.left + c
            half = (<real*>block.rows.bases)[i] + (<real*>block.columns.bases)[j]
            half -= products[r * PANEL + c]
            if job.symmetric and i == j:
                tile[r * patch.stride + c] = 0
            elif half <= (<real*>block.rows.floors)[i] + (<real*>block.columns.floors)[j]:
                tile[r * patch.stride + c] = distance_by_differences(
                    &block.rows.points, i, &block.columns.points, j, job.frame.metric
                )
