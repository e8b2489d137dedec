/* Results do not depend on the floating-point mode or locale of any thread, and leave both intact.
 */
#include "process/operations.h"

#include "base/scope.h"

#include <fenv.h>
#include <omp.h>
#include <stdlib.h>

constexpr int THREAD_COUNT = 2;
enum { UPWARD, DOWNWARD, FLUSH_TO_ZERO, TRAPS, MODE_COUNT };

static void enable_flush_to_zero(void) {
    nz_float_state current = nz_get_float_state(), next = current;
#ifdef __x86_64__
    next.mxcsr |= 0x8040;       /* and denormals-are-zero */
    next.x87_control &= ~0x300; /* and 24-bit precision */
#elifdef __aarch64__
    next.fpcr |= 1 << 24;
#endif
    nz_change_float_state(current, next);
}

static nz_float_state set_float_mode(int mode) {
    fesetenv(FE_DFL_ENV);
    if (mode == FLUSH_TO_ZERO)
        enable_flush_to_zero();
    else if (mode == TRAPS)
        feenableexcept(FE_ALL_EXCEPT);
    else
        fesetround(mode == UPWARD ? FE_UPWARD : FE_DOWNWARD);
    return nz_get_float_state();
}

static bool has_float_state(nz_float_state expected) {
    nz_float_state actual = nz_get_float_state();
    return memcmp(&actual, &expected, sizeof actual) == 0;
}

/* The operation runs in each mode before the default one, so that first-use tables are covered. */
START_TEST(results_do_not_depend_on_any_threads_float_mode)
{
    uint64_t hashes[MODE_COUNT];
    nz_set_threads(THREAD_COUNT);
    for (int iteration = 0; iteration < MODE_COUNT; iteration++) {
        nz_float_state states[THREAD_COUNT];
        int intact_count = 0;
#pragma omp parallel num_threads(THREAD_COUNT)
        states[omp_get_thread_num()] =
            set_float_mode((_i + iteration + omp_get_thread_num()) % MODE_COUNT);
        nz_status status = run_operation(_i, &hashes[iteration]);
        free_cached_job();
#pragma omp parallel num_threads(THREAD_COUNT) reduction(+ : intact_count)
        {
            intact_count += has_float_state(states[omp_get_thread_num()]);
            fesetenv(FE_DFL_ENV);
        }
        assert_ok(status);
        ck_assert_int_eq(intact_count, THREAD_COUNT);
    }
    uint64_t expected = hash_operation(_i);
    for (int iteration = 0; iteration < MODE_COUNT; iteration++)
        ck_assert_uint_eq(hashes[iteration], expected);
}
END_TEST

static void use_decimal_comma(void) {
    setenv("LOCPATH", TEST_LOCALE_DIRECTORY, true);
    ck_assert_ptr_nonnull(setlocale(LC_NUMERIC, "comma"));
}

static bool has_decimal_comma(void) {
    return strcmp(localeconv()->decimal_point, ",") == 0;
}

START_TEST(results_and_text_do_not_depend_on_the_locale)
{
    uint64_t expected = hash_operation(_i);
    use_decimal_comma();
    ck_assert_uint_eq(hash_operation(_i), expected);
    ck_assert_msg(has_decimal_comma(), "the decimal point is now '%s'",
                  localeconv()->decimal_point);
    ck_assert_ptr_eq(uselocale(nullptr), LC_GLOBAL_LOCALE);
}
END_TEST

static int callback_count, callback_in_caller_state_count;

static bool record_callback_state(void) {
    callback_count++;
    callback_in_caller_state_count += fegetround() == FE_UPWARD && has_decimal_comma();
    return false;
}

static bool record_progress_state(void *, int64_t, int64_t, const char *) {
    return !record_callback_state();
}

static void record_notice_state(void *, const char *) {
    record_callback_state();
}

START_TEST(callbacks_run_in_the_callers_state)
{
    static const char text[] = "tensors: {x: {distribution: normal, shape: [8, 64]}}\n"
                               "workloads: [{name: t, op: tensor, input: x}]\n"
                               "formats: [{input: int8, weight: int4}]\n";
    const nz_run_options options[] = {
        {.progress = record_progress_state}, {.notice = record_notice_state}, {}};
    nz_experiment *experiment;
    nz_results *results;
    nz_set_interrupt_callback(_i == 2 ? record_callback_state : nullptr);
    assert_ok(nz_experiment_parse(text, nullptr, &experiment, &test_error));
    use_decimal_comma();
    fesetround(FE_UPWARD);
    assert_ok(nz_sweep(experiment, &options[_i], &results, &test_error));
    ck_assert_int_gt(callback_count, 0);
    ck_assert_int_eq(callback_in_caller_state_count, callback_count);
    nz_results_free(results);
    nz_experiment_free(experiment);
}
END_TEST

static bool change_float_mode(void) {
    set_float_mode(UPWARD);
    return false;
}

START_TEST(float_mode_set_by_a_callback_persists_and_changes_no_result)
{
    uint64_t expected = hash_operation(_i);
    nz_set_interrupt_callback(change_float_mode);
    ck_assert_uint_eq(hash_operation(_i), expected);
    ck_assert_int_eq(fegetround(), FE_UPWARD);
}
END_TEST

void add_caller_state_tests(TCase *tests) {
    tcase_add_loop_test(tests, results_do_not_depend_on_any_threads_float_mode, 0, operation_count);
    tcase_add_loop_test(tests, results_and_text_do_not_depend_on_the_locale, 0, operation_count);
    tcase_add_loop_test(tests, callbacks_run_in_the_callers_state, 0, 3);
    tcase_add_loop_test(tests, float_mode_set_by_a_callback_persists_and_changes_no_result,
                        first_workload_operation,
                        first_workload_operation + workload_operation_count);
}
