#include "sweep/rank_messages.h"

#include "base/memory.h"
#include "base/scope.h"

#include <string.h>
#include <xxhash.h>

/* Followed by a record, an error message, or nothing. */
typedef struct {
    int64_t status;
    uint64_t signature;
} message_header;

static void send_message(const nz_team *team, int rank, const void *data, size_t size) {
    NZ_CALLBACK_SCOPE;
    team->send(rank, data, size);
}

static void *receive_message(const nz_team *team, int *rank, size_t *size) {
    NZ_CALLBACK_SCOPE;
    return team->receive(rank, size);
}

/* Hashes the settings that must match on every rank. Point identities are compared separately. */
static uint64_t compute_run_signature(const nz_experiment *experiment,
                                      const nz_run_options *options) {
    int64_t settings[] = {experiment->task_count, experiment->choice_count, experiment->seed_count,
                          options->shard,         options->shards,          options->save_outputs};
    const char *output = options->output ? options->output : "";
    return XXH3_64bits_withSeed(
        settings, sizeof settings,
        XXH3_64bits_withSeed(output, strlen(output), nz_hash_record_layout()));
}

static nz_status report_point(nz_worker *worker, int64_t row, message_header header,
                              nz_error *error) {
    nz_record record;
    size_t size;
    NZ_TRY(nz_compute_point(worker, row, &record, error));
    NZ_SCOPED(nz_malloc_cleanup) char *bytes = nz_record_encode(record, sizeof header, &size);
    if (!bytes)
        return nz_out_of_memory(error);
    memcpy(bytes, &header, sizeof header);
    send_message(worker->options->team, 0, bytes, size);
    return NZ_OK;
}

static int64_t receive_row(const nz_team *team) {
    int from;
    size_t size;
    NZ_SCOPED(nz_malloc_cleanup) int64_t *row = receive_message(team, &from, &size);
    return *row;
}

void nz_run_worker_rank(const nz_experiment *experiment, const nz_run_options *options) {
    NZ_SCOPED(nz_worker_free) nz_worker worker = {experiment, .options = options};
    const message_header header = {NZ_OK, compute_run_signature(experiment, options)};
    send_message(options->team, 0, &header, sizeof header);
    for (int64_t row; (row = receive_row(options->team)) >= 0;) {
        struct {
            message_header header;
            nz_error error;
        } failure = {.header = header};
        failure.header.status = report_point(&worker, row, header, &failure.error);
        if (failure.header.status != NZ_OK)
            send_message(options->team, 0, &failure, sizeof failure);
    }
}

nz_status nz_receive_report(const nz_experiment *experiment, const nz_run_options *options,
                            int *rank, char **bytes, nz_record *record, nz_error *error) {
    size_t size;
    message_header header;
    *bytes = receive_message(options->team, rank, &size);
    memcpy(&header, *bytes, sizeof header);
    const char *body = *bytes + sizeof header;
    if (header.signature != compute_run_signature(experiment, options))
        return nz_bad_input(error,
                            "rank %d was started with another experiment, output, shard or version "
                            "than rank 0; every rank must run the same command",
                            *rank);
    if (header.status != NZ_OK) {
        nz_set_message(error, "rank %d: %s", *rank, body);
        return (nz_status)header.status;
    }
    if (size > sizeof header && !nz_record_decode(body, size - sizeof header, record))
        return nz_failed(error, "rank %d sent %zu bytes that are not a valid record", *rank, size);
    return NZ_OK;
}

void nz_assign_row(const nz_team *team, int rank, int64_t row) {
    send_message(team, rank, &row, sizeof row);
}
