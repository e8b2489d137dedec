/* Moving blocks into a codec's vector lanes and back. */
#include "base/transpose_4x4.h"
#include "cpu/quantize/codec.h"
#include "numzoo/detail/half.h"

#ifdef __AVX2__
#include <immintrin.h>

constexpr int ROWS_PER_STEP = 8;

/* Transposes 8 rows of 4 values. The loads put rows i and i + 4 in the halves of one vector. */
NZ_FN void transpose_step(const float *from, ptrdiff_t from_stride, float *to,
                          ptrdiff_t to_stride) {
    __m256 rows[4];
    NZ_UNROLL
    for (int i = 0; i < 4; i++)
        rows[i] = _mm256_loadu2_m128(from + (i + 4) * from_stride, from + i * from_stride);
    const __m256 low[] = {_mm256_unpacklo_ps(rows[0], rows[1]),
                          _mm256_unpacklo_ps(rows[2], rows[3])};
    const __m256 high[] = {_mm256_unpackhi_ps(rows[0], rows[1]),
                           _mm256_unpackhi_ps(rows[2], rows[3])};
    _mm256_storeu_ps(to, _mm256_shuffle_ps(low[0], low[1], 0x44));
    _mm256_storeu_ps(to + to_stride, _mm256_shuffle_ps(low[0], low[1], 0xee));
    _mm256_storeu_ps(to + 2 * to_stride, _mm256_shuffle_ps(high[0], high[1], 0x44));
    _mm256_storeu_ps(to + 3 * to_stride, _mm256_shuffle_ps(high[0], high[1], 0xee));
}
#else
constexpr int ROWS_PER_STEP = 4;

NZ_FN void transpose_step(const float *from, ptrdiff_t from_stride, float *to,
                          ptrdiff_t to_stride) {
    nz_transpose_4x4(from, from_stride, to, to_stride);
}
#endif

static void transpose_matrix(int row_count, int column_count, const float *from, int from_stride,
                             float *to, int to_stride) {
    const ptrdiff_t vector_rows = row_count & -ROWS_PER_STEP, vector_columns = column_count & -4;
    for (ptrdiff_t row = 0; row < vector_rows; row += ROWS_PER_STEP)
        for (ptrdiff_t column = 0; column < vector_columns; column += 4)
            transpose_step(from + row * from_stride + column, from_stride,
                           to + column * to_stride + row, to_stride);
    for (ptrdiff_t row = vector_columns < column_count ? 0 : vector_rows; row < row_count; row++)
        for (ptrdiff_t column = row < vector_rows ? vector_columns : 0; column < column_count;
             column++)
            to[column * to_stride + row] = from[row * from_stride + column];
}

static void copy_matrix(int row_count, int column_count, const float *from, int from_stride,
                        float *to, int to_stride) {
    for (int row = 0; row < row_count; row++, from += from_stride, to += to_stride) {
#pragma omp simd
        for (int column = 0; column < column_count; column++)
            to[column] = from[column];
    }
}

static bool are_finite(int count, const float *values) {
    int32_t max_bits = 0;
#pragma omp simd reduction(max : max_bits)
    for (int i = 0; i < count; i++) {
        const int32_t bits = (int32_t)(nz_get_float_bits(values[i]) & INT32_MAX);
        max_bits = NZ_MAX(max_bits, bits);
    }
    return max_bits < (int32_t)nz_get_float_bits(INFINITY);
}

const nz_codec_kernel_table NZ_VARIANT(nz_codec_kernels) = {copy_matrix, transpose_matrix,
                                                            are_finite};
