/* GSL's distributions, driven by Philox. Each chunk of the tensor has its own counter range, so
 * its values depend neither on the thread nor on how many samples earlier chunks rejected. */
#include "tensor/generate.h"

#include "base/parallel.h"
#include "numzoo/detail/random_words.h"
#include "tensor/tensor.h"

#include <gsl/gsl_randist.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

constexpr int CHUNK_SIZE = 1 << 16;
constexpr int BATCH_SIZE = 64;

typedef struct {
    uint64_t seed, stream;
    uint32_t chunk, batch_count;
    int remaining_count;
    uint32_t words[4 * BATCH_SIZE];
} philox_state;

static void refill_words(philox_state *generator) {
    uint64_t first =
        (uint64_t)generator->chunk << 32 | (uint32_t)(generator->batch_count++ * BATCH_SIZE);
    for (size_t i = 0; i < BATCH_SIZE; i++)
        nz_generate_philox_words(generator->seed, generator->stream, first + i,
                                 generator->words + 4 * i);
    generator->remaining_count = 4 * BATCH_SIZE;
}

static unsigned long generate_word(void *state) {
    philox_state *generator = state;
    if (generator->remaining_count == 0)
        refill_words(generator);
    return generator->words[--generator->remaining_count];
}

static double generate_uniform(void *state) {
    return (double)generate_word(state) * 0x1p-32;
}

static const gsl_rng_type philox = {.name = "philox4x32",
                                    .max = UINT32_MAX,
                                    .size = sizeof(philox_state),
                                    .get = generate_word,
                                    .get_double = generate_uniform};

static double sample_value(const nz_distribution *distribution, const gsl_rng *rng) {
    double standard = distribution->kind == NZ_LAPLACE     ? gsl_ran_laplace(rng, 1)
                      : distribution->kind == NZ_STUDENT_T ? gsl_ran_tdist(rng, distribution->df)
                      : distribution->kind == NZ_UNIFORM   ? gsl_rng_uniform(rng)
                                                           : gsl_ran_gaussian_ziggurat(rng, 1);
    double value = distribution->location + distribution->scale * standard;
    return distribution->kind == NZ_LOGNORMAL     ? exp(value)
           : distribution->rectified && value < 0 ? 0
                                                  : value;
}

/* Each purpose seeds the hash differently, so that a tensor's values do not share random bits
 * with its stochastic rounding. */
typedef enum { FOR_VALUES = 1, FOR_OUTLIERS } stream_purpose;

static uint64_t derive_stream(stream_purpose purpose, const char *name) {
    return XXH64(name, strlen(name), purpose);
}

static void add_outliers(const nz_distribution *distribution, philox_state *generator,
                         const nz_tensor *tensor) {
    int axis = distribution->outlier_axis + (distribution->outlier_axis < 0 ? tensor->rank : 0);
    int64_t channels = tensor->shape[axis], stride = tensor->strides[axis];
    int64_t count = nz_tensor_count(tensor);
    /* The tolerance makes ceil(0.07 * 100) equal 7, not 8. */
    int64_t remaining_outliers =
        (int64_t)ceil(distribution->outlier_share * (double)channels * (1 - 0x1p-50));
    float *values = tensor->data;
    /* Selection sampling (Knuth's Algorithm S): every subset of that size is equally likely. */
    for (int64_t channel = 0; channel < channels; channel++) {
        if (generate_uniform(generator) * (double)(channels - channel) >=
            (double)remaining_outliers)
            continue;
        remaining_outliers--;
        for (int64_t start = channel * stride; start < count; start += channels * stride)
            for (int64_t i = start; i < start + stride; i++)
                values[i] = (float)(values[i] * distribution->outlier_scale);
    }
}

nz_status nz_distribution_check(const nz_distribution *distribution, int rank, nz_error *error) {
    if ((unsigned)distribution->kind > NZ_UNIFORM)
        return nz_bad_input(error, "kind=%d: expected an nz_distribution_kind",
                            (int)distribution->kind);
    if (!isfinite(distribution->location) || !isfinite(distribution->scale) ||
        distribution->scale < 0)
        return nz_bad_input(
            error,
            "location=%g, scale=%g: expected a finite location and a finite scale of at least 0",
            distribution->location, distribution->scale);
    if (distribution->kind == NZ_STUDENT_T && !(distribution->df > 0 && isfinite(distribution->df)))
        return nz_bad_input(error, "df=%g: student_t needs df, a finite number above 0",
                            distribution->df);
    if (!(distribution->outlier_share >= 0 && distribution->outlier_share <= 1) ||
        !isfinite(distribution->outlier_scale))
        return nz_bad_input(error,
                            "outlier_share=%g, outlier_scale=%g: expected a fraction from 0 to 1 "
                            "and a finite scale",
                            distribution->outlier_share, distribution->outlier_scale);
    if (distribution->outlier_share > 0 &&
        (distribution->outlier_axis < -rank || distribution->outlier_axis >= rank))
        return nz_bad_input(error, "outlier_axis %d is not one of the tensor's %d axes",
                            distribution->outlier_axis, rank);
    return NZ_OK;
}

nz_status nz_generate(const nz_distribution *distribution, int rank, const int64_t *shape,
                      uint64_t seed, const char *name, nz_tensor *tensor, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_TRY(nz_distribution_check(distribution, rank, error));
    NZ_TRY(nz_tensor_new(NZ_F32, rank, shape, tensor, error));
    int64_t count = nz_tensor_count(tensor);
    uint64_t stream = derive_stream(FOR_VALUES, name);
    float *values = tensor->data;
    NZ_PARALLEL_TASKS (chunk, nz_ceil_div(count, CHUNK_SIZE), NZ_DYNAMIC, true) {
        const int64_t start = chunk * CHUNK_SIZE;
        philox_state generator = {.seed = seed, .stream = stream, .chunk = (uint32_t)chunk};
        gsl_rng rng = {&philox, &generator};
        for (int64_t i = start; i < NZ_MIN(count, start + CHUNK_SIZE); i++)
            values[i] = (float)sample_value(distribution, &rng);
    }
    if (nz_is_interrupted()) {
        nz_tensor_free(tensor);
        return nz_check_interrupt(error);
    }
    if (distribution->outlier_share > 0 && count > 0)
        add_outliers(distribution,
                     &(philox_state){.seed = seed, .stream = derive_stream(FOR_OUTLIERS, name)},
                     tensor);
    return NZ_OK;
}
