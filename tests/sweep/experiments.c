/* Experiments through the library: reading them, running them, and MASE's layer rules. */
#include "base/random.h"
#include "mase.h"
#include "support/support.h"

#define TENSORS                                                                                    \
    "tensors: {x: {distribution: normal, shape: [4, 8]}, "                                         \
    "k: {distribution: normal, shape: [2, 2, 3]}}\n"
#define WORKLOADS "workloads: [{name: a, op: relu, input: x}]\n"
#define FORMATS "formats: [e4m3]\n"
#define WITH_TENSOR(keys) "tensors:\n  x: {" keys "}\n" WORKLOADS FORMATS
#define WITH_WORKLOAD(keys) TENSORS "workloads:\n- {name: a, " keys "}\n" FORMATS
#define WITH_FORMAT(entry) TENSORS WORKLOADS "formats:\n- " entry "\n"
#define TEN(x) "[" x "," x "," x "," x "," x "," x "," x "," x "," x "," x "]"

static const struct {
    const char *text, *expected_text;
} invalid_experiments[] = {
    {"", "experiment:1: expected a map with tensors"},
    {TENSORS WORKLOADS, "needs the key 'formats'"},
    {TENSORS WORKLOADS FORMATS "seed: 1", ":4: unknown key 'seed'; did you mean 'seeds'?"},
    {TENSORS WORKLOADS FORMATS FORMATS, ":4: key 'formats' is repeated"},
    {TENSORS WORKLOADS FORMATS "---\n" FORMATS, "a second document"},
    {TENSORS WORKLOADS FORMATS "seeds: [0, -1]", ":4: seeds: expected an integer from 0"},
    {TENSORS WORKLOADS FORMATS "seeds: []", "seeds: expected 1 to 1000000 items, not 0"},
    {TENSORS WORKLOADS FORMATS "name: \"a\\0b\"", "NUL"},
    {TENSORS WORKLOADS FORMATS "name: \xe9t\xe9\n", ":4: invalid trailing UTF-8"},
    {"a: [1, 2", "not valid YAML"},
    {"a:\n\tb: 1", "not tabs"},
    {"```yaml\na: 1", "Markdown fence"},
    {"name:\xc2\xa0x\nseeds: 1", "no-break space"},
    {"{\n// why\n\"a\": 1}", "starts with #"},
    {"a: &a [*a]", "alias *a: expected a complete anchor &a"},
    {"a: &a [[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]\nb: [[[[[[[[[[[[[[[[*a]]]]]]]]]]]]]]]]", "32 levels"},
    {"a: {<<: [{b: 1}, 2]}", "<<: expected a map or a list of maps, not '2'"},
    {TENSORS WORKLOADS "formats: {input: &a [e4m3], accumulator: [*a]}",
     "accumulator: expected text"},
    {"a: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "levels of nesting"},
    {"a: &a " TEN("1") "\nb: &b " TEN("*a") "\nc: &c " TEN("*b") "\nd: &d " TEN(
         "*c") "\ne: &e " TEN("*d") "\nf: &f " TEN("*e"),
     "with aliases expanded"},
    {WITH_TENSOR("distribution: norml, shape: 4"), "did you mean 'normal'?"},
    {WITH_TENSOR("distribution: normal"), ":2: x: needs the key 'shape'"},
    {WITH_TENSOR("distribution: normal, shape: [1.5]"), "shape: expected an integer"},
    {WITH_TENSOR("distribution: normal, shape: [1e9, 1e9]"), "2^48"},
    {WITH_TENSOR("distribution: normal, shape: 4, df: 3"), "unknown key 'df'"},
    {WITH_TENSOR("distribution: normal, shape: 4, std: -1"), "std: expected 0 or more, not '-1'"},
    {WITH_TENSOR("distribution: normal, shape: 4, outlier_scale: 9"), "outlier_share"},
    {WITH_TENSOR("distribution: student_t, shape: 4"), "needs df"},
    {WITH_TENSOR("distribution: uniform, shape: 4, low: 2"), "low=2, high=1: expected"},
    {WITH_TENSOR("file: absent.npy"), ":2: x: absent.npy: No such file"},
    {WITH_TENSOR("file: a, name: *.weight"), "quotes round a glob"},
    {WITH_TENSOR("shape: 4"), "'file' or 'distribution'"},
    {WITH_WORKLOAD("op: rlu, input: x"), ":3: op: unknown value 'rlu'; did you mean 'relu'?"},
    {WITH_WORKLOAD("op: relu, input: y"), "input: unknown tensor 'y'"},
    {WITH_WORKLOAD("op: relu, input: x, weight: x"), "unknown key 'weight'"},
    {WITH_WORKLOAD("op: relu, input: x, axis: 2"), "workload 'a'"},
    {WITH_WORKLOAD("op: einsum, equation: mk,nk->mn, input: x, weight: x"), "put quotes"},
    {WITH_WORKLOAD("op: einsum, equation: 'mk,kn', input: x, weight: x"), ":3: workload 'a'"},
    {WITH_WORKLOAD("op: conv, input: k"), "needs the key 'weight'"},
    {WITH_WORKLOAD("op: conv, input: k, weight: k, padding: [[1, 2, 3]]"), "[low, high]"},
    {WITH_WORKLOAD("op: conv, input: k, weight: k, feature_group_count: 0"), "from 1"},
    {WITH_WORKLOAD("op: avg_pool, input: k, kernel_size: 1, divisor_override: 0"),
     "a nonzero integer"},
    {WITH_WORKLOAD("op: max_pool, input: k, kernel_size: 1, ceil_mode: 2"), "true or false"},
    {TENSORS "workloads: [{op: relu, input: x}, {op: relu, input: k}]\n" FORMATS,
     "name 'relu' is repeated"},
    {WITH_FORMAT("e4m33"), ":4: formats: "},
    {WITH_FORMAT("{inptu: e4m3}"), "did you mean 'input'?"},
    {WITH_FORMAT("{input: block_fp:width=4,block_size=8}"), "put quotes"},
    {WITH_FORMAT("{input: [block_fp:width=4,block_size=8]}"), "put quotes"},
    {WITH_FORMAT("block_fp: width=4"), "write \"block_fp:width=4\""},
    {WITH_FORMAT("{input: []}"), "input: expected 1 to"},
    {WITH_FORMAT("{accumulator: exakt}"), ":4: accumulator 'exakt': unknown name"},
    {WITH_FORMAT("{accumulator: 'e4m3:foo=1'}"), ":4: accumulator 'e4m3:foo=1': unknown parameter"},
    {WITH_FORMAT("{accumulator: []}"), ":4: accumulator: expected 1 to"},
    {WITH_FORMAT(
         "{input: &a 'integer:width=8,frac_width=1..40', weight: *a, bias: *a, output: *a}"),
     "more than 1000000 points"},
    {WITH_FORMAT("mase:\n  name: integer"), "unknown key 'name'"},
    {WITH_FORMAT("mase: {name: integer}"), "quantizes nothing"},
    {WITH_FORMAT("mase: {name: integre, weight_width: 4}"), "did you mean 'integer'?"},
    {WITH_FORMAT("mase: {name: log, weight_widht: 4}"), "did you mean 'weight_width'?"},
    {WITH_FORMAT("mase: {name: integer, data_in_frac_width: 4}"), "needs data_in_width"},
    {WITH_FORMAT("mase: {name: integer, data_in_width: 400}"), "mase: input: "},
    {WITH_FORMAT("mase: {name: block_fp, data_in_width: 4, data_in_block_size: [0]}"),
     "block_size"},
};

START_TEST(invalid_experiments_are_rejected_with_their_location)
{
    nz_experiment *experiment = nullptr;
    assert_refused(
        nz_experiment_parse(invalid_experiments[_i].text, nullptr, &experiment, &test_error),
        invalid_experiments[_i].expected_text);
}
END_TEST

static const char grid[] =
    "seeds: [5, 9]\n" TENSORS "workloads:\n"
    "- &first {name: one, op: einsum, equation: 'mk,nk', input: x, weight: x}\n"
    "- {<<: *first, name: two}\n"
    "formats: [{input: [e4m3, e5m2], weight: 'int4', output: [~, bfloat16]}]\n";

START_TEST(mutated_text_is_parsed_or_rejected_with_a_location)
{
    nz_random random = {.seed = 11};
    int parsed_count = 0;
    for (int trial = 0; trial < 500; trial++) {
        static const char replacements[] = "{}[],:-*&'~ \n019x";
        char text[sizeof grid];
        memcpy(text, grid, sizeof text);
        text[nz_random_below(&random, sizeof text - 1)] =
            replacements[nz_random_below(&random, sizeof replacements - 1)];
        nz_experiment *experiment = nullptr;
        nz_status status = nz_experiment_parse(text, nullptr, &experiment, &test_error);
        ck_assert_msg(status == NZ_OK || (status == NZ_BAD_INPUT &&
                                          strncmp(test_error.message, "experiment:", 11) == 0),
                      "%s\n%s", text, test_error.message);
        parsed_count += status == NZ_OK;
        nz_experiment_free(experiment);
    }
    ck_assert_int_gt(parsed_count, 0);
}
END_TEST

START_TEST(anchors_and_keys_are_limited)
{
    static const char *const entries[] = {"- &a%d 1\n", "key%d: 1\n"};
    static const char *const expected[] = {"more than 10000 anchors", "more than 10000 keys"};
    nz_text text = {};
    for (int i = 0; i <= 10000; i++)
        nz_text_add(&text, entries[_i], i);
    nz_experiment *experiment = nullptr;
    assert_refused(nz_experiment_parse(text.chars, nullptr, &experiment, &test_error),
                   expected[_i]);
    nz_text_free(&text);
}
END_TEST

static bool count_down(void *context, int64_t done, int64_t total, const char *workload) {
    ck_assert_int_eq(total, 16);
    ck_assert_int_le(done, total);
    ck_assert_ptr_nonnull(workload);
    return --*(int *)context > 0;
}

START_TEST(rows_are_ordered_by_workload_format_and_seed)
{
    static const char *const labels[] = {
        "input=e4m3 weight=int4 output=none", "input=e4m3 weight=int4 output=bfloat16",
        "input=e5m2 weight=int4 output=none", "input=e5m2 weight=int4 output=bfloat16"};
    nz_experiment *experiment;
    nz_results *results;
    assert_ok(nz_experiment_parse(grid, nullptr, &experiment, &test_error));
    assert_ok(nz_sweep(experiment, &(nz_run_options){}, &results, &test_error));
    ck_assert_int_eq(nz_results_count(results), 16);
    for (int row = 0; row < 16; row++) {
        ck_assert_str_eq(nz_results_text(results, row, "workload"), row < 8 ? "one" : "two");
        ck_assert_str_eq(nz_results_text(results, row, "format"), labels[row / 2 % 4]);
        ck_assert_double_eq(nz_results_number(results, row, "seed"), row % 2 ? 9 : 5);
        double error = nz_results_number(results, row, "mse");
        ck_assert_double_eq(error, nz_results_number(results, row ^ 8, "mse"));
        ck_assert_double_ne(error, nz_results_number(results, row ^ 1, "mse"));
    }
    ck_assert_ptr_null(nz_results_text(results, 16, "format"));
    ck_assert_double_nan(nz_results_number(results, 0, "format"));
    nz_results_free(results);

    int remaining_call_count = 4;
    nz_run_options stopping = {.progress = count_down, .context = &remaining_call_count};
    assert_fails(nz_sweep(experiment, &stopping, &results, &test_error), NZ_FAILED, "3 of 16");
    nz_experiment_free(experiment);
}
END_TEST

enum { IN, WEIGHT, BIAS, OUT };
#define BLOCKS(prefix, sizes)                                                                      \
    {"name", "block_fp"}, {prefix "width", "4"}, {prefix "exponent_bias", nullptr}, {              \
        prefix "block_size", sizes                                                                 \
    }

static const struct {
    nz_mase_setting settings[6];
    nz_op op;
    int role, rank;
    const char *spec;
} layers[] = {
    {{{"name", "fixed"}, {"weight_width", "4"}, {"weight_frac_width", "3"}},
     NZ_OP_CONV,
     WEIGHT,
     4,
     "integer:width=4,frac_width=3"},
    {{{"name", "integer"}, {"weight_width", "4"}, {"bias_width", nullptr}},
     NZ_OP_CONV,
     BIAS,
     1,
     ""},
    {{{"name", "integer"}, {"data_in_width", "4"}},
     NZ_OP_RELU,
     IN,
     2,
     "integer:width=4,signed=false"},
    {{{"name", "integer"}, {"data_out_width", "4"}, {"floor", "true"}},
     NZ_OP_EINSUM,
     OUT,
     2,
     "integer:width=4,rounding=down"},
    {{{"name", "integer_floor"}, {"bias_width", "4"}},
     NZ_OP_EINSUM,
     BIAS,
     1,
     "integer:width=4,rounding=down"},
    {{{"name", "integer"}, {"data_in_width", "4"}, {"bypass", "true"}}, NZ_OP_EINSUM, IN, 2, ""},
    {{BLOCKS("weight_", "16")}, NZ_OP_EINSUM, WEIGHT, 2, "block_fp:width=4,block_size=-1x16"},
    {{BLOCKS("data_in_", "16")}, NZ_OP_EINSUM, IN, 2, "block_fp:width=4,block_size=1x16"},
    {{BLOCKS("data_in_", "4x16")}, NZ_OP_EINSUM, IN, 2, "block_fp:width=4,block_size=1x16"},
    {{BLOCKS("data_in_", "16")}, NZ_OP_EINSUM, IN, 3, "block_fp:width=4,block_size=1x-1x16"},
    {{BLOCKS("data_in_", "16"), {"data_in_skip_first_dim", "false"}},
     NZ_OP_EINSUM,
     IN,
     2,
     "block_fp:width=4,block_size=-1x16"},
    {{BLOCKS("data_in_", "8")}, NZ_OP_RELU, IN, 2, "block_fp:width=4,block_size=-1x8"},
    {{BLOCKS("data_in_", "8")}, NZ_OP_RELU, IN, 4, "block_fp:width=4,block_size=1x1x-1x8"},
    {{BLOCKS("data_in_", "16")}, NZ_OP_CONV, IN, 4, "block_fp:width=4,block_size=1x1x-1x16"},
    {{BLOCKS("weight_", "16")}, NZ_OP_CONV, WEIGHT, 4, "block_fp:width=4,block_size=1x1x-1x16"},
    {{BLOCKS("weight_", "16")}, NZ_OP_CONV, WEIGHT, 3, "block_fp:width=4,block_size=1x-1x16"},
    {{BLOCKS("bias_", "1x8")}, NZ_OP_EINSUM, BIAS, 1, "block_fp:width=4,block_size=8"},
    {{BLOCKS("bias_", "-1")}, NZ_OP_EINSUM, BIAS, 1, "block_fp:width=4,block_size=tensor"},
    {{{"name", "binary"}, {"data_in_width", "1"}, {"data_in_bipolar", "false"}},
     NZ_OP_CONV,
     IN,
     4,
     "binary:bipolar=false"},
    {{{"name", "binary"}, {"data_in_width", "1"}}, NZ_OP_AVG_POOL, IN, 4, ""},
    {{{"name", "ternary"}, {"data_in_scaling_factor", "true"}}, NZ_OP_AVG_POOL, IN, 4, ""},
    {{{"name", "ternary"}, {"weight_scaling_factor", nullptr}, {"weight_mean", "0.1"}},
     NZ_OP_CONV,
     WEIGHT,
     4,
     "ternary"},
};

START_TEST(mase_layer_configs_give_the_expected_specs)
{
    nz_mase_config config = {layers[_i].settings, 0};
    while (config.settings[config.count].key)
        assert_ok(nz_mase_check_setting(&config.settings[config.count++], &test_error));
    nz_text spec = {};
    assert_ok(
        nz_mase_spec(&config, layers[_i].op, layers[_i].role, layers[_i].rank, &spec, &test_error));
    ck_assert_str_eq(nz_text_chars(&spec), layers[_i].spec);
    nz_format *format;
    assert_ok(nz_format_parse(spec.length ? spec.chars : "none", &format, &test_error));
    nz_format_free(format);
    nz_text_free(&spec);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, invalid_experiments_are_rejected_with_their_location, 0,
                        NZ_COUNT(invalid_experiments));
    tcase_add_test(tests, mutated_text_is_parsed_or_rejected_with_a_location);
    tcase_add_loop_test(tests, anchors_and_keys_are_limited, 0, 2);
    tcase_add_test(tests, rows_are_ordered_by_workload_format_and_seed);
    tcase_add_loop_test(tests, mase_layer_configs_give_the_expected_specs, 0, NZ_COUNT(layers));
}
