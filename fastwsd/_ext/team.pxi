# Ordinary threads that share numbered tasks. They live for one call, so `fork` leaves none behind.

cdef extern from "<thread>" namespace "std" nogil:
    cdef cppclass Thread "std::thread":
        void join()

    cdef cppclass Threads "std::vector<std::thread>":
        void emplace_back(void (*body)(void*, int) noexcept nogil, void* team, int thread) except +
        size_t size()
        Thread& operator[](size_t index)

    void yield_core "std::this_thread::yield"()

# Linux may queue a new thread behind its parent for milliseconds while other cores idle, above all
# in a virtual machine. Barring the parent's core for a moment moves it at once.
cdef extern from * nogil:
    """
    #include <thread>
    #ifdef __linux__
    #include <pthread.h>
    #include <sched.h>
    static void send_elsewhere(std::thread& thread) {
        cpu_set_t allowed, others;
        int here = sched_getcpu();
        if (here < 0 || sched_getaffinity(0, sizeof allowed, &allowed)) return;
        others = allowed;
        CPU_CLR(here, &others);
        if (!pthread_setaffinity_np(thread.native_handle(), sizeof others, &others))
            pthread_setaffinity_np(thread.native_handle(), sizeof allowed, &allowed);
    }
    #else
    static void send_elsewhere(std::thread&) {}
    #endif
    """
    void send_elsewhere(Thread& thread)

ctypedef atomic[cpp_bool] Flag
ctypedef void (*Task)(void* job, Py_ssize_t number, int thread) noexcept nogil

cdef enum:
    EVERY_THREAD = -1
    CYCLES_PER_THREAD = 250_000  # less work than this does not repay starting a thread

cdef double SIGNAL_SECONDS = 0.05


@cython.final
cdef class Team:
    """The calling thread (number 0) and its helpers. Use it in a `with` block.

    A signal such as Ctrl-C turns the remaining tasks into no-ops and is raised on leaving.
    """

    cdef int size
    cdef Threads helpers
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
        try:
            for thread in range(1, self.size):
                self.helpers.emplace_back(serve, <void*>self, thread)
                send_elsewhere(self.helpers[thread - 1])
        except RuntimeError:
            pass  # The system has no more threads; those we have take every task.
        return self

    def __exit__(self, *_):
        cdef size_t helper
        with nogil:
            self.closed.store(True)
            for helper in range(self.helpers.size()):
                self.helpers[helper].join()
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
    while not (<Team>team).closed.load():
        (<Team>team).take_task(thread)


cdef struct Crew:  # Those who work on one job: a whole team, or one of its threads.
    void* team
    int thread  # or EVERY_THREAD
    char* scratch
    Py_ssize_t stride  # from one thread's scratch memory to the next's


cdef Crew make_crew(Team team, int thread, Py_ssize_t scratch_bytes, Arena arena):
    cdef Crew crew = Crew(<void*>team, thread, NULL, scratch_bytes if thread == EVERY_THREAD else 0)
    crew.scratch = <char*>arena.take(crew_size(&crew), scratch_bytes)
    return crew


cdef inline int crew_size(const Crew* crew) noexcept nogil:
    return (<Team>crew.team).size if crew.thread == EVERY_THREAD else 1


cdef inline void share_out(const Crew* crew, Task task, void* job, Py_ssize_t count) noexcept nogil:
    (<Team>crew.team).run(task, job, count, crew.thread)


cdef inline bint is_stopped(const Crew* crew) noexcept nogil:
    return (<Team>crew.team).must_stop(max(crew.thread, 0))


cdef inline void* scratch_of(const Crew* crew, int thread) noexcept nogil:
    return crew.scratch + thread * crew.stride


cdef inline void acquire(Flag* busy) noexcept nogil:
    while busy.exchange(True):
        yield_core()


cdef inline Py_ssize_t pieces(Py_ssize_t total, Py_ssize_t size) noexcept nogil:
    """How many pieces of `size` cover `total`."""
    return (total + size - 1) // size
