/* Every call that applies a format is bit-identical to the CPU, for tensors in host or device
 * memory. */
#include "cuda/devices.h"
#include "formats/fixtures.h"

#include "base/random.h"
#include "numzoo/detail/terms.h"
#include "oracle/audit_operand.h"
#include "plan/sample.h"

#include <float.h>

typedef struct {
    nz_tensor rounded, masked, dequantized;
    nz_quantized quantized;
    nz_status quantize_status;
    nz_error quantize_error;
    nz_stats stats;
} results;

static void free_results(results *r) {
    nz_tensor_free(&r->rounded);
    nz_tensor_free(&r->masked);
    nz_tensor_free(&r->dequantized);
    nz_quantized_free(&r->quantized);
}

/* Every output must be in the same memory as x. */
static results run_all_passes(const nz_format *format, const nz_tensor *x,
                              const nz_placement *placement) {
    results r = {};
    assert_ok(nz_round(format, x, placement, &r.rounded, &test_error));
    assert_ok(nz_error_stats(format, x, placement, &r.stats, nullptr, &test_error));
    assert_ok(nz_straight_through(format, x, placement, x, true, &r.masked, &test_error));
    r.quantize_status = nz_quantize(format, x, placement, &r.quantized, &r.quantize_error);
    if (r.quantize_status == NZ_OK)
        assert_ok(nz_dequantize(&r.quantized, &r.dequantized, &test_error));
    nz_tensor *all[] = {&r.rounded,         &r.masked,           &r.dequantized,
                        &r.quantized.codes, &r.quantized.scales, &r.quantized.zero_points};
    for (int i = 0; i < NZ_COUNT(all); i++) {
        ck_assert(!all[i]->data || all[i]->on_device == x->on_device);
        assert_ok(nz_tensor_move_like(&NZ_HOST_MEMORY, all[i], &test_error));
    }
    return r;
}

static void assert_same_tensor(const char *label, nz_tensor actual, nz_tensor expected) {
    ck_assert(!actual.data == !expected.data && actual.type == expected.type);
    ck_assert(nz_same_shape(&actual, &expected));
    if (actual.data)
        assert_values(label, actual, expected);
}

static void assert_same_results(const char *spec, const results *actual, const results *expected) {
    assert_same_tensor(spec, actual->quantized.scales, expected->quantized.scales);
    assert_same_tensor(spec, actual->quantized.zero_points, expected->quantized.zero_points);
    assert_same_tensor(spec, actual->quantized.codes, expected->quantized.codes);
    assert_same_tensor(spec, actual->rounded, expected->rounded);
    assert_same_tensor(spec, actual->dequantized, expected->dequantized);
    assert_same_tensor(spec, actual->masked, expected->masked);
    assert_stats_close(spec, actual->stats, expected->stats);
    ck_assert_str_eq(actual->quantize_error.message, expected->quantize_error.message);
    if (actual->quantize_status == NZ_OK)
        ck_assert_str_eq(actual->quantized.spec, expected->quantized.spec);
}

static void compare_devices(const char *spec, nz_tensor x, const nz_placement *placement,
                            int64_t memory) {
    FORMAT(format, spec);
    use_cpu();
    NZ_SCOPED(free_results) results expected = run_all_passes(format, &x, placement);
    use_gpu(memory);
    TENSOR on_device = nz_tensor_borrow(&x);
    if (memory == ALL_MEMORY)
        assert_ok(nz_tensor_to_device(&x, &on_device, &test_error));
    NZ_SCOPED(free_results) results actual = run_all_passes(format, &on_device, placement);
    assert_same_results(spec, &actual, &expected);
    if (on_device.on_device && on_device.type == expected.rounded.type &&
        nz_is_row_major(&on_device)) {
        assert_ok(nz_round(format, &on_device, placement, &on_device, &test_error));
        assert_ok(nz_tensor_move_like(&NZ_HOST_MEMORY, &on_device, &test_error));
        assert_values(spec, on_device, expected.rounded);
    }
}

START_TEST(format_cases_equal_the_cpu)
{
    format_case c = format_cases[_i / 2];
    /* Shortens the longest axis, keeping its length modulo 4. */
    int64_t *longest = &c.shape[c.shape[0] > c.shape[1] ? 0 : 1];
    longest = *longest > c.shape[2] ? longest : &c.shape[2];
    if (!runs_full_cases)
        *longest = *longest / (strstr(c.spec, "mse") ? 48 : 24) * 4 + *longest % 4;
    TENSOR x = generate_unit_normal(3, c.shape);
    compare_devices(c.spec, x, &c.placement, _i % 2 ? SMALL_MEMORY / 2 : ALL_MEMORY);
}
END_TEST

/* The first REDUCED_SPEC_COUNT specs, together with `block_cases`, cover every kernel. */
enum { REDUCED_SPEC_COUNT = 6 };
static const char *const specs[] = {
    "mxint8:rounding=stochastic",
    "block_fp:width=5,block_size=6",
    "int4:calibration=mse,block_size=9",
    "ternary:scaling_factor=true,block_size=7,rounding=down",
    "lloyd_max:width=3",
    "q4_0",
    "q8_0:axis=-1",
    "mx6:block_size=15,sub_block_size=3",
    "e5m2:overflow=special",
    "binary32:rounding=odd",
    "e8m0",
    "minifloat_denorm:width=6,exponent_width=3,exponent_bias=auto",
    "minifloat_ieee:width=20,exponent_width=10,rounding=stochastic,random_bits=32",
    "p3109:precision=3",
    "posit:width=12,rounding=stochastic",
    "log:width=7,frac_width=2",
    "log:width=4,rounding=stochastic",
    "codebook:values=[-3,-2,-1.5,-1,-0.7,-0.5,-0.3,-0.1,0,0.1,0.2,0.4,0.6,0.9,1.3,2,3,5]",
    "nf4:rounding=up,block_size=5",
    "integer:width=30",
    "int8:block_size=1",
    "int6:scale=(posit:width=8),block_size=8",
    "uint4:calibration=minmax,block_size=4x3",
    "uint8:calibration=fixed,min=-1,max=3",
    "e4m3:scale=bfloat16,block_size=33,calibration_factor=0.9",
    "mxfp6_e3m2:scale_rule=ceil,rounding=toward_zero",
    "nvfp4",
    "nvfp4:rounding=stochastic,scale=ue5m3",
    "mxfp4:nonfinite=block,scale_rule=even,block_size=5",
    "mxint8:nonfinite=block,scale_rule=ceil_amax,block_size=channel",
    "int4:calibration=minmax,scale_rule=ceil,zero_point_order=after,block_size=6",
    "int4:scale=(posit:width=8,es=1),scale_rule=ceil,block_size=8",
    "posit:width=8,scale=bfloat16,block_size=8",
    "binary8p3se:overflow=propagate",
    "ue5m3:overflow=special,rounding=up",
    "block_fp:width=8,exponent_width=3,exponent_bias=auto",
    "block_minifloat:width=6,exponent_width=2,block_size=4,rounding=nearest_away",
    "block_log:width=4,zero=true,block_size=8",
    "binary",
    "binary:stochastic=true,scaling_factor=true",
    "ternary",
    "affine:step=0.03,zero_point=10,quant_min=0,quant_max=255"};

static double generate_edge_value(nz_random *random, bool f64, int range) {
    static const double specials[] = {0,   -0.0,    INFINITY,  -INFINITY,
                                      NAN, FLT_MAX, -0x1p-149, 0x1p127};
    if (range == 2 && nz_random_below(random, 16) == 0)
        return specials[nz_random_below(random, NZ_COUNT(specials))];
    int max_exponent = range == 0 ? 3 : f64 ? 1020 : 126;
    return ldexp(2 * nz_random_uniform(random) - 1,
                 (int)nz_random_below(random, 2 * max_exponent) - max_exponent);
}

/* Odd shapes, both types, and data of any range, along every axis. */
START_TEST(edge_case_tensors_equal_the_cpu)
{
    nz_random random = {.seed = 1, .stream = (uint64_t)_i};
    for (int trial = 0; trial < 6; trial++) {
        bool f64 = trial % 2;
        int64_t shape[3] = {1 + nz_random_below(&random, 3), 1 + nz_random_below(&random, 20),
                            1 + nz_random_below(&random, 70)};
        TENSOR storage = {};
        assert_ok(nz_tensor_new(f64 ? NZ_F64 : NZ_F32, SHAPE(shape[0] * shape[1] * shape[2]),
                                &storage, &test_error));
        for (int64_t i = 0; i < storage.shape[0]; i++) {
            double value = generate_edge_value(&random, f64, trial / 2);
            if (f64)
                ((double *)storage.data)[i] = value;
            else
                ((float *)storage.data)[i] = (float)value;
        }
        nz_placement placement = {.axis = trial / 2 == 1 ? (int)nz_random_below(&random, 2) : -1,
                                  .seed = nz_random_bits(&random),
                                  .stream = nz_random_bits(&random)};
        compare_devices(specs[_i], reshaped(storage, 3, shape), &placement,
                        (trial + _i) % 3 ? ALL_MEMORY : SMALL_MEMORY / 16);
    }
}
END_TEST

/* Each vector kernel and each source of scales; blocks from one vector to more than the registers
 * hold; short blocks at the end of a row; and blocks of several rows. */
static const struct {
    const char *spec;
    int64_t row_length;
} vector_cases[] = {{"e4m3", 1032},
                    {"e5m2:overflow=special", 40},
                    {"bfloat16", 8},
                    {"e4m3:rounding=stochastic,random_bits=20", 72},
                    {"mxfp4", 96},
                    {"mxfp8:rounding=stochastic", 64},
                    {"mxint8:scale_rule=even,block_size=8", 24},
                    {"nvfp4", 48},
                    {"nvfp4:scale_rule=ceil", 16},
                    {"nf4", 128},
                    {"int8", 1536},
                    {"int8", 4120},
                    {"int4:block_size=24,scale=binary16", 72},
                    {"e4m3:scale=binary32,block_size=tensor", 1400},
                    {"block_fp:width=6", 32},
                    {"posit:width=8", 16},
                    {"affine:step=0.03,zero_point=10,quant_min=0,quant_max=255", 16},
                    {"uint4:calibration=minmax,block_size=32", 64},
                    {"uint4:calibration=minmax,zero_point_order=after,block_size=16", 40},
                    {"int4:block_size=128", 328},
                    {"int4:block_size=2x16,rounding=up", 56},
                    {"e4m3:scale=binary32,block_size=2x32", 72},
                    {"mxfp4:nonfinite=block", 80},
                    {"nvfp4:scale_rule=four_over_six", 32},
                    {"block_fp:width=6,exponent_width=10", 32},
                    {"ternary:scaling_factor=true,block_size=8", 24}};

static const nz_dtype float_types[] = {NZ_F32, NZ_BF16, NZ_F16};

static void store_value(const nz_tensor *tensor, int64_t index, float value) {
    if (tensor->type == NZ_F32)
        ((float *)tensor->data)[index] = value;
    else
        ((uint16_t *)tensor->data)[index] = nz_saturate_to_half(tensor->type == NZ_BF16, value);
}

/* The CPU's binary32 result, narrowed, must be what the GPU stores in each 16-bit type. */
static void check_half_outputs(const char *spec, const nz_tensor *x, bool is_resident) {
    FORMAT(format, spec);
    for (int i = 1; i < NZ_COUNT(float_types); i++) {
        TENSOR rounded_f32 = {}, expected = {}, actual = {}, input = nz_tensor_borrow(x);
        use_cpu();
        assert_ok(nz_round(format, x, nullptr, &rounded_f32, &test_error));
        assert_ok(nz_tensor_new(float_types[i], x->rank, x->shape, &expected, &test_error));
        for (int64_t k = 0; k < nz_tensor_count(x); k++)
            store_value(&expected, k, nz_saturate_to_f32(nz_dense_at(&rounded_f32, k)));
        use_gpu(ALL_MEMORY);
        if (is_resident)
            assert_ok(nz_tensor_to_device(x, &input, &test_error));
        assert_ok(
            nz_tensor_new_like(&input, float_types[i], x->rank, x->shape, &actual, &test_error));
        assert_ok(nz_round(format, &input, nullptr, &actual, &test_error));
        assert_ok(nz_tensor_move_like(&NZ_HOST_MEMORY, &actual, &test_error));
        TENSOR widened = {};
        assert_ok(nz_tensor_dense(&actual, &widened, &test_error));
        assert_values(spec, widened, expected);
    }
}

START_TEST(vectors_of_each_type_equal_the_cpu)
{
    nz_random random = {.seed = 4, .stream = (uint64_t)_i};
    for (int range = 0; range < 3; range++) {
        TENSOR x = {};
        assert_ok(nz_tensor_new(float_types[(range + _i) % 3],
                                SHAPE(3, vector_cases[_i].row_length), &x, &test_error));
        for (int64_t i = 0; i < nz_tensor_count(&x); i++)
            store_value(&x, i, (float)generate_edge_value(&random, false, range));
        compare_devices(vector_cases[_i].spec, x, nullptr, ALL_MEMORY);
        compare_devices(vector_cases[_i].spec, x, nullptr, SMALL_MEMORY / 16);
        check_half_outputs(vector_cases[_i].spec, &x, range != 1 || _i % 4);
    }
}
END_TEST

typedef struct {
    const char *spec;
    int64_t shape[3];
    int axis, passes;
} block_case;

/* Every statistic and block shape. Unless the vector kernels calibrate the blocks, each statistic
 * and each candidate scale takes one more pass. */
static const block_case block_cases[] = {
    {"e4m3", {1, 40, 100}, -1, 1},
    {"mxfp4", {2, 70, 128}, -1, 1},
    {"int4:block_size=128", {1, 40, 576}, -1, 1},
    {"block_fp:width=6", {1, 30, 40}, -1, 1},
    {"nf4", {1, 50, 200}, -1, 1},
    {"affine:step=[0.1,0.2],zero_point=3,quant_min=0,quant_max=15,axis=1", {3, 2, 50}, -1, 1},
    {"mxfp8:rounding=stochastic", {2, 70, 300}, 1, 2},
    {"mxfp6_e2m3:scale_rule=mse", {1, 70, 61}, 1, 4},
    {"mxfp4:calibration=mse", {1, 5, 72}, -1, 34},
    {"block_fp:width=6,block_size=3x5x7", {7, 11, 30}, -1, 2},
    {"e4m3:scale=binary32,block_size=128x128", {1, 130, 264}, -1, 2},
    {"int8", {1, 1500, 20}, 1, 2},
    {"int8:calibration=minmax", {1, 5, 4100}, -1, 3},
    {"uint4:calibration=minmax,block_size=6", {3, 10, 40}, -1, 3},
    {"uint4:calibration=minmax,block_size=32", {3, 100, 72}, -1, 3},
    {"int4:calibration=rms,block_size=2x1500", {1, 3, 3100}, -1, 2},
    {"int4:calibration=mse,block_size=8x8", {1, 12, 20}, -1, 34},
    {"binary:scaling_factor=true", {1, 3, 9001}, -1, 2},
    {"binary:scaling_factor=true", {2, 700, 9}, 1, 2},
    {"ternary:scaling_factor=true,block_size=200", {1, 30, 700}, -1, 3},
    {"int8:block_size=tensor", {1, 300, 200}, -1, 2},
    {"ternary:block_size=tensor", {1, 300, 200}, -1, 2},
    {"int6:scale=(posit:width=8),block_size=8", {1, 50, 200}, -1, 2},
    /* An extra pass computes the tensor's maximum. */
    {"nvfp4", {1, 50, 200}, -1, 2},
    {"nvfp4:scale_rule=four_over_six,block_size=16x16", {1, 50, 200}, -1, 5}};

START_TEST(blocks_of_every_shape_equal_the_cpu)
{
    const block_case *c = &block_cases[_i / 3];
    TENSOR f32 = generate_unit_normal(3, c->shape), f64 = {};
    assert_ok(nz_tensor_new(NZ_F64, 3, c->shape, &f64, &test_error));
    for (int64_t i = 0; i < nz_tensor_count(&f64); i++)
        ((double *)f64.data)[i] = nz_dense_at(&f32, i) / 3;
    compare_devices(c->spec, _i % 3 == 1 ? f64 : f32, &(nz_placement){.axis = c->axis},
                    _i % 3 == 2 ? SMALL_MEMORY : ALL_MEMORY);
}
END_TEST

/* A log-uniform length from 1 to about 2^bits. */
static int generate_length(nz_random *random, int bits) {
    int max_length = 1 << nz_random_below(random, bits + 1);
    return nz_random_below(random, 2) ? max_length : 1 + (int)nz_random_below(random, max_length);
}

START_TEST(random_block_shapes_equal_the_cpu)
{
    static const char *const families[] = {"mxfp4:rounding=stochastic", "uint4:calibration=minmax",
                                           "int4:calibration=rms", "ternary:scaling_factor=true",
                                           "nvfp4:scale_rule=four_over_six"};
    nz_random random = {.seed = 3, .stream = (uint64_t)_i};
    int64_t shape[3];
    do
        for (int axis = 0; axis < 3; axis++)
            shape[axis] = generate_length(&random, 3 + 5 * axis);
    while (shape[0] * shape[1] * shape[2] < 5000 || shape[0] * shape[1] * shape[2] > 30000);
    int tile[3];
    for (int axis = 0; axis < 3; axis++)
        tile[axis] = generate_length(&random, ilogb((double)shape[axis]));
    char spec[128];
    snprintf(spec, sizeof spec, "%s,block_size=%dx%dx%d", families[_i % NZ_COUNT(families)],
             tile[0], tile[1], tile[2]);
    TENSOR x = generate_unit_normal(3, shape);
    compare_devices(spec, x, nullptr, _i % 3 ? ALL_MEMORY : SMALL_MEMORY);
}
END_TEST

START_TEST(tensors_are_read_the_documented_number_of_times)
{
    const block_case *c = &block_cases[_i];
    const nz_placement placement = {.axis = c->axis};
    FORMAT(format, c->spec);
    TENSOR x = generate_unit_normal(3, c->shape), y = {};
    assert_ok(nz_tensor_move_like(&NZ_DEVICE_MEMORY, &x, &test_error));
    read_counter->start(&x);
    assert_ok(nz_round(format, &x, &placement, &y, &test_error));
    ck_assert_double_eq(read_counter->passes(), c->passes);

    read_counter->start(&x);
    NZ_SCOPED(nz_quantized_free) nz_quantized quantized = {};
    assert_ok(nz_quantize(format, &x, &placement, &quantized, &test_error));
    ck_assert_double_eq(read_counter->passes(), c->passes);

    read_counter->start(&x);
    NZ_SCOPED(nz_operand_free) nz_operand measured = {};
    nz_operand_options as_compare = {.score = true, .audit = true, .only_measure = true};
    assert_ok(nz_operand_make(format, &x, &placement, as_compare, &measured, &test_error));
    ck_assert_double_eq(read_counter->passes(), c->passes);
    ck_assert(!measured.values.data && measured.sample->count == NZ_SAMPLE_SIZE);
    assert_ok(nz_audit_operand(&measured, &test_error));
}
END_TEST

START_TEST(empty_tensors_and_scalars_equal_the_cpu)
{
    for (int i = 0; i < NZ_COUNT(specs); i++) {
        nz_tensor x = ROW(1.3F);
        compare_devices(specs[i], reshaped(x, SHAPE(3, 0)), nullptr, ALL_MEMORY);
        compare_devices(specs[i], reshaped(x, 0, nullptr), nullptr, ALL_MEMORY);
    }
}
END_TEST

/* PyTorch's slices may be unaligned. */
START_TEST(unaligned_device_tensors_are_supported)
{
    FORMAT(format, "mxfp4");
    TENSOR x = generate_unit_normal(SHAPE(203)), on_device = {}, y = {};
    assert_ok(nz_tensor_to_device(&x, &on_device, &test_error));
    nz_tensor part = nz_tensor_view((float *)on_device.data + 1, NZ_F32, SHAPE(200));
    part.on_device = true;
    assert_ok(nz_round(format, &part, nullptr, &y, &test_error));
    assert_ok(nz_tensor_move_like(&NZ_HOST_MEMORY, &y, &test_error));
    use_cpu();
    assert_rounds("mxfp4", nz_tensor_view((float *)x.data + 1, NZ_F32, SHAPE(200)), y);
    assert_refused(nz_round(format, &part, nullptr, &y, &test_error),
                   "the chosen device is the CPU");
    use_gpu(ALL_MEMORY);
    assert_refused(nz_round(format, &part, nullptr, &y, &test_error), "same memory");
}
END_TEST

START_TEST(invalid_device_scales_are_rejected)
{
    FORMAT(format, "int8");
    nz_tensor x = ROW(1, 2);
    TENSOR on_device = {}, y = {};
    NZ_SCOPED(nz_quantized_free) nz_quantized quantized = {};
    assert_ok(nz_tensor_to_device(&x, &on_device, &test_error));
    assert_ok(nz_quantize(format, &on_device, nullptr, &quantized, &test_error));
    assert_ok(nz_tensor_move_like(&NZ_HOST_MEMORY, &quantized.scales, &test_error));
    *(double *)quantized.scales.data = (double[]){-0x1p-1074, NAN, INFINITY}[_i];
    assert_ok(nz_tensor_move_like(&NZ_DEVICE_MEMORY, &quantized.scales, &test_error));
    assert_refused(nz_dequantize(&quantized, &y, &test_error), "finite and not negative");
}
END_TEST

START_TEST(every_type_and_stride_is_read)
{
    uint64_t bytes[60];
    nz_random random = {.seed = 2};
    for (int i = 0; i < NZ_COUNT(bytes); i++)
        bytes[i] = nz_random_bits(&random) << 12;
    for (nz_dtype type = NZ_F32; type <= NZ_E8M0; type++) {
        nz_tensor x =
            nz_tensor_view((char *)bytes + 24 * nz_dtype_size(type), type, SHAPE(2, 3, 4, 2));
        memcpy(x.strides, (int64_t[]){1, -12, 2, 0}, sizeof(int64_t[4]));
        TENSOR on_device = {}, dense = {};
        assert_ok(nz_tensor_to_device(&x, &on_device, &test_error));
        assert_ok(nz_tensor_dense(&on_device, &dense, &test_error));
        assert_ok(nz_tensor_move_like(&NZ_HOST_MEMORY, &dense, &test_error));
        assert_values(nz_dtype_name(type), dense, x);
    }
    TENSOR on_device = {};
    nz_tensor inexact_integer =
        nz_tensor_view((int64_t[]){-(INT64_C(1) << 53) - 1}, NZ_I64, SHAPE(1));
    assert_ok(nz_tensor_to_device(&inexact_integer, &on_device, &test_error));
    assert_refused(nz_tensor_dense(&on_device, &inexact_integer, &test_error),
                   "53 significant bits");
}
END_TEST

START_TEST(learnable_gradients_equal_the_cpu)
{
    enum { CHANNELS = 3 };
    FORMAT(format, _i % 2 ? "affine:step=0.1,zero_point=3,quant_min=0,quant_max=15"
                          : "affine:step=[0.1,0.02,0.3],zero_point=[0,7,15],quant_min=0,"
                            "quant_max=15,axis=1");
    TENSOR x = generate_unit_normal(SHAPE(7, CHANNELS, 1500)), dy = rounded("e4m3", x, nullptr);
    TENSOR expected = {}, actual = {};
    double sums[2][2][CHANNELS] = {};
    use_cpu();
    assert_ok(
        nz_affine_gradients(format, &x, &dy, 0.5, &expected, sums[0][0], sums[0][1], &test_error));
    use_gpu(_i / 2 ? SMALL_MEMORY : ALL_MEMORY);
    if (_i / 2 == 0)
        assert_ok(nz_tensor_move_like(&NZ_DEVICE_MEMORY, &x, &test_error));
    assert_ok(
        nz_affine_gradients(format, &x, &dy, 0.5, &actual, sums[1][0], sums[1][1], &test_error));
    assert_ok(nz_tensor_move_like(&NZ_HOST_MEMORY, &actual, &test_error));
    assert_values("dx", actual, expected);
    ck_assert(sums[0][0][0] != 0 && sums[0][1][0] != 0);
    ck_assert_mem_eq(sums[0], sums[1], sizeof sums[0]);
}
END_TEST

void add_pass_tests(TCase *tests, bool reduced_set) {
    tcase_add_loop_test(tests, edge_case_tensors_equal_the_cpu, 0,
                        reduced_set ? REDUCED_SPEC_COUNT : NZ_COUNT(specs));
    tcase_add_test(tests, unaligned_device_tensors_are_supported);
    tcase_add_loop_test(tests, vectors_of_each_type_equal_the_cpu, 0, NZ_COUNT(vector_cases));
    tcase_add_test(tests, every_type_and_stride_is_read);
    tcase_add_loop_test(tests, learnable_gradients_equal_the_cpu, 0, 4);
    tcase_add_loop_test(tests, blocks_of_every_shape_equal_the_cpu, 0, 3 * NZ_COUNT(block_cases));
    if (reduced_set)
        return;
    tcase_add_loop_test(tests, invalid_device_scales_are_rejected, 0, 3);
    tcase_add_loop_test(tests, random_block_shapes_equal_the_cpu, 0, 30);
    if (read_counter)
        tcase_add_loop_test(tests, tensors_are_read_the_documented_number_of_times, 0,
                            NZ_COUNT(block_cases));
    tcase_add_test(tests, empty_tensors_and_scalars_equal_the_cpu);
    tcase_add_loop_test(tests, format_cases_equal_the_cpu, 0, 2 * format_case_count);
}
