#include "formats/fixtures.h"

nz_format *parse(const char *spec) {
    nz_format *format;
    assert_ok(nz_format_parse(spec, &format, &test_error));
    return format;
}

nz_tensor reshaped(nz_tensor tensor, int rank, const int64_t *shape) {
    return nz_tensor_view(tensor.data, tensor.type, rank, shape);
}

nz_tensor generate_unit_normal(int rank, const int64_t *shape) {
    nz_tensor x = {};
    assert_ok(nz_generate(&(nz_distribution){.scale = 1}, rank, shape, 0, "x", &x, &test_error));
    return x;
}

nz_tensor rounded(const char *spec, nz_tensor x, const nz_placement *placement) {
    FORMAT(format, spec);
    nz_tensor y = {};
    assert_ok(nz_round(format, &x, placement, &y, &test_error));
    return y;
}

nz_quantized quantized(const char *spec, nz_tensor x, const nz_placement *placement) {
    FORMAT(format, spec);
    nz_quantized q = {};
    assert_ok(nz_quantize(format, &x, placement, &q, &test_error));
    return q;
}

nz_stats compute_error_stats(const char *spec, nz_tensor x) {
    FORMAT(format, spec);
    nz_stats stats;
    assert_ok(nz_error_stats(format, &x, nullptr, &stats, nullptr, &test_error));
    return stats;
}

void assert_values(const char *label, nz_tensor actual, nz_tensor expected) {
    TENSOR a = {}, b = {};
    assert_ok(nz_tensor_dense(&actual, &a, &test_error));
    assert_ok(nz_tensor_dense(&expected, &b, &test_error));
    int64_t count = nz_tensor_count(&a);
    ck_assert_int_eq(count, nz_tensor_count(&b));
    for (int64_t i = 0; i < count; i++)
        if (!same_value(nz_dense_at(&a, i), nz_dense_at(&b, i)))
            ck_abort_msg("%s: value %lld is %a, not %a", label, (long long)i, nz_dense_at(&a, i),
                         nz_dense_at(&b, i));
}

void assert_rounds(const char *spec, nz_tensor x, nz_tensor expected) {
    TENSOR y = rounded(spec, x, nullptr);
    assert_values(spec, y, expected);
}
