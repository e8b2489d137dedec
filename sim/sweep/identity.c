#include "sweep/identity.h"

#include "format/registry.h"

#include <ctype.h>
#include <inttypes.h>
#include <link.h>
#include <string.h>
#include <xxhash.h>

nz_status nz_add_input_line(nz_text *text, const nz_input *input, nz_error *error) {
    uint64_t hash;
    NZ_TRY(nz_tensor_file_hash(input->file, input->index, &hash, error));
    const nz_tensor *layout = input->layout;
    nz_text_add(text, "xxh3:%016" PRIx64 " %s %s%s %s\n", hash, nz_dtype_name(layout->type),
                nz_shape_to_text(layout).chars, nz_is_row_major(layout) ? "" : "F", input->name);
    return NZ_OK;
}

static void add_distribution(nz_text *text, const nz_input *input) {
    const nz_distribution *distribution = input->distribution;
    const double numbers[] = {distribution->kind,          distribution->location,
                              distribution->scale,         distribution->df,
                              distribution->rectified,     distribution->outlier_share,
                              distribution->outlier_scale, distribution->outlier_axis};
    for (int i = 0; i < NZ_COUNT(numbers); i++)
        nz_text_add(text, "%s ", nz_number_to_text(numbers[i]).chars);
    nz_text_add(text, "%s %s\n", nz_shape_to_text(input->layout).chars, input->name);
}

static void add_workload_settings(nz_text *text, const nz_workload *workload) {
    const nz_conv *conv = &workload->conv;
    const nz_pool *pool = &workload->pool;
    const char *words[] = {workload->equation, conv->dimension_numbers[0],
                           conv->dimension_numbers[1], conv->dimension_numbers[2]};
    const int64_t numbers[] = {workload->op,
                               workload->has_axis ? workload->axis : -1,
                               conv->padding,
                               conv->feature_group_count,
                               conv->batch_group_count,
                               pool->ceil_mode,
                               pool->exclude_pad,
                               pool->divisor_override,
                               pool->padded_windows};
    const nz_sizes sizes[] = {conv->window_strides, conv->lhs_dilation, conv->rhs_dilation,
                              conv->pad_low,        conv->pad_high,     pool->kernel_size,
                              pool->stride,         pool->padding,      pool->dilation,
                              pool->output_size};
    const nz_tensor_axes *axes = &workload->weight_axes;
    if (workload->has_weight_axes)
        nz_text_add(text, "weight axes %d %" PRIu32 " %d\n", axes->placement.axis,
                    axes->placement.reduced, axes->is_expert_stack);
    for (int i = 0; i < NZ_COUNT(words); i++)
        nz_text_add(text, "%s\n", words[i] ? words[i] : "");
    for (int i = 0; i < NZ_COUNT(numbers); i++)
        nz_text_add(text, "%" PRId64 "\n", numbers[i]);
    for (int i = 0; i < NZ_COUNT(sizes); i++)
        for (int axis = 0; axis < sizes[i].count; axis++)
            nz_text_add(text, "%d: %" PRId64 "\n", i, sizes[i].at[axis]);
}

nz_status nz_hash_task(const nz_task *task, bool is_comparison, int64_t *hash, nz_error *error) {
    NZ_SCOPED(nz_text_free) nz_text text = {};
    const nz_tensor_axes *axes = &task->workload.weight_axes;
    if (is_comparison) {
        nz_text_add(&text, "compare %d %" PRIu32 "%s\n", axes->placement.axis,
                    axes->placement.reduced, axes->is_expert_stack ? " experts" : "");
    } else {
        nz_text_add(&text, "%s\n%d operands\n", task->name, task->operand_count);
        add_workload_settings(&text, &task->workload);
    }
    for (const nz_input *const *input = task->inputs; *input; input++)
        if ((*input)->file)
            NZ_TRY(nz_add_input_line(&text, *input, error));
        else
            add_distribution(&text, *input);
    *hash = (int64_t)XXH3_64bits(nz_text_chars(&text), text.length);
    return nz_check_text(&text, error);
}

struct nz_plugin_hash {
    char *name;
    const nz_family *family; /* nullptr if no plugin has the name */
    uint64_t hash;
};

/* Hashes the loaded code and constants, because the file may have been rebuilt after loading. */
static int hash_owning_module(struct dl_phdr_info *module, size_t, void *context) {
    struct nz_plugin_hash *plugin = context;
    const ElfW(Phdr) *first = module->dlpi_phdr, *end = first + module->dlpi_phnum;
    uintptr_t address = (uintptr_t)plugin->family - module->dlpi_addr;
    bool owns = false;
    for (const ElfW(Phdr) *segment = first; segment < end; segment++)
        owns |= segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz;
    const char *base = (const char *)plugin->family - address;
    for (const ElfW(Phdr) *segment = first; owns && segment < end; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R)
            plugin->hash =
                XXH3_64bits_withSeed(base + segment->p_vaddr, segment->p_filesz, plugin->hash);
    return owns;
}

static nz_status hash_plugin(nz_plugin_hashes *plugins, const char *name, size_t length,
                             uint64_t *hash, nz_error *error) {
    int64_t index = 0;
    while (index < plugins->count && (strncasecmp(plugins->items[index].name, name, length) != 0 ||
                                      plugins->items[index].name[length]))
        index++;
    if (index == plugins->count) {
        struct nz_plugin_hash plugin = {};
        NZ_TRY(NZ_ALLOCATE(&plugins->arena, plugin.name, (int64_t)length + 1, error));
        for (size_t i = 0; i < length; i++)
            plugin.name[i] = (char)tolower((unsigned char)name[i]);
        nz_status status = nz_find_family(plugin.name, &plugin.family, error);
        if (status == NZ_FAILED)
            return status;
        if (status == NZ_OK && plugin.family)
            dl_iterate_phdr(hash_owning_module, &plugin);
        NZ_TRY(NZ_APPEND(&plugins->arena, plugins->items, plugins->count, &plugin, error));
    }
    *hash = XXH3_64bits_withSeed(&plugins->items[index].hash, sizeof *hash, *hash);
    return NZ_OK;
}

/* Any identifier except a key may name a plugin, such as a scale format or an outer accumulator. */
static nz_status hash_spec(nz_plugin_hashes *plugins, const char *spec, uint64_t *hash,
                           nz_error *error) {
    *hash = XXH3_64bits_withSeed(spec, strlen(spec), *hash);
    for (const char *word = spec; *word;) {
        size_t length = strcspn(word, ":=,() ");
        if (isalpha((unsigned char)*word) && word[length] != '=')
            NZ_TRY(hash_plugin(plugins, word, length, hash, error));
        word += length + (word[length] != '\0');
    }
    return NZ_OK;
}

nz_status nz_hash_roles(nz_plugin_hashes *plugins, const nz_roles *roles, int64_t *hash,
                        nz_error *error) {
    const nz_format *formats[] = {roles->input, roles->weight, roles->bias, roles->output};
    uint64_t combined_hash = XXH3_64bits(nz_version(), strlen(nz_version()));
    for (int i = 0; i < NZ_COUNT(formats); i++)
        NZ_TRY(hash_spec(plugins, formats[i] ? nz_format_spec(formats[i]) : "none", &combined_hash,
                         error));
    NZ_TRY(hash_spec(plugins, roles->accumulator ? roles->accumulator : "exact", &combined_hash,
                     error));
    *hash = (int64_t)combined_hash;
    return NZ_OK;
}
