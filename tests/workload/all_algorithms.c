#include "workload/all_algorithms.h"

#include "base/isa.h"
#include "workload/audit.h"

void check_all_algorithms(const test_case *c, role_specs specs,
                          int run_counts[NZ_ALGORITHM_COUNT]) {
    bool contracts = c->workload.op == NZ_OP_EINSUM || c->workload.op == NZ_OP_CONV;
    nz_audit_every_output(true);
    NZ_SCOPED(nz_tensor_free) nz_tensor expected = run_case(c, specs, nullptr);
    nz_audit_every_output(false);
    nz_job *job;
    assert_ok(nz_job_new(&c->workload, &c->operands, &job, &test_error));
    static int call_count;
    call_count++;
    const nz_algorithm last = contracts ? NZ_ALGORITHM_KULISCH : NZ_ALGORITHM_KARATSUBA;
    for (nz_algorithm algorithm = NZ_ALGORITHM_INT16; algorithm <= last; algorithm++)
        for (nz_isa isa = NZ_BASELINE; isa <= nz_get_best_isa(); isa++) {
            const nz_backend restricted = restrict_backend(algorithm);
            nz_set_backend(&restricted);
            nz_set_active_isa(isa);
            nz_set_threads(1 + (call_count + algorithm + isa) % 2);
            nz_point point;
            NZ_SCOPED(nz_tensor_free) nz_tensor output = {};
            assert_ok(run_specs(job, specs, &point, &output));
            nz_set_backend(&nz_cpu_backend);
            assert_same_bits(&output, &expected);
            run_counts[algorithm] += strcmp(point.route, get_route_name(algorithm)) == 0;
        }
    nz_job_free(job);
}
