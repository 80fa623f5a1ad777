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


cdef inline bint is_stopped(const Executor* executor) noexcept nogil:
    return (<ThreadPool>executor.pool).must_stop(max(executor.thread, 0))


cdef inline void* scratch_of(const Executor* executor, int thread) noexcept nogil:
    return executor.scratch + thread * executor.stride


cdef inline void spin_lock(AtomicFlag* lock) noexcept nogil:
    while lock.exchange(True):
        yield_core()


cdef inline void unlock(AtomicFlag* lock) noexcept nogil:
    lock.store(False)
