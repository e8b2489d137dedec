#include "numzoo/words.h"

#include "base/scope.h"
#include "format/format.h"
#include "numzoo/detail/half.h"
#include "tensor/tensor.h"

#include <limits.h>
#include <math.h>

static nz_status encode_block_params(const nz_format *format, nz_part part, const nz_tensor *values,
                                     nz_tensor *words, int *width, nz_error *error) {
    const nz_sharing *sharing = &format->traits.sharing;
    *width = part == NZ_SCALES            ? sharing->scale_bits
             : format->scaling.zero_point ? format->traits.width
                                          : sharing->zero_point_bits;
    bool is_exponent = part == NZ_SCALES && sharing->scale_precision == 1;
    bool is_integer = part == NZ_ZERO_POINTS && *width == format->traits.width;
    if (!is_exponent && !is_integer && *width != 32)
        return nz_bad_input(error,
                            "format '%.120s' does not define an encoding for its block parameters",
                            format->label);
    NZ_TRY(nz_tensor_new(NZ_U32, values->rank, values->shape, words, error));
    for (int64_t i = 0, count = nz_tensor_count(values); i < count; i++) {
        double value = nz_dense_at(values, i);
        int64_t word = is_exponent  ? (int64_t)ilogb(value) - ilogb(sharing->smallest_scale)
                       : is_integer ? llrint(value)
                                    : nz_get_float_bits((float)value);
        ((uint32_t *)words->data)[i] = (uint32_t)(word & ((INT64_C(1) << *width) - 1));
    }
    return NZ_OK;
}

nz_status nz_quantized_words(const nz_quantized *quantized, nz_part part, nz_tensor *words,
                             int *width, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_format_cleanup) nz_format *format = nullptr;
    NZ_TRY(nz_format_parse(quantized->spec ? quantized->spec : "", &format, error));
    if (part == NZ_CODES) {
        *words = nz_tensor_borrow(&quantized->codes);
        *width = nz_is_codec(format->family) ? CHAR_BIT : format->traits.width;
        return NZ_OK;
    }
    const nz_tensor *given = part == NZ_SCALES ? &quantized->scales : &quantized->zero_points;
    if (!given->data)
        return nz_bad_input(error, "these codes have no %s",
                            part == NZ_SCALES ? "scales" : "zero points");
    NZ_SCOPED(nz_tensor_free) nz_tensor values = {};
    NZ_TRY(nz_tensor_dense(given, &values, error));
    if (part == NZ_ZERO_POINTS || !format->scaling.format)
        return encode_block_params(format, part, &values, words, width, error);
    *width = format->scaling.format->traits.width;
    NZ_SCOPED(nz_quantized_free) nz_quantized coded = {};
    NZ_TRY(nz_quantize(format->scaling.format, &values, nullptr, &coded, error));
    *words = nz_tensor_take(&coded.codes);
    return NZ_OK;
}
