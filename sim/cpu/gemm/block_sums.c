/* Block sums: both operands are sliced once, and each output then adds its slices' integer sums,
 * times their units, in a double-double with an error bound. */
#include "cpu/gemm/block_sums.h"

#include "base/memory.h"
#include "base/scope.h"
#include "cpu/gemm/worker.h"
#include "plan/block_scales.h"

constexpr int GROUP = NZ_SLICE_GROUP;

typedef struct {
    int side;
    int64_t vector_count, group_count; /* in a batch item */
    int vectors_per_task;
    nz_sliced_group first_group;
    nz_bit_range *ranges; /* of each batch item's vectors */
    double mean_slice_count, recomputed_fraction;
    int max_slice_count;
} sliced_operand;

static void free_sliced_operands(sliced_operand (*operands)[2]) {
    for (int side = NZ_A; side <= NZ_B; side++) {
        nz_buffer_free((*operands)[side].first_group.slices);
        nz_buffer_free((*operands)[side].first_group.slice_counts);
        nz_buffer_free((*operands)[side].ranges);
    }
}

static nz_sliced_group get_group(const sliced_operand *operand, int64_t item, int64_t vector) {
    nz_sliced_group group = operand->first_group;
    const int64_t first_run = (item * operand->group_count + vector / GROUP) * group.run_count;
    group.slices += first_run * group.run_stride;
    group.slice_counts += first_run;
    return group;
}

/* The scale of a current vector at the first current term; or 1 if it has no usable scale. */
static double get_run_scale(const nz_worker *worker, int side, int vector) {
    const nz_block_scales *blocks = worker->c->block_scales[side];
    if (!blocks)
        return 1;
    const int64_t offset =
        worker->origin.in[side] + worker->vectors[side].at[vector] + worker->terms[side].at[0];
    const float scale =
        fabsf((float)((const double *)blocks->scales.data)[nz_find_block(&blocks->layout, offset)]);
    return scale > 0 && isfinite(scale) ? (double)scale : 1;
}

static void slice_current_run(nz_worker *worker, const sliced_operand *operand, int run,
                              nz_bit_range *ranges) {
    const int side = operand->side;
    const nz_matrix matrix = nz_get_current_matrix(worker, side, true, worker->workspace);
    nz_slicing_input input = {matrix, .max_norm = worker->plan->block_sums.max_norm[side],
                              worker->plan->block_sums.max_slices[side]};
    for (int first = 0; first < matrix.vectors; first += GROUP) {
        input.values.vectors = NZ_MIN(GROUP, matrix.vectors - first);
        input.values.data =
            (const double *)matrix.data + (int64_t)first * (matrix.across ? 1 : matrix.pitch);
        for (int i = 0; i < GROUP; i++)
            input.scales[i] = i < input.values.vectors ? get_run_scale(worker, side, first + i) : 1;
        const nz_sliced_group group =
            get_group(operand, worker->batch_item, worker->vectors[side].start + first);
        NZ_PICK_VARIANT(nz_block_sum_loops)->slice_run(&input, &group, run, ranges + first);
    }
}

/* Converts a range from slice_run to a plan's form, with an integer norm. Within 2^-300 and 2^300
 * no product overflows or underflows. */
static nz_bit_range finish_range(nz_bit_range range) {
    if (range.norm == 0 && isinf(range.lsb))
        return (nz_bit_range){.lsb = 1};
    if (!(range.lsb >= 0x1p-300 && range.norm <= 0x1p600))
        return (nz_bit_range){1, .norm = isnan(range.norm) ? NAN : INFINITY};
    return (nz_bit_range){range.lsb, .norm = ceil(sqrt(range.norm) / range.lsb)};
}

static void slice_vectors(nz_worker *worker, int64_t task, void *context) {
    const sliced_operand *operand = context;
    const int side = operand->side, run_length = worker->plan->block_sums.run_length;
    const int64_t tasks_per_item = nz_ceil_div(operand->vector_count, operand->vectors_per_task);
    const int64_t first = task % tasks_per_item * operand->vectors_per_task;
    nz_seek_batch_item(worker, task / tasks_per_item);
    nz_offsets_seek(&worker->vectors[side], first, operand->vectors_per_task);
    nz_bit_range *ranges = operand->ranges + worker->batch_item * operand->vector_count + first;
    for (int i = 0; i < worker->vectors[side].count; i++)
        ranges[i] = NZ_EMPTY_BIT_RANGE;
    for (int run = 0; nz_continues_at(run, operand->first_group.run_count); run++) {
        nz_offsets_seek(&worker->terms[side], (int64_t)run * run_length, run_length);
        slice_current_run(worker, operand, run, ranges);
    }
    for (int i = 0; i < worker->vectors[side].count; i++)
        ranges[i] = finish_range(ranges[i]);
}

static void count_slices(int64_t item_count, sliced_operand *operand) {
    const int64_t run_total = item_count * operand->group_count * operand->first_group.run_count;
    const int64_t vector_total = item_count * operand->vector_count;
    int64_t slice_total = 0, recomputed_total = 0;
    for (int64_t i = 0; i < run_total; i++) {
        const int count = operand->first_group.slice_counts[i];
        slice_total += count;
        operand->max_slice_count = NZ_MAX(operand->max_slice_count, count);
    }
    for (int64_t i = 0; i < vector_total; i++)
        recomputed_total += isinf(operand->ranges[i].norm) != 0;
    operand->mean_slice_count = (double)slice_total / (double)run_total;
    operand->recomputed_fraction = (double)recomputed_total / (double)vector_total;
}

static nz_status slice_operand(const nz_contraction *c, const nz_contraction_plan *plan, int side,
                               sliced_operand *operand, nz_error *error) {
    const int run_length = plan->block_sums.run_length;
    const int64_t item_count = nz_loops_size(&c->batch);
    /* A task reads long stretches of memory: along a few vectors, or across many. */
    const bool is_along = c->terms.count == 0 || c->terms.at[c->terms.count - 1].stride[side] == 1;
    *operand = (sliced_operand){side, nz_loops_size(&c->vectors[side]),
                                .vectors_per_task = is_along ? GROUP : 16 * GROUP};
    operand->group_count = nz_ceil_div(operand->vector_count, GROUP);
    nz_sliced_group *group = &operand->first_group;
    group->run_count = (int)nz_ceil_div(nz_loops_size(&c->terms), run_length);
    group->word_count = (int)nz_ceil_div(run_length, 2);
    group->run_stride =
        (int64_t)(sizeof(nz_slice) + sizeof(nz_word[GROUP]) * (size_t)group->word_count);
    const int64_t run_total = item_count * operand->group_count * group->run_count;
    group->slice_stride = run_total * group->run_stride;
    group->slices = nz_buffer_new(group->slice_stride, (size_t)plan->block_sums.max_slices[side]);
    group->slice_counts = nz_buffer_new(run_total, sizeof *group->slice_counts);
    operand->ranges = nz_buffer_new(nz_count_vectors(c, side), sizeof *operand->ranges);
    if (!group->slices || !group->slice_counts || !operand->ranges)
        return nz_out_of_memory(error);
    const nz_tasks tasks = {
        c,
        plan,
        .workspace = (int64_t)sizeof(double) * operand->vectors_per_task * run_length,
        .tasks = item_count * nz_ceil_div(operand->vector_count, operand->vectors_per_task),
        slice_vectors,
        operand};
    NZ_TRY(nz_run_tasks(&tasks, error));
    count_slices(item_count, operand);
    return NZ_OK;
}

/* Bounds on the partial sums' magnitudes are products of these. Each is a multiple of its vector's
 * LSB. They are 0 for padding. */
static void get_norms(const sliced_operand *operand, int64_t item, int64_t first,
                      double norms[GROUP]) {
    const nz_bit_range *ranges = operand->ranges + item * operand->vector_count + first;
    for (int i = 0; i < GROUP; i++)
        norms[i] = first + i < operand->vector_count ? ranges[i].norm * ranges[i].lsb : 0;
}

/* Stores the sums of one group of rows, in rows of `pitch` columns. Each sum starts from an offset
 * of four times its bound, which is subtracted exactly at the end. */
static void multiply_row_group(const nz_worker *worker, int64_t first_row, int64_t pitch,
                               nz_sums sums) {
    const sliced_operand *operands = worker->context;
    const nz_sliced_group rows = get_group(&operands[NZ_A], worker->batch_item, first_row);
    alignas(64) double high[GROUP][GROUP], low[GROUP][GROUP], row_norms[GROUP], column_norms[GROUP];
    get_norms(&operands[NZ_A], worker->batch_item, first_row, row_norms);
    for (int start = 0; start < worker->vectors[NZ_B].count; start += GROUP) {
        const int64_t first_column = worker->vectors[NZ_B].start + start;
        const nz_sliced_group columns =
            get_group(&operands[NZ_B], worker->batch_item, first_column);
        get_norms(&operands[NZ_B], worker->batch_item, first_column, column_norms);
        for (int row = 0; row < GROUP; row++)
            for (int i = 0; i < GROUP; i++) {
                high[row][i] = 4 * row_norms[row] * column_norms[i];
                low[row][i] = 0;
            }
        NZ_PICK_VARIANT(nz_block_sum_loops)->add_group_product(&rows, &columns, high, low);
        for (int row = 0; row < GROUP; row++)
            for (int i = 0; i < GROUP; i++) {
                sums.high[row * pitch + start + i] =
                    high[row][i] - 4 * row_norms[row] * column_norms[i];
                sums.low[row * pitch + start + i] = low[row][i];
            }
    }
}

/* With partial sums up to M, each of the n additions passes at most 5 M 2^-53 to the low part. The
 * roundings of those and of the low part total less than 8 (n + 1)^2 2^-106 M. The error is a
 * multiple of the product of the two LSBs, so a smaller bound means that there is none. */
static void compute_error_bounds(const nz_worker *worker, int row, double *bounds) {
    const sliced_operand *operands = worker->context;
    const double n = (double)operands[NZ_A].first_group.run_count * operands[NZ_A].max_slice_count *
                     operands[NZ_B].max_slice_count;
    const nz_bit_range a = worker->bit_ranges[NZ_A][row];
    const double row_error = (n + 1) * (n + 1) * 0x1p-103 * a.norm;
    for (int i = 0; i < worker->vectors[NZ_B].count; i++) {
        const nz_bit_range *b = &worker->bit_ranges[NZ_B][i];
        const double lsb_count = row_error * b->norm;
        bounds[i] = lsb_count < 1 ? 0 : lsb_count * a.lsb * b->lsb;
    }
}

/* A tile's columns start a group, but its rows may start within one. */
static void multiply_tile(nz_worker *worker, bool, bool) {
    const int64_t pitch = worker->shape.vectors[NZ_B], start = worker->vectors[NZ_A].start;
    double *high = nz_get_panel_buffer(worker, 0), *low = high + GROUP * pitch;
    const nz_sums sums = {high, low, .bound = low + GROUP * pitch};
    for (int row = 0; nz_continues_at(row, worker->vectors[NZ_A].count); row++) {
        const int64_t index = (start + row) % GROUP;
        if (row == 0 || index == 0)
            multiply_row_group(worker, start + row - index, pitch, sums);
        compute_error_bounds(worker, row, sums.bound);
        nz_finish_tile_row(
            worker, row,
            &(nz_sums){high + index * pitch, low + index * pitch, .bound = sums.bound});
    }
}

static const nz_tiled_algorithm block_sum_algorithm = {
    {{264, 256}, 2 * GROUP + 2}, sizeof(double), .panel_count = 1, .multiply = multiply_tile};

nz_status nz_run_block_sums(const nz_contraction *c, const nz_contraction_plan *plan,
                            bool *is_rejected, nz_error *error) {
    NZ_SCOPED(free_sliced_operands) sliced_operand operands[2] = {};
    nz_contraction_plan sliced_plan = *plan;
    for (int side = NZ_A; side <= NZ_B && !*is_rejected; side++) {
        NZ_TRY(slice_operand(c, plan, side, &operands[side], error));
        sliced_plan.vector_ranges[side] = operands[side].ranges;
        *is_rejected =
            operands[side].recomputed_fraction > plan->block_sums.max_recomputed_fraction;
    }
    *is_rejected |= operands[NZ_A].mean_slice_count * operands[NZ_B].mean_slice_count >
                    plan->block_sums.max_slice_products;
    return *is_rejected ? NZ_OK
                        : nz_run_tiled(c, &sliced_plan, &block_sum_algorithm, operands, error);
}
