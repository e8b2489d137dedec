/* All 2^32 binary32 inputs. Rounding is monotone, so bisection finds where each result ends. */
#include "oracle/checks.h"
#include "tensor/tensor.h"

#include <string.h>

/* A partition's inputs are consecutive bit patterns: one sign, by increasing magnitude, NaN
 * last. */
constexpr int PARTITION_SIZE = 1 << 15;
constexpr int PARTITIONS_PER_TASK = 1 << 5;
constexpr int TASKS_PER_MODE = 1 << 12;
constexpr int MAX_WIDTH = 24;

typedef struct {
    nz_oracle oracle;
    const nz_format *format;
    nz_oracle_stream stream;
    const nz_tensor *x, *rounded;
} partition_checker;

nz_status nz_check_exhaustive_support(const nz_format *format, nz_error *error) {
    const char *problem = format->block.kind != NZ_NO_BLOCKS ? "has blocks or scales"
                          : format->automatic >= 0           ? "has an auto parameter"
                          : format->traits.width > MAX_WIDTH ? "is too wide"
                                                             : nullptr;
    if (!problem)
        return NZ_OK;
    return nz_bad_input(error,
                        "exhaustive: %.300s %s: expected an unscaled element format of at most %d "
                        "bits, with no auto",
                        format->label, problem, MAX_WIDTH);
}

static nz_oracle_result compute_expected(partition_checker *c, int i) {
    return nz_oracle_round(&c->oracle, nz_dense_at(c->x, i), &NZ_UNSCALED_CONTEXT,
                           nz_oracle_get_mode(c->format, &c->stream, i));
}

/* The last index from `start` whose expected result is `expected`, by exponential search. */
static int find_interval_end(partition_checker *c, int start, nz_oracle_result expected) {
    int last = start, end = PARTITION_SIZE;
    for (int stride = 1; end - last > 1; stride = NZ_MIN(2 * stride, PARTITION_SIZE)) {
        int candidate = last + NZ_MIN(stride, (end - last) / 2);
        nz_oracle_result result = compute_expected(c, candidate);
        bool is_same = nz_are_identical(result.value, expected.value) &&
                       nz_are_identical(result.other, expected.other);
        *(is_same ? &last : &end) = candidate;
    }
    return last;
}

static nz_status check_partition(partition_checker *c, nz_error *error) {
    bool is_monotone = c->format->traits.rounding != NZ_STOCHASTIC;
    size_t size = nz_dtype_size(c->rounded->type);
    for (int start = 0, last; start < PARTITION_SIZE; start = last + 1) {
        nz_oracle_result expected = compute_expected(c, start);
        last = is_monotone ? find_interval_end(c, start, expected) : start;
        bool all_equal =
            last > start && memcmp(nz_element(c->rounded, start), nz_element(c->rounded, start + 1),
                                   (size_t)(last - start) * size) == 0;
        for (int i = start; i <= (all_equal ? start : last); i++)
            if (!nz_oracle_result_matches(expected, c->rounded->type, nz_dense_at(c->rounded, i)))
                return nz_failed(error, "%.300s: round took x = %a to %a, but MPFR gives %a",
                                 c->format->label, nz_dense_at(c->x, i), nz_dense_at(c->rounded, i),
                                 expected.value);
    }
    return NZ_OK;
}

static nz_status check_partitions(void *context, int64_t task, nz_error *error) {
    const nz_verify_case *test_case = context;
    NZ_SCOPED(nz_tensor_free) nz_tensor x = {}, rounded = {};
    NZ_TRY(nz_tensor_new(NZ_F32, 1, &(int64_t){PARTITION_SIZE}, &x, error));
    /* The copy of the oracle borrows the test case's table, so it is not closed. */
    partition_checker c = {test_case->oracle, test_case->modes.formats[task / TASKS_PER_MODE],
                           .x = &x, .rounded = &rounded};
    float *inputs = x.data;
    for (int p = 0; p < PARTITIONS_PER_TASK; p++) {
        uint32_t partition = (uint32_t)(task % TASKS_PER_MODE * PARTITIONS_PER_TASK + p);
#pragma omp simd
        for (uint32_t i = 0; i < PARTITION_SIZE; i++) {
            uint32_t bits = partition * PARTITION_SIZE + i;
            memcpy(&inputs[i], &bits, sizeof bits);
        }
        c.stream = (nz_oracle_stream){.seed = test_case->random.seed, .stream = partition};
        nz_placement placement = {.axis = -1, .seed = c.stream.seed, .stream = c.stream.stream};
        NZ_TRY(nz_round(c.format, &x, &placement, &rounded, error));
        NZ_TRY(check_partition(&c, error));
    }
    return NZ_OK;
}

nz_status nz_check_exhaustive(nz_verify_case *test_case, nz_error *error) {
    return nz_run_checks(check_partitions, test_case, test_case->modes.count * TASKS_PER_MODE,
                         error);
}
