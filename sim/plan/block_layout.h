/* The division of a row-major tensor into blocks, whose values share a scale. */
#ifndef NZ_PLAN_BLOCK_LAYOUT_H
#define NZ_PLAN_BLOCK_LAYOUT_H

#include "base/host_device.h"
#include "format/format.h"
#include "numzoo/quantize.h"

constexpr int NZ_MAX_DIMENSIONS = NZ_MAX_RANK + 2;

typedef struct {
    int64_t extent, block; /* in values */
    int64_t blocks;
} nz_dimension;

/* Adjacent axes are merged where the blocks allow it. There are always at least two dimensions. */
typedef struct {
    int rank;
    nz_dimension dimensions[NZ_MAX_DIMENSIONS];
    int64_t count, block_count;
    int64_t block_size; /* the values in a complete block */
    nz_tensor grid;     /* no data; its shape counts the blocks along each of the tensor's axes */
    uint32_t reduced;   /* bit mask of the placement's reduced axes */
    int axis;           /* the placement's, counted from 0, and its groups */
    int64_t groups;
} nz_block_layout;

/* For NZ_NO_BLOCKS, the tensor is divided into runs that have no block parameters. */
nz_status nz_plan_block_layout(const nz_block_rule *rule, const nz_tensor *tensor,
                               const nz_placement *placement, nz_block_layout *layout,
                               nz_error *error);

/* The layout in which the tensor is one block. Its grid has rank 0. */
void nz_plan_single_block(const nz_tensor *tensor, nz_block_layout *layout);

#endif
