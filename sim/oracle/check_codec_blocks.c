/* Checks a block codec on blocks of every magnitude, and on every CPU variant. */
#include "base/isa.h"
#include "format/codec.h"
#include "oracle/checks.h"

#include <float.h>
#include <string.h>

constexpr int MAX_LANE_COUNT = 16;
constexpr int VALUE_COUNT = 4 * MAX_LANE_COUNT * NZ_MAX_CODEC_BLOCK_SIZE;

/* Even a sign and a scale give 0.8. A decoder that does not invert its encoder gives about 0. */
constexpr double MIN_COSINE = 0.25;

static double sample_bell(nz_random *random) {
    double sum = -2;
    for (int i = 0; i < 4; i++)
        sum += nz_random_uniform(random);
    return sum;
}

/* Each block has its own exponent. Values have few bits in half of the blocks, so that ties and
 * equal magnitudes are common. The first blocks are constant, or alternate in sign. */
static void fill_blocks(nz_random *random, int block_size, nz_tensor *x) {
    static const float constants[] = {0, -0.0F, FLT_MAX, -FLT_MAX, FLT_MIN, -FLT_TRUE_MIN, 1};
    for (int64_t b = 0; b < nz_tensor_count(x) / block_size; b++) {
        const int exponent = b % 4 < 2 ? (int)nz_random_below(random, 280) - 151
                                       : (int)nz_random_below(random, 48) - 24;
        for (int i = 0; i < block_size; i++) {
            const double bell = sample_bell(random);
            double value = ldexp(b % 2 ? bell : rint(bell * 16) / 16, exponent);
            if (b / 2 < NZ_COUNT(constants))
                value = b % 2 && i % 2 ? -constants[b / 2] : constants[b / 2];
            nz_set_input(x, b * block_size + i, fmax(fmin(value, FLT_MAX), -FLT_MAX));
        }
    }
}

static nz_status reject_variant(const nz_format *format, const char *part, int index,
                                const nz_codec_loops *loops, double actual, double expected,
                                nz_error *error) {
    return nz_failed(error,
                     "%.300s: %s %d of a block is %.10g with %d lanes, but %.10g in the scalar "
                     "variant; convert with the functions of numzoo/vector.h, and select with "
                     "comparisons only through nz_vselect and nz_vbit",
                     format->label, part, index, actual, loops->lane_count, expected);
}

/* Compares one call of a variant, on the blocks at `x`, with the scalar variant. */
static nz_status check_lanes(const nz_format *format, const nz_codec_loops *loops, const float *x,
                             nz_error *error) {
    const nz_codec_traits *codec = &format->traits.codec;
    const int lane_count = loops->lane_count;
    alignas(64) float values[MAX_LANE_COUNT * NZ_MAX_CODEC_BLOCK_SIZE];
    alignas(64) uint32_t words[MAX_LANE_COUNT * NZ_MAX_CODEC_BLOCK_BITS / 32];
    for (int i = 0; i < lane_count * codec->block_size; i++)
        values[i] = x[i % lane_count * codec->block_size + i / lane_count];
    loops->encode(format->state, codec->block_bits, values, words);
    loops->decode(format->state, codec->block_bits, words, values);
    for (int lane = 0; lane < lane_count; lane++, x += codec->block_size) {
        nz_coded_block block;
        memcpy(block.values, x, (size_t)codec->block_size * sizeof *x);
        nz_round_codec_block(format, &block);
        for (int i = 0; i < (codec->block_bits + 31) / 32; i++)
            if (words[i * lane_count + lane] != block.words[i])
                return reject_variant(format, "32-bit word", i, loops, words[i * lane_count + lane],
                                      block.words[i], error);
        for (int i = 0; i < codec->block_size; i++)
            if (!nz_are_identical(values[i * lane_count + lane], block.values[i]))
                return reject_variant(format, "decoded value", i, loops,
                                      values[i * lane_count + lane], block.values[i], error);
    }
    return NZ_OK;
}

static nz_status check_correlation(nz_verify_case *test_case, nz_tensor *x,
                                   const nz_placement *placement, nz_error *error) {
    for (int64_t i = 0; i < nz_tensor_count(x); i++)
        nz_set_input(x, i, sample_bell(&test_case->random));
    nz_stats stats;
    NZ_TRY(nz_error_stats(test_case->format, x, placement, &stats, nullptr, error));
    if (stats.cosine >= MIN_COSINE)
        return NZ_OK;
    return nz_failed(error,
                     "%.300s: the cosine between values from -2 to 2 and their decoded values is "
                     "%.3g: expected at least %g, if decode_block inverts encode_block",
                     test_case->format->label, stats.cosine, MIN_COSINE);
}

nz_status nz_check_codec_blocks(nz_verify_case *test_case, nz_error *error) {
    const nz_format *format = test_case->format;
    const int block_size = format->traits.codec.block_size, rank = nz_get_min_rank(format);
    const int64_t block_count = VALUE_COUNT / block_size & -MAX_LANE_COUNT;
    const nz_placement placement = {.axis = format->block.has_axis ? format->block.axis : 0};
    int64_t shape[NZ_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = axis == (placement.axis + rank) % rank ? block_count * block_size : 1;
    NZ_SCOPED(nz_tensor_free) nz_tensor x = {};
    NZ_TRY(nz_tensor_new(NZ_F32, rank, shape, &x, error));
    fill_blocks(&test_case->random, block_size, &x);
    for (nz_isa isa = NZ_BASELINE; isa <= nz_get_active_isa(); isa++) {
        const nz_codec_loops *loops = format->family->codec_loops[isa];
        for (int64_t b = 0; b < block_count; b += loops->lane_count)
            NZ_TRY(check_lanes(format, loops, (const float *)x.data + b * block_size, error));
        test_case->result_count += block_count * block_size;
    }
    NZ_TRY(nz_check_codec_tensor(test_case, &x, &placement, error));
    return check_correlation(test_case, &x, &placement, error);
}
