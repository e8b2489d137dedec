/* The scales that are multiplied into an operand's values, one for each block. Dividing by them
 * gives narrow levels, which are cheaper to multiply. An algorithm checks that each quotient is
 * exact, so the results never depend on the scales. */
#ifndef NZ_PLAN_BLOCK_SCALES_H
#define NZ_PLAN_BLOCK_SCALES_H

#include "plan/block_layout.h"

typedef struct nz_block_scales {
    nz_tensor scales;       /* row-major binary64, in the same memory as the values */
    nz_block_layout layout; /* of the values */
    double max_level;       /* a bound on the levels, in units of their lowest set bit */
} nz_block_scales;

/* The index of the block that has the value at row-major `offset`. */
NZ_HOST_DEVICE int64_t nz_find_block(const nz_block_layout *layout, int64_t offset) {
    int64_t index = 0, block_stride = 1;
    for (int i = layout->rank - 1; offset > 0; i--) {
        const nz_dimension *dimension = &layout->dimensions[i];
        index += offset % dimension->extent / dimension->block * block_stride;
        offset /= dimension->extent;
        block_stride *= dimension->blocks;
    }
    return index;
}

#endif
