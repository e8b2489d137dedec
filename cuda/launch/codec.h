/* Launching a block codec's kernel. */
#ifndef NZ_CUDA_CODEC_H
#define NZ_CUDA_CODEC_H

#include "plan/quantize_request.h"

/* Runs NZ_MAKE_VALUES, NZ_MAKE_CODES or NZ_READ_CODES. */
nz_status nz_cuda_run_codec(nz_quantize_request *request, nz_error *error);

#endif
