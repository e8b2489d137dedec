/* Pools on the GPU: a thread for each output. */
#ifndef NZ_CUDA_KERNELS_POOLS_H
#define NZ_CUDA_KERNELS_POOLS_H

#include "numerics/pool_windows.h"
#include "numzoo/detail/threads.h"

typedef struct {
    nz_pool_shape shape;
    nz_pool_input input; /* of the whole tensor, as is `out` */
    double *out;
    int64_t first, end; /* outputs */
} nz_pool_kernel_args;

#ifdef NZ_KERNELS
NZ_DEVICE void nz_pool_outputs(const nz_pool_kernel_args *args) {
    const nz_pool_span *s = args->shape.spans;
    for (int64_t i = args->first + nz_get_global_thread_index(); i < args->end;
         i += nz_get_grid_stride()) {
        nz_window w[3];
        int64_t rest = i;
        NZ_UNROLLED
        for (int axis = 2; axis >= 0; axis--) {
            w[axis] = nz_get_pool_window(&s[axis], args->shape.exclude_pad, rest % s[axis].output);
            rest /= s[axis].output;
        }
        const nz_pool_input channel = nz_get_pool_channel(&args->shape, args->input, rest);
        args->out[i] = args->shape.maximum
                           ? nz_reduce_window(&args->shape, true, &channel, w, nullptr).high
                           : nz_compute_exact_average(&args->shape, &channel, w);
    }
}

NZ_KERNEL(nz_pool_windows, 2, nz_pool_kernel_args, nz_pool_outputs)
#endif

#endif
