/* The one path of every front-end function: open a quantizer, complete its request, and run it on
 * the thread's back end. */
#ifndef NZ_QUANTIZE_QUANTIZER_H
#define NZ_QUANTIZE_QUANTIZER_H

#include "plan/quantize_request.h"

/* It owns `format` and the request's `x`, `scales` and `offsets`. It is large, so it is declared
 * without an initialiser, just before the call that opens or clears it. */
typedef struct {
    nz_format *format; /* with `auto` resolved */
    nz_quantize_request request;
    nz_quantize_plan plan;
} nz_quantizer;

void nz_clear_quantizer(nz_quantizer *quantizer);
void nz_free_quantizer(nz_quantizer *quantizer);

/* Plans for the request's `x`, which is set, and reads none of its values. */
nz_status nz_plan_quantizer(const nz_format *format, const nz_placement *placement,
                            nz_quantizer *quantizer, nz_error *error);

/* Clears it, takes any tensor, resolves `auto`, and plans. `format` is not `none`. */
nz_status nz_open_quantizer(const nz_format *format, const nz_tensor *x,
                            const nz_placement *placement, nz_quantizer *quantizer,
                            nz_error *error);

/* Makes the request store its block parameters, if the format has any. */
nz_status nz_request_block_params(nz_quantizer *quantizer, nz_error *error);

/* A tensor of which only the shape and the memory location are valid: those of the codes. */
nz_tensor nz_get_codes_shape(const nz_quantize_request *request);

/* Runs `operation`, with an output of `type` unless `out` is nullptr. `out` is as for nz_round. */
nz_status nz_run_quantizer(nz_quantizer *quantizer, nz_pass_operation operation, nz_dtype type,
                           nz_tensor *out, nz_error *error);

/* Sets `view` to a view of `out` if that has data, after checking it; or else to a new tensor. */
nz_status nz_open_output(const nz_tensor *out, nz_dtype type, const nz_tensor *like,
                         nz_tensor *view, nz_error *error);

#endif
