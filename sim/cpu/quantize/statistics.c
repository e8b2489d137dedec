#include "cpu/quantize/statistics.h"

/* Runs the fast loop. Adds nothing and returns false if a sum overflowed, or if a significant
 * square may have underflowed. */
static bool try_finite_values(const nz_scored_batch *scored, nz_totals *totals,
                              nz_energies *energies) {
    constexpr double tiny = 1 / NZ_MAX_SAFE_MAGNITUDE;
    nz_scores scores;
    nz_get_typed_kernels(scored->type)->sum_finite_errors(scored, &scores);
    const double *sum = scores.at, max_y = sum[NZ_SCORE_MAX_Y], max_d = sum[NZ_SCORE_MAX_D];
    *energies = (nz_energies){sum[NZ_SCORE_XX], sum[NZ_SCORE_CLIPPING] + sum[NZ_SCORE_UNDERFLOW] +
                                                    sum[NZ_SCORE_ROUNDING]};
    const bool is_in_range = scored->type == NZ_F32 || (max_y == 0 && max_d == 0) ||
                             (energies->signal > tiny * tiny && (max_y == 0 || max_y > tiny) &&
                              (max_d == 0 || max_d > tiny));
    if (!is_in_range || !isfinite(energies->signal + energies->noise + sum[NZ_SCORE_YY]))
        return false;
    nz_add_scores(totals, &scores);
    return true;
}

/* The totals of any values, without their count. */
static nz_totals score_any_values(const nz_scored_batch *scored, int start, int count) {
    const nz_typed_kernels *kernels = nz_get_typed_kernels(scored->type);
    nz_totals totals = {};
    nz_scores scores;
    nz_prescales prescales;
    kernels->sum_any_errors(scored, start, count, NZ_NO_PRESCALES, &scores);
    nz_add_scores(&totals, &scores);
    if (nz_choose_prescales(&totals, &prescales)) {
        totals = (nz_totals){};
        kernels->sum_any_errors(scored, start, count, prescales, &scores);
        nz_add_scores(&totals, &scores);
        nz_remove_prescales(&totals, prescales);
    }
    return totals;
}

nz_energies nz_score_batch(const nz_scored_batch *scored, nz_totals *totals) {
    nz_energies energies;
    totals->count += scored->batch->count;
    if (try_finite_values(scored, totals, &energies))
        return energies;
    /* References that are not finite, as in an attention mask, need only be counted. */
    alignas(64) double x[NZ_BATCH], levels[NZ_BATCH];
    const int unscored_count = nz_get_typed_kernels(scored->type)->zero_unscored(scored, x, levels);
    nz_batch batch = *scored->batch;
    batch.x = x;
    const nz_scored_batch finite = {scored->type, scored->traits, &batch, levels, scored->prefetch};
    if (unscored_count > 0 && try_finite_values(&finite, totals, &energies)) {
        totals->at[NZ_SCORE_UNSCORED] += unscored_count;
        return energies;
    }
    *totals = nz_sum_totals((nz_totals[]){*totals, score_any_values(scored, 0, batch.count)}, 2);
    return NZ_UNKNOWN_ENERGIES;
}

/* Sets entry `index` to what the other entries leave of `total`. Returns false if that is unknown,
 * or if the subtraction cancels more than 8 bits. */
static bool derive_energy(double total, int count, int index, double *energies) {
    double remainder = total;
    for (int i = 0; i < count; i++)
        remainder -= i == index ? 0 : energies[i];
    energies[index] = remainder;
    return remainder >= total * 0x1p-8;
}

/* Adds segments one at a time. Unless `are_safe`, it sums again those whose energies may be wrong.
 */
static void add_segments(nz_row_cursor *cursor, int64_t first_row, const nz_scored_batch *scored,
                         nz_segments segments, bool are_safe, const double *signals,
                         const double *noises) {
    for (int i = segments.first, start = segments.start; i < segments.first + segments.count;
         i++, start += segments.length) {
        if (are_safe || (nz_is_safe_energy(signals[i]) && nz_is_safe_energy(noises[i]))) {
            nz_add_row_segment(cursor, first_row + i, segments.length, signals[i], noises[i]);
        } else {
            const nz_totals totals = score_any_values(scored, start, segments.length);
            nz_add_row_segment(cursor, first_row + i, segments.length, totals.at[NZ_SCORE_XX],
                               nz_get_squared_error(&totals));
        }
    }
}

void nz_add_batch_to_rows(nz_row_cursor *cursor, int64_t start, const nz_scored_batch *scored,
                          nz_energies total) {
    const nz_row_errors *rows = cursor->rows;
    if (!rows)
        return;
    const nz_typed_kernels *kernels = nz_get_typed_kernels(scored->type);
    const int64_t first_row = start / rows->row_length;
    const int count = scored->batch->count, length = (int)NZ_MIN(rows->row_length, NZ_BATCH);
    const int head = (int)NZ_MIN(rows->row_length - start % rows->row_length, count);
    const int complete_count = (count - head) / length, tail = (count - head) % length;
    /* The batch's part of its first row, the complete rows after that, and what remains. */
    const nz_segments parts[] = {{0, head, 1, 0},
                                 {head, length, complete_count, 1},
                                 {count - tail, tail, tail > 0, 1 + complete_count}};
    const int segment_count = 1 + complete_count + (tail > 0);
    alignas(64) double signals[NZ_BATCH], noises[NZ_BATCH];

    /* The longest of a few segments is summed only if its energies do not follow from the total. */
    const nz_segments *longest = complete_count > 1 ? nullptr
                                                    : &parts[complete_count ? 1
                                                             : tail > head  ? 2
                                                                            : 0];
    bool are_safe = true;
    for (const nz_segments *part = parts; part < parts + NZ_COUNT(parts); part++)
        if (part != longest && part->count > 0)
            are_safe &= kernels->sum_energies(scored, *part, signals, noises);
    if (longest &&
        !(are_safe && derive_energy(total.signal, segment_count, longest->first, signals) &&
          derive_energy(total.noise, segment_count, longest->first, noises)))
        are_safe &= kernels->sum_energies(scored, *longest, signals, noises);

    for (const nz_segments *part = parts; part < parts + NZ_COUNT(parts); part++) {
        if (are_safe && part->count > 1) {
            const double max_signal =
                nz_kernels()->divide_energies(part->count, signals + 1, noises + 1,
                                              rows->ratios + rows->first_row + first_row + 1);
            cursor->max_signal = NZ_MAX(cursor->max_signal, max_signal);
        } else {
            add_segments(cursor, first_row, scored, *part, are_safe, signals, noises);
        }
    }
}
