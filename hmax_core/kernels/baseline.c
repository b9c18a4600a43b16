/* The variant that every CPU of the platform runs (SSE2 or NEON), and the choice among them. */
#include "kernels.h"

#define VARIANT hmax_baseline
#include "variant.h"

#ifdef HMAX_X86
extern const Kernels hmax_avx2, hmax_avx512;

#ifdef _MSC_VER
/* The CPU must have the instructions, and the system must save their registers. */
static int supports(int leaf7_bit, unsigned saved_state) {
    enum { FMA_AND_OSXSAVE = 1 << 12 | 1 << 27 };
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    return (basic[2] & FMA_AND_OSXSAVE) == FMA_AND_OSXSAVE && (extended[1] >> leaf7_bit & 1) &&
           (_xgetbv(0) & saved_state) == saved_state;
}
#define HAS_AVX2 supports(5, 0x06)
#define HAS_AVX512 supports(16, 0xe6)
#else
#define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define HAS_AVX512 __builtin_cpu_supports("avx512f")
#endif
#endif

const Kernels *hmax_variant(int index) {
#ifdef HMAX_X86
    if (HAS_AVX512 && index-- == 0) return &hmax_avx512;
    if (HAS_AVX2 && index-- == 0) return &hmax_avx2;
#endif
    return index == 0 ? &hmax_baseline : NULL;
}
