#include "base/isa.h"
#include "base/scope.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

static const char *const names[NZ_ISA_COUNT] = {"baseline", "avx2", "avx512"};
static nz_isa active_isa;
static _Atomic bool is_selected; /* avoids a pthread_once call per chunk */
static nz_status request_status;
static nz_error request_error;
static pthread_once_t selection_once = PTHREAD_ONCE_INIT;

static nz_isa detect_widest_isa(void) {
#ifdef __x86_64__
    if (NZ_CPU_VARIANT_COUNT > NZ_AVX512 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni"))
        return NZ_AVX512;
    if (NZ_CPU_VARIANT_COUNT > NZ_AVX2 && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("fma"))
        return NZ_AVX2;
#endif
    return NZ_BASELINE;
}

static void select_isa(void) {
    active_isa = detect_widest_isa();
    const char *request = getenv("NUMZOO_ISA");
    if (!request || !*request)
        return;
    for (nz_isa isa = NZ_BASELINE; isa <= active_isa; isa++)
        if (strcasecmp(request, names[isa]) == 0) {
            active_isa = isa;
            return;
        }
    request_status = nz_bad_input(
        &request_error,
        "NUMZOO_ISA=%.40s is not a variant of this processor and build (allowed: %s%s%s)", request,
        names[0], active_isa >= NZ_AVX2 ? ", avx2" : "", active_isa >= NZ_AVX512 ? ", avx512" : "");
}

nz_isa nz_get_active_isa(void) {
    if (!is_selected) {
        pthread_once(&selection_once, select_isa);
        is_selected = true;
    }
    return active_isa;
}

nz_status nz_cpu_variant(const char **name, nz_error *error) {
    NZ_ENTRY_SCOPE;
    *name = names[nz_get_active_isa()];
    if (request_status != NZ_OK && error)
        *error = request_error;
    return request_status;
}
