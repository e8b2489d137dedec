/* Which rows and columns each style of report shows. */
#include "numzoo/report.h"

#include "base/scope.h"
#include "report/records.h"
#include "report/table.h"
#include "sweep/messages.h"

#include <math.h>

/* clang-format off */
#define COLUMN(kind, field) {#field, NZ_##kind##_COLUMN, .offset = offsetof(nz_summary_row, field)}
/* clang-format on */
static const nz_column summary_columns[] = {
    COLUMN(TEXT, workload),      COLUMN(TEXT, format),
    COLUMN(INTEGER, seeds),      COLUMN(REAL, bits),
    COLUMN(REAL, input_bits),    COLUMN(REAL, weight_bits),
    COLUMN(REAL, sqnr_db),       COLUMN(REAL, sqnr_low_db),
    COLUMN(REAL, sqnr_high_db),  COLUMN(REAL, worst_sqnr_db),
    COLUMN(REAL, max_abs_error), COLUMN(INTEGER, pareto),
    COLUMN(TEXT, note),          COLUMN(REAL, median_row_sqnr_db),
    COLUMN(TEXT, average)};

nz_status nz_style_named(const char *name, nz_style *style, nz_error *error) {
    NZ_ENTRY_SCOPE;
    static const char *const names[] = {"table", "csv", "json", "latex"};
    int index;
    NZ_TRY(nz_parse_name("style", name, names, NZ_COUNT(names), &index, error));
    *style = (nz_style)index;
    return NZ_OK;
}

nz_status nz_cost_named(const char *name, nz_cost *cost, nz_error *error) {
    NZ_ENTRY_SCOPE;
    static const char *const names[] = {"operands", "input", "weight", "accumulator", "storage"};
    int index;
    NZ_TRY(nz_parse_name("cost", name, names, NZ_COUNT(names), &index, error));
    *cost = (nz_cost)index;
    return NZ_OK;
}

nz_status nz_average_named(const char *name, nz_average *average, nz_error *error) {
    NZ_ENTRY_SCOPE;
    static const char *const names[] = {"pooled", "mean"};
    int index;
    NZ_TRY(nz_parse_name("average", name, names, NZ_COUNT(names), &index, error));
    *average = index == 0 ? NZ_AVERAGE_POOLED : NZ_AVERAGE_MEAN;
    return NZ_OK;
}

static bool selects_by_cost(const nz_selection *selection) {
    return selection->overall || selection->average != NZ_AVERAGE_DEFAULT || selection->pareto ||
           selection->has_min_sqnr;
}

typedef struct {
    const nz_summary *summary;
    const nz_summary_plan *plan;
    bool is_latex, shows_cost, shows_worst, shows_median;
} table_contents;

/* An empty cell if the value is NaN or `is_shown` is false. */
static nz_cell make_number(const char *heading, const char *format, double value, bool is_shown) {
    return (nz_cell){heading, .format = format, .value = is_shown ? value : (double)NAN};
}

/* A column that does not apply gets empty cells, and so is omitted. LaTeX tables also omit the
 * accumulator columns and the errors, to fit the page width. */
static nz_table_row format_row(const void *context, int64_t index) {
    static const char *const sqnr_headings[] = {[NZ_AVERAGE_DEFAULT] = "SQNR dB",
                                                [NZ_AVERAGE_POOLED] = "pooled SQNR dB",
                                                [NZ_AVERAGE_MEAN] = "mean SQNR dB"};
    const table_contents *table = context;
    const nz_selection *selection = &table->plan->selection;
    const nz_summary_row *row = &table->summary->rows[index];
    const nz_point *mean = &table->summary->means->rows[index].point;
    const bool is_ranking = table->plan->is_ranking;
    /* A format that failed on any tensor has no SQNR, and its other numbers are not comparable. */
    const bool is_comparable = !is_ranking || !isnan(row->sqnr_db);
    const bool shows_sums = *row->format && mean->sums.bits > 0 && !table->is_latex;
    return (nz_table_row){{
        is_ranking ? make_number("rank", "%.0f", (double)(index + 1), is_comparable)
                   : (nz_cell){"workload", .text = selection->overall ? "" : row->workload},
        {"format", .text = *row->format ? row->format : "(no format)"},
        table->shows_cost ? make_number("bits", "%.2f", row->bits, is_comparable)
                          : make_number("input bits", "%.2f", row->input_bits, true),
        make_number("weight bits", "%.2f", row->weight_bits, !table->shows_cost),
        make_number(sqnr_headings[selection->average], "%.2f", row->sqnr_db, true),
        make_number("±95%", "%.2f", row->sqnr_high_db - row->sqnr_db, !is_ranking),
        make_number("worst dB", "%.2f", row->worst_sqnr_db, table->shows_worst),
        make_number("median row dB", "%.2f", row->median_row_sqnr_db,
                    table->shows_median && is_comparable),
        make_number("accumulator dB", "%.2f", mean->sums.sqnr_db, shows_sums),
        make_number("lossless bits", "%.0f", mean->sums.lossless_bits, shows_sums),
        make_number("max error", "%.3g", row->max_abs_error, !is_ranking && !table->is_latex),
        make_number("MSE", "%.2e", mean->stats.mse,
                    is_ranking && is_comparable && !table->is_latex),
        {"note", .text = row->note},
    }};
}

static void print_summary_table(FILE *out, const nz_summary *summary, const nz_summary_plan *plan,
                                bool is_latex) {
    const nz_selection *selection = &plan->selection;
    table_contents contents = {summary, plan, .is_latex = is_latex};
    contents.shows_cost =
        is_latex || selects_by_cost(selection) || selection->cost != NZ_COST_OPERANDS;
    contents.shows_worst = plan->is_ranking ? summary->workload_count > 1 : selection->overall;
    for (const nz_summary_row *row = summary->rows; row < summary->rows + summary->count; row++) {
        contents.shows_worst |= row->seeds > 1 && !plan->is_ranking;
        /* If each output has only one row, its median only repeats its SQNR. */
        contents.shows_median |= fabs(row->median_row_sqnr_db - row->sqnr_db) > 1e-9;
    }
    if (plan->is_ranking && !is_latex)
        fprintf(out, "%s, %s\n", nz_format_count(summary->workload_count, "tensor").chars,
                nz_format_count(summary->value_count, "value").chars);
    (is_latex ? nz_print_latex
              : nz_print_aligned)(out, &(nz_table){summary->count, format_row, &contents});
}

nz_status nz_print_report(FILE *out, const nz_results *results, const nz_report_options *options,
                          nz_error *error) {
    NZ_ENTRY_SCOPE;
    const nz_selection *selection = &options->selection;
    bool is_machine_readable = options->style == NZ_AS_CSV || options->style == NZ_AS_JSON;
    if (is_machine_readable && !options->summary && !selects_by_cost(selection)) {
        NZ_TRY(nz_check_workload_pattern(results, selection->workload, error));
        const nz_records points = {results->rows, sizeof(nz_row),  results->count,
                                   nz_columns,    nz_column_count, selection->workload};
        return nz_print_records(out, options->style, &points, error);
    }
    NZ_SCOPED(nz_summary_free) nz_summary summary = {};
    NZ_TRY(nz_summarize(results, selection, &summary, error));
    if (is_machine_readable) {
        const nz_records rows = {summary.rows,    sizeof *summary.rows,      summary.count,
                                 summary_columns, NZ_COUNT(summary_columns), nullptr};
        return nz_print_records(out, options->style, &rows, error);
    }
    const nz_summary_plan plan = nz_plan_summary(results, selection);
    print_summary_table(out, &summary, &plan, options->style == NZ_AS_LATEX);
    return NZ_OK;
}

nz_status nz_print_table(FILE *out, const nz_results *results, nz_error *error) {
    NZ_ENTRY_SCOPE;
    return nz_print_report(out, results, &(nz_report_options){}, error);
}
