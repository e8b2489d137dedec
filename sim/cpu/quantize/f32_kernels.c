#define NZ_CARRIER 32
#define NZ_TABLE nz_f32_kernels
#include "cpu/quantize/typed_kernels.h"
