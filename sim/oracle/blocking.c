#include "oracle/blocking.h"

#include "tensor/tensor.h"

#include <stdlib.h>

/* An axis is divided into groups of `group_length`, and each group into blocks of `size`. */
typedef struct {
    int64_t group_length, size;
} axis_split;

static int normalize_axis(int axis, int rank) {
    return axis < 0 ? axis + rank : axis;
}

static axis_split get_axis_split(const nz_block_rule *rule, const nz_tensor *x,
                                 nz_placement placement, int axis) {
    if (rule->has_axis)
        placement = (nz_placement){.axis = rule->axis};
    int64_t length = x->shape[axis];
    bool is_main = axis == normalize_axis(placement.axis, x->rank);
    bool is_reduced = placement.reduced ? placement.reduced >> axis & 1 : is_main;
    bool is_tiled =
        placement.reduced ? axis == normalize_axis(placement.tile_axis, x->rank) : is_main;
    axis_split entire_axis = {length, length}, single = {length, 1};
    switch (rule->kind) {
    case NZ_BLOCK_RUN:
        return is_main ? (axis_split){length / NZ_MAX(placement.groups, 1), rule->sizes[0]}
                       : single;
    case NZ_BLOCK_TILE: {
        int size_index = axis - (x->rank - rule->rank);
        return size_index < 0                ? single
               : rule->sizes[size_index] < 0 ? entire_axis
                                             : (axis_split){length, rule->sizes[size_index]};
    }
    case NZ_BLOCK_SUBCHANNEL:
        if (is_tiled) {
            double size =
                rule->tile_size < 1 ? rint(rule->tile_size * (double)length) : rule->tile_size;
            return (axis_split){length, (int64_t)fmax(size, 1)};
        }
        return is_reduced ? entire_axis : single;
    case NZ_BLOCK_CHANNEL:
        return is_reduced ? entire_axis : single;
    case NZ_BLOCK_INDEX:
        return is_main ? single : entire_axis;
    default:
        return entire_axis;
    }
}

static int64_t get_block_index(axis_split split, int64_t index) {
    int64_t blocks_per_group = (split.group_length - 1) / split.size + 1;
    return index / split.group_length * blocks_per_group + index % split.group_length / split.size;
}

static void assign_block_indices(const nz_format *format, const nz_tensor *x,
                                 const nz_placement *placement, nz_oracle_blocking *blocking) {
    int64_t count = nz_tensor_count(x), stride = count;
    blocking->block_count = 1;
    for (int axis = 0; axis < x->rank; axis++) {
        axis_split split = get_axis_split(&format->block, x, *placement, axis);
        int64_t blocks = get_block_index(split, x->shape[axis] - 1) + 1;
        stride /= x->shape[axis];
        for (int64_t i = 0; i < count && blocks > 1; i++)
            blocking->block_of[i] = blocking->block_of[i] * blocks +
                                    get_block_index(split, i / stride % x->shape[axis]);
        blocking->blocks_along[axis] = blocks;
        blocking->block_count *= blocks;
    }
}

nz_status nz_oracle_blocking_make(const nz_format *format, const nz_tensor *x,
                                  const nz_placement *placement, nz_oracle_blocking *blocking,
                                  nz_error *error) {
    int64_t count = nz_tensor_count(x);
    *blocking = (nz_oracle_blocking){.block_of = calloc((size_t)count, sizeof(int64_t)),
                                     .values = calloc((size_t)count, 2 * sizeof(double)),
                                     .indices = calloc((size_t)count, sizeof(int64_t))};
    if (!blocking->block_of || !blocking->values || !blocking->indices)
        return nz_out_of_memory(error);
    assign_block_indices(format, x, placement, blocking);
    nz_ref_block *blocks = blocking->blocks = calloc((size_t)blocking->block_count, sizeof *blocks);
    if (!blocks)
        return nz_out_of_memory(error);

    /* A counting sort by block index. */
    double *sorted = blocking->values + count;
    for (int64_t i = 0; i < count; i++)
        blocks[blocking->block_of[i]].count++;
    for (int64_t b = 0, start = 0; b < blocking->block_count; b++) {
        int64_t size = blocks[b].count;
        blocks[b] = (nz_ref_block){b, 0, sorted + start, blocking->indices + start};
        start += size;
    }
    for (int64_t i = 0; i < count; i++) {
        nz_ref_block *block = &blocks[blocking->block_of[i]];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): the loop above set every x */
        int64_t offset = block->x - sorted + block->count++;
        blocking->values[i] = sorted[offset] = nz_dense_at(x, i);
        blocking->indices[offset] = i;
    }
    blocking->all_values = (nz_ref_block){.count = count, .x = blocking->values};
    return NZ_OK;
}

void nz_oracle_blocking_free(nz_oracle_blocking *blocking) {
    free(blocking->blocks);
    free(blocking->block_of);
    free(blocking->values);
    free(blocking->indices);
    *blocking = (nz_oracle_blocking){};
}
