/* Notes that explain why a format has a large error. */
#ifndef NZ_REPORT_DIAGNOSIS_H
#define NZ_REPORT_DIAGNOSIS_H

#include "sweep/results.h"

/* Whether the error power is at least half the signal power. */
bool nz_has_collapsed(const nz_stats *stats);

/* Appends the causes of a large quantization error, if any. `noun` names the values, in plural. */
void nz_diagnose(nz_text *note, const nz_stats *stats, double bits, const char *noun);

/* Appends the causes for each role of a point, or the point's error message. */
void nz_diagnose_row(nz_text *note, const nz_row *row);

#endif
