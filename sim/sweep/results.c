#include "sweep/results.h"

#include "base/scope.h"

#include <inttypes.h>
#include <string.h>

nz_status nz_report_failure(const nz_row *row, nz_status status, nz_error *error) {
    nz_set_message(error, "workload '%.160s', format %.160s: %s", row->workload, row->format,
                   row->error);
    return status;
}

nz_status nz_results_check(const nz_results *results, nz_error *error) {
    NZ_ENTRY_SCOPE;
    const nz_row *first = nullptr;
    int64_t failed = 0;
    for (const nz_row *row = results->rows; row < results->rows + results->count; row++)
        if (nz_has_failed(row) && failed++ == 0)
            first = row;
    if (!first)
        return NZ_OK;
    return nz_add_error_context(nz_report_failure(first, NZ_FAILED, error), error,
                                "%" PRId64 " of %" PRId64 " points failed%s", failed,
                                results->count, failed > 1 ? "; the first" : "");
}

int nz_compare_identities(const nz_row *a, const nz_row *b) {
    const int64_t left[] = {a->identity.workload_hash, a->identity.format_hash, a->seed};
    const int64_t right[] = {b->identity.workload_hash, b->identity.format_hash, b->seed};
    return memcmp(left, right, sizeof left);
}

nz_status nz_results_check_complete(const nz_results *results, nz_error *error) {
    NZ_ENTRY_SCOPE;
    if (results->provenance.shards <= 1)
        return NZ_OK;
    return nz_failed(error,
                     "these results are only shard %" PRId64 "/%" PRId64
                     " of a sweep; numzoo merge joins the shards",
                     results->provenance.shard, results->provenance.shards);
}

nz_status nz_results_new(int64_t count, nz_results **results, nz_error *error) {
    NZ_SCOPED(nz_arena_free) nz_arena arena = {};
    nz_row *rows, blank = nz_make_blank_row();
    NZ_TRY(NZ_ALLOCATE(&arena, rows, count, error));
    NZ_TRY(NZ_ALLOCATE(&arena, *results, 1, error));
    for (int64_t i = 0; i < count; i++)
        rows[i] = blank;
    **results = (nz_results){.arena = arena, .rows = rows, .count = count};
    arena = (nz_arena){};
    return NZ_OK;
}

void nz_results_free(nz_results *results) {
    if (results) /* through a copy, because the arena holds `*results` too */
        nz_arena_free(&(nz_arena){results->arena.last_block});
}

void nz_results_cleanup(nz_results **results) {
    nz_results_free(*results);
}

nz_status nz_results_own_text(nz_results *results, const char **text, nz_error *error) {
    const size_t length = *text ? strlen(*text) : 0;
    char *copy = nullptr;
    if (length > 0)
        NZ_TRY(NZ_ALLOCATE(&results->arena, copy, (int64_t)length + 1, error));
    *text = copy ? memcpy(copy, *text, length) : "";
    return NZ_OK;
}

nz_status nz_results_put(nz_results *results, int64_t index, nz_row row, nz_error *error) {
    for (const nz_column *column = nz_columns; column < nz_columns + nz_column_count; column++) {
        const char **text = nz_get_cell(&row, column);
        if (column->kind == NZ_TEXT_COLUMN &&
            *text != *(const char **)nz_get_cell(&results->rows[index], column))
            NZ_TRY(nz_results_own_text(results, text, error));
    }
    results->rows[index] = row;
    return NZ_OK;
}

int64_t nz_results_count(const nz_results *results) {
    return results->count;
}
