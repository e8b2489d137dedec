#include "cpu/gemm/worker.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "cpu/gemm/blas.h"

#include <limits.h>
#include <string.h>

constexpr int MAX_RECOMPUTE_TERMS = 1 << 15;

static int recompute_capacity(const nz_contraction *c) {
    return (int)NZ_MIN(nz_ceil_div(nz_loops_size(&c->terms), 8) * 8, MAX_RECOMPUTE_TERMS);
}

static void init_worker(nz_worker *worker, const nz_tasks *tasks, char *workspace) {
    const nz_contraction *c = worker->c = tasks->c;
    worker->plan = tasks->plan;
    worker->panel_loops = NZ_PICK_VARIANT(nz_panel_loops);
    worker->sum_loops = NZ_PICK_VARIANT(nz_sum_loops);
    worker->term_count = nz_loops_size(&c->terms);
    worker->recompute_capacity = recompute_capacity(c);
    worker->batch_item = -1;
    worker->any_unresolved = false;
    for (int side = NZ_A; side <= NZ_B; side++) {
        worker->recompute_terms[side] = (double *)workspace;
        workspace += sizeof(double) * (size_t)worker->recompute_capacity;
        worker->buffered_offset[side] = -1;
        nz_offsets_bind(&worker->vectors[side], &c->vectors[side], side);
        nz_offsets_bind(&worker->terms[side], &c->terms, side);
        nz_offsets_bind(&worker->factor_at[side], &c->vectors[side], NZ_A_FACTOR + side);
        nz_offsets_bind(&worker->out_at[side], &c->vectors[side], NZ_OUT);
        nz_offsets_bind(&worker->bias_at[side], &c->vectors[side], NZ_OUT_BIAS);
    }
    worker->workspace = workspace;
    memset(worker->bias, 0, sizeof worker->bias);
}

static bool uses_blas(nz_algorithm algorithm) {
    return algorithm == NZ_ALGORITHM_DGEMM || algorithm == NZ_ALGORITHM_OZAKI ||
           algorithm == NZ_ALGORITHM_BLAS;
}

nz_status nz_run_tasks(const nz_tasks *tasks, nz_error *error) {
    int threads = (int)NZ_MIN(nz_get_thread_count(), tasks->tasks);
    int64_t header = nz_ceil_div(sizeof(nz_worker), 64) * 64;
    int64_t bytes_per_thread = header + 2 * (int64_t)sizeof(double) * recompute_capacity(tasks->c) +
                               nz_ceil_div(tasks->workspace, 64) * 64;
    NZ_SCOPED(nz_buffer_cleanup) char *memory = nz_buffer_new(threads, (size_t)bytes_per_thread);
    if (!memory)
        return nz_out_of_memory(error);
    if (tasks->plan && uses_blas(tasks->plan->algorithm))
        NZ_TRY(nz_prepare_blas(threads, error));
    NZ_PARALLEL (threads) {
        char *thread_memory = memory + this_thread->index * bytes_per_thread;
        nz_worker *worker = (nz_worker *)thread_memory;
        init_worker(worker, tasks, thread_memory + header);
        /* The same schedule as in quantization, so that a thread tends to find its operands in its
         * own cache. */
        NZ_FOR_TASKS (task, tasks->tasks, NZ_GUIDED)
            tasks->run(worker, task, tasks->context);
    }
    return nz_check_interrupt(error);
}

void nz_seek_batch_item(nz_worker *worker, int64_t item) {
    worker->batch_item = item;
    worker->origin = (nz_position){};
    nz_loops_locate(&worker->c->batch, item, &worker->origin);
}

void nz_seek_terms(nz_worker *worker, int64_t start, int max_count) {
    nz_offsets_seek(&worker->terms[NZ_A], start, max_count);
    nz_offsets_seek(&worker->terms[NZ_B], start, max_count);
}

nz_panel nz_get_current_panel(const nz_worker *worker, int side) {
    return (nz_panel){nz_offset_values(worker->c->values[side], worker->origin.in[side]),
                      &worker->vectors[side], &worker->terms[side]};
}

nz_matrix nz_get_current_matrix(const nz_worker *worker, int side, bool is_f64, void *workspace) {
    nz_panel panel = nz_get_current_panel(worker, side);
    bool across = nz_is_contiguous_across(&panel);
    const nz_offsets *inner = across ? panel.vectors : panel.terms;
    const nz_offsets *outer = across ? panel.terms : panel.vectors;
    nz_matrix matrix = {workspace, panel.vectors->count, panel.terms->count, across, inner->count};
    if (panel.values.is_f64 == is_f64 && inner->runs == 1 && outer->step >= inner->count &&
        outer->step <= INT_MAX) {
        matrix.data = nz_offset_values(panel.values, inner->at[0] + outer->at[0]).data;
        matrix.pitch = (int)outer->step;
        return matrix;
    }
    for (int64_t i = 0; i < outer->count; i++)
        worker->panel_loops->gather(nz_offset_values(panel.values, outer->at[i]), inner, is_f64,
                                    (char *)workspace + i * inner->count * (is_f64 ? 8 : 4));
    return matrix;
}
