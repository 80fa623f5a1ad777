# Solves one propagation system for many draws of labelled rows, by dense Cholesky elimination.
#
# A word has a few hundred rows, so what its draws share is worked out once.
# - Labels not clamped: the matrix never changes. Its inverse is formed, and a draw adds up the
#   columns of its labelled rows.
# - Labels clamped: the test rows, which no draw labels, are eliminated once. Draws that label the
#   last rows of one order share a factor too, since a smaller system is its leading block.
#
# Matrices are stored negated, so that only the diagonal sees a subtraction: tiny scores keep their
# precision, and a row that no label reaches gets exact zeros.

cdef enum:
    BLOCK = 8  # rows whose sums stay in registers; also the doubles in the widest register
    DOUBLES = VECTOR_BYTES // 8

cdef double LEAST_PIVOT = 1e-9  # A smaller one is the last of a component without labels.
cdef double TIE = 1e-9


cdef struct Dense:  # It has BLOCK spare rows, and its columns fill whole registers.
    double* data
    Py_ssize_t stride


cdef inline double* cell(Dense matrix, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return matrix.data + row * matrix.stride + column


cdef inline Dense corner(Dense matrix, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return Dense(cell(matrix, row, column), matrix.stride)


cdef inline Dense zeroed(double* data, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    cdef Dense matrix = Dense(data, ceil_div(columns, DOUBLES) * DOUBLES)
    memset(data, 0, (rows + BLOCK) * matrix.stride * sizeof(double))
    return matrix


cdef inline void add_block(Dense out, Py_ssize_t rows, Py_ssize_t width, const double* a,
                           Py_ssize_t a_row, Py_ssize_t a_step, Dense b,
                           Py_ssize_t depth) noexcept nogil:
    """out[r] += Σ_j a[r a_row + j a_step] b[j], for up to BLOCK rows."""
    cdef Vec[double] sums[BLOCK]
    cdef Vec[double] values
    cdef Py_ssize_t piece, at, r, j
    for piece in range(ceil_div(width, DOUBLES)):
        at = piece * DOUBLES
        for r in range(BLOCK):
            sums[r] = Vec[double].load(cell(out, r, at))
        for j in range(depth):
            values = Vec[double].load(cell(b, j, at))
            for r in range(BLOCK):
                sums[r] = sums[r].add_product(Vec[double].splat(a[r * a_row + j * a_step]), values)
        for r in range(BLOCK):
            if r < rows:
                sums[r].store(cell(out, r, at))


cdef inline void add_row(double* out, Py_ssize_t width, const double* a, Py_ssize_t a_step,
                         Dense b, Py_ssize_t depth, double scale) noexcept nogil:
    """out = scale (out + Σ_j a[j a_step] b[j])"""
    cdef Vec[double] total
    cdef Py_ssize_t piece, at, j
    for piece in range(ceil_div(width, DOUBLES)):
        at = piece * DOUBLES
        total = Vec[double].load(out + at)
        for j in range(depth):
            total = total.add_product(
                Vec[double].splat(a[j * a_step]), Vec[double].load(cell(b, j, at))
            )
        (total * Vec[double].splat(scale)).store(out + at)


cdef void eliminate(Dense w, Py_ssize_t pivots, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    """Turn the first rows of an upper triangle into its factor, and the others into what remains.

    The factor's diagonal is stored inverted.
    """
    cdef Py_ssize_t block, first, depth, i, j
    cdef double pivot, scale
    for block in range(ceil_div(rows, BLOCK)):
        first = block * BLOCK
        add_block(corner(w, first, first), rows - first, columns - first, cell(w, 0, first), 1,
                  w.stride, corner(w, 0, first), min(first, pivots))
        for i in range(first, min(first + BLOCK, rows)):
            depth, pivot, scale = min(i, pivots) - first, -cell(w, i, i)[0], 1
            if i < pivots:
                for j in range(first, i):
                    pivot -= cell(w, j, i)[0] * cell(w, j, i)[0]
                scale = 1 / sqrt(pivot) if pivot > LEAST_PIVOT else 0
            add_row(cell(w, i, first), columns - first, cell(w, first, i), w.stride,
                    corner(w, first, first), depth, scale)
            if i < pivots:
                cell(w, i, i)[0] = scale


cdef void substitute(Dense w, Py_ssize_t pivots, Py_ssize_t rows, Dense x,
                     Py_ssize_t width) noexcept nogil:
    """Solve for the first `pivots` rows of x, which hold their sources, given the others."""
    cdef Py_ssize_t block, first, end, i
    for block in reversed(range(ceil_div(pivots, BLOCK))):
        first = block * BLOCK
        end = min(first + BLOCK, pivots)
        add_block(corner(x, first, 0), end - first, width, cell(w, first, end), w.stride, 1,
                  corner(x, end, 0), rows - end)
        for i in reversed(range(first, end)):
            add_row(cell(x, i, 0), width, cell(w, i, i + 1), 1, corner(x, i + 1, 0), end - i - 1,
                    cell(w, i, i)[0])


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
                    add_row(cell(w, i, skip), self.size - skip, &share, 0, corner(a, j, skip), 1, 1)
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
        eliminate(corner(w, tests, tests), trains, trains, 2 * trains)
        substitute(w, size, size, corner(w, 0, size), trains)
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
        cdef Dense w = self.build(0), rest = corner(w, tests, tests), factor, x
        cdef Dense scores = zeroed(self.memory[3], size, classes)
        cdef const int64_t* order
        eliminate(w, tests, size, size)
        substitute(w, tests, tests, corner(w, 0, tests), trains)  # test rows from training rows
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
                add_block(corner(scores, i, 0), tests - i, classes, cell(w, i, tests), w.stride, 1,
                          corner(scores, tests, 0), trains)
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
                            corner(matrix, rows[place] - first, 0), 1, 1)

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
            best, top = c if score > top else best, max(top, score * (1 + TIE))
        return best


def solve_draws(starts, columns, weights, diagonal, gains, bint two_hops, labels, orders, order_of,
                const int64_t[:, ::1] words, const int64_t[:, ::1] n_labelled, best):
    """Each of `words` is its first row, rows, test rows and classes."""
    cdef Draws draws = Draws()
    draws.graph, draws.two_hops = as_graph(starts, columns, weights), two_hops
    draws.diagonal, draws.gains = <double*>address(diagonal), <double*>address(gains)
    draws.labels, draws.orders, draws.order_of, draws.best = labels, orders, order_of, best
    cdef Py_ssize_t word, side = 0
    for word in range(len(words)):
        side = max(side, words[word, 1])
    side += labels.shape[1] + 2 * BLOCK
    draws.arena = Arena()
    for word in range(4):
        draws.memory[word] = <double*>draws.arena.take(2 * side * side, 8)
    draws.frequencies = <double*>draws.arena.take(side, 8)
    draws.ranking = <int32_t*>draws.arena.take(side, 4)
    with nogil:
        for word in range(len(words)):
            draws.start, draws.size = words[word, 0], words[word, 1]
            draws.tests, draws.classes = words[word, 2], words[word, 3]
            draws.n_labelled = &n_labelled[word, 0]
            if draws.gains == NULL:
                draws.solve_clamped()
            else:
                draws.solve_unclamped()
