"""Label propagation on a sparse graph: check the graph, solve its system, choose the classes."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libcpp.atomic cimport atomic
from libcpp.vector cimport vector

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.groups cimport GroupCost, for_each_group
from fastwsd._ext.numeric cimport ceil_div
from fastwsd._ext.simd cimport INSTRUCTION_SET
from fastwsd._ext.solver.csr cimport CHUNK, as_graph
from fastwsd._ext.solver.decide cimport Decision, decide_task
from fastwsd._ext.solver.inspection cimport Inspection, inspect_task
from fastwsd._ext.solver.passes cimport System
from fastwsd._ext.solver.stages cimport SolveJob, make_solver, solve_group_task
from fastwsd._ext.threads cimport ALL_THREADS, ThreadPool

import numpy as np

PATH = INSTRUCTION_SET.decode()


def inspect(const int64_t[::1] starts, const int32_t[::1] columns, const double[::1] weights,
            const int64_t[::1] groups, int n_threads):
    degrees = np.empty(len(starts) - 1)
    cdef double[::1] degree_view = degrees
    cdef atomic[uint64_t] imbalance
    imbalance.store(0)
    cdef Inspection found = Inspection(
        graph=as_graph(starts, columns, weights),
        size=len(degree_view),
        groups=first_or_null(groups),
        degrees=&degree_view[0],
        imbalance=&imbalance,
        out_of_range=False,
        bad_weights=False,
        weighted=False,
        self_loops=False,
        cross_group=False,
    )
    cdef ThreadPool pool = ThreadPool(n_threads, 6.0 * len(columns))
    with pool, nogil:
        pool.run(inspect_task, &found, ceil_div(found.size, CHUNK), ALL_THREADS)
    return degrees, {
        "out_of_range": found.out_of_range,
        "bad_weights": found.bad_weights,
        "weighted": found.weighted,
        "self_loops": found.self_loops,
        "cross_group": found.cross_group,
        "asymmetric": imbalance.load() != 0,
    }


def solve(const int64_t[::1] starts, const int32_t[::1] columns, const double[::1] weights,
          const double[::1] diagonal, double[::1] inverse, const int64_t[::1] source_rows,
          const double[:, ::1] sources, double[:, ::1] x, const int64_t[::1] order,
          const int64_t[::1] group_starts, const int64_t[::1] used_classes, *, bint from_zero,
          bint two_hops, bint scaled_norm, double tol, double local_tol, Py_ssize_t max_steps,
          Py_ssize_t fixed_steps, int n_threads):
    cdef Py_ssize_t nodes = x.shape[0], classes = x.shape[1], groups = len(used_classes)
    steps, converged = np.zeros(groups, np.int64), np.zeros(groups, bool)
    cdef int64_t[::1] step_view = steps
    cdef uint8_t[::1] converged_view = converged
    cdef Arena arena = Arena()
    cdef System system = System(
        graph=as_graph(starts, columns, weights),
        classes=classes,
        diagonal=&diagonal[0],
        inverse=&inverse[0],
        source_rows=&source_rows[0],
        sources=&sources[0, 0],
        two_hops=two_hops,
        scaled_norm=scaled_norm,
        x=&x[0, 0],
        p=arena.zeros(nodes * classes, 8),
        t=arena.empty(nodes * classes if two_hops else 0, 8),
    )
    cdef SolveJob job = SolveJob(
        system=system,
        order=&order[0],
        starts=&group_starts[0],
        listed=<char*>arena.zeros(nodes, 1),
        from_zero=from_zero,
        tol=tol,
        local_tol=local_tol,
        max_steps=max_steps,
        fixed_steps=fixed_steps,
        used_classes=&used_classes[0],
        steps=&step_view[0],
        converged=&converged_view[0],
    )
    cdef vector[GroupCost] costs
    cdef Py_ssize_t group, rows
    for group in range(groups):
        rows = group_starts[group + 1] - group_starts[group]
        costs.push_back(GroupCost(50.0 * rows * (classes + 4), rows))
    for_each_group(solve_group_task, &job, make_solver, costs, n_threads)
    return steps, converged


def decide(double[:, ::1] scores, const int64_t[::1] groups, const double[:, ::1] label_counts,
           double[:, ::1] distributions, bint add_prior, double tie, int n_threads):
    cdef Py_ssize_t nodes = scores.shape[0], classes = scores.shape[1]
    best, reached = np.empty(nodes, np.int64), np.empty(nodes, bool)
    cdef int64_t[::1] best_view = best
    cdef uint8_t[::1] reached_view = reached
    cdef Decision decision = Decision(
        scores=&scores[0, 0],
        size=nodes,
        classes=classes,
        groups=first_or_null(groups),
        label_counts=&label_counts[0, 0],
        add_prior=add_prior,
        tie=tie,
        distributions=&distributions[0, 0],
        best=&best_view[0],
        reached=&reached_view[0],
    )
    cdef ThreadPool pool = ThreadPool(n_threads, 10.0 * nodes * classes)
    with pool, nogil:
        pool.run(decide_task, &decision, ceil_div(nodes, CHUNK), ALL_THREADS)
    return best, reached


cdef const int64_t* first_or_null(const int64_t[::1] values) noexcept:
    if values is None:
        return NULL
    return &values[0]
