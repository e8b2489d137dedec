/* Out-of-core contractions, which do not fit in GPU memory. The host gathers each tile's rows and
 * columns, so that a tile is compact for any strides, and scatters its outputs. */
#include "base/memory.h"
#include "base/parallel.h"
#include "cuda/launch/contract.h"
#include "cuda/runtime/gpu.h"

typedef struct {
    const nz_contraction *c;
    nz_extents first, size;
    void *host; /* a staging buffer for any one of a tile's arrays */
    int64_t *column_offsets;
    void *device[NZ_ARRAYS];
    int64_t *output_indices; /* in device memory; nullptr unless sums are simulated */
} out_of_core_state;

/* A tile's array is a matrix. It has a row for each batch item and vector of side `array % 2`, or
 * for the outputs and the bias, of NZ_A. */
static int get_row_side(int array) {
    return array < NZ_OUT ? array % 2 : NZ_A;
}

static int64_t count_columns(nz_extents shape, int array) {
    return array <= NZ_B ? shape.terms : array < NZ_OUT ? 1 : shape.vectors[NZ_B];
}

static int64_t count_elements(nz_extents shape, int array) {
    return shape.items * shape.vectors[get_row_side(array)] * count_columns(shape, array);
}

static int64_t count_bytes(const nz_contraction *c, nz_extents shape, int array) {
    const nz_values values = nz_get_array(c, array);
    return values.data ? count_elements(shape, array) * (values.is_f64 ? 8 : 4) : 0;
}

static int64_t get_tile_bytes(const void *c, nz_extents shape) {
    int64_t bytes = count_bytes(c, shape, NZ_OUT); /* for the output indices */
    for (int array = 0; array < NZ_ARRAYS; array++)
        bytes += count_bytes(c, shape, array);
    return bytes;
}

static int64_t get_offset(const nz_loops *loops, int64_t index, int array) {
    nz_position at = {};
    nz_loops_locate(loops, index, &at);
    return at.in[array];
}

typedef enum { GATHER_VALUES, GATHER_INDICES, SCATTER_OUTPUTS } copy_kind;

/* Copies between the tile's part of an array and the staging buffer. */
static void copy_tile(const out_of_core_state *state, int array, copy_kind kind) {
    const nz_contraction *c = state->c;
    const nz_values values = nz_get_array(c, array);
    const int side = get_row_side(array);
    const int64_t vectors = state->size.vectors[side], columns = count_columns(state->size, array);
    const int64_t rows = state->size.items * vectors, first_index = nz_get_first_output_index(c);
    for (int64_t i = 0; i < columns; i++)
        state->column_offsets[i] =
            array < NZ_OUT ? get_offset(&c->terms, i, array)
                           : get_offset(&c->vectors[NZ_B], state->first.vectors[NZ_B] + i, array);
    NZ_PARALLEL_FOR (row, rows, rows * columns > 1 << 16) {
        const int64_t start =
            get_offset(&c->batch, state->first.items + row / vectors, array) +
            get_offset(&c->vectors[side], state->first.vectors[side] + row % vectors, array);
        for (int64_t column = 0, i = row * columns; column < columns; column++, i++) {
            const int64_t offset = start + state->column_offsets[column];
            if (kind == SCATTER_OUTPUTS)
                c->out[offset] = ((const double *)state->host)[i];
            else if (kind == GATHER_INDICES)
                ((int64_t *)state->host)[i] = first_index + offset;
            else if (values.is_f64)
                ((double *)state->host)[i] = ((const double *)values.data)[offset];
            else
                ((float *)state->host)[i] = ((const float *)values.data)[offset];
        }
    }
}

static void upload_tile(const out_of_core_state *state) {
    for (int array = 0; array < NZ_ARRAYS; array++) {
        const int64_t bytes = count_bytes(state->c, state->size, array);
        const bool is_current =
            (array == NZ_A || array == NZ_A_FACTOR) && state->first.vectors[NZ_B] > 0;
        void *destination = array == NZ_OUT ? state->output_indices : state->device[array];
        if (bytes == 0 || is_current || !destination)
            continue;
        copy_tile(state, array, array == NZ_OUT ? GATHER_INDICES : GATHER_VALUES);
        nz_gpu_upload(destination, state->host, bytes);
    }
}

static void run_tile(const out_of_core_state *state, nz_contraction_plan plan) {
    nz_contraction tile = *state->c;
    const nz_extents size = state->size, first = state->first;
    tile.result = &(nz_tensor){.data = state->device[NZ_OUT], .on_device = true};
    tile.out = state->device[NZ_OUT];
    tile.bias.data = state->device[NZ_OUT_BIAS];
    tile.batch = (nz_loops){1, {{.size = size.items}}};
    tile.terms = (nz_loops){1, {{size.terms, {[NZ_A] = 1, [NZ_B] = 1}}}};
    for (int array = 0; array < NZ_ARRAYS; array++)
        tile.batch.at[0].stride[array] = count_elements(size, array) / size.items;
    for (int side = NZ_A; side <= NZ_B; side++) {
        tile.values[side].data = state->device[side];
        tile.factors[side] = state->device[NZ_A_FACTOR + side];
        tile.vectors[side] = (nz_loops){1, {{.size = size.vectors[side]}}};
        int64_t *stride = tile.vectors[side].at[0].stride;
        stride[side] = size.terms;
        stride[NZ_A_FACTOR + side] = 1;
        stride[NZ_OUT] = stride[NZ_OUT_BIAS] = side == NZ_A ? size.vectors[NZ_B] : 1;
        if (plan.vector_ranges[side])
            plan.vector_ranges[side] +=
                first.items * nz_loops_size(&state->c->vectors[side]) + first.vectors[side];
    }
    nz_contract_in_core(&tile, &plan, state->output_indices);
}

static void free_state(out_of_core_state *state) {
    for (int array = 0; array < NZ_ARRAYS; array++)
        nz_gpu_free(state->device[array]);
    nz_gpu_free(state->output_indices);
    nz_buffer_free(state->column_offsets);
    nz_buffer_free(state->host);
}

nz_status nz_contract_out_of_core(const nz_contraction *c, const nz_contraction_plan *plan,
                                  nz_error *error) {
    const nz_extents extents = nz_make_tiling(c).extents;
    const nz_extents shape = nz_shrink_to_workspace(extents, false, get_tile_bytes, c);
    NZ_SCOPED(free_state) out_of_core_state state = {.c = c};
    int64_t max_bytes = 0;
    for (int array = 0; array < NZ_ARRAYS; array++) {
        const int64_t bytes = count_bytes(c, shape, array);
        state.device[array] = bytes > 0 ? nz_gpu_new(bytes, 1) : nullptr;
        max_bytes = NZ_MAX(max_bytes, bytes);
    }
    if (c->simulation)
        state.output_indices = nz_gpu_new(count_elements(shape, NZ_OUT), sizeof(int64_t));
    NZ_TRY(nz_take_device_status(error));
    state.host = nz_buffer_new(max_bytes, 1);
    state.column_offsets = nz_buffer_new(NZ_MAX(shape.terms, shape.vectors[NZ_B]), sizeof(int64_t));
    if (!state.host || !state.column_offsets)
        return nz_out_of_memory(error);
    while (nz_next_tile_extents(extents, shape, &state.first, &state.size)) {
        upload_tile(&state);
        run_tile(&state, *plan);
        nz_gpu_download(state.host, state.device[NZ_OUT], count_bytes(c, state.size, NZ_OUT));
        copy_tile(&state, NZ_OUT, SCATTER_OUTPUTS);
    }
    return nz_take_device_status(error);
}
