#define NZ_CARRIER 64
#define NZ_TABLE nz_f64_kernels
#include "cpu/quantize/typed_kernels.h"
