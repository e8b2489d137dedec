/* A shorter nz_verify. The program must be linked with --wrap=nz_check_group. */
#ifndef NZ_TESTS_ORACLE_VERIFY_SAMPLE_H
#define NZ_TESTS_ORACLE_VERIFY_SAMPLE_H

#include "numzoo/verify.h"

/* Checks one in `one_in` of each family's formats and of the large tensors, chosen by the seed. */
nz_status verify_sample(const char *spec, nz_verify_options options, int one_in);

#endif
