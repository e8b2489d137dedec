#include "base/random.h"

#include "numzoo/quantize.h"

#include <Random123/philox.h>
#include <string.h>
#include <xxhash.h>

uint64_t nz_random_bits(nz_random *random) {
    philox2x64_ctr_t counter = {{random->sample_count++, random->stream}};
    philox2x64_key_t key = {{random->seed}};
    return philox2x64(counter, key).v[0];
}

int64_t nz_random_below(nz_random *random, int64_t bound) {
    return (int64_t)(nz_random_bits(random) % (uint64_t)bound);
}

double nz_random_uniform(nz_random *random) {
    return (double)(nz_random_bits(random) >> 11) * 0x1p-53;
}

uint64_t nz_stream_of(const char *name) {
    return XXH64(name, strlen(name), 0);
}
