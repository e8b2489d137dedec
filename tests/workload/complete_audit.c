/* Makes the audits check every output. The program must be linked with --wrap for nz_audit_outputs.
 */
#include "workload/cases.h"

#include "workload/audit_sum.h"

static bool audits_every_output;

void nz_audit_every_output(bool every) {
    audits_every_output = every;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker defines these names */
typeof(nz_audit_outputs) __real_nz_audit_outputs, __wrap_nz_audit_outputs;

nz_status __wrap_nz_audit_outputs(nz_audit_definition *define, const void *context,
                                  const nz_tensor *result, const int64_t *indices, int count,
                                  nz_error *error) {
    if (!audits_every_output)
        return __real_nz_audit_outputs(define, context, result, indices, count, error);
    for (int64_t index = 0; index < nz_tensor_count(result); index++)
        NZ_TRY(__real_nz_audit_outputs(define, context, result, &index, 1, error));
    return NZ_OK;
}
/* NOLINTEND(bugprone-reserved-identifier) */
