/* The tests of the CUDA back end. They run on the mock device, or in the bundle on a real GPU. */
#ifndef NZ_TESTS_CUDA_DEVICES_H
#define NZ_TESTS_CUDA_DEVICES_H

#include "backend/memory.h"
#include "support/support.h"

/* Values for the `like` of backend/memory.h. */
#define NZ_HOST_MEMORY ((const nz_tensor){.on_device = false})
#define NZ_DEVICE_MEMORY ((const nz_tensor){.on_device = true})

/* Device memory limits. The small one forces tiling in nearly every case. */
enum { ALL_MEMORY = 0, SMALL_MEMORY = 512 << 10 };

/* Each test program defines these. The mock is slow, so it runs reduced versions of the larger
 * cases. */
extern const bool runs_full_cases;
void use_gpu(int64_t memory);
void add_device_tests(TCase *tests);

/* Counts how many times the kernels have read a dense tensor. nullptr on a real GPU. */
typedef struct {
    void (*start)(const nz_tensor *on_gpu);
    double (*passes)(void);
} counter;
extern const counter *const read_counter;

void use_cpu(void);

/* Selects cuda:0, which plans as if it had only `memory` bytes unless that is ALL_MEMORY. */
void select_gpu(int64_t memory);

/* Compares sums with a tolerance, since the GPU adds in another order. Counts and maxima must
 * match. */
void assert_stats_close(const char *label, nz_stats actual, nz_stats expected);

/* Compares the GPU with the CPU on random einsums, convolutions and pools, both resident and
 * tiled. */
void compare_accumulator(const char *format, const char *accumulator, int stream);

void add_pass_tests(TCase *tests, bool reduced_set);
void add_workload_tests(TCase *tests, bool reduced_set);

#endif
