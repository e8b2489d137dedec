/* The build writes families.h from the list of modules. */
#include "reference.h"

#include <string.h>

#define FAMILY(name) extern const nz_ref_family nz_ref_family_##name;
#include "reference/families.h"
#undef FAMILY

const nz_ref_family *nz_ref_find(const char *name) {
#define FAMILY(family)                                                                             \
    if (strcmp(name, #family) == 0)                                                                \
        return &nz_ref_family_##family;
#include "reference/families.h"
    return nullptr;
}
