#include "backend/select/self_check.h"

#include "backend/memory.h"
#include "base/random.h"
#include "format/format.h"
#include "numzoo/device.h"
#include "numzoo/workload.h"

#include <math.h>
#include <string.h>

constexpr int ROW_COUNT = 20;
constexpr int COLUMN_COUNT = 96;

/* Together these cover both compute types, the random bits, the general and the vector kernels,
 * calibration by separate launches, the integer and binary64 GEMMs, and the tiled accumulators. */
static const struct {
    const char *spec;
    bool is_resident;        /* the input is in the device's memory */
    const char *accumulator; /* of a product; nullptr to round */
} trials[] = {{"int4:calibration=rms,block_size=6", false, nullptr},
              {"int4:block_size=6", true, nullptr},
              {"uint4:calibration=minmax,block_size=32", false, nullptr},
              {"mxfp4", true, nullptr},
              {"int8", true, nullptr},
              {"e4m3:rounding=stochastic", true, nullptr},
              {"int8", false, "exact"},
              {"none", false, "exact"},
              {"e4m3", false, "binary16"},
              {"e4m3", false, "tensor_core:gpu=h100"}};

static nz_status run_trial(int trial, const nz_tensor *x, nz_tensor *result, nz_error *error) {
    NZ_SCOPED(nz_format_cleanup) nz_format *format = nullptr;
    NZ_TRY(nz_format_parse(trials[trial].spec, &format, error));
    if (trials[trial].accumulator)
        return nz_compute(&(nz_workload){.op = NZ_OP_EINSUM, .equation = "mk,nk->mn"},
                          &(nz_operands){.count = 2, .tensors = {x, x}},
                          &(nz_roles){.input = format,
                                      .weight = format,
                                      .accumulator = trials[trial].accumulator},
                          result, error);
    NZ_SCOPED(nz_tensor_free) nz_tensor input = nz_tensor_borrow(x);
    if (trials[trial].is_resident)
        NZ_TRY(nz_tensor_move_to(nz_get_backend(), &input, error));
    NZ_TRY(nz_round(format, &input, nullptr, result, error));
    return nz_tensor_move_like(x, result, error);
}

static nz_status compare_devices(const nz_backend *backend, nz_error *error) {
    float values[ROW_COUNT * COLUMN_COUNT];
    nz_random random = {};
    for (int i = 0; i < NZ_COUNT(values); i++)
        values[i] = (float)ldexp(nz_random_uniform(&random) - 0.5, i / COLUMN_COUNT % 8);
    nz_tensor x = nz_tensor_view(values, NZ_F32, 2, (int64_t[]){ROW_COUNT, COLUMN_COUNT});
    for (int trial = 0; trial < NZ_COUNT(trials); trial++) {
        NZ_SCOPED(nz_tensor_free) nz_tensor expected = {}, actual = {};
        nz_set_backend(&nz_cpu_backend);
        NZ_TRY(run_trial(trial, &x, &expected, error));
        nz_set_backend(backend);
        NZ_TRY(run_trial(trial, &x, &actual, error));
        if (memcmp(expected.data, actual.data,
                   (size_t)nz_tensor_count(&actual) * nz_dtype_size(actual.type)) != 0)
            return nz_failed(error, "%s differs from the CPU in %s format %s", nz_device_name(),
                             trials[trial].accumulator ? "a product in" : "rounding to",
                             trials[trial].spec);
    }
    return NZ_OK;
}

nz_status nz_run_self_check(const nz_backend *backend, nz_error *error) {
    void *stream = nz_get_stream(); /* it may belong to another device */
    nz_set_cuda_stream(nullptr);
    nz_status status = compare_devices(backend, error);
    nz_set_cuda_stream(stream);
    nz_set_backend(&nz_cpu_backend);
    return status;
}
