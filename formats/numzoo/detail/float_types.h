/* Loads and stores of the floating-point types that GPU kernels access directly. */
#ifndef NUMZOO_FLOAT_TYPES_H
#define NUMZOO_FLOAT_TYPES_H

#include "half.h"
#include "terms.h"
#include "threads.h"

/* The values are those of nz_dtype, which a plugin does not include. */
typedef int nz_float_type;
constexpr nz_float_type NZ_TYPE_F32 = 0;
constexpr nz_float_type NZ_TYPE_F64 = 1;
constexpr nz_float_type NZ_TYPE_F16 = 2;
constexpr nz_float_type NZ_TYPE_BF16 = 3;

/* The largest finite value of a type of at most 32 bits. */
NZ_FN float nz_get_type_limit(nz_float_type type) {
    return type == NZ_TYPE_BF16 ? NZ_MAX_BFLOAT16 : type == NZ_TYPE_F16 ? NZ_MAX_BINARY16 : FLT_MAX;
}

#ifdef NZ_KERNELS
NZ_DEVICE double nz_load_float(const void *from, nz_float_type type, int64_t i) {
    if (type == NZ_TYPE_F64)
        return NZ_READ((const double *)from + i);
    if (type == NZ_TYPE_F32)
        return (double)NZ_READ((const float *)from + i);
    const uint16_t bits = NZ_READ((const uint16_t *)from + i);
    return (double)(type == NZ_TYPE_F16 ? nz_widen_binary16(bits) : nz_widen_bfloat16(bits));
}

/* A finite value saturates. A 16-bit type is rounded to through binary32. */
NZ_DEVICE void nz_store_float(void *to, nz_float_type type, int64_t i, double value) {
    if (type == NZ_TYPE_F64)
        ((double *)to)[i] = value;
    else if (type == NZ_TYPE_F32)
        ((float *)to)[i] = nz_saturate_to_f32(value);
    else
        ((uint16_t *)to)[i] = nz_saturate_to_half(type == NZ_TYPE_BF16, nz_saturate_to_f32(value));
}
#endif

#endif
