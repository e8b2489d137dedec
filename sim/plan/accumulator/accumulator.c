#include "plan/accumulator/stage_spec.h"

#include "base/memory.h"
#include "base/scope.h"
#include "format/registry.h"
#include "presets.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static const nz_parameter order_key = {"order",      NZ_CHOICE, 0, 0, "sequential|pairwise",
                                       "sequential", ""};

static nz_status check_name(const char *name, nz_error *error) {
    static const char *const known_names[] = {
        "exact",    "blas",    "tensor_core",    "binary32", "binary16",
        "bfloat16", "integer", "minifloat_ieee", "posit",    "any other unscaled element format"};
    if (nz_preset_name(name))
        return NZ_OK;
    const nz_family *family;
    NZ_TRY(nz_find_family(name, &family, error));
    if (family)
        return NZ_OK;
    if (nz_is_gpu_name(name))
        return nz_bad_input(error, "'%s' names a GPU: expected tensor_core:gpu=%s", name, name);
    if (fnmatch("int[1-9]*([0-9])", name, FNM_EXTMATCH) == 0)
        return nz_bad_input(error,
                            "unknown name '%.20s': expected integer:width=%.20s (which needs a "
                            "frac_width to hold fractions)",
                            name, name + strlen("int"));
    return nz_reject_unknown_name(error, "name", name, known_names, NZ_COUNT(known_names));
}

/* Catches misspelt accumulator keys, for which the format's error would suggest only its own
 * keys. */
static nz_status check_accumulator_keys(const nz_spec *spec, nz_error *error) {
    static const char *const key_names[] = {"product", "order", "chunk", "outer"};
    for (const nz_spec_entry *pair = spec->pairs; pair < spec->pairs + spec->count; pair++)
        for (int i = 0; !pair->used && i < NZ_COUNT(key_names); i++)
            if (strncmp(pair->key, key_names[i], strlen(key_names[i])) == 0)
                return nz_bad_input(error, "unknown parameter '%.80s'; did you mean '%s'?",
                                    pair->key, key_names[i]);
    return NZ_OK;
}

static nz_status parse_format_accumulator(nz_spec *spec, nz_accumulator_config *config,
                                          nz_text *canonical, nz_error *error) {
    nz_stage *stages = config->stages;
    NZ_TRY(check_name(spec->name, error));
    nz_argument order;
    NZ_TRY(nz_consume_argument(spec, &order_key, &order, error));
    config->order = order.number > 0 ? NZ_PAIRWISE : NZ_SEQUENTIAL;
    const nz_spec_entry *product = nz_spec_consume_key(spec, "product");
    if (product && nz_find_choice_index("none|exact", product->value) < 0)
        NZ_TRY(nz_read_stage(spec, "product", product->value, &stages[NZ_PRODUCT_STAGE], error));
    NZ_TRY(nz_parse_chunk_keys(spec, config, error));
    NZ_TRY(check_accumulator_keys(spec, error));
    NZ_TRY(nz_parse_stage(spec, &stages[NZ_SUM_STAGE], error));
    stages[NZ_MERGE_STAGE] = stages[NZ_SUM_STAGE];
    nz_format_retain(stages[NZ_SUM_STAGE].format);

    nz_write_stage(canonical, &stages[NZ_SUM_STAGE]);
    nz_write_inner_stage(canonical, "product", &stages[NZ_PRODUCT_STAGE]);
    nz_text_add(canonical, ",order=");
    nz_write_value(canonical, &order_key, &order);
    nz_write_chunk_keys(canonical, config);
    return NZ_OK;
}

static nz_status parse_accumulator(const char *text, nz_spec *spec, nz_accumulator *accumulator,
                                   nz_error *error) {
    NZ_TRY(nz_spec_read(text, spec, error));
    NZ_SCOPED(nz_text_free) nz_text canonical = {};
    bool blas = strcmp(spec->name, "blas") == 0;
    if (blas || nz_find_choice_index("exact|" NZ_NO_FORMAT, spec->name) >= 0) {
        if (spec->count > 0)
            return nz_bad_input(error, "%s takes no keys, but has '%.80s'", spec->name,
                                spec->pairs->key);
        accumulator->kind = blas ? NZ_BLAS_SUM : NZ_EXACT_SUM;
        nz_text_add(&canonical, "%s", blas ? "blas" : "exact");
    } else if (strcmp(spec->name, "tensor_core") == 0) {
        accumulator->kind = NZ_TENSOR_CORE_SUM;
        NZ_TRY(nz_parse_tensor_core(spec, accumulator, &canonical, error));
    } else {
        accumulator->kind = NZ_FORMAT_SUM;
        NZ_TRY(parse_format_accumulator(spec, &accumulator->config, &canonical, error));
    }
    accumulator->spec = nz_text_take(&canonical);
    accumulator->label = nz_spec_label(spec);
    return accumulator->spec && accumulator->label ? NZ_OK : nz_out_of_memory(error);
}

/* Removes the "format '...'" prefix where it would repeat the accumulator's spec. */
static void drop_format_context(const char *text, nz_error *error) {
    nz_error context;
    nz_set_message(&context, "format '%.120s': ", text);
    size_t length = strlen(context.message);
    if (error && strncmp(error->message, context.message, length) == 0)
        nz_set_message(error, "%s", error->message + length);
}

/* A nullptr `text` means `exact`. `directory` and `impossible` are as for nz_format_build. */
static nz_status build_accumulator(const char *text, const char *directory,
                                   nz_accumulator *accumulator, bool *impossible, nz_error *error) {
    NZ_SCOPED(nz_spec_free) nz_spec spec = {.directory = directory, .impossible = impossible};
    *accumulator = (nz_accumulator){};
    text = text ? text : "exact";
    nz_status status = parse_accumulator(text, &spec, accumulator, error);
    if (status != NZ_OK) {
        nz_accumulator_free(accumulator);
        drop_format_context(text, error);
    }
    return nz_add_error_context(status, error, "accumulator '%.120s'", text);
}

nz_status nz_accumulator_check(const char *accumulator, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_accumulator_free) nz_accumulator parsed = {};
    return build_accumulator(accumulator, nullptr, &parsed, &(bool){false}, error);
}

bool nz_op_takes_accumulator(nz_op op, nz_accumulator_kind kind) {
    bool averages = op == NZ_OP_AVG_POOL || op == NZ_OP_ADAPTIVE_AVG_POOL;
    return op == NZ_OP_EINSUM || op == NZ_OP_CONV || kind == NZ_EXACT_SUM ||
           (averages && kind == NZ_FORMAT_SUM);
}

nz_status nz_accumulator_open(nz_op op, int operand_count, const nz_roles *roles,
                              nz_accumulator *accumulator, nz_error *error) {
    NZ_TRY(build_accumulator(roles->accumulator, nullptr, accumulator, &(bool){false}, error));
    if (!nz_op_takes_accumulator(op, accumulator->kind)) {
        nz_accumulator_free(accumulator);
        return build_accumulator(nullptr, nullptr, accumulator, &(bool){false}, error);
    }
    if (accumulator->kind != NZ_TENSOR_CORE_SUM)
        return NZ_OK;
    if (operand_count != 2)
        return nz_bad_input(error, "tensor_core: the workload has %d operands: expected 2",
                            operand_count);
    return nz_add_error_context(nz_configure_tensor_core(accumulator, roles, error), error,
                                "tensor_core");
}

void nz_accumulator_free(nz_accumulator *accumulator) {
    for (int stage = 0; stage < NZ_STAGES; stage++)
        nz_format_free(accumulator->config.stages[stage].format);
    free(accumulator->spec);
    free(accumulator->label);
    *accumulator = (nz_accumulator){};
}

static nz_status add_to_list(void *context, const char *spec, const char *directory,
                             bool *impossible, nz_error *error) {
    nz_accumulator_list *list = context;
    if (!nz_grow_array(&list->at, list->count, sizeof *list->at))
        return nz_out_of_memory(error);
    NZ_TRY(build_accumulator(spec, directory, &list->at[list->count], impossible, error));
    list->count++;
    return NZ_OK;
}

nz_status nz_accumulator_list_add(nz_accumulator_list *list, const char *pattern,
                                  const char *directory, nz_skipped *skipped, nz_error *error) {
    return nz_for_each_spec("accumulator", pattern, directory, add_to_list, list, skipped, error);
}

void nz_accumulator_list_free(nz_accumulator_list *list) {
    for (int64_t i = 0; i < list->count; i++)
        nz_accumulator_free(&list->at[i]);
    free(list->at);
    *list = (nz_accumulator_list){};
}
