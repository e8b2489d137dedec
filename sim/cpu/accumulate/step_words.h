/* The random words of a CPU tile's lanes. */
#ifndef NZ_CPU_ACCUMULATE_STEP_WORDS_H
#define NZ_CPU_ACCUMULATE_STEP_WORDS_H

#include "cpu/accumulate/step_tile.h"

#include "cpu/quantize/random_words.h"
#include "numerics/accumulator/random_bits.h"

#ifdef __AVX2__
/* The Philox counters of outputs 0, 1, 4 and 5. */
NZ_FN four_counters start_output_counters(const int64_t *outputs, int64_t counter) {
    __m256i indices = _mm256_loadu2_m128i((const __m128i *)(outputs + 4), (const __m128i *)outputs);
    return (four_counters){_mm256_set1_epi64x((uint32_t)counter), _mm256_set1_epi64x(counter >> 32),
                           indices, _mm256_srli_epi64(indices, 32)};
}

NZ_FN void store_low_halves(__m256i one, __m256i two, uint32_t *words) {
    _mm256_storeu_ps((float *)words, _mm256_shuffle_ps((__m256)one, (__m256)two, 0x88));
}

/* Reads and writes complete groups of eight lanes. */
[[gnu::noinline]] static void generate_lane_words(uint64_t key, const int64_t *outputs, int count,
                                                  int64_t counter, uint32_t *words) {
    __m256i keys[ROUNDS][2];
    schedule_keys(key, keys);
    for (int i = 0; i < count; i += 8) {
        four_counters one = start_output_counters(outputs + i, counter);
        four_counters two = start_output_counters(outputs + i + 2, counter);
        NZ_UNROLL
        for (int round = 0; round < NZ_STEP_ROUNDS; round++) {
            one = run_philox_round(one, keys[round]);
            two = run_philox_round(two, keys[round]);
        }
        store_low_halves(one.a, two.a, words + i);
        store_low_halves(one.b, two.b, words + NZ_WORD_CAPACITY + i);
        store_low_halves(one.c, two.c, words + 2 * NZ_WORD_CAPACITY + i);
        store_low_halves(one.d, two.d, words + 3 * NZ_WORD_CAPACITY + i);
    }
}
#else
static void generate_lane_words(uint64_t key, const int64_t *outputs, int count, int64_t counter,
                                uint32_t *words) {
    for (int i = 0; i < count; i++) {
        philox4x32_ctr_t random_words = nz_generate_output_random_words(key, outputs[i], counter);
        for (int word = 0; word < 4; word++)
            words[word * NZ_WORD_CAPACITY + i] = random_words.v[word];
    }
}
#endif

/* Returns each lane's random word at `position`. Up to one SIMD vector before and after them may be
 * read. */
NZ_FN const uint32_t *get_lane_words(nz_step_tile *tile, int stage,
                                     nz_random_bits_position position) {
    uint32_t *words = tile->words[stage] + NZ_WORD_CAPACITY - NZ_LANE_CAPACITY;
    if (tile->word_counters[stage] != position.counter)
        generate_lane_words(tile->config->key, tile->outputs, tile->rows * tile->columns,
                            position.counter, words);
    tile->word_counters[stage] = position.counter;
    return words + position.word * NZ_WORD_CAPACITY;
}

#endif
