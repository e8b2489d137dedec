/* Checks that a device's results are bit-identical to the CPU's before it is used. */
#ifndef NZ_BACKEND_SELECT_SELF_CHECK_H
#define NZ_BACKEND_SELECT_SELF_CHECK_H

#include "backend/backend.h"

/* Leaves the calling thread on the CPU. */
nz_status nz_run_self_check(const nz_backend *backend, nz_error *error);

#endif
