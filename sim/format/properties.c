/* Public queries of a format's properties and values. */
#include "base/scope.h"
#include "format/format.h"
#include "numzoo/detail/codec_geometry.h"
#include "numzoo/words.h"

constexpr int MAX_LISTED_WIDTH = 20;

nz_format_properties nz_get_format_properties(const nz_format *format) {
    NZ_ENTRY_SCOPE;
    if (nz_format_is_none(format))
        return (nz_format_properties){};
    const nz_traits *traits = &format->traits;
    return (nz_format_properties){.width = traits->width,
                                  .stochastic = traits->rounding == NZ_STOCHASTIC,
                                  .learnable = !nz_is_opaque(format) &&
                                               nz_format_loops(format, NZ_F32)->gradients,
                                  .searches = traits->codec.searches,
                                  .block_bytes = nz_get_block_bytes(traits->codec.block_bits)};
}

nz_status nz_format_values(const nz_format *format, nz_tensor *values, nz_error *error) {
    NZ_ENTRY_SCOPE;
    if (nz_format_is_none(format))
        return nz_bad_input(error, "format 'none' has no codes");
    if (nz_is_opaque(format))
        return nz_bad_input(error,
                            "format '%.120s' has no element codes: expected a format that rounds "
                            "each value to a list of levels",
                            format->label);
    if (format->automatic >= 0)
        return nz_bad_input(error, "the values of '%.120s' are chosen for each tensor; give %s",
                            format->label, format->family->parameters[format->automatic].name);
    if (format->traits.width > MAX_LISTED_WIDTH)
        return nz_bad_input(error,
                            "format '%.120s' has %d bits: expected at most %d to list its values",
                            format->label, format->traits.width, MAX_LISTED_WIDTH);
    int64_t count = INT64_C(1) << format->traits.width;
    NZ_SCOPED(nz_tensor_free) nz_tensor codes = {};
    NZ_TRY(nz_tensor_new(NZ_U32, 1, &count, &codes, error));
    NZ_TRY(nz_tensor_new(NZ_F64, 1, &count, values, error));
    for (int64_t code = 0; code < count; code++)
        ((uint32_t *)codes.data)[code] = (uint32_t)code;
    nz_format_decode(format, codes.data, count, values->data);
    return NZ_OK;
}
