#include "formats/fixtures.h"

void add_tests(TCase *tests) {
    add_code_tests(tests);
    add_codec_tests(tests);
    add_error_sum_tests(tests);
    add_gradient_tests(tests);
    add_identity_tests(tests);
    add_nonfinite_tests(tests);
    add_plan_tests(tests);
    add_printing_tests(tests);
    add_saturation_tests(tests);
    add_scale_rule_tests(tests);
    add_fast_path_tests(tests);
    add_spec_tests(tests);
    add_value_tests(tests);
}
