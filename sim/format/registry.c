#include "format/registry.h"

#include "base/memory.h"

#include <dirent.h>
#include <dlfcn.h>
#include <link.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Relative to the installed library; in a build tree, to the program or up to two levels above
 * it. */
static const char *const plugin_subdirectories[] = {"numzoo-plugins", "../numzoo-plugins",
                                                    "../../numzoo-plugins"};
static char *builtin_directory;

/* The library's path may be relative, so it is resolved before the program can call chdir. */
__attribute__((constructor)) static void find_builtin_directory(void) {
    Dl_info info;
    struct link_map *map;
    if (!dladdr1(&builtin_directory, &info, (void **)&map, RTLD_DL_LINKMAP))
        return;
    bool in_program = map->l_name[0] == '\0';
    char *path = realpath(in_program ? "/proc/self/exe" : map->l_name, nullptr);
    if (!path)
        return;
    *strrchr(path, '/') = '\0';
    /* Only libtool's build directory has the modules above the library. */
    const char *leaf = strrchr(path, '/');
    int candidate_count = in_program                            ? NZ_COUNT(plugin_subdirectories)
                          : leaf && strcmp(leaf, "/.libs") == 0 ? 2
                                                                : 1;
    for (int i = 0; i < candidate_count && !builtin_directory; i++)
        builtin_directory =
            realpath(nz_format_path("%s/%s", path, plugin_subdirectories[i]).chars, nullptr);
    free(path);
}

const char *nz_get_builtin_plugin_directory(void) {
    return builtin_directory ? builtin_directory : "/nonexistent";
}

/* NUMZOO_PLUGIN_PATH and then the built-in directory. An empty entry is skipped, whereas a shell
 * would read it as the current directory. */
static nz_status list_directories(nz_string_list *directories, nz_error *error) {
    const char *rest = getenv("NUMZOO_PLUGIN_PATH");
    for (; rest && *(rest += strspn(rest, ":")); rest += strcspn(rest, ":"))
        nz_add_string(directories, "%.*s", (int)strcspn(rest, ":"), rest);
    nz_add_string(directories, "%s", nz_get_builtin_plugin_directory());
    return directories->failed ? nz_out_of_memory(error) : NZ_OK;
}

static size_t get_name_length(const char *text) {
    return strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_");
}

static nz_status load_plugin(const char *path, const char *name, const nz_family **family,
                             nz_error *error) {
    void *module = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    if (!module) {
        NZ_TRY(nz_check_memory_reserve(error));
        module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
    if (!module)
        return nz_bad_input(error, "cannot load the plugin %s", dlerror());
    nz_plugin_entry *entry = (nz_plugin_entry *)dlsym(module, NZ_PLUGIN_ENTRY);
    const nz_family *found = entry ? entry() : nullptr;
    if (!found)
        return nz_bad_input(error, "%s is not a numzoo plugin: it lacks %s", path, NZ_PLUGIN_ENTRY);
    if (found->abi != NZ_PLUGIN_ABI || found->size != sizeof *found)
        return nz_bad_input(error,
                            "the plugin %s has ABI version %u, and this numzoo needs %d; rebuild "
                            "it with `numzoo plugin build`",
                            path, found->abi, NZ_PLUGIN_ABI);
    if (strcmp(found->name, name) != 0)
        return nz_bad_input(error, "the plugin %s calls itself '%s'; NZ_NAME must be '%s'", path,
                            found->name, name);
    if (found->parameter_count > NZ_MAX_PARAMETERS)
        return nz_bad_input(error, "the plugin %s has %d parameters; expected at most %d", path,
                            found->parameter_count, NZ_MAX_PARAMETERS);
    *family = found;
    return NZ_OK;
}

nz_status nz_find_plugin_file(const char *name, const char *suffix, nz_path *path,
                              nz_error *error) {
    NZ_SCOPED(nz_string_list_free) nz_string_list directories = {};
    NZ_TRY(list_directories(&directories, error));
    const bool is_valid_name = *name && name[get_name_length(name)] == '\0';
    for (int64_t i = 0; is_valid_name && i < directories.count; i++) {
        *path = nz_format_path("%s/%s%s", directories.items[i], name, suffix);
        if (access(path->chars, F_OK) == 0)
            return NZ_OK;
    }
    *path->chars = '\0';
    return NZ_OK;
}

nz_status nz_find_family(const char *name, const nz_family **family, nz_error *error) {
    *family = nullptr;
    nz_path path;
    NZ_TRY(nz_find_plugin_file(name, ".so", &path, error));
    return *path.chars ? load_plugin(path.chars, name, family, error) : NZ_OK;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void add_module_names(DIR *directory, nz_string_list *names) {
    for (struct dirent *entry; (entry = readdir(directory));) {
        char *name = entry->d_name, *extension = name + get_name_length(name);
        if (extension == name || strcmp(extension, ".so") != 0)
            continue;
        *extension = '\0';
        if (!names->count || !lfind(&name, names->items, &(size_t){(size_t)names->count},
                                    sizeof name, compare_names))
            nz_add_string(names, "%s", name);
    }
    closedir(directory);
}

nz_status nz_list_families(nz_string_list *names, nz_error *error) {
    NZ_SCOPED(nz_string_list_free) nz_string_list directories = {};
    NZ_TRY(nz_check_memory_reserve(error));
    NZ_TRY(list_directories(&directories, error));
    for (int64_t i = 0; i < directories.count; i++) {
        DIR *directory = opendir(directories.items[i]);
        if (directory)
            add_module_names(directory, names);
    }
    if (names->failed)
        return nz_out_of_memory(error);
    if (names->count == 0)
        return nz_failed(error, "found no format plugins in %s; the installation is incomplete",
                         nz_get_builtin_plugin_directory());
    qsort(names->items, (size_t)names->count, sizeof *names->items, compare_names);
    return NZ_OK;
}
