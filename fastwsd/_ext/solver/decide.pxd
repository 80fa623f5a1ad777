# From raw scores to a class and a distribution for each node.

from libc.stdint cimport int64_t, uint8_t

from fastwsd._ext.solver.csr cimport CHUNK


cdef struct Decision:
    double* scores
    Py_ssize_t size
    Py_ssize_t classes
    const int64_t* groups  # NULL for one group
    const double* label_counts  # by group and class
    bint add_prior
    double tie  # Scores this close, relative to the best, are equal.
    double* distributions
    int64_t* best
    uint8_t* reached


cdef inline void decide_task(void* job, Py_ssize_t chunk, int thread) noexcept nogil:
    cdef Decision decision = (<Decision*>job)[0]
    cdef Py_ssize_t classes = decision.classes, node, best, present, c
    cdef const double* counts = decision.label_counts
    cdef double* scores
    cdef double* out
    cdef double total, top, most_votes, vote
    for node in range(chunk * CHUNK, min(decision.size, (chunk + 1) * CHUNK)):
        scores, out = decision.scores + node * classes, decision.distributions + node * classes
        if decision.groups != NULL:
            counts = decision.label_counts + decision.groups[node] * classes
        total, top, present = 0, 0, 0
        for c in range(classes):
            scores[c] = max(scores[c], 0.0)  # conjugate gradients overshoot a little
            total += scores[c]
            top = max(top, scores[c])
            present += counts[c] > 0
        # Ties, which include no evidence at all, go to the most frequent labelled class.
        best, most_votes = 0, -1
        for c in range(classes):
            vote = counts[c] if scores[c] >= top * (1 - decision.tie) else -1
            if vote > most_votes:
                best, most_votes = c, vote
        decision.best[node], decision.reached[node] = best, top > 0
        if decision.add_prior:
            vote = max(1 - total, 0.0) / max(present, 1)
            total = max(total, 1.0)
        else:
            vote = 0
            total = total if total > 0 else 1
        for c in range(classes):
            out[c] = (scores[c] + vote * (counts[c] > 0)) / total
