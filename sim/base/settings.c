#include "numzoo/status.h"

const char *nz_version(void) {
    return NZ_VERSION;
}
