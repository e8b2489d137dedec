/* Selects and plans the kernels of numzoo/detail/vector_kernels.h. */
#ifndef NZ_CUDA_VECTORS_H
#define NZ_CUDA_VECTORS_H

#include "cuda/launch/partition.h"

typedef struct {
    const char *name;   /* nullptr if no vector kernel serves the request */
    bool may_fall_back; /* it needs a `fallback_flag`, and the general kernel must follow it */
    bool can_calibrate; /* `pass` describes the level's ops */
    nz_vector_pass pass;
} nz_vector_kernel;

/* Also sets the range of overflow-free scales in `args`. */
nz_vector_kernel nz_select_vector_kernel(const nz_quantize_request *request, nz_device_pass *args);

/* Fills `layout`, except its `x`. Returns false if the window cannot be read in vectors. */
bool nz_plan_vector_layout(const nz_partition *partition, const nz_launch_geometry *window,
                           nz_vector_layout *layout);

#endif
