#include "workload/cases.h"

void add_tests(TCase *tests) {
    add_example_tests(tests);
    add_invalid_workload_tests(tests);
    add_job_tests(tests);
    add_row_stats_tests(tests);
    add_audit_tests(tests);
    add_accumulator_tests(tests);
    add_fused_step_tests(tests);
    add_accumulator_spec_tests(tests);
    add_tensor_core_tests(tests);
    add_exactness_tests(tests);
    add_bit_range_tests(tests);
    add_block_sum_tests(tests);
    add_byte_kernel_tests(tests);
    add_residual_tests(tests);
    add_small_integer_tests(tests);
}
