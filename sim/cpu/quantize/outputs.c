#include "cpu/quantize/outputs.h"

#include "cpu/quantize/statistics.h"
#include "tensor/tensor.h"

/* A result too large for the caches uses non-temporal stores, which do not read the destination. */
static bool is_streamed(const nz_quantize_request *request) {
    constexpr int64_t min_streamed_count = 6 << 20;
    return request->level->layout.count >= min_streamed_count &&
           request->out->data != request->x.data;
}

void nz_store_results(const nz_quantize_request *request, int64_t start, int count, nz_dtype type,
                      const void *results) {
    void *destination = nz_element(request->out, start);
    if (type == request->out->type && is_streamed(request))
        nz_kernels()->stream((size_t)count * nz_dtype_size(type), results, destination);
    else
        nz_kernels()->convert(count, type, results, request->out->type, destination);
}

static void store_results(const nz_chunk_workspace *work, nz_dtype type, const void *results) {
    nz_store_results(work->pass->request, work->chunk.start, work->batch.count, type, results);
}

/* The buffer for the plugin's values: the output itself if the plugin can store there, or else
 * `work->levels`. */
static void *choose_value_buffer(nz_chunk_workspace *work) {
    const nz_quantize_request *request = work->pass->request;
    void *destination = nz_element(request->out, work->chunk.start);
    const uintptr_t address_bits =
        (uintptr_t)destination | (size_t)work->batch.count * sizeof(float);
    const bool aligned = (address_bits & (work->loops->group * sizeof(float) - 1)) == 0;
    if (request->out->type != work->compute_type || (is_streamed(request) && !aligned))
        return work->levels;
    work->batch.streams = is_streamed(request);
    return destination;
}

static void round_chunk(nz_chunk_workspace *work) {
    const nz_format *format = work->pass->format;
    void *buffer = choose_value_buffer(work);
    work->loops->round(format->state, &format->traits, &work->batch, buffer);
    if (buffer == work->levels)
        store_results(work, work->compute_type, buffer);
}

/* Returns the index in the chunk of a NaN that has no code, or -1. */
static int encode_chunk(const nz_chunk_workspace *work) {
    const nz_format *format = work->pass->format;
    const nz_tensor *out = work->pass->request->out;
    alignas(64) uint32_t codes[NZ_BATCH];
    const int first_nan =
        work->loops->quantize(format->state, &format->traits, &work->batch, codes);
    if (first_nan < 0)
        nz_kernels()->pack_codes(work->batch.count, codes, out->type,
                                 nz_element(out, work->chunk.start));
    return first_nan;
}

/* Returns the index in the chunk of a code that is wider than the format, or -1. */
static int decode_chunk(nz_chunk_workspace *work) {
    const nz_format *format = work->pass->format;
    const nz_tensor *packed = work->pass->request->codes;
    const uintptr_t address = nz_get_prefetch_address(packed, &work->params->tile, &work->chunk);
    for (size_t offset = 0; offset < (size_t)work->batch.count * nz_dtype_size(packed->type);
         offset += 64)
        nz_prefetch_to_l2(address + offset);
    alignas(64) uint32_t codes[NZ_BATCH];
    const uint64_t bits = nz_kernels()->unpack_codes(
        work->batch.count, nz_element(packed, work->chunk.start), packed->type, codes);
    for (int i = 0; bits >> format->traits.width; i++)
        if (codes[i] >> format->traits.width)
            return i;
    void *buffer = choose_value_buffer(work);
    work->loops->dequantize(format->state, &format->traits, &work->batch, codes, buffer);
    if (buffer == work->levels)
        store_results(work, work->compute_type, buffer);
    return -1;
}

static void mask_chunk(nz_chunk_workspace *work) {
    const nz_tensor *dy = work->pass->request->dy;
    alignas(64) double dx[NZ_BATCH];
    const nz_scored_batch rounded = {work->compute_type, &work->pass->format->traits, &work->batch,
                                     .levels = nz_round_levels(work, nullptr)};
    nz_get_typed_kernels(work->compute_type)
        ->mask_clipped(&rounded, dy->type, nz_element(dy, work->chunk.start), dx);
    store_results(work, dy->type, dx);
}

static void record_sample(nz_sample *sample, const nz_chunk_workspace *work, const void *levels) {
    const nz_batch *batch = &work->batch;
    const bool is_f64 = work->compute_type == NZ_F64;
    const int64_t start = work->chunk.start;
    for (int64_t i = start * sample->count / work->params->tile.layout->count;
         i < sample->count && sample->at[i].index < start + batch->count; i++) {
        const int64_t at = sample->at[i].index - start;
        if (at < 0)
            continue;
        sample->at[i].scale = batch->scales ? nz_load(batch->scales, is_f64, at) : 1;
        sample->at[i].offset = batch->offsets ? nz_load(batch->offsets, is_f64, at) : 0;
        sample->at[i].x = nz_load(batch->x, is_f64, at);
        sample->at[i].value =
            nz_load(levels, is_f64, at) * sample->at[i].scale * batch->tensor_scale;
    }
}

/* Rounds to levels, and then scores, samples and stores them as the request says. */
static void measure_chunk(nz_chunk_workspace *work, nz_task_results *results) {
    const nz_quantize_request *request = work->pass->request;
    const nz_tensor *out = request->out;
    const nz_traits *traits = &work->pass->format->traits;
    nz_batch *batch = &work->batch;
    void *destination = out ? nz_element(out, work->chunk.start) : nullptr;
    const void *scales = request->operation == NZ_MAKE_LEVELS ? nullptr : batch->scales;
    const bool is_direct = out && !scales && out->type == work->compute_type;
    const nz_prefetch_addresses prefetch = {
        batch->ahead, out ? nz_get_prefetch_address(out, &work->params->tile, &work->chunk)
                          : (uintptr_t)work->levels};
    if (results->totals) /* rounding is too fast to hide a prefetch, so scoring issues it */
        batch->ahead = (uintptr_t)batch->x;
    const void *levels = nz_round_levels(work, is_direct ? destination : nullptr);
    if (results->totals) {
        const nz_scored_batch scored = {work->compute_type, traits, batch, levels, prefetch};
        nz_add_batch_to_rows(&results->cursor, work->chunk.start, &scored,
                             nz_score_batch(&scored, results->totals));
    }
    if (request->sample)
        record_sample(request->sample, work, levels);
    const double factor = request->multiplies_outer_scale ? request->outer_scale : 1;
    if (out && !is_direct)
        results->inexact |=
            !nz_get_typed_kernels(work->compute_type)
                 ->store_products(batch->count, levels, scales, factor, out->type, destination);
    if (request->bit_range)
        nz_get_typed_kernels(NZ_F32)->extend(batch->count, destination, &results->bit_range);
}

void nz_process_chunk(const nz_pass *pass, const nz_block_tile_params *params, int64_t index,
                      nz_task_results *results) {
    const nz_quantize_request *request = pass->request;
    const nz_quantize_plan *plan = request->plan;
    const nz_pass_operation operation = request->operation;
    const bool measures = operation <= NZ_MAKE_PRODUCTS && operation != NZ_MAKE_VALUES;
    const nz_chunk chunk = nz_get_chunk(&params->tile, index);
    nz_chunk_workspace work;
    alignas(64) uint32_t random[NZ_BATCH + 3 * NZ_KERNEL_PADDING];
    nz_load_chunk(pass, params, &chunk, !measures && operation != NZ_MASK_CLIPPED, &work);
    if (plan->rounding == NZ_STOCHASTIC) {
        work.batch.rounding = NZ_STOCHASTIC;
        work.batch.random =
            nz_kernels()->random_words(plan->seed, plan->stream, work.batch.random_bits,
                                       chunk.start, work.batch.count, random);
    }
    int invalid_index = -1;
    if (measures)
        measure_chunk(&work, results);
    else if (operation == NZ_MAKE_VALUES)
        round_chunk(&work);
    else if (operation == NZ_MASK_CLIPPED)
        mask_chunk(&work);
    else
        invalid_index = operation == NZ_MAKE_CODES ? encode_chunk(&work) : decode_chunk(&work);
    if (invalid_index >= 0)
        results->first_invalid_index =
            NZ_MIN(results->first_invalid_index, chunk.start + invalid_index);
}
