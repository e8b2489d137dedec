/* Selecting the tensors of a checkpoint that a comparison measures. */
#ifndef NZ_SWEEP_SELECTION_H
#define NZ_SWEEP_SELECTION_H

#include "sweep/experiment.h"

/* Adds an input and a task for each tensor of the experiment's file. Adds to `notices` a line for
 * each kind of tensor that it skipped and each layout that it inferred. Fails if any matching
 * weight cannot be read. */
nz_status nz_select_tensors(const nz_comparison *comparison, nz_experiment *experiment,
                            nz_text *notices, nz_error *error);

#endif
