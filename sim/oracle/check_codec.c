/* Checks the public functions on one tensor against a block codec's definition. */
#include "base/memory.h"
#include "format/codec.h"
#include "oracle/audit_operand.h"
#include "oracle/checks.h"
#include "tensor/tensor.h"

#include <float.h>

typedef struct {
    nz_oracle *oracle;
    const nz_tensor *x;
    const nz_placement *placement;
    nz_oracle_blocking blocking;
    nz_oracle_result *results; /* for each value */
    nz_tensor finite;          /* `x`, with zero for NaN and infinity */
    bool has_nonfinite;
} codec_check;

static void free_codec_check(codec_check *check) {
    nz_oracle_blocking_free(&check->blocking);
    nz_buffer_free(check->results);
    nz_tensor_free(&check->finite);
}

static nz_status compute_expected(codec_check *check, const nz_ref_block *block, nz_error *error) {
    double x[NZ_MAX_CODEC_BLOCK_SIZE] = {}, y[NZ_MAX_CODEC_BLOCK_SIZE];
    memcpy(x, block->x, (size_t)block->count * sizeof *x);
    nz_oracle_round_block(check->oracle, x, y);
    const double amax = nz_ref_amax(block);
    for (int64_t i = 0; i < block->count; i++) {
        if (isfinite(x[i]) && (!isfinite(y[i]) || (amax == 0 && y[i] != 0)))
            return nz_failed(error, "x = %a, in a block with amax = %a, decodes to %a: expected %s",
                             x[i], amax, y[i], amax == 0 ? "zero" : "a finite value");
        check->results[block->indices[i]] = (nz_oracle_result){y[i], y[i], y[i]};
        check->has_nonfinite |= !isfinite(x[i]);
        nz_set_input(&check->finite, block->indices[i], isfinite(x[i]) ? x[i] : 0);
    }
    return NZ_OK;
}

/* With `skips_nan`, the values were made from `check->finite`. */
static nz_status check_values(const codec_check *check, const char *source, const nz_tensor *values,
                              bool skips_nan, nz_error *error) {
    for (int64_t i = 0; i < check->blocking.all_values.count; i++) {
        const double expected = check->results[i].value, actual = nz_dense_at(values, i);
        if (!nz_are_identical(actual, expected) && !(skips_nan && isnan(expected)))
            return nz_failed(
                error,
                "%s took x = %a (value %lld, in a block with amax = %a) to %a, but %s gives %a",
                source, check->blocking.values[i], (long long)i,
                nz_ref_amax(&check->blocking.blocks[check->blocking.block_of[i]]), actual,
                nz_oracle_get_codec_source(check->oracle), expected);
    }
    return NZ_OK;
}

/* The packed form has the block axis last, so its blocks are the grid's with that axis moved. */
static nz_status check_bytes(const codec_check *check, const nz_tensor *codes, nz_error *error) {
    const nz_format *format = check->oracle->format;
    const nz_oracle_blocking *blocking = &check->blocking;
    const int byte_count = (check->oracle->definition.block_bits + 7) / 8, rank = check->x->rank;
    if (codes->type != NZ_U8 || nz_tensor_count(codes) != blocking->block_count * byte_count)
        return nz_failed(error, "quantize gave %s of shape %s: expected %lld blocks of %d bytes",
                         nz_dtype_name(codes->type), nz_shape_to_text(codes).chars,
                         (long long)blocking->block_count, byte_count);
    const int axis =
        ((format->block.has_axis ? format->block.axis : check->placement->axis) + rank) % rank;
    int64_t inner_count = 1;
    for (int i = axis + 1; i < rank; i++)
        inner_count *= blocking->blocks_along[i];
    const int64_t length = blocking->blocks_along[axis];
    for (int64_t b = 0; b < blocking->block_count; b++) {
        const int64_t row = b / inner_count / length * inner_count + b % inner_count;
        const uint8_t *bytes =
            nz_element(codes, (row * length + b / inner_count % length) * byte_count);
        nz_coded_block block = {};
        for (int64_t i = 0; i < blocking->blocks[b].count; i++)
            block.values[i] = nz_oracle_get_codec_input(blocking->blocks[b].x[i]);
        nz_round_codec_block(format, &block);
        for (int i = 0; i < byte_count; i++)
            if (bytes[i] != (uint8_t)(block.words[i / 4] >> i % 4 * 8))
                return nz_failed(error,
                                 "quantize gave 0x%02x for byte %d of block %lld, but the codec's "
                                 "scalar variant gives 0x%02x",
                                 bytes[i], i, (long long)b, block.words[i / 4] >> i % 4 * 8 & 0xff);
    }
    return NZ_OK;
}

static nz_status check_bits(const codec_check *check, double bits, nz_error *error) {
    const double expected = (double)check->blocking.block_count *
                            check->oracle->definition.block_bits /
                            (double)check->blocking.all_values.count;
    return bits == expected
               ? NZ_OK
               : nz_failed(error, "bits_per_value is %.17g: expected %.17g", bits, expected);
}

static nz_status check_round_trip(const codec_check *check, nz_error *error) {
    const nz_format *format = check->oracle->format;
    NZ_SCOPED(nz_quantized_free) nz_quantized quantized = {};
    NZ_SCOPED(nz_tensor_free) nz_tensor decoded = {};
    if (check->has_nonfinite &&
        nz_quantize(format, check->x, check->placement, &quantized, nullptr) != NZ_BAD_INPUT)
        return nz_failed(error, "quantize accepted NaN or infinity, for which a codec has no code");
    NZ_TRY(nz_quantize(format, &check->finite, check->placement, &quantized, error));
    NZ_TRY(check_bytes(check, &quantized.codes, error));
    NZ_TRY(check_bits(check, quantized.bits_per_value, error));
    NZ_TRY(nz_dequantize(&quantized, &decoded, error));
    return check_values(check, "quantize, then dequantize,", &decoded, true, error);
}

static nz_status check_results(codec_check *check, nz_error *error) {
    const nz_format *format = check->oracle->format;
    for (int64_t b = 0; b < check->blocking.block_count; b++)
        NZ_TRY(compute_expected(check, &check->blocking.blocks[b], error));
    NZ_SCOPED(nz_tensor_free) nz_tensor rounded = {};
    NZ_TRY(nz_round(format, check->x, check->placement, &rounded, error));
    NZ_TRY(check_values(check, "round", &rounded, false, error));
    NZ_TRY(check_round_trip(check, error));
    NZ_SCOPED(nz_operand_free) nz_operand operand = {};
    NZ_TRY(nz_operand_make(format, check->x, check->placement,
                           (nz_operand_options){.score = true, .audit = true}, &operand, error));
    NZ_TRY(check_values(check, "a workload", &operand.values, false, error));
    NZ_TRY(check_bits(check, operand.bits_per_value, error));
    NZ_TRY(nz_check_stats(check->oracle, &check->blocking.all_values, check->results,
                          &operand.stats, error));
    return nz_audit_operand(&operand, error);
}

nz_status nz_check_codec_tensor(nz_verify_case *test_case, const nz_tensor *x,
                                const nz_placement *placement, nz_error *error) {
    NZ_SCOPED(free_codec_check)
    codec_check check = {&test_case->oracle, x, placement, .results = nullptr};
    NZ_TRY(nz_oracle_blocking_make(test_case->format, x, placement, &check.blocking, error));
    NZ_TRY(nz_tensor_new(x->type, x->rank, x->shape, &check.finite, error));
    if (!(check.results = nz_buffer_new(nz_tensor_count(x), sizeof *check.results)))
        return nz_out_of_memory(error);
    /* The tensor is valid for the format, so NZ_BAD_INPUT is a failure too. */
    if (check_results(&check, error) != NZ_OK)
        return nz_add_error_context(NZ_FAILED, error, "%.300s on %s %s", test_case->format->label,
                                    nz_dtype_name(x->type), nz_shape_to_text(x).chars);
    test_case->result_count += nz_tensor_count(x);
    return NZ_OK;
}
