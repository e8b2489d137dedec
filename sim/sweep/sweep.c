/* Running an experiment, with warnings about the settings that had no effect. */
#include "base/scope.h"
#include "sweep/grid.h"
#include "sweep/messages.h"
#include "workload/shapes.h"

/* A format for a role that no workload has changes nothing, so its perfect score would mislead. */
static void warn_unused_roles(const nz_run_options *options, const nz_experiment *experiment) {
    bool is_weight_unused = false, is_bias_unused = false;
    for (int64_t i = 0; i < experiment->choice_count; i++) {
        const nz_choice *choice = &experiment->choices[i];
        is_weight_unused |= !choice->is_single_spec && !nz_format_is_none(choice->roles.weight);
        is_bias_unused |= !nz_format_is_none(choice->roles.bias);
    }
    for (int64_t i = 0; i < experiment->task_count; i++) {
        const nz_task *task = &experiment->tasks[i];
        is_weight_unused &= task->operand_count < 2;
        is_bias_unused &= !task->inputs[task->operand_count];
    }
    if (is_weight_unused)
        nz_emit_notice(options, "no workload has a weight, so the weight formats had no effect");
    if (is_bias_unused)
        nz_emit_notice(options, "no workload has a bias, so the bias formats had no effect");
}

static void warn_unused_accumulators(const nz_run_options *options,
                                     const nz_experiment *experiment) {
    const nz_accumulator_list *list = &experiment->accumulators;
    const char *labels_by_kind[NZ_TENSOR_CORE_SUM + 1] = {};
    for (int64_t i = list->count - 1; i >= 0; i--)
        labels_by_kind[list->at[i].kind] = list->at[i].label;
    for (const nz_task *task = experiment->tasks; task < experiment->tasks + experiment->task_count;
         task++)
        for (int kind = 0; kind < NZ_COUNT(labels_by_kind); kind++)
            if (labels_by_kind[kind] &&
                !nz_op_takes_accumulator(task->workload.op, (nz_accumulator_kind)kind)) {
                nz_emit_notice(
                    options,
                    "workload '%.100s' cannot use the accumulator %.100s; such points sum exactly",
                    task->name, labels_by_kind[kind]);
                return;
            }
}

nz_status nz_sweep(const nz_experiment *experiment, const nz_run_options *options,
                   nz_results **results, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_TRY(nz_run_grid(experiment, options, results, error));
    if (*results) {
        warn_unused_roles(options, experiment);
        warn_unused_accumulators(options, experiment);
    }
    return NZ_OK;
}
