/* The GPU's register-resident access to a tensor. A thread loads vectors of eight values with
 * 16-byte loads and keeps them in registers, and a group of threads shares each run: the
 * consecutive values of a block. */
#ifndef NUMZOO_DEVICE_VECTORS_H
#define NUMZOO_DEVICE_VECTORS_H

#include "calibration.h"
#include "float_types.h"

constexpr int NZ_VECTOR_SIZE = 8;       /* values */
constexpr int NZ_VECTOR_ALIGNMENT = 16; /* bytes */
constexpr int NZ_VECTORS_PER_THREAD = 2;

/* The vectors from `first_vector` on are divided into rows, and each row into runs. The last run of
 * a row, and the last row, may be short. */
typedef struct {
    const void *x;
    nz_float_type type;
    int64_t first_vector, end_vector, vectors_per_row;
    uint32_t run_count, runs_per_row;
    uint32_t rows_per_block; /* NZ_ALL_ROWS if the tensor has no blocks, or one */
    int vectors_per_run;
    int lane_bits; /* 2^lane_bits threads share a run */
} nz_vector_layout;

constexpr uint32_t NZ_ALL_ROWS = UINT32_MAX;

#ifdef NZ_KERNELS
typedef struct {
    float at[NZ_VECTOR_SIZE];
} nz_vector;

typedef struct {
    alignas(NZ_VECTOR_ALIGNMENT) uint32_t at[4];
} nz_four_words;

/* A vector as it is stored. The 16-bit types fill only `low`. */
typedef struct {
    nz_four_words low, high;
} nz_packed_vector;

NZ_DEVICE nz_packed_vector nz_load_packed_vector(const nz_vector_layout *layout, int64_t index,
                                                 bool exists) {
    const bool is_f32 = layout->type == NZ_TYPE_F32;
    const nz_four_words *address = (const nz_four_words *)layout->x + (index << is_f32);
    nz_packed_vector packed = {};
    if (exists)
        packed.low = NZ_READ(address);
    if (exists && is_f32)
        packed.high = NZ_READ(address + 1);
    return packed;
}

NZ_DEVICE nz_vector nz_unpack_vector(nz_float_type type, nz_packed_vector packed) {
    nz_vector vector;
    if (type == NZ_TYPE_F32) {
        memcpy(&vector, &packed, sizeof vector);
    } else if (type == NZ_TYPE_BF16) {
        NZ_UNROLLED
        for (int k = 0; k < NZ_VECTOR_SIZE; k++)
            vector.at[k] = nz_widen_bfloat16(packed.low.at[k / 2] >> 16 * (k % 2));
    } else {
        NZ_UNROLLED
        for (int k = 0; k < NZ_VECTOR_SIZE; k++)
            vector.at[k] = nz_widen_binary16(packed.low.at[k / 2] >> 16 * (k % 2));
    }
    return vector;
}

NZ_DEVICE nz_vector nz_load_vector(const nz_vector_layout *layout, int64_t index) {
    return nz_unpack_vector(layout->type, nz_load_packed_vector(layout, index, true));
}

/* NaN is ignored, and an infinity is not. */
NZ_DEVICE float nz_get_max_abs(nz_vector vector) {
    float max_abs = 0;
    NZ_UNROLLED
    for (int k = 0; k < NZ_VECTOR_SIZE; k++)
        max_abs = fmaxf(max_abs, fabsf(vector.at[k]));
    return max_abs;
}

NZ_DEVICE float nz_get_finite_max_abs(nz_vector vector) {
    const float max_abs = nz_get_max_abs(vector);
    if (max_abs <= FLT_MAX)
        return max_abs;
    NZ_UNROLLED
    for (int k = 0; k < NZ_VECTOR_SIZE; k++)
        vector.at[k] = fabsf(vector.at[k]) <= FLT_MAX ? vector.at[k] : 0;
    return nz_get_max_abs(vector);
}

NZ_DEVICE uint32_t nz_narrow_pair(nz_float_type type, float low, float high) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    uint32_t pair;
    if (type == NZ_TYPE_BF16)
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
#else
    return type == NZ_TYPE_BF16 ? nz_narrow_to_bfloat16(low) | nz_narrow_to_bfloat16(high) << 16
                                : nz_narrow_to_binary16(low) | nz_narrow_to_binary16(high) << 16;
#endif
}

NZ_DEVICE void nz_store_vector(void *out, nz_float_type type, int64_t index, nz_vector vector) {
    if (type != NZ_TYPE_F32) {
        nz_four_words words;
        NZ_UNROLLED
        for (int k = 0; k < NZ_VECTOR_SIZE; k += 2)
            words.at[k / 2] = nz_narrow_pair(type, vector.at[k], vector.at[k + 1]);
        ((nz_four_words *)out)[index] = words;
    } else {
        nz_packed_vector packed;
        memcpy(&packed, &vector, sizeof packed);
        ((nz_packed_vector *)out)[index] = packed;
    }
}

/* A thread's part of a run: the vectors first, first + step, and so on. */
typedef struct {
    int64_t first;
    int step, remaining; /* `remaining` counts the run's vectors from `first` on */
    nz_vector held[NZ_VECTORS_PER_THREAD]; /* the first of them; zeros past the run's end */
} nz_thread_vectors;

NZ_DEVICE void nz_load_held_vectors(const nz_vector_layout *layout, nz_thread_vectors *own) {
    nz_packed_vector packed[NZ_VECTORS_PER_THREAD];
    NZ_UNROLLED
    for (int i = 0; i < NZ_VECTORS_PER_THREAD; i++)
        packed[i] = nz_load_packed_vector(layout, own->first + i * own->step,
                                          i * own->step < own->remaining);
    NZ_UNROLLED
    for (int i = 0; i < NZ_VECTORS_PER_THREAD; i++)
        own->held[i] = nz_unpack_vector(layout->type, packed[i]);
}

NZ_DEVICE nz_thread_vectors nz_load_thread_vectors(const nz_vector_layout *layout,
                                                   nz_thread_group group) {
    nz_thread_vectors own;
    const uint32_t run = (uint32_t)(group.first + group.group_index);
    const uint32_t row = layout->runs_per_row > 1 ? run / layout->runs_per_row : run;
    const int64_t column = (int64_t)(run - row * layout->runs_per_row) * layout->vectors_per_run;
    const int64_t start = layout->first_vector + row * layout->vectors_per_row + column;
    const int64_t in_row = layout->vectors_per_row - column, in_tensor = layout->end_vector - start;
    const int64_t available = in_row < in_tensor ? in_row : in_tensor;
    own.first = start + group.lane;
    own.step = group.lanes;
    own.remaining =
        (available < layout->vectors_per_run ? (int)available : layout->vectors_per_run) -
        group.lane;
    nz_load_held_vectors(layout, &own);
    return own;
}

/* The index of the block that contains the group's run. */
NZ_DEVICE uint32_t nz_get_run_block(const nz_vector_layout *layout, nz_thread_group group) {
    const uint32_t run = (uint32_t)(group.first + group.group_index);
    if (layout->rows_per_block == 1)
        return run;
    return run / layout->runs_per_row / layout->rows_per_block * layout->runs_per_row +
           run % layout->runs_per_row;
}

/* Loads the thread's next vectors. Returns false if it has no more. */
NZ_DEVICE bool nz_advance_thread_vectors(const nz_vector_layout *layout, nz_thread_vectors *own) {
    own->remaining -= NZ_VECTORS_PER_THREAD * own->step;
    if (own->remaining <= 0)
        return false;
    own->first += NZ_VECTORS_PER_THREAD * own->step;
    nz_load_held_vectors(layout, own);
    return true;
}

/* The vectors that do not fit the registers are read here, and again from the cache afterwards. */
NZ_DEVICE float nz_find_thread_maximum(const nz_vector_layout *layout,
                                       const nz_thread_vectors *own) {
    float maximum = fmaxf(nz_get_finite_max_abs(own->held[0]), nz_get_finite_max_abs(own->held[1]));
    NZ_ROLLED
    for (int i = NZ_VECTORS_PER_THREAD * own->step; i < own->remaining; i += own->step)
        maximum = fmaxf(maximum, nz_get_finite_max_abs(nz_load_vector(layout, own->first + i)));
    return maximum;
}
#endif

#endif
