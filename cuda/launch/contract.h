/* The parts of the CUDA back end's `contract`. */
#ifndef NZ_CUDA_LAUNCH_CONTRACT_H
#define NZ_CUDA_LAUNCH_CONTRACT_H

#include "cuda/kernels/steps.h"
#include "cuda/launch/tiling.h"

/* For arrays in device memory. `output_indices` is nullptr, or a device array that replaces the
 * outputs' offsets as the indices of their random bits. */
void nz_contract_in_core(const nz_contraction *c, const nz_contraction_plan *plan,
                         const int64_t *output_indices);
void nz_cuda_simulate_sums(const nz_contraction *c, const int64_t *output_indices);

/* Whether the simulation needs nz_launch_steps. */
bool nz_needs_step_launches(const nz_accumulator_config *config);

/* A cost function for nz_tiling_fit. Its context is an nz_accumulate_args with `end` set. */
nz_tile_cost nz_get_register_bytes;

/* Computes the outputs of args->tile. */
void nz_launch_steps(const nz_accumulate_args *args);

/* For arrays in host memory. It calls nz_contract_in_core for each tile. */
nz_status nz_contract_out_of_core(const nz_contraction *c, const nz_contraction_plan *plan,
                                  nz_error *error);

#endif
