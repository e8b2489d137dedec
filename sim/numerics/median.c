#include "numerics/median.h"

#include "numzoo/portable.h"

#include <gsl/gsl_statistics_double.h>

/* A bin is 1/16 of a binade. The bins of non-negative numbers order as the numbers do. */
static uint64_t get_bin(double value) {
    return nz_bits_of(value) >> 48;
}

/* Quickselect mispredicts a branch for most values, so a histogram first discards nearly all. */
bool nz_find_middle_values(double *values, int64_t count, int64_t *histogram, double middle[2]) {
    const size_t bin_count = (size_t)nz_get_median_bin_count(count);
    uint64_t first_bin = 0, last_bin = get_bin(INFINITY);
    int64_t total = 0, skipped_count = 0, kept_count = 0;
    if (bin_count > 0) {
        memset(histogram, 0, bin_count * sizeof *histogram);
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++)
            histogram[get_bin(values[i])]++;
        total = count - histogram[get_bin(-1)];
        while (total > 0 && skipped_count + histogram[first_bin] <= (total - 1) / 2)
            skipped_count += histogram[first_bin++];
        last_bin = first_bin;
        for (int64_t covered = skipped_count + histogram[last_bin];
             total > 0 && covered <= total / 2;)
            covered += histogram[++last_bin];
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        if (get_bin(values[i]) - first_bin <= last_bin - first_bin)
            values[kept_count++] = values[i];
    total = bin_count > 0 ? total : kept_count;
    for (int i = 0; total > 0 && i < 2; i++)
        middle[i] = gsl_stats_select(values, 1, (size_t)kept_count,
                                     (size_t)((total - 1 + i) / 2 - skipped_count));
    return total > 0;
}
