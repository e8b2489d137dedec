/* The kernels that operate on one parameter per block. */
#ifndef NZ_CPU_QUANTIZE_BLOCK_PARAM_KERNELS_H
#define NZ_CPU_QUANTIZE_BLOCK_PARAM_KERNELS_H

#include "cpu/quantize/pairwise_sum.h"
#include "numzoo/detail/groups.h"

/* A block's stores may overrun into the next block, which overwrites them, or into the padding. */
NZ_FN void broadcast_segment(int length, nz_real value, nz_real *out) {
#pragma GCC unroll 4
    for (ptrdiff_t at = 0; at < length; at += 8) {
#pragma omp simd
        for (int lane = 0; lane < 8; lane++)
            out[at + lane] = value;
    }
}

/* Each complete run stores `filled` entries, where filled >= run. */
NZ_FN void broadcast_row(int length, int run, int filled, const nz_real *per_block, nz_real *out) {
#pragma GCC unroll 4
    for (int complete_count = length / run; complete_count > 0;
         complete_count--, length -= run, out += run)
        broadcast_segment(filled, *per_block++, out);
    if (length > 0)
        broadcast_segment(length, *per_block, out);
}

static const void *spread(const nz_chunk *chunk, const void *per_block, void *out) {
    const nz_chunk s = *chunk;
    row_block_cursor at = start_row_block_cursor(&s);
    if (s.run == 1 && s.rows == 1)
        return (const nz_real *)per_block + at.block;
    for (ptrdiff_t row = 0; row < s.rows; row++, advance_row_block_cursor(&s, &at)) {
        const nz_real *from = (const nz_real *)per_block + at.block;
        nz_real *to = (nz_real *)out + row * s.length;
        if (s.run == 1)
            for (ptrdiff_t i = 0; i < s.length; i += NZ_GROUP)
                nz_store_group(nz_load_group_params(true, false, from, i), to + i);
        else if (s.run <= 8) /* common block sizes are unrolled */
            broadcast_row(s.length, s.run, 8, from, to);
        else if (s.run <= 16)
            broadcast_row(s.length, s.run, 16, from, to);
        else if (s.run == 32)
            broadcast_row(s.length, 32, 32, from, to);
        else
            broadcast_row(s.length, s.run, s.run, from, to);
    }
    return out;
}

/* Given binary32 operands, the compiler does a step that rounds to binary32 in that type. */
NZ_FN void run_step_loop(nz_step_kind kind, bool f32_steps, int count, nz_block_step step,
                         nz_real outer_scale, const nz_real *a, const nz_real *b, nz_real *to) {
    step.kind = kind;
    step.narrow = f32_steps;
    /* A scale is clamped afterwards in the compute type, whose vectors may have more lanes. */
    const bool is_scale = kind >= NZ_STEP_MULTIPLE;
    const nz_real smallest = NZ_R(step.smallest), largest = NZ_R(step.largest);
    step.smallest = -INFINITY;
    step.largest = INFINITY;
#pragma omp simd
    for (int i = 0; i < count; i++) {
        nz_real result = NZ_R(nz_evaluate_block_step(&step, outer_scale, a[i], b[i]));
        to[i] = is_scale ? nz_clamp(result, smallest, largest) : result;
    }
}

NZ_FN void run_step_of_kind(nz_step_kind kind, int count, const nz_block_step *step,
                            nz_real outer_scale, const nz_real *a, const nz_real *b, nz_real *to) {
    if (NZ_CARRIER == 32 || step->narrow)
        run_step_loop(kind, true, count, *step, outer_scale, a, b, to);
    else
        run_step_loop(kind, false, count, *step, outer_scale, a, b, to);
}

/* A constant `kind` makes each case a branch-free vector loop. */
static void evaluate_step(int count, const nz_block_step *step, double outer_scale, const void *a,
                          const void *b, void *to) {
#define STEP(kind)                                                                                 \
    case kind:                                                                                     \
        run_step_of_kind(kind, count, step, NZ_R(outer_scale), a, b, to);                          \
        break
    switch (step->kind) {
        STEP(NZ_STEP_CONSTANT);
        STEP(NZ_STEP_COPY);
        STEP(NZ_STEP_MEAN);
        STEP(NZ_STEP_BINARY32);
        STEP(NZ_STEP_ROOT);
        STEP(NZ_STEP_FACTOR);
        STEP(NZ_STEP_SUM);
        STEP(NZ_STEP_ZERO_POINT);
        STEP(NZ_STEP_ZERO_POINT_UP);
        STEP(NZ_STEP_NAN_IF);
        STEP(NZ_STEP_MULTIPLE);
        STEP(NZ_STEP_RANGE_UP);
        STEP(NZ_STEP_RATIO_UP);
        STEP(NZ_STEP_RATIO);
        STEP(NZ_STEP_FLOOR);
        STEP(NZ_STEP_CEILING);
    }
#undef STEP
}

#endif
