/* A counter-based generator for audits and checks. Sample i is a function of the seed, the
 * stream and i. */
#ifndef NZ_BASE_RANDOM_H
#define NZ_BASE_RANDOM_H

#include <stdint.h>

typedef struct {
    uint64_t seed, stream, sample_count;
} nz_random;

uint64_t nz_random_bits(nz_random *random);

/* From 0 to bound - 1. */
int64_t nz_random_below(nz_random *random, int64_t bound);

/* In [0, 1). */
double nz_random_uniform(nz_random *random);

#endif
