// Vector primitives: Vec<T> is one register of T, on SSE2, AVX2, AVX-512 (with VNNI) or NEON.
// Integer registers hold packed bytes; simd.pxd says what each operation returns.
#pragma once
#include <cstdint>
#include <cstring>

// Out of line, gcc spills every sum.
#if defined(__GNUC__)
#define ALWAYS_INLINE __attribute__((always_inline)) static inline
#else
#define ALWAYS_INLINE static inline
#endif

#ifdef _MSC_VER
#include <intrin.h>
static inline int lowest_bit(uint64_t bits) { unsigned long i; _BitScanForward64(&i, bits); return i; }
static inline void prefetch(const void*) {}
#else
static inline int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
static inline void prefetch(const void* p) { __builtin_prefetch(p); }
#endif

// Folds a register's lanes, half onto half.
#define REDUCE(T, name, fold)                                         \
    T name() const {                                                  \
        T lanes[sizeof(v) / sizeof(T)];                               \
        store(lanes);                                                 \
        for (size_t half = sizeof(v) / sizeof(T) / 2; half; half /= 2) \
            for (size_t i = 0; i < half; i++) {                       \
                T a = lanes[i], b = lanes[i + half];                  \
                lanes[i] = fold;                                      \
            }                                                         \
        return lanes[0];                                              \
    }

#if defined(__x86_64__) || defined(_M_X64)
#if defined(__GNUC__) && !defined(__clang__)  // gcc 12 warns of its own AVX-512 header.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>

#if defined(__AVX512F__)
#define INSTRUCTION_SET "avx512"
enum { VECTOR_BYTES = 64, TILE_ROWS = 8, DOT_BIAS = 128, DOT_STEPS = 96, NARROW_DOTS = 0 };
#define X(op) _mm512_##op
#define WHOLE(op) _mm512_##op##_si512
#define REGISTER(kind) __m512##kind
#define SPLAT64 _mm512_set1_epi64
#define WIDEN(p) _mm512_cvtps_pd(_mm256_loadu_ps(p))
#define NARROW(p, a) _mm256_storeu_ps(p, _mm512_cvtpd_ps(a))
#define AT_MOST(s, a, b) _mm512_cmp_##s##_mask(a, b, _CMP_LE_OQ)
#define FMA(s, a, b, c) _mm512_fmadd_##s(a, b, c)
#define DOT(sum, u, s) _mm512_dpbusd_epi32(sum, u, s)
#define SHORT_DOT _mm512_dpwssd_epi32
#define ABS8 _mm512_abs_epi8
#elif defined(__AVX2__)
#define INSTRUCTION_SET "avx2"
enum { VECTOR_BYTES = 32, TILE_ROWS = 4, DOT_BIAS = 128, DOT_STEPS = 16, NARROW_DOTS = 1 };
#define X(op) _mm256_##op
#define WHOLE(op) _mm256_##op##_si256
#define REGISTER(kind) __m256##kind
#define SPLAT64 _mm256_set1_epi64x
#define WIDEN(p) _mm256_cvtps_pd(_mm_loadu_ps(p))
#define NARROW(p, a) _mm_storeu_ps(p, _mm256_cvtpd_ps(a))
#define AT_MOST(s, a, b) _mm256_movemask_##s(_mm256_cmp_##s(a, b, _CMP_LE_OQ))
#define FMA(s, a, b, c) _mm256_fmadd_##s(a, b, c)
#define DOT(sum, u, s) _mm256_add_epi16(sum, _mm256_maddubs_epi16(u, s))
#define ABS8 _mm256_abs_epi8
#else
#define INSTRUCTION_SET "baseline"
enum { VECTOR_BYTES = 16, TILE_ROWS = 4, DOT_BIAS = 0, DOT_STEPS = 384, NARROW_DOTS = 0 };
#define X(op) _mm_##op
#define WHOLE(op) _mm_##op##_si128
#define REGISTER(kind) __m128##kind
#define SPLAT64 _mm_set1_epi64x
#define WIDEN(p) _mm_cvtps_pd(_mm_castsi128_ps(_mm_loadl_epi64((const __m128i*)(p))))
#define NARROW(p, a) _mm_storel_epi64((__m128i*)(p), _mm_castps_si128(_mm_cvtpd_ps(a)))
#define AT_MOST(s, a, b) _mm_movemask_##s(_mm_cmple_##s(a, b))
#define FMA(s, a, b, c) _mm_add_##s(_mm_mul_##s(a, b), c)
#define ODD(a) _mm_srai_epi16(a, 8)
#define EVEN(a) ODD(_mm_slli_epi16(a, 8))
#define DOT(sum, a, b) \
    X(add_epi32)(sum, X(add_epi32)(X(madd_epi16)(ODD(a), ODD(b)), X(madd_epi16)(EVEN(a), EVEN(b))))
#define ABS8(a) _mm_min_epu8(a, _mm_sub_epi8(_mm_setzero_si128(), a))
#endif
#ifndef SHORT_DOT
#define SHORT_DOT(sum, a, b) X(add_epi32)(sum, X(madd_epi16)(a, b))
#endif

// gcc copies an accumulator at every step if the code after the loop reads it as another type.
#ifdef __GNUC__
template <class Register> static inline Register sealed(Register v) { asm("" : "+v"(v)); return v; }
#else
#define sealed
#endif

template <class T> struct Vec {
    REGISTER(i) v;
    static Vec load(const T* p) { return {WHOLE(loadu)((const REGISTER(i)*)p)}; }
    static Vec splat(T x) { return {sizeof(T) == 8 ? SPLAT64(x) : X(set1_epi32)((int)x)}; }
    void store(T* p) const { WHOLE(storeu)((REGISTER(i)*)p, v); }
    Vec operator+(Vec b) const { return {sealed(X(add_epi32)(v, b.v))}; }
    Vec max(Vec b) const { return {sealed(X(max_epu8)(v, b.v))}; }
    Vec add_dots(Vec a, Vec b) const { return {DOT(v, WHOLE(xor)(b.v, X(set1_epi8)((char)DOT_BIAS)), a.v)}; }
    Vec add_level_dots(Vec a, Vec b) const { return {sealed(DOT(v, WHOLE(xor)(b.v, X(set1_epi8)((char)(128 - DOT_BIAS))), a.v))}; }
    Vec level_seeds() const { return {X(sub_epi16)(WHOLE(setzero)(), splat(0).add_level_dots(*this, splat((T)0x80808080)).v)}; }
    Vec total_dots() const { return {NARROW_DOTS ? X(madd_epi16)(v, X(set1_epi16)(1)) : v}; }
    Vec add_short_dots(Vec a, Vec b) const { return {sealed(SHORT_DOT(v, a.v, b.v))}; }
    Vec sum_abs_diffs(Vec b) const { return {X(sad_epu8)(v, b.v)}; }
    Vec abs_diffs(Vec b) const { return {ABS8(X(subs_epi8)(v, b.v))}; }
};

#define REAL_VECTOR(T, kind, s, from_floats, to_floats)                           \
    template <> struct Vec<T> {                                                   \
        REGISTER(kind) v;                                                         \
        static Vec load(const T* p) { return {X(loadu_##s)(p)}; }                 \
        static Vec load_floats(const float* p) { return {from_floats(p)}; }       \
        static Vec splat(T x) { return {X(set1_##s)(x)}; }                        \
        void store(T* p) const { X(storeu_##s)(p, v); }                           \
        void store_floats(float* p) const { to_floats(p, v); }                    \
        Vec operator+(Vec b) const { return {X(add_##s)(v, b.v)}; }               \
        Vec operator-(Vec b) const { return {X(sub_##s)(v, b.v)}; }               \
        Vec operator*(Vec b) const { return {X(mul_##s)(v, b.v)}; }               \
        Vec max(Vec b) const { return {X(max_##s)(v, b.v)}; }                     \
        Vec min(Vec b) const { return {X(min_##s)(v, b.v)}; }                     \
        Vec root() const { return {X(sqrt_##s)(v)}; }                             \
        Vec abs() const { return {X(andnot_##s)(X(set1_##s)(-0.0), v)}; }         \
        Vec add_product(Vec a, Vec b) const { return {FMA(s, a.v, b.v, v)}; }     \
        uint64_t at_most(Vec b) const { return AT_MOST(s, v, b.v); }              \
        REDUCE(T, sum, a + b) REDUCE(T, largest, a > b ? a : b)                   \
    };
REAL_VECTOR(float, , ps, X(loadu_ps), X(storeu_ps))
REAL_VECTOR(double, d, pd, WIDEN, NARROW)
static inline Vec<float> load_as_floats(const int32_t* p) { return {X(cvtepi32_ps)(Vec<int32_t>::load(p).v)}; }

#define XMM(op) _mm_##op
#define JOIN(W, s, a, b) (largest ? W(max_##s)(a, b) : W(add_##s)(a, b))
#define JOIN_ADJACENT(s, a, b) JOIN(X, s, X(unpacklo_##s)(a.v, b.v), X(unpackhi_##s)(a.v, b.v))
#define JOIN_PARTS(Part, T, s, whole, out)                                                  \
    {                                                                                       \
        Part parts[VECTOR_BYTES / 16];                                                      \
        X(storeu_##s)((T*)parts, whole);                                                    \
        for (int i = 1; i < VECTOR_BYTES / 16; i++) parts[0] = JOIN(XMM, s, parts[0], parts[i]); \
        _mm_storeu_##s(out, parts[0]);                                                      \
    }
ALWAYS_INLINE void reduce_four(const Vec<float>* four, bool largest, float* out) {
    auto a = JOIN_ADJACENT(ps, four[0], four[1]), b = JOIN_ADJACENT(ps, four[2], four[3]);
    JOIN_PARTS(__m128, float, ps, JOIN(X, ps, X(shuffle_ps)(a, b, 0x44), X(shuffle_ps)(a, b, 0xEE)), out)
}
ALWAYS_INLINE void reduce_four(const Vec<double>* four, bool largest, double* out) {
    JOIN_PARTS(__m128d, double, pd, JOIN_ADJACENT(pd, four[0], four[1]), out)
    JOIN_PARTS(__m128d, double, pd, JOIN_ADJACENT(pd, four[2], four[3]), out + 2)
}
#undef X

#ifdef __AVX2__
static inline void transpose_8x4(const float* in, size_t in_stride, float* out, size_t out_stride) {
    __m256 r[4];
    for (int i = 0; i < 4; i++) r[i] = _mm256_loadu2_m128(in + (i + 4) * in_stride, in + i * in_stride);
    __m256 a = _mm256_unpacklo_ps(r[0], r[1]), b = _mm256_unpacklo_ps(r[2], r[3]);
    __m256 c = _mm256_unpackhi_ps(r[0], r[1]), d = _mm256_unpackhi_ps(r[2], r[3]);
    _mm256_storeu_ps(out, _mm256_shuffle_ps(a, b, 0x44));
    _mm256_storeu_ps(out + out_stride, _mm256_shuffle_ps(a, b, 0xEE));
    _mm256_storeu_ps(out + 2 * out_stride, _mm256_shuffle_ps(c, d, 0x44));
    _mm256_storeu_ps(out + 3 * out_stride, _mm256_shuffle_ps(c, d, 0xEE));
}
#else
static inline void transpose_4x4(const float* in, size_t in_stride, float* out, size_t out_stride) {
    __m128 r[4];
    for (int i = 0; i < 4; i++) r[i] = _mm_loadu_ps(in + i * in_stride);
    _MM_TRANSPOSE4_PS(r[0], r[1], r[2], r[3]);
    for (int i = 0; i < 4; i++) _mm_storeu_ps(out + i * out_stride, r[i]);
}
#endif

#else
#include <arm_neon.h>
#define INSTRUCTION_SET "neon"
enum { VECTOR_BYTES = 16, TILE_ROWS = 4, DOT_BIAS = 0, DOT_STEPS = 384, NARROW_DOTS = 0 };

template <class T> struct Vec {
    uint8x16_t v;
    int8x16_t s8() const { return vreinterpretq_s8_u8(v); }
    int32x4_t s32() const { return vreinterpretq_s32_u8(v); }
    static Vec load(const T* p) { return {vld1q_u8((const uint8_t*)p)}; }
    static Vec splat(T x) {
        return {sizeof(T) == 8 ? vreinterpretq_u8_u64(vdupq_n_u64(x)) : vreinterpretq_u8_u32(vdupq_n_u32(x))};
    }
    void store(T* p) const { vst1q_u8((uint8_t*)p, v); }
    Vec operator+(Vec b) const { return {vreinterpretq_u8_s32(vaddq_s32(s32(), b.s32()))}; }
    Vec max(Vec b) const { return {vmaxq_u8(v, b.v)}; }
    Vec add_dots(Vec a, Vec b) const {
#ifdef __ARM_FEATURE_DOTPROD
        return {vreinterpretq_u8_s32(vdotq_s32(s32(), a.s8(), b.s8()))};
#else
        int16x8_t low = vmull_s8(vget_low_s8(a.s8()), vget_low_s8(b.s8()));
        return {vreinterpretq_u8_s32(vpadalq_s16(s32(), vpaddq_s16(low, vmull_high_s8(a.s8(), b.s8()))))};
#endif
    }
    Vec add_level_dots(Vec a, Vec b) const { return add_dots(a, {veorq_u8(b.v, vdupq_n_u8(128))}); }
    Vec level_seeds() const { return splat(0); }
    Vec total_dots() const { return *this; }
    Vec add_short_dots(Vec a, Vec b) const {
        int16x8_t x = vreinterpretq_s16_u8(a.v), y = vreinterpretq_s16_u8(b.v);
        int32x4_t low = vmull_s16(vget_low_s16(x), vget_low_s16(y));
        return {vreinterpretq_u8_s32(vaddq_s32(s32(), vpaddq_s32(low, vmull_high_s16(x, y))))};
    }
    Vec sum_abs_diffs(Vec b) const { return {vreinterpretq_u8_u64(vpaddlq_u32(vpaddlq_u16(vpaddlq_u8(vabdq_u8(v, b.v)))))}; }
    Vec abs_diffs(Vec b) const { return {vreinterpretq_u8_s8(vabdq_s8(s8(), b.s8()))}; }
};

static const uint32_t LANE_BITS32[] = {1, 2, 4, 8};
static const uint64_t LANE_BITS64[] = {1, 2};
#define WIDEN(p) vcvt_f64_f32(vld1_f32(p))
#define NARROW(p, a) vst1_f32(p, vcvt_f32_f64(a))
#define REAL_VECTOR(T, type, n, from_floats, to_floats)                           \
    template <> struct Vec<T> {                                                   \
        type v;                                                                   \
        static Vec load(const T* p) { return {vld1q_f##n(p)}; }                   \
        static Vec load_floats(const float* p) { return {from_floats(p)}; }       \
        static Vec splat(T x) { return {vdupq_n_f##n(x)}; }                       \
        void store(T* p) const { vst1q_f##n(p, v); }                              \
        void store_floats(float* p) const { to_floats(p, v); }                    \
        Vec operator+(Vec b) const { return {vaddq_f##n(v, b.v)}; }               \
        Vec operator-(Vec b) const { return {vsubq_f##n(v, b.v)}; }               \
        Vec operator*(Vec b) const { return {vmulq_f##n(v, b.v)}; }               \
        Vec max(Vec b) const { return {vmaxq_f##n(v, b.v)}; }                     \
        Vec min(Vec b) const { return {vminq_f##n(v, b.v)}; }                     \
        Vec root() const { return {vsqrtq_f##n(v)}; }                             \
        Vec abs() const { return {vabsq_f##n(v)}; }                               \
        Vec add_product(Vec a, Vec b) const { return {vfmaq_f##n(v, a.v, b.v)}; } \
        REDUCE(T, sum, a + b) REDUCE(T, largest, a > b ? a : b)                   \
        uint64_t at_most(Vec b) const {                                           \
            return vaddvq_u##n(vandq_u##n(vcleq_f##n(v, b.v), vld1q_u##n(LANE_BITS##n))); \
        }                                                                         \
    };
REAL_VECTOR(float, float32x4_t, 32, vld1q_f32, vst1q_f32)
REAL_VECTOR(double, float64x2_t, 64, WIDEN, NARROW)
static inline Vec<float> load_as_floats(const int32_t* p) { return {vcvtq_f32_s32(vld1q_s32(p))}; }

#define JOIN(n, a, b) (largest ? vpmaxq_f##n(a, b) : vpaddq_f##n(a, b))
ALWAYS_INLINE void reduce_four(const Vec<float>* four, bool largest, float* out) {
    vst1q_f32(out, JOIN(32, JOIN(32, four[0].v, four[1].v), JOIN(32, four[2].v, four[3].v)));
}
ALWAYS_INLINE void reduce_four(const Vec<double>* four, bool largest, double* out) {
    for (int i = 0; i < 4; i += 2) vst1q_f64(out + i, JOIN(64, four[i].v, four[i + 1].v));
}

static inline void transpose_4x4(const float* in, size_t in_stride, float* out, size_t out_stride) {
    float rows[16];
    for (int i = 0; i < 4; i++) vst1q_f32(rows + 4 * i, vld1q_f32(in + i * in_stride));
    float32x4x4_t columns = vld4q_f32(rows);
    for (int i = 0; i < 4; i++) vst1q_f32(out + i * out_stride, columns.val[i]);
}
#endif

#ifndef __AVX2__
static inline void transpose_8x4(const float* in, size_t in_stride, float* out, size_t out_stride) {
    transpose_4x4(in, in_stride, out, out_stride);
    transpose_4x4(in + 4 * in_stride, in_stride, out + 4, out_stride);
}
#endif

#if defined(__AVX2__) && !defined(_MSC_VER)
#include <cpuid.h>
static inline bool has_spare_adders() {
    unsigned a, b, c, d;
    __cpuid(0, a, b, c, d);
    return b == signature_AMD_ebx;
}
static inline bool has_vnni() {
    unsigned a, b, c, d;
    __cpuid_count(7, 0, a, b, c, d);
    if (c >> 11 & 1) return true;  // in AVX-512
    __cpuid_count(7, 1, a, b, c, d);
    return a >> 4 & 1;  // in AVX
}
#else
static inline bool has_spare_adders() { return false; }
static inline bool has_vnni() { return VECTOR_BYTES == 64; }
#endif

#if defined(__AVX2__) || defined(__ARM_FEATURE_DOTPROD)
enum { NATIVE_DOTS = 1 };
#else
enum { NATIVE_DOTS = 0 };
#endif

// A panel of rows is two registers wide.
enum { LANES = VECTOR_BYTES / 4, PANEL = 2 * LANES };

// A register of `count` ones after zeros. A product with it keeps a register's last lanes.
static inline Vec<float> last_lanes(int count) {
    static const float ramp[32] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                   1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    return Vec<float>::load(ramp + 16 - LANES + count);
}

// Exactly sizeof(Width) values of T, in as few registers as hold them.
template <class T, class Width> struct FixedVec {
    enum { BYTES = sizeof(T) * sizeof(Width) };
#ifdef _MSC_VER
    typedef T Part;
#else
    typedef T Part __attribute__((vector_size((int)BYTES < (int)VECTOR_BYTES ? (int)BYTES : (int)VECTOR_BYTES)));
#endif
    enum { PARTS = BYTES / sizeof(Part), EACH = sizeof(Part) / sizeof(T) };
    Part p[PARTS];
#define BY_PART(statement) { FixedVec r; for (int i = 0; i < PARTS; i++) statement; return r; }
    static FixedVec zero() BY_PART(r.p[i] = Part{})
    static FixedVec load(const T* v) BY_PART(memcpy(&r.p[i], v + i * EACH, sizeof(Part)))
    void store(T* v) const { for (int i = 0; i < PARTS; i++) memcpy(v + i * EACH, &p[i], sizeof(Part)); }
    FixedVec operator+(FixedVec b) const BY_PART(r.p[i] = p[i] + b.p[i])
    FixedVec operator-(FixedVec b) const BY_PART(r.p[i] = p[i] - b.p[i])
    FixedVec operator*(FixedVec b) const BY_PART(r.p[i] = p[i] * b.p[i])
    FixedVec times(T b) const BY_PART(r.p[i] = p[i] * b)
    FixedVec min(FixedVec b) const BY_PART(r.p[i] = p[i] < b.p[i] ? p[i] : b.p[i])
    FixedVec max(FixedVec b) const BY_PART(r.p[i] = p[i] > b.p[i] ? p[i] : b.p[i])
};

// As Vec::load, but into a register: the compiler may not load it again for each use.
template <class T> static inline Vec<T> load_once(const T* values) {
    Vec<T> loaded = Vec<T>::load(values);
#if defined(__GNUC__) && defined(__x86_64__)
    asm("" : "+v"(loaded.v));
#endif
    return loaded;
}
