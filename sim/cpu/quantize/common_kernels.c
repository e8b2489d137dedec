/* The kernels that do not depend on the compute type. */
#include "cpu/quantize/pairwise_sum.h"
#include "cpu/quantize/random_words.h"
#include "numerics/row_errors.h"
#include "numzoo/detail/terms.h"
#include "tensor/elements.h"

NZ_FN void convert_values(int count, nz_dtype from_type, const void *from, nz_dtype to_type,
                          void *to) {
#pragma omp simd
    for (int i = 0; i < count; i++) {
        const float value = from_type == NZ_F64   ? nz_saturate_to_f32(((const double *)from)[i])
                            : from_type == NZ_F32 ? ((const float *)from)[i]
                                                  : nz_widen_bfloat16(((const uint16_t *)from)[i]);
        if (to_type == NZ_F64)
            ((double *)to)[i] = value;
        else if (to_type == NZ_F32)
            ((float *)to)[i] = value;
        else
            ((uint16_t *)to)[i] = nz_saturate_to_half(to_type == NZ_BF16, value);
    }
}

/* Constant types make each case a vector loop. */
NZ_FN void convert_from(int count, nz_dtype from_type, const void *from, nz_dtype to_type,
                        void *to) {
    if (to_type == from_type)
        memcpy(to, from, (size_t)count * nz_dtype_size(to_type));
    else if (to_type == NZ_F64)
        convert_values(count, from_type, from, NZ_F64, to);
    else if (to_type == NZ_F32)
        convert_values(count, from_type, from, NZ_F32, to);
    else if (to_type == NZ_BF16)
        convert_values(count, from_type, from, NZ_BF16, to);
    else
        convert_values(count, from_type, from, NZ_F16, to);
}

static void convert(int count, nz_dtype from_type, const void *from, nz_dtype to_type, void *to) {
    if (from_type == NZ_F64)
        convert_from(count, NZ_F64, from, to_type, to);
    else if (from_type == NZ_F32)
        convert_from(count, NZ_F32, from, to_type, to);
    else
        convert_from(count, NZ_BF16, from, to_type, to);
}

#ifdef __AVX2__
NZ_FN void stream_words(size_t start, size_t end, const char *from, char *to) {
    for (size_t at = start; at < end; at += sizeof(int)) {
        int word;
        memcpy(&word, from + at, sizeof word);
        _mm_stream_si32((int *)(to + at), word);
    }
}

/* The unaligned head and tail also use non-temporal stores, because an ordinary store would wait
 * for its cache line to be read. */
static void stream(size_t size, const void *from, void *to) {
    size_t done = NZ_MIN(size, -(uintptr_t)to % sizeof(__m256i));
    stream_words(0, done, from, to);
    for (; done + sizeof(__m256i) <= size; done += sizeof(__m256i))
        _mm256_stream_si256((__m256i *)((char *)to + done),
                            _mm256_loadu_si256((const __m256i *)((const char *)from + done)));
    stream_words(done, size, from, to);
}
#else
static void stream(size_t size, const void *from, void *to) {
    memcpy(to, from, size);
}
#endif

static nz_param_flags convert_params_to_f32(int count, const double *from, float *to,
                                            double min_value, double max_value) {
    int64_t inexact = 0, outside = 0;
#pragma omp simd reduction(| : inexact, outside)
    for (int i = 0; i < count; i++) {
        to[i] = (float)from[i];
        inexact |= to[i] != from[i] ? -1 : 0;
        outside |= ((from[i] >= min_value) & (from[i] <= max_value)) ? 0 : -1;
    }
    return (nz_param_flags){inexact != 0, outside != 0};
}

static bool are_within(int count, const float *values, float min_value, float max_value) {
    int32_t outside = 0;
#pragma omp simd reduction(| : outside)
    for (int i = 0; i < count; i++)
        outside |= ((values[i] >= min_value) & (values[i] <= max_value)) ? 0 : -1;
    return !outside;
}

static double divide_energies(int count, const double *signals, const double *noises,
                              double *ratios) {
    double max_signal = 0;
#pragma omp simd reduction(max : max_signal)
    for (int i = 0; i < count; i++) {
        const double ratio = signals[i] / noises[i];
        ratios[i] = signals[i] > 0 ? ratio : NZ_NO_SIGNAL_RATIO;
        max_signal = NZ_MAX(max_signal, signals[i]);
    }
    return max_signal;
}

NZ_FN const uint32_t *generate_words_from(bool halves, uint64_t seed, uint64_t stream,
                                          int64_t start, int count, uint32_t *words) {
    const int64_t values_per_counter = get_values_per_counter(halves);
    generate_words(
        halves, seed, stream, start / values_per_counter,
        (start % values_per_counter + count + values_per_counter - 1) / values_per_counter, words);
    return words + start % values_per_counter;
}

static const uint32_t *random_words(uint64_t seed, uint64_t stream, int random_bits, int64_t start,
                                    int count, uint32_t *words) {
    return random_bits <= NZ_HALF_WORD
               ? generate_words_from(true, seed, stream, start, count, words)
               : generate_words_from(false, seed, stream, start, count, words);
}

static void keep_better(int count, nz_candidates tried, nz_candidates best) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        nz_keep_better_candidate(tried, best, i);
}

static void pack_codes(int count, const uint32_t *codes, nz_dtype type, void *packed) {
    if (type == NZ_U8) {
#pragma omp simd
        for (int i = 0; i < count; i++)
            ((uint8_t *)packed)[i] = (uint8_t)codes[i];
    } else if (type == NZ_U16) {
#pragma omp simd
        for (int i = 0; i < count; i++)
            ((uint16_t *)packed)[i] = (uint16_t)codes[i];
    } else {
        memcpy(packed, codes, (size_t)count * sizeof *codes);
    }
}

NZ_FN uint32_t unpack_codes_of(int count, const void *packed, nz_dtype type, uint32_t *codes) {
    uint32_t any = 0;
#pragma omp simd reduction(| : any)
    for (int i = 0; i < count; i++)
        any |= codes[i] = type == NZ_U8    ? ((const uint8_t *)packed)[i]
                          : type == NZ_U16 ? ((const uint16_t *)packed)[i]
                                           : ((const uint32_t *)packed)[i];
    return any;
}

static uint32_t unpack_codes(int count, const void *packed, nz_dtype type, uint32_t *codes) {
    return type == NZ_U8    ? unpack_codes_of(count, packed, NZ_U8, codes)
           : type == NZ_U16 ? unpack_codes_of(count, packed, NZ_U16, codes)
                            : unpack_codes_of(count, packed, NZ_U32, codes);
}

const nz_common_kernels NZ_VARIANT(nz_kernels) = {
    sum_chunk_blocks, convert,     stream,     convert_params_to_f32, are_within, divide_energies,
    random_words,     keep_better, pack_codes, unpack_codes};
