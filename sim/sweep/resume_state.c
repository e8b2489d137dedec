#include "sweep/resume_state.h"

#include "sweep/results_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

nz_status nz_resume_state_lock(nz_resume_state *state, nz_error *error) {
    const nz_run_options *options = state->options;
    if (!options->output)
        return NZ_OK;
    NZ_TRY(nz_check_extension(options->output, ".h5", error));
    NZ_TRY(nz_check_output(options->output, nullptr, error));
    return nz_journal_open(options->output, options->force || options->update, &state->journal,
                           error);
}

/* Copies the results of `found` to `own`, which keeps this run's names and grid indices. */
static nz_status fill_row(nz_resume_state *state, const nz_row *own, const nz_row *found,
                          nz_point_state point_state, nz_error *error) {
    nz_row row = *own;
    row.device = found->device;
    row.error = found->error;
    row.point = found->point;
    row.state = point_state;
    return nz_results_put(state->results, own - state->results->rows, row, error);
}

static nz_point_state register_journal_record(nz_resume_state *state, const nz_row *own,
                                              const nz_record *record, int64_t offset) {
    int64_t *reference = &state->references[own->identity.job];
    if (record->reference.data)
        *reference = offset;
    return (nz_point_state){true, record->output.data && *reference, nullptr, offset, *reference};
}

nz_status nz_resume_state_add(nz_resume_state *state, int64_t index, const nz_record *record,
                              nz_error *error) {
    const nz_row *own = &state->results->rows[index];
    if (nz_has_failed(&record->row)) /* a finished point ran again only for its output */
        return own->state.is_finished
                   ? NZ_OK
                   : fill_row(state, own, &record->row, (nz_point_state){}, error);
    const int64_t offset = state->journal.end;
    if (state->options->output)
        NZ_TRY(nz_journal_append(&state->journal, record, error));
    return fill_row(state, own, &record->row, register_journal_record(state, own, record, offset),
                    error);
}

static int compare_by_identity(const void *left, const void *right) {
    return nz_compare_identities(*(const nz_row *const *)left, *(const nz_row *const *)right);
}

static int64_t find_lower_bound(const nz_row **sorted, int64_t count, const nz_row *row) {
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (nz_compare_identities(sorted[middle], row) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static nz_status report_result_conflict(const nz_resume_state *state, const char *path,
                                        const nz_row *old, nz_error *error) {
    const nz_row *same_name_row = nullptr;
    for (int64_t i = 0; i < state->results->count && !same_name_row; i++) {
        const nz_row *row = &state->results->rows[i];
        if (row->seed == old->seed && strcmp(row->workload, old->workload) == 0 &&
            strcmp(row->format, old->format) == 0)
            same_name_row = row;
    }
    NZ_SCOPED(nz_text_free) nz_text content = {};
    if (!same_name_row)
        nz_text_add(&content,
                    "another experiment's%s results: this run lacks workload '%.120s' in format "
                    "%.120s with seed %lld",
                    state->options->shards ? " or shard's" : "", old->workload, old->format,
                    (long long)old->seed);
    else if (same_name_row->identity.workload_hash != old->identity.workload_hash)
        nz_text_add(&content, "results on other data or settings: workload '%.120s' has changed",
                    old->workload);
    else
        nz_text_add(&content,
                    "results from another definition of format %.120s: its values, its plugin or "
                    "numzoo has changed",
                    old->format);
    return nz_bad_input(error,
                        "%s holds %s; choose another name, keep only what still holds with "
                        "--update, or replace it all with --force",
                        path, nz_text_chars(&content));
}

/* `sorted` has the rows in the order of their identities; a format that is listed twice gives two
 * equal ones. Unless its state names a file, the record is in the journal at `offset`. */
static nz_status reuse_record(nz_resume_state *state, const nz_row **sorted,
                              const nz_record *record, int64_t offset, nz_error *error) {
    const nz_row *found = &record->row;
    const int64_t count = state->results->count, first = find_lower_bound(sorted, count, found);
    int64_t next = first;
    for (; next < count && nz_compare_identities(sorted[next], found) == 0; next++) {
        const nz_row *own = sorted[next];
        nz_point_state point_state =
            found->state.file ? found->state : register_journal_record(state, own, record, offset);
        if (own->state.is_finished && (own->state.has_output || !point_state.has_output))
            return NZ_OK; /* a repeat of an earlier record */
        NZ_TRY(fill_row(state, own, found, point_state, error));
    }
    if (next > first || state->options->force || state->options->update)
        return NZ_OK;
    return report_result_conflict(
        state, found->state.file ? found->state.file : state->journal.path.chars, found, error);
}

static nz_status recover_from_file(nz_resume_state *state, const nz_row **sorted, nz_error *error) {
    const char *path = state->options->output;
    struct stat status;
    if (state->options->force || stat(path, &status) != 0 || status.st_size == 0)
        return NZ_OK;
    NZ_SCOPED(nz_results_cleanup) nz_results *old = nullptr;
    nz_status read_status = nz_read_results_file(path, true, &old, error);
    if (read_status == NZ_BAD_INPUT)
        return nz_bad_input(error,
                            "%s holds something other than results that can be added to; choose "
                            "another name, or replace it with --force",
                            path);
    NZ_TRY(read_status); /* e.g. locked, so its contents may be valid */
    for (int64_t i = 0; i < old->count; i++)
        if (old->rows[i].state.is_finished)
            NZ_TRY(reuse_record(state, sorted, &(nz_record){.row = old->rows[i]}, 0, error));
    return NZ_OK;
}

nz_status nz_resume_state_recover(nz_resume_state *state, nz_error *error) {
    const nz_results *results = state->results;
    NZ_TRY(NZ_ALLOCATE(&state->arena, state->references, results->provenance.jobs, error));
    if (!state->options->output)
        return NZ_OK;
    const nz_row **sorted;
    NZ_TRY(NZ_ALLOCATE(&state->arena, sorted, results->count, error));
    for (int64_t i = 0; i < results->count; i++)
        sorted[i] = &results->rows[i];
    qsort(sorted, (size_t)results->count, sizeof *sorted, compare_by_identity);
    NZ_TRY(recover_from_file(state, sorted, error));
    nz_record record;
    for (int64_t offset = NZ_JOURNAL_HEADER_SIZE, next = offset;
         nz_journal_read(&state->journal, &next, &record); offset = next)
        NZ_TRY(reuse_record(state, sorted, &record, offset, error));
    return NZ_OK;
}

nz_status nz_resume_state_commit(nz_resume_state *state, nz_results **results, nz_error *error) {
    const nz_run_options *options = state->options;
    if (options->output) {
        NZ_TRY(nz_journal_map(&state->journal, error));
        NZ_TRY(nz_results_write(options->output, state->results, options->save_outputs,
                                &state->journal, error));
        nz_journal_remove(&state->journal);
    }
    *results = state->results;
    state->results = nullptr;
    return NZ_OK;
}

void nz_resume_state_free(nz_resume_state *state) {
    nz_journal_close(&state->journal);
    nz_results_free(state->results);
    nz_arena_free(&state->arena);
}
