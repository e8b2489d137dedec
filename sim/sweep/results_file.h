/* The results as an HDF5 file. */
#ifndef NZ_SWEEP_RESULTS_FILE_H
#define NZ_SWEEP_RESULTS_FILE_H

#include "sweep/journal.h"

/* Gives the `machine` attribute of this process. */
nz_status nz_describe_machine(nz_arena *arena, const char **machine, nz_error *error);

/* As nz_results_load. With `for_resume`, it requires the identities and every column of the file's
 * schema version, and sets each row's state, which points to `path`. */
nz_status nz_read_results_file(const char *path, bool for_resume, nz_results **results,
                               nz_error *error);

/* Copies each saved output from where its row's state says. The caller holds the journal's lock,
 * and has mapped it. */
nz_status nz_results_write(const char *path, const nz_results *results, bool save_outputs,
                           const nz_journal *journal, nz_error *error);

#endif
