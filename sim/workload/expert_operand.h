/* An audited operand, whose fused experts may be quantized separately. */
#ifndef NZ_WORKLOAD_EXPERT_OPERAND_H
#define NZ_WORKLOAD_EXPERT_OPERAND_H

#include "numzoo/checkpoint.h"
#include "quantize/operand.h"

/* nz_operand_make, then nz_audit_operand. With nz_has_per_expert_parameters, it quantizes each
 * index of axis 0 separately: the statistics are then pooled, any values are binary64, and there
 * are no factors. */
nz_status nz_make_audited_operand(const nz_format *format, const nz_tensor *x,
                                  const nz_tensor_axes *axes, nz_operand_options options,
                                  nz_operand *operand, nz_error *error);

#endif
