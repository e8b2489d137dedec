/* A request is processed in partitions of complete blocks, as large as the GPU workspace allows.
 * Most tensors are one partition. A partition that is still too large is read in windows. */
#ifndef NZ_CUDA_PARTITION_H
#define NZ_CUDA_PARTITION_H

#include "cuda/launch/stage.h"
#include "numzoo/detail/device_pass.h"
#include "plan/quantize_request.h"

typedef struct {
    const nz_quantize_request *request;
    const double *outer_scale; /* in device memory; nullptr if the request has it */
    nz_staging x, dy, out;
    nz_staging block_params[2]; /* the request's scales and offsets, if it has them */
    int64_t first, end;         /* values */
    int64_t first_block, block_count;
    int64_t max_values;                       /* in a window */
    int64_t max_value_count, max_block_count; /* in a partition */
    double *arrays[NZ_BLOCK_ARRAY_COUNT];
} nz_partition;

nz_partition nz_init_partition(const nz_quantize_request *request, const double *outer_scale);
bool nz_next_partition(nz_partition *partition);
void nz_free_partition(nz_partition *partition);

/* The device array with an entry for each of the partition's blocks; nullptr for NZ_NO_ARRAY. */
double *nz_get_block_array(nz_partition *partition, int index);

/* Sets the scales and offsets of `args` to the partition's arrays, if the level has them. */
void nz_attach_block_params(nz_partition *partition, nz_device_pass *args);

typedef enum {
    NZ_GEOMETRY_FLAT,    /* blocks do not matter */
    NZ_GEOMETRY_BLOCKS,  /* each value's block must be known */
    NZ_GEOMETRY_SEGMENTS /* the segments of the documented summation order */
} nz_geometry_kind;

/* The launch geometry, restricted to the partition. */
nz_launch_geometry nz_plan_partition_geometry(const nz_partition *partition, nz_geometry_kind kind);

/* Advances `window` by at most `max_values` values and `max_units` units, but at least one unit.
 * window->units must be 0 before the first call. */
bool nz_next_window(const nz_launch_geometry *geometry, int64_t max_values, int64_t max_units,
                    nz_launch_geometry *window);

/* Stages the values that args->geometry covers, and stores their addresses in `args`. With
 * `with_output`, call nz_stage_out on `out` after the launch. */
void nz_stage_window(nz_partition *partition, bool with_output, nz_device_pass *args);

#endif
