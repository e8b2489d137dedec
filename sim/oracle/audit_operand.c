#include "oracle/audit_operand.h"

#include "oracle/oracle.h"
#include "plan/sample.h"

static nz_oracle_context get_context(const nz_sample *sample, int i) {
    bool threshold = sample->format->traits.sharing.threshold;
    return (nz_oracle_context){.params = {.scale = sample->at[i].scale,
                                          .zero_point = threshold ? 0 : sample->at[i].offset,
                                          .threshold = threshold ? sample->at[i].offset : 0},
                               .tensor_scale = sample->tensor_scale,
                               .is_f32 = sample->f32_steps};
}

/* A block's maximum is at least |x|, so its scale is at least that of a block of x alone. */
static nz_status audit_scale(const nz_oracle *oracle, const nz_sample *sample, int i,
                             nz_error *error) {
    if (sample->format->scaling.nan_blocks && !isfinite(sample->at[i].x) &&
        !isnan(sample->at[i].scale))
        return nz_failed(error,
                         "audit: %s gave x = %a the scale %a, but nonfinite=block expects NaN",
                         sample->format->spec, sample->at[i].x, sample->at[i].scale);
    if (oracle->decoded || sample->format->traits.sharing.source != NZ_FROM_AMAX)
        return NZ_OK;
    nz_ref_block single_value = {
        .count = 1, .x = &sample->at[i].x, .indices = &sample->at[i].index};
    double min_scale = nz_oracle_get_family_context(oracle, &single_value).params.scale;
    if (sample->at[i].scale >= min_scale)
        return NZ_OK;
    return nz_failed(error, "audit: %s gave x = %a the scale %a, but MPFR gives at least %a",
                     sample->format->spec, sample->at[i].x, sample->at[i].scale, min_scale);
}

static nz_oracle_result compute_expected(nz_oracle *oracle, const nz_sample *sample, int i) {
    nz_oracle_context context = get_context(sample, i);
    nz_oracle_mode mode = nz_oracle_get_mode(
        sample->format, &(nz_oracle_stream){.seed = sample->seed, .stream = sample->stream},
        sample->at[i].index);
    double x = sample->at[i].x;
    if (oracle->decoded && sample->format->traits.sharing.source != NZ_UNSHARED && !isnan(x)) {
        /* A self-scaling plugin rounds by its own rule, so check only that the result is one of its
         * values. */
        x = nz_ref_quotient(sample->at[i].value, context.params.scale) + context.params.zero_point;
        mode.mode = NZ_NEAREST_EVEN;
    }
    return nz_oracle_round(oracle, x, &context, mode);
}

static nz_status audit_blocks(const nz_oracle *oracle, const nz_sample *sample, nz_error *error) {
    const int block_size = oracle->definition.block_size;
    for (auto at = sample->at; at < sample->at + sample->count; at += block_size) {
        double x[NZ_MAX_CODEC_BLOCK_SIZE], y[NZ_MAX_CODEC_BLOCK_SIZE];
        for (int i = 0; i < block_size; i++)
            x[i] = at[i].x;
        nz_oracle_round_block(oracle, x, y);
        for (int i = 0; i < block_size; i++)
            if (at[i].index != NZ_PADDING_INDEX && !nz_are_identical(at[i].value, y[i]))
                return nz_failed(error, "audit: %s took x = %a (value %lld) to %a, but %s gives %a",
                                 sample->format->spec, x[i], (long long)at[i].index, at[i].value,
                                 nz_oracle_get_codec_source(oracle), y[i]);
    }
    return NZ_OK;
}

nz_status nz_audit_operand(const nz_operand *operand, nz_error *error) {
    const nz_sample *sample = operand->sample;
    if (!sample)
        return NZ_OK;
    NZ_SCOPED(nz_oracle_close) nz_oracle oracle = {};
    NZ_TRY(nz_oracle_open(sample->format, &oracle, error));
    if (nz_is_codec(sample->format->family))
        return audit_blocks(&oracle, sample, error);
    for (int i = 0; i < sample->count; i++) {
        NZ_TRY(audit_scale(&oracle, sample, i, error));
        nz_oracle_result expected = compute_expected(&oracle, sample, i);
        if (!nz_oracle_result_matches(expected, NZ_F64, sample->at[i].value))
            return nz_failed(
                error, "audit: %s took x = %a (value %lld, scale %a) to %a, but MPFR gives %a",
                sample->format->spec, sample->at[i].x, (long long)sample->at[i].index,
                sample->at[i].scale, sample->at[i].value, expected.value);
    }
    return NZ_OK;
}
