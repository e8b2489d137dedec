/* The commands that make results: sweep, merge and compare. */
#include "cli/cli.h"

#include <stdlib.h>

static void release_experiment(nz_experiment **experiment) {
    nz_experiment_free(*experiment);
}

void release_results(nz_results **results) {
    nz_results_free(*results);
}

static nz_status read_shard(const char *text, nz_run_options *options, nz_error *error) {
    char *slash, *end = nullptr;
    options->shard = strtoll(text, &slash, 10);
    if (slash != text && *slash == '/')
        options->shards = strtoll(slash + 1, &end, 10);
    if (!end || *end || options->shards < 1)
        return set_error(NZ_BAD_INPUT, error, "--shard: expected I/N, as in 3/16, not '%.80s'",
                         text);
    return NZ_OK;
}

static nz_status prepare_sweep(const arguments *args, nz_run_options *options,
                               nz_experiment **experiment, nz_error *error) {
    if (args->text[SHARD])
        TRY(read_shard(args->text[SHARD], options, error));
    TRY(nz_experiment_load(args->operands[0], experiment, error));
    return args->text[DRY_RUN] ? NZ_OK : require_output(args, "results.h5", error);
}

static nz_status print_table(const nz_results *results, nz_error *error) {
    TRY(nz_print_table(stdout, results, error));
    return nz_results_check(results, error);
}

nz_status run_sweep(const arguments *args, nz_error *error) {
    SCOPED(release_experiment) nz_experiment *experiment = nullptr;
    SCOPED(release_results) nz_results *results = nullptr;
    nz_run_options options = make_run_options(args);
    TRY(synchronize_status(prepare_sweep(args, &options, &experiment, error), error));
    if (args->text[DRY_RUN]) {
        if (args->team && args->team->rank > 0)
            return NZ_OK;
        TRY(nz_experiment_check_fit(experiment, error));
        nz_print_plan(stdout, experiment);
        return nz_print_estimate(stdout, experiment, &options, error);
    }
    TRY(nz_sweep(experiment, &options, &results, error));
    return results ? print_table(results, error) : NZ_OK;
}

nz_status run_merge(const arguments *args, nz_error *error) {
    SCOPED(release_results) nz_results *results = nullptr;
    TRY(require_output(args, "results.h5", error));
    nz_run_options options = make_run_options(args);
    TRY(nz_merge(args->operands, args->operand_count, &options, &results, error));
    return print_table(results, error);
}

nz_status run_compare(const arguments *args, nz_error *error) {
    SCOPED(nz_format_list_free) nz_format_list formats = {};
    SCOPED(release_results) nz_results *results = nullptr;
    if (args->text[OUTPUT])
        TRY(require_output(args, "results.h5", error));
    for (int i = 0; i < args->format_count; i++)
        TRY(nz_format_list_add(&formats, args->formats[i], nullptr, error));
    nz_comparison comparison = {.path = args->operands[0],
                                .name = args->text[NAME],
                                .formats = formats.count ? &formats : nullptr,
                                .axis_overrides = args->axis_overrides,
                                .axis_override_count = args->axis_override_count,
                                .seed = (uint64_t)args->number[SEED]};
    nz_run_options options = make_run_options(args);
    TRY(nz_compare(&comparison, &options, &results, error));
    return print_table(results, error);
}
