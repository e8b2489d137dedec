/* The Winograd transforms of the kernel, the input and the output. Intermediate sums may wrap,
 * since the results fit. */
#include "cpu/gemm/winograd.h"

#include <stdlib.h>
#include <string.h>

constexpr int LANES = 8;

typedef uint16_t lanes_u16 __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t lanes_u32 __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

NZ_SPECIALISED void transform_three_taps(const lanes_u16 *g, ptrdiff_t step, lanes_u16 *to) {
    to[0] = g[0] + g[0];
    to[step] = g[0] + g[step] + g[2 * step];
    to[2 * step] = g[0] - g[step] + g[2 * step];
    to[3 * step] = g[2 * step] + g[2 * step];
}

static int64_t transform_taps(const nz_taps *taps, float scale, nz_integer_part part,
                              ptrdiff_t step, nz_word *to) {
    constexpr int CHANNELS_PER_ITERATION = 2 * LANES;
    int64_t total = 0;
    for (int first = 0; first < taps->channels; first += CHANNELS_PER_ITERATION) {
        const int count = NZ_MIN(CHANNELS_PER_ITERATION, taps->channels - first);
        alignas(64) float gathered[9][CHANNELS_PER_ITERATION];
        if (count < CHANNELS_PER_ITERATION)
            memset(gathered, 0, sizeof gathered);
        for (int i = 0; i < count; i++) {
            const float *from = taps->data + (first + i) * taps->channel_stride;
#pragma GCC unroll 9
            for (int tap = 0; tap < 9; tap++)
                gathered[tap][i] = from[tap / 3 * taps->strides[0] + tap % 3 * taps->strides[1]];
        }
        alignas(64) int16_t values[9 * CHANNELS_PER_ITERATION];
        int32_t sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int i = 0; i < 9 * CHANNELS_PER_ITERATION; i++) {
            int32_t value =
                nz_get_integer_part((int32_t)(((const float *)gathered)[i] * scale), part);
            values[i] = (int16_t)value;
            sum += abs(value);
        }
        total += sum;
        lanes_u16 row_transforms[3][4], factors[NZ_TILE_PRODUCTS];
        for (int row = 0; row < 3; row++)
            transform_three_taps((const lanes_u16 *)values + (ptrdiff_t)3 * row, 1,
                                 row_transforms[row]);
        for (int column = 0; column < 4; column++)
            transform_three_taps((lanes_u16 *)row_transforms + column, 4, factors + column);
        for (int i = 0; i < NZ_TILE_PRODUCTS; i++)
            *(lanes_u16 *)(to + i * step + first / 2) = factors[i];
    }
    return total;
}

NZ_SPECIALISED nz_word load_word(const float *first, const float *second, const float scales[2],
                                 nz_integer_part part, int64_t offset) {
    return nz_pack_int16_pair(nz_get_integer_part((int32_t)(first[offset] * scales[0]), part),
                              nz_get_integer_part((int32_t)(second[offset] * scales[1]), part));
}

NZ_SPECIALISED nz_word *get_plane_address(const nz_tiled_image *image, nz_word *planes, int64_t row,
                                          int64_t column) {
    row += image->pad[0];
    column += image->pad[1];
    return planes + (2 * (row & 1) + (column & 1)) * image->plane + (row >> 1) * image->pitch +
           (column >> 1);
}

static void deinterleave(const nz_tiled_image *image, const float *first, const float *second,
                         float scale, nz_integer_part part, int64_t first_row, int64_t end_row,
                         nz_word *planes) {
    const float scales[] = {scale, second ? scale : 0};
    const int64_t count = image->width / 2, stride = image->strides[1];
    second = second ? second : first;
    for (int64_t row = first_row; row < end_row; row++) {
        nz_word *even = get_plane_address(image, planes, row, 0),
                *odd = get_plane_address(image, planes, row, 1);
        const int64_t start = row * image->strides[0];
#pragma omp simd
        for (int64_t i = 0; i < count; i++) {
            even[i] = load_word(first, second, scales, part, start + 2 * i * stride);
            odd[i] = load_word(first, second, scales, part, start + (2 * i + 1) * stride);
        }
        if (image->width % 2)
            even[count] = load_word(first, second, scales, part, start + 2 * count * stride);
    }
}

NZ_SPECIALISED void transform_four(lanes_u16 *d, ptrdiff_t step) {
    const lanes_u16 first = d[0], second = d[step], third = d[2 * step];
    d[0] = first - third;
    d[step] = second + third;
    d[2 * step] = third - second;
    d[3 * step] = second - d[3 * step];
}

static void transform(const nz_tiled_image *image, const nz_word *planes, ptrdiff_t step,
                      nz_word *to) {
    const ptrdiff_t plane = image->plane, pitch = image->pitch;
    for (int tile = 0; tile < NZ_TILES_PER_TASK; tile += LANES) {
        lanes_u16 d[NZ_TILE_PRODUCTS];
#pragma GCC unroll 16
        for (int i = 0; i < NZ_TILE_PRODUCTS; i++) {
            int row = i / 4, column = i % 4;
            d[i] = *(const lanes_u16 *)(planes + (row % 2 * 2 + column % 2) * plane +
                                        row / 2 * pitch + column / 2 + tile);
        }
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < 4; i++)
            transform_four(d + i, 4);
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < 4; i++)
            transform_four(d + 4 * i, 1);
#pragma GCC unroll 16
        for (int i = 0; i < NZ_TILE_PRODUCTS; i++)
            *(lanes_u16 *)(to + i * step + tile) = d[i];
    }
}

static void inverse_transform(const int32_t *products, ptrdiff_t step, double weight, bool add,
                              double sums[2][2 * NZ_TILES_PER_TASK]) {
    alignas(64) int32_t outputs[2][2][NZ_TILES_PER_TASK];
    for (int tile = 0; tile < NZ_TILES_PER_TASK; tile += LANES) {
        lanes_u32 rows[2][4];
#pragma GCC unroll 4
        for (int column = 0; column < 4; column++) {
            const int32_t *m = products + column * step + tile;
            lanes_u32 second = *(const lanes_u32 *)(m + 4 * step),
                      third = *(const lanes_u32 *)(m + 8 * step);
            rows[0][column] = *(const lanes_u32 *)m + second + third;
            rows[1][column] = second - third - *(const lanes_u32 *)(m + 12 * step);
        }
#pragma GCC unroll 2
        for (int row = 0; row < 2; row++) {
            *(lanes_u32 *)&outputs[row][0][tile] = rows[row][0] + rows[row][1] + rows[row][2];
            *(lanes_u32 *)&outputs[row][1][tile] = rows[row][1] - rows[row][2] - rows[row][3];
        }
    }
    for (int row = 0; row < 2; row++) {
        alignas(64) int32_t in_order[2 * NZ_TILES_PER_TASK];
#pragma omp simd
        for (ptrdiff_t tile = 0; tile < NZ_TILES_PER_TASK; tile++) {
            in_order[2 * tile] = outputs[row][0][tile];
            in_order[2 * tile + 1] = outputs[row][1][tile];
        }
        nz_weigh_sums(in_order, 2 * NZ_TILES_PER_TASK, weight / 4, add, sums[row]);
    }
}

/* The loop order follows the output's layout. */
static void finish(const nz_feature_group *source, const double *sums, int count, double *out) {
    constexpr ptrdiff_t step = 4 * NZ_TILES_PER_TASK; /* a tile has four outputs */
    const nz_feature_group s = *source;
    for (ptrdiff_t f = 0; s.column_stride == 1 && f < s.count; f++)
#pragma omp simd
        for (int i = 0; i < count; i++)
            out[f * s.feature_stride + i] = fma(sums[f * step + i], s.scales[f], s.biases[f]);
    for (ptrdiff_t i = 0; s.column_stride != 1 && i < count; i++)
        for (ptrdiff_t f = 0; f < s.count; f++)
            out[i * s.column_stride + f * s.feature_stride] =
                fma(sums[f * step + i], s.scales[f], s.biases[f]);
}

const nz_winograd_kernels NZ_VARIANT(nz_winograd_loops) = {transform_taps, deinterleave, transform,
                                                           inverse_transform, finish};
