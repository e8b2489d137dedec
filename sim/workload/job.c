/* A job's points: quantize, operate, quantize the output, score. */
#include "backend/memory.h"
#include "base/scope.h"
#include "plan/accumulator/accumulator.h"
#include "workload/expert_operand.h"
#include "workload/memory_location.h"
#include "workload/operand_cache.h"
#include "workload/operation.h"
#include "workload/role_result.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_SLOTS = NZ_MAX_OPERANDS + 1;

/* The slots are the operands, then the bias if there is one. */
struct nz_job {
    nz_workload_shape shape;
    int operands, slots;
    nz_tensor tensors[MAX_SLOTS];
    nz_placement placements[MAX_SLOTS];
    nz_random audit;
    nz_tensor reference; /* dense; binary32 where that is exact, until a caller requests it */
    nz_operand_cache cache;
    nz_tensor caller_input;       /* as it was given; results are returned in its memory */
    nz_tensor returned_reference; /* the reference, in that memory */

    /* The exact sums that simulated accumulators are compared with, for the specs in `formats`. */
    struct {
        nz_text formats;
        nz_tensor sums;
        nz_accumulator_stats stats;
    } exact;

    /* These, and the cache, own the strings of the last point. */
    nz_text route, weight_spec;
    nz_operand output;
    nz_accumulator accumulator;
    nz_accumulator_simulation simulation; /* its configuration borrows the accumulator's formats */
};

static void free_job(nz_job **job) {
    nz_job_free(*job);
}

nz_status nz_job_new(const nz_workload *workload, const nz_operands *operands, nz_job **job,
                     nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(free_job) nz_job *created = calloc(1, sizeof *created);
    if (!created)
        return nz_out_of_memory(error);
    NZ_TRY(nz_resolve_workload(workload, operands, &created->shape, error));
    for (int i = 0; i < operands->count; i++) {
        created->tensors[i] = nz_tensor_borrow(operands->tensors[i]);
        created->placements[i] = created->shape.placements[i];
    }
    created->operands = created->slots = operands->count;
    if (operands->bias) {
        created->tensors[created->slots] = nz_tensor_borrow(operands->bias);
        created->placements[created->slots++] =
            (nz_placement){.axis = -1, .seed = operands->seed, .stream = operands->bias_stream};
    }
    created->audit = (nz_random){.seed = operands->seed, .stream = nz_stream_of("audited outputs")};
    created->caller_input = created->tensors[0];
    NZ_TRY(nz_choose_memory_location(&created->shape, created->tensors, created->slots, error));
    created->cache.limit = nz_get_tensor_backend(created->tensors)->capabilities.workspace_bytes;
    *job = created;
    created = nullptr;
    return NZ_OK;
}

void nz_job_set_cache_limit(nz_job *job, int64_t bytes) {
    job->cache.limit = bytes;
}

static void free_last_point(nz_job *job) {
    nz_text_free(&job->route);
    nz_text_free(&job->weight_spec);
    nz_operand_free(&job->output);
    nz_accumulator_free(&job->accumulator);
}

static void free_exact_sums(nz_job *job) {
    nz_text_free(&job->exact.formats);
    nz_tensor_free(&job->exact.sums);
    memset(&job->exact, 0, sizeof job->exact);
}

void nz_job_free(nz_job *job) {
    if (!job)
        return;
    free_last_point(job);
    free_exact_sums(job);
    nz_cache_clear(&job->cache);
    nz_tensor_free(&job->reference);
    nz_tensor_free(&job->returned_reference);
    for (int slot = 0; slot < job->slots; slot++)
        nz_tensor_free(&job->tensors[slot]);
    free(job);
}

static bool is_simulated(const nz_job *job) {
    return job->accumulator.kind >= NZ_FORMAT_SUM;
}

static const nz_format *get_slot_format(const nz_job *job, const nz_roles *roles, int slot) {
    return slot == 0 ? roles->input : slot < job->operands ? roles->weight : roles->bias;
}

static const char *get_spec(const nz_format *format) {
    return format ? nz_format_spec(format) : "none";
}

static nz_status quantize_and_audit(const nz_job *job, const nz_format *format, const nz_tensor *x,
                                    const nz_placement *placement, nz_operand_options options,
                                    const char *role, nz_operand *operand, nz_error *error) {
    nz_tensor_axes axes = {*placement, job->shape.is_expert_stack};
    return nz_add_error_context(nz_make_audited_operand(format, x, &axes, options, operand, error),
                                error, "the %s", role);
}

/* The planner needs an operand's bit range, unless each value is in so few products that the direct
 * algorithm is used. */
static bool needs_bit_range(const nz_job *job, int slot) {
    double products = (double)nz_tensor_count(&job->shape.output) * (double)job->shape.terms;
    return nz_op_contracts(job->shape.op) && slot < job->operands &&
           products > 10 * (double)nz_tensor_count(&job->tensors[slot]);
}

static bool needs_block_scales(const nz_job *job, int slot) {
    return job->shape.op == NZ_OP_EINSUM && needs_bit_range(job, slot) &&
           nz_get_backend()->capabilities.algorithms & NZ_ALGORITHM_BIT(BLOCK_SUMS);
}

/* Finds each slot's operand in the cache, or quantizes it. With `checked`, new operands are scored
 * and audited. */
static nz_status get_operands(const nz_job *job, nz_operand_cache *cache, const nz_roles *roles,
                              bool checked, const nz_operand **operands, nz_error *error) {
    int found = 0;
    for (int slot = 0; cache->limit > 0 && slot < job->slots; slot++) {
        operands[slot] = nz_cache_find(cache, slot, get_spec(get_slot_format(job, roles, slot)));
        found += operands[slot] != nullptr;
    }
    nz_cache_trim(cache, found); /* first, so that new operands reuse the memory */
    for (int slot = 0; slot < job->slots; slot++) {
        if (operands[slot])
            continue;
        const nz_format *format = get_slot_format(job, roles, slot);
        bool is_bias = slot == job->operands;
        nz_operand_options options = {.factors_out_scales = job->shape.op != NZ_OP_TENSOR &&
                                                            job->shape.op != NZ_OP_RELU && !is_bias,
                                      .finds_bit_range = needs_bit_range(job, slot),
                                      .keeps_block_scales = needs_block_scales(job, slot),
                                      .score = checked,
                                      .audit = checked};
        NZ_SCOPED(nz_operand_free) nz_operand created = {};
        NZ_TRY(quantize_and_audit(job, format, &job->tensors[slot], &job->placements[slot], options,
                                  slot == 0 ? "input"
                                  : is_bias ? "bias"
                                            : "weight",
                                  &created, error));
        if (!(operands[slot] = nz_cache_add(cache, slot, get_spec(format), &created)))
            return nz_out_of_memory(error);
    }
    return NZ_OK;
}

static nz_status run_operation(nz_job *job, const nz_operand *const *operands,
                               nz_accumulator_kind kind, bool audited, nz_text *route,
                               nz_tensor *result, nz_error *error) {
    nz_operation operation = {.shape = &job->shape,
                              .bias = job->slots > job->operands ? &operands[job->operands]->values
                                                                 : nullptr,
                              .blas = kind == NZ_BLAS_SUM,
                              .audit = audited ? &job->audit : nullptr,
                              .route = route,
                              .simulation = kind >= NZ_FORMAT_SUM ? &job->simulation : nullptr};
    for (int i = 0; i < job->operands; i++)
        operation.operands[i] = operands[i];
    NZ_TRY(nz_add_error_context(nz_operate(&operation, result, error), error, "%s",
                                nz_op_names[job->shape.op]));
    return nz_check_text(route, error);
}

/* Makes a dense tensor binary64, and the owner of its memory. */
static nz_status own_as_binary64(nz_tensor *dense, nz_error *error) {
    if (dense->type == NZ_F64 && dense->release)
        return NZ_OK;
    nz_tensor converted;
    NZ_TRY(nz_tensor_new_copy(dense, (nz_copy_options){}, NZ_F64, &converted, error));
    nz_tensor_free(dense);
    *dense = converted;
    return NZ_OK;
}

static nz_status make_reference(nz_job *job, nz_error *error) {
    if (job->reference.data)
        return NZ_OK;
    if (job->shape.op == NZ_OP_TENSOR)
        return nz_tensor_dense(&job->tensors[0], &job->reference, error);
    NZ_SCOPED(nz_cache_clear) nz_operand_cache unquantized = {};
    NZ_SCOPED(nz_text_free) nz_text route = {};
    const nz_operand *operands[MAX_SLOTS] = {};
    NZ_TRY(get_operands(job, &unquantized, &(nz_roles){}, false, operands, error));
    nz_status status =
        run_operation(job, operands, NZ_EXACT_SUM, true, &route, &job->reference, error);
    if (status != NZ_OK)
        nz_tensor_free(&job->reference);
    return nz_add_error_context(status, error, "the reference");
}

nz_status nz_job_reference(nz_job *job, const nz_tensor **reference, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_TRY(make_reference(job, error));
    NZ_TRY(own_as_binary64(&job->reference, error));
    if (!job->returned_reference.data) {
        nz_tensor moved = nz_tensor_borrow(&job->reference);
        NZ_TRY(nz_tensor_move_like(&job->caller_input, &moved, error));
        job->returned_reference = moved;
    }
    *reference = &job->returned_reference;
    return NZ_OK;
}

static nz_status begin_point(nz_job *job, const nz_roles *roles, nz_error *error) {
    free_last_point(job);
    NZ_TRY(nz_check_accessible(job->tensors, error));
    NZ_TRY(nz_accumulator_open(job->shape.op, job->operands, roles, &job->accumulator, error));
    job->simulation =
        (nz_accumulator_simulation){.config = job->accumulator.config, .stats.lsb = INFINITY};
    const nz_placement *output = &job->shape.output_placement;
    nz_random keys = {.seed = output->seed, .stream = output->stream ^ nz_stream_of("accumulator")};
    job->simulation.config.key = nz_random_bits(&keys);
    return NZ_OK;
}

/* Consecutive points of a sweep vary the accumulator fastest, so they share these sums. */
static nz_status cache_exact_sums(nz_job *job, const nz_operand *const *operands, nz_error *error) {
    NZ_SCOPED(nz_text_free) nz_text formats = {};
    NZ_SCOPED(nz_text_free) nz_text route = {};
    bool quantized = false;
    for (int slot = 0; slot < job->slots; slot++) {
        nz_text_add(&formats, "%s\n", operands[slot]->spec);
        quantized |= strcmp(operands[slot]->spec, get_spec(nullptr)) != 0;
    }
    NZ_TRY(nz_check_text(&formats, error));
    if (job->cache.limit > 0 && job->operands <= 2 &&
        strcmp(nz_text_chars(&formats), nz_text_chars(&job->exact.formats)) == 0)
        return NZ_OK;
    free_exact_sums(job);
    if (quantized)
        NZ_TRY(run_operation(job, operands, NZ_EXACT_SUM, true, &route, &job->exact.sums, error));
    job->exact.formats = formats;
    formats = (nz_text){};
    job->simulation.measures_bit_range = true;
    return NZ_OK;
}

/* `result` may borrow an operand's values. */
static nz_status compute_sums(nz_job *job, const nz_roles *roles, bool checked,
                              const nz_operand **operands, nz_tensor *result, nz_error *error) {
    NZ_TRY(get_operands(job, &job->cache, roles, checked, operands, error));
    if (checked && is_simulated(job))
        NZ_TRY(cache_exact_sums(job, operands, error));
    nz_status status =
        run_operation(job, operands, job->accumulator.kind, checked, &job->route, result, error);
    if (status != NZ_OK)
        free_exact_sums(job);
    else if (job->simulation.measures_bit_range)
        job->exact.stats = job->simulation.stats;
    return status;
}

static nz_status describe_sums(const nz_job *job, const nz_tensor *result, nz_sums_result *sums,
                               nz_error *error) {
    if (!is_simulated(job)) {
        *sums = job->accumulator.kind == NZ_BLAS_SUM ? (nz_sums_result){32, NAN, NAN, NAN, NAN, NAN}
                                                     : nz_exact_sums(NAN);
        return NZ_OK;
    }
    nz_accumulator_stats stats = job->exact.stats;
    stats.overflows = job->simulation.stats.overflows;
    return nz_describe_sums(&job->simulation.config, stats, &job->reference,
                            job->exact.sums.data ? &job->exact.sums : &job->reference, result, sums,
                            error);
}

static bool rounds_output(const nz_roles *roles) {
    return !nz_format_is_none(roles->output);
}

static nz_status round_output(nz_job *job, const nz_roles *roles, bool checked, nz_tensor *result,
                              nz_error *error) {
    if (!rounds_output(roles))
        return NZ_OK;
    NZ_TRY(own_as_binary64(result, error));
    NZ_TRY(quantize_and_audit(job, roles->output, result, &job->shape.output_placement,
                              (nz_operand_options){.score = checked, .audit = checked}, "output",
                              &job->output, error));
    if (job->output.values.data != result->data) {
        nz_tensor_free(result);
        *result = nz_tensor_take(&job->output.values);
    }
    return NZ_OK;
}

static nz_status describe_roles(nz_job *job, const nz_roles *roles, const nz_operand **operands,
                                const nz_tensor *result, nz_point *point, nz_error *error) {
    int count = job->operands;
    nz_text_add(&job->weight_spec, "%s", get_spec(roles->weight));
    NZ_TRY(nz_check_text(&job->weight_spec, error));
    NZ_TRY(nz_describe_role(job->tensors, operands, 1, nullptr, &point->input, error));
    NZ_TRY(nz_describe_role(job->tensors + 1, operands + 1, count - 1,
                            nz_text_chars(&job->weight_spec), &point->weight, error));
    NZ_TRY(nz_describe_role(job->tensors + count, operands + count, job->slots - count, nullptr,
                            &point->bias, error));
    if (job->output.spec)
        return nz_describe_role(result, &(const nz_operand *){&job->output}, 1, nullptr,
                                &point->output, error);
    /* An unquantized output has no error, so skip the pass that would score it against itself. */
    point->output = (nz_role_result){"none",
                                     64,
                                     {.count = point->stats.count,
                                      .scored = point->stats.scored,
                                      .sqnr_db = INFINITY,
                                      .cosine = 1,
                                      .nonfinite = point->stats.nonfinite}};
    return NZ_OK;
}

static nz_status return_output(const nz_job *job, nz_tensor *result, nz_tensor *output,
                               nz_error *error) {
    NZ_TRY(own_as_binary64(result, error));
    NZ_TRY(nz_tensor_move_like(&job->caller_input, result, error));
    *output = nz_tensor_take(result);
    return NZ_OK;
}

nz_status nz_job_run(nz_job *job, const nz_roles *roles, nz_point *point, nz_tensor *output,
                     nz_error *error) {
    NZ_ENTRY_SCOPE;
    roles = roles ? roles : &(nz_roles){};
    NZ_TRY(begin_point(job, roles, error));
    NZ_TRY(make_reference(job, error));
    double start = omp_get_wtime();
    const nz_operand *operands[MAX_SLOTS] = {};
    NZ_SCOPED(nz_tensor_free) nz_tensor result = {};
    NZ_TRY(compute_sums(job, roles, true, operands, &result, error));
    NZ_TRY(describe_sums(job, &result, &point->sums, error));
    if (job->accumulator.kind == NZ_EXACT_SUM || !rounds_output(roles))
        NZ_TRY(nz_score_with_rows(&job->reference, &result, &point->stats,
                                  rounds_output(roles) ? nullptr : &point->rows, error));
    if (job->accumulator.kind == NZ_EXACT_SUM)
        point->sums.exact_sqnr_db = point->stats.sqnr_db;
    NZ_TRY(round_output(job, roles, true, &result, error));
    if (rounds_output(roles))
        NZ_TRY(nz_score_with_rows(&job->reference, &result, &point->stats, &point->rows, error));
    NZ_TRY(describe_roles(job, roles, operands, &result, point, error));
    point->accumulator = job->accumulator.spec;
    point->terms = job->shape.terms;
    point->route = nz_text_chars(&job->route);
    point->seconds = omp_get_wtime() - start;
    return output ? return_output(job, &result, output, error) : NZ_OK;
}

nz_status nz_compute(const nz_workload *workload, const nz_operands *operands,
                     const nz_roles *roles, nz_tensor *output, nz_error *error) {
    NZ_ENTRY_SCOPE;
    roles = roles ? roles : &(nz_roles){};
    NZ_SCOPED(free_job) nz_job *job = nullptr;
    NZ_TRY(nz_job_new(workload, operands, &job, error));
    const nz_operand *quantized[MAX_SLOTS] = {};
    NZ_SCOPED(nz_tensor_free) nz_tensor result = {};
    NZ_TRY(begin_point(job, roles, error));
    NZ_TRY(compute_sums(job, roles, false, quantized, &result, error));
    NZ_TRY(round_output(job, roles, false, &result, error));
    return return_output(job, &result, output, error);
}
