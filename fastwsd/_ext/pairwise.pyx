"""The full matrix of distances, in the precision of the input.

Cosine and Euclidean tiles use ‖u‖² + ‖v‖² − 2u·v on centred rows. Entries where that cancels
too many digits are computed again from the caller's vectors.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.exact cimport distance_by_differences
from fastwsd._ext.numeric cimport ceil_div, real, round_up
from fastwsd._ext.points cimport (
    CHEBYSHEV, COSINE, MANHATTAN, Frame, Matrix, Metric, Points, allocate_points, as_matrix,
    centre_frame, compute_norms, count_panels, fit_frame, is_first, is_squared, lacks_direction,
    padded_dim, to_frame,
)
from fastwsd._ext.simd cimport INSTRUCTION_SET, PANEL, VECTOR_BYTES, Vec, has_spare_adders, prefetch
from fastwsd._ext.threads cimport (
    ALL_THREADS, Executor, ThreadPool, is_stopped, make_executor, parallel_for, scratch_of,
)
from fastwsd._ext.tiles cimport (
    TILE, AbsDiffs, MaxAbsDiff, PairedProducts, Products, add_own_products, block_size, fold_panels,
    transpose,
)

import numpy as np

PATH = INSTRUCTION_SET.decode()

cdef bint HAS_SPARE_ADDERS = has_spare_adders()


cdef struct Operand:
    Points points
    char* panels
    # By row:
    char* bases  # ‖u‖²/2, plus what the row alone adds to its products
    char* floors  # its share of the least that must be left after subtracting a product


cdef struct Patch:  # where a tile lies in the matrix
    Py_ssize_t top, left, height, width
    Py_ssize_t stride  # of the memory that it is written to


cdef struct Pairwise:
    Operand rows, columns
    bint symmetric
    Frame frame
    double factor  # from the frame's unit, squared for cosine, to the caller's
    Py_ssize_t block, row_panels, column_panels
    Executor executor
    void* out


def distances(const real[:, ::1] X, const real[:, ::1] Y, Metric metric, max_threads):
    cdef Matrix rows = as_matrix(X)
    cdef Matrix columns = rows if Y is None else as_matrix(Y)
    result = np.empty((rows.rows, columns.rows), "f" if real is float else "d")
    cdef real[:, ::1] out = result
    fill_matrix(rows, columns, Y is None, metric, &out[0, 0], max_threads)
    return result


cdef int fill_matrix(Matrix X, Matrix Y, bint symmetric, Metric metric, void* out,
                     max_threads) except -1:
    cdef Py_ssize_t dim = X.dim, itemsize = 8 if X.is_double else 4
    cdef Py_ssize_t packed_rows = X.rows if symmetric else X.rows + Y.rows
    cdef double cycles = (X.rows * Y.rows / 16.0 + 1.5 * packed_rows) * (dim + 32)
    cdef ThreadPool pool = ThreadPool(max_threads, cycles)
    cdef Arena arena = Arena()
    cdef Pairwise job
    job.symmetric, job.factor, job.out = symmetric, 0, out
    job.rows = allocate_operand(X, itemsize, arena)
    job.columns = job.rows if symmetric else allocate_operand(Y, itemsize, arena)
    job.row_panels = ceil_div(X.rows, PANEL)
    job.column_panels = ceil_div(Y.rows, PANEL)
    job.block = block_size(
        max(job.row_panels, job.column_panels), PANEL * dim * itemsize, pool.size
    )
    job.frame = Frame(metric, dim, <double*>arena.zeros(dim, 8), 0, 0)
    job.executor = make_executor(pool, ALL_THREADS, PANEL * padded_dim(dim) * 8, arena)
    cdef bint finite = False
    with pool, nogil:
        finite = compute(&job)
    if not finite:
        raise FloatingPointError
    return 0


cdef Operand allocate_operand(Matrix X, Py_ssize_t itemsize, Arena arena) except *:
    cdef Py_ssize_t capacity = round_up(X.rows, PANEL)
    cdef Operand operand
    operand.points = allocate_points(X, X.rows, arena)
    operand.points.ids, operand.points.count = arena.arange(X.rows), X.rows
    operand.panels = <char*>arena.empty(capacity * X.dim, itemsize)
    operand.bases = <char*>arena.empty(capacity, itemsize)
    operand.floors = <char*>arena.empty(capacity, itemsize)
    return operand


cdef bint compute(Pairwise* job) noexcept nogil:
    """False if a vector is not finite, or the pool was stopped."""
    cdef Points* rows = &job.rows.points
    cdef Points* columns = &job.columns.points
    compute_norms(&job.executor, rows, columns, job.symmetric)
    if is_stopped(&job.executor) or not fit_frame(&job.frame, rows, columns):
        return False
    if is_squared(job.frame.metric):
        centre_frame(&job.frame, columns, <double*>job.executor.scratch)
        job.factor = job.frame.unit ** (-2.0 if job.frame.metric == COSINE else -1.0)
        if not (rows.is_double or 1e-30 < job.factor < 1e30):
            job.factor = 0  # Out of float32's range; this sends every entry to be repaired.
    else:  # Plain differences are exact only if nothing is subtracted first.
        job.frame.unit = 1
    parallel_for(&job.executor, pack_task, job, count_panels(rows, columns, job.symmetric))
    cdef Py_ssize_t down = ceil_div(job.row_panels, job.block)
    cdef Py_ssize_t across = ceil_div(job.column_panels, job.block)
    parallel_for(&job.executor, block_task, job, down * across)
    return True


cdef inline bint is_paired(const Frame* frame) noexcept nogil:
    return HAS_SPARE_ADDERS and is_squared(frame.metric) and frame.dim >= 16


cdef void pack_task(void* pairwise, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Pairwise* job = <Pairwise*>pairwise
    cdef Operand* operand = &job.rows if is_first(&job.rows.points, &panel) else &job.columns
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
        if is_squared(job.frame.metric):
            bases[position], floors[position] = half, half * share + smallest
        if job.factor == 0 or lacks_direction(&operand.points, position, job.frame.metric):
            floors[position] = INFINITY  # sends the whole row to the exact computation
    transpose(rows, stride, dim, out, PANEL)
    if is_paired(&job.frame):
        add_own_products(out, dim, bases + panel * PANEL)


cdef void block_task(void* pairwise, Py_ssize_t number, int thread) noexcept nogil:
    cdef const Pairwise* job = <Pairwise*>pairwise
    cdef Py_ssize_t block = job.block, a, b
    cdef Py_ssize_t across = ceil_div(job.column_panels, block)
    cdef Py_ssize_t top = number // across * block, left = number % across * block
    for a in range(top, min(top + block, job.row_panels)):
        for b in range(left, min(left + block, job.column_panels)):
            if job.symmetric and b < a:
                continue
            if job.rows.points.is_double:
                fill_tile(job, a, b, <double*>job.out)
            else:
                fill_tile(job, a, b, <float*>job.out)


cdef void fill_tile(const Pairwise* job, Py_ssize_t a, Py_ssize_t b, real* out) noexcept nogil:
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


cdef inline bint products_to_distances(const Pairwise* job, Patch patch, const real* products,
                                       real* tile) noexcept nogil:
    """Says whether any is left with too few digits."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), r, c, part
    cdef const real* bases = <real*>job.rows.bases + patch.top
    cdef const real* floors = <real*>job.rows.floors + patch.top
    cdef Vec[real] half, factor = Vec[real].splat(job.factor), two = Vec[real].splat(2)
    cdef Vec[real] base[4]
    cdef Vec[real] least[4]
    cdef bint cosine = job.frame.metric == COSINE
    cdef uint64_t cancelled = 0
    for part in range(PANEL // lanes):
        base[part] = Vec[real].load(<real*>job.columns.bases + patch.left + part * lanes)
        least[part] = Vec[real].splat(1e30)
    for r in range(patch.height):
        for part in range(PANEL // lanes):
            c = part * lanes
            half = base[part] + Vec[real].splat(bases[r]) - Vec[real].load(products + r * PANEL + c)
            least[part] = least[part].min(half - Vec[real].splat(floors[r]))
            if cosine:
                half = (half * factor).min(two)
            else:
                half = (half + half).root() * factor
            half.store(tile + r * patch.stride + c)
    floors = <real*>job.columns.floors + patch.left
    for part in range(PANEL // lanes):
        cancelled |= least[part].at_most(Vec[real].load(floors + part * lanes))
    return cancelled != 0


cdef void repair_tile(const Pairwise* job, Patch patch, const real* products,
                      real* tile) noexcept nogil:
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
                tile[r * patch.stride + c] = distance_by_differences(
                    &job.rows.points, i, &job.columns.points, j, job.frame.metric
                )
