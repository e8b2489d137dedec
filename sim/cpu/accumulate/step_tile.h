/* One thread's tile of simulated accumulators, and the loops that run on it. */
#ifndef NZ_CPU_ACCUMULATE_STEP_TILE_H
#define NZ_CPU_ACCUMULATE_STEP_TILE_H

#include "cpu/accumulate/fusion.h"
#include "cpu/gemm/kernels.h"
#include "numzoo/plugin.h"

/* A tile's lanes are one batch of a format's loops. */
#define NZ_LANE_CAPACITY NZ_BATCH
#define NZ_IS_INTERRUPTED(tile) ((tile)->is_interrupted)
#define NZ_PRAGMA(text) _Pragma(#text)
#define NZ_EVERY_LANE NZ_PRAGMA(omp simd)
#define NZ_ANY_LANE(bits) NZ_PRAGMA(omp simd reduction(| : bits))

constexpr int NZ_PACKED_VALUES = 1 << 17;
constexpr int NZ_MAX_TILE_COLUMNS = 256;
/* A cache line of padding, then a word per lane. */
constexpr int NZ_WORD_CAPACITY = 16 + NZ_LANE_CAPACITY;

/* The operand values of a tile's rows or of its columns. */
typedef struct {
    int side;
    nz_values values;
    const nz_offsets *vectors;
    nz_offsets terms;
    int64_t first_packed; /* or -1; the next tile may reuse them */
    /* The packed terms, consecutively, in the compute type. */
    alignas(64) double packed[NZ_PACKED_VALUES];
    double binades[NZ_PACKED_VALUES];
} nz_tile_edge;

/* The arrays come first, so that each starts a cache line. */
typedef struct {
    nz_tile_edge edges[2]; /* the rows', then the columns' */
    double totals[NZ_LANE_CAPACITY], scratch_sums[NZ_LANE_CAPACITY];
    double registers[NZ_REGISTERS * NZ_LANE_CAPACITY]; /* in the compute type */
    float previous_sums[NZ_LANE_CAPACITY];             /* the sums before a fused step */
    int64_t outputs[NZ_LANE_CAPACITY];                 /* each lane's index in the result */
    uint32_t words[NZ_STAGES][4 * NZ_WORD_CAPACITY];
    int64_t word_counters[NZ_STAGES]; /* the Philox counter of `words`, or -1 */

    const nz_accumulator_config *config;
    int64_t terms;
    nz_accumulator_stats stats;
    int rows, columns;
    int packed_terms;         /* how many are packed at a time: a power of two */
    int mode;                 /* the processor's current rounding mode */
    const nz_fusion *fusions; /* for the first two stages; nullptr when measuring */
    int backoff_steps[2];     /* the steps until a stage retries its fused method */
    bool has_per_lane_factors;
    bool is_f32;         /* the running sums are binary32 */
    bool is_interrupted; /* polled when terms are packed */
} nz_step_tile;

/* The loops for one compute type. The first two start from the tile's `totals`. */
typedef struct {
    void (*measure)(nz_step_tile *tile); /* the largest partial sum and the LSB */
    /* Binary64 only; it calls `add_terms`. */
    void (*sum)(nz_step_tile *tile, bool from_bias);
    void (*add_terms)(nz_step_tile *tile, double *sums, int64_t first, int64_t end);
    /* Binary64 only: sums = round(sums + addends), for `count` lanes from `first`. */
    void (*add_lane_range)(nz_step_tile *tile, int first, int count, double *sums,
                           const double *addends, int stage, int64_t event);
} nz_step_kernels;
NZ_DECLARE_VARIANTS(nz_step_kernels, nz_f32_step_loops);
NZ_DECLARE_VARIANTS(nz_step_kernels, nz_f64_step_loops);

#endif
