/* Launching a family's kernels. */
#ifndef NZ_CUDA_FAMILY_H
#define NZ_CUDA_FAMILY_H

#include "numzoo/detail/device_pass.h"
#include "plan/quantize_request.h"

/* The kernel arguments for a request, without the arrays and the launch geometry. `outer_scale` is
 * in device memory, or nullptr if the request has it. */
nz_device_pass nz_describe_request(const nz_quantize_request *request, const double *outer_scale);

/* The kernel's argument is `head`, whose size is a multiple of 16, and then the format's state. */
void nz_launch_family(const nz_format *format, int compute_bits, const char *kernel,
                      int64_t threads, const void *head, size_t head_size);

/* Launches a kernel of array_kernels.h. It sets `needs_generic_path` from the format. */
void nz_launch_on_array(const nz_format *format, const char *kernel, nz_array_args args);

#endif
