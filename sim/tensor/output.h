/* Atomic output files: written to a temporary file in the same directory, then renamed. */
#ifndef NZ_TENSOR_OUTPUT_H
#define NZ_TENSOR_OUTPUT_H

#include "base/text.h"
#include "numzoo/files.h"

/* Zero-initialise before use. */
typedef struct {
    nz_path path;    /* the final path, with symbolic links resolved */
    char *temporary; /* a library that opens files by name may write here */
    int descriptor;
    /* Set by a caller that holds a lock. The temporary file then has the same name on every run, so
     * one that a kill left behind is replaced. */
    bool is_exclusive_writer;
} nz_output;

/* Renaming onto a symbolic link would replace the link, not the file that it names. */
nz_path nz_resolve_links(const char *path);

/* Adds or removes a path that nz_abandon_outputs unlinks. The string is not copied. */
void nz_register_temporary(char *path);
void nz_unregister_temporary(char *path);

nz_status nz_output_begin(const char *path, nz_output *output, nz_error *error);
nz_status nz_output_write(nz_output *output, const void *data, size_t size, nz_error *error);
nz_status nz_output_commit(nz_output *output, nz_error *error);

/* Always call this last. Unless the output was committed, it leaves the old file as it was. */
void nz_output_discard(nz_output *output);

#endif
