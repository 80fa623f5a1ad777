"""The linear system behind every propagation method: (M − A) X = B for a diagonal M."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwsd import _ext
from fastwsd.graph.adjacency import Adjacency
from fastwsd.graph.groups import Indices, Partition

Float64s = NDArray[np.float64]

LOCAL_TOL = 1000  # times `tol`: a node's residual beside its own scores


@dataclass(slots=True)
class System:
    """X is `values` on `rows` if they are `clamped`; otherwise B is `values` there, else zero."""

    diagonal: Float64s
    rows: Indices
    values: Float64s
    clamped: bool = False
    two_hops: bool = False  # A M⁻¹ A takes the place of A
    scaled_norm: bool = False  # the method's own residual is M^(-1/2) times this system's


class Solution(NamedTuple):
    x: Float64s
    n_iter: int  # of the group that needed most
    converged: bool


def solve(
    graph: Adjacency,
    system: System,
    groups: Partition,
    *,
    tol: float,
    threads: int,
    used_columns: Indices | None = None,
    resolve_far_nodes: bool = True,
    max_iter: int | None = None,
    n_steps: int | None = None,
    background: Float64s | None = None,
) -> Solution:
    """Solve each group to a relative residual of `tol`, or take `n_steps` plain steps from zero.

    `used_columns` counts each group's leading columns that are not all zero. `resolve_far_nodes`
    needs non-negative values. `background` is added to the last column of B.
    """
    size, n_columns = len(system.diagonal), system.values.shape[1]
    inverse = np.divide(1, system.diagonal, out=np.zeros(size), where=system.diagonal > 1e-290)
    # The kernels take 8, 4, 2 or 1 columns at a time, so a zero column or two can save a pass.
    spare = {3: 1, 6: 2, 7: 1}.get(n_columns % 8, 0)
    padded = _aligned_zeros(size, n_columns + spare)
    x = padded[:, :n_columns]
    source_rows, sources = np.full(size, -1, np.int64), system.values
    if system.clamped:
        inverse[system.rows] = 0
    else:
        source_rows[system.rows] = np.arange(len(system.rows))
    if background is not None:
        sources = np.where(source_rows[:, None] >= 0, sources[source_rows], 0)
        sources[:, -1] += background
        source_rows = np.arange(size)
    if n_steps is not None:  # The first step, which sees zeros even where X is clamped.
        fed = source_rows >= 0
        x[fed] = sources[source_rows[fed]] * inverse[fed, None]
    if system.clamped:
        x[system.rows] = system.values
    steps, converged = _ext.propagation.solve(
        *graph[:3],
        system.diagonal,
        inverse,
        source_rows,
        np.hstack([sources, np.zeros((len(sources), spare))]) if spare else sources,
        padded,
        *groups,
        np.full(len(groups.starts) - 1, n_columns) if used_columns is None else used_columns,
        from_zero=n_steps is None and not system.clamped,
        two_hops=system.two_hops,
        scaled_norm=system.scaled_norm,
        tol=tol,
        local_tol=min(max(LOCAL_TOL * tol, 1e-12), 0.01) if resolve_far_nodes else np.inf,
        max_steps=1000 + 20 * size if max_iter is None else max_iter,
        fixed_steps=-1 if n_steps is None else n_steps - 1,
        n_threads=threads,
    )
    x = np.ascontiguousarray(x)
    return Solution(x, n_steps or int(steps.max(initial=1)), bool(converged.all()))


def _aligned_zeros(rows: int, columns: int) -> Float64s:
    """Zeros that start on a cache line, so that fetching a row touches no more than it must."""
    memory = np.zeros(rows * columns + 8)
    start = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[start : start + rows * columns].reshape(rows, columns)
