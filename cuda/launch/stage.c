#include "cuda/launch/stage.h"

#include "cuda/runtime/gpu.h"
#include "tensor/tensor.h"

/* Values keep their index modulo this number, so that value 0 has a 16-byte aligned address. */
constexpr int ALIGNMENT = 16;

int64_t nz_staged_size(const nz_tensor *tensor) {
    return tensor && !tensor->on_device ? (int64_t)nz_dtype_size(tensor->type) : 0;
}

static char *get_first_value(const nz_staging *stage) {
    return stage->buffer + stage->first % ALIGNMENT * nz_staged_size(stage->tensor);
}

static void *get_base_address(const nz_staging *stage) {
    const uintptr_t offset = (uintptr_t)(stage->first * nz_staged_size(stage->tensor));
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it lies outside the buffer */
    return stage->buffer ? (void *)((uintptr_t)get_first_value(stage) - offset) : nullptr;
}

void *nz_stage_reserve(nz_staging *stage, int64_t first, int64_t end) {
    if (!nz_staged_size(stage->tensor))
        return stage->tensor ? stage->tensor->data : nullptr;
    const int64_t needed = first % ALIGNMENT + end - first;
    if (!stage->buffer || stage->capacity < needed) {
        nz_gpu_free(stage->buffer);
        stage->buffer = nz_gpu_new(needed, nz_dtype_size(stage->tensor->type));
        stage->capacity = needed;
    }
    stage->first = first;
    stage->end = end;
    return get_base_address(stage);
}

void *nz_stage_in(nz_staging *stage, int64_t first, int64_t end) {
    if (stage->buffer && first >= stage->first && end <= stage->end)
        return get_base_address(stage);
    void *values = nz_stage_reserve(stage, first, end);
    if (stage->buffer)
        nz_gpu_upload(get_first_value(stage), nz_element(stage->tensor, first),
                      (end - first) * nz_staged_size(stage->tensor));
    return values;
}

/* The tensor may also be the caller's input, so it must not be written after a failure. */
void nz_stage_out(const nz_staging *stage) {
    if (stage->buffer && !nz_gpu_failed())
        nz_gpu_download(nz_element(stage->tensor, stage->first), get_first_value(stage),
                        (stage->end - stage->first) * nz_staged_size(stage->tensor));
}

void nz_stage_free(nz_staging *stage) {
    nz_gpu_free(stage->buffer);
}
