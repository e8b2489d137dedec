/* Tensor files, and tensors sampled from seeded distributions. */
#ifndef NUMZOO_FILES_H
#define NUMZOO_FILES_H

#include "numzoo/tensor.h"

/* Loads the single tensor that the name or glob matches; pass NULL for a file with one tensor.
 * The data is a private copy, which may be strided. Fails if the file changes while it is read. */
NZ_API nz_status nz_tensor_load(const char *path, const char *name, nz_tensor *tensor,
                                nz_error *error);

/* Atomically writes a .npy file, in the type that nz_tensor_dense returns. */
NZ_API nz_status nz_tensor_save(const char *path, const nz_tensor *tensor, nz_error *error);

/* Atomically writes bytes to a file. */
NZ_API nz_status nz_bytes_save(const char *path, const void *bytes, size_t size, nz_error *error);

/* An open .npy, .npz, .safetensors or HDF5 file or shard index, detected by content; or a model
 * directory. Opening reads only the headers. Use a file on one thread at a time. */
typedef struct nz_tensor_file nz_tensor_file;

NZ_API nz_status nz_tensor_file_open(const char *path, nz_tensor_file **file, nz_error *error);
NZ_API void nz_tensor_file_close(nz_tensor_file *file);

/* Tensors are in natural sort order by name. The tensor of a .npy file has the name "". */
NZ_API int64_t nz_tensor_file_count(const nz_tensor_file *file);
NZ_API const char *nz_tensor_file_name(const nz_tensor_file *file, int64_t index);

/* Finds the single tensor that `name` matches, as for nz_tensor_load. */
NZ_API nz_status nz_tensor_file_find(const nz_tensor_file *file, const char *name, int64_t *index,
                                     nz_error *error);

/* An 8-bit weight with a scale beside it is loaded as code * scale, and packed weights are refused.
 * The tensor stays valid whatever happens to the file later. Fails with NZ_FAILED if the file was
 * modified since it was opened, or the tensor's data since it was first loaded. */
NZ_API nz_status nz_tensor_file_load(const nz_tensor_file *file, int64_t index, nz_tensor *tensor,
                                     nz_error *error);

/* Refuses an output path that cannot be written, or that is the same file as `input` (or NULL). */
NZ_API nz_status nz_check_output(const char *output, const char *input, nz_error *error);

/* Refuses a path whose extension implies a file type other than the given one, such as ".h5". */
NZ_API nz_status nz_check_extension(const char *output, const char *expected_extension,
                                    nz_error *error);

/* As nz_check_output, where the inputs are `file` and its shards. */
NZ_API nz_status nz_tensor_file_check_output(const nz_tensor_file *file, const char *output,
                                             nz_error *error);

/* As nz_check_output, where the inputs are the files that the spec `text` names. */
NZ_API nz_status nz_spec_check_output(const char *text, const char *output, nz_error *error);

/* Removes the temporary files of outputs in progress. For a signal handler that then exits. */
NZ_API void nz_abandon_outputs(void);

typedef enum { NZ_NORMAL, NZ_LAPLACE, NZ_STUDENT_T, NZ_LOGNORMAL, NZ_UNIFORM } nz_distribution_kind;

/* A value is location + scale * z, with z from the kind's standard form (uniform: from 0 to 1).
 * A log-normal value is the exponential of a normal one. */
typedef struct {
    nz_distribution_kind kind;
    double location, scale;
    double df;            /* Student's degrees of freedom */
    bool rectified;       /* negative values become zero */
    double outlier_share; /* the fraction of channels, rounded up, that are outliers */
    double outlier_scale; /* the factor applied to those channels */
    int outlier_axis;     /* the channel axis; from the end if negative */
} nz_distribution;

/* Samples a binary32 tensor. The random bits depend only on `seed` and `name`. */
NZ_API nz_status nz_generate(const nz_distribution *distribution, int rank, const int64_t *shape,
                             uint64_t seed, const char *name, nz_tensor *tensor, nz_error *error);

#endif
