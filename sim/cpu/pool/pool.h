/* Pooling is separable, and works on segments of output rows: it reduces the windows' input rows to
 * one row, and then reduces along that row. */
#ifndef NZ_CPU_POOL_POOL_H
#define NZ_CPU_POOL_POOL_H

#include "base/isa.h"
#include "plan/pool.h"

nz_status nz_cpu_pool_tensor(nz_pool_request *request, nz_error *error);

constexpr int NZ_POOL_SEGMENT_LENGTH = 512;

/* A range of output columns. */
typedef struct {
    int64_t start, length; /* the input columns that they read */
    int count;
    int regular_start, regular_end; /* the outputs with complete windows at a constant stride */
} nz_pool_segment;

/* One thread's state. */
typedef struct {
    const nz_pool_shape *shape;
    bool has_inexact_flag;
    int64_t segment_index;
    nz_pool_input channel;
    nz_pool_segment segment;
    nz_window windows[NZ_POOL_SEGMENT_LENGTH];
    double divisor_factors[NZ_POOL_SEGMENT_LENGTH]; /* those of `windows`, as binary64 */
    double *row_buffer;                             /* has capacity for the segment's `length` */
} nz_pool_worker;

typedef struct {
    /* `planes` and `rows` select from the worker's channel. */
    void (*reduce)(const nz_pool_worker *, const nz_window *planes, const nz_window *rows,
                   double *out);
    /* Divides each sum by `divisor` times its entry of `divisor_factors`. */
    void (*divide)(double *sums, double divisor, const double *divisor_factors, int count);
} nz_pool_kernels;
NZ_DECLARE_VARIANTS(nz_pool_kernels, nz_pool_loops);

#endif
