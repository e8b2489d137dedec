#include "tensor/checkpoint/directory.h"

#include "base/memory.h"
#include "tensor/checkpoint/names.h"
#include "tensor/readers.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_LISTED_NAMES = 4;

/* In order of preference. The first group that matches any file must match exactly one. A
 * directory may hold the same weights twice, as Mistral's `consolidated` files do, or an adapter
 * beside its base model. */
static const char *const patterns[] = {
    "model.safetensors",
    "model.safetensors.index.json",
    "model?(.safetensors)-00001-of-+([0-9]).safetensors",
    "diffusion_pytorch_model.safetensors",
    "diffusion_pytorch_model.safetensors.index.json",
    "!(adapter*).safetensors.index?(.*).json",
    "!(adapter*)-00001-of-+([0-9]).safetensors",
    "!(adapter*).safetensors",
    "*.safetensors",
    "@(tf_model.h5|*.weights.h5|weights.npz)",
    "*.@(bin|pt|pth|ckpt|pkl)",
    "*",
};

/* The last two patterns only select the names for an error message. */
constexpr int PICKLE_PATTERN = NZ_COUNT(patterns) - 2;
constexpr int OTHER_PATTERN = NZ_COUNT(patterns) - 1;

/* Finds the first pattern that any file matches, counts its matches and lists the first few. */
static nz_status list_best_matches(const char *directory, int *best_pattern, int *match_count,
                                   nz_text *names, nz_error *error) {
    NZ_SCOPED(nz_malloc_cleanup) struct dirent **entries = nullptr;
    const int count = scandir(directory, &entries, nullptr, versionsort);
    if (count < 0)
        return errno == ENOMEM ? nz_out_of_memory(error)
                               : nz_bad_input(error, "%s: %s", directory, strerror(errno));
    for (int i = 0; i < count; i++) {
        NZ_SCOPED(nz_malloc_cleanup) struct dirent *entry = entries[i];
        int pattern = 0;
        while (pattern <= *best_pattern &&
               fnmatch(patterns[pattern], entry->d_name, FNM_EXTMATCH) != 0)
            pattern++;
        if (*entry->d_name == '.' || pattern > *best_pattern)
            continue;
        if (pattern < *best_pattern) {
            *best_pattern = pattern;
            *match_count = 0;
            nz_text_free(names);
        }
        if (*match_count <= MAX_LISTED_NAMES)
            nz_text_add_item(names, *match_count < MAX_LISTED_NAMES ? entry->d_name : "...");
        ++*match_count;
    }
    return nz_check_text(names, error);
}

/* In the Hugging Face cache, refs/main holds the name of the current snapshot. */
static nz_path resolve_snapshot(const char *directory) {
    NZ_SCOPED(nz_malloc_cleanup) char *commit = nullptr;
    const bool is_read = nz_read_text_file(nz_format_path("%s/refs/main", directory).chars,
                                           NAME_MAX, &commit, nullptr) == NZ_OK;
    const int length = is_read ? (int)strspn(commit, "0123456789abcdef") : 0;
    return length > 0 ? nz_format_path("%s/snapshots/%.*s", directory, length, commit)
                      : nz_format_path("%s", directory);
}

nz_status nz_find_model_weights(const char *directory, nz_path *path, nz_error *error) {
    const nz_path snapshot = resolve_snapshot(directory);
    directory = snapshot.chars;
    NZ_SCOPED(nz_text_free) nz_text names = {};
    int pattern = OTHER_PATTERN, match_count = 0;
    NZ_TRY(list_best_matches(directory, &pattern, &match_count, &names, error));
    if (pattern == OTHER_PATTERN)
        return nz_bad_input(error,
                            "%s: expected a model directory with model.safetensors or "
                            "model.safetensors.index.json, but it holds %.300s",
                            directory, match_count ? names.chars : "nothing");
    if (pattern == PICKLE_PATTERN)
        return nz_add_error_context(nz_reject_pickle(error), error,
                                    "%s has no .safetensors file, only %.200s", directory,
                                    names.chars);
    if (match_count > 1)
        return nz_bad_input(error, "%s holds %d checkpoints (%.400s); pass one of them", directory,
                            match_count, names.chars);
    *path = nz_format_path("%s%s%s", directory, nz_ends_with_any(directory, "/") ? "" : "/",
                           names.chars);
    return NZ_OK;
}

int nz_parse_shard_path(const char *path, int *stem_length) {
    if (fnmatch("*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9].safetensors", path, 0))
        return 0;
    *stem_length = (int)(strlen(path) - strlen("-00001-of-00002.safetensors"));
    return (int)strtol(path + *stem_length + strlen("-00001-of-"), nullptr, 10);
}
