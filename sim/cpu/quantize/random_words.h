/* The random words of many counters at once. */
#ifndef NZ_CPU_QUANTIZE_RANDOM_WORDS_H
#define NZ_CPU_QUANTIZE_RANDOM_WORDS_H

#include "base/error.h"
#include "numzoo/detail/random_words.h"

#include <stddef.h>

NZ_FN int64_t get_values_per_counter(bool halves) {
    return halves ? 8 : 4;
}

#ifdef __AVX2__
#include <immintrin.h>

/* Philox4x32-10 with each word in the low half of a 64-bit lane, where a product needs no shuffle.
 * It is four times as fast as the library's code, which the baseline uses. */
typedef struct {
    __m256i a, b, c, d;
} four_counters;

NZ_FN four_counters start_counters(uint64_t stream, uint32_t high, __m256i lows) {
    return (four_counters){lows, _mm256_set1_epi64x(high), _mm256_set1_epi64x((uint32_t)stream),
                           _mm256_set1_epi64x((uint32_t)(stream >> 32))};
}

NZ_FN four_counters run_philox_round(four_counters in, const __m256i *key) {
    __m256i of_a = _mm256_mul_epu32(in.a, _mm256_set1_epi64x(PHILOX_M4x32_0));
    __m256i of_c = _mm256_mul_epu32(in.c, _mm256_set1_epi64x(PHILOX_M4x32_1));
    return (four_counters){_mm256_srli_epi64(of_c, 32) ^ in.b ^ key[0], of_c,
                           _mm256_srli_epi64(of_a, 32) ^ in.d ^ key[1], of_a};
}

/* Two counters' words. With `halves`, each counter's are followed by their low halves. */
NZ_FN void store_two(bool halves, __m256i two, __m256i *to) {
    __m256i lows = _mm256_slli_epi32(two, NZ_HALF_WORD);
    _mm256_storeu_si256(to, halves ? _mm256_permute2x128_si256(two, lows, 0x20) : two);
    if (halves)
        _mm256_storeu_si256(to + 1, _mm256_permute2x128_si256(two, lows, 0x31));
}

NZ_FN void store_words(bool halves, four_counters out, uint32_t *words) {
    __m256i low = _mm256_blend_epi32(out.a, _mm256_slli_epi64(out.b, 32), 0xaa);
    __m256i high = _mm256_blend_epi32(out.c, _mm256_slli_epi64(out.d, 32), 0xaa);
    store_two(halves, _mm256_unpacklo_epi64(low, high), (__m256i *)words);
    store_two(halves, _mm256_unpackhi_epi64(low, high), (__m256i *)words + 1 + halves);
}

enum { ROUNDS = 10 };

NZ_FN void schedule_keys(uint64_t seed, __m256i keys[ROUNDS][2]) {
    for (uint32_t round = 0; round < ROUNDS; round++) {
        keys[round][0] = _mm256_set1_epi64x((uint32_t)seed + round * PHILOX_W32_0);
        keys[round][1] = _mm256_set1_epi64x((uint32_t)(seed >> 32) + round * PHILOX_W32_1);
    }
}

/* Writes complete groups of eight counters, as two interleaved vectors to hide latency. Only a
 * counter's low half changes, so the compiler hoists much of the first rounds out of the loop. */
NZ_FN void generate_with_keys(bool halves, uint64_t stream, int64_t first, int64_t counters,
                              __m256i keys[ROUNDS][2], uint32_t *restrict words) {
    const uint32_t high = (uint32_t)((uint64_t)first >> 32);
    /* With this lane order, store_words writes the words in counter order. */
    __m256i lows = _mm256_set1_epi64x(first) + _mm256_setr_epi64x(0, 2, 1, 3);
    for (int64_t i = 0; i < counters; i += 8, lows += 8) {
        four_counters one = start_counters(stream, high, lows);
        four_counters two = start_counters(stream, high, lows + 4);
        NZ_UNROLL
        for (int round = 0; round < ROUNDS; round++) {
            one = run_philox_round(one, keys[round]);
            two = run_philox_round(two, keys[round]);
        }
        store_words(halves, one, words + get_values_per_counter(halves) * i);
        store_words(halves, two, words + get_values_per_counter(halves) * (i + 4));
    }
}

NZ_FN void generate_words(bool halves, uint64_t seed, uint64_t stream, int64_t first,
                          int64_t counters, uint32_t *words) {
    __m256i keys[ROUNDS][2];
    schedule_keys(seed, keys);
    for (int64_t done = 0, count; done < counters; done += count) {
        count = NZ_MIN(counters - done, ((int64_t)1 << 32) - (uint32_t)(first + done));
        generate_with_keys(halves, stream, first + done, count, keys,
                           words + get_values_per_counter(halves) * done);
    }
}
#else
NZ_FN void generate_words(bool halves, uint64_t seed, uint64_t stream, int64_t first,
                          int64_t counters, uint32_t *words) {
    for (int64_t i = 0; i < counters; i++, words += get_values_per_counter(halves)) {
        nz_generate_philox_words(seed, stream, (uint64_t)(first + i), words);
        for (int k = 0; halves && k < 4; k++)
            words[4 + k] = words[k] << NZ_HALF_WORD;
    }
}
#endif

#endif
