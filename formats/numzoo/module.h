/* A format's file includes this last, after defining NZ_NAME and NZ_SUMMARY. `numzoo plugin build`
 * compiles the file for each CPU variant and compute type; one object also defines the
 * descriptor. */
#ifndef NUMZOO_MODULE_H
#define NUMZOO_MODULE_H

#if defined(NZ_KERNELS) && defined(NUMZOO_CODEC_H)
#include "detail/codec_kernels.h"
#elif defined(NZ_KERNELS)
#include "detail/kernels.h"
#elif defined(NUMZOO_CODEC_H)
#include "detail/codec_loops.h"
#else
#include "detail/cpu_variants.h"
#include "detail/loops.h"

#ifndef NZ_LOOPS
#define NZ_LOOPS nz_loops_baseline_64
#define NZ_WITH_DESCRIPTOR
#endif

extern const nz_family_loops nz_loops_baseline_32, nz_loops_baseline_64, nz_loops_avx2_32,
    nz_loops_avx2_64, nz_loops_avx512_32, nz_loops_avx512_64;
#define NZ_LOOPS_OF(variant) {&nz_loops_##variant##_32, &nz_loops_##variant##_64}

const nz_family_loops NZ_LOOPS = {nz_loop_round,  nz_loop_quantize,  nz_loop_dequantize,
                                  nz_loop_choose, nz_loop_gradients, NZ_GROUP};

static const char *nz_configure(nz_argument *arguments, void *state, nz_traits *traits) {
    return configure(arguments, state, traits);
}

__attribute__((unused)) static const nz_family nz_descriptor = {
    .size = sizeof(nz_family),
    .abi = NZ_PLUGIN_ABI,
    .name = NZ_NAME,
    .summary = NZ_SUMMARY,
    .parameters = parameters,
    .parameter_count = sizeof parameters / sizeof *parameters,
    .state_size = sizeof(format),
    .configure = nz_configure,
    .loops = {NZ_LIST_VARIANTS(NZ_LOOPS_OF(baseline), NZ_LOOPS_OF(avx2), NZ_LOOPS_OF(avx512))},
};
#endif

#ifdef NZ_WITH_DESCRIPTOR
__attribute__((visibility("default"))) nz_plugin_entry nz_plugin_family;

const nz_family *nz_plugin_family(void) {
    return &nz_descriptor;
}
#endif

#endif
