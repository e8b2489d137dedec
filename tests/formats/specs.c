/* Spec parsing, canonical specs, and rejection of invalid specs. */
#include "formats/fixtures.h"

#include "base/random.h"
#include "presets.h"
#include "reference/reference.h"

#include <stdlib.h>
#include <unistd.h>

#define LIST NZ_SCOPED(nz_format_list_free) nz_format_list

static void assert_round_trips(const nz_format *format, nz_tensor x) {
    FORMAT(reparsed, nz_format_spec(format));
    ck_assert_str_eq(nz_format_spec(reparsed), nz_format_spec(format));
    TENSOR y = {};
    assert_ok(nz_round(format, &x, nullptr, &y, &test_error));
    assert_rounds(nz_format_spec(format), x, y);
}

START_TEST(canonical_spec_round_trips)
{
    LIST list = {};
    assert_ok(nz_format_list_add_default_zoo(&list, &test_error));
    for (const nz_preset *preset = nz_presets; preset->name; preset++)
        assert_ok(nz_format_list_add(&list, preset->name, nullptr, &test_error));
    for (const char *const *pattern = nz_ref_scaled_cases; *pattern; pattern++)
        assert_ok(nz_format_list_add(&list, *pattern, nullptr, &test_error));
    assert_ok(nz_format_list_add(&list, "binary/e2m1:rounding=stochastic,random_bits=3", nullptr,
                                 &test_error));
    TENSOR x = generate_unit_normal(SHAPE(3, 5, 40));
    for (int64_t i = 0; i < list.count; i++)
        assert_round_trips(list.formats[i], x);
}
END_TEST

START_TEST(equivalent_specs_have_one_canonical_spec)
{
    static const char *const pairs[][2] = {
        {" E4M3 : Rounding = UP , ", "float8_e4m3fn:rounding=up"},
        {"fp16", "minifloat_ieee:width=16,exponent_width=5,specials=ieee,overflow=special"},
        {"nvfp4", "fp4:tensor_scale=binary32,block_size=16,scale=FP8"},
        {"mxfp4:scale=none", "e2m1"},
        {"Binary8p4se", "p3109:precision=4"},
        {"binary12p12uf", "p3109:width=12,precision=12,signed=false,domain=finite"},
        {"nvfp4:rounding=stochastic", "nvfp4:rounding=stochastic,scale_rule=ceil"},
        {"int4:block_size=16 X 16", "integer:width=4,scale=fp32,block_size=16x16"},
        {"codebook:values=[1, -0, 0.5, 1]", "codebook:values=[0,.5,1e0]"},
        {"binary:bipolar=no", "binary:bipolar=false,scaling_factor=true"},
    };
    for (int i = 0; i < NZ_COUNT(pairs); i++) {
        FORMAT(first, pairs[i][0]);
        FORMAT(second, pairs[i][1]);
        ck_assert_str_eq(nz_format_spec(first), nz_format_spec(second));
    }
}
END_TEST

static nz_status parse_codebook_text(const char *text, nz_format **format) {
    char path[] = P_tmpdir "/numzoo-XXXXXX.csv", spec[100];
    int file = mkstemps(path, 4);
    ck_assert_int_ge(file, 0);
    ck_assert_int_eq(dprintf(file, "%s", text), strlen(text));
    close(file);
    snprintf(spec, sizeof spec, "codebook:values=\"%s\"", path);
    nz_status status = nz_format_parse(spec, format, &test_error);
    unlink(path);
    return status;
}

START_TEST(a_text_file_holds_one_row_or_one_column)
{
    static const char *const texts[] = {"-1, 0.5,2", "\xEF\xBB\xBF-1\r\n0.5\r\n2\r\n\r\n",
                                        "# my grid, in 3 steps\n-1,\n5e-1 # half\n2\n"};
    FORMAT(expected, "codebook:values=[-1,0.5,2]");
    for (int i = 0; i < NZ_COUNT(texts); i++) {
        NZ_SCOPED(nz_format_cleanup) nz_format *format = nullptr;
        assert_ok(parse_codebook_text(texts[i], &format));
        ck_assert_str_eq(nz_format_spec(format), nz_format_spec(expected));
    }
    assert_refused(parse_codebook_text("-1\n0,5\n2\n", &(nz_format *){0}), "one row or one column");
    assert_refused(parse_codebook_text("1\nvalue\n2\n", &(nz_format *){0}),
                   "'value' is not a number");
}
END_TEST

START_TEST(patterns_expand_with_the_last_key_fastest)
{
    LIST list = {};
    assert_ok(nz_format_list_add(&list, "minifloat_ieee:width=3..4,exponent_width=2/3", nullptr,
                                 &test_error));
    ck_assert_int_eq(list.count, 3);
    ck_assert_int_eq(list.skipped.count, 1);
    const char *reason = list.skipped.reasons[0].message;
    ck_assert_msg(strstr(reason, "width=3,exponent_width=3"), "the reason is '%s'", reason);
    ck_assert_str_eq(nz_format_label(list.formats[1]), "minifloat_ieee:width=4,exponent_width=2");
    assert_refused(nz_format_list_add(&list, "block_fp:width=8..4", nullptr, &test_error), "empty");
    assert_refused(nz_format_list_add(&list, "block_fp:width=40..50", nullptr, &test_error),
                   "2 to 32");
    assert_refused(nz_format_list_add(&list, "block_fp:width=4/x", nullptr, &test_error), "'x'");
    assert_refused(
        nz_format_list_add(&list, "int4:block_size=1..999999999999", nullptr, &test_error),
        "more than 100000");
    assert_refused(
        nz_format_list_add(&list, "int4:block_size=1..99999,axis=1..99999", nullptr, &test_error),
        "more than 100000");
}
END_TEST

START_TEST(invalid_specs_report_the_cause)
{
    static const char *const invalid_specs[][2] = {
        {"", "NAME:key=value"},
        {"mxfp5", "mxfp5"},
        {"block_fp", "width is required"},
        {"block_fp:4", "key=value"},
        {"block_fp:widht=4", "width"},
        {"block_fp:width=4,width=5", "twice"},
        {"block_fp:width=", "no value"},
        {"block_fp:width=4.5", "an integer from 2 to 32"},
        {"block_fp:width=nan", "an integer from 2 to 32"},
        {"e4m33", "did you mean 'e4m3'"},
        {"e3m0", "write minifloat_ieee:width=4,exponent_width=3"},
        {"binary8p3", "write p3109:width=8,precision=3"},
        {"int4:zero_point=true", "calibration=minmax"},
        {"int4:scale=minifloat_ieee:width=8,exponent_width=5", "goes in parentheses"},
        {"block_fp:width=4..8", "only where several formats do"},
        {"block_fp:width=4,scale=e8m0", "scales of its own"},
        {"block_fp:width=4,block_size=0", "block_size cannot be '0'"},
        {"block_fp:width=4,block_size=4x", "block_size cannot be '4x'"},
        {"e4m3:rounding=nearest", "nearest_even, nearest_away"},
        {"e4m3:block_size=32", "scale=binary32"},
        {"e4m3:scale=mxfp4", "unscaled element format"},
        {"e4m3:scale=minifloat_ieee:width=8", "parentheses"},
        {"e4m3:scale=(e5m2", "do not balance"},
        {"e4m3:scale=binary32,calibration=minmax", "integer"},
        {"e2m1:overflow=special", "infinity or NaN"},
        {"lloyd_max:overflow=special", "infinity or NaN"},
        {"mxfp4:scale_rule=four_over_six", "floor, ceil or mse"},
        {"nvfp4:scale_rule=even", "with scale=e8m0"},
        {"nvfp4:nonfinite=block", "nonfinite applies only with scale=e8m0"},
        {"int8:zero_point_order=after", "with a zero point"},
        {"binary8p8se", "precision must be less than width"},
        {"e5m2:overflow=propagate", "p3109"},
        {"e4m3fnuz:signed=false", "needs signed=true"},
        {"e4m3:padding=1", "needs signed=false"},
        {"int4:block_size=4,tile_size=4", "not both"},
        {"int4:calibration=fixed", "min is required"},
        {"int4:calibration=fixed,min=1,max=1", "below max"},
        {"int4:frac_width=auto", "cannot go with a scale"},
        {"minifloat_ieee:width=16,exponent_width=12", "binary64"},
        {"log:width=13", "binary64"},
        {"codebook:values=[1,1]", "different numbers"},
        {"codebook:values=[1,two]", "'two' is not a number"},
        {"codebook:values=\"no such.npy\"", "no such.npy"},
        {"affine:step=0,quant_min=0,quant_max=3", "step cannot be '0'"},
        {"affine:step=1,zero_point=9,quant_min=0,quant_max=3", "zero_point must be"},
        {"none:width=4", "width"},
    };
    for (int i = 0; i < NZ_COUNT(invalid_specs); i++)
        assert_refused(nz_format_parse(invalid_specs[i][0], &(nz_format *){0}, &test_error),
                       invalid_specs[i][1]);
}
END_TEST

START_TEST(mutated_spec_is_rejected_or_round_trips)
{
    static const char *const specs[] = {"int4:block_size=2x4,scale=(log:width=8,frac_width=2)",
                                        "codebook:values=[-1,0,.5],scale=e8m0,tile_size=0.5",
                                        "e5m2:exponent_bias=auto,rounding=odd"};
    static const char alphabet[] = ":,=()[]\"'/.-x 0129e";
    TENSOR x = generate_unit_normal(SHAPE(3, 8));
    nz_random random = {};
    for (int trial = 0; trial < 3000; trial++) {
        char spec[80];
        int length = snprintf(spec, sizeof spec, "%s", specs[trial % NZ_COUNT(specs)]);
        for (int mutations = 0; mutations <= trial % 2; mutations++)
            spec[nz_random_below(&random, length)] =
                alphabet[nz_random_below(&random, sizeof alphabet)];
        NZ_SCOPED(nz_format_cleanup) nz_format *format = nullptr;
        nz_status status = nz_format_parse(spec, &format, &test_error);
        if (status == NZ_OK)
            assert_round_trips(format, x);
        else if (status != NZ_BAD_INPUT)
            ck_abort_msg("%s: %s", spec, test_error.message);
    }
}
END_TEST

void add_spec_tests(TCase *tests) {
    tcase_add_test(tests, canonical_spec_round_trips);
    tcase_add_test(tests, equivalent_specs_have_one_canonical_spec);
    tcase_add_test(tests, a_text_file_holds_one_row_or_one_column);
    tcase_add_test(tests, patterns_expand_with_the_last_key_fastest);
    tcase_add_test(tests, invalid_specs_report_the_cause);
    tcase_add_test(tests, mutated_spec_is_rejected_or_round_trips);
}
