/* An exclusive lock for file systems on which flock fails, such as Lustre without -o flock. It is a
 * symbolic link whose target is the owner's "PID@HOST", because creating one is atomic. */
#ifndef NZ_SWEEP_LOCK_FILE_H
#define NZ_SWEEP_LOCK_FILE_H

#include "base/text.h"

/* Locks `output` through the link at `path`, which it copies to `held`; that must not move until
 * the lock is released. Takes over the lock of a process that ran on this host and has exited, and
 * refuses any other. */
nz_status nz_acquire_lock_file(const char *path, const char *output, nz_path *held,
                               nz_error *error);

/* Does nothing if `held` is empty. */
void nz_release_lock_file(nz_path *held);

#endif
