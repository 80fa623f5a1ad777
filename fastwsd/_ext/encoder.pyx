"""The int8 encoder's matrix products, and the steps between them."""

cimport cython
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.attention cimport Head, allocate_head, attend_passages
from fastwsd._ext.int8_products cimport (
    ROWS, SEGMENT_BYTES, Block, Weights, allocate_block, multiply_block,
)
from fastwsd._ext.numeric cimport round_up
from fastwsd._ext.pooling cimport add_at_length, dot_heads, mean_of_rows
from fastwsd._ext.quantize cimport (
    add_and_normalize, dequantize, hadamard, quantize_row, standardize,
)
from fastwsd._ext.simd cimport INSTRUCTION_SET, PANEL, has_vnni

import numpy as np

PATH = INSTRUCTION_SET.decode()
HAS_VNNI = has_vnni()
PANEL_OUTPUTS, SEGMENT_INPUTS = PANEL, SEGMENT_BYTES


@cython.final
cdef class Quantizer:
    """Collects `count` rows of bytes, padded to whole tiles and segments."""

    cdef readonly levels, steps  # as NumPy arrays
    cdef uint8_t[:, ::1] level_view
    cdef float[::1] step_view
    cdef const float[::1] mean, gain
    cdef Arena arena
    cdef float* rotated  # the row at hand

    def __cinit__(self, Py_ssize_t count, const float[::1] mean, const float[::1] gain):
        self.mean, self.gain = mean, gain
        shape = round_up(count, ROWS), round_up(len(mean), SEGMENT_BYTES)
        self.levels = np.empty(shape, np.uint8)
        self.levels[count:] = self.levels[:, len(mean):] = 128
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


def multiply(const uint8_t[:, ::1] levels, const int8_t[:, :, :, ::1] panels,
             const int16_t[:, :, :, ::1] seeds, const int32_t[:, ::1] limits,
             const int32_t[::1] offsets, const float[::1] steps):
    """A `Quantizer`'s levels times the weights, and each column times its step."""
    cdef Weights weights = Weights(
        len(steps), limits.shape[1], <const int32_t*>&panels[0, 0, 0, 0],
        <const int32_t*>&seeds[0, 0, 0, 0], &limits[0, 0], &offsets[0], &steps[0],
    )
    cdef Arena arena = Arena()
    cdef Block block = allocate_block(weights.segments, arena)
    cdef Py_ssize_t first = 0, strips
    products = np.empty((levels.shape[0], len(steps)), np.float32)
    cdef float[:, ::1] out = products
    with nogil:
        while first < levels.shape[0]:
            strips = min(block.capacity, (levels.shape[0] - first) // ROWS)
            multiply_block(&levels[first, 0], strips, &weights, &block, &out[first, 0])
            first += strips * ROWS
    return products


def normalize_rows(float[:, ::1] y, const float[:, ::1] residual, tuple norm):
    cdef const float[::1] scale = norm[0], shift = norm[1]
    cdef float eps = norm[2]
    cdef Py_ssize_t r
    with nogil:
        for r in range(y.shape[0]):
            add_and_normalize(&y[r, 0], &residual[r, 0], &scale[0], &shift[0], eps, y.shape[1])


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


def key_logits(const float[:, :, :, ::1] projected, const int64_t[::1] queries,
               const int64_t[::1] query_counts, const int64_t[::1] keys,
               const int64_t[::1] key_counts):
    """Head by head, the product of each key with the mean of its target's queries."""
    cdef Py_ssize_t heads = projected.shape[2], width = projected.shape[3], target, key = 0, _
    cdef const int64_t* rows = &queries[0]
    cdef Arena arena = Arena()
    cdef float* mean = <float*>arena.empty(heads * width, sizeof(float))
    logits = np.empty((len(keys), heads), np.float32)
    cdef float[:, ::1] out = logits
    with nogil:
        for target in range(query_counts.shape[0]):
            mean_of_rows(
                &projected[0, 0, 0, 0], 3 * heads * width, rows, query_counts[target], mean,
                heads * width,
            )
            rows += query_counts[target]
            for _ in range(key_counts[target]):
                dot_heads(mean, &projected[keys[key], 1, 0, 0], heads, width, &out[key, 0])
                key += 1
    return logits


def pool(const float[:, ::1] states, const int64_t[::1] counts, float weight, float[:, ::1] out):
    """Adds to each row of `out` the mean of the next `count` states, at length `weight`."""
    cdef Py_ssize_t width = states.shape[1], target
    cdef Arena arena = Arena()
    cdef const int64_t* rows = arena.arange(states.shape[0])
    cdef float* mean = <float*>arena.empty(width, sizeof(float))
    with nogil:
        for target in range(counts.shape[0]):
            mean_of_rows(&states[0, 0], width, rows, counts[target], mean, width)
            add_at_length(mean, weight, &out[target, 0], width)
            rows += counts[target]
