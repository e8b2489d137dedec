/* The coordinator (rank 0) of a run: lists the points, computes some, assigns others to the
 * worker ranks, and maintains the resume state. A single process is a coordinator with no
 * workers. */
#include "base/memory.h"
#include "base/scope.h"
#include "sweep/dispatch.h"
#include "sweep/messages.h"
#include "sweep/rank_messages.h"
#include "sweep/results_file.h"
#include "sweep/resume_state.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <xxhash.h>

typedef struct {
    const nz_experiment *experiment;
    const nz_run_options *options;
    pthread_mutex_t lock; /* guards the fields below once computation starts */
    nz_resume_state *state;
    nz_dispatcher dispatcher;
    int64_t *assigned;           /* each rank's current point, as an index into the results */
    int64_t total, done, failed; /* numbers of points */
    bool ranks_differ;           /* in the identity of a point */
    nz_status status;            /* the first failure, which stops the run */
    nz_error error;
} coordinator;

nz_status nz_check_shard(const nz_run_options *options, nz_error *error) {
    if ((options->shard || options->shards) &&
        (options->shard < 1 || options->shard > options->shards ||
         options->shards > NZ_MAX_POINT_COUNT))
        return nz_bad_input(error,
                            "shard=%" PRId64 "/%" PRId64 ": expected I/N with 1 <= I <= N <= %d",
                            options->shard, options->shards, NZ_MAX_POINT_COUNT);
    return NZ_OK;
}

/* Jobs are not split if there are several per shard; otherwise each is split into equal
 * partitions. Once there are as many formats as partitions, appending formats does not change
 * any point's shard. */
bool nz_is_in_shard(const nz_experiment *experiment, nz_point_index index,
                    const nz_run_options *options) {
    constexpr int PARTITIONS_PER_SHARD = 4;
    const int64_t shards = options->shards, jobs = experiment->task_count * experiment->seed_count;
    if (shards == 0)
        return true;
    int64_t job = nz_get_job_index(experiment, index);
    int64_t partition_count = (PARTITIONS_PER_SHARD * shards + jobs - 1) / jobs;
    partition_count = NZ_MIN(partition_count, NZ_MIN(shards, experiment->choice_count));
    return (job * partition_count + (job + index.choice) % partition_count) % shards ==
           options->shard - 1;
}

static nz_status list_rows(coordinator *run, nz_error *error) {
    const nz_experiment *experiment = run->experiment;
    nz_provenance provenance = {.shard = run->options->shard,
                                .shards = run->options->shards,
                                .points = nz_get_point_count(experiment),
                                .jobs = experiment->task_count * experiment->seed_count};
    int64_t count = 0;
    for (int64_t i = 0; i < provenance.points; i++)
        count += nz_is_in_shard(experiment, nz_get_point_index(experiment, i), run->options);
    NZ_TRY(nz_results_new(count, &run->state->results, error));
    NZ_SCOPED(nz_worker_free) nz_worker worker = {experiment, .options = run->options};
    for (int64_t i = 0, index = 0; i < provenance.points; i++) {
        nz_row row;
        NZ_TRY(nz_describe_row(&worker, i, &row, error));
        int64_t hash_input[] = {provenance.grid_hash, row.identity.workload_hash,
                                row.identity.format_hash, row.seed};
        provenance.grid_hash = (int64_t)XXH3_64bits(hash_input, sizeof hash_input);
        if (nz_is_in_shard(experiment, nz_get_point_index(experiment, i), run->options))
            NZ_TRY(nz_results_put(run->state->results, index++, row, error));
    }
    run->state->results->provenance = provenance;
    return NZ_OK;
}

static nz_status fill_provenance_text(const nz_experiment *experiment, nz_results *results,
                                      nz_error *error) {
    nz_provenance *provenance = &results->provenance;
    NZ_SCOPED(nz_text_free) nz_text input_hashes = {};
    for (int64_t i = 0; i < experiment->input_count; i++)
        if (experiment->inputs[i].file)
            NZ_TRY(nz_add_input_line(&input_hashes, &experiment->inputs[i], error));
    NZ_TRY(nz_arena_copy_text(&results->arena, &input_hashes, &provenance->input_hashes, error));
    NZ_TRY(nz_arena_print(&results->arena, &provenance->name, error, "%s", experiment->name));
    NZ_TRY(nz_arena_print(&results->arena, &provenance->experiment, error, "%s", experiment->text));
    return nz_describe_machine(&results->arena, &provenance->machine, error);
}

static int compare_by_job(const void *left, const void *right) {
    const nz_pending_point *a = left, *b = right;
    int64_t difference = a->job != b->job ? a->job - b->job : a->index - b->index;
    return (difference > 0) - (difference < 0);
}

static nz_status list_pending(coordinator *run, nz_error *error) {
    const nz_results *results = run->state->results;
    nz_arena *arena = &run->state->arena;
    nz_dispatcher *dispatcher = &run->dispatcher;
    dispatcher->ranks = run->options->team ? run->options->team->size : 1;
    NZ_TRY(NZ_ALLOCATE(arena, dispatcher->points, results->count, error));
    NZ_TRY(NZ_ALLOCATE(arena, dispatcher->claims, dispatcher->ranks, error));
    NZ_TRY(NZ_ALLOCATE(arena, run->assigned, dispatcher->ranks, error));
    for (const nz_row *row = results->rows; row < results->rows + results->count; row++)
        if (!row->state.is_finished || (run->options->save_outputs && !row->state.has_output))
            dispatcher->points[dispatcher->count++] =
                (nz_pending_point){row->identity.job, row - results->rows};
    qsort(dispatcher->points, (size_t)dispatcher->count, sizeof *dispatcher->points,
          compare_by_job);
    run->total = results->count;
    run->done = results->count - dispatcher->count;
    if (run->done > 0)
        nz_emit_notice(run->options, "kept %s from an earlier run; %" PRId64 " to go",
                       nz_format_count(run->done, "finished point").chars, dispatcher->count);
    return NZ_OK;
}

static nz_status prepare_run(coordinator *run, nz_error *error) {
    const nz_run_options *options = run->options;
    NZ_TRY(nz_check_shard(options, error));
    if (options->force && options->update)
        return nz_bad_input(error, "give --force or --update, not both");
    if (options->save_outputs && !options->output)
        return nz_bad_input(error,
                            "save_outputs is set but output is not; expected a results file");
    if (options->output)
        NZ_TRY(nz_check_not_input(run->experiment, options->output, error));
    NZ_TRY(nz_resume_state_lock(run->state, error));
    NZ_TRY(list_rows(run, error));
    if (options->output)
        NZ_TRY(fill_provenance_text(run->experiment, run->state->results, error));
    else if (!options->team) /* hashing would have been the inputs' first read */
        NZ_TRY(nz_verify_inputs(run->experiment, error));
    NZ_TRY(nz_resume_state_recover(run->state, error));
    return list_pending(run, error);
}

static nz_status accept_record(coordinator *run, int rank, const nz_record *record,
                               nz_error *error) {
    int64_t index = run->assigned[rank];
    const nz_row *expected = &run->state->results->rows[index];
    if (nz_compare_identities(expected, &record->row) != 0) {
        run->ranks_differ = true;
        return nz_bad_input(error,
                            "rank %d has other data, settings or plugins than rank 0 for workload "
                            "'%s', format %s",
                            rank, expected->workload, expected->format);
    }
    NZ_TRY(nz_resume_state_add(run->state, index, record, error));
    run->done++;
    run->failed += nz_has_failed(&record->row);
    return NZ_OK;
}

/* Records the result of `rank`'s last point, and returns the grid row of its next point, or -1.
 * `record` may be nullptr, and `error` is the message for `status`. */
static int64_t record_and_assign_point(coordinator *run, int rank, nz_status status,
                                       const nz_record *record, nz_error *error) {
    pthread_mutex_lock(&run->lock);
    if (status == NZ_OK && record)
        status = accept_record(run, rank, record, error);
    if (status != NZ_OK && run->status == NZ_OK) {
        run->status = status;
        run->error = *error;
    }
    int64_t index = run->status == NZ_OK ? nz_claim_next_point(&run->dispatcher, rank) : -1,
            row = -1;
    if (index >= 0) {
        run->assigned[rank] = index;
        row = run->state->results->rows[index].identity.row;
    }
    pthread_mutex_unlock(&run->lock);
    return row;
}

/* Runs on its own thread, so that no rank waits for rank 0 to finish a point. */
static void *serve_ranks(void *context) {
    NZ_ENTRY_SCOPE;
    coordinator *run = context;
    for (int active_rank_count = run->options->team->size - 1; active_rank_count > 0;) {
        NZ_SCOPED(nz_malloc_cleanup) char *bytes = nullptr;
        nz_record record = {};
        nz_error error;
        int rank;
        nz_status status =
            nz_receive_report(run->experiment, run->options, &rank, &bytes, &record, &error);
        int64_t row = record_and_assign_point(run, rank, status,
                                              record.row.workload ? &record : nullptr, &error);
        nz_assign_row(run->options->team, rank, row);
        active_rank_count -= row < 0;
    }
    return nullptr;
}

static nz_status notify_progress(coordinator *run, const char *workload, nz_error *error) {
    pthread_mutex_lock(&run->lock);
    const int64_t done = run->done, total = run->total;
    pthread_mutex_unlock(&run->lock);
    nz_error line; /* a message has no control characters */
    nz_set_message(&line, "%s", workload);
    NZ_CALLBACK_SCOPE;
    if (run->options->progress &&
        !run->options->progress(run->options->context, done, total, line.message))
        return nz_failed(error, "stopped after %" PRId64 " of %" PRId64 " points", done, total);
    return NZ_OK;
}

static void compute_own_points(coordinator *run) {
    NZ_SCOPED(nz_worker_free) nz_worker worker = {run->experiment, .options = run->options};
    nz_error error;
    for (int64_t row = record_and_assign_point(run, 0, NZ_OK, nullptr, &error); row >= 0;) {
        nz_record record;
        nz_status status =
            notify_progress(run, run->state->results->rows[run->assigned[0]].workload, &error);
        if (status == NZ_OK)
            status = nz_compute_point(&worker, row, &record, &error);
        row = record_and_assign_point(run, 0, status, &record, &error);
    }
}

/* If every point failed, the run fails and writes no results. */
static nz_status finish_run(coordinator *run, nz_results **results, nz_error *error) {
    const nz_results *table = run->state->results;
    if (run->failed == table->count && !run->options->shards && nz_has_failed(table->rows))
        return nz_report_failure(
            table->rows, nz_is_out_of_memory_message(table->rows->error) ? NZ_FAILED : NZ_BAD_INPUT,
            error);
    NZ_TRY(nz_resume_state_commit(run->state, results, error));
    (void)notify_progress(run, "", nullptr);
    nz_emit_skipped_notices(run->options, &run->experiment->formats.skipped);
    return NZ_OK;
}

nz_status nz_run_grid(const nz_experiment *experiment, const nz_run_options *options,
                      nz_results **results, nz_error *error) {
    *results = nullptr;
    if (options->team && options->team->rank != 0) {
        nz_run_worker_rank(experiment, options);
        return NZ_OK;
    }
    NZ_SCOPED(nz_resume_state_free) nz_resume_state state = {.options = options};
    coordinator run = {.experiment = experiment,
                       .options = options,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .state = &state};
    /* Even after a failure, the other ranks must be told to stop. */
    run.status = prepare_run(&run, &run.error);
    pthread_t server;
    bool serving = options->team && pthread_create(&server, nullptr, serve_ranks, &run) == 0;
    compute_own_points(&run);
    if (serving)
        pthread_join(server, nullptr);
    else if (options->team)
        serve_ranks(&run);
    /* Ranks also differ if an input changed between their first reads. */
    if ((run.status == NZ_OK || run.ranks_differ) &&
        nz_verify_inputs(experiment, &run.error) != NZ_OK)
        run.status = NZ_FAILED;
    nz_status status = run.status == NZ_OK ? finish_run(&run, results, &run.error) : run.status;
    bool resumable = status == NZ_FAILED && state.journal.end > NZ_JOURNAL_HEADER_SIZE;
    if (status != NZ_OK)
        nz_set_message(error, "%s%s", run.error.message,
                       resumable ? "; the finished points are kept for the next run" : "");
    return status;
}
