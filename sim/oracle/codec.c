/* A block codec's expected values. */
#include "format/codec.h"
#include "oracle/oracle.h"

#include <float.h>

float nz_oracle_get_codec_input(double x) {
    return isfinite(x) ? (float)nz_ref_to_binary32(fmax(fmin(x, FLT_MAX), -FLT_MAX)) : 0;
}

void nz_oracle_round_block(const nz_oracle *oracle, const double *x, double *y) {
    const nz_ref_format *definition = &oracle->definition;
    nz_coded_block block = {};
    double inputs[NZ_MAX_CODEC_BLOCK_SIZE];
    for (int i = 0; i < definition->block_size; i++)
        inputs[i] = block.values[i] = nz_oracle_get_codec_input(x[i]);
    if (definition->family)
        definition->family->round_block(definition, inputs, y);
    else
        nz_round_codec_block(oracle->format, &block);
    for (int i = 0; i < definition->block_size; i++)
        y[i] = !isfinite(x[i]) ? NAN : definition->family ? y[i] : block.values[i];
}

const char *nz_oracle_get_codec_source(const nz_oracle *oracle) {
    return oracle->definition.family ? "MPFR" : "the codec's scalar variant";
}
