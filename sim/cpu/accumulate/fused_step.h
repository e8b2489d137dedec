/* One binary32 accumulation step fused with its rounding in an AVX2 loop, for floating-point and
 * fixed-point formats. fusion.c decides where each method is valid, and fusion.h in which rounding
 * mode. */
#ifndef NZ_CPU_ACCUMULATE_FUSED_STEP_H
#define NZ_CPU_ACCUMULATE_FUSED_STEP_H

#include "cpu/accumulate/step_tile.h"

#include "numerics/accumulator/lanes.h"

#include <immintrin.h>

constexpr int NZ_FUSED_LANES = 8;
constexpr int NZ_FUSED_VECTORS = 4;

/* x = round(from + a * b), for rows of lanes. */
typedef struct {
    nz_term term;
    int rows, columns;
    bool has_per_lane_factors;
    const float *from, *low; /* `low` is nullptr, or the low part of a split product in `from` */
    float *x;
    float *previous_sums;     /* receives `from`, which may be `x` */
    const char *random_bytes; /* each lane's random bits are the top bits of its word */
    /* The first lane of each vector whose rounding is ambiguous. */
    int ambiguous_count, ambiguous_lanes[NZ_LANE_CAPACITY];
} nz_fused_pass;

/* The first five constants are multiplied by a sum's binade. */
typedef struct {
    __m256 step, rounding_constant, constant_plus_step, bias, ambiguity_threshold;
    __m256 half_steps, random_unit;
    __m256i lowest_binade, random_mask, random_rest, signs;
    __m256i peak;
} nz_fused_state;

#define NZ_EXPONENTS _mm256_set1_epi32((int)NZ_EXPONENT_MASK)
#define NZ_SIGNS _mm256_set1_epi32(INT32_MIN)

/* a * b + from. The last methods need it rounded to odd: under FE_DOWNWARD, the negated FMA gives
 * the upper neighbour. */
NZ_FN __m256 nz_compute_fused_sum(nz_fused_method method, __m256 a, __m256 b, __m256 from) {
    __m256 sum = _mm256_fmadd_ps(a, b, from);
    if (method < NZ_STEPS_TO_NEAREST)
        return sum;
    __m256 upper = (__m256)((__m256i)_mm256_fnmsub_ps(a, b, from) ^ NZ_SIGNS);
    return _mm256_blendv_ps(upper, sum, (__m256)_mm256_slli_epi32((__m256i)sum, 31));
}

/* 1 + sample / 2^random_bits, with `random_rest` in the lower bits. */
NZ_FN __m256 nz_load_random_fraction(const nz_fused_state *f, const char *random_bytes) {
    __m256i words = _mm256_srli_epi32(_mm256_loadu_si256((const __m256i *)random_bytes), 9);
    return (__m256)((words & f->random_mask) | f->random_rest);
}

NZ_FN __m256 nz_add_and_subtract(__m256 sum, __m256 binade, __m256 added, __m256 removed) {
    return _mm256_fnmadd_ps(binade, removed, _mm256_fmadd_ps(binade, added, sum));
}

/* Every operation here is exact, or has an explicit rounding mode. */
NZ_FN __m256 nz_round_to_steps(const nz_fused_state *f, nz_fused_method method, __m256 sum,
                               __m256 binade, const char *random_bytes) {
    __m256 two_over = (__m256)_mm256_sub_epi32(NZ_EXPONENTS, (__m256i)binade);
    __m256 steps = sum * f->half_steps * two_over;
    if (method == NZ_STEPS_TO_ODD) /* the unit is two steps */
        steps = _mm256_floor_ps(steps) + _mm256_ceil_ps(steps);
    else /* for stochastic rounding, the unit is 2^-random_bits steps */
        steps = _mm256_round_ps(steps, _MM_FROUND_TO_NEAREST_INT);
    if (method == NZ_STEPS_STOCHASTIC)
        steps = _mm256_floor_ps(_mm256_fmadd_ps(steps, f->random_unit,
                                                nz_load_random_fraction(f, random_bytes))) -
                1;
    return steps * (binade * f->step);
}

NZ_FN void nz_record_ambiguous(nz_fused_pass *pass, int lane, __m256 ambiguous_lanes) {
    if (__builtin_expect(_mm256_movemask_ps(ambiguous_lanes), 0))
        pass->ambiguous_lanes[pass->ambiguous_count++] = lane;
}

/* The dither is slightly less than 1 + (sample + 1/2) / 2^random_bits steps, and the mode is
 * FE_DOWNWARD. The dithered sum is therefore below the exact one, and has the same floor unless it
 * is within 2 binary32 ulps of the next step. */
NZ_FN __m256 nz_round_with_dither(const nz_fused_state *f, nz_fused_pass *pass, int lane,
                                  __m256 sum, __m256 binade, const char *random_bytes) {
    __m256 dithered = _mm256_fmadd_ps(nz_load_random_fraction(f, random_bytes), binade, sum);
    __m256 rounded =
        nz_add_and_subtract(dithered, binade, f->rounding_constant, f->constant_plus_step);
    __m256 ambiguity_threshold = _mm256_fmadd_ps(binade, f->ambiguity_threshold, rounded);
    nz_record_ambiguous(pass, lane, _mm256_cmp_ps(dithered, ambiguity_threshold, _CMP_GE_OQ));
    return rounded;
}

/* Kahan's algorithm for a sum of two products errs by at most 2 ulps, so only a sum near a tie is
 * ambiguous. A directed mode first adds half a step, which costs one more ulp. */
NZ_FN __m256 nz_round_split(const nz_fused_state *f, nz_fused_pass *pass, int lane, __m256 sum,
                            __m256 binade) {
    sum = _mm256_fmadd_ps((__m256)((__m256i)binade | ((__m256i)sum & f->signs)), f->bias, sum);
    __m256 rounded = nz_add_and_subtract(sum, binade, f->rounding_constant, f->rounding_constant);
    __m256 distance = _mm256_andnot_ps((__m256)NZ_SIGNS, rounded - sum);
    nz_record_ambiguous(pass, lane,
                        _mm256_cmp_ps(distance, binade * f->ambiguity_threshold, _CMP_GE_OQ));
    return rounded;
}

NZ_FN __m256 nz_round_fused_sum(const nz_fused_state *f, nz_fused_method method,
                                nz_fused_pass *pass, int lane, __m256 sum, __m256 binade,
                                const char *random_bytes) {
    if (method == NZ_BY_PROCESSOR)
        return sum;
    if (method == NZ_BY_CONSTANT)
        return nz_add_and_subtract(sum, binade, f->rounding_constant, f->rounding_constant);
    if (method == NZ_SPLIT_BY_CONSTANT)
        return nz_round_split(f, pass, lane, sum, binade);
    if (method == NZ_BY_DITHER)
        return nz_round_with_dither(f, pass, lane, sum, binade, random_bytes);
    if (method >= NZ_STEPS_TO_NEAREST)
        return nz_round_to_steps(f, method, sum, binade, random_bytes);
    binade = (__m256)((__m256i)binade | ((__m256i)sum & NZ_SIGNS));
    return nz_add_and_subtract(_mm256_fmadd_ps(binade, f->bias, sum), binade, f->rounding_constant,
                               f->rounding_constant);
}

/* `mask` is nullptr, or the lane mask of a row's last vector. */
NZ_FN __m256 nz_load_masked(const float *values, const __m256i *mask) {
    return mask ? _mm256_maskload_ps(values, *mask) : _mm256_loadu_ps(values);
}

NZ_FN void nz_store_masked(float *values, const __m256i *mask, __m256 vector) {
    if (mask)
        _mm256_maskstore_ps(values, *mask, vector);
    else
        _mm256_storeu_ps(values, vector);
}

/* A row's address in each array. These copies of the pass's pointers stay in registers. */
typedef struct {
    const float *a, *b, *from, *low;
    float *x, *previous_sums;
    const char *random_bytes;
    int lane;
} nz_fused_row;

/* Several vectors are interleaved to hide each stage's latency. */
NZ_FN void nz_fuse_vectors(nz_fused_state *f, nz_fused_method method, nz_fused_pass *pass,
                           const nz_fused_row *row, const __m256 *common_a, int first, int count,
                           const __m256i *mask) {
    __m256 sums[NZ_FUSED_VECTORS];
    __m256i binades[NZ_FUSED_VECTORS];
    NZ_UNROLL
    for (int v = 0; v < count; v++) {
        const int i = first + v * NZ_FUSED_LANES;
        __m256 from = nz_load_masked(row->from + i, mask);
        nz_store_masked(row->previous_sums + i, mask, from);
        sums[v] =
            nz_compute_fused_sum(method, common_a ? *common_a : nz_load_masked(row->a + i, mask),
                                 nz_load_masked(row->b + i, mask), from);
        if (method == NZ_SPLIT_BY_CONSTANT)
            sums[v] += nz_load_masked(row->low + i, mask);
    }
    NZ_UNROLL
    for (int v = 0; v < count; v++) {
        f->peak = _mm256_max_epi32(f->peak, (__m256i)sums[v] & NZ_EXPONENTS);
        binades[v] = _mm256_max_epi32((__m256i)sums[v] & NZ_EXPONENTS, f->lowest_binade);
    }
    NZ_UNROLL
    for (int v = 0; v < count; v++) {
        const int i = first + v * NZ_FUSED_LANES;
        nz_store_masked(row->x + i, mask,
                        nz_round_fused_sum(f, method, pass, row->lane + i, sums[v],
                                           (__m256)binades[v],
                                           row->random_bytes + i * sizeof(uint32_t)));
    }
}

NZ_FN void nz_fuse_rows(nz_fused_state *f, nz_fused_method method, nz_fused_pass *pass) {
    constexpr int STRIDE = NZ_FUSED_VECTORS * NZ_FUSED_LANES;
    const int columns = pass->columns, rows = pass->rows;
    const bool has_per_lane_factors = pass->has_per_lane_factors;
    const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(columns % NZ_FUSED_LANES),
                                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    nz_fused_row row = {pass->term.a, pass->term.b,        pass->from,         pass->low,
                        pass->x,      pass->previous_sums, pass->random_bytes, 0};
    for (int r = 0; r < rows; r++) {
        __m256 a = _mm256_set1_ps(row.a ? row.a[r] : 1);
        int i = 0;
        for (; !has_per_lane_factors && i + STRIDE <= columns; i += STRIDE)
            nz_fuse_vectors(f, method, pass, &row, &a, i, NZ_FUSED_VECTORS, nullptr);
        for (; i + NZ_FUSED_LANES <= columns; i += NZ_FUSED_LANES)
            nz_fuse_vectors(f, method, pass, &row, has_per_lane_factors ? nullptr : &a, i, 1,
                            nullptr);
        if (i < columns)
            nz_fuse_vectors(f, method, pass, &row, has_per_lane_factors ? nullptr : &a, i, 1,
                            &mask);
        row.from += columns, row.x += columns, row.previous_sums += columns, row.lane += columns;
        if (method == NZ_SPLIT_BY_CONSTANT)
            row.low += columns;
        row.random_bytes += columns * sizeof(uint32_t);
    }
}

/* The offset that is added before rounding, in steps of the format. */
NZ_FN float nz_get_rounding_bias(nz_fused_method method, nz_rounding rounding) {
    if (method == NZ_BY_SIGNED_CONSTANT)
        return rounding == NZ_NEAREST_AWAY ? 0.5F : 0;
    return rounding <= NZ_NEAREST_AWAY ? 0 : rounding == NZ_UP ? 0.5F : -0.5F;
}

NZ_FN nz_fused_state nz_make_fused_state(const nz_stage *stage, const nz_fusion *fusion,
                                         nz_fused_method method) {
    const float step = fusion->step, rounding_constant = step * 0x1.8p23F;
    const int unused_bits = method == NZ_BY_DITHER || method == NZ_STEPS_STOCHASTIC
                                ? NZ_FRACTION_BITS - stage->random_bits
                                : NZ_FRACTION_BITS;
    const float range = nz_power_of_two(NZ_FRACTION_BITS - unused_bits);
    const nz_bits rest =
        method == NZ_BY_DITHER ? nz_bits_of(step) | nz_low_bits(unused_bits - 1) : nz_bits_of(1);
    return (nz_fused_state){
        .step = _mm256_set1_ps(step),
        .rounding_constant = _mm256_set1_ps(rounding_constant),
        .constant_plus_step = _mm256_set1_ps(rounding_constant + step),
        .bias = _mm256_set1_ps(nz_get_rounding_bias(method, stage->rounding) * step),
        .signs = _mm256_set1_epi32(stage->rounding == NZ_TOWARD_ZERO ? INT32_MIN : 0),
        .ambiguity_threshold = _mm256_set1_ps(method == NZ_BY_DITHER ? 2 * step - 2 * FLT_EPSILON
                                                                     : step / 2 - 4 * FLT_EPSILON),
        .half_steps =
            _mm256_set1_ps(nz_two_over(step) * (method == NZ_STEPS_TO_ODD ? 0.125F : range / 4)),
        .random_unit = _mm256_set1_ps(nz_two_over(range) / 2),
        .lowest_binade = (__m256i)_mm256_set1_ps(fusion->lowest_binade),
        .random_mask = _mm256_set1_epi32((int)~nz_low_bits(unused_bits)),
        .random_rest = _mm256_set1_epi32((int)rest)};
}

NZ_FN bool nz_run_fused_method(nz_fused_method method, const nz_stage *stage,
                               const nz_fusion *fusion, nz_fused_pass *pass) {
    nz_fused_state f = nz_make_fused_state(stage, fusion, method);
    nz_fuse_rows(&f, method, pass);
    __m256 reached = _mm256_cmp_ps((__m256)f.peak, _mm256_set1_ps(fusion->limit), _CMP_GE_OQ);
    return _mm256_movemask_ps(reached) == 0;
}

/* Returns false if a sum reached the fusion's `limit`, in which case `x` may be wrong. */
[[gnu::noinline]] static bool nz_fuse_step(nz_fused_method method, const nz_stage *stage,
                                           const nz_fusion *fusion, nz_fused_pass *pass) {
    bool is_below_limit = false;
    NZ_UNROLL /* each copy of the body has a constant method */
    for (nz_fused_method candidate = NZ_BY_PROCESSOR; candidate <= NZ_STEPS_STOCHASTIC; candidate++)
        if (candidate == method)
            is_below_limit = nz_run_fused_method(candidate, stage, fusion, pass);
    return is_below_limit;
}

#endif
