#include "sweep/lock_file.h"

#include "tensor/output.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static nz_path get_own_name(void) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    return nz_format_path("%d@%s", (int)getpid(), host);
}

static bool read_owner(const char *path, nz_path *owner) {
    *owner = (nz_path){};
    return readlink(path, owner->chars, sizeof owner->chars - 1) > 0;
}

static bool has_exited(const nz_path *owner, const nz_path *self) {
    char *host;
    long pid = strtol(owner->chars, &host, 10);
    return strcmp(host, strchr(self->chars, '@')) == 0 && pid > 0 && pid <= INT_MAX &&
           kill((pid_t)pid, 0) != 0 && errno == ESRCH;
}

static nz_status report_lock_failure(const char *path, nz_error *error) {
    return nz_failed(error, "cannot create the lock %s: %s", path, strerror(errno));
}

/* NOLINTNEXTLINE(misc-no-recursion): each level lengthens `path`, which NAME_MAX bounds */
static nz_status create_link(const char *path, const char *output, nz_error *error) {
    const nz_path self = get_own_name();
    while (symlink(self.chars, path) != 0) {
        nz_path owner, current;
        if (errno != EEXIST)
            return report_lock_failure(path, error);
        if (!read_owner(path, &owner)) {
            if (errno == ENOENT) /* it was just released */
                continue;
            return report_lock_failure(path, error);
        }
        if (!has_exited(&owner, &self))
            return nz_bad_input(error,
                                "another numzoo is writing %s; wait for it, or choose another "
                                "name. If process %s has exited, remove %s",
                                output, owner.chars, path);
        /* Several processes may find the same stale lock, so replacing it takes a second lock. */
        const nz_path takeover = nz_format_path("%s.takeover", path);
        NZ_TRY(create_link(takeover.chars, output, error));
        bool is_stale = read_owner(path, &current) && strcmp(current.chars, owner.chars) == 0;
        if (is_stale && rename(takeover.chars, path) == 0)
            return NZ_OK;
        nz_status status = is_stale ? report_lock_failure(path, error) : NZ_OK;
        unlink(takeover.chars);
        NZ_TRY(status);
    }
    return NZ_OK;
}

nz_status nz_acquire_lock_file(const char *path, const char *output, nz_path *held,
                               nz_error *error) {
    NZ_TRY(create_link(path, output, error));
    *held = nz_format_path("%s", path);
    nz_register_temporary(held->chars);
    return NZ_OK;
}

void nz_release_lock_file(nz_path *held) {
    if (*held->chars) {
        nz_unregister_temporary(held->chars);
        unlink(held->chars);
    }
}
