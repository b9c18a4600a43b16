#include "kernels.h"
#ifdef HMAX_X86
#include <immintrin.h>

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,fma,popcnt"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx512f,fma,popcnt")
#endif

#define USE_AVX512
#define VARIANT hmax_avx512
#include "variant.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
