/* The audit accepts a correct result, and rejects one that is wrong by one ulp. */
#include "workload/cases.h"

#include "format/format.h"
#include "workload/audit.h"

static nz_status run_audit(const nz_operation *operation, const nz_tensor *result) {
    const nz_workload_shape *shape = operation->shape;
    const nz_tensor *input = &operation->operands[0]->values;
    const nz_subscripts *subscripts = shape->einsum.subscripts;
    nz_einsum_step step = {
        shape->einsum.sizes,     {&subscripts[0], &subscripts[1]},
        &subscripts[2],          {operation->operands[0], operation->operands[1]},
        .blas = operation->blas, .result = result};
    switch (shape->op) {
    case NZ_OP_EINSUM:
        return nz_audit_einsum(&step, operation->audit, &test_error);
    case NZ_OP_CONV:
        return nz_audit_conv(operation, result, &test_error);
    case NZ_OP_RELU:
        return nz_audit_relu(input, result, operation->audit, &test_error);
    default:
        return nz_audit_pool(operation, result, &test_error);
    }
}

START_TEST(audit_detects_wrong_outputs)
{
    const nz_workload workloads[] = {{NZ_OP_EINSUM, .equation = "ncw,ock->now"},
                                     {.op = NZ_OP_CONV},
                                     {.op = NZ_OP_RELU},
                                     {NZ_OP_AVG_POOL, .pool = {SIZES(3)}},
                                     {NZ_OP_MAX_POOL, .pool = {SIZES(3)}}};
    bool blas = _i >= NZ_COUNT(workloads);
    NZ_SCOPED(free_case) test_case c = {.workload = workloads[_i % NZ_COUNT(workloads)]};
    add_operand(&c, SHAPE(2, 3, 12), VALUES(0.1, 0.7, 1.3, 2.9, 0.4));
    if (c.workload.op == NZ_OP_EINSUM || c.workload.op == NZ_OP_CONV)
        add_operand(&c, SHAPE(4, 3, 3), VALUES(0.3, 1.1));
    nz_workload_shape shape;
    assert_ok(nz_resolve_workload(&c.workload, &c.operands, &shape, &test_error));
    nz_operand input = {.values = c.tensors[0]}, weight = {.values = c.tensors[1]};
    NZ_SCOPED(nz_text_free) nz_text route = {};
    nz_operation operation = {&shape, {&input, &weight}, nullptr,
                              blas,   &(nz_random){},    .route = &route};
    NZ_SCOPED(nz_tensor_free) nz_tensor result = {};
    assert_ok(nz_operate(&operation, &result, &test_error));
    assert_ok(run_audit(&operation, &result));

    double *values = result.data;
    for (int64_t i = 0; i < nz_tensor_count(&result); i++)
        values[i] = blas ? values[i] * (1 + 0x1p-19) : nextafter(values[i], INFINITY);
    assert_fails(run_audit(&operation, &result), NZ_FAILED, "but MPFR gives");
    for (int64_t i = 0; i < nz_tensor_count(&result); i++)
        values[i] = NAN;
    assert_fails(run_audit(&operation, &result), NZ_FAILED, "is nan");
}
END_TEST

/* The format's parameters are E4M3's, which the oracle reads, but it rounds with the state of
 * E5M2. */
START_TEST(a_point_audits_the_format_of_each_role)
{
    static const char *const roles[] = {"the input", "the weight", "the bias", "the output"};
    NZ_SCOPED(free_case) test_case c = {.workload = {NZ_OP_EINSUM, "i,i->i"}};
    add_operand(&c, SHAPE(1), VALUES(1.125));
    add_operand(&c, SHAPE(1), VALUES(1.125));
    add_bias(&c, SHAPE(1), VALUES(1.375));
    NZ_SCOPED(nz_format_cleanup) nz_format *faulty = nullptr;
    NZ_SCOPED(nz_format_cleanup) nz_format *other = nullptr;
    assert_ok(nz_format_parse("e4m3", &faulty, &test_error));
    assert_ok(nz_format_parse("e5m2", &other, &test_error));
    memcpy(faulty->state, other->state, faulty->family->state_size);
    const nz_format *formats[NZ_COUNT(roles)] = {};
    formats[_i] = faulty;
    nz_job *job;
    nz_point point;
    assert_ok(nz_job_new(&c.workload, &c.operands, &job, &test_error));
    nz_roles chosen = {formats[0], formats[1], formats[2], formats[3], nullptr};
    assert_fails(nz_job_run(job, &chosen, &point, nullptr, &test_error), NZ_FAILED, "MPFR gives");
    ck_assert_ptr_nonnull(strstr(test_error.message, roles[_i]));
    nz_job_free(job);
}
END_TEST

void add_audit_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_point_audits_the_format_of_each_role, 0, 4);
    tcase_add_loop_test(tests, audit_detects_wrong_outputs, 0, 7);
}
