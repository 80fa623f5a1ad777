# The vector primitives of simd.h.

from libc.stdint cimport int32_t, uint64_t

cdef extern from "simd.h" nogil:
    const char* INSTRUCTION_SET  # the one that the compiler was given

    enum:
        VECTOR_BYTES
        LANES  # float32 values in a register
        PANEL  # rows in a panel
        TILE_ROWS  # rows whose sums stay in registers together
        DOT_BIAS  # what add_dots adds to each byte of its second operand
        DOT_STEPS  # calls of add_dots to one of total_dots
        NARROW_DOTS  # whether add_dots keeps two wrapping 16-bit sums in a lane
        NATIVE_DOTS  # whether add_dots has an instruction of its own

    bint has_spare_adders()  # whether sums have units of their own, beside the multiply-adds
    bint has_vnni()  # whether the processor has it, even if this build does not use it
    int lowest_bit(uint64_t bits)
    void prefetch(const void* address)
    void transpose_8x4(const float* rows, size_t stride, float* out, size_t out_stride)

    cdef cppclass Vec[T]:
        @staticmethod
        Vec[T] load(const T* values)

        @staticmethod
        Vec[T] load_floats(const float* values)

        @staticmethod
        Vec[T] splat(T value)

        void store(T* values)
        Vec[T] operator+(Vec[T] b)
        Vec[T] max(Vec[T] b)  # byte by byte, for integer T

        # For real T.
        void store_floats(float* values)
        Vec[T] operator-(Vec[T] b)
        Vec[T] operator*(Vec[T] b)
        Vec[T] min(Vec[T] b)
        Vec[T] abs()
        Vec[T] root()
        Vec[T] add_product(Vec[T] a, Vec[T] b)
        uint64_t at_most(Vec[T] b)  # a bit for each lane; NaN gives 0
        T sum()
        T largest()

        # For integer T, whose lanes are packed bytes or shorts.
        Vec[T] add_dots(Vec[T] a, Vec[T] b)  # + Σ a·(b + DOT_BIAS), four signed bytes to a lane
        Vec[T] add_level_dots(Vec[T] a, Vec[T] b)  # the same, for bytes that hold b + 128
        Vec[T] level_seeds()  # for NARROW_DOTS, the sums that cancel DOT_BIAS in one step with self
        Vec[T] total_dots()  # the lanes of add_dots as 32-bit sums
        Vec[T] add_short_dots(Vec[T] a, Vec[T] b)  # + Σ a·b, two signed shorts to a lane
        Vec[T] sum_abs_diffs(Vec[T] b)  # Σ |self − b|, eight unsigned bytes to a lane
        Vec[T] abs_diffs(Vec[T] b)  # |self − b| for signed bytes; may saturate at 127

    Vec[float] load_as_floats(const int32_t* values)
    Vec[float] last_lanes(int count)  # zeros, then `count` ones

    # Each one's sum or largest lane, for real T.
    Vec[float] load_once(const float* values)
    Vec[double] load_once(const double* values)
    void reduce_four(const Vec[float]* four, bint largest, float* out)
    void reduce_four(const Vec[double]* four, bint largest, double* out)

    cdef cppclass FixedVec[T, Width]:
        @staticmethod
        FixedVec[T, Width] zero()

        @staticmethod
        FixedVec[T, Width] load(const T* values)

        void store(T* values)
        FixedVec[T, Width] operator+(FixedVec[T, Width] b)
        FixedVec[T, Width] operator-(FixedVec[T, Width] b)
        FixedVec[T, Width] operator*(FixedVec[T, Width] b)
        FixedVec[T, Width] times(T factor)
        FixedVec[T, Width] min(FixedVec[T, Width] b)
        FixedVec[T, Width] max(FixedVec[T, Width] b)


# Types whose size is a count, so that the compiler sees it as a constant.
cdef struct One:
    char items[1]
cdef struct Two:
    char items[2]
cdef struct Four:
    char items[4]
cdef struct Eight:
    char items[8]
