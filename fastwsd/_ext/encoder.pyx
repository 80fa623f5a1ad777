"""The int8 encoder's steps between its matrix products."""

cimport cython
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.attention cimport Head, allocate_head, attend_passages
from fastwsd._ext.numeric cimport round_up
from fastwsd._ext.quantize cimport (
    add_and_normalize, dequantize, hadamard, quantize_row, standardize,
)
from fastwsd._ext.simd cimport INSTRUCTION_SET

import numpy as np

PATH = INSTRUCTION_SET.decode()


@cython.final
cdef class Quantizer:
    """Collects `count` rows of bytes, and spare ones up to a multiple of `row_step`."""

    cdef readonly levels, steps  # as NumPy arrays
    cdef uint8_t[:, ::1] level_view
    cdef float[::1] step_view
    cdef const float[::1] mean, gain
    cdef Arena arena
    cdef float* rotated  # the row at hand

    def __cinit__(self, Py_ssize_t count, Py_ssize_t row_step, const float[::1] mean,
                  const float[::1] gain):
        self.mean, self.gain = mean, gain
        self.levels = np.empty((round_up(count, row_step), len(mean)), np.uint8)
        self.steps = np.empty(count, np.float32)
        self.level_view, self.step_view = self.levels, self.steps
        self.arena = Arena()
        self.rotated = <float*>self.arena.empty(len(mean), sizeof(float))

    def fill(self, const float[:, ::1] x):
        cdef Py_ssize_t r
        with nogil:
            for r in range(x.shape[0]):
                self.put(r, &x[r, 0])

    cdef void put(self, Py_ssize_t r, const float* row) noexcept nogil:
        cdef Py_ssize_t width = self.mean.shape[0]
        standardize(row, &self.mean[0], &self.gain[0], self.rotated, width)
        hadamard(self.rotated, width)
        self.step_view[r] = quantize_row(self.rotated, &self.level_view[r, 0], width)


def rotate_rows(float[:, ::1] x):
    cdef Py_ssize_t parts = 1, r
    with nogil:
        for r in range(x.shape[0]):
            parts = hadamard(&x[r, 0], x.shape[1])
    return parts


def restore_rows(float[:, ::1] y, const float[::1] baseline, const float[::1] steps,
                 const float[::1] bias, bint then_gelu, const float[:, ::1] residual=None,
                 tuple norm=None, Quantizer following=None):
    cdef Py_ssize_t width = y.shape[1], r
    cdef const float[::1] scale = None, shift = None
    cdef float eps = 0
    if residual is not None:
        scale, shift, eps = norm
    with nogil:
        for r in range(y.shape[0]):
            dequantize(&y[r, 0], &baseline[0], steps[r], &bias[0], then_gelu, width)
            if residual is not None:
                add_and_normalize(&y[r, 0], &residual[r, 0], &scale[0], &shift[0], eps, width)
            if following is not None:
                following.put(r, &y[r, 0])


def attend(const float[:, :, :, ::1] projected, lengths, Py_ssize_t reach):
    cdef Py_ssize_t heads = projected.shape[2], width = projected.shape[3]
    cdef vector[Py_ssize_t] sizes = lengths
    attended = np.empty((projected.shape[0], heads * width), np.float32)
    cdef float[:, ::1] out = attended
    cdef Arena arena = Arena()
    cdef Head head = allocate_head(width, max(lengths), arena)
    with nogil:
        attend_passages(&projected[0, 0, 0, 0], sizes, heads, &head, reach, &out[0, 0])
    return attended
