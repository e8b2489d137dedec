/* The random words of stochastic rounding. */
#ifndef NUMZOO_RANDOM_WORDS_H
#define NUMZOO_RANDOM_WORDS_H

#include "../portable.h"

#include <Random123/philox.h>

/* The four Philox4x32 output words for `counter`. */
NZ_FN void nz_generate_philox_words(uint64_t seed, uint64_t stream, uint64_t counter,
                                    uint32_t *words) {
    philox4x32_key_t key = {{(uint32_t)seed, (uint32_t)(seed >> 32)}};
    philox4x32_ctr_t input = {
        {(uint32_t)counter, (uint32_t)(counter >> 32), (uint32_t)stream, (uint32_t)(stream >> 32)}};
    philox4x32_ctr_t output = philox4x32(input, key);
    words[0] = output.v[0];
    words[1] = output.v[1];
    words[2] = output.v[2];
    words[3] = output.v[3];
}

/* A random sample is the top `random_bits` of a word. Up to this many bits, one word supplies two
 * samples. */
enum { NZ_HALF_WORD = 16 };

/* The random words of values 4 * quad_index to 4 * quad_index + 3. */
NZ_FN void nz_get_quad_random_words(uint64_t seed, uint64_t stream, int random_bits,
                                    uint64_t quad_index, uint32_t *words) {
    const bool uses_half_words = random_bits <= NZ_HALF_WORD;
    const int shift = uses_half_words && quad_index % 2 == 1 ? NZ_HALF_WORD : 0;
    nz_generate_philox_words(seed, stream, uses_half_words ? quad_index / 2 : quad_index, words);
    for (int k = 0; k < 4; k++)
        words[k] <<= shift;
}

/* The random words of values 8 * vector_index to 8 * vector_index + 7. */
NZ_FN void nz_get_vector_random_words(uint64_t seed, uint64_t stream, int random_bits,
                                      uint64_t vector_index, uint32_t *words) {
    nz_get_quad_random_words(seed, stream, random_bits, 2 * vector_index, words);
    for (int k = 0; k < 4; k++)
        words[4 + k] = words[k] << NZ_HALF_WORD;
    if (random_bits > NZ_HALF_WORD)
        nz_get_quad_random_words(seed, stream, random_bits, 2 * vector_index + 1, words + 4);
}

#endif
