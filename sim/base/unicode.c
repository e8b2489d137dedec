#include "base/unicode.h"

#include "base/scope.h"

#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

static locale_t utf8_locale;

static void create_utf8_locale(void) {
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

typedef struct {
    wchar_t code_point;
    size_t size; /* in bytes; 0 if the first byte starts no valid sequence */
    int width;   /* in columns */
} character;

static character decode_character(const char *text) {
    if ((unsigned char)*text < 0x80)
        return (character){*text, 1, 1};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_utf8_locale);
    locale_t previous = uselocale(utf8_locale);
    wchar_t code_point = 0;
    size_t available = strnlen(text, 4);
    size_t size = mbrtowc(&code_point, text, available, &(mbstate_t){});
    int width = wcwidth(code_point); /* negative for a code point that the C library lacks */
    uselocale(previous);
    if (size > available || code_point > 0x10ffff)
        return (character){0, 0, 1};
    return (character){code_point, size, width < 0 ? 1 : width};
}

/* Unicode's categories Cc, Zl and Zp, and its property Bidi_Control. */
static bool needs_escape(wchar_t c) {
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x061c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

size_t nz_escape_text(const char *text, char *escaped, size_t size) {
    NZ_ENTRY_SCOPE;
    size_t consumed = 0, written = 0;
    while (text[consumed]) {
        character next = decode_character(text + consumed);
        char replacement[16] = "?";
        const char *bytes = replacement;
        size_t length = 1;
        if (next.size > 0 && needs_escape(next.code_point)) {
            length = (size_t)sprintf(replacement, "\\u%04x", (unsigned)next.code_point);
        } else if (next.size > 0) {
            bytes = text + consumed;
            length = next.size;
        }
        if (written + length >= size)
            break;
        memcpy(escaped + written, bytes, length);
        written += length;
        consumed += next.size > 0 ? next.size : 1;
    }
    if (size > 0)
        escaped[written] = '\0';
    return consumed;
}

int nz_get_display_width(const char *escaped) {
    int width = 0;
    while (*escaped) {
        character next = decode_character(escaped);
        width += next.width;
        escaped += next.size > 0 ? next.size : 1;
    }
    return width;
}
