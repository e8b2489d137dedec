#include "cuda/launch/scorer.h"

#include "base/memory.h"
#include "cuda/backend.h"
#include "cuda/kernels/tensors.h"
#include "cuda/runtime/gpu.h"

static constexpr int VALUES_PER_THREAD = 16;

nz_scorer nz_scorer_new(nz_totals *totals, int64_t count) {
    if (!totals)
        return (nz_scorer){.scoring.prescales = NZ_NO_PRESCALES};
    *totals = (nz_totals){.count = count};
    int blocks = nz_gpu_get_grid_size(INT32_MAX); /* the maximum for any launch */
    return (nz_scorer){.totals = totals,
                       .scoring = {nz_gpu_new(blocks, sizeof(nz_scores)), NZ_NO_PRESCALES}};
}

void nz_scorer_free(nz_scorer *scorer) {
    nz_gpu_free(scorer->scoring.per_thread_block);
}

void nz_scorer_collect(nz_scorer *scorer, int64_t threads) {
    if (!scorer->scoring.per_thread_block)
        return;
    const int blocks = nz_gpu_get_grid_size(threads);
    NZ_SCOPED(nz_buffer_cleanup)
    nz_scores *partial_sums = nz_buffer_new(blocks, sizeof *partial_sums);
    if (!partial_sums) {
        nz_gpu_fail("out of host memory");
        return;
    }
    nz_gpu_download(partial_sums, scorer->scoring.per_thread_block,
                    blocks * (int64_t)sizeof *partial_sums);
    for (int block = 0; block < blocks; block++)
        nz_add_scores(scorer->totals, &partial_sums[block]);
}

bool nz_scorer_needs_rerun(nz_scorer *scorer) {
    if (!scorer->totals)
        return false;
    if (scorer->is_prescaled || !nz_choose_prescales(scorer->totals, &scorer->scoring.prescales)) {
        nz_remove_prescales(scorer->totals, scorer->scoring.prescales);
        return false;
    }
    *scorer->totals = (nz_totals){.count = scorer->totals->count};
    return scorer->is_prescaled = true;
}

nz_status nz_cuda_compute_error_stats(const nz_tensor *reference, const nz_tensor *result,
                                      nz_totals *totals, nz_row_errors *rows, nz_error *error) {
    int64_t count = nz_tensor_count(result);
    int64_t threads = nz_ceil_div(count, VALUES_PER_THREAD);
    NZ_SCOPED(nz_scorer_free) nz_scorer scorer = nz_scorer_new(totals, count);
    do {
        nz_score_args args = {{reference->data, result->data},
                              {reference->type, result->type},
                              count,
                              scorer.scoring};
        nz_gpu_run("nz_score_pair", threads, &args);
        nz_scorer_collect(&scorer, threads);
    } while (nz_scorer_needs_rerun(&scorer));
    return rows ? nz_add_device_rows(reference, result, rows, error) : nz_take_device_status(error);
}
