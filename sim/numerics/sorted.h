/* A tensor's sorted values, in host or device memory, and the rank and prefix-sum queries of a
 * codebook fit. The results are integers, so they are the same on every back end. */
#ifndef NZ_NUMERICS_SORTED_H
#define NZ_NUMERICS_SORTED_H

#include "base/host_device.h"

#include <float.h>
#include <math.h>
#include <string.h>

constexpr int NZ_KEYS_PER_PREFIX_SUM = 16;

/* There is one more than complete groups, so that a position after the last key has one too. */
NZ_HOST_DEVICE int64_t nz_count_prefix_sums(int64_t key_count) {
    return key_count / NZ_KEYS_PER_PREFIX_SUM + 1;
}

/* An order-preserving integer key of the binary32 value. Non-finite values sort last. */
NZ_HOST_DEVICE uint32_t nz_make_sort_key(double value) {
    double clamped = value < -(double)FLT_MAX ? -(double)FLT_MAX : value;
    float rounded = (float)(clamped > (double)FLT_MAX ? (double)FLT_MAX : clamped) + 0.0F;
    uint32_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    return !(fabs(value) <= DBL_MAX) ? UINT32_MAX : (bits >> 31) ? ~bits : bits | 1U << 31;
}

typedef struct {
    uint32_t *keys;
    uint64_t *sums; /* entry i sums the first i * NZ_KEYS_PER_PREFIX_SUM keys, modulo 2^64 */
    int64_t count;  /* not 0 */
} nz_sorted_keys;

/* A position between two sorted keys. A query sets `index`; or sets it to -1, and sets `before` to
 * the largest key that is to precede the position. */
typedef struct {
    int64_t index;
    uint64_t sum;           /* of all the keys before it */
    uint32_t before, after; /* the adjacent keys; both are the same at either end */
} nz_sorted_position;

NZ_HOST_DEVICE nz_sorted_position nz_find_sorted_position(const nz_sorted_keys *sorted,
                                                          nz_sorted_position query) {
    int64_t index = query.index < 0 ? 0 : query.index;
    for (int64_t high = query.index < 0 ? sorted->count : index; index < high;) {
        int64_t middle = index + (high - index) / 2;
        if (sorted->keys[middle] <= query.before)
            index = middle + 1;
        else
            high = middle;
    }
    nz_sorted_position position = {index, sorted->sums[index / NZ_KEYS_PER_PREFIX_SUM],
                                   sorted->keys[index - (index > 0)],
                                   sorted->keys[index - (index == sorted->count)]};
    for (int64_t i = index - index % NZ_KEYS_PER_PREFIX_SUM; i < index; i++)
        position.sum += sorted->keys[i];
    return position;
}

#endif
