/* Reports on results: means over seeds, the Pareto front, and text, CSV, JSON or LaTeX output. */
#ifndef NUMZOO_REPORT_H
#define NUMZOO_REPORT_H

#include "numzoo/sweep.h"

/* Which bits a format is charged for. NZ_COST_OPERANDS is the plain mean of the input's and the
 * weight's bits, and NZ_COST_STORAGE the mean over their values. Both leave out an operand that no
 * selected format quantizes. */
typedef enum {
    NZ_COST_OPERANDS,
    NZ_COST_INPUT,
    NZ_COST_WEIGHT,
    NZ_COST_ACCUMULATOR,
    NZ_COST_STORAGE
} nz_cost;

/* The SQNR over several workloads: total signal over total error, or the mean in dB. The default is
 * pooled for the results of nz_compare, and the mean for those of a sweep. */
typedef enum { NZ_AVERAGE_DEFAULT, NZ_AVERAGE_POOLED, NZ_AVERAGE_MEAN } nz_average;

/* All zeros keeps every workload and format. For the results of nz_compare, a selection with no
 * `workload`, `pareto` or `min_sqnr` is the ranking: `overall`, with the highest SQNR first. */
typedef struct {
    const char *workload; /* a name or glob, or NULL for all */
    nz_cost cost;
    bool overall; /* one row for each format, over all the workloads */
    bool pareto;  /* only the rows on the front */
    bool has_min_sqnr;
    double min_sqnr;    /* only each workload's cheapest format that reaches this on every seed */
    nz_average average; /* any but the default implies `overall` */
} nz_selection;

/* One format on one workload, over the seeds. With `overall`, a seed's SQNR is its average over
 * the workloads. Where no format reaches `min_sqnr`, the format is empty and the numbers NaN. */
typedef struct {
    const char *workload, *format;
    int64_t seeds;
    double bits, input_bits, weight_bits;
    double sqnr_db;                   /* the mean */
    double sqnr_low_db, sqnr_high_db; /* Student's 95% interval of the mean; NaN for one seed */
    double worst_sqnr_db, max_abs_error;
    int64_t pareto; /* 1 on the workload's front, where costs within 0.01 bit are equal */
    const char *note;
    double median_row_sqnr_db; /* the mean of the points' medians */
    const char *average;       /* "pooled" or "mean" with `overall`; else empty */
} nz_summary_row;

typedef struct {
    nz_summary_row *rows;
    int64_t count;
    /* For each row, the means of its points' numeric columns and the other cells of its first
     * point. The lossless widths suffice for every point, and `mse` is pooled if the SQNR is. */
    nz_results *means;
    int64_t workload_count; /* of those selected */
    int64_t value_count;    /* with `overall`, in all their outputs; else 0 */
} nz_summary;

NZ_API nz_status nz_summarize(const nz_results *results, const nz_selection *selection,
                              nz_summary *summary, nz_error *error);
NZ_API void nz_summary_free(nz_summary *summary);

typedef enum { NZ_AS_TABLE, NZ_AS_CSV, NZ_AS_JSON, NZ_AS_LATEX } nz_style;

/* Read `table`, `csv`, `json` or `latex`; `operands`, `storage`, `input`, `weight` or
 * `accumulator`; and `pooled` or `mean`. */
NZ_API nz_status nz_style_named(const char *name, nz_style *style, nz_error *error);
NZ_API nz_status nz_cost_named(const char *name, nz_cost *cost, nz_error *error);
NZ_API nz_status nz_average_named(const char *name, nz_average *average, nz_error *error);

typedef struct {
    nz_selection selection;
    nz_style style;
    bool summary; /* else CSV and JSON give every point, unless the selection needs a summary */
} nz_report_options;

NZ_API nz_status nz_print_report(FILE *out, const nz_results *results,
                                 const nz_report_options *options, nz_error *error);

/* The report with no options: the main columns, with a note where a format has collapsed. */
NZ_API nz_status nz_print_table(FILE *out, const nz_results *results, nz_error *error);

/* Column-wise access to results, for data frames. A column's cells are `const char *`, `int64_t`
 * or `double` for the kinds 's', 'i' and 'f'. The name is NULL past the last column. */
NZ_API const char *nz_results_column(int index, char *kind);

/* `cells` must hold one cell per row. Strings remain owned by `results`. */
NZ_API void nz_results_get_column(const nz_results *results, int index, void *cells);

/* Copies a table from an array of cells for each column. A NULL column is empty, 0 or NaN. */
NZ_API nz_status nz_results_from_columns(int64_t count, const void *const *columns,
                                         nz_results **results, nz_error *error);

#endif
