/* Prints a sweep's plan, and estimates of its time and memory. */
#include "base/scope.h"
#include "base/threads.h"
#include "sweep/grid.h"
#include "sweep/messages.h"
#include "workload/shapes.h"

#include <math.h>
#include <omp.h>

static void print_task(FILE *out, const nz_task *task) {
    nz_operands operands = nz_get_task_operands(task);
    nz_tensor output = {};
    (void)nz_workload_check(&task->workload, &operands, &output,
                            nullptr); /* validated during parsing */
    fputs("  ", out);
    nz_print_escaped(out, task->name);
    fprintf(out, ": %s", nz_op_names[task->workload.op]);
    for (int i = 0; i < operands.count; i++)
        fprintf(out, " %s", nz_shape_to_text(operands.tensors[i]).chars);
    if (operands.bias)
        fprintf(out, " + %s", nz_shape_to_text(operands.bias).chars);
    fprintf(out, " -> %s\n", nz_shape_to_text(&output).chars);
}

static void print_line(void *out, const char *line) {
    fprintf(out, "%s\n", line);
}

void nz_print_plan(FILE *out, const nz_experiment *experiment) {
    NZ_ENTRY_SCOPE;
    fputs("workloads:\n", out);
    for (int64_t i = 0; i < experiment->task_count; i++)
        print_task(out, &experiment->tasks[i]);
    fputs("formats:\n", out);
    for (int64_t i = 0; i < experiment->choice_count; i++) {
        fputs("  ", out);
        nz_print_escaped(out, experiment->choices[i].label);
        fputc('\n', out);
    }
    fprintf(out, "%s: %s x %s x %s\n",
            nz_format_count(nz_get_point_count(experiment), "point").chars,
            nz_format_count(experiment->task_count, "workload").chars,
            nz_format_count(experiment->choice_count, "format").chars,
            nz_format_count(experiment->seed_count, "seed").chars);
    nz_emit_skipped_notices(&(nz_run_options){.notice = print_line, .context = out},
                            &experiment->formats.skipped);
}

/* The size of one point. */
typedef struct {
    double operands, outputs; /* values */
    double products;
} point_size;

static point_size get_point_size(const nz_workload *workload, const nz_operands *operands) {
    nz_workload_shape shape = {};
    (void)nz_resolve_workload(workload, operands, &shape, nullptr); /* validated during parsing */
    point_size size = {.outputs = (double)nz_tensor_count(&shape.output)};
    for (int i = 0; i < operands->count; i++)
        size.operands += (double)nz_tensor_count(operands->tensors[i]);
    if (nz_op_contracts(workload->op) && size.outputs > 0)
        size.products = workload->op == NZ_OP_EINSUM ? shape.einsum.product_count
                                                     : size.outputs * (double)shape.terms;
    return size;
}

/* Seconds per point, per value read or written, and per product. */
typedef struct {
    double point, value, product;
} cost_model;

static double estimate_seconds(cost_model cost, point_size size) {
    return cost.point + cost.value * (size.operands + size.outputs) + cost.product * size.products;
}

static void free_job(nz_job **job) {
    nz_job_free(*job);
}

/* Returns the minimum time of two runs of a matrix product or ReLU on a `rows` x `columns` view
 * of `data`, or NaN if the formats are incompatible with that shape. */
static double time_point(const nz_roles *roles, const nz_tensor *data, nz_op op, int64_t rows,
                         int64_t columns, point_size *size) {
    nz_tensor x = nz_tensor_view(data->data, data->type, 2, (int64_t[]){rows, columns});
    nz_workload workload = {.op = op, .equation = op == NZ_OP_EINSUM ? "mk,nk" : nullptr};
    nz_operands operands = {.count = op == NZ_OP_EINSUM ? 2 : 1, .tensors = {&x, &x}};
    NZ_SCOPED(free_job) nz_job *job = nullptr;
    nz_point point;
    *size = get_point_size(&workload, &operands);
    if (nz_job_new(&workload, &operands, &job, nullptr) != NZ_OK)
        return NAN;
    nz_job_set_cache_limit(job, 0);
    double min_seconds = INFINITY;
    for (int trial = 0; trial < 2; trial++) {
        if (nz_job_run(job, roles, &point, nullptr, nullptr) != NZ_OK)
            return NAN;
        min_seconds = fmin(min_seconds, point.seconds);
    }
    return min_seconds;
}

constexpr int TRIAL_SIDE = 512;
constexpr int TRIAL_FORMAT_COUNT = 12;

static cost_model measure_costs(const nz_roles *roles, const nz_tensor *data, bool has_products) {
    point_size size;
    cost_model cost = {
        .point = time_point(roles, data, has_products ? NZ_OP_EINSUM : NZ_OP_RELU, 4, 4, &size)};
    double seconds = time_point(roles, data, NZ_OP_RELU, TRIAL_SIDE, TRIAL_SIDE, &size);
    cost.value = fmax(seconds - cost.point, seconds / 2) / (size.operands + size.outputs);
    if (has_products) {
        seconds = time_point(roles, data, NZ_OP_EINSUM, TRIAL_SIDE / 2, TRIAL_SIDE, &size);
        cost.product = fmax(seconds - estimate_seconds(cost, size), seconds / 4) / size.products;
    }
    return cost;
}

/* The mean over a stratified sample of the formats, or `unquantized` if none fits the trial
 * shape. */
static cost_model measure_mean_costs(const nz_experiment *experiment, const nz_tensor *data,
                                     bool has_products, cost_model unquantized) {
    cost_model sum = {};
    int64_t trials = NZ_MIN(experiment->choice_count, TRIAL_FORMAT_COUNT), measured = 0;
    for (int64_t i = 0; i < trials; i++) {
        /* The last term avoids aliasing with a role whose format alternates. */
        int64_t first = i * experiment->choice_count / trials;
        int64_t index = first + i % ((i + 1) * experiment->choice_count / trials - first);
        NZ_SCOPED(nz_task_roles_free) nz_task_roles resolved = {};
        if (nz_resolve_choice(&experiment->choices[index], experiment->tasks, &resolved, nullptr) !=
            NZ_OK)
            continue;
        cost_model cost = measure_costs(&resolved.roles, data, has_products);
        if (isnan(cost.point + cost.value + cost.product))
            continue;
        sum = (cost_model){sum.point + cost.point, sum.value + cost.value,
                           sum.product + cost.product};
        measured++;
    }
    double count = (double)measured;
    return measured ? (cost_model){sum.point / count, sum.value / count, sum.product / count}
                    : unquantized;
}

/* The original and quantized operands, the reference, the output and the job's caches. */
static double estimate_bytes(point_size size) {
    const double program = 30e6, caches = 180e6;
    double tensors = 12 * size.operands + 16 * size.outputs;
    return program + tensors + fmin(2 * tensors, caches);
}

typedef struct {
    double seconds, bytes;
    int64_t points;
} run_estimate;

static run_estimate estimate_run(const nz_experiment *experiment, const nz_run_options *options,
                                 cost_model point_costs, cost_model job_costs) {
    run_estimate estimate = {};
    for (int64_t task = 0; task < experiment->task_count; task++) {
        nz_operands operands = nz_get_task_operands(&experiment->tasks[task]);
        point_size size = get_point_size(&experiment->tasks[task].workload, &operands);
        for (int64_t seed = 0; seed < experiment->seed_count; seed++) {
            int64_t points = 0;
            for (int64_t choice = 0; choice < experiment->choice_count; choice++)
                points += nz_is_in_shard(experiment, (nz_point_index){task, choice, seed}, options);
            if (points == 0)
                continue;
            estimate.points += points;
            estimate.seconds += estimate_seconds(job_costs, size) +
                                (double)points * estimate_seconds(point_costs, size);
            estimate.bytes = fmax(estimate.bytes, estimate_bytes(size));
        }
    }
    const double bytes_per_row = 2500;
    estimate.bytes += bytes_per_row * (double)estimate.points;
    return estimate;
}

static void print_quantity(FILE *out, double value, const char *const *units, const double *steps) {
    for (; units[1] && value >= 2 * *steps; units++)
        value /= *steps++;
    fprintf(out, "%.*f %s", value < 9.95, fmax(value, 0.1), *units);
}

nz_status nz_print_estimate(FILE *out, const nz_experiment *experiment,
                            const nz_run_options *options, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_TRY(nz_check_shard(options, error));
    bool has_products = false;
    for (int64_t i = 0; i < experiment->task_count; i++)
        has_products |= nz_op_contracts(experiment->tasks[i].workload.op);
    NZ_SCOPED(nz_tensor_free) nz_tensor data = {};
    double start = omp_get_wtime();
    NZ_TRY(nz_generate(&(nz_distribution){.scale = 1}, 2, (int64_t[]){TRIAL_SIDE, TRIAL_SIDE}, 0,
                       "trial", &data, error));
    double sampling_seconds = (omp_get_wtime() - start) / (TRIAL_SIDE * TRIAL_SIDE);
    cost_model job_costs = measure_costs(&(nz_roles){}, &data, has_products);
    cost_model point_costs = measure_mean_costs(experiment, &data, has_products, job_costs);
    job_costs.value += sampling_seconds / 2; /* about half of the values are operands */
    run_estimate estimate = estimate_run(experiment, options, point_costs, job_costs);
    if (options->shards)
        fprintf(out, "shard %lld/%lld: %s\n", (long long)options->shard, (long long)options->shards,
                nz_format_count(estimate.points, "point").chars);
    fputs("memory: about ", out);
    print_quantity(out, estimate.bytes / 1e6, (const char *[]){"MB", "GB", "TB", nullptr},
                   (double[]){1000, 1000});
    fputs("\ntime: roughly ", out);
    print_quantity(out, estimate.seconds,
                   (const char *[]){"s", "minutes", "hours", "days", nullptr},
                   (double[]){60, 60, 24});
    fprintf(out, " on %s with %s, from a short trial\n", nz_device_name(),
            nz_format_count(nz_get_thread_count(), "thread").chars);
    return NZ_OK;
}
