/* Finds, from shapes alone, the points whose formats are incompatible with their tensors. */
#include "base/scope.h"
#include "quantize/operand.h"
#include "sweep/experiment.h"
#include "sweep/messages.h"
#include "workload/shapes.h"

static nz_status check_point(const nz_task *task, const nz_operands *operands,
                             const nz_workload_shape *shape, const nz_choice *choice,
                             nz_error *error) {
    NZ_SCOPED(nz_task_roles_free) nz_task_roles resolved = {};
    const nz_roles *roles = &resolved.roles;
    NZ_TRY(nz_resolve_choice(choice, task, &resolved, error));
    for (int i = 0; i < operands->count; i++)
        NZ_TRY(nz_check_format_compatibility(i ? roles->weight : roles->input, operands->tensors[i],
                                             &shape->placements[i], error));
    NZ_TRY(nz_check_format_compatibility(roles->bias, operands->bias, nullptr, error));
    return nz_check_format_compatibility(roles->output, &shape->output, &shape->output_placement,
                                         error);
}

nz_status nz_experiment_check_fit(const nz_experiment *experiment, nz_error *error) {
    NZ_ENTRY_SCOPE;
    int64_t incompatible_count = 0;
    const char *first_workload = "", *first_format = "";
    for (const nz_task *task = experiment->tasks; task < experiment->tasks + experiment->task_count;
         task++) {
        nz_operands operands = nz_get_task_operands(task);
        nz_workload_shape shape = {};
        NZ_TRY(nz_resolve_workload(&task->workload, &operands, &shape, error));
        for (int64_t i = 0; i < experiment->choice_count; i++) {
            const nz_choice *choice = &experiment->choices[i];
            if (check_point(task, &operands, &shape, choice,
                            incompatible_count ? nullptr : error) == NZ_OK)
                continue;
            if (incompatible_count++ == 0) {
                first_workload = task->name;
                first_format = choice->label;
            }
        }
    }
    if (incompatible_count == 0)
        return NZ_OK;
    return nz_add_error_context(
        NZ_BAD_INPUT, error, "%s would fail, the first being workload '%.200s' in %.200s",
        nz_format_count(incompatible_count * experiment->seed_count, "point").chars, first_workload,
        first_format);
}
