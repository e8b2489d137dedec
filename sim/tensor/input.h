/* Opening input files, reading them as text, and detecting that they have changed. */
#ifndef NZ_TENSOR_INPUT_H
#define NZ_TENSOR_INPUT_H

#include "base/text.h"

#include <sys/stat.h>

/* The path of `name` in the directory that holds `path`. */
nz_path nz_get_sibling_path(const char *path, const char *name);

/* Opens a regular file for reading. A failure names the path. */
nz_status nz_open_input(const char *path, int *descriptor, struct stat *opened, nz_error *error);

/* Fails if the file was resized, written or replaced since it had the status `opened`. */
nz_status nz_check_unmodified(const char *path, int descriptor, const struct stat *opened,
                              nz_error *error);
nz_status nz_report_change(const char *path, nz_error *error);

/* Reads `size` bytes from `offset` as a string. The caller frees it, also after a failure. */
nz_status nz_read_text_at(int descriptor, int64_t offset, int64_t size, int64_t max_size,
                          char **text, nz_error *error);

/* The same for a complete file, which must hold no NUL. A failure names the path. */
nz_status nz_read_text_file(const char *path, int64_t max_size, char **text, nz_error *error);

#endif
