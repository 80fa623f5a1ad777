# A matrix of distances with only a few rows or columns, which cannot repay packed copies. Each pair
# is folded exactly, as the longer operand streams by.

from libc.stdint cimport int64_t

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.exact cimport distance_from_fold, exact_folds
from fastwsd._ext.numeric cimport ceil_div, real, round_up
from fastwsd._ext.points cimport (
    BATCH, COSINE, Matrix, Metric, Points, allocate_points, compute_row_norms, copy_as_doubles,
    is_squared, padded_dim, row_at,
)
from fastwsd._ext.simd cimport LANES, One, Two
from fastwsd._ext.threads cimport ALL_THREADS, HANDOVER_CYCLES, ThreadPool

cdef enum:
    MAX_TASK_ROWS = 1024
    RUN_ROWS = 32  # at a time, so that no step waits for the one before


cdef struct Narrow:
    Points few
    const double* copies  # of `few` in float64, a padded row apart
    Matrix many
    Metric metric
    Py_ssize_t task_rows
    void* out
    Py_ssize_t few_stride, many_stride  # in `out`
    bint finite


cdef inline double narrow_cycles(Matrix X, Matrix Y, Metric metric) noexcept:
    cdef double few = min(X.rows, Y.rows), many = max(X.rows, Y.rows)
    cdef double registers = X.dim / <double>LANES
    cdef double pair = 1.2 * registers + 12 if is_squared(metric) else 2 * registers + 8
    return many * (few * pair + 1.3 * registers + 20)


cdef inline bint fill_narrow_matrix(Matrix X, Matrix Y, Metric metric, void* out,
                                    max_threads) except -1:
    """False if a vector is not finite."""
    cdef ThreadPool pool = ThreadPool(max_threads, narrow_cycles(X, Y, metric), HANDOVER_CYCLES)
    cdef Arena arena = Arena()
    cdef bint is_wide = X.rows <= Y.rows
    cdef Matrix few = X if is_wide else Y
    cdef Py_ssize_t stride = padded_dim(X.dim), i
    cdef double* copies = <double*>arena.empty(few.rows * stride, sizeof(double))
    cdef Narrow job = Narrow(
        few=allocate_points(few, few.rows, metric, arena),
        copies=copies,
        many=Y if is_wide else X,
        metric=metric,
        task_rows=0,
        out=out,
        few_stride=Y.rows if is_wide else 1,
        many_stride=1 if is_wide else Y.rows,
        finite=True,
    )
    job.few.ids, job.few.count = arena.arange(few.rows), few.rows
    if not compute_row_norms(&job.few, 0, few.rows):
        return False
    for i in range(few.rows):
        copy_as_doubles(&job.few, i, copies + i * stride)
    job.task_rows = min(round_up(ceil_div(job.many.rows, pool.size), BATCH), MAX_TASK_ROWS)
    with pool, nogil:
        pool.run(narrow_task, &job, ceil_div(job.many.rows, job.task_rows), ALL_THREADS)
    return job.finite


cdef inline void narrow_task(void* narrow, Py_ssize_t number, int thread) noexcept nogil:
    cdef Narrow* shared = <Narrow*>narrow
    cdef Narrow job = shared[0]  # A local copy stays in registers.
    cdef Py_ssize_t start = number * job.task_rows, end = min(start + job.task_rows, job.many.rows)
    cdef Py_ssize_t itemsize = 8 if job.many.is_double else 4, p
    cdef Py_ssize_t rows = RUN_ROWS if job.many.dim < 128 else BATCH  # They must stay in the cache.
    cdef int64_t ids[RUN_ROWS]
    cdef double squares[RUN_ROWS]
    cdef double scales[RUN_ROWS]
    cdef Points run = Points(NULL, job.many.is_double, job.many.dim, 0, &ids[0], &squares[0], NULL)
    if job.metric == COSINE:
        run.scales = &scales[0]
    for p in range(RUN_ROWS):
        ids[p] = p
    while start < end:
        run.data, run.count = job.many.data + start * run.dim * itemsize, min(rows, end - start)
        if not compute_row_norms(&run, 0, run.count):
            shared.finite = False
            return
        if run.is_double:
            fill_run(&job, &run, <double*>job.out + start * job.many_stride)
        else:
            fill_run(&job, &run, <float*>job.out + start * job.many_stride)
        start += rows


cdef inline void fill_run(const Narrow* job, const Points* run, real* out) noexcept nogil:
    cdef const void* rows[RUN_ROWS]
    cdef double folds[2 * RUN_ROWS]  # by batch, query, then row
    cdef const double* x
    cdef Py_ssize_t batches = ceil_div(run.count, BATCH), first, batch, i, p
    for p in range(batches * BATCH):
        rows[p] = row_at(run, min(p, run.count - 1))
    for first in range(0, job.few.count, 2):
        x = job.copies + first * padded_dim(run.dim)
        for batch in range(batches):
            p = batch * BATCH
            if first + 1 < job.few.count:
                exact_folds(<Two*>NULL, job.metric, x, run, &rows[p], &folds[2 * p])
            else:
                exact_folds(<One*>NULL, job.metric, x, run, &rows[p], &folds[2 * p])
        for i in range(first, min(first + 2, job.few.count)):
            for p in range(run.count):
                out[i * job.few_stride + p * job.many_stride] = <real>distance_from_fold(
                    folds[p + (p & -BATCH) + (i - first) * BATCH], &job.few, i, run, p, job.metric
                )
