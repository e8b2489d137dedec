/* The median SQNR of rows equals a plain computation, on every path that scores values. */
#include "base/isa.h"
#include "base/memory.h"
#include "numerics/binned_sum.h"
#include "numerics/median.h"
#include "quantize/operand.h"
#include "workload/cases.h"

#include <stdlib.h>

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static nz_row_stats compute_expected(const nz_tensor *reference, const nz_tensor *result) {
    const int64_t length = reference->shape[reference->rank - 1];
    const int64_t row_count = nz_tensor_count(reference) / length;
    NZ_SCOPED(nz_malloc_cleanup) double *decibels = calloc((size_t)row_count, sizeof *decibels);
    ck_assert_ptr_nonnull(decibels);
    size_t count = 0;
    long double total_signal = 0, max_signal = 0;
    for (int64_t row = 0; row < row_count; row++) {
        long double signal = 0, noise = 0;
        for (int64_t i = row * length; i < (row + 1) * length; i++) {
            const long double x = nz_dense_at(reference, i), y = nz_dense_at(result, i);
            if (isfinite(x)) {
                signal += x * x;
                noise += isfinite(y) ? (y - x) * (y - x) : INFINITY;
            }
        }
        total_signal += signal;
        max_signal = fmaxl(max_signal, signal);
        if (signal > 0)
            decibels[count++] = (double)(10 * log10l(signal / noise));
    }
    if (count == 0)
        return (nz_row_stats){NAN, NAN};
    qsort(decibels, count, sizeof *decibels, compare_doubles);
    const double low = decibels[(count - 1) / 2], high = decibels[count / 2];
    return (nz_row_stats){isinf(low) ? low : (low + high) / 2,
                          row_count > 1 ? (double)(max_signal / total_signal) : NAN};
}

static void assert_close_rows(nz_row_stats actual, nz_row_stats expected) {
    const double pairs[][2] = {{actual.median_sqnr_db, expected.median_sqnr_db},
                               {actual.max_energy_fraction, expected.max_energy_fraction}};
    for (int i = 0; i < NZ_COUNT(pairs); i++)
        ck_assert_msg(same_value(pairs[i][0], pairs[i][1]) ||
                          fabs(pairs[i][0] - pairs[i][1]) < 1e-9,
                      "field %d is %.17g, expected %.17g", i, pairs[i][0], pairs[i][1]);
}

static void assert_same_rows(nz_row_stats actual, nz_row_stats expected) {
    ck_assert_msg(same_value(actual.median_sqnr_db, expected.median_sqnr_db), "%a, expected %a",
                  actual.median_sqnr_db, expected.median_sqnr_db);
    ck_assert_msg(same_value(actual.max_energy_fraction, expected.max_energy_fraction),
                  "max_energy_fraction is %a, expected %a", actual.max_energy_fraction,
                  expected.max_energy_fraction);
}

START_TEST(rows_without_signal_are_excluded)
{
    CASE(NZ_OP_TENSOR);
    add_operand(&c, SHAPE(4, 2), VALUES(1, 0, 0, 0, 6, 8, NAN, 0));
    add_operand(&c, SHAPE(4, 2), VALUES(1, 1, 5, 5, 6, 9, 1, 1));
    nz_stats stats;
    nz_row_stats rows;
    assert_ok(nz_score_with_rows(&c.tensors[0], &c.tensors[1], &stats, &rows, &test_error));
    assert_close_rows(rows, (nz_row_stats){(0 + 20) / 2.0, 100 / 101.0});
}
END_TEST

static const int64_t shapes[][2] = {{5000, 1}, {4500, 3}, {700, 7},   {601, 56}, {70, 512},
                                    {64, 576}, {9, 4100}, {1, 33000}, {1, 1}};

/* Adds a row-major operand; add_random_operand may give a reversed view. */
static void add_random_matrix(test_case *c, nz_random *random, value_kind kind,
                              const int64_t shape[2]) {
    add_random_operand(c, random, kind, 2, shape);
    nz_tensor *x = &c->tensors[c->operands.count - 1];
    if (x->strides[0] < 0) {
        x->data = nz_element(x, (shape[0] - 1) * x->strides[0]);
        x->strides[0] = -x->strides[0];
    }
}

/* Row 0 is all zeros and row 1 has 2^40 times the energy, which a neighbour must not inherit. */
static void add_special_rows(nz_tensor *x) {
    const int64_t length = x->shape[1];
    for (int64_t i = 0; x->shape[0] > 2 && i < 2 * length; i++)
        if (x->type == NZ_F64)
            ((double *)x->data)[i] *= i < length ? 0 : 0x1p20;
        else
            ((float *)x->data)[i] *= i < length ? 0 : 0x1p20F;
}

START_TEST(a_stored_result_is_scored_by_rows)
{
    static const value_kind kinds[] = {BINARY32, BINARY64, EXTREME, NONFINITE, CANCELLING};
    nz_random random = {.seed = 1, .stream = (uint64_t)_i};
    for (int i = 0; i < NZ_COUNT(kinds); i++) {
        CASE(NZ_OP_TENSOR);
        add_random_matrix(&c, &random, kinds[i], shapes[_i]);
        add_random_matrix(&c, &random, kinds[i], shapes[_i]);
        add_special_rows(&c.tensors[0]);
        nz_stats stats, plain_stats;
        nz_row_stats first, rows;
        assert_ok(nz_score(&c.tensors[0], &c.tensors[1], &plain_stats, &test_error));
        assert_ok(nz_score_with_rows(&c.tensors[0], &c.tensors[1], &stats, &first, &test_error));
        ck_assert_mem_eq(&stats, &plain_stats, sizeof stats);
        assert_close_rows(first, compute_expected(&c.tensors[0], &c.tensors[1]));
        for (nz_isa isa = NZ_BASELINE; isa <= nz_get_best_isa(); isa++) {
            nz_set_active_isa(isa);
            nz_set_threads(1 + (isa + i) % 3);
            assert_ok(nz_score_with_rows(&c.tensors[0], &c.tensors[1], &stats, &rows, &test_error));
            assert_same_rows(rows, first);
        }
    }
}
END_TEST

/* The squares underflow or overflow in binary64, and in the last case so does their ratio. */
START_TEST(extreme_magnitudes_keep_their_sqnr)
{
    static const double cases[][3] = {{1e-200, 1.1e-200, 20},
                                      {1e200, 1.1e200, 20},
                                      {1e308, -1e308, -6.020599913279624},
                                      {1e-200, 1, -4000}};
    CASE(NZ_OP_TENSOR);
    add_operand(&c, SHAPE(1, 1), 1, &cases[_i][0]);
    add_operand(&c, SHAPE(1, 1), 1, &cases[_i][1]);
    nz_stats stats;
    nz_row_stats rows;
    assert_ok(nz_score_with_rows(&c.tensors[0], &c.tensors[1], &stats, &rows, &test_error));
    assert_close_rows(rows, (nz_row_stats){cases[_i][2], NAN});
}
END_TEST

/* As `compare` measures a tensor: with no stored values, and blocks along either axis. */
START_TEST(a_measured_tensor_is_scored_by_rows)
{
    static const char *const specs[] = {"mxfp4",
                                        "nvfp4",
                                        "int8",
                                        "uint4:calibration=minmax",
                                        "e5m2",
                                        "none",
                                        "block_fp:width=4,block_size=8x8"};
    static const value_kind kinds[] = {BINARY32, BINARY64, NONFINITE};
    nz_random random = {.seed = 2, .stream = (uint64_t)_i};
    for (int i = 0; i < NZ_COUNT(specs); i++) {
        CASE(NZ_OP_TENSOR);
        add_random_matrix(&c, &random, kinds[(i + _i) % NZ_COUNT(kinds)], shapes[_i]);
        add_special_rows(&c.tensors[0]);
        nz_format *format;
        assert_ok(nz_format_parse(specs[i], &format, &test_error));
        const nz_placement placement = {.axis = (int)nz_random_below(&random, 2)};
        NZ_SCOPED(nz_operand_free) nz_operand stored = {};
        assert_ok(nz_operand_make(format, &c.tensors[0], &placement,
                                  (nz_operand_options){.score = true}, &stored, &test_error));
        nz_row_stats first = {};
        for (nz_isa isa = NZ_BASELINE; isa <= nz_get_best_isa(); isa++) {
            nz_set_active_isa(isa);
            nz_set_threads(1 + (isa + i) % 3);
            NZ_SCOPED(nz_operand_free) nz_operand measured = {};
            NZ_SCOPED(nz_free_row_errors) nz_row_errors rows = {};
            assert_ok(nz_init_row_errors(&c.tensors[0], &rows, &test_error));
            assert_ok(nz_operand_make(format, &c.tensors[0], &placement, NZ_MEASURE_ONLY(&rows),
                                      &measured, &test_error));
            ck_assert_msg(same_value(measured.stats.sqnr_db, stored.stats.sqnr_db),
                          "sqnr_db is %a, expected %a", measured.stats.sqnr_db,
                          stored.stats.sqnr_db);
            const nz_row_stats row_stats = nz_finish_row_stats(&rows, &measured.stats);
            first = isa == NZ_BASELINE ? row_stats : first;
            assert_same_rows(row_stats, first);
        }
        assert_close_rows(first, compute_expected(&c.tensors[0], &stored.values));
        nz_format_free(format);
    }
}
END_TEST

enum { WORKLOAD_COUNT = 7 };

/* Rows that span tiles; several in a tile; along a batch axis; and workloads with no tiles. */
static void make_random_workload(test_case *c, nz_random *random, value_kind kind, int index) {
    static const char *const equations[] = {"mk,nk->mn", "bmk,bkn->mbn", "bmk,bkn->mnb"};
    c->workload = index < 3   ? (nz_workload){NZ_OP_EINSUM, .equation = equations[index]}
                  : index < 5 ? (nz_workload){.op = NZ_OP_CONV}
                  : index < 6 ? (nz_workload){NZ_OP_AVG_POOL, .pool = {.kernel_size = SIZES(2)}}
                              : (nz_workload){.op = NZ_OP_RELU};
    if (index == 0) {
        add_random_operand(c, random, kind, SHAPE(130, 17));
        add_random_operand(c, random, BINARY32, SHAPE(700, 17));
    } else if (index < 3) {
        add_random_operand(c, random, kind, SHAPE(3, 70, 13));
        add_random_operand(c, random, BINARY32, SHAPE(3, 13, 90));
    } else {
        add_random_operand(c, random, kind, SHAPE(2, 5, 21, 23));
        if (index < 5)
            add_random_operand(c, random, BINARY32, SHAPE(21, 5, index - 1, index - 1));
    }
}

START_TEST(every_point_is_scored_by_rows)
{
    const role_specs specs[] = {{.input = "int8", "int8"},
                                {.input = "nf4", "mxfp4"},
                                {.input = "e4m3", "e4m3", .output = "e5m2"},
                                {.input = "e4m3", "e4m3", .accumulator = "binary16"}};
    nz_random random = {.seed = 3, .stream = (uint64_t)_i};
    CASE(NZ_OP_TENSOR);
    make_random_workload(&c, &random, _i < WORKLOAD_COUNT ? BINARY32 : NONFINITE,
                         _i % WORKLOAD_COUNT);
    nz_job *job = create_job(&c);
    for (int i = 0; i < NZ_COUNT(specs); i++) {
        nz_point stored, point;
        const nz_tensor *reference;
        NZ_SCOPED(nz_tensor_free) nz_tensor output = {};
        assert_ok(run_specs(job, specs[i], &stored, &output));
        assert_ok(nz_job_reference(job, &reference, &test_error));
        assert_close_rows(stored.rows, compute_expected(reference, &output));
        for (nz_isa isa = NZ_BASELINE; isa <= nz_get_best_isa(); isa++) {
            nz_set_active_isa(isa);
            nz_set_threads(isa == NZ_BASELINE ? 1 : 7);
            assert_ok(run_specs(job, specs[i], &point, nullptr));
            assert_same_rows(point.rows, stored.rows);
        }
    }
    nz_job_free(job);
}
END_TEST

START_TEST(a_binned_sum_does_not_depend_on_order)
{
    nz_random random = {.seed = 4};
    for (int trial = 0; trial < 200; trial++) {
        long double terms[20];
        nz_binned_sum forward = {}, backward = {};
        long double expected = 0;
        const int base = (int)nz_random_below(&random, 4000) - 2100;
        for (int i = 0; i < NZ_COUNT(terms); i++) {
            const long double significand = nz_random_below(&random, INT64_C(1) << 53);
            terms[i] = ldexpl(significand, base + (int)nz_random_below(&random, 1 + trial));
            expected += terms[i];
            nz_add_to_binned_sum(&forward, terms[i]);
        }
        for (int i = NZ_COUNT(terms) - 1; i >= 0; i--)
            nz_add_to_binned_sum(&backward, terms[i]);
        ck_assert_mem_eq(forward.counters, backward.counters, sizeof forward.counters);
        ck_assert_ldouble_eq_tol(nz_read_binned_sum(&forward) / expected, 1, 1e-14L);
    }
}
END_TEST

/* The histogram's bins hold many values, one, or none. */
START_TEST(middle_values_match_a_sort)
{
    enum { MAX_COUNT = 6000 };
    static double values[MAX_COUNT], sorted[MAX_COUNT];
    static int64_t histogram[1 << 16];
    static const double special[] = {0, INFINITY, -1, 1e-300, 1e300, 3};
    nz_random random = {.seed = 5};
    for (int trial = 0; trial < 120; trial++) {
        const int64_t count = MAX_COUNT - nz_random_below(&random, trial % 4 ? 4 : MAX_COUNT);
        size_t kept_count = 0;
        for (int64_t i = 0; i < count; i++) {
            values[i] = i % 2 || trial % 5 == 0 ? special[trial % NZ_COUNT(special)]
                                                : ldexp(1 + (double)nz_random_below(&random, 1000),
                                                        (int)nz_random_below(&random, 1 + trial));
            if (values[i] >= 0)
                sorted[kept_count++] = values[i];
        }
        qsort(sorted, kept_count, sizeof *sorted, compare_doubles);
        double middle[2];
        ck_assert_int_eq(nz_find_middle_values(values, count, histogram, middle), kept_count > 0);
        if (kept_count > 0) {
            ck_assert_double_eq(middle[0], sorted[(kept_count - 1) / 2]);
            ck_assert_double_eq(middle[1], sorted[kept_count / 2]);
        }
    }
}
END_TEST

START_TEST(the_slices_of_a_tensor_share_its_rows)
{
    nz_random random = {.seed = 6};
    CASE(NZ_OP_TENSOR);
    add_random_matrix(&c, &random, BINARY64, (int64_t[]){6, 9000});
    const nz_tensor *x = &c.tensors[0];
    nz_format *format;
    assert_ok(nz_format_parse("mxfp4", &format, &test_error));
    NZ_SCOPED(nz_free_row_errors) nz_row_errors rows = {};
    assert_ok(nz_init_row_errors(x, &rows, &test_error));
    for (int64_t row = 0; row < 6; row += 2) {
        NZ_SCOPED(nz_operand_free) nz_operand measured = {};
        const nz_tensor slice = nz_tensor_view(nz_element(x, row * 9000), NZ_F64, SHAPE(2, 9000));
        rows.first_row = row;
        assert_ok(nz_operand_make(format, &slice, nullptr, NZ_MEASURE_ONLY(&rows), &measured,
                                  &test_error));
    }
    NZ_SCOPED(nz_operand_free) nz_operand unsliced = {};
    assert_ok(nz_operand_make(format, x, nullptr, (nz_operand_options){.score = true}, &unsliced,
                              &test_error));
    assert_close_rows(nz_finish_row_stats(&rows, &unsliced.stats),
                      compute_expected(x, &unsliced.values));
    nz_format_free(format);
}
END_TEST

void add_row_stats_tests(TCase *tests) {
    tcase_add_test(tests, the_slices_of_a_tensor_share_its_rows);
    tcase_add_test(tests, rows_without_signal_are_excluded);
    tcase_add_loop_test(tests, a_stored_result_is_scored_by_rows, 0, NZ_COUNT(shapes));
    tcase_add_loop_test(tests, extreme_magnitudes_keep_their_sqnr, 0, 4);
    tcase_add_loop_test(tests, a_measured_tensor_is_scored_by_rows, 0, NZ_COUNT(shapes));
    tcase_add_loop_test(tests, every_point_is_scored_by_rows, 0, 2 * WORKLOAD_COUNT);
    tcase_add_test(tests, a_binned_sum_does_not_depend_on_order);
    tcase_add_test(tests, middle_values_match_a_sort);
}
