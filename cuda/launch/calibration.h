/* Runs a scale level's ops on a partition, with one launch for each op. */
#ifndef NZ_CUDA_CALIBRATION_H
#define NZ_CUDA_CALIBRATION_H

#include "cuda/launch/partition.h"

/* Fills the partition's scales and offsets, unless the request gives them. */
void nz_calibrate_partition(nz_partition *partition);

/* Computes each block's two sums of `operation`, in the documented order. Either of the device
 * arrays `sums` may be nullptr. */
void nz_compute_block_sums(nz_partition *partition, nz_pass_operation operation, double prescale,
                           double *const sums[2]);

#endif
