"""Distances, nearest neighbours and propagation. Callers validate; see kernels.pyi."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic
from libc.math cimport INFINITY, NAN, exp, fabs, fabsf, frexp, ldexp, log, sqrt, sqrtf
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp cimport bool as cpp_bool
from libcpp.algorithm cimport nth_element
from libcpp.atomic cimport atomic, memory_order_release
from libcpp.vector cimport vector

import os
from collections import deque

import numpy as np

ctypedef fused real:
    float
    double

include "simd.pxi"
include "arena.pxi"
include "helpers.pxi"
include "team.pxi"
include "groups.pxi"

include "tiles.pxi"
include "points.pxi"
include "exact.pxi"
include "pairwise.pxi"
include "rounding.pxi"
include "screen.pxi"
include "keys.pxi"
include "nearest.pxi"
include "costs.pxi"
include "table.pxi"
include "shortlist.pxi"
include "scan.pxi"
include "leftovers.pxi"
include "search.pxi"
include "direct.pxi"
include "slabs.pxi"
include "neighbors.pxi"

include "sparse.pxi"
include "passes.pxi"
include "descent.pxi"
include "solver.pxi"
include "decide.pxi"
include "draws.pxi"

include "quantize.pxi"
include "attention.pxi"
