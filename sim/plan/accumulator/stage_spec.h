/* Spec parsing that is common to the kinds of accumulator. */
#ifndef NZ_PLAN_ACCUMULATOR_STAGE_SPEC_H
#define NZ_PLAN_ACCUMULATOR_STAGE_SPEC_H

#include "format/arguments.h"
#include "plan/accumulator/accumulator.h"

/* Builds a stage from the spec's name and its unused keys. */
nz_status nz_parse_stage(nz_spec *spec, nz_stage *stage, nz_error *error);

/* The same from text: a name, or a spec in parentheses. `key` is for messages. */
nz_status nz_read_stage(const nz_spec *parent, const char *key, const char *text, nz_stage *stage,
                        nz_error *error);

/* Appends a stage's canonical spec, alone or as the value of `key`. */
void nz_write_stage(nz_text *text, const nz_stage *stage);
void nz_write_inner_stage(nz_text *text, const char *key, const nz_stage *stage);

/* Parses the keys `chunk` and `outer`. */
nz_status nz_parse_chunk_keys(nz_spec *spec, nz_accumulator_config *config, nz_error *error);
void nz_write_chunk_keys(nz_text *text, const nz_accumulator_config *config);

/* Fills the accumulator's configuration and GPU model, and writes its canonical spec. */
nz_status nz_parse_tensor_core(nz_spec *spec, nz_accumulator *accumulator, nz_text *canonical,
                               nz_error *error);

/* Completes a tensor core's `config` for the formats of its operands. */
nz_status nz_configure_tensor_core(nz_accumulator *accumulator, const nz_roles *roles,
                                   nz_error *error);

bool nz_is_gpu_name(const char *name);

#endif
