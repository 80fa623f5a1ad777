"""Solves one propagation system for many draws of labelled rows, by dense Cholesky elimination.

A word has a few hundred rows, so what its draws share is worked out once.
- Labels not clamped: the matrix never changes. Its inverse is formed, and a draw adds up the
  columns of its labelled rows.
- Labels clamped: the test rows, which no draw labels, are eliminated once. Draws that label the
  last rows of one order share a factor too, since a smaller system is its leading block.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from fastwsd._ext.arena cimport Arena
from fastwsd._ext.numeric cimport ceil_div
from fastwsd._ext.simd cimport INSTRUCTION_SET
from fastwsd._ext.solver.cholesky cimport (
    BLOCK, Dense, add_block, add_row, cell, eliminate, submatrix, substitute, zeroed,
)
from fastwsd._ext.solver.csr cimport Graph, as_graph

PATH = INSTRUCTION_SET.decode()

cdef double TIE = 1e-9


@cython.final
cdef class Draws:
    """A word's rows are consecutive, test rows first, and keep that place in every order."""

    cdef Graph graph
    cdef const double* diagonal
    cdef const double* gains  # of each row's label in B; NULL if labels are clamped
    cdef bint two_hops
    cdef const double[:, ::1] labels
    cdef const int64_t[:, ::1] orders
    cdef const int64_t[::1] order_of  # by draw; an order's draws are together, by rising labels
    cdef int32_t[:, ::1] best  # by draw and row
    cdef Arena arena
    cdef double* memory[4]
    cdef double* frequencies  # of the classes among the labelled rows
    cdef int32_t* ranking  # the classes, most frequent first
    # The word at hand:
    cdef Py_ssize_t start, size, tests, classes
    cdef const int64_t* n_labelled  # by draw

    cdef Dense build(self, Py_ssize_t extra_columns) noexcept nogil:
        """A − M, or A M⁻¹ A − M."""
        cdef Dense w = zeroed(self.memory[0], self.size, self.size + extra_columns + BLOCK), a = w
        cdef Graph graph = self.graph
        cdef Py_ssize_t start = self.start, i, j, edge, skip
        cdef double share
        if self.two_hops:
            a = zeroed(self.memory[1], self.size, self.size)
        for i in range(self.size):
            for edge in range(graph.starts[start + i], graph.starts[start + i + 1]):
                cell(a, i, graph.columns[edge] - start)[0] = (
                    1 if graph.weights == NULL else graph.weights[edge]
                )
        if self.two_hops:
            for i in range(self.size):
                skip = i - i % BLOCK
                for edge in range(graph.starts[start + i], graph.starts[start + i + 1]):
                    j = graph.columns[edge] - start
                    share = cell(a, i, j)[0] / self.diagonal[start + j]
                    add_row(
                        cell(w, i, skip), self.size - skip, &share, 0, submatrix(a, j, skip), 1, 1
                    )
        for i in range(self.size):
            cell(w, i, i)[0] -= self.diagonal[start + i]
        return w

    cdef void solve_unclamped(self) noexcept nogil:
        cdef Py_ssize_t size = self.size, tests = self.tests, trains = size - tests
        cdef Py_ssize_t draw, place, done = 0, count, row
        cdef Dense w = self.build(trains), influence = zeroed(self.memory[1], trains, size), scores
        cdef const int64_t* order
        for row in range(trains):
            cell(w, tests + row, size + row)[0] = self.gains[self.start + tests + row]
        eliminate(w, tests, size, size)  # B is zero in these rows.
        eliminate(submatrix(w, tests, tests), trains, trains, 2 * trains)
        substitute(w, size, size, submatrix(w, 0, size), trains)
        for place in range(size):
            for row in range(trains):
                cell(influence, row, place)[0] = cell(w, place, size + row)[0]
        for draw in range(len(self.order_of)):
            order = &self.orders[self.order_of[draw], self.start]
            if draw == 0 or self.order_of[draw] != self.order_of[draw - 1]:
                scores, done = zeroed(self.memory[2], self.classes, size), 0
            count = self.n_labelled[draw]
            self.add_by_class(scores, influence, order + size - count, count - done, size)
            done = count
            self.rank_classes(order + size - done, done)
            for place in range(size - done):
                row = order[place]
                self.best[draw, row] = self.decide(cell(scores, 0, row - self.start), scores.stride)

    cdef void solve_clamped(self) noexcept nogil:
        cdef Py_ssize_t size = self.size, tests = self.tests, trains = size - tests
        cdef Py_ssize_t classes = self.classes, draw, free, most = 0, block, i, j
        cdef Dense w = self.build(0), rest = submatrix(w, tests, tests), factor, x
        cdef Dense scores = zeroed(self.memory[3], size, classes)
        cdef const int64_t* order
        eliminate(w, tests, size, size)
        substitute(w, tests, tests, submatrix(w, 0, tests), trains)  # test rows from training rows
        for i in range(trains):
            for j in range(i):
                cell(rest, i, j)[0] = cell(rest, j, i)[0]
        for draw in range(len(self.order_of)):
            order = &self.orders[self.order_of[draw], self.start + tests]
            free = trains - self.n_labelled[draw]
            if draw == 0 or self.order_of[draw] != self.order_of[draw - 1]:
                most, factor = free, self.factorise(rest, order, free)
            x = zeroed(self.memory[2], most + classes, classes)
            for i in range(free, trains):
                self.copy(cell(scores, order[i] - self.start, 0), &self.labels[order[i], 0])
            for i in range(free, most):
                self.copy(cell(x, i, 0), &self.labels[order[i], 0])
            for j in range(classes):
                cell(x, most + j, j)[0] = 1
            substitute(factor, free, most + classes, x, classes)
            for i in range(free):
                self.copy(cell(scores, order[i] - self.start, 0), cell(x, i, 0))
            memset(scores.data, 0, tests * scores.stride * sizeof(double))
            for block in range(ceil_div(tests, BLOCK)):
                i = block * BLOCK
                add_block(submatrix(scores, i, 0), tests - i, classes, cell(w, i, tests),
                          w.stride, 1, submatrix(scores, tests, 0), trains)
            self.rank_classes(order + free, trains - free)
            for i in range(-tests, free):
                self.best[draw, order[i]] = self.decide(cell(scores, order[i] - self.start, 0), 1)

    cdef Dense factorise(self, Dense rest, const int64_t* order, Py_ssize_t free) noexcept nogil:
        """Factor the first `free` rows in `order`. The others merge into a column a class."""
        cdef Py_ssize_t first = self.start + self.tests, trains = self.size - self.tests, i, j
        cdef Dense factor = zeroed(self.memory[1], free, free + self.classes)
        cdef Dense merged = zeroed(self.memory[2], self.classes, trains)
        cdef const double* source
        self.add_by_class(merged, rest, order + free, trains - free, trains)
        for i in range(free):
            source = cell(rest, order[i] - first, 0)
            for j in range(i, free):
                cell(factor, i, j)[0] = source[order[j] - first]
            for j in range(self.classes):
                cell(factor, i, free + j)[0] = cell(merged, j, order[i] - first)[0]
        eliminate(factor, free, free, free + self.classes)
        return factor

    cdef void add_by_class(self, Dense out, Dense matrix, const int64_t* rows, Py_ssize_t count,
                           Py_ssize_t width) noexcept nogil:
        """Add some training rows of `matrix` to those of their classes in `out`."""
        cdef Py_ssize_t first = self.start + self.tests, place, c
        for place in range(count):
            for c in range(self.classes):
                if self.labels[rows[place], c]:
                    add_row(cell(out, c, 0), width, &self.labels[rows[place], c], 0,
                            submatrix(matrix, rows[place] - first, 0), 1, 1)

    cdef inline void copy(self, double* out, const double* scores) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.classes):
            out[c] = scores[c]

    cdef void rank_classes(self, const int64_t* rows, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t place, c
        cdef double* counts = self.frequencies
        cdef const double* label
        memset(counts, 0, self.classes * sizeof(double))
        for place in range(count):
            label = &self.labels[rows[place], 0]
            for c in range(self.classes):
                counts[c] += label[c]
        for c in range(self.classes):
            place = c
            while place and counts[c] > counts[self.ranking[place - 1]] + TIE:
                self.ranking[place] = self.ranking[place - 1]
                place -= 1
            self.ranking[place] = c

    cdef inline int32_t decide(self, const double* scores, Py_ssize_t step) noexcept nogil:
        """The best class. Ties, which include no evidence at all, go to the most frequent."""
        cdef double top = 0, score
        cdef int32_t best = self.ranking[0], c
        cdef Py_ssize_t place
        for place in range(self.classes):
            c = self.ranking[place]
            score = scores[c * step]
            if score > top:
                best = c
            top = max(top, score * (1 + TIE))
        return best


def solve_draws(const int64_t[::1] starts, const int32_t[::1] columns, const double[::1] weights,
                const double[::1] diagonal, const double[:, ::1] gains, bint two_hops,
                const double[:, ::1] labels, const int64_t[:, ::1] orders,
                const int64_t[::1] order_of, const int64_t[:, ::1] words,
                const int64_t[:, ::1] n_labelled, int32_t[:, ::1] best):
    """Each of `words` is its first row, rows, test rows and classes."""
    cdef Draws draws = Draws()
    draws.graph, draws.two_hops = as_graph(starts, columns, weights), two_hops
    draws.diagonal = &diagonal[0]
    if gains is not None:
        draws.gains = &gains[0, 0]
    draws.labels, draws.orders, draws.order_of, draws.best = labels, orders, order_of, best
    cdef Py_ssize_t word, buffer, side = 0
    for word in range(len(words)):
        side = max(side, words[word, 1])
    side += labels.shape[1] + 2 * BLOCK
    draws.arena = Arena()
    for buffer in range(4):
        draws.memory[buffer] = <double*>draws.arena.empty(2 * side * side, 8)
    draws.frequencies = <double*>draws.arena.empty(side, 8)
    draws.ranking = <int32_t*>draws.arena.empty(side, 4)
    with nogil:
        for word in range(len(words)):
            draws.start, draws.size = words[word, 0], words[word, 1]
            draws.tests, draws.classes = words[word, 2], words[word, 3]
            draws.n_labelled = &n_labelled[word, 0]
            if draws.gains == NULL:
                draws.solve_clamped()
            else:
                draws.solve_unclamped()
