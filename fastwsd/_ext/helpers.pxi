# Ordinary threads for hire. Starting one takes as long as a small job, so one that is done waits a
# moment in its slot for the next call, and then ends. None ever sleeps or is kept.

cdef extern from "<thread>" namespace "std" nogil:
    void yield_core "std::this_thread::yield"()

# Linux may queue a new thread behind its parent for milliseconds while other cores idle, above all
# in a virtual machine. Barring the parent's core for a moment moves it at once.
cdef extern from * nogil:
    """
    #include <thread>
    #ifdef __linux__
    #include <pthread.h>
    #include <sched.h>
    #endif
    static void start_thread(void (*body)(void*, int), void* team, int number) {
        std::thread thread(body, team, number);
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
    void start_thread(void (*body)(void*, int) noexcept nogil, void* team, int number) except +

cdef enum:
    IDLE_SLOTS = 64  # one for each thread number
    WAITING_TURNS = 500  # about a quarter of a millisecond
    EMPTY = 0
    WAITING = 1

# EMPTY, WAITING, or the team that has hired the waiting thread
cdef atomic[size_t] idle_slots[IDLE_SLOTS]


cdef inline bint change_slot(int number, size_t old, size_t new) noexcept nogil:
    return number < IDLE_SLOTS and idle_slots[number].compare_exchange_strong(old, new)


cdef void* wait_for_team(int number) noexcept nogil:
    """From a slot that this thread has set to WAITING. NULL if no team comes."""
    cdef int _turn
    for _turn in range(WAITING_TURNS):
        if idle_slots[number].load() != WAITING:
            break
        yield_core()
    cdef size_t team = idle_slots[number].exchange(EMPTY)
    return NULL if team == WAITING else <void*>team


def empty_slots():
    cdef int number
    for number in range(IDLE_SLOTS):
        idle_slots[number].store(EMPTY)


if hasattr(os, "register_at_fork"):  # A child process has none of its parent's threads.
    os.register_at_fork(after_in_child=empty_slots)
