# Dense Cholesky elimination and back-substitution, in blocks of rows.
#
# Matrices are stored negated, so that only the diagonal sees a subtraction: tiny scores keep their
# precision, and a row that no label reaches gets exact zeros.

from libc.math cimport sqrt
from libc.string cimport memset

from fastwsd._ext.numeric cimport ceil_div, round_up
from fastwsd._ext.simd cimport VECTOR_BYTES, Vec

cdef enum:
    BLOCK = 8  # rows whose sums stay in registers; also the doubles in the widest register
    DOUBLES = VECTOR_BYTES // 8

cdef extern from *:
    const double LEAST_PIVOT "1e-9"  # A smaller one is the last of a component without labels.


cdef struct Dense:  # It has BLOCK spare rows, and its columns fill whole registers.
    double* data
    Py_ssize_t stride


cdef inline double* cell(Dense matrix, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return matrix.data + row * matrix.stride + column


cdef inline Dense submatrix(Dense matrix, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return Dense(cell(matrix, row, column), matrix.stride)


cdef inline Dense zeroed(double* data, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    cdef Dense matrix = Dense(data, round_up(columns, DOUBLES))
    memset(data, 0, (rows + BLOCK) * matrix.stride * sizeof(double))
    return matrix


cdef inline void add_block(Dense out, Py_ssize_t rows, Py_ssize_t width, const double* a,
                           Py_ssize_t a_row, Py_ssize_t a_step, Dense b,
                           Py_ssize_t depth) noexcept nogil:
    """out[r] += Σ_j a[r a_row + j a_step] b[j], for up to BLOCK rows."""
    cdef Vec[double] sums[BLOCK]
    cdef Vec[double] values
    cdef Py_ssize_t part, at, r, j
    for part in range(ceil_div(width, DOUBLES)):
        at = part * DOUBLES
        for r in range(BLOCK):
            sums[r] = Vec[double].load(cell(out, r, at))
        for j in range(depth):
            values = Vec[double].load(cell(b, j, at))
            for r in range(BLOCK):
                sums[r] = sums[r].add_product(Vec[double].splat(a[r * a_row + j * a_step]), values)
        for r in range(BLOCK):
            if r < rows:
                sums[r].store(cell(out, r, at))


cdef inline void add_row(double* out, Py_ssize_t width, const double* a, Py_ssize_t a_step, Dense b,
                         Py_ssize_t depth, double scale) noexcept nogil:
    """out = scale (out + Σ_j a[j a_step] b[j])"""
    cdef Vec[double] total
    cdef Py_ssize_t part, at, j
    for part in range(ceil_div(width, DOUBLES)):
        at = part * DOUBLES
        total = Vec[double].load(out + at)
        for j in range(depth):
            total = total.add_product(
                Vec[double].splat(a[j * a_step]), Vec[double].load(cell(b, j, at))
            )
        (total * Vec[double].splat(scale)).store(out + at)


cdef inline void eliminate(Dense w, Py_ssize_t pivots, Py_ssize_t rows,
                           Py_ssize_t columns) noexcept nogil:
    """Turn the first rows of an upper triangle into its factor, and the others into what remains.

    The factor's diagonal is stored inverted.
    """
    cdef Py_ssize_t block, first, depth, i, j
    cdef double pivot, scale
    for block in range(ceil_div(rows, BLOCK)):
        first = block * BLOCK
        add_block(submatrix(w, first, first), rows - first, columns - first, cell(w, 0, first), 1,
                  w.stride, submatrix(w, 0, first), min(first, pivots))
        for i in range(first, min(first + BLOCK, rows)):
            depth, pivot, scale = min(i, pivots) - first, -cell(w, i, i)[0], 1
            if i < pivots:
                for j in range(first, i):
                    pivot -= cell(w, j, i)[0] * cell(w, j, i)[0]
                scale = 1 / sqrt(pivot) if pivot > LEAST_PIVOT else 0
            add_row(cell(w, i, first), columns - first, cell(w, first, i), w.stride,
                    submatrix(w, first, first), depth, scale)
            if i < pivots:
                cell(w, i, i)[0] = scale


cdef inline void substitute(Dense w, Py_ssize_t pivots, Py_ssize_t rows, Dense x,
                            Py_ssize_t width) noexcept nogil:
    """Solve for the first `pivots` rows of x, which hold their sources, given the others."""
    cdef Py_ssize_t block, first, end, i
    for block in reversed(range(ceil_div(pivots, BLOCK))):
        first = block * BLOCK
        end = min(first + BLOCK, pivots)
        add_block(submatrix(x, first, 0), end - first, width, cell(w, first, end), w.stride, 1,
                  submatrix(x, end, 0), rows - end)
        for i in reversed(range(first, end)):
            add_row(cell(x, i, 0), width, cell(w, i, i + 1), 1, submatrix(x, i + 1, 0), end - i - 1,
                    cell(w, i, i)[0])
