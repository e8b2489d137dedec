#include "tensor/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

nz_path nz_get_sibling_path(const char *path, const char *name) {
    return nz_format_path("%.*s%s", (int)(basename(path) - path), path, name);
}

nz_status nz_open_input(const char *path, int *descriptor, struct stat *opened, nz_error *error) {
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    *descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (*descriptor < 0)
        return nz_bad_input(error, "%s: %s", path, strerror(errno));
    if (fstat(*descriptor, opened) == 0 && S_ISREG(opened->st_mode))
        return NZ_OK;
    close(*descriptor);
    *descriptor = -1;
    return nz_bad_input(error, "%s: not a regular file", path);
}

nz_status nz_report_change(const char *path, nz_error *error) {
    return nz_failed(error, "%s changed while it was being read", path);
}

nz_status nz_check_unmodified(const char *path, int descriptor, const struct stat *opened,
                              nz_error *error) {
    if (descriptor < 0)
        return NZ_OK;
    struct stat current;
    if (fstat(descriptor, &current) != 0 || current.st_size != opened->st_size ||
        current.st_mtim.tv_sec != opened->st_mtim.tv_sec ||
        current.st_mtim.tv_nsec != opened->st_mtim.tv_nsec)
        return nz_report_change(path, error);
    /* A file that is saved again by rename() loses a link, and its path names another inode. */
    bool replaced = current.st_nlink < opened->st_nlink && stat(path, &current) == 0 &&
                    current.st_ino != opened->st_ino;
    return replaced ? nz_report_change(path, error) : NZ_OK;
}

nz_status nz_read_text_at(int descriptor, int64_t offset, int64_t size, int64_t max_size,
                          char **text, nz_error *error) {
    if (size > max_size)
        return nz_bad_input(error, "%" PRId64 " bytes of text: expected at most %" PRId64, size,
                            max_size);
    *text = calloc((size_t)size + 1, 1);
    if (!*text)
        return nz_out_of_memory(error);
    if (pread(descriptor, *text, (size_t)size, offset) != size)
        return nz_failed(error, "cannot read %" PRId64 " bytes of text", size);
    return NZ_OK;
}

nz_status nz_read_text_file(const char *path, int64_t max_size, char **text, nz_error *error) {
    int descriptor;
    struct stat opened;
    NZ_TRY(nz_open_input(path, &descriptor, &opened, error));
    nz_status status = nz_read_text_at(descriptor, 0, opened.st_size, max_size, text, error);
    if (status == NZ_OK && (int64_t)strlen(*text) != opened.st_size)
        status = nz_bad_input(error, "byte %zu is NUL: expected UTF-8 text", strlen(*text));
    status = nz_add_error_context(status, error, "%s", path);
    if (nz_check_unmodified(path, descriptor, &opened, error) != NZ_OK)
        status = NZ_FAILED;
    close(descriptor);
    return status;
}
