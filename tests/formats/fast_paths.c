/* Each fast path of quantization gives the bits of the general path. */
#include "formats/fixtures.h"

#include "cpu/quantize/entries.h"
#include "cpu/quantize/reduce.h"
#include "numzoo/detail/random_words.h"
#include "quantize/quantizer.h"

#include <math.h>

static const char *const search_specs[] = {
    "nvfp4:scale_rule=four_over_six",
    "nvfp4:scale_rule=four_over_six,block_size=16x16",
    "mxfp4:scale_rule=mse,block_size=5",
    "mxfp8:scale_rule=mse",
    "mxfp4:scale_rule=mse,calibration=rms",
    "mxfp8_e5m2:scale_rule=mse,rounding=nearest_away,calibration_factor=0.7",
    "e2m1:scale=binary32,block_size=40,scale_rule=four_over_six",
    "nvfp4:scale_rule=four_over_six,rounding=up",
    "mxfp6_e2m3:scale_rule=mse,axis=0",
    "int4:calibration=mse,block_size=20",
    "int8:calibration=mse",
    "nf4:calibration=mse,scale=bfloat16",
    "e4m3:scale=binary32,calibration=mse,block_size=32"};

/* Rows of normal values; of few distinct ones, which tie; of tiny and huge ones; and of zeros. */
static nz_tensor make_edge_case_values(void) {
    enum { ROWS = 48, COLUMNS = 2100 };
    nz_tensor x = generate_unit_normal(SHAPE(ROWS, COLUMNS));
    float (*rows)[COLUMNS] = x.data;
    for (int i = 0; i < COLUMNS; i++) {
        for (int row = 32; row < 44; row++)
            rows[row][i] = rintf(rows[row][i] * (float)(row - 31)) / 4;
        rows[44][i] *= 0x1p-70F;
        rows[45][i] *= 0x1p-130F;
        rows[46][i] *= i % 100 < 50 ? 0 : 16;
    }
    rows[47][100] = NAN;
    rows[47][1500] = -INFINITY;
    return x;
}

/* Stores the scales of `x` in the request, with the given compute type. */
static void calibrate(const char *spec, const nz_tensor *x, nz_dtype compute_type,
                      nz_quantizer *quantizer) {
    FORMAT(format, spec);
    assert_ok(nz_open_quantizer(format, x, nullptr, quantizer, &test_error));
    ck_assert_int_eq(quantizer->plan.compute_type, NZ_F32);
    quantizer->plan.compute_type = compute_type;
    assert_ok(nz_request_block_params(quantizer, &test_error));
    assert_ok(nz_cpu_quantize_tensor(&quantizer->request, &test_error));
}

/* The binary64 compute type uses no estimates. */
START_TEST(estimates_choose_the_same_scales_as_binary64_sums)
{
    TENSOR x = make_edge_case_values();
    NZ_SCOPED(nz_free_quantizer) nz_quantizer fast, general;
    calibrate(search_specs[_i], &x, NZ_F32, &fast);
    calibrate(search_specs[_i], &x, NZ_F64, &general);
    nz_pass pass;
    nz_init_pass(&fast.request, &pass);
    ck_assert_int_eq(pass.searches && nz_can_estimate_errors(&pass), true);
    nz_init_pass(&general.request, &pass);
    ck_assert_int_eq(nz_can_estimate_errors(&pass), false);
    assert_values(search_specs[_i], fast.request.scales, general.request.scales);
}
END_TEST

START_TEST(estimates_keep_within_their_margin)
{
    TENSOR x = generate_unit_normal(SHAPE(40, 2100));
    /* Near the grid, the true error is small compared with the rounding error of the reciprocal. */
    TENSOR on_grid = rounded(search_specs[_i], x, nullptr);
    for (int i = 0; i < 16 * 2100; i++)
        ((float *)x.data)[i] = (float)nz_dense_at(&on_grid, i) * (1 + (float)(i % 3) * 0x1p-20F);
    NZ_SCOPED(nz_free_quantizer) nz_quantizer quantizer;
    calibrate(search_specs[_i], &x, NZ_F32, &quantizer);
    nz_pass pass;
    nz_init_pass(&quantizer.request, &pass);
    for (int64_t tile = 0; tile < pass.tiling.tile_count; tile++) {
        nz_block_tile_params params;
        float estimates[NZ_MAX_BLOCKS_PER_TILE];
        double errors[NZ_MAX_BLOCKS_PER_TILE];
        nz_compute_tile_params(&pass, tile, &params);
        nz_estimate_block_errors(&pass, NZ_F32, &params, estimates);
        nz_compute_tile_sums(&(nz_block_sums){&pass, &params, NZ_SUM_ERRORS, 1}, errors, nullptr);
        const nz_estimate_bound margin = nz_estimate_margin(&pass);
        for (int i = 0; i < params.tile.blocks; i++)
            if (!(fabs(estimates[i] - errors[i]) <=
                  margin.relative * errors[i] +
                      pow(margin.per_scale * params.f32[NZ_SCALES_ARRAY][i], 2)))
                ck_abort_msg("%s: %a estimates %a", search_specs[_i], estimates[i], errors[i]);
    }
}
END_TEST

/* Every length up to two vectors, as a block along rows and as a row under blocks across them. */
START_TEST(short_blocks_and_rows_find_their_maxima)
{
    const int64_t length = _i, rows = 301;
    TENSOR x = generate_unit_normal(SHAPE(rows, length));
    float *values = x.data;
    values[40] = -INFINITY;
    values[41] = INFINITY;
    for (int axis = 0; axis < 2; axis++) {
        const char *spec = /* its largest value is 1, and it has a code for NaN */
            axis ? "binary3p1se:scale=binary32" : "binary3p1se:scale=binary32,block_size=7";
        QUANTIZED q = quantized(spec, x, &(nz_placement){.axis = axis});
        TENSOR maxima = {};
        assert_ok(nz_tensor_new(NZ_F64, q.scales.rank, q.scales.shape, &maxima, &test_error));
        double *expected = maxima.data;
        for (int64_t i = 0; i < nz_tensor_count(&maxima); i++)
            expected[i] = 0x1p-149;
        for (int64_t i = 0; i < rows * length; i++) {
            int64_t block = axis ? i / length : i / length / 7 * length + i % length;
            expected[block] = fmax(expected[block], isfinite(values[i]) ? fabsf(values[i]) : 0);
        }
        assert_values(spec, q.scales, maxima);
    }
}
END_TEST

START_TEST(transposed_views_are_read_in_order)
{
    enum { PLANES = 3, ROWS = 70, COLUMNS = 131, COUNT = PLANES * ROWS * COLUMNS };
    static const nz_dtype types[] = {NZ_F32, NZ_I16, NZ_I32};
    TENSOR storage = {}, dense = {};
    assert_ok(nz_tensor_new(types[_i], SHAPE(COUNT), &storage, &test_error));
    for (int i = 0; i < COUNT; i++) {
        const union {
            float f32;
            int16_t i16;
            int32_t i32;
        } values_by_type[] = {{.f32 = (float)i}, {.i16 = (int16_t)i}, {.i32 = i}};
        memcpy(nz_element(&storage, i), &values_by_type[_i], nz_dtype_size(storage.type));
    }
    nz_tensor view = reshaped(storage, SHAPE(ROWS, PLANES, COLUMNS));
    memcpy(view.strides, (int64_t[]){1, ROWS * COLUMNS, ROWS}, 3 * sizeof(int64_t));
    assert_ok(nz_tensor_dense(&view, &dense, &test_error));
    for (int i = 0; i < COUNT; i++) {
        int position =
            i / (PLANES * COLUMNS) + i / COLUMNS % PLANES * ROWS * COLUMNS + i % COLUMNS * ROWS;
        if (nz_dense_at(&dense, i) != position)
            ck_abort_msg("value %d is from place %g, not %d", i, nz_dense_at(&dense, i), position);
    }
}
END_TEST

/* A binary64 gradient takes the general path. */
START_TEST(masks_do_not_depend_on_the_gradients_type)
{
    static const char *const specs[] = {
        "e2m1", "int4:block_size=8", "uint4:calibration=minmax", "mxfp4", "nvfp4",
        "nf4",  "block_log:width=3"};
    TENSOR x = make_edge_case_values(), f32 = generate_unit_normal(x.rank, x.shape), f64 = {};
    assert_ok(nz_tensor_new(NZ_F64, x.rank, x.shape, &f64, &test_error));
    for (int64_t i = 0; i < nz_tensor_count(&x); i++)
        ((double *)f64.data)[i] = nz_dense_at(&f32, i);
    for (int i = 0; i < NZ_COUNT(specs); i++) {
        FORMAT(format, specs[i]);
        TENSOR got = {}, expected = {};
        assert_ok(nz_straight_through(format, &x, nullptr, &f32, true, &got, &test_error));
        assert_ok(nz_straight_through(format, &x, nullptr, &f64, true, &expected, &test_error));
        assert_values(specs[i], got, expected);
    }
}
END_TEST

START_TEST(random_words_carry_into_the_counters_high_half)
{
    const int bits = _i;
    const int64_t start = ((int64_t)8 << 32) - 405;
    uint32_t buffer[NZ_BATCH + 3 * NZ_KERNEL_PADDING], four[4];
    const uint32_t *words = nz_kernels()->random_words(5, 7, bits, start, NZ_BATCH, buffer);
    for (int64_t i = start; i < start + NZ_BATCH; i++) {
        nz_get_quad_random_words(5, 7, bits, (uint64_t)i / 4, four);
        ck_assert_uint_eq(words[i - start], four[i % 4]);
    }
}
END_TEST

static const char *const uneven_formats[] = {"posit:width=8",
                                             "posit:width=9,es=4",
                                             "posit:width=24,es=1",
                                             "log:width=4",
                                             "log:width=8,exponent_bias=125",
                                             "codebook:values=[-1,-0.696,-0.395,0,0.0796,0.1609]",
                                             "binary:bipolar=true",
                                             "ternary:scaling_factor=false"};

/* Each value is at, or adjacent to, the threshold of its own random sample. */
START_TEST(stochastic_rounding_is_equal_in_binary32_and_binary64)
{
    enum { COUNT = 6000 };
    static const int widths[] = {1, 2, 8, 16, 17, 23};
    TENSOR x = generate_unit_normal(SHAPE(COUNT)), f64 = {};
    assert_ok(nz_tensor_new(NZ_F64, x.rank, x.shape, &f64, &test_error));
    float *values = x.data;
    for (int i = 0; i < COUNT; i += 2)
        values[i] = ldexpf(values[i], i % 251 - 140);
    char spec[200];
    snprintf(spec, sizeof spec, "%s,rounding=down", uneven_formats[_i]);
    TENSOR lowers = rounded(spec, x, nullptr);
    snprintf(spec, sizeof spec, "%s,rounding=up", uneven_formats[_i]);
    TENSOR uppers = rounded(spec, x, nullptr);
    for (int w = 0; w < NZ_COUNT(widths); w++) {
        const int bits = widths[w];
        for (int i = 0; i < COUNT; i++) {
            uint32_t words[4];
            nz_get_quad_random_words(0, 0, bits, i / 4, words);
            double threshold = 1 - ldexp((words[i % 4] >> (32 - bits)) + 0.5, -bits);
            double lower = nz_dense_at(&lowers, i), upper = nz_dense_at(&uppers, i);
            float position =
                (float)(lower + (upper - lower) * (upper <= 0 ? 1 - threshold : threshold));
            values[i] =
                i % 3 == 0 ? position : nextafterf(position, i % 3 == 1 ? INFINITY : -INFINITY);
            ((double *)f64.data)[i] = values[i];
        }
        snprintf(spec, sizeof spec, "%s,rounding=stochastic,random_bits=%d", uneven_formats[_i],
                 bits);
        FORMAT(format, spec);
        nz_quantize_plan plan;
        assert_ok(nz_plan_quantization(format, &x, nullptr, &plan, &test_error));
        ck_assert_msg(plan.compute_type == NZ_F32, "%s works in binary64", spec);
        TENSOR expected = rounded(spec, f64, nullptr);
        assert_rounds(spec, x, expected);
    }
}
END_TEST

void add_fast_path_tests(TCase *tests) {
    tcase_add_loop_test(tests, estimates_choose_the_same_scales_as_binary64_sums, 0,
                        NZ_COUNT(search_specs));
    tcase_add_loop_test(tests, estimates_keep_within_their_margin, 0, NZ_COUNT(search_specs));
    tcase_add_loop_test(tests, short_blocks_and_rows_find_their_maxima, 1, 18);
    tcase_add_loop_test(tests, transposed_views_are_read_in_order, 0, 3);
    tcase_add_loop_test(tests, stochastic_rounding_is_equal_in_binary32_and_binary64, 0,
                        NZ_COUNT(uneven_formats));
    tcase_add_test(tests, masks_do_not_depend_on_the_gradients_type);
    tcase_add_loop_test(tests, random_words_carry_into_the_counters_high_half, NZ_HALF_WORD,
                        NZ_HALF_WORD + 2);
}
