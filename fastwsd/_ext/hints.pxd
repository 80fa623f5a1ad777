# Hints without which gcc slows the loops over unpacked rows. They change no result.

from fastwsd._ext.simd cimport Vec

cdef extern from "simd.h" nogil:
    """
    #if defined(__GNUC__) && !defined(__clang__)  // Out of line, it spills every sum.
    __attribute__((always_inline)) static void reduce_four(const Vec<float>*, bool, float*);
    __attribute__((always_inline)) static void reduce_four(const Vec<double>*, bool, double*);
    #endif
    template <class T> static inline Vec<T> load_once(const T* values) {
        Vec<T> loaded = Vec<T>::load(values);
    #if defined(__GNUC__) && defined(__x86_64__)
        asm("" : "+v"(loaded.v));
    #endif
        return loaded;
    }
    """
    # As Vec.load, but into a register: the compiler may not load it again for each use.
    Vec[float] load_once(const float* values)
    Vec[double] load_once(const double* values)
