/* The command that shows stored results. */
#include "cli/cli.h"

nz_status run_report(const arguments *args, nz_error *error) {
    nz_report_options options = {.selection = {.workload = args->text[WORKLOAD],
                                               .overall = args->text[OVERALL] != nullptr,
                                               .pareto = args->text[PARETO] != nullptr,
                                               .has_min_sqnr = args->text[MIN_SQNR] != nullptr},
                                 .summary = args->text[SUMMARY] != nullptr};
    if (args->text[AS])
        TRY(nz_style_named(args->text[AS], &options.style, error));
    if (args->text[COST])
        TRY(nz_cost_named(args->text[COST], &options.selection.cost, error));
    if (args->text[AVERAGE])
        TRY(nz_average_named(args->text[AVERAGE], &options.selection.average, error));
    if (args->text[MIN_SQNR] && !read_number(args->text[MIN_SQNR], &options.selection.min_sqnr))
        return set_error(NZ_BAD_INPUT, error,
                         "--min-sqnr: expected a number of decibels, not '%.80s'",
                         args->text[MIN_SQNR]);
    SCOPED(release_results) nz_results *results = nullptr;
    TRY(nz_results_load(args->operands[0], &results, error));
    TRY(nz_print_report(stdout, results, &options, error));
    nz_error notice;
    if (nz_results_check_complete(results, &notice) != NZ_OK)
        fprintf(stderr, "numzoo: %s\n", notice.message);
    return NZ_OK;
}
