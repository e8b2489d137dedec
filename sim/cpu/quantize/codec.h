/* Running a block codec on the CPU, with one block in each vector lane. */
#ifndef NZ_CPU_QUANTIZE_CODEC_H
#define NZ_CPU_QUANTIZE_CODEC_H

#include "base/isa.h"
#include "plan/quantize_request.h"

/* Runs NZ_MAKE_VALUES, NZ_MAKE_CODES or NZ_READ_CODES. */
nz_status nz_cpu_run_codec(nz_quantize_request *request, nz_error *error);

/* Copies a matrix whose rows are `from_stride` and `to_stride` values apart. */
typedef void nz_matrix_copy(int row_count, int column_count, const float *from, int from_stride,
                            float *to, int to_stride);

typedef struct {
    nz_matrix_copy *copy, *transpose;
    bool (*are_finite)(int count, const float *values);
} nz_codec_kernel_table;
NZ_DECLARE_VARIANTS(nz_codec_kernel_table, nz_codec_kernels);

#endif
