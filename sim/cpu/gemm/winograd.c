#include "cpu/gemm/winograd.h"

#include "base/memory.h"
#include "base/parallel.h"

constexpr int MIN_FEATURES_PER_TASK = 16;
constexpr int PADDING = NZ_COLUMN_GROUP;
constexpr int WORDS_PER_TASK = 8; /* a cache line of channels */

typedef struct {
    const nz_contraction *c;
    const nz_contraction_plan *plan;
    const nz_conv_shape *shape;
    double input_lsb, kernel_lsb;
    int64_t items, features, channels;
    nz_tiled_image image;
    int64_t tiles;    /* per batch item, including the padding tile that ends each row */
    int words;        /* pairs of channels */
    int row_step;     /* the stride of the kernel's factors, padded to SIMD vectors */
    nz_word *planes;  /* by pass, item and word */
    nz_word *factors; /* the transformed kernel, by pass, group of features, product and feature */
} winograd_layout;

static winograd_layout make_layout(const nz_contraction *c, const nz_contraction_plan *plan) {
    const nz_conv_shape *s = c->convolution->shape;
    const nz_tensor *input = c->convolution->input, *kernel = c->convolution->kernel;
    const nz_conv_span *down = &s->spans[0], *across = &s->spans[1];
    const int64_t rows = nz_ceil_div(down->output, 2), pitch = nz_ceil_div(across->output, 2) + 1;
    const int64_t channels = kernel->shape[s->kernel.feature], *strides = input->strides;
    return (winograd_layout){.c = c,
                             .plan = plan,
                             .shape = s,
                             .input_lsb = plan->operand_ranges[c->input_side].lsb,
                             .kernel_lsb = plan->operand_ranges[!c->input_side].lsb,
                             .items = input->shape[s->input.batch],
                             .features = kernel->shape[s->kernel.batch],
                             .channels = channels,
                             .image = {down->input,
                                       across->input,
                                       {down->pad_low, across->pad_low},
                                       {strides[s->input.spatial[0]], strides[s->input.spatial[1]]},
                                       pitch,
                                       (rows + 1) * pitch},
                             .tiles = rows * pitch - 1,
                             .words = (int)nz_ceil_div(channels, 2),
                             .row_step = (int)nz_ceil_div(channels, 16) * 8};
}

static int64_t get_group_size(const winograd_layout *f) {
    return (int64_t)NZ_TILE_PRODUCTS * NZ_ROW_GROUP * f->row_step;
}

static nz_words get_kernel_factors(const winograd_layout *f, int pass, int64_t feature,
                                   int product) {
    int64_t row_group = pass * nz_ceil_div(f->features, NZ_ROW_GROUP) + feature / NZ_ROW_GROUP;
    nz_words all = {f->factors + row_group * get_group_size(f), f->row_step, 1};
    return nz_offset_words(all, (int64_t)product * NZ_ROW_GROUP + feature % NZ_ROW_GROUP, 0);
}

/* Returns the sum of the magnitudes of the feature's taps. */
static int64_t transform_feature(const winograd_layout *f, int pass, int64_t feature) {
    const nz_conv_axes *axes = &f->shape->kernel;
    const nz_tensor *kernel = f->c->convolution->kernel;
    const int64_t *strides = kernel->strides;
    const nz_taps taps = {(const float *)kernel->data + feature * strides[axes->batch],
                          (int)f->channels,
                          strides[axes->feature],
                          {strides[axes->spatial[0]], strides[axes->spatial[1]]}};
    return NZ_PICK_VARIANT(nz_winograd_loops)
        ->transform_taps(&taps, 1 / (float)f->kernel_lsb, f->plan->passes[pass].part,
                         (ptrdiff_t)NZ_ROW_GROUP * f->row_step,
                         get_kernel_factors(f, pass, feature, 0).data);
}

/* Returns whether four times every sum fits 32 bits, and the bias is finite. */
static bool transform_kernel(const winograd_layout *f) {
    bool fits = true;
    for (int pass = 0; fits && pass < f->plan->pass_count; pass++) {
        const double max_input = f->plan->passes[pass].max_abs[f->c->input_side];
        NZ_PARALLEL_FOR (feature, f->features, true, reduction(&& : fits))
            fits = fits && isfinite(nz_get_bias(f->c->bias, feature)) &&
                   4 * max_input * (double)transform_feature(f, pass, feature) <= INT32_MAX;
    }
    return fits;
}

static nz_word *get_planes(const winograd_layout *f, int pass, int64_t item, int64_t word) {
    return f->planes + ((pass * f->items + item) * f->words + word) * 4 * f->image.plane;
}

/* If channels are contiguous in memory, each row is read for all these words before the next row.
 */
static void deinterleave_words(const winograd_layout *f, int64_t item, int64_t first_word) {
    const nz_tensor *input = f->c->convolution->input;
    const int64_t step = input->strides[f->shape->input.feature], height = f->image.height;
    const int64_t band = f->image.strides[1] == 1 ? height : 1;
    const int64_t end_word = NZ_MIN(first_word + WORDS_PER_TASK, f->words);
    const float *image = (const float *)input->data + item * input->strides[f->shape->input.batch];
    for (int64_t row = 0; row < height; row += band)
        for (int64_t word = first_word; word < end_word; word++)
            for (int pass = 0; pass < f->plan->pass_count; pass++) {
                const float *first = image + 2 * word * step;
                nz_word *planes = get_planes(f, pass, item, word);
                if (row == 0)
                    memset(planes, 0, 4 * (size_t)f->image.plane * sizeof *planes);
                NZ_PICK_VARIANT(nz_winograd_loops)
                    ->deinterleave(&f->image, first,
                                   2 * word + 1 < f->channels ? first + step : nullptr,
                                   1 / (float)f->input_lsb, f->plan->passes[pass].part, row,
                                   row + band, planes);
            }
}

/* A segment of an output row, and its start in the tiles' sums. */
typedef struct {
    int64_t offset;
    int start, count;
} output_segment;

/* One thread's workspace. The transformed input follows it, by pass, product and word. */
typedef struct {
    alignas(64) int32_t products[NZ_TILE_PRODUCTS][NZ_ROW_GROUP * NZ_TILES_PER_TASK + PADDING];
    double sums[NZ_ROW_GROUP][2][2 * NZ_TILES_PER_TASK];
    output_segment segments[2 * NZ_TILES_PER_TASK];
    int segment_count, tile_count;
    int64_t item;
} tile_workspace;

static int64_t get_factor_size(const winograd_layout *f) {
    return (int64_t)f->words * NZ_TILES_PER_TASK + PADDING;
}

static nz_words get_input_factors(const winograd_layout *f, tile_workspace *workspace, int pass,
                                  int product) {
    return (nz_words){(nz_word *)(workspace + 1) +
                          (pass * NZ_TILE_PRODUCTS + product) * get_factor_size(f),
                      1, NZ_TILES_PER_TASK};
}

static void find_output_segments(const winograd_layout *f, int64_t first,
                                 tile_workspace *workspace) {
    const int64_t pitch = f->image.pitch, end = first + workspace->tile_count;
    const int64_t height = f->shape->spans[0].output, width = f->shape->spans[1].output;
    const int64_t *strides = f->c->result->strides;
    const int *axes = f->shape->output.spatial;
    workspace->segment_count = 0;
    for (int64_t tile = first; tile < end; tile += pitch - tile % pitch) {
        int64_t row = tile / pitch * 2, column = tile % pitch * 2;
        int64_t count = NZ_MIN(2 * (end - tile), width - column);
        for (int lower = 0; count > 0 && lower < 2 && row + lower < height; lower++)
            workspace->segments[workspace->segment_count++] =
                (output_segment){(row + lower) * strides[axes[0]] + column * strides[axes[1]],
                                 2 * (lower * NZ_TILES_PER_TASK + (int)(tile - first)), (int)count};
    }
}

static void store_outputs(const winograd_layout *f, const tile_workspace *workspace, int64_t first,
                          int count) {
    const nz_contraction *c = f->c;
    const nz_conv_shape *shape = f->shape;
    const int64_t *strides = c->result->strides, *factor_strides = c->convolution->factor_strides;
    const double input_scale =
        nz_get_factor(c->factors[c->input_side], workspace->item * factor_strides[0]) *
        f->input_lsb;
    nz_feature_group row_group = {count, .feature_stride = strides[shape->output.feature],
                                  .column_stride = strides[shape->output.spatial[1]]};
    for (int i = 0; i < count; i++) {
        double factor = nz_get_factor(c->factors[!c->input_side], (first + i) * factor_strides[1]);
        row_group.scales[i] = input_scale * (factor * f->kernel_lsb);
        row_group.biases[i] = nz_get_bias(c->bias, first + i);
    }
    double *out =
        c->out + workspace->item * strides[shape->output.batch] + first * row_group.feature_stride;
    for (const output_segment *s = workspace->segments;
         s < workspace->segments + workspace->segment_count; s++)
        NZ_PICK_VARIANT(nz_winograd_loops)
            ->finish(&row_group, (const double *)workspace->sums + s->start, s->count,
                     out + s->offset);
}

static void run_feature_group(const winograd_layout *f, tile_workspace *workspace,
                              int64_t feature) {
    const nz_winograd_kernels *loops = NZ_PICK_VARIANT(nz_winograd_loops);
    const nz_int16_kernels *products = NZ_PICK_VARIANT(nz_int16_loops);
    nz_row_group_product p = {.row_count = (int)NZ_MIN(NZ_ROW_GROUP, f->features - feature),
                              .column_count = workspace->tile_count,
                              .words = f->words};
    for (int pass = 0; pass < f->plan->pass_count; pass++) {
        for (int i = 0; i < NZ_TILE_PRODUCTS; i++) {
            p.rows = get_kernel_factors(f, pass, feature, i);
            p.columns = get_input_factors(f, workspace, pass, i);
            products->multiply_wrapping(&p, workspace->products[i], NZ_TILES_PER_TASK);
        }
        for (ptrdiff_t row = 0; row < p.row_count; row++)
            loops->inverse_transform(workspace->products[0] + row * NZ_TILES_PER_TASK,
                                     NZ_COUNT(workspace->products[0]), f->plan->passes[pass].weight,
                                     pass > 0, workspace->sums[row]);
    }
    store_outputs(f, workspace, feature, p.row_count);
}

/* A task is a group of one batch item's tiles, for one of `parts` ranges of the features. */
static void run_task(const winograd_layout *f, int64_t task, int64_t parts,
                     tile_workspace *workspace) {
    const int64_t groups = nz_ceil_div(f->tiles, NZ_TILES_PER_TASK), part = task % parts;
    const int64_t item = workspace->item = task / parts / groups,
                  first = task / parts % groups * NZ_TILES_PER_TASK;
    workspace->tile_count = (int)NZ_MIN(NZ_TILES_PER_TASK, f->tiles - first);
    find_output_segments(f, first, workspace);
    for (int pass = 0; pass < f->plan->pass_count; pass++)
        for (int word = 0; word < f->words; word++)
            NZ_PICK_VARIANT(nz_winograd_loops)
                ->transform(
                    &f->image, get_planes(f, pass, item, word) + first, get_factor_size(f),
                    nz_offset_words(get_input_factors(f, workspace, pass, 0), 0, word).data);
    const int64_t row_group_count = nz_ceil_div(f->features, NZ_ROW_GROUP);
    for (int64_t row_group = row_group_count * part / parts;
         row_group < row_group_count * (part + 1) / parts; row_group++)
        run_feature_group(f, workspace, row_group * NZ_ROW_GROUP);
}

nz_status nz_run_winograd(const nz_contraction *c, const nz_contraction_plan *plan,
                          bool *is_rejected, nz_error *error) {
    winograd_layout layout = make_layout(c, plan), *f = &layout;
    const int64_t passes = plan->pass_count,
                  groups = f->items * nz_ceil_div(f->tiles, NZ_TILES_PER_TASK);
    NZ_SCOPED(nz_buffer_cleanup)
    nz_word *factors = f->factors = nz_buffer_new(
        passes * nz_ceil_div(f->features, NZ_ROW_GROUP) * get_group_size(f), sizeof *factors);
    if (!factors)
        return nz_out_of_memory(error);
    if ((*is_rejected = !transform_kernel(f)))
        return NZ_OK;
    const int thread_count = nz_get_thread_count();
    const int64_t parts =
        NZ_MIN(nz_ceil_div((int64_t)2 * thread_count, groups), f->features / MIN_FEATURES_PER_TASK);
    const size_t bytes_per_thread =
        sizeof(tile_workspace) +
        sizeof(nz_word) * (size_t)(passes * NZ_TILE_PRODUCTS * get_factor_size(f));
    /* The last tiles read past their planes, into words that affect no output. */
    NZ_SCOPED(nz_buffer_cleanup)
    nz_word *planes = nz_buffer_new(
        passes * f->items * f->words * 4 * f->image.plane + NZ_TILES_PER_TASK + 1, sizeof *planes);
    NZ_SCOPED(nz_buffer_cleanup) char *workspaces = nz_buffer_new(thread_count, bytes_per_thread);
    if (!planes || !workspaces)
        return nz_out_of_memory(error);
    f->planes = planes;
    const int64_t word_groups = nz_ceil_div(f->words, WORDS_PER_TASK);
    NZ_PARALLEL_FOR (task, f->items * word_groups, true)
        deinterleave_words(f, task / word_groups, task % word_groups * WORDS_PER_TASK);
    NZ_PARALLEL (thread_count) {
        NZ_FOR_TASKS (task, groups * parts, NZ_GUIDED)
            run_task(
                f, task, parts,
                (tile_workspace *)(workspaces + (size_t)this_thread->index * bytes_per_thread));
    }
    return nz_check_interrupt(error);
}
