/* The random bits of an accumulator's roundings, in the subset that C23 and CUDA both compile.
 *
 * Each output has a Philox stream, with a counter range for each stage. A sum needs random bits for
 * every term, so one Philox call serves as many roundings as it has bits for, and uses the seven
 * rounds that its authors found to pass BigCrush. */
#ifndef NZ_NUMERICS_ACCUMULATOR_RANDOM_BITS_H
#define NZ_NUMERICS_ACCUMULATOR_RANDOM_BITS_H

#include "numerics/accumulator/config.h"
#include "numzoo/portable.h"

#include <Random123/philox.h>

constexpr int NZ_STEP_ROUNDS = 7;

/* A rounding's bits are the top bits of `word`, after a left shift by `skipped_bytes` bytes. */
typedef struct {
    int64_t counter;
    int word, skipped_bytes;
} nz_random_bits_position;

NZ_FN nz_random_bits_position nz_locate_random_bits(const nz_accumulator_config *config, int stage,
                                                    int64_t event) {
    const int bits = config->stages[stage].random_bits, log2_fields = (bits <= 16) + (bits <= 8);
    nz_random_bits_position position = {((int64_t)stage << 60) + (event >> (2 + log2_fields)),
                                        (int)(event & 3),
                                        (int)((event >> 2) * (4 >> log2_fields) & 3)};
    return position;
}

NZ_FN philox4x32_ctr_t nz_generate_output_random_words(uint64_t key, int64_t output,
                                                       int64_t counter) {
    philox4x32_key_t keys = {{(uint32_t)key, (uint32_t)(key >> 32)}};
    philox4x32_ctr_t input = {
        {(uint32_t)counter, (uint32_t)(counter >> 32), (uint32_t)output, (uint32_t)(output >> 32)}};
    return philox4x32_R(NZ_STEP_ROUNDS, input, keys);
}

/* The random word with which a format rounds x. A high value rounds a sum up, whereas a format
 * rounds away from zero, so a negative sum takes the complement. A kernel can then add the random
 * value and round down. */
NZ_FN uint32_t nz_get_sum_random_word(uint32_t word, int skipped_bytes, nz_real x) {
    return word << 8 * skipped_bytes ^ (x < 0 ? UINT32_MAX : 0);
}

#endif
