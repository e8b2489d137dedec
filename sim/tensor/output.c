#include "tensor/output.h"

#include "base/scope.h"
#include "tensor/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

/* The temporary files that exist now. Atomic, because a signal handler reads them. */
static _Atomic(char *) temporary_paths[16];

static void replace_temporary_path(char *old, char *replacement) {
    for (int i = 0; i < NZ_COUNT(temporary_paths); i++) {
        char *expected = old;
        if (atomic_compare_exchange_strong(&temporary_paths[i], &expected, replacement))
            return;
    }
}

void nz_abandon_outputs(void) {
    for (int i = 0; i < NZ_COUNT(temporary_paths); i++) {
        const char *temporary = temporary_paths[i];
        if (temporary)
            unlink(temporary);
    }
}

void nz_register_temporary(char *path) {
    replace_temporary_path(nullptr, path);
}

void nz_unregister_temporary(char *path) {
    replace_temporary_path(path, nullptr);
}

nz_path nz_resolve_links(const char *path) {
    constexpr int MAX_LINK_DEPTH = 40; /* as in Linux */
    nz_path resolved;
    if (realpath(path, resolved.chars))
        return resolved;
    /* realpath fails on a dangling link, whose target is the file to create. */
    resolved = nz_format_path("%s", path);
    for (int depth = 0; depth < MAX_LINK_DEPTH; depth++) {
        nz_path target = {};
        if (readlink(resolved.chars, target.chars, PATH_MAX) < 0)
            break;
        resolved =
            *target.chars == '/' ? target : nz_get_sibling_path(resolved.chars, target.chars);
    }
    return resolved;
}

nz_status nz_check_output(const char *output, const char *input, nz_error *error) {
    NZ_ENTRY_SCOPE;
    struct stat target, source;
    if (!*output || output[strlen(output) - 1] == '/')
        return nz_bad_input(error, "the output '%s' has no file name", output);
    bool exists = stat(output, &target) == 0;
    if (!exists && errno != ENOENT)
        return nz_bad_input(error, "cannot write %s: %s", output, strerror(errno));
    if (exists && !S_ISREG(target.st_mode))
        return nz_bad_input(error, "cannot write %s: not a regular file", output);
    if (exists && input && stat(input, &source) == 0 && source.st_dev == target.st_dev &&
        source.st_ino == target.st_ino)
        return nz_bad_input(error, "the output %s is also an input; choose another name", output);
    const nz_path directory = nz_get_sibling_path(nz_resolve_links(output).chars, ".");
    if ((exists && access(output, W_OK) != 0) || access(directory.chars, W_OK | X_OK) != 0)
        return nz_bad_input(error, "cannot write %s: %s", output, strerror(errno));
    return NZ_OK;
}

nz_status nz_check_extension(const char *output, const char *expected_extension, nz_error *error) {
    NZ_ENTRY_SCOPE;
    static const char *const extensions[] = {".npy",  ".npz", ".safetensors", ".pt",  ".h5",
                                             ".hdf5", ".csv", ".json",        ".txt", ".yaml"};
    const char *extension = strrchr(output, '.');
    if (!extension ||
        strcasecmp(strcasecmp(extension, ".hdf5") ? extension : ".h5", expected_extension) == 0)
        return NZ_OK;
    for (int i = 0; i < NZ_COUNT(extensions); i++)
        if (strcasecmp(extension, extensions[i]) == 0)
            return nz_bad_input(error, "the output %s: this writes a %s file, not %s", output,
                                expected_extension, extensions[i]);
    return NZ_OK;
}

static nz_status report_write_failure(const nz_output *output, nz_error *error) {
    return nz_failed(error, "cannot write %s: %s", output->path.chars, strerror(errno));
}

nz_status nz_output_begin(const char *path, nz_output *output, nz_error *error) {
    NZ_TRY(nz_check_output(path, nullptr, error));
    output->path = nz_resolve_links(path);
    path = output->path.chars;
    const char *name = basename(path);
    uint64_t unique = XXH3_64bits(name, strlen(name));
    char *temporary;
    if ((!output->is_exclusive_writer && getentropy(&unique, sizeof unique) != 0) ||
        asprintf(&temporary, "%.*s.numzoo-%016" PRIx64, (int)(name - path), path, unique) < 0)
        return report_write_failure(output, error);
    if (output->is_exclusive_writer)
        unlink(temporary);
    /* Not mkstemp, whose file ignores the umask. A replaced file keeps its permissions. */
    struct stat old;
    bool replacing = stat(path, &old) == 0;
    nz_register_temporary(temporary); /* before open, in case of a signal */
    output->descriptor =
        open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replacing ? 0600 : 0666);
    if (output->descriptor < 0) {
        nz_status status = report_write_failure(output, error);
        nz_unregister_temporary(temporary);
        free(temporary);
        return status;
    }
    output->temporary = temporary;
    if (replacing)
        fchmod(output->descriptor, old.st_mode & 0777);
    return NZ_OK;
}

nz_status nz_output_write(nz_output *output, const void *data, size_t size, nz_error *error) {
    constexpr size_t SEGMENT_SIZE = 8 << 20;
    for (size_t done = 0; done < size;) {
        ssize_t written =
            write(output->descriptor, (const char *)data + done, NZ_MIN(size - done, SEGMENT_SIZE));
        if (written < 0 && errno != EINTR)
            return report_write_failure(output, error);
        done += (size_t)NZ_MAX(written, 0);
        /* Start writeback of this segment now, to shorten the final fsync. */
        if (done < size)
            sync_file_range(output->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    return NZ_OK;
}

static void release_temporary(nz_output *output) {
    close(output->descriptor);
    nz_unregister_temporary(output->temporary);
    free(output->temporary);
    output->temporary = nullptr;
}

nz_status nz_output_commit(nz_output *output, nz_error *error) {
    if (fsync(output->descriptor) != 0 || rename(output->temporary, output->path.chars) != 0)
        return report_write_failure(output, error);
    release_temporary(output);
    return NZ_OK;
}

void nz_output_discard(nz_output *output) {
    if (output->temporary) {
        unlink(output->temporary);
        release_temporary(output);
    }
    *output = (nz_output){};
}

nz_status nz_bytes_save(const char *path, const void *bytes, size_t size, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_output_discard) nz_output output = {};
    NZ_TRY(nz_output_begin(path, &output, error));
    NZ_TRY(nz_output_write(&output, bytes, size, error));
    return nz_output_commit(&output, error);
}
