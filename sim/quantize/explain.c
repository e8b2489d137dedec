/* `numzoo explain`: how each value of a row rounds. The neighbours are what the same format gives
 * when rounding down and up, under the same scales. */
#include "backend/backend.h"
#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"
#include "numzoo/detail/random_words.h"
#include "quantize/explain_codec.h"
#include "quantize/quantizer.h"

#include <math.h>

typedef struct {
    FILE *out;
    const nz_format *format, *down, *up;
} explain_context;

typedef struct {
    double x, y, scale, offset;
    double below, above; /* values, like y */
    bool on_boundary;    /* the smallest step toward the other neighbour would change y */
} rounding_case;

static double round_one_value(const nz_format *format, nz_batch single) {
    double value;
    single.rounding = format->traits.rounding;
    nz_format_loops(format, NZ_F64)->round(format->state, &format->traits, &single, &value);
    return value;
}

static void print_code(FILE *out, const nz_format *format, const nz_batch *single) {
    const nz_traits *traits = &format->traits;
    uint32_t code;
    if (nz_format_loops(format, NZ_F64)->quantize(format->state, traits, single, &code) >= 0) {
        fprintf(out, "  code        none: the format has no NaN\n");
        return;
    }
    fprintf(out, "  code        0x%0*x =", (traits->width + 3) / 4, code);
    for (int field = 0, bit = traits->width; bit > 0; field++) {
        bool named = field < NZ_COUNT(traits->fields) && traits->fields[field].name;
        fprintf(out, "%s %s ", field ? "," : "", named ? traits->fields[field].name : "bits");
        for (int end = named ? NZ_MAX(bit - traits->fields[field].bits, 0) : 0; bit > end;)
            fputc('0' + (int)(code >> --bit & 1), out);
    }
    fprintf(out, "\n");
}

static const char *describe_tie_rule(const nz_format *format) {
    if (format->traits.rounding == NZ_NEAREST_AWAY)
        return "a tie: it goes away from zero";
    for (int i = 0; i < format->family->parameter_count; i++)
        if (format->family->parameters[i].kind == NZ_ENTRIES)
            return "a tie: it takes the lower entry";
    return "a tie: it takes the even neighbour";
}

static const char *describe_nearest_rule(const nz_format *format, const rounding_case *f) {
    double other = f->y == f->below ? f->above : f->below;
    if (f->below < 0 && f->above > 0)
        return "the format has no zero: it takes the nearer neighbour";
    /* A posit's tie may lie far from the midpoint. */
    if (f->on_boundary && format->traits.short_ties && 2 * fabs(f->y - f->x) <= fabs(other - f->x))
        return describe_tie_rule(format);
    if (fabs(f->y - f->x) < fabs(other - f->x))
        return f->y == 0 ? "the nearer neighbour is zero: it underflows" : "the nearer neighbour";
    if (f->on_boundary)
        return describe_tie_rule(format);
    return other == 0 ? "in this format, only zero rounds to zero"
                      : "the boundary between the neighbours is not their midpoint";
}

static const char *describe_rule(const nz_format *format, const rounding_case *f, bool inside) {
    static const char *const by_mode[] = {[NZ_TOWARD_ZERO] =
                                              "toward_zero takes the neighbour nearer to zero",
                                          "up takes the upper neighbour",
                                          "down takes the lower neighbour",
                                          "odd takes the odd neighbour",
                                          "stochastic: drawn from the seed and the index"};
    const nz_traits *traits = &format->traits;
    bool nearest = traits->rounding <= NZ_NEAREST_AWAY;
    if (isnan(f->x))
        return "NaN stays NaN";
    if (isnan(f->scale))
        return "nonfinite=block: its block holds NaN or infinity, so the scale is NaN";
    if (isinf(f->x) && traits->infinity_to_nan)
        return "under a scale that is taken from the data, infinity gives NaN";
    if (f->x == f->y)
        return "the format holds this value";
    if (!isfinite(f->y))
        return "outside the range, where the format gives infinity or NaN";
    if (nearest && traits->sharing.threshold)
        return f->y == 0 ? "its magnitude is not above the threshold"
                         : "its magnitude is above the threshold";
    if (nearest && traits->sharing.source == NZ_FROM_MEAN)
        return "the level goes by the sign";
    if (!inside)
        return "beyond the end of the range: it saturates";
    if (f->below == f->above)
        return f->x == 0 ? "the format has no zero" : "once scaled, it lands on this value";
    if (nearest && isnan(f->below + f->above))
        return "the format's own rule for rounding to nearest";
    if (nearest || (f->below < 0 && f->above > 0 &&
                    (traits->rounding == NZ_TOWARD_ZERO || traits->rounding == NZ_ODD)))
        return describe_nearest_rule(format, f);
    return by_mode[traits->rounding];
}

/* Scaling rounds, possibly to binary32, so under a scale the perturbation must survive that. */
static bool is_on_boundary(const nz_format *format, nz_batch single, const rounding_case *f) {
    double toward = f->y == f->below ? INFINITY : -INFINITY;
    double perturbed =
        nextafter(f->x + (single.scales ? copysign(f->x * 0x1p-22, toward) : 0), toward);
    single.x = &perturbed;
    return round_one_value(format, single) != f->y;
}

static void explain_value(const explain_context *context, nz_batch single) {
    const nz_format *format = context->format;
    const nz_traits *traits = &format->traits;
    rounding_case f = {.x = *(const double *)single.x,
                       .y = round_one_value(format, single),
                       .scale = single.scales ? *(const double *)single.scales : 1,
                       .offset = single.offsets ? *(const double *)single.offsets : 0,
                       .below = context->down ? round_one_value(context->down, single) : NAN,
                       .above = context->up ? round_one_value(context->up, single) : NAN};
    f.on_boundary = is_on_boundary(format, single, &f);
    FILE *out = context->out;
    fprintf(out, "\n%s -> %s\n", nz_number_to_text(f.x).chars, nz_number_to_text(f.y).chars);
    fprintf(out, "  scale       %s",
            nz_get_block_param_bits(format) ? nz_number_to_text(f.scale).chars : "none");
    if (format->scaling.tensor_scale)
        fprintf(out, ", times the tensor's %s", nz_number_to_text(single.tensor_scale).chars);
    if (single.offsets)
        fprintf(out, "; %s %s", traits->sharing.threshold ? "threshold" : "zero point",
                nz_number_to_text(f.offset).chars);
    double zero_point = nz_has_zero_points(format) ? f.offset : 0,
           scale = f.scale * single.tensor_scale;
    bool has_below = f.x >= (traits->lowest - zero_point) * scale;
    bool has_above = f.x <= (traits->largest - zero_point) * scale;
    fprintf(out, "\n");
    bool is_rounded = !isnan(f.x) && !isnan(f.scale) && !(isinf(f.x) && traits->infinity_to_nan);
    if (context->down && context->up && is_rounded)
        fprintf(out, "  neighbours  %s below, %s above\n",
                has_below ? nz_number_to_text(f.below).chars : "none",
                has_above && !isnan(f.above) ? nz_number_to_text(f.above).chars : "none");
    print_code(out, format, &single);
    fprintf(out, "  rule        %s\n", describe_rule(format, &f, has_below && has_above));
}

nz_status nz_print_explanation(FILE *out, const nz_format *format, const double *values,
                               int64_t count, nz_error *error) {
    NZ_ENTRY_SCOPE;
    if (nz_format_is_none(format))
        return nz_bad_input(error, "format 'none' leaves every value as it is");
    nz_tensor row = nz_tensor_view((void *)values, NZ_F64, 1, &count);
    NZ_SCOPED(nz_format_cleanup) nz_format *down = nullptr, *up = nullptr;
    NZ_SCOPED(nz_free_quantizer) nz_quantizer quantizer;
    NZ_TRY(nz_open_quantizer(format, &row, nullptr, &quantizer, error));
    if (nz_is_codec(format->family)) {
        nz_explain_codec(out, format, values, count);
        return NZ_OK;
    }
    const nz_quantize_plan *plan = &quantizer.plan;
    const int64_t block_count = plan->levels->layout.block_count;
    NZ_SCOPED(nz_buffer_cleanup) double *params = nz_buffer_new(2 * block_count, sizeof *params);
    /* A family may reject the directed modes; the neighbours are then not printed. */
    if (!params || nz_format_with_rounding(plan->format, NZ_DOWN, &down, nullptr) == NZ_FAILED ||
        nz_format_with_rounding(plan->format, NZ_UP, &up, nullptr) == NZ_FAILED)
        return nz_out_of_memory(error);
    quantizer.request.block_results[0] = params;
    quantizer.request.block_results[1] = plan->levels->has_offsets ? params + block_count : nullptr;
    if (!plan->is_uniform)
        NZ_TRY(nz_get_backend()->reduce_blocks(&quantizer.request, error));
    fprintf(out, "%s\n", plan->format->spec);
    for (int64_t i = 0; i < count; i++) {
        const int64_t block = i / plan->levels->layout.block_size;
        uint32_t words[4];
        nz_get_quad_random_words(plan->seed, plan->stream, plan->format->random_bits,
                                 (uint64_t)i / 4, words);
        nz_batch single = nz_describe_batch(&quantizer.request);
        single.count = 1;
        single.x = &values[i];
        single.random = &words[i % 4];
        if (plan->levels->has_scales)
            single.scales = plan->is_uniform ? &plan->uniform_scale : &params[block];
        if (plan->levels->has_offsets)
            single.offsets =
                plan->is_uniform ? &plan->uniform_offset : &params[block_count + block];
        explain_value(&(explain_context){out, plan->format, down, up}, single);
    }
    return NZ_OK;
}
