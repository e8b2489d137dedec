/* Canonical specs that earlier versions wrote to codes files. */
#include "format/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Version 0.1 accepted a signed P3109 format with precision = width. Every one of its codes has
 * the same value with precision = width - 1. */
void nz_upgrade_stored_spec(char *spec) {
    static const char family[] = "p3109:width=";
    for (char *start = spec; (start = strstr(start, family)); start++) {
        const long width = strtol(start + strlen(family), nullptr, 10);
        char stored[96], upgraded[96];
        int stored_length = snprintf(stored, sizeof stored, "%s%ld,precision=%ld,signed=true",
                                     family, width, width);
        if (width < 2 || strncmp(start, stored, (size_t)stored_length) != 0)
            continue;
        int length = snprintf(upgraded, sizeof upgraded, "%s%ld,precision=%ld,signed=true", family,
                              width, width - 1);
        memmove(start + length, start + stored_length, strlen(start + stored_length) + 1);
        memcpy(start, upgraded, (size_t)length);
    }
}
