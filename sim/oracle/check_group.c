/* Runs the checks on each format of a group. */
#include "backend/backend.h"
#include "base/parallel.h"
#include "oracle/checks.h"
#include "oracle/verify.h"

#include <string.h>

constexpr int VARIATIONS_PER_FORMAT = 2;
constexpr int MIN_TENSORS_PER_FORMAT = 4;

nz_status nz_run_checks(nz_indexed_check *check, void *context, int64_t count, nz_error *error) {
    /* Outside a parallel region, the checked calls use every thread. */
    if (count == 1)
        return check(context, 0, error);
    _Atomic int64_t first_failure = count;
    nz_status result = NZ_OK;
    NZ_PARALLEL_TASKS (i, count, NZ_DYNAMIC, nz_get_backend()->capabilities.allows_worker_calls) {
        nz_error task_error;
        nz_status status = i < first_failure ? check(context, i, &task_error) : NZ_OK;
#pragma omp critical(nz_first_failure)
        if (status != NZ_OK && i < first_failure) {
            first_failure = i;
            result = status;
            nz_set_message(error, "%s", task_error.message);
        }
    }
    NZ_TRY(nz_check_interrupt(error));
    return result;
}

typedef struct {
    nz_verify_group *group;
    const nz_verify_options *options;
    nz_random random;
} group_check;

/* A variation gets only a sample of its codes, and the minimum of random tensors. */
static nz_status check_format(group_check *check, const nz_format *format, bool is_variation,
                              nz_error *error) {
    nz_verify_group *group = check->group;
    bool checks_all = !is_variation && format->traits.width <= check->options->max_width;
    int tensor_count = is_variation ? 0 : (int)(group->tensor_count / group->list.count);
    NZ_SCOPED(nz_verify_case_close) nz_verify_case resolved = {}, unresolved = {};
    NZ_TRY(nz_verify_case_open(format, true, check->random, &resolved, error));
    NZ_TRY(nz_is_codec(format->family) ? nz_check_codec_blocks(&resolved, error)
                                       : nz_check_elements(&resolved, checks_all, error));
    NZ_TRY(nz_verify_case_open(format, false, resolved.random, &unresolved, error));
    NZ_TRY(
        nz_check_random_tensors(&unresolved, NZ_MAX(tensor_count, MIN_TENSORS_PER_FORMAT), error));
    if (group->has_large_tensor && !is_variation)
        NZ_TRY(nz_check_large_tensor(&unresolved, error));
    check->random = unresolved.random;
    group->result_count += resolved.result_count + unresolved.result_count;
    group->format_count++;
    return NZ_OK;
}

/* Returns NZ_OK if the format does not accept `keys`. */
static nz_status check_variation(group_check *check, const nz_format *format, const char *keys,
                                 nz_error *error) {
    NZ_SCOPED(nz_format_list_free) nz_format_list varied = {};
    nz_status status = nz_add_format_with_keys(&varied, format, keys, error);
    if (status != NZ_OK)
        return status == NZ_BAD_INPUT ? NZ_OK : status;
    return check_format(check, varied.formats[0], true, error);
}

static nz_status check_with_variations(void *context, int64_t index, nz_error *error) {
    group_check check = *(group_check *)context;
    const nz_format *format = check.group->list.formats[index];
    if (!nz_ref_find(format->family->name) && format->traits.sharing.source != NZ_UNSHARED)
        return nz_bad_input(error,
                            "%s scales itself, so its decoded values do not define it: expected an "
                            "element format, or a definition in formats/reference",
                            format->label);
    /* A format has its own stream, so its inputs are the same alone as in its family. */
    check.random = (nz_random){.seed = check.options->seed, .stream = nz_stream_of(format->label)};
    NZ_TRY(check_format(&check, format, false, error));
    const char *overflow =
        format->traits.special_overflow ? "overflow=saturate" : "overflow=special";
    if (!strstr(format->label, "overflow="))
        NZ_TRY(check_variation(&check, format, overflow, error));
    for (int i = 0; check.group->is_varied && i < VARIATIONS_PER_FORMAT; i++) {
        int64_t variation = nz_random_below(&check.random, nz_ref_variation_count);
        NZ_TRY(check_variation(&check, format, nz_ref_variations[variation], error));
    }
    return NZ_OK;
}

nz_status nz_check_group(nz_verify_group *group, const nz_verify_options *options,
                         nz_error *error) {
    return nz_run_checks(check_with_variations, &(group_check){group, options, {}},
                         group->list.count, error);
}
