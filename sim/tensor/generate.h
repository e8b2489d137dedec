/* Validates a distribution's parameters without sampling. */
#ifndef NZ_TENSOR_GENERATE_H
#define NZ_TENSOR_GENERATE_H

#include "numzoo/files.h"

nz_status nz_distribution_check(const nz_distribution *distribution, int rank, nz_error *error);

#endif
