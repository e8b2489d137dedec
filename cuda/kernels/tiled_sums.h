/* Simulated accumulators, tiled like a GEMM: a thread block stages 64 rows, 64 columns and 32 terms
 * in shared memory, and each thread keeps 4x4 running sums in registers. These kernels take the
 * sequential order and tensor-core groups; steps.h takes every other configuration. */
#ifndef NZ_CUDA_KERNELS_TILED_SUMS_H
#define NZ_CUDA_KERNELS_TILED_SUMS_H

#include "cuda/kernels/steps.h"

constexpr int NZ_SUM_TILE_SIZE = 64;
constexpr int NZ_SUM_TILE_TERMS = 32;
constexpr int NZ_THREAD_TILE_SIZE = 4;
constexpr int NZ_THREAD_OUTPUTS = NZ_THREAD_TILE_SIZE * NZ_THREAD_TILE_SIZE;

/* The padding spreads a column of the transposing stores over the banks. */
constexpr int NZ_SUM_TILE_STRIDE = NZ_SUM_TILE_SIZE + 4;

typedef struct __attribute__((aligned(16))) {
    double values[2][NZ_SUM_TILE_TERMS][NZ_SUM_TILE_STRIDE];
    /* The aligning exponents of terms 2i and 2i + 1, as two 16-bit integers. */
    uint32_t exponents[2][NZ_SUM_TILE_TERMS / 2][NZ_SUM_TILE_STRIDE];
    int64_t offsets[2][NZ_SUM_TILE_SIZE];         /* of each row's and column's first term; or -1 */
    double totals[NZ_THREAD_OUTPUTS][NZ_THREADS]; /* each thread's sums of complete chunks */
} nz_staged_operands;

NZ_HOST_DEVICE int64_t nz_count_sum_tiles(const nz_tile *tile) {
    return tile->items * nz_ceil_div(tile->vectors[NZ_A], NZ_SUM_TILE_SIZE) *
           nz_ceil_div(tile->vectors[NZ_B], NZ_SUM_TILE_SIZE);
}

#ifdef NZ_KERNELS
/* What a kernel does with each product. It is a compile-time constant. */
typedef enum {
    NZ_TRACE_RANGE, /* as nz_trace_sums */
    NZ_ROUND_FLOAT_TO_NEAREST,
    NZ_ROUND_FIXED_TO_NEAREST,
    NZ_ROUND_DETERMINISTICALLY,
    NZ_ALIGN_IN_GROUPS
} nz_sum_rule;

/* Below the sum of any two exponents of binary64 numbers. */
constexpr int NZ_EXPONENT_OF_ZERO = -8000;

typedef struct {
    int64_t item, first_vector[2];
} nz_sum_tile_origin;

typedef struct {
    double sums[NZ_THREAD_OUTPUTS];
    unsigned long long overflow_count;
    double peak, lsb; /* for NZ_TRACE_RANGE */
} nz_thread_sums;

/* The index within the tile of this thread's row or column i. They come in adjacent pairs, so that
 * a warp's 16-byte loads are contiguous. */
NZ_DEVICE int nz_get_thread_vector(int side, int i) {
    constexpr int threads_across = NZ_SUM_TILE_SIZE / NZ_THREAD_TILE_SIZE;
    const int thread = (int)threadIdx.x;
    const int position = side == NZ_A ? thread / threads_across : thread % threads_across;
    return 2 * position + i % 2 + i / 2 * 2 * threads_across;
}

NZ_DEVICE nz_sum_tile_origin nz_get_tile_origin(const nz_tile *tile, int64_t tile_index) {
    const int64_t down = nz_ceil_div(tile->vectors[NZ_A], NZ_SUM_TILE_SIZE);
    const int64_t across = nz_ceil_div(tile->vectors[NZ_B], NZ_SUM_TILE_SIZE);
    const nz_sum_tile_origin origin = {
        tile_index / across / down,
        {tile_index / across % down * NZ_SUM_TILE_SIZE, tile_index % across * NZ_SUM_TILE_SIZE}};
    return origin;
}

/* The row-major index of this thread's output `output` in `tile`; -1 if it is out of bounds. */
NZ_DEVICE int64_t nz_get_output_index(const nz_tile *tile, int64_t tile_index, int output) {
    const nz_sum_tile_origin origin = nz_get_tile_origin(tile, tile_index);
    const int64_t row =
        origin.first_vector[NZ_A] + nz_get_thread_vector(NZ_A, output / NZ_THREAD_TILE_SIZE);
    const int64_t column =
        origin.first_vector[NZ_B] + nz_get_thread_vector(NZ_B, output % NZ_THREAD_TILE_SIZE);
    if (row >= tile->vectors[NZ_A] || column >= tile->vectors[NZ_B])
        return -1;
    return (origin.item * tile->vectors[NZ_A] + row) * tile->vectors[NZ_B] + column;
}

NZ_DEVICE void nz_stage_offsets(const nz_accumulate_args *args, nz_sum_tile_origin origin,
                                nz_staged_operands *staged) {
    const nz_tile *tile = &args->tile;
    __syncthreads();
    NZ_UNROLLED
    for (int side = NZ_A; side <= NZ_B; side++) {
        const int64_t vector = origin.first_vector[side] + threadIdx.x;
        if (threadIdx.x < NZ_SUM_TILE_SIZE)
            staged->offsets[side][threadIdx.x] =
                vector < tile->vectors[side]
                    ? tile->item_at[origin.item].in[side] + tile->vector_at[side][vector].in[side]
                    : -1;
    }
}

NZ_DEVICE uint32_t nz_get_aligning_exponent(double value, double lowest_binade) {
    const double binade = nz_get_alignment_binade(value, lowest_binade);
    return (uint16_t)(binade > 0 ? nz_exponent(binade) : NZ_EXPONENT_OF_ZERO);
}

/* Pads the tile with zeros. Each thread loads pairs of terms, and adjacent threads' loads are
 * coalesced. */
NZ_DEVICE void nz_stage_terms(const nz_accumulate_args *args, nz_sum_rule rule, int64_t first_term,
                              nz_staged_operands *staged) {
    constexpr int pair_count = NZ_SUM_TILE_TERMS / 2;
    __syncthreads();
    NZ_UNROLLED
    for (int side = NZ_A; side <= NZ_B; side++) {
        const bool vectors_adjacent = args->tile.vectors_adjacent[side];
        NZ_UNROLLED
        for (int pass = 0; pass < pair_count * NZ_SUM_TILE_SIZE / NZ_THREADS; pass++) {
            const unsigned i = threadIdx.x + (unsigned)pass * NZ_THREADS;
            const unsigned vector =
                vectors_adjacent ? i % NZ_SUM_TILE_SIZE : i / 4 % NZ_SUM_TILE_SIZE;
            const unsigned pair =
                vectors_adjacent ? i / NZ_SUM_TILE_SIZE : i % 4 + 4 * (unsigned)pass;
            const int64_t offset = staged->offsets[side][vector];
            uint32_t exponents = 0;
            NZ_UNROLLED
            for (unsigned half = 0; half < 2; half++) {
                const int64_t term = first_term + 2 * pair + half;
                const double value = offset >= 0 && term < args->end
                                         ? nz_get_tile_term(&args->tile, side, offset, term)
                                         : 0;
                staged->values[side][2 * pair + half][vector] = value;
                exponents |= nz_get_aligning_exponent(value, args->config.lowest_binades[side])
                             << 16 * half;
            }
            if (rule == NZ_ALIGN_IN_GROUPS)
                staged->exponents[side][pair][vector] = exponents;
        }
    }
    __syncthreads();
}

typedef struct {
    double of[2][NZ_THREAD_TILE_SIZE];
} nz_thread_factors;

NZ_DEVICE nz_thread_factors nz_load_factors(const nz_staged_operands *staged, int term) {
    nz_thread_factors factors;
    NZ_UNROLLED
    for (int side = NZ_A; side <= NZ_B; side++) {
        NZ_UNROLLED
        for (int i = 0; i < NZ_THREAD_TILE_SIZE; i++)
            factors.of[side][i] = staged->values[side][term][nz_get_thread_vector(side, i)];
    }
    return factors;
}

/* a * b + sum rounded to odd, for a product of any width. */
NZ_DEVICE double nz_multiply_add_to_odd(double a, double b, double sum) {
    const double lower = __fma_rd(a, b, sum), upper = __fma_ru(a, b, sum);
    return nz_bits_of(lower) & 1 ? lower : upper;
}

NZ_DEVICE double nz_round_sum(const nz_accumulate_args *args, nz_sum_rule rule, double sum) {
    nz_stage stage = args->config.stages[NZ_SUM_STAGE];
    const nz_float_grid *grid = &args->grids[NZ_SUM_STAGE];
    if (rule == NZ_ROUND_DETERMINISTICALLY)
        return nz_round_to_stage(&stage, grid, NZ_KIND_BY_THRESHOLD, 0, sum);
    if (rule == NZ_ROUND_FLOAT_TO_NEAREST) {
        const nz_rounder nearest = nz_make_rounder(NZ_KIND_NEAREST_EVEN, NZ_NEAREST_EVEN, 0);
        return nz_with_sign(nz_grid_round_by_adding(grid, nearest, sum), sum);
    }
    stage.layout = NZ_FIXED_POINT;
    stage.modulus = 0;
    return nz_round_to_stage(&stage, grid, NZ_KIND_NEAREST_EVEN, 0, sum);
}

/* Adds the staged terms from `first` up to `end`, one at a time. */
NZ_DEVICE void nz_add_staged_terms(const nz_accumulate_args *args, nz_sum_rule rule,
                                   const nz_staged_operands *staged, int first, int end,
                                   nz_thread_sums *thread) {
    const nz_stage *stage = &args->config.stages[NZ_SUM_STAGE];
    unsigned overflow_count = 0;
    NZ_ROLLED
    for (int term = first; term < end; term++) {
        const nz_thread_factors factors = nz_load_factors(staged, term);
        double min_lsb[2] = {(double)INFINITY, (double)INFINITY};
        NZ_UNROLLED
        for (int i = 0; i < NZ_THREAD_OUTPUTS; i++) {
            const double a = factors.of[NZ_A][i / NZ_THREAD_TILE_SIZE];
            const double b = factors.of[NZ_B][i % NZ_THREAD_TILE_SIZE];
            if (rule == NZ_TRACE_RANGE) {
                thread->sums[i] += a * b;
                thread->peak = nz_at_least(thread->peak, fabs(thread->sums[i]));
                continue;
            }
            const double sum = nz_multiply_add_to_odd(a, b, thread->sums[i]);
            overflow_count += nz_overflows(sum, stage->lowest, stage->largest);
            thread->sums[i] = nz_round_sum(args, rule, sum);
        }
        NZ_UNROLLED
        for (int i = 0; rule == NZ_TRACE_RANGE && i < 2 * NZ_THREAD_TILE_SIZE; i++)
            min_lsb[i % 2] = fmin(min_lsb[i % 2], nz_get_lsb(fabs(factors.of[i % 2][i / 2])));
        thread->lsb = fmin(thread->lsb, min_lsb[NZ_A] * min_lsb[NZ_B]);
    }
    thread->overflow_count += overflow_count;
}

/* Sets each output's largest sum of two aligning exponents, over the staged group at `first`. */
NZ_DEVICE void nz_find_max_exponents(const nz_staged_operands *staged, int first, int group_size,
                                     int *max_exponents) {
    uint32_t pairs[NZ_THREAD_OUTPUTS];
    NZ_UNROLLED
    for (int i = 0; i < NZ_THREAD_OUTPUTS; i++)
        pairs[i] = 0x80008000U;
    NZ_ROLLED
    for (int pair = first / 2; pair < (first + group_size) / 2; pair += 2) {
        NZ_UNROLLED
        for (int i = 0; i < 2 * NZ_THREAD_OUTPUTS; i++) {
            const int output = i % NZ_THREAD_OUTPUTS, next = i / NZ_THREAD_OUTPUTS;
            const int row = nz_get_thread_vector(NZ_A, output / NZ_THREAD_TILE_SIZE);
            const int column = nz_get_thread_vector(NZ_B, output % NZ_THREAD_TILE_SIZE);
            pairs[output] =
                __viaddmax_s16x2(staged->exponents[NZ_A][pair + next][row],
                                 staged->exponents[NZ_B][pair + next][column], pairs[output]);
        }
    }
    NZ_UNROLLED
    for (int i = 0; i < NZ_THREAD_OUTPUTS; i++)
        max_exponents[i] = NZ_MAX((int)(int16_t)pairs[i], (int)(int16_t)(pairs[i] >> 16));
}

NZ_DEVICE double nz_flip_sign(double x, uint32_t sign_bit) {
    return nz_real_of(nz_bits_of(x) ^ (nz_bits)sign_bit << 32);
}

/* The rounding of a group's total that a mask cannot do. */
static __device__ __noinline__ double nz_round_group_total(const nz_accumulate_args *args,
                                                           double total) {
    const nz_stage *stage = &args->config.stages[NZ_SUM_STAGE];
    if (!(fabs(total) <= DBL_MAX))
        args->stats->needs_generic_path = true;
    if (nz_overflows(total, stage->lowest, stage->largest))
        atomicAdd(&args->stats->overflows, 1);
    return nz_round_step(args, NZ_SUM_STAGE, 0, 0, total);
}

/* As nz_add_group, with one fused multiply-add per product. Each sum is biased by a rounding
 * constant whose ULP is the group's LSB. The sum takes the sign of the next product, and adding
 * that product's magnitude with rounding down accumulates the product truncated toward zero. */
NZ_DEVICE void nz_add_staged_group(const nz_accumulate_args *args, const nz_staged_operands *staged,
                                   int first, nz_thread_sums *thread) {
    const nz_accumulator_config *config = &args->config;
    int exponents[NZ_THREAD_OUTPUTS];
    nz_find_max_exponents(staged, first, config->group, exponents);
    NZ_UNROLLED
    for (int i = 0; i < NZ_THREAD_OUTPUTS; i++) {
        const double sum = thread->sums[i];
        const int of_sum = (int16_t)nz_get_aligning_exponent(sum, config->lowest_sum_binade);
        const int exponent = NZ_MIN(NZ_MAX(NZ_MAX(exponents[i], of_sum), -900), 900);
        const double constant =
            1.5 * nz_power_of_two(exponent - config->fraction_bits + NZ_FRACTION_BITS);
        thread->sums[i] = fabs(__fma_rd(fabs(sum), 1, nz_with_sign(constant, sum)));
    }
    uint32_t high_words[2][NZ_THREAD_TILE_SIZE] = {};
    NZ_ROLLED
    for (int term = first; term < first + config->group; term += 2) {
        NZ_UNROLLED
        for (int next = 0; next < 2; next++) {
            const nz_thread_factors factors = nz_load_factors(staged, term + next);
            uint32_t sign_changes[2][NZ_THREAD_TILE_SIZE];
            NZ_UNROLLED
            for (int i = 0; i < 2 * NZ_THREAD_TILE_SIZE; i++) {
                const uint32_t high_word = (uint32_t)(nz_bits_of(factors.of[i % 2][i / 2]) >> 32);
                sign_changes[i % 2][i / 2] = (high_word ^ high_words[i % 2][i / 2]) & 0x80000000U;
                high_words[i % 2][i / 2] = high_word;
            }
            NZ_UNROLLED
            for (int i = 0; i < NZ_THREAD_OUTPUTS; i++) {
                const int row = i / NZ_THREAD_TILE_SIZE, column = i % NZ_THREAD_TILE_SIZE;
                thread->sums[i] =
                    __fma_rd(fabs(factors.of[NZ_A][row]), fabs(factors.of[NZ_B][column]),
                             nz_flip_sign(thread->sums[i],
                                          sign_changes[NZ_A][row] ^ sign_changes[NZ_B][column]));
            }
        }
    }
    const nz_stage *stage = &config->stages[NZ_SUM_STAGE];
    const nz_bits mask = nz_get_truncation_mask(stage);
    NZ_UNROLLED
    for (int i = 0; i < NZ_THREAD_OUTPUTS; i++) {
        const double biased = fabs(thread->sums[i]);
        const double total = nz_real_of(nz_bits_of(biased - 1.5 * nz_binade(biased)) & mask);
        const bool is_rounded = stage->rounding == NZ_TOWARD_ZERO &&
                                fabs(total) <= (double)FLT_MAX &&
                                (fabs(total) >= (double)FLT_MIN || total == 0);
        thread->sums[i] = is_rounded ? total : nz_round_group_total(args, total);
    }
}

/* An output's sum before its first term: its bias, rounded as nz_sum_lanes does; or 0. */
static __device__ __noinline__ double
nz_get_initial_sum(const nz_accumulate_args *args, int64_t tile_index, int output, bool rounds) {
    const int64_t index =
        args->from_bias ? nz_get_output_index(&args->tile, tile_index, output) : -1;
    if (index < 0)
        return 0;
    nz_step_tile lane = {&args->config, 1,    1,
                         true,          args, nz_get_tile_output(&args->tile, index).at};
    double sum = nz_get_starting_sum(args, &lane.at);
    if (rounds)
        nz_round_lanes(&lane, &sum, args->config.chunk ? NZ_OUTER_STAGE : NZ_MERGE_STAGE,
                       args->end);
    if (lane.overflows > 0)
        atomicAdd(&args->stats->overflows, lane.overflows);
    return sum;
}

NZ_DEVICE void nz_add_chunk_sums(const nz_accumulate_args *args, nz_staged_operands *staged,
                                 nz_thread_sums *thread) {
    nz_step_tile lane = {&args->config, 1, 1, true, args};
    NZ_UNROLLED
    for (int i = 0; i < NZ_THREAD_OUTPUTS; i++) {
        nz_add_lanes(&lane, &staged->totals[i][threadIdx.x], thread->sums + i, NZ_OUTER_STAGE, 0);
        thread->sums[i] = 0;
    }
    thread->overflow_count += lane.overflows;
}

static __device__ __noinline__ void nz_store_sum(const nz_accumulate_args *args, int64_t tile_index,
                                                 int output, double sum) {
    const int64_t index = nz_get_output_index(&args->tile, tile_index, output);
    if (index < 0)
        return;
    const nz_position at = nz_get_tile_output(&args->tile, index).at;
    nz_store_output(args, &at, sum, 0); /* a pool has one column, and is never tiled */
}

NZ_DEVICE void nz_sum_tile(const nz_accumulate_args *args, nz_sum_rule rule, int64_t tile_index,
                           nz_thread_sums *thread) {
    nz_staged_operands *staged = (nz_staged_operands *)nz_shared_memory;
    const int64_t chunk = rule == NZ_TRACE_RANGE ? 0 : args->config.chunk;
    NZ_UNROLLED
    for (int i = 0; i < NZ_THREAD_OUTPUTS; i++) {
        const double initial = staged->totals[i][threadIdx.x] =
            nz_get_initial_sum(args, tile_index, i, rule != NZ_TRACE_RANGE);
        thread->sums[i] = chunk ? 0 : initial;
        thread->peak = fmax(thread->peak, fabs(initial));
        thread->lsb = fmin(thread->lsb, nz_get_lsb(fabs(initial)));
    }
    nz_stage_offsets(args, nz_get_tile_origin(&args->tile, tile_index), staged);
    int64_t chunk_end = chunk ? NZ_MIN(chunk, args->end) : args->end;
    for (int64_t first = 0; first < args->end; first += NZ_SUM_TILE_TERMS) {
        nz_stage_terms(args, rule, first, staged);
        for (int term = 0; term < NZ_SUM_TILE_TERMS && first + term < args->end;) {
            const int end = (int)NZ_MIN(chunk_end - first, (int64_t)NZ_SUM_TILE_TERMS);
            if (rule == NZ_ALIGN_IN_GROUPS)
                nz_add_staged_group(args, staged, term, thread);
            else
                nz_add_staged_terms(args, rule, staged, term, end, thread);
            term = rule == NZ_ALIGN_IN_GROUPS ? term + args->config.group : end;
            if (chunk && first + term >= chunk_end) {
                nz_add_chunk_sums(args, staged, thread);
                chunk_end = NZ_MIN(chunk_end + chunk, args->end);
            }
        }
    }
    NZ_UNROLLED
    for (int i = 0; i < NZ_THREAD_OUTPUTS; i++) {
        if (rule != NZ_TRACE_RANGE)
            nz_store_sum(args, tile_index, i,
                         chunk ? staged->totals[i][threadIdx.x] : thread->sums[i]);
        else if (nz_is_nan(thread->sums[i]))
            thread->peak = (double)INFINITY;
    }
}

NZ_DEVICE void nz_sum_tiles(const nz_accumulate_args *args, nz_sum_rule rule) {
    nz_thread_sums thread = {{}, 0, 0, (double)INFINITY};
    for (int64_t i = blockIdx.x; i < nz_count_sum_tiles(&args->tile); i += gridDim.x)
        nz_sum_tile(args, rule, i, &thread);
    if (rule == NZ_TRACE_RANGE) {
        atomicMax(&args->stats->peak, nz_bits_of(thread.peak));
        atomicMin(&args->stats->lsb, nz_bits_of(thread.lsb));
    } else if (thread.overflow_count > 0) {
        atomicAdd(&args->stats->overflows, thread.overflow_count);
    }
}

NZ_KERNEL(nz_trace_tiled, 2, nz_accumulate_args, nz_sum_tiles, NZ_TRACE_RANGE)
NZ_KERNEL(nz_sum_tiled_float, 2, nz_accumulate_args, nz_sum_tiles, NZ_ROUND_FLOAT_TO_NEAREST)
NZ_KERNEL(nz_sum_tiled_fixed, 2, nz_accumulate_args, nz_sum_tiles, NZ_ROUND_FIXED_TO_NEAREST)
NZ_KERNEL(nz_sum_tiled_directed, 2, nz_accumulate_args, nz_sum_tiles, NZ_ROUND_DETERMINISTICALLY)
NZ_KERNEL(nz_sum_tiled_groups, 2, nz_accumulate_args, nz_sum_tiles, NZ_ALIGN_IN_GROUPS)
#endif

#endif
