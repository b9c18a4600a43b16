#include "kernels.h"
#ifdef HMAX_X86
#include <immintrin.h>

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx2,fma")
#endif

#define USE_AVX2
#define VARIANT hmax_avx2
#include "variant.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
