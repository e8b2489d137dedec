/* The `formats` of an experiment: specs, combinations of roles, and MASE configurations. */
#include "format/spec.h"
#include "sweep/experiment.h"

#include <string.h>

static const char *const role_keys[] = {"input",  "weight",      "bias",
                                        "output", "accumulator", nullptr};
static const char *const mase_key[] = {"mase", nullptr};
constexpr int ACCUMULATOR = NZ_ROLES; /* its index in `role_keys` */

/* A range of the experiment's formats or accumulators. It is empty for an unspecified role. */
typedef struct {
    int64_t first, count;
} index_range;

static nz_status read_specs(nz_experiment *experiment, const nz_node *specs, int role,
                            index_range *range, nz_error *error) {
    nz_format_list *formats = &experiment->formats;
    const int64_t *count = role == ACCUMULATOR ? &experiment->accumulators.count : &formats->count;
    range->first = *count;
    NZ_TRY(nz_check_item_count(specs, 1, NZ_MAX_POINT_COUNT, error));
    for (int64_t i = 0; i < nz_get_item_count(specs); i++) {
        const nz_node *item = nz_get_item(specs, i);
        const char *pattern = "none", *directory = experiment->directory;
        if (item->kind != NZ_NULL_NODE || role == ACCUMULATOR)
            NZ_TRY(nz_read_text(item, &pattern, error));
        nz_status status = role == ACCUMULATOR
                               ? nz_accumulator_list_add(&experiment->accumulators, pattern,
                                                         directory, &formats->skipped, error)
                               : nz_format_list_add(formats, pattern, directory, error);
        NZ_TRY(nz_add_node_context(item, status, error));
        NZ_TRY(nz_check_point_count((double)*count, item, error));
    }
    range->count = *count - range->first;
    return NZ_OK;
}

static nz_status check_added_count(const nz_experiment *experiment, const nz_node *entry,
                                   double count, nz_error *error) {
    const double job_count = (double)(experiment->task_count * experiment->seed_count);
    return nz_check_point_count(((double)experiment->choice_count + count) * job_count, entry,
                                error);
}

static nz_status add_choice(nz_experiment *experiment, const nz_choice *choice, nz_error *error) {
    return NZ_APPEND(&experiment->arena, experiment->choices, experiment->choice_count, choice,
                     error);
}

static nz_status read_single_spec(nz_experiment *experiment, const nz_node *entry,
                                  nz_error *error) {
    index_range range;
    NZ_TRY(read_specs(experiment, entry, NZ_INPUT, &range, error));
    NZ_TRY(check_added_count(experiment, entry, (double)range.count, error));
    for (int64_t i = 0; i < range.count; i++) {
        const nz_format *format = experiment->formats.formats[range.first + i];
        const nz_choice choice = {.label = nz_format_label(format),
                                  .roles = {.input = format, .weight = format},
                                  .is_single_spec = true};
        NZ_TRY(add_choice(experiment, &choice, error));
    }
    return NZ_OK;
}

/* Checks that the accumulator's hardware supports the choice's operand formats in every task. */
static nz_status check_hardware(const nz_experiment *experiment, const nz_choice *choice,
                                nz_error *error) {
    NZ_SCOPED(nz_task_roles_free) nz_task_roles resolved = {};
    for (int64_t i = 0; i < experiment->task_count; i++) {
        const nz_task *task = &experiment->tasks[i];
        NZ_TRY(nz_resolve_choice(choice, task, &resolved, error));
        NZ_SCOPED(nz_accumulator_free) nz_accumulator accumulator = {};
        NZ_TRY(nz_add_error_context(nz_accumulator_open(task->workload.op, task->operand_count,
                                                        &resolved.roles, &accumulator, error),
                                    error, "workload '%.80s'", task->name));
    }
    return NZ_OK;
}

static nz_roles make_roles(nz_format *const formats[NZ_ROLES], const char *accumulator) {
    return (nz_roles){formats[NZ_INPUT], formats[NZ_WEIGHT], formats[NZ_BIAS], formats[NZ_OUTPUT],
                      accumulator};
}

/* Sets the roles and the label of a choice whose `mase` is set. */
static nz_status fill_choice(nz_arena *arena, nz_format *const formats[NZ_ROLES],
                             const nz_accumulator *accumulator, nz_choice *choice,
                             nz_error *error) {
    choice->roles = make_roles(formats, accumulator->spec);
    NZ_SCOPED(nz_text_free) nz_text label = {};
    if (choice->mase)
        nz_mase_label(choice->mase, &label);
    for (int role = 0; role <= ACCUMULATOR; role++)
        if (role == ACCUMULATOR ? accumulator->spec != nullptr : formats[role] != nullptr)
            nz_text_add(&label, "%s%s=%s", label.length ? " " : "", role_keys[role],
                        role == ACCUMULATOR ? accumulator->label : nz_format_label(formats[role]));
    if (!label.length)
        nz_text_add(&label, "none");
    return nz_arena_copy_text(arena, &label, &choice->label, error);
}

/* The Cartesian product of the roles' formats and the accumulators, the last varying fastest. */
static nz_status read_combinations(nz_experiment *experiment, const nz_node *entry,
                                   const nz_mase_config *mase, nz_error *error) {
    index_range ranges[ACCUMULATOR + 1];
    double count = 1;
    for (int role = 0; role <= ACCUMULATOR; role++) {
        NZ_TRY(read_specs(experiment, nz_find_key(entry, role_keys[role]), role, &ranges[role],
                          error));
        count *= (double)NZ_MAX(ranges[role].count, 1);
    }
    NZ_TRY(check_added_count(experiment, entry, count, error));
    const int64_t initial_count = experiment->choice_count;
    for (int64_t i = 0; i < (int64_t)count; i++) {
        nz_format *formats[NZ_ROLES] = {};
        nz_accumulator accumulator = {};
        for (int64_t role = ACCUMULATOR, rest = i; role >= 0; role--) {
            if (ranges[role].count == 0)
                continue;
            const int64_t index = ranges[role].first + rest % ranges[role].count;
            rest /= ranges[role].count;
            if (role == ACCUMULATOR)
                accumulator = experiment->accumulators.at[index];
            else
                formats[role] = experiment->formats.formats[index];
        }
        nz_choice choice = {.mase = mase};
        NZ_TRY(fill_choice(&experiment->arena, formats, &accumulator, &choice, error));
        nz_status status = accumulator.kind == NZ_TENSOR_CORE_SUM
                               ? check_hardware(experiment, &choice, error)
                               : NZ_OK;
        const bool is_last_candidate =
            experiment->choice_count == initial_count && i + 1 == (int64_t)count;
        if (status == NZ_OK)
            NZ_TRY(add_choice(experiment, &choice, error));
        else if (status == NZ_FAILED || is_last_candidate)
            return nz_add_node_context(nz_find_key(entry, "accumulator"), status, error);
        else {
            (void)nz_add_error_context(status, error, "%s", choice.label);
            nz_record_skipped(&experiment->formats.skipped, error);
        }
    }
    return NZ_OK;
}

/* Leaves `*value` unchanged for a null value. */
static nz_status read_mase_value(nz_arena *arena, const nz_node *node, const char **value,
                                 nz_error *error) {
    bool flag = false;
    /* A configuration pasted from Python has None, and one from MASE's TOML files has NA. */
    if (node->kind == NZ_NULL_NODE || strcmp(node->text, "None") == 0 ||
        strcmp(node->text, "NA") == 0 || nz_get_item_count(node) == 0)
        return NZ_OK;
    if (nz_read_flag(node, &flag, nullptr) == NZ_OK) {
        *value = flag ? "true" : "false";
        return NZ_OK;
    }
    NZ_SCOPED(nz_text_free) nz_text text = {};
    for (int64_t i = 0; i < nz_get_item_count(node); i++) {
        const char *item = "";
        NZ_TRY(nz_read_text(nz_get_item(node, i), &item, error));
        double number; /* pandas turns 8 into 8.0 in a column that has missing values */
        nz_text_add(&text, "%s%s", i ? "x" : "",
                    nz_parse_double(item, &number) ? nz_number_to_text(number).chars : item);
    }
    return nz_arena_copy_text(arena, &text, value, error);
}

static nz_status read_mase(nz_experiment *experiment, const nz_node *entry, const nz_node *layer,
                           nz_error *error) {
    NZ_TRY(nz_check_keys(entry, mase_key, role_keys + ACCUMULATOR, error));
    if (layer->kind != NZ_MAP_NODE)
        return nz_reject_value(
            layer, "indented keys, or a map such as {name: integer, weight_width: 8}", error);
    nz_mase_config *config;
    nz_mase_setting *settings;
    NZ_TRY(NZ_ALLOCATE(&experiment->arena, config, 1, error));
    NZ_TRY(NZ_ALLOCATE(&experiment->arena, settings, layer->count, error));
    *config = (nz_mase_config){settings, layer->count};
    for (int64_t i = 0; i < layer->count; i++) {
        const nz_node *node = &layer->items[i];
        settings[i].key = node->key;
        NZ_TRY(read_mase_value(&experiment->arena, node, &settings[i].value, error));
        NZ_TRY(nz_add_node_context(node, nz_mase_check_setting(&settings[i], error), error));
    }
    NZ_SCOPED(nz_task_roles_free) nz_task_roles resolved = {};
    const nz_choice choice = {.mase = config};
    for (int64_t i = 0; i < experiment->task_count; i++)
        NZ_TRY(nz_add_node_context(
            layer, nz_resolve_choice(&choice, &experiment->tasks[i], &resolved, error), error));
    return read_combinations(experiment, entry, config, error);
}

static nz_status read_entry(nz_experiment *experiment, const nz_node *entry, nz_error *error) {
    if (entry->kind == NZ_NULL_NODE || (entry->kind == NZ_MAP_NODE && entry->count == 0))
        return nz_reject_node(entry, error, "an entry is empty; write none for no quantization");
    if (entry->kind != NZ_MAP_NODE)
        return read_single_spec(experiment, entry, error);
    for (int64_t i = 0; i < entry->count; i++)
        if (strcmp(entry->items[i].key, "mase") == 0)
            return read_mase(experiment, entry, &entry->items[i], error);
    const nz_node *first = &entry->items[0];
    nz_status status = nz_check_keys(entry, role_keys, mase_key, error);
    if (status != NZ_OK && entry->count == 1 && first->text[strcspn(first->text, ":=")] == '=')
        return nz_reject_node(first, error,
                              "YAML reads a colon and a space as a map; write \"%s:%s\"",
                              first->key, first->text);
    NZ_TRY(status);
    return read_combinations(experiment, entry, nullptr, error);
}

nz_status nz_read_choices(nz_experiment *experiment, const nz_node *formats, nz_error *error) {
    NZ_TRY(nz_check_item_count(formats, 1, NZ_MAX_POINT_COUNT, error));
    for (int64_t i = 0; i < nz_get_item_count(formats); i++)
        NZ_TRY(read_entry(experiment, nz_get_item(formats, i), error));
    return NZ_OK;
}

nz_status nz_resolve_choice(const nz_choice *choice, const nz_task *task, nz_task_roles *resolved,
                            nz_error *error) {
    nz_task_roles_free(resolved);
    *resolved = (nz_task_roles){.roles = choice->roles};
    if (!choice->mase)
        return NZ_OK;
    const nz_input *inputs[] = {task->inputs[0],
                                task->operand_count > 1 ? task->inputs[1] : nullptr,
                                task->inputs[task->operand_count]};
    for (int role = 0; role < NZ_ROLES; role++) {
        if (role != NZ_OUTPUT && !inputs[role])
            continue;
        int rank = role == NZ_OUTPUT ? task->output_rank : inputs[role]->layout->rank;
        NZ_SCOPED(nz_text_free) nz_text spec = {};
        NZ_TRY(nz_mase_spec(choice->mase, task->workload.op, role, rank, &spec, error));
        NZ_TRY(nz_check_text(&spec, error));
        if (spec.length)
            NZ_TRY(nz_add_error_context(nz_format_parse(spec.chars, &resolved->owned[role], error),
                                        error, "%s", role_keys[role]));
    }
    resolved->roles = make_roles(resolved->owned, choice->roles.accumulator);
    return NZ_OK;
}

void nz_task_roles_free(nz_task_roles *resolved) {
    for (int role = 0; role < NZ_ROLES; role++)
        nz_format_free(resolved->owned[role]);
}
