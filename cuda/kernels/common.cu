/* The kernels that belong to no format. */
#include "cuda/kernels/blocks.h"
#include "cuda/kernels/panels.h"
#include "cuda/kernels/pools.h"
#include "cuda/kernels/row_errors.h"
#include "cuda/kernels/sort.h"
#include "cuda/kernels/steps.h"
#include "cuda/kernels/tensors.h"
#include "cuda/kernels/tiled_sums.h"
