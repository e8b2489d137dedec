/* The output of `numzoo formats SPEC` and `numzoo explain`. */
#include "formats/fixtures.h"

#include "base/memory.h"

/* Describes the format if there are no values, and else explains them. */
static void assert_prints(const char *spec, const double *values, int count,
                          const char *expected_text) {
    FORMAT(format, spec);
    NZ_SCOPED(nz_malloc_cleanup) char *text = nullptr;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    assert_ok(values ? nz_print_explanation(out, format, values, count, &test_error)
                     : nz_print_format(out, format, &test_error));
    fclose(out);
    ck_assert_msg(strstr(text, expected_text), "%s\nlacks\n%s", text, expected_text);
}

#define assert_describes(spec, expected_text) assert_prints(spec, nullptr, 0, expected_text)
#define assert_explains(spec, expected_text, ...)                                                  \
    assert_prints(spec, (double[]){__VA_ARGS__}, NZ_COUNT(((double[]){__VA_ARGS__})), expected_text)

START_TEST(a_format_is_described)
{
    assert_describes("mxfp4",
                     "spec       minifloat_ieee:width=4,exponent_width=2,exponent_bias=1,");
    assert_describes("mxfp4", "code       4 bits: sign 1, exponent 2, fraction 1\n"
                              "bits       4.25 a value\n"
                              "range      -6 to 6, times the scale\n"
                              "smallest   0.5\n"
                              "specials   zero yes, infinity no, NaN no\n"
                              "values     -6 -4 -3 -2 -1.5 -1 -0.5 0 0.5 1 1.5 2 3 4 6\n");
    assert_describes("nvfp4", "4.5 a value, and 32 a tensor");
    assert_describes("int4:calibration=minmax", "4 a value, and 36 a block");
    assert_describes("binary16", "-65504 to 65504\n");
    assert_describes("codebook:values=[3,1,2]", "zero no, infinity no, NaN no\nvalues     1 2 3\n");
    assert_describes("integer:width=4", "chosen for each tensor");
}
END_TEST

START_TEST(a_value_is_explained)
{
    assert_explains("mxfp4",
                    "5 -> 4\n"
                    "  scale       4\n"
                    "  neighbours  4 below, 6 above\n"
                    "  code        0x2 = sign 0, exponent 01, fraction 0\n"
                    "  rule        a tie: it takes the even neighbour\n",
                    24, 5);
    assert_explains("e4m3", "none below, -448 above", -1000);
    assert_explains("uint4:calibration=minmax", "0.5; zero point 4", -2, 5.5);
    assert_explains("nvfp4", "448, times the tensor's 1\n", 6 * 448);
    assert_explains("ternary", "threshold 1.5", 1, 3);
    assert_explains("e2m1", "none: the format has no NaN", NAN);
    assert_explains("integer:width=4", "frac_width=5", 0.1, 0.2);
}
END_TEST

START_TEST(explanation_names_the_rule_applied)
{
    assert_explains("e4m3", "saturates", 1000);
    assert_explains("e4m3", "underflows", 1e-9);
    assert_explains("e4m3", "holds this value", 1.125);
    assert_explains("e4m3", "the nearer neighbour\n", 1.1);
    assert_explains("e4m3:rounding=nearest_away", "a tie: it goes away from zero", 1.0625);
    assert_explains("posit:width=4,es=1", "a tie: it takes the even", 8);
    assert_explains("e4m3:rounding=up", "up takes the upper", 1.01);
    assert_explains("binary16", "infinity or NaN", 1e9);
    assert_explains("codebook:values=[0,1,3]", "a tie: it takes the lower", 2);
    assert_explains("log:width=4", "boundary between the neighbours is not their midpoint", 1.45);
    assert_explains("log:width=4", "boundary between the neighbours is not their midpoint", 1.5);
    assert_explains("log:width=4", "has no zero", 0.01);
    assert_explains("mxfp4", "taken from the data, infinity gives NaN", INFINITY, 1);
    assert_explains("mxfp4:nonfinite=block", "1 -> nan\n  scale       nan\n  code        0x0", NAN,
                    1);
    assert_explains("uint8:calibration=minmax,zero_point_order=after", "0.5 -> 0\n", -1, 0.5, 254);
    assert_explains("posit:width=8", "only zero rounds to zero", 1e-30);
}
END_TEST

void add_printing_tests(TCase *tests) {
    tcase_add_test(tests, a_format_is_described);
    tcase_add_test(tests, a_value_is_explained);
    tcase_add_test(tests, explanation_names_the_rule_applied);
}
