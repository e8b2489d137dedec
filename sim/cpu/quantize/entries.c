/* The parallel loops over a tensor's tiles, chunks and batches. */
#include "cpu/quantize/entries.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "cpu/quantize/codec.h"
#include "cpu/quantize/outputs.h"
#include "cpu/quantize/reduce.h"
#include "cpu/quantize/statistics.h"
#include "tensor/tensor.h"

#include <stdatomic.h>

/* Work is divided into tasks by geometry alone. A sum by task, and then over the tasks in order,
 * does not depend on the thread count. */
static constexpr int64_t MAX_TASK_COUNT = 256;
static constexpr int64_t MIN_TASK_SIZE = 8192;
static constexpr int64_t PARTS_PER_SHARED_TILE = 32;

/* Fewer values do not justify the overhead of a parallel region. */
static constexpr int64_t MIN_PARALLEL_COUNT = 1 << 15;

static int count_tasks(int64_t part_count, int64_t value_count) {
    return (int)NZ_MIN(NZ_MIN(part_count, nz_ceil_div(value_count, MIN_TASK_SIZE)), MAX_TASK_COUNT);
}

static void store_block_params(const nz_pass *pass, const nz_block_tile_params *params,
                               double *const stored[2]) {
    for (int array = 0; array <= pass->request->level->has_offsets; array++)
        if (stored[array])
            nz_kernels()->convert(params->tile.blocks, params->compute_type,
                                  nz_get_tile_array(params, array), NZ_F64,
                                  stored[array] + params->tile.first_block);
}

static void reduce_tile(const nz_pass *pass, int64_t index, double *const results[2]) {
    const nz_quantize_request *request = pass->request;
    nz_block_tile_params params;
    double discarded[NZ_MAX_BLOCKS_PER_TILE];
    nz_compute_tile_params(pass, index, &params);
    const int64_t first = params.tile.first_block;
    if (request->operation < NZ_SUM_MAGNITUDES)
        store_block_params(pass, &params, results);
    else
        nz_compute_tile_sums(&(nz_block_sums){pass, &params, request->operation, request->prescale},
                             results[0] ? results[0] + first : discarded,
                             results[1] ? results[1] + first : nullptr);
}

static nz_status reduce_tiles(const nz_pass *pass, double *const results[2], nz_error *error) {
    const nz_block_tiling *tiling = &pass->tiling;
    if (tiling->has_shared_tiles || tiling->layout->count < MIN_PARALLEL_COUNT) {
        for (int64_t index = 0; index < tiling->tile_count && (index == 0 || !nz_is_interrupted());
             index++)
            reduce_tile(pass, index, results);
    } else {
        NZ_PARALLEL_TASKS (index, tiling->tile_count, NZ_STATIC, true)
            reduce_tile(pass, index, results);
    }
    return nz_check_interrupt(error);
}

/* Calibrates the outer levels if the request needs that, and then initialises the pass. */
static nz_status start_pass(nz_quantize_request *request, nz_pass *pass, nz_error *error) {
    if (request->outer_scale == 0) {
        nz_quantize_request outer = {request->plan, .x = request->x, .outer_scale = 1};
        for (int i = request->plan->level_count - 1; i > 0; i--) {
            double scale = 1;
            outer.level = &request->plan->levels[i];
            nz_init_pass(&outer, pass);
            NZ_TRY(reduce_tiles(pass, (double *[2]){&scale}, error));
            outer.outer_scale *= scale;
        }
        request->outer_scale = outer.outer_scale;
    }
    nz_init_pass(request, pass);
    return NZ_OK;
}

nz_status nz_cpu_reduce_blocks(nz_quantize_request *request, nz_error *error) {
    nz_pass pass;
    NZ_TRY(start_pass(request, &pass, error));
    return reduce_tiles(&pass, request->block_results, error);
}

typedef struct {
    nz_quantize_request *request;
    nz_pass pass;
    int64_t parts_per_tile;
    int task_count;
    double *stored[2]; /* where the tasks store the block parameters, if they do */
    nz_totals *totals; /* for each task; or nullptr */
} task_list;

static void run_task(const task_list *tasks, int task) {
    nz_quantize_request *request = tasks->request;
    nz_task_results results = {.totals = tasks->totals ? &tasks->totals[task] : nullptr,
                               .cursor = {.rows = request->rows},
                               .bit_range = NZ_EMPTY_BIT_RANGE,
                               .first_invalid_index = INT64_MAX};
    if (results.totals)
        *results.totals = (nz_totals){};
    nz_block_tile_params params;
    const int64_t parts = tasks->parts_per_tile, total = tasks->pass.tiling.tile_count * parts;
    const int64_t first_part = total * task / tasks->task_count;
    for (int64_t part = first_part; part < total * (task + 1) / tasks->task_count; part++) {
        if (part > first_part && (results.inexact || nz_is_interrupted()))
            break;
        nz_compute_tile_params(&tasks->pass, part / parts, &params);
        if (tasks->stored[NZ_SCALES_ARRAY])
            store_block_params(&tasks->pass, &params, tasks->stored);
        const int64_t chunk_count = params.tile.chunk_count;
        for (int64_t index = chunk_count * (part % parts) / parts,
                     end = chunk_count * (part % parts + 1) / parts;
             index < end; index++)
            nz_process_chunk(&tasks->pass, &params, index, &results);
    }
    atomic_thread_fence(memory_order_seq_cst); /* orders the non-temporal stores */
    nz_flush_row_cursor(&results.cursor);
    if (!results.inexact && results.first_invalid_index == INT64_MAX && !request->bit_range)
        return;
#pragma omp critical(nz_task_results)
    {
        request->inexact |= results.inexact;
        request->first_invalid_index =
            NZ_MIN(request->first_invalid_index, results.first_invalid_index);
        if (request->bit_range)
            *request->bit_range = nz_merge_bit_ranges(*request->bit_range, results.bit_range);
    }
}

nz_status nz_cpu_quantize_tensor(nz_quantize_request *request, nz_error *error) {
    if (nz_is_codec(request->plan->format->family))
        return nz_cpu_run_codec(request, error);
    const nz_block_layout *layout = &request->level->layout;
    task_list tasks;
    nz_pass *pass = &tasks.pass;
    NZ_TRY(start_pass(request, pass, error));
    tasks.request = request;
    tasks.parts_per_tile = pass->tiling.has_shared_tiles ? PARTS_PER_SHARED_TILE : 1;
    tasks.task_count = count_tasks(pass->tiling.tile_count * tasks.parts_per_tile, layout->count);
    tasks.stored[NZ_SCALES_ARRAY] = request->stores_block_params ? request->scales.data : nullptr;
    tasks.stored[NZ_OFFSETS_ARRAY] = request->offsets.data;

    /* A shared tile is calibrated once, before its parts are distributed to threads. */
    NZ_SCOPED(nz_buffer_cleanup) double *workspace = nullptr;
    if (pass->tiling.has_shared_tiles && !pass->known[NZ_SCALES_ARRAY]) {
        if (!request->stores_block_params) {
            if (!(workspace = nz_buffer_new(2 * layout->block_count, sizeof *workspace)))
                return nz_out_of_memory(error);
            tasks.stored[NZ_SCALES_ARRAY] = workspace;
            tasks.stored[NZ_OFFSETS_ARRAY] = workspace + layout->block_count;
        }
        NZ_TRY(reduce_tiles(pass, tasks.stored, error));
        memcpy(pass->known, tasks.stored, sizeof pass->known);
        tasks.stored[NZ_SCALES_ARRAY] = nullptr;
    }

    NZ_SCOPED(nz_buffer_cleanup)
    nz_totals *totals = tasks.totals =
        request->totals ? nz_buffer_new(tasks.task_count, sizeof *totals) : nullptr;
    if (request->totals && !totals)
        return nz_out_of_memory(error);
    if (request->bit_range)
        *request->bit_range = NZ_EMPTY_BIT_RANGE;
    if (tasks.task_count == 1) { /* even a one-thread region costs as much as 1000 values */
        run_task(&tasks, 0);
    } else {
        NZ_PARALLEL_TASKS (task, tasks.task_count, NZ_GUIDED, layout->count >= MIN_PARALLEL_COUNT)
            run_task(&tasks, (int)task);
    }
    NZ_TRY(nz_check_interrupt(error));
    if (request->totals)
        *request->totals = nz_sum_totals(totals, tasks.task_count);
    return NZ_OK;
}

static void score_stored_batch(const nz_tensor *reference, const nz_tensor *result, int64_t start,
                               int count, nz_totals *totals, nz_row_cursor *cursor) {
    alignas(64) double buffers[2][NZ_BATCH];
    const nz_dtype type = reference->type == NZ_F64 || result->type == NZ_F64 ? NZ_F64 : NZ_F32;
    const nz_batch batch = {
        count, .x = nz_load_as_compute_type(reference, start, count, type, buffers[0])};
    const nz_scored_batch scored = {type,
                                    nullptr,
                                    &batch,
                                    nz_load_as_compute_type(result, start, count, type, buffers[1]),
                                    {(uintptr_t)nz_element(reference, start + count),
                                     (uintptr_t)nz_element(result, start + count)}};
    nz_add_batch_to_rows(cursor, start, &scored, nz_score_batch(&scored, totals));
}

nz_status nz_cpu_compute_error_stats(const nz_tensor *reference, const nz_tensor *result,
                                     nz_totals *totals, nz_row_errors *rows, nz_error *error) {
    const int64_t count = nz_tensor_count(reference), batch_count = nz_ceil_div(count, NZ_BATCH);
    const int task_count = count_tasks(batch_count, count);
    NZ_SCOPED(nz_buffer_cleanup) nz_totals *by_task = nz_buffer_new(task_count, sizeof *by_task);
    if (!by_task)
        return nz_out_of_memory(error);
    NZ_PARALLEL_TASKS (task, task_count, NZ_STATIC, count >= MIN_PARALLEL_COUNT) {
        nz_row_cursor cursor = {.rows = rows};
        by_task[task] = (nz_totals){};
        for (int64_t start = batch_count * task / task_count * NZ_BATCH;
             start < batch_count * (task + 1) / task_count * NZ_BATCH; start += NZ_BATCH)
            score_stored_batch(reference, result, start, (int)NZ_MIN(NZ_BATCH, count - start),
                               &by_task[task], &cursor);
        nz_flush_row_cursor(&cursor);
    }
    NZ_TRY(nz_check_interrupt(error));
    *totals = nz_sum_totals(by_task, task_count);
    return NZ_OK;
}
