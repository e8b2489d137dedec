#include "cpu/quantize/codec.h"

#include "base/parallel.h"
#include "cpu/quantize/outputs.h"
#include "tensor/tensor.h"

#include <stdatomic.h>

constexpr int MAX_LANE_COUNT = 16;
constexpr int MAX_LANE_VALUES = MAX_LANE_COUNT * NZ_MAX_CODEC_BLOCK_SIZE;

/* A tile of blocks across columns is larger, so that each of its rows has several cache lines. */
constexpr int ROW_TILE_SIZE = 1024;
constexpr int COLUMN_TILE_SIZE = 8192;
constexpr int64_t TASK_SIZE = 32768;
constexpr int64_t PREFETCH_DISTANCE = 2048;

/* A tile holds consecutive blocks in binary32, in the tensor's own order: value i of its block b is
 * at b * block_stride + i * value_stride, and one of those strides is 1. */
typedef struct {
    nz_quantize_request *request;
    const nz_codec_geometry *geometry;
    const nz_codec_loops *loops;
    const nz_codec_kernel_table *kernels;
    int blocks_per_tile, block_stride, value_stride;
} codec_pass;

/* Up to `lane_count` consecutive blocks, as the plugin takes them. */
typedef struct {
    int64_t first_block;
    int block_count;
    alignas(64) float values[MAX_LANE_VALUES];
    uint32_t words[MAX_LANE_COUNT * NZ_MAX_CODEC_BLOCK_BITS / 32];
    bool is_nonfinite[MAX_LANE_VALUES];
} lane_group;

typedef enum { LOAD, STORE } transfer_direction;

static void transfer_values(const codec_pass *pass, transfer_direction direction, int64_t start,
                            int count, float *values) {
    const nz_tensor *x = &pass->request->x;
    if (direction == LOAD)
        nz_kernels()->convert(count, x->type, nz_element(x, start), NZ_F32, values);
    else
        nz_store_results(pass->request, start, count, NZ_F32, values);
}

static void transfer_tile(const codec_pass *pass, transfer_direction direction, int64_t first_block,
                          int block_count, float *tile) {
    const nz_codec_geometry *g = pass->geometry;
    for (int done = 0, run_length; done < block_count; done += run_length) {
        const nz_codec_block block = nz_locate_codec_block(g, first_block + done);
        run_length = (int)NZ_MIN(block.run_length, block_count - done);
        float *run = tile + (ptrdiff_t)done * pass->block_stride;
        if (g->column_count == 1)
            transfer_values(pass, direction, block.start, run_length * block.count, run);
        for (ptrdiff_t i = 0; g->column_count > 1 && i < block.count; i++)
            transfer_values(pass, direction, block.start + i * g->column_count, run_length,
                            run + i * pass->value_stride);
        for (int i = block.count; direction == LOAD && i < g->block_size; i++)
            for (int b = 0; b < run_length; b++)
                run[b * pass->block_stride + i * pass->value_stride] = 0;
    }
}

static void transfer_bytes(const codec_pass *pass, transfer_direction direction,
                           lane_group *group) {
    const nz_codec_geometry *g = pass->geometry;
    const int byte_count = nz_get_block_bytes(g->block_bits), lane_count = pass->loops->lane_count;
    const int word_count = (byte_count + 3) / 4;
    const int64_t stride = (g->column_count > 1 ? g->groups * g->blocks_per_row : 1) * byte_count;
    uint8_t *packed = (direction == LOAD ? pass->request->codes : pass->request->out)->data;
    nz_codec_block block = {.run_length = 1};
    for (int lane = 0; lane < group->block_count; lane++, block.first_byte += stride) {
        if (--block.run_length == 0)
            block = nz_locate_codec_block(g, group->first_block + lane);
        uint32_t words[NZ_MAX_CODEC_BLOCK_BITS / 32]; /* the host is little-endian */
        if (direction == LOAD) {
            words[word_count - 1] = 0;
            memcpy(words, packed + block.first_byte, (size_t)byte_count);
            for (int i = 0; i < word_count; i++)
                group->words[i * lane_count + lane] = words[i];
        } else {
            for (int i = 0; i < word_count; i++)
                words[i] = group->words[i * lane_count + lane];
            memcpy(packed + block.first_byte, words, (size_t)byte_count);
        }
    }
}

/* Replaces NaN and infinity by zero. Returns the lowest index in the tensor of such a value. */
static int64_t mask_nonfinite(const codec_pass *pass, lane_group *group) {
    const nz_codec_geometry *g = pass->geometry;
    const int lane_count = pass->loops->lane_count;
    int64_t first_index = INT64_MAX;
    for (int i = 0; i < lane_count * g->block_size; i++) {
        group->is_nonfinite[i] = !isfinite(group->values[i]);
        if (!group->is_nonfinite[i])
            continue;
        group->values[i] = 0;
        const int64_t start = nz_locate_codec_block(g, group->first_block + i % lane_count).start;
        first_index = NZ_MIN(first_index, start + i / lane_count * g->column_count);
    }
    return first_index;
}

/* Returns what mask_nonfinite does. */
static int64_t encode_group(const codec_pass *pass, const float *blocks, lane_group *group) {
    const int lane_count = pass->loops->lane_count, block_size = pass->geometry->block_size;
    if (group->block_count < lane_count)
        memset(group->values, 0, (size_t)(lane_count * block_size) * sizeof(float));
    if (pass->geometry->column_count == 1)
        pass->kernels->transpose(group->block_count, block_size, blocks, block_size, group->values,
                                 lane_count);
    else
        pass->kernels->copy(block_size, group->block_count, blocks, pass->value_stride,
                            group->values, lane_count);
    const int64_t nonfinite_index =
        pass->kernels->are_finite(lane_count * block_size, group->values)
            ? INT64_MAX
            : mask_nonfinite(pass, group);
    pass->loops->encode(pass->request->plan->format->state, pass->geometry->block_bits,
                        group->values, group->words);
    return nonfinite_index;
}

static void decode_group(const codec_pass *pass, bool has_nonfinite, lane_group *group,
                         float *blocks) {
    const int lane_count = pass->loops->lane_count, block_size = pass->geometry->block_size;
    pass->loops->decode(pass->request->plan->format->state, pass->geometry->block_bits,
                        group->words, group->values);
    for (int i = 0; has_nonfinite && i < lane_count * block_size; i++)
        group->values[i] = group->is_nonfinite[i] ? NAN : group->values[i];
    if (pass->geometry->column_count == 1)
        pass->kernels->transpose(block_size, group->block_count, group->values, lane_count, blocks,
                                 block_size);
    else
        pass->kernels->copy(block_size, group->block_count, group->values, lane_count, blocks,
                            pass->value_stride);
}

static void prefetch_values(const nz_tensor *x, int64_t start, int count) {
    const size_t size = nz_dtype_size(x->type);
    for (size_t offset = 0; offset < (size_t)count * size; offset += 64)
        nz_prefetch_to_l2((uintptr_t)x->data + (size_t)start * size + offset);
}

/* Returns the lowest index of a value that is not finite, or INT64_MAX. */
static int64_t run_tile(const codec_pass *pass, int64_t first_block, int block_count) {
    const nz_codec_geometry *g = pass->geometry;
    const nz_pass_operation operation = pass->request->operation;
    const nz_tensor *x = &pass->request->x;
    const int lane_count = pass->loops->lane_count;
    const nz_codec_block first = nz_locate_codec_block(g, first_block);
    alignas(64) float tile[COLUMN_TILE_SIZE];
    const float *input = tile;
    lane_group group;
    if (operation == NZ_READ_CODES)
        memset(group.words, 0,
               (size_t)(lane_count * ((g->block_bits + 31) / 32)) * sizeof(uint32_t));
    else if (x->type == NZ_F32 && g->column_count == 1 && first.run_length >= block_count &&
             first.count == g->block_size)
        input = nz_element(x, first.start);
    else
        transfer_tile(pass, LOAD, first_block, block_count, tile);
    int64_t first_index = INT64_MAX;
    for (int done = 0; done < block_count; done += lane_count) {
        const ptrdiff_t offset = (ptrdiff_t)done * pass->block_stride;
        int64_t nonfinite_index = INT64_MAX;
        group.first_block = first_block + done;
        group.block_count = NZ_MIN(lane_count, block_count - done);
        if (operation != NZ_READ_CODES && g->column_count == 1)
            prefetch_values(x, first.start + offset + PREFETCH_DISTANCE,
                            lane_count * g->block_size);
        if (operation == NZ_READ_CODES)
            transfer_bytes(pass, LOAD, &group);
        else
            nonfinite_index = encode_group(pass, input + offset, &group);
        if (operation == NZ_MAKE_CODES)
            transfer_bytes(pass, STORE, &group);
        else
            decode_group(pass, nonfinite_index < INT64_MAX, &group, tile + offset);
        first_index = NZ_MIN(first_index, nonfinite_index);
    }
    if (operation != NZ_MAKE_CODES)
        transfer_tile(pass, STORE, first_block, block_count, tile);
    return first_index;
}

static void run_task(const codec_pass *pass, int64_t first_block, int64_t end_block) {
    int64_t first_index = INT64_MAX;
    for (int64_t block = first_block; block < end_block; block += pass->blocks_per_tile) {
        const int64_t index =
            run_tile(pass, block, (int)NZ_MIN(pass->blocks_per_tile, end_block - block));
        first_index = NZ_MIN(first_index, index);
    }
    atomic_thread_fence(memory_order_seq_cst); /* orders the non-temporal stores */
    if (first_index == INT64_MAX || pass->request->operation != NZ_MAKE_CODES)
        return;
#pragma omp critical(nz_task_results)
    pass->request->first_invalid_index = NZ_MIN(pass->request->first_invalid_index, first_index);
}

nz_status nz_cpu_run_codec(nz_quantize_request *request, nz_error *error) {
    const nz_codec_geometry *g = &request->plan->codec_geometry;
    const bool has_columns = g->column_count > 1;
    const int tile_size = has_columns ? COLUMN_TILE_SIZE : ROW_TILE_SIZE;
    const int blocks_per_tile = NZ_MAX(tile_size / g->block_size & -MAX_LANE_COUNT, MAX_LANE_COUNT);
    const codec_pass pass = {.request = request,
                             .geometry = g,
                             .loops =
                                 request->plan->format->family->codec_loops[nz_get_active_isa()],
                             .kernels = NZ_PICK_VARIANT(nz_codec_kernels),
                             .blocks_per_tile = blocks_per_tile,
                             .block_stride = has_columns ? 1 : g->block_size,
                             .value_stride = has_columns ? blocks_per_tile : 1};
    const int64_t blocks_per_task = TASK_SIZE / g->block_size / blocks_per_tile * blocks_per_tile;
    const int64_t task_count = nz_ceil_div(g->block_count, blocks_per_task);
    if (task_count <= 1) { /* even a one-thread region costs as much as 1000 values */
        run_task(&pass, 0, g->block_count);
        return NZ_OK;
    }
    NZ_PARALLEL_TASKS (task, task_count, NZ_GUIDED, true)
        run_task(&pass, task * blocks_per_task,
                 NZ_MIN((task + 1) * blocks_per_task, g->block_count));
    return nz_check_interrupt(error);
}
