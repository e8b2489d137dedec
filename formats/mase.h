/* MASE's layer configurations, as format specs. */
#ifndef NZ_FORMATS_MASE_H
#define NZ_FORMATS_MASE_H

#include "base/text.h"
#include "numzoo/workload.h"

/* A value is nullptr for null, "true" or "false" for a boolean, and a list's items joined by 'x'.
 */
typedef struct {
    const char *key, *value;
} nz_mase_setting;

typedef struct {
    const nz_mase_setting *settings;
    int64_t count;
} nz_mase_config;

/* The roles are input, weight, bias and output, in that order. */
constexpr int NZ_MASE_ROLES = 4;

/* Rejects a key, or a name or flag, that no MASE layer takes. */
nz_status nz_mase_check_setting(const nz_mase_setting *setting, nz_error *error);

/* Adds to `spec` the format of one role, whose tensor has `rank` axes, in a layer that does `op`.
 * Adds nothing for a role that stays unquantized. */
nz_status nz_mase_spec(const nz_mase_config *config, nz_op op, int role, int rank, nz_text *spec,
                       nz_error *error);

/* Adds a short name for tables, such as "mase:integer weight=8,4". */
void nz_mase_label(const nz_mase_config *config, nz_text *label);

#endif
