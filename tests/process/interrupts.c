/* An interrupt at any poll fails the call, and leaves nothing incomplete for later calls. */
#include "process/operations.h"

#include "base/parallel.h"
#include "base/random.h"

#include <time.h>
#include <unistd.h>

/* The names that the linker's --wrap option gives to clock_gettime and its wrapper. */
int read_system_clock(clockid_t clock, struct timespec *time) __asm__("__real_clock_gettime");
int read_mock_clock(clockid_t clock, struct timespec *time) __asm__("__wrap_clock_gettime");

/* The clock that times the interrupt callback advances one second at each reading, so every poll
 * but a call's first runs the callback. */
int read_mock_clock(clockid_t clock, struct timespec *time) {
    static _Atomic time_t seconds;
    if (clock != CLOCK_MONOTONIC_COARSE)
        return read_system_clock(clock, time);
    *time = (struct timespec){.tv_sec = ++seconds};
    return 0;
}

static int64_t poll_count, interrupted_poll;

static bool interrupt_at_chosen_poll(void) {
    return ++poll_count == interrupted_poll;
}

static void interrupt_at_poll(int64_t poll) {
    poll_count = 0;
    interrupted_poll = poll;
    nz_set_interrupt_callback(interrupt_at_chosen_poll);
}

START_TEST(an_interrupted_call_fails_and_its_job_stays_usable)
{
    constexpr int TRIAL_COUNT = 8;
    nz_random random = {.seed = 1, .stream = (uint64_t)_i};
    nz_set_threads(1);
    interrupt_at_poll(0);
    const uint64_t expected = hash_operation(_i);
    const int64_t total_poll_count = poll_count;
    for (int trial = 0; total_poll_count > 0 && trial < TRIAL_COUNT; trial++) {
        uint64_t hash;
        /* Half of the trials are log-uniform, since the audit makes most of the later polls. */
        int64_t limit = trial % 2
                            ? total_poll_count
                            : (int64_t)pow((double)total_poll_count, trial / (double)TRIAL_COUNT);
        interrupt_at_poll(1 + nz_random_below(&random, limit));
        assert_fails(run_operation(_i, &hash), NZ_FAILED, "interrupted");
        ck_assert_int_eq(poll_count, interrupted_poll);
        assert_ok(run_operation(_i, &hash));
        ck_assert_uint_eq(hash, expected);
        free_cached_job();
    }
}
END_TEST

START_TEST(the_calling_thread_polls_while_another_thread_works)
{
    NZ_ENTRY_SCOPE;
    int finished_count = 0;
    nz_set_threads(2);
    interrupt_at_poll(3);
    NZ_PARALLEL (2, reduction(+ : finished_count)) {
        while (this_thread->index > 0 && !nz_is_interrupted())
            usleep(1000);
        finished_count++;
    }
    ck_assert_int_eq(finished_count, 2);
    assert_fails(nz_check_interrupt(&test_error), NZ_FAILED, "interrupted");
}
END_TEST

void add_interrupt_tests(TCase *tests) {
    tcase_add_loop_test(tests, an_interrupted_call_fails_and_its_job_stays_usable, 0,
                        operation_count);
    tcase_add_test(tests, the_calling_thread_polls_while_another_thread_works);
}
