"""Ordinary threads that share numbered tasks, for the length of one call.

Starting a thread takes as long as a small job, so a worker that is done waits a moment in its idle
slot for the next call, and then ends. None ever sleeps or is kept.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic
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
    CYCLES_PER_THREAD = 150_000  # less work than this does not repay starting a thread
    IDLE_SLOTS = 64  # one for each thread number
    WAITING_TURNS = 500  # about a quarter of a millisecond
    EMPTY = 0
    WAITING = 1

cdef double SIGNAL_SECONDS = 0.05

# EMPTY, WAITING, or the pool that has claimed the waiting thread
cdef atomic[size_t] idle_slots[IDLE_SLOTS]


@cython.final
cdef class ThreadPool:
    """The calling thread (number 0) and as many workers as the cycles repay. Use it in `with`.

    `max_threads` is a count, or a function that gives one, which small jobs never call.
    A signal such as Ctrl-C turns the remaining tasks into no-ops and is raised on leaving.
    """

    def __cinit__(self, max_threads, double cycles):
        cdef double useful = cycles / <double>CYCLES_PER_THREAD
        cdef int allowed = 1
        if useful >= 2:
            allowed = max_threads() if callable(max_threads) else max_threads
        self.size = <int>max(1, min(allowed, useful))
        self.next_signal_check = monotonic() + SIGNAL_SECONDS

    def __enter__(self):
        cdef int thread
        for thread in range(1, self.size):
            try:
                if not change_slot(thread, WAITING, <size_t><void*>self):
                    start_thread(worker_loop, <void*>self, thread)
            except RuntimeError:
                break  # The system has no more threads; those we have take every task.
            self.workers.fetch_add(1)
        return self

    def __exit__(self, error_type, error, traceback):
        self.closed.store(True)
        if self.workers.load():
            with nogil:
                while self.workers.load():
                    yield_core()
        if self.error is not None:
            raise self.error

    cdef void run(self, Task task, void* job, Py_ssize_t count, int thread) noexcept nogil:
        """Do tasks 0 to count − 1: on `thread` alone from inside a task, or on ALL_THREADS."""
        cdef Py_ssize_t number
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
            self.run_next_task(0)

    cdef void run_next_task(self, int thread) noexcept nogil:
        cdef int64_t ticket = self.claimed.load()
        cdef bint stop = self.must_stop(thread)
        if ticket >= self.published.load():
            yield_core()
        elif self.claimed.compare_exchange_strong(ticket, ticket + 1):
            if not stop:
                self.task(self.job, ticket - self.first_ticket, thread)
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


cdef void worker_loop(void* pool, int thread) noexcept nogil:
    cdef bint is_waiting
    while pool:
        while not (<ThreadPool>pool).closed.load():
            (<ThreadPool>pool).run_next_task(thread)
        is_waiting = change_slot(thread, EMPTY, WAITING)
        (<ThreadPool>pool).workers.fetch_sub(1)  # From here on the pool may be gone.
        pool = wait_for_pool(thread) if is_waiting else NULL


cdef inline bint change_slot(int thread, size_t old, size_t new) noexcept nogil:
    return thread < IDLE_SLOTS and idle_slots[thread].compare_exchange_strong(old, new)


cdef void* wait_for_pool(int thread) noexcept nogil:
    """From a slot that this thread has set to WAITING. NULL if no pool comes."""
    cdef int _turn
    for _turn in range(WAITING_TURNS):
        if idle_slots[thread].load() != WAITING:
            break
        yield_core()
    cdef size_t pool = idle_slots[thread].exchange(EMPTY)
    return NULL if pool == WAITING else <void*>pool


def _empty_slots():
    cdef int thread
    for thread in range(IDLE_SLOTS):
        idle_slots[thread].store(EMPTY)


if hasattr(os, "register_at_fork"):  # A child process has none of its parent's threads.
    os.register_at_fork(after_in_child=_empty_slots)
