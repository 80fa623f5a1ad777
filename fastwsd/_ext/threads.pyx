"""Ordinary threads that share numbered tasks, for the length of one call.

Starting a thread takes as long as a small job, so a worker that is done waits a moment in its idle
slot for the next call, and then ends. None ever sleeps or is kept. Calls that come so close
together share the cost of starting it, so in a loop even small jobs get workers.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic
from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libcpp.atomic cimport atomic

import os

# Linux may queue a new thread behind its parent for milliseconds while other cores idle, above all
# in a virtual machine. Barring the parent's core for a moment moves it at once.
cdef extern from * nogil:
    """
    #include <thread>
    #ifdef __linux__
    #include <pthread.h>
    #include <sched.h>
    #endif
    static void start_thread(void (*body)(void*, int), void* pool, int number) {
        std::thread thread(body, pool, number);
    #ifdef __linux__
        cpu_set_t allowed, others;
        int here = sched_getcpu();
        if (here >= 0 && !sched_getaffinity(0, sizeof allowed, &allowed)) {
            others = allowed;
            CPU_CLR(here, &others);
            if (!pthread_setaffinity_np(thread.native_handle(), sizeof others, &others))
                pthread_setaffinity_np(thread.native_handle(), sizeof allowed, &allowed);
        }
    #endif
        thread.detach();
    }
    """
    void start_thread(void (*body)(void*, int) noexcept nogil, void* pool, int number) except +

cdef enum:
    BUSY_TURNS = 4096  # before a waiting thread offers its core to others: a few microseconds
    IDLE_SLOTS = 64  # one for each thread number
    EMPTY = 0
    WAITING = 1

cdef double SIGNAL_SECONDS = 0.05
cdef double WAITING_SECONDS = 0.00025
cdef double RECOUNT_SECONDS = 0.002

# The GIL guards these.
cdef double last_call_end = 0
cdef double burst_cycles = 0  # of the calls since a worker last had time to end
cdef double next_recount = 0
cdef int counted_cores = 1

# EMPTY, WAITING, or the pool that has claimed the waiting thread
cdef atomic[size_t] idle_slots[IDLE_SLOTS]


@cython.final
cdef class ThreadPool:
    """The calling thread (number 0) and as many workers as the cycles repay. Use it in `with`.

    `max_threads` is a count, or a function that counts the cores, which small jobs never call.
    `overhead` is the cycles that a running worker costs the job.
    A signal such as Ctrl-C turns the remaining tasks into no-ops and is raised on leaving.
    """

    def __cinit__(self, max_threads, double cycles, double overhead=CYCLES_PER_THREAD):
        global burst_cycles
        self.size = useful_threads(max_threads, cycles, overhead)
        burst_cycles += cycles
        self.next_signal_check = monotonic() + SIGNAL_SECONDS

    def __enter__(self):
        cdef int thread
        for thread in range(1, self.size):
            if not summon_worker(<void*>self, thread):
                break  # The system has no more threads; those we have take every task.
            self.workers.fetch_add(1)
        return self

    def __exit__(self, error_type, error, traceback):
        global last_call_end
        cdef int thread, turns = 0
        self.closed.store(True)
        for thread in range(1, self.size):  # One that never came is not waited for.
            if change_slot(thread, <size_t><void*>self, WAITING):
                self.workers.fetch_sub(1)
        if self.workers.load():
            with nogil:
                while self.workers.load():
                    pass_turn(&turns)
        last_call_end = monotonic()
        if self.error is not None:
            raise self.error

    cdef void run(self, Task task, void* job, Py_ssize_t count, int thread) noexcept nogil:
        """Do tasks 0 to count − 1: on `thread` alone from inside a task, or on ALL_THREADS."""
        cdef Py_ssize_t number
        cdef int turns = 0
        if thread != ALL_THREADS or self.size == 1 or count == 1:
            thread = max(thread, 0)
            for number in range(count):
                if not self.must_stop(thread):
                    task(job, number, thread)
            return
        self.task, self.job = task, job
        self.first_ticket = self.published.load()
        self.published.store(self.first_ticket + count)
        while self.finished.load() < self.first_ticket + count:
            self.run_next_task(0, &turns)

    cdef void run_next_task(self, int thread, int* turns) noexcept nogil:
        cdef int64_t ticket = self.claimed.load()
        if ticket >= self.published.load():
            if pass_turn(turns):
                self.must_stop(thread)
        elif self.claimed.compare_exchange_strong(ticket, ticket + 1):
            if not self.must_stop(thread):
                self.task(self.job, ticket - self.first_ticket, thread)
            self.finished.fetch_add(1)
            turns[0] = 0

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


cdef int useful_threads(max_threads, double cycles, double overhead) except -1:
    """The size that a pool for this job would have."""
    global burst_cycles, counted_cores, next_recount
    cdef double now = monotonic()
    if now > last_call_end + WAITING_SECONDS:
        burst_cycles = 0
    cdef double started = (burst_cycles + cycles) / <double>CYCLES_PER_THREAD
    cdef double useful = cycles / <double>CYCLES_PER_THREAD
    useful = max(useful, min(started, sqrt(cycles / overhead)))
    if useful < 2:
        return 1
    if not callable(max_threads):
        return <int>max(1, min(<double>max_threads, useful))
    if now >= next_recount:  # Counting takes as long as a small job.
        counted_cores, next_recount = max_threads(), now + RECOUNT_SECONDS
    return <int>min(counted_cores, useful)


cdef inline bint pass_turn(int* turns) noexcept nogil:
    """One turn of a wait; True if it gave up the core. Most waits end sooner than that would."""
    if turns[0] < BUSY_TURNS:
        turns[0] += 1
        return False
    yield_core()
    return True


cdef bint summon_worker(void* pool, int thread) except -1:
    if change_slot(thread, WAITING, <size_t>pool):
        return True
    # A new thread finds its pool in the slot too, so that a short call need not wait for it.
    cdef bint has_slot = change_slot(thread, EMPTY, <size_t>pool)
    try:
        start_thread(worker_loop, <void*>NULL if has_slot else pool, thread)
    except RuntimeError:
        change_slot(thread, <size_t>pool, EMPTY)
        return False
    return True


cdef void worker_loop(void* pool, int thread) noexcept nogil:
    cdef bint is_waiting
    cdef int turns
    if not pool:
        pool = wait_for_pool(thread)
    while pool:
        turns = 0
        while not (<ThreadPool>pool).closed.load():
            (<ThreadPool>pool).run_next_task(thread, &turns)
        is_waiting = change_slot(thread, EMPTY, WAITING)
        (<ThreadPool>pool).workers.fetch_sub(1)  # From here on the pool may be gone.
        pool = wait_for_pool(thread) if is_waiting else NULL


cdef inline bint change_slot(int thread, size_t old, size_t new) noexcept nogil:
    return thread < IDLE_SLOTS and idle_slots[thread].compare_exchange_strong(old, new)


cdef void* wait_for_pool(int thread) noexcept nogil:
    """From the slot that this thread holds. NULL if no pool comes."""
    cdef int turns = 0
    cdef double deadline = monotonic() + WAITING_SECONDS
    while idle_slots[thread].load() == WAITING:
        if pass_turn(&turns) and monotonic() > deadline:
            break
    cdef size_t pool = idle_slots[thread].exchange(EMPTY)
    return NULL if pool == WAITING else <void*>pool


def _empty_slots():
    cdef int thread
    for thread in range(IDLE_SLOTS):
        idle_slots[thread].store(EMPTY)


if hasattr(os, "register_at_fork"):  # A child process has none of its parent's threads.
    os.register_at_fork(after_in_child=_empty_slots)
