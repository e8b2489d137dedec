/* Results are bit-identical for any thread count, CPU variant, memory layout and input type. */
#include "formats/fixtures.h"

#include "base/isa.h"

typedef struct {
    nz_tensor rounded, dequantized;
    nz_quantized quantized;
    nz_stats stats;
} results;

static void free_results(results *r) {
    nz_tensor_free(&r->rounded);
    nz_tensor_free(&r->dequantized);
    nz_quantized_free(&r->quantized);
}

static results compute_results(const char *spec, nz_tensor x, const nz_placement *placement,
                               nz_isa isa, int threads) {
    nz_set_active_isa(isa);
    nz_set_threads(threads);
    FORMAT(format, spec);
    results r = {.rounded = rounded(spec, x, placement),
                 .quantized = quantized(spec, x, placement)};
    assert_ok(nz_dequantize(&r.quantized, &r.dequantized, &test_error));
    assert_ok(nz_error_stats(format, &x, placement, &r.stats, nullptr, &test_error));
    return r;
}

static bool has_same_bits(const nz_tensor *a, const nz_tensor *b) {
    if (!a->data || !b->data)
        return a->data == b->data;
    return a->type == b->type && nz_same_shape(a, b) &&
           memcmp(a->data, b->data, (size_t)nz_tensor_count(a) * nz_dtype_size(a->type)) == 0;
}

static void assert_same_results(const results *a, const results *b) {
    ck_assert(has_same_bits(&a->rounded, &b->rounded));
    ck_assert(has_same_bits(&a->rounded, &b->dequantized));
    ck_assert(has_same_bits(&a->quantized.codes, &b->quantized.codes));
    ck_assert(has_same_bits(&a->quantized.scales, &b->quantized.scales));
    ck_assert(has_same_bits(&a->quantized.zero_points, &b->quantized.zero_points));
    ck_assert_str_eq(a->quantized.spec, b->quantized.spec);
    const nz_stats *s = &a->stats, *t = &b->stats;
    ck_assert(s->mse == t->mse && s->sqnr_db == t->sqnr_db && s->cosine == t->cosine);
    ck_assert(s->mean_error == t->mean_error && s->max_abs_error == t->max_abs_error);
    ck_assert(s->clipped == t->clipped && s->clipping_error == t->clipping_error);
    ck_assert(s->flushed == t->flushed && s->underflow_error == t->underflow_error);
}

START_TEST(results_are_independent_of_isa_threads_and_layout)
{
    const char *spec = format_cases[_i].spec;
    const int64_t *shape = format_cases[_i].shape;
    const nz_placement *placement = &format_cases[_i].placement;
    /* Column-major, with the middle axis reversed. */
    TENSOR storage = generate_unit_normal(3, shape), x = {};
    nz_tensor strided = nz_tensor_borrow(&storage);
    strided.data = (float *)storage.data + (shape[1] - 1) * shape[0];
    memcpy(strided.strides, (int64_t[]){1, -shape[0], shape[0] * shape[1]}, 3 * sizeof(int64_t));
    assert_ok(nz_tensor_dense(&strided, &x, &test_error));

    NZ_SCOPED(free_results) results baseline = compute_results(spec, x, placement, NZ_BASELINE, 1);
    for (nz_isa isa = NZ_BASELINE; isa <= nz_get_best_isa(); isa++) {
        NZ_SCOPED(free_results)
        results other = compute_results(spec, isa ? x : strided, placement, isa, 3 - isa % 2);
        assert_same_results(&baseline, &other);
    }
    FORMAT(format, spec);
    assert_ok(nz_round(format, &x, placement, &x, &test_error));
    ck_assert(has_same_bits(&baseline.rounded, &x));
}
END_TEST

START_TEST(bfloat16_input_matches_binary32_input)
{
    const char *spec = format_cases[_i].spec;
    const nz_placement *placement = &format_cases[_i].placement;
    TENSOR x = generate_unit_normal(3, format_cases[_i].shape), halves = {};
    assert_ok(nz_tensor_new(NZ_BF16, 3, x.shape, &halves, &test_error));
    for (int64_t i = 0, count = nz_tensor_count(&x); i < count; i++) {
        uint32_t bits;
        memcpy(&bits, nz_element(&x, i), sizeof bits);
        ((uint16_t *)halves.data)[i] = (uint16_t)(bits >> 16);
        ((float *)x.data)[i] = nz_float_from_bits(bits >> 16 << 16);
    }
    nz_isa isa = _i % 4 ? nz_get_best_isa() : NZ_BASELINE;
    NZ_SCOPED(free_results) results from_f32 = compute_results(spec, x, placement, isa, 2);
    NZ_SCOPED(free_results) results from_bf16 = compute_results(spec, halves, placement, isa, 2);
    assert_same_results(&from_f32, &from_bf16);
}
END_TEST

/* Large results use non-temporal stores, unless they overwrite their input. */
START_TEST(large_result_is_independent_of_alignment)
{
    TENSOR row = generate_unit_normal(SHAPE(1, 100003)), x = {}, buffer = {};
    nz_tensor repeated = nz_tensor_borrow(&row);
    repeated.shape[0] = 64;
    repeated.strides[0] = 0;
    assert_ok(nz_tensor_dense(&repeated, &x, &test_error));
    assert_ok(nz_tensor_new(NZ_F32, SHAPE(nz_tensor_count(&x) + 1), &buffer, &test_error));
    nz_tensor out = nz_tensor_view((float *)buffer.data + 1, NZ_F32, x.rank, x.shape);
    FORMAT(format, "mxfp4:block_size=7");
    assert_ok(nz_round(format, &x, nullptr, &out, &test_error));
    assert_ok(nz_round(format, &x, nullptr, &x, &test_error));
    ck_assert(has_same_bits(&out, &x));
}
END_TEST

START_TEST(strided_input_is_read_correctly)
{
    nz_tensor x = ROW(1, 100, 2, 100, 3, 100);
    x.shape[0] = 3;
    x.strides[0] = 2;
    assert_rounds("mxfp4", x, ROW(1, 2, 3));
    assert_rounds("none", x, ROW(1, 2, 3));
    x.strides[0] = 0;
    assert_rounds("ternary:scaling_factor=true", x, ROW(1, 1, 1));
}
END_TEST

START_TEST(column_blocks_match_the_transpose)
{
    static const char *const specs[] = {"mxfp4", "nvfp4", "int4:calibration=minmax",
                                        "block_log:width=4,block_size=7"};
    TENSOR x = generate_unit_normal(SHAPE(70, 1100));
    nz_tensor transpose = reshaped(x, SHAPE(1100, 70));
    memcpy(transpose.strides, (int64_t[]){1, 1100}, 2 * sizeof(int64_t));
    for (int i = 0; i < NZ_COUNT(specs); i++) {
        TENSOR by_column = rounded(specs[i], x, &(nz_placement){.axis = 0});
        transpose.data = by_column.data;
        nz_tensor expected = transpose;
        transpose.data = x.data;
        assert_rounds(specs[i], transpose, expected);
    }
}
END_TEST

/* Threads share a tile of such columns. */
START_TEST(tall_column_blocks_match_the_transpose)
{
    TENSOR x = generate_unit_normal(SHAPE(30011, 19));
    TENSOR by_column = rounded("uint4:calibration=minmax", x, &(nz_placement){.axis = 0});
    nz_tensor transpose = reshaped(x, SHAPE(19, 30011));
    memcpy(transpose.strides, (int64_t[]){1, 19}, 2 * sizeof(int64_t));
    nz_tensor expected = transpose;
    expected.data = by_column.data;
    assert_rounds("uint4:calibration=minmax", transpose, expected);
}
END_TEST

START_TEST(integers_are_rounded_once)
{
    /* With double rounding through binary32, the first would be a tie and round down. */
    int32_t integers[] = {(1 << 30) + (1 << 22) + 1, (1 << 30) + (1 << 22)};
    TENSOR y = rounded("bfloat16", nz_tensor_view(integers, NZ_I32, SHAPE(2)), nullptr);
    ck_assert_int_eq(y.type, NZ_F64);
    assert_values("bfloat16", y, ROW(0x1.02p30F, 0x1p30F));
    assert_rounds("e2m1", nz_tensor_view((int8_t[]){-128, 5, 0}, NZ_I8, SHAPE(3)), ROW(-6, 4, 0));
}
END_TEST

void add_identity_tests(TCase *tests) {
    tcase_add_loop_test(tests, results_are_independent_of_isa_threads_and_layout, 0,
                        format_case_count);
    tcase_add_loop_test(tests, bfloat16_input_matches_binary32_input, 0, format_case_count);
    tcase_add_test(tests, large_result_is_independent_of_alignment);
    tcase_add_test(tests, strided_input_is_read_correctly);
    tcase_add_test(tests, column_blocks_match_the_transpose);
    tcase_add_test(tests, tall_column_blocks_match_the_transpose);
    tcase_add_test(tests, integers_are_rounded_once);
}
