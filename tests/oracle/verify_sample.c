#include "oracle/verify_sample.h"

#include "base/random.h"
#include "oracle/verify.h"
#include "support/support.h"

static int sampling_period = 1;

nz_status verify_sample(const char *spec, nz_verify_options options, int one_in) {
    sampling_period = one_in;
    nz_status status = nz_verify(spec, &options, stdout, &test_error);
    sampling_period = 1;
    return status;
}

/* Keeps one seeded random format of every `sampling_period`. */
static void subsample_formats(nz_format_list *list, uint64_t seed) {
    nz_random random = {.seed = seed};
    int64_t kept_count = 0;
    for (int64_t start = 0; start < list->count; start += sampling_period) {
        int64_t end = NZ_MIN(start + sampling_period, list->count);
        int64_t chosen = start + nz_random_below(&random, end - start);
        for (int64_t i = start; i < end; i++)
            if (i == chosen)
                list->formats[kept_count++] = list->formats[i];
            else
                nz_format_free(list->formats[i]);
    }
    list->count = kept_count;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker defines these names */
typeof(nz_check_group) __real_nz_check_group, __wrap_nz_check_group;

nz_status __wrap_nz_check_group(nz_verify_group *group, const nz_verify_options *options,
                                nz_error *error) {
    if (sampling_period > 1 && strcmp(group->name, "presets") == 0)
        group->is_varied = false;
    if (group->is_varied || group->has_large_tensor)
        subsample_formats(&group->list, options->seed);
    group->tensor_count /= sampling_period;
    return __real_nz_check_group(group, options, error);
}
/* NOLINTEND(bugprone-reserved-identifier) */
