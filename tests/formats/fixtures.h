/* Fixtures for the format tests. */
#ifndef NZ_TESTS_FORMATS_FIXTURES_H
#define NZ_TESTS_FORMATS_FIXTURES_H

#include "support/support.h"

#include "format/format.h"
#include "tensor/tensor.h"

#define FORMAT(name, spec) NZ_SCOPED(nz_format_cleanup) nz_format *name = parse(spec)
#define TENSOR NZ_SCOPED(nz_tensor_free) nz_tensor
#define QUANTIZED NZ_SCOPED(nz_quantized_free) nz_quantized

/* The rank and the extents, as two arguments. */
#define SHAPE(...) NZ_COUNT(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})

/* A binary32 vector that lives as long as the enclosing block. */
#define ROW(...)                                                                                   \
    nz_tensor_view((float[]){__VA_ARGS__}, NZ_F32, SHAPE(NZ_COUNT(((float[]){__VA_ARGS__}))))

typedef struct {
    const char *spec;
    int64_t shape[3];
    nz_placement placement;
} format_case;

extern const format_case format_cases[];
extern const int format_case_count;

nz_format *parse(const char *spec);
nz_tensor reshaped(nz_tensor tensor, int rank, const int64_t *shape);
nz_tensor generate_unit_normal(int rank, const int64_t *shape);
nz_tensor rounded(const char *spec, nz_tensor x, const nz_placement *placement);
nz_quantized quantized(const char *spec, nz_tensor x, const nz_placement *placement);
nz_stats compute_error_stats(const char *spec, nz_tensor x);

/* Asserts equal values in row-major order, for any types. `label` names them in a failure. */
void assert_values(const char *label, nz_tensor actual, nz_tensor expected);
void assert_rounds(const char *spec, nz_tensor x, nz_tensor expected);

void add_code_tests(TCase *tests);
void add_codec_tests(TCase *tests);
void add_error_sum_tests(TCase *tests);
void add_gradient_tests(TCase *tests);
void add_identity_tests(TCase *tests);
void add_nonfinite_tests(TCase *tests);
void add_plan_tests(TCase *tests);
void add_printing_tests(TCase *tests);
void add_saturation_tests(TCase *tests);
void add_scale_rule_tests(TCase *tests);
void add_fast_path_tests(TCase *tests);
void add_spec_tests(TCase *tests);
void add_value_tests(TCase *tests);

#endif
