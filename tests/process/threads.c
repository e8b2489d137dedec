/* Any thread count gives the same bits, and changes no other library's setting. */
#include "process/operations.h"

#include "base/parallel.h"
#include "base/text.h"
#include "format/registry.h"

#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* This operation's reference and point both call OpenBLAS. */
static int get_blas_operation(void) {
    return first_workload_operation + 1;
}

START_TEST(a_loop_visits_each_index_once)
{
    constexpr int MAX_COUNT = 700;
    static const int counts[] = {0, 1, 2, 5, 64, MAX_COUNT};
    const nz_schedule schedule = _i % 3;
    const int thread_limit = 1 + _i / 3 * 2;
    nz_set_threads(4);
    for (int i = 0; i < NZ_COUNT(counts); i++) {
        _Atomic int visit_counts[MAX_COUNT + 1] = {};
        int max_thread_index = 0;
        NZ_PARALLEL (thread_limit, reduction(max : max_thread_index)) {
            max_thread_index = this_thread->index;
            NZ_FOR_TASKS (index, counts[i], schedule)
                visit_counts[index]++;
        }
        ck_assert_int_eq(max_thread_index, NZ_MIN(thread_limit, 4) - 1);
        for (int index = 0; index <= MAX_COUNT; index++)
            ck_assert_int_eq(visit_counts[index], index < counts[i]);
    }
}
END_TEST

START_TEST(results_do_not_depend_on_thread_count)
{
    nz_set_threads(1);
    uint64_t expected = hash_operation(_i);
    nz_set_threads(_i == get_blas_operation() ? 1000 : 192);
    ck_assert_uint_eq(hash_operation(_i), expected);
}
END_TEST

static void *open_blas_module(int flags) {
    NZ_SCOPED(nz_text_free) nz_text path = {};
    nz_text_add(&path, "%s/blas/openblas.so", nz_get_builtin_plugin_directory());
    return dlopen(path.chars, RTLD_NOW | flags);
}

/* GSL has a CBLAS of its own, which is tens of times slower. */
START_TEST(openblas_is_loaded_for_the_first_matrix_product)
{
    Dl_info library;
    hash_operation(0);
    ck_assert_ptr_null(open_blas_module(RTLD_NOLOAD));
    hash_operation(get_blas_operation());
    ck_assert(dladdr(dlsym(open_blas_module(RTLD_NOLOAD), "cblas_dgemm"), &library));
    ck_assert_msg(strstr(library.dli_fname, "libopenblas"), "CBLAS is from %s", library.dli_fname);
}
END_TEST

START_TEST(other_thread_settings_are_unchanged)
{
    omp_set_num_threads(5);
    int (*get_blas_threads)(void) = dlsym(open_blas_module(0), "openblas_get_num_threads");
    const int blas_threads = get_blas_threads();
    nz_set_threads(_i);
    hash_operation(get_blas_operation());
    ck_assert_int_eq(nz_get_thread_count(), _i);
    ck_assert_int_eq(omp_get_max_threads(), 5);
    ck_assert_int_eq(get_blas_threads(), blas_threads);
}
END_TEST

static void *hash_blas_operation(void *hash) {
    nz_set_threads(3);
    *(uint64_t *)hash = hash_operation(get_blas_operation());
    return nullptr;
}

START_TEST(concurrent_callers_get_the_same_bits)
{
    constexpr int CALLER_COUNT = 8;
    pthread_t callers[CALLER_COUNT];
    uint64_t hashes[CALLER_COUNT];
    for (int i = 0; i < CALLER_COUNT; i++)
        ck_assert_int_eq(pthread_create(&callers[i], nullptr, hash_blas_operation, &hashes[i]), 0);
    for (int i = 0; i < CALLER_COUNT; i++)
        pthread_join(callers[i], nullptr);
    uint64_t expected = hash_operation(get_blas_operation());
    for (int i = 0; i < CALLER_COUNT; i++)
        ck_assert_uint_eq(hashes[i], expected);
}
END_TEST

START_TEST(a_forked_child_gets_the_same_bits)
{
    uint64_t expected, actual;
    int status;
    hash_blas_operation(&expected);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGALRM, SIG_DFL);
        alarm(60);
        hash_blas_operation(&actual);
        _exit(actual != expected);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}
END_TEST

#ifndef __SANITIZE_ADDRESS__ /* its shadow memory exceeds any limit */
START_TEST(thread_count_is_reduced_under_a_memory_limit)
{
    char statm[64];
    nz_set_threads(1);
    uint64_t expected = hash_operation(0);
    FILE *file = fopen("/proc/self/statm", "r");
    ck_assert_msg(file && fgets(statm, sizeof statm, file), "/proc/self/statm cannot be read");
    fclose(file);
    rlim_t size = strtoul(statm, nullptr, 10) * (rlim_t)getpagesize() + (200 << 20);
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){size, size}), 0);
    nz_set_threads(1000);
    ck_assert_uint_eq(hash_operation(0), expected);
    ck_assert_int_lt(nz_get_thread_count(), 1000);
}
END_TEST
#endif

void add_thread_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_loop_visits_each_index_once, 0, 9);
    tcase_add_loop_test(tests, results_do_not_depend_on_thread_count, 0, operation_count);
    tcase_add_test(tests, openblas_is_loaded_for_the_first_matrix_product);
    tcase_add_loop_test(tests, other_thread_settings_are_unchanged, 1, 4);
    tcase_add_test(tests, concurrent_callers_get_the_same_bits);
    tcase_add_test(tests, a_forked_child_gets_the_same_bits);
#ifndef __SANITIZE_ADDRESS__
    tcase_add_test(tests, thread_count_is_reduced_under_a_memory_limit);
#endif
}
