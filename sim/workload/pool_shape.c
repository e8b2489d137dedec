/* The shape rules of PyTorch's pools. */
#include "workload/shapes.h"

#include <inttypes.h>
#include <stdckdint.h>

/* Rejects a setting that this kind of pool would ignore. */
static nz_status check_settings(const nz_pool *pool, nz_op op, nz_error *error) {
    bool adaptive = op == NZ_OP_ADAPTIVE_AVG_POOL;
    const struct {
        const char *name;
        bool given, applies;
    } settings[] = {
        {"kernel_size", pool->kernel_size.count != 0, !adaptive},
        {"stride", pool->stride.count != 0, !adaptive},
        {"padding", pool->padding.count != 0, !adaptive},
        {"ceil_mode", pool->ceil_mode, !adaptive},
        {"dilation", pool->dilation.count != 0, op == NZ_OP_MAX_POOL},
        {"count_include_pad", pool->exclude_pad, op == NZ_OP_AVG_POOL},
        {"divisor_override", pool->divisor_override != 0, op == NZ_OP_AVG_POOL},
        {"output_size", pool->output_size.count != 0, adaptive},
        {"padded windows", pool->padded_windows, adaptive},
    };
    for (int i = 0; i < NZ_COUNT(settings); i++)
        if (settings[i].given && !settings[i].applies)
            return nz_bad_input(error, "takes no %s", settings[i].name);
    if (pool->divisor_override > NZ_MAX_TERMS || pool->divisor_override < -NZ_MAX_TERMS)
        return nz_bad_input(error, "divisor_override is %" PRId64 " (allowed: -2^48 to 2^48)",
                            pool->divisor_override);
    return NZ_OK;
}

static nz_status fit_windows(nz_pool_span *span, bool ceil_mode, int axis, nz_error *error) {
    if (span->padding > span->kernel / 2)
        return nz_bad_input(
            error, "padding %" PRId64 " is more than half of kernel_size %" PRId64 " on axis %d",
            span->padding, span->kernel, axis);
    int64_t window = (span->kernel - 1) * span->dilation + 1;
    int64_t slack = span->input + 2 * span->padding - window + (ceil_mode ? span->stride - 1 : 0);
    if (slack < 0)
        return nz_bad_input(error,
                            "a window of %" PRId64 " does not fit the %" PRId64
                            " values of axis %d with padding %" PRId64,
                            window, span->input, axis, span->padding);
    span->output = slack / span->stride + 1;
    /* No window starts in the trailing padding. */
    if (ceil_mode && (span->output - 1) * span->stride >= span->input + span->padding)
        span->output--;
    return NZ_OK;
}

static nz_status resolve_sliding(const nz_pool *pool, int spatial, nz_pool_span *spans,
                                 nz_error *error) {
    int64_t kernel[NZ_MAX_SPATIAL], stride[NZ_MAX_SPATIAL], padding[NZ_MAX_SPATIAL];
    int64_t dilation[NZ_MAX_SPATIAL];
    nz_sizes strides = pool->stride.count ? pool->stride : pool->kernel_size;
    NZ_TRY(nz_resolve_sizes("kernel_size", pool->kernel_size, spatial, 1, 0, kernel, error));
    NZ_TRY(nz_resolve_sizes("stride", strides, spatial, 1, 1, stride, error));
    NZ_TRY(nz_resolve_sizes("padding", pool->padding, spatial, 0, 0, padding, error));
    NZ_TRY(nz_resolve_sizes("dilation", pool->dilation, spatial, 1, 1, dilation, error));
    int64_t volume = 1;
    for (int i = 0; i < spatial; i++) {
        spans[i] = (nz_pool_span){spans[i].input, 0, kernel[i], stride[i], padding[i], dilation[i]};
        NZ_TRY(fit_windows(&spans[i], pool->ceil_mode, 2 + i, error));
        if (ckd_mul(&volume, volume, kernel[i]) || volume > NZ_MAX_TERMS)
            return nz_bad_input(
                error, "kernel_size=%" PRId64 " on axis %d makes windows of more than 2^48 values",
                kernel[i], 2 + i);
    }
    return NZ_OK;
}

/* If all windows have equal size, by padding or because it divides the input, they are treated as
 * sliding windows. */
static nz_status resolve_adaptive(const nz_pool *pool, int spatial, nz_pool_span *spans,
                                  int64_t *divisor, nz_error *error) {
    int64_t outputs[NZ_MAX_SPATIAL], volume = 1;
    NZ_TRY(nz_resolve_sizes("output_size", pool->output_size, spatial, 0, -1, outputs, error));
    for (int i = 0; i < spatial; i++) {
        int64_t input = spans[i].input, parts = NZ_MAX(outputs[i], 1);
        if (input > (INT64_C(1) << 62) / parts)
            return nz_bad_input(error,
                                "output_size=%" PRId64 " times the size %" PRId64
                                " of axis %d is above 2^62",
                                outputs[i], input, 2 + i);
        int64_t size = pool->padded_windows || input % parts == 0 ? (input + parts - 1) / parts : 0;
        spans[i] = (nz_pool_span){input, outputs[i], size, size, 0, 1};
        volume *= size;
    }
    *divisor = pool->padded_windows ? volume : 0;
    return NZ_OK;
}

nz_status nz_resolve_pool(const nz_pool *pool, const nz_tensor *input, nz_workload_shape *shape,
                          nz_error *error) {
    int spatial = input->rank - 2;
    if (spatial < 1 || spatial > NZ_MAX_SPATIAL)
        return nz_bad_input(error, "the input %s must be batch, channel and 1 to 3 spatial axes",
                            nz_shape_to_text(input).chars);
    NZ_TRY(check_settings(pool, shape->op, error));
    nz_pool_shape *s = &shape->pool;
    *s = (nz_pool_shape){.planes = input->shape[0] * input->shape[1],
                         .maximum = shape->op == NZ_OP_MAX_POOL,
                         .exclude_pad = pool->exclude_pad,
                         .divisor = pool->divisor_override};
    for (int i = 0; i < NZ_MAX_SPATIAL; i++)
        s->spans[i] = (nz_pool_span){1, 1, 1, 1, 0, 1};
    nz_pool_span *spans = s->spans + NZ_MAX_SPATIAL - spatial;
    for (int i = 0; i < spatial; i++)
        if ((spans[i].input = input->shape[2 + i]) == 0)
            return nz_bad_input(error, "spatial axis %d of the input %s is empty", 2 + i,
                                nz_shape_to_text(input).chars);
    NZ_TRY(shape->op == NZ_OP_ADAPTIVE_AVG_POOL
               ? resolve_adaptive(pool, spatial, spans, &s->divisor, error)
               : resolve_sliding(pool, spatial, spans, error));
    int64_t sizes[2 + NZ_MAX_SPATIAL] = {input->shape[0], input->shape[1]};
    for (int i = 0; i < spatial; i++)
        sizes[2 + i] = spans[i].output;
    shape->output = nz_tensor_view(nullptr, NZ_F64, input->rank, sizes);
    return NZ_OK;
}
