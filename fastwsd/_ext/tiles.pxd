# The register tile: every pair of rows from two panels, folded over their coordinates.
#
# A panel holds PANEL rows coordinate by coordinate: panel[step * PANEL + row]. One layout serves
# both operands, so the data is packed once. A lane is a real number or several small integers.
# Rows of bytes for Products come in segments: a seed that cancels DOT_BIAS, then DOT_STEPS lanes.

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from fastwsd._ext.numeric cimport ceil_div, real
from fastwsd._ext.simd cimport DOT_STEPS, PANEL, TILE_ROWS, VECTOR_BYTES, Vec, transpose_8x4

ctypedef fused lane:
    float
    double
    int32_t  # four signed bytes, for Products
    int64_t  # eight unsigned bytes, for AbsDiffs
    uint32_t  # four signed bytes for MaxAbsDiff, two shorts for Products

# Empty types that pick a fold at compile time; a NULL pointer carries the choice.
cdef struct Products:
    char unused
cdef struct PairedProducts:  # Products, plus each row's own a₀a₁ of every four coordinates
    char unused
cdef struct SquaredDiffs:
    char unused
cdef struct AbsDiffs:
    char unused
cdef struct MaxAbsDiff:
    char unused

ctypedef fused Fold:
    Products
    PairedProducts
    SquaredDiffs
    AbsDiffs
    MaxAbsDiff

cdef enum:
    TILE = PANEL * PANEL
    L1_BYTES = 192 * VECTOR_BYTES  # of each panel at a time
    PAIRED_STEPS = 96  # at a time; longer runs of paired products outpace the L2 cache
    L2_BYTES = 131_072  # of each block of panels


cdef inline Vec[lane] fold(Fold* how, Vec[lane] total, Vec[lane] a, Vec[lane] b,
                           lane* kind) noexcept nogil:
    if lane is int32_t:
        return total.add_dots(a, b)
    elif lane is int64_t:
        return total + a.sum_abs_diffs(b)
    elif lane is uint32_t and Fold is Products:
        return total.add_short_dots(a, b)
    elif lane is uint32_t:
        return total.max(a.abs_diffs(b))
    elif Fold is Products or Fold is PairedProducts:
        return total.add_product(a, b)
    elif Fold is SquaredDiffs:
        return total.add_product(a - b, a - b)
    elif Fold is AbsDiffs:  # Multiplying by 1 moves the sum to a unit that would otherwise idle.
        return total.add_product((a - b).abs(), Vec[lane].splat(1))
    else:
        return total.max((a - b).abs())


cdef inline Vec[lane] merge_folds(Fold* how, Vec[lane] a, Vec[lane] b, lane* kind) noexcept nogil:
    if Fold is MaxAbsDiff:
        return a.max(b)
    else:
        return a + b


cdef inline void fold_step(Fold* how, const lane* rows, const lane* columns, Vec[lane]* left,
                           Vec[lane]* right) noexcept nogil:
    cdef Vec[lane] left_columns = Vec[lane].load(columns)
    cdef Vec[lane] right_columns = Vec[lane].load(columns + VECTOR_BYTES // sizeof(lane))
    cdef Py_ssize_t r
    for r in range(TILE_ROWS):
        left[r] = fold(how, left[r], Vec[lane].splat(rows[r]), left_columns, <lane*>NULL)
        right[r] = fold(how, right[r], Vec[lane].splat(rows[r]), right_columns, <lane*>NULL)


cdef inline void fold_paired_steps(const real* rows, const real* columns, Vec[real]* left,
                                   Vec[real]* right) noexcept nogil:
    """Two coordinates in one product: (a₀ + b₁)(a₁ + b₀) = a₀b₀ + a₁b₁ + a₀a₁ + b₀b₁.

    Winograd's identity pays where adders work beside the multipliers. Pairing half of the
    coordinates keeps both busy.
    """
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), r
    cdef Vec[real] b[4]
    cdef Vec[real] a0, a1
    for r in range(4):
        b[r] = Vec[real].load(columns + r % 2 * PANEL + r // 2 * lanes)
    for r in range(TILE_ROWS):
        a0, a1 = Vec[real].splat(rows[r]), Vec[real].splat(rows[PANEL + r])
        left[r] = left[r].add_product(a0 + b[1], a1 + b[0])
        right[r] = right[r].add_product(a0 + b[3], a1 + b[2])


cdef inline void add_own_products(const real* panel, Py_ssize_t steps, real* out) noexcept nogil:
    """Add to each row's term what PairedProducts adds to its products."""
    cdef real sums[PANEL]
    cdef Py_ssize_t four, r
    memset(sums, 0, sizeof(sums))
    for four in range(steps // 4):
        for r in range(PANEL):
            sums[r] += panel[4 * four * PANEL + r] * panel[(4 * four + 1) * PANEL + r]
    for r in range(PANEL):
        out[r] += sums[r]


cdef inline void fold_in_registers(Fold* how, const lane* rows, const lane* columns,
                                   Py_ssize_t steps, bint resume, lane* out) noexcept nogil:
    """TILE_ROWS rows against two registers of columns."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(lane), step, r
    cdef Vec[lane] left[TILE_ROWS]
    cdef Vec[lane] right[TILE_ROWS]
    for r in range(TILE_ROWS):
        left[r] = right[r] = Vec[lane].splat(rows[r] if lane is int32_t else 0)
    if lane is int32_t:
        rows, columns, steps = rows + PANEL, columns + PANEL, steps - 1
    if Fold is PairedProducts and (lane is float or lane is double):
        while steps >= 4:
            fold_paired_steps(rows, columns, left, right)
            for step in range(2, 4):
                fold_step(how, rows + step * PANEL, columns + step * PANEL, left, right)
            rows, columns, steps = rows + 4 * PANEL, columns + 4 * PANEL, steps - 4
    for step in range(steps):
        fold_step(how, rows + step * PANEL, columns + step * PANEL, left, right)
    for r in range(TILE_ROWS):
        if lane is int32_t:
            left[r], right[r] = left[r].total_dots(), right[r].total_dots()
        if resume:
            left[r] = merge_folds(how, left[r], Vec[lane].load(out + r * PANEL), out)
            right[r] = merge_folds(how, right[r], Vec[lane].load(out + r * PANEL + lanes), out)
        left[r].store(out + r * PANEL)
        right[r].store(out + r * PANEL + lanes)


cdef inline void fold_panels(Fold* how, const lane* rows, const lane* columns, Py_ssize_t steps,
                             lane* out, Py_ssize_t height) noexcept nogil:
    """out[r * PANEL + c] = row r < height of one panel folded with row c of the other."""
    cdef Py_ssize_t segment = L1_BYTES // (PANEL * sizeof(lane))
    cdef Py_ssize_t width = 2 * VECTOR_BYTES // sizeof(lane), start = 0, across, down
    if lane is int32_t:
        segment = DOT_STEPS + 1
    elif Fold is PairedProducts:
        segment = PAIRED_STEPS
    while start < steps:
        for across in range(PANEL // width):
            for down in range(ceil_div(height, TILE_ROWS)):
                fold_in_registers(
                    how,
                    rows + start * PANEL + down * TILE_ROWS,
                    columns + start * PANEL + across * width,
                    min(segment, steps - start),
                    start > 0,
                    out + down * TILE_ROWS * PANEL + across * width,
                )
        start += segment


cdef inline void transpose(const lane* rows, Py_ssize_t stride, Py_ssize_t length, lane* out,
                           Py_ssize_t out_stride) noexcept nogil:
    """Turn PANEL rows of `length` lanes into columns: into a panel, or a tile's mirror image."""
    cdef Py_ssize_t whole = 0, c, r  # the lanes that go four at a time
    if sizeof(lane) == 4:
        whole = length - length % 4
    for c in range(0, whole, 4):
        for r in range(0, PANEL, 8):
            transpose_8x4(
                <const float*>rows + r * stride + c, stride,
                <float*>out + c * out_stride + r, out_stride,
            )
    for c in range(whole, length):
        for r in range(PANEL):
            out[c * out_stride + r] = rows[r * stride + c]


cdef inline Py_ssize_t block_size(Py_ssize_t panels, Py_ssize_t panel_bytes,
                                  int threads) noexcept nogil:
    """Panels to a block: two blocks fit the L2 cache, and every thread gets several."""
    return max(1, min(L2_BYTES // panel_bytes, 512 // PANEL, ceil_div(panels, 4 * threads)))
