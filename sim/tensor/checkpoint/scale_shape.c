/* Inferring from the shapes of a weight and its scale which codes share each scale. */
#include "tensor/checkpoint/axes.h"
#include "tensor/checkpoint/quantized.h"

constexpr int64_t DEFAULT_TILE_SIZE = 128;

/* Gives the scale the weight's rank. Some layouts omit axes of size 1, and others add them. */
static bool find_grid_shape(const nz_tensor_file *file, const nz_file_entry *entry,
                            const nz_tensor *scale, int64_t *grid) {
    const nz_tensor *weight = &entry->layout;
    int rank = weight->rank, scale_rank = scale->rank;
    for (int axis = 0; axis < rank; axis++)
        grid[axis] = 1;
    if (nz_tensor_count(scale) == 1)
        return true;
    if (rank == 2 && scale_rank == 4 && scale->shape[1] == 1 && scale->shape[3] == 1) {
        grid[0] = scale->shape[0]; /* NVIDIA Model Optimizer's tiles */
        grid[1] = scale->shape[2];
        return true;
    }
    while (scale_rank > rank && scale->shape[scale_rank - 1] == 1)
        scale_rank--;
    if (scale_rank > rank)
        return false;
    for (int axis = 0; axis < scale_rank; axis++)
        grid[axis] = scale->shape[axis];
    nz_weight_layout layout = nz_infer_weight_layout(file, entry);
    if (rank == 3 && nz_is_expert_stack(entry) && grid[2] == 1) {
        /* [experts, out] or [experts, out, 1], where `out` may be the weight's last axis. */
        bool is_on_last_axis = grid[1] == weight->shape[2] &&
                               (grid[1] != weight->shape[1] ||
                                (scale_rank == 2 && layout == NZ_LAYOUT_EXPERTS_TRANSPOSED));
        if (scale_rank == 2 && layout == NZ_LAYOUT_AMBIGUOUS && grid[1] > 1 &&
            (weight->shape[1] == weight->shape[2] ||
             (grid[1] != weight->shape[1] && !is_on_last_axis)))
            return false;
        if (is_on_last_axis || (scale_rank == 2 && layout == NZ_LAYOUT_EXPERTS_TRANSPOSED)) {
            grid[2] = grid[1];
            grid[1] = 1;
        }
        return grid[0] == weight->shape[0];
    }
    if (scale_rank == rank)
        return true;
    if (scale_rank > 1)
        return grid[0] == weight->shape[0] && grid[1] == weight->shape[1];
    /* A vector has a scale for each output channel. */
    nz_placement placement = nz_get_layout_placement(layout, weight);
    int channel_axis = placement.reduced     ? __builtin_ctz(~placement.reduced)
                       : placement.axis == 0 ? rank - 1
                                             : 0;
    grid[0] = 1;
    grid[channel_axis] = scale->shape[0];
    return grid[channel_axis] == weight->shape[channel_axis];
}

/* Tiles of the last two axes, which may be ragged at the edges. */
static bool try_tile(const nz_tensor *weight, int64_t rows, int64_t columns,
                     nz_weight_scale *link) {
    int row_axis = weight->rank - 2, column_axis = weight->rank - 1;
    if (rows < 1 || columns < 1 ||
        nz_ceil_div(weight->shape[row_axis], rows) != link->grid_shape[row_axis] ||
        nz_ceil_div(weight->shape[column_axis], columns) != link->grid_shape[column_axis])
        return false;
    link->block_shape[row_axis] = rows;
    link->block_shape[column_axis] = columns;
    return true;
}

bool nz_match_scale_shape(const nz_tensor_file *file, const nz_file_entry *entry,
                          const nz_tensor *scale, nz_weight_scale *link) {
    const nz_tensor *weight = &entry->layout;
    if (nz_tensor_count(scale) == 0 || !find_grid_shape(file, entry, scale, link->grid_shape))
        return false;
    bool is_divisible = true;
    for (int axis = 0; axis < weight->rank; axis++) {
        bool divides = weight->shape[axis] % link->grid_shape[axis] == 0;
        if (!divides && (weight->rank < 2 || axis < weight->rank - 2))
            return false;
        is_divisible &= divides;
        link->block_shape[axis] = weight->shape[axis] / link->grid_shape[axis];
    }
    if (weight->rank < 2 || scale->rank < weight->rank)
        return is_divisible;
    /* Two scales over 192 rows are tiles of 128 and 64 rows, and not two of 96. */
    const int64_t *configured = file->config.weight_block_size;
    if (try_tile(weight, configured[0], configured[1], link))
        return true;
    bool is_per_expert_half = weight->rank == 3 && is_divisible && file->config.is_quantized &&
                              !configured[0] && link->grid_shape[1] * link->grid_shape[2] == 2;
    if (is_per_expert_half) /* a scale each for a fused gate and up projection */
        return true;
    for (int64_t size = DEFAULT_TILE_SIZE; size >= 16; size /= 2)
        if (try_tile(weight, size, size, link) || try_tile(weight, 1, size, link) ||
            try_tile(weight, size, 1, link))
            return true;
    return is_divisible;
}
