#include "sweep/messages.h"

#include "base/scope.h"
#include "numzoo/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <strings.h>

void nz_emit_notice(const nz_run_options *options, const char *format, ...) {
    nz_error line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.message, sizeof line.message, format, arguments);
    va_end(arguments);
    nz_set_message(&line, "%s", line.message);
    NZ_CALLBACK_SCOPE;
    if (options->notice)
        options->notice(options->context, line.message);
}

void nz_emit_skipped_notices(const nz_run_options *options, const nz_skipped *skipped) {
    const int reason_count = (int)NZ_MIN(skipped->count, NZ_COUNT(skipped->reasons));
    if (skipped->count)
        nz_emit_notice(options, "skipped %s that cannot exist%s:",
                       nz_format_count(skipped->count, "combination").chars,
                       reason_count < skipped->count ? ", among them" : "");
    for (int i = 0; i < reason_count; i++)
        nz_emit_notice(options, "  %s", skipped->reasons[i].message);
}

void nz_print_escaped(FILE *out, const char *text) {
    for (char escaped[256]; *text; fputs(escaped, out))
        text += nz_escape_text(text, escaped, sizeof escaped);
}

nz_count_text nz_format_count(int64_t count, const char *noun) {
    nz_count_text text;
    snprintf(text.chars, sizeof text.chars, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
    return text;
}

nz_status nz_parse_name(const char *kind, const char *name, const char *const *names, int count,
                        int *index, nz_error *error) {
    for (*index = 0; *index < count; ++*index)
        if (strcasecmp(name, names[*index]) == 0)
            return NZ_OK;
    return nz_reject_unknown_name(error, kind, name, names, count);
}
