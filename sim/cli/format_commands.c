/* The commands about formats themselves: formats, explain and verify. */
#include "cli/cli.h"

#include <stdlib.h>

void release_format(nz_format **format) {
    nz_format_free(*format);
}

static void release_values(double **values) {
    free(*values);
}

nz_status run_formats(const arguments *args, nz_error *error) {
    if (args->operand_count == 0)
        return nz_print_zoo(stdout, error);
    SCOPED(release_format) nz_format *format = nullptr;
    nz_status status = nz_format_parse(args->operands[0], &format, error);
    /* A bare family name may lack required parameters; print the family's parameters then. */
    if (status != NZ_OK)
        return nz_print_family(stdout, args->operands[0], nullptr) == NZ_OK ? NZ_OK : status;
    return nz_print_format(stdout, format, error);
}

nz_status run_explain(const arguments *args, nz_error *error) {
    SCOPED(release_format) nz_format *format = nullptr;
    TRY(nz_format_parse(args->operands[0], &format, error));
    int count = args->operand_count - 1;
    SCOPED(release_values) double *values = calloc((unsigned)count, sizeof *values);
    if (!values)
        return set_error(NZ_FAILED, error, "out of memory");
    for (int i = 0; i < count; i++)
        if (!read_number(args->operands[i + 1], &values[i]))
            return set_error(
                NZ_BAD_INPUT, error,
                "'%.80s' is not a number (allowed: as in -1.5, 2e-3, 0x1p-4, inf, nan)",
                args->operands[i + 1]);
    return nz_print_explanation(stdout, format, values, count, error);
}

nz_status run_verify(const arguments *args, nz_error *error) {
    nz_verify_options options = {.exhaustive = args->text[EXHAUSTIVE] != nullptr,
                                 .max_width = (int)args->number[MAX_WIDTH],
                                 .seed = (uint64_t)args->number[SEED]};
    setvbuf(stdout, nullptr, _IOLBF, 0); /* show each line at once, even through a pipe */
    if (args->operand_count == 0)
        return nz_verify(nullptr, &options, stdout, error);
    for (int i = 0; i < args->operand_count; i++)
        TRY(nz_verify(args->operands[i], &options, stdout, error));
    return NZ_OK;
}
