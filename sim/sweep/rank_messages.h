/* The messages between ranks. Every other rank sends rank 0 a report, at first an empty one, and
 * gets back the row to compute next, or -1 when it may stop. */
#ifndef NZ_SWEEP_RANK_MESSAGES_H
#define NZ_SWEEP_RANK_MESSAGES_H

#include "sweep/worker.h"

/* The main loop of a rank other than 0. It sends failures to rank 0, which reports them. */
void nz_run_worker_rank(const nz_experiment *experiment, const nz_run_options *options);

/* Waits for the next report, whose record points into `*bytes`, a buffer from malloc. An empty
 * report leaves `record` unchanged. Fails if that rank did, or if it was started for another run.
 */
nz_status nz_receive_report(const nz_experiment *experiment, const nz_run_options *options,
                            int *rank, char **bytes, nz_record *record, nz_error *error);
void nz_assign_row(const nz_team *team, int rank, int64_t row);

#endif
