/* Joining the shards of one sweep into the file that an unsharded run would have written. */
#include "base/scope.h"
#include "sweep/results_file.h"
#include "sweep/resume_state.h"

#include <inttypes.h>

typedef struct {
    const char *path;
    nz_results *results;
} shard_file;

typedef struct {
    shard_file *files;
    int64_t count;
} shard_list;

static void free_shards(shard_list *shards) {
    for (int64_t i = 0; i < shards->count; i++)
        nz_results_free(shards->files[i].results);
}

static nz_status read_shard(shard_file *file, nz_error *error) {
    NZ_TRY(nz_read_results_file(file->path, true, &file->results, error));
    const nz_provenance *found = &file->results->provenance;
    if (found->shards < 1 || !found->name || !found->experiment || !found->input_hashes ||
        !found->machine)
        return nz_bad_input(error, "%s is not a shard, as numzoo sweep --shard I/N writes",
                            file->path);
    if (found->shard < 1 || found->shard > found->shards || found->shards > NZ_MAX_POINT_COUNT ||
        found->jobs < 1 || found->jobs > found->points || found->points > NZ_MAX_POINT_COUNT)
        return nz_bad_input(error,
                            "%s is damaged: shard=%" PRId64 "/%" PRId64 ", jobs=%" PRId64
                            ", points=%" PRId64
                            "; expected 1 <= shard <= shards and 1 <= jobs <= points, all up to %d",
                            file->path, found->shard, found->shards, found->jobs, found->points,
                            NZ_MAX_POINT_COUNT);
    return NZ_OK;
}

static bool is_same_sweep(const shard_file *left, const shard_file *right) {
    const nz_provenance *a = &left->results->provenance, *b = &right->results->provenance;
    return a->grid_hash == b->grid_hash && a->shards == b->shards && a->points == b->points &&
           a->jobs == b->jobs;
}

/* Returns a file of the majority sweep, if there is one (Boyer-Moore majority vote). */
static const shard_file *find_majority_file(const shard_file *files, int64_t count) {
    const shard_file *candidate = files;
    for (int64_t i = 0, vote_count = 0; i < count; i++) {
        candidate = vote_count ? candidate : &files[i];
        vote_count += is_same_sweep(candidate, &files[i]) ? 1 : -1;
    }
    return candidate;
}

static nz_status check_same_sweep(const shard_file *files, int64_t count, nz_error *error) {
    const shard_file *majority = find_majority_file(files, count);
    NZ_SCOPED(nz_text_free) nz_text names = {};
    for (int64_t i = 0; i < count; i++)
        if (!is_same_sweep(majority, &files[i]))
            nz_text_add_item(&names, files[i].path);
    if (!names.length)
        return NZ_OK;
    return nz_bad_input(error,
                        "foreign shards, whose experiment, data, plugins or number of shards "
                        "differ from those of %s: %s",
                        majority->path, nz_text_chars(&names));
}

/* Checks that each shard occurs once. Missing shards are listed in Slurm's --array syntax. */
static nz_status check_shard_coverage(const shard_list *list, nz_arena *arena, nz_error *error) {
    const int64_t count = list->count, shards = list->files->results->provenance.shards;
    const char **paths;
    NZ_TRY(NZ_ALLOCATE(arena, paths, shards + 2, error));
    for (const shard_file *file = list->files; file < list->files + count; file++) {
        const int64_t shard = file->results->provenance.shard;
        if (paths[shard])
            return nz_bad_input(error, "%s and %s are both shard %" PRId64 "/%" PRId64,
                                paths[shard], file->path, shard, shards);
        paths[shard] = file->path;
    }
    NZ_SCOPED(nz_text_free) nz_text missing = {};
    for (int64_t shard = 1; shard <= shards; shard++) {
        if (paths[shard])
            continue;
        if (shard == 1 || paths[shard - 1])
            nz_text_add(&missing, "%s%" PRId64, missing.length ? "," : "", shard);
        else if (shard == shards || paths[shard + 1])
            nz_text_add(&missing, "-%" PRId64, shard);
    }
    if (count == shards)
        return NZ_OK;
    return nz_bad_input(error, "missing %" PRId64 " of the %" PRId64 " shards: %s", shards - count,
                        shards, nz_text_chars(&missing));
}

static nz_status copy_rows(const shard_file *file, nz_results *merged, nz_error *error) {
    for (int64_t i = 0; i < file->results->count; i++) {
        const nz_row *row = &file->results->rows[i];
        const int64_t index = row->identity.row, job = row->identity.job,
                      jobs = merged->provenance.jobs;
        if (index < 0 || index >= merged->count || job < 0 || job >= jobs ||
            merged->rows[index].state.file)
            return nz_bad_input(error,
                                "%s is damaged: row %" PRId64 " has row=%" PRId64 ", job=%" PRId64
                                "; expected a unique row below %" PRId64
                                " and a job below %" PRId64,
                                file->path, i, index, job, merged->count, jobs);
        NZ_TRY(nz_results_put(merged, index, *row, error));
    }
    return NZ_OK;
}

static nz_status join_shards(const shard_list *shards, nz_results **merged, nz_error *error) {
    nz_provenance provenance = shards->files->results->provenance;
    NZ_TRY(nz_results_new(provenance.points, merged, error));
    const char **texts[] = {&provenance.name, &provenance.experiment, &provenance.input_hashes,
                            &provenance.machine};
    for (int i = 0; i < NZ_COUNT(texts); i++)
        NZ_TRY(nz_results_own_text(*merged, texts[i], error));
    provenance.shard = provenance.shards = 0;
    (*merged)->provenance = provenance;
    int64_t row_count = 0;
    for (int64_t i = 0; i < shards->count; i++) {
        NZ_TRY(copy_rows(&shards->files[i], *merged, error));
        row_count += shards->files[i].results->count;
    }
    if (row_count != provenance.points)
        return nz_bad_input(error, "the shards hold only %" PRId64 " of the %" PRId64 " points",
                            row_count, provenance.points);
    return NZ_OK;
}

nz_status nz_merge(const char *const *paths, int64_t count, const nz_run_options *options,
                   nz_results **results, nz_error *error) {
    NZ_ENTRY_SCOPE;
    if (count < 1)
        return nz_bad_input(error, "count=%" PRId64 ": expected at least one shard", count);
    NZ_SCOPED(nz_resume_state_free) nz_resume_state state = {.options = options};
    NZ_SCOPED(free_shards) shard_list shards = {};
    NZ_TRY(NZ_ALLOCATE(&state.arena, shards.files, count, error));
    shards.count = count;
    for (int64_t i = 0; i < count; i++) {
        if (options->output)
            NZ_TRY(nz_check_output(options->output, paths[i], error));
        shards.files[i].path = paths[i];
        NZ_TRY(read_shard(&shards.files[i], error));
    }
    NZ_TRY(check_same_sweep(shards.files, count, error));
    NZ_TRY(check_shard_coverage(&shards, &state.arena, error));
    NZ_TRY(nz_resume_state_lock(&state, error));
    NZ_TRY(join_shards(&shards, &state.results, error));
    NZ_TRY(nz_resume_state_recover(&state, error));
    return nz_resume_state_commit(&state, results, error);
}
