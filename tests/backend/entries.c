/* Compares the table's entries with scalar definitions. */
#include "backend/entries.h"

#include "backend/gather.h"
#include "backend/memory.h"
#include "base/random.h"
#include "formats/fixtures.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

constexpr int MAX_TEST_RANK = 4;

static int64_t sample_below(nz_random *random, int64_t limit) {
    return (int64_t)(nz_random_bits(random) % (uint64_t)limit);
}

static nz_tensor upload(const nz_tensor *host) {
    nz_tensor moved = nz_tensor_borrow(host);
    assert_ok(nz_tensor_move_to(nz_get_backend(), &moved, &test_error));
    return moved;
}

/* Values that every type in these tests holds; the wider types get extreme ones too. */
static double sample_value(nz_random *random, nz_dtype type) {
    const double extremes[] = {NAN, -INFINITY, -0.0, FLT_MAX, type == NZ_F64 ? -1e300 : -FLT_MAX};
    if ((type == NZ_F32 || type == NZ_F64) && sample_below(random, 16) == 0)
        return extremes[sample_below(random, NZ_COUNT(extremes))];
    return (double)(sample_below(random, 255) - 127);
}

/* Returns row-major storage, and sets `values` to the same numbers in binary64. */
static nz_tensor make_random_tensor(nz_random *random, nz_dtype type, int rank,
                                    const int64_t *shape, nz_tensor *values) {
    nz_tensor tensor;
    assert_ok(nz_tensor_new(type, rank, shape, &tensor, &test_error));
    assert_ok(nz_tensor_new(NZ_F64, rank, shape, values, &test_error));
    for (int64_t i = 0; i < nz_tensor_count(&tensor); i++) {
        double value = ((double *)values->data)[i] = sample_value(random, type);
        union {
            float f32;
            uint32_t bits;
        } narrow = {type == NZ_F64 ? 0 : (float)value};
        if (type == NZ_F64)
            ((double *)tensor.data)[i] = value;
        else if (type == NZ_F32)
            ((float *)tensor.data)[i] = narrow.f32;
        else if (type == NZ_BF16)
            ((uint16_t *)tensor.data)[i] = (uint16_t)(narrow.bits >> 16);
        else
            ((int32_t *)tensor.data)[i] = (int32_t)value;
    }
    return tensor;
}

/* Swaps two axes and may reverse one. Returns the offset of the view's first value. */
static int64_t permute_axes(nz_random *random, nz_tensor *view) {
    const nz_tensor original = *view;
    const int64_t a = sample_below(random, view->rank), b = sample_below(random, view->rank);
    view->shape[a] = original.shape[b];
    view->shape[b] = original.shape[a];
    view->strides[a] = original.strides[b];
    view->strides[b] = original.strides[a];
    if (sample_below(random, 4) != 0)
        return 0;
    const int64_t offset = (view->shape[a] - 1) * view->strides[a];
    view->strides[a] = -view->strides[a];
    view->data = nz_element(view, offset);
    return offset;
}

/* Pads each axis by up to two on either side, and may dilate it. */
static void make_sources(nz_random *random, const nz_tensor *from, int64_t *shape,
                         int64_t *sources) {
    for (int axis = 0; axis < from->rank; axis++) {
        const int64_t low = sample_below(random, 3), dilation = 1 + sample_below(random, 4) / 3;
        shape[axis] = low + from->shape[axis] * dilation + sample_below(random, 3);
        for (int64_t i = -low; i < shape[axis] - low; i++)
            *sources++ =
                i < 0 || i % dilation != 0 || i / dilation >= from->shape[axis] ? -1 : i / dilation;
    }
}

static double compute_copied_value(const nz_tensor *from, const double *values,
                                   nz_copy_options options, const nz_tensor *to, int64_t flat) {
    int64_t offset = 0, factor = 0;
    for (int axis = 0; axis < to->rank; axis++) {
        int64_t index = flat / to->strides[axis] % to->shape[axis];
        if (options.sources) {
            index = options.sources[index];
            options.sources += to->shape[axis];
        }
        if (index < 0)
            return 0;
        offset += index * from->strides[axis];
        if (options.factors && options.factors->shape[axis] > 1)
            factor += index * options.factors->strides[axis];
    }
    double value = values[offset] * (options.factors ? nz_dense_at(options.factors, factor) : 1);
    if (to->type == NZ_F32 && isfinite(value))
        value = (float)fmin(fmax(value, -FLT_MAX), FLT_MAX);
    return options.rectify && value <= 0 ? 0 : value;
}

/* Each case has one long axis: of a transposition tile or two, or of more than one segment. */
START_TEST(copies_equal_their_definition)
{
    nz_random random = {.seed = (uint64_t)_i};
    const bool has_sources = _i % 3 == 0, has_options = _i % 3 == 1;
    const nz_dtype types[] = {NZ_F32, NZ_F64, NZ_BF16, NZ_I32};
    const nz_dtype type = types[sample_below(&random, has_sources ? 2 : 4)];
    const int rank = 1 + (int)sample_below(&random, MAX_TEST_RANK);
    int64_t shape[MAX_TEST_RANK], factor_shape[MAX_TEST_RANK], sources[10'000];
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = 1 + sample_below(&random, rank > 2 ? 3 : 12);
    shape[sample_below(&random, rank)] = rank <= 2 && _i % 4 == 0 ? 4100 : 70;
    TENSOR values, stored = make_random_tensor(&random, type, rank, shape, &values);
    nz_tensor from = nz_tensor_borrow(&stored);
    const double *origin = (double *)values.data + permute_axes(&random, &from);

    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = from.shape[axis];
        factor_shape[axis] = sample_below(&random, 2) ? shape[axis] : 1;
    }
    if (has_sources)
        make_sources(&random, &from, shape, sources);
    TENSOR factors = generate_unit_normal(rank, factor_shape), moved_factors = upload(&factors);
    const bool has_factors = has_options && sample_below(&random, 3) != 0;
    nz_copy_options options = {has_factors ? &moved_factors : nullptr,
                               has_options && sample_below(&random, 2),
                               has_sources ? sources : nullptr};
    const nz_dtype to_type = has_options ? types[sample_below(&random, 2)] : nz_dense_type(type);

    TENSOR moved = upload(&from), to = {};
    assert_ok(nz_tensor_new_like(&moved, to_type, rank, shape, &to, &test_error));
    assert_ok(nz_copy_tensor(&moved, options, &to, &test_error));
    assert_ok(nz_tensor_move_to_host(&to, &test_error));
    options.factors = has_factors ? &factors : nullptr;
    for (int64_t i = 0; i < nz_tensor_count(&to); i++) {
        const double expected = compute_copied_value(&from, origin, options, &to, i);
        if (!same_value(nz_dense_at(&to, i), expected))
            ck_abort_msg("value %" PRId64 " of shape %s is %a; expected %a", i,
                         nz_shape_to_text(&to).chars, nz_dense_at(&to, i), expected);
    }
}
END_TEST

typedef struct {
    const nz_tensor *tensor;
    double values[300];
} gathered_sample;

static void read_every_third_value(void *context) {
    gathered_sample *sample = context;
    for (int64_t i = 0; i < NZ_COUNT(sample->values); i++)
        sample->values[i] = nz_gather_value(sample->tensor, 3 * i);
}

START_TEST(gathered_values_equal_the_stored_ones)
{
    const nz_dtype type = ((nz_dtype[]){NZ_F32, NZ_F64, NZ_BF16})[_i];
    TENSOR values, x = make_random_tensor(&(nz_random){}, type, SHAPE(900), &values);
    TENSOR moved = upload(&x);
    gathered_sample sample = {.tensor = &moved};
    assert_ok(nz_run_with_gather(read_every_third_value, &sample, &test_error));
    for (int64_t i = 0; i < NZ_COUNT(sample.values); i++)
        ck_assert_msg(same_value(sample.values[i], nz_dense_at(&values, 3 * i)),
                      "value %" PRId64 " is %a; expected %a", 3 * i, sample.values[i],
                      nz_dense_at(&values, 3 * i));
}
END_TEST

START_TEST(sorted_positions_count_and_sum_the_smaller_values)
{
    const int64_t count = ((int64_t[]){1, 16, 1000})[_i / 3];
    const int64_t sum_count = nz_count_prefix_sums(count);
    const nz_dtype type = ((nz_dtype[]){NZ_F32, NZ_F64, NZ_BF16})[_i % 3];
    TENSOR values, x = make_random_tensor(&(nz_random){.seed = 5}, type, 1, &count, &values);
    TENSOR moved = upload(&x), keys = {}, sums = {};
    assert_ok(nz_tensor_new_like(&moved, NZ_U32, 1, &count, &keys, &test_error));
    assert_ok(nz_tensor_new_like(&moved, NZ_U64, 1, &sum_count, &sums, &test_error));
    const nz_sorted_keys sorted = {keys.data, sums.data, count};
    assert_ok(nz_get_backend()->sort_values(&moved, &sorted, &test_error));
    for (int limit = -130; limit <= 130; limit += 13) {
        nz_sorted_position position = {.index = -1, .before = nz_make_sort_key(limit)};
        assert_ok(nz_get_backend()->find_sorted_positions(&sorted, &position, 1, &test_error));
        int64_t expected_index = 0;
        uint64_t expected_sum = 0;
        for (int64_t i = 0; i < count; i++) {
            const double value = nz_dense_at(&values, i);
            if (isfinite(value) && value <= limit) {
                expected_index++;
                expected_sum += nz_make_sort_key(value);
            }
        }
        ck_assert_int_eq(position.index, expected_index);
        ck_assert_uint_eq(position.sum, expected_sum);
    }
}
END_TEST

START_TEST(tensor_is_saved_from_any_memory)
{
    char path[] = "/tmp/numzoo-test-XXXXXX.npy";
    ck_assert_int_eq(close(mkstemps(path, (int)strlen(".npy"))), 0);
    TENSOR x = generate_unit_normal(SHAPE(5, 7)), moved = upload(&x), loaded = {};
    assert_ok(nz_tensor_save(path, &moved, &test_error));
    assert_ok(nz_tensor_load(path, nullptr, &loaded, &test_error));
    unlink(path);
    assert_values("the saved tensor", loaded, x);
}
END_TEST

void add_entry_tests(TCase *tests) {
    tcase_add_loop_test(tests, copies_equal_their_definition, 0, 90);
    tcase_add_loop_test(tests, gathered_values_equal_the_stored_ones, 0, 3);
    tcase_add_loop_test(tests, sorted_positions_count_and_sum_the_smaller_values, 0, 9);
    tcase_add_test(tests, tensor_is_saved_from_any_memory);
}
