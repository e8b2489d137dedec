/* Codes, scales and outputs over the zoo, the workloads and the accumulators must keep the bits
 * that hashes.txt records. After an intended change of a definition, run this test with
 * NUMZOO_NEW_HASHES=FILE and replace hashes.txt by that file. */
#include "formats/fixtures.h"

#include "base/random.h"
#include "base/text.h"
#include "format/format.h"
#include "tensor/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

/* Heavy-tailed values with 8 significant bits, as in a bfloat16 model. They come from exact
 * arithmetic, so that no math library affects them. */
static nz_tensor generate_input(uint64_t stream, int rank, const int64_t *shape) {
    nz_tensor tensor;
    assert_ok(nz_tensor_new(NZ_F32, rank, shape, &tensor, &test_error));
    nz_random random = {.seed = 15, .stream = stream};
    for (int64_t i = 0; i < nz_tensor_count(&tensor); i++) {
        const uint64_t bits = nz_random_bits(&random);
        const int significand = (int)(bits & 255) - (int)(bits >> 8 & 255);
        const int exponent = __builtin_ctzg(bits >> 16 | 1 << 15) / 3 - (int)(bits >> 32 & 3);
        ((float *)tensor.data)[i] = ldexpf((float)significand, exponent - 6);
    }
    return tensor;
}

static uint64_t hash_tensor(const nz_tensor *tensor, uint64_t seed) {
    const size_t size =
        tensor->data ? (size_t)nz_tensor_count(tensor) * nz_dtype_size(tensor->type) : 0;
    return XXH3_64bits_withSeed(tensor->data, size, seed);
}

static void record_format(nz_text *lines, const nz_format *format, const nz_tensor *x,
                          const nz_placement *placement) {
    TENSOR values = {};
    NZ_SCOPED(nz_quantized_free) nz_quantized codes = {};
    assert_ok(nz_round(format, x, placement, &values, &test_error));
    assert_ok(nz_quantize(format, x, placement, &codes, &test_error));
    uint64_t hash = hash_tensor(&codes.codes, hash_tensor(&values, 0));
    hash = hash_tensor(&codes.zero_points, hash_tensor(&codes.scales, hash));
    nz_text_add(lines, "%016" PRIx64 " %s %s\n", hash, nz_shape_to_text(x).chars,
                nz_format_label(format));
}

static void record_output(nz_text *lines, const char *name, const nz_workload *workload,
                          const nz_operands *operands, const nz_format *format,
                          const char *accumulator) {
    TENSOR output = {};
    const nz_roles roles = {.input = format,
                            .weight = operands->count > 1 ? format : nullptr,
                            .accumulator = accumulator};
    assert_ok(nz_compute(workload, operands, &roles, &output, &test_error));
    nz_text_add(lines, "%016" PRIx64 " %s %s %s\n", hash_tensor(&output, 0), name,
                nz_format_label(format), accumulator);
}

static const nz_workload product = {.op = NZ_OP_EINSUM, .equation = "mk,nk->mn"};

static void record_zoo(nz_text *lines) {
    static const char *const more_specs[] = {"e4m3",
                                             "e5m2:scale=binary32",
                                             "bfloat16",
                                             "posit:width=8",
                                             "log:width=8",
                                             "int4:block_size=128",
                                             "uint8:calibration=minmax",
                                             "int8:calibration=mse",
                                             "nvfp4:scale_rule=four_over_six",
                                             "mxfp8_e5m2"};
    NZ_SCOPED(nz_format_list_free) nz_format_list zoo = {};
    assert_ok(nz_format_list_add_default_zoo(&zoo, &test_error));
    for (int i = 0; i < NZ_COUNT(more_specs); i++)
        assert_ok(nz_format_list_add(&zoo, more_specs[i], nullptr, &test_error));
    TENSOR x = generate_input(0, SHAPE(130, 384)), weight = generate_input(1, SHAPE(200, 384));
    TENSOR image = generate_input(2, SHAPE(2, 32, 14, 14)),
           kernel = generate_input(3, SHAPE(32, 32, 3, 3));
    const nz_workload convolution = {.op = NZ_OP_CONV, .conv.padding = NZ_PAD_SAME};
    const nz_workload pool = {.op = NZ_OP_AVG_POOL, .pool.kernel_size = {1, {3}}};
    for (int64_t i = 0; i < zoo.count; i++) {
        const nz_format *format = zoo.formats[i];
        record_format(lines, format, &x, nullptr);
        record_output(lines, "product", &product,
                      &(nz_operands){.count = 2, .tensors = {&x, &weight}}, format, "exact");
        record_output(lines, "convolution", &convolution,
                      &(nz_operands){.count = 2, .tensors = {&image, &kernel}}, format, "exact");
        record_output(lines, "pool", &pool, &(nz_operands){.count = 1, .tensors = {&image}}, format,
                      "exact");
    }
}

static void record_block_shapes(nz_text *lines) {
    for (const format_case *c = format_cases; c < format_cases + format_case_count; c++) {
        NZ_SCOPED(nz_format_cleanup) nz_format *format = nullptr;
        assert_ok(nz_format_parse(c->spec, &format, &test_error));
        TENSOR x = generate_input(4, 3, c->shape);
        record_format(lines, format, &x, &c->placement);
    }
}

static void record_accumulators(nz_text *lines) {
    static const char *const accumulators[] = {"binary16",
                                               "bfloat16:rounding=stochastic",
                                               "e5m2:order=pairwise",
                                               "binary16:product=e4m3,chunk=32",
                                               "integer:width=16,frac_width=6",
                                               "integer:width=10,frac_width=4,overflow=wrap",
                                               "posit:width=16",
                                               "tensor_core:gpu=h100",
                                               "tensor_core:gpu=ada,result=binary16",
                                               "tensor_core:gpu=b200,path=widened"};
    NZ_SCOPED(nz_format_cleanup) nz_format *format = nullptr;
    assert_ok(nz_format_parse("e4m3", &format, &test_error));
    TENSOR x = generate_input(5, SHAPE(20, 200)), weight = generate_input(6, SHAPE(36, 200));
    for (int i = 0; i < NZ_COUNT(accumulators); i++)
        record_output(lines, "product", &product,
                      &(nz_operands){.count = 2, .tensors = {&x, &weight}}, format,
                      accumulators[i]);
}

START_TEST(every_hash_equals_the_recorded_one)
{
    NZ_SCOPED(nz_text_free) nz_text lines = {};
    record_zoo(&lines);
    record_block_shapes(&lines);
    record_accumulators(&lines);
    const char *new_path = getenv("NUMZOO_NEW_HASHES");
    if (new_path)
        assert_ok(nz_bytes_save(new_path, lines.chars, strlen(lines.chars), &test_error));
    FILE *file = fopen(PINNED_HASHES_PATH, "r");
    ck_assert_ptr_nonnull(file);
    char expected[256];
    const char *actual = lines.chars;
    for (; fgets(expected, sizeof expected, file); actual += strlen(expected))
        ck_assert_msg(strncmp(actual, expected, strlen(expected)) == 0, "expected %s but got %.*s",
                      expected, (int)strcspn(actual, "\n"), actual);
    fclose(file);
    ck_assert_msg(*actual == '\0', "hashes.txt lacks %.200s", actual);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, every_hash_equals_the_recorded_one);
}
