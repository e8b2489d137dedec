/* Block codecs: their bytes, their placement, and their invalid uses. */
#include "formats/fixtures.h"

#include "base/random.h"
#include "numzoo/words.h"

#include <float.h>

static void assert_bytes(const nz_tensor *codes, const uint8_t *expected, int count) {
    ck_assert_int_eq(codes->type, NZ_U8);
    ck_assert_int_eq(nz_tensor_count(codes), count);
    ck_assert_mem_eq(codes->data, expected, (size_t)count);
}

START_TEST(q8_0_breaks_ties_away_from_zero_and_pads_with_zeros)
{
    const nz_tensor x = ROW(-254, 1, -1, 5, 0.99F);
    assert_rounds("q8_0", x, ROW(-254, 2, -2, 6, 0));
    QUANTIZED q = quantized("q8_0", x, nullptr);
    assert_bytes(&q.codes, (uint8_t[34]){0x00, 0x40, 0x81, 0x01, 0xff, 0x03}, 34);
    ck_assert_double_eq(q.bits_per_value, 34 * 8 / 5.0);
}
END_TEST

START_TEST(q4_0_maps_the_first_largest_value_to_its_lowest_level)
{
    assert_rounds("q4_0", ROW(8, -8, 2.5F, -2.5F), ROW(8, -7, 2, -3));
    assert_rounds("q4_0", ROW(-8, 8, 2.5F, -2.5F), ROW(-8, 7, 3, -2));
    float values[32] = {-8, [16] = 3, [31] = -1};
    QUANTIZED q = quantized("q4_0", nz_tensor_view(values, NZ_F32, SHAPE(32)), nullptr);
    uint8_t expected[18];
    memset(expected, 0x88, sizeof expected);
    memcpy(expected, (uint8_t[]){0x00, 0x3c, 0xb0}, 3);
    expected[17] = 0x78;
    assert_bytes(&q.codes, expected, sizeof expected);
}
END_TEST

START_TEST(a_pair_below_the_shared_exponent_has_finer_steps)
{
    const nz_tensor x = ROW(7.9F, -1, 1, -3.5F);
    assert_rounds("mx4", x, ROW(6, -0.0F, 1, -3));
    QUANTIZED q = quantized("mx4:block_size=4", x, nullptr);
    assert_bytes(&q.codes, (uint8_t[]){0x81, 0xc6, 0x39}, 3);
    nz_format *format;
    assert_refused(nz_format_parse("mx4:sub_block_size=3", &format, &test_error), "must divide");
}
END_TEST

START_TEST(a_binary16_scale_saturates)
{
    assert_rounds("q8_0", ROW(FLT_MAX, -1e7F, 65504), ROW(127 * 65504, -127 * 65504, 65504));
    assert_rounds("q4_0", ROW(-FLT_MAX, 1e7F, 65504), ROW(-8 * 65504, 7 * 65504, 65504));
}
END_TEST

START_TEST(nonfinite_values_give_nan_and_have_no_code)
{
    const nz_tensor x = ROW(127, INFINITY, 3, NAN, -INFINITY);
    assert_rounds("q8_0", x, ROW(127, NAN, 3, NAN, NAN));
    FORMAT(format, "q8_0");
    assert_refused(nz_quantize(format, &x, nullptr, &(nz_quantized){}, &test_error),
                   "index [1] is NaN or infinite");
}
END_TEST

/* Blocks along any axis, in groups, are those of the transposed tensor's rows. */
START_TEST(blocks_along_any_axis_equal_those_of_rows)
{
    nz_random random = {.stream = (uint64_t)_i};
    const char *spec = _i % 2 ? "q4_0" : "q8_0";
    const int64_t groups = 1 + nz_random_below(&random, 3), outer = 1 + nz_random_below(&random, 3);
    const int64_t length = _i % 4 < 2 ? 64 : 1 + nz_random_below(&random, 100);
    const int64_t inner = 2 + nz_random_below(&random, _i < 8 ? 20 : 300);
    TENSOR x = generate_unit_normal(SHAPE(outer, groups * length, inner)), rows = {};
    nz_tensor transposed = reshaped(x, SHAPE(outer, inner, groups * length));
    transposed.strides[1] = 1;
    transposed.strides[2] = inner;
    assert_ok(nz_tensor_dense(&transposed, &rows, &test_error));
    const nz_placement placement = {.axis = 1, .groups = groups};
    QUANTIZED actual = quantized(spec, x, &placement);
    QUANTIZED expected =
        quantized(spec, reshaped(rows, SHAPE(outer * inner * groups, length)), nullptr);
    ck_assert_int_eq(actual.codes.shape[1], inner);
    assert_bytes(&actual.codes, expected.codes.data, (int)nz_tensor_count(&expected.codes));
    TENSOR decoded = {}, values = rounded(spec, x, &placement);
    assert_ok(nz_dequantize(&actual, &decoded, &test_error));
    assert_values(spec, decoded, values);
}
END_TEST

START_TEST(codecs_round_in_place_and_to_bfloat16)
{
    FORMAT(format, "q4_0");
    TENSOR x = generate_unit_normal(SHAPE(300, 150)), expected = rounded("q4_0", x, nullptr);
    TENSOR narrow = {}, narrowed = rounded("bfloat16", expected, nullptr);
    assert_ok(nz_tensor_new(NZ_BF16, x.rank, x.shape, &narrow, &test_error));
    assert_ok(nz_round(format, &x, nullptr, &narrow, &test_error));
    assert_values("bfloat16", narrow, narrowed);
    assert_ok(nz_round(format, &x, nullptr, &x, &test_error));
    assert_values("in place", x, expected);
}
END_TEST

START_TEST(a_codec_takes_only_its_own_keys_and_an_axis)
{
    FORMAT(plain, "q4_0");
    FORMAT(along_axis, "q4_0:axis=0");
    ck_assert_str_eq(nz_format_spec(plain), "q4_0");
    ck_assert_str_eq(nz_format_spec(along_axis), "q4_0:axis=0");
    nz_format *format;
    assert_refused(nz_format_parse("q4_0:block_size=16", &format, &test_error), "'block_size'");
    assert_refused(nz_format_parse("q4_0:rounding=up", &format, &test_error), "'rounding'");
    assert_refused(nz_format_parse("int4:scale=q4_0", &format, &test_error), "unscaled element");
    assert_refused(nz_format_values(plain, &(nz_tensor){}, &test_error), "no element codes");
}
END_TEST

START_TEST(packed_codes_must_match_their_shape)
{
    TENSOR x = generate_unit_normal(SHAPE(3, 40));
    QUANTIZED q = quantized("q4_0", x, nullptr);
    assert_refused(nz_quantize_like(&q, &x, &(nz_quantized){}, &test_error), "keeps no scales");
    q.shape[1] = 65;
    assert_refused(nz_dequantize(&q, &(nz_tensor){}, &test_error), "uint8 of shape [3, 54]");
    q.shape[1] = -1;
    assert_refused(nz_dequantize(&q, &(nz_tensor){}, &test_error), "no negative size");
    q.rank = NZ_MAX_RANK + 1;
    assert_refused(nz_dequantize(&q, &(nz_tensor){}, &test_error), "axes");
}
END_TEST

void add_codec_tests(TCase *tests) {
    tcase_add_test(tests, q8_0_breaks_ties_away_from_zero_and_pads_with_zeros);
    tcase_add_test(tests, q4_0_maps_the_first_largest_value_to_its_lowest_level);
    tcase_add_test(tests, a_pair_below_the_shared_exponent_has_finer_steps);
    tcase_add_test(tests, a_binary16_scale_saturates);
    tcase_add_test(tests, nonfinite_values_give_nan_and_have_no_code);
    tcase_add_loop_test(tests, blocks_along_any_axis_equal_those_of_rows, 0, 12);
    tcase_add_test(tests, codecs_round_in_place_and_to_bfloat16);
    tcase_add_test(tests, a_codec_takes_only_its_own_keys_and_an_axis);
    tcase_add_test(tests, packed_codes_must_match_their_shape);
}
