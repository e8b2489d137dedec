#include "sweep/worker.h"

#include "backend/memory.h"
#include "numzoo/device.h"
#include "quantize/operand.h"
#include "tensor/checkpoint/quantized.h"
#include "workload/expert_operand.h"
#include "workload/role_result.h"
#include "workload/shapes.h"

#include <omp.h>
#include <string.h>

static nz_status update_hashes(nz_worker *worker, const nz_task *task, const nz_choice *choice,
                               nz_error *error) {
    if (task == worker->hashed_task && choice == worker->hashed_choice)
        return NZ_OK;
    if (task != worker->hashed_task)
        NZ_TRY(
            nz_hash_task(task, worker->experiment->is_comparison, &worker->workload_hash, error));
    NZ_SCOPED(nz_task_roles_free) nz_task_roles resolved = {};
    NZ_TRY(nz_resolve_choice(choice, task, &resolved, error));
    worker->hashed_task = task;
    worker->hashed_choice = choice;
    return nz_hash_roles(&worker->plugins, &resolved.roles, &worker->format_hash, error);
}

nz_status nz_describe_row(nz_worker *worker, int64_t row, nz_row *described, nz_error *error) {
    const nz_experiment *experiment = worker->experiment;
    const nz_point_index index = nz_get_point_index(experiment, row);
    const nz_task *task = &experiment->tasks[index.task];
    const nz_choice *choice = &experiment->choices[index.choice];
    if (worker->options->output || worker->options->team)
        NZ_TRY(update_hashes(worker, task, choice, error));
    *described = nz_make_blank_row();
    described->workload = task->name;
    described->op = nz_op_names[task->workload.op];
    described->format = choice->label;
    described->seed = experiment->seeds[index.seed];
    described->identity = (nz_identity){row, nz_get_job_index(experiment, index),
                                        worker->workload_hash, worker->format_hash};
    return NZ_OK;
}

/* A comparison keeps its tensor in a compact type, and has no nz_job. */
static nz_status load_compared_tensor(const nz_input *input, nz_tensor *tensor, nz_error *error) {
    NZ_TRY(nz_tensor_file_load_compact(input->file, input->index, tensor, error));
    return nz_prefetch_tensor(tensor, error);
}

static nz_status create_job(nz_open_job *open, const nz_task *task, int64_t seed, nz_error *error) {
    nz_operands operands = nz_get_task_operands(task);
    operands.seed = (uint64_t)seed;
    for (int i = 0; task->inputs[i]; i++) {
        const nz_input *input = task->inputs[i];
        nz_tensor *tensor = &open->tensors[i];
        NZ_TRY(input->file
                   ? nz_tensor_file_load(input->file, input->index, tensor, error)
                   : nz_generate(input->distribution, input->layout->rank, input->layout->shape,
                                 operands.seed, input->name, tensor, error));
        *(i < operands.count ? &operands.tensors[i] : &operands.bias) = tensor;
    }
    return nz_job_new(&task->workload, &operands, &open->job, error);
}

static void close_job(nz_open_job *open) {
    nz_tensor_free(&open->output);
    nz_operand_free(&open->measured);
    nz_job_free(open->job);
    nz_task_roles_free(&open->roles);
    for (int i = 0; i < NZ_COUNT(open->tensors); i++)
        nz_tensor_free(&open->tensors[i]);
    *open = (nz_open_job){};
}

void nz_worker_free(nz_worker *worker) {
    close_job(&worker->open);
    nz_arena_free(&worker->plugins.arena);
}

/* A comparison's point. It measures the error without storing the rounded tensor. */
static nz_status measure_tensor(nz_open_job *open, const nz_task *task, const nz_format *format,
                                nz_point *point, nz_error *error) {
    double start = omp_get_wtime();
    const nz_tensor *tensor = &open->tensors[0];
    nz_operand *measured = &open->measured;
    nz_operand_free(measured);
    NZ_SCOPED(nz_free_row_errors) nz_row_errors rows = {};
    NZ_TRY(nz_init_row_errors(tensor, &rows, error));
    NZ_TRY(nz_make_audited_operand(format, tensor, &task->workload.weight_axes,
                                   NZ_MEASURE_ONLY(&rows), measured, error));
    nz_role_result absent, input = {measured->spec, measured->bits_per_value, measured->stats};
    NZ_TRY(nz_describe_role(nullptr, nullptr, 0, nullptr, &absent, error));
    if (nz_format_is_none(format)) /* the stored width, not the converted one */
        input.bits = nz_get_stored_bits_per_value(task->inputs[0]->file, task->inputs[0]->index);
    *point = (nz_point){.stats = input.stats,
                        .input = input,
                        .weight = absent,
                        .bias = absent,
                        .output = absent,
                        .accumulator = "exact",
                        .sums = nz_exact_sums(input.stats.sqnr_db),
                        .rows = nz_finish_row_stats(&rows, &input.stats)};
    point->seconds = omp_get_wtime() - start;
    return NZ_OK;
}

static nz_status run_point(nz_worker *worker, const nz_task *task, const nz_choice *choice,
                           nz_record *record, nz_error *error) {
    nz_open_job *open = &worker->open;
    const bool is_comparison = worker->experiment->is_comparison;
    if (!open->is_open || open->index != record->row.identity.job) {
        close_job(open);
        open->is_open = true;
        open->index = record->row.identity.job;
        open->status = is_comparison ? load_compared_tensor(task->inputs[0], open->tensors, error)
                                     : create_job(open, task, record->row.seed, error);
    }
    NZ_TRY(open->status);
    if (is_comparison)
        return measure_tensor(open, task, choice->roles.input, &record->row.point, error);
    nz_tensor *output = worker->options->save_outputs ? &open->output : nullptr;
    nz_point point;
    nz_tensor_free(&open->output);
    NZ_TRY(nz_resolve_choice(choice, task, &open->roles, error));
    NZ_TRY(nz_job_run(open->job, &open->roles.roles, &point, output, error));
    if (output && !open->has_sent_reference) {
        const nz_tensor *reference;
        NZ_TRY(nz_job_reference(open->job, &reference, error));
        record->reference = nz_tensor_borrow(reference);
        open->has_sent_reference = true;
    }
    record->row.point = point;
    record->output = nz_tensor_borrow(&open->output);
    return NZ_OK;
}

bool nz_is_out_of_memory_message(const char *message) {
    return strstr(message, "out of memory") != nullptr;
}

nz_status nz_compute_point(nz_worker *worker, int64_t row, nz_record *record, nz_error *error) {
    const nz_experiment *experiment = worker->experiment;
    const nz_point_index index = nz_get_point_index(experiment, row);
    const nz_task *task = &experiment->tasks[index.task];
    *record = (nz_record){};
    NZ_TRY(nz_check_inputs(experiment, task, error));
    NZ_TRY(nz_describe_row(worker, row, &record->row, error));
    record->row.device = nz_device_name();
    nz_status status =
        run_point(worker, task, &experiment->choices[index.choice], record, &worker->reason);
    NZ_TRY(nz_check_inputs(experiment, task, error));
    if (status == NZ_OK)
        return NZ_OK;
    record->row.error = worker->reason.message;
    if (status == NZ_BAD_INPUT || nz_is_out_of_memory_message(worker->reason.message))
        return NZ_OK;
    /* For example, an audit mismatch or a device error. */
    return nz_report_failure(&record->row, NZ_FAILED, error);
}
