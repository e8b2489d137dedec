/* The integer GEMM: 16-bit operands, 32-bit partial sums and binary64 totals. */
#include "cpu/gemm/worker.h"

static int count_current_words(const nz_worker *worker) {
    return (int)nz_ceil_div(worker->terms[NZ_A].count, 2);
}

/* Whether the panels are narrowed to 8 bits. A whole panel's sums then fit 32 bits. */
static bool uses_bytes(const nz_contraction_plan *plan) {
    return NZ_PICK_VARIANT(nz_int16_loops)->prefers_bytes && plan->pass_count == 1 &&
           plan->digits[NZ_A] == 1 && plan->digits[NZ_B] == 1;
}

/* Panel buffer 0 is scratch memory for transposing, and each pass has one more for each side. */
static void pack_side(nz_worker *worker, int side) {
    const nz_packing_kernels *loops = NZ_PICK_VARIANT(nz_packing_loops);
    const nz_panel panel = nz_get_current_panel(worker, side);
    const bool transposes = side == NZ_B && !nz_packs_across(&panel);
    float scales[NZ_MAX_OFFSETS];
    for (int i = 0; i < panel.vectors->count; i++)
        scales[i] = 1 / (float)worker->bit_ranges[side][i].lsb;
    for (int pass = 0; pass < worker->plan->pass_count; pass++) {
        nz_word *destination = nz_get_panel_buffer(worker, 1 + 2 * pass + side);
        nz_words packed = loops->pack(&panel, scales, worker->plan->passes[pass].part,
                                      transposes ? nz_get_panel_buffer(worker, 0) : destination);
        if (transposes)
            packed = loops->transpose(packed, panel.vectors->count, count_current_words(worker),
                                      destination);
        if (uses_bytes(worker->plan))
            NZ_PICK_VARIANT(nz_int16_loops)
                ->narrow_words(packed, panel.vectors->count, count_current_words(worker),
                               side == NZ_B);
        worker->packed[side][pass] = packed;
    }
}

static void multiply_pass(const nz_worker *worker, int index, int row_group,
                          nz_row_group_product product) {
    const nz_int16_pass *pass = &worker->plan->passes[index];
    product.weight = pass->weight;
    product.rows = nz_offset_words(worker->packed[NZ_A][index], row_group, 0);
    product.columns = worker->packed[NZ_B][index];
    if (uses_bytes(worker->plan)) {
        product.words = (int)nz_ceil_div(count_current_words(worker), 2);
        product.initial_sums = nz_offset_words(product.columns, 0, product.words).data;
        NZ_PICK_VARIANT(nz_int16_loops)->multiply_bytes(&product);
        return;
    }
    for (int left = count_current_words(worker); left > 0; left -= product.words) {
        product.words = (int)NZ_MIN(pass->int32_terms / 2, left);
        NZ_PICK_VARIANT(nz_int16_loops)->multiply(&product);
        product.rows = nz_offset_words(product.rows, 0, product.words);
        product.columns = nz_offset_words(product.columns, 0, product.words);
        product.add = true;
    }
}

static void multiply_panels(nz_worker *worker, bool is_first, bool is_last) {
    const int rows = worker->vectors[NZ_A].count, pitch = worker->shape.vectors[NZ_B];
    for (int row_group = 0; row_group < rows; row_group += NZ_ROW_GROUP) {
        /* Row groups that are completed in one panel reuse one buffer, which stays in the cache. */
        const int64_t offset = is_first && is_last ? 0 : (int64_t)row_group * pitch;
        nz_row_group_product product = {.row_count = NZ_MIN(NZ_ROW_GROUP, rows - row_group),
                                        .column_count = worker->vectors[NZ_B].count,
                                        .sums = nz_get_tile_buffer(worker, 0) + offset,
                                        .pitch = pitch};
        for (int pass = 0; pass < worker->plan->pass_count; pass++) {
            product.add = !is_first || pass > 0;
            multiply_pass(worker, pass, row_group, product);
        }
        for (int row = 0; is_last && row < product.row_count; row++)
            nz_finish_tile_row(worker, row_group + row,
                               &(nz_sums){.high = product.sums + (int64_t)row * pitch});
    }
}

const nz_tiled_algorithm nz_int16_algorithm = {{{512, 192}, 1024}, sizeof(int16_t), 7, 1,
                                               pack_side,          multiply_panels};
