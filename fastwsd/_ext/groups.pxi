# Shares independent groups among threads: a small group goes whole to one thread, where it stays
# in the cache, and a large one is worked on by all.

ctypedef void (*GroupTask)(void* job, void* worker, Py_ssize_t group) noexcept nogil

cdef enum:
    LARGEST_SOLO_GROUP = 8192  # rows; bounds the working memory of each thread


cdef struct Load:
    double cycles  # roughly
    Py_ssize_t rows


cdef struct Solos:
    GroupTask task
    void* job
    void** workers
    const int64_t* groups


cdef void solo_task(void* solos, Py_ssize_t number, int thread) noexcept nogil:
    cdef Solos* plan = <Solos*>solos
    plan.task(plan.job, plan.workers[thread], plan.groups[number])


cdef int for_each_group(GroupTask task, void* job, make_worker, vector[Load]& loads,
                        int n_threads) except -1:
    """Call `task` for each group, with a worker from make_worker(team, thread, groups)."""
    cdef Py_ssize_t group, count = loads.size()
    cdef double total = 0
    for group in range(count):
        total += loads[group].cycles
    cdef Team team = Team(n_threads, total)
    cdef vector[int64_t] small, large
    for group in range(count):
        if loads[group].cycles * 4 * team.size < total and loads[group].rows <= LARGEST_SOLO_GROUP:
            small.push_back(group)
        else:
            large.push_back(group)

    cdef vector[void*] workers
    cdef Solos solos
    with team:
        if not large.empty():
            shared = make_worker(team, EVERY_THREAD, large)
            with nogil:
                for group in large:
                    task(job, <void*>shared, group)
            del shared
        if not small.empty():
            alive = [make_worker(team, thread, small) for thread in range(team.size)]
            for worker in alive:
                workers.push_back(<void*>worker)
            solos = Solos(task, job, workers.data(), small.data())
            with nogil:
                team.run(solo_task, &solos, small.size(), EVERY_THREAD)
    return 0
