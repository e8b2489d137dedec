/* The columns of the results, and access to them by name or index. */
#include "base/scope.h"
#include "numzoo/report.h"
#include "sweep/results.h"

#include <math.h>
#include <string.h>

constexpr size_t CELL_SIZE = sizeof(double);
static_assert(sizeof(const char *) == CELL_SIZE && sizeof(int64_t) == CELL_SIZE,
              "cells are of one size");

/* clang-format off */
#define TEXT(name, field, ...) {name, NZ_TEXT_COLUMN, .offset = offsetof(nz_row, field), __VA_ARGS__}
#define INTEGER(name, field, ...) {name, NZ_INTEGER_COLUMN, .offset = offsetof(nz_row, field), __VA_ARGS__}
#define REAL(name, field, ...) {name, NZ_REAL_COLUMN, .offset = offsetof(nz_row, field), __VA_ARGS__}
/* clang-format on */
#define OPERAND_ERROR(role)                                                                        \
    REAL(#role "_sqnr_db", point.role.stats.sqnr_db),                                              \
        REAL(#role "_clipped", point.role.stats.clipped),                                          \
        REAL(#role "_flushed", point.role.stats.flushed),                                          \
        REAL(#role "_nonfinite", point.role.stats.nonfinite),                                      \
        REAL(#role "_clipping_error", point.role.stats.clipping_error),                            \
        REAL(#role "_underflow_error", point.role.stats.underflow_error),                          \
        REAL(#role "_rounding_error", point.role.stats.rounding_error)

const nz_column nz_columns[] = {
    TEXT("workload", workload, .is_required = true),
    TEXT("op", op, .is_required = true),
    TEXT("format", format, .is_required = true),
    INTEGER("seed", seed, .is_required = true),
    REAL("input_bits", point.input.bits),
    REAL("weight_bits", point.weight.bits),
    REAL("bias_bits", point.bias.bits),
    REAL("output_bits", point.output.bits),
    REAL("sqnr_db", point.stats.sqnr_db, .is_required = true),
    REAL("median_row_sqnr_db", point.rows.median_sqnr_db, .first_version = 2),
    REAL("mse", point.stats.mse),
    REAL("max_abs_error", point.stats.max_abs_error),
    REAL("mean_error", point.stats.mean_error),
    REAL("cosine", point.stats.cosine),
    REAL("nonfinite", point.stats.nonfinite),
    REAL("reference_rms", point.stats.rms, .first_version = 2),
    REAL("max_row_energy_fraction", point.rows.max_energy_fraction, .first_version = 2),
    INTEGER("values", point.stats.count),
    INTEGER("input_values", point.input.stats.count),
    INTEGER("weight_values", point.weight.stats.count),
    REAL("input_rms", point.input.stats.rms),
    OPERAND_ERROR(input),
    OPERAND_ERROR(weight),
    OPERAND_ERROR(bias),
    OPERAND_ERROR(output),
    INTEGER("terms", point.terms),
    REAL("accumulator_bits", point.sums.bits),
    REAL("accumulator_sqnr_db", point.sums.sqnr_db),
    REAL("exact_sqnr_db", point.sums.exact_sqnr_db),
    REAL("accumulator_overflows", point.sums.overflows),
    REAL("lossless_bits", point.sums.lossless_bits),
    REAL("lossless_frac_bits", point.sums.lossless_frac_bits),
    TEXT("input_format", point.input.spec),
    TEXT("weight_format", point.weight.spec),
    TEXT("bias_format", point.bias.spec),
    TEXT("output_format", point.output.spec),
    TEXT("accumulator", point.accumulator),
    TEXT("route", point.route),
    TEXT("device", device),
    REAL("seconds", point.seconds),
    TEXT("error", error),

    INTEGER("row", identity.row),
    INTEGER("job", identity.job),
    INTEGER("workload_hash", identity.workload_hash),
    INTEGER("format_hash", identity.format_hash),
    INTEGER("scored_values", point.stats.scored),
};
const int nz_stored_column_count = NZ_COUNT(nz_columns);
const int nz_column_count = NZ_COUNT(nz_columns) - 5;

nz_row nz_make_blank_row(void) {
    nz_row row = {};
    for (const nz_column *column = nz_columns; column < nz_columns + nz_column_count; column++)
        if (column->kind == NZ_REAL_COLUMN)
            *(double *)nz_get_cell(&row, column) = NAN;
        else if (column->kind == NZ_TEXT_COLUMN)
            *(const char **)nz_get_cell(&row, column) = "";
    return row;
}

const char *nz_results_column(int index, char *kind) {
    static const char kinds[] = {
        [NZ_TEXT_COLUMN] = 's', [NZ_INTEGER_COLUMN] = 'i', [NZ_REAL_COLUMN] = 'f'};
    if (index < 0 || index >= nz_column_count)
        return nullptr;
    *kind = kinds[nz_columns[index].kind];
    return nz_columns[index].name;
}

void nz_results_get_column(const nz_results *results, int index, void *cells) {
    NZ_ENTRY_SCOPE;
    for (int64_t row = 0; row < results->count; row++)
        memcpy((char *)cells + row * CELL_SIZE,
               nz_get_cell(&results->rows[row], &nz_columns[index]), CELL_SIZE);
}

nz_status nz_results_set_column(nz_results *results, int index, const void *cells,
                                nz_error *error) {
    for (int64_t row = 0; row < results->count; row++) {
        void *cell = nz_get_cell(&results->rows[row], &nz_columns[index]);
        memcpy(cell, (const char *)cells + row * CELL_SIZE, CELL_SIZE);
        if (nz_columns[index].kind == NZ_TEXT_COLUMN)
            NZ_TRY(nz_results_own_text(results, cell, error));
    }
    return NZ_OK;
}

nz_status nz_results_from_columns(int64_t count, const void *const *columns, nz_results **results,
                                  nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_results_cleanup) nz_results *created = nullptr;
    NZ_TRY(nz_results_new(count, &created, error));
    for (int i = 0; i < nz_column_count; i++)
        if (columns[i])
            NZ_TRY(nz_results_set_column(created, i, columns[i], error));
    *results = created;
    created = nullptr;
    return NZ_OK;
}

static const void *find_cell(const nz_results *results, int64_t row, const char *name,
                             nz_column_kind kind) {
    for (int i = 0; i < nz_column_count && row >= 0 && row < results->count; i++)
        if (nz_columns[i].kind == kind && strcmp(nz_columns[i].name, name) == 0)
            return nz_get_cell(&results->rows[row], &nz_columns[i]);
    return nullptr;
}

double nz_results_number(const nz_results *results, int64_t row, const char *column) {
    NZ_ENTRY_SCOPE;
    const double *real = find_cell(results, row, column, NZ_REAL_COLUMN);
    const int64_t *integer = find_cell(results, row, column, NZ_INTEGER_COLUMN);
    return real ? *real : integer ? (double)*integer : (double)NAN;
}

const char *nz_results_text(const nz_results *results, int64_t row, const char *column) {
    NZ_ENTRY_SCOPE;
    const char *const *text = find_cell(results, row, column, NZ_TEXT_COLUMN);
    return text ? *text : nullptr;
}
