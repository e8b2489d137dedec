/* NVIDIA's tensor cores, as measured by Khattak and Mikaitis: their spec, and the operand types
 * that each supports. */
#include "plan/accumulator/stage_spec.h"

#include <float.h>
#include <math.h>

enum { BINARY16, BFLOAT16, TF32, FP8, OPERAND_KINDS };

typedef struct {
    int group, fraction_bits; /* group 0 means that the GPU lacks the operand type */
} alignment;

struct nz_gpu_model {
    const char *name;
    alignment alignments[OPERAND_KINDS];
    bool widens;
};

#define GPU_NAMES "v100|a100|a2|ada|l40s|h100|h200|b200"
static const struct nz_gpu_model gpus[] = {
    {"v100", {{4, 23}}, false},
    {"a100", {{8, 24}, {8, 24}, {4, 24}}, false},
    {"a2", {{8, 24}, {8, 24}, {4, 24}}, false},
    {"ada", {{8, 24}, {8, 24}, {4, 24}, {16, 13}}, false},
    {"l40s", {{8, 24}, {8, 24}, {4, 24}, {16, 13}}, false},
    {"h100", {{16, 25}, {16, 25}, {8, 25}, {32, 13}}, true},
    {"h200", {{16, 25}, {16, 25}, {8, 25}, {32, 13}}, true},
    {"b200", {{16, 25}, {16, 25}, {8, 25}, {32, 25}}, true},
};

/* An operand's type is identified by its precision and range. */
static const struct {
    int kind, precision;
    double largest, smallest;
} operand_types[] = {{BINARY16, 11, 65504, 0x1p-24},
                     {BFLOAT16, 8, 0x1.fep127, 0x1p-133},
                     {TF32, 11, 0x1.ffcp127, 0x1p-136},
                     {FP8, 4, 448, 0x1p-9},
                     {FP8, 3, 57344, 0x1p-16}};
static const char *const kind_names[] = {"binary16", "bfloat16", "tf32", "FP8"};
constexpr double MIN_BINARY16_BINADE = 0x1p-14;

/* The limits keep a group's total below 2^53, so that it is exact in binary64. */
enum { GPU, GROUP, FRACTION_BITS, PATH, RESULT };
static const nz_parameter keys[] = {
    {"gpu", NZ_CHOICE, 0, 0, GPU_NAMES, NZ_DERIVED, ""},
    {"group", NZ_INTEGER, 1, 1024, nullptr, NZ_DERIVED, ""},
    {"fraction_bits", NZ_INTEGER, 1, 40, nullptr, NZ_DERIVED, ""},
    {"path", NZ_CHOICE, 0, 0, "native|widened", "native", ""},
    {"result", NZ_CHOICE, 0, 0, "binary32|binary16", "binary32", ""},
};

static nz_status reject_unknown_keys(const nz_spec *spec, nz_error *error) {
    static const char *const names[] = {"gpu",    "group", "fraction_bits", "path",
                                        "result", "chunk", "outer"};
    for (const nz_spec_entry *pair = spec->pairs; pair < spec->pairs + spec->count; pair++)
        if (!pair->used)
            return nz_reject_unknown_name(error, "parameter", pair->key, names, NZ_COUNT(names));
    return NZ_OK;
}

static nz_status parse_keys(nz_spec *spec, nz_argument *arguments, nz_accumulator_config *config,
                            nz_error *error) {
    for (int key = 0; key < NZ_COUNT(keys); key++)
        NZ_TRY(nz_consume_argument(spec, &keys[key], &arguments[key], error));
    NZ_TRY(nz_parse_chunk_keys(spec, config, error));
    NZ_TRY(reject_unknown_keys(spec, error));
    if (arguments[GROUP].given == arguments[GPU].given ||
        arguments[FRACTION_BITS].given == arguments[GPU].given)
        return nz_bad_input(error, "expected either gpu, or both group and fraction_bits");
    const struct nz_gpu_model *gpu = &gpus[(int)arguments[GPU].number];
    if (arguments[PATH].number > 0 && !(arguments[GPU].given && gpu->widens))
        return nz_reject_combination(spec, error,
                                     "%s has no path=widened: expected gpu=h100, h200 or b200",
                                     arguments[GPU].given ? gpu->name : "a custom model");
    return NZ_OK;
}

nz_status nz_parse_tensor_core(nz_spec *spec, nz_accumulator *accumulator, nz_text *canonical,
                               nz_error *error) {
    nz_accumulator_config *config = &accumulator->config;
    nz_argument arguments[NZ_COUNT(keys)];
    NZ_TRY(parse_keys(spec, arguments, config, error));
    accumulator->gpu = arguments[GPU].given ? &gpus[(int)arguments[GPU].number] : nullptr;
    config->order = arguments[PATH].number > 0 ? NZ_IN_WIDENED_GROUPS : NZ_IN_GROUPS;
    config->group = (int)arguments[GROUP].number;
    config->fraction_bits = (int)arguments[FRACTION_BITS].number;
    accumulator->half_result = arguments[RESULT].number > 0;
    config->lowest_sum_binade = accumulator->half_result ? MIN_BINARY16_BINADE : FLT_MIN;

    nz_text_add(canonical, "%s", spec->name);
    for (int key = 0, written = 0; key < NZ_COUNT(keys); key++)
        if (arguments[key].given || *keys[key].fallback) {
            nz_text_add(canonical, "%c%s=", written++ ? ',' : ':', keys[key].name);
            nz_write_value(canonical, &keys[key], &arguments[key]);
        }
    nz_write_chunk_keys(canonical, config);
    return NZ_OK;
}

bool nz_is_gpu_name(const char *name) {
    return nz_find_choice_index(GPU_NAMES, name) >= 0;
}

/* True if the tensor core multiplies the format's elements, because any scale factors out of the
 * sum. */
static bool multiplies_elements(const nz_format *format) {
    if (nz_format_is_none(format) || format->automatic >= 0)
        return false;
    nz_block_kind blocks = format->block.kind;
    return blocks == NZ_NO_BLOCKS || (format->scaling.format && !format->scaling.tensor_scale &&
                                      (blocks == NZ_BLOCK_CHANNEL || blocks == NZ_BLOCK_TENSOR));
}

static nz_status find_operand_kind(const struct nz_gpu_model *gpu, const nz_format *format,
                                   const char *role, int *kind, nz_error *error) {
    for (int i = 0; multiplies_elements(format) && i < NZ_COUNT(operand_types); i++) {
        *kind = operand_types[i].kind;
        if (format->traits.precision == operand_types[i].precision &&
            format->traits.largest == operand_types[i].largest &&
            format->traits.quantum == operand_types[i].smallest && gpu->alignments[*kind].group > 0)
            return NZ_OK;
    }
    NZ_SCOPED(nz_text_free) nz_text known = {};
    for (int i = 0; i < OPERAND_KINDS; i++)
        if (gpu->alignments[i].group > 0)
            nz_text_add_item(&known, i == FP8 ? "e4m3, e5m2" : kind_names[i]);
    return nz_bad_input(
        error, "%s takes no %.80s %s (allowed: %s; unscaled, or scaled by channel or tensor)",
        gpu->name, nz_format_is_none(format) ? "unquantized" : format->label, role,
        nz_text_chars(&known));
}

static nz_status configure_gpu(nz_accumulator *accumulator, const nz_roles *roles,
                               nz_error *error) {
    nz_accumulator_config *config = &accumulator->config;
    const struct nz_gpu_model *gpu = accumulator->gpu;
    bool widened = config->order == NZ_IN_WIDENED_GROUPS;
    int kind = 0, weight_kind = 0;
    NZ_TRY(find_operand_kind(gpu, roles->input, "input", &kind, error));
    NZ_TRY(find_operand_kind(gpu, roles->weight, "weight", &weight_kind, error));
    if (kind != weight_kind)
        return nz_bad_input(error, "%s does not multiply %s by %s: expected one type for both",
                            gpu->name, kind_names[kind], kind_names[weight_kind]);
    if (widened && kind != FP8)
        return nz_bad_input(error, "%s has no path=widened for %s operands: expected FP8",
                            gpu->name, kind_names[kind]);
    if (accumulator->half_result && kind != BINARY16 && kind != FP8)
        return nz_bad_input(error,
                            "%s has no result=binary16 for %s operands: expected binary16 or FP8",
                            gpu->name, kind_names[kind]);
    config->group = gpu->alignments[widened ? BINARY16 : kind].group;
    config->fraction_bits = gpu->alignments[widened ? BINARY16 : kind].fraction_bits;
    if (widened)
        config->lowest_binades[0] = config->lowest_binades[1] = MIN_BINARY16_BINADE;
    return NZ_OK;
}

nz_status nz_configure_tensor_core(nz_accumulator *accumulator, const nz_roles *roles,
                                   nz_error *error) {
    nz_accumulator_config *config = &accumulator->config;
    const nz_format *operands[] = {roles->input, roles->weight};
    for (int side = 0; side < 2; side++)
        if (multiplies_elements(operands[side]))
            config->lowest_binades[side] =
                ldexp(operands[side]->traits.quantum, operands[side]->traits.precision - 1);
    if (accumulator->gpu)
        NZ_TRY(configure_gpu(accumulator, roles, error));
    const char *result = accumulator->half_result ? "binary16" : "binary32";
    char truncating[64];
    snprintf(truncating, sizeof truncating, "(binary32:width=%d,rounding=toward_zero)",
             9 + NZ_MIN(config->fraction_bits, FLT_MANT_DIG - 1));
    const nz_spec empty_parent = {.impossible = &(bool){false}};
    NZ_TRY(nz_read_stage(&empty_parent, "result", result, &config->stages[NZ_MERGE_STAGE], error));
    return nz_read_stage(&empty_parent, "result", accumulator->half_result ? result : truncating,
                         &config->stages[NZ_SUM_STAGE], error);
}
