/* CUDA's keywords and built-ins, so that a C compiler can build the kernels for the mock. */
#ifndef NZ_MOCK_DEVICE_H
#define NZ_MOCK_DEVICE_H

#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    unsigned x;
} mock_index;

/* Counts the bytes that kernels read from one address range. */
typedef struct {
    uintptr_t start, length;
    int64_t read, load_count;
} mock_read_counter;

/* The test program exports these. */
#pragma GCC visibility push(default)
extern mock_index threadIdx, blockIdx, gridDim;
extern char *nz_shared_memory;
extern mock_read_counter mock_reads;
void mock_sync_threads(void);
double mock_shuffle(unsigned mask, double value, unsigned lane);
#pragma GCC visibility pop

#ifdef NZ_KERNELS
#define __device__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __shared__ static /* thread blocks run one after another */
#define NZ_UNROLLED
#define NZ_ROLLED

#define NZ_KERNEL(name, resident, type, body, ...)                                                 \
    _Static_assert(sizeof(type) <= 4096, "a kernel's arguments are too large");                    \
    __attribute__((visibility("default"))) void name(const void *argument) {                       \
        body((const type *)argument __VA_OPT__(, ) __VA_ARGS__);                                   \
    }

#define __syncthreads() mock_sync_threads()
#define __syncwarp() mock_shuffle(0xffffffffU, 0, 0)
#define __shfl_xor_sync(mask, value, distance)                                                     \
    mock_shuffle(mask, value, threadIdx.x % 32 ^ (unsigned)(distance))

static inline void mock_count_read(const void *address, size_t bytes) {
    if ((uintptr_t)address - mock_reads.start < mock_reads.length) {
        mock_reads.read += (int64_t)bytes;
        mock_reads.load_count++;
    }
}

#define NZ_READ(address) (mock_count_read(address, sizeof *(address)), *(address))

/* Threads switch only at barriers, so these functions are atomic. */
static inline void atomicMax(unsigned long long *address, unsigned long long value) {
    unsigned long long current;
    memcpy(&current, address, sizeof current);
    memcpy(address, value > current ? &value : &current, sizeof current);
}

static inline void atomicAdd(unsigned long long *address, unsigned long long value) {
    *address += value;
}

static inline void atomicMin(unsigned long long *address, unsigned long long value) {
    *address = value < *address ? value : *address;
}

static inline uint32_t __viaddmax_s16x2(uint32_t a, uint32_t b, uint32_t c) {
    uint32_t result = 0;
    for (int shift = 0; shift < 32; shift += 16) {
        const int16_t sum = (int16_t)((a >> shift) + (b >> shift)), other = (int16_t)(c >> shift);
        result |= (uint32_t)(uint16_t)(sum > other ? sum : other) << shift;
    }
    return result;
}

/* The volatile objects keep the operation between the two changes of mode. */
static inline double multiply_add_in_mode(double a, double b, double c, int mode) {
    const volatile double operands[] = {a, b, c};
    fesetround(mode);
    const volatile double result = fma(operands[0], operands[1], operands[2]);
    fesetround(FE_TONEAREST);
    return result;
}

#define __fma_rd(a, b, c) multiply_add_in_mode(a, b, c, FE_DOWNWARD)
#define __fma_ru(a, b, c) multiply_add_in_mode(a, b, c, FE_UPWARD)

static inline long long __double_as_longlong(double value) {
    long long bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}
#endif

#endif
