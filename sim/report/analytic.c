#include "numzoo/analytic.h"

#include "base/error.h"
#include "base/scope.h"
#include "numzoo/words.h"

#include <gsl/gsl_integration.h>
#include <gsl/gsl_min.h>
#include <gsl/gsl_randist.h>
#include <gsl/gsl_sort.h>
#include <math.h>

constexpr int MAX_WIDTH = 12;
constexpr int NODE_COUNT = 8;
constexpr int SEARCH_STEPS_PER_OCTAVE = 16;
constexpr int MAX_ITERATION_COUNT = 60;
constexpr double integration_limit = 12; /* the density beyond it is under 1e-31 */

typedef struct {
    const double *values; /* finite and ascending */
    size_t count;
    gsl_integration_glfixed_table *rule;
} level_set;

static double compute_weighted_error(double x, void *level) {
    double difference = x - *(double *)level;
    return difference * difference * gsl_ran_ugaussian_pdf(x);
}

/* Fixed-order Gauss-Legendre quadrature on short segments. GSL's adaptive rules abort the
 * program when they fail to converge. */
static double compute_mse(double scale, void *context) {
    const level_set *levels = context;
    double sum = 0, low = -integration_limit;
    for (size_t i = 0; i < levels->count && low < integration_limit; i++) {
        double level = scale * levels->values[i];
        double high =
            i + 1 < levels->count ? (level + scale * levels->values[i + 1]) / 2 : integration_limit;
        while (low < fmin(high, integration_limit)) {
            double end = fmin(low + 0.5, high);
            sum += gsl_integration_glfixed(&(gsl_function){compute_weighted_error, &level}, low,
                                           end, levels->rule);
            low = end;
        }
    }
    return sum;
}

/* A floating-point format's MSE has a local minimum in every octave of the scale, so a grid
 * search precedes Brent's method. */
static nz_status find_best_scale(level_set *levels, double *scale, nz_error *error) {
    double largest = fmax(-levels->values[0], levels->values[levels->count - 1]);
    double step = exp2(1.0 / SEARCH_STEPS_PER_OCTAVE), min_mse = INFINITY;
    for (int i = -2 * SEARCH_STEPS_PER_OCTAVE; i <= 24 * SEARCH_STEPS_PER_OCTAVE; i++) {
        double candidate = pow(step, i) / largest, mse = compute_mse(candidate, levels);
        if (mse < min_mse) {
            min_mse = mse;
            *scale = candidate;
        }
    }
    double low = *scale / step, high = *scale * step;
    double low_mse = compute_mse(low, levels), high_mse = compute_mse(high, levels);
    if (!(min_mse < low_mse && min_mse < high_mse && isfinite(low_mse + high_mse)))
        return NZ_OK;
    gsl_min_fminimizer *search = gsl_min_fminimizer_alloc(gsl_min_fminimizer_brent);
    if (!search)
        return nz_out_of_memory(error);
    gsl_function function = {compute_mse, levels};
    gsl_min_fminimizer_set_with_values(search, &function, *scale, min_mse, low, low_mse, high,
                                       high_mse);
    for (int i = 0; i < MAX_ITERATION_COUNT; i++)
        gsl_min_fminimizer_iterate(search);
    *scale = gsl_min_fminimizer_x_minimum(search);
    gsl_min_fminimizer_free(search);
    return NZ_OK;
}

nz_status nz_gaussian_mse(const nz_format *format, double *scale, double *mse, nz_error *error) {
    NZ_ENTRY_SCOPE;
    if (!(*scale >= 0 && isfinite(*scale)))
        return nz_bad_input(
            error, "scale=%g: expected a positive finite number, or 0 for the best scale", *scale);
    if (nz_get_format_properties(format).width > MAX_WIDTH)
        return nz_bad_input(error, "quadrature takes formats of up to %d bits, not %d", MAX_WIDTH,
                            nz_get_format_properties(format).width);
    NZ_SCOPED(nz_tensor_free) nz_tensor decoded = {};
    NZ_TRY(nz_format_values(format, &decoded, error));
    double *values = decoded.data;
    level_set levels = {.values = values, .rule = gsl_integration_glfixed_table_alloc(NODE_COUNT)};
    if (!levels.rule)
        return nz_out_of_memory(error);
    for (int64_t i = 0; i < decoded.shape[0]; i++)
        if (isfinite(values[i]))
            values[levels.count++] = values[i];
    gsl_sort(values, 1, levels.count);
    nz_status status = *scale == 0 ? find_best_scale(&levels, scale, error) : NZ_OK;
    *mse = compute_mse(*scale, &levels);
    gsl_integration_glfixed_table_free(levels.rule);
    return status;
}
