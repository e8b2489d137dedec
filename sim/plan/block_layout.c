#include "plan/block_layout.h"

#include "tensor/tensor.h"

#include <inttypes.h>
#include <math.h>

static constexpr int64_t UNBLOCKED_RUN_LENGTH = 4096;

static nz_status find_axis(int axis, const nz_tensor *tensor, int *found, nz_error *error) {
    int rank = NZ_MAX(tensor->rank, 1); /* a scalar counts as one value along axis 0 */
    *found = axis < 0 ? axis + rank : axis;
    if (*found < 0 || *found >= rank)
        return nz_bad_input(error, "axis %d is not an axis of shape %s (allowed: %d to %d)", axis,
                            nz_shape_to_text(tensor).chars, -rank, rank - 1);
    return NZ_OK;
}

/* The placement with the spec's `axis` applied and its axes counted from 0. */
static nz_status resolve_axes(const nz_block_rule *rule, const nz_tensor *tensor,
                              nz_placement *placement, nz_error *error) {
    if (rule->has_axis)
        *placement = (nz_placement){.axis = rule->axis};
    NZ_TRY(find_axis(placement->axis, tensor, &placement->axis, error));
    if (placement->reduced == 0) {
        placement->reduced = 1U << placement->axis;
        placement->tile_axis = placement->axis;
    }
    placement->groups = placement->groups == 0 ? 1 : placement->groups;
    int64_t length = tensor->rank ? tensor->shape[placement->axis] : 1;
    if (placement->groups < 0 || length % placement->groups != 0)
        return nz_bad_input(error, "groups=%" PRId64 ": expected a divisor of axis %d of shape %s",
                            placement->groups, placement->axis, nz_shape_to_text(tensor).chars);
    return find_axis(placement->tile_axis, tensor, &placement->tile_axis, error);
}

/* A block's length along `axis`; -1 means the whole axis. */
static int64_t get_block_length(const nz_block_rule *rule, const nz_tensor *tensor,
                                const nz_placement *placement, int axis) {
    int from_end = tensor->rank - axis;
    bool reduced = placement->reduced >> axis & 1;
    switch (rule->kind) {
    case NZ_BLOCK_RUN:
        return axis == placement->axis ? rule->sizes[0] : 1;
    case NZ_BLOCK_TILE:
        return from_end <= rule->rank ? rule->sizes[rule->rank - from_end] : 1;
    case NZ_BLOCK_SUBCHANNEL:
        if (axis != placement->tile_axis)
            return reduced ? -1 : 1;
        return (int64_t)fmax(
            1, rint(rule->tile_size * (rule->tile_size < 1 ? (double)tensor->shape[axis] : 1)));
    case NZ_BLOCK_CHANNEL:
        return reduced ? -1 : 1;
    case NZ_BLOCK_INDEX:
        return axis == placement->axis ? 1 : -1;
    default:
        return -1;
    }
}

/* Appends an axis, merging it with the previous one if possible. Returns its block count. */
static int64_t add_dimension(nz_block_layout *layout, int64_t extent, int64_t block) {
    if (extent <= 1)
        return block < 0 ? 1 : extent;
    block = block < 0 ? extent : NZ_MIN(block, extent);
    nz_dimension *outer = &layout->dimensions[layout->rank - 1];
    if (block == extent)
        *outer = (nz_dimension){.extent = outer->extent * extent, .block = outer->block * extent};
    else if (outer->extent == 1 || (outer->block == 1 && extent % block == 0))
        *outer = (nz_dimension){.extent = outer->extent * extent, .block = block};
    else
        layout->dimensions[layout->rank++] = (nz_dimension){.extent = extent, .block = block};
    return nz_ceil_div(extent, block);
}

static void start_layout(const nz_tensor *tensor, nz_block_layout *layout) {
    layout->rank = 2;
    layout->dimensions[0] = layout->dimensions[1] = (nz_dimension){.extent = 1, .block = 1};
    layout->count = nz_tensor_count(tensor);
    layout->reduced = 0;
}

static void finish_layout(int grid_rank, const int64_t *grid_shape, nz_block_layout *layout) {
    layout->grid = nz_tensor_view(nullptr, NZ_F64, grid_rank, grid_shape);
    layout->block_count = nz_tensor_count(&layout->grid);
    layout->block_size = 1;
    for (nz_dimension *d = layout->dimensions; d < layout->dimensions + layout->rank; d++) {
        d->blocks = nz_ceil_div(d->extent, d->block);
        layout->block_size *= d->block;
    }
}

nz_status nz_plan_block_layout(const nz_block_rule *rule, const nz_tensor *tensor,
                               const nz_placement *placement, nz_block_layout *layout,
                               nz_error *error) {
    nz_placement position = placement ? *placement : NZ_LAST_AXIS;
    NZ_TRY(resolve_axes(rule, tensor, &position, error));
    start_layout(tensor, layout);
    layout->reduced = placement && placement->reduced ? placement->reduced : position.reduced;
    layout->axis = position.axis;
    layout->groups = position.groups;
    const int grid_rank = rule->kind == NZ_NO_BLOCKS ? 0 : tensor->rank;
    int64_t grid[NZ_MAX_RANK];
    for (int axis = 0; axis < grid_rank; axis++) {
        int64_t groups = rule->kind == NZ_BLOCK_RUN && axis == position.axis ? position.groups : 1;
        grid[axis] = add_dimension(layout, groups, 1);
        grid[axis] *= add_dimension(layout, tensor->shape[axis] / groups,
                                    get_block_length(rule, tensor, &position, axis));
    }
    if (rule->kind == NZ_NO_BLOCKS)
        add_dimension(layout, layout->count, UNBLOCKED_RUN_LENGTH);
    finish_layout(grid_rank, grid, layout);
    return NZ_OK;
}

void nz_plan_single_block(const nz_tensor *tensor, nz_block_layout *layout) {
    start_layout(tensor, layout);
    add_dimension(layout, layout->count, -1);
    finish_layout(0, tensor->shape, layout);
}
