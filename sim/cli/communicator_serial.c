/* The single-process communicator of `numzoo`, which does not link MPI. */
#include "cli/cli.h"

nz_status init_communicator(char **argv, const nz_team **, node_placement *, nz_error *error) {
    if (get_launched_rank_count() <= 1)
        return NZ_OK;
    nz_status status = exec_sibling("numzoo-mpi", argv, error);
    return set_error(
        status, error,
        "%s; to run as several ranks, install MPI and build numzoo again, or use --shard "
        "without a launcher",
        error->message);
}

nz_status synchronize_status(nz_status status, nz_error *) {
    return status;
}

void finalize_communicator(void) {}
