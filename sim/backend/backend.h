/* The table that every back end fills, the CPU included. Code outside this directory calls the
 * table, and never tests which back end it is. An entry returns the status of all its work. */
#ifndef NZ_BACKEND_BACKEND_H
#define NZ_BACKEND_BACKEND_H

#include "numerics/sorted.h"
#include "plan/planner.h"
#include "plan/pool.h"
#include "plan/quantize_request.h"
#include "tensor/copy.h"
#include "tensor/tensor.h"

typedef struct {
    int64_t workspace_bytes;  /* the memory for one operation's tiles and tables, or for a cache */
    bool allows_worker_calls; /* the OpenMP threads of a call may use the back end and its memory */
    bool reads_binary16;      /* it reads row-major binary16 in its memory without a copy */
    /* Those for exact sums. Every back end has NZ_ALGORITHM_DIRECT, and also runs plans of
     * NZ_ALGORITHM_BLAS and NZ_ALGORITHM_SIMULATED. */
    nz_algorithm_set algorithms;
} nz_capabilities;

typedef struct {
    const char *name; /* as in "cuda:0 (NVIDIA H100)" */
    nz_capabilities capabilities;
    void *device; /* the back end's own state */

    /* Sets the `data`, `owner`, `release` and `on_device` of `tensor`. */
    nz_status (*allocate_buffer)(int64_t bytes, nz_tensor *tensor, nz_error *error);
    nz_status (*get_free_memory)(int64_t *bytes, nz_error *error);
    /* From host memory to the back end's, and back. */
    nz_status (*upload_bytes)(void *to, const void *from, int64_t bytes, nz_error *error);
    nz_status (*download_bytes)(void *to, const void *from, int64_t bytes, nz_error *error);
    /* Both are in its memory. `to` is row-major binary32 or binary64, and not empty; a finite value
     * saturates in binary32. */
    nz_status (*copy_tensor)(const nz_tensor *from, nz_copy_options options, const nz_tensor *to,
                             nz_error *error);
    /* `entries` is in host memory. Needed only if the host cannot read the back end's memory. */
    nz_status (*gather_values)(nz_gather_entry *entries, int64_t count, nz_error *error);

    /* Fills the arrays of `sorted` from a compact tensor. They are all in the back end's memory. */
    nz_status (*sort_values)(const nz_tensor *x, const nz_sorted_keys *sorted, nz_error *error);
    /* Replaces each query, in host memory, by its answer. */
    nz_status (*find_sorted_positions)(const nz_sorted_keys *sorted, nz_sorted_position *positions,
                                       int64_t count, nz_error *error);

    /* Both take tensors in its memory or the host's, and calibrate the request's level. The first
     * then runs an operation up to NZ_MASK_CLIPPED; the second fills `block_results`. */
    nz_status (*quantize_tensor)(nz_quantize_request *request, nz_error *error);
    nz_status (*reduce_blocks)(nz_quantize_request *request, nz_error *error);
    /* For compact tensors of one shape in its memory. `rows` may be nullptr. */
    nz_status (*compute_error_stats)(const nz_tensor *reference, const nz_tensor *result,
                                     nz_totals *totals, nz_row_errors *rows, nz_error *error);

    /* For a contraction in its memory. */
    nz_bit_range_function *measure_bit_range;
    /* For a contraction that has outputs, in its memory or the host's. It sets `is_rejected`
     * instead if the values exceed a limit that their bit ranges do not show, such as
     * `max_residuals`. */
    nz_status (*contract)(const nz_contraction *c, const nz_contraction_plan *plan,
                          bool *is_rejected, nz_error *error);
    /* For tensors in its memory or the host's. */
    nz_status (*pool_tensor)(nz_pool_request *request, nz_error *error);
} nz_backend;

extern const nz_backend nz_cpu_backend;

/* What a loadable back end, numzoo-plugins/NAME/backend.so, defines. */
typedef struct {
    const char *version; /* NZ_VERSION */
    size_t table_size;   /* sizeof(nz_backend) */
    /* Returns NZ_BAD_INPUT if the machine has none. */
    nz_status (*count_devices)(int *count, nz_error *error);
    /* Called once for each device, which stays open for the life of the process. */
    nz_status (*open_device)(int index, nz_backend *backend, nz_error *error);
} nz_backend_module;

NZ_BACKEND_API extern const nz_backend_module nz_module;

/* The calling thread's back end, initially the CPU's. */
NZ_BACKEND_API const nz_backend *nz_get_backend(void);
void nz_set_backend(const nz_backend *backend);

/* The calling thread's stream, from nz_set_cuda_stream. */
NZ_BACKEND_API void *nz_get_stream(void);

/* The back end whose memory holds `tensor`, which nz_check_accessible has accepted. */
NZ_BACKEND_API const nz_backend *nz_get_tensor_backend(const nz_tensor *tensor);
nz_status nz_check_accessible(const nz_tensor *tensor, nz_error *error);

#endif
