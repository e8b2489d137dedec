/* The tensor-core models, against worked examples, the MPFR model and measured outputs. */
#include "workload/cases.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

static void assert_dot(const char *format, const char *accumulator, int count, const double *a,
                       double b, double expected) {
    CASE(NZ_OP_EINSUM, "i,i->");
    add_operand(&c, SHAPE(count), count, a);
    add_operand(&c, SHAPE(count), VALUES(b));
    assert_output(&c, (role_specs){format, format, .accumulator = accumulator}, VALUES(expected));
}

START_TEST(group_is_aligned_truncated_and_summed)
{
    const char *model = "tensor_core:group=3,fraction_bits=4";
    assert_dot("binary16", model, VALUES(16, 1.75, -0.75), 1, 17);
    /* 1.5 * 1.5 keeps exponent 0, and so an LSB of 1/16. */
    assert_dot("binary16", model, VALUES(1.5, 0.0625, 0.0625), 1.5, 2.375);
    /* A subnormal has the lowest exponent, but a zero has none. */
    assert_dot("e4m3", "tensor_core:group=2,fraction_bits=2", VALUES(0x1p-9, 0x1p-9), 1, 0);
    assert_dot("e4m3", "tensor_core:group=2,fraction_bits=3", VALUES(0x1p-9, 0), 1, 0x1p-9);
    assert_dot("e4m3", "tensor_core:gpu=h100", VALUES(256, 0x1p-5, 0x1p-6, 0x1p-6), 1,
               256 + 0x1p-5);
    assert_dot("e4m3", "tensor_core:gpu=h100,path=widened", VALUES(256, 0x1p-6), 1, 256 + 0x1p-6);
    assert_dot("e4m3", "tensor_core:gpu=h100,chunk=1", VALUES(256, 0x1p-6), 1, 256 + 0x1p-6);
    assert_dot("binary16", "tensor_core:gpu=v100,result=binary16", VALUES(2048, 1, 1, 1), 1, 2052);
    assert_dot("binary16", "tensor_core:gpu=v100", VALUES(INFINITY, 1), 2, INFINITY);
    assert_dot("binary16", "tensor_core:gpu=v100", VALUES(INFINITY, 1), 0, NAN);
}
END_TEST

START_TEST(unsupported_operand_formats_are_rejected)
{
    static const char *const cases[][4] = {
        {"bfloat16", "bfloat16", "gpu=v100", "v100 takes no bfloat16 input (allowed: binary16;"},
        {"binary16", "e4m3", "gpu=a100", "a100 takes no e4m3 weight"},
        {"binary16", "e4m3", "gpu=h100", "h100 does not multiply binary16 by FP8"},
        {nullptr, "e4m3", "gpu=h100", "h100 takes no unquantized input"},
        {"int8", "int8", "gpu=h100", "h100 takes no int8 input"},
        {"e4m3fnuz", "e4m3", "gpu=h100", "h100 takes no e4m3fnuz input"},
        {"mxfp8", "mxfp8", "gpu=h100", "h100 takes no mxfp8 input"},
        {"tf32", "tf32", "gpu=b200,path=widened", "no path=widened for tf32 operands"},
        {"bfloat16", "bfloat16", "gpu=ada,result=binary16",
         "ada has no result=binary16 for bfloat16"}};
    CASE(NZ_OP_EINSUM, "i,i->");
    add_operand(&c, SHAPE(2), VALUES(1));
    add_operand(&c, SHAPE(2), VALUES(1));
    nz_job *job = create_job(&c);
    for (int i = 0; i < NZ_COUNT(cases); i++) {
        char accumulator[64];
        snprintf(accumulator, sizeof accumulator, "tensor_core:%s", cases[i][2]);
        role_specs specs = {cases[i][0], cases[i][1], .accumulator = accumulator};
        assert_refused(run_specs(job, specs, &(nz_point){}, nullptr), cases[i][3]);
    }
    nz_job_free(job);
}
END_TEST

static const char *const models[][3] = {
    {"binary16", "binary16", "gpu=v100,result=binary16"},
    {"bfloat16", "bfloat16", "gpu=a100,chunk=12,outer=(bfloat16:rounding=stochastic)"},
    {"tf32", "tf32", "gpu=b200"},
    {"e4m3:scale=binary32", "e5m2", "gpu=ada"},
    {"e5m2:overflow=special", "e4m3", "gpu=h100,chunk=7"},
    {"e4m3", "e5m2", "gpu=h200,path=widened"},
    {"e5m2", "e5m2", "gpu=b200,path=widened,result=binary16,chunk=35"},
    {nullptr, nullptr, "group=5,fraction_bits=40"},
    {"mxfp4", "nf4", "group=37,fraction_bits=7"},
    {"int8", "log:width=6", "group=1,fraction_bits=1,result=binary16"}};

START_TEST(random_tensor_core_sums_equal_the_model)
{
    static const value_kind kinds[] = {BINARY32, BINARY64, NEAR_TIES, NONFINITE, CANCELLING};
    char accumulator[128];
    snprintf(accumulator, sizeof accumulator, "tensor_core:%s", models[_i][2]);
    nz_random random = {.seed = 15, .stream = (uint64_t)_i};
    for (int i = 0; i < 20; i++) {
        NZ_SCOPED(free_case) test_case c = {};
        value_kind kind = kinds[i % NZ_COUNT(kinds)];
        (i % 4 ? make_random_einsum : make_random_conv)(&c, &random, (value_kind[]){kind, kind});
        if (c.operands.count == 2)
            check_accumulator_on_all_variants(
                &c, (role_specs){models[_i][0], models[_i][1], .accumulator = accumulator});
    }
}
END_TEST

/* A file is GPU-INPUT-RESULT[-widened].npy. A row is a, b, the starting sum and the GPU's result.
 */
static int64_t check_measured_file(const char *path) {
    char gpu[16], input[16], result[16], accumulator[128];
    ck_assert_int_eq(sscanf(strrchr(path, '/') + 1, "%15[^-]-%15[^-]-%15[^-.]", gpu, input, result),
                     3);
    snprintf(accumulator, sizeof accumulator, "tensor_core:gpu=%s,result=%s,path=%s", gpu, result,
             strstr(strrchr(path, '/'), "-widened") ? "widened" : "native");
    NZ_SCOPED(nz_tensor_free) nz_tensor rows = {};
    assert_ok(nz_tensor_load(path, nullptr, &rows, &test_error));
    int64_t count = rows.shape[0], terms = rows.shape[1] / 2 - 1;
    nz_tensor parts[4]; /* a, b, c, d */
    for (int i = 0; i < 4; i++) {
        parts[i] = nz_tensor_borrow(&rows);
        parts[i].data = nz_element(&rows, (NZ_MIN(i, 2) * terms + (i == 3)) * rows.strides[1]);
        parts[i].shape[1] = terms;
        parts[i].rank = i < 2 ? 2 : 1;
    }
    test_case c = {.workload = {NZ_OP_EINSUM, "nk,nk->n"},
                   .operands = {2, {&parts[0], &parts[1]}, .bias = &parts[2]}};
    NZ_SCOPED(nz_tensor_free) nz_tensor measured = {};
    NZ_SCOPED(nz_tensor_free)
    nz_tensor output =
        run_case(&c, (role_specs){input, input, .accumulator = accumulator}, nullptr);
    assert_ok(nz_tensor_dense(&parts[3], &measured, &test_error));
    for (int64_t row = 0; row < count; row++)
        ck_assert_msg(same_value(nz_dense_at(&output, row), nz_dense_at(&measured, row)),
                      "row %d of %s is %a, but the GPU gave %a", (int)row, path,
                      nz_dense_at(&output, row), nz_dense_at(&measured, row));
    return count;
}

static const char *get_data_directory(void) {
    const char *directory = getenv("NUMZOO_TENSOR_CORE_DATA");
    return directory && *directory ? directory : nullptr;
}

START_TEST(every_measured_output_matches)
{
    ck_assert_msg(chdir(get_data_directory()) == 0, "cannot enter %s", get_data_directory());
    glob_t files;
    ck_assert_msg(glob("./*.npy", 0, nullptr, &files) == 0, "no .npy file in %s",
                  get_data_directory());
    int64_t rows = 0;
    for (size_t i = 0; i < files.gl_pathc; i++)
        rows += check_measured_file(files.gl_pathv[i]);
    printf("tensor cores: all %d measured outputs in %d files match\n", (int)rows,
           (int)files.gl_pathc);
    fflush(stdout);
    globfree(&files);
}
END_TEST

void add_tensor_core_tests(TCase *tests) {
    tcase_add_test(tests, group_is_aligned_truncated_and_summed);
    tcase_add_test(tests, unsupported_operand_formats_are_rejected);
    tcase_add_loop_test(tests, random_tensor_core_sums_equal_the_model, 0, NZ_COUNT(models));
    if (get_data_directory())
        tcase_add_test(tests, every_measured_output_matches);
    else
        puts(
            "tensor cores: skipped the measured outputs, since NUMZOO_TENSOR_CORE_DATA is not set");
    fflush(stdout);
}
