# Queries whose shortlists proved too short are gathered, and searched again in tables. The
# neighbours that they did find set their limits, so little is left to score.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastwsd._ext.knn.screen cimport PackedRows, Screen, pack_panel
from fastwsd._ext.knn.table cimport Table, search_tables
from fastwsd._ext.knn.topk cimport Output, TopK, clear_top_k, neighbors_of
from fastwsd._ext.numeric cimport ceil_div
from fastwsd._ext.points cimport compute_panel_norms
from fastwsd._ext.simd cimport PANEL
from fastwsd._ext.threads cimport is_stopped, parallel_for, scratch_of

cdef enum:
    RETRY_BATCH = 128  # at a time


cdef struct Retry:
    Table table
    TopK top_k
    PackedRows packed
    int64_t ids[RETRY_BATCH]
    double max_distances[RETRY_BATCH]


cdef inline void retry_queries(const Table* table, const char* needs_retry, PackedRows packed,
                               Screen screen) noexcept nogil:
    cdef const TopK* top_k = table.top_k
    cdef Py_ssize_t k = top_k.output.out.k, query = 0, count
    cdef Retry retry
    retry.table, retry.top_k, retry.packed = table[0], top_k[0], packed
    retry.table.top_k, retry.table.queries = &retry.top_k, &retry.packed
    retry.table.screen = screen
    retry.top_k.queries, retry.top_k.symmetric = &retry.packed.points, False
    retry.top_k.output = Output(top_k.output.out, &retry.ids[0], &retry.max_distances[0])
    retry.packed.points.ids = &retry.ids[0]
    while query < top_k.queries.count and not is_stopped(table.executor):
        count = 0
        while query < top_k.queries.count and count < RETRY_BATCH:
            if needs_retry[query]:
                retry.ids[count] = top_k.queries.ids[query]
                retry.max_distances[count] = neighbors_of(top_k, query).distances[k - 1]
                count += 1
            query += 1
        retry.packed.points.count = count
        parallel_for(table.executor, pack_retry_task, &retry, ceil_div(count, PANEL))
        search_tables(&retry.table, screen, INFINITY)


cdef inline void pack_retry_task(void* job, Py_ssize_t panel, int thread) noexcept nogil:
    cdef Retry* retry = <Retry*>job
    cdef float* scratch = <float*>scratch_of(retry.table.executor, thread)
    compute_panel_norms(&retry.packed.points, panel)
    pack_panel(&retry.packed, panel, retry.top_k.frame, retry.table.screen, scratch)
    clear_top_k(&retry.top_k, panel)
