#include "tensor/copy.h"

#include "base/parallel.h"
#include "base/prefetch.h"
#include "base/transpose_4x4.h"
#include "tensor/copy_kernels.h"
#include "tensor/tensor.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

constexpr int SEGMENT_SIZE = 4096;
constexpr int TILE_SIZE = 64;
constexpr int MIN_TILE_SIZE = 8;
constexpr int64_t MIN_PARALLEL_COUNT = 1 << 16;

static inline uint32_t load_u16(const char *from, int64_t index) {
    uint16_t bits;
    memcpy(&bits, from + 2 * index, sizeof bits);
    return bits;
}

/* The value of each code of each 8-bit float. */
static float byte_values[NZ_E8M0 + 1 - NZ_E4M3][256];

static float decode_minifloat(int code, int fraction_bits, int bias) {
    int exponent = (code & 0x7f) >> fraction_bits, hidden_bit = 1 << fraction_bits;
    float magnitude = ldexpf((float)(code % hidden_bit + (exponent ? hidden_bit : 0)),
                             NZ_MAX(exponent, 1) - bias - fraction_bits);
    return code >> 7 ? -magnitude : magnitude;
}

static void fill_byte_values(void) {
    for (int code = 0; code < 256; code++) {
        byte_values[0][code] = (code & 0x7f) == 0x7f ? NAN : decode_minifloat(code, 3, 7);
        byte_values[NZ_E5M2 - NZ_E4M3][code] = nz_widen_binary16((uint16_t)(code << 8));
        byte_values[NZ_E4M3FNUZ - NZ_E4M3][code] =
            code == 0x80 ? NAN : decode_minifloat(code, 3, 8);
        byte_values[NZ_E5M2FNUZ - NZ_E4M3][code] =
            code == 0x80 ? NAN : decode_minifloat(code, 2, 16);
        byte_values[NZ_E8M0 - NZ_E4M3][code] = code == 0xff ? NAN : ldexpf(1, code - 127);
    }
}

/* memcpy, because a file's tensors need not be aligned. */
#define CONVERT(from_type, to_type, expression)                                                    \
    for (int64_t i = 0; i < count; i++) {                                                          \
        from_type v;                                                                               \
        memcpy(&v, from + i * stride * (int64_t)sizeof v, sizeof v);                               \
        ((to_type *)to)[i] = (to_type)(expression);                                                \
    }                                                                                              \
    break

static bool convert_strided(nz_dtype type, const char *from, int64_t stride, int64_t count,
                            void *to) {
    bool is_exact = true;
    switch (type) {
    case NZ_F32:
        CONVERT(float, float, v);
    case NZ_F64:
        CONVERT(double, double, v);
    case NZ_F16:
        CONVERT(uint16_t, float, nz_widen_binary16(v));
    case NZ_BF16:
        CONVERT(uint16_t, float, nz_widen_bfloat16(v));
    case NZ_I8:
        CONVERT(int8_t, float, v);
    case NZ_I16:
        CONVERT(int16_t, float, v);
    case NZ_I32:
        CONVERT(int32_t, double, v);
    case NZ_I64:
        CONVERT(int64_t, double,
                (is_exact &= nz_fits_binary64(v < 0 ? -(uint64_t)v : (uint64_t)v), v));
    case NZ_U8:
        CONVERT(uint8_t, float, v);
    case NZ_U16:
        CONVERT(uint16_t, float, v);
    case NZ_U32:
        CONVERT(uint32_t, double, v);
    case NZ_U64:
        CONVERT(uint64_t, double, (is_exact &= nz_fits_binary64(v), v));
    case NZ_E4M3:
    case NZ_E5M2:
    case NZ_E4M3FNUZ:
    case NZ_E5M2FNUZ:
    case NZ_E8M0:
        CONVERT(uint8_t, float, byte_values[type - NZ_E4M3][v]);
    }
    return is_exact;
}

/* Uses vector loops for contiguous data of the common checkpoint types. */
static bool convert_segment(nz_dtype type, const char *from, int64_t stride, int64_t count,
                            void *to) {
    if (stride == 1 && type == nz_dense_type(type)) {
        memmove(to, from, (size_t)count * nz_dtype_size(type));
    } else if (stride == 1 && type == NZ_BF16) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            ((float *)to)[i] = nz_widen_bfloat16(load_u16(from, i));
    } else if (stride == 1 && type == NZ_F16) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            ((float *)to)[i] = nz_widen_binary16(load_u16(from, i));
    } else {
        return convert_strided(type, from, stride, count, to);
    }
    return true;
}

nz_copy_layout nz_plan_copy(const nz_tensor *from, nz_copy_options options, const nz_tensor *to) {
    const nz_tensor *factors = options.factors && options.factors->data ? options.factors : nullptr;
    nz_copy_layout layout = {.axes = {{.size = 1, .stride = 1}}};
    for (int i = 0; i < from->rank; i++) {
        nz_copy_axis axis = {(options.sources ? to : from)->shape[i], from->strides[i],
                             factors && factors->shape[i] > 1 ? factors->strides[i] : 0,
                             options.sources};
        nz_copy_axis *outer = &layout.axes[NZ_MAX(layout.rank - 1, 0)];
        if (axis.sources)
            options.sources += axis.size;
        else if (axis.size == 1)
            continue;
        if (layout.rank > 0 && !axis.sources && outer->stride == axis.stride * axis.size &&
            outer->factor_stride == axis.factor_stride * axis.size) {
            axis.size *= outer->size;
            *outer = axis;
        } else {
            layout.axes[layout.rank++] = axis;
        }
    }
    layout.rank = NZ_MAX(layout.rank, 1);
    return layout;
}

/* Stores a column-major tile as rows that are `pitch` values apart. */
static void store_transposed(const void *tile, size_t size, int64_t rows, int64_t columns, char *to,
                             int64_t pitch) {
    const int64_t vector_rows = size == sizeof(float) ? rows / 4 * 4 : 0,
                  vector_columns = columns / 4 * 4;
    for (int64_t row = 0; row < rows; row++, to += (size_t)pitch * size) {
        for (int64_t i = 0; i < columns; i += 8) /* prefetch the next tile's destination */
            nz_prefetch((uintptr_t)to + (size_t)(TILE_SIZE + i) * size);
        for (int64_t i = 0; row < vector_rows && row % 4 == 0 && i < vector_columns; i += 4)
            nz_transpose_4x4((const float *)tile + i * TILE_SIZE + row, TILE_SIZE, (float *)to + i,
                             pitch);
        for (int64_t i = row < vector_rows ? vector_columns : 0; i < columns; i++)
            if (size == sizeof(float))
                ((float *)to)[i] = ((const float *)tile)[i * TILE_SIZE + row];
            else
                ((double *)to)[i] = ((const double *)tile)[i * TILE_SIZE + row];
    }
}

/* Cache-blocked transposition, for a source that is contiguous along `axis`, which is not its
 * last. Neither the reads nor the writes then use a cache line for a single value. */
static bool convert_in_tiles(const nz_tensor *from, const nz_copy_layout *layout, int axis,
                             const nz_tensor *to) {
    const nz_copy_axis *axes = layout->axes;
    const int last = layout->rank - 1;
    const int64_t size = (int64_t)nz_dtype_size(from->type), count = nz_tensor_count(to);
    const int64_t height = axes[axis].size, width = axes[last].size;
    const int64_t tiles =
        count / height / width * nz_ceil_div(height, TILE_SIZE) * nz_ceil_div(width, TILE_SIZE);
    bool is_exact = true;
    NZ_PARALLEL_SHORT_TASKS (index, tiles, count > MIN_PARALLEL_COUNT, reduction(&& : is_exact)) {
        int64_t offset = 0, start = 0, rest = index, rows = 0, columns = 0, pitch = 0;
        for (int64_t i = last, to_stride = 1; i >= 0; to_stride *= axes[i--].size) {
            int64_t side = i == last || i == axis ? TILE_SIZE : 1,
                    tile_count = nz_ceil_div(axes[i].size, side);
            int64_t position = rest % tile_count * side;
            rest /= tile_count;
            offset += position * axes[i].stride;
            start += position * to_stride;
            pitch = i == axis ? to_stride : pitch;
            if (side > 1)
                *(i == last ? &columns : &rows) = NZ_MIN(TILE_SIZE, axes[i].size - position);
        }
        alignas(64) char tile[TILE_SIZE * TILE_SIZE * sizeof(double)];
        const size_t dense_size = nz_dtype_size(to->type);
        for (int64_t i = 0; i < columns; i++) {
            const char *column = (const char *)from->data + (offset + i * axes[last].stride) * size;
            for (int64_t line = 0; line < rows * size; line += 64) /* the next tile's values */
                nz_prefetch_to_l2((uintptr_t)column +
                                  (uintptr_t)(TILE_SIZE * axes[last].stride * size + line));
            is_exact &=
                convert_segment(from->type, column, 1, rows, tile + i * TILE_SIZE * dense_size);
        }
        store_transposed(tile, dense_size, rows, columns, nz_element(to, start), pitch);
    }
    return is_exact;
}

typedef struct {
    nz_dtype from_type, to_type;
    const float *factors; /* or nullptr */
    bool rectify;
    nz_copy_axis axis; /* the innermost */
    /* With `axis.sources`: the range of indices, from the first that is not padding, whose sources
     * are consecutive. */
    int64_t run_start, run_end;
} row_copy;

static void find_consecutive_sources(row_copy *copy) {
    const int64_t *sources = copy->axis.sources;
    while (copy->run_start < copy->axis.size - 1 && sources[copy->run_start] < 0)
        copy->run_start++;
    copy->run_end = copy->run_start;
    while (copy->run_end < copy->axis.size && sources[copy->run_start] >= 0 &&
           sources[copy->run_end] - sources[copy->run_start] == copy->run_end - copy->run_start)
        copy->run_end++;
}

static void gather_range(const row_copy *copy, const char *from, int64_t start, int64_t end,
                         void *to) {
    const int64_t *sources = copy->axis.sources, stride = copy->axis.stride;
    for (int64_t i = start; copy->to_type == NZ_F32 && i < end; i++)
        ((float *)to)[i] = sources[i] < 0 ? 0 : ((const float *)from)[sources[i] * stride];
    for (int64_t i = start; copy->to_type == NZ_F64 && i < end; i++)
        ((double *)to)[i] = sources[i] < 0 ? 0 : ((const double *)from)[sources[i] * stride];
}

static void gather_row(const row_copy *copy, const char *from, int64_t size, char *to) {
    const int64_t start = copy->run_start, end = copy->axis.stride == 1 ? copy->run_end : start;
    gather_range(copy, from, 0, start, to);
    if (end > start)
        memcpy(to + start * size, from + copy->axis.sources[start] * size,
               (size_t)((end - start) * size));
    gather_range(copy, from, end, copy->axis.size, to);
}

/* `count` is at most SEGMENT_SIZE. Returns whether the values fit binary64. */
static bool transform_segment(const row_copy *copy, const void *from, int64_t factor_offset,
                              int count, void *to) {
    const nz_copy_kernels *loops = NZ_PICK_VARIANT(nz_copy_loops);
    const nz_dtype type = nz_dense_type(copy->from_type);
    alignas(64) char buffer[SEGMENT_SIZE * sizeof(double)];
    bool is_exact = true;
    if (copy->axis.stride != 1 || type != copy->from_type ||
        (uintptr_t)from % (type == NZ_F64 ? sizeof(double) : sizeof(float)) != 0) {
        is_exact = convert_segment(copy->from_type, from, copy->axis.stride, count, buffer);
        from = buffer;
    }
    if (copy->factors || type != copy->to_type) {
        loops->multiply(from, type == NZ_F64,
                        copy->factors ? copy->factors + factor_offset : &(const float){1},
                        copy->axis.factor_stride != 0, count, copy->to_type == NZ_F64, to);
        from = to;
    }
    if (copy->rectify)
        loops->rectify(from, copy->to_type == NZ_F64, count, to);
    return is_exact;
}

typedef struct {
    int64_t value, factor;
    bool is_padding;
} source_offsets;

static source_offsets add_index(source_offsets offsets, const nz_copy_axis *axis, int64_t index) {
    index = axis->sources ? axis->sources[index] : index;
    return (source_offsets){offsets.value + index * axis->stride,
                            offsets.factor + index * axis->factor_stride,
                            offsets.is_padding || index < 0};
}

/* A task is one segment of a long row, or several short rows. */
static bool copy_rows(const nz_tensor *from, const nz_copy_layout *layout, const row_copy *copy,
                      bool is_plain, const nz_tensor *to) {
    const int last = layout->rank - 1;
    const nz_copy_axis rows = last > 0 ? layout->axes[last - 1] : (nz_copy_axis){.size = 1};
    const int64_t count = nz_tensor_count(to), length = copy->axis.size;
    const int64_t from_size = (int64_t)nz_dtype_size(from->type),
                  to_size = (int64_t)nz_dtype_size(to->type);
    const int64_t segment_size = copy->axis.sources ? length : SEGMENT_SIZE,
                  segment_count = nz_ceil_div(length, segment_size);
    const int64_t group_size = nz_ceil_div(SEGMENT_SIZE, length),
                  group_count = nz_ceil_div(rows.size, group_size);
    bool is_exact = true;
    NZ_PARALLEL_SHORT_TASKS (task, count / length / rows.size * group_count * segment_count,
                             count > MIN_PARALLEL_COUNT, reduction(&& : is_exact)) {
        const int64_t start = task % segment_count * segment_size,
                      value_count = NZ_MIN(segment_size, length - start);
        const int64_t first_row = task / segment_count % group_count * group_size,
                      plane = task / segment_count / group_count;
        source_offsets origin = {start * copy->axis.stride, start * copy->axis.factor_stride,
                                 false};
        for (int64_t axis = last - 2, rest = plane; axis >= 0; rest /= layout->axes[axis--].size)
            origin = add_index(origin, &layout->axes[axis], rest % layout->axes[axis].size);
        for (int64_t row = first_row; row < NZ_MIN(first_row + group_size, rows.size); row++) {
            const source_offsets offsets = add_index(origin, &rows, row);
            char *output =
                (char *)to->data + ((plane * rows.size + row) * length + start) * to_size;
            if (offsets.is_padding) {
                memset(output, 0, (size_t)(value_count * to_size));
                continue;
            }
            const char *input = (const char *)from->data + offsets.value * from_size;
            if (copy->axis.sources)
                gather_row(copy, input, to_size, output);
            else if (is_plain)
                is_exact &=
                    convert_segment(from->type, input, copy->axis.stride, value_count, output);
            else
                is_exact &=
                    transform_segment(copy, input, offsets.factor, (int)value_count, output);
        }
    }
    return is_exact;
}

nz_status nz_copy_on_host(const nz_tensor *from, nz_copy_options options, const nz_tensor *to,
                          nz_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_byte_values);
    if (nz_tensor_count(to) == 0)
        return NZ_OK;
    const nz_copy_layout layout = nz_plan_copy(from, options, to);
    row_copy copy = {from->type,
                     to->type,
                     options.factors ? options.factors->data : nullptr,
                     options.rectify,
                     layout.axes[layout.rank - 1],
                     0,
                     0};
    if (copy.axis.sources)
        find_consecutive_sources(&copy);
    const bool is_plain = !copy.factors && !copy.rectify && !copy.axis.sources &&
                          to->type == nz_dense_type(from->type);
    int contiguous_axis = -1;
    for (int axis = layout.rank - 2; is_plain && copy.axis.stride != 1 && axis >= 0; axis--)
        if (layout.axes[axis].stride == 1 && layout.axes[axis].size >= MIN_TILE_SIZE)
            contiguous_axis = axis;
    const bool is_exact = contiguous_axis >= 0
                              ? convert_in_tiles(from, &layout, contiguous_axis, to)
                              : copy_rows(from, &layout, &copy, is_plain, to);
    return is_exact ? nz_check_interrupt(error) : nz_bad_input(error, NZ_INEXACT_INTEGER_MESSAGE);
}

nz_status nz_make_dense_copy(const nz_tensor *source, nz_tensor *dense, nz_error *error) {
    NZ_SCOPED(nz_tensor_free) nz_tensor copy = {};
    NZ_TRY(nz_tensor_new(nz_dense_type(source->type), source->rank, source->shape, &copy, error));
    NZ_TRY(nz_copy_on_host(source, (nz_copy_options){}, &copy, error));
    *dense = nz_tensor_take(&copy);
    return NZ_OK;
}
