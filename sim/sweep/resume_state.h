/* Tracks which of a run's points are finished: by this run, by an interrupted earlier run, or in
 * the existing results file. Points are matched by identity, not by index. */
#ifndef NZ_SWEEP_RESUME_STATE_H
#define NZ_SWEEP_RESUME_STATE_H

#include "sweep/journal.h"

/* Zero-initialise, and set `options`. */
typedef struct {
    const nz_run_options *options;
    nz_arena arena;      /* for what lives only as long as the run */
    nz_results *results; /* owned; every row has its identity, finished or not */
    int64_t *references; /* for each job, the offset of a record with its reference; or 0 */
    nz_journal journal;
} nz_resume_state;

/* Locks the journal. No function here accesses a file if `options->output` is nullptr. */
nz_status nz_resume_state_lock(nz_resume_state *state, nz_error *error);

/* Reuses the points that earlier runs finished; set `results` first. Fails if any would be lost,
 * unless `force` or `update` is set. */
nz_status nz_resume_state_recover(nz_resume_state *state, nz_error *error);

/* A failed point goes into the results but not the journal, so that the next run tries it again. */
nz_status nz_resume_state_add(nz_resume_state *state, int64_t index, const nz_record *record,
                              nz_error *error);

/* Writes the results file, removes the journal, and transfers ownership of the results. */
nz_status nz_resume_state_commit(nz_resume_state *state, nz_results **results, nz_error *error);
void nz_resume_state_free(nz_resume_state *state);

#endif
