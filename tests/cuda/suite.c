#include "cuda/devices.h"

#include "backend/entries.h"
#include "formats/fixtures.h"
#include "oracle/verify_sample.h"

#include <stdlib.h>

void use_cpu(void) {
    assert_ok(nz_set_device("cpu", 0, &test_error));
}

static int64_t memory_limit;
static nz_backend full_backend, limited_backend;

static nz_status get_limited_memory(int64_t *bytes, nz_error *error) {
    NZ_TRY(full_backend.get_free_memory(bytes, error));
    *bytes = NZ_MIN(*bytes, memory_limit);
    return NZ_OK;
}

void select_gpu(int64_t memory) {
    assert_ok(nz_set_device("cuda", 0, &test_error));
    if (memory == ALL_MEMORY)
        return;
    memory_limit = memory;
    limited_backend = full_backend = *nz_get_backend();
    limited_backend.capabilities.workspace_bytes = memory / 8;
    limited_backend.get_free_memory = get_limited_memory;
    nz_set_backend(&limited_backend);
}

static bool is_close(double actual, double expected, double scale) {
    return same_value(actual, expected) || fabs(actual - expected) <= 1e-9 * scale;
}

void assert_stats_close(const char *label, nz_stats actual, nz_stats expected) {
#define ASSERT_CLOSE(field, scale)                                                                 \
    ck_assert_msg(is_close((double)actual.field, (double)expected.field, scale),                   \
                  "%s: " #field " is %.17g, not %.17g", label, (double)actual.field,               \
                  (double)expected.field)
    ASSERT_CLOSE(count, 0);
    ASSERT_CLOSE(scored, 0);
    ASSERT_CLOSE(clipped, 0);
    ASSERT_CLOSE(flushed, 0);
    ASSERT_CLOSE(nonfinite, 0);
    ASSERT_CLOSE(max_abs_error, expected.max_abs_error * 1e-6);
    ASSERT_CLOSE(mse, expected.mse);
    ASSERT_CLOSE(rms, expected.rms);
    ASSERT_CLOSE(mean_error, expected.max_abs_error);
    ASSERT_CLOSE(sqnr_db, 10);
    ASSERT_CLOSE(cosine, 1);
    ASSERT_CLOSE(clipping_error, 1);
    ASSERT_CLOSE(underflow_error, 1);
    ASSERT_CLOSE(rounding_error, 1);
}

static void set_up_gpu(void) {
    use_gpu(ALL_MEMORY);
}

START_TEST(formats_match_the_mpfr_reference)
{
    static const char *const sampled_formats[] = {"block_minifloat", "codebook", "p3109", "ternary",
                                                  "nvfp4"};
    for (int i = 0; i < (runs_full_cases ? 1 : NZ_COUNT(sampled_formats)); i++)
        assert_ok(verify_sample(runs_full_cases ? nullptr : sampled_formats[i],
                                (nz_verify_options){.max_width = 7}, 120));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up_gpu, nullptr);
    bool reduced_set =
        getenv("NUMZOO_FEW_CASES") != nullptr; /* for compute-sanitizer, which is slow */
    add_entry_tests(tests);
    add_pass_tests(tests, reduced_set);
    add_workload_tests(tests, reduced_set);
    if (reduced_set)
        return;
    add_device_tests(tests);
    /* The CPU's tests, unchanged. */
    add_code_tests(tests);
    add_codec_tests(tests);
    add_gradient_tests(tests);
    add_nonfinite_tests(tests);
    add_saturation_tests(tests);
    if (runs_full_cases) {
        add_scale_rule_tests(tests);
        add_value_tests(tests);
    }
    tcase_add_test(tests, formats_match_the_mpfr_reference);
}
