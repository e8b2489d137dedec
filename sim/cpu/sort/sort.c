#include "cpu/sort/sort.h"

#include "base/memory.h"
#include "base/scope.h"
#include "tensor/tensor.h"

constexpr int DIGIT_BITS = 11;

/* The condition of a serial loop over `count` keys. */
static bool has_key_at(int64_t index, int64_t count) {
    constexpr int64_t KEYS_PER_POLL = 1 << 16;
    return index < count && (index % KEYS_PER_POLL != 0 || !nz_is_interrupted());
}

/* LSD radix sort in three passes, with the result in `to`. A comparison sort takes ten times as
 * long. */
static void sort_keys(uint32_t *from, uint32_t *to, int64_t count) {
    for (int shift = 0; shift < 32; shift += DIGIT_BITS) {
        int64_t starts[(1 << DIGIT_BITS) + 1] = {};
        uint32_t mask = (1U << DIGIT_BITS) - 1, *previous = from;
        for (int64_t i = 0; has_key_at(i, count); i++)
            starts[(from[i] >> shift & mask) + 1]++;
        for (uint32_t digit = 0; digit < mask; digit++)
            starts[digit + 1] += starts[digit];
        for (int64_t i = 0; has_key_at(i, count); i++)
            to[starts[from[i] >> shift & mask]++] = from[i];
        from = to;
        to = previous;
    }
}

nz_status nz_cpu_sort_values(const nz_tensor *x, const nz_sorted_keys *sorted, nz_error *error) {
    const int64_t count = sorted->count;
    NZ_SCOPED(nz_buffer_cleanup) uint32_t *unsorted = nz_buffer_new(count, sizeof *unsorted);
    if (!unsorted)
        return nz_out_of_memory(error);
    for (int64_t i = 0; has_key_at(i, count); i++)
        unsorted[i] = nz_make_sort_key(nz_dense_at(x, i));
    sort_keys(unsorted, sorted->keys, count);
    NZ_TRY(nz_check_interrupt(error));
    uint64_t sum = 0;
    for (int64_t i = 0; i <= count; i++) {
        if (i % NZ_KEYS_PER_PREFIX_SUM == 0)
            sorted->sums[i / NZ_KEYS_PER_PREFIX_SUM] = sum;
        sum += i < count ? sorted->keys[i] : 0;
    }
    return NZ_OK;
}

nz_status nz_cpu_find_sorted_positions(const nz_sorted_keys *sorted, nz_sorted_position *positions,
                                       int64_t count, nz_error *) {
    for (int64_t i = 0; i < count; i++)
        positions[i] = nz_find_sorted_position(sorted, positions[i]);
    return NZ_OK;
}
