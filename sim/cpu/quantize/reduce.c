#include "cpu/quantize/reduce.h"

#include "base/parallel.h"
#include "tensor/tensor.h"

#include <math.h>
#include <string.h>

static constexpr int64_t CHUNKS_PER_ROUND = 2048;
static constexpr int64_t SEGMENT_LENGTH = 1 << 16;

static void reduce_chunk_maxima(const nz_tensor *x, const nz_block_tile *tile, nz_chunk chunk,
                                nz_side side, void *maxima) {
    alignas(64) double buffer[NZ_BATCH];
    nz_dtype compute_type = nz_dense_type(x->type);
    const void *values =
        nz_load_as_compute_type(x, chunk.start, chunk.rows * chunk.length, compute_type, buffer);
    /* The next tile is prefetched during rounding instead, which takes longer. */
    uintptr_t prefetch_address =
        tile->exceeds_cache ? nz_get_prefetch_address(x, tile, &chunk) : (uintptr_t)values;
    nz_get_typed_kernels(compute_type)
        ->reduce_block_max(&chunk, values, prefetch_address, side, maxima);
}

/* Each thread reduces some chunks, and then merges its maxima into `maxima`. */
static void reduce_maxima_in_parallel(const nz_tensor *x, const nz_block_tile *tile, nz_side side,
                                      void *maxima) {
    const nz_dtype type = nz_dense_type(x->type);
    const int64_t count = tile->layout->count;
    const nz_chunk as_row = {.rows = 1, .length = tile->blocks, .run = 1, .rows_per_block = 1};
    NZ_PARALLEL (tile->chunk_count) {
        double found[NZ_MAX_BLOCKS_PER_TILE];
        memset(found, 0, (size_t)tile->blocks * nz_dtype_size(type));
        if (tile->layout->block_count == 1 && x->type == type) {
            NZ_FOR (i, nz_ceil_div(count, SEGMENT_LENGTH))
                nz_get_typed_kernels(type)->reduce_contiguous_max(
                    NZ_MIN(SEGMENT_LENGTH, count - i * SEGMENT_LENGTH),
                    nz_element(x, i * SEGMENT_LENGTH), side, found);
        } else {
            NZ_FOR (i, tile->chunk_count)
                reduce_chunk_maxima(x, tile, nz_get_chunk(tile, i), side, found);
        }
#pragma omp critical(nz_maxima)
        nz_get_typed_kernels(type)->reduce_block_max(&as_row, found, (uintptr_t)found,
                                                     NZ_MAGNITUDES, maxima);
    }
}

void nz_compute_block_maxima(const nz_pass *pass, const nz_block_tile *tile, nz_side side,
                             nz_dtype type, void *maxima) {
    const nz_tensor *x = &pass->request->x;
    float f32_maxima[NZ_MAX_BLOCKS_PER_TILE];
    void *found = nz_dense_type(x->type) == type ? maxima : f32_maxima;
    memset(found, 0, (size_t)tile->blocks * nz_dtype_size(nz_dense_type(x->type)));
    if (pass->tiling.has_shared_tiles)
        reduce_maxima_in_parallel(x, tile, side, found);
    else
        for (int64_t i = 0; i < tile->chunk_count;)
            reduce_chunk_maxima(x, tile, nz_take_long_chunk(tile, x->type, &i), side, found);
    if (found != maxima)
        nz_kernels()->convert(tile->blocks, NZ_F32, f32_maxima, NZ_F64, maxima);
}

static void compute_gradient_terms(const nz_chunk_workspace *work, nz_chunk chunks[2],
                                   double *d_step, double *d_zero_point) {
    const nz_quantize_request *request = work->pass->request;
    alignas(64) double buffer[NZ_BATCH];
    alignas(64) float terms[2][NZ_BATCH];
    work->loops->gradients(
        work->pass->format->state, &work->batch,
        nz_load_as_compute_type(request->dy, work->chunk.start, work->batch.count, NZ_F32, buffer),
        nz_element(request->out, work->chunk.start), terms[0], terms[1]);
    nz_get_typed_kernels(NZ_F32)->widen_terms(&chunks[0], terms[0], d_step);
    nz_get_typed_kernels(NZ_F32)->widen_terms(&chunks[1], terms[1], d_zero_point);
}

/* Each value has two terms, and `chunks` has one copy of the chunk for each term. A kernel may add
 * the first levels of either summation tree, and then shrinks that copy. */
static void add_chunk(const nz_block_sums *sums, int64_t index, double *first, double *second) {
    const nz_block_tile_params *params = sums->params;
    const nz_block_layout *layout = params->tile.layout;
    alignas(64) double terms[2][NZ_BATCH];
    nz_chunk_workspace work;
    nz_chunk chunks[2] = {nz_get_chunk(&params->tile, index)};
    chunks[1] = chunks[0];
    if (sums->operation >= NZ_SUM_ERRORS)
        nz_load_chunk(sums->pass, params, chunks, false, &work);
    if (sums->operation == NZ_SUM_ERRORS) {
        const nz_scored_batch rounded = {work.compute_type, &sums->pass->format->traits,
                                         &work.batch, .levels = nz_round_levels(&work, nullptr)};
        nz_get_typed_kernels(work.compute_type)
            ->error_terms(chunks, &rounded, sums->prescale, terms[0], second ? terms[1] : nullptr);
        chunks[1] = chunks[0];
    } else if (sums->operation == NZ_SUM_GRADIENTS) {
        compute_gradient_terms(&work, chunks, terms[0], terms[1]);
    } else {
        const nz_dtype type = nz_dense_type(sums->pass->request->x.type);
        const nz_typed_kernels *kernels = nz_get_typed_kernels(type);
        const void *x = nz_load_as_compute_type(&sums->pass->request->x, chunks->start,
                                                chunks->rows * chunks->length, type, work.x);
        const void *floors = sums->operation != NZ_SUM_KEPT_MAGNITUDES ? nullptr
                             : type == NZ_F32 ? (const void *)params->f32[NZ_OFFSETS_ARRAY]
                                              : params->f64[NZ_OFFSETS_ARRAY];
        const bool squared = sums->operation == NZ_SUM_SQUARES;
        if (layout->dimensions[layout->rank - 1].block == 1) {
            kernels->add_column_magnitudes(chunks, x, floors, squared, first, second);
            return;
        }
        kernels->magnitude_terms(chunks, x, floors, squared, terms[0], terms[1]);
    }
    nz_kernels()->reduce_sum(&chunks[0], terms[0], first);
    if (second)
        nz_kernels()->reduce_sum(&chunks[1], terms[1], second);
}

/* A long block's chunks are its summation segments: threads sum them, and one thread adds the
 * partial sums in order. */
static void sum_long_block(const nz_block_sums *sums, double *first, double *second) {
    const int64_t chunk_count = sums->params->tile.chunk_count;
    for (int64_t start = 0; start < chunk_count && !nz_is_interrupted();
         start += CHUNKS_PER_ROUND) {
        double partial_sums[CHUNKS_PER_ROUND][2] = {};
        const int64_t count = NZ_MIN(CHUNKS_PER_ROUND, chunk_count - start);
        NZ_PARALLEL_FOR (i, count, true)
            add_chunk(sums, start + i, &partial_sums[i][0], second ? &partial_sums[i][1] : nullptr);
        for (int64_t i = 0; i < count; i++) {
            *first += partial_sums[i][0];
            if (second)
                *second += partial_sums[i][1];
        }
    }
}

void nz_compute_tile_sums(const nz_block_sums *sums, double *first, double *second) {
    const nz_block_tile *tile = &sums->params->tile;
    memset(first, 0, (size_t)tile->blocks * sizeof *first);
    if (second)
        memset(second, 0, (size_t)tile->blocks * sizeof *second);
    if (sums->pass->tiling.long_blocks)
        sum_long_block(sums, first, second);
    else
        for (int64_t i = 0; i < tile->chunk_count; i++)
            add_chunk(sums, i, first, second);
}

/* True if an error can be estimated as the distance from x * (1 / scale) to the nearest format
 * value. With more precision, or closely spaced candidate scales, too many comparisons would be
 * ambiguous. */
static bool can_estimate_on_grid(const nz_pass *pass) {
    enum { MAX_PRECISION = 4 };
    const nz_traits *traits = &pass->format->traits;
    const bool nearest = pass->batch.rounding <= NZ_NEAREST_AWAY;
    return traits->plain_grid && !traits->lacks_headroom && !traits->special_overflow && nearest &&
           traits->lowest == -traits->largest && traits->precision <= MAX_PRECISION &&
           traits->largest >= 1 && pass->format->scaling.calibration != NZ_MSE;
}

nz_estimate_bound nz_estimate_margin(const nz_pass *pass) {
    const nz_block_layout *layout = pass->tiling.layout;
    int64_t segment_length = NZ_MIN(layout->dimensions[layout->rank - 1].block, NZ_BATCH);
    int64_t sums = segment_length < 8
                       ? layout->block_size
                       : segment_length / 8 + 4 + 2 * layout->block_size / segment_length;
    /* Twice a term's worst-case rounding error: from the difference, its square, and each
     * addition. */
    nz_estimate_bound margin = {(double)(3 + sums) * FLT_EPSILON, 0};
    if (!can_estimate_on_grid(pass))
        return margin;
    /* The true quotient is rounded twice and this one three times, so a distance e has an error
     * below d = 2^-21 (largest + e). Its square has an error of 2ed + d^2, and 2ed <= m e^2 + d^2 /
     * m for any m. With m = 2^-16, doubling both parts covers all lower-order terms. */
    margin.relative += 0x1p-15;
    margin.per_scale = fmax(sqrt(2 * (double)layout->block_size) * 0x1p-13 *
                                pass->format->traits.largest * pass->batch.tensor_scale,
                            FLT_MIN);
    return margin;
}

bool nz_can_estimate_errors(const nz_pass *pass) {
    return pass->request->plan->compute_type == NZ_F32 && !pass->request->level->has_offsets &&
           pass->tiling.layout->block_size <= 1 << 14;
}

static void estimate_on_grid(const nz_pass *pass, const nz_block_tile_params *params,
                             float *errors) {
    const nz_typed_kernels *kernels = nz_get_typed_kernels(NZ_F32);
    const float *scales = params->f32[NZ_SCALES_ARRAY],
                tensor_scale = (float)pass->batch.tensor_scale;
    alignas(64) double buffer[NZ_BATCH];
    alignas(64) float reciprocals[NZ_MAX_BLOCKS_PER_TILE];
    kernels->invert_scales(params->tile.blocks, scales, tensor_scale, reciprocals);
    for (int64_t i = 0; i < params->tile.chunk_count;) {
        const nz_chunk chunk = nz_take_long_chunk(&params->tile, pass->request->x.type, &i);
        kernels->estimate_on_grid(
            &chunk, pass->format->state,
            nz_load_as_compute_type(&pass->request->x, chunk.start, chunk.rows * chunk.length,
                                    NZ_F32, buffer),
            nz_get_prefetch_address(&pass->request->x, &params->tile, &chunk), reciprocals, errors);
    }
    kernels->scale_errors(params->tile.blocks, scales, tensor_scale, errors);
}

void nz_estimate_block_errors(const nz_pass *pass, nz_dtype type, nz_block_tile_params *params,
                              void *estimates) {
    nz_chunk_workspace work;
    alignas(64) float buffer[NZ_MAX_BLOCKS_PER_TILE];
    float *errors = type == NZ_F32 ? estimates : buffer;
    memset(errors, 0, (size_t)params->tile.blocks * sizeof *errors);
    if (type == NZ_F32 && can_estimate_on_grid(pass)) {
        estimate_on_grid(pass, params, errors);
        return;
    }
    nz_select_tile_compute_type(pass, type, params);
    for (int64_t i = 0; i < params->tile.chunk_count; i++) {
        nz_chunk chunk = nz_get_chunk(&params->tile, i);
        nz_load_chunk(pass, params, &chunk, true, &work);
        nz_get_typed_kernels(NZ_F32)->estimate_errors(&chunk, &work.batch,
                                                      nz_round_levels(&work, nullptr),
                                                      params->f32[NZ_SCALES_ARRAY], errors);
    }
    if (type != NZ_F32)
        nz_kernels()->convert(params->tile.blocks, NZ_F32, errors, type, estimates);
}
