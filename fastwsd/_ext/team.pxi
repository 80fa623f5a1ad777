# Threads that share numbered tasks, for the length of one call.

ctypedef atomic[cpp_bool] Flag
ctypedef void (*Task)(void* job, Py_ssize_t number, int thread) noexcept nogil

cdef enum:
    EVERY_THREAD = -1
    CYCLES_PER_THREAD = 150_000  # less work than this does not repay starting a thread

cdef double SIGNAL_SECONDS = 0.05


@cython.final
cdef class Team:
    """The calling thread (number 0) and its helpers. Use it in a `with` block.

    A signal such as Ctrl-C turns the remaining tasks into no-ops and is raised on leaving.
    """

    cdef int size
    cdef atomic[int] helpers  # that have yet to leave
    cdef Task task
    cdef void* job
    cdef int64_t first
    cdef double next_signal_check
    # Tickets only ever grow, so a helper that wakes late cannot claim a task of an earlier run.
    cdef atomic[int64_t] published, claimed, finished
    cdef Flag stopped, closed
    cdef object error

    def __cinit__(self, int n_threads, double cycles):
        self.size = <int>max(1, min(n_threads, cycles / <double>CYCLES_PER_THREAD))
        self.next_signal_check = monotonic() + SIGNAL_SECONDS

    def __enter__(self):
        cdef int thread
        for thread in range(1, self.size):
            try:
                if not change_slot(thread, WAITING, <size_t><void*>self):
                    start_thread(serve, <void*>self, thread)
            except RuntimeError:
                break  # The system has no more threads; those we have take every task.
            self.helpers.fetch_add(1)
        return self

    def __exit__(self, *_):
        self.closed.store(True)
        if self.helpers.load():
            with nogil:
                while self.helpers.load():
                    yield_core()
        if self.error is not None:
            raise self.error

    cdef void run(self, Task task, void* job, Py_ssize_t count, int thread) noexcept nogil:
        """Do tasks 0 to count − 1: on `thread` alone from inside a task, or on EVERY_THREAD."""
        cdef Py_ssize_t number
        if thread != EVERY_THREAD or self.size == 1 or count == 1:
            thread = max(thread, 0)
            for number in range(count):
                if not self.must_stop(thread):
                    task(job, number, thread)
            return
        self.task, self.job, self.first = task, job, self.published.load()
        self.published.store(self.first + count)
        while self.finished.load() < self.first + count:
            self.take_task(0)

    cdef void take_task(self, int thread) noexcept nogil:
        cdef int64_t ticket = self.claimed.load()
        cdef bint stop = self.must_stop(thread)
        if ticket >= self.published.load():
            yield_core()
        elif self.claimed.compare_exchange_strong(ticket, ticket + 1):
            if not stop:
                self.task(self.job, ticket - self.first, thread)
            self.finished.fetch_add(1)

    cdef bint must_stop(self, int thread) noexcept nogil:
        if thread == 0 and monotonic() >= self.next_signal_check:
            self.check_signals()
        return self.stopped.load()

    cdef void check_signals(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.error = error
            self.stopped.store(True)
        self.next_signal_check = monotonic() + SIGNAL_SECONDS


cdef void serve(void* team, int thread) noexcept nogil:
    cdef bint is_waiting
    while team:
        while not (<Team>team).closed.load():
            (<Team>team).take_task(thread)
        is_waiting = change_slot(thread, EMPTY, WAITING)
        (<Team>team).helpers.fetch_sub(1)  # From here on the team may be gone.
        team = wait_for_team(thread) if is_waiting else NULL


cdef struct Runner:  # Runs one job's tasks: on a whole team, or on one of its threads.
    void* team
    int thread  # or EVERY_THREAD
    char* scratch
    Py_ssize_t stride  # from one thread's scratch memory to the next's


cdef Runner make_runner(Team team, int thread, Py_ssize_t scratch_bytes, Arena arena):
    cdef Py_ssize_t stride = scratch_bytes if thread == EVERY_THREAD else 0
    cdef Runner runner = Runner(<void*>team, thread, NULL, stride)
    runner.scratch = <char*>arena.take(thread_count(&runner), scratch_bytes)
    return runner


cdef inline int thread_count(const Runner* runner) noexcept nogil:
    return (<Team>runner.team).size if runner.thread == EVERY_THREAD else 1


cdef inline void share_out(const Runner* runner, Task task, void* job,
                           Py_ssize_t count) noexcept nogil:
    (<Team>runner.team).run(task, job, count, runner.thread)


cdef inline bint is_stopped(const Runner* runner) noexcept nogil:
    return (<Team>runner.team).must_stop(max(runner.thread, 0))


cdef inline void* scratch_of(const Runner* runner, int thread) noexcept nogil:
    return runner.scratch + thread * runner.stride


cdef inline void acquire(Flag* busy) noexcept nogil:
    while busy.exchange(True):
        yield_core()


cdef inline Py_ssize_t ceil_div(Py_ssize_t total, Py_ssize_t size) noexcept nogil:
    """How many pieces of `size` cover `total`."""
    return (total + size - 1) // size
