/* Computing points one after another, keeping the last job open. */
#ifndef NZ_SWEEP_WORKER_H
#define NZ_SWEEP_WORKER_H

#include "quantize/operand.h"
#include "sweep/grid.h"
#include "sweep/identity.h"
#include "sweep/record.h"

typedef struct {
    bool is_open, has_sent_reference;
    int64_t index;
    nz_status status;                       /* of opening it */
    nz_tensor tensors[NZ_MAX_OPERANDS + 1]; /* the operands, then the bias */
    nz_job *job;                            /* nullptr in a comparison */
    /* The last point's record points into these. */
    nz_task_roles roles;
    nz_operand measured;
    nz_tensor output;
} nz_open_job;

/* Zero-initialise, and set `experiment` and `options`. */
typedef struct {
    const nz_experiment *experiment;
    const nz_run_options *options;
    nz_plugin_hashes plugins;
    /* The last hashes, which adjacent points often share. */
    const nz_task *hashed_task;
    const nz_choice *hashed_choice;
    int64_t workload_hash, format_hash;
    nz_open_job open;
    nz_error reason; /* why the job or the last point failed */
} nz_worker;

/* A row with its names and identity, and no numbers yet. */
nz_status nz_describe_row(nz_worker *worker, int64_t row, nz_row *described, nz_error *error);

/* A point that cannot be computed gives a record with its error message; a failure status means
 * that the run must stop. The record is valid until the next call. */
nz_status nz_compute_point(nz_worker *worker, int64_t row, nz_record *record, nz_error *error);
void nz_worker_free(nz_worker *worker);

/* Whether the error message reports an allocation failure. */
bool nz_is_out_of_memory_message(const char *message);

#endif
