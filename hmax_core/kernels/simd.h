/* One vector type and its operations, for the instruction set that the including file names.
 *
 * REGISTERS sizes the register blocks. `zip_low` and `zip_high` interleave the first and second
 * halves of two vectors. `less` gives one bit a lane. `pick_less(a, b, x, y)` is a < b ? x : y.
 */
#ifdef _MSC_VER
#include <intrin.h>
#endif

#if defined(_MSC_VER) && !defined(__clang__)
#define INLINE static __forceinline
#define UNROLLED
#elif defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 24")
#endif

/* Hides where a pointer came from, so that the compiler addresses from it by constants instead of
 * keeping a register for each. */
INLINE const float *opaque(const float *pointer) {
#ifdef __GNUC__
    __asm__("" : "+r"(pointer));
#endif
    return pointer;
}

INLINE void prefetch(const float *pointer) {
#ifdef __GNUC__
    __builtin_prefetch(pointer);
#endif
}

#define EACH(i, n) UNROLLED for (int i = 0; i < (n); i++)

#if defined(USE_AVX512)
#define NAME "avx512"
#define LANES 16
#define REGISTERS 32
#define X86(operation) _mm512_##operation##_ps
typedef __m512 vec;
#define multiply_add _mm512_fmadd_ps
#define rough_rsqrt _mm512_rsqrt14_ps
#define total _mm512_reduce_add_ps
INLINE unsigned less(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
INLINE vec pick_less(vec a, vec b, vec x, vec y) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), y, x);
}
INLINE vec zip_low(vec a, vec b) {
    return _mm512_permutex2var_ps(
        a, _mm512_set_epi32(23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0), b);
}
INLINE vec zip_high(vec a, vec b) {
    return _mm512_permutex2var_ps(
        a, _mm512_set_epi32(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8), b);
}

#elif defined(USE_AVX2)
#define NAME "avx2"
#define LANES 8
#define REGISTERS 16
#define X86(operation) _mm256_##operation##_ps
typedef __m256 vec;
#define multiply_add _mm256_fmadd_ps
#define rough_rsqrt _mm256_rsqrt_ps
INLINE unsigned less(vec a, vec b) { return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ)); }
INLINE vec pick_less(vec a, vec b, vec x, vec y) {
    return _mm256_blendv_ps(y, x, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}
INLINE vec zip_low(vec a, vec b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
}
INLINE vec zip_high(vec a, vec b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
}
INLINE float total(vec a) {
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

#elif defined(HMAX_X86)
#include <emmintrin.h>
#define NAME "sse2"
#define LANES 4
#define REGISTERS 16
#define X86(operation) _mm_##operation##_ps
typedef __m128 vec;
#define rough_rsqrt _mm_rsqrt_ps
#define zip_low _mm_unpacklo_ps
#define zip_high _mm_unpackhi_ps
INLINE vec multiply_add(vec a, vec b, vec c) { return _mm_add_ps(_mm_mul_ps(a, b), c); }
INLINE unsigned less(vec a, vec b) { return _mm_movemask_ps(_mm_cmplt_ps(a, b)); }
INLINE vec pick_less(vec a, vec b, vec x, vec y) {
    vec mask = _mm_cmplt_ps(a, b);
    return _mm_or_ps(_mm_and_ps(mask, x), _mm_andnot_ps(mask, y));
}
INLINE float total(vec a) {
    vec two = _mm_add_ps(a, _mm_movehl_ps(a, a));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_shuffle_ps(two, two, 1)));
}

#elif defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>
#define NAME "neon"
#define LANES 4
#define REGISTERS 32
typedef float32x4_t vec;
#define load vld1q_f32
#define store vst1q_f32
#define splat vdupq_n_f32
#define add vaddq_f32
#define subtract vsubq_f32
#define multiply vmulq_f32
#define minimum vminq_f32
#define maximum vmaxq_f32
#define root vsqrtq_f32
#define total vaddvq_f32
#define zip_low vzip1q_f32
#define zip_high vzip2q_f32
INLINE vec multiply_add(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
INLINE vec rough_rsqrt(vec a) {
    vec guess = vrsqrteq_f32(a);
    return multiply(guess, vrsqrtsq_f32(multiply(a, guess), guess));
}
INLINE unsigned less(vec a, vec b) {
    static const uint32_t bits[] = {1, 2, 4, 8};
    return vaddvq_u32(vandq_u32(vcltq_f32(a, b), vld1q_u32(bits)));
}
INLINE vec pick_less(vec a, vec b, vec x, vec y) { return vbslq_f32(vcltq_f32(a, b), x, y); }

#else
#error "hmax needs an x86-64 or 64-bit Arm processor"
#endif

#ifdef X86
#define load X86(loadu)
#define store X86(storeu)
#define splat X86(set1)
#define add X86(add)
#define subtract X86(sub)
#define multiply X86(mul)
#define minimum X86(min)
#define maximum X86(max)
#define root X86(sqrt)
#endif

/* Keeps the compiler from loading a value again each time that it is used. */
INLINE vec in_register(vec a) {
#if defined(__GNUC__) && defined(HMAX_X86)
    __asm__ volatile("" : "+v"(a));
#endif
    return a;
}

INLINE int lowest_bit(uint64_t bits) {
#ifdef __GNUC__
    return __builtin_ctzll(bits);
#else
    unsigned long index;
    _BitScanForward64(&index, bits);
    return (int)index;
#endif
}

/* Append first + lane for each lane whose bit is set. Returns the new end of the list. */
INLINE int32_t *list_lanes(int32_t *list, int first, uint64_t bits) {
    bits &= (1 << LANES) - 1;
#ifdef USE_AVX512
    __m512i lanes = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    lanes = _mm512_add_epi32(lanes, _mm512_set1_epi32(first));
    _mm512_storeu_si512(list, _mm512_maskz_compress_epi32((__mmask16)bits, lanes));
    return list + _mm_popcnt_u32((unsigned)bits);
#else
    for (; bits; bits &= bits - 1) *list++ = first + lowest_bit(bits);
    return list;
#endif
}

#define ACCUMULATORS (REGISTERS * 3 / 4)
