/* Transposing in registers. */
#ifndef NZ_BASE_TRANSPOSE_4X4_H
#define NZ_BASE_TRANSPOSE_4X4_H

#include <stddef.h>
#include <stdint.h>

/* Transposes a 4x4 matrix of 32-bit values. The strides are in elements. */
static inline __attribute__((always_inline)) void
nz_transpose_4x4(const void *source, int64_t source_stride, void *target, int64_t target_stride) {
    typedef uint32_t u32x4 __attribute__((vector_size(16), aligned(4), may_alias));
    const uint32_t *from = source;
    uint32_t *to = target;
    u32x4 interleaved[4];
#pragma GCC unroll 2
    for (ptrdiff_t i = 0; i < 4; i += 2) {
        u32x4 a = *(const u32x4 *)(from + i * source_stride);
        u32x4 b = *(const u32x4 *)(from + (i + 1) * source_stride);
        interleaved[i / 2] = (u32x4){a[0], b[0], a[1], b[1]};
        interleaved[i / 2 + 2] = (u32x4){a[2], b[2], a[3], b[3]};
    }
#pragma GCC unroll 2
    for (ptrdiff_t i = 0; i < 4; i += 2) {
        u32x4 a = interleaved[i], b = interleaved[i + 1];
        *(u32x4 *)(to + i * target_stride) = (u32x4){a[0], a[1], b[0], b[1]};
        *(u32x4 *)(to + (i + 1) * target_stride) = (u32x4){a[2], a[3], b[2], b[3]};
    }
}

#endif
