#include "cpu/gemm/contract.h"

#include "cpu/gemm/block_sums.h"
#include "cpu/gemm/residuals.h"
#include "cpu/gemm/winograd.h"
#include "cpu/gemm/worker.h"

nz_status nz_cpu_contract(const nz_contraction *c, const nz_contraction_plan *plan,
                          bool *is_rejected, nz_error *error) {
    switch (plan->algorithm) {
    case NZ_ALGORITHM_INT16:
    case NZ_ALGORITHM_KARATSUBA:
        return nz_run_tiled(c, plan, &nz_int16_algorithm, nullptr, error);
    case NZ_ALGORITHM_BLOCK_SUMS:
        return nz_run_block_sums(c, plan, is_rejected, error);
    case NZ_ALGORITHM_DGEMM:
        return nz_run_tiled(c, plan, &nz_dgemm_algorithm, nullptr, error);
    case NZ_ALGORITHM_OZAKI:
        return nz_run_tiled(c, plan, &nz_ozaki_algorithm, nullptr, error);
    case NZ_ALGORITHM_BLAS:
        return nz_run_tiled(c, plan, &nz_sgemm_algorithm, nullptr, error);
    case NZ_ALGORITHM_WINOGRAD:
        return nz_run_winograd(c, plan, is_rejected, error);
    case NZ_ALGORITHM_RESIDUAL:
    case NZ_ALGORITHM_RESIDUAL_WINOGRAD:
        return nz_run_with_residuals(c, plan, is_rejected, error);
    default:
        return nz_run_direct(c, plan, error);
    }
}
