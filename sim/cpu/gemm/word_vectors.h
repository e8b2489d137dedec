/* The widest SIMD vector of packed words in this CPU variant, and its dot products. */
#ifndef NZ_CPU_GEMM_WORD_VECTORS_H
#define NZ_CPU_GEMM_WORD_VECTORS_H

#include "base/host_device.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#if defined(__AVX512VNNI__)
constexpr int NZ_WORD_LANES = 16;
#elif defined(__AVX2__)
constexpr int NZ_WORD_LANES = 8;
#else
constexpr int NZ_WORD_LANES = 4;
#endif

typedef uint32_t nz_word_vector __attribute__((vector_size(4 * NZ_WORD_LANES)));

/* Adds the dot product of each lane's two pairs of 16-bit integers. */
NZ_SPECIALISED nz_word_vector nz_add_pair_products(nz_word_vector sum, nz_word_vector a,
                                                   nz_word_vector b) {
#if defined(__AVX512VNNI__)
    /* With the intrinsic, GCC 16 copies every sum to another register and back. */
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#elif defined(__AVX2__)
    return sum + (nz_word_vector)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
    return sum + (nz_word_vector)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    for (int i = 0; i < NZ_WORD_LANES; i++)
        sum[i] += (uint32_t)((int16_t)a[i] * (int16_t)b[i]) +
                  (uint32_t)((int16_t)(a[i] >> 16) * (int16_t)(b[i] >> 16));
    return sum;
#endif
}

/* Adds the dot product of each lane's four unsigned bytes in `a` and four signed bytes in `b`.
 * AVX2's instruction for this saturates, so it is fast only with VNNI. */
NZ_SPECIALISED nz_word_vector nz_add_quad_products(nz_word_vector sum, nz_word_vector a,
                                                   nz_word_vector b) {
#if defined(__AVX512VNNI__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
    for (int shift = 0; shift < 32; shift += 8)
        sum += (a >> shift & 0xff) * (((b >> shift & 0xff) ^ 0x80) - 0x80);
#endif
    return sum;
}

#endif
