/* Device selection. The device and the stream are per thread, and the initial device is the CPU.
 * With a GPU selected, every call accepts tensors in host or device memory. A result is in the
 * same memory as the input, so a program that passes only host tensors differs only in speed. */
#ifndef NUMZOO_DEVICE_H
#define NUMZOO_DEVICE_H

#include "numzoo/tensor.h"

/* `choice` is auto, cpu, cuda or cuda:N. `auto` selects a GPU if one passes a self-check against
 * the CPU. Without :N the device index is `turn` modulo the device count, so that the processes
 * on one machine can each pass their rank. */
NZ_API nz_status nz_set_device(const char *choice, int turn, nz_error *error);

/* "cpu", or as in "cuda:0 (NVIDIA H100)". */
NZ_API const char *nz_device_name(void);

/* The reason why `auto` rejected an installed GPU, or NULL. */
NZ_API const char *nz_device_warning(void);

/* A line for the user that names the GPU which `auto` selected, or NULL if it selected none. */
NZ_API const char *nz_device_notice(void);

/* Sets the cudaStream_t for later calls; initially NULL, the default stream. Results in device
 * memory are ordered on that stream, which must outlive them. */
NZ_API void nz_set_cuda_stream(void *stream);

/* Copies a tensor to device or host memory. Borrows `source` if it is already in that memory. */
NZ_API nz_status nz_tensor_to_device(const nz_tensor *source, nz_tensor *moved, nz_error *error);
NZ_API nz_status nz_tensor_to_host(const nz_tensor *source, nz_tensor *moved, nz_error *error);

#endif
