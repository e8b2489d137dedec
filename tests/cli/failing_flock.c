/* For LD_PRELOAD: a file system on which flock fails with the errno value in FLOCK_ERRNO. */
#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>

int flock([[maybe_unused]] int fd, [[maybe_unused]] int operation) {
    const char *value = getenv("FLOCK_ERRNO");
    errno = value ? (int)strtol(value, nullptr, 10) : ENOSYS;
    return -1;
}
