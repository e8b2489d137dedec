#include "base/error.h"

#include "base/unicode.h"

#include <stdarg.h>
#include <stdio.h>

void nz_set_message(nz_error *error, const char *format, ...) {
    if (!error)
        return;
    nz_error unescaped; /* an argument may be the old message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(unescaped.message, sizeof unescaped.message, format, arguments);
    va_end(arguments);
    /* Escape user text, so that it cannot insert line breaks or terminal control sequences. */
    nz_escape_text(unescaped.message, error->message, sizeof error->message);
}

nz_status nz_add_error_context(nz_status status, nz_error *error, const char *format, ...) {
    if (status == NZ_OK || !error)
        return status;
    char context[sizeof error->message / 3]; /* truncated, so that the cause still fits */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    nz_set_message(error, "%s: %s", context, error->message);
    return status;
}
