/* Formats over the tensors of one file, as an experiment with a task for each tensor. */
#include "base/scope.h"
#include "sweep/grid.h"
#include "sweep/messages.h"
#include "sweep/selection.h"
#include "tensor/checkpoint/directory.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Adds a choice for each format, and the text that the results file stores. */
static nz_status add_choices_and_text(const nz_comparison *comparison, nz_experiment *experiment,
                                      nz_error *error) {
    NZ_SCOPED(nz_text_free) nz_text text = {};
    nz_text_add(&text, "compare %s\nseed %" PRIu64 "\n", basename(experiment->files[0]->path),
                comparison->seed);
    for (int64_t i = 0; i < comparison->axis_override_count; i++) {
        const nz_axis_override *override = &comparison->axis_overrides[i];
        nz_text_add(&text, "axis %s%s%d\n", override->glob ? override->glob : "",
                    override->glob ? "=" : "", override->axis);
    }
    for (int64_t i = 0; i < experiment->formats.count; i++) {
        const nz_format *format = experiment->formats.formats[i];
        const nz_choice choice = {nz_format_label(format), .roles = {.input = format}};
        NZ_TRY(NZ_APPEND(&experiment->arena, experiment->choices, experiment->choice_count, &choice,
                         error));
        nz_text_add(&text, "format %s\n", nz_format_spec(format));
    }
    return nz_arena_copy_text(&experiment->arena, &text, &experiment->text, error);
}

/* The experiment borrows its file and its formats. */
static void free_arena(nz_experiment *experiment) {
    nz_arena_free(&experiment->arena);
}

/* Hugging Face names the files of a checkpoint STEM-00001-of-00002.safetensors. */
static void suggest_shard_index(const char *path, const nz_run_options *options) {
    int stem;
    if (nz_parse_shard_path(path, &stem) == 0)
        return;
    const nz_path index = nz_format_path("%.*s.safetensors.index.json", stem, path);
    if (access(index.chars, F_OK) == 0)
        nz_emit_notice(options, "this is one file of a checkpoint; for all of it, give %s",
                       index.chars);
}

nz_status nz_compare(const nz_comparison *comparison, const nz_run_options *options,
                     nz_results **results, nz_error *error) {
    NZ_ENTRY_SCOPE;
    if (options->save_outputs || options->shards || options->team)
        return nz_bad_input(error, "options: %s is set, but only a sweep takes it",
                            options->save_outputs ? "save_outputs"
                            : options->shards     ? "shards"
                                                  : "team");
    NZ_SCOPED(nz_format_list_free) nz_format_list default_zoo = {};
    const bool has_formats = comparison->formats && comparison->formats->count > 0;
    if (!has_formats)
        NZ_TRY(nz_format_list_add_default_zoo(&default_zoo, error));
    NZ_SCOPED(nz_tensor_file_cleanup) nz_tensor_file *opened = nullptr;
    if (!comparison->file)
        NZ_TRY(nz_tensor_file_open(comparison->path, &opened, error));
    NZ_SCOPED(free_arena)
    nz_experiment experiment = {.is_comparison = true,
                                .name = "compare",
                                .seeds = &(int64_t){(int64_t)comparison->seed},
                                .seed_count = 1,
                                .files =
                                    &(const nz_tensor_file *){opened ? opened : comparison->file},
                                .file_count = 1,
                                .formats = has_formats ? *comparison->formats : default_zoo};
    NZ_SCOPED(nz_text_free) nz_text notices = {};
    NZ_TRY(nz_select_tensors(comparison, &experiment, &notices, error));
    NZ_TRY(add_choices_and_text(comparison, &experiment, error));
    NZ_TRY(nz_watch_spec_files(&experiment, error));
    NZ_TRY(nz_run_grid(&experiment, options, results, error));
    if (opened)
        suggest_shard_index(comparison->path, options);
    for (char *rest = notices.chars; rest && *rest;)
        nz_emit_notice(options, "%s", strsep(&rest, "\n"));
    return NZ_OK;
}
