/* The offsets in one array of a range of iterations of nested loops. */
#ifndef NZ_CPU_GEMM_OFFSETS_H
#define NZ_CPU_GEMM_OFFSETS_H

#include "plan/contraction.h"

constexpr int NZ_MAX_OFFSETS = 1024;

typedef struct {
    const nz_loops *loops;
    int array;
    int64_t start;
    int count;
    int64_t step; /* the stride, if it is constant and positive; else 0 */
    int runs;     /* the number of runs of consecutive offsets */
    int run_starts[NZ_MAX_OFFSETS + 1];
    int64_t at[NZ_MAX_OFFSETS];
} nz_offsets;

static inline void nz_append_loops(nz_loops *to, const nz_loops *more) {
    for (int i = 0; i < more->count; i++)
        to->at[to->count++] = more->at[i];
}

void nz_offsets_bind(nz_offsets *offsets, const nz_loops *loops, int array);

/* Lists up to `max_count` iterations from `start`. It does nothing if they are already listed. */
void nz_offsets_seek(nz_offsets *offsets, int64_t start, int max_count);

/* Whether iterating by runs is faster than by single offsets. */
static inline bool nz_has_long_runs(const nz_offsets *offsets) {
    return offsets->count >= 4 * offsets->runs;
}

/* A range of an operand's vectors, over a range of terms. */
typedef struct {
    nz_values values;
    const nz_offsets *vectors, *terms;
} nz_panel;

/* Whether a panel is more contiguous across its vectors than along them. */
static inline bool nz_is_contiguous_across(const nz_panel *panel) {
    return panel->vectors->count * panel->terms->runs > panel->terms->count * panel->vectors->runs;
}

#endif
