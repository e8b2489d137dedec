#include "numerics/row_errors.h"

#include "base/memory.h"
#include "numerics/binned_sum.h"
#include "numerics/median.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

struct nz_split_row {
    nz_binned_sum signal, noise;
    int64_t length; /* of the segments added so far */
};

enum { UNINITIALIZED, UNLOCKED, LOCKED };

/* Energies and their ratios can exceed binary64's range. Beyond 2^±960 they are stored on a
 * logarithmic scale, which keeps their order. Safe energies and their ratios lie within it. */
static constexpr int linear_exponent = 960;
static constexpr double linear_limit = 0x1p960;

static double compress_range(long double value) {
    if (value > linear_limit)
        return (double)(log2l(value) / linear_exponent * linear_limit);
    if (value < 1 / linear_limit && value > 0)
        return (double)(-linear_exponent / log2l(value) / linear_limit);
    return (double)value;
}

static long double expand_range(double stored) {
    if (stored > linear_limit)
        return exp2l((long double)stored / linear_limit * linear_exponent);
    if (stored < 1 / linear_limit && stored > 0)
        return exp2l(-linear_exponent / ((long double)stored * linear_limit));
    return stored;
}

nz_status nz_init_row_errors(const nz_tensor *shape, nz_row_errors *rows, nz_error *error) {
    rows->row_length = shape->rank > 0 ? NZ_MAX(shape->shape[shape->rank - 1], 1) : 1;
    rows->row_count = nz_tensor_count(shape) / rows->row_length;
    rows->ratios = nz_buffer_new(rows->row_count, sizeof *rows->ratios);
    rows->histogram =
        nz_buffer_new(nz_get_median_bin_count(rows->row_count), sizeof *rows->histogram);
    /* Short rows are many and seldom split, so their entries are not cleared. */
    const size_t entry_count = (rows->row_length > 1 ? (size_t)rows->row_count : 0) + 1;
    rows->split_rows = reallocarray(nullptr, entry_count, sizeof *rows->split_rows);
    rows->split_states = calloc(entry_count, sizeof *rows->split_states);
    return rows->ratios && rows->histogram && rows->split_rows && rows->split_states
               ? NZ_OK
               : nz_out_of_memory(error);
}

void nz_free_row_errors(nz_row_errors *rows) {
    nz_buffer_free(rows->ratios);
    nz_buffer_free(rows->histogram);
    free(rows->split_rows);
    free((void *)rows->split_states);
}

/* Adds the cursor's segments to those of other cursors. If that completes the row, the cursor
 * receives its sums. */
static void merge_split_row(nz_row_cursor *cursor, int64_t row) {
    nz_split_row *split = &cursor->rows->split_rows[row];
    _Atomic uint8_t *state = &cursor->rows->split_states[row];
    uint8_t previous_state;
    while ((previous_state = atomic_exchange_explicit(state, LOCKED, memory_order_acquire)) ==
           LOCKED)
        sched_yield();
    if (previous_state == UNINITIALIZED)
        *split = (nz_split_row){};
    nz_add_to_binned_sum(&split->signal, cursor->signal);
    nz_add_to_binned_sum(&split->noise, cursor->noise);
    cursor->length = split->length += cursor->length;
    atomic_store_explicit(state, UNLOCKED, memory_order_release);
    if (cursor->length == cursor->rows->row_length) {
        cursor->signal = nz_read_binned_sum(&split->signal);
        cursor->noise = nz_read_binned_sum(&split->noise);
    }
}

static void close_cursor_row(nz_row_cursor *cursor) {
    nz_row_errors *rows = cursor->rows;
    const int64_t row = rows->first_row + cursor->row;
    if (cursor->length > 0 && cursor->length < rows->row_length)
        merge_split_row(cursor, row);
    if (cursor->length == rows->row_length) {
        rows->ratios[row] = cursor->signal > 0 ? compress_range(cursor->signal / cursor->noise)
                                               : NZ_NO_SIGNAL_RATIO;
        cursor->max_signal = NZ_MAX(cursor->max_signal, compress_range(cursor->signal));
    }
    cursor->length = 0;
    cursor->signal = cursor->noise = 0;
}

void nz_add_row_segment(nz_row_cursor *cursor, int64_t row, int64_t length, long double signal,
                        long double noise) {
    if (row != cursor->row)
        close_cursor_row(cursor);
    cursor->row = row;
    cursor->length += length;
    cursor->signal += signal;
    cursor->noise += noise;
}

void nz_flush_row_cursor(nz_row_cursor *cursor) {
    if (!cursor->rows)
        return;
    close_cursor_row(cursor);
    double shared = cursor->rows->max_signal;
    while (shared < cursor->max_signal &&
           !atomic_compare_exchange_weak(&cursor->rows->max_signal, &shared, cursor->max_signal))
        continue;
}

nz_row_stats nz_finish_row_stats(nz_row_errors *rows, const nz_stats *stats) {
    nz_row_stats result = {NAN, NAN};
    double middle[2];
    if (!nz_find_middle_values(rows->ratios, rows->row_count, rows->histogram, middle))
        return result;
    const long double low = log10l(expand_range(middle[0])), high = log10l(expand_range(middle[1]));
    result.median_sqnr_db = (double)(10 * (isinf(low) ? low : (low + high) / 2));
    if (rows->row_count > 1)
        result.max_energy_fraction =
            (double)fminl(expand_range(rows->max_signal) /
                              ((long double)stats->rms * stats->rms * (long double)stats->scored),
                          1);
    return result;
}
