/* The vector types of vector.h, and the operations that C has no portable operator for. The scalar
 * definitions are the specification: the GPU runs them, and so does one CPU variant. */
#ifndef NUMZOO_LANES_H
#define NUMZOO_LANES_H

#include "../portable.h"

#if defined(NZ_VECTORISED) && defined(__AVX512F__)
#define NZ_LANES 16
#define NZ_INTRINSIC(name) _mm512_##name
#elif defined(NZ_VECTORISED) && defined(__AVX2__)
#define NZ_LANES 8
#define NZ_INTRINSIC(name) _mm256_##name
#elif defined(NZ_VECTORISED) && defined(__SSE2__)
#define NZ_LANES 4
#define NZ_INTRINSIC(name) _mm_##name
#else
#define NZ_LANES 1
#endif

#if NZ_LANES == 1
typedef float nz_vfloat;
typedef int32_t nz_vint;
typedef uint32_t nz_vuint;
#define NZ_PER_LANES(scalar, vector) scalar
#else
#include <immintrin.h>
typedef float nz_vfloat __attribute__((vector_size(4 * NZ_LANES)));
typedef int32_t nz_vint __attribute__((vector_size(4 * NZ_LANES)));
typedef uint32_t nz_vuint __attribute__((vector_size(4 * NZ_LANES)));
#define NZ_PER_LANES(scalar, vector) vector
#endif

NZ_FN nz_vint nz_vbits(nz_vfloat x) {
    nz_vint bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

NZ_FN nz_vfloat nz_vfrom_bits(nz_vint bits) {
    nz_vfloat x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Logical shifts, by 0 to 31 bits. */
NZ_FN nz_vint nz_shift_left(nz_vint x, int count) {
    return (nz_vint)((nz_vuint)x << count);
}

NZ_FN nz_vint nz_shift_right(nz_vint x, int count) {
    return (nz_vint)((nz_vuint)x >> count);
}

/* `mask` is the result of a comparison. */
NZ_FN nz_vint nz_blend_ints(nz_vint mask, nz_vint a, nz_vint b) {
    return NZ_PER_LANES(mask ? a : b, (mask & a) | (~mask & b));
}

NZ_FN nz_vfloat nz_blend_floats(nz_vint mask, nz_vfloat a, nz_vfloat b) {
    return nz_vfrom_bits(nz_blend_ints(mask, nz_vbits(a), nz_vbits(b)));
}

NZ_FN nz_vfloat nz_min_floats(nz_vfloat a, nz_vfloat b) {
    return NZ_PER_LANES(a < b ? a : b, NZ_INTRINSIC(min_ps)(a, b));
}

NZ_FN nz_vfloat nz_max_floats(nz_vfloat a, nz_vfloat b) {
    return NZ_PER_LANES(a > b ? a : b, NZ_INTRINSIC(max_ps)(a, b));
}

NZ_FN nz_vfloat nz_vto_float(nz_vint x) {
    return NZ_PER_LANES((float)x, __builtin_convertvector(x, nz_vfloat));
}

NZ_FN nz_vint nz_vtruncate_to_int(nz_vfloat x) {
    return NZ_PER_LANES(fabsf(x) < 0x1p31F ? (int32_t)x : INT32_MIN,
                        (nz_vint)NZ_INTRINSIC(cvttps_epi32)(x));
}

NZ_FN nz_vint nz_vround_to_int(nz_vfloat x) {
    return NZ_PER_LANES(nz_vtruncate_to_int(rintf(x)), (nz_vint)NZ_INTRINSIC(cvtps_epi32)(x));
}

NZ_FN nz_vfloat nz_vsqrt(nz_vfloat x) {
    return NZ_PER_LANES(sqrtf, NZ_INTRINSIC(sqrt_ps))(x);
}

NZ_FN nz_vfloat nz_vlookup(const float table[16], nz_vint index) {
#if NZ_LANES == 16
    return _mm512_permutexvar_ps((__m512i)index, _mm512_loadu_ps(table));
#elif NZ_LANES == 8
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(_mm256_loadu_ps(table), (__m256i)index),
                            _mm256_permutevar8x32_ps(_mm256_loadu_ps(table + 8), (__m256i)index),
                            nz_vfrom_bits(nz_shift_left(index, 28)));
#elif NZ_LANES == 4
    index &= 15;
    return (nz_vfloat){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
#else
    return table[index & 15];
#endif
}

NZ_FN bool nz_vany(nz_vint condition) {
#if NZ_LANES == 16
    return _mm512_test_epi32_mask((__m512i)condition, (__m512i)condition);
#else
    return NZ_PER_LANES(condition, NZ_INTRINSIC(movemask_ps)(nz_vfrom_bits(condition != 0)));
#endif
}

#endif
