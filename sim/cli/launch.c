/* Executing other programs, and detecting an MPI launcher. */
#include "cli/cli.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

nz_status exec_sibling(const char *name, char **argv, nz_error *error) {
    static char path[PATH_MAX + NAME_MAX + 2];
    char *slash = readlink("/proc/self/exe", memset(path, 0, sizeof path), PATH_MAX) > 0
                      ? strrchr(path, '/')
                      : nullptr;
    if (slash) {
        snprintf(slash + 1, NAME_MAX, "%s", name);
        argv[0] = path;
        execv(path, argv); /* NOLINT(clang-analyzer-optin.taint.*): the directory is our own */
    }
    return set_error(NZ_FAILED, error, "cannot run %s: %s", slash ? path : name, strerror(errno));
}

nz_status exec_script(const char *name, char **argv, nz_error *error) {
    static char script[32];
    snprintf(script, sizeof script, "numzoo-%s", name);
    (void)exec_sibling(script, argv, error);
    argv[0] = script;
    execvp(script, argv);
    return set_error(NZ_FAILED, error,
                     "cannot run %s: %s; 'pip install .' in numzoo's source provides it", script,
                     strerror(errno));
}

/* Open MPI's mpirun sets the first; MPICH's, Intel's and `srun --mpi=pmi2` the second. Slurm sets
 * the third for any step, so it counts only with PMIx. */
int get_launched_rank_count(void) {
    const char *count = getenv("OMPI_COMM_WORLD_SIZE");
    if (!count)
        count = getenv("PMI_SIZE");
    if (!count && getenv("PMIX_RANK"))
        count = getenv("SLURM_STEP_NUM_TASKS");
    return count ? (int)strtol(count, nullptr, 10) : 1;
}
