/* How GPU kernels are declared, and how their threads work together. NZ_KERNELS is defined where
 * kernels are compiled; the code that launches them sees only the sizes and their arguments. */
#ifndef NUMZOO_THREADS_H
#define NUMZOO_THREADS_H

#include <stdbool.h>
#include <stdint.h>

enum { NZ_WARP_BITS = 5, NZ_WARP = 32, NZ_THREAD_BITS = 8, NZ_THREADS = 256 /* a thread block */ };

#ifdef NZ_KERNELS
#define NZ_DEVICE static __device__ __forceinline__

#ifdef __CUDACC__
/* Dynamic shared memory, sized by the launch. */
extern __shared__ __align__(16) char nz_shared_memory[];

/* Marks the loads of a tensor's values, which the tests count. */
#define NZ_READ(address) (*(address))

#define NZ_UNROLLED _Pragma("unroll")
#define NZ_ROLLED _Pragma("unroll 1")

/* Defines a kernel that passes a pointer to its one struct argument to `body`, followed by any
 * further arguments. Register use is limited so that `resident` thread blocks fit on a
 * multiprocessor. */
#define NZ_KERNEL(name, resident, type, body, ...)                                                 \
    extern "C" __global__ void __launch_bounds__(NZ_THREADS, resident)                             \
        name(const __grid_constant__ type argument) {                                              \
        body(&argument __VA_OPT__(, ) __VA_ARGS__);                                                \
    }
#endif

#define NZ_FULL_WARP_MASK 0xffffffffU

NZ_DEVICE int64_t nz_get_global_thread_index(void) {
    return (int64_t)blockIdx.x * NZ_THREADS + threadIdx.x;
}

NZ_DEVICE int64_t nz_get_grid_stride(void) {
    return (int64_t)gridDim.x * NZ_THREADS;
}

/* A group of adjacent threads that process one item. All threads of a thread block run the same
 * number of iterations, some with no item in the last, so that they all reach each barrier. */
typedef struct {
    int lane, lanes;
    int64_t first, step; /* the thread block's first item in this iteration; grid stride */
    int group_index;     /* index of this group in the thread block */
} nz_thread_group;

NZ_DEVICE nz_thread_group nz_get_thread_group(int lane_bits) {
    int group_count = NZ_THREADS >> lane_bits;
    nz_thread_group group = {(int)threadIdx.x & ((1 << lane_bits) - 1), 1 << lane_bits,
                             (int64_t)blockIdx.x * group_count, (int64_t)gridDim.x * group_count,
                             (int)threadIdx.x >> lane_bits};
    return group;
}

/* Returns the `value` of thread threadIdx.x ^ distance. `distance` is a power of two. */
NZ_DEVICE double nz_shuffle_xor(double value, int distance) {
    __shared__ double values[NZ_THREADS];
    if (distance < NZ_WARP)
        return __shfl_xor_sync(NZ_FULL_WARP_MASK, value, distance);
    __syncthreads();
    values[threadIdx.x] = value;
    __syncthreads();
    return values[threadIdx.x ^ (unsigned)distance];
}

/* Pairwise summation of adjacent lanes, which is the documented order. Every lane gets the
 * result. */
NZ_DEVICE double nz_reduce_group_sum(double value, int lanes) {
    NZ_ROLLED
    for (int distance = 1; distance < lanes; distance *= 2)
        value += nz_shuffle_xor(value, distance);
    return value;
}

/* No value may be NaN. */
NZ_DEVICE double nz_reduce_group_maximum(double value, int lanes) {
    NZ_ROLLED
    for (int distance = 1; distance < lanes; distance *= 2) {
        double other = nz_shuffle_xor(value, distance);
        value = other > value ? other : value;
    }
    return value;
}

/* Atomic maximum: magnitudes have the same order as their bit patterns. The plain load avoids most
 * atomic operations. */
NZ_DEVICE void nz_atomic_max_magnitude(double *maximum, double magnitude) {
    if (magnitude > *(volatile double *)maximum)
        atomicMax((unsigned long long *)maximum,
                  (unsigned long long)__double_as_longlong(magnitude));
}
#endif

#endif
