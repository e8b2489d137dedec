#include "plan/contraction.h"

int64_t nz_loops_size(const nz_loops *loops) {
    int64_t size = 1;
    for (int i = 0; i < loops->count; i++)
        size *= loops->at[i].size;
    return size;
}

int64_t nz_count_vectors(const nz_contraction *c, int side) {
    return nz_loops_size(&c->batch) * nz_loops_size(&c->vectors[side]);
}

bool nz_has_overlapping_vectors(const nz_contraction *c, int side) {
    return nz_count_vectors(c, side) > 2 * c->values[side].count / nz_loops_size(&c->terms);
}

static bool can_coalesce(const nz_loop *outer, const nz_loop *inner) {
    for (int array = 0; array < NZ_ARRAYS; array++)
        if (outer->stride[array] != inner->stride[array] * inner->size)
            return false;
    return true;
}

void nz_loops_coalesce(nz_loops *loops, int array) {
    for (int i = 1; i < loops->count; i++) {
        nz_loop loop = loops->at[i];
        int index = i;
        for (; index > 0 && loops->at[index - 1].stride[array] < loop.stride[array]; index--)
            loops->at[index] = loops->at[index - 1];
        loops->at[index] = loop;
    }
    int kept = 0;
    for (int i = 0; i < loops->count; i++) {
        nz_loop loop = loops->at[i];
        if (kept > 0 && can_coalesce(&loops->at[kept - 1], &loop))
            loop.size *= loops->at[--kept].size;
        loops->at[kept++] = loop;
    }
    loops->count = kept;
}

static void add_loop(nz_loops *loops, nz_loop loop) {
    if (loop.size != 1)
        loops->at[loops->count++] = loop;
}

void nz_add_output_loop(nz_contraction *c, nz_loop loop) {
    bool in_a = loop.stride[NZ_A] != 0, in_b = loop.stride[NZ_B] != 0;
    add_loop(in_a && in_b ? &c->batch : &c->vectors[in_b ? NZ_B : NZ_A], loop);
}

void nz_add_term_loop(nz_contraction *c, nz_loop loop) {
    add_loop(&c->terms, loop);
}

#define SWAP(x, y)                                                                                 \
    do {                                                                                           \
        typeof(x) kept = (x);                                                                      \
        (x) = (y);                                                                                 \
        (y) = kept;                                                                                \
    } while (0)

static void swap_sides(nz_contraction *c) {
    SWAP(c->values[NZ_A], c->values[NZ_B]);
    SWAP(c->bit_ranges[NZ_A], c->bit_ranges[NZ_B]);
    SWAP(c->block_scales[NZ_A], c->block_scales[NZ_B]);
    c->input_side = !c->input_side;
    SWAP(c->factors[NZ_A], c->factors[NZ_B]);
    SWAP(c->vectors[NZ_A], c->vectors[NZ_B]);
    nz_loops *all[] = {&c->batch, &c->vectors[NZ_A], &c->vectors[NZ_B], &c->terms};
    for (int group = 0; group < NZ_COUNT(all); group++)
        for (int i = 0; i < all[group]->count; i++) {
            int64_t *stride = all[group]->at[i].stride;
            SWAP(stride[NZ_A], stride[NZ_B]);
            SWAP(stride[NZ_A_FACTOR], stride[NZ_B_FACTOR]);
        }
}

static int64_t get_min_output_stride(const nz_loops *loops) {
    return loops->count ? loops->at[loops->count - 1].stride[NZ_OUT] : INT64_MAX;
}

/* Makes the columns the side with the smallest output stride, and orders the terms by the larger
 * operand's strides. */
void nz_arrange_loops(nz_contraction *c) {
    nz_loops_coalesce(&c->batch, NZ_OUT);
    nz_loops_coalesce(&c->vectors[NZ_A], NZ_OUT);
    nz_loops_coalesce(&c->vectors[NZ_B], NZ_OUT);
    if (get_min_output_stride(&c->vectors[NZ_A]) < get_min_output_stride(&c->vectors[NZ_B]))
        swap_sides(c);
    nz_loops_coalesce(&c->terms, c->values[NZ_A].count >= c->values[NZ_B].count ? NZ_A : NZ_B);
}
