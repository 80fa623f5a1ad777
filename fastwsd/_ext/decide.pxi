# From raw scores to a class and a distribution for each node.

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
    char* reached


cdef void decide_chunk(void* job, Py_ssize_t chunk, int thread) noexcept nogil:
    cdef Decision decision = (<Decision*>job)[0]
    cdef Py_ssize_t classes = decision.classes, node, best, present, c
    cdef const double* counts = decision.label_counts
    cdef double* scores
    cdef double* out
    cdef double total, top, most, vote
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
        best, most = 0, -1
        for c in range(classes):
            vote = counts[c] if scores[c] >= top * (1 - decision.tie) else -1
            best, most = c if vote > most else best, max(most, vote)
        decision.best[node], decision.reached[node] = best, top > 0
        if decision.add_prior:
            vote = max(1 - total, 0.0) / max(present, 1)
            total = max(total, 1.0)
        else:
            vote, total = 0, total if total > 0 else 1
        for c in range(classes):
            out[c] = (scores[c] + vote * (counts[c] > 0)) / total


def decide(scores, groups, label_counts, distributions, bint add_prior, double tie, int n_threads):
    best, reached = np.empty(len(scores), np.int64), np.empty(len(scores), bool)
    cdef Decision decision = Decision(
        <double*>address(scores), len(scores), scores.shape[1], <int64_t*>address(groups),
        <double*>address(label_counts), add_prior, tie, <double*>address(distributions),
        <int64_t*>address(best), <char*>address(reached),
    )
    cdef Team team = Team(n_threads, 10.0 * scores.size)
    with team, nogil:
        team.run(decide_chunk, &decision, ceil_div(decision.size, CHUNK), EVERY_THREAD)
    return best, reached
