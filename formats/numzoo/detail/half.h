/* Conversions between binary32 and the 16-bit floating-point types, for the CPU and the GPU. */
#ifndef NUMZOO_HALF_H
#define NUMZOO_HALF_H

#include "../portable.h"

#define NZ_MAX_BFLOAT16 0x1.fep127F
#define NZ_MAX_BINARY16 65504.0F

NZ_FN float nz_float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

NZ_FN uint32_t nz_get_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Both read the low 16 bits. */
NZ_FN float nz_widen_bfloat16(uint32_t bits) {
    return nz_float_from_bits(bits << 16);
}

NZ_FN float nz_widen_binary16(uint32_t bits) {
#ifdef __CUDA_ARCH__
    float widened;
    asm("cvt.f32.f16 %0, %1;" : "=f"(widened) : "h"((uint16_t)bits));
    return widened;
#else
    int32_t magnitude = (int32_t)(bits & 0x7fffU);
    uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
    float value = magnitude < 0x400
                      ? (float)magnitude * 0x1p-24F
                      : nz_float_from_bits(((uint32_t)magnitude << 13) + (rebias << 23));
    return copysignf(value, nz_float_from_bits(bits << 16));
#endif
}

/* Limits a finite value to [-limit, limit], so that narrowing it cannot overflow. */
NZ_FN float nz_saturate_finite(float value, float limit) {
    const float magnitude = fabsf(value);
    return ((magnitude > limit) & (magnitude <= FLT_MAX)) ? copysignf(limit, value) : value;
}

/* Both round to nearest, ties to even. */
NZ_FN uint32_t nz_narrow_to_bfloat16(float value) {
    const uint32_t bits = nz_get_float_bits(value);
    return (value != value ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16 & 1)) >> 16;
}

/* Adding 2^13 times the binade leaves 10 fraction bits, in the low bits of the sum. */
NZ_FN uint32_t nz_narrow_to_binary16(float value) {
    const float magnitude = fabsf(value) < 0x1p16F ? fabsf(value) : 0x1p16F;
    const uint32_t binade =
        nz_get_float_bits(magnitude > 0x1p-14F ? magnitude : 0x1p-14F) & 0x7f800000U;
    const uint32_t constant = binade + (13U << 23);
    const uint32_t steps = nz_get_float_bits(magnitude + nz_float_from_bits(constant)) - constant;
    const uint32_t code = steps + (binade >> 13) - ((127U - 14) << 10);
    return (value != value ? 0x7e00U : code) | (nz_get_float_bits(value) >> 16 & 0x8000U);
}

NZ_FN uint16_t nz_saturate_to_half(bool is_bfloat16, float value) {
    return (uint16_t)(is_bfloat16
                          ? nz_narrow_to_bfloat16(nz_saturate_finite(value, NZ_MAX_BFLOAT16))
                          : nz_narrow_to_binary16(nz_saturate_finite(value, NZ_MAX_BINARY16)));
}

#endif
