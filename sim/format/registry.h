/* Finding and loading the families' modules. */
#ifndef NZ_FORMAT_REGISTRY_H
#define NZ_FORMAT_REGISTRY_H

#include "base/text.h"
#include "numzoo/plugin.h"

/* Searches NUMZOO_PLUGIN_PATH and then the built-in directory for `name` followed by `suffix`.
 * `path` is empty if there is no such file. */
nz_status nz_find_plugin_file(const char *name, const char *suffix, nz_path *path, nz_error *error);

/* Sets `*family` to nullptr, and succeeds, if there is no such module. Modules are never unloaded.
 */
nz_status nz_find_family(const char *name, const nz_family **family, nz_error *error);

/* Fills an empty list with the names of all modules that can be found, sorted. */
nz_status nz_list_families(nz_string_list *names, nz_error *error);

/* The directory of the plugins that are installed with the library. */
const char *nz_get_builtin_plugin_directory(void);

#endif
