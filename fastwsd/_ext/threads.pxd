# A thread pool that lasts for one call, and the executor through which kernels use it.

cimport cython
from libc.stdint cimport int64_t
from libcpp cimport bool as cpp_bool
from libcpp.atomic cimport atomic

from fastwsd._ext.arena cimport Arena

ctypedef atomic[cpp_bool] AtomicFlag
ctypedef void (*Task)(void* job, Py_ssize_t number, int thread) noexcept nogil

cdef extern from "<thread>" namespace "std" nogil:
    void yield_core "std::this_thread::yield"()

cdef enum:
    ALL_THREADS = -1
    MAX_RANGES = 64
    CYCLES_PER_THREAD = 150_000  # less work than this does not repay starting a thread
    # What a job loses to each worker that is already running: if its tasks have nothing to do with
    # each other, and if they read what others wrote.
    HANDOVER_CYCLES = 5000
    SHARING_CYCLES = 40_000


@cython.final
cdef class ThreadPool:
    cdef int size
    cdef atomic[int] workers  # that have yet to leave
    cdef Task task
    cdef void* job
    cdef int64_t first_ticket
    cdef double next_signal_check
    # Tickets only ever grow, so a worker that wakes late cannot claim a task of an earlier run.
    cdef atomic[int64_t] published, claimed, finished
    cdef AtomicFlag stopped, closed
    cdef object error

    cdef void run(self, Task task, void* job, Py_ssize_t count, int thread) noexcept nogil
    cdef void run_next_task(self, int thread, int* turns) noexcept nogil
    cdef bint must_stop(self, int thread) noexcept nogil
    cdef void check_signals(self) noexcept with gil


cdef int useful_threads(max_threads, double cycles, double overhead) except -1


cdef struct Executor:  # Runs one job's tasks: on a whole pool, or on one of its threads.
    void* pool
    int thread  # or ALL_THREADS
    char* scratch
    Py_ssize_t stride  # from one thread's scratch buffer to the next's


cdef struct Ranges:
    void* pool
    Task task
    void* job
    Py_ssize_t count, parts
    atomic[int64_t]* taken  # by range, a cache line apart


cdef inline Executor make_executor(ThreadPool pool, int thread, Py_ssize_t scratch_bytes,
                                   Arena arena) except *:
    cdef Py_ssize_t stride = scratch_bytes if thread == ALL_THREADS else 0
    cdef Executor executor = Executor(<void*>pool, thread, NULL, stride)
    executor.scratch = <char*>arena.empty(thread_count(&executor), scratch_bytes)
    return executor


cdef inline int thread_count(const Executor* executor) noexcept nogil:
    return (<ThreadPool>executor.pool).size if executor.thread == ALL_THREADS else 1


cdef inline void parallel_for(const Executor* executor, Task task, void* job,
                              Py_ssize_t count) noexcept nogil:
    (<ThreadPool>executor.pool).run(task, job, count, executor.thread)


cdef inline void parallel_for_ranges(const Executor* executor, Task task, void* job,
                                     Py_ssize_t count) noexcept nogil:
    """As parallel_for, but each thread first takes a range of its own, the same at every call.

    What a task writes is then in the right cache for the same task of the next call.
    """
    cdef Py_ssize_t parts = min(thread_count(executor), count, MAX_RANGES), part
    if parts < 2:
        parallel_for(executor, task, job, count)
        return
    cdef atomic[int64_t] taken[8 * MAX_RANGES]
    for part in range(parts):
        taken[8 * part].store(0)
    cdef Ranges ranges = Ranges(executor.pool, task, job, count, parts, &taken[0])
    parallel_for(executor, ranges_task, &ranges, min(thread_count(executor), count))


cdef inline void ranges_task(void* job, Py_ssize_t _number, int thread) noexcept nogil:
    cdef Ranges ranges = (<Ranges*>job)[0]
    cdef Py_ssize_t turn, part, start, end, number
    for turn in range(ranges.parts):
        part = (thread + turn) % ranges.parts
        start, end = ranges.count * part // ranges.parts, ranges.count * (part + 1) // ranges.parts
        while start + ranges.taken[8 * part].load() < end:
            number = start + ranges.taken[8 * part].fetch_add(1)
            if number < end and not (<ThreadPool>ranges.pool).must_stop(thread):
                ranges.task(ranges.job, number, thread)


cdef inline bint is_stopped(const Executor* executor) noexcept nogil:
    return (<ThreadPool>executor.pool).must_stop(max(executor.thread, 0))


cdef inline void* scratch_of(const Executor* executor, int thread) noexcept nogil:
    return executor.scratch + thread * executor.stride


cdef inline void spin_lock(AtomicFlag* lock) noexcept nogil:
    while lock.exchange(True):
        yield_core()


cdef inline void unlock(AtomicFlag* lock) noexcept nogil:
    lock.store(False)
