/* The check that every sweep point makes of its quantized values. */
#ifndef NZ_ORACLE_AUDIT_OPERAND_H
#define NZ_ORACLE_AUDIT_OPERAND_H

#include "quantize/operand.h"

/* Rounds the operand's sampled inputs again in MPFR, under their stored scales. A value that
 * differs is NZ_FAILED. */
nz_status nz_audit_operand(const nz_operand *operand, nz_error *error);

#endif
