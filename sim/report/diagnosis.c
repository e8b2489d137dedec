#include "report/diagnosis.h"

#include <math.h>
#include <string.h>

/* Clipping and flushing are reported below this SQNR; above it, some of each is normal. */
constexpr double poor_sqnr_db = 10;
constexpr double collapsed_sqnr_db = 3;
/* An accumulator whose SQNR is this far below the operands' causes 90% of the error. */
constexpr double dominance_margin_db = 10;

bool nz_has_collapsed(const nz_stats *stats) {
    return stats->sqnr_db < collapsed_sqnr_db;
}

static void start_clause(nz_text *note) {
    nz_text_add(note, "%s", note->length ? "; " : "");
}

static void add_fraction(nz_text *note, double fraction, const char *noun, const char *verb) {
    start_clause(note);
    /* Print 100% only if `fraction` is exactly 1. */
    nz_text_add(note, "%.3g%% of %s %s", fraction < 1 ? NZ_MIN(100 * fraction, 99.9) : 100, noun,
                verb);
}

void nz_diagnose(nz_text *note, const nz_stats *stats, double bits, const char *noun) {
    bool poor = stats->sqnr_db < poor_sqnr_db;
    size_t initial_length = note->length;
    if (stats->nonfinite > 0)
        add_fraction(note, stats->nonfinite, noun, "are not finite");
    if (stats->flushed >= 0.9 || (poor && stats->flushed >= 0.5 && stats->underflow_error >= 0.5))
        add_fraction(note, stats->flushed, noun, "flush to zero");
    /* With fewer than 3 bits, even the optimal scale clips many values. */
    bool is_clipping_avoidable = bits >= 3 || stats->clipped >= 0.9;
    if (poor && stats->clipping_error >= 0.5 && is_clipping_avoidable)
        add_fraction(note, stats->clipped, noun, "clip");
    if (note->length > initial_length || !nz_has_collapsed(stats))
        return;
    /* With 6 or more bits, some part of the range has fine spacing, as a posit has far below its
     * maximum. */
    const char *coarse = bits >= 6 ? "a scale or calibration_factor must bring finer levels to the"
                                   : "the format's levels are too coarse for the";
    const char *previous_clause = strstr(nz_text_chars(note), coarse);
    if (previous_clause &&
        !strchr(previous_clause, ';')) { /* it is the last clause, about another role */
        nz_text_add(note, " and %s", noun);
    } else {
        start_clause(note);
        nz_text_add(note, "%s %s", coarse, noun);
    }
}

static void diagnose_accumulator(nz_text *note, const nz_row *row) {
    const nz_point *point = &row->point;
    static const char integer[] = "integer:";
    const nz_sums_result *sums = &point->sums;
    bool collapsed = nz_has_collapsed(&(nz_stats){.sqnr_db = sums->sqnr_db});
    /* With exact operands, any inexact accumulator would dominate the error. */
    bool dominates =
        isfinite(sums->exact_sqnr_db) && sums->sqnr_db < sums->exact_sqnr_db - dominance_margin_db;
    if (!(sums->overflows > 0 || collapsed || dominates))
        return;
    start_clause(note);
    if (sums->overflows > 0) {
        nz_text_add(note, "the accumulator overflows");
        return;
    }
    nz_text_add(note, "the accumulator %s",
                collapsed ? "is too coarse for these sums" : "errs far more than the operands");
    if (strncmp(point->accumulator, integer, strlen(integer)) != 0)
        return;
    nz_text_add(note, ", so raise its frac_width");
    if (strstr(row->op, "pool") && strstr(point->input.spec, "block_size=channel"))
        nz_text_add(note, ", or sum the input's codes with block_size=tensor");
}

static void diagnose_point(nz_text *note, const nz_row *row) {
    const nz_point *point = &row->point;
    NZ_SCOPED(nz_text_free) nz_text causes = {};
    nz_diagnose(&causes, &point->input.stats, point->input.bits, "inputs");
    nz_diagnose(&causes, &point->weight.stats, point->weight.bits, "weights");
    nz_diagnose(&causes, &point->bias.stats, point->bias.bits, "biases");
    nz_diagnose(&causes, &point->output.stats, point->output.bits, "outputs");
    diagnose_accumulator(&causes, row);
    if (!causes.length && point->stats.nonfinite > 0)
        add_fraction(&causes, point->stats.nonfinite, "outputs", "are not finite");
    bool collapsed = nz_has_collapsed(&point->stats);
    if (!causes.length && collapsed)
        nz_text_add(&causes, "rounding errors swamp the output");
    nz_text_add(note, "%s", collapsed ? "collapsed: " : "");
    nz_text_add_text(note, &causes);
}

void nz_diagnose_row(nz_text *note, const nz_row *row) {
    if (nz_has_failed(row))
        nz_text_add(note, "failed: %s", row->error);
    else if (row->point.stats.count == 0 && row->point.stats.sqnr_db == INFINITY)
        nz_text_add(note, "the output is empty, so nothing was measured");
    else
        diagnose_point(note, row);
}
