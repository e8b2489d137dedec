#include "mase.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { INPUT, WEIGHT, BIAS, OUTPUT };
static const char *const prefixes[NZ_MASE_ROLES] = {"data_in_", "weight_", "bias_", "data_out_"};

/* Searches in MASE leave the keys of other quantizers in a configuration, so all are accepted. */
static const char *const parameters[] = {
    "width",      "frac_width",     "exponent_width", "exponent_bias", "exponent_bias_width",
    "block_size", "stochastic",     "bipolar",        "mean",          "median",
    "max",        "scaling_factor", "skip_first_dim"};

/* Patterns of keys. No quantizer here reads is_ptq, which only caches a layer's quantized weights,
 * or noparse, which skips MASE's own check of the keys. binary_training and the ignored keys belong
 * to binary_residual, lutnet, logicnets and mxint_hardware, whose names are rejected. */
#define ANY_PREFIX "@(data_in|weight|bias|data_out)_"
static const char flag_keys[] =
    "@(bypass|floor|is_ptq|noparse|binary_training|" ANY_PREFIX "skip_first_dim)";
static const char ignored_keys[] =
    "@(additional_layers_inputs|additional_layers_outputs|" ANY_PREFIX
    "@(levels|residual_sign|binarization_level|input_expanded|k|dim|in_dim|parallelism))";

typedef struct {
    const char *name, *family;
    const char *keys[5]; /* the parameters that are copied, under the same names */
    bool fixed_point, floors;
    bool sign_only; /* its width is implied */
} quantizer;

static const quantizer quantizers[] = {
    {"integer", "integer", {"width", "frac_width"}, .fixed_point = true},
    {"fixed", "integer", {"width", "frac_width"}, .fixed_point = true},
    {"integer_floor", "integer", {"width", "frac_width"}, .fixed_point = true, .floors = true},
    {"minifloat_ieee", "minifloat_ieee", .keys = {"width", "exponent_width", "exponent_bias"}},
    {"minifloat_denorm", "minifloat_denorm", .keys = {"width", "exponent_width", "exponent_bias"}},
    {"log", "log", .keys = {"width", "exponent_bias"}},
    {"block_fp", "block_fp", .keys = {"width", "exponent_width", "exponent_bias", "block_size"}},
    {"block_minifloat", "block_minifloat",
     .keys = {"width", "exponent_width", "exponent_bias_width", "block_size"}},
    {"block_log", "block_log", .keys = {"width", "exponent_bias_width", "block_size"}},
    {"binary", "binary", {"stochastic", "bipolar"}, .sign_only = true},
    {"ternary", "ternary", {"scaling_factor"}, .sign_only = true},
};

static bool matches(const char *pattern, const char *key) {
    return fnmatch(pattern, key, FNM_EXTMATCH) == 0;
}

static bool has_prefix(const char *key, const char *prefix) {
    return strncmp(key, prefix, strlen(prefix)) == 0;
}

/* nullptr if the key is absent or null. */
static const char *get_value(const nz_mase_config *config, const char *prefix, const char *name) {
    for (const nz_mase_setting *s = config->settings; s < config->settings + config->count; s++)
        if (has_prefix(s->key, prefix) && strcmp(s->key + strlen(prefix), name) == 0)
            return s->value;
    return nullptr;
}

/* MASE's TOML files also write booleans as 0 and 1. */
static bool is_set_to(const nz_mase_config *config, const char *prefix, const char *name,
                      bool flag) {
    const char *value = get_value(config, prefix, name);
    return value && matches(flag ? "@(true|1)" : "@(false|0)", value);
}

/* A table with only `name = "NA"` is MASE's default for layers that stay unquantized. */
static bool is_bypassed(const nz_mase_config *config) {
    return is_set_to(config, "", "bypass", true) ||
           (config->count == 1 && strcmp(config->settings->key, "name") == 0 &&
            !config->settings->value);
}

static nz_status find_quantizer(const char *name, const quantizer **found, nz_error *error) {
    const char *names[NZ_COUNT(quantizers)];
    if (!name)
        return nz_bad_input(
            error, "name is missing: expected a quantizer such as integer, or bypass: true");
    for (int i = 0; i < NZ_COUNT(quantizers); i++) {
        *found = &quantizers[i];
        names[i] = quantizers[i].name;
        if (strcmp(name, names[i]) == 0)
            return NZ_OK;
    }
    return nz_reject_unknown_name(error, "MASE quantizer", name, names, NZ_COUNT(names));
}

nz_status nz_mase_check_setting(const nz_mase_setting *setting, nz_error *error) {
    const char *key = setting->key, *value = setting->value;
    const quantizer *found;
    if (strcmp(key, "name") == 0)
        return value ? find_quantizer(value, &found, error) : NZ_OK;
    if (matches(flag_keys, key) && value && !matches("@(true|false|1|0)", value))
        return nz_bad_input(error, "must be true or false, not '%.80s'", value);
    if (matches(flag_keys, key) || matches(ignored_keys, key))
        return NZ_OK;
    constexpr int ROLE_KEY_COUNT = NZ_MASE_ROLES * NZ_COUNT(parameters);
    char role_keys[ROLE_KEY_COUNT][32];
    const char *allowed[3 + ROLE_KEY_COUNT] = {"name", "bypass", "floor"};
    for (int i = 0; i < ROLE_KEY_COUNT; i++) {
        snprintf(role_keys[i], sizeof role_keys[i], "%s%s", prefixes[i % NZ_MASE_ROLES],
                 parameters[i / NZ_MASE_ROLES]);
        allowed[3 + i] = role_keys[i];
        if (strcmp(key, role_keys[i]) == 0)
            return NZ_OK;
    }
    return nz_reject_unknown_name(error, "MASE key", key, allowed, NZ_COUNT(allowed));
}

/* A quantizer with a width needs some value; for the others, a key with null asks for defaults. */
static bool has_role(const nz_mase_config *config, const quantizer *chosen, int role) {
    for (const nz_mase_setting *s = config->settings; s < config->settings + config->count; s++)
        if (has_prefix(s->key, prefixes[role]) && !matches(ignored_keys, s->key) &&
            (s->value || chosen->sign_only))
            return true;
    return false;
}

/* The number of leading axes along which the block size is 1. */
static int count_unblocked_axes(const nz_mase_config *config, nz_op op, int role, int rank) {
    if (op == NZ_OP_RELU || (op == NZ_OP_CONV && role != OUTPUT))
        return NZ_MAX(rank - 2, 0);
    return op == NZ_OP_EINSUM && (role == INPUT || role == OUTPUT) && rank > 1 &&
           !is_set_to(config, prefixes[role], "skip_first_dim", false);
}

/* MASE aligns the sizes to the last axes, drops extra sizes, and uses the full length of the
 * remaining axes. */
static nz_status add_block_size(const char *list, int rank, int unblocked_axes, nz_text *spec,
                                nz_error *error) {
    long long sizes[NZ_MAX_RANK];
    int count = 0;
    const char *next = list;
    do {
        char *end;
        long long size = strtoll(next, &end, 10);
        if ((size < 1 && size != -1) || (*end && *end != 'x') || count == NZ_MAX_RANK)
            return nz_bad_input(
                error,
                "block_size=%.80s: expected up to %d sizes, each above 0 or -1 for an entire axis",
                list, NZ_MAX_RANK);
        sizes[count++] = size;
        next = *end ? end + 1 : nullptr;
    } while (next);
    if (rank == 0 || (rank == 1 && sizes[count - 1] == -1)) {
        nz_text_add(spec, "tensor");
        return NZ_OK;
    }
    for (int axis = 0; axis < rank; axis++) {
        int given = axis - (rank - count);
        nz_text_add(spec, "%s%lld", axis ? "x" : "",
                    axis < unblocked_axes ? 1
                    : given < 0           ? -1
                                          : sizes[given]);
    }
    return NZ_OK;
}

nz_status nz_mase_spec(const nz_mase_config *config, nz_op op, int role, int rank, nz_text *spec,
                       nz_error *error) {
    if (is_bypassed(config))
        return NZ_OK;
    const quantizer *chosen;
    NZ_TRY(find_quantizer(get_value(config, "", "name"), &chosen, error));
    bool any_role = false, averages = op == NZ_OP_AVG_POOL || op == NZ_OP_ADAPTIVE_AVG_POOL;
    for (int other = 0; other < NZ_MASE_ROLES; other++)
        any_role |= has_role(config, chosen, other);
    if (!any_role)
        return nz_bad_input(error, "%s quantizes nothing: expected keys such as weight_width",
                            chosen->name);
    if (!has_role(config, chosen, role) || (chosen->sign_only && averages && role == INPUT))
        return NZ_OK;
    if (!chosen->sign_only && !get_value(config, prefixes[role], "width"))
        return nz_bad_input(error, "%s needs %swidth", chosen->name, prefixes[role]);

    nz_text_add(spec, "%s", chosen->family);
    const char *separator = ":";
    for (const char *const *key = chosen->keys; *key; key++) {
        const char *value = get_value(config, prefixes[role], *key);
        bool is_block = strcmp(*key, "block_size") == 0;
        if (!value && !is_block)
            continue;
        nz_text_add(spec, "%s%s=%s", separator, *key, is_block ? "" : value);
        separator = ",";
        if (is_block)
            NZ_TRY(add_block_size(value ? value : "16", rank,
                                  count_unblocked_axes(config, op, role, rank), spec, error));
    }
    if (chosen->fixed_point && op == NZ_OP_RELU)
        nz_text_add(spec, ",signed=false");
    if (chosen->floors || (chosen->fixed_point && is_set_to(config, "", "floor", true)))
        nz_text_add(spec, ",rounding=down");
    return NZ_OK;
}

/* A role's values in the order of its quantizer's keys, with a dash for one that is left out. */
static void add_role_label(const nz_mase_config *config, const quantizer *chosen, int role,
                           nz_text *label) {
    static const char *const names[NZ_MASE_ROLES] = {"input", "weight", "bias", "output"};
    nz_text_add(label, " %s", names[role]);
    for (const char *const *key = chosen->keys; *key; key++) {
        const char *value = get_value(config, prefixes[role], *key);
        nz_text_add(label, "%c%s", key == chosen->keys ? '=' : ',', value ? value : "-");
    }
    if (is_set_to(config, prefixes[role], "skip_first_dim", false))
        nz_text_add(label, ",across_items");
}

void nz_mase_label(const nz_mase_config *config, nz_text *label) {
    const quantizer *chosen;
    if (is_bypassed(config) ||
        find_quantizer(get_value(config, "", "name"), &chosen, nullptr) != NZ_OK) {
        nz_text_add(label, "mase:bypass");
        return;
    }
    bool floors = chosen->fixed_point && !chosen->floors && is_set_to(config, "", "floor", true);
    nz_text_add(label, "mase:%s%s", chosen->name, floors ? "_floor" : "");
    for (int role = 0; role < NZ_MASE_ROLES; role++)
        if (has_role(config, chosen, role))
            add_role_label(config, chosen, role, label);
}
